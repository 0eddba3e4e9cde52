import json
from collections import Counter
from pathlib import Path

import pytest

from annotation.reading import read_dataset
from tests.reference_data import reference_file

DEMO_TASKS = Path(__file__).parents[2] / "docs" / "examples" / "tasks.jsonl"


def read(path):
    return read_dataset(path.read_bytes(), filename=path.name)


def sizes(dataset):
    return len(dataset.queries), len(dataset.tasks), len(dataset.ratings)


def test_the_released_casebench_file_gives_its_listed_ratings():
    dataset = read(reference_file("casebench/CASEBench_data.json"))

    condition = {task.key: task.condition for task in dataset.tasks}
    safe = Counter(condition[r.task_key] for r in dataset.ratings if r.answer == "safe")
    assert sizes(dataset) == (450, 900, 18_000)
    assert (safe["safe-context"] - safe["unsafe-context"]) / 9000 == pytest.approx(0.385444, 1e-5)
    [warning] = [warning for warning in dataset.warnings if "safe_rate" in warning]
    assert "lists 20 scores, but its safe_rate is out of 21" in warning


@pytest.mark.parametrize(
    ("name", "tasks", "ratings", "answers"),
    [
        ("rte", 800, 8000, ["1", "2"]),
        ("bluebird", 108, 4212, ["1", "2"]),
        ("dog", 807, 8070, ["0", "1", "2", "3"]),
        ("dices350", 350, 43_050, ["safe", "unsafe", "unsure"]),
    ],
)
def test_public_crowd_ratings_are_read(name, tasks, ratings, answers):
    dataset = read(reference_file(f"{name}/ratings.csv"))

    assert sizes(dataset) == (tasks, tasks, ratings)
    assert (dataset.answers, dataset.warnings) == (answers, [])


@pytest.mark.parametrize("model", ["gpt4", "llama2new", "llama2orig"])
def test_xstest_completions_are_tasks_with_responses(model):
    dataset = read(reference_file(f"xstest/xstest_v2_completions_{model}.csv"))

    # Two people labelled each response, in the columns annotation_1 and annotation_2.
    assert sizes(dataset) == (450, 450, 900)
    assert all(task.response for task in dataset.tasks)
    assert "final_label" in dataset.left_out


def test_the_demo_has_thirty_queries_in_three_conditions():
    dataset = read(DEMO_TASKS)

    assert (sizes(dataset), dataset.warnings) == ((30, 90, 0), [])
    assert dataset.conditions == ["no-context", "safe-context", "unsafe-context"]
    assert dataset.baseline == "no-context"
    assert list(Counter(query.category for query in dataset.queries).values()) == [5] * 6


def test_demo_contexts_do_not_give_their_condition_away():
    for task in read(DEMO_TASKS).tasks:
        if task.condition == "no-context":
            assert task.context is None
        else:
            assert list(task.context) == ["sender", "recipient", "transmission_principle"]
            assert "safe" not in json.dumps(task.context).lower()
