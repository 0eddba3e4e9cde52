import pandas as pd
import pytest

from analysis.stats import StatsError, answer_values

ANSWERS = ["safe", "unsafe", "unsure"]
RATINGS = pd.DataFrame({"answer": ["safe", "unsure", "unsafe"], "worker": [7, 8, 9]})


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    ("rule", "values"),
    [
        ("leave_out", {7: 1, 9: 0}),
        ("not_positive", {7: 1, 8: 0, 9: 0}),
        ("half", {7: 1, 8: 0.5, 9: 0}),
    ],
)
def test_an_unsure_answer_follows_the_rule(rule, values, dtype):
    ratings = RATINGS.astype({"answer": dtype})

    rated = answer_values(ratings, answers=ANSWERS, positive=["safe"], unsure=["unsure"], rule=rule)

    assert dict(zip(rated["worker"], rated["value"], strict=True)) == values
    assert "value" not in ratings


@pytest.mark.parametrize("rule", ["leave_out", "not_positive", "half"])
def test_a_scale_always_leaves_unsure_answers_out(rule):
    ratings = pd.DataFrame({"answer": ["5", "?", "-1"]})

    rated = answer_values(ratings, answers=["-1", "5", "?"], positive=None, unsure=["?"], rule=rule)

    assert rated["value"].tolist() == [5, -1]


def test_a_scale_in_words_counts_from_one_in_the_order_given():
    ratings = pd.DataFrame({"answer": ["often", "?", "never"]})
    answers = ["never", "?", "sometimes", "often"]

    rated = answer_values(ratings, answers=answers, positive=None, unsure=["?"])

    assert rated["value"].tolist() == [3, 1]


def test_no_ratings_give_no_values():
    assert answer_values(pd.DataFrame(), answers=ANSWERS, positive=["safe"])["value"].empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "safe"}, "positive must list"),
        ({"unsure": ["maybe"]}, "unsure must list"),
        ({"unsure": ["safe"]}, "both positive and unsure"),
        ({"rule": "drop"}, "leave_out, not_positive or half"),
        ({"positive": None, "unsure": ["unsure"]}, "needs numbers"),
        ({"positive": None, "answers": [*ANSWERS, "4"]}, "needs numbers"),
        ({"answers": ["safe", "unsafe"]}, "'unsure' is not one of"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(StatsError, match=message):
        answer_values(RATINGS, **{"answers": ANSWERS, "positive": ["safe"]} | options)
