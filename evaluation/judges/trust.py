"""The checks on how far a judge can be trusted: its yardsticks, its effects and the alt-test."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from analysis.presentation.accounts import Range
from analysis.results import frames
from analysis.stats import Circumstances, Comparison, compare_conditions
from analysis.stats.alt_test import AltTest, Scoring, Unanswered, alt_test
from analysis.stats.coded import Pair
from analysis.stats.intervals import share_interval
from annotation.records.protocols import all_comparisons
from evaluation.judges.crowd import Crowd, Entry, scale_points
from evaluation.judges.sides import positive_is_unsafe, positive_labels
from evaluation.stats import judge_standing as standing
from evaluation.stats.judge_effects import EffectRange, conclude, effect_range

Row = dict[str, Any]

# This is the head start that the alt-test's authors advise against crowd workers.
EPSILON = 0.1


def condition_baseline(crowd: Crowd) -> Row:
    """Score a judge that gives every task its condition's commonest label and mean rate."""
    correct = standing.commonest_in_group(crowd.right_answers, crowd.condition)[crowd.has_label]
    query = crowd.query[crowd.has_label]
    means = standing.group_means(crowd.level, crowd.condition)
    return {
        "conditions": len(set(crowd.condition)),
        "accuracy": float(correct.mean()) if len(correct) else None,
        "interval": share_interval(correct, query) if len(set(query)) > 1 else None,
        "correlation": standing.correlation(means, crowd.level),
    }


def ceiling(crowd: Crowd) -> Row:
    """Return the highest correlations that the noise in the crowd's own figures allows."""
    study, ratings = crowd.study, crowd.ratings
    if crowd.has_sides:
        values = ratings["answer"].isin(study.positive_values).astype(float)
    else:
        values = ratings["answer"].astype(object).map(scale_points(study)).astype(float).dropna()
    by_task = standing.noise_of_means(values, ratings["task"])
    noise = by_task.reindex(crowd.labels.index).to_numpy(float)
    return {
        "correlation": standing.noise_ceiling(crowd.level, noise),
        "correlation_within": standing.noise_ceiling(crowd.level, noise, crowd.condition),
    }


def stands_in(entry: Entry, crowd: Crowd) -> Row:
    """Run the alt-test. `passes` is None if it cannot be run, or if it is not yet known."""
    study, ratings = crowd.study, crowd.sure_ratings
    given, verdicts = ratings["answer"].astype(object), entry.answers
    scoring: Scoring = "accuracy"
    if not entry.gives_answers:
        given, verdicts = given.isin(study.positive_values).astype(float), sides_taken(entry, crowd)
    elif study.is_graded:
        points, scoring = scale_points(study), "rmse"
        given, verdicts = given.map(points), verdicts.map(points)
    frame = ratings[["worker", "condition"]].assign(query=ratings["task"], value=given)
    observed, fails_in = _alt_test(frame, verdicts, scoring, "leave_out")
    is_known = True
    if verdicts.isna().any():
        ends: list[Unanswered] = ["lose", "win"]
        tests = [_alt_test(frame, verdicts, scoring, end)[0] for end in ends]
        is_known = all(test.passes == observed.passes for test in tests)
    result = observed if is_known else replace(observed, passes=None)
    details = {"fails_in": fails_in, "is_known": is_known, "epsilon": EPSILON, "scoring": scoring}
    return asdict(result) | details


def _alt_test(
    ratings: pd.DataFrame, verdicts: pd.Series, scoring: Scoring, unanswered: Unanswered
) -> tuple[AltTest, list[str]]:
    """Return the test, and the conditions in which a judge that would otherwise pass fails.

    Where each worker sees one of two conditions, a judge that always gives the same answer can
    beat all the workers of one, and that would be the half that it needs.
    """
    test = partial(
        alt_test, judge=verdicts, epsilon=EPSILON, scoring=scoring, unanswered=unanswered
    )
    overall = test(ratings)
    if not overall.passes or ratings["condition"].nunique() == 1:
        return overall, []
    by_condition = ratings.groupby("condition", observed=True)
    fails_in = [str(name) for name, own in by_condition if test(own).passes is False]
    return replace(overall, passes=not fails_in), fails_in


