"""The design of a comparison: who rated what, and how far its clusters share workers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from .coded import CodedRatings
from .inputs import MISSING, Floats, Ints, renumber

BLOCK_ENTRIES = 4_000_000
# For tables with up to this many rows and columns, dense products are quicker than sparse ones.
SMALL_TABLE = 200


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
    """One condition's ratings of the shared queries, with one array entry per rating.

    `rows` are the ratings' places in the whole study.
    """

    query: Ints
    worker: Ints
    cell: Ints
    value: Floats
    rows: Ints

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.query)

    @cached_property
    def weights(self) -> Floats:
        """Each rating's weight in the arm's mean."""
        return np.asarray(1 / (len(self.counts) * self.counts[self.query]))

    @cached_property
    def means(self) -> Floats:
        return np.asarray(np.bincount(self.query, self.value) / self.counts)

    @cached_property
    def residuals(self) -> Floats:
        """Each rating less its task's mean."""
        return self.value - self.means[self.query]

    @cached_property
    def effective_workers(self) -> float:
        """The number of workers with equal shares of the arm's mean who would be as precise."""
        shares = np.bincount(self.worker, 1 / self.counts[self.query])
        return float(shares.sum() ** 2 / (shares @ shares))

    @cached_property
    def task_variance(self) -> float:
        """The variance of ratings within a task."""
        return float(self.residuals @ self.residuals) / max(len(self.value) - len(self.counts), 1)


@dataclass(frozen=True, eq=False)
class Design:
    """The condition's arm and the baseline's, over the queries that both have.

    `cluster` gives each query's group; a query without one is a cluster by itself. `query_in_study`
    gives its code in the whole study. Worker codes below `workers_with_id` are real ids, and each
    rating without an id has a higher code to itself. `batches_without_id` gives for each arm the
    most such ratings that one worker can have given. `worker_variances` is the whole study's.
    """

    arms: tuple[Arm, Arm]
    cluster: Ints
    query_in_study: Ints
    cells: Cells
    workers_with_id: int
    ratings_without_id: int
    batches_without_id: tuple[int, int]
    worker_variances: dict[bytes, float | None]

    @property
    def queries(self) -> int:
        return len(self.cluster)

    @cached_property
    def shares(self) -> Floats:
        """Each cluster's share of the queries, which is its weight in the difference."""
        return np.bincount(self.cluster) / self.queries

    @property
    def clusters(self) -> int:
        return len(self.shares)

    @property
    def name_of_clusters(self) -> str:
        return "query groups" if self.clusters < self.queries else "queries"

    @cached_property
    def residuals(self) -> Floats:
        """Each cluster's part of the difference, less its share of the whole."""
        differences = self.arms[0].means - self.arms[1].means
        totals = np.bincount(self.cluster, differences - differences.mean())
        return np.asarray(totals / self.queries)

    @cached_property
    def worker_shares(self) -> Floats:
        """Each worker's weight in the mean of each arm, with a row for each arm."""
        workers = self.workers_with_id + self.ratings_without_id
        return np.array([np.bincount(arm.worker, arm.weights, workers) for arm in self.arms])

    @cached_property
    def workers_in_both(self) -> int:
        return int(self.worker_shares.all(axis=0).sum())

    @property
    def is_within(self) -> bool:
        """Whether workers' effects can be seen to cancel, which takes an id on every rating."""
        return self.workers_in_both > 0 and not self.ratings_without_id

    def with_values(self, first: Floats, second: Floats) -> "Design":
        arms = replace(self.arms[0], value=first), replace(self.arms[1], value=second)
        return replace(self, arms=arms)


def build_design(coded: CodedRatings, treated: Ints, baseline: Ints) -> Design:
    """Lay out two sets of rows, leaving out queries that only one of them has."""
    shared = np.ones(len(coded.queries), dtype=bool)
    for rows in (treated, baseline):
        shared &= np.bincount(coded.query[rows], minlength=len(shared)) > 0
    treated, baseline = (rows[shared[coded.query[rows]]] for rows in (treated, baseline))
    rows = np.concatenate([treated, baseline])
    query, worker, value = coded.query[rows], coded.worker[rows], coded.value[rows]
    return _assemble(coded, query, worker, value, own_rows=(treated, baseline))


def design_for_mean(coded: CodedRatings, rows: Ints, values: Floats) -> Design:
    """Lay out one arm's values against a baseline that answers 0 to every query."""
    queries = np.unique(coded.query[rows])
    query = np.concatenate([coded.query[rows], queries])
    worker = np.concatenate([coded.worker[rows], np.full(len(queries), MISSING)])
    value = np.concatenate([values, np.zeros(len(queries))])
    return _assemble(coded, query, worker, value, own_rows=(rows, rows[:0]))


