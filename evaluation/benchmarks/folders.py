"""List the files in a folder or a zip, so that they can be read as if each had been named."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

from annotation import limits
from annotation.errors import CasebenchError
from annotation.management.files import stream_of
from annotation.reading.basics import zips
from annotation.reading.tables.formats import EXTENSIONS, unpacked_name
from annotation.reading.tables.sources import Content, whole
from annotation.text.words import printable

# A file is its name and its content. The name may start with the folders that it lies in.
File = tuple[str, Content]

# SORRY-Bench's tools say which mutation a file is about only in the name of its folder.
SORRY_BENCH_FOLDER = re.compile(r"model_(?:answer|judgment)(?:_(?P<mutation>.+?))?(?:\.zip)?")
# These start the names of what version control, macOS and Excel keep for themselves.
HIDDEN = (".", "__MACOSX", "__pycache__", "~$")


@dataclass(frozen=True)
class Entry:
    """Something in a folder. It is read only if it is wanted, and only a file can be read."""

    name: str
    read: Callable[[], Content] | None = None

    @property
    def is_table(self) -> bool:
        # Among other files, a .txt is far more often a note or a licence than a table.
        extension = unpacked_name(self.name).suffix.lower()
        return self.read is not None and extension in EXTENSIONS and extension != ".txt"


# A source is a file, which may be a zip, or else the path of a folder.
Source = File | Path


def source_at(path: Path) -> Source:
    if path.is_dir():
        return path
    return _name_of(path), stream_of(path)


def source_name(source: Source) -> str:
    return _name_of(source) if isinstance(source, Path) else source[0]


def is_zip(name: str) -> bool:
    return name.strip().lower().endswith(".zip")


def entries_of(source: Source) -> list[Entry]:
    """List all that a folder or a zip holds, in the order of the names."""
    if isinstance(source, Path):
        found = _entries_on_disk(source, _name_of(source))
    else:
        found = _entries_in_zip(*source)
    entries = list(islice(found, limits.FILES.most + 1))
    limits.FILES.check(len(entries), f"Cannot read {printable(source_name(source))}. It")
    return sorted(entries, key=lambda entry: entry.name)


def mutation_of_folder(name: str) -> str | None:
    """Return nothing for SORRY-Bench's folders of base queries, and None outside its folders."""
    for folder in PurePosixPath(name).parents:
        if found := SORRY_BENCH_FOLDER.fullmatch(folder.name):
            return found["mutation"] or ""
    return None


def _name_of(path: Path) -> str:
    """Leave out the folders above, which can name a person, except those that SORRY-Bench made."""
    # A link's own name counts, since a download cache links to files that are named by their hash.
    full = path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name
    # Its judgments may lie one level further down, in a folder for each judge.
    for folder in full.parents[:2]:
        if SORRY_BENCH_FOLDER.fullmatch(folder.name):
            return printable(full.relative_to(folder.parent).as_posix())
    return printable(full.name)


def _entries_on_disk(folder: Path, name: str) -> Iterator[Entry]:
    try:
        paths = list(folder.iterdir())
    except OSError as error:
        raise CasebenchError(f"Cannot read {folder}: {error.strerror}.") from None
    for path in paths:
        inner = f"{name}/{printable(path.name)}"
        if path.name.startswith(HIDDEN):
            yield Entry(inner)
        elif path.is_dir() and not path.is_symlink():
            yield from _entries_on_disk(path, inner)
        else:
            yield Entry(inner, partial(stream_of, path) if path.is_file() else None)


def _entries_in_zip(name: str, content: Content) -> Iterator[Entry]:
    """Nothing is written to disk, so the names in the zip are only ever text."""
    try:
        archive = zips.open_zip(content if isinstance(content, bytes) else whole(content))
    except CasebenchError as error:
        raise CasebenchError(f"Cannot read {printable(name)}. {error}") from None
    size, hidden = 0, set()
    for member in archive.infolist():
        # Some Windows programs write backslashes.
        inner = printable(zips.name_of(member).replace("\\", "/"))
        parts = [printable(name), *PurePosixPath(inner.lstrip("/")).parts]
        if depth := next((n for n in range(1, len(parts)) if parts[n].startswith(HIDDEN)), 0):
            hidden.add("/".join(parts[: depth + 1]))
        elif not inner.endswith("/"):
            path = "/".join(parts)
            entry = Entry(path, partial(zips.unpack, archive, member, path))
            if entry.is_table:
                size += member.file_size
                limits.UNPACKED.check(size, f"Cannot read {printable(name)}. It")
            yield entry
    yield from map(Entry, hidden)
