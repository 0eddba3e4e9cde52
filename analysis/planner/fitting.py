"""Fit a plan to a study's own queries and settings. This loads SciPy, like `compute`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from random import Random
from typing import Any

from django.db.models import Count, QuerySet, Sum

from analysis.planner.from_study import plannable_tasks, span_of, with_design
from analysis.planner.inputs import PlanInputs
from analysis.planner.stored import PlanResult, pilot_cautions
from analysis.presentation.numbers import percent
from analysis.results.frames import how_responses_compare, task_frame
from analysis.stats import StatsError, planning
from annotation.collection.assignment import largest_batch, planned_targets, planned_tasks
from annotation.collection.designs import design_problem
from annotation.collection.warm_up import draw_warm_up_queries, kept_from_rating
from annotation.errors import CasebenchError
from annotation.models import Study, Task
from annotation.records.protocols import planned_comparisons
from annotation.text.words import count

# A smaller loss of power than this is within the error of the formula.
TOLERANCE = 0.01
PLAN_AGAIN = "Plan again for this study: under Plan, with --apply, or with `study` in the API."


class Layout:
    """A study's queries as the headline test will see them.

    `group` gives each query's group, and `tasks` its number of tasks in each condition, both by the
    query's key.
    """

    def __init__(self, study: Study, tasks: QuerySet[Task] | None = None) -> None:
        """Read these tasks, or by default all that a new plan could give to workers."""
        if tasks is None:
            tasks = plannable_tasks(study)
        rows = tasks.order_by().values_list("query__key", "query__group", "condition__name")
        self.study = study
        self.group: dict[str, str] = {}
        self.tasks: dict[str, dict[str, int]] = {}
        for key, group, condition, number in rows.annotate(Count("pk")):
            self.group[key] = group
            self.tasks.setdefault(condition, {})[key] = number
        # Each query's tasks in the condition where it has most.
        self.most_tasks = {
            key: max(each.get(key, 0) for each in self.tasks.values()) for key in self.group
        }
        self.pooled = (
            max(self.most_tasks.values(), default=0) > 1
            and how_responses_compare(task_frame(study).reset_index()) == "pooled"
        )

    def shared_tasks(self, first: str, second: str) -> dict[str, int]:
        """Return the queries that two conditions share, each with its smaller number of tasks."""
        ours, theirs = (self.tasks.get(name, {}) for name in (first, second))
        return {key: min(tasks, theirs[key]) for key, tasks in ours.items() if key in theirs}

    def groups(self, tasks: Mapping[str, int]) -> planning.Groups:
        return planning.Groups.of(
            [_size(keys, tasks) for keys in self._split_by_group(tasks)],
            one_query_per_group=self.study.one_query_per_group,
            pooled=self.pooled,
        )

    def left_out(self, wanted: int) -> list[str]:
        """Return the queries that are not in a random sample of `wanted`.

        The sample has the sizes of groups that the plan was worked out for. Within that, it draws
        from each category in proportion.
        """
        if len(self.group) < wanted:
            raise CasebenchError(
                f"The plan needs {wanted:,} queries, but “{self.study.slug}” has "
                f"{len(self.group):,} for workers. Upload more, or plan again with fewer."
            )
        tasks, by_size = self.most_tasks, defaultdict(list)
        for keys in self._split_by_group(self._in_random_order()):
            by_size[_size(keys, tasks)].append(keys)
        groups, kept = self.groups(tasks), set[str]()
        by_plan = groups.queries_taken(wanted)
        for (queries, total, _), taken in zip(groups.sizes, by_plan, strict=True):
            for keys, number in zip(by_size[queries, total], taken, strict=False):
                kept.update(keys[:number])
        return [key for key in self.group if key not in kept]

    def _split_by_group(self, keys: Iterable[str]) -> list[list[str]]:
        members = defaultdict(list)
        for key in keys:
            # A query without a group stands alone, even if a group has the same name as its key.
            members[("group", self.group[key]) if self.group[key] else ("query", key)].append(key)
        return list(members.values())

    def _in_random_order(self) -> list[str]:
        """Shuffle the queries so that any first few have the categories in proportion."""
        rng = Random(self.study.entry_key)
        by_category = defaultdict(list)
        for key, category in self.study.queries.order_by("pk").values_list("key", "category"):
            if key in self.group:
                by_category[category].append(key)
        rank: dict[str, float] = {}
        for keys in by_category.values():
            rng.shuffle(keys)
            rank |= {key: (index + rng.random()) / len(keys) for index, key in enumerate(keys)}
        return sorted(rank, key=rank.__getitem__)


def _size(keys: list[str], tasks: Mapping[str, int]) -> tuple[int, int]:
    return len(keys), sum(tasks[key] for key in keys)


def headline_arguments(inputs: PlanInputs, result: PlanResult) -> dict[str, Any]:
    """Return what the statistics need to work out a plan again, apart from its queries."""
    return {
        "difference": result.difference,
        "ratings_per_task": result.ratings_per_task,
        "tasks_per_worker": result.tasks_per_worker,
        "variance": planning.Variance(**result.variance),
        "alpha": inputs.alpha,
        "tests": result.tests,
        "conditions": inputs.conditions,
        "design": result.design,
        "warm_up_tasks": result.warm_up_tasks,
        "equivalence": result.equivalence,
    }


def planned_settings(inputs: PlanInputs, result: PlanResult, study: Study) -> dict[str, Any]:
    """Return the changes that applying the plan makes to the study's settings."""
    changes: dict[str, Any] = {
        "ratings_per_task": result.ratings_per_task,
        "query_counts": {},
        "stop_when_settled": inputs.stop_when_settled,
        "alpha": inputs.alpha if inputs.takes("alpha") else study.alpha,
    }
    if inputs.sizes_headline_test:
        check_answers(result.variance, study)
        changes["comparisons"] = inputs.comparisons
        changes["tasks_per_worker"] = result.tasks_per_worker
        changes |= {"design": result.design, "warm_up_tasks": result.warm_up_tasks}
        changes["query_counts"] = dict.fromkeys(_left_out(result, study), 0)
        if result.equivalence:
            changes["margin"] = result.difference
    if inputs.takes("attrition"):
        changes["attrition_percent"] = inputs.attrition_percent
    if result.counts:
        counts = {row["query"]: row["ratings_per_task"] for row in result.counts}
        if counts.keys().isdisjoint(study.queries.values_list("key", flat=True)):
            raise CasebenchError(f"“{study.slug}” has none of the pilot's query ids.")
        changes |= {"query_counts": counts, "ratings_per_task": max(counts.values())}
    return changes


