"""The factors of a vignette study, as its settings store them."""

import re
from collections.abc import Mapping
from typing import TypedDict

MAX_NAME_LENGTH = 100
# The analysis has columns of these names beside the factors'.
RESERVED_NAMES = ("query", "condition", "worker", "value", "group", "task")
# A doubled brace stands for a brace.
SLOT = re.compile(r"\{\{|\}\}|\{([^{}\n]*)\}")

# A cell gives the name of one level for each factor, by the factor's name.
Cell = dict[str, str]


class Level(TypedDict):
    name: str
    # What fills the factor's slot. It may be empty, and is for a factor that came from a file.
    wording: str


class Factor(TypedDict):
    name: str
    levels: list[Level]
    # The name of the level that the others are compared with.
    reference: str


def level_names(factor: Factor) -> list[str]:
    return [level["name"] for level in factor["levels"]]


def slots_in(text: str) -> list[str]:
    return [found[1].strip() for found in SLOT.finditer(text) if found[1] is not None]


def fill_slots(text: str, wordings: Mapping[str, str]) -> str:
    """Put each slot's wording in its place. An empty one takes the space before it away too."""
    filled, end = "", 0
    for found in SLOT.finditer(text):
        wording = found[0][0] if found[1] is None else wordings[found[1].strip()]
        before = filled + text[end : found.start()]
        end = found.end()
        has_gap = not wording and not text[end : end + 1].isalnum() and text[end : end + 1] != "{"
        filled = (before.rstrip(" ") if has_gap else before) + wording
    return (filled + text[end:]).strip()


def describe_cell(cell: Mapping[str, str]) -> str:
    return ", ".join(f"{factor}: {level}" for factor, level in cell.items())
