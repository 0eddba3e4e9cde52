"""Tests of a study that may have been stopped because of what its results showed.

With a share t of the planned ratings, a result is significant at alpha if its p-value is below
that of z = z(alpha / 4) / sqrt(t), which is 2.241 / sqrt(t) at 0.05. This is the shape of O'Brien
and Fleming's boundary, and it holds however often the results were seen before t.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .columns import Floats

# Below this the normal and t quantiles are no longer finite.
SMALLEST_P = 1e-300


def look_threshold(share: float, alpha: float = 0.05) -> float:
    """Return the ordinary p-value that a result must be under, with this share of the ratings."""
    return max(SMALLEST_P, float(2 * special.ndtr(special.ndtri(alpha / 4) / math.sqrt(share))))


def after_looks(p_values: ArrayLike, share: float | None) -> Floats:
    """Return the smallest alpha at which each result crosses the boundary. NaN stays NaN.

    These can be compared with alpha, and corrected for many tests, like any other p-values.
    """
    ordinary = np.asarray(p_values, dtype=float)
    if share is None:
        return ordinary
    return np.asarray(np.minimum(1, 4 * special.ndtr(special.ndtri(ordinary / 2) * share**0.5)))
