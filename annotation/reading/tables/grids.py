"""Find the header and the rows in a grid of text cells, from CSV or a workbook."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from annotation import limits
from annotation.reading.basics.meanings import NUMBER, fold_answer
from annotation.reading.basics.messages import FileReport, RowError, RowTally
from annotation.reading.basics.records import ROW_NAMES, Table, fold_header
from annotation.reading.basics.values import UNSTORABLE, check_text
from annotation.text.words import quote

TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
SURELY_A_HEADER = 4
MAX_ROWS_ABOVE_HEADER = 30

# Rows of cells, each with the number that a spreadsheet would show.
Grid = Iterable[tuple[int, list[str]]]


class Header(NamedTuple):
    """A row that may be the header, and how many of its cells are known names of columns."""

    number: int
    cells: list[str]
    known_names: int

    @property
    def merit(self) -> tuple[int, int, int]:
        """The best header has the most known names, then the most cells, and then comes first."""
        return self.known_names, _count_filled(self.cells), -self.number


NO_HEADER = Header(1, [], 0)


def possible_headers(grid: Grid, expected: Collection[str]) -> Iterator[Header]:
    """Yield the early rows that could be a header with nothing but a title above.

    `expected` holds the folded names that a header is likely to have.
    """
    widest_above = 0
    for number, cells in islice(grid, MAX_ROWS_ABOVE_HEADER + 1):
        known = len(
            {fold_header(cell) for cell in cells[: limits.COLUMNS.most]}.intersection(expected)
        )
        width = _count_filled(cells)
        # A row with one known column name, below a row that is as wide, is data and no header.
        # A query's style can be "question", for example.
        is_value = known == 1 and widest_above >= max(width, 2)
        if width > widest_above or (known and not is_value):
            yield Header(number, cells, known)
        if known >= SURELY_A_HEADER:
            # Qualtrics words its columns again in the next row, which may have more known names.
            return
        widest_above = max(widest_above, width)


def table_under(header: Header, grid: Grid, report: FileReport) -> Table:
    names = [cell.strip() for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    limits.COLUMNS.check(len(names))
    try:
        if not header.known_names and any(UNSTORABLE.search(name) for name in names):
            raise RowError(
                "the header holds a NUL or a broken character, so this may not be a text file. "
                'Save it as "CSV UTF-8".'
            )
        for name in names:
            check_text(name, name)
    except RowError as error:
        report.fault(f"row {header.number}", error)
        raise report.refusal() from None
    table = Table(names, _rows(grid, header, names, report), report)
    if names and not names[0]:
        names[0] = ROW_NAMES
        if not any(cells[0].strip() for cells in table.first_rows()):
            names[0] = ""
    return table


def _count_filled(cells: list[str]) -> int:
    """An empty first cell before several others counts too, since it may head the row names."""
    filled = sum(1 for cell in cells if cell.strip())
    return filled + (filled > 1 and not cells[0].strip())


def _rows(
    grid: Grid, header: Header, names: list[str], report: FileReport
) -> Iterator[tuple[str, list[str]]]:
    """Yield the rows of data, each as wide as the header, and report those that are skipped."""
    width = len(names)
    titles, unnamed_values, repeated_headers = RowTally(), RowTally(), RowTally()
    last = None
    for number, cells in grid:
        report.check_size(rows=number, columns=width)
        where, joined = f"row {number}", "".join(cells)
        # A row of dashes is a rule under the header, or a row of units with none to give.
        if number == header.number or not joined.strip().strip("-"):
            continue
        if number < header.number:
            # A line such as "sep=;" only tells Excel the separator, and is no title.
            if joined.strip().rstrip(",;") != "sep=":
                titles.add(where)
                _skip(where, "above the header", report)
            continue
        if cells == header.cells and width > 1:
            repeated_headers.add(where)
            _skip(where, "header", report)
            continue
        try:
            if len(cells) != width:
                cells = _fit_to_width(cells, width)
            # Checking the whole row at once is quicker, and most rows have no fault.
            if len(joined) > limits.CELL.most or _is_unstorable(joined):
                for name, cell in zip(names, cells, strict=True):
                    check_text(cell, name)
        except RowError as error:
            report.fault(where, error)
            continue
        if "" in names and any(
            cell.strip() for name, cell in zip(names, cells, strict=True) if not name
        ):
            unnamed_values.add(where)
        last = where, cells
        yield last
    if last and _is_total(last[1]):
        report.fault(
            last[0], "this looks like a row of totals. Remove it, or move it up if it is data."
        )
    if titles:
        report.warn(f"Skipped {titles.describe('row')} above the header in row {header.number}.")
    if unnamed_values:
        report.warn(f"Ignored values under no column name in {unnamed_values.describe('row')}.")
    if repeated_headers:
        report.warn(f"Skipped {repeated_headers.describe('repeated header row')}.")


def _skip(where: str, reason: str, report: FileReport) -> None:
    report.rows.read += 1
    report.rows.set_aside(where, reason)


def _is_total(cells: list[str]) -> bool:
    name, *rest = (fold_answer(cell) for cell in cells if cell.strip())
    return name.rstrip(":") in TOTALS and bool(rest) and all(map(NUMBER.fullmatch, rest))


def _is_unstorable(text: str) -> bool:
    return "\x00" in text if text.isascii() else UNSTORABLE.search(text) is not None


def _fit_to_width(cells: list[str], width: int) -> list[str]:
    for cell in cells[width:]:
        if cell.strip():
            raise RowError(
                f"{quote(cell)} lies beyond the last column of the header. Put quotes around "
                "text that holds a comma or other separator, or give that column a name."
            )
    return cells[:width] + [""] * (width - len(cells))
