"""Count the memory that is kept of a file, which its size on disk says little about."""

from sys import getsizeof
from typing import Any

from annotation import limits

# The least that a value counts for, since it is also indexed and copied on its way.
VALUE_BYTES = 128


class Held:
    def __init__(self) -> None:
        self._bytes = 0

    def add(self, value: Any) -> None:
        self.add_bytes(_size_of(value))

    def add_bytes(self, size: int) -> None:
        self._bytes += size
        limits.IN_MEMORY.check(self._bytes)


def _size_of(value: Any) -> int:
    size, parts = 0, [value]
    # The list grows as it is walked, so that no nesting is too deep.
    for part in parts:
        size += max(getsizeof(part), VALUE_BYTES)
        if isinstance(part, dict):
            parts += part
            parts += part.values()
        elif isinstance(part, list | tuple):
            # Every empty text is the same object.
            parts += [each for each in part if each != ""]
    return size
