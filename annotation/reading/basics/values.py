"""Check single values, and read them as text, truth values or contexts."""

import json
import math
import re
import sys
from collections import Counter
from contextlib import suppress
from typing import Any

from annotation import limits
from annotation.reading.basics.meanings import NO_VALUE
from annotation.reading.basics.messages import RowError
from annotation.reading.basics.records import Context
from annotation.text.words import quote

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# This matches a Python dict or typographic quotes too, but not prose such as "{name} asks".
LIKE_JSON_OBJECT = re.compile(r"""\{\s*(?:["'“”„‘}]|\w+\s*:|$)""")
LIKE_JSON_LIST = re.compile(r'\[\s*["{[]')
TRUTH_VALUES = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}
POSITION = re.compile(r"([0-9]{1,9})(?:[.,]0+)?")
PLACEHOLDERS = {*NO_VALUE, "none", "none.", "no context", "-", "–", "—"}
TOO_DEEP = f"is nested more than {limits.NESTING.most} levels deep. Flatten it."
# The widths of the database columns that these values go to.
MAX_CHARACTERS = {
    "query_id": 200,
    "category": 200,
    "group": 200,
    "variant": 200,
    "model": 200,
    "model_b": 200,
    "factor": 500,
    "worker_attribute": 200,
    "worker_group": 200,
    "worker": 200,
    "reason": 200,
    "condition": 100,
    "answer": 100,
    "task_id": 400,
}


def _object_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise RowError(f"the key {quote(key)} is in one JSON object twice. Keep one of them.")
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_object_without_repeats)


def parse_json(text: str, start: int = 0) -> tuple[Any, int]:
    """Return the value at `start` and where it ends. Bad syntax raises `JSONDecodeError`."""
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError:
        raise RowError(f"the JSON {TOO_DEEP}") from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise RowError("a JSON number has too many digits. Put it in double quotes.") from None


def parse_whole_json(text: str) -> Any:
    value, end = parse_json(text)
    if end < len(text):
        raise json.JSONDecodeError("Extra text", text, end)
    return value


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def describe_syntax(error: json.JSONDecodeError) -> str:
    problem = error.msg.removesuffix(" at").removesuffix(" starting")
    return problem[0].lower() + problem[1:]


def check_text(text: str, column: str) -> None:
    if len(text) > limits.CELL.most:
        raise RowError(limits.CELL.message(quote(column)))
    if found := UNSTORABLE.search(text):
        what = (
            "a NUL character"
            if found[0] == "\x00"
            else f"half of an emoji or other character (lone surrogate U+{ord(found[0]):X})"
        )
        raise RowError(f"{quote(column)} holds {what}, which cannot be stored. Remove it.")


def clean_json(value: Any, column: str, depth: int = 0) -> Any:
    """Return a parsed value with its line ends unified, if all of it can be stored."""
    if isinstance(value, str):
        check_text(value, column)
        return unify_line_ends(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise RowError(
            f"{quote(column)} holds {json.dumps(value)}, which JSON does not allow. "
            "Write null for a missing value."
        )
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise RowError(
            f"{quote(column)} has a number with too many digits. Put it in double quotes."
        )
    if not isinstance(value, dict | list):
        return value
    if depth >= limits.NESTING.most:
        raise RowError(f"{quote(column)} {TOO_DEEP}")
    if isinstance(value, list):
        return [clean_json(item, column, depth + 1) for item in value]
    for key in value:
        check_text(key, column)
    return {key: clean_json(item, column, depth + 1) for key, item in value.items()}


def as_text(cell: Any, column: str) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, dict | list):
        kind = "a list" if isinstance(cell, list) else "an object"
        raise RowError(f"{quote(column)} is {kind}. Give it one text or number.")
    # pandas writes whole numbers as 1.0 once their column has a gap.
    return json.dumps(cell).removesuffix(".0")


def as_truth(text: str, column: str) -> bool:
    try:
        return TRUTH_VALUES[text.lower()]
    except KeyError:
        raise RowError(f"{quote(column)} is {quote(text)}. Write true or false.") from None


def as_position(text: str) -> int:
    if found := POSITION.fullmatch(text):
        return int(found[1])
    raise RowError(f"the position is {quote(text)}. Write a whole number from 1.", "position")


def as_side(text: str) -> str:
    if text.lower() in ("a", "b"):
        return text.lower()
    raise RowError(f"the response shown first is {quote(text)}. Write a or b.", "first_shown")


def as_context(cell: Any, column: str = "context") -> Context:
    """Read a cell as JSON if it looks like JSON, and otherwise as plain text."""
    if isinstance(cell, dict | list):
        return cell or None
    text = as_text(cell, column)
    if LIKE_JSON_OBJECT.match(text):
        return _parse_context(text, column) or None
    if LIKE_JSON_LIST.match(text):
        # Prose may start with a bracket, so a list that does not parse is taken for text.
        with suppress(RowError):
            return _parse_context(text, column)
    return text or None


def placeholder_in(value: Any) -> str:
    """Return the word for "nothing" that a value is, or that all its fields are, or else ""."""
    if isinstance(value, dict):
        words = [placeholder_in(field) for field in value.values()]
        return words[0] if words and all(words) else ""
    is_short = isinstance(value, str) and len(value) < 20
    return value.strip() if is_short and value.strip(" ()[]").casefold() in PLACEHOLDERS else ""


def _parse_context(text: str, column: str) -> Context:
    try:
        value = parse_whole_json(text)
    except json.JSONDecodeError as error:
        raise RowError(
            f"{quote(column)} looks like a JSON object but is broken at character {error.pos + 1} "
            f"({describe_syntax(error)}). Mend it, or write plain text without the braces."
        ) from None
    context: Context = clean_json(value, column)
    return context


def check_length(text: str, role: str) -> None:
    if len(text) > MAX_CHARACTERS[role]:
        raise RowError(
            f"the {role} {quote(text)} has {len(text):,} characters. "
            f"Shorten it to {MAX_CHARACTERS[role]}.",
            role,
        )
