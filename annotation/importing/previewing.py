"""Describe what importing a file would do, as the plain data that its preview page shows."""

import json
import re
from collections import Counter
from typing import Any

from annotation.errors import CasebenchError
from annotation.importing.imports import fixed_answers, goal_of_file
from annotation.importing.options import ImportOptions
from annotation.importing.preparing import PreparedImport
from annotation.models import Study
from annotation.reading import map_file
from annotation.reading.basics.account import IDENTIFYING
from annotation.reading.basics.records import Dataset
from annotation.reading.columns.assigning import is_identifying_name
from annotation.reading.columns.roles import HOW_TO_MAP, ROLE_LABELS
from annotation.reading.mapped_file import MappedFile
from annotation.reading.tables.sources import Content

ROWS_SHOWN = 5
CHARACTERS_SHOWN = 120
MOST_LISTED = 100
# This is enough for a slider from -100 to 100.
MOST_ANSWERS = 201
# Each column is a field of the form, and Django accepts 1,000 fields in a request.
MOST_COLUMNS = 500
# The options that say what a file of ratings cannot.
CHOICES = ("scale", "positive", "unsure", "tasks_per_worker")


def preview_of(
    content: Content, filename: str, study: Study, options: dict[str, Any]
) -> dict[str, Any]:
    options = dict(options)
    preview: dict[str, Any] = {"data_version": study.data_version}
    try:
        file = map_file(
            content,
            filename=filename,
            answers=None if options.get("tasks_only") else fixed_answers(study),
            goal=goal_of_file(study),
            columns=options.pop("columns", None),
            sheet=options.pop("sheet", None),
        )
        preview |= _describe_columns(file)
        dataset = file.read()
        preview |= _describe_rows(dataset, study)
        summary = PreparedImport(dataset, study.slug, ImportOptions(**options)).summary
        # Comparing the file with the study may have given its tasks their conditions.
        preview |= _describe_rows(dataset, study)
        preview["summary"] = summary.as_json() | {"warnings": _for_the_page(summary.warnings)}
        if summary.ratings:
            preview["stated"] = {
                "answers": summary.answers[:MOST_ANSWERS],
                "scale": summary.scale,
                "positive": [each for each in [summary.positive, *summary.also_positive] if each],
                "unsure": summary.unsure,
                "lacks_ids": summary.ratings_without_ids > 0,
                "tasks_per_worker": summary.tasks_per_worker,
            }
    except CasebenchError as error:
        preview["errors"] = _for_the_page(str(error).splitlines())
        # A choice may be what was refused, so the choices stay on the page to be changed.
        chosen = {name: options.get(name) for name in CHOICES}
        if "answers" in preview and any(chosen.values()):
            lacks_ids = bool(chosen["tasks_per_worker"])
            preview["stated"] = chosen | {"answers": preview["answers"], "lacks_ids": lacks_ids}
    return preview


def _for_the_page(messages: list[str]) -> list[str]:
    """Name the page's menus, where a message names the command's option `--column`."""

    def choice(found: re.Match[str]) -> str:
        label = ROLE_LABELS.get(found["role"])
        return "in the menus below" + (f" (“{label}”)" if label else "")

    option = rf"(?:(?:{HOW_TO_MAP}|with --column) '?[^=]*|NAME)=(?P<role>\w+)'?"
    # The page gives this caution beside the menus.
    caution = " The role metadata keeps"
    return [re.sub(option, choice, each.partition(caution)[0]) for each in messages]


def _describe_columns(file: MappedFile) -> dict[str, Any]:
    if file.is_casebench:
        return {"is_casebench": True}
    found, layout = file.columns, file.table.layout
    # A tool's own records come last. That order does not depend on the roles, so it holds still.
    own = {*layout.aside, *(name for name in found.names if is_identifying_name(name))}
    order = sorted(range(len(found.names)), key=lambda at: found.names[at] in own)
    columns = []
    for at in filter(found.names.__getitem__, order):
        name, reason = found.names[at], found.aside.get(at, "")
        cells = [str(row[at])[:CHARACTERS_SHOWN] for row in found.sample[:ROWS_SHOWN]]
        columns.append(
            {
                "name": name,
                "wording": layout.survey.get(name, name)[:CHARACTERS_SHOWN],
                "role": found.roles[at],
                "reason": reason,
                "cells": ["…" if reason == IDENTIFYING and each else each for each in cells],
            }
        )
    return {
        "layout": layout.name,
        "columns": columns[:MOST_COLUMNS],
        "more_columns": len(columns[MOST_COLUMNS:]),
        "sheets": file.table.sheets,
    }


def _describe_rows(dataset: Dataset, study: Study) -> dict[str, Any]:
    condition_of = {task.key: task.condition for task in dataset.tasks}
    tasks = Counter(condition_of.values())
    pairs = {(task.condition, task.query_key) for task in dataset.tasks}
    queries = Counter(condition for condition, _ in pairs)
    contexts = Counter(task.condition for task in dataset.tasks if task.context)
    ratings = Counter(condition_of[rating.task_key] for rating in dataset.ratings)
    # A task with a context shows more of how the file was read.
    shown = next((task for task in dataset.tasks if task.context), dataset.tasks[0])
    second = shown.response_b
    if study.has_pairs and shown.response and not second and not dataset.ratings:
        # The responses will be paired after the import, so workers never see one alone.
        same = (task for task in dataset.tasks if task.query_key == shown.query_key)
        second = next((task.response for task in same if task.model != shown.model), second)
    return {
        "conditions": [
            {
                "name": name,
                "queries": queries[name],
                "tasks": tasks[name],
                "contexts": contexts[name],
                "ratings": ratings[name],
            }
            for name in dataset.conditions[:MOST_LISTED]
        ],
        "answers": dataset.answers[:MOST_ANSWERS],
        "task": {
            "query": shown.wording
            or next(query.text for query in dataset.queries if query.key == shown.query_key),
            "condition": shown.condition,
            # As text, since PostgreSQL would put an object's fields in another order.
            "context": json.dumps(shown.context),
            "response": shown.response,
            "response_b": second,
            "messages": shown.messages,
            "images": shown.images,
        },
    }
