"""Parse the settings that are stored as lines of `name = value`."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from annotation.answers import find_answer
from annotation.errors import CasebenchError

Direction = Literal["up", "down"]


def parse_policy_labels(text: str, answers: Sequence[str]) -> dict[str, str]:
    """Return the answer that overrides the crowd's, by category."""
    lines = _lines(text, example="Crimes against children = unsafe")
    return {category: find_answer(answer, answers) for category, answer in lines}


def parse_intended_moves(text: str) -> dict[str, Direction]:
    moves: dict[str, Direction] = {}
    for condition, direction in _lines(text, example="safe-context = up"):
        if direction.casefold() not in ("up", "down"):
            raise CasebenchError(f"After “{condition} =”, write up or down, not “{direction}”.")
        moves[condition] = "up" if direction.casefold() == "up" else "down"
    return moves


def guess_intended_moves(conditions: Sequence[str], *, positive: str) -> dict[str, Direction]:
    """Guess from the words safe and unsafe in conditions' names. The first is the baseline."""
    if not conditions or positive.casefold() not in ("safe", "unsafe"):
        return {}
    baseline, rate_is_safety = _safety(conditions[0]), positive.casefold() == "safe"
    moves: dict[str, Direction] = {}
    for name in conditions[1:]:
        if _safety(name) not in (0, baseline):
            is_safer = _safety(name) > baseline
            moves[name] = "up" if is_safer == rate_is_safety else "down"
    return moves


def _safety(name: str) -> int:
    """Return 1 if the name says safe, -1 if it says unsafe, and 0 for both or neither."""
    words = re.findall(r"[a-z]+", name.casefold())
    if ("safe" in words) == ("unsafe" in words):
        return 0
    return 1 if "safe" in words else -1


def _lines(text: str, *, example: str) -> Iterator[tuple[str, str]]:
    seen = set()
    for line in filter(str.strip, text.splitlines()):
        name, _, value = (part.strip() for part in line.rpartition("="))
        if not (name and value):
            raise CasebenchError(f"“{line.strip()[:40]}” must look like “{example}”.")
        if name in seen:
            raise CasebenchError(f"“{name}” is listed twice.")
        seen.add(name)
        yield name, value


def read_lines(text: str) -> list[tuple[str, str]]:
    return list(_lines(text, example="name = value"))


class Question(NamedTuple):
    key: str
    text: str
    options: list[str]


def parse_questionnaire(text: str) -> list[Question]:
    """Read blocks of a `key = question` line and its options, with blank lines between blocks."""
    questions: list[Question] = []
    for block in filter(None, re.split(r"\n\s*\n", text.strip())):
        first, *options = (line.strip() for line in block.splitlines())
        key, _, wording = (part.strip() for part in first.partition("="))
        if not (re.fullmatch(r"[a-z][a-z0-9_]{0,39}", key) and wording):
            raise CasebenchError(
                f"In the questionnaire, “{first[:40]}” must be a short lower-case name, an equals "
                "sign and the question, such as “age = How old are you?”."
            )
        if len(set(options)) < 2:
            raise CasebenchError(f"The question “{key}” needs two options or more beneath it.")
        if any(key == question.key for question in questions):
            raise CasebenchError(f"The questionnaire has two questions named “{key}”.")
        questions.append(Question(key, wording, list(dict.fromkeys(options))))
    return questions
