"""Size and price a study that tests nothing: labels, a check of a model judge, or a pilot."""

import math
from bisect import bisect_left
from dataclasses import asdict, fields
from typing import Any

from django.db.models import Value
from scipy import special

from analysis.planner.fitting import PLAN_AGAIN, Layout
from analysis.planner.from_study import plannable_tasks, span_of, with_design
from analysis.planner.inputs import PlanInputs
from analysis.planner.sizing.plans import check_budget
from analysis.planner.stored import PlanResult
from analysis.planner.wording import Figures, Values, cost_in_words, money
from analysis.presentation.numbers import percent
from analysis.stats import StatsError, planning
from analysis.stats.comparison import FEW_WORKERS
from analysis.stats.intervals import wilson_bounds
from analysis.stats.planning.checks import MAX_QUERIES, TooSmallError, whole_number
from analysis.stats.planning.costs import cost_of_workers
from annotation import limits
from annotation.collection import assignment, spread
from annotation.collection.offers import by_arm, offers_of, workers_for
from annotation.errors import CasebenchError
from annotation.models import Study
from annotation.models.settings import USUAL_BATCH
from annotation.studies.editing import apply_changes
from annotation.text.words import count

# The interval around a judge's agreement with the labels is planned for at this agreement.
JUDGE_AGREEMENT = 0.8
PILOT_QUERIES = 20
PILOT_RATINGS = 5


