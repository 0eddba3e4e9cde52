"""The shape of a planned study: its groups of queries, its batches and its workers.

`Designs` holds arrays, so that a search or a chart can work on many designs at once.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..comparison import FEW_WORKERS
from ..inputs import Floats, StatsError
from .checks import MAX_QUERIES, MAX_RATINGS_PER_TASK, TooSmallError, whole_number
from .dealing import ONE_CONDITION_EACH, Dealing

# A study gives one worker at most this many tasks by default.
USUAL_BATCH = 25
# A group's size is its number of queries, and the number of tasks that they make in one condition.
Size = tuple[int, int]


class Clusters:
    """The groups of several designs. Along the last axis, there are `count` groups of each size."""

    def __init__(self, queries: Floats, tasks: Floats, count: Floats, *, pooled: bool) -> None:
        self.queries, self.tasks, self.count = queries, tasks, count
        self.number = self.total(1)
        size = np.where(count > 0, queries if pooled else tasks, 0)
        # A group's share is its weight in the difference between conditions.
        self.shares: Floats = size / self.total(size)[..., None]

    def total(self, values: Floats | float) -> Floats:
        """Add up a value over all groups."""
        return np.asarray((self.count * values).sum(axis=-1))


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
        """Build them from each group's number of queries, or its numbers of queries and tasks."""
        tally = Counter(size if isinstance(size, tuple) else (size, size) for size in sizes)
        return cls(
            sizes=tuple((*size, count) for size, count in tally.items()),
            one_query_per_group=one_query_per_group,
            pooled=pooled,
        )

    @property
    def are_single_tasks(self) -> bool:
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
        used = np.maximum(count, np.ceil(taken / size).astype(np.int64))
        each, longer = np.divmod(taken, used)
        members = np.concatenate([each + 1, np.maximum(each, 1)], axis=-1)
        number = np.concatenate([longer, np.where(each > 0, used - longer, 0)], axis=-1)
        tasks = np.ceil(members * np.tile(tasks, 2) / np.tile(size, 2))
        return Clusters(members.astype(float), tasks, number.astype(float), pooled=self.pooled)

    def queries_taken(self, queries: int) -> list[list[int]]:
        """Return for each of `sizes` how many queries `sample` takes from each of its groups."""
        clusters = self.sample(queries)
        members, number = (
            each.astype(int).reshape(2, -1).T for each in (clusters.queries, clusters.count)
        )
        return [np.repeat(*pair).tolist() for pair in zip(members, number, strict=True)]


UNGROUPED = Groups(sizes=((1, 1, 1),))


def check_query_count(name: str, queries: int) -> int:
    if queries > MAX_QUERIES:
        raise StatsError(
            f"{name} is {queries}, more than could ever help. Plan for a sample of at most "
            f"{MAX_QUERIES:,}; a few thousand are nearly always enough."
        )
    return whole_number(name, queries, 2, MAX_QUERIES)


def groups_among(groups: int | Groups | None, queries: int) -> Groups:
    """Read a plan's `groups`. A number means that many, as equal as the queries allow."""
    if groups is None:
        return UNGROUPED
    queries = check_query_count("queries", queries)
    if not isinstance(groups, Groups):
        count = whole_number("groups", groups, 1, queries)
        each, longer = divmod(queries, count)
        groups = Groups.of([each + 1] * longer + [each] * (count - longer))
    if groups.sample(queries).number < 2:
        raise TooSmallError(
            "All queries are in one group, and the test needs at least two groups. Put only "
            "variants of one query in a group."
        )
    return groups


def left_after_warm_up(queries: int, groups: Groups, tasks: int) -> tuple[int, Groups]:
    """Return the queries that can still be rated once a warm-up has taken some, and their groups.

    Everybody sees the warm-up, so where a worker sees one query of a group it uses up whole
    groups. It takes the smallest.
    """
    clusters, left = groups.sample(queries), queries - tasks
    if clusters.number < queries and groups.one_query_per_group:
        counts = clusters.count.astype(int)
        sizes = np.column_stack([clusters.queries, clusters.tasks]).astype(int).repeat(counts, 0)
        kept = sorted(map(tuple, sizes.tolist()))[tasks:]
        if len(kept) > 1:
            return sum(size for size, _ in kept), Groups.of(kept, pooled=groups.pooled)
    elif left > 1:
        return left, groups
    raise StatsError(
        f"A warm-up of {tasks} would leave too few queries or groups to rate, since its own are "
        "not rated again. Add queries, or choose another design."
    )


