"""A file's bytes, which are read a piece at a time and unpacked on the way if they are gzipped."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError

# This opens the file afresh, as a binary stream, each time that it is called.
Opener = Callable[[], AbstractContextManager[Any]]
Content = bytes | Opener

GZIP = b"\x1f\x8b"
CHUNK_BYTES = 8 * limits.MB


def opener_of(content: Content) -> Opener:
    opener: Opener = partial(io.BytesIO, content) if isinstance(content, bytes) else content
    if first_bytes(opener).startswith(GZIP):
        opener = partial(unpacking, opener)
        # Measuring it first keeps a small file that unpacks to gigabytes out of memory.
        for _ in chunks(opener):
            pass
    return opener


def uploaded_content(upload: Any) -> Content:
    """Have a reader take an uploaded file from where Django put it, a piece at a time."""
    if hasattr(upload, "temporary_file_path"):
        return partial(open, upload.temporary_file_path(), "rb")
    return bytes(upload.read())


@contextmanager
def unpacking(opener: Opener) -> Iterator[gzip.GzipFile]:
    try:
        with opener() as packed, gzip.GzipFile(fileobj=packed, mode="rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise CasebenchError("It is a damaged gzip file. Pack or download it again.") from None


def first_bytes(opener: Opener) -> bytes:
    with opener() as file:
        return bytes(file.read(8))


def chunks(opener: Opener) -> Iterator[bytes]:
    """Yield the file in pieces, which end with a line where lines are of a usual length."""
    size = 0
    with opener() as file:
        while chunk := file.read(CHUNK_BYTES) + file.readline(limits.MB):
            size += len(chunk)
            limits.UNPACKED.check(size)
            yield chunk


def whole(opener: Opener) -> bytes:
    with opener() as file:
        content = bytes(file.read(limits.UNPACKED.most + 1))
    limits.UNPACKED.check(len(content))
    return content
