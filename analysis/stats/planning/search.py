"""Search whole numbers of ratings, and choose the ones that a chart shows."""

from bisect import bisect_left
from collections.abc import Callable

from .checks import MAX_RATINGS_PER_TASK, TooSmallError

Curve = tuple[tuple[int, float], ...]

CURVE_POINTS = 24


def first_enough(
    enough: Callable[[int], bool], *, low: int, high: int = MAX_RATINGS_PER_TASK
) -> int | None:
    """Return an n from `low` to `high` that is `enough` although n - 1 is not, or None.

    It is the smallest such number whenever more is never worse.
    """
    too_few, trial = low - 1, low
    while not enough(trial):
        if trial >= high:
            return None
        too_few, trial = trial, min(max(2 * trial, 1), high)
    return bisect_left(range(trial), True, lo=too_few + 1, key=enough)


def too_many_ratings_error(
    advice: str = "Plan for a larger effect or a lower power.",
) -> TooSmallError:
    return TooSmallError(
        f"This would take over {MAX_RATINGS_PER_TASK:,} ratings per task. {advice}"
    )


def curve_counts(answer: int, *, low: int, high: int = MAX_RATINGS_PER_TASK) -> list[int]:
    """Return up to 25 counts from `low` to about twice the answer, the answer among them."""
    top = min(max(2 * answer, low + 9), high)
    steps = range(CURVE_POINTS)
    return sorted({answer, *(low + (top - low) * step // steps[-1] for step in steps)})


def curve_around(answer: int, value_at: Callable[[int], float], *, low: int) -> Curve:
    return tuple((count, value_at(count)) for count in curve_counts(answer, low=low))
