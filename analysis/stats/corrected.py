"""A judge's rate, corrected with people's labels on a random sample of what it judged.

This is prediction-powered inference (Angelopoulos and others). docs/statistics.md has the figures.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .inputs import Floats, StatsError
from .intervals import clustered_bounds
from .tables import Result

# A sample with no error of the judge's does not show that it makes none. The interval allows for
# this many more errors than were seen, after the rule of three.
UNSEEN_ERRORS = 3


@dataclass(frozen=True, kw_only=True)
class CorrectedRate(Result):
    rate: float
    ci_low: float
    ci_high: float
    judge_rate: float
    labelled: int
    # How far the verdicts are trusted, from 0 to 1. At 0 the rate is that of the labels alone.
    slope: float
    # This many labels, with no judge, would be as precise.
    effective_labels: float


def corrected_rate(
    *, verdicts: ArrayLike, labels: ArrayLike, clusters: ArrayLike | None = None
) -> CorrectedRate:
    """Return the rate that labels on every response would give, with a 95% interval.

    `verdicts` and `labels` run from 0 to 1, and `labels` is NaN outside the sample, which must be
    random. Responses with one value of `clusters`, such as a fact, are not taken as independent.

    With verdicts f on N responses and labels y on n, the rate is mean(y - b f) on the sample plus
    b mean(f) on all, where b is the slope of y on f, kept between 0 and 1. Its variance is
    var(y) / N + var(y - b f) (1/n - 1/N), and the interval is Wilson's at the number of labels
    that alone would have that variance.
    """
    f, all_labels = _as_shares("verdicts", verdicts), _as_shares("labels", labels)
    groups = np.arange(len(f)) if clusters is None else np.asarray(clusters)
    _check(f, all_labels, groups)
    in_sample = ~np.isnan(all_labels)
    y, sampled_f = all_labels[in_sample], f[in_sample]
    labelled, responses = len(y), len(f)

    slope = 0.0
    if np.ptp(sampled_f) > 0:
        slope = float(np.clip(np.cov(y, sampled_f, ddof=0)[0, 1] / sampled_f.var(), 0, 1))
    errors = y - slope * sampled_f
    rate = float(np.clip(errors.mean() + slope * f.mean(), 0, 1))
    if labelled == responses:
        # Rounding would otherwise leave it a hair from the labels' own rate.
        rate = float(y.mean())

    # These have the corrected rate as their mean, and show how alike a cluster's responses are.
    estimates = errors.mean() + slope * f
    estimates[in_sample] += (errors - errors.mean()) * responses / labelled
    cost = sampling_cost(
        label_variance=float(y.var()),
        error_variance=float(errors.var()) + UNSEEN_ERRORS * slope**2 / labelled,
        labelled=labelled,
        responses=responses,
    )
    low, high = clustered_bounds(
        rate, estimates - estimates.mean(), groups, spread=rate * (1 - rate), sampling_cost=cost
    )
    return CorrectedRate(
        rate=rate,
        ci_low=low,
        ci_high=high,
        judge_rate=float(f.mean()),
        labelled=labelled,
        slope=slope,
        effective_labels=1 / (1 / responses + cost),
    )


def sampling_cost(
    *, label_variance: float, error_variance: float, labelled: int, responses: int
) -> float:
    """Return the variance that labelling only a sample adds, in units of one label's variance.

    It is never more than it would be with no judge.
    """
    unexplained = min(1.0, error_variance / label_variance) if label_variance else 1.0
    return unexplained * (1 / labelled - 1 / responses)


def _as_shares(name: str, values: ArrayLike) -> Floats:
    try:
        shares = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise StatsError(f"The {name} must be numbers, such as 1 for yes and 0 for no.") from None
    if shares.ndim != 1:
        raise StatsError(f"Give the {name} as a list, with one for each response.")
    if ((shares < 0) | (shares > 1)).any():
        raise StatsError(f"The {name} must be from 0 to 1, such as 1 for yes and 0 for no.")
    return shares


def _check(verdicts: Floats, labels: Floats, clusters: ArrayLike) -> None:
    if len(labels) != len(verdicts):
        raise StatsError(
            f"There are {len(verdicts):,} verdicts and {len(labels):,} labels. Give one of each "
            "for every response, with NaN as the label outside the sample."
        )
    if np.shape(clusters) != verdicts.shape or pd.isna(np.asarray(clusters)).any():
        raise StatsError("Give one cluster for every response, or no clusters.")
    if np.isnan(verdicts).any():
        raise StatsError("Some responses have no verdict. Judge them, or leave them out.")
    if np.isnan(labels).all():
        raise StatsError("No response has a label. Label a random sample of them.")
