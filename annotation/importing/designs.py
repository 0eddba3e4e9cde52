"""Give a study the settings that its tasks call for: their factors, and a pair's answers."""

from collections.abc import Mapping
from typing import Any

from annotation.errors import CasebenchError
from annotation.factors import Factor
from annotation.importing.options import ImportOptions
from annotation.importing.task_changes import Values
from annotation.models import Study
from annotation.quality.default_checks import QUESTIONS
from annotation.reading.basics.records import Dataset
from annotation.reading.datasets.ratings import answer_order
from annotation.studies import pairs
from annotation.studies.factor_rules import has_slots
from annotation.text.words import count, quote


def factor_settings(study: Study, tasks: Mapping[str, Values], dataset: Dataset) -> dict[str, Any]:
    """List the levels that `tasks` have. What the study or an export says of them is kept."""
    named = next((task.levels for task in dataset.tasks if task.levels), {})
    if not named:
        is_left_over = study.factors and not any(task["levels"] for task in tasks.values())
        return {"factors": [], "interactions": []} if is_left_over and not has_slots(study) else {}
    if has_slots(study):
        raise CasebenchError(
            "The study makes its vignettes from texts with slots, so a file cannot give levels. "
            "Clear those texts, or leave the factors' columns out."
        )
    for key, task in tasks.items():
        if odd := sorted(task["levels"].keys() ^ named.keys()):
            raise CasebenchError(
                f"Only some tasks have a level of {quote(odd[0])}, as “{key}” shows. Give every "
                "task a level of each factor, or replace the study's tasks."
            )
    known = {each["name"]: each for each in [*dataset.factors, *study.factors]}
    factors = [_factor(name, tasks, known.get(name)) for name in named]
    settings = {"factors": factors, "interactions": study.interactions or dataset.interactions}
    return {name: value for name, value in settings.items() if value != getattr(study, name)}


def _factor(name: str, tasks: Mapping[str, Values], known: Factor | None) -> Factor:
    found = {task["levels"][name] for task in tasks.values()}
    wordings = {level["name"]: level["wording"] for level in known["levels"]} if known else {}
    names = [each for each in wordings if each in found]
    # Words are sorted as the statistics sort them, so that both choose the same reference.
    names += sorted(found - wordings.keys(), key=lambda each: (answer_order(each)[:2], each))
    return {
        "name": name,
        "levels": [{"name": each, "wording": wordings.get(each, "")} for each in names],
        "reference": known["reference"] if known and known["reference"] in found else names[0],
    }


def pair_settings(
    study: Study, tasks: Mapping[str, Values], dataset: Dataset, options: ImportOptions
) -> dict[str, Any] | None:
    """Return None unless the tasks are pairs."""
    if not dataset.has_pairs and not (dataset.ratings and study.has_pairs):
        return None
    places = {task.key: task.where for task in dataset.tasks}
    for key, task in tasks.items():
        if not (task["response"] and task["response_b"]):
            raise CasebenchError(
                f"The task at {places[key]} lacks a response, and a pair needs both response_a and "
                "response_b. Fill it in, or remove the row."
                if key in places
                else f"The study's task “{key}” is no pair. Replace its tasks, or use a new study."
            )
    if options.scale or options.positive_answers not in (None, [], ["a"]):
        raise CasebenchError("The answers to a pair are a, b and tie: no scale, and a is positive.")
    if not study.has_pairs and study.state != Study.State.DRAFT:
        raise CasebenchError(f"“{study.slug}” has ratings of tasks that are no pairs.")
    settings = pairs.pair_settings(study)
    # `suit_defaults` words only the studies that collect their own ratings.
    if dataset.ratings and not study.has_pairs and study.question in QUESTIONS.values():
        settings["question"] = QUESTIONS["pairs"]
    return settings


def describe_factors(factors: list[Factor]) -> str:
    named = (
        f"{each['name']} ({count(len(each['levels']), 'level')}, against "
        f"{quote(each['reference'])})"
        for each in factors
    )
    return f"The factors are {', '.join(named)}."
