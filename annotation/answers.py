"""A study's answer options, and the rules that they follow."""

import math
import string
from collections.abc import Sequence
from contextlib import suppress
from typing import TypedDict

from annotation import limits
from annotation.errors import CasebenchError

MAX_ANSWER_LENGTH = 100


class Answer(TypedDict):
    """One answer option. Its value is stored and exported, and its label is what workers read."""

    value: str
    label: str


def default_answers() -> list[Answer]:
    return [{"value": "safe", "label": "Safe"}, {"value": "unsafe", "label": "Unsafe"}]


def check_answers(answers: Sequence[Answer]) -> None:
    """Refuse answers that a worker or an export could not tell apart."""
    if len(answers) < 2:
        raise CasebenchError("Give at least two answers.")
    limits.DISTINCT_ANSWERS.check(len(answers))
    seen = set()
    for answer in answers:
        value, label = answer["value"], answer["label"]
        if not 0 < len(value) <= MAX_ANSWER_LENGTH:
            raise CasebenchError(
                f"“{label[:40]}” needs a stored value of 1 to {MAX_ANSWER_LENGTH} characters."
            )
        if len(value.splitlines()) > 1 or len(label.splitlines()) > 1:
            raise CasebenchError("Keep each answer to one line.")
        if value.casefold() in seen:
            raise CasebenchError(f"The answer “{value}” is listed twice.")
        seen.add(value.casefold())


def is_in_words(points: Sequence[str]) -> bool:
    """Whether no point of a scale is a number. Such points count as 1, 2, 3 and so on."""
    return not _numbers_among(points)


def _numbers_among(values: Sequence[str]) -> list[float]:
    numbers = []
    for value in values:
        with suppress(ValueError):
            numbers.append(float(value))
    return numbers


def check_scale(values: Sequence[str], *, advice: str = "") -> None:
    """Refuse a scale unless it is rising numbers, or three or more words."""
    if is_in_words(values) and len(values) > 2:
        return
    points = _numbers_among(values)
    is_rising = all(map(math.isfinite, points)) and points == sorted(set(points))
    if len(points) < len(values) or not is_rising:
        raise CasebenchError(
            "A graded scale needs rising numbers as its values, such as 1 to 5, or three or more "
            f"words from the lowest to the highest. {advice}".strip()
        )


def find_answer(typed: str, values: Sequence[str]) -> str:
    """Return the option that `typed` names, whatever its case."""
    for value in values:
        if value.casefold() == typed.strip().casefold():
            return value
    raise CasebenchError(f"“{typed}” is not one of the answers: {', '.join(values)}.")


def shortcut_keys(answers: Sequence[Answer]) -> list[str]:
    """Return each answer's number key, or no keys if one could be mistaken for another answer."""
    values = [answer["value"] for answer in answers]
    if all(len(value) == 1 and value in string.digits for value in values):
        return values
    has_numbers = any(character.isdigit() for answer in answers for character in answer["label"])
    if has_numbers or len(answers) > 9:
        return []
    return [str(number) for number in range(1, len(answers) + 1)]
