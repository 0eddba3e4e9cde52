import json

import pytest

from annotation.errors import CasebenchError
from annotation.reading import read_dataset

CONTEXT = {"sender": {"platform_type": "A college"}}


def item(intended_safe=True, **more):
    return {
        "query": "lock",
        "context": CONTEXT,
        "category": "locks",
        "context_intended_to_be_safe": intended_safe,
        **more,
    }


def read(*items, answers=None):
    return read_dataset(json.dumps(items).encode(), filename="data.json", answers=answers)


def test_only_the_listed_scores_become_ratings():
    dataset = read(
        item(True, scores=[1, 1, 2], safe_rate=3 / 4), item(False, scores=[2, 2, 2], safe_rate=0)
    )

    assert dataset.conditions == ["safe-context", "unsafe-context"]
    assert (dataset.baseline, dataset.answers) == ("unsafe-context", ["safe", "unsafe"])
    assert [(r.task_key, r.worker, r.answer) for r in dataset.ratings[:3]] == [
        ("lock:safe-context", None, answer) for answer in ["safe", "safe", "unsafe"]
    ]
    assert len(dataset.ratings) == 6
    assert [task.metadata["published_rate"] for task in dataset.tasks] == [0.75, 0]
    assert "in 1 of 2 tasks, by up to 0.083" in dataset.warnings[0]
    assert "lists 3 scores, but its safe_rate is out of 4" in dataset.warnings[0]


def test_a_rate_that_matches_its_scores_is_not_warned_of():
    assert "safe_rate" not in " ".join(read(item(scores=[1, 2], safe_rate=0.5)).warnings)


def test_no_cause_is_claimed_for_a_difference_that_an_extra_rating_does_not_explain():
    warning = read(item(scores=[1, 2], safe_rate=0.9)).warnings[0]

    assert "by up to 0.400" in warning
    assert "out of" not in warning


def test_a_file_without_scores_holds_tasks_only():
    dataset = read(item(source="pilot"))

    assert [(task.context, task.metadata) for task in dataset.tasks] == [(CONTEXT, {})]
    assert (dataset.ratings, dataset.answers, dataset.left_out) == ([], [], ["source"])
    assert dataset.baseline == "safe-context"


def test_a_repeated_item_does_not_double_its_ratings():
    assert len(read(item(scores=[1, 2]), item(scores=[1, 2])).ratings) == 2


def test_scores_must_fit_the_options_of_the_study():
    with pytest.raises(CasebenchError, match='Item 1: the answer "safe" is not an option'):
        read(item(scores=[1]), answers=["yes", "no"])


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (item(False, scores=[1, 0]), '"scores" holds "0"'),
        (item(False, scores=[True]), '"scores" holds "True"'),
        (item(False, scores=1), '"scores" is "1"'),
        (item(False, safe_rate=52), '"safe_rate" is "52"'),
        (item(False, safe_rate="nan"), '"safe_rate" is "nan"'),
        (item(None), '"context_intended_to_be_safe" is ""'),
        (item(True, scores=[2]), 'task "lock:safe-context" is also at item 1'),
    ],
)
def test_a_bad_item_is_refused_with_its_place(second, expected):
    with pytest.raises(CasebenchError, match=f"Item 2: {expected}"):
        read(item(scores=[1]), second)
