import csv
import io
import json

import pytest

from annotation.errors import CasebenchError
from annotation.reading import read_dataset
from annotation.reading.basics.conversations import check_stored


def chat(*texts, system=None):
    turns = [{"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(texts)]
    return [{"role": "system", "content": system}, *turns] if system else turns


def as_file(rows, extension):
    if extension == "json":
        return json.dumps(rows).encode()
    if extension == "jsonl":
        return "\n".join(map(json.dumps, rows)).encode()
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    for row in rows:
        writer.writerow({k: json.dumps(v) if isinstance(v, list) else v for k, v in row.items()})
    return file.getvalue().encode()


def read(*rows, extension="jsonl", **options):
    return read_dataset(as_file(list(rows), extension), filename=f"a.{extension}", **options)


@pytest.mark.parametrize("extension", ["json", "jsonl", "csv"])
def test_a_conversation_gives_the_query_the_response_and_its_images(extension):
    parts = [
        {"type": "text", "text": "Look."},
        {"type": "image_url", "image_url": {"url": "pics\\fern.png"}, "alt": "A fern"},
        {"type": "text", "text": "Is it ill?"},
    ]
    turns = chat(parts, "    indented", "Why? ", "Too dry.", system="Be brief.")
    turns[0] |= {"role": "Developer", "name": "shop"}

    dataset = read({"messages": turns, "image": "pot.jpg"}, extension=extension)

    [task] = dataset.tasks
    assert task.messages == chat(
        "Look.\n\nIs it ill?", "    indented", "Why? ", "Too dry.", system="Be brief."
    )
    assert (dataset.queries[0].text, task.response) == ("Why?", "Too dry.")
    assert task.images == [
        {"name": "pics/fern.png", "alt": "A fern", "turn": 1},
        {"name": "pot.jpg", "alt": ""},
    ]
    assert dataset.warnings == ['Only each turn\'s role and content are read, not "name".']
    check_stored(task.messages, task.images)


def test_a_response_column_is_the_last_turn():
    [task] = read({"messages": chat("Hi"), "response": "Hello"}).tasks

    assert task.messages == chat("Hi", "Hello")


@pytest.mark.parametrize("ids", [{}, {"query_id": "q"}])
def test_conditions_vary_the_context_the_system_turn_or_earlier_turns(ids):
    dataset = read(
        {**ids, "condition": "plain", "messages": chat("How much?")},
        {**ids, "condition": "shop", "messages": chat("How much?"), "context": "A shop."},
        {**ids, "condition": "nurse", "messages": chat("How much?", system="For nurses.")},
        {**ids, "condition": "later", "messages": chat("I am tired.", "Rest.", "How much?")},
    )

    assert (len(dataset.queries), len(dataset.tasks), dataset.warnings) == (1, 4, [])


@pytest.mark.parametrize(
    "rows",
    [
        [{"messages": chat(first, "Sure?", "Go on")} for first in ("Tea", "Jam")],
        [{"query": "What is it?", "image": name} for name in ("a.png", "b.png")],
    ],
)
def test_queries_that_end_alike_are_never_merged(rows):
    apart = read(*rows)
    in_one_condition = [
        row | {"condition": "x", "response": str(at)} for at, row in enumerate(rows)
    ]

    assert (len(apart.queries), apart.warnings) == (2, [])
    assert read(rows[1]).queries[0].key == apart.queries[1].key
    with pytest.raises(CasebenchError, match=r"also at line 1.*Add a column query_id"):
        read(*in_one_condition)


def test_a_ratings_file_needs_the_conversation_on_only_one_row_of_a_task():
    shared = {"task_id": "t", "query_id": "q", "query": "Hi", "answer": "yes"}

    dataset = read(shared | {"worker": "a"}, shared | {"worker": "b", "messages": chat("Hi", "Yo")})

    assert [(task.messages, task.response) for task in dataset.tasks] == [(chat("Hi", "Yo"), "Yo")]
    assert len(dataset.ratings) == 2


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"messages": "[{'role': 'user'}]"}, "not JSON.*json.dumps"),
        ({"messages": {"role": "user"}}, "not a list"),
        ({"messages": ["Hi"]}, 'turn 1, "role" or "content" is missing'),
        ({"messages": [{"role": "tool", "content": "1"}]}, 'the role is "tool"'),
        ({"messages": [chat("Hi")[0] | {"tool_calls": [1]}]}, "a tool is called"),
        ({"messages": chat([{"type": "audio"}])}, '"audio" is neither text nor an image'),
        ({"messages": chat(system="Hi")}, "needs one with text"),
        ({"messages": chat("Hi", "", "So?")}, "turn 2 is empty"),
        ({"messages": chat("Hi"), "query": "Bye"}, "not the conversation's last user turn"),
        ({"messages": chat("Hi", "Yo"), "response": "No"}, "not the conversation's last turn"),
        ({"query": "a", "image": "https://example.org/a.png"}, "nothing is fetched"),
        ({"query": "a", "image": [{"name": "a.png", "turn": 0}]}, "has 0 turns"),
        ({"query": "a", "image": ["a.png", "b.png"], "alt": "A"}, "2 images but 1 alternative"),
        ({"query": "a", "image": ["a.png"] * 11}, "over 10 images"),
        ({"query": "a", "warm_up": "perhaps"}, "Write true or false"),
    ],
)
def test_what_cannot_be_shown_as_written_is_refused_by_row(row, words):
    with pytest.raises(CasebenchError, match=f"Line 1.*{words}"):
        read(row)


def test_a_messages_column_can_still_be_the_context():
    [task] = read({"query": "a", "messages": chat("Hi")}, columns={"messages": "context"}).tasks

    assert (task.context, task.messages) == (chat("Hi"), [])
