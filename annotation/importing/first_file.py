"""Let a new study's first file settle what kind of study it is, whatever goal was chosen."""

from typing import Any

from annotation.models import Study
from annotation.quality.default_checks import QUESTIONS
from annotation.reading.basics.records import Dataset
from annotation.studies.starting import goal_settings

Goal = Study.Goal

MISSING = {
    Goal.CONTEXT: "To compare contexts, a file needs each query in two conditions or more: a row "
    "for each, with a “condition” and a “context” column, or a column for each.",
    Goal.PAIRS: "To compare responses, choose “Response of the model it names” above each model’s "
    "column.",
}
INSTEAD = {
    Goal.CONTEXT: "The study will compare this file’s conditions instead.",
    Goal.FACTORS: "This file has factors, so the study will measure the effect of each.",
    Goal.PAIRS: "This file has pairs of responses, so the study will find which is preferred.",
    Goal.LABELS: "With this file, the study will give a label for each task and no comparison.",
}
NO_FACTORS = (
    "No column is read as a factor. If some are factors, choose “Factor of a vignette” above "
    "each. Otherwise, import the queries and then write the vignettes in the settings."
)
UNPAIRED = "The responses are put in pairs on the next page."


def first_file_settings(
    study: Study, dataset: Dataset, *, keeps_ratings: bool
) -> tuple[dict[str, Any], list[str]]:
    """Return the settings that change, and what to tell the researcher about the difference."""
    goal, notes = _goal_with(Goal(study.goal), dataset)
    if study.factors and notes == [NO_FACTORS]:
        # Its vignettes are written already, and these are their queries.
        notes = []
    before, after = goal_settings(study.goal), {} if keeps_ratings else goal_settings(goal)
    plain = Study()
    changes = {
        name: after.get(name, getattr(plain, name))
        for name in before.keys() | after.keys()
        # An edited size stays. A pair's answers fit no other kind of study, however they read.
        if name != "ratings_per_task" or study.ratings_per_task == before.get(name)
    }
    if keeps_ratings:
        if study.question in QUESTIONS.values():
            changes["question"] = QUESTIONS["pairs" if dataset.has_pairs else "queries"]
        return changes | {"goal": goal.value, "origin": Study.Origin.IMPORTED.value}, notes
    return (changes | {"goal": goal.value} if goal != study.goal else {}), notes


def _goal_with(chosen: Study.Goal, dataset: Dataset) -> tuple[Study.Goal, list[str]]:
    found = Goal.CONTEXT if len(dataset.conditions) > 1 else Goal.LABELS
    if dataset.has_pairs:
        found = Goal.PAIRS
    elif any(task.levels for task in dataset.tasks):
        found = Goal.FACTORS
    # Any tasks can be labelled, and any labels can check a judge.
    if chosen in (found, Goal.LABELS, Goal.JUDGE):
        return chosen, []
    if chosen == Goal.CONTEXT and len(dataset.conditions) > 1:
        return chosen, []
    if not dataset.ratings and not dataset.has_pairs:
        if chosen == Goal.FACTORS:
            return chosen, [NO_FACTORS]
        if chosen == Goal.PAIRS and len({task.model for task in dataset.tasks} - {""}) > 1:
            return chosen, [UNPAIRED]
    return found, [f"{MISSING.get(chosen, '')} {INSTEAD[found]}".strip()]
