"""A table that a study exports, row by row and in a stable order."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from annotation.models import Study

Row = dict[str, Any]
Rows = Generator[Row, None, None]
"""Holds a database cursor: close it if you stop early."""
CHUNK = 2000


@dataclass(frozen=True)
class Table:
    fixed_columns: str
    rows: Callable[[Study], Rows]
    more_columns: Callable[[Study], list[str]] = lambda study: []
    # The same columns, with the cells filled in that must not be published.
    private_rows: Callable[[Study], Rows] | None = None
    # Refuses a study that the table cannot hold.
    check: Callable[[Study], object] = lambda study: None
    needs_analysis: bool = False
    # It has recruiters' ids, and nothing that unblinds.
    is_payment_list: bool = False
    # Its CSV is pasted into a recruiter's site, so it has no header.
    is_bare: bool = False
    # The first is the default.
    extensions: tuple[str, ...] = ("csv", "jsonl")

    def rows_of(self, study: Study, *, private: bool) -> Rows:
        return (self.private_rows if private and self.private_rows else self.rows)(study)

    def columns(self, study: Study) -> list[str]:
        return [*self.fixed_columns.split(), *self.more_columns(study)]


def moment(time: datetime | None) -> str | None:
    return time.isoformat(timespec="seconds") if time else None
