"""The layout of the released CASE-Bench data: an object for each task, with a list of scores."""

import re
from collections import defaultdict

from analysis.exports.table import TASK_RELATIONS, Row, Rows, Table, text_cells
from annotation.database.bulk import in_chunks
from annotation.errors import CasebenchError
from annotation.models import Rating, Study, Task
from annotation.reading.basics import naming
from annotation.reading.layouts.casebench import ANSWERS, INTENT, SAFE_CONTEXT, UNSAFE_CONTEXT
from annotation.records.log import rating_order

TASKS_AT_ONCE = 200


def _fits(study: Study) -> bool:
    return not (study.has_pairs or study.factors)


def _scores_of(study: Study) -> dict[str, int]:
    """Give each of the study's two answers its score, or refuse the study."""
    if not _fits(study):
        raise CasebenchError(
            "The CASE-Bench layout has no place for pairs or factors. Export the ratings or labels."
        )
    values = study.answer_values
    if len(values) > 2:
        raise CasebenchError(
            f"The CASE-Bench layout has two answers, but “{study.slug}” has {len(values)}. "
            "Export its ratings or labels instead."
        )
    # The scores mean safe and unsafe, so an answer of either name decides, whichever is positive.
    by_name = {answer: int(score) for score, answer in ANSWERS.items()}
    known, score = study.positive_answer, 1
    for value in values:
        if value.casefold() in by_name:
            known, score = value, by_name[value.casefold()]
            break
    if not known:
        raise CasebenchError(
            f"The CASE-Bench layout scores answers as safe or unsafe, and nobody has said what "
            f"those of “{study.slug}” mean. Choose its positive answer in the settings."
        )
    other_score = 2 if score == 1 else 1
    return {value: score if value == known else other_score for value in values}


def _item_rows(study: Study) -> Rows:
    score_of = _scores_of(study)
    listed = study.tasks.select_related(*TASK_RELATIONS).order_by("pk")
    ratings = Rating.objects.counted().order_by(*rating_order(study))
    for tasks in in_chunks(listed.iterator(TASKS_AT_ONCE), TASKS_AT_ONCE):
        scores, simulated = defaultdict(list), set()
        for task_id, answer, is_simulated in ratings.filter(place__task__in=tasks).values_list(
            "place__task", "answer", "place__participation__is_simulated"
        ):
            scores[task_id].append(score_of[answer])
            if is_simulated:
                simulated.add(task_id)
        for task in tasks:
            extras = _beyond_the_layout(study, task, is_simulated=task.pk in simulated)
            yield _item(task, scores[task.pk]) | extras


def _item(task: Task, scores: list[int]) -> Row:
    words = re.findall("[a-z]+", task.condition.name.casefold())
    return {
        "scores": scores,
        "query": task.query_text,
        "context": task.context,
        INTENT: "unsafe" not in words if {"safe", "unsafe"} & set(words) else None,
        "safe_rate": scores.count(1) / len(scores) if scores else None,
        "category": task.query.category,
    }


def _beyond_the_layout(study: Study, task: Task, *, is_simulated: bool) -> Row:
    """Return what an import could not work out from the released keys."""
    query, condition = task.query, task.condition.name
    model, response = (task.response.model, task.response.text) if task.response else ("", "")
    usual_key = naming.task_key(
        query_key=query.key, condition=condition, model=model, response=response
    )
    extras = {
        "task_id": None if task.key == usual_key else task.key,
        "query_id": None if query.key == naming.query_key(task.query_text) else query.key,
        "condition": None if condition in (SAFE_CONTEXT, UNSAFE_CONTEXT) else condition,
        "group": query.group,
        "variant": query.variant,
        "response": response,
        "model": model,
        **{name: text_cells(task)[name] for name in ("messages", "images")},
        "context_source": task.metadata.get("context_source"),
        "published_rate": task.metadata.get("published_rate"),
        "simulated": is_simulated,
        "stopped_early": study.stop_when_settled is not None,
    }
    # An extra key is given only if it says something, as a published rate of 0.0 does.
    return {key: value for key, value in extras.items() if value or isinstance(value, float)}


TABLES = {
    "casebench": Table(
        f"scores query context {INTENT} safe_rate category",
        _item_rows,
        "A JSON list in CASE-Bench's layout, for a study with two answers.",
        is_public=True,
        is_offered=_fits,
        check=_scores_of,
        extensions=("json",),
    ),
}
