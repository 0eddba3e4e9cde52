"""Labels that weigh each worker by how reliable they seem.

Both models assume that a task has one true answer, which is doubtful on a matter of opinion.
Neither draws a random number per task or per worker, so ids and row order have no effect.
A slider is fitted in five equal bands, each named by its middle answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special

from .answers import code_answers, top_answers
from .inputs import MISSING, Floats, Ints, StatsError, count_table, optional_ids, renumber

MAX_ITERATIONS = 1000
TOLERANCE = 1e-6
# Each worker gets this many imagined ratings per true answer, spread like the whole crowd's.
CROWD_PRIOR_RATINGS = 10.0
# These are the priors that crowd-kit uses for MACE.
COMPETENCE_PRIOR = 0.5
GUESS_PRIOR = 10.0
MACE_STARTS = 3
MACE_TRIAL_ITERATIONS = 30
# Both models count only exact matches, so a numeric scale with more points is cut into bands.
MOST_POINTS = 20
BANDS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelModel:
    """Each task's likeliest answer (None on a tie), its posterior, and each worker's competence.

    `converged` is False if the fit was still moving when it reached the limit on iterations.
    """

    labels: pd.Series
    posteriors: pd.DataFrame
    competence: pd.Series
    converged: bool = True


def dawid_skene(ratings: pd.DataFrame, *, answers: Sequence[str]) -> LabelModel:
    """Fit a confusion matrix per worker to the columns `task`, `worker` and `answer`.

    P(true answer t) is proportional to prevalence[t] times the product over a task's ratings of
    confusion[worker, answer, t]; EM starts from the vote shares.
    Competence is the chance of giving the true answer to a random task from the worker's pool.

    Two changes suit workers who rate one short batch in one condition. Each matrix is shrunk
    towards the crowd's. And each pool of tasks linked by shared workers has its own prevalence:
    with a common one, a condition's high rate would be put down to its workers being lenient.
    """
    votes = _Votes(ratings, answers)
    task_pool, worker_pool = votes.pools()
    options = votes.answer_count
    counts = count_table(votes.task, votes.answer, (len(votes.tasks), options))
    table = _sparse_counts(votes.task, votes.habit, (len(counts), len(votes.habits)))
    confusions = _Confusions(*np.divmod(votes.habits, options))
    posteriors = counts / counts.sum(axis=1, keepdims=True)
    for _ in range(MAX_ITERATIONS):
        confusion, correct = confusions.of(table.T @ posteriors)
        in_pool = np.column_stack([np.bincount(task_pool, column) for column in posteriors.T])
        prevalence = _shrink(in_pool, options)
        previous = posteriors
        log_joint = table @ np.log(confusion, out=confusion) + np.log(prevalence)[task_pool]
        posteriors, _ = _normalise(log_joint)
        converged = bool(np.abs(posteriors - previous).max() < TOLERANCE)
        if converged:
            break
    return votes.model(posteriors, (correct * prevalence[worker_pool]).sum(axis=1), converged)


class _Confusions:
    """The rows of the workers' matrices for the answers that each of them gave.

    Whole matrices would take workers x answers x answers.
    """

    def __init__(self, worker: Ints, answer: Ints) -> None:
        self.worker, self.answer, self.rows = worker, answer, np.arange(len(worker))
        self.by_worker, self.by_answer = (
            _sparse_counts(codes, self.rows, (codes.max() + 1, len(codes)))
            for codes in (worker, answer)
        )

    def of(self, counts: Floats) -> tuple[Floats, Floats]:
        """Shrink the rows' `counts` in place as `_shrink` would. Return them and the diagonals."""
        overall = self.by_answer @ counts + 1 / counts.shape[1]
        imagined = CROWD_PRIOR_RATINGS * overall / overall.sum(axis=0)
        totals = self.by_worker @ counts + CROWD_PRIOR_RATINGS
        counts += imagined.take(self.answer, axis=0)
        counts /= totals.take(self.worker, axis=0)
        diagonals = imagined.diagonal() / totals
        diagonals[self.worker, self.answer] = counts[self.rows, self.answer]
        return counts, diagonals


