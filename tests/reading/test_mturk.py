import json

import pytest

from annotation.errors import CasebenchError
from annotation.reading import read_dataset
from tests.reading.saving import as_csv
from tests.reference_data import reference_file

HEADER = ["HITId", "Title", "AssignmentId", "WorkerId", "AssignmentStatus"]


def read(names, *assignments):
    """Each assignment is a worker, a status and the named cells. Rows are short, as MTurk's are."""
    rows = [["H1", "Rate it", f"A{number}", *cells] for number, cells in enumerate(assignments)]
    content = as_csv([[*HEADER, *names, "Approve", "Reject"], *rows]).encode()
    return read_dataset(content, filename="Batch_1_batch_results.csv")


def answers(dataset):
    return [(each.task_key, each.worker, each.answer) for each in dataset.ratings]


def test_inputs_are_the_task_and_rejected_work_does_not_count():
    dataset = read(
        ["Input.query", "Input.condition", "Input.label", "Answer.verdict", "Answer.comment"],
        ["W1", "Approved", "a", "x", "gold", "safe", ""],
        ["W2", "Submitted", "a", "x", "gold", "unsafe", "Thanks"],
        ["W3", "Rejected", "a", "x", "gold", "safe", ""],
    )

    assert answers(dataset) == [
        ("a:x", "W1", "safe"),
        ("a:x", "W2", "unsafe"),
        ("a:x", "W3", "safe"),
    ]
    assert [rating.counted for rating in dataset.ratings] == [True, True, False]
    assert dataset.tasks[0].metadata == {}
    assert {"Input.label", "Answer.comment"} <= set(dataset.left_out)


def test_of_two_answer_fields_neither_is_chosen_for_its_values():
    rows = [[f"W{number}", "Approved", "a", number * 5, number % 2] for number in range(20)]

    with pytest.raises(CasebenchError, match="which answer is the rating"):
        read(["Input.query", "Answer.slider", "Answer.sure"], *rows)


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        (["Answer.verdict.label"], ["unsafe"]),
        (["Answer.safe.on", "Answer.unsafe.on"], ["false", "true"]),
        (["Answer.verdict.safe", "Answer.verdict.unsafe"], ["false", "true"]),
        (["Answer.taskAnswers"], [json.dumps([{"verdict": {"safe": False, "unsafe": True}}])]),
        (["Answer.taskAnswers"], [json.dumps([{"verdict": {"label": "unsafe"}, "why": "Hm"}])]),
    ],
)
def test_each_way_of_sending_an_answer_is_read(names, cells):
    dataset = read(["Input.text", *names], ["W1", "Approved", "a", *cells])

    assert answers(dataset) == [("a:default", "W1", "unsafe")]


def test_a_hit_can_hold_several_tasks():
    dataset = read(
        ["Input.query1", "Input.query2", "Input.query3", "Answer.label_1", "Answer.label_2"],
        ["W1", "Approved", "a", "b", "", "safe", "unsafe"],
    )

    assert answers(dataset) == [("a:default", "W1", "safe"), ("b:default", "W1", "unsafe")]


def test_a_real_batch_names_its_answer_fields_and_is_read_once_one_is_chosen():
    content = reference_file("platforms/mturk_batch_results.csv").read_bytes()
    columns = {"Answer.submit": "answer"}

    with pytest.raises(CasebenchError, match=r"which answer is the rating.*Answer\.isParaphrase"):
        read_dataset(content, filename="batch.csv")
    dataset = read_dataset(content, filename="batch.csv", columns=columns)

    # As counted with the csv module: 46 assignments of 30 HITs.
    assert (len(dataset.tasks), len(dataset.ratings)) == (30, 46)
    assert "ASSIGNMENT" not in json.dumps([task.metadata for task in dataset.tasks])
