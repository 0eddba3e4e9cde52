"""Whether a plan describes the study that it is applied to."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import Sum

from analysis.models import Plan
from analysis.planner.inputs import INPUTS
from analysis.planner.methods import METHODS
from annotation.errors import CasebenchError
from annotation.models import Study
from annotation.services.assignment import largest_batch, planned_targets
from annotation.services.batches import batch_size


def inputs_from(study: Study) -> dict[str, Any]:
    """What the study already says, in place of the planner's defaults."""
    known: dict[str, Any] = {"alpha": study.alpha, "comparisons": study.comparisons}
    if queries := study.queries.exclude(category__in=study.withheld_categories).count():
        batch = largest_batch(study)
        known |= {
            "queries": queries,
            "max_queries": queries,
            # The analysis corrects its tests of single queries over all of them.
            "tests": queries,
            "conditions": max(study.conditions.count(), 2),
            "tasks_per_worker": batch_size(study),
            "max_tasks_per_worker": min(INPUTS["max_tasks_per_worker"].default, batch),
        }
    return known


def check_fit(plan: Plan, study: Study) -> list[str]:
    """Refuse a plan whose workers or cost would be wrong, and return any lesser differences.

    The study already has the plan's settings, in a transaction that a refusal undoes.
    """
    conditions = study.conditions.count()
    listed = plan.result.get({"kruskal": "rates", "counts": "conditions"}.get(plan.method))
    planned = len(listed) if listed else plan.inputs.get("conditions")
    if conditions and planned not in (None, conditions):
        raise CasebenchError(
            f"The plan is for {planned} conditions, but “{study.slug}” has {conditions}."
        )
    is_headline = METHODS[plan.method].sizes_headline_test
    differences = _headline_differences if is_headline else _query_differences
    return [*differences(plan, study), *pilot_cautions(plan)]


def pilot_cautions(plan: Plan) -> list[str]:
    """A plan keeps what its pilot showed at the time. A pilot that is gone contradicts nothing."""
    pilot = Study.objects.filter(slug=plan.inputs.get("pilot") or "").first()
    if pilot is None or pilot.data_version == plan.result.get("pilot_version"):
        return []
    return [
        "The plan is out of date: its pilot's ratings or settings have changed since it was made."
    ]


def check_answers(variance: Mapping[str, Any], study: Study) -> None:
    """Refuse a variance that was measured on another kind of answer than the study's."""
    if study.is_graded:
        points = [float(value) for value in study.sure_values]
        fits = variance["rate"] is None and variance["span"] <= points[-1] - points[0]
    else:
        # With some answers counted as half, a pilot looks like a scale from 0 to 1.
        has_halves = bool(study.unsure_answer) and study.unsure_rule == Study.UnsureRule.HALF
        fits = variance["rate"] is not None or (has_halves and variance["span"] <= 1)
    if not fits:
        raise CasebenchError(
            "The plan's variance is for another kind of answer than the study's. "
            "For a graded scale, plan from a pilot on that scale."
        )


def _ratings(study: Study) -> int:
    return int(planned_targets(study).aggregate(total=Sum("planned", default=0))["total"])


def _headline_differences(plan: Plan, study: Study) -> Iterator[str]:
    result, ratings = plan.result, _ratings(study)
    planned = result["queries"] * result["ratings_per_task"] * plan.inputs["conditions"]
    if ratings > planned:
        raise CasebenchError(
            f"The plan is for {planned:,} ratings, but “{study.slug}” would take {ratings:,}, "
            "because its queries have several responses. Plan with each response counted as a "
            "query, and put the numbers in the study's settings."
        )
    if (batch := largest_batch(study)) < result["tasks_per_worker"]:
        raise CasebenchError(
            f"The plan gives each worker {result['tasks_per_worker']} tasks, but “{study.slug}” "
            f"has only {batch} for one worker, who sees no query or group twice. Plan again with "
            f"at most {batch}."
        )
    if ratings < planned:
        yield (
            f"Some queries lack a condition, so the study has {ratings:,} of these {planned:,} "
            "ratings, and less power."
        )
    if study.queries.exclude(group="").exists():
        yield (
            "The test will be clustered by query group, which the plan does not model: its power "
            "is lower if the effect differs between groups."
        )


def _query_differences(plan: Plan, study: Study) -> Iterator[str]:
    queries = planned_targets(study).values("query").distinct().count()
    if plan.inputs.get("tests", queries) < queries:
        yield (
            f"This power holds for {plan.inputs['tests']:,} of the study's {queries:,} queries, "
            "chosen in advance. The analysis corrects over all of them, and has less."
        )
    if plan.method == "counts" and (ratings := _ratings(study)) != plan.result["ratings"]:
        yield (
            f"The study's tasks are not the pilot's, so it takes {ratings:,} ratings and not "
            f"{plan.result['ratings']:,}. A query that the pilot lacks gets "
            f"{study.ratings_per_task} in each condition."
        )