def plan_labelling(inputs: PlanInputs, study: Study | None) -> dict[str, Any]:
    """Return the plan. It gives up ratings per task, and never queries, to keep within a budget."""
    names = [field.name for field in fields(planning.Prices) if inputs.takes(field.name)]
    prices = planning.Prices(**{name: getattr(inputs, name) for name in names})
    check_budget(inputs.budget)
    layout = Layout(study) if study and plannable_tasks(study).exists() else None
    available = whole_number(
        "queries", len(layout.group) if layout else inputs.queries, 1, MAX_QUERIES
    )
    queries = min(available, _queries_wanted(inputs))
    left_out = layout.left_out(queries) if layout else []
    if inputs.method == "pilot":
        result: dict[str, Any] = {}
        counts = range(PILOT_RATINGS, 1, -1)
    else:
        majority = planning.plan_majority(rate=inputs.agreement, chance=inputs.chance)
        result = {"curve": majority.curve}
        counts = range(majority.ratings_per_task, 0, -2)

    def priced(per_task: int) -> dict[str, Any]:
        size = _size(inputs, layout, queries, left_out, per_task)
        cost = cost_of_workers(prices, size["workers"], size["tasks_per_worker"])
        return size | {"cost": asdict(cost), "notes": list(cost.notes)}

    budget = inputs.budget or math.inf
    first = 0
    if inputs.budget:
        first = bisect_left(counts, True, key=lambda n: priced(n)["cost"]["total"] <= budget)
    per_task = counts[min(first, len(counts) - 1)]
    result |= priced(per_task)
    if first == len(counts):
        least = money(inputs, result["cost"]["total"])
        raise TooSmallError(f"With {count(per_task, 'rating')} for each task, this costs {least}.")
    if inputs.method != "pilot":
        agreed = max(inputs.agreement, 1 - inputs.agreement)
        result["chance"] = float(special.bdtrc(per_task // 2, per_task, agreed))
    if inputs.method == "judge":
        # Variants of one query are no independent evidence about a judge.
        kept = dict.fromkeys(layout.group.keys() - set(left_out), 1) if layout else None
        units = int(layout.groups(kept).sample(queries).number) if layout and kept else queries
        low, high = wilson_bounds(JUDGE_AGREEMENT * units, units, confidence=0.95)
        result |= {"precision": float(high - low) / 2, "queries_needed": _queries_wanted(inputs)}
    if study and inputs.method != "pilot" and span_of(study):
        result["notes"].append("On a scale, this is the chance of being on the right side of it.")
    return result | {"queries": queries}


def _queries_wanted(inputs: PlanInputs) -> int:
    if inputs.method != "judge":
        return PILOT_QUERIES if inputs.method == "pilot" else MAX_QUERIES
    if not 0.005 <= inputs.precision < 0.5:
        raise StatsError("precision must be from 0.5 to under 50 percentage points (0.05 for 5).")
    return planning.plan_interval(width=2 * inputs.precision, rate=JUDGE_AGREEMENT).ratings_per_task


def _size(
    inputs: PlanInputs, layout: Layout | None, queries: int, left_out: list[str], per_task: int
) -> dict[str, int]:
    """Count a study's workers as its own assignment does, so that the two cannot disagree."""
    batch = USUAL_BATCH if inputs.tasks_per_worker is None else inputs.tasks_per_worker
    batch = whole_number("tasks_per_worker", batch, 1, limits.TASKS_PER_WORKER.most)
    if layout is None:
        arms, tasks, batch = [], queries, min(batch, queries)
    else:
        study = with_design(layout.study, "between")
        rated = plannable_tasks(study).exclude(query__key__in=left_out)
        offers = offers_of(study, rated, Value(per_task))
        arms, tasks = list(by_arm(study, offers).values()), len(offers)
        batch = min(batch, *map(spread.largest_batch, arms))
    if inputs.tasks_per_worker is None and per_task < FEW_WORKERS:
        fewest = min(map(len, arms), default=tasks) * per_task
        batch = max(1, min(batch, fewest // FEW_WORKERS))
    workers: int = sum(workers_for(arm, batch=batch) for arm in arms)
    return {
        "tasks": tasks,
        "ratings_per_task": per_task,
        "ratings": tasks * per_task,
        "tasks_per_worker": batch,
        "workers": workers or math.ceil(tasks * per_task / batch),
    }


def labelling_in_words(inputs: PlanInputs, result: Values) -> tuple[Figures, str]:
    costs, pay = cost_in_words(inputs, result["cost"])
    figures = [
        ("Queries", f"{result['queries']:,}"),
        ("Ratings per task", f"{result['ratings_per_task']:,}, or {result['ratings']:,} in all"),
        ("Tasks per worker", f"{result['tasks_per_worker']:,}"),
        ("Workers whose ratings count", f"{result['workers']:,}"),
    ]
    aim = "This is a pilot, which is not sized for any test."
    if "chance" in result:
        figures.insert(0, ("Chance of a right majority", percent(result["chance"])))
        aim = (
            f"Where a share of {inputs.agreement:g} of all workers would give one of two answers, "
            f"the majority of that many agrees with most workers with a chance of "
            f"{percent(result['chance'])}."
        )
    if "precision" in result:
        aim += (
            f" If a model judge agrees with {JUDGE_AGREEMENT:.0%} of the labels, the 95% Wilson "
            f"interval around that is {200 * result['precision']:.1f} percentage points wide."
        )
    return figures + costs, (
        f"Each of {count(result['tasks'], 'task')} will get "
        f"{count(result['ratings_per_task'], 'rating')}, from {count(result['workers'], 'worker')} "
        f"who rate {count(result['tasks_per_worker'], 'task')} each. {aim} {pay}"
    )


def apply_labelling(inputs: PlanInputs, result: PlanResult, study: Study) -> list[str]:
    """Set the study's size, or refuse a plan that comes out otherwise on its own tasks."""
    if not plannable_tasks(study).exists():
        raise CasebenchError(f"“{study.slug}” has no tasks yet. Add them, and then plan.")
    try:
        real = plan_labelling(inputs, study)
    except StatsError as error:
        raise CasebenchError(f"The plan does not fit “{study.slug}”. {error}") from None
    sizes = ("queries", "ratings", "workers", "tasks_per_worker")
    if any(real[name] != getattr(result, name) for name in sizes):
        raise CasebenchError(
            f"The plan is for {result.ratings:,} ratings by {result.workers:,} workers, but "
            f"“{study.slug}” calls for {real['ratings']:,} by {real['workers']:,}. {PLAN_AGAIN}"
        )
    changes = {
        "ratings_per_task": result.ratings_per_task,
        "tasks_per_worker": result.tasks_per_worker,
        "design": Study.Design.BETWEEN,
        "warm_up_tasks": None,
        "attrition_percent": inputs.attrition_percent,
        "query_counts": dict.fromkeys(Layout(study).left_out(result.queries), 0),
        "stop_when_settled": None,
    }
    apply_changes(study, changes)
    if (batch := assignment.batch_size(study)) < result.tasks_per_worker:
        raise CasebenchError(
            f"The plan gives each worker {result.tasks_per_worker} tasks, but “{study.slug}” can "
            f"fill batches of at most {batch}. Plan again with that many tasks per worker."
        )
    return []
