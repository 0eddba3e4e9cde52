"""Who rated what in two conditions, coded as integers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .coded import Coded
from .columns import MISSING, Floats, Ints, renumber


@dataclass(frozen=True, eq=False)
class Cells:
    """The pairs of a cluster and a worker that have ratings: the entries of a sparse table."""

    cluster: Ints
    worker: Ints

    def sums(self, arm: "Arm", values: Floats | None = None) -> Floats:
        """Add up one value per rating in each cell, or count the ratings."""
        return np.bincount(arm.cell, values, minlength=len(self.worker)).astype(float)


@dataclass(frozen=True, eq=False)
class Arm:
    """One condition's ratings of the shared queries, with one array entry per rating."""

    query: Ints
    worker: Ints
    cell: Ints
    value: Floats

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.query)

    @cached_property
    def means(self) -> Floats:
        return np.asarray(np.bincount(self.query, self.value) / self.counts)

    @cached_property
    def residuals(self) -> Floats:
        """Each rating less its task's mean."""
        return self.value - self.means[self.query]

    @cached_property
    def effective_workers(self) -> float:
        """How many workers with equal shares of the arm's mean would give the same variance."""
        shares = np.bincount(self.worker, 1 / self.counts[self.query])
        return float(shares.sum() ** 2 / (shares @ shares))

    @cached_property
    def task_variance(self) -> float:
        """The variance of ratings within a task."""
        return float(self.residuals @ self.residuals) / max(len(self.value) - len(self.counts), 1)


@dataclass(frozen=True, eq=False)
class Design:
    """The condition's arm and the baseline's, over the queries that both have.

    `cluster` gives each query's group; a query without one is a cluster by itself. Worker codes
    below `named_workers` are real ids. Each rating without an id has a higher code to itself.
    `unnamed_batches` gives for each arm the most such ratings that one worker can have given.
    `source` gives each query's code in the whole study.
    """

    arms: tuple[Arm, Arm]
    cluster: Ints
    source: Ints
    cells: Cells
    named_workers: int
    unnamed_ratings: int
    unnamed_batches: tuple[int, int]

    @property
    def queries(self) -> int:
        return len(self.cluster)

    @property
    def workers(self) -> int:
        return self.named_workers + self.unnamed_ratings

    @cached_property
    def shares(self) -> Floats:
        """Each cluster's share of the queries, which is its weight in the difference."""
        return np.bincount(self.cluster) / self.queries

    @property
    def clusters(self) -> int:
        return len(self.shares)

    @cached_property
    def residuals(self) -> Floats:
        """Each cluster's part of the difference, less its share of the whole."""
        differences = self.arms[0].means - self.arms[1].means
        totals = np.bincount(self.cluster, differences - differences.mean())
        return np.asarray(totals / self.queries)


def build_design(coded: Coded, treated: Ints, baseline: Ints) -> Design:
    """Lay out two sets of rows, leaving out queries that only one of them has."""
    shared = np.ones(len(coded.queries), dtype=bool)
    for rows in (treated, baseline):
        shared &= np.bincount(coded.query[rows], minlength=len(shared)) > 0
    treated, baseline = (rows[shared[coded.query[rows]]] for rows in (treated, baseline))
    rows = np.concatenate([treated, baseline])
    batches = (unnamed_batch(coded, treated), unnamed_batch(coded, baseline))
    query, worker, value = coded.query[rows], coded.worker[rows], coded.value[rows]
    return assemble(coded, query, worker, value, split=len(treated), unnamed_batches=batches)


def unnamed_batch(coded: Coded, rows: Ints) -> int:
    """Return the most tasks that one worker can have rated without an id, among these rows."""
    unnamed = rows[coded.worker[rows] == MISSING]
    if len(unnamed) == 0:
        return 0
    tasks = len(np.unique(coded.task[unnamed]))
    return min(tasks, coded.tasks_per_worker or tasks)


def assemble(
    coded: Coded,
    query: Ints,
    worker: Ints,
    value: Floats,
    *,
    split: int,
    unnamed_batches: tuple[int, int],
) -> Design:
    """Lay out ratings of the same queries, of which the first `split` are the condition's."""
    query, source = renumber(query)
    cluster, _ = renumber(coded.cluster[source])
    unnamed = worker == MISSING
    named, ids = renumber(worker[~unnamed])
    worker = len(ids) + unnamed.cumsum() - 1
    worker[~unnamed] = named
    keys, cell = np.unique(worker * len(cluster) + cluster[query], return_inverse=True)
    first, second = (
        Arm(query[rows], worker[rows], cell[rows], value[rows])
        for rows in (slice(split), slice(split, None))
    )
    return Design(
        arms=(first, second),
        cluster=cluster,
        source=source,
        cells=Cells(cluster=keys % len(cluster), worker=keys // len(cluster)),
        named_workers=len(ids),
        unnamed_ratings=int(unnamed.sum()),
        unnamed_batches=unnamed_batches,
    )
