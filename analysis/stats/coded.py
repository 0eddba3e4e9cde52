"""A study's ratings, checked once and turned into arrays that many tests can share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from .inputs import (
    MISSING,
    Floats,
    Ints,
    StatsError,
    optional_ids,
    require_columns,
    required_ids,
    split_rows,
)

# A condition and the baseline that it is compared with.
Pair = tuple[str, str]


class Circumstances(TypedDict, total=False):
    """What a test must know about how the ratings were collected, but cannot see in them."""

    tasks_per_worker: int | None
    """The most tasks that one worker rated without an id. By default, all of them."""
    share_at_look: float | None
    """The share of the planned ratings that these are, if their results could end the study."""
    graded: bool
    """Whether values are points on a scale, even if only 0 and 1 happen to occur."""
    covariate: str | None
    """A column with one number for each worker, measured before their condition was drawn."""
    margin: float | None
    """The smallest difference that matters, in the units of the values."""


@dataclass(frozen=True, eq=False)
class CodedRatings:
    """The arrays have one entry per row of `frame`, except `cluster`, which has one per query.

    A query's cluster is its group. A query without a group is a cluster by itself.
    """

    frame: pd.DataFrame
    conditions: pd.Index
    queries: pd.Index
    condition: Ints
    query: Ints
    worker: Ints
    value: Floats
    cluster: Ints
    tasks_per_worker: int | None = None
    share_at_look: float | None = None
    graded: bool = False
    covariate: str | None = None
    margin: float | None = None

    def __post_init__(self) -> None:
        require_tasks_per_worker(self.tasks_per_worker)
        if self.share_at_look is not None and not 0 < self.share_at_look <= 1:
            raise StatsError(f"Give share_at_look above 0 and at most 1, not {self.share_at_look}.")
        if self.margin is not None and not 0 < self.margin < np.inf:
            raise StatsError(f"Give a margin above 0, such as 0.05, not {self.margin}.")

    @cached_property
    def covariate_values(self) -> Floats | None:
        """Each row's covariate, which is NaN for a worker who has none."""
        if self.covariate is None:
            return None
        column = require_columns(self.frame, self.covariate)[self.covariate]
        values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        for given in column[~(np.abs(values) <= 1e100)].dropna().unique():
            if given != "":
                raise StatsError(f"{self.covariate} must be a number or empty, not {given!r}.")
        of_worker = np.full(self.worker.max(initial=0) + 2, np.nan)
        of_worker[self.worker] = values
        is_same = np.isclose(of_worker[self.worker], values, rtol=1e-9, atol=0, equal_nan=True)
        if not is_same[self.worker != MISSING].all():
            raise StatsError(
                f"A worker has more than one {self.covariate}. Give all their ratings the same one."
            )
        return values

    @cached_property
    def task(self) -> Ints:
        """Each row's task, which is its query unless a column `task` tells responses apart."""
        codes, _ = optional_ids(self.frame, "task")
        return self.query if (codes == MISSING).any() else codes

    @cached_property
    def is_binary(self) -> bool:
        return not self.graded and bool(((self.value == 0) | (self.value == 1)).all())

    @cached_property
    def is_rate(self) -> bool:
        """Whether the mean is a share of positive answers, with perhaps some counted as half."""
        return not self.graded and bool(np.isin(self.value, (0, 0.5, 1)).all())

    @cached_property
    def categories(self) -> tuple[Ints, list[str]]:
        """Each query's category, and their names. Queries without one come last, under ""."""
        codes, names = _per_query(self.frame, "category", self.query, self.queries)
        if (codes == MISSING).any():
            return np.where(codes == MISSING, len(names), codes), [*names.tolist(), ""]
        return codes, names.tolist()

    @cached_property
    def worker_variances(self) -> dict[bytes, float | None]:
        """Each arm's estimate, kept because one arm is compared with many others."""
        return {}

    @cached_property
    def _rows_by_condition(self) -> dict[str, Ints]:
        parts = split_rows(np.arange(len(self.value)), self.condition, len(self.conditions))
        return dict(zip(self.conditions.tolist(), parts, strict=True))

    def rows(self, condition: str) -> Ints:
        return self._rows_by_condition.get(condition, np.array([], dtype=np.intp))

    def only(self, rows: Ints) -> "CodedRatings":
        """Keep these rows, with the codes that they have."""
        return replace(
            self,
            frame=self.frame.iloc[rows],
            condition=self.condition[rows],
            query=self.query[rows],
            worker=self.worker[rows],
            value=self.value[rows],
        )