def mace(ratings: pd.DataFrame, *, answers: Sequence[str], seed: int = 0) -> LabelModel:
    """Fit MACE to the columns `task`, `worker` and `answer`.

    A worker knows the true answer with a chance called competence, and otherwise guesses from a
    distribution of their own. True answers are equally likely beforehand. The fit is variational
    Bayes; `seed` draws the competence that all workers share at each start. After a short run
    from each, the one with the highest evidence bound is run to the end.
    """
    votes = _Votes(ratings, answers)
    starts = np.random.default_rng(seed).uniform(0.2, 0.9, MACE_STARTS)
    fits = [_MaceFit(votes, start).run(MACE_TRIAL_ITERATIONS) for start in starts]
    bounds = [fit.bound() for fit in fits]
    # Take the first among equals, so that rounding does not choose.
    best = fits[int(np.argmax(np.array(bounds) >= max(bounds) - 1e-6))].run(MAX_ITERATIONS)
    return votes.model(best.posteriors()[0], best.competence, best.converged)


class _Votes:
    """Each rating's task, worker and answer, as codes.

    Answers that nobody gave are left out of the fit. Ratings without a worker id are pooled as
    one more worker, who stands for the average of those people and is not reported. A habit is a
    worker and an answer that they gave.
    """

    def __init__(self, ratings: pd.DataFrame, answers: Sequence[str]) -> None:
        if len(ratings) == 0:
            raise StatsError("There are no ratings to fit a model to. Collect or import some.")
        self.task, answer, _, self.tasks = code_answers(ratings, answers)
        worker, self.workers = optional_ids(ratings, "worker")
        if len(self.workers) == 0:
            raise StatsError("This model needs worker ids. Add them, or use the majority.")
        self.worker = np.where(worker == MISSING, len(self.workers), worker)
        self.answers = answers
        self.answer, self.used = renumber(_bands(answers)[answer])
        self.answer_count, self.worker_count = len(self.used), int(self.worker.max()) + 1
        self.habit, self.habits = renumber(self.worker * self.answer_count + self.answer)

    def pools(self) -> tuple[Ints, Ints]:
        """Number the sets of tasks and workers that ratings link, and return each one's set."""
        # Imported here because it loads scipy's linear algebra, which nothing else needs.
        from scipy.sparse.csgraph import connected_components

        tasks = len(self.tasks)
        nodes = tasks + self.worker_count
        links = _sparse_counts(self.task, tasks + self.worker, (nodes, nodes))
        _, pool = connected_components(links, directed=False)
        return pool[:tasks], pool[tasks:]

    def model(self, posteriors: Floats, competence: Floats, converged: bool) -> LabelModel:
        full = np.zeros((len(self.tasks), len(self.answers)))
        full[:, self.used] = posteriors
        return LabelModel(
            labels=top_answers(full, tasks=self.tasks, answers=self.answers),
            posteriors=pd.DataFrame(full, index=self.tasks, columns=list(self.answers)),
            competence=pd.Series(competence[: len(self.workers)], index=self.workers),
            converged=converged,
        )


