"""The power of `compare_conditions` on the designs that Casebench assigns, for whole arrays.

An arm has k queries with n ratings each, T = k n in all, given in batches of b. The last worker's
counted batch may be short. Let the workers' loads be l, and each group's share of the queries s.
With worker variance w, residual e, and the effect's variance t within groups and g between them:

    V = 2 (w sum(l^2) / T^2 + e / T) + t / k + g sum(s^2)

For 0/1 answers, w and e are first raised by `Variance.growth`. Several responses to a query count
as further ratings of it, so they are taken to share its effect.

The test estimates V as Q + W, where Q is the spread between groups and W is what Q misses because
groups share workers. Its degrees of freedom are Satterthwaite's, so they fall when Q happens to be
large, which is just when the standard error is large too. With few groups or workers that costs
several points of power, so `headline_power` averages over the ratio of Q to W.

`expected_test` mirrors `analysis.stats.variance`, and has to change when that does.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from ..columns import Floats
from ..comparison import FEW_WORKERS
from ..variance import left_by_floor, most_df
from .components import Variance
from .groups import NO_GROUPS, Clusters, Groups

# Differences, in standard errors, outside which SciPy's non-central F is slow or wrong. Keeping
# to them moves power by under 1e-8 at the low end, and can only lower it at the high end.
SHIFTS = 1e-4, 300
# The most tasks that a study gives one worker by default.
USUAL_BATCH = 25
# Gauss and Hermite's rule, for a mean over a distribution that is given by its quantiles.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
QUANTILES, CHANCES = special.ndtr(_NODES), _WEIGHTS / _WEIGHTS.sum()


class Parts(NamedTuple):
    """`effect` is the effect's whole variance between queries, and `groups` a part of that."""

    workers: Floats
    residual: Floats
    effect: Floats
    groups: Floats
    narrowing: Floats | float = 0.0


