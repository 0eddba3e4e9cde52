"""A file over a limit is refused by the limit's name, before its rows are worked on."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading import read_dataset
from annotation.reading.basics.zips import open_zip
from annotation.reading.datasets.builder import DatasetBuilder
from tests.archives.archiving import packed
from tests.reading.saving import read, refusal, saved, workbook

OBJECTS = [{"query": f"Is {number} odd?"} for number in range(20)]
PARQUET = (Path(__file__).parent / "cases" / "prompts.parquet").read_bytes()


@pytest.mark.parametrize(
    ("limit", "filename", "content"),
    [
        ("UNPACKED", "a.csv.gz", gzip.compress(b"a" * 999)),
        ("LINES", "a.csv", b"```\n" + b"\n" * 20),
        ("LINE", "a.jsonl", b'{"query": "abcd"}'),
        ("ROWS", "a.json", json.dumps(OBJECTS).encode()),
        ("ROWS", "a.csv", b"query\n" + b"a\n" * 20),
        ("CELLS", "a.csv", b"query,note\n" + b"a\n" * 7),
        ("COLUMNS", "a.xlsx", saved(workbook(A=[["a"] * 13]))),
        ("CELLS", "a.parquet", PARQUET),
        ("RATINGS", "a.csv", b"query,w1,w2\n" + b"a,1,2\n" * 7),
        ("RATINGS", "a.csv", b"query,yes,no\na,1,999999999999\n"),
        ("TASKS", "a.json", json.dumps(OBJECTS).encode()),
        ("IN_MEMORY", "a.jsonl", b'{"query": "a"}'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_limit_is_checked_first(monkeypatch, limit, filename, content):
    monkeypatch.setattr(getattr(limits, limit), "most", 12)
    monkeypatch.delattr(DatasetBuilder, "add_task")

    with pytest.raises(CasebenchError, match=f"over {getattr(limits, limit)}, the limit"):
        read_dataset(content, filename=filename)


@pytest.mark.parametrize(
    ("limit", "row"),
    [
        ("TASKS", "q{0},a,w,yes"),
        ("CONDITIONS", "q,c{0},w{0},yes"),
        ("WORKERS", "q,a,w{0},yes"),
        ("RATINGS", "q,a,w{0},yes"),
        ("DISTINCT_ANSWERS", "q,a,w{0},{0}"),
    ],
)
def test_a_file_may_reach_a_limit_but_not_pass_it(monkeypatch, limit, row):
    monkeypatch.setattr(getattr(limits, limit), "most", 3)
    lines = ["query,condition,worker,answer", *map(row.format, range(4))]

    assert len(read(*lines[:-1]).ratings) == 3
    assert getattr(limits, limit).message() in refusal(*lines)


def test_a_context_counts_towards_memory_once_for_each_task(monkeypatch):
    monkeypatch.setattr(limits.IN_MEMORY, "most", 50_000)
    header, context = "query,context,worker,answer", "A shop. " * 1000

    assert len(read(header, *(f"q,{context},w{n},yes" for n in range(10))).ratings) == 10
    assert "in memory" in refusal(header, *(f"q{n},{context},w,yes" for n in range(10)))


@pytest.mark.parametrize("wrap", [str, lambda text: [{"role": "user", "content": text}]])
def test_a_text_that_parquet_stores_once_counts_each_time(monkeypatch, wrap):
    monkeypatch.setattr(limits.UNPACKED, "most", 100_000)
    monkeypatch.delattr("annotation.reading.tables.parquet._objects")
    file = io.BytesIO()
    pq.write_table(pa.table({"query": [wrap("a" * 1000)] * 200}), file)

    assert file.tell() < 10_000
    with pytest.raises(CasebenchError, match="once unpacked"):
        read_dataset(file.getvalue(), filename="a.parquet")


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_is_measured_in_every_encoding_of_text(encoding):
    file, table = io.BytesIO(), pa.table({"query": ["Why?", "How?"]})
    pq.write_table(table, file, use_dictionary=False, column_encoding=encoding)

    dataset = read_dataset(file.getvalue(), filename="a.parquet")
    assert [query.text for query in dataset.queries] == ["Why?", "How?"]


@pytest.mark.parametrize("is_zip64", [False, True])
def test_a_zips_list_of_entries_is_measured_before_it_is_read(monkeypatch, is_zip64):
    if is_zip64:
        monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    content = packed(dict.fromkeys("abc", b""))
    assert open_zip(content).namelist() == ["a", "b", "c"]
    monkeypatch.setattr(limits.FILES, "most", 2)
    monkeypatch.delattr(zipfile, "ZipFile")

    with pytest.raises(CasebenchError, match="over 2 files"):
        open_zip(content)


def test_a_json_list_is_read_through_a_window_and_keeps_its_line_numbers(monkeypatch):
    monkeypatch.setattr(limits.LINE, "most", 40)
    indented = json.dumps(OBJECTS, indent=1)

    for text in (indented, json.dumps(OBJECTS)):
        assert len(read_dataset(text.encode(), filename="a.json").tasks) == 20
    with pytest.raises(
        CasebenchError, match="Item 20: the JSON is broken at line 60, character 12"
    ):
        read_dataset(indented.replace('"Is 19', "Is 19").encode(), filename="a.json")
    with pytest.raises(CasebenchError, match="Item 1: it has over 40 characters"):
        read_dataset(json.dumps([{"query": "a" * 500}]).encode(), filename="a.json")


def test_a_large_files_encoding_is_found_where_it_first_shows(monkeypatch):
    monkeypatch.setattr("annotation.reading.tables.sources.CHUNK_BYTES", 16)
    text = "query\n" + "".join(f"plain {number}\n" for number in range(20)) + "Un café, déjà?\n"

    assert read_dataset(text.encode(), filename="a.csv").queries[-1].text == "Un café, déjà?"
