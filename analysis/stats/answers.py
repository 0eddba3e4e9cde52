"""Turn answers into the numbers that the tests average, and count them into each task's label."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from .inputs import MISSING, Floats, Ints, StatsError, count_table, require_columns, required_ids
from .intervals import wilson_bounds

UnsureRule = Literal["leave_out", "not_positive", "half"]
UNSURE_VALUES = {"leave_out": np.nan, "not_positive": 0.0, "half": 0.5}
# What each answer about a pair of responses is worth to response A.
PAIR_VALUES = {"b": 0.0, "tie": 0.5, "a": 1.0}


class CodedAnswers(NamedTuple):
    """Each rating's `task` and `answer` as a row and a column of `counts`, and each row's id."""

    task: Ints
    answer: Ints
    counts: Ints
    tasks: pd.Index


def code_answers(ratings: pd.DataFrame, answers: Sequence[str]) -> CodedAnswers:
    ratings = require_columns(ratings, "task", "answer")
    task, tasks = required_ids(ratings, "task")
    answer = _answer_codes(ratings, answers)
    return CodedAnswers(task, answer, count_table(task, answer, (len(tasks), len(answers))), tasks)


def _answer_codes(ratings: pd.DataFrame, answers: Sequence[str]) -> Ints:
    """Return the position in `answers` of each row's answer."""
    if isinstance(answers, str) or len(answers) == 0 or len(set(answers)) < len(answers):
        raise StatsError(f"List each answer option once in answers, not {answers!r}.")
    rows, given = pd.factorize(ratings["answer"], use_na_sentinel=False)
    codes = pd.Index(list(answers), dtype=object).get_indexer(given.astype(object))[rows]
    if (codes == MISSING).any():
        stray = ratings["answer"][codes == MISSING].tolist()[0]
        raise StatsError(
            f"The answer {stray!r} is not one of {list(answers)}. "
            "Add it to the options or leave those ratings out."
        )
    return codes


def answer_values(
    ratings: pd.DataFrame,
    *,
    answers: Sequence[str],
    positive: Collection[str] | None,
    unsure: Collection[str] = (),
    rule: UnsureRule = "leave_out",
) -> pd.DataFrame:
    """Return the ratings with a `value` for each `answer`, less those that the rule leaves out.

    An answer in `positive` is 1 and any other 0. One in `unsure` is left out, or is 0 under
    "not_positive", or 0.5 under "half". With `positive=None` the answers are points on a scale
    (see `as_numbers`); an unsure one has no place there, so it is left out under any rule.

    Leaving out changes the question to the rate among those who decided. A condition that only
    makes people less sure can move that rate.
    """
    if rule not in UNSURE_VALUES:
        raise StatsError(f"The rule must be leave_out, not_positive or half, not {rule!r}.")
    ratings = require_columns(ratings, "answer")
    codes = _answer_codes(ratings, answers)
    for name, chosen in (("positive", positive or ()), ("unsure", unsure)):
        if isinstance(chosen, str) or not set(chosen) <= set(answers):
            raise StatsError(f"{name} must list answers from {list(answers)}, not {chosen!r}.")
    if set(positive or ()) & set(unsure):
        raise StatsError("An answer cannot be both positive and unsure.")
    sure = np.array([answer not in unsure for answer in answers])
    if positive is None:
        numbers = np.full(len(answers), np.nan)
        numbers[sure] = as_numbers(
            [answer for answer in answers if answer not in unsure],
            problem=f"A scale needs numbers as answers, or three or more words in order, not "
            f"{list(answers)}. Name the positive answers, or mark the others as unsure.",
        )
    else:
        numbers = np.where(sure, [answer in positive for answer in answers], UNSURE_VALUES[rule])
    values = numbers[codes]
    return ratings.assign(value=values).iloc[np.flatnonzero(~np.isnan(values))]


def as_numbers(answers: Sequence[str], *, problem: str = "These answers are no scale.") -> Floats:
    """Return the points of a scale: its numbers, or 1, 2, 3 and so on if it is all in words."""
    numbers = []
    for answer in answers:
        with suppress(ValueError):
            numbers.append(float(answer))
    if not numbers and len(answers) > 2:
        return np.arange(1.0, len(answers) + 1)
    if len(numbers) < len(answers) or not np.isfinite(numbers).all():
        raise StatsError(problem)
    return np.array(numbers)


def aggregate_labels(
    ratings: pd.DataFrame, *, answers: Sequence[str], positive: Collection[str]
) -> pd.DataFrame:
    """Return one row per task from ratings with the columns `task` and `answer`.

    `rate` is the share of answers that are in `positive`, with a 95% Wilson interval that takes
    a task's ratings to be independent. `majority` is the most frequent answer; a tie is never
    broken, but gives None and sets `tie`. `counts` follows the order of `answers`.
    """
    _, _, counts, tasks = code_answers(ratings, answers)
    if isinstance(positive, str) or not set(positive) <= set(answers):
        raise StatsError(f"positive must list answers from {list(answers)}, not {positive!r}.")
    totals = counts.sum(axis=1)
    positives = counts[:, [answer in positive for answer in answers]].sum(axis=1)
    low, high = wilson_bounds(positives, totals)
    majority = top_answers(counts, tasks=tasks, answers=answers)
    return pd.DataFrame(
        {
            "ratings": totals,
            "positive": positives,
            "rate": positives / totals,
            "ci_low": low,
            "ci_high": high,
            "majority": majority,
            "tie": majority.isna(),
            "counts": pd.Series(counts.tolist(), index=tasks, dtype=object),
        },
        index=tasks,
    )


def top_answers(scores: Ints | Floats, *, tasks: pd.Index, answers: Sequence[str]) -> pd.Series:
    """Return each task's highest-scoring answer, or None where several tie up to rounding."""
    best = scores >= scores.max(axis=1, keepdims=True) - 1e-9
    options = np.array([*answers, None], dtype=object)
    chosen = np.where(best.sum(axis=1) == 1, best.argmax(axis=1), len(answers))
    # Left to infer a string type, pandas would turn None into NaN.
    return pd.Series(options[chosen], index=tasks, dtype=object)
