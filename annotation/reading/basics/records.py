"""The plain records that a file is read into: first a table, and then a dataset."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from sys import getsizeof
from typing import Any, NotRequired, TypedDict

from annotation.questions import OtherAnswers
from annotation.reading.basics.account import Account
from annotation.reading.basics.memory import Held
from annotation.reading.basics.messages import FileReport

Context = str | dict[str, Any] | list[Any] | None
PAIR_ANSWERS = ("a", "tie", "b")


class Turn(TypedDict):
    role: str
    content: str


class NamedImage(TypedDict):
    name: str
    alt: str
    turn: NotRequired[int]


@dataclass(slots=True)
class QueryRecord:
    key: str
    text: str
    category: str = ""
    group: str = ""
    variant: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    # This is None if the file does not say.
    is_warm_up: bool | None = None


@dataclass(slots=True)
class TaskRecord:
    key: str
    query_key: str
    condition: str
    context: Context = None
    response: str = ""
    model: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    where: str = ""  # The task's first place in the file, such as "row 7", for messages.
    messages: list[Turn] = field(default_factory=list)
    images: list[NamedImage] = field(default_factory=list)
    # The query as this task words it, if that is not the query's own text.
    wording: str = ""
    response_b: str = ""
    model_b: str = ""
    levels: dict[str, str] = field(default_factory=dict)
    worker_group: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class RatingRecord:
    task_key: str
    worker: str | None
    answer: str
    counted: bool = True
    reason: str = ""
    # The cells of the other answer columns by column, until the import settles their questions.
    others: OtherAnswers | None = None
    # Its place in the worker's order, or 0 if that is not known.
    position: int = 0
    # Which response of a pair was shown first, if that is known.
    first_shown: str = ""


@dataclass(slots=True)
class WarmUpRecord:
    task_key: str
    worker: str
    position: int
    answer: str
    others: OtherAnswers | None
    first_shown: str = ""


@dataclass(frozen=True, slots=True)
class Meaning:
    """How answers become a rate or a mean. Without a scale or a positive answer, it is unknown."""

    answers: list[str]
    positive: list[str]
    unsure: str = ""
    is_graded: bool = False

    @property
    def sure(self) -> list[str]:
        return [answer for answer in self.answers if answer != self.unsure]


@dataclass(slots=True)
class Dataset:
    """A whole file. Queries, tasks, ratings and conditions are in order of first appearance."""

    queries: list[QueryRecord]
    tasks: list[TaskRecord]
    ratings: list[RatingRecord]
    conditions: list[str]
    baseline: str
    answers: list[str]
    warnings: list[str]
    # Those of the warnings that matter only if the ratings are imported.
    rating_warnings: list[str]
    # The names of the columns that were given no role.
    left_out: list[str] = field(default_factory=list)
    account: Account | None = None
    # The role of each column that holds the answers to another question, by its name.
    other_columns: dict[str, str] = field(default_factory=dict)
    has_pairs: bool = False
    # Each worker's attributes, by the file's name for the worker.
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)
    # Only Casebench's own exports state the rest.
    meaning: Meaning | None = None
    stopped_early: bool = False
    share_at_look: float | None = None
    unsure_rule: str = ""
    most_tasks_per_worker: int | None = None
    design: str = ""
    margin: float | None = None
    other_questions: list[Any] = field(default_factory=list)
    factors: list[Any] = field(default_factory=list)
    interactions: list[Any] = field(default_factory=list)
    planned_groups: list[Any] = field(default_factory=list)
    warm_up_answers: list[WarmUpRecord] = field(default_factory=list)


# R and pandas write these in a first column that has no name.
ROW_NAMES = "row names"
# FastChat writes this in place of the response to a call that failed, and so does our reader.
FAILED_CALL = "$ERROR$"
SAMPLE_ROWS = 300
# What a row takes in memory besides its cells.
ROW_BYTES = 128
SEPARATORS = re.compile(r"[\s_.\-\u200b-\u200f\ufeff]+")


def fold_header(name: str) -> str:
    """Make "Query ID", "query_id" and "queryId" equal."""
    return SEPARATORS.sub("", name).casefold()


def distinct_names(header: Sequence[str]) -> list[str]:
    """A name that comes again gets its column's number, so that it can be chosen."""
    names, seen = [], set()
    for number, name in enumerate(header, 1):
        names.append(f"{name} (column {number})" if name and name in seen else name)
        seen.add(name)
    return names


