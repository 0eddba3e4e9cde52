"""The covariance of a regression's contrasts when workers and queries are both samples.

It is the cluster-robust covariance by workers, plus that by queries, less that by their pairings,
which both contain (Cameron, Gelbach and Miller). Four things make it hold in small designs:

- A fit shrinks the residuals of the clusters that it leans on. Each cluster's sum is scaled up by
  its leverage, so that it is unbiased for independent errors, as in Bell and McCaffrey's estimator.
- Taking out queries' means shrinks what two ratings by one worker share twice over, once for each
  rating, and likewise with workers and queries exchanged. That is given back too.
- The degrees of freedom come from how evenly the clusters share the weight. For two groups of
  workers they are Welch's at equal variances.
- The subtraction can leave almost nothing by chance, so the result is at least the parallel sum of
  the two covariances, which is from half of the smaller to all of it.
"""

import math
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .comparison import FEW_WORKERS
from .design import product_inner
from .inputs import Floats, Ints
from .worker_effects import ROUNDING

# A cluster that the fit follows more closely than this shows next to nothing of its own error.
MAX_LEVERAGE = 0.9
# Regressions with a dummy for each worker, as in statsmodels, charge the variance a degree of
# freedom for each. A single contrast follows that, so that their errors are reproduced, but only up
# to this factor: the charge is not needed, and with two tasks a worker it doubles the variance.
MAX_CHARGE = 1.04
NO_VARIANCE = "The answers vary too little to estimate an error."


class Partition:
    """The ratings divided into clusters, such as by worker."""

    def __init__(self, labels: Ints) -> None:
        _, self.codes, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.count = len(self.sizes)
        self._order = np.argsort(self.codes, kind="stable")
        starts = np.append(0, self.sizes.cumsum())
        self._members = sparse.csr_array((np.ones(len(labels)), self._order, starts))
        self._crossed: dict[Partition, Partition] = {}
        self._restoring: dict[Partition, float] = {}

    def sums(self, table: Floats, weights: Floats | None = None) -> Floats:
        """Add up the rows of each cluster."""
        members = self._members
        if weights is not None:
            # Building and checking a new sparse table would take longer than the product.
            members = copy(members)
            members.data = weights[self._order]
        return np.asarray(members @ table)

    def varies_within(self, table: Floats) -> bool:
        """Say whether any cluster has two rows that differ."""
        first_rows = self._order[self._members.indptr[:-1]]
        return bool((table != table[first_rows[self.codes]]).any())

    def centred(self, table: Floats) -> Floats:
        return np.asarray(table - (self.sums(table) / self.sizes[:, None])[self.codes])

    def crossed(self, other: "Partition") -> "Partition":
        if other not in self._crossed:
            self._crossed[other] = Partition(self.codes * other.count + other.codes)
        return self._crossed[other]

    def restoring(self, means: "Partition") -> float:
        """Return how much more a cluster's effect shrinks than noise, once `means` are taken out.

        With n ratings to each mean it is n / (n - 1) if two of a worker's ratings have no other
        raters in common, and 1 if they have all of them.
        """
        if means not in self._restoring:
            self._restoring[means] = _restoring(self, means)
        return self._restoring[means]


def _restoring(clusters: Partition, means: Partition) -> float:
    table = sparse.coo_array((np.ones(len(means.codes)), (clusters.codes, means.codes)))
    table.sum_duplicates()
    cells, own, sizes = table.data, clusters.sizes[table.row], means.sizes[table.col]
    if len(cells) == means.count:
        return 1.0
    # Both are sums over the pairs of ratings that are in one cluster and under different means.
    kept = cells * np.sqrt(1 - cells / sizes)
    noise = np.sum(np.bincount(table.row, kept) ** 2) - kept @ kept
    root = sparse.csr_array((cells / np.sqrt(sizes), (table.row, table.col)))
    in_common = product_inner(root, root, root, root)
    in_common -= np.sum((np.bincount(table.col, cells**2) / means.sizes) ** 2)
    effect = np.sum(cells * (own - cells) * (1 - 2 * cells / sizes)) + in_common
    return float(np.clip(noise / effect, 1, 2)) if effect > ROUNDING else 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampling:
    """The clusters within which ratings may depend on each other, and how they came about."""

    workers: Partition | None
    queries: Partition | None
    without_id: NDArray[np.bool_] = field(repr=False)
    batch_without_id: int
    share_at_look: float | None

    @cached_property
    def clusters(self) -> dict[str, Partition]:
        """The partitions by name. One that lies wholly inside the other adds nothing."""
        if self.workers and self.queries:
            pairings = self.workers.crossed(self.queries).count
            if pairings == self.queries.count:
                return {"workers": self.workers}
            if pairings == self.workers.count:
                return {"queries": self.queries}
            return {"workers": self.workers, "queries": self.queries}
        if self.workers:
            return {"workers": self.workers}
        if self.queries:
            return {"queries": self.queries}
        return {"ratings": Partition(np.arange(len(self.without_id)))}


@dataclass(frozen=True, eq=False)
class Fit:
    """`basis` is orthonormal, and is the columns, less the `subtracted` means, times `root`."""

    subtracted: tuple[Partition, ...]
    basis: Floats
    root: Floats
    unknown: Floats
    coefficients: Floats
    residuals: Floats

    @cached_property
    def inverse(self) -> Floats:
        return self.root @ self.root.T


