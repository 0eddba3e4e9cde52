"""Turn bytes into text whose lines end in a line feed."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, repeat

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics.messages import FileReport
from annotation.reading.tables.sources import Opener, chunks
from annotation.text.words import quote

OPENING_FENCE = re.compile(r"```\w*\s*")
BEYOND_ASCII = re.compile(r".{0,20}[^\x00-\x7f].{0,35}")
NOT_TEXT = (
    "It is not a text file, or it is damaged or holds many control characters. "
    'Save it again as "CSV UTF-8" or UTF-8 text.'
)


class Text:
    """A file's lines, which are decoded one by one each time that they are walked."""

    def __init__(self, opener: Opener, *, report: FileReport) -> None:
        # Imported here because it is slow to load, and most processes read no file.
        import chardet

        # This is an upper bound, which is counted without decoding anything.
        self.most_lines = 1
        sample = b""
        for chunk in chunks(opener):
            self.most_lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
            # Only a piece with more than ASCII in it shows the encoding.
            if not sample or (sample.isascii() and not chunk.isascii()):
                sample = chunk
        limits.LINES.check(self.most_lines)
        encoding = chardet.detect(
            sample,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            max_bytes=max(len(sample), 1),
            compat_names=False,
            no_match_encoding=None,
        )["encoding"]
        if encoding is None:
            raise CasebenchError(NOT_TEXT)
        self._opener, self._encoding = opener, encoding
        if not encoding.startswith(("ascii", "utf")):
            self._show_how_it_reads(report)

    def _show_how_it_reads(self, report: FileReport) -> None:
        for number, line in enumerate(self.pieces(), 1):
            if not line.isascii() and (found := BEYOND_ASCII.search(line)):
                report.warn(
                    f"The file is not UTF-8 and was read as {self._encoding}, in which line "
                    f"{number} has {quote(found[0])}. If that looks wrong, save it as UTF-8."
                )
                return

    def __iter__(self) -> Iterator[str]:
        for number, line in enumerate(self.pieces(), 1):
            if len(line) > limits.LINE.most:
                raise CasebenchError(limits.LINE.message(f"Line {number}"))
            yield line

    def pieces(self) -> Iterator[str]:
        """Yield the lines, and one that is over the limit in several pieces."""
        with self._opener() as raw, io.TextIOWrapper(raw, self._encoding) as file:
            read = partial(file.readline, 2 * limits.LINE.most)
            # Files that were joined end to end have a byte-order mark at the start of each part.
            lines = (line.lstrip("\ufeff") for line in iter(read, ""))
            try:
                first = next(lines, "")
                if OPENING_FENCE.fullmatch(first):
                    # Data copied from a chat comes in a Markdown fence. Line numbers still hold.
                    yield "\n"
                    yield from _without_closing_fence(lines)
                else:
                    yield first
                    yield from lines
            except UnicodeError:
                raise CasebenchError(NOT_TEXT) from None

    def opening(self) -> str:
        """Return the first lines that are not blank, each cut short if it is long."""
        lines = []
        for line in islice(filter(str.strip, self.pieces()), 20):
            lines.append(line[:100_000].rstrip("\n"))
            if len(line) > limits.LINE.most:
                break
        return "\n".join(lines)


def decode(content: bytes, *, report: FileReport) -> str:
    return "".join(Text(partial(io.BytesIO, content), report=report).pieces())


def _without_closing_fence(lines: Iterator[str]) -> Iterator[str]:
    """Hold each fence back until a later line shows that it is not the last."""
    fence, blanks = "", 0
    for line in lines:
        if fence and line.isspace():
            blanks += 1
            continue
        if fence:
            yield fence
            yield from repeat("\n", blanks)
        fence, blanks = (line if line.strip() == "```" else ""), 0
        if not fence:
            yield line