class Designs:
    """One arm of each of several designs. A `batch` of None stands for a study's default.

    `batch` is a worker's counted tasks in all, and `load` those in this arm. `workers` are those
    who rate in this arm, which within subjects is everybody.
    """

    def __init__(
        self,
        queries: ArrayLike,
        per_task: ArrayLike,
        batch: ArrayLike | None,
        groups: Groups = UNGROUPED,
        dealing: Dealing = ONE_CONDITION_EACH,
    ) -> None:
        self.dealing, crossed = dealing, dealing.crossed
        self.queries: Floats = np.asarray(queries, float)
        self.per_task: Floats = np.asarray(per_task, float)
        self.wanted_batch = None if batch is None else np.asarray(batch, float)
        self.groups, self.clusters = groups, groups.sample(self.queries)
        self.tasks = self.clusters.total(self.clusters.tasks)
        self.ratings = self.tasks * self.per_task
        # A worker may see only one of a group's tasks or, if several of its queries are allowed,
        # one of a query's. `exclusive_tasks` is the size of the largest such set.
        sizes = self.clusters.tasks
        if not groups.one_query_per_group:
            sizes = np.ceil(sizes / self.clusters.queries)
        self.exclusive_tasks: Floats = np.where(self.clusters.count > 0, sizes, 0).max(axis=-1)
        # Each rating of those tasks needs a worker, so a longer batch than this would be padded.
        self.longest_batch = np.ceil(self.tasks / self.exclusive_tasks)
        wanted = self.wanted_batch
        if wanted is None:
            shared_out = np.clip(self.ratings // FEW_WORKERS, 1, USUAL_BATCH)
            wanted = np.where(crossed * self.per_task < FEW_WORKERS, shared_out, USUAL_BATCH)
            wanted = np.maximum(wanted, crossed)
        # Every condition gets the same share of a batch, so that a worker's strictness cancels.
        self.load: Floats = np.maximum(np.minimum(wanted, self.longest_batch) // crossed, 1)
        self.batch: Floats = crossed * self.load
        filling = np.ceil(self.ratings / self.load)
        self.workers: Floats = np.maximum(filling, crossed * self.exclusive_tasks * self.per_task)

    def with_ratings(self, per_task: ArrayLike) -> "Designs":
        return Designs(self.queries, per_task, self.wanted_batch, self.groups, self.dealing)

    def all_workers(self, conditions: int) -> Floats:
        return conditions // self.dealing.crossed * self.workers

    @property
    def pages(self) -> Floats:
        """The tasks that a worker is paid for."""
        return self.batch + self.dealing.warm_up

    @cached_property
    def _loads(self) -> tuple[Floats, Floats, Floats]:
        """The number of workers whose whole batch counts, that of the others, and their load."""
        full, rest = np.divmod(self.ratings, self.load)
        # Where the largest group sets the number of workers, the small ones run out first.
        spare = self.workers * self.load - self.ratings
        uneven = spare >= self.load
        return (
            np.where(uneven, self.workers - spare, full),
            np.where(uneven, spare, 1),
            np.where(uneven, self.load - 1, rest),
        )

    def sum_over_loads(self, a: int, b: int = 0) -> Floats:
        """Return the sum over an arm's workers of l^a (l - 1)^b, for a load of l ratings."""
        full, others, rest = self._loads
        whole, short = (load**a * (load - 1) ** b for load in (self.load, rest))
        return np.asarray(full * whole + others * short)

    @property
    def effective_workers(self) -> Floats:
        """The number of an arm's workers as the test counts them, by the weight that they carry."""
        return np.asarray(self.ratings**2 / self.sum_over_loads(2))

    @property
    def enough_workers(self) -> NDArray[np.bool_]:
        return np.asarray(np.round(self.effective_workers) >= FEW_WORKERS)

    @property
    def testable(self) -> NDArray[np.bool_]:
        # With one rating per task, the test tells workers apart by comparing the clusters that
        # share them, and groups are too few and too alike in their workers for that.
        one_will_do = self.groups.are_single_tasks and self.dealing.crossed == 1
        shows_worker_effects = (self.per_task > 1) | (self.batch == 1) | one_will_do
        return np.asarray(self.enough_workers & shows_worker_effects & (self.clusters.number > 1))


def read_design(
    queries: int,
    per_task: int,
    batch: int | None,
    groups: int | Groups | None,
    dealing: Dealing = ONE_CONDITION_EACH,
) -> Designs:
    design = Designs(
        check_query_count("queries", queries),
        whole_number("ratings_per_task", per_task, 1, MAX_RATINGS_PER_TASK),
        None if batch is None else whole_number("tasks_per_worker", batch, 1, MAX_QUERIES),
        groups_among(groups, queries),
        dealing,
    )
    check_crossing(dealing, longest=int(design.longest_batch), allowed=batch)
    return design


def check_crossing(dealing: Dealing, *, longest: int, allowed: int | None) -> None:
    """Refuse a within-subject design whose batches have no room for every condition."""
    needs = f"Within subjects, a worker rates all {dealing.crossed} conditions"
    if longest < dealing.crossed:
        raise StatsError(
            f"{needs} and sees no query or group twice, but these queries fill a batch of only "
            f"{longest}. Add queries or groups, or choose another design."
        )
    if allowed is not None and allowed < dealing.crossed:
        raise StatsError(f"{needs}, so allow at least {dealing.crossed} tasks per worker.")


def check_design(
    queries: int,
    per_task: int,
    batch: int | None,
    groups: int | Groups | None,
    dealing: Dealing = ONE_CONDITION_EACH,
) -> Designs:
    """Return the design, or refuse one on which the test would give no verdict."""
    design = read_design(queries, per_task, batch, groups, dealing)
    if not design.enough_workers:
        shorter = dealing.crossed * int(design.ratings // FEW_WORKERS)
        raise StatsError(
            f"Fewer than {FEW_WORKERS} workers would give most of a condition's ratings, and the "
            "test then gives no verdict. Ask for more ratings per task"
            + (f", or set the tasks per worker to at most {shorter:,}." if shorter else ".")
        )
    if not design.testable and dealing.crossed > 1:
        raise StatsError(
            "Within subjects, plan for at least two ratings per task. With one, the test can "
            "hardly tell how much workers differ, and loses much of its power."
        )
    if not design.testable:
        raise StatsError(
            "With groups of queries, or several responses to a query, the test needs at least two "
            "ratings per task to tell how much workers differ."
        )
    return design