class Covariance(NamedTuple):
    matrix: Floats
    df: float


class _Spread(NamedTuple):
    matrix: Floats
    df: float
    unseen: float  # The share of the weight in clusters whose own error the fit hides.


def covariance_of(fit: Fit, sampling: Sampling, rows: Floats) -> Covariance | str:
    """Return the covariance of contrasts, or the reason that there is none.

    The contrasts must be scaled so that independent errors would give a multiple of the identity.
    """
    weights = fit.basis @ (rows @ fit.root).T
    spreads = []
    for name, clusters in sampling.clusters.items():
        spread = _spread(fit, clusters, weights)
        least = FEW_WORKERS - 1.5 if name == "workers" else 0.5
        if spread.unseen > 0.25 or spread.df < least:
            return f"This rests on too few {name} to estimate its error."
        spreads.append(spread)
    matrix, df = spreads[0].matrix, spreads[0].df
    if len(spreads) == 2:
        workers, queries = sampling.clusters.values()
        shared = _spread(fit, workers.crossed(queries), weights).matrix
        for place, clusters in enumerate((workers, queries)):
            own = spreads[place].matrix
            factor = math.prod(clusters.restoring(means) for means in fit.subtracted)
            # Only an excess is restored: enlarging a chance shortfall would find false effects.
            restored = own + (factor - 1) * _positive_part(own - shared)
            # The estimate's error grows by the whole factor, even where the estimate does not.
            growth = factor * np.trace(own) / max(np.trace(restored), 1e-300)
            own_df = spreads[place].df / max(1.0, float(growth)) ** 2
            spreads[place] = spreads[place]._replace(matrix=restored, df=own_df)
        matrix, df = _combine(spreads[0], spreads[1], shared)
    if df - len(rows) + 1 < 0.5:
        return f"There are too few {' or '.join(sampling.clusters)} to test so many levels at once."
    if len(rows) == 1 and sampling.workers and sampling.workers in fit.subtracted:
        matrix = matrix * min(MAX_CHARGE, len(weights) / (len(weights) - sampling.workers.count))
    if sampling.batch_without_id > 1:
        # The square of a sum of b terms is at most b times the sum of their squares.
        scores = (weights * fit.residuals[:, None])[sampling.without_id]
        matrix = matrix + (sampling.batch_without_id - 1) * scores.T @ scores
    variances = np.linalg.eigvalsh(matrix)
    if float(variances[0]) < ROUNDING * max(1.0, float(variances[-1])):
        return NO_VARIANCE
    return Covariance(matrix, df)


def _spread(fit: Fit, clusters: Partition, weights: Floats) -> _Spread:
    """Return the covariance by one partition, given each rating's weight in each contrast."""
    count = weights.shape[1]
    size = clusters.sums(weights**2).sum(axis=1)
    squares, followed = np.zeros((2, clusters.count))
    for column in weights.T:
        squares += (clusters.sums(weights, column) ** 2).sum(axis=1)
        followed += (clusters.sums(fit.basis, column) ** 2).sum(axis=1)
    # The constant is part of any means that were subtracted, and is then not in the basis.
    constant = (clusters.sums(weights) ** 2).sum(axis=1) / len(weights)
    followed += constant if fit.subtracted else 0
    by_means = sum(_taken_by(each, clusters, weights) - constant for each in fit.subtracted)
    divisor = np.maximum(size, 1e-300)
    leverage = (followed + by_means) / divisor
    scores = clusters.sums(weights, fit.residuals)
    scores /= np.sqrt(1 - leverage.clip(0, MAX_LEVERAGE))[:, None]
    uncertainty = (squares + size**2) / (1 - (followed / divisor).clip(0, MAX_LEVERAGE))
    return _Spread(
        matrix=scores.T @ scores,
        df=count * (count + 1) / float(uncertainty.sum()),
        unseen=float(size[leverage > MAX_LEVERAGE].sum()),
    )


def _taken_by(means: Partition, clusters: Partition, weights: Floats) -> Floats:
    """Return how much of each cluster's squared weights lies along the means of a partition."""
    if means is clusters:
        return np.zeros(clusters.count)
    cells = clusters.crossed(means)
    sums = (cells.sums(weights) ** 2).sum(axis=1) / cells.sizes
    return np.asarray(np.bincount(clusters.codes, sums[cells.codes] / means.sizes[means.codes]))


def _positive_part(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * values.clip(0)) @ vectors.T)


def _combine(first: _Spread, second: _Spread, shared: Floats) -> Covariance:
    both = first.matrix + second.matrix
    floor = first.matrix @ np.linalg.pinv(both, hermitian=True) @ second.matrix
    matrix = floor + _positive_part(both - shared - floor)
    # Neither part can truly be more than the whole, so a sum that is low by chance keeps its df.
    total = max(float(np.trace(matrix)), 1e-300)
    shares = [min(1.0, float(np.trace(each.matrix)) / total) for each in (first, second)]
    uncertainty = shares[0] ** 2 / first.df + shares[1] ** 2 / second.df
    # The cap is the headline test's, for a part from very few clusters that is near 0 by chance.
    df = min(1 / max(uncertainty, 1e-300), min(first.df, second.df) ** 2)
    return Covariance(matrix, max(1.0, df))
