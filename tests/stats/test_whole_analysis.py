import json
import subprocess
import sys
from dataclasses import asdict

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import stats
from tests.processes import CHECKOUT
from tests.stats.whole_analysis import five_conditions

COLUMNS = ["query", "condition", "worker", "answer"]
ANSWERS = ["0", "1", "2"]
PAIRS = [("b", "a"), ("c", "a")]


def everything(ratings, *, positive=("1",), pairs=PAIRS):
    """Return all results as JSON, which fails on NaN and on NumPy's own types."""
    ratings = stats.answer_values(ratings, answers=ANSWERS, positive=positive)
    by_query = [
        stats.kruskal_by_query(ratings),
        stats.compare_queries(ratings, pairs=pairs),
        stats.classify_contexts(ratings, baseline="a", intended={a: "up" for a, _ in pairs}),
    ]
    results = [
        stats.compare_pairs(ratings, pairs=pairs),
        stats.compare_categories(ratings, pairs=pairs),
        stats.condition_means(ratings),
        stats.category_means(ratings),
        stats.break_down(ratings, by="age", pairs=pairs, min_workers=2),
        stats.krippendorff_alpha(ratings, answers=ANSWERS),
        stats.fleiss_kappa(ratings, answers=ANSWERS),
        *by_query,
        *map(stats.significant_by_category, by_query),
    ]
    return json.dumps(
        results,
        allow_nan=False,
        default=lambda x: x.to_dict("records") if isinstance(x, pd.DataFrame) else asdict(x),
    )


def small():
    return five_conditions(queries=50, per_task=3, categories=4)


@pytest.mark.parametrize(
    "ratings",
    [
        pd.DataFrame(),
        small().iloc[:0],
        small().iloc[:1],
        small().query("condition == 'a'"),
        small().assign(worker=1, age="old"),
        small().assign(answer="1"),
        small().assign(query=lambda r: r["task"]),
        small().drop(columns=["worker", "category"]),
    ],
    ids=["nothing", "no rows", "a rating", "a condition", "a worker", "alike", "unshared", "bare"],
)
def test_thin_data_gives_json_with_reasons(ratings):
    assert '"reason": "' in everything(ratings)


def test_a_study_may_have_no_pairs():
    assert "p_value" in everything(small(), pairs=[])


def test_categoricals_give_the_same_results_as_strings():
    ratings = small()
    ratings["age"] = ratings["age"].cat.set_categories(["middle", "old", "unused", "young"])
    strings = ratings.astype(dict.fromkeys(["category", "condition", "age", "answer"], str))

    assert everything(ratings) == everything(strings)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    rows=st.lists(
        st.tuples(
            st.integers(0, 7),
            st.sampled_from("abc"),
            st.sampled_from([0, 1, 2, 3, 4, 5, None]),
            st.sampled_from(ANSWERS),
        ),
        min_size=10,
        max_size=80,
    ),
    positive=st.sampled_from([None, ["1"]]),
)
def test_any_ratings_give_json(rows, positive):
    ratings = pd.DataFrame(rows, columns=COLUMNS).assign(
        task=lambda r: r["query"].astype(str) + r["condition"],
        category=lambda r: r["query"] % 2,
        group=lambda r: r["query"] % 5,
        age=lambda r: r["worker"] % 2,
    )

    assert everything(ratings, positive=positive)


def test_an_analysis_loads_neither_scipy_stats_nor_statsmodels():
    script = (
        "import sys; from tests.stats.whole_analysis import five_conditions, stats, steps;"
        "[run() for run in steps(five_conditions(queries=10), ['0', '1']).values()];"
        "stats.compare_attrition(randomised={'a': 9, 'b': 9}, counted={'a': 8, 'b': 5});"
        "sys.exit(bool({'scipy.stats', 'statsmodels'} & set(sys.modules)))"
    )

    subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT, check=True)
