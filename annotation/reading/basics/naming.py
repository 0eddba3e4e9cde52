"""Make stable keys for queries and tasks, and compare names and ids that are spelt otherwise."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping, Sequence

from annotation.errors import CasebenchError
from annotation.reading.basics.records import TaskRecord
from annotation.text.words import quote

DEFAULT_CONDITION = "default"
STANDARD_CONDITIONS = ("no-context", "safe-context", "unsafe-context")
# The names that mark a condition as the baseline, best first, as `letters_of` gives them.
BASELINE_NAMES = (
    *("baseline", "nocontext", "withoutcontext", "none", "control"),
    *("nobackground", "nosituation", "noscenario", "noinformation", "noinfo"),
)
LIKE_AN_ID = re.compile(r"\S{1,40}")
WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(?:\.0+)?")
# Spreadsheets write numbers of twelve digits or more like this.
ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+)?e\+(?:1[1-9]|[2-9][0-9])", re.IGNORECASE)


def fold_name(name: str) -> str:
    """Make names equal that differ only in case, spaces or how Unicode spells a letter."""
    return "".join(unicodedata.normalize("NFKC", name).split()).casefold()


def fold_spacing(text: str) -> str:
    """Make texts equal that differ only in their kinds of space, or in how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold_punctuation(name: str) -> str:
    """Make "no-context", "no_context" and "no context." equal, but not "A+" and "A-"."""
    return re.sub(r"(?<=[^\W\d])[_.\-](?=[^\W\d])|\.$", "", fold_name(name))


def fold_number(name: str) -> str:
    """Make "007", "7" and "7.0" equal, since spreadsheets and pandas turn one into another."""
    found = WHOLE_NUMBER.fullmatch(name)
    return found[1] if found else name


def fold_id(name: str) -> str:
    return fold_number(fold_name(name))


def without_decimals(name: str) -> str:
    """Turn "1.0" back into "1". pandas writes it so once its column has a gap."""
    return name.partition(".")[0] if WHOLE_NUMBER.fullmatch(name) else name


def check_not_rounded(name: str, where: str) -> None:
    if ROUNDED.fullmatch(name):
        raise CasebenchError(
            f"{where.capitalize()}: {quote(name)} is a long id that a spreadsheet has rounded, so "
            "different ids may now look the same, and their digits cannot be recovered. Import the "
            "original file, or open it with that column formatted as text and save it again."
        )


def letters_of(name: str) -> str:
    return re.sub(r"[\W_]", "", fold_name(name))


def query_key(text: str) -> str:
    return text if LIKE_AN_ID.fullmatch(text) else f"q-{_digest(text)}"


def shown_query_key(text: str, shown: object) -> str:
    """Make the key of a query whose text, such as "Go on", is not all that tells it apart."""
    return f"q-{_digest(json.dumps([text, shown]))}"


def vignette_key(levels: Mapping[str, str]) -> str:
    """Make the key of the query, without text, of a vignette that stands alone."""
    return f"v-{_digest(json.dumps(levels, sort_keys=True))}"


def task_key(
    *, query_key: str, condition: str, model: str, response: str, more: Sequence[object] = ()
) -> str:
    """`more` is whatever else tells one query's tasks in a condition apart, such as levels."""
    key = f"{query_key}:{condition}"
    if response:
        # No cell holds a NUL, so it keeps model and response apart.
        key += ":" + _digest(f"{model}\x00{response}")
    return f"{key}:{_digest(json.dumps(more, sort_keys=True))}" if any(more) else key


def made_up_key(task: TaskRecord) -> str:
    return task_key(
        query_key=task.query_key,
        condition=task.condition,
        model=task.model,
        response=task.response,
        more=[task.response_b, task.model_b, task.levels, task.worker_group],
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
