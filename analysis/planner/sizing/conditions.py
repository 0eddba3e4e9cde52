"""The ratings per task for a study of pairs, or for a difference between groups of workers."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet

from analysis.planner.fitting import Layout
from analysis.planner.from_study import plannable_tasks, with_design
from analysis.planner.inputs import PlanInputs
from analysis.stats import StatsError, planning
from analysis.stats.planning.checks import (
    MAX_CONDITIONS,
    MAX_RATINGS_PER_TASK,
    TooSmallError,
    whole_number,
)
from analysis.stats.planning.dealing import WARM_UP, read_dealing
from annotation.collection.warm_up import draw_warm_up_queries, kept_from_rating, warm_up_size
from annotation.models import Study, Task

Values = dict[str, Any]


def pair_sizes(
    inputs: PlanInputs, variance: planning.Variance, study: Study | None
) -> Callable[[int | None], Values]:
    shared, tasks = _arguments(inputs, study)
    made = _made_pairs(Layout(study, tasks), tasks) if study and tasks is not None else None

    def at(per_task: int | None) -> Values:
        plan = planning.plan_pairs(
            **shared,
            ratings_per_task=per_task,
            variance=variance,
            models=inputs.models,
            against_baseline=inputs.against_baseline,
            made=made,
        )
        # An even number of ratings shows every task equally often in each order.
        own = {"tests": shared["tests"] * plan.model_pairs, "step": 2}
        return _result(asdict(plan), shared) | own

    return at


def worker_group_sizes(
    inputs: PlanInputs, variance: planning.Variance, study: Study | None
) -> Callable[[int | None], Values]:
    try:
        shares = [float(part) for part in inputs.shares.replace(",", " ").split()]
    except ValueError:
        raise StatsError("Write the shares as numbers from 0 to 1, such as 0.3, 0.7.") from None
    if inputs.conditions == 1:
        raise StatsError("An effect of context needs two conditions or more.")
    (shared, tasks), notes = _arguments(inputs, study), []
    least = whole_number(
        "min_ratings_per_task", inputs.min_ratings_per_task, 2, MAX_RATINGS_PER_TASK
    )
    # The analysis corrects over each planned attribute's comparisons and its test of strictness.
    tests = (shared["tests"] + 1) * (len(study.planned_groups) or 1 if study else 1)
    if study:
        if not study.planned_groups:
            notes.append(
                "The study names no groups of workers to compare, so the test would be "
                "exploratory, with less power. Name them in its settings, under Analysis."
            )
        layout = Layout(study, tasks)
        if any(each != layout.most_tasks for each in layout.tasks.values()):
            notes.append("This power holds only for conditions that have every task.")

    def at(per_task: int | None) -> Values:
        if per_task is not None and per_task < least:
            raise StatsError(f"A task is to have {least} ratings or more.")
        plan = planning.plan_worker_groups(
            **shared,
            other_tests=tests - shared["tests"],
            shares=shares,
            ratings_per_task=per_task,
            variance=variance,
        )
        if plan.ratings_per_task < least:
            return at(least)
        return _result(asdict(plan), shared) | {"tests": tests, "notes": [*plan.notes, *notes]}

    return at


def _arguments(inputs: PlanInputs, study: Study | None) -> tuple[Values, QuerySet[Task] | None]:
    """Return what both plans take, and the tasks to be rated if the study has any."""
    names = "difference queries groups conditions tasks_per_worker power alpha design warm_up_tasks"
    shared = {name: getattr(inputs, name) for name in names.split()}
    whole_number("conditions", inputs.conditions, 1, MAX_CONDITIONS)
    shared["tests"], design = inputs.comparisons_made, shared["design"]
    if study and design == WARM_UP and inputs.warm_up_tasks is None:
        shared["warm_up_tasks"] = warm_up_size(with_design(study, design))
    length = read_dealing(design, shared["warm_up_tasks"], inputs.conditions).warm_up
    shared["warm_up_tasks"] = length or None
    if not (study and plannable_tasks(study).exists()):
        return shared, None
    if inputs.groups is not None:
        raise StatsError(
            f"Leave out the groups: a plan for “{study.slug}” takes them from its queries."
        )
    tasks = plannable_tasks(study, design)
    if length and not study.queries.filter(is_warm_up=True).exists():
        drawn = draw_warm_up_queries(study, length)
        tasks = tasks.exclude(kept_from_rating(with_design(study, design), drawn))
    layout = Layout(study, tasks)
    if len(layout.group) < 2:
        raise TooSmallError("The test needs two queries or more, besides any for a warm-up.")
    shared |= {"queries": len(layout.group), "groups": layout.groups(layout.most_tasks)}
    return shared, tasks


def _made_pairs(layout: Layout, tasks: QuerySet[Task]) -> planning.MadePairs:
    found: dict[tuple[str, ...], dict[str, Counter[str]]] = defaultdict(
        lambda: defaultdict(Counter)
    )
    rows = tasks.values_list(
        "query__key", "condition__name", "response__model", "response_b__model"
    )
    for key, condition, *models in rows:
        found[tuple(sorted(model or "" for model in models))][condition][key] += 1
    everywhere = {}
    for pair, by_condition in found.items():
        everywhere[pair] = Counter(layout.most_tasks)
        for condition in layout.tasks:
            everywhere[pair] &= by_condition[condition]
    pair = min(sorted(found), key=lambda pair: len(everywhere[pair]))
    if len(everywhere[pair]) < 2:
        named = " and ".join(f"“{model}”" for model in pair) if all(pair) else "The responses"
        raise TooSmallError(
            f"{named} are paired on fewer than two queries in every condition, so their win rate "
            "cannot be tested. Add such pairs, or plan for labels instead."
        )
    return planning.MadePairs(
        len(found), layout.groups(layout.most_tasks), layout.groups(everywhere[pair])
    )


def _result(plan: Values, shared: Values) -> Values:
    kept = {name: shared[name] for name in ("queries", "design", "warm_up_tasks", "tests")}
    return plan | kept | {"curve_point": plan["ratings_per_task"]}
