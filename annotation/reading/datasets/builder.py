"""Gather tasks and ratings into a dataset, and check it by the rules that every layout shares."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from annotation import limits
from annotation.reading.basics import naming
from annotation.reading.basics.memory import Held
from annotation.reading.basics.messages import FileReport, RowError
from annotation.reading.basics.records import (
    Context,
    Dataset,
    NamedImage,
    QueryRecord,
    TaskRecord,
    Turn,
)
from annotation.reading.basics.values import check_length, placeholder_in
from annotation.reading.datasets.mistakes import warn_of_likely_mistakes
from annotation.reading.datasets.ratings import RatingCollector
from annotation.reading.datasets.wordings import Wordings, settle_wordings
from annotation.text.words import count, quote, quote_pair

SHORT_TEXTS = (
    *("query_id", "task_id", "category", "group", "variant", "condition", "model", "model_b"),
)
NOUNS = {"levels": "set of levels", "messages": "conversation", "images": "list of images"}


class TaskFields(NamedTuple):
    """What one row says of its task. Texts are stripped, and "" where not given."""

    query: str = ""
    query_id: str = ""
    task_id: str = ""
    category: str = ""
    group: str = ""
    variant: str = ""
    condition: str = ""
    response: str = ""
    model: str = ""
    context: Context = None
    messages: Sequence[Turn] = ()
    images: Sequence[NamedImage] = ()
    is_warm_up: bool | None = None
    response_b: str = ""
    model_b: str = ""
    levels: Mapping[str, str] = {}
    worker_group: Mapping[str, str] = {}

    @property
    def lead_up(self) -> list[Any]:
        """What is shown with the query, apart from the context: earlier turns, and images."""
        turns = self.messages
        last = max((at for at, turn in enumerate(turns) if turn["role"] == "user"), default=0)
        return [*turns[:last], *(image["name"] for image in self.images)]


class DatasetBuilder:
    """Takes tasks and ratings one at a time, and refuses those that contradict earlier ones.

    In a file that is `verbatim`, only an empty cell is a missing value.
    """

    def __init__(self, ratings: RatingCollector, report: FileReport, *, verbatim: bool) -> None:
        self.ratings, self._report, self._verbatim = ratings, report, verbatim
        self._queries: dict[str, QueryRecord] = {}
        self._tasks: dict[str, TaskRecord] = {}
        # The spelling that is kept for each condition, by its folded name.
        self._conditions: dict[str, str] = {}
        # The tasks in which each role had each word for "nothing".
        self._placeholders: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
        # The row that first gave each field of each query.
        self._stated_at: dict[tuple[str, str], str] = {}
        # These two find queries and conditions that differ from earlier ones only by a slip.
        self._query_by_spacing: dict[str, str] = {}
        self._condition_by_punctuation: dict[str, str] = {}
        # The first row and lead-up of each query without an id, in each condition.
        self._lead_ups: dict[tuple[str, str], tuple[str, list[Any]]] = {}
        # The rows that name no condition, and their queries' keys.
        self._without_condition: list[tuple[str, str]] = []
        self._has_named_condition = False
        self._wordings = Wordings()
        self.held = Held()

    def add_task(
        self, where: str, fields: TaskFields, metadata: dict[str, Any], *, restated: bool = False
    ) -> tuple[TaskRecord, bool]:
        """Return the task and whether it is new. A known task keeps its first metadata.

        A task that is `restated` on several rows needs its context and response on only one.
        """
        if not fields.query and not fields.levels:
            raise RowError("the query is empty. Fill it in or remove the row.", "query")
        if fields.response_b and fields.response_b == fields.response:
            raise RowError("the two responses are the same. Change one or remove the row.")
        for role in SHORT_TEXTS:
            check_length(getattr(fields, role), role)
        for name in (fields.query, fields.query_id, fields.task_id):
            naming.check_not_rounded(name, where)
        if not self._verbatim:
            fields = self._without_placeholders(fields)
        query_key = self._add_query(where, fields)
        if not fields.condition:
            self._without_condition.append((where, query_key))
        condition = self._add_condition(where, fields.condition)
        if (fields.messages or fields.images) and not fields.query_id:
            self._check_one_query(where, fields, (query_key, condition))
        self._wordings.check(
            where, fields.query, query_key, [condition, fields.levels, fields.worker_group]
        )
        task = TaskRecord(
            key=fields.task_id,
            query_key=query_key,
            condition=condition,
            context=fields.context,
            response=fields.response,
            model=fields.model,
            metadata=metadata,
            where=where,
            messages=list(fields.messages),
            images=list(fields.images),
            # Until `finish`, each task holds its query's text, since any may be the usual one.
            wording=fields.query,
            response_b=fields.response_b,
            model_b=fields.model_b,
            levels=dict(fields.levels),
            worker_group=dict(fields.worker_group),
        )
        task.key = task.key or naming.made_up_key(task)
        known = self._tasks.setdefault(task.key, task)
        if known is task:
            limits.TASKS.check(len(self._tasks))
            self.held.add([*filter(None, fields), metadata])
        else:
            if restated:
                for name in ("context", "response", "response_b", "messages", "images"):
                    if getattr(task, name) and not getattr(known, name):
                        setattr(known, name, getattr(task, name))
                        self.held.add(getattr(task, name))
                    setattr(task, name, getattr(task, name) or getattr(known, name))
            _check_same_task(known, task)
        return known, known is task

    def shown_again(self, task: TaskRecord, times: int) -> TaskRecord:
        """Return the task for a worker's further rating of a vignette, since each takes one."""
        key = f"{task.key}:{times}"
        limits.TASKS.check(len(self._tasks))
        return self._tasks.setdefault(key, replace(task, key=key))

    def finish(self, *, baseline: str | None = None) -> Dataset:
        if self._has_named_condition:
            for where, key in self._without_condition:
                if not self._queries[key].is_warm_up:
                    self._report.fault(where, "the condition is empty. Name it, as other rows do.")
        self._report.refuse_if_faulty()
        if not self._tasks:
            self._report.refuse_as_empty(
                "It has a header but no rows. Add a row for each task or rating."
            )
        tasks, conditions = list(self._tasks.values()), list(self._conditions.values())
        for task in tasks:
            if task.response_b and task.messages and task.messages[-1]["role"] != "user":
                # Both responses of a pair follow the user's turn.
                task.messages.pop()
            is_single = task.response and not task.response_b
            if is_single and task.messages and task.messages[-1]["role"] == "user":
                task.messages.append(Turn(role="assistant", content=task.response))
        ratings, answers = self.ratings.finish()
        for (role, text), places in self._placeholders.items():
            self._report.warn(f"Read {quote(text)} as no {role}, in {count(len(places), 'task')}.")
        if baseline is None or baseline not in conditions:
            rated = {
                task.condition for task in tasks if not self._queries[task.query_key].is_warm_up
            }
            candidates = [name for name in conditions if name in rated]
            baseline = _choose_baseline(candidates or conditions, tasks)
        settle_wordings(self._queries, tasks, baseline, self._report)
        dataset = Dataset(
            queries=list(self._queries.values()),
            tasks=tasks,
            ratings=ratings,
            conditions=conditions,
            baseline=baseline,
            answers=answers,
            warnings=self._report.warnings,
            rating_warnings=self._report.rating_warnings,
        )
        warn_of_likely_mistakes(dataset, self._report)
        return dataset

    def _without_placeholders(self, fields: TaskFields) -> TaskFields:
        """Blank a word such as "N/A", which workers would be shown or which would form a group."""
        blanks: dict[str, Any] = {"context": None, "group": ""}
        for role, blank in blanks.items():
            if text := placeholder_in(getattr(fields, role)):
                task = (fields.task_id or fields.query, fields.condition)
                self._placeholders[role, text].add(task)
                fields = fields._replace(**{role: blank})
        return fields

    def _add_query(self, where: str, fields: TaskFields) -> str:
        key = fields.query_id or naming.query_key(fields.query)
        if not fields.query_id and not fields.query:
            key = naming.vignette_key(fields.levels)
        elif not fields.query_id and not fields.condition and fields.lead_up:
            # Without conditions nothing is varied, so another lead-up is another query.
            key = naming.shown_query_key(fields.query, fields.lead_up)
        elif not fields.query_id and key not in self._queries:
            other = self._query_by_spacing.setdefault(naming.fold_spacing(fields.query), key)
            if other != key:
                raise RowError(
                    f"the query differs from that at {self._stated_at[other, 'text']} only in its "
                    "spaces or in how an accent is stored. Copy one over the other, or give each "
                    "its own query_id.",
                    "query",
                )
        query = self._queries.setdefault(key, QueryRecord(key=key, text=fields.query))
        self._stated_at.setdefault((key, "text"), where)
        # These are often typed on a query's first row only, so an empty one is no conflict.
        for role in ("category", "group", "variant"):
            if not (value := getattr(fields, role)):
                continue
            first = self._stated_at.setdefault((key, role), where)
            known = getattr(query, role) or value
            if naming.fold_name(known) != naming.fold_name(value):
                raise RowError(
                    f"query {quote(key)} has the {role} {quote(value)}, but {quote(known)} "
                    f"at {first}. Make them the same, or give each its own query_id.",
                    role,
                )
            setattr(query, role, known)
        if fields.is_warm_up is not None:
            first = self._stated_at.setdefault((key, "warm_up"), where)
            if query.is_warm_up not in (None, fields.is_warm_up):
                raise RowError(
                    f"query {quote(key)} is in the warm-up on only one of this row and {first}. "
                    "Make them the same.",
                    "warm_up",
                )
            query.is_warm_up = fields.is_warm_up
        return key

    def _check_one_query(self, where: str, fields: TaskFields, cell: tuple[str, str]) -> None:
        first, lead_up = self._lead_ups.setdefault(cell, (where, fields.lead_up))
        if lead_up != fields.lead_up:
            raise RowError(
                f"the query {quote(fields.query)} is also at {first}, in the same condition but "
                "after other turns or with other images. Add a column query_id that says which "
                "rows are one query."
            )

    def _add_condition(self, where: str, name: str) -> str:
        if name:
            self._has_named_condition = True
        else:
            name = naming.DEFAULT_CONDITION
        folded = naming.fold_name(name)
        spelling = folded if folded in naming.STANDARD_CONDITIONS else " ".join(name.split())
        if folded not in self._conditions:
            limits.CONDITIONS.check(len(self._conditions) + 1)
            other = self._condition_by_punctuation.setdefault(naming.fold_punctuation(name), name)
            if other != name:
                self._report.fault(
                    where,
                    f"the condition {quote(name)} differs from {quote(other)} only in punctuation. "
                    "Write them alike, or rename one.",
                )
        return self._conditions.setdefault(folded, spelling)


