"""Choose the reader that a file's extension states."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics.messages import FileReport
from annotation.reading.basics.records import Table, fold_header
from annotation.reading.tables import sources
from annotation.reading.tables.decoding import Text
from annotation.reading.tables.delimited import LIKE_JSON, read_delimited
from annotation.reading.tables.json_tables import read_json
from annotation.reading.tables.workbooks import read_workbook
from annotation.text.words import quote

WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm")
JSON_EXTENSIONS = (".jsonl", ".ndjson", ".json")
# A small file of these kinds can hold a great deal.
PACKED_EXTENSIONS = (*WORKBOOK_EXTENSIONS, ".parquet", ".gz")
EXTENSIONS = (".csv", ".tsv", ".txt", *JSON_EXTENSIONS, *PACKED_EXTENSIONS)
OTHER_SPREADSHEETS = {".xlsb", ".xls", ".ods", ".numbers"}

SAVE_AS = 'Save it as an Excel workbook (.xlsx) with no password, or as "CSV UTF-8".'
ZIP = b"PK\x03\x04"
# The first bytes of files that are not text, and what to tell somebody who sends one.
SIGNATURES = {
    ZIP: "It is an Excel workbook or a zip archive, not text. Name it .xlsx, or unpack it.",
    b"\xd0\xcf\x11\xe0": f"It is an old or password-protected Office file. {SAVE_AS}",
    sources.GZIP: "It is compressed with gzip twice. Unpack it once.",
    b"%PDF-": "It is a PDF document. Export the data as CSV or JSON Lines.",
    b"PAR1\x15": "It is a Parquet file. Name it .parquet.",
}


def open_table(
    content: sources.Content,
    filename: str,
    expected: Iterable[str],
    report: FileReport,
    sheet: str | None,
) -> Table:
    """Return the file's table, whose rows can be walked once.

    Column names that are `expected` help to tell the header from a title above it.
    """
    extension = check_file(filename=filename, size=0)
    names = {fold_header(name) for name in expected}
    table = _read(sources.opener_of(content), extension, names, report, sheet)
    table.rows = _counted(table.rows, table.report)
    return table


def _read(
    opener: sources.Opener, extension: str, names: set[str], report: FileReport, sheet: str | None
) -> Table:
    start = sources.first_bytes(opener)
    if extension in WORKBOOK_EXTENSIONS and start.startswith(ZIP):
        return read_workbook(sources.whole(opener), report, names, sheet)
    if sheet and extension not in WORKBOOK_EXTENSIONS:
        raise CasebenchError(f"Only workbooks have sheets, so {quote(sheet)} cannot be chosen.")
    if extension == ".parquet" and start:
        from annotation.reading.tables.parquet import read_parquet

        return read_parquet(sources.whole(opener), report)
    for signature, message in SIGNATURES.items():
        if start.startswith(signature):
            raise CasebenchError(message)
    if extension in WORKBOOK_EXTENSIONS and start:
        raise CasebenchError("It is not an Excel workbook. If it holds CSV, name it .csv.")
    text = Text(opener, report=report)
    if not (opening := text.opening()):
        raise CasebenchError("The file is empty. Check that it was saved or downloaded in full.")
    # JATOS saves JSON as .txt.
    if extension in JSON_EXTENSIONS or (extension == ".txt" and LIKE_JSON.match(opening)):
        return read_json(text, report, may_be_one_object=extension == ".json")
    return read_delimited(text, report, names)


def _counted(
    rows: Iterable[tuple[str, list[Any]]], report: FileReport
) -> Iterator[tuple[str, list[Any]]]:
    for row in rows:
        report.rows.read += 1
        yield row


def unpacked_name(filename: str) -> PurePath:
    name = filename.strip()
    return PurePath(name[:-3] if name.lower().endswith(".gz") else name)


def check_file(*, filename: str, size: int) -> str:
    """Refuse what can be refused unread, and return the extension, or that before ".gz"."""
    extension = unpacked_name(filename).suffix.lower()
    if extension in OTHER_SPREADSHEETS:
        raise CasebenchError(f"Spreadsheets of the kind {extension} are not read. {SAVE_AS}")
    if extension not in EXTENSIONS:
        problem = f"The extension {quote(extension)} is unknown" if extension else "No extension"
        raise CasebenchError(
            f"{problem}: the name must end in the file's format, one of "
            f"{', '.join(EXTENSIONS[:-1])}, and then in .gz if it is gzipped."
        )
    is_packed = filename.strip().lower().endswith(PACKED_EXTENSIONS)
    (limits.UPLOAD if is_packed else limits.FILE).check(size)
    return extension
