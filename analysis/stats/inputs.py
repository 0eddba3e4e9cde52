"""Check the inputs of the statistics, and turn the columns of a frame into arrays."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

# The code of an id that is empty.
MISSING = -1


class StatsError(ValueError):
    """Bad input. The message says what to change and can be shown to a researcher as it is."""


def require_columns(ratings: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Refuse a frame that lacks these columns, unless it has no rows: that one is given them."""
    absent = [name for name in names if name not in ratings.columns]
    if absent and len(ratings) == 0:
        return pd.DataFrame(columns=list(names))
    if absent:
        raise StatsError(
            f"The ratings have no column named {absent[0]!r}. They need: {', '.join(names)}."
        )
    return ratings


def optional_ids(ratings: pd.DataFrame, name: str) -> tuple[Ints, pd.Index]:
    """Return each row's code and the sorted ids. None, NaN, "" or no column give MISSING."""
    if name not in ratings.columns:
        return np.full(len(ratings), MISSING, dtype=np.intp), pd.Index([], name=name)
    column = ratings[name]
    try:
        codes, ids = pd.factorize(column, sort=True)
    except TypeError:  # Ids of types that cannot be compared stay in order of appearance.
        codes, ids = pd.factorize(column)
    blank = ids.isin([""])
    if blank.any():
        position = int(blank.argmax())
        codes = np.select([codes == position, codes > position], [MISSING, codes - 1], codes)
    return codes, ids[~blank].rename(name)


def required_ids(ratings: pd.DataFrame, name: str) -> tuple[Ints, pd.Index]:
    """Return each row's code and the sorted ids of a column that may have no gaps."""
    codes, ids = optional_ids(ratings, name)
    if (codes == MISSING).any():
        raise StatsError(f"Some ratings have no {name}. Fill it in or leave those rows out.")
    return codes, ids


def count_table(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Ints:
    """Return how often each pair of codes occurs."""
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def split_rows(rows: Ints, codes: Ints, count: int) -> list[Ints]:
    """Divide rows by their codes, which are below `count`. Each part keeps its order."""
    ends = np.bincount(codes, minlength=count).cumsum()
    return np.split(rows[np.argsort(codes, kind="stable")], ends)[:-1]


def renumber(codes: Ints) -> tuple[Ints, Ints]:
    """Close the gaps between small codes. Return the new codes, and the old code of each."""
    present = np.bincount(codes) > 0
    return (present.cumsum() - 1)[codes], np.flatnonzero(present)


def none_for_nan(values: Floats) -> NDArray[np.object_]:
    """Return Python floats with None for NaN, as a column that can be stored as JSON."""
    return np.where(np.isnan(values), np.array(None), values)


def require_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise StatsError(f"Give alpha between 0 and 1, such as 0.05, not {alpha}.")
