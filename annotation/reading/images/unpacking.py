"""List the files in an upload of images, and find which of the tasks' images each one is."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics import zips
from annotation.reading.basics.conversations import plain_path
from annotation.text.words import quote, quote_all

CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", ".ds_store"}


class ImageFile(NamedTuple):
    path: str
    size: int
    read: Callable[[], bytes]


def is_zip(filename: str) -> bool:
    return filename.strip().lower().endswith(".zip")


def files_in(filename: str, content: bytes) -> list[ImageFile]:
    """Return the files in a zip, or else the file itself. Nothing is unpacked yet."""
    if not is_zip(filename):
        return [ImageFile(plain_path(filename), len(content), lambda: content)]
    try:
        archive = zips.open_zip(content)
        limits.UNPACKED.check(sum(entry.file_size for entry in archive.infolist()))
    except CasebenchError as error:
        raise CasebenchError(f"Cannot read {quote(filename)}. {error}") from None
    paths = {entry: plain_path(zips.name_of(entry)) for entry in archive.infolist()}
    return [
        ImageFile(path, entry.file_size, partial(zips.unpack, archive, entry, quote(path)))
        for entry, path in paths.items()
        if not entry.filename.endswith(("/", "\\"))
        and CLUTTER.isdisjoint(path.casefold().split("/"))
    ]


def match_files(files: Iterable[ImageFile], names: Collection[str]) -> dict[str, ImageFile]:
    """Return the file for each name that has one, and refuse if that is unclear.

    A zip often has a folder around the images, and a file that is sent alone has lost its own.
    So a file also fits a name if one is the end of the other, in any case.
    """
    by_last_part = defaultdict(list)
    for name in names:
        by_last_part[PurePosixPath(name).name.casefold()].append(name)
    found: dict[str, ImageFile] = {}
    for file in files:
        alike = by_last_part[PurePosixPath(file.path).name.casefold()]
        fitting = (
            [name for name in alike if name == file.path]
            # With "a.png" and "new/a.png" both named, "zip/new/a.png" is the longer one.
            or sorted((name for name in alike if _ends_with(file.path, name)), key=len)[-1:]
            or [name for name in alike if _ends_with(name.casefold(), file.path.casefold())]
            or [name for name in alike if _ends_with(file.path.casefold(), name.casefold())]
        )
        if len(fitting) > 1:
            raise CasebenchError(
                f"{quote(file.path)} could be any of the images {quote_all(fitting)}. "
                "Upload it in a zip, under the whole name that its tasks give it."
            )
        if fitting and (other := found.setdefault(fitting[0], file)) is not file:
            raise CasebenchError(
                f"{quote(other.path)} and {quote(file.path)} could both be the image "
                f"{quote(fitting[0])}. Remove one, or name its folder in the task file."
            )
    return found


def _ends_with(path: str, end: str) -> bool:
    return f"/{path}".endswith(f"/{end}")
