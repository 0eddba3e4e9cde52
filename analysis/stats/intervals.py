"""Intervals for a rate, and the cluster bootstrap behind the intervals of other statistics."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from .inputs import Floats, Ints, StatsError

# A 95% interval reaches this many standard errors either way.
Z_95 = float(special.ndtri(0.975))
# The bootstrap draws about this many clusters at a time, which bounds its memory.
DRAWS_AT_ONCE = 1_000_000


def wilson_interval(successes: int, total: int, *, confidence: float = 0.95) -> tuple[float, float]:
    """Return Wilson's score interval for independent ratings, without continuity correction."""
    if not 0 < total < math.inf:
        raise StatsError(f"An interval needs at least one rating, but the total is {total}.")
    if not 0 <= successes <= total:
        raise StatsError(f"Successes must be from 0 to the total of {total}, not {successes}.")
    if not 0 < confidence < 1:
        raise StatsError(f"Give confidence between 0 and 1, such as 0.95, not {confidence}.")
    low, high = wilson_bounds(successes, total, confidence=confidence)
    return float(low), float(high)


def wilson_bounds(
    successes: float | Floats | Ints, total: float | Floats | Ints, *, confidence: float = 0.95
) -> tuple[Floats, Floats]:
    """Return `wilson_interval` for arrays of counts that are known to be valid."""
    z, size = -special.ndtri((1 - confidence) / 2), np.asarray(total)
    rate, widening = successes / size, 1 + z**2 / size
    centre = (rate + z**2 / (2 * size)) / widening
    distance = z * np.sqrt(rate * (1 - rate) / size + z**2 / (4.0 * size**2)) / widening
    low, high = np.maximum(centre - distance, 0), np.minimum(centre + distance, 1)
    # Rounding would otherwise leave a rate of 0 or 1 just outside its own interval.
    return np.where(successes == 0, 0.0, low), np.where(successes == total, 1.0, high)


def share_interval(values: ArrayLike, clusters: ArrayLike) -> tuple[float, float]:
    """Return a 95% score interval for the mean of values from 0 to 1 that come in clusters.

    Where a few clusters hold most of the rare outcomes, a sample that happens to lack them has
    both a low rate and a low variance, so the usual intervals are too narrow just when they are
    wrong. This one asks what share w of unseen clusters, all 1s or all 0s, the sample could have
    missed. At a distance d from the mean, they would move it by w d, and the bound is where

        k (w d)^2 = z^2 (1 - w) (k v + w d^2).

    v is the cluster-robust variance of the mean, raised for few clusters by the squared ratio of
    two t quantiles, as Korn and Graubard do. k is Kish's effective number of clusters. For 0s and
    1s with one value to a cluster, this is Wilson's interval.

    A sample may also have drawn more such clusters than their share. So where clusters have several
    values, each bound reaches at least the exact Poisson limit for the d^2 / v independent clusters
    that the outcomes are worth. That matters only where those are few.
    """
    y = np.asarray(values, dtype=float)
    return clustered_bounds(float(y.mean()), y - y.mean(), clusters, spread=float(y.var()))


def clustered_bounds(
    mean: float,
    deviations: Floats,
    clusters: ArrayLike,
    *,
    spread: float,
    sampling_cost: float = 0.0,
) -> tuple[float, float]:
    """Return `share_interval` for a mean that may have been estimated from a sample of the values.

    `spread` is the variance of one value, and the deviations from the mean show how values of one
    cluster vary together. Sampling adds `sampling_cost` times `spread` to the mean's variance.
    """
    codes, total = pd.factorize(np.asarray(clusters))[0], len(deviations)
    sizes = np.bincount(codes)
    k = 1 / (float(np.sum(sizes**2)) / total**2 + sampling_cost)
    shared = float(np.sum(np.bincount(codes, deviations) ** 2) - np.sum(deviations**2))
    variance = max(0.0, spread / total + shared / total**2)
    if len(sizes) > 1:
        few, many = special.stdtrit([len(sizes) - 1, total - 1], 0.975)
        variance *= float(few / many) ** 2
    variance += spread * sampling_cost

    def margin_towards(distance: float) -> float:
        if distance == 0:
            return 0
        # The bound is a quadratic in w, with these coefficients.
        a = (k + Z_95**2) * distance**2
        b, c = Z_95**2 * (distance**2 - k * variance), Z_95**2 * k * variance
        share = (b + math.sqrt(b**2 + 4 * a * c)) / (2 * a)
        if len(sizes) < total and variance > 0:
            count = distance**2 / variance
            share = max(share, 1 - float(special.gammaincinv(count, 0.025)) / count)
        return distance * share

    return mean - margin_towards(mean), mean + margin_towards(1 - mean)


def bootstrap_totals(
    by_cluster: Floats | Ints, *, resamples: int, seed: int, merge_equal_rows: bool = False
) -> Floats:
    """Resample the rows of a table with replacement, and return each resample's column totals.

    The table has one row of sums for each cluster, so this bootstraps any statistic that can be
    worked out from sums. Where most rows repeat, `merge_equal_rows` is much quicker: it draws only
    how often each distinct row occurs. The same seed then gives other resamples.
    """
    rng, clusters = np.random.default_rng(seed), len(by_cluster)
    if merge_equal_rows:
        rows, repeats = np.unique(by_cluster.astype(float), axis=0, return_counts=True)
        return np.asarray(rng.multinomial(clusters, repeats / clusters, size=resamples) @ rows)
    block, totals = max(1, DRAWS_AT_ONCE // clusters), []
    for start in range(0, resamples, block):
        draws = rng.integers(clusters, size=(min(block, resamples - start), clusters))
        # An offset for each resample lets one call count them all.
        draws += clusters * np.arange(len(draws))[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        totals.append(times_drawn.astype(float) @ by_cluster)
    return np.concatenate(totals)
