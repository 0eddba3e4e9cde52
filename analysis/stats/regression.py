"""Least squares with errors that allow for workers and queries.

Workers' and queries' means are subtracted wherever the design leaves an estimate enough to go on,
which is the same as fitting a dummy for each. The choice never looks at the answers. The errors are
described in `analysis.stats.regression_errors`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from .coded import CodedRatings
from .inputs import MISSING, Floats, Ints
from .multiple_testing import adjust_for_looks, reach
from .regression_errors import Fit, Partition, Sampling, covariance_of
from .worker_effects import ROUNDING

# Means are subtracted if that leaves an estimate this share of its information. With less, as when
# only a few workers saw two levels, comparing different workers is usually more precise.
LEAST_INFORMATION = 0.2
# A direction of the design with less than this mean square is rounding error.
NO_INFORMATION = 1e-10


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """One contrast with its two-sided test and 95% interval, or the `reason` that it has none."""

    value: float
    se: float | None = None
    df: float | None = None
    p_value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class JointTest:
    """The F test that several contrasts are all 0. `df` is that of the denominator."""

    statistic: float | None = None
    df: float | None = None
    p_value: float | None = None
    reason: str | None = None


def sampling_of(
    coded: CodedRatings, *, by_query: bool = True, tasks: Ints | None = None
) -> Sampling:
    """Say how these ratings depend on each other. Without a `worker` column only queries link them.

    `tasks` tells apart the tasks of a query, which bounds what a worker without an id has rated.
    """
    without_id = (coded.worker == MISSING) & ("worker" in coded.frame)
    workers = None
    if (coded.worker != MISSING).any():
        workers = Partition(np.where(without_id, -1 - np.arange(len(without_id)), coded.worker))
    batch = len(np.unique((coded.task if tasks is None else tasks)[without_id]))
    return Sampling(
        workers=workers,
        queries=Partition(coded.cluster[coded.query]) if by_query else None,
        without_id=without_id,
        batch_without_id=min(batch, coded.tasks_per_worker or batch),
        share_at_look=coded.share_at_look,
    )


def combinations(columns: Sequence[Ints]) -> Ints:
    """Number the combinations of codes that occur, however many others are possible."""
    codes = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        codes = pd.factorize(codes * (column.max(initial=0) + 2) + column + 1)[0]
    return codes


def with_covariate(columns: Floats, coded: CodedRatings) -> Floats:
    """Add any covariate as the last column. A worker without one gets the mean of the rest."""
    values = coded.covariate_values
    if values is None or np.isnan(values).all() or np.nanmin(values) == np.nanmax(values):
        return columns
    centred = np.nan_to_num(values - np.nanmean(values))
    return np.column_stack([columns, centred / np.ptp(centred)])


class Regression:
    """The values regressed on columns of about unit size, among which is any constant.

    With `subtract`, the means of workers and of `queries` may be taken out.
    """

    def __init__(
        self,
        columns: Floats,
        values: Floats,
        sampling: Sampling,
        *,
        subtract: bool = False,
        queries: Ints | None = None,
    ) -> None:
        self.sampling = sampling
        self.unit = float(np.ptp(values)) or 1.0
        self._table = np.column_stack([columns, values / self.unit])
        # A rating without an id would be lost as the only one of its worker.
        workers = sampling.workers if subtract and not sampling.without_id.any() else None
        if workers and not workers.varies_within(columns):
            # Their means would take everything with them.
            workers = None
        self._queries = Partition(queries) if subtract and queries is not None else None
        both = tuple(each for each in (workers, self._queries) if each)
        self._choices = [both, *((each,) for each in both)] if both else []
        self._fits: dict[tuple[Partition, ...], Fit] = {}

    @cached_property
    def plain(self) -> Fit:
        return _fit(self._table, ())

    def contrasts(self, rows: Floats) -> "Contrasts":
        """Return contrasts of the columns, from the best fit that can estimate them all."""
        plain = rows @ self.plain.inverse @ rows.T
        for choice in self._choices:
            if choice not in self._fits:
                self._fits[choice] = _fit(self._table, choice)
            fit = self._fits[choice]
            if np.abs(rows @ fit.unknown).max(initial=0) < 1e-5:
                loss = np.linalg.eigvals(np.linalg.solve(plain, rows @ fit.inverse @ rows.T))
                if loss.real.max() * LEAST_INFORMATION <= 1:
                    return Contrasts(self, fit, rows, self._queries in choice)
        return Contrasts(self, self.plain, rows, within_queries=False)


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Weighted sums of a fit's coefficients, with one row of weights for each."""

    regression: Regression
    fit: Fit
    rows: Floats
    within_queries: bool

    @property
    def within_workers(self) -> bool:
        return self.regression.sampling.workers in self.fit.subtracted

    @property
    def values(self) -> Floats:
        return self.rows @ self.fit.coefficients * self.regression.unit

    def estimates(self) -> list[Estimate]:
        return [self.estimate(row) for row in self.rows]

    def estimate(self, row: Floats) -> Estimate:
        """Return one of the contrasts, or any weighted sum of them."""
        sampling, unit = self.regression.sampling, self.regression.unit
        value = float(row @ self.fit.coefficients) * unit
        length = float(np.sqrt(row @ self.fit.inverse @ row))
        found = covariance_of(self.fit, sampling, row[None] / length)
        if isinstance(found, str):
            return Estimate(value=value, reason=found)
        se = float(np.sqrt(found.matrix[0, 0])) * length * unit
        distance = reach(found.df, 0.05, sampling.share_at_look) * se
        p_value = 2 * special.stdtr(found.df, -abs(value) / se)
        return Estimate(
            value=value,
            se=se,
            df=found.df,
            p_value=float(adjust_for_looks(p_value, sampling.share_at_look)),
            ci_low=value - distance,
            ci_high=value + distance,
        )

    def test(self) -> JointTest:
        """Refer Wald's statistic to Hotelling's T squared, which allows for few clusters."""
        sampling, count = self.regression.sampling, len(self.rows)
        root = np.linalg.cholesky(self.rows @ self.fit.inverse @ self.rows.T)
        rows = np.linalg.solve(root, self.rows)
        found = covariance_of(self.fit, sampling, rows)
        if isinstance(found, str):
            return JointTest(reason=found)
        values, df = rows @ self.fit.coefficients, found.df - count + 1
        statistic = float(values @ np.linalg.solve(found.matrix, values)) * df / found.df / count
        p_value = adjust_for_looks(special.fdtrc(count, df, statistic), sampling.share_at_look)
        return JointTest(statistic=statistic, df=df, p_value=float(p_value))


