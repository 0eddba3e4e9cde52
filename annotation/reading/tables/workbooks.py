"""Read one sheet of an Excel workbook as a table of the text that it shows."""

import io
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics.messages import FileReport, RowTally
from annotation.reading.basics.records import Table
from annotation.reading.basics.values import unify_line_ends
from annotation.reading.basics.zips import DamagedZipError, open_zip
from annotation.reading.tables.grids import NO_HEADER, Header, possible_headers, table_under
from annotation.text.words import quote, quote_all

# Excel writes a control character, such as a carriage return, as _x000D_.
ESCAPE = re.compile(r"_x(00[01][0-9A-F])_")
LEADING_ZEROS = re.compile("00+")
SHEET_PART = re.compile(r"worksheets/[^/]+$", re.IGNORECASE)
ROW_TAG = re.compile(rb"<(?:\w{1,9}:)?row[ >/]")
CELL_TAGS = (b"<c ", b"<c>", b"<c/", b":c ", b":c/")
DAMAGED = "It is damaged, or not an Excel workbook. Open it in Excel and save it again as .xlsx."
TEXTS_PART = re.compile("sharedStrings", re.IGNORECASE)
UNREAD_PART = re.compile("media/|calcChain|pivotCache|drawings/|embeddings/", re.IGNORECASE)


def read_workbook(
    content: bytes, report: FileReport, expected: Collection[str], sheet: str | None
) -> Table:
    with _refusing_damage():
        _check_size(content, report)
        book = _open(content, formulas=True)
    sheets = [each.title for each in book.worksheets if each.sheet_state == "visible"]
    if sheet and sheet not in sheets:
        raise CasebenchError(f"There is no sheet {quote(sheet)}. It has {quote_all(sheets)}.")
    headers = {}
    for name in [sheet] if sheet else sheets:
        found = possible_headers(_Sheet(content, book, name, FileReport()).grid(), expected)
        header = max(found, key=lambda each: each.merit, default=NO_HEADER)
        if header.cells:
            headers[name] = header
    if not headers:
        raise CasebenchError("The workbook is empty. Check that it was saved with its data.")
    name = _choose_sheet(headers, report)
    table = table_under(headers[name], _Sheet(content, book, name, report).grid(), report)
    table.sheets = [name, *(other for other in sheets if other != name)]
    return table


def _choose_sheet(headers: dict[str, Header], report: FileReport) -> str:
    """Choose the sheet whose header has the most known names."""
    name = max(headers, key=lambda name: headers[name].known_names)
    rivals = [other for other in headers if headers[other].known_names == headers[name].known_names]
    if len(rivals) > 1:
        report.fault(
            "the workbook",
            f"the sheets {quote_all(rivals)} could each hold the data. "
            "Choose one in the preview, or with --sheet NAME.",
        )
    elif others := [other for other in headers if other != name]:
        report.warn(f"Read the sheet {quote(name)}, not {quote_all(others)}.")
    return name


def _check_size(content: bytes, report: FileReport) -> None:
    """Count each part's tags, which is far quicker than parsing them, and refuse too many."""
    try:
        archive = open_zip(content)
    except DamagedZipError:
        raise CasebenchError(DAMAGED) from None
    parts = [part for part in archive.infolist() if not UNREAD_PART.search(part.filename)]
    # `zipfile` reads no more than the stated sizes.
    limits.WORKBOOK.check(sum(part.file_size for part in parts))
    elements = styles = 0
    for part in parts:
        is_sheet, rows, in_row = SHEET_PART.search(part.filename), 0, 0
        with archive.open(part) as file:
            while chunk := file.read(limits.MB):
                opened = chunk.count(b"<") - chunk.count(b"</")
                elements += opened
                if is_sheet:
                    rest_of_row, *later = ROW_TAG.split(chunk)
                    rows, in_row = rows + len(later), in_row + _cells_in(rest_of_row)
                    long_rows = (row for row in later if len(row) > limits.COLUMNS.most)
                    report.row_limit.check(rows)
                    limits.COLUMNS.check(max([in_row, *map(_cells_in, long_rows)]))
                    in_row = _cells_in(later[-1]) if later else in_row
                elif not TEXTS_PART.search(part.filename):
                    styles += opened
                limits.STYLES.check(styles)
                limits.ELEMENTS.check(elements)


