"""Work out what a file changes in a study's queries and tasks, and say it. Nothing is written."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.text import Truncator

from annotation import limits
from annotation.errors import CasebenchError
from annotation.importing.matching import match_stored, put_warm_up_in_baseline
from annotation.importing.options import ImportOptions
from annotation.models import Query, Study, Task
from annotation.reading.basics.conversations import last_user_text
from annotation.reading.basics.naming import fold_name
from annotation.reading.basics.records import Dataset
from annotation.records.images import alts_by_name, named_images
from annotation.studies.dependants import describe_dependants
from annotation.text.words import count, printable, quote, quote_pair

Values = dict[str, Any]

MOST_NAMED = 10
# The values that are compared, and the lookup that finds each in the database.
QUERY_FIELDS = {
    name: name for name in ("text", "category", "group", "variant", "metadata", "is_warm_up")
}
TASK_FIELDS = {
    "query": "query__key",
    "condition": "condition__name",
    "response": "response__text",
    "model": "response__model",
    "response_b": "response_b__text",
    "model_b": "response_b__model",
    "wording": "wording",
    "levels": "levels",
    "worker_group": "worker_group",
    "context": "context_json",
    "messages": "messages",
    "images": "images",
    "metadata": "metadata",
}
# What messages call the fields whose own names would not do.
NOUNS = {
    "levels": "set of levels",
    "worker_group": "group of workers",
    "response_b": "second response",
    "messages": "conversation",
    "images": "list of images",
    "is_warm_up": "warm-up mark",
}


@dataclass(frozen=True)
class Changes:
    """The queries or the tasks that a study is to have after an import, by key."""

    # What each row of the file or the study is to hold.
    values: dict[str, Values]
    # The ids of the rows that the study has already.
    ids: dict[str, int]
    # The fields that the file changes in stored rows, by key.
    updated: dict[str, list[str]]

    def differs(self, key: str) -> bool:
        return key not in self.ids or key in self.updated

    def forget(self, keys: Iterable[str]) -> None:
        """Leave out stored rows that are to be deleted."""
        for key in keys:
            del self.values[key], self.ids[key]


class TaskChanges:
    """Compares a file's queries and tasks with a study's."""

    def __init__(self, study: Study, dataset: Dataset, options: ImportOptions) -> None:
        # This is the study only if it has stored rows for the import to build on.
        self.existing = study if study.pk and not options.replace else None
        put_warm_up_in_baseline(self.existing, dataset, options.baseline)
        match_stored(self.existing, dataset)
        queries = {
            record.key: {name: getattr(record, name) for name in QUERY_FIELDS}
            for record in dataset.queries
        }
        self.queries = _compare(self.existing, Query, queries, blanks_clear=False)
        for query in self.queries.values.values():
            query["is_warm_up"] = bool(query["is_warm_up"])
        self.tasks = _compare_tasks(self.existing, dataset)
        self.changed = 0
        # The ids of the stored tasks that the file lacks, by key.
        self.missing: dict[str, int] = {}
        # These sentences hold both before the import and after it.
        self.sentences: list[str] = []
        if study.pk and study.tasks.exists():
            self._find_differences(study, dataset, options)
        self.removed = self.missing if self.existing and options.remove_missing else {}
        self.tasks.forget(self.removed)
        asked = {task["query"] for task in self.tasks.values.values()}
        self.queries.forget(self.queries.ids.keys() - asked)
        self._check_conversations()
        if self.existing:
            self._check_wordings()
        # The alternative texts of each image that the study's tasks are to name.
        self.images = alts_by_name(task["images"] for task in self.tasks.values.values())
        limits.IMAGES.check(len(self.images))

    def _check_wordings(self) -> None:
        """The reader has compared the file's rows with each other, but not with the study's."""
        first: dict[str, str] = {}
        for task in self.tasks.values.values():
            text = task["wording"] or self.queries.values[task["query"]]["text"]
            setting = [task[name] for name in ("query", "condition", "levels", "worker_group")]
            known = first.setdefault(json.dumps(setting, sort_keys=True), text)
            if known != text:
                one, other = quote_pair(text, known)
                raise CasebenchError(
                    f"Query {quote(task['query'])} would have two texts in {task['condition']}: "
                    f"{one} and {other}. Change all its tasks there in the same file, or give "
                    "each text its own query_id or condition."
                )

    def _check_conversations(self) -> None:
        """Refuse to change a query or a response without the conversations that hold it."""
        for key, task in self.tasks.values.items():
            if not (turns := task["messages"]):
                continue
            reply = turns[-1]["content"].strip() if turns[-1]["role"] == "assistant" else None
            query = task["wording"] or self.queries.values[task["query"]]["text"]
            response = None if task["response_b"] else task["response"]
            if (last_user_text(turns), reply) != (query, response):
                raise CasebenchError(
                    f"The conversation of the study's task “{key}” would no longer end in its "
                    "query and response. Change it in the same file, or remove that task."
                )

    def _find_differences(self, study: Study, dataset: Dataset, options: ImportOptions) -> None:
        given = {task.key: self.tasks.values[task.key] for task in dataset.tasks}
        rows = study.tasks.order_by("pk")
        ids = dict(rows.values_list("key", "pk"))
        self.missing = {key: pk for key, pk in ids.items() if key not in given}
        new, changed = [], []
        for key, task in given.items():
            text = task["wording"] or self.queries.values[task["query"]]["text"]
            name = (text or key, task["condition"])
            if key not in ids:
                new.append(name)
            elif key in self.tasks.updated or task["query"] in self.queries.updated:
                changed.append(name)
        self.changed = len(changed)
        names = rows.values_list("key", "wording", "query__text", "condition__name")
        missing = [
            (wording or text or key, condition)
            for key, wording, text, condition in names
            if key in self.missing
        ]
        fate = "deleted" if options.replace or options.remove_missing else "kept"
        groups = {"New": new, "Changed": changed, f"Not in the file, and {fate}": missing}
        say = self.sentences.append
        for label, group in groups.items():
            if group:
                say(f"{label}: {count(len(group), 'task')} ({name_tasks(group)}).")
        updates = [*self.queries.updated.values(), *self.tasks.updated.values()]
        fields = Counter(name for names in updates for name in names)
        if parts := [f"the {NOUNS[name]} ({fields[name]:,})" for name in NOUNS if fields[name]]:
            say(f"What changed includes {', '.join(parts)}.")
        if options.replace:
            say(f"Deleted, and replaced by the file’s: the study’s {count(len(ids), 'task')}.")
        deleted = ids if options.replace else self.missing
        if fate == "deleted" and (lost := describe_dependants(list(deleted.values()))):
            say(f"Deleted with them: {lost}.")
        if options.replace and study.queries.filter(ratings_per_task__isnull=False).exists():
            say("Deleted with them: the plan’s choice of queries, and its count for each.")
        if not self.sentences:
            say("The file’s tasks are those of the study.")


def _compare_tasks(study: Study | None, dataset: Dataset) -> Changes:
    known = {fold_name(each.name): each.name for each in study.conditions.all()} if study else {}
    conditions = {name: known.get(fold_name(name), name) for name in dataset.conditions}
    # An alternative text that was typed into the admin stays, unless the file has one.
    alts = named_images(study.tasks.all()) if study else {}
    typed = {name: texts[0] for name, texts in alts.items() if len(texts) == 1}
    wanted = {
        record.key: {
            "query": record.query_key,
            "condition": conditions[record.condition],
            "response": record.response or None,
            "model": record.model if record.response else None,
            "response_b": record.response_b or None,
            "model_b": record.model_b if record.response_b else None,
            "wording": record.wording,
            "levels": record.levels,
            "worker_group": record.worker_group,
            "context": json.dumps(record.context, ensure_ascii=False),
            "messages": record.messages,
            "images": [
                {**image, "alt": image["alt"] or typed.get(image["name"], "")}
                for image in record.images
            ],
            "metadata": record.metadata,
        }
        for record in dataset.tasks
    }
    is_draft = study is not None and study.state == Study.State.DRAFT
    return _compare(study, Task, wanted, blanks_clear=is_draft and not dataset.ratings)


def _compare(
    study: Study | None, model: type[Query | Task], wanted: dict[str, Values], *, blanks_clear: bool
) -> Changes:
    """With `blanks_clear`, an empty cell removes the stored value. Otherwise it leaves it."""
    changes = Changes(values=wanted, ids={}, updated={})
    if study is None:
        return changes
    fields = QUERY_FIELDS if model is Query else TASK_FIELDS
    rows = model.objects.filter(study=study).values_list("pk", "key", *fields.values())
    for pk, key, *cells in rows:
        stored = dict(zip(fields, cells, strict=True))
        given = wanted.get(key, stored)
        if not blanks_clear:
            given = _filled_from(stored, given, key)
        changed = [name for name in fields if given[name] != stored[name]]
        if study.state != Study.State.DRAFT and set(changed) - {"metadata"}:
            raise CasebenchError(
                f"The {model._meta.verbose_name} “{key}” was rated with another "
                f"{NOUNS.get(changed[0], changed[0])} than the file gives it. Give it a new id, "
                "or import the file as a new study."
            )
        changes.values[key], changes.ids[key] = given, pk
        if changed:
            changes.updated[key] = changed
    return changes


def _filled_from(stored: Values, given: Values, key: str) -> Values:
    """Keep the stored values that the file leaves out, as a file of ratings often does."""
    # The reader puts the key in place of a missing text, and a missing context is JSON's null.
    silent = [("text", key), ("context", "null")]
    stated = {
        name: value
        for name, value in given.items()
        if name != "metadata" and (value or value is False) and (name, value) not in silent
    }
    return stored | stated | {"metadata": stored["metadata"] | given["metadata"]}


def name_tasks(tasks: Sequence[tuple[str, str]]) -> str:
    """Name each task by its query and condition, since its id may be one that we made up."""
    names = [
        printable(f"“{Truncator(' '.join(text.split())).chars(60)}” in {condition}")
        for text, condition in tasks[:MOST_NAMED]
    ]
    if more := len(tasks) - len(names):
        names.append(f"and {more:,} more")
    return "; ".join(names)