def directions(columns: Floats) -> tuple[Floats, Floats]:
    """Return a root R of the inverse of X'X, and the combinations of columns that are always 0."""
    squares, vectors = np.linalg.eigh(columns.T @ columns)
    known = squares > NO_INFORMATION * len(columns)
    return vectors[:, known] / np.sqrt(squares[known]), vectors[:, ~known]


def _fit(table: Floats, subtracted: tuple[Partition, ...]) -> Fit:
    table = subtract_means(table, subtracted)
    columns, values = table[:, :-1], table[:, -1]
    root, unknown = directions(columns)
    basis = columns @ root
    along = values @ basis
    residuals = values - basis @ along
    return Fit(subtracted, basis, root, unknown, root @ along, residuals)


def subtract_means(table: Floats, partitions: tuple[Partition, ...]) -> Floats:
    """Return what dummies for up to two partitions leave of each column.

    The second one's effects are found by conjugate gradients, so no step is larger than the table.
    """
    if not partitions:
        return table
    first, second = partitions[0], partitions[-1]
    left = first.centred(table)
    if second is first:
        return left
    step, previous = np.zeros((second.count, table.shape[1])), np.ones(table.shape[1])
    # In exact arithmetic this ends within one step for each effect.
    for _ in range(2 * second.count + 10):
        sums = second.sums(left)
        means = sums / second.sizes[:, None]
        size = (sums * means).sum(axis=0)
        is_open = size > ROUNDING**2 * len(table)
        if not is_open.any():
            break
        step = (means + step * size / previous) * is_open
        change, previous = first.centred(step[second.codes]), np.where(is_open, size, 1)
        left = left - change * (size / np.where(is_open, (change**2).sum(axis=0), 1))
    return left
