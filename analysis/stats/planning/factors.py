"""Plan a vignette study for the smallest effect of a level that matters.

N ratings by W workers are spread evenly over a factor's L levels. With the residual variance e, a
level's difference from its reference has the variance 2 L e / (N E), where E is the share of the
information that is left once each worker's mean is taken out. A batch cannot balance many factors
at once, so E is that of b tasks drawn at random from T, (1 - 1 / b) / (1 - 1 / T). To it are added:

- r / W, for the effect's variance r between workers; or 2 L w / W, for their strictness w, where
  each worker sees one level.
- t / k, for the effect's variance t between k queries; or 2 L q / k, for the variance q of the
  queries themselves, where each has one level. A sample of vignettes counts as such queries.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from ..comparison import FEW_WORKERS
from ..factor_design import MAX_EFFECTS
from ..inputs import StatsError
from ..regression_errors import MAX_CHARGE
from ..tables import Result
from .checks import (
    MAX_CONDITIONS,
    MAX_QUERIES,
    MAX_RATINGS_PER_TASK,
    TooSmallError,
    level_per_test,
    whole_number,
)
from .designs import check_query_count
from .goal import Goal
from .headline import two_tailed_t_power
from .search import Curve, curve_counts, first_enough
from .variances import MAX_SPAN, RELATIVE_EFFECT, Variance

WITHIN, BETWEEN_WORKERS, BETWEEN_QUERIES = VARIES = "within", "between workers", "between queries"
MAX_WORKERS = 100_000


def vignette_variance(span: float = 100) -> Variance:
    """Return the preset for answers on a scale, stretched to this distance between its ends.

    There the one large effect, that of consent, varies between people by about its own size.
    """
    # `Variance` refuses a span that is too large, which must not overflow before that.
    scale = (min(abs(span), MAX_SPAN) / 100) ** 2
    return Variance(
        workers=253.5 * scale,
        queries=0,
        residual=718.9 * scale,
        relative_effect=RELATIVE_EFFECT,
        relative_response=1,
        span=span,
        source="Tran and others, 2025 (300 people, each on 30 vignettes about chatbot logs)",
    )


@dataclass(frozen=True, kw_only=True)
class FactorPlan(Result):
    """A vignette study, and its power for one level of one factor.

    `vignettes` counts the tasks, and `is_full` says that they are all that the design can make.
    `level` is alpha over the number of tests. `curve` gives the power by the number of workers.
    """

    difference: float
    workers: int
    vignettes: int
    is_full: bool
    ratings_per_task: int
    tasks_per_worker: int
    ratings: int
    power: float
    se: float
    df: float
    level: float
    curve: Curve
    notes: tuple[str, ...]


def plan_factors(
    *,
    difference: float,
    levels: Sequence[int],
    tasks_per_worker: int,
    power: float = 0.8,
    workers: int | None = None,
    ratings_per_task: int = 3,
    queries: int | None = None,
    cells: int | None = None,
    factor: int | None = None,
    varies: str = WITHIN,
    variance: Variance | None = None,
    alpha: float = 0.05,
    tests: int | None = None,
    conditions: int = 1,
    vignettes: range | None = None,
    imbalance: float = 1,
) -> FactorPlan:
    """Return the smallest study in which `factor_effects` finds a level's effect with this power.

    With `workers`, return the study of about that size instead. `levels` has each factor's number
    of levels, and `cells` the combinations that are allowed, by default all. Vignettes are crossed
    with any `queries`. A design with more tasks than are needed is sampled, at `ratings_per_task`;
    a smaller one gets more ratings a task. `tests` is by default one for each factor.

    `factor` is the place in `levels` of the one to plan for, by default that with the most levels.
    It `varies` "within", or "between workers" or "between queries" if each has only one level.

    Every vignette is rated in each of the `conditions`. `vignettes` holds the numbers of them that
    the study can have, and `imbalance` the factor's figure from `factor_imbalance`.
    """
    if not levels:
        raise StatsError("Give the number of levels of at least one factor.")
    counts = [whole_number("The number of levels", each, 2, MAX_EFFECTS + 1) for each in levels]
    own = (
        max(counts)
        if factor is None
        else counts[whole_number("factor", factor, 0, len(counts) - 1)]
    )
    if varies not in VARIES:
        raise StatsError(f"varies must be one of {', '.join(VARIES)}, not “{varies}”.")
    if varies == BETWEEN_QUERIES and (queries or 0) < 2 * own:
        raise TooSmallError(
            f"A factor that belongs to the query needs two queries for each of its {own} "
            "levels, or more."
        )
    level = level_per_test(alpha, len(counts) if tests is None else tests, power=power)
    possible, effects = math.prod(counts), sum(counts) - len(counts)
    cells = possible if cells is None else whole_number("cells", cells, effects + 1, possible)
    # A factor of the query is not crossed with the queries.
    crossed = cells // own if varies == BETWEEN_QUERIES else cells
    study = _Study(
        goal=Goal(difference, variance or vignette_variance(), 2, level),
        levels=own,
        effects=effects,
        tasks=crossed * (1 if queries is None else check_query_count("queries", queries)),
        queries=queries,
        wanted_batch=whole_number("tasks_per_worker", tasks_per_worker, 1, MAX_QUERIES),
        per_task=whole_number("ratings_per_task", ratings_per_task, 1, MAX_RATINGS_PER_TASK),
        varies=varies,
        conditions=whole_number("conditions", conditions, 1, MAX_CONDITIONS),
        allowed=vignettes,
        imbalance=imbalance,
    )
    least = FEW_WORKERS * (study.levels if study.is_between_workers else 1)
    if workers is None:
        workers = first_enough(lambda n: study.at(n).power >= power, low=least, high=MAX_WORKERS)
    if workers is None:
        advice = "Add queries, or plan" if queries else "Plan"
        raise TooSmallError(
            f"Even {MAX_WORKERS:,} workers give a power of {study.at(MAX_WORKERS).power:.2f}. "
            f"{advice} for a larger effect or a lower power."
        )
    workers = whole_number("workers", workers, least, MAX_WORKERS)
    nearby = (study.at(count) for count in curve_counts(workers, low=least, high=MAX_WORKERS))
    curve = tuple({each.workers: each.power for each in nearby}.items())
    return replace(study.at(workers), curve=curve)


def factor_imbalance(tasks: pd.DataFrame) -> list[float]:
    """Return for each column how much its worst level's variance exceeds a balanced design's.

    `tasks` has a row for each task. Its columns are categorical, with the reference level first.
    """
    columns = pd.get_dummies(tasks, drop_first=True).to_numpy(float)
    columns = columns - columns.mean(axis=0)
    variances = len(tasks) * np.linalg.pinv(columns.T @ columns).diagonal()
    effects = [len(tasks[name].cat.categories) - 1 for name in tasks]
    by_factor = np.split(variances, np.cumsum(effects)[:-1])
    return [max(1.0, float(each.max()) / (2 * len(each) + 2)) for each in by_factor]


@dataclass(frozen=True, kw_only=True)
class _Study:
    goal: Goal
    levels: int
    effects: int
    tasks: int
    queries: int | None
    wanted_batch: int
    per_task: int
    varies: str
    conditions: int
    allowed: range | None
    imbalance: float

    @property
    def batch(self) -> int:
        open_to_one = self.tasks // self.levels if self.varies == BETWEEN_WORKERS else self.tasks
        return max(1, min(self.wanted_batch, open_to_one))

    @property
    def is_between_workers(self) -> bool:
        return self.varies == BETWEEN_WORKERS or self.batch == 1

    def at(self, workers: int) -> FactorPlan:
        """Return the plan for at least this many workers, with every task rated equally often."""
        wanted = -(-workers // self.conditions) * self.batch
        # A sample needs vignettes to spare beyond its effects, or their errors cannot be estimated.
        least = max(self.batch, 4 * (self.effects + 1), 2 * (self.queries or 0))
        tasks = min(self.tasks, max(-(-wanted // self.per_task), least))
        # Whole batches would otherwise step over the full design, which has no sampling error.
        if self.tasks * self.per_task < wanted + self.batch:
            tasks = self.tasks
        if self.allowed:
            tasks = self.allowed[min(bisect_left(self.allowed, tasks), len(self.allowed) - 1)]
        per_task = -(-wanted // tasks)
        workers = self.conditions * -(-tasks * per_task // self.batch)
        ratings = self.conditions * tasks * per_task
        variance, df, charge = self._test(workers, tasks, ratings)
        critical = special.stdtrit(df, self.goal.level / 2) * math.sqrt(charge)
        shift = np.asarray(self.goal.difference / math.sqrt(variance))
        notes = []
        if self.batch < self.wanted_batch:
            notes.append(f"Nobody sees a vignette twice, so a batch has {self.batch:,} tasks.")
        return FactorPlan(
            difference=self.goal.difference,
            workers=workers,
            vignettes=tasks,
            is_full=tasks >= self.tasks,
            ratings_per_task=per_task,
            tasks_per_worker=self.batch,
            ratings=ratings,
            power=float(two_tailed_t_power(critical, shift, np.asarray(df))),
            se=math.sqrt(variance),
            df=df,
            level=self.goal.level,
            curve=(),
            notes=tuple(notes),
        )

    def _test(self, workers: int, tasks: int, ratings: int) -> tuple[float, float, float]:
        """Return the effect's variance, its df, and the factor by which the test overstates it."""
        parts, levels, batch = self.goal.parts, self.levels, self.batch
        # Each of the other effects takes up about one rating's worth of information.
        noise = 2 * levels * float(parts.residual) / max(ratings - self.effects, 1)
        if self.is_between_workers:
            by_workers = 2 * levels * float(parts.workers) / workers
            worker_df, charge = 2 * (workers / levels - 1), 1.0
        else:
            noise /= (1 - 1 / batch) / (1 - 1 / tasks)
            seeing = workers * min(1, batch / levels)
            by_workers = min(float(parts.response), 2 * float(parts.workers)) / seeing
            worker_df, charge = seeing - 1, min(MAX_CHARGE, batch / (batch - 1))
        by_queries, query_df = 0.0, math.inf
        if self.queries and self.varies != BETWEEN_QUERIES:
            # With one rating a query, next to nothing can be compared within queries.
            noise /= max(1 - self.queries / ratings * (tasks < self.tasks), 1 / ratings)
            by_queries, query_df = float(parts.effect) / self.queries, self.queries - 1
        elif self.queries or tasks < self.tasks:
            sample = self.queries or tasks
            by_queries = 2 * levels * self.goal.variance.queries / sample
            query_df = 2 * (sample / levels - 1)
        noise *= self.imbalance
        if self.varies == BETWEEN_QUERIES:
            by_queries *= self.imbalance
        total = noise + by_workers + by_queries
        uncertainty = (noise + by_workers) ** 2 / worker_df + (noise + by_queries) ** 2 / query_df
        return total, max(1.0, min(total**2 / uncertainty, query_df**2)), charge
