"""The headline test of whether two conditions differ."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import pandas as pd
from scipy import special

from .coded import Circumstances, CodedRatings, Pair, code_pairs
from .design import Arm, Design, build_design
from .inputs import Floats, Ints, optional_ids
from .multiple_testing import (
    Adjustment,
    adjust_for_looks,
    adjust_p_values,
    one_sided_p_value,
    reach,
)
from .tables import Result
from .variance import BorrowedEffects, difference_variance, independent_se
from .warm_up import Adjusted, adjust_design
from .within import within_variance
from .worker_effects import ROUNDING, can_be_bounded

# With fewer in an arm, the test finds effects that are not there too often.
FEW_WORKERS = 5
NO_RATINGS = "There are no ratings in {}."
NO_IDS_AND_NO_REPEATS = (
    "The ratings have no worker ids and each task has only one, so nothing shows how much the "
    "workers differ."
)
WORKERS_HIDDEN = (
    "Too few tasks have a second worker, and too few workers share the rest, to tell "
    "differences between workers from a difference between conditions."
)


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """The test of `condition` minus `baseline`. An undefined value is None, and `reason` says why.

    The means weigh each shared query equally. `z` is `difference / se`; the two-sided `p_value`
    and the 95% interval refer it to Student's t with `df` degrees of freedom. `pooled_z` takes
    all ratings as independent, and `design_effect` is `se` squared over that test's variance.
    `workers` counts the distinct ids, and is None when there are none. `effect_size` is Cohen's
    h for rates and Cohen's d for graded answers. `p_adjusted` is set by the functions that make
    several comparisons. With a `share_at_look`, `p_value` and the interval allow for stopping.

    With a `covariate`, the difference, its test and the effect size are adjusted by `slope`. The
    means stay as observed, the `unadjusted_` fields hold the test without it, and `precision_gain`
    is that test's variance over this one's. With a `margin`, `equivalence_p_value` is the larger of
    two one-sided p-values. `workers_in_both` counts those who rated both conditions.
    """

    condition: str
    baseline: str
    condition_mean: float | None = None
    baseline_mean: float | None = None
    difference: float | None = None
    se: float | None = None
    z: float | None = None
    df: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    effect_size: float | None = None
    effect_size_name: str | None = None
    pooled_z: float | None = None
    pooled_p_value: float | None = None
    design_effect: float | None = None
    equivalence_p_value: float | None = None
    unadjusted_difference: float | None = None
    unadjusted_se: float | None = None
    unadjusted_ci_low: float | None = None
    unadjusted_ci_high: float | None = None
    unadjusted_p_value: float | None = None
    slope: float | None = None
    precision_gain: float | None = None
    queries: int = 0
    ratings: int = 0
    workers: int | None = None
    workers_in_both: int = 0
    method: str = "none"
    notes: tuple[str, ...] = ()
    reason: str | None = None


def compare_conditions(
    ratings: pd.DataFrame, *, condition: str, baseline: str, **circumstances: Unpack[Circumstances]
) -> Comparison:
    """Test the mean difference over shared queries, allowing for both workers and queries.

    `ratings` has the columns `query`, `condition` and `value` (0 or 1, or a point on a scale),
    and may have `worker` and `group`, with gaps. Workers and queries (or groups) are taken as
    random samples, and who rated what, and how often, as unrelated to the answers. The variance
    is described in `analysis.stats.variance`, and the other arguments in `Circumstances`.
    """
    coded = code_pairs(ratings, [(condition, baseline)], **circumstances)
    return compare_rows(coded, (condition, baseline), coded.rows(condition), coded.rows(baseline))


def compare_pairs(
    ratings: pd.DataFrame,
    *,
    pairs: Sequence[Pair],
    adjust: Adjustment = "holm",
    workers: Mapping[Pair, Sequence[Hashable]] | None = None,
    **circumstances: Unpack[Circumstances],
) -> list[Comparison]:
    """Run `compare_conditions` on each (condition, baseline), adjusting p over the pairs.

    With `workers`, each pair is tested on the ratings of those who are listed for it.
    """
    coded = code_pairs(ratings, pairs, **circumstances)
    ids = optional_ids(coded.frame, "worker")[1].tolist() if workers else []
    code_of = {worker: code for code, worker in enumerate(ids)}
    results = []
    for pair in pairs:
        own, arms = coded, [coded.rows(name) for name in pair]
        if workers:
            # The spare last entry is for ratings without an id.
            is_listed = np.zeros(len(ids) + 1, dtype=bool)
            is_listed[[code_of[each] for each in workers[pair] if each in code_of]] = True
            arms = [rows[is_listed[coded.worker[rows]]] for rows in arms]
        if not (coded.graded or coded.is_binary):
            # Whether the values are rates is judged from the pair's own.
            own = coded.only(np.concatenate(arms))
            arms = [own.rows(name) for name in pair]
        results.append(compare_rows(own, pair, arms[0], arms[1]))
    return with_adjusted_p_values(results, adjust)


def with_adjusted_p_values(family: Sequence[Comparison], adjust: Adjustment) -> list[Comparison]:
    adjusted = adjust_p_values([each.p_value for each in family], method=adjust)
    return [replace(each, p_adjusted=p) for each, p in zip(family, adjusted, strict=True)]


def compare_rows(
    coded: CodedRatings,
    pair: Pair,
    treated: Ints,
    baseline: Ints,
    borrowed: BorrowedEffects | None = None,
) -> Comparison:
    """Compare two sets of rows of a study that is already coded."""
    result, covariate = Comparison(condition=pair[0], baseline=pair[1]), coded.covariate_values
    for name, rows in zip(pair, (treated, baseline), strict=True):
        if len(rows) == 0:
            return replace(result, reason=NO_RATINGS.format(name))
    design = build_design(coded, treated, baseline)
    if design.queries == 0:
        return replace(result, reason="No query has ratings in both conditions.")

    result = _with_description(result, design, coded, available=len(treated) + len(baseline))
    values = np.concatenate([arm.value for arm in design.arms])
    low, unit = float(values.min()), float(np.ptp(values))
    # On a scale from 0 to 1, fourth powers cannot overflow and rounding error has a known size.
    design = design.with_values(*((arm.value - low) / (unit or 1) for arm in design.arms))
    result = _with_effect_size(result, design, coded, unit)
    if unit == 0:
        return replace(result, reason="All answers are alike, so there is no variance to test.")
    plain = _with_tests(result, design, coded, unit, borrowed)
    if covariate is None:
        return plain
    adjusted = adjust_design(design, covariate) if plain.se else None
    if adjusted is None:
        note = "Workers' warm-up answers are missing or all alike, so nothing is adjusted."
        return replace(plain, notes=(*plain.notes, note)) if plain.se else plain
    difference = _difference(adjusted.design) * unit
    result = replace(result, difference=difference, slope=adjusted.slope * unit)
    result = _with_effect_size(result, design, coded, unit)
    result = _with_tests(result, design, coded, unit, borrowed, adjusted)
    return _beside_unadjusted(result, plain, design, covariate)


def _difference(design: Design) -> float:
    return float(design.arms[0].means.mean() - design.arms[1].means.mean())


def _with_effect_size(
    result: Comparison, design: Design, coded: CodedRatings, unit: float
) -> Comparison:
    """Add Cohen's h, or the difference over the pooled standard deviation of single ratings."""
    first, second = result.condition_mean or 0.0, result.baseline_mean or 0.0
    difference = result.difference or 0.0
    if coded.is_rate:
        shift = (difference - (first - second)) / 2
        angles = np.arcsin(np.sqrt(np.clip([first + shift, second - shift], 0, 1)))
        h = 2 * (angles[0] - angles[1])
        return replace(result, effect_size=float(h), effect_size_name="Cohen's h")
    if unit == 0:
        return result
    squares = sum(len(arm.value) * float(arm.value.var()) for arm in design.arms)
    d = None
    if squares >= ROUNDING**2:
        d = difference / unit / math.sqrt(squares / (result.ratings - 2))
    return replace(result, effect_size=d, effect_size_name="Cohen's d")


