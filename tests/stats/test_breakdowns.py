from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.stats import StatsError, break_down, compare_conditions, condition_means


def study(a, b=""):
    """Each letter is a worker's group, with "-" for no answer. Everyone rates six queries."""
    workers = [("a", group) for group in a] + [("b", group) for group in b]
    ratings = pd.DataFrame(
        {"query": query, "condition": condition, "worker": worker, "age": group.strip("-")}
        for worker, (condition, group) in enumerate(workers)
        for query in range(6)
    )
    return ratings.assign(value=np.random.default_rng(0).integers(0, 2, len(ratings)))


def by_age(ratings):
    return break_down(ratings, by="age", pairs=[("a", "b")], min_workers=3)


def test_a_group_has_the_results_of_its_own_ratings():
    ratings = study("xxxxxyyyyyy", "xxxxxxyyyyy")
    own = ratings[ratings["age"] == "x"]

    result = by_age(ratings)

    (comparison,) = result.comparisons["x"]
    assert replace(comparison, p_adjusted=None) == compare_conditions(
        own, condition="a", baseline="b"
    )
    assert comparison.p_adjusted >= comparison.p_value
    assert (result.means["x"], result.hidden) == (condition_means(own), 0)


@pytest.mark.parametrize(
    ("workers", "shown", "hidden"),
    [
        ("xxxxyyyz", "x", 2),
        ("xxxxyyyzzw", "xy", 2),
        ("xxxxyyyz--", "xy", 1),
        ("xxxxyyy-", "x", 1),
        ("xxxxz", "", 2),
    ],
)
def test_a_small_group_is_never_the_only_remainder(workers, shown, hidden):
    result = by_age(study(workers))

    assert (list(result.means), result.hidden) == (list(shown), hidden)
    assert (result.reason is None) == bool(shown)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.text("xxxyyz-", min_size=1, max_size=16))
def test_shown_groups_and_their_remainder_are_never_small(workers):
    sizes = [mean.workers for (mean,) in by_age(study(workers)).means.values()]

    assert all(size >= 3 for size in sizes)
    assert not sizes or len(workers) - sum(sizes) not in (1, 2)


def test_a_comparison_needs_its_group_shown_in_both_conditions():
    result = by_age(study("xxxxyyy", "xxxxyyzz"))

    assert list(result.comparisons) == ["x"]
    assert [mean.condition for mean in result.means["y"]] == ["a"]


def test_workers_who_share_no_query_do_not_make_a_group_large_enough():
    ratings = study("xxx", "xxx")
    ratings.loc[ratings["worker"] < 2, "query"] += 10

    result = by_age(ratings)

    assert (result.comparisons, result.hidden) == ({}, 1)


def test_a_breakdown_needs_worker_ids():
    assert "worker ids" in by_age(study("xxx").drop(columns="worker")).reason


def test_a_worker_belongs_to_one_group():
    with pytest.raises(StatsError, match="more than one age"):
        by_age(study("xxx").assign(age=lambda r: r["query"]))