def _batch_without_id(coded: CodedRatings, rows: Ints) -> int:
    """Return the most tasks that one worker can have rated without an id, among these rows."""
    without_id = rows[coded.worker[rows] == MISSING]
    if len(without_id) == 0:
        return 0
    tasks = len(np.unique(coded.task[without_id]))
    return min(tasks, coded.tasks_per_worker or tasks)


def _assemble(
    coded: CodedRatings, query: Ints, worker: Ints, value: Floats, *, own_rows: tuple[Ints, Ints]
) -> Design:
    """Lay out ratings of the same queries, the condition's first, given each arm's real rows."""
    treated, baseline = own_rows
    query, query_in_study = renumber(query)
    cluster, _ = renumber(coded.cluster[query_in_study])
    without_id = worker == MISSING
    renumbered, ids = renumber(worker[~without_id])
    worker = len(ids) + without_id.cumsum() - 1
    worker[~without_id] = renumbered
    keys, cell = np.unique(worker * len(cluster) + cluster[query], return_inverse=True)
    first, second = (
        Arm(query[part], worker[part], cell[part], value[part], rows)
        for part, rows in ((slice(len(treated)), treated), (slice(len(treated), None), baseline))
    )
    return Design(
        arms=(first, second),
        cluster=cluster,
        query_in_study=query_in_study,
        cells=Cells(cluster=keys % len(cluster), worker=keys // len(cluster)),
        workers_with_id=len(ids),
        ratings_without_id=int(without_id.sum()),
        batches_without_id=(_batch_without_id(coded, treated), _batch_without_id(coded, baseline)),
        worker_variances=coded.worker_variances,
    )


@dataclass(frozen=True, eq=False)
class Overlap:
    """The matrix (L R' + R L') / 2 with a zero diagonal, which is never formed in full.

    L and R are clusters x workers tables, given by their values in `cells`.
    """

    cells: Cells
    left: Floats
    right: Floats

    @cached_property
    def by_worker(self) -> Floats:
        """Each worker's part of the sum of all entries."""
        elsewhere = self._worker_totals(self.right) - self.right
        return np.asarray(np.bincount(self.cells.worker, self.left * elsewhere))

    def total(self) -> float:
        return float(self.by_worker.sum())

    def times(self, vector: Floats) -> Floats:
        """Return the product of this matrix and a vector with one entry per cluster."""
        own = vector[self.cells.cluster]
        products = self.left * (self._worker_totals(self.right * own) - self.right * own)
        products += self.right * (self._worker_totals(self.left * own) - self.left * own)
        return np.bincount(self.cells.cluster, products) / 2

    def inner(self, other: "Overlap") -> float:
        """Return the sum of the entrywise product with another such matrix."""
        (a, b), (c, d) = self._tables, other._tables
        straight = product_inner(a, b, c, d)
        crossed = straight if a is b or c is d else product_inner(a, b, d, c)
        return float((straight + crossed) / 2 - self._diagonal @ other._diagonal)

    def _worker_totals(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.cells.worker, values)[self.cells.worker])

    @cached_property
    def _diagonal(self) -> Floats:
        return np.asarray(np.bincount(self.cells.cluster, self.left * self.right))

    @cached_property
    def _tables(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        left, right = (
            sparse.csr_array((values, (self.cells.cluster, self.cells.worker)))
            for values in (self.left, self.right)
        )
        left.eliminate_zeros()
        right.eliminate_zeros()
        return left, left if np.array_equal(self.left, self.right) else right


def product_inner(
    a: sparse.csr_array, b: sparse.csr_array, c: sparse.csr_array, d: sparse.csr_array
) -> float:
    """Return the sum of the entrywise product of A B' and C D', for tables of one shape.

    The same number comes from A'C and B'D, which pair workers instead of queries. A few workers
    who rate everything fill the first form and a few queries rated by everyone the second, so
    this takes the sparser, and goes through it in blocks in case both are full.
    """
    if max(a.shape) <= SMALL_TABLE:
        return float(np.vdot(a.toarray() @ b.toarray().T, c.toarray() @ d.toarray().T))
    per_row = [np.diff(table.indptr).astype(np.int64) for table in (a, b, c, d)]
    per_column = [np.bincount(table.indices, minlength=a.shape[1]) for table in (a, b, c, d)]
    cost = per_column[0] @ per_column[1] + per_column[2] @ per_column[3]
    transposed_cost = per_row[0] @ per_row[2] + per_row[1] @ per_row[3]
    if transposed_cost < cost:
        cost, is_square = transposed_cost, a is b and c is d
        a, b, c, d = a.T, c.T, b.T, d.T
    else:
        is_square = a is c and b is d
    blocks = min(cost // BLOCK_ENTRIES + 1, a.shape[0])

    def product(left: sparse.sparray, right: sparse.sparray, block: int) -> sparse.sparray:
        return (left[block::blocks] if blocks > 1 else left) @ right.T

    total = 0.0
    for block in range(blocks):
        first = product(a, b, block)
        total += (first.data**2 if is_square else (first * product(c, d, block)).data).sum()
    return float(total)