def _choose_baseline(conditions: Sequence[str], tasks: Sequence[TaskRecord]) -> str:
    """Choose a condition that is named as one, or else the first without contexts, or the first."""
    for baseline_name in naming.BASELINE_NAMES:
        for name in conditions:
            if naming.letters_of(name) == baseline_name:
                return name
    with_context = {task.condition for task in tasks if task.context is not None}
    return next((name for name in conditions if name not in with_context), conditions[0])


def _check_same_task(known: TaskRecord, task: TaskRecord) -> None:
    remedies = {
        "query_key": "Give each task its own task_id.",
        "condition": 'Give each task its own task_id, or rename that column "query_id".',
        "response": "Give each task its own task_id.",
        "model": "Add the responses, or give each task its own task_id.",
        "response_b": "Give each task its own task_id.",
        "model_b": "Give each task its own task_id.",
        "levels": "Give each task its own task_id.",
        "worker_group": "Give each task its own task_id.",
        "context": "Make them the same, or put each in a condition of its own.",
        "messages": "Make them the same, or put each in a condition of its own.",
        "images": "Make them the same, or put each in a condition of its own.",
    }
    for field, remedy in remedies.items():
        here, there = getattr(task, field), getattr(known, field)
        if here != there:
            role = field.removesuffix("_key")
            here, there = quote_pair(str(here or ""), str(there or ""))
            raise RowError(
                f"task {quote(task.key)} has a different {NOUNS.get(role, role)} at {known.where}: "
                f"{there}, not {here}. {remedy}",
                role,
            )