def code_ratings(ratings: pd.DataFrame, **circumstances: Unpack[Circumstances]) -> CodedRatings:
    ratings = require_columns(ratings, "query", "condition", "value")
    condition, names = required_ids(ratings, "condition")
    query, queries = required_ids(ratings, "query")
    group, groups = _per_query(ratings, "group", query, queries)
    return CodedRatings(
        frame=ratings,
        conditions=names,
        queries=queries,
        condition=condition,
        query=query,
        worker=optional_ids(ratings, "worker")[0],
        value=numeric_values(ratings),
        cluster=np.where(group == MISSING, len(groups) + np.arange(len(queries)), group),
        **circumstances,
    )


def code_pairs(
    ratings: pd.DataFrame, pairs: Sequence[Pair], **circumstances: Unpack[Circumstances]
) -> CodedRatings:
    """Check the pairs, and code the ratings of the conditions that they name."""
    check_pairs(pairs)
    ratings = require_columns(ratings, "query", "condition", "value")
    wanted = ratings["condition"].isin({name for pair in pairs for name in pair})
    return code_ratings(ratings if wanted.all() else ratings[wanted], **circumstances)


def pairing_keys(tasks: pd.DataFrame, shown: Sequence[str]) -> pd.Series:
    """Return a key for each task's `query` and `shown` columns, to pair it across conditions.

    The keys are empty unless queries have several responses and conditions share them all.
    """
    has_several = tasks.duplicated(["query", "condition"]).any()
    sharing = tasks.groupby(["query", *shown], dropna=False)
    if not has_several or (sharing["condition"].nunique() < 2).any():
        return pd.Series("", index=tasks.index)
    return sharing.ngroup().astype(str)


def check_pairs(pairs: Sequence[Pair]) -> None:
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2:
            raise StatsError(f"Give each pair as (condition, baseline), not {pair!r}.")
        if pair[0] == pair[1]:
            raise StatsError(f"Choose two different conditions, not {pair[0]!r} twice.")


def require_tasks_per_worker(tasks_per_worker: int | None) -> None:
    if tasks_per_worker is not None and not tasks_per_worker >= 1:
        raise StatsError(f"tasks_per_worker must be at least 1, not {tasks_per_worker}.")


def numeric_values(ratings: pd.DataFrame, *, largest: float = 1e100) -> Floats:
    values = pd.to_numeric(ratings["value"], errors="coerce").to_numpy(float, na_value=np.nan)
    bad = ~(np.abs(values) <= largest)
    if bad.any():
        raise StatsError(
            f"The value {ratings['value'][bad].tolist()[0]!r} cannot be averaged. Code each "
            "answer as 0 or 1, or as a point on a scale, and leave out ratings that have none."
        )
    return values


def _per_query(
    ratings: pd.DataFrame, column: str, query: Ints, queries: pd.Index
) -> tuple[Ints, pd.Index]:
    """Return each query's code in a column that describes queries, and the column's ids."""
    codes, ids = optional_ids(ratings, column)
    given = codes != MISSING
    chosen = np.full(len(queries), MISSING, dtype=np.intp)
    chosen[query[given]] = codes[given]
    conflict = given & (chosen[query] != codes)
    if conflict.any():
        name = queries[query[conflict].min()]
        raise StatsError(
            f"Query {name} is in more than one {column}. Give each query one {column}."
        )
    return chosen, ids
