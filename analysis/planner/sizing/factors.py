"""The workers and vignettes that a study of factors needs."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pandas as pd

from analysis.planner.from_study import plannable_tasks
from analysis.planner.inputs import PlanInputs
from analysis.stats import StatsError, planning
from analysis.stats.planning.checks import whole_number
from analysis.stats.planning.dealing import WARM_UP, read_dealing
from analysis.stats.planning.designs import check_crossing
from analysis.stats.planning.factors import BETWEEN_QUERIES, WITHIN
from annotation import limits
from annotation.factors import Cell, level_names
from annotation.models import Study, Task
from annotation.models.settings import USUAL_BATCH
from annotation.records.units import unit_of
from annotation.studies.factor_rules import has_slots, slot_texts
from annotation.studies.vignettes import (
    awaits_queries,
    count_cells,
    count_effects,
    fewest_vignettes,
    plan_vignettes,
    uploaded_tasks,
)


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What limits the vignettes in one condition. `allowed` holds the numbers there can be.

    A worker sees one task of a unit, and `largest_unit` is the share of them in the largest.
    `imbalance` and `of_query` go by the place of a factor.
    """

    allowed: range
    queries: int | None
    longest_batch: int
    largest_unit: float = 0
    cells: int | None = None
    imbalance: dict[int, float] = field(default_factory=dict)
    of_query: Sequence[int] = ()


def factor_sizes(
    inputs: PlanInputs, variance: planning.Variance, study: Study | None
) -> Callable[[int | None], dict[str, Any]]:
    levels = _parse_levels(inputs.levels)
    conditions = whole_number("conditions", inputs.conditions, 1, limits.VIGNETTES.most)
    dealing = read_dealing(study.design if study else "between", None, conditions)
    if dealing.design == WARM_UP:
        raise StatsError(
            "Levels are compared within workers, so a warm-up would be paid for and add nothing. "
            "Choose another design in the study's settings."
        )
    shape = (
        _shape(study, conditions)
        if study
        else _crossed(math.prod(levels), inputs.queries, conditions)
    )
    wanted = whole_number("tasks_per_worker", _batch_asked(inputs), 1, limits.TASKS_PER_WORKER.most)
    check_crossing(dealing, longest=shape.longest_batch, allowed=wanted)
    batch = min(wanted, shape.longest_batch) // dealing.crossed * dealing.crossed
    notes = []
    if shape.longest_batch < (inputs.tasks_per_worker or 0):
        notes.append(f"Nobody sees a vignette or a query twice, so a batch has {batch:,} tasks.")
    if shape.of_query and not inputs.pilot and not variance.queries:
        variance = replace(variance, queries=variance.workers)
        notes.append("A factor belongs to the query. Queries are assumed to differ as workers do.")
    # The analysis corrects a level's p-value over every level and every term of an interaction.
    tests = count_effects(study) if study else sum(levels) - len(levels)
    fewest = min(bisect_left(shape.allowed, fewest_vignettes(tests)), len(shape.allowed) - 1)

    def at(workers: int | None) -> dict[str, Any]:
        plans = (
            planning.plan_factors(
                difference=inputs.difference,
                levels=levels,
                factor=factor,
                varies=BETWEEN_QUERIES if factor in shape.of_query else WITHIN,
                imbalance=shape.imbalance.get(factor, 1),
                tasks_per_worker=batch,
                power=inputs.power,
                workers=workers,
                ratings_per_task=whole_number(
                    "ratings_per_vignette", inputs.ratings_per_vignette, 1, limits.VIGNETTES.most
                ),
                queries=shape.queries,
                cells=shape.cells,
                conditions=conditions,
                vignettes=shape.allowed[fewest:],
                variance=variance,
                alpha=inputs.alpha,
                tests=tests,
            )
            for factor in range(len(levels))
        )
        plan = max(plans, key=lambda each: (each.workers, -each.power))
        ratings = dealing.crossed * plan.ratings_per_task
        on_one_unit = ratings * math.ceil(round(shape.largest_unit * plan.vignettes, 6))
        in_an_arm = max(math.ceil(ratings * plan.vignettes / batch), on_one_unit, ratings)
        return asdict(plan) | {
            "workers": conditions // dealing.crossed * in_an_arm,
            "curve_point": plan.workers,
            "design": dealing.design,
            "warm_up_tasks": None,
            "tests": tests,
            "notes": [*notes, *plan.notes],
        }

    return at


