"""A pilot's ratings, checked and coded as integers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..coded import code_ratings
from ..columns import (
    MISSING,
    Floats,
    Ints,
    numeric_values,
    optional_ids,
    require_columns,
    required_ids,
)
from ..errors import StatsError

MAX_PILOT_CONDITIONS = 20


@dataclass(frozen=True, eq=False)
class Pilot:
    """One array entry per rating, except `group`, which has one per query.

    Each rating without a worker id, and each query without a group, has a code to itself.
    """

    query: Ints
    condition: Ints
    worker: Ints
    value: Floats
    group: Ints
    query_names: tuple[str, ...]
    condition_names: tuple[str, ...]
    repeats: int

    @property
    def binary(self) -> bool:
        return bool(np.isin(self.value, (0, 1)).all())

    def table(self, values: Floats | None = None) -> Floats:
        """Return sums of the values, or counts, with a row per query and a column per condition."""
        shape = len(self.query_names), len(self.condition_names)
        task = self.query * shape[1] + self.condition
        return np.bincount(task, values, shape[0] * shape[1]).reshape(shape).astype(float)


def read_pilot(ratings: pd.DataFrame) -> Pilot:
    """Code `query`, `value` and, if present, `condition`, `worker` and `group`.

    Only a worker's first rating of a query in a condition is kept; `repeats` counts the others.
    """
    ratings = require_columns(ratings, "query", "value")
    if len(ratings) == 0:
        raise StatsError("The pilot has no ratings. Choose a study with some, or use a preset.")
    if "condition" not in ratings.columns:
        ratings = ratings.assign(condition="all")
    value = numeric_values(ratings, largest=1e12)
    query, queries = required_ids(ratings, "query")
    condition, conditions = required_ids(ratings, "condition")
    if len(conditions) > MAX_PILOT_CONDITIONS:
        raise StatsError(
            f"The pilot has {len(conditions):,} conditions. Keep the {MAX_PILOT_CONDITIONS} or "
            "fewer that the new study is to compare."
        )
    worker, workers = optional_ids(ratings, "worker")
    worker = np.where(worker == MISSING, len(workers) + np.arange(len(worker)), worker)
    key = (worker * len(queries) + query) * len(conditions) + condition
    rows = np.unique(key, return_index=True)[1]
    return Pilot(
        query=query[rows],
        condition=condition[rows],
        worker=np.unique(worker[rows], return_inverse=True)[1],
        value=value[rows],
        group=code_ratings(ratings).cluster,
        query_names=tuple(map(str, queries)),
        condition_names=tuple(map(str, conditions)),
        repeats=len(value) - len(rows),
    )
