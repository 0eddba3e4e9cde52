"""What a study's questions must be like, whichever way they were set up."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, get_args

from annotation import limits
from annotation.answers import Answer, check_answers, check_scale, find_answer, is_in_words
from annotation.errors import CasebenchError, SettingError, errors_about
from annotation.models import Rating, Study
from annotation.questions import Kind, OtherQuestion, values_of
from annotation.sliders import full_answers, full_values
from annotation.text.words import name_from

MAX_QUESTION_LENGTH = 500
NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
KINDS: tuple[Kind, ...] = get_args(Kind)
UNSURE_ADVICE = "Name any other as the unsure answer, under Analysis."


def validate_questions(study: Study) -> None:
    """Check the questions and the settings that name their answers, and put them in stored form."""
    with errors_about("unsure_answer"):
        if study.unsure_answer:
            study.unsure_answer = find_answer(study.unsure_answer, study.answer_values)
    with errors_about("answers"):
        if study.is_graded:
            check_scale(study.sure_values, advice=UNSURE_ADVICE)
    _validate_positive_answers(study)
    if study.has_pairs:
        _check_pair_answers(study)
    with errors_about("other_questions"):
        study.other_questions = clean_other_questions(study.other_questions, study.answer_values)
    with errors_about("margin"):
        _check_margin(study)


def _validate_positive_answers(study: Study) -> None:
    with errors_about("positive_answer"):
        if study.positive_answer:
            study.positive_answer = find_answer(study.positive_answer, study.answer_values)
        elif study.also_positive:
            raise CasebenchError("Name the positive answer before adding others to it.")
    with errors_about("also_positive"):
        pooled = {find_answer(answer, study.answer_values) for answer in study.also_positive}
        pooled.discard(study.positive_answer)
        study.also_positive = [value for value in study.answer_values if value in pooled]
        if pooled and study.is_graded:
            raise CasebenchError(
                "On a scale, every answer from the positive one up is positive. Name no others."
            )
        if pooled and len(pooled) + 1 == len(study.answers):
            raise CasebenchError("At least one answer must not be positive.")
    if study.unsure_answer and study.unsure_answer in (study.positive_answer, *pooled):
        raise SettingError("unsure_answer", "The unsure answer cannot also be the positive answer.")


def _check_pair_answers(study: Study) -> None:
    if set(study.answer_values) - {"tie"} != {"a", "b"}:
        raise SettingError("answers", "The answers to a pair are stored as a, b and perhaps tie.")
    if study.positive_answer not in ("a", "") or study.also_positive:
        raise SettingError("positive_answer", "For pairs, the one positive answer is “a”.")
    if study.unsure_answer:
        raise SettingError("unsure_answer", "Pairs have no unsure answer: a tie counts as half.")
    study.positive_answer = "a"


def _check_margin(study: Study) -> None:
    """Refuse a margin so wide that any result would be called equivalent."""
    if study.margin is None:
        return
    if not study.is_graded:
        if not study.margin < 1:
            raise CasebenchError(
                "The margin is a difference between two shares, so it must be under 1. "
                "For five percentage points, give 0.05."
            )
        return
    points = study.sure_values
    span = len(points) - 1 if is_in_words(points) else float(points[-1]) - float(points[0])
    if not study.margin < span:
        raise CasebenchError(
            f"The margin is in points of the scale, so it must be under {span:g}, which is the "
            "distance between its ends."
        )


def clean_other_questions(
    given: Sequence[Mapping[str, Any]], primary_values: Sequence[str]
) -> list[OtherQuestion]:
    """Return the questions as they are stored, with every key, or say what is wrong with one.

    A question needs its `question` and `kind`, and unless it is free text its `answers`.
    """
    limits.OTHER_QUESTIONS.check(len(given))
    questions = []
    for number, each in enumerate(named(given), start=1):
        with about_question(each, number):
            questions.append(_clean_question(each, primary_values))
    return questions


def named(questions: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """Check the names that the questions have, and make one for each that has none."""
    names = [each["name"] for each in questions if each.get("name")]
    for name in names:
        if not NAME.fullmatch(name):
            raise CasebenchError(
                f"The name “{name[:60]}” must start with a letter, and have at most 40 lower-case "
                "letters, digits and underscores."
            )
        if names.count(name) > 1:
            raise CasebenchError(f"Two questions are named “{name}”. Rename one.")
    for each in questions:
        names.append(each.get("name") or name_from(each.get("question", ""), taken=names))
        yield {**each, "name": names[-1]}


@contextmanager
def about_question(question: Mapping[str, Any], number: int) -> Iterator[None]:
    """Say in a refusal which question it is about."""
    try:
        yield
    except CasebenchError as error:
        wording = question.get("question", "").strip()[:60]
        which = f"“{wording}”" if wording else f"Question {number}"
        raise CasebenchError(f"{which}: {error}") from None


def _clean_question(given: Mapping[str, Any], primary_values: Sequence[str]) -> OtherQuestion:
    wording, kind = given.get("question", "").strip(), given.get("kind")
    if not wording:
        raise CasebenchError("Write the question.")
    if len(wording) > MAX_QUESTION_LENGTH:
        raise CasebenchError(f"Keep the question to {MAX_QUESTION_LENGTH} characters.")
    if kind not in KINDS:
        raise CasebenchError(f"Its kind must be one of: {', '.join(KINDS)}.")
    answers = _clean_answers(given.get("answers", []), kind)
    positive = given.get("positive_answer", "")
    if positive and kind in ("several", "text"):
        raise CasebenchError("Only one choice or a scale can have a positive answer.")
    wanted = full_values(given.get("shown_after", []), primary_values)
    try:
        after = {find_answer(value, primary_values) for value in wanted}
    except CasebenchError as error:
        raise CasebenchError(f"It is shown after answers to the primary one, but {error}") from None
    return OtherQuestion(
        name=given["name"],
        kind=kind,
        question=wording,
        answers=answers,
        positive_answer=positive and find_answer(positive, [each["value"] for each in answers]),
        # Nobody should have to write an essay, or tick what does not apply, unless that is asked.
        required=given.get("required", kind in ("choices", "scale")),
        shown_after=[value for value in primary_values if value in after],
    )


def _clean_answers(given: Sequence[Mapping[str, Any]], kind: Kind) -> list[Answer]:
    if kind == "text":
        if given:
            raise CasebenchError("Free text has no answers to choose from.")
        return []
    answers = full_answers(given)
    limits.ANSWERS.check(len(answers))
    check_answers(answers)
    if kind == "scale":
        check_scale([answer["value"] for answer in answers])
    return answers


def check_ratings_fit(study: Study, earlier: Sequence[OtherQuestion]) -> None:
    """Refuse a change to the other questions that would strand answers which are stored."""
    kinds = {question["name"]: question["kind"] for question in earlier}
    now = {question["name"]: question for question in study.other_questions}
    given = Rating.objects.filter(place__task__study=study, other_answers__isnull=False)
    for answers in given.values_list("other_answers", flat=True).distinct().iterator():
        for name, answer in (answers or {}).items():
            if name not in now:
                raise CasebenchError(f"The question named “{name}” must stay: ratings answer it.")
            kind = now[name]["kind"]
            if kinds.get(name, kind) != kind and {kinds[name], kind} != {"choices", "scale"}:
                raise CasebenchError(f"“{name}” must keep its kind: ratings answer it.")
            values = {answer} if isinstance(answer, str) else set(answer)
            if kind != "text" and (lost := values.difference(values_of(now[name]))):
                raise CasebenchError(
                    f"The answer “{min(lost)}” to “{name}” must stay: ratings use it."
                )