def _left_out(result: PlanResult, study: Study) -> list[str]:
    """Return the queries that the plan does not have rated. Opening draws a warm-up from those."""
    tasks = plannable_tasks(study, result.design)
    layout = Layout(study, tasks)
    if not result.warm_up_tasks or study.queries.filter(is_warm_up=True).exists():
        return layout.left_out(result.queries)
    # The draw prefers queries that are left out, so an earlier plan's must not count.
    study.queries.update(ratings_per_task=None)
    drawn = draw_warm_up_queries(study, result.warm_up_tasks)
    rated = Layout(study, tasks.exclude(kept_from_rating(with_design(study, result.design), drawn)))
    if len(rated.group) < result.queries:
        raise CasebenchError(
            f"The plan rates {result.queries:,} queries, but its warm-up of {result.warm_up_tasks} "
            f"leaves “{study.slug}” with {len(rated.group):,}. {PLAN_AGAIN}"
        )
    spare = rated.left_out(result.queries)
    return [*spare, *layout.group.keys() - rated.group.keys()] if spare else []


def check_answers(variance: Mapping[str, Any], study: Study) -> None:
    """Refuse a variance that was measured on another kind of answer than the study's."""
    if span := span_of(study):
        # A pilot may have left the ends of the scale unused. The preset is made for one range.
        is_preset = variance.get("source") == planning.vignette_variance().source
        least = span if is_preset else 0
        fits = variance["rate"] is None and least <= variance["span"] <= span
    else:
        # With some answers counted as half, a pilot looks like a scale from 0 to 1.
        has_halves = bool(study.unsure_answer) and study.unsure_rule == Study.UnsureRule.HALF
        fits = variance["rate"] is not None or (has_halves and variance["span"] <= 1)
    if not fits:
        raise CasebenchError(
            "The plan's variance is for another kind of answer than the study's. "
            "For a graded scale, plan from a pilot on that scale, or choose the preset for scales."
        )


