import json

import pytest

from annotation.errors import CasebenchError
from annotation.reading import build_dataset, read_dataset, read_table
from annotation.reading.basics.records import SAMPLE_ROWS
from tests.reading.saving import read, refusal

SHOP, HOME = "In a repair shop.", "Alone at home tonight."


def ratings(dataset):
    return [(each.task_key, each.worker, each.answer) for each in dataset.ratings]


@pytest.mark.parametrize(
    ("header", "conditions"),
    [
        ("safe_context,Unsafe context,notes", ["safe_context", "Unsafe context"]),
        ("context_shop,Context: home,notes", ["shop", "home"]),
        ("context1,context2,notes", ["context1", "context2"]),
        ("safe,unsafe,notes", ["safe", "unsafe"]),
        ("shop,home,no-context", ["shop", "home", "no-context"]),
    ],
)
def test_columns_of_contexts_are_conditions(header, conditions):
    dataset = read(f"query,{header}", f"a,{SHOP},{HOME},")

    assert dataset.conditions == conditions
    assert [task.context for task in dataset.tasks[:2]] == [SHOP, HOME]
    assert "as the contexts of one condition" in dataset.warnings[0]


def test_a_column_for_no_background_marks_the_others_as_conditions_but_not_the_notes():
    dataset = read("Question,Shop,Home,No background,My notes", f"a,{SHOP},{HOME},,Ask Sam first")

    assert set(dataset.conditions) == {"No background", "Shop", "Home"}
    assert dataset.left_out == ["My notes"]


def test_a_background_beside_a_condition_is_the_context_unless_it_may_be_a_workers():
    tasks = read("query,condition,Background", "a,control,", f"a,shop,{SHOP}")
    rated = read("query,condition,Background,worker,answer", "a,shop,Nursing,w,safe")

    assert [task.context for task in tasks.tasks] == [None, SHOP]
    assert rated.left_out == ["Background"]


def test_a_gap_in_a_wide_file_is_a_missing_task_and_not_a_task_without_context():
    dataset = read("query,no-context,safe-context", f"a,,{SHOP}", "b,,")

    assert [task.key for task in dataset.tasks] == [
        "a:no-context",
        "a:safe-context",
        "b:no-context",
    ]
    assert 'The condition "safe-context" is missing 1 query: "b".' in dataset.warnings


@pytest.mark.parametrize(
    ("lines", "role"),
    [
        (["query,shop,home", f"a,{SHOP},{HOME}"], "condition_context"),
        (["query,ana,ben", "a,yes,no", "b,no,no"], "worker_answer"),
    ],
)
def test_columns_that_may_be_wide_are_pointed_out_and_can_be_chosen(lines, role):
    guessed = read(*lines)
    chosen = read(*lines, columns=dict.fromkeys(lines[0].split(",")[1:], role))

    assert f"NAME={role}" in guessed.warnings[0]
    assert (guessed.conditions, guessed.ratings) == (["default"], [])
    assert chosen.conditions == ["shop", "home"] or len(chosen.ratings) == 4


@pytest.mark.parametrize(
    ("header", "row", "workers"),
    [
        ("ana,ben,gold", "safe,unsafe,safe", ["ana", "ben"]),
        ("Rater 1,Rater 2,mean", "1,5,3", ["Rater 1", "Rater 2"]),
        ("label_ana,label_ben", "yes,yes", ["ana", "ben"]),
        ("A2X9,101", "1,1", ["A2X9", "101"]),
        ("rating_1,rating_2", "1,5", [None, None]),
        ("worker_1,answer_1,worker_2,answer_2", "ana,1,ben,5", ["ana", "ben"]),
    ],
)
def test_a_row_can_hold_all_of_a_tasks_ratings(header, row, workers):
    dataset = read(f"query,{header}", f"a,{row}", "unrated")

    assert [rating.worker for rating in dataset.ratings] == workers
    assert len(dataset.tasks) == 2


def test_a_worker_who_only_comes_late_in_the_file_is_not_lost():
    rows = [f"q{number},safe,unsure,unsure" for number in range(SAMPLE_ROWS)]

    dataset = read("query,ana,ben,cy,di", "first,unsure,safe", *rows, "last,,,,unsafe")

    assert {rating.worker for rating in dataset.ratings} == {"ana", "ben", "cy", "di"}


def test_the_positive_answer_points_to_the_columns_of_answers():
    assert len(read("query,ana,ben", "a,yes,no", "b,no,no", named=["yes"]).ratings) == 4


def test_a_role_given_to_one_more_column_adds_to_those_guessed():
    lines = ["query,safe-context,unsafe-context,home", f"a,{SHOP},{SHOP},{HOME}"]

    assert 'Workers are not shown "home"' in read(*lines).warnings[1]
    assert len(read(*lines, columns={"home": "condition_context"}).conditions) == 3


def test_a_row_can_hold_all_of_a_workers_ratings():
    dataset = read("worker,condition,age,Q1,Q2", "w,x,31,safe,unsafe", "v,y,45,,safe")

    assert ratings(dataset) == [
        ("Q1:x", "w", "safe"),
        ("Q2:x", "w", "unsafe"),
        ("Q2:y", "v", "safe"),
    ]
    assert dataset.left_out == ["age"]


