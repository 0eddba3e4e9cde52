"""The alt-test: can a judge stand in for one more annotator?

See Calderon, Reichart and Dror, "The Alternative Annotator Test for LLM-as-a-Judge", ACL 2025.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy import special

from .coded import numeric_values
from .inputs import MISSING, Floats, Ints, StatsError, optional_ids, require_columns, required_ids
from .tables import Result

Scoring = Literal["accuracy", "rmse"]
Unanswered = Literal["leave_out", "lose", "win"]

# A worker is tested only with this many tasks, which the t-test needs.
LEAST_TASKS = 30
FALSE_DISCOVERY_RATE = 0.05
ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class AltTest(Result):
    """An undefined value is None, and `reason` says why.

    `winning_rate` is the share of the tested `workers` whom the judge beats, and it `passes` at
    0.5. `advantage` is the mean over them of the share of tasks on which it is at least as good.
    """

    winning_rate: float | None = None
    advantage: float | None = None
    passes: bool | None = None
    workers: int = 0
    # These workers had too few tasks to be tested. Their ratings still score the others.
    workers_left_out: int = 0
    reason: str | None = None


def alt_test(
    ratings: pd.DataFrame,
    judge: pd.Series,
    epsilon: float = 0.1,
    scoring: Scoring = "accuracy",
    *,
    unanswered: Unanswered = "leave_out",
) -> AltTest:
    """Leave out each worker in turn, and score them and the judge against the other ratings.

    `ratings` has the columns `query`, `worker` and `value`. `judge` has the judge's value by query,
    or by query and condition where a query is in several. The score is the share of the other
    ratings that agree ("accuracy"), or minus the root mean squared difference from them ("rmse").

    A worker is beaten if their share of wins exceeds the judge's by less than `epsilon`, by a
    one-sided t-test with Benjamini and Yekutieli's correction. The authors advise 0.1 for crowd
    workers, 0.15 for skilled ones and 0.2 for experts. They leave out tasks without a verdict;
    having the judge "lose" or "win" them all gives the worst and best that it could have done.
    """
    _check_options(epsilon, scoring, unanswered)
    ratings = require_columns(ratings, "query", "worker", "value")
    if ratings["value"].isna().any():
        raise StatsError("Some ratings have no value. Leave those rows out.")
    worker, workers = optional_ids(ratings, "worker")
    if len(workers) == 0:
        return AltTest(
            reason="The alt-test compares single workers, and no rating has a worker id."
        )
    task, verdict = _line_up(ratings, judge)
    is_answered = verdict.notna().to_numpy()
    # The worker's own value stands in for a missing verdict, whose result is replaced below.
    verdict = verdict.where(is_answered, ratings["value"].astype(object).to_numpy())
    others = _OtherRatings(task, worker)
    if scoring == "accuracy":
        lead = others.lead_in_agreement(ratings["value"], verdict)
    else:
        lead = others.lead_in_nearness(ratings["value"], verdict)
    lead[~is_answered] = 1 if unanswered == "win" else -1

    is_used = (worker != MISSING) & (others.count > 0)
    if unanswered == "leave_out":
        is_used &= is_answered
    # A tie is a win for both.
    wins = pd.DataFrame({"judge": lead >= -ROUNDING, "worker": lead <= ROUNDING})[is_used]
    by_task = wins.groupby([worker[is_used], task[is_used]]).mean()
    return _test_workers(by_task, len(workers), epsilon)


def _check_options(epsilon: float, scoring: str, unanswered: str) -> None:
    if not 0 <= epsilon < 1:
        raise StatsError(f"Give epsilon from 0 to below 1, such as 0.1, not {epsilon}.")
    if scoring not in get_args(Scoring):
        raise StatsError(f"Score by accuracy or rmse, not {scoring!r}.")
    if unanswered not in get_args(Unanswered):
        raise StatsError(f"unanswered must be leave_out, lose or win, not {unanswered!r}.")


def _line_up(ratings: pd.DataFrame, judge: pd.Series) -> tuple[Ints, pd.Series]:
    """Return each rating's task, and the judge's value for it."""
    if not isinstance(judge, pd.Series) or not judge.index.is_unique:
        raise StatsError("Give the judge as a Series with one value for each query.")
    query, _ = required_ids(ratings, "query")
    keys = pd.Index(ratings["query"].astype(object))
    if judge.index.nlevels > 1:
        keys = pd.MultiIndex.from_frame(
            require_columns(ratings, "condition")[["query", "condition"]]
        )
    elif pd.Series(optional_ids(ratings, "condition")[0]).groupby(query).nunique().max() > 1:
        raise StatsError(
            "A query is in several conditions, so index the judge by query and condition."
        )
    if len(judge) and not keys.isin(judge.index).any():
        raise StatsError("The judge’s index names none of the ratings’ queries.")
    return keys.factorize()[0], judge.astype(object).reindex(keys).reset_index(drop=True)


class _OtherRatings:
    """Sums over the ratings of each rating's task that its own worker did not give."""

    def __init__(self, task: Ints, worker: Ints) -> None:
        self.task = task
        self.own = pd.factorize(task * (worker.max() + 2) + worker)[0]
        self.count = self.total(np.ones(len(task)))

    def total(self, values: Floats) -> Floats:
        of_task, own = np.bincount(self.task, values), np.bincount(self.own, values)
        return np.asarray(of_task[self.task] - own[self.own])

    def lead_in_agreement(self, given: pd.Series, verdict: pd.Series) -> Floats:
        """Return how many more of them agree with the judge than with the worker."""
        rated, answers = pd.factorize(given.astype(object))
        judged = answers.get_indexer(pd.Index(verdict, dtype=object))
        if len({isinstance(value, str) for value in [*answers, *verdict.unique()]}) > 1:
            raise StatsError(
                "Give the judge’s values and the ratings’ both as text, or as numbers."
            )
        lead = np.zeros(len(rated))
        for answer in range(len(answers)):
            agreeing = self.total((rated == answer).astype(float))
            lead[judged == answer] += agreeing[judged == answer]
            lead[rated == answer] -= agreeing[rated == answer]
        return lead

    def lead_in_nearness(self, given: pd.Series, verdict: pd.Series) -> Floats:
        """Return how much nearer the judge is to their mean, which decides the smaller RMSE."""
        rated, judged = (numeric_values(each.to_frame("value")) for each in (given, verdict))
        mean = self.total(rated) / np.maximum(self.count, 1)
        return np.abs(rated - mean) - np.abs(judged - mean)