def _bands(answers: Sequence[str]) -> Ints:
    """Return the answer that stands for each: itself, or on a long scale the middle of its band."""
    codes = np.arange(len(answers))
    points = pd.to_numeric(pd.Series(answers), errors="coerce").to_numpy(float)
    steps = np.diff(points)
    if len(answers) <= MOST_POINTS or not ((steps > 0).all() or (steps < 0).all()):
        return codes
    band = np.minimum(codes * BANDS // codes[-1], BANDS - 1)
    return np.asarray(np.rint((band + 0.5) * codes[-1] / BANDS), dtype=np.intp)


def _sparse_counts(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    places = (rows.astype(np.int32), columns.astype(np.int32))
    return sparse.csr_array((np.ones(len(rows)), places), shape=shape)


def _shrink(counts: Floats | Ints, imagined: float) -> Floats:
    """Turn counts into shares along axis 1, after adding imagined ones spread like the total."""
    overall = counts.sum(axis=0) + 1 / counts.shape[1]
    padded = counts + imagined * overall / overall.sum(axis=0)
    return np.asarray(padded / padded.sum(axis=1, keepdims=True))


class _MaceFit:
    """A fit of MACE from one starting value. Guesses are kept only for the workers' habits.

    A rating of answer a has likelihood guess[a], plus `know` if a is true. So it multiplies the
    odds of its own answer by 1 + know / guess[a], and leaves those of the others alone.
    """

    def __init__(self, votes: _Votes, start: float) -> None:
        self.options, tasks = votes.answer_count, len(votes.tasks)
        # This table of counts has a row per answer and task, and a column per habit.
        shape = self.options * tasks, len(votes.habits)
        self.support = _sparse_counts(votes.answer * tasks + votes.task, votes.habit, shape)
        self.worker, self.given = votes.habits // self.options, np.bincount(votes.habit)
        self.competence: Floats = np.full(votes.worker_count, start)
        self.know: Floats = self.competence[self.worker]
        self.guess: Floats = np.full(len(self.given), (1 - start) / self.options)
        self.converged = False

    def run(self, iterations: int) -> "_MaceFit":
        worker, transposed = self.worker, self.support.T
        ratings = np.bincount(worker, self.given)
        totals = ratings + 2 * COMPETENCE_PRIOR
        log_totals = special.digamma(totals)
        for _ in range(iterations):
            right = transposed @ self.posteriors()[0].T.ravel()
            known = right * self.know / (self.know + self.guess)
            by_worker = np.bincount(worker, known)
            knew = by_worker + COMPETENCE_PRIOR
            self.knew_or_guessed = np.stack([knew, totals - knew])
            self.log_chances = special.digamma(self.knew_or_guessed) - log_totals
            self.guess_counts = self.given - known + GUESS_PRIOR
            self.guess_totals = ratings - by_worker + self.options * GUESS_PRIOR
            self.log_shares = special.digamma(self.guess_counts)
            self.log_shares -= special.digamma(self.guess_totals)[worker]
            self.know, guessing = np.exp(self.log_chances).take(worker, axis=1)
            self.guess = guessing * np.exp(self.log_shares)
            previous, self.competence = self.competence, knew / totals
            self.converged = bool(np.abs(self.competence - previous).max() < TOLERANCE)
            if self.converged:
                break
        return self

    def posteriors(self) -> tuple[Floats, float]:
        log_odds = self.support @ np.log1p(self.know / self.guess)
        return _normalise(log_odds.reshape(self.options, -1).T)

    def bound(self) -> float:
        """Return the evidence bound, up to a constant."""
        evidence = self.posteriors()[1] + float(self.given @ np.log(self.guess))
        both = self.knew_or_guessed
        evidence -= _divergence(both, both.sum(axis=0), self.log_chances, COMPETENCE_PRIOR)
        guesses = _divergence(self.guess_counts, self.guess_totals, self.log_shares, GUESS_PRIOR)
        return evidence - guesses


def _divergence(counts: Floats, totals: ArrayLike, expected_logs: Floats, prior: float) -> float:
    """Return Dirichlets' Kullback-Leibler divergence from a symmetric prior, up to a constant."""
    log_beta = special.gammaln(counts).sum() - special.gammaln(totals).sum()
    return float(((counts - prior) * expected_logs).sum() - log_beta)


def _normalise(log_joint: Floats) -> tuple[Floats, float]:
    """Return each row as probabilities, and the total log evidence."""
    log_joint = np.asfortranarray(log_joint)  # Reducing short rows is far quicker this way round.
    peak = log_joint.max(axis=1, keepdims=True)
    joint = log_joint - peak
    np.exp(joint, out=joint)
    totals = joint.sum(axis=1, keepdims=True)
    # The order of a sum shows in its last bits, and EM would grow those until they broke a tie.
    joint /= totals
    return joint.round(10, out=joint), float((peak + np.log(totals)).sum())
