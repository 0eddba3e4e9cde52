"""Open a zip file that may be damaged, or may hold far more than its size suggests."""

import io
import zipfile
import zlib
from typing import IO

from annotation import limits
from annotation.errors import CasebenchError

# `zipfile` has no one error for a bad file: RuntimeError is for a password, and so on.
ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, KeyError),
    *(OSError, OverflowError, RuntimeError, ValueError),
)
# A zip ends with a record of 22 bytes and a comment. A large one has 76 more bytes before them.
END, END_64, MOST_END_BYTES = b"PK\x05\x06", b"PK\x06\x06", 76 + 22 + 2**16
ENTRY_BYTES = 400
# The flag by which a zip says that an entry's name is in UTF-8.
UTF8_NAME = 0x800


class DamagedZipError(CasebenchError):
    def __init__(self) -> None:
        super().__init__("It is damaged, or is not a whole zip file. Make or download it again.")


def open_zip(file: IO[bytes] | bytes) -> zipfile.ZipFile:
    file = io.BytesIO(file) if isinstance(file, bytes) else file
    # `zipfile` reads its whole list of entries first, at ten times the list's size in memory.
    stated, list_bytes = _stated_entries(file)
    limits.FILES.check(max(stated, list_bytes / ENTRY_BYTES))
    try:
        archive = zipfile.ZipFile(file)
    except ERRORS:
        raise DamagedZipError from None
    entries = archive.infolist()
    limits.FILES.check(len(entries))
    # With a damaged list, `zipfile` may stop early.
    if len(entries) < stated:
        raise DamagedZipError
    # Only for these does `zipfile` bound the memory that one read takes.
    if {each.compress_type for each in entries} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise CasebenchError("It is packed in an unusual way. Zip it again with the usual method.")
    return archive


def _stated_entries(file: IO[bytes]) -> tuple[int, int]:
    """Return the number of entries and the bytes that list them, as the zip's end gives them."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - MOST_END_BYTES))
    before, found, end = file.read().rpartition(END)
    if not found:
        raise DamagedZipError
    if before[-76:].startswith(END_64):
        entries, size = before[-44:-36], before[-36:-28]
    else:
        entries, size = end[6:8], end[8:12]
    return int.from_bytes(entries, "little"), int.from_bytes(size, "little")


def name_of(entry: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and `zipfile` then reads them as CP437."""
    try:
        is_stated = entry.flag_bits & UTF8_NAME
        return entry.filename if is_stated else entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename


def unpack(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, shown_name: str) -> bytes:
    try:
        with archive.open(entry) as file:
            return file.read(entry.file_size + 1)
    except ERRORS:
        raise CasebenchError(
            f"Cannot read {shown_name}. It is damaged or has a password. Zip it again without one."
        ) from None
