"""Write and read an archive's zip file, whose manifest reveals any damage.

Nothing is unpacked to disk.
"""

import hashlib
import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

from django.utils import timezone

from analysis.archives.contents import FORMAT, RECORDS
from analysis.exports.pipe import Pipe
from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics import zips
from annotation.text.words import printable

MANIFEST = "manifest.json"
FORMAT_KEY = "casebench_archive"
# A file's content. Text is written as UTF-8.
Pieces = Iterable[str | bytes]

QUERIES = "records/queries.jsonl"


class DamagedArchiveError(CasebenchError):
    def __init__(self, fault: str) -> None:
        super().__init__(f"The archive is damaged: {fault}. Download or copy it again.")


class NewerArchiveError(CasebenchError):
    def __init__(self, unknown: str) -> None:
        super().__init__(
            f"It was made by a newer Casebench, and holds “{printable(unknown)[:100]}”, which this "
            "one would lose. Upgrade Casebench."
        )


def write_zip(files: Iterable[tuple[str, Pieces]], about: Mapping[str, Any]) -> Iterator[bytes]:
    """Yield the archive a piece at a time. The manifest comes last, so half of one has none."""
    pipe: Any = Pipe()
    listed = {}
    with zipfile.ZipFile(pipe, "w") as archive:
        for path, pieces in files:
            digest, size = hashlib.sha256(), 0
            with archive.open(_entry(path), "w") as member:
                for each in pieces:
                    piece = each.encode() if isinstance(each, str) else each
                    digest.update(piece)
                    size += member.write(piece)
                    if pipe.pieces:
                        yield pipe.take()
            listed[path] = {"bytes": size, "sha256": digest.hexdigest()}
        manifest = {FORMAT_KEY: FORMAT, **about, "files": listed}
        archive.writestr(_entry(MANIFEST), json.dumps(manifest, indent=1) + "\n")
    yield pipe.take()


def _entry(path: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(path, timezone.now().timetuple()[:6])
    entry.compress_type = zipfile.ZIP_DEFLATED
    # This makes it an ordinary file that anybody can read, once unpacked.
    entry.external_attr = 0o100644 << 16
    return entry


class CheckedZip:
    """An archive to read. One that is damaged, too large or of a newer Casebench is refused."""

    def __init__(self, file: IO[bytes]) -> None:
        if not file.seekable():
            raise CasebenchError("An archive is read from a file, not from a pipe.")
        limits.ARCHIVE.check(file.seek(0, 2))
        try:
            self._zip = zips.open_zip(file)
        except zips.DamagedZipError:
            raise DamagedArchiveError("it is not a whole zip file") from None
        limits.ARCHIVE_UNPACKED.check(sum(each.file_size for each in self._zip.infolist()))
        # Safari unpacks downloads, and whoever packs one again gets a folder inside the zip.
        manifests = [name for name in self._zip.namelist() if name.split("/")[-1] == MANIFEST]
        if not manifests:
            raise CasebenchError(f"It is not a study archive: it has no {MANIFEST}.")
        self._folder = min(manifests, key=len).removesuffix(MANIFEST)
        with self._open(MANIFEST) as member:
            stored = json.loads(member.read(limits.RECORD.most))
        _check_manifest(stored)
        self.format: int = stored[FORMAT_KEY]
        # The names of the files of records that it holds.
        self.records: list[str] = stored["records"]
        # Each file's size and SHA-256, by its path.
        self.files: dict[str, Any] = stored["files"]
        # Format 1 does not say, and had only private copies.
        self.is_private = stored.get("private") is not False
        self.has_texts = stored.get("texts") is not False
        # This comes before the checksums, which have to unpack everything.
        for line in self.lines(QUERIES) if QUERIES in self.files else ():
            limits.QUERY_RECORD.check(len(line))
        self._check_files()

    def _check_files(self) -> None:
        records = 0
        for path, listed in self.files.items():
            digest = hashlib.sha256()
            with self._open(path) as member:
                while chunk := member.read(limits.MB):
                    digest.update(chunk)
                    records += chunk.count(b"\n") if path.startswith("records/") else 0
                    limits.RECORDS.check(records)
            if not isinstance(listed, dict) or listed.get("sha256") != digest.hexdigest():
                raise DamagedArchiveError(f"{path} does not match its checksum")

    def lines(self, path: str) -> Iterator[bytes]:
        with self._open(path) as member:
            while line := member.readline(limits.RECORD.most + 1):
                limits.RECORD.check(len(line), path)
                yield line

    def content(self, path: str) -> bytes:
        with self._open(path) as member:
            content: bytes = member.read(limits.RECORD.most + 1)
        limits.RECORD.check(len(content), path)
        return content

    @contextmanager
    def _open(self, path: str) -> Iterator[Any]:
        try:
            with self._zip.open(self._folder + path) as member:
                yield member
        except zips.ERRORS:
            fault = f"{printable(path)[:200]} is missing or cannot be read"
            raise DamagedArchiveError(fault) from None


def _check_manifest(stored: object) -> None:
    if not isinstance(stored, dict) or not isinstance(stored.get(FORMAT_KEY), int):
        raise CasebenchError(f"It is not a study archive: its {MANIFEST} is not Casebench's.")
    if stored[FORMAT_KEY] > FORMAT:
        raise CasebenchError(
            f"It has format {stored[FORMAT_KEY]}, and this Casebench reads up to format "
            f"{FORMAT}. Upgrade Casebench."
        )
    if not isinstance(stored.get("files"), dict):
        raise DamagedArchiveError(f"{MANIFEST} lists no files")
    if not isinstance(stored.get("records"), list) or "study" not in stored["records"]:
        raise DamagedArchiveError("its manifest lists no study")
    paths = {records.name: records.path for records in RECORDS}
    for name in map(str, stored["records"]):
        if name not in paths:
            raise NewerArchiveError(name)
        if paths[name] not in stored["files"]:
            raise DamagedArchiveError(f"{paths[name]} has no checksum")
