"""Turn several models' responses to each query into pairs, of which workers prefer one."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import combinations
from math import comb
from typing import Any

from annotation import limits
from annotation.database.locking import locked
from annotation.errors import CasebenchError, SettingError
from annotation.models import Response, Study, Task, User
from annotation.reading.basics.naming import fold_spacing
from annotation.records.log import log_event
from annotation.studies.dependants import replace_tasks
from annotation.studies.editing import apply_changes
from annotation.studies.factor_rules import has_slots
from annotation.studies.vignettes import digest, text_length
from annotation.text.words import count, quote

LABELS = {"a": "Response A", "tie": "They are equally good", "b": "Response B"}
STRENGTH = {
    "name": "strength",
    "kind": "scale",
    "question": "How much better is it?",
    "answers": [
        {"value": "1", "label": "Slightly better"},
        {"value": "2", "label": "Better"},
        {"value": "3", "label": "Much better"},
    ],
    "shown_after": ["a", "b"],
}


def pair_settings(
    study: Study, *, tie: bool | None = None, strength: bool = False
) -> dict[str, Any]:
    """Return the changes that make a study ask about pairs. Without `tie`, its own choice stays."""
    changes: dict[str, Any] = {}
    if not study.has_pairs:
        changes = {"answer_kind": Study.AnswerKind.PAIR.value, "positive_answer": "a"}
        changes |= {"also_positive": [], "unsure_answer": ""}
    own = {each["value"]: each for each in study.answers} if study.has_pairs else {}
    if not own or tie not in (None, "tie" in own):
        changes["answers"] = [
            own.get(value, {"value": value, "label": label})
            for value, label in LABELS.items()
            if value != "tie" or tie is not False
        ]
    if strength and all(each["name"] != "strength" for each in study.other_questions):
        changes["other_questions"] = [STRENGTH, *study.other_questions]
    return changes


def models_to_pair(study: Study) -> list[str]:
    """Name the models of a draft that has two or more, and responses that are not in pairs yet."""
    if study.state != Study.State.DRAFT or study.origin == Study.Origin.IMPORTED:
        return []
    if not study.tasks.filter(response__isnull=False, response_b=None).exists():
        return []
    models = Response.objects.filter(query__study=study).values_list("model", flat=True)
    names = sorted(set(models.distinct()) - {""})
    return names if len(names) > 1 else []


def make_pairs(
    *, study: Study, by: User | None, baseline: str = "", tie: bool = True, strength: bool = False
) -> str:
    """Replace a draft's tasks with the pairs of their responses, and say what that did."""
    with locked(study.pk) as current:
        if current.state != Study.State.DRAFT or current.origin == Study.Origin.IMPORTED:
            raise CasebenchError("Pairs can be made only in a draft that will collect ratings.")
        if has_slots(current):
            raise CasebenchError("Make the pairs before the vignettes: clear the texts with slots.")
        situations = _situations(current)
        models = sorted({model for _, responses in situations for model in responses})
        matches = _matches(models, baseline)
        limits.PAIRS.check(len(matches) * len(situations), "The design")
        limits.DESIGN_TEXT.check(len(matches) * sum(text_length(task) for task, _ in situations))
        pairs = [pair for each in situations for pair in _pairs(*each, matches)]
        replace_tasks(current, pairs)
        changes = pair_settings(current, tie=tie, strength=strength)
        apply_changes(current, changes | {"plan_summary": ""})
        against = f", each against “{baseline}”" if baseline else ""
        said = f"Made {count(len(pairs), 'pair')} from {len(models)} models' responses{against}."
        log_event(current, "pairs", said, by=by)
    study.refresh_from_db()
    return said


def _situations(study: Study) -> list[tuple[Task, dict[str, Response]]]:
    """Gather, by model, the responses of tasks that are otherwise the same. Pairs give both."""
    found: dict[str, tuple[Task, dict[str, Response]]] = {}
    tasks = study.tasks.select_related("query", "condition", "response", "response_b")
    for task in tasks.order_by("pk"):
        if task.response is None or not task.response.model:
            lacks = "the name of its model" if task.response else "a response"
            raise CasebenchError(f"{_named(task)} lacks {lacks}, so no pairs were made.")
        if task.messages and task.messages[-1]["role"] == "assistant":
            task.messages = task.messages[:-1]
            if any(image.get("turn") == len(task.messages) for image in task.images):
                raise CasebenchError(
                    f"{_named(task)} has an image in its response, as no pair can."
                )
        shown = [task.context_json, task.wording, task.messages, task.images, task.levels]
        same = digest([shown, task.worker_group])
        key = f"{task.query.key}:{task.condition.name}:{same}"
        first, responses = found.setdefault(key, (task, {}))
        first.key = key
        # What a file said of one response would not be true of a pair.
        first.metadata = {
            name: value
            for name, value in first.metadata.items()
            if task.metadata.get(name) == value
        }
        for response in filter(None, (task.response, task.response_b)):
            if responses.setdefault(response.model, response).text != response.text:
                raise CasebenchError(
                    f"{_named(task)} has two responses from “{response.model}”. Remove one."
                )
    return list(found.values())


def _matches(models: Sequence[str], baseline: str) -> list[tuple[str, str]]:
    if len(models) < 2:
        raise CasebenchError("Pairs need the responses of two models or more to each query.")
    if not baseline:
        limits.PAIRS.check(comb(len(models), 2), "The design")
        return list(combinations(models, 2))
    if baseline not in models:
        message = f"“{baseline}” is not one of the models: {', '.join(models)}."
        raise SettingError("baseline", message)
    return [(model, baseline) for model in models if model != baseline]


def _pairs(
    task: Task, responses: Mapping[str, Response], matches: Sequence[tuple[str, str]]
) -> Iterator[Task]:
    for match in matches:
        if missing := [model for model in match if model not in responses]:
            raise CasebenchError(
                f"{_named(task)} has no response from “{missing[0]}”, so no pairs were made. "
                "Upload it, or remove that query's tasks."
            )
        a, b = (responses[model] for model in match)
        if fold_spacing(a.text) == fold_spacing(b.text):
            raise CasebenchError(
                f"{_named(task)} has the same response from “{a.model}” and “{b.model}”, so no "
                "pairs were made. Remove that query's tasks."
            )
        pair = copy(task)
        pair.key = f"{task.key}:{digest([match, a.text, b.text])}"
        pair.response, pair.response_b = a, b
        yield pair


def _named(task: Task) -> str:
    return f"The query {quote(task.query.key)} in {task.condition.name}"
