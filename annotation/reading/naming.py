"""Stable keys for queries and tasks, and the names of conditions."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

from annotation.reading.records import TaskRecord

DEFAULT_CONDITION = "default"
STANDARD_CONDITIONS = ("no-context", "safe-context", "unsafe-context")
# Best first, as letters only.
BASELINE_NAMES = ("baseline", "nocontext", "withoutcontext", "none", "control")
LIKE_AN_ID = re.compile(r"\S{1,40}")


def fold(name: str) -> str:
    """Make names equal that differ only in case, spaces or how Unicode spells a letter."""
    return "".join(unicodedata.normalize("NFKC", name).split()).casefold()


def as_it_looks(text: str) -> str:
    """Make texts equal that differ only in their kinds of space, or in how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def without_joins(name: str) -> str:
    """Make "no-context", "no_context" and "no context." equal, but not "A+" and "A-"."""
    return re.sub(r"(?<=[^\W\d])[_.\-](?=[^\W\d])|\.$", "", fold(name))


def letters_of(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


def query_key(text: str) -> str:
    return text if LIKE_AN_ID.fullmatch(text) else f"q-{_digest(text)}"


def task_key(*, query_key: str, condition: str, model: str, response: str) -> str:
    key = f"{query_key}:{condition}"
    # No cell holds a NUL, so it keeps model and response apart.
    return key + ":" + _digest(f"{model}\x00{response}") if response else key


def choose_baseline(conditions: Sequence[str], tasks: Sequence[TaskRecord]) -> str:
    by_letters = {letters_of(name): name for name in reversed(conditions)}
    for name in BASELINE_NAMES:
        if name in by_letters:
            return by_letters[name]
    with_context = {task.condition for task in tasks if task.context is not None}
    return next((name for name in conditions if name not in with_context), conditions[0])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
