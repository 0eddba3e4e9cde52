"""How queries fall into the groups by which the headline test is clustered."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..columns import Floats
from ..errors import StatsError
from .checks import MAX_QUERIES, query_count, whole_number

# The queries in a group, and the tasks that they make in one condition.
Size = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Clusters:
    """The groups of several designs. Along the last axis, there are `count` groups of each size."""

    queries: Floats
    tasks: Floats
    count: Floats
    pooled: bool

    def total(self, values: Floats | float) -> Floats:
        """Add up a value over all groups."""
        return np.asarray((self.count * values).sum(axis=-1))

    @cached_property
    def shares(self) -> Floats:
        """A group's weight in the difference between conditions."""
        size = np.where(self.count > 0, self.queries if self.pooled else self.tasks, 0)
        return np.asarray(size / self.total(size)[..., None])


@dataclass(frozen=True, kw_only=True)
class Groups:
    """The groups of a set of queries. A query without a group is a group of one.

    `sizes` holds, for each size of group, its queries, its tasks in one condition, and the number
    of such groups. There are more tasks than queries where a query has several responses. The test
    weighs each response equally, or each query if they are `pooled`.
    """

    sizes: tuple[tuple[int, int, int], ...]
    one_query_per_group: bool = True
    pooled: bool = False

    def __post_init__(self) -> None:
        if not self.sizes:
            raise StatsError("Give the size of at least one group.")
        sizes = [
            (
                whole_number("The queries in a group", queries, 1, MAX_QUERIES),
                whole_number("The tasks in a group", tasks, queries, MAX_QUERIES),
                whole_number("The number of groups", count, 1, MAX_QUERIES),
            )
            for queries, tasks, count in self.sizes
        ]
        # `sample` rounds the first size down, so that the largest groups never get too many.
        sizes.sort(key=lambda size: (size[1], size[0]), reverse=True)
        object.__setattr__(self, "sizes", tuple(sizes))

    @classmethod
    def of(
        cls, sizes: Iterable[int | Size], *, one_query_per_group: bool = True, pooled: bool = False
    ) -> "Groups":
        """Take each group's number of queries, or its numbers of queries and of tasks."""
        tally = Counter(size if isinstance(size, tuple) else (size, size) for size in sizes)
        return cls(
            sizes=tuple((*size, count) for size, count in tally.items()),
            one_query_per_group=one_query_per_group,
            pooled=pooled,
        )

    @property
    def are_plain(self) -> bool:
        """Whether every task is a group by itself."""
        return all(tasks == 1 for _, tasks, _ in self.sizes)

    def sample(self, queries: ArrayLike) -> Clusters:
        """Return the groups that this many queries make, for each of an array of numbers.

        Every size of group gives queries in proportion, spread over as many groups as it has.
        Queries beyond those that there are come in new groups of the same sizes. The last axis
        has first the groups of each size that get one query more, and then the others.
        """
        size, tasks, count = np.array(self.sizes).T
        edges = np.asarray(queries, dtype=np.int64)[..., None] * (size * count).cumsum()
        taken = np.diff(edges // (size @ count), prepend=0)
        used = np.maximum(count, -(-taken // size))
        each, longer = np.divmod(taken, used)
        members = np.concatenate([each + 1, np.maximum(each, 1)], axis=-1)
        number = np.concatenate([longer, (used - longer) * (each > 0)], axis=-1)
        tasks = -(-members * np.tile(tasks, 2) // np.tile(size, 2))
        return Clusters(members * 1.0, tasks * 1.0, number * 1.0, self.pooled)

    def takes(self, queries: int) -> list[list[int]]:
        """Return for each of `sizes` how many queries `sample` takes from each of its groups."""
        clusters = self.sample(queries)
        members, number = (
            each.astype(int).reshape(2, -1).T for each in (clusters.queries, clusters.count)
        )
        return [np.repeat(*pair).tolist() for pair in zip(members, number, strict=True)]


NO_GROUPS = Groups(sizes=((1, 1, 1),))


def groups_among(groups: int | Groups | None, queries: int) -> Groups:
    """Read a plan's `groups`. A number means that many, as equal as the queries allow."""
    if groups is None:
        return NO_GROUPS
    queries = query_count("queries", queries)
    if not isinstance(groups, Groups):
        count = whole_number("groups", groups, 1, queries)
        each, longer = divmod(queries, count)
        groups = Groups.of([each + 1] * longer + [each] * (count - longer))
    if groups.sample(queries).total(1) < 2:
        raise StatsError(
            "All queries are in one group, and the test needs at least two groups. Put only "
            "variants of one query in a group."
        )
    return groups