def _beside_unadjusted(
    result: Comparison, plain: Comparison, design: Design, covariate: Floats
) -> Comparison:
    lacking = np.concatenate([arm.worker[np.isnan(covariate[arm.rows])] for arm in design.arms])
    if count := len(np.unique(lacking)):
        note = f"Workers with no warm-up answer ({count:,}) are given the mean of the others."
        result = replace(result, notes=(*result.notes, note))
    return replace(
        result,
        unadjusted_difference=plain.difference,
        unadjusted_se=plain.se,
        unadjusted_ci_low=plain.ci_low,
        unadjusted_ci_high=plain.ci_high,
        unadjusted_p_value=plain.p_value,
        precision_gain=(plain.se / result.se) ** 2 if plain.se and result.se else None,
    )


def _with_description(
    result: Comparison, design: Design, coded: CodedRatings, *, available: int
) -> Comparison:
    condition_mean, baseline_mean = (float(arm.means.mean()) for arm in design.arms)
    used = sum(len(arm.value) for arm in design.arms)
    clusters, notes = design.name_of_clusters, []
    if used < available:
        notes.append(
            "Queries rated in only one of the two conditions are left out "
            f"({available - used:,} of {available:,} ratings)."
        )
    method = "workers" if design.is_within and design.queries == 1 else f"workers and {clusters}"
    if design.ratings_without_id:
        batch = coded.tasks_per_worker
        which = "Some ratings" if design.workers_with_id else "The ratings"
        extent = f"up to {batch:,} of the tasks" if batch else "every task"
        notes.append(
            f"{which} have no worker id ({design.ratings_without_id:,} of {used:,}), so the test "
            f"assumes the worst: that each of those workers rated {extent}, and that all "
            "disagreement is between workers."
        )
        method = f"{clusters} and, by an upper bound, workers"
    return replace(
        result,
        condition_mean=condition_mean,
        baseline_mean=baseline_mean,
        difference=condition_mean - baseline_mean,
        queries=design.queries,
        ratings=used,
        workers=design.workers_with_id or None,
        workers_in_both=design.workers_in_both,
        method=method,
        notes=tuple(notes),
    )


