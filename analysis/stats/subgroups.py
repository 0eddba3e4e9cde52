"""Results within each category of queries, and within each group of workers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Unpack

import numpy as np
import pandas as pd

from .coded import Circumstances, CodedRatings, Pair, check_pairs, code_pairs, code_ratings
from .comparison import Comparison, compare_rows, with_adjusted_p_values
from .design import Overlap, build_design
from .inputs import MISSING, Ints, StatsError, optional_ids, require_columns, split_rows
from .means import ConditionMean, mean_of_rows
from .multiple_testing import Adjustment
from .variance import BorrowedEffects, covariance_within_tasks, worker_df, worker_pairs
from .warm_up import adjust_design


def compare_categories(
    ratings: pd.DataFrame,
    *,
    pairs: Sequence[Pair],
    adjust: Adjustment = "holm",
    **circumstances: Unpack[Circumstances],
) -> dict[str, list[Comparison]]:
    """Return each category's headline tests, in the order of `pairs`.

    `ratings` is as for `compare_conditions`, with a column `category`; queries without one come
    under "". P-values are adjusted over the categories, for each pair by itself.

    Where few workers rated two of a category's queries, it borrows how alike one worker's
    ratings are within a category, from all categories together. Pairs of ratings in different
    categories are not used, since they would miss a worker who is strict on one topic only.
    """
    coded = code_pairs(ratings, pairs, **circumstances)
    category, names = coded.categories
    nested = _nest_in_categories(coded)
    families = []
    for a, b in pairs:
        treated, baseline = coded.rows(a), coded.rows(b)
        borrowed = _effects_to_borrow(nested, category, treated, baseline)
        arms = (
            split_rows(rows, category[coded.query[rows]], len(names))
            for rows in (treated, baseline)
        )
        family = [
            compare_rows(coded, (a, b), first, second, borrowed)
            for first, second in zip(*arms, strict=True)
        ]
        families.append(with_adjusted_p_values(family, adjust))
    return {name: [family[i] for family in families] for i, name in enumerate(names)}


def category_means(ratings: pd.DataFrame) -> pd.DataFrame:
    """Return `category`, `condition`, `mean`, `queries` and `ratings` wherever there are ratings.

    The mean weighs each query equally.
    """
    coded = code_ratings(ratings)
    category, names = coded.categories
    keys = [category[coded.query], coded.condition, coded.query]
    tasks = pd.Series(coded.value).groupby(keys).agg(["mean", "size"])
    cells = tasks.groupby(level=[0, 1]).agg(
        mean=("mean", "mean"), queries=("size", "size"), ratings=("size", "sum")
    )
    cells.insert(0, "category", [names[i] for i, _ in cells.index])
    cells.insert(1, "condition", [coded.conditions[i] for _, i in cells.index])
    return cells.reset_index(drop=True)


def _nest_in_categories(coded: CodedRatings) -> CodedRatings:
    """Give each worker and group a new code in each category, and rescale values to 0 to 1."""
    if len(coded.value) == 0:
        return coded
    category, names = coded.categories
    worker = pd.factorize(coded.worker * len(names) + category[coded.query])[0]
    return replace(
        coded,
        worker=np.where(coded.worker == MISSING, MISSING, worker),
        cluster=pd.factorize(coded.cluster * len(names) + category)[0],
        value=(coded.value - coded.value.min()) / (np.ptp(coded.value) or 1),
    )


def _effects_to_borrow(
    nested: CodedRatings, category: Ints, treated: Ints, baseline: Ints
) -> BorrowedEffects:
    """Estimate worker effects from all categories, as shares of the variance within a task.

    A share carries over to one category better than a variance does: where nearly everyone agrees,
    workers cannot differ by much.
    """
    design = build_design(nested, treated, baseline)
    if design.queries == 0:
        return {}
    if nested.covariate_values is not None:
        adjusted = adjust_design(design, nested.covariate_values)
        design = adjusted.design if adjusted else design
    scales = []
    for arm in design.arms:
        within = category[design.query_in_study[arm.query]]
        freedom = np.bincount(within, 1 - 1 / arm.counts[arm.query])
        variance = np.bincount(within, arm.residuals**2) / np.maximum(freedom, 1)
        scales.append(design.cells.sums(arm, np.sqrt(variance)[within]))
    effects = {}
    for (a, b), pairs in worker_pairs(design).items():
        covariance = covariance_within_tasks(design, a, b)
        scale = Overlap(design.cells, scales[a], scales[b]).total() / pairs.total()
        if covariance is not None and scale > 1e-18:
            effects[a, b] = float(np.clip(covariance / scale, -1, 1)), worker_df(pairs.by_worker)
    return effects


@dataclass(frozen=True, kw_only=True)
class Breakdown:
    """The `means` and `comparisons` of each group that may be shown. Other groups are not named.

    A group's lists hold only the conditions and pairs that may be shown. `hidden` counts the groups
    that lack some or all of them.
    """

    means: dict[str, list[ConditionMean]] = field(default_factory=dict)
    comparisons: dict[str, list[Comparison]] = field(default_factory=dict)
    hidden: int = 0
    reason: str | None = None


def break_down(
    ratings: pd.DataFrame,
    *,
    by: str,
    pairs: Sequence[Pair] = (),
    min_workers: int = 10,
    adjust: Adjustment = "holm",
    **circumstances: Unpack[Circumstances],
) -> Breakdown:
    """Give each condition's mean and each pair's test within the groups of the column `by`.

    `by` holds one answer per worker, such as an age band. In each condition, groups of fewer than
    `min_workers` are hidden, and so are those who gave no answer. If the hidden workers are
    together still too few, the next smallest group is hidden too: otherwise subtracting what is
    shown from the total would reveal them. P-values are adjusted over the groups, for each pair.

    Workers are not randomised into groups, and a difference that is significant in one group
    but not in another does not show that the groups differ: `compare_worker_groups` tests that.
    """
    require_min_workers(min_workers)
    ratings = require_columns(ratings, "query", "condition", "value", by)
    check_pairs(pairs)
    coded = code_ratings(ratings, **circumstances)
    if (coded.worker == MISSING).all():
        return Breakdown(reason="A breakdown needs ratings with worker ids.")
    group, names = group_of_each_rating(coded, by)
    means: dict[str, list[ConditionMean]] = {}
    shown: dict[str, dict[int, Ints]] = {}
    hidden: set[int] = set()
    for condition in coded.conditions.tolist():
        rows = coded.rows(condition)
        shown[condition] = shown_rows(coded, rows, group, min_workers)
        hidden |= set(np.unique(group[rows]).tolist()) - {MISSING, *shown[condition]}
        for code, own in shown[condition].items():
            means.setdefault(names[code], []).append(mean_of_rows(coded, condition, own))
    comparisons: dict[str, list[Comparison]] = {}
    for a, b in pairs:
        family = {}
        for code in sorted(shown.get(a, {}).keys() & shown.get(b, {}).keys()):
            first, second = shown[a][code], shown[b][code]
            if _fewest_on_shared_queries(coded, first, second) >= min_workers:
                family[names[code]] = compare_rows(coded, (a, b), first, second)
            else:
                hidden.add(code)
        adjusted = with_adjusted_p_values(list(family.values()), adjust)
        for name, result in zip(family, adjusted, strict=True):
            comparisons.setdefault(name, []).append(result)
    reason = None
    if not names:
        reason = "No worker has given an answer."
    elif not means:
        reason = f"No group can be shown without revealing one of fewer than {min_workers} workers."
    return Breakdown(
        means={name: means[name] for name in names if name in means},
        comparisons={name: comparisons[name] for name in names if name in comparisons},
        hidden=len(hidden),
        reason=reason,
    )


def require_min_workers(min_workers: int) -> None:
    if min_workers < 1:
        raise StatsError(f"min_workers must be at least 1, not {min_workers}.")


def group_of_each_rating(coded: CodedRatings, by: str) -> tuple[Ints, list[str]]:
    group, names = optional_ids(coded.frame, by)
    has_id = coded.worker != MISSING
    group_of_worker = np.empty(coded.worker.max() + 1, dtype=np.intp)
    group_of_worker[coded.worker[has_id]] = group[has_id]
    if (group_of_worker[coded.worker[has_id]] != group[has_id]).any():
        raise StatsError(f"A worker has more than one {by}. Give all their ratings the same one.")
    return np.where(has_id, group, MISSING), names.tolist()


def shown_rows(coded: CodedRatings, rows: Ints, group: Ints, min_workers: int) -> dict[int, Ints]:
    """Return the rows of each group that may be shown, among one condition's rows."""
    workers, first = np.unique(coded.worker[rows], return_index=True)
    codes, sizes = np.unique(group[rows[first[workers != MISSING]]], return_counts=True)
    shown = (sizes >= min_workers) & (codes != MISSING)
    if shown.any() and 0 < sizes[~shown].sum() < min_workers:
        shown[np.flatnonzero(shown)[sizes[shown].argmin()]] = False
    return {code: rows[group[rows] == code] for code in codes[shown].tolist()}


def _fewest_on_shared_queries(coded: CodedRatings, first: Ints, second: Ints) -> int:
    """Count the workers of the smaller arm, once the queries that only one arm has are dropped."""
    return min(
        len(np.unique(coded.worker[own[np.isin(coded.query[own], coded.query[other])]]))
        for own, other in ((first, second), (second, first))
    )
