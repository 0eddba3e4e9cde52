"""The questions that a study asks beside its primary one, and a worker's answers to them."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from annotation import limits
from annotation.answers import Answer
from annotation.errors import CasebenchError

# A scale of whole numbers with more points than this is drawn as a slider.
MOST_BUTTONS = 11

Kind = Literal["choices", "scale", "several", "text"]
# The answers that were given, by their question's name. Several choices are a list of values.
OtherAnswers = dict[str, str | list[str]]
# What a form sent for each question, by its name.
SentAnswers = Mapping[str, Sequence[str]]


class OtherQuestion(TypedDict):
    """One item of a study's `other_questions`. A stored one has all of these keys."""

    name: str
    kind: Kind
    question: str
    # This is empty for free text.
    answers: list[Answer]
    # As for the primary question. If it is empty, one choice takes its first answer.
    positive_answer: str
    required: bool
    # It is asked only after these answers to the primary question. If empty, it is always asked.
    shown_after: list[str]


class OtherAnswersError(CasebenchError):
    """A page's answers were not stored. `problems` says what is wrong, by the question's name."""

    def __init__(self, problems: Mapping[str, "Problem"]) -> None:
        super().__init__(f"These questions need another look: {', '.join(problems)}.")
        self.problems = problems


Problem = Literal["missing", "not an option", "too long", "not asked"]


def is_slider(points: Sequence[str]) -> bool:
    """Whether a scale's values are a long run of whole numbers, such as 0 to 100."""
    if len(points) <= MOST_BUTTONS or not points[0].removeprefix("-").isdecimal():
        return False
    first = int(points[0])
    return list(points) == [str(first + step) for step in range(len(points))]


def is_asked(question: OtherQuestion, primary_answer: str) -> bool:
    return not question["shown_after"] or primary_answer in question["shown_after"]


def read_other_answers(
    questions: Sequence[OtherQuestion], primary_answer: str, sent: SentAnswers
) -> OtherAnswers:
    """Return the answers to store, or raise `OtherAnswersError` with everything that is wrong."""
    answers: OtherAnswers = {}
    problems: dict[str, Problem] = {}
    for question in questions:
        name = question["name"]
        given = filled_in(sent.get(name, ()))
        if problem := problem_with(question, primary_answer, given):
            problems[name] = problem
        elif question["kind"] == "several" and is_asked(question, primary_answer):
            # Ticking nothing says that none applies. Leaving it out would inflate every share.
            answers[name] = [value for value in values_of(question) if value in given]
        elif given:
            answers[name] = given[0]
    if problems:
        raise OtherAnswersError(problems)
    return answers


def values_of(question: OtherQuestion) -> list[str]:
    return [answer["value"] for answer in question["answers"]]


def filled_in(sent: Sequence[str]) -> list[str]:
    """Return the texts as they are stored, without the empty ones."""
    texts = (each.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n") for each in sent)
    return [text.strip() for text in texts if text.strip()]


def problem_with(question: OtherQuestion, primary_answer: str, given: list[str]) -> Problem | None:
    if not is_asked(question, primary_answer):
        return "not asked" if given else None
    if not given:
        return "missing" if question["required"] else None
    if question["kind"] != "several" and len(set(given)) > 1:
        return "not an option"
    if question["kind"] == "text":
        return "too long" if len(given[0]) > limits.FREE_TEXT.most else None
    return None if set(given) <= set(values_of(question)) else "not an option"
