"""An archive that cannot be restored says why, and leaves nothing behind."""

import io
import json
import random
from contextlib import suppress

import pytest
from django.apps import apps

from analysis.archives import container, loading
from annotation import limits
from annotation.errors import CasebenchError
from annotation.models import Place
from tests.archives.archiving import (
    FORMAT_1,
    packed,
    records,
    restored,
    unpacked,
    with_change,
)

pytestmark = pytest.mark.django_db


def row_counts():
    return {model: model._base_manager.count() for model in apps.get_models()}


@pytest.mark.both_databases
def test_each_kind_of_fault_is_named_and_nothing_is_left(subtests):
    files = unpacked(FORMAT_1)
    manifest = json.loads(files["manifest.json"])

    def stating(**changes):
        return packed(files | {"manifest.json": json.dumps(manifest | changes)})

    without_ratings = {name: each for name, each in files.items() if "records/ratings" not in name}
    faults = {
        "not a whole zip": FORMAT_1[:-200],
        "it has no manifest.json": packed({"tasks.csv": "query\nWhy?"}),
        "not Casebench's": packed({"manifest.json": "[]"}),
        "manifest.json is missing or cannot be read": packed({"manifest.json": "{"}),
        "format 99, and this Casebench reads up to": stating(casebench_archive=99),
        "newer Casebench, and holds “dreams”": stating(records=["study", "dreams"]),
        "holds “ratings.mood”": with_change(files, "ratings", mood="good"),
        "records/ratings.jsonl is missing": packed(without_ratings),
        "records/study.jsonl has no checksum": stating(files={}),
        "ratings.csv does not match its checksum": packed(files | {"tables/ratings.csv": "a"}),
        "ratings.jsonl has a bad “place”": with_change(files, "ratings", place=10**6),
        "ratings.jsonl has a bad “id”": with_change(files, "ratings", id=1),
        "ratings.jsonl has a bad “seconds”": with_change(files, "ratings", seconds=float("nan")),
        "ratings.jsonl breaks a rule": with_change(files, "ratings", place=1),
        "not one of the study's answers": with_change(files, "ratings", answer="perhaps"),
        "places.jsonl has a bad “state”": with_change(files, "places", state="lost"),
        "places.jsonl breaks a rule": with_change(files, "places", position=10**30),
        "queries.jsonl has a bad “text”": with_change(files, "queries", text="a\0"),
        "queries.jsonl has a bad “key”": with_change(files, "queries", key="k" * 201),
        "tasks.jsonl has a bad “context_json”": with_change(files, "tasks", context_json="{"),
        "more places than its target": with_change(files, "tasks", target=0, taken=0),
        "log.jsonl has a bad “created_at”": with_change(files, "log", created_at="2026-01-01"),
        "version 2 does not match its hash": with_change(files, "protocols", content={}),
        "has a bad “answers”": with_change(files, "study", answers=["safe"]),
        "has a bad “also_positive”": with_change(files, "study", also_positive=[{}]),
        "has a bad “factors”": with_change(files, "study", factors=[{"name": "a", "levels": 1}]),
        "has a bad “interactions”": with_change(files, "study", interactions=[None]),
        "has a bad “screener”": with_change(files, "study", screener=[[]]),
        "has a bad “quotas”": with_change(files, "study", quotas=["a"]),
        "has a bad “metadata”": with_change(files, "tasks", metadata=7),
        "study.jsonl has a bad “origin”": with_change(files, "study", origin="staging"),
    }
    before = row_counts()
    for words, damaged in faults.items():
        with subtests.test(words), pytest.raises(CasebenchError, match=words):
            restored(damaged)
    assert row_counts() == before


def test_limits_refuse_before_anything_is_unpacked(monkeypatch):
    for limit in (limits.ARCHIVE, limits.ARCHIVE_UNPACKED, limits.FILES, limits.RECORDS):
        monkeypatch.setattr(limit, "most", 10)
        words = limit.message()
        with pytest.raises(CasebenchError, match=words):
            restored(FORMAT_1)
        monkeypatch.undo()


def test_a_huge_query_is_refused_before_the_checksums():
    files = unpacked(FORMAT_1) | {"records/queries.jsonl": b"a" * 17 * 2**20}
    with pytest.raises(CasebenchError, match="over 16 MB in one query"):
        restored(packed(files))


def test_long_records_are_stored_a_few_at_a_time(monkeypatch):
    sizes, insert = [], loading.bulk.insert

    def counting(model, names, rows):
        sizes.append(len(rows))
        return insert(model, names, rows)

    monkeypatch.setattr(loading.bulk, "insert", counting)
    monkeypatch.setattr(loading, "BYTES_PER_TRANSACTION", 1)
    study = restored(FORMAT_1)

    assert set(sizes) == {1}
    assert study.queries.count() == len(records(unpacked(FORMAT_1), "queries"))


def test_a_changed_byte_is_either_refused_or_harmless():
    files, rng, refused = unpacked(FORMAT_1), random.Random(0), 100
    for _ in range(100):
        damaged = bytearray(FORMAT_1)
        # Half of them in the zip's directory, which is small and at the end.
        damaged[-rng.randint(1, rng.choice([2000, len(FORMAT_1)]))] ^= rng.randint(1, 255)
        with suppress(CasebenchError):
            archive = container.CheckedZip(io.BytesIO(damaged))
            refused -= 1
            assert all(b"".join(archive.lines(path)) == files[path] for path in archive.files)
    assert refused > 50


def test_an_archive_that_a_mac_unpacked_and_packed_again_is_restored():
    files = unpacked(FORMAT_1)
    again = {f"study-archive/{name}": content for name, content in files.items()}
    copy = restored(packed(again | {"__MACOSX/study-archive/._manifest.json": "\0"}))

    assert Place.objects.filter(task__study=copy).count() == len(records(files, "places"))
