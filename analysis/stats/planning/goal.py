"""What a plan for the headline test aims at, and why that may be out of reach."""

from functools import partial

import numpy as np

from ..inputs import Floats, StatsError
from .checks import MAX_CONDITIONS, MAX_QUERIES, MAX_RATINGS_PER_TASK, TooSmallError, whole_number
from .designs import Designs, Groups
from .headline import equivalence_power, headline_power
from .parts import VarianceParts, parts_at
from .search import first_enough, too_many_ratings_error
from .variances import Variance


class Goal:
    """A checked request to find a difference, or with `equivalence` to rule it out."""

    def __init__(
        self,
        difference: float,
        variance: Variance,
        conditions: int,
        level: float,
        equivalence: bool = False,
    ) -> None:
        if not 1e-12 * variance.span < difference < variance.span:
            example = " (0.1 for 10 percentage points)" if variance.span == 1 else ""
            raise StatsError(
                f"difference must be above 0 and below {variance.span:g}{example}, not "
                f"{difference}. Give the size of the smallest difference that would matter, in "
                "either direction."
            )
        self.difference, self.variance, self.level = difference, variance, level
        self.conditions = whole_number("conditions", conditions, 2, MAX_CONDITIONS)
        self.equivalence = equivalence
        self.parts = parts_at(variance, difference, equivalence=equivalence)

    def power(self, designs: Designs, parts: VarianceParts | None = None) -> Floats:
        return power_for(
            parts or self.parts, designs, self.difference, self.level, self.equivalence
        )

    def ceiling(self, queries: int, groups: Groups) -> float:
        """Return the power with unlimited ratings, where only the effect's own variance is left."""
        effect = self.parts.effect
        if effect == 0:
            return 1.0
        # A residual that is negligible beside the effect's variance keeps every ratio defined.
        left = VarianceParts(np.zeros(()), 1e-9 * effect, effect, self.parts.groups)
        return float(self.power(Designs(queries, MAX_RATINGS_PER_TASK, 1, groups), left))

    def out_of_reach_error(self, power: float, queries: int, groups: Groups) -> StatsError:
        """Return the error for a power that no allowed number of ratings per task gives."""

        def described(k: int) -> str:
            clusters = int(groups.sample(k).number)
            return f"{k:,} queries" + (f" in {clusters:,} groups" if clusters < k else "")

        ceiling = partial(self.ceiling, groups=groups)
        if ceiling(queries) >= power:
            advice = "Add queries, or plan for a larger difference or a lower power."
            return too_many_ratings_error(advice)
        needed = first_enough(lambda k: ceiling(k) > power, low=queries, high=MAX_QUERIES)
        advice = f"Use at least {described(needed)}" if needed else "Plan for a lower power"
        return TooSmallError(
            f"The effect varies between queries, so with {described(queries)} even unlimited "
            f"ratings give a power of {ceiling(queries):.2f}. {advice}."
        )


def power_for(
    parts: VarianceParts, designs: Designs, size: float | Floats, level: float, equivalence: bool
) -> Floats:
    if equivalence:
        return equivalence_power(parts, designs, margin=size, level=level)
    return headline_power(parts, designs, difference=size, level=level)
