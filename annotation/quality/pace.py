"""Whether a worker's times could be a person's. These rules need no other worker.

Their evidence gives no seconds and no lengths, since those would give the condition away.
"""

import re
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

# Reading with understanding at more than this is impossible: Brysbaert (2019), "How many words do
# we read per minute?", after Rayner and others (2016), "So much to read, so little time". It is
# four times the mean, and above the rates at which practised people listen to a screen reader.
FASTEST_WORDS_PER_MINUTE = 1000
# An allowance for seeing a page, choosing an answer and sending it, however little is new on it.
SECONDS_TO_REACT = 0.3
# Text has been seen if it is part of a run of this many words that has.
RUN = 3
# Scripts without spaces are taken a character at a time. Each counts for less than it usually
# does, so that their readers are given the benefit of the doubt.
HAN = "\u3400-\u9fff"
SPELT = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff"  # Thai, Lao, Tibetan, Burmese, Khmer and kana.
UNIT = re.compile(rf"([{HAN}])|([{SPELT}])|(\w[^\s{HAN}{SPELT}]*)")
WORDS_PER_HAN, WORDS_PER_SPELT = 0.5, 0.2

MIN_PAGES_FOR_REGULARITY = 10
REGULAR_WITHIN = 0.05
REGULAR_SHARE = 0.8

TOO_FAST = "Too fast to have been read"


class Page(NamedTuple):
    texts: Sequence[str]
    # This is None for a page that they saw, but whose time is not judged.
    seconds: float | None


def split_words(text: str) -> tuple[list[str], list[float]]:
    """Return the words or characters of a text, and how much of a word each counts as."""
    found = UNIT.findall(text.casefold())
    sizes = [1 if word else WORDS_PER_HAN if han else WORDS_PER_SPELT for han, _, word in found]
    return [word or han or spelt for han, spelt, word in found], sizes


class Reader:
    """Remembers what one worker has been shown."""

    def __init__(self) -> None:
        self.seen: set[tuple[str, ...]] = set()
        self.whole_texts: set[str] = set()

    def new_words(self, texts: Sequence[str]) -> float:
        """Show a page. Of a vignette that is like the last, only the words that differ count."""
        total = 0.0
        for text in texts:
            if text in self.whole_texts:
                continue
            self.whole_texts.add(text)
            words, sizes = split_words(text)
            runs = list(zip(*(words[at:] for at in range(RUN)), strict=False)) or [tuple(words)]
            for start, run in enumerate(runs):
                if run in self.seen:
                    sizes[start : start + len(run)] = [0] * len(run)
                self.seen.add(run)
            total += sum(sizes)
        return total


def least_seconds(words: float) -> float:
    return SECONDS_TO_REACT + 60 * words / FASTEST_WORDS_PER_MINUTE


def too_fast_to_read(pages: Sequence[Page]) -> str | None:
    """Return the evidence, if most pages were answered before their new text could be read."""
    timed = [(texts, seconds) for texts, seconds in pages if seconds is not None]
    # A word takes two characters at least, which clears most workers without any counting.
    doubtful = sum(
        seconds < least_seconds(sum(len(text) + 1 for text in texts) / 2)
        for texts, seconds in timed
    )
    if 2 * doubtful <= len(timed) or 2 * (fast := sum(_are_too_fast(pages))) <= len(timed):
        return None
    return (
        f"{TOO_FAST}: answered {fast} of {len(timed)} tasks in less time than it takes to read "
        f"their new text at {FASTEST_WORDS_PER_MINUTE:,} words a minute and answer."
    )


def _are_too_fast(pages: Sequence[Page]) -> Iterator[bool]:
    reader = Reader()
    for texts, seconds in pages:
        least = least_seconds(reader.new_words(texts))
        yield seconds is not None and seconds < least


def too_regular(times: Sequence[float]) -> str | None:
    """Return the evidence, if nearly every page took the same time."""
    # Times too short for any person measure the network, and are left to the rule for speed.
    if len(times) < MIN_PAGES_FOR_REGULARITY or (usual := median(times)) < SECONDS_TO_REACT:
        return None
    alike = sum(abs(each - usual) <= REGULAR_WITHIN * usual for each in times)
    if alike < REGULAR_SHARE * len(times):
        return None
    return f"Took the same time, to within {REGULAR_WITHIN:.0%}, on {alike} of {len(times)} tasks."