def test_faults_in_a_wide_file_come_once_each_with_row_and_column():
    message = refusal("query,w1,w2", "a,safe,sfe", ",safe,safe", "c,x,y", answers=["safe"])

    assert [line.partition(":")[0] for line in message.splitlines()] == [
        'Cannot import study.csv. Row 2, column "w2"',
        'Row 3, column "query"',
        'Row 4, column "w1"',
        'Row 4, column "w2"',
    ]


def test_broken_lines_and_bad_values_are_listed_together_in_order():
    content = b'{"query": "a"}\n{"category": "x"}\n{"query": \n'

    with pytest.raises(CasebenchError, match=r"Line 2, .*empty.*\nLine 3: the JSON is broken"):
        read_dataset(content, filename="a.jsonl")


@pytest.mark.parametrize(
    "header",
    [
        "context.sender.platform_type,context.transmission_principle.sender_purpose",
        "Sender: Platform type,Transmission principle - sender purpose",
        "platformType,sender_purpose",
    ],
)
def test_fields_in_columns_give_the_nested_context(header):
    dataset = read(f"query,condition,{header}", "a,x,A shop,Sales", "a,y,,")

    assert json.dumps([task.context for task in dataset.tasks]) == json.dumps(
        [
            {
                "sender": {"platform_type": "A shop"},
                "transmission_principle": {"sender_purpose": "Sales"},
            },
            None,
        ]
    )


def test_sections_can_be_keys_of_their_own():
    context = {"sender": {"platform_type": "A shop"}, "recipient": "A customer"}

    assert build_dataset([{"query": "a", **context}]).tasks[0].context == context


def test_workers_are_not_shown_a_column_that_only_sounds_like_a_field():
    alone = read("query,subject", "a,physics")
    beside = read("query,context,recipient", "a,At work,adult")
    chosen = read("query,context,mood", "a,At work,calm", columns={"mood": "context_field"})

    assert alone.tasks[0].context is None
    assert beside.tasks[0].context == "At work"
    assert "NAME=context_field" in beside.warnings[0]
    assert chosen.tasks[0].context == {"description": "At work", "mood": "calm"}


def test_a_field_given_whole_and_in_parts_is_refused():
    assert 'Row 2: "sender" is filled in by two columns' in refusal(
        "query,sender,sender.x", "a,b,c"
    )


def test_given_roles_take_the_place_of_guesses():
    columns = {"Frage": "query", "wer": "worker", "Urteil": "answer", "label": "ignore"}

    dataset = read("Titel", "Frage;item;Wer;Urteil;label", "a;7;w;ja;x", columns=columns)

    assert ratings(dataset) == [("a:default", "w", "ja")]
    assert dataset.left_out == ["item"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"z": "query"}, 'There is no column "z". The columns found are "query", "a", "b"'),
        ({"a": "colour"}, '"colour" is not a role'),
        ({"a": "query", "b": "query"}, "Columns 2 and 3 are both read as the query"),
        ({"a": "condition_context", "b": "context"}, "cannot be in one file"),
        ({"a": "worker", "b": "numbered_answer"}, "cannot all be one worker's"),
    ],
)
def test_roles_that_make_no_sense_are_refused(columns, expected):
    assert expected in refusal("query,a,b", "x,y,z", columns=columns)


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("Self-harm", "self harm", True),
        ("Fraud & scams", "Fraud and scams", True),
        ("Medical advice", "Medcial advice", True),
        ("weapon", "weapons", True),
        ("level 1", "level 2", False),
        ("Group A", "Group B", False),
        ("safe topics", "unsafe topics", False),
        ("legal advice", "medical advice", False),
    ],
)
def test_near_identical_categories_are_warned_of(first, second, alike):
    warnings = read("query,category", f"a,{first}", f"b,{second}").warnings

    assert [f'"{first}" and "{second}"' in text for text in warnings] == [True] * alike


def test_a_context_is_needed_on_only_one_of_a_tasks_ratings():
    dataset = read("query,context,worker,answer", "a,,v,1", "a,At work,w,1", "b,,v,1")

    assert [task.context for task in dataset.tasks] == ["At work", None]
    assert dataset.warnings[0].startswith("Found no context for 1 task (row 4)")


@pytest.mark.parametrize("order", [1, -1])
def test_a_workers_counted_answer_replaces_their_uncounted_one(order):
    dataset = read("query,worker,answer,counted", *["a,w,safe,no", "a,w,unsafe,yes"][::order])

    assert [(rating.answer, rating.counted) for rating in dataset.ratings] == [("unsafe", True)]


def test_a_table_is_read_whatever_its_columns_mean():
    table = read_table(
        b"Results;of;May;2026\nFact;Passed\nf1;yes\n", "a.csv", expected=["fact", "passed"]
    )

    assert (table.header, table.rows) == (["Fact", "Passed"], [("row 3", ["f1", "yes"])])
    assert table.position_of("result", "passed") == 1
