"""Search the queries, ratings per task and batches of one design for the best use of money.

Cost depends only on the workers in an arm and the size of their batches. The ratings that they
give are best spread over as many queries as possible, so each such pair leaves only a few designs
to compare. The search bisects the number of workers for every batch size at once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..comparison import FEW_WORKERS
from ..inputs import Floats, StatsError
from ..variance import FEW_CLUSTERS
from .checks import MAX_QUERIES, MAX_RATINGS_PER_TASK, TooSmallError, whole_number
from .costs import Cost, Prices, cost_of_design, total_costs
from .dealing import Dealing
from .designs import (
    Designs,
    Groups,
    check_crossing,
    check_query_count,
    groups_among,
    left_after_warm_up,
)
from .goal import Goal
from .study import NEAR_CERTAIN, StudyPlan, plan_for_design

MAX_BATCH = 200
MAX_BUDGET = 1e12
# The search tries this many counts of ratings per task for each number of workers and batch size.
COUNTS_TRIED = 4


@dataclass(frozen=True, kw_only=True)
class Tradeoff:
    """The plan itself, or one way to use about 50% more workers, with its cost and power."""

    change: str
    queries: int
    ratings_per_task: int
    tasks_per_worker: int
    workers: int
    cost: float
    power: float


@dataclass(frozen=True, kw_only=True)
class BudgetPlan(StudyPlan):
    """The chosen design as `plan_study` describes it. `notes` includes those of its cost."""

    cost: Cost
    tradeoffs: tuple[Tradeoff, ...]


class Limits:
    """What a search may use. A warm-up takes some of the queries, unless it has its own."""

    def __init__(
        self,
        max_queries: int,
        min_per_task: int,
        max_batch: int,
        groups: int | Groups | None,
        has_warm_up_queries: bool,
    ) -> None:
        self.queries = check_query_count("max_queries", max_queries)
        most_per_task = MAX_RATINGS_PER_TASK // 2
        self.min_per_task = whole_number("min_ratings_per_task", min_per_task, 1, most_per_task)
        self.max_batch = whole_number("max_tasks_per_worker", max_batch, 1, MAX_BATCH)
        self.groups = groups_among(groups, self.queries)
        self.has_warm_up_queries = has_warm_up_queries


class Search:
    """A checked request to search designs. Its arrays have one entry for each batch size."""

    def __init__(self, goal: Goal, prices: Prices, limits: Limits, dealing: Dealing) -> None:
        self.goal, self.prices, self.dealing = goal, prices, dealing
        self.queries, self.groups = limits.queries, limits.groups
        if dealing.warm_up and not limits.has_warm_up_queries:
            self.queries, self.groups = left_after_warm_up(
                self.queries, self.groups, dealing.warm_up
            )
        self.min_per_task = limits.min_per_task
        self.all_queries = Designs(self.queries, 1, 1, self.groups)
        longest, crossed = int(self.all_queries.longest_batch), dealing.crossed
        if (allowed := limits.max_batch - dealing.warm_up) < 1:
            raise StatsError(f"max_tasks_per_worker must be above the warm-up's {dealing.warm_up}.")
        check_crossing(dealing, longest=longest, allowed=allowed)
        self.loads = np.arange(1.0, min(allowed, longest) // crossed + 1)
        self.batches = crossed * self.loads
        # It takes this many workers to give every task of all the queries one more rating.
        self.workers_per_rating = np.maximum(
            self.all_queries.tasks / self.loads, crossed * self.all_queries.exclusive_tasks
        )
        self.smallest = self._smallest_designs()
        self.least_workers = self.smallest.workers
        most_tried = MAX_RATINGS_PER_TASK - COUNTS_TRIED
        self.most_workers = np.floor(most_tried * self.workers_per_rating)

    def reaching(self, power: float) -> BudgetPlan:
        workers = self.fewest_workers(power)
        if (workers > self.most_workers).all():
            error = self.goal.out_of_reach_error(power, self.queries, self.groups)
            extra = " The warm-up’s queries come on top of those." if self.dealing.warm_up else ""
            raise TooSmallError(f"{error}{extra}")
        return self.cheapest(workers)

    def affording(self, budget: float) -> BudgetPlan:
        if not 0 < budget <= MAX_BUDGET:
            raise StatsError(f"budget must be above 0 and at most {MAX_BUDGET:,.0f}, not {budget}.")
        workers = self.fewest_workers_where(lambda count: self.costs(count) > budget) - 1
        affordable = workers >= self.least_workers
        if not affordable.any():
            raise TooSmallError(
                f"A budget of {budget:,.2f} does not pay for the smallest study that can be "
                f"tested. Raise it to at least {self.costs(self.least_workers).min():,.2f}."
            )
        powers, _ = self.most_powerful(np.maximum(workers, self.least_workers))
        powers[~affordable] = 0
        ceiling = self.goal.ceiling(self.queries, self.groups)
        if powers.max() < NEAR_CERTAIN * ceiling:
            return self.cheapest(np.where(affordable & (powers == powers.max()), workers, np.inf))
        enough = self.fewest_workers(NEAR_CERTAIN * ceiling)
        enough = np.where(powers >= NEAR_CERTAIN * ceiling, np.minimum(enough, workers), enough)
        note = "The rest of the budget would add almost no power."
        if ceiling <= NEAR_CERTAIN:
            note += " More queries would."
        return self.cheapest(enough, note)

    def _designs(self, queries: ArrayLike, per_task: ArrayLike) -> Designs:
        return Designs(queries, per_task, self.batches, self.groups, self.dealing)

    def _smallest_designs(self) -> Designs:
        """Return the fewest queries that fill a batch, with the fewest ratings to be testable."""
        # A sample of unequal groups may fill a batch when a slightly larger one does not.
        counts = np.arange(min(FEW_CLUSTERS, self.queries), min(self.queries, 4 * MAX_BATCH) + 1)
        samples = Designs(np.append(counts, self.queries), 1, 1, self.groups)
        fills = (samples.longest_batch >= self.batches[:, None]) & (samples.clusters.number > 1)
        queries = samples.queries[fills.argmax(axis=1)]
        per_task = self.min_per_task + np.arange(FEW_WORKERS)[:, None]
        first = self._designs(queries, per_task).testable.argmax(axis=0)
        return self._designs(queries, self.min_per_task + first)

    def costs(self, workers: Floats) -> Floats:
        everybody = self.goal.conditions // self.dealing.crossed * workers
        return total_costs(self.prices, everybody, self.batches + self.dealing.warm_up)

    def most_powerful(self, workers: Floats) -> tuple[Floats, Designs]:
        """Return the best designs that need at most this many workers in an arm, with power."""
        fewest = np.floor(workers / self.workers_per_rating + 1e-9)
        per_task = np.maximum(fewest, self.min_per_task) + np.arange(COUNTS_TRIED)[:, None]
        queries = np.minimum(
            workers * self.loads * self.queries // (per_task * self.all_queries.tasks),
            workers
            // (self.dealing.crossed * per_task)
            * self.queries
            // self.all_queries.exclusive_tasks,
        ).clip(self.smallest.queries, self.queries)
        # The smallest design always fits, so that no batch size is left without one.
        queries = np.vstack([queries, self.smallest.queries])
        per_task = np.vstack([per_task, self.smallest.per_task])
        designs = self._designs(queries, per_task)
        power = self.goal.power(designs)
        fits = designs.testable & (designs.workers <= workers) & (designs.batch == self.batches)
        power[~fits] = -1
        chosen = power.argmax(axis=0), np.arange(len(self.batches))
        best = self._designs(queries[chosen], per_task[chosen])
        return power[chosen], best

    def fewest_workers(self, power: float) -> Floats:
        return self.fewest_workers_where(lambda workers: self.most_powerful(workers)[0] >= power)

    def fewest_workers_where(self, holds: Callable[[Floats], NDArray[np.bool_]]) -> Floats:
        """Return the fewest workers for which `holds` is true, or one above the most allowed."""
        low, high = self.least_workers - 1, self.most_workers + 1
        while (unsettled := high - low > 1).any():
            # Climbing from below keeps the trials near the answer, where power is quick to find.
            trial = np.clip(np.minimum((low + high) // 2, 4 * low), self.least_workers, None)
            is_enough = holds(trial)
            low = np.where(unsettled & ~is_enough, trial, low)
            high = np.where(unsettled & is_enough, trial, high)
        return np.asarray(high)

    def cheapest(self, workers: Floats, *notes: str) -> BudgetPlan:
        """Return the plan for the cheapest batch size that needs no more workers than allowed."""
        power, designs = self.most_powerful(np.minimum(workers, self.most_workers))
        costs = np.where(workers > self.most_workers, np.inf, self.costs(designs.workers))
        row = int(np.lexsort((-power, costs))[0])
        queries, per_task = int(designs.queries[row]), int(designs.per_task[row])
        batch, crossed = int(self.batches[row]), self.dealing.crossed
        planned = queries, per_task, batch
        changes = {
            "as planned": planned,
            "more queries": (min(math.ceil(1.5 * queries), MAX_QUERIES), per_task, batch),
            "more ratings": (queries, min(math.ceil(1.5 * per_task), MAX_RATINGS_PER_TASK), batch),
            "shorter batches": (queries, per_task, max(2 * batch // 3, crossed)),
        }
        tradeoffs = []
        for change, sizes in changes.items():
            design = Designs(*sizes, self.groups, self.dealing)
            if change == "as planned" or (sizes != planned and design.testable):
                tradeoffs.append(self._tradeoff(change, design))
        design = Designs(*planned, self.groups, self.dealing)
        study = plan_for_design(design, self.goal)
        cost = cost_of_design(design, self.prices, self.goal.conditions)
        fields = vars(study) | {"notes": (*cost.notes, *notes, *study.notes)}
        return BudgetPlan(**fields, cost=cost, tradeoffs=tuple(tradeoffs))

    def _tradeoff(self, change: str, design: Designs) -> Tradeoff:
        if design.queries > self.queries:
            is_grouped = design.clusters.number < design.queries
            change += " than you have, in new groups" if is_grouped else " than you have"
        return Tradeoff(
            change=change,
            queries=int(design.queries),
            ratings_per_task=int(design.per_task),
            tasks_per_worker=int(design.batch),
            workers=int(design.all_workers(self.goal.conditions)),
            cost=cost_of_design(design, self.prices, self.goal.conditions).total,
            power=float(self.goal.power(design)),
        )