def vignette_settings(study: Study, vignettes: int) -> dict[str, Any]:
    """Return the change that makes this many vignettes for workers. Those of a file stay."""
    if not has_slots(study):
        return {}
    bases = uploaded_tasks(study, slot_texts(study))
    # The setting also counts the vignettes of queries that are withheld.
    every, rated = len(_versions(bases)), len(_versions(_offered(study, bases)))
    return {"vignettes": vignettes // rated * every if rated else vignettes}


def _batch_asked(inputs: PlanInputs) -> int:
    return USUAL_BATCH if inputs.tasks_per_worker is None else inputs.tasks_per_worker


def _parse_levels(text: str) -> list[int]:
    parts = text.replace(",", " ").split()
    if not parts or not all(part.isdecimal() and int(part) > 1 for part in parts):
        raise StatsError("Give each factor two levels or more, as in 3, 2, 4.")
    return [int(part) for part in parts]


def _crossed(cells: int, queries: int | None, conditions: int) -> Shape:
    """Return the shape of vignettes that are yet to be made. Every query gets equally many."""
    most = limits.VIGNETTES.most // conditions
    step = 1 if queries is None else whole_number("queries", queries, 1, most)
    return Shape(
        allowed=range(step, min(cells * step, most) + 1, step),
        queries=queries if step > 1 else None,
        longest_batch=min(cells, queries or cells),
        largest_unit=1 / queries if queries else 0,
    )


def _shape(study: Study, conditions: int) -> Shape:
    if not has_slots(study):
        return _from_file(study)
    versions = _versions(_offered(study, uploaded_tasks(study, slot_texts(study))))
    if not versions and (awaits_queries(study) or study.queries.exclude(text="").exists()):
        raise StatsError("The vignettes are to be crossed with queries. Upload some, then plan.")
    cells = count_cells(study)
    shape = replace(_crossed(cells, len(versions) or None, conditions), cells=cells)
    if study.ruled_out:
        # The usual design stands in, so that the plan does not change once it has been applied.
        usual = copy(study)
        usual.vignettes = None
        made = [vignette.cell for vignette in plan_vignettes(usual, [])]
        shape = replace(shape, imbalance=_imbalance(study, made))
    if not versions:
        return shape
    largest = _largest_unit(study, versions)
    return replace(
        shape,
        largest_unit=largest / len(versions),
        longest_batch=min(cells, math.ceil(len(versions) / largest)),
    )


def _from_file(study: Study) -> Shape:
    tasks = _versions(list(plannable_tasks(study).select_related("query")))
    if not tasks:
        raise StatsError("The study has no vignettes yet. Write or upload them, then plan.")
    cells = [task.levels for task in tasks]
    queries = len({task.query_id for task in tasks if task.query.text})
    largest, distinct = _largest_unit(study, tasks), {frozenset(cell.items()) for cell in cells}
    of_query = [
        place
        for place, factor in enumerate(study.factors)
        if len({(task.query_id, task.levels.get(factor["name"])) for task in tasks}) == queries
    ]
    return Shape(
        allowed=range(len(tasks), len(tasks) + 1),
        queries=queries if queries > 1 else None,
        longest_batch=min(len(distinct), math.ceil(len(tasks) / largest)),
        largest_unit=largest / len(tasks),
        imbalance=_imbalance(study, cells),
        of_query=of_query,
    )


def _offered(study: Study, tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if task.query.category not in study.withheld_categories]


def _versions(tasks: Sequence[Task]) -> list[Task]:
    """Return each query's tasks in the condition where it has most."""
    seen: Counter[tuple[int, int]] = Counter()
    found: dict[tuple[int, int], Task] = {}
    for task in tasks:
        seen[task.query_id, task.condition_id] += 1
        found.setdefault((task.query_id, seen[task.query_id, task.condition_id]), task)
    return list(found.values())


def _largest_unit(study: Study, tasks: Sequence[Task]) -> int:
    return max(Counter(unit_of(study, task.query_id, task.query.group) for task in tasks).values())


def _imbalance(study: Study, cells: Sequence[Cell]) -> dict[int, float]:
    columns = {}
    for factor in study.factors:
        order = list(dict.fromkeys([factor["reference"], *level_names(factor)]))
        values = [cell.get(factor["name"]) for cell in cells]
        columns[factor["name"]] = pd.Categorical(values, order)
    return dict(enumerate(planning.factor_imbalance(pd.DataFrame(columns))))
