"""Read JSON Lines, or JSON lists of objects, as a table with a column for each key."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics import values
from annotation.reading.basics.messages import FileReport, RowError
from annotation.reading.basics.records import Table
from annotation.reading.tables.decoding import Text
from annotation.reading.tables.objects import table_of_objects
from annotation.text.words import quote

NOT_SPACE = re.compile(r"\S")
LIKE_JSON_LINES = re.compile(r"\s*\{[^\n]*\}[ \t]*\n\s*\{")
LIKE_INDENTED_OBJECT = re.compile(r"\s*\{[ \t]*\n")
PLAIN_DECODER = json.JSONDecoder()


def read_json(text: Text, report: FileReport, *, may_be_one_object: bool) -> Table:
    """Read JSON Lines or lists, whichever it holds, since tools name both .json and .jsonl."""
    opening = text.opening().lstrip()
    if opening.startswith("["):
        if sum(piece.count("{") for piece in text.pieces()) > report.row_limit.most:
            # Counting the items refuses a huge file much sooner than reading what they say.
            for number, _ in enumerate(_parse_items(text, FileReport(), _parse_quickly), 1):
                report.check_size(rows=number)
        return table_of_objects(_parse_items(text, report, values.parse_json), report)
    if may_be_one_object and opening.startswith("{") and not LIKE_JSON_LINES.match(opening):
        return table_of_objects(_pandas_rows(_Window(text)), report)
    if LIKE_INDENTED_OBJECT.match(opening):
        raise CasebenchError(
            "Its first object is spread over several lines. JSON Lines has one whole object a line."
        )
    if "{" not in opening or (may_be_one_object and not opening.startswith("{")):
        number = next(number for number, line in enumerate(text.pieces(), 1) if line.strip())
        raise CasebenchError(
            f"Line {number}: {quote(opening.splitlines()[0])} is not the start of JSON Lines or "
            "of a JSON list of objects. If the file is CSV, name it .csv."
        )
    if text.most_lines > report.row_limit.most:
        report.check_size(rows=sum(1 for line in text if not line.isspace()))
    return table_of_objects(_parse_lines(text, report), report)


class _Window:
    """The part of a text that is being parsed. It holds any one item that is within the limit."""

    def __init__(self, text: Text) -> None:
        self._pieces = text.pieces()
        self.text, self.at, self.is_last = "", 0, False
        # Where in the file the window starts.
        self._line = self._column = 0

    def skip(self, characters: int = 0) -> str:
        """Move on by that much and past any spaces. Return the next character, if there is one."""
        self.at += characters
        while True:
            found = NOT_SPACE.search(self.text, self.at)
            self.at = found.start() if found else len(self.text)
            if self.is_last or len(self.text) - self.at > limits.LINE.most:
                return found[0] if found else ""
            self._refill()

    def _refill(self) -> None:
        self._line, self._column = self.place_of(self.at)
        pieces = [self.text[self.at :]]
        size = len(pieces[0])
        for piece in self._pieces:
            pieces.append(piece)
            if (size := size + len(piece)) > 1.5 * limits.LINE.most:
                break
        else:
            self.is_last = True
        self.text, self.at = "".join(pieces), 0

    def place_of(self, position: int) -> tuple[int, int]:
        """Return the line and the column in the file, both counted from 0."""
        start = self.text.rfind("\n", 0, position) + 1
        lines = self.text.count("\n", 0, position)
        return self._line + lines, position - start + (0 if lines else self._column)

    def broken(self, problem: str) -> json.JSONDecodeError:
        return json.JSONDecodeError(problem, self.text, self.at)


def _pandas_rows(window: _Window) -> list[tuple[str, Any]]:
    """Read the object that pandas writes by default: each column's values, by their row numbers."""
    window.skip()
    with suppress(json.JSONDecodeError, RowError):
        columns, window.at = values.parse_json(window.text, window.at)
        are_numbered = all(
            isinstance(cells, dict) and all(map(str.isdecimal, cells)) for cells in columns.values()
        )
        if are_numbered and not window.skip():
            rows: dict[str, dict[str, Any]] = defaultdict(dict)
            for name, cells in columns.items():
                for number, cell in cells.items():
                    rows[number][name] = cell
            return [(f"item {number}", row) for number, row in enumerate(rows.values(), 1)]
    raise CasebenchError(
        "It holds a JSON object, not a list. Make it a list with an object for each task or "
        'rating: [{"query": ...}, ...]. In pandas, save it with to_json(orient="records").'
    )


def _parse_lines(text: Text, report: FileReport) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text, 1):
        if not (line := line.strip()):
            continue
        where = f"line {number}"
        try:
            value = values.parse_whole_json(line)
        except json.JSONDecodeError as error:
            problem = f"broken at character {error.pos + 1} ({values.describe_syntax(error)})"
            report.fault(where, f"the JSON is {problem}. Write one whole object a line.")
        except RowError as error:
            report.fault(where, error)
        else:
            yield where, value


def _parse_quickly(text: str, start: int) -> tuple[Any, int]:
    try:
        return PLAIN_DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return values.parse_json(text, start)


def _parse_items(
    text: Text, report: FileReport, parse: Callable[[str, int], tuple[Any, int]]
) -> Iterator[tuple[str, Any]]:
    """Parse item by item, so that any fault can name its item. One list may follow another."""
    window, number = _Window(text), 0
    try:
        following = window.skip()
        while following == "[":
            following = window.skip(1)
            while following != "]":
                number += 1
                value, window.at = parse(window.text, window.at)
                yield f"item {number}", value
                following = window.skip()
                if following == ",":
                    following = window.skip(1)
                elif following != "]":
                    raise window.broken("Expecting ',' or ']' after it")
            following = window.skip(1)
        if following:
            raise window.broken("Extra text after the list")
    except json.JSONDecodeError as error:
        line, column = window.place_of(error.pos)
        problem = (
            f"the JSON is broken at line {line + 1}, character {column + 1} "
            f"({values.describe_syntax(error)}). Mend it there, or export the file again."
        )
        runs_on = "Unterminated" in error.msg or error.pos - window.at > limits.LINE.most
        if runs_on and not window.is_last:
            problem = limits.LINE.message("it")
        report.fault(f"item {max(number, 1)}", problem)
    except RowError as error:
        report.fault(f"item {number}", error)