@dataclass(frozen=True, eq=False)
class Designs:
    """One arm of each of several designs. Without `wanted_batch`, it gets the default batch."""

    queries: Floats
    per_task: Floats
    wanted_batch: Floats | None
    groups: Groups

    @classmethod
    def of(
        cls,
        queries: ArrayLike,
        per_task: ArrayLike,
        batch: ArrayLike | None,
        groups: Groups = NO_GROUPS,
    ) -> "Designs":
        wanted = None if batch is None else np.asarray(batch, dtype=float)
        return cls(np.asarray(queries, float), np.asarray(per_task, float), wanted, groups)

    @cached_property
    def clusters(self) -> Clusters:
        return self.groups.sample(self.queries)

    @cached_property
    def tasks(self) -> Floats:
        return self.clusters.total(self.clusters.tasks)

    @cached_property
    def ratings(self) -> Floats:
        return self.tasks * self.per_task

    @cached_property
    def rivals(self) -> Floats:
        """The most tasks of which a worker may see only one: a group's, or else a query's."""
        tasks = self.clusters.tasks
        if not self.groups.one_query_per_group:
            tasks = np.ceil(tasks / self.clusters.queries)
        return np.asarray((tasks * (self.clusters.count > 0)).max(axis=-1))

    @cached_property
    def longest_batch(self) -> Floats:
        """Each rating of `rivals` takes a worker, so a longer batch would only be padded."""
        return np.asarray(np.ceil(self.tasks / self.rivals))

    @cached_property
    def batch(self) -> Floats:
        wanted = self.wanted_batch
        if wanted is None:
            shared_out = np.clip(self.ratings // FEW_WORKERS, 1, USUAL_BATCH)
            wanted = np.where(self.per_task < FEW_WORKERS, shared_out, USUAL_BATCH)
        return np.asarray(np.minimum(wanted, self.longest_batch))

    @cached_property
    def workers(self) -> Floats:
        filling = np.ceil(self.ratings / self.batch)
        return np.asarray(np.maximum(filling, self.rivals * self.per_task))

    @cached_property
    def _loads(self) -> tuple[Floats, Floats, Floats]:
        """The workers whose whole batch counts, the others, and the load of each of those."""
        full, rest = np.divmod(self.ratings, self.batch)
        # Where the largest group sets the number of workers, the small ones run out first.
        spare = self.workers * self.batch - self.ratings
        uneven = spare >= self.batch
        return (
            np.where(uneven, self.workers - spare, full),
            np.where(uneven, spare, 1),
            np.where(uneven, self.batch - 1, rest),
        )

    def over_loads(self, power: int, less_one: int = 0) -> Floats:
        """Return the sum over an arm's workers of l^power (l - 1)^less_one."""
        full, others, rest = self._loads
        whole, short = (load**power * (load - 1) ** less_one for load in (self.batch, rest))
        return np.asarray(full * whole + others * short)

    @property
    def effective_workers(self) -> Floats:
        """The test counts an arm's workers by the weight that they carry."""
        return np.asarray(self.ratings**2 / self.over_loads(2))

    @property
    def enough_workers(self) -> NDArray[np.bool_]:
        """Whether the test gives a verdict."""
        return np.asarray(np.round(self.effective_workers) >= FEW_WORKERS)

    @property
    def testable(self) -> NDArray[np.bool_]:
        # With one rating per task, the test tells workers apart by comparing the clusters that
        # share them, and groups are too few and too alike in their workers for that.
        tells_workers = (self.per_task > 1) | (self.batch == 1) | self.groups.are_plain
        return np.asarray(self.enough_workers & tells_workers & (self.clusters.total(1) > 1))

    @cached_property
    def weights(self) -> Parts:
        """What each of the variances in `Parts` is multiplied by in V."""
        clusters, squares = self.clusters, self.clusters.shares**2
        by_rating = clusters.total(squares / clusters.tasks) / self.per_task
        by_query = clusters.total(squares / clusters.queries)
        by_pair = self.over_loads(1, 1) / self.ratings**2
        by_group = clusters.total(squares) - by_query
        return Parts(2 * (by_rating + by_pair), 2 * by_rating, by_query, by_group)


def parts_at(variance: Variance, difference: float | Floats) -> Parts:
    growth = variance.growth(difference)
    return Parts(
        variance.workers * growth,
        variance.residual * growth,
        variance.effect_at(difference),
        variance.group_effect_at(difference),
        variance.narrowing(difference),
    )


def extreme_parts(variance: Variance, difference: float, design: Designs) -> list[Parts]:
    """Return the parts at the low and the high end of a 95% range for one design's V.

    The parts are unlikely all to be at their limits at once. Their distances to them are
    combined as independent errors, by the root of the sum of squares.
    """
    parts = parts_at(variance, difference)
    values = np.array(parts[:4])
    growth = [float(variance.growth(difference))] * 2 + [1, 1]
    ranges = (
        variance.workers_range,
        variance.residual_range,
        variance.effect_range,
        variance.group_range_at(difference),
    )
    limits = np.array(
        [
            np.sort([value, *np.multiply(ends or [value / factor], factor)])[[0, -1]]
            for ends, value, factor in zip(ranges, values, growth, strict=True)
        ]
    )
    extremes = []
    for distances in limits.T - values:
        moves = np.abs(np.array(design.weights[:4]) * distances)
        shares = moves / (np.linalg.norm(moves) or 1)
        workers, residual, effect, groups = np.maximum(values + distances * shares, 0)
        extremes.append(
            Parts(workers, residual, np.maximum(effect, groups), groups, parts.narrowing)
        )
    return extremes


class ExpectedTest(NamedTuple):
    """The true V, and the means of Q and W as shares of it.

    Each estimate has the degrees of freedom that the test gives it, and those that it truly has.
    """

    variance: Floats
    seen: Floats
    missed: Floats
    cluster_df: Floats
    true_cluster_df: Floats
    worker_df: Floats
    true_worker_df: Floats
    most_df: Floats

    @property
    def df(self) -> Floats:
        return self.df_at(self.seen, self.missed)

    def df_at(self, seen: Floats, missed: Floats) -> Floats:
        uncertainty = seen**2 / self.cluster_df + missed**2 / self.worker_df
        df = np.minimum((seen + missed) ** 2 / uncertainty, self.cluster_df**2)
        return np.asarray(np.maximum(np.minimum(df, self.most_df), 1))


def expected_test(parts: Parts, designs: Designs) -> ExpectedTest:
    clusters, weights = designs.clusters, designs.weights
    total = np.maximum(sum(a * b for a, b in zip(parts, weights, strict=True)), 1e-60)
    shares = clusters.shares
    jackknife = (1 - 1 / clusters.total(1)[..., None]) / (1 - shares) ** 2
    # What two ratings by one worker add to V, by whether they lie in one group or in two.
    linked = (2 * parts.workers * designs.over_loads(1, 1) / designs.ratings**2)[..., None]
    if designs.groups.one_query_per_group:
        inside, across = 0 * shares, linked * shares
    else:
        linked = linked / (1 - weights.effect[..., None])
        inside = linked * shares**2 * (1 - 1 / clusters.queries)
        across = linked * shares * (1 - shares)
    noise = 2 * (parts.workers + parts.residual) / designs.per_task
    own = inside + shares**2 * (
        noise[..., None] / clusters.tasks
        + parts.effect[..., None] / clusters.queries
        + parts.groups[..., None] * (1 - 1 / clusters.queries)
    )
    exposure = 1 - clusters.total(jackknife * shares**2)[..., None] + 2 * jackknife * shares
    missed = clusters.total(across * exposure) / total
    spread, true_cluster_df = _jackknife_moments(clusters, jackknife, own)
    seen = np.maximum((spread + clusters.total(across)) / total - missed, 1e-12)
    _, cluster_df = _jackknife_moments(clusters, jackknife, shares)
    worker_dfs = _worker_df(parts, designs, seen, missed)
    cap = most_df(2 * designs.effective_workers)
    return ExpectedTest(total, seen, missed, cluster_df, true_cluster_df, *worker_dfs, cap)


def _jackknife_moments(clusters: Clusters, weights: Floats, own: Floats) -> tuple[Floats, Floats]:
    """Return Q's mean and degrees of freedom, for independent groups with these variances."""
    shares, total = clusters.shares, clusters.total
    shift = total(own)[..., None] * shares / 2 - own
    mean = total(weights * (own + 2 * shares * shift))
    spread = total(weights**2 * own * (own + 4 * shares * shift))
    spread += 2 * total(weights * shares**2) * total(weights * shift**2)
    spread += 2 * total(weights * shares * shift) ** 2
    return mean, np.maximum(mean**2 / np.maximum(spread, 1e-300), 1)


def _worker_df(
    parts: Parts, designs: Designs, seen: Floats, missed: Floats
) -> tuple[Floats, Floats]:
    """Return the degrees of freedom that the test gives W, and those that it truly has."""
    k, pairs = designs.queries, designs.over_loads(1, 1)
    workers = pairs**2 / np.maximum(designs.over_loads(2, 2), 1)
    within_tasks = 2 * np.maximum(workers - 1, 1)
    # The test leaves out of these that a worker's strictness is itself measured with noise.
    batch, strict = np.maximum(designs.batch, 2), parts.workers**2
    residual = parts.residual * designs.per_task / np.maximum(designs.per_task - 1, 1)
    blur = residual / batch * (2 * parts.workers + residual / (batch - 1))
    true = within_tasks * strict / np.maximum(strict + blur, 1e-300)
    # With one rating per task the test regresses across queries instead, and charges its degrees
    # of freedom for the noise of that fit.
    information = pairs / k**2 - 2 * designs.over_loads(1, 2) / k**3
    information += pairs**2 / k**4 * (1 - 1 / (k - 1))
    noise = seen * pairs / (k * (k - 1)) * np.sqrt(2 / np.maximum(information, 1e-12))
    uncertainty = (missed / np.sqrt(np.maximum(2 * workers - 1, 1)) + noise) ** 2
    uncertainty *= left_by_floor(missed / np.sqrt(np.maximum(2 * uncertainty, 1e-100)))
    across_tasks = np.maximum(missed**2, 1e-100) / np.maximum(uncertainty, 1e-100)
    return np.where(designs.per_task == 1, across_tasks, within_tasks), true


def headline_power(
    parts: Parts, designs: Designs, *, difference: float | Floats, level: float
) -> Floats:
    """Return the chance that the test rejects, taking Q and W as scaled chi-squared.

    The sum of two such variables is independent of their ratio, which has a beta distribution and
    fixes the test's degrees of freedom. At each ratio the statistic is therefore non-central t.
    """
    test = expected_test(parts, designs)
    shift = difference / np.sqrt(test.variance)
    first, second = test.true_cluster_df, np.maximum(test.true_worker_df, 1e-9)
    ratio = special.betaincinv(first / 2, second / 2, QUANTILES.reshape(-1, *[1] * shift.ndim))
    seen = test.seen * (first + second) * ratio / first
    missed = test.missed * (first + second) * (1 - ratio) / second
    critical = special.stdtrit(test.df_at(seen, missed), level / 2) * np.sqrt(seen + missed)
    scale = _widening(parts, designs, test, level)
    averaged = np.tensordot(CHANCES, _beyond(critical / scale, shift / scale, first + second), 1)
    # With one rating per task W is no mean square, so the test is taken at its expected values.
    critical = special.stdtrit(test.df, level / 2) * np.sqrt(test.seen + test.missed)
    expected = _beyond(critical / scale, shift / scale, test.df)
    return np.asarray(np.where(designs.per_task == 1, expected, averaged).clip(0, 1))


def _widening(parts: Parts, designs: Designs, test: ExpectedTest, level: float) -> Floats:
    """Return the factor by which the test's statistic varies more on 0/1 answers.

    A sample whose rates lie closer together also has a larger variance, and so fails twice over.
    The covariance of the two comes from the third moment of a worker's mean, taken as a beta's.
    """
    within = np.maximum(parts.workers + parts.residual, 1e-300)
    alike = (parts.workers + parts.residual / designs.batch) / within
    ratings = parts.workers * designs.weights.workers + parts.residual * designs.weights.residual
    covariance = ratings * parts.narrowing * 2 * alike / (1 + alike) / designs.workers
    critical = -special.stdtrit(test.df, level / 2)
    return np.asarray(np.sqrt(1 + critical * covariance / test.variance**1.5))


def t_power(shift: ArrayLike, df: ArrayLike, level: float) -> Floats:
    """Return the two-sided power of a t-test."""
    return _beyond(special.stdtrit(df, level / 2), shift, df)


def _beyond(critical: Floats, shift: ArrayLike, df: ArrayLike) -> Floats:
    """Return both tails of a non-central t, whose square is non-central F with 1 and df."""
    missed = special.ncfdtr(1, df, np.clip(shift, *SHIFTS) ** 2, critical**2)
    # SciPy gives NaN where the chance of a miss underflows.
    return np.asarray(np.clip(1 - np.nan_to_num(missed, nan=0.0), 0, 1))
