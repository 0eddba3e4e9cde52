import json

import pytest

from annotation.errors import CasebenchError
from annotation.reading import read_dataset


def read_lines(*objects):
    text = "\n".join(json.dumps(item, ensure_ascii=False) for item in objects)
    return read_dataset(text.encode(), filename="tasks.jsonl")


def test_json_values_keep_their_types_in_contexts_and_metadata():
    context = {"recipient": {"background": [1, 2.5, True, None]}}

    row = {"query": "a", "context": context, "tags": ["x"], "n": 0, "no": None}

    [task] = read_dataset(
        json.dumps(row).encode(), filename="a.jsonl", columns={"*": "metadata"}
    ).tasks

    assert (task.context, task.metadata) == (context, {"tags": ["x"], "n": 0})


def test_numbers_serve_as_ids_and_answers():
    dataset = read_lines(
        {"item": 7, "worker": 0, "label": 0, "counted": False},
        {"item": 7.0, "worker": 1, "label": 1.0, "counted": None},
    )

    assert [(r.task_key, r.worker, r.answer, r.counted) for r in dataset.ratings] == [
        ("7:default", "0", "0", False),
        ("7:default", "1", "1", True),
    ]


def test_keys_can_be_missing_reordered_or_in_another_case():
    dataset = read_lines({"query": "a"}, {}, {"context": ["x"], " Query": "b"})

    assert [(task.query_key, task.context, task.where) for task in dataset.tasks] == [
        ("a", None, "line 1"),
        ("b", ["x"], "line 3"),
    ]


def test_line_breaks_are_unified_and_unicode_separators_split_nothing():
    dataset = read_lines({"query": "a\r\nb\u2028c", "context": {"x": "d\re"}})

    assert (dataset.queries[0].text, dataset.tasks[0].context) == ("a\nb\u2028c", {"x": "d\ne"})


def test_a_list_names_its_items():
    dataset = read_dataset(b'[\n{"query": "a"} ,\n{"query": "b"}\n]\n', filename="a.json")

    assert [task.where for task in dataset.tasks] == ["item 1", "item 2"]


@pytest.mark.parametrize(
    ("filename", "layout", "where"),
    [("a.jsonl", '{"query": "a"}\n%s\n', "Line 2"), ("a.json", '[{"query": "a"}, %s]', "Item 2")],
    ids=["lines", "list"],
)
@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ('{"query": "b", "x": [NaN]}', '"x" holds NaN'),
        ('{"query": "b", "x": -1e999}', '"x" holds -Infinity'),
        ('{"query": "b\\u0000"}', '"query" holds a NUL'),
        ('{"query": "b", "x\\u0000": 1}', '"x\\x00" holds a NUL'),
        ('{"query": "b", "context": {"\\u0000": 1}}', '"context" holds a NUL'),
        ('{"query": "b", "context": {"x": ["\\ud83d"]}}', '"context" holds half of an emoji'),
        ('{"query": "b", "x": ' + "[" * 21 + "]" * 21 + "}", '"x" is nested more than 20'),
        ('{"query": "b", "x": ' + "[" * 100_000, "the JSON is nested more than 20"),
        ('{"query": "b", "x": ' + "9" * 5000 + "}", "a JSON number has too many digits"),
        ('{"query": "b", "query": "c"}', 'the key "query" is in one JSON object twice'),
        ('{"query": "b", "Query": "c"}', 'the keys "query" and "Query" mean the same'),
        ('{"query": ["b"]}', '"query" is a list'),
        ('{"query": "b"', "the JSON is broken at"),
        ('{"query": "b"} x', "the JSON is broken at"),
        ('"b"', "this is not a JSON object"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_object_is_refused_with_its_place(filename, layout, where, item, expected):
    with pytest.raises(CasebenchError) as caught:
        read_dataset((layout % item).encode(), filename=filename)

    assert f"{where}: {expected}" in str(caught.value)


@pytest.mark.parametrize("content", [b'[{"query": "a"}', b'[{"query": "a"},', b'[{"query":"a"}]{}'])
def test_a_list_that_is_cut_short_or_runs_on_is_refused(content):
    with pytest.raises(CasebenchError, match="the JSON is broken at line 1"):
        read_dataset(content, filename="a.json")
