"""The variance of a difference between conditions when both workers and queries are samples.

A rating is its task's mean, plus its worker's effect in that condition, plus noise. Within a
cluster (a query, or a group of queries) these may depend on each other in any way; between
clusters, ratings are linked only by their worker. The variance is then Q + W:

- Q is the spread between clusters, by the delete-one jackknife. For k ungrouped queries with
  differences d it is var(d) / k, as in the paired t-test.
- W is what Q misses because clusters share workers. It has a term for the variance of worker
  effects in each arm and one for their covariance across arms, each multiplied by its exposure:
  what a value of 1 adds to the true variance, less what it adds to the expectation of Q.

Terms that a design lacks vanish. For ratings without worker ids W cannot be estimated, so the
most that it could be is added: see `variance_without_ids`. Where workers rate both conditions,
`analysis.stats.within` takes over.
"""

import math
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from scipy import special

from .design import Design, Overlap
from .inputs import Floats
from .worker_effects import (
    ROUNDING,
    estimate_across_tasks,
    estimate_within_tasks,
    has_repeated_tasks,
    variance_without_ids,
)

# A pair of arms: 0 is the condition and 1 the baseline.
Term = tuple[int, int]
TERMS = ((0, 0), (1, 1), (0, 1))
# Terms measured on more data: each one's share of the variance within a task, and its df.
BorrowedEffects = dict[Term, tuple[float, float]]
# With fewer, the test finds effects that are not there too often.
FEW_CLUSTERS = 10


class Spread:
    """Q as `variance`, with its degrees of freedom and each cluster's weight in it."""

    def __init__(self, design: Design) -> None:
        self.weights = _jackknife_weights(design)
        self.variance = float(self.weights @ design.residuals**2)
        self.df = _cluster_df(design.shares, self.weights)


@dataclass(frozen=True)
class DifferenceVariance:
    """Q + W with Satterthwaite's degrees of freedom, and cautions about the estimate."""

    total: float
    df: float
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _WorkerPart:
    variance: float = 0.0
    uncertainty: float = 0.0  # Half the sampling variance of `variance`.
    note: str = ""


def difference_variance(
    design: Design, borrowed: BorrowedEffects | None = None
) -> DifferenceVariance | None:
    """Return the variance for two clusters or more, or None if the design hides worker effects.

    The `borrowed` effects are used only if the design has too few pairs of ratings by one worker.
    """
    spread = Spread(design)
    workers = _worker_part(design, borrowed)
    if workers is None:
        return None
    bound, bound_uncertainty = variance_without_ids(design, workers.variance)
    total = spread.variance + workers.variance + bound
    uncertainty = workers.uncertainty + bound_uncertainty
    return finish_variance(design, spread, total, uncertainty, workers.note)


def finish_variance(
    design: Design, spread: Spread, total: float, uncertainty: float, note: str = ""
) -> DifferenceVariance:
    """Add degrees of freedom and notes. `uncertainty` is half the variance of all but Q."""
    uncertainty += spread.variance**2 / spread.df
    df = total**2 / uncertainty if uncertainty else spread.df
    # With two or three clusters Q often comes out near 0 by chance, and the test would then get
    # W's many degrees of freedom. The cap that prevents this was chosen by simulation.
    df = min(df, spread.df**2)
    if not design.ratings_without_id:
        df = min(df, float(max_df(sum(arm.effective_workers for arm in design.arms))))
    notes = [note] if note else []
    if round(spread.df + 1) < FEW_CLUSTERS:
        few = f"Fewer than {FEW_CLUSTERS} {design.name_of_clusters}"
        notes.append(f"{few} carry most weight, so the p-value is rough.")
    return DifferenceVariance(total, max(1.0, float(df)), tuple(notes))


def independent_se(first: Floats, second: Floats, *, binary: bool) -> float | None:
    """Return the standard error that takes every rating as independent.

    For 0/1 answers it is sqrt(p (1 - p) (1 / n1 + 1 / n2)), with p the rate in both arms
    together; for graded ones, sqrt(s1^2 / n1 + s2^2 / n2). statsmodels' z-tests do not return it,
    and the design effect needs it.
    """
    if binary:
        rate = (first.sum() + second.sum()) / (len(first) + len(second))
        variance = rate * (1 - rate) * (1 / len(first) + 1 / len(second))
    elif min(len(first), len(second)) > 1:
        variance = first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second)
    else:
        return None
    return math.sqrt(variance) if variance > ROUNDING**2 else None


def max_df(workers: float | Floats) -> Floats:
    """Return a cap on the degrees of freedom of a test with this many workers in both arms.

    With a dozen workers W often comes out near 0 by chance, and the test would then get Q's many
    degrees of freedom. So they are capped at those of a t-test on the workers.
    """
    return np.where(np.round(workers) <= 12, np.asarray(workers) - 2, np.inf)


def worker_df(loads: Floats) -> float:
    """Return the degrees of freedom of a variance between workers, weighted by these loads.

    This matches two moments of sum(load (u - mean)^2) for independent u, where the mean weighs
    workers by their ratings, which go as the root of the load. Equal loads give workers - 1.
    """
    loads = loads / loads.sum()
    shares = np.sqrt(loads) / np.sqrt(loads).sum()
    # The covariance of two workers' u - mean is shift_i + shift_j, plus 1 if they are the same.
    shift = shares @ shares / 2 - shares
    mean_shift = loads @ shift
    spread = loads**2 @ (1 + 4 * shift) + 2 * mean_shift**2 + 2 * loads @ shift**2
    return max(1.0, float((1 + 2 * mean_shift) ** 2 / spread)) if spread > 1e-12 else 1.0


