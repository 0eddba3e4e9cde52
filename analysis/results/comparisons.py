"""Tests between conditions: overall, by category and query by query."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import chain, cycle
from typing import Any

import pandas as pd

from analysis import stats
from analysis.models.results import QueryResult, Row, Setup, Verdict
from analysis.report.wording import NO_OUTCOME
from analysis.results.headline import Rules
from analysis.results.task_columns import by_match, mixes_models
from analysis.stats.coded import Pair
from annotation.models import Study, Task

# A context has failed if it moved people by less than this share of the answers' range.
LEAST_MOVE = 0.1


def all_tests(
    rules: Rules, ratings: pd.DataFrame, workers: Mapping[Pair, Sequence[Hashable]] | None = None
) -> list[Row]:
    """Test each pair, on only its own `workers` if given, and adjust over those that were planned.

    In a study of pairs of responses, each model's win rate against each opponent has its own test.
    """
    parts = list(by_match(ratings))
    tests = [compare(rules, own, rules.tested_pairs, workers) for _, own in parts]
    rows = as_corrected_rows(rules, list(chain(*zip(*tests, strict=True))))
    return [match | row for (match, _), row in zip(cycle(parts), rows)]


def compare(
    rules: Rules,
    ratings: pd.DataFrame,
    pairs: list[Pair],
    workers: Mapping[Pair, Sequence[Hashable]] | None = None,
) -> list[stats.Comparison]:
    return stats.compare_pairs(
        ratings, pairs=pairs, adjust="none", workers=workers, **rules.circumstances
    )


def as_corrected_rows(rules: Rules, tests: list[stats.Comparison]) -> list[Row]:
    """The planned tests are one family with the rules' other tests. Any other stands alone."""
    conclude = partial(
        stats.conclude,
        alpha=rules.study.alpha,
        share_at_look=rules.share_at_look,
        widest=rules.scale_range,
    )
    planned = [test for test in tests if rules.is_planned((test.condition, test.baseline))]
    family = iter(conclude([*planned, *rules.other_tests]))
    rows = []
    for test in tests:
        is_planned = rules.is_planned((test.condition, test.baseline))
        found = next(family) if is_planned else conclude([test])[0]
        row = vars(test) | {
            "p_holm": found.p_adjusted if is_planned else None,
            "equivalence_p_holm": found.equivalence_p_adjusted if is_planned else None,
            "ruled_out_below": found.ruled_out_below,
            "ruled_out_above": found.ruled_out_above,
            "planned": is_planned,
        }
        del row["p_adjusted"]
        if rules.is_secondary:
            row["secondary"] = True
        if not rules.study.has_outcome:
            row["reason"] = NO_OUTCOME
        rows.append(row)
    return rows


def condition_means(rules: Rules, ratings: pd.DataFrame) -> list[Row]:
    if mixes_models(ratings):
        return []
    study = rules.study
    found = stats.condition_means(ratings, **rules.circumstances)
    means = {mean.condition: asdict(mean) for mean in found}
    unrated = "It has no counted ratings"
    if study.unsure_answer:
        unrated += ", or only unsure ones that the tests leave out"
    empty = dict.fromkeys(["mean", "ci_low", "ci_high", "workers"]) | {
        "queries": 0,
        "ratings": 0,
        "reason": f"{unrated}." if study.has_outcome else NO_OUTCOME,
    }
    names = [condition.name for condition in study.conditions.all()]
    return [means.get(name, {"condition": name, **empty}) for name in names]


def by_category(rules: Rules, ratings: pd.DataFrame) -> dict[str, list[Row]]:
    if mixes_models(ratings) or not ratings["category"].ne("").any():
        return {"means": [], "comparisons": []}
    tests = stats.compare_categories(
        ratings,
        pairs=rules.explored_pairs,
        adjust=rules.study.query_correction,  # type: ignore[arg-type]
        **rules.circumstances,
    )
    means = _records(stats.category_means(ratings))
    return {"means": means, "comparisons": as_rows(tests, "category")}


def as_rows(groups: dict[str, list[Any]], column: str) -> list[Row]:
    """Put all the groups' results in one list, each with its group's name in `column`."""
    return [{column: name, **vars(row)} for name, rows in groups.items() for row in rows]