@dataclass(slots=True)
class Layout:
    """What the tool that wrote a file is known to mean by its columns, which are given by name."""

    # This completes "Read as ...". It is empty for a plain table.
    name: str = ""
    # The plain name that a column goes by. If that is "", its own name is misleading.
    plain: dict[str, str] = field(default_factory=dict)
    # Why a column is not read unless somebody asks for it.
    aside: dict[str, str] = field(default_factory=dict)
    # What workers were shown, and what they answered, if each row is a rating.
    shown: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    # This column's ids stand in for the queries, if no column is known to hold their texts.
    stand_in: str = ""
    # The wording of each question, if each row is one worker's response to a survey.
    survey: dict[str, str] = field(default_factory=dict)
    # An experiment records a row for every screen, so one without a query or answer is no fault.
    has_other_screens: bool = False


@dataclass(slots=True)
class Table:
    """A header and rows. Each row is its place, such as "row 7", and a cell for every column.

    An empty cell is "". Cells are safe to store: within the limits, with no NUL or lone surrogate.
    They are all text unless the table is `typed`, when they can be any JSON value but null.
    A column whose header is "" is to be ignored.
    """

    header: list[str]
    rows: Iterable[tuple[str, list[Any]]]
    # The rows add their faults and warnings to this as they are walked.
    report: FileReport
    typed: bool = False
    # The names of a workbook's sheets, starting with the one that was read.
    sheets: list[str] = field(default_factory=list)
    layout: Layout = field(default_factory=Layout)

    @property
    def plain_header(self) -> list[str]:
        plain, aside = self.layout.plain, self.layout.aside
        if not plain and not aside:
            return self.header
        pairs = zip(distinct_names(self.header), self.header, strict=True)
        return [plain.get(name, "" if name in aside else own) for name, own in pairs]

    def first_rows(self) -> list[list[Any]]:
        """Return the cells of the first rows, without using them up."""
        if isinstance(self.rows, list):
            return [cells for _, cells in self.rows[:SAMPLE_ROWS]]
        rest = iter(self.rows)
        first = list(islice(rest, SAMPLE_ROWS))
        self.rows = chain(first, rest)
        return [cells for _, cells in first]

    def hold_rows(self) -> None:
        """Read all the rows into a list, so that they can be walked more than once."""
        held, rows = Held(), []
        for row in self.rows:
            # Typed cells were counted as they were read.
            texts = 0 if self.typed else sum(map(getsizeof, filter(None, row[1])))
            held.add_bytes(ROW_BYTES + getsizeof(row[1]) + texts)
            rows.append(row)
        self.rows = rows

    def first_values(self, name: str) -> list[Any]:
        """Return what a column holds in the first rows, without the empty cells."""
        at = self.position_of(name)
        return [] if at is None else [row[at] for row in self.first_rows() if row[at] != ""]

    def has(self, *names: str) -> bool:
        """Say whether it has all of these columns, in any case or spacing."""
        return set(map(fold_header, self.header)).issuperset(map(fold_header, names))

    @property
    def warnings(self) -> list[str]:
        return self.report.warnings

    def position_of(self, *names: str) -> int | None:
        """Find the column with the first of these names that is there, in any case or spacing."""
        folded = [fold_header(name) for name in self.plain_header]
        for name in map(fold_header, names):
            if name in folded:
                return folded.index(name)
        return None
