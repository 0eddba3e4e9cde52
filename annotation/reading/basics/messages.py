"""Collect the faults and warnings that are found in a file."""

import re
from typing import NoReturn

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics.account import RowLedger, describe_reasons
from annotation.text.words import count

FAULTS_SHOWN = 200


class RowError(Exception):
    """Says what is wrong with one row and how to mend it. Whoever catches it knows which row.

    `role` is that of the column at fault, where the message does not name it.
    """

    def __init__(self, problem: str, role: str = "") -> None:
        super().__init__(problem)
        self.role = role


class FileReport:
    """Collects what is found in a file, so that one message can list several faults."""

    def __init__(self, row_limit: limits.Limit = limits.ROWS) -> None:
        self.row_limit = row_limit
        self.warnings: list[str] = []
        self.rating_warnings: list[str] = []
        self.rows = RowLedger()
        self._faults: list[tuple[int, str]] = []
        self._last_fault = ""
        self._fault_count = 0

    def check_size(self, *, rows: int, columns: int = 1) -> None:
        self.row_limit.check(rows)
        limits.COLUMNS.check(columns)
        limits.CELLS.check(rows * columns)

    def warn(self, sentence: str) -> None:
        self.warnings.append(sentence)

    def warn_of_ratings(self, sentence: str) -> None:
        """Add a warning that does not matter to somebody who imports only the tasks."""
        self.warn(sentence)
        self.rating_warnings.append(sentence)

    def fault(self, where: str, problem: RowError | str) -> None:
        line = f"{where[0].upper()}{where[1:]}: {problem}"
        # A wide row is read once for each of its columns, and would repeat its fault each time.
        if line == self._last_fault:
            return
        self._last_fault = line
        self._fault_count += 1
        if len(self._faults) < FAULTS_SHOWN:
            number = re.search(r"\d+", where)
            self._faults.append((int(number[0]) if number else 0, line))

    def refusal(self) -> CasebenchError:
        """Return an error that lists the faults in the order of their rows."""
        lines = [line for _, line in sorted(self._faults, key=lambda fault: fault[0])]
        if more := self._fault_count - len(lines):
            lines.append(f"And {count(more, 'more fault')}.")
        return CasebenchError("\n".join(lines))

    def refuse_if_faulty(self) -> None:
        if self._faults:
            raise self.refusal()

    def refuse_as_empty(self, message: str) -> NoReturn:
        """Refuse a file that gave nothing, and say why if it did have rows."""
        self.refuse_if_faulty()
        if reasons := self.rows.reasons:
            message = f"Every row was set aside: {describe_reasons(reasons)}."
        raise CasebenchError(message)


class RowTally:
    """Counts the rows that have something in common, and remembers the first of them."""

    def __init__(self) -> None:
        self.total = 0
        self.first = ""

    def add(self, where: str) -> None:
        self.total += 1
        self.first = self.first or where

    def __bool__(self) -> bool:
        return self.total > 0

    def describe(self, noun: str) -> str:
        place = self.first if self.total == 1 else f"first at {self.first}"
        return f"{count(self.total, noun)} ({place})"