def check_fit(inputs: PlanInputs, result: PlanResult, study: Study) -> list[str]:
    """Refuse a plan whose power, workers or cost would be wrong, and return any lesser differences.

    The study already has the plan's settings, in a transaction that a refusal undoes.
    """
    # A plan from rates has one rate for each condition, and a plan for labels has no conditions.
    rates = result.counts[0]["rates"] if result.counts else result.rates
    planned = inputs.conditions if inputs.takes("conditions") else len(rates)
    conditions = study.conditions.count()
    if conditions and planned and planned != conditions:
        raise CasebenchError(
            f"The plan is for {planned} conditions, but “{study.slug}” has {conditions}."
        )
    differences = _headline_differences if inputs.sizes_headline_test else _query_differences
    return [*differences(inputs, result, study), *pilot_cautions(inputs, result)]


def _query_differences(inputs: PlanInputs, result: PlanResult, study: Study) -> Iterator[str]:
    targets = planned_targets(study)
    queries = targets.values("query").distinct().count()
    if inputs.takes("tests") and inputs.tests < queries:
        yield (
            f"This power holds for {inputs.tests:,} of the study's {queries:,} queries, "
            "chosen in advance. The analysis corrects over all of them, and has less."
        )
    if result.counts:
        ratings = targets.aggregate(total=Sum("planned", default=0))["total"]
        if ratings != result.ratings:
            yield (
                f"The study's tasks are not the pilot's, so it takes {ratings:,} ratings and not "
                f"{result.ratings:,}. A query that the pilot lacks gets "
                f"{study.ratings_per_task} in each condition."
            )


def _headline_differences(inputs: PlanInputs, result: PlanResult, study: Study) -> Iterator[str]:
    """Work the plan out again on the study's own queries, and refuse it if it promises too much.

    Yield the ways in which the study differs from a plan that holds.
    """
    if problem := design_problem(study):
        raise CasebenchError(f"The plan does not fit “{study.slug}”. {problem}")
    layout = Layout(study, planned_tasks(study))

    def plan_on(tasks: Mapping[str, int]) -> planning.StudyPlan:
        design = {"queries": len(tasks), "groups": layout.groups(tasks)}
        same = headline_arguments(inputs, result)
        return planning.plan_study(**same | design)

    try:
        real = plan_on(layout.most_tasks)
    except StatsError as error:
        raise CasebenchError(f"The plan does not fit “{study.slug}”. {error}") from None
    if real.ratings > result.ratings:
        raise CasebenchError(
            f"The plan is for {result.ratings:,} ratings, but “{study.slug}” would take "
            f"{real.ratings:,}, because its queries have more responses. {PLAN_AGAIN}"
        )
    batch = min(largest_batch(study), real.tasks_per_worker)
    if batch < result.tasks_per_worker:
        raise CasebenchError(
            f"The plan gives each worker {result.tasks_per_worker} tasks, but “{study.slug}” "
            f"can fill batches of at most {batch}, since a worker sees no query or group twice. "
            f"{PLAN_AGAIN}"
        )
    if real.workers > result.workers:
        raise CasebenchError(
            f"The plan is for {result.workers:,} workers, but “{study.slug}” would need "
            f"{real.workers:,}, since a worker sees no query or group twice. {PLAN_AGAIN}"
        )
    grouped = f"in {count(real.groups, 'group')}" if real.groups else "not in groups"
    if real.power < result.power - TOLERANCE:
        raise CasebenchError(
            f"The plan promises {percent(result.power)} power, but “{study.slug}” would have "
            f"{percent(real.power)}. Its queries are {grouped}. {PLAN_AGAIN}"
        )
    if real.groups != result.groups:
        yield (
            f"Unlike the plan's, the study's queries are {grouped}, which gives "
            f"{percent(real.power)} power."
        )
    yield from _weakest_comparison(layout, plan_on)


def _weakest_comparison(
    layout: Layout, plan_on: Callable[[Mapping[str, int]], planning.StudyPlan]
) -> Iterator[str]:
    """Where a condition lacks some tasks, give the power that is really left."""
    whole = layout.most_tasks
    short = {name for name, tasks in layout.tasks.items() if tasks != whole}
    pairs = [pair for pair in planned_comparisons(layout.study) if short.intersection(pair)]
    if not pairs:
        return
    pair = min(pairs, key=lambda pair: sum(layout.shared_tasks(*pair).values()))
    shared = layout.shared_tasks(*pair)
    try:
        outcome = f"has {percent(plan_on(shared).power)} power"
    except StatsError:
        outcome = "is too small to be planned for"
    yield (
        "That power holds only for conditions that have every task. The smallest comparison, "
        f"“{pair[0]}” against “{pair[1]}”, has {sum(shared.values()):,} of "
        f"{sum(whole.values()):,}, and {outcome}."
    )
