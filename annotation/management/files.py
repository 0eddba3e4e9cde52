"""Read and write the files that a command names, and refuse with a plain message."""

import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from annotation import limits
from annotation.errors import CasebenchError
from annotation.files import writing_atomically

if TYPE_CHECKING:
    # Commands that only write have no use for the readers, which are slow to load.
    from annotation.reading.tables.sources import Content


def open_for_reading(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise CasebenchError(f"Cannot read {path}: {error.strerror}.") from None


def read_file(path: Path, limit: limits.Limit = limits.FILE) -> bytes:
    with _open_within(limit, path) as file:
        # A pipe does not state its size.
        content = file.read(limit.most + 1)
    limit.check(len(content), f"Cannot read {path}. It")
    return content


def read_files(paths: Sequence[Path]) -> list[tuple[str, bytes]]:
    """Return each file's name and content. They are all held, so together they count as one."""
    size = sum(path.stat().st_size for path in paths if path.is_file())
    limits.FILE.check(size, "What was given")
    return [(str(path), read_file(path)) for path in paths]


def stream_of(path: Path) -> "Content":
    """Have a reader take the file a piece at a time, unless it is a pipe, which is read once."""
    if not path.is_file():
        return read_file(path)
    _open_within(limits.FILE, path).close()
    return partial(open_for_reading, path)


def _open_within(limit: limits.Limit, path: Path) -> BinaryIO:
    file = open_for_reading(path)
    if os.fstat(file.fileno()).st_size > limit.most:
        file.close()
        raise CasebenchError(limit.message(f"Cannot read {path}. It"))
    return file


def require_writable(path: Path) -> None:
    """Refuse a file that could not be written, before work that cannot be undone."""
    folder = path.resolve().parent
    may_write = os.access(path if path.exists() else folder, os.W_OK)
    if path.is_dir() or not folder.is_dir() or not may_write:
        raise CasebenchError(
            f"Cannot write {path}: choose a file in a folder that you can write to."
        )


def write_file(path: Path, pieces: Iterable[str | bytes], *, private: bool = False) -> None:
    """Replace the file only when all of it is written. Text is written as UTF-8."""
    # A device or pipe, such as /dev/stdout, is written to and never replaced.
    in_place = path.exists() and not path.is_file()
    mode = 0o600 if private else 0o666
    writing = nullcontext(path) if in_place else writing_atomically(path.resolve(), mode=mode)
    try:
        with writing as draft, draft.open("wb") as file:
            file.writelines(each.encode() if isinstance(each, str) else each for each in pieces)
    except OSError as error:
        raise CasebenchError(f"Cannot write {path}: {error.strerror}.") from None
