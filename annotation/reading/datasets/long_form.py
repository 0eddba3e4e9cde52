"""Read a table that has a row for each task, or a row for each rating."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import count
from operator import itemgetter
from sys import getsizeof, intern
from typing import Any

from annotation import limits
from annotation.questions import OtherAnswers
from annotation.reading.basics.account import BOOKKEEPING
from annotation.reading.basics.messages import FileReport, RowError, RowTally
from annotation.reading.basics.records import FAILED_CALL, Dataset, RatingRecord, Table, TaskRecord
from annotation.reading.basics.values import (
    as_position,
    as_side,
    as_text,
    as_truth,
    placeholder_in,
)
from annotation.reading.columns.roles import (
    HOW_TO_MAP,
    OTHER_ROLES,
    RATING_ROLES,
    STRUCTURED_ROLES,
    Columns,
)
from annotation.reading.columns.traits import Traits
from annotation.reading.datasets.builder import DatasetBuilder
from annotation.reading.datasets.task_fields import FieldReader, name_of
from annotation.text.words import quote, quote_all

Row = tuple[str, list[Any]]
NAMING_ROLES = ("query", "query_id", "task_id", "condition")
AHEAD_BYTES = 100 * limits.MB


def read_long_form(table: Table, columns: Columns, builder: DatasetBuilder) -> Dataset:
    kind = _RatingRows if columns.has("answer") else _TaskRows
    rows = kind(columns, builder, table.report)
    texts = [at for role, at in columns.single_roles().items() if role not in STRUCTURED_ROLES]
    for where, cells in _counting_tasks_first(table.rows, columns):
        try:
            if table.typed:
                for position in texts:
                    if type(cells[position]) is not str:
                        cells[position] = as_text(
                            cells[position], name_of(columns, position, cells)
                        )
            rows.add(where, cells)
        except RowError as error:
            if columns.has(error.role):
                where += (
                    f", column {quote(name_of(columns, columns.roles.index(error.role), cells))}"
                )
            table.report.fault(where, error)
    rows.finish()
    if unread := sorted(rows.fields.unread_keys):
        table.report.warn(f"Only each turn's role and content are read, not {quote_all(unread)}.")
    dataset = builder.finish()
    if columns.has("warm_up"):
        for query in dataset.queries:
            query.is_warm_up = bool(query.is_warm_up)
    dataset.has_pairs = columns.has("response_b")
    dataset.attributes = rows.attributes
    dataset.other_columns = {columns.names[at]: columns.roles[at] for at in _others(columns)}
    return dataset


def _counting_tasks_first(rows: Iterable[Row], columns: Columns) -> Iterator[Row]:
    """Read ahead while most rows are new tasks, since counting is far quicker than the work."""
    naming = [at for role, at in columns.single_roles().items() if role in NAMING_ROLES]
    rest, ahead, tasks, size = iter(rows), deque[Row](), set(), 0
    for row in rest:
        ahead.append(row)
        tasks.add(hash(tuple([str(row[1][at]).strip() for at in naming])))
        limits.TASKS.check(len(tasks))
        size += sum(map(getsizeof, row[1]))
        if len(ahead) > 2 * len(tasks) or size > AHEAD_BYTES:
            break
    while ahead:
        yield ahead.popleft()
    yield from rest


def _others(columns: Columns) -> list[int]:
    return [at for at, role in enumerate(columns.roles) if role in OTHER_ROLES]


def metadata_of(cells: list[Any], positions: dict[str, int]) -> dict[str, Any]:
    metadata = {}
    for name, position in positions.items():
        value = cells[position].strip() if isinstance(cells[position], str) else cells[position]
        if value != "":
            metadata[name] = value
    return metadata


def _differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return [name for name in first | second if first.get(name) != second.get(name)]


def _picker(positions: Collection[int]) -> Callable[[Any], Any]:
    """Return a quick function that picks these cells from a row."""
    return itemgetter(*positions) if positions else lambda cells: None


class _TaskRows:
    """Reads rows that are each a task."""

    def __init__(self, columns: Columns, builder: DatasetBuilder, report: FileReport) -> None:
        self.fields, self._metadata = FieldReader(columns), columns.having("metadata")
        self._builder, self._report = builder, report
        # Rows that differ in a column that is left out are no mere repeats: they may be ratings.
        # A tool's questions are known, though, and were left out on purpose.
        unused = [] if columns.layout.questions else columns.unused
        self._compared = self._metadata | {
            columns.names[at]: at for at in unused if columns.aside[at] != BOOKKEEPING
        }
        self._first: dict[str, dict[str, Any]] = {}
        self._repeats = RowTally()
        self.attributes: dict[str, dict[str, str]] = {}

    def add(self, where: str, cells: list[Any]) -> None:
        fields, metadata = self.fields.read(cells), metadata_of(cells, self._metadata)
        if fields.levels and not (
            fields.query or fields.context or fields.response or fields.images
        ):
            raise RowError("workers would be shown nothing. Give the vignette a context or query.")
        if FAILED_CALL in (fields.response, fields.response_b):
            self._report.rows.set_aside(where, "failed call")
            return
        task, is_new = self._builder.add_task(where, fields, metadata)
        compared = metadata_of(cells, self._compared)
        if is_new:
            self._first[task.key] = compared
            self._builder.held.add(compared)
            self._report.rows.use(where)
        elif differing := _differing(self._first[task.key], compared):
            raise RowError(
                f"task {quote(task.key)} is also at {task.where}, with a different "
                f"{quote(differing[0])}. Remove one, or give each its own query_id or condition. "
                f"If the rows are ratings, choose their answers {HOW_TO_MAP} NAME=answer."
            )
        else:
            self._repeats.add(where)
            self._report.rows.set_aside(where, "repeated")

    def finish(self) -> None:
        if self._repeats:
            self._report.warn(f"Dropped {self._repeats.describe('exactly repeated task')}.")


class _RatingRows:
    """Reads rows that are each a rating.

    Every row restates its task. For speed, the task is read again only if those cells differ.
    """

    def __init__(self, columns: Columns, builder: DatasetBuilder, report: FileReport) -> None:
        self.fields, self._metadata = FieldReader(columns), columns.having("metadata")
        self._builder, self._report = builder, report
        # A task is looked up by its texts alone, since a JSON object cannot be hashed.
        self._identity = _picker(self.fields.text_positions.values())
        self._context = _picker(self.fields.context_positions)
        # The columns of metadata that have not yet varied between the ratings of a task.
        self._steady = dict(self._metadata)
        self._steady_cells = _picker(self._steady.values())
        self._rating_positions = [columns.single_roles().get(role) for role in RATING_ROLES]
        self._seen: dict[Any, tuple[TaskRecord, dict[int, Any]]] = {}
        self._tasks: dict[str, TaskRecord] = {}
        self._others = {columns.names[at]: at for at in _others(columns)}
        self._unanswered, self._shown_again = RowTally(), RowTally()
        self._traits = _picker(self.fields.trait_positions)
        # Vignettes are often drawn at random for each page, so a worker may meet one twice.
        self._may_repeat = columns.has("factor") and not columns.has("task_id")
        self._attributes = Traits(columns, "worker_attribute")
        self.attributes: dict[str, dict[str, str]] = {}

    def add(self, where: str, cells: list[Any]) -> None:
        task = self._task_of(where, cells)
        worker, answer, counted, reason, status, position, first_shown = [
            "" if at is None else cells[at].strip() for at in self._rating_positions
        ]
        if not answer:
            self._unanswered.add(where)
            self._report.rows.set_aside(where, "no answer")
            return
        is_counted = as_truth(counted, "counted") if counted else True
        if status.casefold() == "rejected":
            is_counted, reason = False, reason or "rejected by the requester"
        if self._may_repeat and self._builder.ratings.has_rated(worker, task.key):
            again = (self._builder.shown_again(task, times) for times in count(2))
            task = next(t for t in again if not self._builder.ratings.has_rated(worker, t.key))
            self._shown_again.add(where)
        rating = RatingRecord(task.key, intern(worker) or None, intern(answer), is_counted, reason)
        if position:
            rating.position = as_position(position)
        if self._others:
            rating.others = self._other_cells(cells)
        if first_shown and not placeholder_in(first_shown):
            rating.first_shown = as_side(first_shown)
        self._builder.ratings.add(where, rating)
        if self._attributes.positions and (name := self._builder.ratings.name_of(worker)):
            known = self.attributes.setdefault(name, {})
            for attribute, value in self._attributes.read(cells).items():
                if known.setdefault(attribute, value) != value:
                    raise RowError(
                        f"worker {quote(name)} has {quote(value)} as {quote(attribute)}, but "
                        f"{quote(known[attribute])} in an earlier row. Make them the same."
                    )

    def _other_cells(self, cells: list[Any]) -> OtherAnswers | None:
        given: OtherAnswers = {}
        for name, at in self._others.items():
            if isinstance(cells[at], list):
                given[name] = [as_text(item, name) for item in cells[at]]
            elif text := as_text(cells[at], name):
                given[name] = intern(text)
        if given:
            # Short answers and the questions' names are shared among the ratings.
            long = [each for each in given.values() if len(each) > 20 or isinstance(each, list)]
            self._builder.held.add_bytes(getsizeof(given) + sum(map(getsizeof, long)))
        return given or None

    def finish(self) -> None:
        report = self._report
        if self._unanswered:
            report.warn(
                f"Found no answer in {self._unanswered.describe('row')}. "
                "Such a row gives a task but no rating."
            )
        if self._shown_again:
            report.warn_of_ratings(
                f"In {self._shown_again.describe('row')}, a worker rates a vignette again. Each is "
                "kept as a rating of its own. If such a row is a mere copy, remove it."
            )
        if varying := [name for name in self._metadata if name not in self._steady]:
            report.warn(f"Ignored columns that vary within a task: {quote_all(varying)}.")
            for task in self._tasks.values():
                for name in varying:
                    task.metadata.pop(name, None)

    def _task_of(self, where: str, cells: list[Any]) -> TaskRecord:
        identity = self._identity(cells)
        if self.fields.trait_positions:
            identity = identity, repr(self._traits(cells))
        if seen := self._seen.get(identity):
            task, earlier = seen
            same_context = self._context(cells) == self._context(earlier)
            if same_context and self._steady_cells(cells) == self._steady_cells(earlier):
                return task
        metadata = metadata_of(cells, self._steady)
        fields = self.fields.read(cells)
        task, is_new = self._builder.add_task(where, fields, metadata, restated=True)
        if is_new:
            self._report.rows.use(where)
        for name in _differing(task.metadata, metadata):
            self._steady.pop(name, None)
        self._steady_cells = _picker(self._steady.values())
        compared = (*self.fields.context_positions, *self._steady.values())
        self._seen[identity] = (task, {at: cells[at] for at in compared})
        if not is_new:
            self._builder.held.add(identity)
        self._tasks[task.key] = task
        return task
