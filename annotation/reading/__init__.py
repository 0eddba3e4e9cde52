"""Read a file of tasks or ratings into plain records, or refuse it with one clear message.

Studies, judges and benchmarks all take a file through the same three steps:

    tables/     the file's bytes become a `Table`, with a module for each format
    layouts/    a table with a tool's signature gets plain columns, with a module for each tool
    columns/    each column gets a role, as the researcher says or by its name

For a study, `MappedFile` then has `datasets/` turn the rows into a `Dataset`.

`basics/` holds what every step needs, and `images/` reads the images that tasks name. Nothing here
imports Django.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics.messages import FileReport, RowError
from annotation.reading.basics.records import Context, Dataset, QueryRecord, Table
from annotation.reading.basics.values import as_context, as_text, as_truth, check_text
from annotation.reading.columns.roles import ROLE_BY_NAME
from annotation.reading.layouts import known
from annotation.reading.mapped_file import MappedFile
from annotation.reading.tables.formats import open_table
from annotation.reading.tables.objects import table_of_objects
from annotation.reading.tables.sources import Content
from annotation.text.words import printable

__all__ = [
    "FileReport",
    "QueryRecord",
    "RowError",
    "Table",
    "as_text",
    "as_truth",
    "build_dataset",
    "map_file",
    "read_context",
    "read_dataset",
    "read_table",
]


def map_file(
    content: Content,
    *,
    filename: str,
    answers: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    named: Sequence[str] = (),
    goal: str = "",
) -> MappedFile:
    """Work out what the file's columns are, from its header and first rows.

    The extension of `filename` states the format. With `answers`, every rating must be one of them.
    `columns` gives roles by column name, in place of those that are found. Answers that are
    `named` help to find the columns that hold answers, and the study's `goal` its own columns.
    """
    table = _plain_table(content, filename, columns or (), FileReport(), sheet)
    return MappedFile(table, columns or {}, answers=answers or (), named=named, goal=goal)


def _plain_table(
    content: Content,
    filename: str,
    expected: Iterable[str],
    report: FileReport,
    sheet: str | None = None,
) -> Table:
    names = [*ROLE_BY_NAME, *known.EXPECTED, *expected]
    return known.to_plain_columns(open_table(content, filename, names, report, sheet))


def read_dataset(content: Content, *, filename: str, **options: Any) -> Dataset:
    """Return all that the file holds, or raise `CasebenchError`. Options are as for `map_file`."""
    try:
        return map_file(content, filename=filename, **options).read()
    except CasebenchError as error:
        raise CasebenchError(f"Cannot import {printable(filename)}. {error}") from None


def build_dataset(rows: Iterable[Mapping[str, Any]]) -> Dataset:
    """Make a dataset from rows in memory, in long form. Keys with no role become metadata."""
    objects = ((f"row {number}", dict(row)) for number, row in enumerate(rows, 1))
    table = table_of_objects(objects, FileReport())
    return MappedFile(table, {"*": "metadata"}).read()


def read_table(content: Content, filename: str, *, expected: Iterable[str] = ()) -> Table:
    """Return the header and the list of rows of a file in any format, whatever its columns mean.

    Column names that are `expected` help to tell the header from a title above it.
    """
    try:
        table = _plain_table(content, filename, expected, FileReport(limits.HELD_ROWS))
        table.hold_rows()
        table.report.refuse_if_faulty()
    except CasebenchError as error:
        raise CasebenchError(f"Cannot read {printable(filename)}. {error}") from None
    return table


def read_context(text: str) -> Context:
    """Read a context that was typed into a form, as one in a file's cell is read."""
    try:
        check_text(text, "context")
        return as_context(text)
    except RowError as error:
        raise CasebenchError(f"The {error}") from None
