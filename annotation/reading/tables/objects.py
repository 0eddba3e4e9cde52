"""Make a table of objects, with a column for each key."""

import math
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from annotation import limits
from annotation.reading.basics import values
from annotation.reading.basics.memory import Held
from annotation.reading.basics.messages import FileReport, RowError
from annotation.reading.basics.records import Table, fold_header
from annotation.text.words import quote

NOT_AN_OBJECT = 'this is not a JSON object. Write each task or rating as {"query": ...}.'


def table_of_objects(objects: Iterable[tuple[str, Any]], report: FileReport) -> Table:
    """Make a table of objects. Any of them can bring a new key, so all are read at once."""
    maker = _RowMaker()
    places: deque[str] = deque()
    rows: deque[Sequence[int]] = deque()
    for where, value in objects:
        report.check_size(rows=len(rows) + 1, columns=len(maker.header))
        try:
            cells = maker.cells_of(value)
        except RowError as error:
            report.fault(where, error)
            continue
        if any(cells):
            places.append(where)
            rows.append(array("I", cells))
    if not rows:
        report.refuse_as_empty("The file is empty of tasks. Add an object for each task or rating.")
    return Table(maker.header, _drain(places, rows, maker), report, typed=True)


def _drain(
    places: deque[str], rows: deque[Sequence[int]], maker: "_RowMaker"
) -> Iterator[tuple[str, list[Any]]]:
    """Yield each row at the full width, and free its memory."""
    found, width = maker.values, len(maker.header)
    while rows:
        cells = [found[index] for index in rows.popleft()]
        yield places.popleft(), cells + [""] * (width - len(cells))


class _RowMaker:
    """Turns objects into rows. Keys that differ only in case or spacing share a column.

    A row holds the index of each cell in `values`, which takes half the memory of a list.
    """

    def __init__(self) -> None:
        self.header: list[str] = []
        self._by_name: dict[str, int] = {}
        self._by_keys: dict[tuple[str, ...], list[int]] = {}
        self.values: list[Any] = ["", False, True]
        # Each text or context is checked and kept once, since a file of ratings repeats them.
        self._texts: dict[str, int] = {}
        self._others: dict[str, int] = {}
        self._held = Held()

    def cells_of(self, value: Any) -> list[int]:
        if not isinstance(value, dict):
            raise RowError(NOT_AN_OBJECT)
        columns = self._columns_of(tuple(value))
        cells = [0] * len(self.header)
        for column, (key, item) in zip(columns, value.items(), strict=True):
            # Python writes a missing value as NaN.
            if item is None or item == "" or (type(item) is float and math.isnan(item)):
                continue
            cells[column] = self._index_of(item, key)
        return cells

    def _columns_of(self, keys: tuple[str, ...]) -> list[int]:
        if keys not in self._by_keys:
            taken: dict[int, str] = {}
            for key in keys:
                other = taken.setdefault(self._column_of(key), key)
                if other != key:
                    raise RowError(
                        f"the keys {quote(other)} and {quote(key)} mean the same. Rename one."
                    )
            self._by_keys[keys] = list(taken)
            self._held.add(keys)
        return self._by_keys[keys]

    def _column_of(self, key: str) -> int:
        values.check_text(key, key)
        name = fold_header(key)
        if name not in self._by_name:
            limits.COLUMNS.check(len(self.header) + 1)
            self._by_name[name] = len(self.header)
            self.header.append(key.strip())
        return self._by_name[name]

    def _index_of(self, value: Any, key: str) -> int:
        if isinstance(value, str):
            return self._texts.get(value) or self._texts.setdefault(value, self._add(value, key))
        if isinstance(value, bool):
            return 1 + value
        # What is nested too deeply to be spelt out is refused below.
        with suppress(RecursionError):
            spelling = repr(value)
            if spelling not in self._others:
                self._held.add_bytes(len(spelling))
                self._others[spelling] = self._add(value, key)
            return self._others[spelling]
        return self._add(value, key)

    def _add(self, value: Any, key: str) -> int:
        self._held.add(value)
        self.values.append(values.clean_json(value, key))
        return len(self.values) - 1
