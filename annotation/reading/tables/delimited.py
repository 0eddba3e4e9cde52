"""Read CSV, with commas, semicolons or tabs, as a table.

The delimiter is the one that gives the best header. `csv.Sniffer` is not used, because it fails on
a title above the header and on a single column.
"""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics.messages import FileReport
from annotation.reading.basics.records import Table
from annotation.reading.tables.decoding import Text
from annotation.reading.tables.grids import NO_HEADER, Header, possible_headers, table_under

DELIMITERS = ",\t;"
# In a file of one column, commas are part of the text. The unit separator stands in for none.
NO_DELIMITER = "\x1f"
LIKE_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"|\s*\[\s*\]\s*$')
LIKE_MARKUP = re.compile(r"\s*<(?:!doctype|html|\?xml)", re.IGNORECASE)
LONG_CELL = (
    f"a cell has over {limits.CELL}, or its quote is never closed. "
    "Shorten the cell or close the quote."
)
OPEN_QUOTE = (
    "a cell opens with a quote that is not closed at the cell's end. "
    'Put the whole cell in quotes, and write each quote inside it twice ("").'
)


def read_delimited(text: Text, report: FileReport, expected: Collection[str]) -> Table:
    opening = text.opening()
    if LIKE_JSON.match(opening):
        extension = ".json" if opening.lstrip().startswith("[") else ".jsonl"
        raise CasebenchError(f"It holds JSON, not CSV. Name it {extension}.")
    if LIKE_MARKUP.match(opening):
        raise CasebenchError("It holds a web page or XML, not CSV. Download or export it as CSV.")
    candidates = (
        (header, delimiter)
        for delimiter in DELIMITERS
        for header in _possible_headers(text, delimiter, expected)
    )
    best = max(candidates, key=lambda each: each[0].merit, default=(NO_HEADER, ","))
    header, delimiter = _written_by_r(opening) or best
    if not header.known_names:
        # A quote that is left open may have swallowed the header. Reading this far names it.
        list(islice(_records(text, delimiter, FileReport()), header.number))
    if len(header.cells) == 1:
        delimiter = NO_DELIMITER
    width = min(len(header.cells), limits.COLUMNS.most)
    if text.most_lines > report.row_limit.most or text.most_lines * width > limits.CELLS.most:
        # Counting the rows refuses a huge file much sooner than reading what they say.
        for number, _ in _records(text, delimiter, report):
            report.check_size(rows=number, columns=width)
    return table_under(header, _records(text, delimiter, report), report)


def _written_by_r(opening: str) -> tuple[Header, str] | None:
    """Recognise `write.table`, which quotes its row names and leaves their heading out."""
    lines = opening.split("\n")
    if len(lines) > 1 and all(line.startswith('"') for line in lines):
        for delimiter in f"{DELIMITERS} ":
            with suppress(csv.Error):
                names, *rows = csv.reader(lines, delimiter=delimiter, strict=True)
                if len(names) > 1 and {len(row) for row in rows} == {len(names) + 1}:
                    return Header(1, ["", *names], 0), delimiter
    return None


def _possible_headers(text: Text, delimiter: str, expected: Collection[str]) -> Iterator[Header]:
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    # Most delimiters tried are the wrong one. True faults are named when the rows are read.
    with suppress(csv.Error):
        yield from possible_headers(enumerate(reader, 1), expected)


def _records(text: Text, delimiter: str, report: FileReport) -> Iterator[tuple[int, list[str]]]:
    """Number the records as a spreadsheet does: a cell with line breaks is still in one row."""
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = lines_read = 0
    try:
        for number, cells in enumerate(reader, 1):
            lines_read = reader.line_num
            yield number, cells
    except csv.Error as error:
        line = f" (line {lines_read + 1})" if lines_read != number else ""
        problem = LONG_CELL if "field limit" in str(error) else OPEN_QUOTE
        report.fault(f"row {number + 1}{line}", problem)
        raise report.refusal() from None
