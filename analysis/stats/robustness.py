"""Check whether the arms are still comparable, from who was lost and when each was recruiting."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from .coded import Pair, check_pairs
from .inputs import Ints, StatsError, require_alpha
from .rank_tests import FISHER, two_sample_tests

SMALLEST_EXPECTED = 5
SHUFFLES = 19_999
DRAW_COLUMNS = ["worker", "draw", "condition", "open_conditions"]


@dataclass(frozen=True, kw_only=True)
class Attrition:
    """The share of workers `lost` in each condition that had any, and the widest `gap`."""

    lost: dict[str, float]
    gap: float | None = None
    p_value: float | None = None
    method: str | None = None
    warning: str | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Period:
    """The `workers` who were drawn while both conditions were open. `left_out` counts the rest."""

    condition: str
    baseline: str
    workers: tuple[Hashable, ...] = ()
    left_out: int = 0
    first_draw: int | None = None
    last_draw: int | None = None
    reason: str | None = None


def compare_attrition(
    *, randomised: Mapping[str, int], counted: Mapping[str, int], alpha: float = 0.05, seed: int = 0
) -> Attrition:
    """Test whether conditions lost the same share of workers, and warn if p is below `alpha`.

    Leave workers who are still rating out of both counts. Two conditions get Fisher's exact
    test. More get Pearson's chi-squared, referred to seeded shuffles of the losses if any
    expected count is under 5. No warning does not show that the same kinds of people were lost.
    """
    require_alpha(alpha)
    for name in {*randomised, *counted}:
        drawn, kept = randomised.get(name, 0), counted.get(name, 0)
        if not 0 <= kept <= drawn or drawn % 1 or kept % 1:
            raise StatsError(
                f"{name} has {kept} workers counted of {drawn} randomised. Give whole numbers, "
                "with no more counted than randomised."
            )
    names = [name for name, drawn in randomised.items() if drawn]
    sizes = np.array([randomised[name] for name in names], dtype=np.intp)
    losses = sizes - np.array([counted.get(name, 0) for name in names], dtype=np.intp)
    lost = dict(zip(names, (losses / sizes).tolist(), strict=True))
    if len(names) < 2:
        return Attrition(lost=lost, reason="Fewer than two conditions have randomised workers.")
    most, least = max(lost, key=lost.__getitem__), min(lost, key=lost.__getitem__)
    result = Attrition(lost=lost, gap=lost[most] - lost[least])
    if losses.sum() in (0, sizes.sum()):
        who = "No worker is counted" if losses.any() else "No worker was lost"
        return replace(result, reason=f"{who}, so there is nothing to compare.")
    p_value, method = _test_of_equal_losses(losses, sizes, seed)
    warning = (
        f"The conditions lost different shares of their workers: {lost[most]:.0%} in {most} "
        f"against {lost[least]:.0%} in {least}. Those who remain may be different kinds of "
        "people, and that could explain part of a difference between conditions."
    )
    return replace(
        result, p_value=p_value, method=method, warning=warning if p_value < alpha else None
    )


def _test_of_equal_losses(losses: Ints, sizes: Ints, seed: int) -> tuple[float, str]:
    table = np.column_stack([losses, sizes - losses])
    if len(sizes) == 2:
        return float(two_sample_tests(table[:1], table[1:])[0][0]), FISHER
    expected = np.outer(sizes, table.sum(axis=0)) / sizes.sum()
    statistic = ((table - expected) ** 2 / expected).sum()
    if expected.min() >= SMALLEST_EXPECTED:
        return float(special.chdtrc(len(sizes) - 1, statistic)), "chi-squared"
    rng = np.random.default_rng(seed)
    shuffled = rng.multivariate_hypergeometric(sizes, int(losses.sum()), size=SHUFFLES)
    statistics = (shuffled - expected[:, 0]) ** 2 @ (1 / expected).sum(axis=1)
    as_large = np.count_nonzero(statistics >= statistic - 1e-9)
    return float((as_large + 1) / (SHUFFLES + 1)), "chi-squared, by permutation"


def concurrent_period(draws: pd.DataFrame, *, condition: str, baseline: str) -> Period:
    """Find the workers who could have been drawn into either of two conditions.

    `draws` has one row per worker: `worker`, `draw` (its number), `condition` and
    `open_conditions` (a list). Rows without a number were not randomised here, and are ignored.
    A full arm reopens when it loses a worker, so the period can have gaps: select ratings by
    `workers`, not by the first and last draw.
    """
    return concurrent_periods(draws, [(condition, baseline)])[0]


def concurrent_periods(draws: pd.DataFrame, pairs: Sequence[Pair]) -> list[Period]:
    """Return `concurrent_period` for each (condition, baseline)."""
    check_pairs(pairs)
    if len(draws) and not set(DRAW_COLUMNS) <= set(draws.columns):
        raise StatsError(f"The draws need the columns {', '.join(DRAW_COLUMNS)}.")
    arms = defaultdict(list)
    rows = draws[DRAW_COLUMNS].dropna(subset="draw").itertuples(name=None) if len(draws) else []
    for position, (_, worker, draw, condition, choices) in enumerate(rows):
        if not isinstance(choices, list | tuple | set | frozenset | np.ndarray):
            raise StatsError("Give each draw's open_conditions as a list of names.")
        arms[condition].append((position, worker, int(draw), set(choices)))
    return [_period(pair, sorted(arms[pair[0]] + arms[pair[1]])) for pair in pairs]


def _period(pair: Pair, draws: list[tuple[int, Hashable, int, set[str]]]) -> Period:
    condition, baseline = pair
    inside = [each for each in draws if condition in each[3] and baseline in each[3]]
    result = Period(condition=condition, baseline=baseline, left_out=len(draws) - len(inside))
    if not draws:
        return replace(result, reason="There is no record of draws into these conditions.")
    if not inside:
        return replace(result, reason="The two conditions were never recruiting at the same time.")
    _, workers, numbers, _ = zip(*inside, strict=True)
    return replace(result, workers=workers, first_draw=min(numbers), last_draw=max(numbers))