def _with_tests(
    result: Comparison,
    design: Design,
    coded: CodedRatings,
    unit: float,
    borrowed: BorrowedEffects | None,
    adjusted: Adjusted | None = None,
) -> Comparison:
    """Add the pooled test and the headline test, for a design whose values are in `unit`s."""
    first, second = design.arms
    pooled_se = independent_se(first.value, second.value, binary=coded.is_binary)
    if pooled_se is not None:
        z = float(first.value.mean() - second.value.mean()) / pooled_se
        result = replace(result, pooled_z=z, pooled_p_value=float(2 * special.ndtr(-abs(z))))
    if reason := _reason_for_no_test(result, design):
        return replace(result, reason=reason)
    design = adjusted.design if adjusted else design
    variance = (within_variance if design.is_within else difference_variance)(design, borrowed)
    if variance is None:
        return replace(result, reason=WORKERS_HIDDEN)
    if adjusted:
        variance = adjusted.allow_for_slope(variance)
    se = math.sqrt(variance.total)
    if se < ROUNDING or pooled_se is None:
        reason = "The difference is the same throughout, so its variance cannot be estimated."
        return replace(result, reason=reason)
    assert result.difference is not None
    z = _difference(design) / se
    distance = reach(variance.df, 0.05, coded.share_at_look) * (se * unit)
    p_value = adjust_for_looks(2 * special.stdtr(variance.df, -abs(z)), coded.share_at_look)
    equivalence_p_value = None
    if coded.margin is not None:
        # Of the two one-sided tests, that against the nearer margin has the larger p-value.
        t = (coded.margin - abs(result.difference)) / (se * unit)
        equivalence_p_value = one_sided_p_value(t, variance.df, coded.share_at_look)
    widest_possible = 1.0 if coded.is_rate else unit
    return replace(
        result,
        se=se * unit,
        z=z,
        df=variance.df,
        p_value=float(p_value),
        ci_low=max(-widest_possible, result.difference - distance),
        ci_high=min(widest_possible, result.difference + distance),
        equivalence_p_value=equivalence_p_value,
        design_effect=(se / pooled_se) ** 2,
        notes=result.notes + variance.notes,
    )


def _reason_for_no_test(result: Comparison, design: Design) -> str | None:
    if design.queries == 1 and not design.is_within:
        return "Only one query has ratings in both conditions; the test needs at least two."
    if design.clusters == 1 < design.queries:
        return "All queries are in one group; the test needs at least two groups."
    for name, arm in zip((result.condition, result.baseline), design.arms, strict=True):
        if has_few_workers(arm):
            return (
                f"Fewer than {FEW_WORKERS} workers gave most of the ratings in {name}, so their "
                "habits cannot be told from the effect of the condition."
            )
    if not can_be_bounded(design):
        return NO_IDS_AND_NO_REPEATS
    return None


def has_few_workers(arm: Arm) -> bool:
    return round(arm.effective_workers) < FEW_WORKERS
