"""Plan a study in which workers choose between two responses."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..inputs import StatsError
from ..tables import Result
from .checks import (
    MAX_CONDITIONS,
    MAX_RATINGS_PER_TASK,
    TooSmallError,
    level_per_test,
    whole_number,
)
from .dealing import BETWEEN, read_dealing
from .designs import USUAL_BATCH, Designs, Groups, check_design, groups_among, read_design
from .goal import Goal
from .headline import two_tailed_t_power
from .parts import true_variance, weights_in_variance
from .search import Curve, curve_counts, first_enough
from .variances import DEFAULT_VARIANCE, RELATIVE_EFFECT, Variance

MAX_MODELS = 100
_STRETCH = 0.25 / DEFAULT_VARIANCE.total
PAIRS_VARIANCE = Variance(
    workers=DEFAULT_VARIANCE.workers * _STRETCH,
    queries=DEFAULT_VARIANCE.queries * _STRETCH,
    residual=DEFAULT_VARIANCE.residual * _STRETCH,
    relative_effect=RELATIVE_EFFECT,
    rate=0.5,
    source="an even preference with no ties, whose variance is split as in DICES-350",
    notes=(
        "The preset assumes that workers differ as much in their taste for a model as the DICES "
        "raters do in strictness. A pilot measures this.",
    ),
)


class MadePairs(NamedTuple):
    """Pairs that exist: the groups of all their tasks, and of the rarest pair of models' tasks."""

    model_pairs: int
    tasks: Groups
    rarest: Groups


@dataclass(frozen=True, kw_only=True)
class PairsPlan(Result):
    """A study of pairs, and its power for one pair of models.

    `tasks` counts those of one condition, and `workers` and `ratings` cover all conditions. `level`
    is alpha over all the tests. `curve` gives the power by ratings per task.
    """

    difference: float
    model_pairs: int
    tasks: int
    ratings_per_task: int
    tasks_per_worker: int
    workers: int
    ratings: int
    power: float
    se: float
    level: float
    curve: Curve
    notes: tuple[str, ...]


def plan_pairs(
    *,
    difference: float,
    queries: int,
    tasks_per_worker: int | None,
    power: float = 0.8,
    ratings_per_task: int | None = None,
    models: int = 2,
    against_baseline: bool = False,
    conditions: int = 2,
    groups: int | Groups | None = None,
    variance: Variance = PAIRS_VARIANCE,
    alpha: float = 0.05,
    tests: int = 1,
    design: str = BETWEEN,
    warm_up_tasks: int | None = None,
    made: MadePairs | None = None,
) -> PairsPlan:
    """Return the fewest ratings per task that find this change in a win rate, or those given.

    With one condition, `difference` is instead a win rate's distance from a half. Each query has a
    task for every pair of models, or for each model against a baseline. `tests` counts comparisons
    of conditions, and the level is also corrected for the pairs of models. A worker sees a query
    once, and their batch is spread over the pairs. `made` stands in for `models` and `groups`
    where the tasks exist, and the power is then that of the rarest pair of models.
    """
    models = whole_number("models", models, 2, MAX_MODELS)
    pairs = models - 1 if against_baseline else math.comb(models, 2)
    if made:
        pairs, every, rarest = made
        own_queries = sum(size * number for size, _, number in rarest.sizes)
    else:
        rarest, own_queries = groups_among(groups, queries), queries
        every = replace(rarest, sizes=tuple((q, pairs * t, n) for q, t, n in rarest.sizes))
    level = level_per_test(alpha, whole_number("tests", tests, 1, 10_000) * pairs, power=power)
    conditions = whole_number("conditions", conditions, 1, MAX_CONDITIONS)
    if conditions == 1 and (design != BETWEEN or not difference < 0.5):
        raise StatsError(
            "With one condition, use the between design, and give as difference a win rate's "
            "distance from a half, such as 0.1 for 60%."
        )
    goal = Goal(difference, variance, max(conditions, 2), level)
    dealing = read_dealing(design, warm_up_tasks, conditions)
    batch = max(USUAL_BATCH, dealing.crossed) if tasks_per_worker is None else tasks_per_worker
    whole = read_design(queries, 1, batch, every, dealing)
    if dealing.crossed > 1 and whole.load < pairs:
        raise StatsError(
            f"Within subjects, a worker must meet each of the {pairs:,} pairs of models in every "
            f"condition, which takes {pairs * conditions:,} tasks on different queries. Allow "
            "that many, or choose another design."
        )
    # Each win rate rests on its own tasks, of which a worker rates only their share.
    own_tasks = Designs(own_queries, 1, 1, rarest).tasks
    share = dealing.crossed * math.ceil(whole.load * own_tasks / whole.tasks)
    one_pair = read_design(own_queries, 1, share, rarest, dealing)

    def at(per_task: int) -> PairsPlan:
        own = one_pair.with_ratings(per_task)
        if conditions == 1:
            found, se = _against_a_half(goal, own)
        else:
            found, se = float(goal.power(own)), math.sqrt(true_variance(goal.parts, own))
        return PairsPlan(
            difference=difference,
            model_pairs=pairs,
            tasks=int(whole.tasks),
            ratings_per_task=per_task,
            tasks_per_worker=int(whole.batch),
            workers=int(whole.with_ratings(per_task).all_workers(conditions)),
            ratings=conditions * per_task * int(whole.tasks),
            power=found if own.testable else 0.0,
            se=se,
            level=level,
            curve=(),
            notes=variance.notes,
        )

    if ratings_per_task is None:
        # An even number lets every task be shown equally often in each order.
        half = first_enough(
            lambda n: at(2 * n).power >= power, low=1, high=MAX_RATINGS_PER_TASK // 2
        )
        if half is None:
            raise TooSmallError(
                f"Queries differ, so with {own_queries:,} of them even unlimited ratings give a "
                f"power of {at(MAX_RATINGS_PER_TASK).power:.2f}. Add queries, or plan for a "
                "larger difference."
            )
        ratings_per_task = 2 * half
    else:
        check_design(own_queries, ratings_per_task, share, rarest, dealing)
    curve = tuple((n, at(n).power) for n in curve_counts(ratings_per_task, low=1))
    return replace(at(ratings_per_task), curve=curve)


def _against_a_half(goal: Goal, design: Designs) -> tuple[float, float]:
    """Return the power and standard error for one win rate, in which queries do not cancel."""
    parts, weights = goal.parts, weights_in_variance(design)
    by_workers = float(parts.workers * weights.workers) / 2
    by_queries = float(parts.residual * weights.residual) / 2
    by_queries += goal.variance.queries * float(weights.effect + weights.groups)
    total = by_workers + by_queries
    uncertainty = by_workers**2 / max(float(design.effective_workers) - 1, 1)
    df = np.asarray(total**2 / (uncertainty + by_queries**2 / (design.clusters.number - 1)))
    shift = np.asarray(goal.difference / math.sqrt(total))
    power = two_tailed_t_power(special.stdtrit(df, goal.level / 2), shift, df)
    return float(power), math.sqrt(total)
