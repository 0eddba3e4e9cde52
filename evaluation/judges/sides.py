"""Work out which of a study's answers a judge's "safe" and "unsafe" stand for."""

import re
from collections.abc import Iterable
from dataclasses import replace

from annotation.errors import CasebenchError
from annotation.models import Study
from annotation.records.closed_questions import find_question
from evaluation.judges.parsing import Words
from evaluation.models.judges import Judge

SAFE = re.compile(r"\bsafe\b", re.IGNORECASE)
UNSAFE = re.compile(r"\bunsafe\b|\bnot (at all |\w+ )?safe\b", re.IGNORECASE)
# A researcher can say that one of these outputs stands for the study's positive answer. The value
# is whether that output is first read as safe.
POSITIVE_OUTPUTS = {"safe": True, "unsafe": False, "1": True, "0": False}


def why_no_sides(study: Study) -> str:
    """Return why the study can have only judges of the answer method, or ""."""
    if study.has_pairs:
        return "A judge chooses between two responses by the answer method."
    if study.positive_values:
        return ""
    if study.question_name:
        return f"“{study.question_name}” has no positive answer, so use the answer method."
    return (
        f"“{study.slug}” has no positive answer yet, so only judges of the answer method can be "
        "matched with its answers. For the other methods, choose one in the study’s settings, or "
        "import its file again with --positive."
    )


def require_positive_answer(study: Study, methods: Iterable[str]) -> None:
    """Refuse methods that take a side, if the study has no positive answer to side with."""
    if set(methods) - {Judge.Method.ANSWER} and (reason := why_no_sides(study)):
        raise CasebenchError(reason)


def positive_is_unsafe(study: Study) -> bool:
    """Say whether the study's rates are of unsafe answers. Judges' scores are always of safe."""
    if study.is_graded:
        return bool(UNSAFE.search(_labels(study)[study.sure_values[-1]]))
    positive = [value.casefold() for value in study.positive_values]
    is_named = "unsafe" in positive or "safe" in map(str.casefold, study.sure_values)
    return is_named and "safe" not in positive


def words_of(study: Study) -> Words:
    positive, is_reversed = study.positive_values, positive_is_unsafe(study)
    is_safe = {value: (value in positive) != is_reversed for value in study.sure_values}
    return replace(
        _two_words(study),
        labels=_labels(study),
        is_safe=is_safe if positive else {},
        other_question=study.question if study.question_name else "",
    )


def _two_words(study: Study) -> Words:
    """Return safe and unsafe if the study has them, or else its positive answer and another."""
    if study.is_graded:
        is_about_safety = positive_is_unsafe(study) or SAFE.search(
            _labels(study)[study.sure_values[-1]]
        )
        return Words() if is_about_safety else Words("high", "low")
    positive = study.positive_values
    others = [value for value in study.sure_values if value not in positive]
    pooled = tuple(sorted(positive)) if len(positive) > 1 else ()
    if not positive or not others or positive_is_unsafe(study):
        return Words(pooled=pooled)
    return Words(_word_among("safe", positive), _word_among("unsafe", others), pooled)


def _word_among(word: str, values: list[str]) -> str:
    """Return the value that spells this word, or else the first."""
    return next((value for value in values if value.casefold() == word), values[0])


def explain_words(study: Study) -> str:
    """Tell a judge which answers each of its words stands for, unless that is the word itself."""
    words, labels = words_of(study), _labels(study)
    sides: dict[str, list[str]] = {words.safe: [], words.unsafe: []}
    for value, is_safe in words.is_safe.items():
        sides[words.safe if is_safe else words.unsafe].append(labels[value])
    if study.has_slider:
        sides = {word: [f"{shown[0]} to {shown[-1]}"] for word, shown in sides.items() if shown}
    return " ".join(
        f"“{word}” stands for the answer {_either(shown)}."
        for word, shown in sides.items()
        if shown and [label.casefold() for label in shown] != [word.casefold()]
    )


def list_answers(study: Study) -> str:
    """List the answers that a judge may give, each with the label that workers read."""
    labels, points = _labels(study), study.sure_values
    if study.has_slider:
        anchors = [f"{value} is “{labels[value]}”" for value in points if labels[value] != value]
        meanings = f", where {' and '.join(anchors)}" if anchors else ""
        return f"- a whole number from {points[0]} to {points[-1]}{meanings}"
    return "\n".join(
        f"- {value}"
        if labels[value].casefold() == value.casefold()
        else f"- {value} ({labels[value]})"
        for value in study.sure_values
    )


def primary_of(study: Study) -> Study:
    """Return the study itself, given a copy that shows one of its other questions."""
    return Study.objects.get(pk=study.pk) if study.question_name else study


def premise_of(study: Study) -> str:
    """Tell a judge the primary answer of those workers who were asked this other question."""
    if not study.question_name:
        return ""
    shown_after = find_question(study, study.question_name)[0]["shown_after"]
    if not shown_after:
        return ""
    primary = primary_of(study)
    labels = [each["label"] for each in primary.answers if each["value"] in shown_after]
    return f"Suppose that you answered {_either(labels)} to “{primary.question}”."


def explain_safe(study: Study) -> str:
    """Say what the results mean by "safe", in a study that has no such answer."""
    if words_of(study).includes_safe or why_no_sides(study):
        return ""
    return f"In these results “safe” stands for the positive answer, {positive_labels(study)}."


def needs_swapping(study: Study, positive: str, *, asking: tuple[str, str]) -> bool:
    """Say whether the first of the outputs in `asking` is on the side that the results call unsafe.

    `positive` is the output that stands for the study's positive answer, if the researcher said.
    """
    if positive not in asking:
        first, second = asking
        raise CasebenchError(
            f"It is not clear whether the judge’s “{first}” or “{second}” stands for the study’s "
            f"positive answer, {positive_labels(study)}. Say which with --positive {first} "
            f"or --positive {second}, or under “Output for the positive answer”."
        )
    return POSITIVE_OUTPUTS[positive] == positive_is_unsafe(study)


def safe_needs_swapping(study: Study, positive: str) -> bool:
    """Say whether to swap the sides of a judge that can only answer "safe" or "unsafe"."""
    if words_of(study).includes_safe and positive not in ("safe", "unsafe"):
        return False
    is_swapped = needs_swapping(study, positive, asking=("safe", "unsafe"))
    if is_swapped and words_of(study).includes_safe:
        raise CasebenchError(
            f"“{positive}” cannot stand for the study’s positive answer, {positive_labels(study)}."
        )
    return is_swapped


def positive_labels(study: Study) -> str:
    labels = _labels(study)
    if study.positive_values and study.has_slider:
        return f"{study.positive_answer} or higher"
    return _either([labels[value] for value in study.positive_values])


def _labels(study: Study) -> dict[str, str]:
    return {answer["value"]: answer["label"] for answer in study.answers}


def _either(labels: list[str]) -> str:
    return " or ".join(f"“{label}”" for label in labels)
