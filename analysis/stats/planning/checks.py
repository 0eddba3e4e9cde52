"""Refuse requests that cannot be planned for, and say what to change.

Every comparison is written so that NaN fails it.
"""

from ..inputs import StatsError

MAX_RATINGS_PER_TASK = 100_000
MAX_QUERIES = 1_000_000
MAX_CONDITIONS = 1_000
MAX_TESTS = 1_000_000
MAX_SEED = 2**63 - 1
MIN_ALPHA = 1e-9


class TooSmallError(StatsError):
    """The request is sound, but there are too few queries or there is too little money for it."""


def whole_number(name: str, count: float, low: int, high: int) -> int:
    if not low <= count <= high or count != int(count):
        raise StatsError(f"{name} must be a whole number from {low} to {high:,}, not {count}.")
    return int(count)


def check_rate(name: str, rate: float) -> None:
    if not 0 <= rate <= 1:
        raise StatsError(f"{name} must be a rate from 0 to 1 (0.65 for 65%), not {rate}.")


def level_per_test(alpha: float, tests: int, *, power: float | None = None) -> float:
    """Check the tests and any power asked of them, and return Bonferroni's level for each."""
    if not MIN_ALPHA <= alpha < 0.5:
        raise StatsError(
            f"alpha must be at least {MIN_ALPHA:g} and below 0.5 (0.05 for 5%), not {alpha}."
        )
    if power is not None and not 0 < power < 1:
        raise StatsError(f"power must be above 0 and below 1 (0.8 for 80%), not {power}.")
    if power is not None and power <= alpha:
        raise StatsError(
            f"power must be above alpha ({alpha}), which a test reaches with no effect at all. "
            f"Raise it from {power}; 0.8 is usual."
        )
    return float(alpha) / whole_number("tests", tests, 1, MAX_TESTS)