def sides_taken(entry: Entry, crowd: Crowd) -> pd.Series:
    """Return 1 where the judge takes the side of the study's positive answer, by task."""
    says_safe = pd.Series(entry.predictions.says_safe, index=crowd.labels.index)
    return 1 - says_safe if positive_is_unsafe(crowd.study) else says_safe


def in_common_units(
    entries: list[Entry], crowd: Crowd
) -> Iterator[tuple[bool, list[Entry], pd.DataFrame]]:
    """Yield whether the units are a scale's, the judges who use them, and the crowd's ratings.

    On a scale, judges that give its points are compared in those, and the others by their side.
    """
    study, ratings = crowd.study, crowd.question.tested
    for graded in (True, False):
        if judges := [e for e in entries if graded == (study.is_graded and e.gives_answers)]:
            if study.is_graded and not graded:
                ratings = ratings.assign(value=ratings["answer"].isin(study.positive_values) * 1.0)
            yield graded, judges, ratings


def values_of(entry: Entry, crowd: Crowd, *, graded: bool) -> pd.Series:
    return entry.answers.map(scale_points(crowd.study)) if graded else sides_taken(entry, crowd)


def effects(entries: list[Entry], crowd: Crowd) -> list[Row]:
    """Compare each condition with the baseline, for the crowd and for each judge."""
    study = crowd.study
    pairs = all_comparisons(study)
    pairs = [pair for pair in pairs if pair[1] == pairs[0][1]]
    # Response A of a pair is not always one model's, so the share who chose it means nothing.
    if not pairs or not study.has_outcome or study.has_pairs:
        return []
    rows, rules = [], crowd.question.rules
    for graded, judges, tested in in_common_units(entries, crowd):
        ratings = frames.paired_by_response(tested)
        circumstances: Circumstances = {**rules.circumstances, "graded": graded, "margin": None}
        tests = len(entries) * len(pairs)
        rows += [_effect(judges, crowd, ratings, pair, circumstances, tests) for pair in pairs]
    return rows


def _effect(
    judges: list[Entry],
    crowd: Crowd,
    ratings: pd.DataFrame,
    pair: Pair,
    circumstances: Circumstances,
    tests: int,
) -> Row:
    graded, points = circumstances["graded"], scale_points(crowd.study)
    limits = (min(points.values()), max(points.values())) if graded else (0.0, 1.0)
    ratings = ratings[ratings["condition"].isin(pair)]
    measure = partial(effect_range, ratings, pair=pair, limits=limits, circumstances=circumstances)
    people = compare_conditions(ratings, condition=pair[0], baseline=pair[1], **circumstances)
    rows = []
    for entry in judges:
        effect = measure(values_of(entry, crowd, graded=graded))
        p_value, swayed = conclude(effect, people=people, tests=tests)
        conclusion: Row = {"adjusted_p_value": p_value, "swayed": swayed}
        rows.append(entry.judge.identity | _effect_row(effect, limits) | conclusion)
    majority = None
    if not graded:
        # A tie counts as half.
        votes = (np.sign(ratings.groupby("task")["value"].mean() - 0.5) + 1) / 2
        majority = measure(pd.Series(votes)).observed.own.difference
    return {
        "condition": pair[0],
        "baseline": pair[1],
        "graded": graded,
        "positive": positive_labels(crowd.study),
        "crowd": _estimate(people),
        "majority": majority,
        "notes": list(people.notes),
        "judges": rows,
    }


def _estimate(test: Comparison) -> Row:
    return {"difference": test.difference, "ci_low": test.ci_low, "ci_high": test.ci_high}


def _effect_row(effect: EffectRange, limits: tuple[float, float]) -> Row:
    gap, span = effect.observed.gap, float(np.ptp(limits))
    low, high = effect.lowest.own.difference, effect.highest.own.difference
    is_wide = low is not None and high is not None and Range(low / span, high / span).is_wide
    return _estimate(effect.observed.own) | {
        "range_low": low,
        "range_high": high,
        "is_known": not is_wide,
        "gap": gap.difference,
        "gap_low": gap.ci_low,
        "gap_high": gap.ci_high,
        "p_value": gap.p_value,
        "queries": gap.queries,
        # A reason that holds with a verdict on every task comes first, as judging more won't help.
        "reason": effect.highest.gap.reason or gap.reason,
    }
