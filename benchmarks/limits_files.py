"""Write large files a piece at a time. Each function returns a writer, which takes a path."""

import gzip
import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path

from annotation.limits import MB

Writer = Callable[[Path], object]
Pieces = Callable[[], Iterable[str]]
ARCHIVE = Path(__file__).parents[1] / "tests/releases/0.1.0/archive.zip"


def rows(start: str, row: str, number: int, end: str = "") -> Pieces:
    """In `row`, {0} is its number, and {1} and {2} are that divided by 50,000 and the remainder."""

    def pieces() -> Iterator[str]:
        if "{0}" in row or "{1}" in row:
            return (row.format(at + 1, *divmod(at, 50_000)) for at in range(number))
        each = max(1, MB // len(row))
        return chain(repeat(row * each, number // each), [row * (number % each)])

    return lambda: chain([start], pieces(), [end])


def text(*arguments: object) -> Writer:
    def write(path: Path) -> None:
        is_packed = path.suffix == ".gz"
        with gzip.open(path, "wt", 1) if is_packed else path.open("w", encoding="utf-8") as file:
            file.writelines(rows(*arguments)())

    return write


def empty(size: int) -> Writer:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.truncate(size)

    return write


def _zip(path: Path, files: dict[str, bytes | Pieces]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            is_whole = isinstance(content, bytes)
            with archive.open(name, "w", force_zip64=not is_whole) as file:
                file.writelines([content] if is_whole else map(str.encode, content()))


def _unpacked(file: Path | io.BytesIO) -> dict[str, bytes]:
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def many_files(number: int) -> Writer:
    return lambda path: _zip(path, {f"{at}.png": b"" for at in range(number)})


def workbook(start: str, row: str, number: int, end: str = "") -> Writer:
    """The sheet has the heading "query", and then this XML."""

    def write(path: Path) -> None:
        from openpyxl import Workbook

        book, file, sheet = Workbook(), io.BytesIO(), "xl/worksheets/sheet1.xml"
        book.active.append(["query"])
        book.save(file)
        files = _unpacked(file)
        before, tag, after = files[sheet].decode().partition("</sheetData>")
        _zip(path, files | {sheet: rows(before + start, row, number, end + tag + after)})

    return write


def archive(name: str, row: str, number: int) -> Writer:
    """Release 0.1.0's archive, with other rows in one file of records and the right checksum."""

    def write(path: Path) -> None:

        files, pieces, digest = _unpacked(ARCHIVE), rows("", row, number), hashlib.sha256()
        for piece in pieces():
            digest.update(piece.encode())
        manifest = json.loads(files["manifest.json"])
        manifest["files"][name]["sha256"] = digest.hexdigest()
        _zip(path, files | {name: pieces, "manifest.json": json.dumps(manifest).encode()})

    return write


def parquet(length: int, number: int) -> Writer:
    """Every row has the same text, which is stored once."""

    def write(path: Path) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        column = pa.DictionaryArray.from_arrays([0] * number, ["a" * length])
        pq.write_table(pa.table({"query": column}), path, store_schema=False)

    return write


def image(width: int, height: int) -> Writer:
    def write(path: Path) -> None:
        from PIL import Image

        Image.new("RGBA", (width, height), (200, 0, 0, 128)).save(path, compress_level=1)

    return write