def _cluster_df(shares: Floats, weights: Floats) -> float:
    """Return Q's degrees of freedom: clusters - 1, or fewer when their sizes differ.

    This matches two moments of Q for independent queries, as Bell and McCaffrey's do.
    """
    scaled = weights * shares
    mean = scaled @ (1 - shares)
    return float(mean**2 / (scaled**2 @ (1 - 2 * shares) + (scaled @ shares) ** 2))


def _worker_part(design: Design, borrowed: BorrowedEffects | None) -> _WorkerPart | None:
    pairs = worker_pairs(design)
    if not pairs:
        return _WorkerPart()
    overlaps, exposures = exposed_terms(design, list(pairs))
    if borrowed and should_borrow(design, pairs, borrowed):
        return _borrowed_part(design, dict(zip(pairs, exposures, strict=True)), borrowed)
    known = [covariance_within_tasks(design, *term) for term in overlaps]
    covariances, noise, note = np.array(known), 0.0, ""
    if None in known:
        fit = estimate_across_tasks(design, list(overlaps.values()), known, exposures)
        if fit is None:
            return None
        covariances, noise = fit
        note = (
            "Too few tasks have a second worker to compare with, so differences between workers "
            "are estimated across queries, which is less precise."
        )
    parts = exposures * covariances
    # Subtracting a noisy estimate takes the care of `within_variance`, so here W stops at 0.
    variance = max(0.0, float(parts.sum()))

    loads = [np.abs(each.by_worker) for each in overlaps.values()]
    if (0, 1) in overlaps or None in known:
        # The terms come from the same people or the same fit, so they are one estimate.
        parts, loads = np.array([variance]), [np.sum(loads, axis=0)]
    spread = np.sqrt((parts**2 / [worker_df(load) for load in loads]).sum())
    uncertainty = float(spread + noise) ** 2
    if noise:
        signal_to_noise = variance / math.sqrt(2) / float(spread + noise)
        uncertainty *= float(censored_normal_variance(signal_to_noise))
    return _WorkerPart(variance, uncertainty, note)


def censored_normal_variance(mean: float | Floats) -> Floats:
    """Return the variance of max(0, X) for a normal X with this mean and variance 1.

    W is held at 0 or more, so an estimate that is mostly noise varies less than the noise does.
    """
    above, density = special.ndtr(mean), np.exp(-(mean**2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray((mean**2 + 1) * above + mean * density - (mean * above + density) ** 2)


def should_borrow(
    design: Design, pairs: dict[Term, Overlap], borrowed: BorrowedEffects | None
) -> bool:
    """Say whether a rating has, on average, under one other by its worker in another cluster.

    Then the design's own estimate is mostly noise, and W is small enough to bear a rough one.
    """
    if not borrowed or not set(pairs) <= set(borrowed):
        return False
    count = sum(each.total() * (1 if a == b else 2) for (a, b), each in pairs.items())
    ratings = sum(len(arm.value) for arm in design.arms)
    return count < ratings and all(has_repeated_tasks(arm) for arm in design.arms)


def _borrowed_part(
    design: Design, exposures: dict[Term, float], borrowed: BorrowedEffects
) -> _WorkerPart:
    scale = [math.sqrt(arm.task_variance) for arm in design.arms]
    variance = uncertainty = 0.0
    for (a, b), exposure in exposures.items():
        correlation, df = borrowed[a, b]
        part = float(exposure) * correlation * scale[a] * scale[b]
        variance += part
        uncertainty += part**2 / df
    note = (
        "Few workers rated two of these queries, so differences between workers are "
        "estimated from all categories together."
    )
    return _WorkerPart(max(0.0, variance), uncertainty, note)


def worker_pairs(design: Design) -> dict[Term, Overlap]:
    """Count pairs of ratings by one worker in different clusters, for each term that has any."""
    counts = [design.cells.sums(arm) for arm in design.arms]
    terms = TERMS if design.workers_in_both else TERMS[:2]
    pairs = {(a, b): Overlap(design.cells, counts[a], counts[b]) for a, b in terms}
    return {term: each for term, each in pairs.items() if each.total() > 0}


def exposed_terms(design: Design, terms: list[Term]) -> tuple[dict[Term, Overlap], Floats]:
    """Return the covariance between clusters per unit of each term, and each term's exposure."""
    first, second = (design.cells.sums(arm, arm.weights) for arm in design.arms)
    tables = {(0, 0): (first, first), (1, 1): (second, second), (0, 1): (first, -2 * second)}
    overlaps = {term: Overlap(design.cells, *tables[term]) for term in terms}
    weights = _jackknife_weights(design)
    return overlaps, np.array([_exposure(o, design.shares, weights) for o in overlaps.values()])


def _jackknife_weights(design: Design) -> Floats:
    return (1 - 1 / design.clusters) / (1 - design.shares) ** 2


def _exposure(overlap: Overlap, shares: Floats, weights: Floats) -> float:
    """Return what a term of 1 adds to the true variance, less what it adds to the mean of Q."""
    row_sums = overlap.times(np.ones(len(shares)))
    return float(row_sums @ (1 - weights @ shares**2 + 2 * weights * shares))


def covariance_within_tasks(design: Design, a: int, b: int) -> float | None:
    """Return one term's estimate from the tasks that have several workers, if enough do."""
    first, second = design.arms[a], design.arms[b]
    if a != b:
        is_known = has_repeated_tasks(first) and has_repeated_tasks(second)
        return estimate_within_tasks(design, first, second) if is_known else None
    key = sha256(first.rows.tobytes() + first.value.tobytes()).digest()
    if key not in design.worker_variances:
        found = estimate_within_tasks(design, first, first) if has_repeated_tasks(first) else None
        design.worker_variances[key] = None if found is None else max(0.0, found)
    return design.worker_variances[key]
