import codecs
import csv
import io

import pytest

from annotation.errors import CasebenchError
from annotation.reading import read_dataset

ROWS = [
    ["query_id", "query", "condition", "context"],
    ["007", 'Is "café" coffee; strong, or not?', "none", ""],
    ["007", 'Is "café" coffee; strong, or not?', "work", '{"sender": {"type": "A shop"}}'],
    ["1e5", "NA", "none", ""],
    ["1e5", "NA", "work", "First line\nsecond line"],
]


def saved(rows=ROWS, **options):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def read(content, filename="tasks.csv"):
    content = content.encode("utf-8", "surrogatepass") if isinstance(content, str) else content
    return read_dataset(content, filename=filename)


def refusal(content, filename="tasks.csv"):
    with pytest.raises(CasebenchError) as caught:
        read(content, filename)
    return str(caught.value)


def study(dataset):
    return dataset.queries, [(task.key, task.context, task.metadata) for task in dataset.tasks]


def test_values_stay_as_typed():
    dataset = read(saved())

    assert [(query.key, query.text) for query in dataset.queries] == [
        ("007", 'Is "café" coffee; strong, or not?'),
        ("1e5", "NA"),
    ]
    assert [(task.where, task.context) for task in dataset.tasks] == [
        ("row 2", None),
        ("row 3", {"sender": {"type": "A shop"}}),
        ("row 4", None),
        ("row 5", "First line\nsecond line"),
    ]
    assert dataset.warnings == []


FORMS = {
    "utf-8 mark": saved().encode("utf-8-sig"),
    "utf-16": saved().encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + saved().encode("utf-16-be"),
    "utf-16 without a mark": saved().encode("utf-16-le"),
    "utf-32": saved().encode("utf-32"),
    "windows line ends": saved().replace("\n", "\r\n"),
    "old mac line ends": saved().replace("\n", "\r"),
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "separator line": "sep=;\n" + saved(delimiter=";"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "title": "Pilot, second round\n\n" + saved(),
    "title that is a column name": "Task,,,\n" + saved(),
    "empty rows": saved([ROWS[0], [], *ROWS[1:3], ["", " ", "", ""], *ROWS[3:], []]),
    "row of dashes": saved([ROWS[0], ["-", "---", "-", "-"], *ROWS[1:]]),
    "empty columns": saved([["", row[0], "", *row[1:], "", ""] for row in ROWS]),
    "short rows": saved([row if row[-1] else row[:-1] for row in ROWS]),
    "header case": saved([[" Query ID", "PROMPT ", "Condition", "context\xa0"], *ROWS[1:]]),
    "stray spaces": saved([[f" {cell} " for cell in row] for row in ROWS]),
    "code fence": f"```csv\n{saved()}```\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_file_gives_the_same_study_as_a_clean_one(form):
    dataset = read(FORMS[form])

    assert study(dataset) == study(read(saved()))
    skipped = [warning.partition(" above the header")[0] for warning in dataset.warnings]
    assert skipped == ["Skipped 1 row (row 1)"] * form.startswith("title")


def test_commas_are_text_in_a_file_of_one_column():
    dataset = read('query\nHello, how are you?\n"Well, thanks"\n')

    assert [query.text for query in dataset.queries] == ["Hello, how are you?", "Well, thanks"]


def test_a_value_that_is_a_column_name_is_not_taken_for_the_header():
    message = refusal("text,style\nHow?,question\nTell me,slang\n")

    assert 'no query column. The columns found are "text", "style"' in message


def test_files_joined_end_to_end_do_not_turn_a_header_into_a_task():
    dataset = read(saved(ROWS[:3]) + "\ufeff" + saved([ROWS[0], *ROWS[3:]]))

    assert study(dataset) == study(read(saved()))
    assert dataset.warnings == ["Skipped 1 repeated header row (row 4)."]


def test_an_unnamed_index_column_is_ignored_with_a_warning():
    dataset = read(",query\n0,a\n1,b\n")

    assert [task.metadata for task in dataset.tasks] == [{}, {}]
    assert dataset.left_out == ["row names"]
    assert read("query,,note\na,0,\n").warnings[0].startswith("Ignored values under no column name")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('query,category\na,x\n"b,x\nc,x\n', "Row 3: a cell opens with a quote"),
        ('query,category\n"a\na",x\n"b,x\n"c",x\n', "Row 3 (line 4): a cell opens with a quote"),
        ('"query,category\na,x\n', "Row 1: a cell opens with a quote"),
        ("query,category,\nHello, you,x\n", 'Row 2: "x" lies beyond the last column'),
        ("query,note\na,x\nb,x\x00\n", 'Row 3: "note" holds a NUL'),
        ("query\n" + "a" * 100_001, 'Row 2: "query" has over 100,000 characters'),
        ("query\n" + "a" * 200_000, "Row 2: a cell has over 100,000 characters"),
        ("query" + ",x" * 20_000 + "\na\n", "over 20,000 columns"),
        ("query,Query\na,b\n", "Columns 1 and 2 are both read as the query"),
        ("query,condition\n", "a header but no rows"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_broken_file_is_refused_with_its_place(content, expected):
    assert expected in refusal(content)


@pytest.mark.parametrize(
    ("filename", "content", "expected"),
    [
        ("a.csv", b"", "empty"),
        ("a.json", codecs.BOM_UTF8 + b" \r\n", "empty"),
        ("a.json", b"[]", "empty"),
        ("a.docx", b"query\na\n", 'extension ".docx" is unknown'),
        ("tasks", b"query\na\n", "No extension"),
        ("a.XLSX", b"PK\x03\x04", "It is damaged"),
        ("a.xlsx", b"query\na", "name it .csv"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0", "password-protected"),
        ("a.ods", b"PK\x03\x04", "Save it as an Excel workbook"),
        ("a.csv", b"PK\x03\x04\x14\x00", "Excel workbook"),
        ("a.csv", b'{"query": "a"}\n', "JSON, not CSV"),
        ("a.csv", b"<!DOCTYPE html><html>", "web page"),
        ("a.json", b"query\na\n", "If the file is CSV, name it .csv"),
        ("a.jsonl", b"query\na\n", "If the file is CSV, name it .csv"),
        ("a.json", b'{"tasks": []}', "a JSON object, not a list"),
        ("a.parquet", b"query\na\n", "not a Parquet file"),
        ("a.csv.gz", b"\x1f\x8b\x08", "damaged gzip"),
        ("a.jsonl", b'{\n "query": "a"\n}', "spread over several lines"),
    ],
)
def test_a_file_that_is_not_its_stated_format_is_refused(filename, content, expected):
    message = refusal(content, filename)

    assert message.startswith(f"Cannot import {filename}. ")
    assert expected in message
