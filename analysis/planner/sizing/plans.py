"""Size and price a study for a test of its own, and give a draft that size."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import asdict, fields
from typing import Any

from analysis.planner.fitting import PLAN_AGAIN, TOLERANCE, check_answers
from analysis.planner.from_study import settled_by
from analysis.planner.inputs import PlanInputs
from analysis.planner.sizing.conditions import pair_sizes, worker_group_sizes
from analysis.planner.sizing.factors import factor_sizes, vignette_settings
from analysis.planner.stored import PlanResult, pilot_cautions
from analysis.planner.wording import money
from analysis.presentation.numbers import percent
from analysis.stats import StatsError, planning
from analysis.stats.planning.checks import TooSmallError
from analysis.stats.planning.costs import cost_of_workers
from annotation.collection.assignment import batch_size
from annotation.collection.designs import design_problem
from annotation.errors import CasebenchError
from annotation.models import Study
from annotation.studies.editing import apply_changes

Values = dict[str, Any]
# This returns the plan at a `curve_point`, or with None the smallest that has the power.
Sizes = Callable[[int | None], Values]

MAX_BUDGET = 1e9
SIZES: dict[str, Callable[[PlanInputs, planning.Variance, Study | None], Sizes]] = {
    "factors": factor_sizes,
    "pairs": pair_sizes,
    "worker-groups": worker_group_sizes,
}


def check_budget(budget: float | None) -> None:
    if budget is not None and not 0 < budget <= MAX_BUDGET:
        raise StatsError(f"budget must be above 0 and at most {MAX_BUDGET:,.0f}, not {budget}.")


def size_study(inputs: PlanInputs, variance: planning.Variance, study: Study | None) -> Values:
    """Return the smallest study that has the power, or else the largest within the budget."""
    names = [field.name for field in fields(planning.Prices) if inputs.takes(field.name)]
    prices = planning.Prices(**{name: getattr(inputs, name) for name in names})
    budget, sizes = inputs.budget, SIZES[inputs.method](inputs, variance, study)
    check_budget(budget)

    def priced(size: int | None) -> Values:
        plan = sizes(size)
        pages = plan["tasks_per_worker"] + (plan["warm_up_tasks"] or 0)
        cost = cost_of_workers(prices, plan["workers"], pages)
        notes = [*cost.notes, *plan["notes"]]
        return plan | {"cost": asdict(cost), "notes": notes, "variance": asdict(variance)}

    plan = priced(None)
    if budget is None or plan["cost"]["total"] <= budget:
        return plan
    needed = f"{inputs.power:.0%} power would cost {money(inputs, plan['cost']['total'])}"

    def total(size: int) -> float:
        try:
            return float(priced(size)["cost"]["total"])
        except StatsError:
            # Only a size that is too small to be tested is refused.
            return 0

    step = plan.get("step", 1)
    smaller = range(step, plan["curve_point"], step)
    affordable = smaller[: bisect_right(smaller, budget, key=total)]
    if not affordable or not total(affordable[-1]):
        raise TooSmallError(f"The budget buys no study that can be tested, and {needed}.")
    plan = priced(affordable[-1])
    return plan | {"notes": [f"This is what the budget buys: {needed}.", *plan["notes"]]}


def apply_size(inputs: PlanInputs, result: PlanResult, study: Study) -> list[str]:
    """Set the study's size, or refuse a plan that comes out otherwise on its own tasks.

    Return what its protocol should add. The caller holds the lock, and a refusal undoes it all.
    """
    if not study.tasks.exists():
        raise CasebenchError(f"“{study.slug}” has no tasks yet. Add them, and then plan.")
    settled = settled_by(study, inputs.method)
    if inputs.method == "worker-groups":
        check_answers(result.variance, study)
    elif settled.get("span") != inputs.span:
        raise CasebenchError(f"The plan is for other answers than the study's. {PLAN_AGAIN}")
    own = PlanInputs.read(inputs.method, inputs.as_json() | settled | {"groups": None})
    try:
        real = PlanResult.read(
            size_study(own, planning.Variance(**result.variance), study) | {"headline": ""}
        )
    except StatsError as error:
        raise CasebenchError(f"The plan does not fit “{study.slug}”. {error}") from None
    if _size(real) != _size(result) or real.power < result.power - TOLERANCE:
        raise CasebenchError(
            f"The plan is for {_summary(result)}, but “{study.slug}” calls for {_summary(real)}. "
            f"{PLAN_AGAIN}"
        )
    changes = {
        "ratings_per_task": result.ratings_per_task,
        "tasks_per_worker": result.tasks_per_worker,
        "design": result.design,
        "warm_up_tasks": result.warm_up_tasks,
        "alpha": inputs.alpha,
        "attrition_percent": inputs.attrition_percent,
        "query_counts": {},
        "stop_when_settled": None,
    }
    if inputs.method == "factors":
        apply_changes(study, changes | vignette_settings(study, result.vignettes))
    else:
        apply_changes(study, changes | {"comparisons": inputs.comparisons})
    if problem := design_problem(study):
        raise CasebenchError(f"The plan does not fit “{study.slug}”. {problem}")
    if (batch := batch_size(study)) < result.tasks_per_worker:
        raise CasebenchError(
            f"The plan gives each worker {result.tasks_per_worker} tasks, but “{study.slug}” can "
            f"fill batches of at most {batch}. Plan again with that many tasks per worker."
        )
    return pilot_cautions(inputs, result)


def _size(plan: PlanResult) -> tuple[object, ...]:
    return (
        *(plan.design, plan.warm_up_tasks, plan.tasks_per_worker, plan.workers),
        *(plan.vignettes, plan.ratings_per_task, plan.ratings, plan.tests),
    )


def _summary(plan: PlanResult) -> str:
    return f"{plan.ratings:,} ratings by {plan.workers:,} workers, with {percent(plan.power)} power"