def _cells_in(xml: bytes) -> int:
    return sum(map(xml.count, CELL_TAGS))


def _open(content: bytes, *, formulas: bool) -> Any:
    # Imported here because it loads numpy, which web processes do without.
    from openpyxl import load_workbook

    with warnings.catch_warnings():
        # openpyxl warns of features that would be lost on saving, and we do not save.
        warnings.simplefilter("ignore")
        return load_workbook(
            io.BytesIO(content), read_only=True, data_only=not formulas, keep_links=False
        )


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (CasebenchError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever zip, XML and its own checks raise.
        raise CasebenchError(DAMAGED) from error


def _rows_of(book: Any, name: str) -> Iterator[tuple[Any, ...]]:
    sheet = book[name]
    # Some programs state a wrong size, which would cut the rows short.
    sheet.reset_dimensions()
    return iter(sheet.iter_rows())


class _Sheet:
    def __init__(self, content: bytes, book: Any, name: str, report: FileReport) -> None:
        self._content, self._book, self._name, self._report = content, book, name, report
        self._results: Iterator[tuple[Any, ...]] | None = None
        self._results_row: tuple[int, tuple[Any, ...]] = (0, ())
        self._dates, self._formulas = RowTally(), RowTally()

    def grid(self) -> Iterator[tuple[int, list[str]]]:
        total = 0
        with _refusing_damage():
            for number, cells in enumerate(_rows_of(self._book, self._name), 1):
                # One stray cell far to the right makes a row that long.
                limits.CELLS.check(total := total + len(cells))
                yield number, ["" if cell.value is None else self._text(cell) for cell in cells]
        if self._dates:
            self._report.warn(
                f"Found a date or time in {self._dates.describe('cell')}. Excel turns text such "
                "as 1-2 into a date: if that happened, format the column as text and retype it."
            )
        if self._formulas:
            self._report.warn(
                f"Read {self._formulas.describe('formula')} as text, since no result was saved. "
                "For results, open the workbook in Excel and save it."
            )

    def _text(self, cell: Any) -> str:
        if cell.data_type == "f":
            return self._result_of(cell)
        value = cell.value
        if cell.data_type == "e":
            self._report.fault(
                f"row {cell.row}, column {cell.column_letter}",
                f"the cell shows the error {quote(value)}. Mend it, or format it as text.",
            )
        if isinstance(value, str):
            return unify_line_ends(ESCAPE.sub(lambda found: chr(int(found[1], 16)), value))
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, date | time | timedelta):
            self._dates.add(cell.coordinate)
            return str(value).removesuffix(" 00:00:00" if isinstance(value, datetime) else "")
        # Excel shows 15 digits, which hides the noise of binary fractions.
        text = str(value) if isinstance(value, int) else f"{value:.15g}"
        if LEADING_ZEROS.fullmatch(cell.number_format or ""):
            return text.zfill(len(cell.number_format))
        return text

    def _result_of(self, formula: Any) -> str:
        """Read a formula's result from a second copy, since openpyxl gives one or the other."""
        if self._results is None:
            self._results = _rows_of(_open(self._content, formulas=False), self._name)
        number, cells = self._results_row
        if number < formula.row:
            cells = next(islice(self._results, formula.row - number - 1, None))
            self._results_row = formula.row, cells
        result = cells[formula.column - 1]
        if result.value is not None:
            return self._text(result)
        if result.data_type == "str":
            # The formula was worked out, and gave an empty text.
            return ""
        self._formulas.add(formula.coordinate)
        return str(getattr(formula.value, "text", formula.value))
