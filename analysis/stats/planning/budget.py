"""The cheapest design that reaches a power, and the most powerful one within a budget.

Cost depends only on the workers in an arm and the size of their batches. The ratings that they
give are best spread over as many queries as possible, so each such pair leaves only a few designs
to compare. The search bisects the number of workers for every batch size at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..columns import Floats
from ..errors import StatsError
from .checks import (
    MAX_CONDITIONS,
    MAX_QUERIES,
    MAX_RATINGS_PER_TASK,
    check_power,
    level_per_test,
    query_count,
    whole_number,
)
from .components import DEFAULT_VARIANCE, Variance
from .costs import Cost, Prices, design_cost, total_costs
from .groups import Groups, groups_among
from .headline import Designs, headline_power, parts_at
from .study import (
    FEW_QUERIES,
    FEW_WORKERS,
    NEAR_CERTAIN,
    StudyPlan,
    check_difference,
    out_of_reach,
    plan_study,
    power_ceiling,
)

MAX_BATCH = 200
MAX_BUDGET = 1e12
# How many counts of ratings per task are tried for each number of workers and batch size.
COUNTS_TRIED = 4


@dataclass(frozen=True, kw_only=True)
class Tradeoff:
    """The plan, or a way to use about half as many workers again, with its cost and power."""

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


def plan_cheapest(
    *,
    difference: float,
    prices: Prices,
    max_queries: int,
    power: float = 0.8,
    min_ratings_per_task: int = 3,
    max_tasks_per_worker: int = 50,
    groups: int | Groups | None = None,
    variance: Variance = DEFAULT_VARIANCE,
    conditions: int = 2,
    alpha: float = 0.05,
    tests: int = 1,
) -> BudgetPlan:
    """Return the cheapest design whose headline test reaches the power.

    Designs have at least five workers in a condition, and ten queries if there are that many.
    `groups` are those of all `max_queries`, and a design with fewer queries samples them.
    """
    limits = max_queries, min_ratings_per_task, max_tasks_per_worker
    search = _Search.of(difference, variance, prices, limits, groups, conditions, alpha, tests)
    check_power(power, alpha=alpha)
    workers = search.fewest_workers(power)
    if (workers > search.most_workers).all():
        raise out_of_reach(
            variance, search.largest, difference=difference, power=power, level=search.level
        )
    return search.cheapest(workers)


def plan_within_budget(
    *,
    difference: float,
    prices: Prices,
    max_queries: int,
    budget: float,
    min_ratings_per_task: int = 3,
    max_tasks_per_worker: int = 50,
    groups: int | Groups | None = None,
    variance: Variance = DEFAULT_VARIANCE,
    conditions: int = 2,
    alpha: float = 0.05,
    tests: int = 1,
) -> BudgetPlan:
    """Return the design, among those of `plan_cheapest`, with most power for at most `budget`.

    Money is left unspent once the power is within 0.001 of what unlimited ratings would give.
    """
    limits = max_queries, min_ratings_per_task, max_tasks_per_worker
    search = _Search.of(difference, variance, prices, limits, groups, conditions, alpha, tests)
    if not 0 < budget <= MAX_BUDGET:
        raise StatsError(f"budget must be above 0 and at most {MAX_BUDGET:,.0f}, not {budget}.")
    workers = search.first(lambda count: search.costs(count) > budget) - 1
    affordable = workers >= search.least_workers
    if not affordable.any():
        raise StatsError(
            f"A budget of {budget:,.2f} does not pay for the smallest study that can be tested. "
            f"Raise it to at least {search.costs(search.least_workers).min():,.2f}."
        )
    powers = np.where(affordable, search.best(np.maximum(workers, search.least_workers))[0], 0)
    ceiling = power_ceiling(variance, search.largest, difference=difference, level=search.level)
    if powers.max() < NEAR_CERTAIN * ceiling:
        return search.cheapest(np.where(affordable & (powers == powers.max()), workers, np.inf))
    enough = search.fewest_workers(NEAR_CERTAIN * ceiling)
    enough = np.where(powers >= NEAR_CERTAIN * ceiling, np.minimum(enough, workers), enough)
    note = "The rest of the budget would add almost no power" + (
        "." if ceiling > NEAR_CERTAIN else ". More queries would."
    )
    return search.cheapest(enough, note)


@dataclass(frozen=True)
class _Search:
    """A checked request. Its arrays have one entry for each batch size."""

    difference: float
    variance: Variance
    prices: Prices
    queries: int
    groups: Groups
    min_per_task: int
    max_batch: int
    conditions: int
    alpha: float
    tests: int
    level: float

    @classmethod
    def of(
        cls,
        difference: float,
        variance: Variance,
        prices: Prices,
        limits: tuple[int, int, int],
        groups: int | Groups | None,
        conditions: int,
        alpha: float,
        tests: int,
    ) -> "_Search":
        check_difference(difference, variance)
        queries = query_count("max_queries", limits[0])
        per_task = whole_number("min_ratings_per_task", limits[1], 1, MAX_RATINGS_PER_TASK // 2)
        longest = whole_number("max_tasks_per_worker", limits[2], 1, MAX_BATCH)
        groups = groups_among(groups, queries)
        batch = int(Designs.of(queries, per_task, longest, groups).batch)
        arms = whole_number("conditions", conditions, 2, MAX_CONDITIONS)
        level = level_per_test(alpha, tests)
        return cls(
            difference,
            variance,
            prices,
            queries,
            groups,
            per_task,
            batch,
            arms,
            alpha,
            tests,
            level,
        )

    @cached_property
    def batches(self) -> Floats:
        return np.arange(1.0, self.max_batch + 1)

    @cached_property
    def largest(self) -> Designs:
        """All the queries, with one rating per task."""
        return Designs.of(self.queries, 1, 1, self.groups)

    @cached_property
    def smallest(self) -> Designs:
        """The fewest queries that fill a batch, with the fewest ratings that can be tested."""
        # A sample of unequal groups may fill a batch when a slightly larger one does not.
        counts = np.arange(min(FEW_QUERIES, self.queries), min(self.queries, 4 * MAX_BATCH) + 1)
        samples = Designs.of(np.append(counts, self.queries), 1, 1, self.groups)
        fills = (samples.longest_batch >= self.batches[:, None]) & (samples.clusters.total(1) > 1)
        queries = samples.queries[fills.argmax(axis=1)]
        per_task = self.min_per_task + np.arange(FEW_WORKERS)[:, None]
        first = Designs.of(queries, per_task, self.batches, self.groups).testable.argmax(axis=0)
        return Designs.of(queries, self.min_per_task + first, self.batches, self.groups)

    @cached_property
    def least_workers(self) -> Floats:
        return self.smallest.workers

    @cached_property
    def most_workers(self) -> Floats:
        return np.floor((MAX_RATINGS_PER_TASK - COUNTS_TRIED) * self.workers_per_rating)

    @cached_property
    def workers_per_rating(self) -> Floats:
        """The workers that it takes to give every task of all the queries one more rating."""
        return np.asarray(np.maximum(self.largest.tasks / self.batches, self.largest.rivals))

    def costs(self, workers: Floats) -> Floats:
        return total_costs(self.prices, self.conditions * workers, self.batches)

    def best(self, workers: Floats) -> tuple[Floats, Designs]:
        """Return the most powerful designs that need at most this many workers in an arm."""
        fewest = np.floor(workers / self.workers_per_rating + 1e-9)
        per_task = np.maximum(fewest, self.min_per_task) + np.arange(COUNTS_TRIED)[:, None]
        queries = np.minimum(
            workers * self.batches * self.queries // (per_task * self.largest.tasks),
            workers // per_task * self.queries // self.largest.rivals,
        ).clip(self.smallest.queries, self.queries)
        # The smallest design always fits, so that no batch size is left without one.
        queries = np.vstack([queries, self.smallest.queries])
        per_task = np.vstack([per_task, self.smallest.per_task])
        designs = Designs.of(queries, per_task, self.batches, self.groups)
        parts = parts_at(self.variance, self.difference)
        power = headline_power(parts, designs, difference=self.difference, level=self.level)
        fits = designs.testable & (designs.workers <= workers) & (designs.batch == self.batches)
        power[~fits] = -1
        chosen = power.argmax(axis=0), np.arange(self.max_batch)
        best = Designs.of(queries[chosen], per_task[chosen], self.batches, self.groups)
        return power[chosen], best

    def fewest_workers(self, power: float) -> Floats:
        return self.first(lambda workers: self.best(workers)[0] >= power)

    def first(self, holds: Callable[[Floats], NDArray[np.bool_]]) -> Floats:
        """Return the fewest workers for which `holds` is true, or one above the most allowed."""
        low, high = self.least_workers - 1, self.most_workers + 1
        while (open_ := high - low > 1).any():
            # Climbing from below keeps the trials near the answer, where power is quick to find.
            trial = np.clip(np.minimum((low + high) // 2, 4 * low), self.least_workers, None)
            true = holds(trial)
            low, high = np.where(open_ & ~true, trial, low), np.where(open_ & true, trial, high)
        return high

    def cheapest(self, workers: Floats, *notes: str) -> BudgetPlan:
        """Choose among batch sizes, leaving out those with more than the most workers allowed."""
        power, designs = self.best(np.minimum(workers, self.most_workers))
        costs = np.where(workers > self.most_workers, np.inf, self.costs(designs.workers))
        row = np.lexsort((-power, costs))[0]
        k, n, batch = int(designs.queries[row]), int(designs.per_task[row]), int(row) + 1
        study, cost = self._priced(k, n, batch)
        changes = {
            "as planned": (k, n, batch),
            "more queries": (min((3 * k + 1) // 2, MAX_QUERIES), n, batch),
            "more ratings": (k, min((3 * n + 1) // 2, MAX_RATINGS_PER_TASK), batch),
            "shorter batches": (k, n, max(2 * batch // 3, 1)),
        }
        tradeoffs = tuple(
            self._tradeoff(change, *design)
            for change, design in changes.items()
            if change == "as planned"
            or (design != (k, n, batch) and Designs.of(*design, self.groups).testable)
        )
        fields = vars(study) | {"notes": (*cost.notes, *notes, *study.notes)}
        return BudgetPlan(**fields, cost=cost, tradeoffs=tradeoffs)

    def _priced(self, k: int, n: int, batch: int) -> tuple[StudyPlan, Cost]:
        design = {
            "queries": k,
            "ratings_per_task": n,
            "tasks_per_worker": batch,
            "conditions": self.conditions,
        }
        study = plan_study(
            difference=self.difference,
            groups=self.groups,
            variance=self.variance,
            alpha=self.alpha,
            tests=self.tests,
            **design,
        )
        return study, design_cost(prices=self.prices, groups=self.groups, **design)

    def _tradeoff(self, change: str, k: int, n: int, batch: int) -> Tradeoff:
        study, cost = self._priced(k, n, batch)
        if k > self.queries:
            change += " than you have" + (", in new groups" if study.groups else "")
        return Tradeoff(
            change=change,
            queries=k,
            ratings_per_task=n,
            tasks_per_worker=study.tasks_per_worker,
            workers=study.workers,
            cost=cost.total,
            power=study.power,
        )