def _test_workers(wins: pd.DataFrame, all_workers: int, epsilon: float) -> AltTest:
    """`wins` has a row for each worker and task, with whether the judge and the worker won it."""
    from scipy import stats

    margins = (wins["worker"] - wins["judge"]).groupby(level=0).agg(["size", "mean", "sem"])
    tested = margins[margins["size"] >= LEAST_TASKS]
    if tested.empty:
        reason = (
            f"The alt-test needs workers with at least {LEAST_TASKS} tasks each that have a "
            f"verdict and another rating. The most here is {max(margins['size'], default=0)}."
        )
        return AltTest(workers_left_out=all_workers, reason=reason)
    # A margin that never varies has an infinite t, or none if it equals epsilon.
    t = ((tested["mean"] - epsilon) / tested["sem"]).fillna(np.inf)
    p_values = special.stdtr(tested["size"].to_numpy() - 1, t.to_numpy())
    is_beaten = stats.false_discovery_control(p_values, method="by") <= FALSE_DISCOVERY_RATE
    winning_rate = float(is_beaten.mean())
    return AltTest(
        winning_rate=winning_rate,
        advantage=float(wins["judge"].groupby(level=0).mean()[tested.index].mean()),
        passes=winning_rate >= 0.5,
        workers=len(tested),
        workers_left_out=all_workers - len(tested),
    )