def examine_queries(
    rules: Rules, ratings: pd.DataFrame, setup: Setup
) -> tuple[Iterator[QueryResult], Row]:
    """Return an unsaved result for each of the study's queries, and their summary."""
    study = rules.study
    if mixes_models(ratings):
        ratings = ratings.iloc[:0]
    options: dict[str, Any] = {
        "adjust": setup.query_correction,
        "alpha": study.alpha,
        "share_at_look": rules.share_at_look,
    }
    overall = stats.kruskal_by_query(ratings, **options)
    pairwise = stats.compare_queries(ratings, pairs=rules.explored_pairs, **options)
    verdicts = _verdicts(ratings, setup)
    tally = Counter((condition, verdict) for (_, condition), verdict in verdicts.items())
    pairs = []
    for (condition, baseline), tests in pairwise.groupby(["condition", "baseline"], sort=False):
        counts = {"tested": int(tests["p_value"].notna().sum())} | _significant(tests, study.alpha)
        pairs.append({"condition": condition, "baseline": baseline, **counts})
    summary = {
        "tested": int((overall["conditions"] > 1).sum()),
        **_significant(overall, study.alpha),
        "pairs": pairs,
        "pairwise_tests": sorted(set(pairwise["test"].dropna())),
        "by_category": _records(stats.significant_by_category(overall)),
        "contexts": [
            {"condition": name, "intended": way}
            | {verdict.name.lower(): tally[name, verdict.value] for verdict in Verdict}
            for name, way in setup.intended_moves
        ],
    }
    return _query_results(study, ratings, setup, overall, pairwise, verdicts), summary


def _significant(tests: pd.DataFrame, alpha: float) -> dict[str, int]:
    return {
        "significant": int(tests["significant"].sum()),
        "significant_unadjusted": int((tests["p_value"].astype(float) < alpha).sum()),
    }


def _verdicts(ratings: pd.DataFrame, setup: Setup) -> dict[tuple[str, str], str]:
    """Say how each context moved people, by its query and condition.

    The tests are uncorrected. They give a list to revise, and a correction would put most on it.
    """
    if not setup.intended_moves:
        return {}
    low, high = setup.limits
    tests = stats.classify_contexts(
        ratings,
        baseline=setup.baseline,
        intended=dict(setup.intended_moves),
        least_move=LEAST_MOVE * (high - low),
        adjust="none",
        alpha=setup.alpha,
    )
    return {(row["query"], row["condition"]): row["verdict"] for row in _records(tests)}


def _query_results(
    study: Study,
    ratings: pd.DataFrame,
    setup: Setup,
    overall: pd.DataFrame,
    pairwise: pd.DataFrame,
    verdicts: dict[tuple[str, str], str],
) -> Iterator[QueryResult]:
    conditions = setup.conditions
    task_means = ratings.groupby(["query", "condition"], observed=True)["value"].mean().to_dict()
    tests = {row["query"]: row for row in _records(overall)}
    pairs = defaultdict(list)
    for row in _records(pairwise.drop(columns=["category", "direction"])):
        key = row.pop("query")
        is_against_baseline = row["baseline"] == conditions[0]
        row["verdict"] = verdicts.get((key, row["condition"])) if is_against_baseline else None
        pairs[key].append(row)
    warm_up_tasks = study.tasks.filter(halt=Task.HaltReason.WARM_UP)
    in_warm_up = set(warm_up_tasks.values_list("query", flat=True))
    for pk, key in study.queries.order_by("pk").values_list("pk", "key"):
        means = [task_means.get((key, condition)) for condition in conditions]
        if key not in tests:
            reason = "It has no ratings to test." if study.has_outcome else NO_OUTCOME
            if len(setup.matches) > 1:
                reason = "Its tasks compare different models."
            if pk in in_warm_up:
                reason = "It is in the warm-up, whose answers are not ratings."
            yield QueryResult(query_id=pk, means=means, reason=reason)
            continue
        test, known = tests[key], [mean for mean in means if mean is not None]
        own_verdicts = {pair["verdict"] for pair in pairs[key]}
        yield QueryResult(
            query_id=pk,
            ratings=test["ratings"],
            means=means,
            spread=max(known) - min(known) if len(known) > 1 else None,
            statistic=test["statistic"],
            p_value=test["p_value"],
            p_adjusted=test["p_adjusted"],
            is_significant=test["significant"],
            reason=test["reason"] or "",
            pairs=pairs[key],
            has_unmoved_context=Verdict.NOT_MOVED in own_verdicts,
            has_wrong_way_context=bool({Verdict.LEANED, Verdict.WRONG_WAY} & own_verdicts),
        )


def _records(frame: pd.DataFrame) -> list[Row]:
    return frame.to_dict("records")  # type: ignore[return-value]
