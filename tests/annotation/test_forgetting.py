"""Erasing and purging take a person out of stored text, and out of the database's files."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from django.apps import apps
from django.db import connection

from annotation.backups.saving import back_up, backup_folder
from annotation.collection import participations, worker_questions
from annotation.erasure import erasing, traces
from annotation.erasure.quoted_ids import IdHider, id_hider
from annotation.errors import CasebenchError
from annotation.models import Job, Participation, Rating, Study
from annotation.recruiters.recruitment import change_terms
from annotation.studies import lifecycle
from annotation.studies.editing import change_settings
from tests.factories import decide, import_rows, join, rate_all, rate_next, start
from tests.recruiters.reused_studies import reused_study

PROLIFIC_ID = "5f3c9a1b2d4e6f7a8b9c0d1e"
on_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="It reads SQLite's files.")


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("ann", "Ann's annual planning, says ANN.", "W's annual planning, says W."),
        ("Ann Lee", "From ann lee (ann_lee)", "From W (ann_lee)"),
        ("a.b@x.org", "Write to A.B@X.ORG.", "Write to W."),
        (PROLIFIC_ID, f"id{PROLIFIC_ID.upper()}@email.prolific.com", "idW@email.prolific.com"),
        ("7", "7 ratings of worker 7, id: 7, #77", "7 ratings of worker W, id: W, #77"),
        ("31415", "31415 took 0.31415 s, not 314159", "W took 0.31415 s, not 314159"),
        ("will", "The worker will wait. My id is Will.", "The worker will wait. My id is W."),
        ("王伟", "我是王伟。", "我是W。"),
        ("ann", "我是ann吗", "我是W吗"),
        ("Иван", "иван, не Иванов", "W, не Иванов"),
        (r"(a+\1", r"It is (a+\1!", "It is W!"),
    ],
)
def test_an_id_is_replaced_and_ordinary_words_are_not(db, value, text, expected):
    study = Study(pk=1, question="What will it do?")
    assert IdHider(study, {value: "W"})(text) == expected


def test_in_a_workers_own_text_even_a_plain_word_or_number_is_their_id(db):
    study = reused_study(target=3)
    seven, will, w = (join(study, value).worker for value in ("7", "will", "w"))
    study.question = "What will it do?"
    hide = id_hider(study)

    assert hide("I am 7, and will wait 7.5 days", seven) == f"I am {seven}, and will wait 7.5 days"
    assert hide("Regards, Will", will) == f"Regards, {will}"
    assert hide("W, or w-0123456789ab", w) == f"{w}, or w-0123456789ab"


def quoting_study(value):
    """Make a study whose first worker's id is in every kind of stored text."""
    study = reused_study(target=3)
    worker, other = (rate_all(join(study, each)) for each in (value, "someone-else"))
    worker_questions.leave_feedback(participation=worker, text=f"My secret. I am {value}.")
    worker_questions.leave_feedback(
        participation=other, text=f"{value.upper()} is planning to come."
    )
    decide("exclude", worker, reason=f"{value} was unwell")
    decide("do_not_pay", other, reason=f"Copied from {value}")
    change_settings(study=study, changes={"alpha": 0.04}, by=None, reason=f"{value} complained")
    result = {"warnings": [f"“{value}” is unknown"], "count": 1}
    Job.objects.create(study=study, kind="sync", error=f"No {value} here", result=result)
    study.payments.create(state="failed", note=f"Refused for {value}")
    study.tasks.update(metadata={"seen by": [value]})
    return study, worker, other


def stored_text():
    models = [each for each in apps.get_models() if each._meta.app_label != "auth"]
    return repr([list(each._base_manager.values_list()) for each in models]).lower()


@pytest.mark.parametrize("value", [PROLIFIC_ID, "Zoë", "zq@example.org"])
@pytest.mark.both_databases
def test_a_purge_leaves_no_id_in_any_table(db, value):
    study, worker, other = quoting_study(value)
    with pytest.raises(CasebenchError, match="Close the study first"):
        erasing.purge_recruiter_ids(study=study, by=None)
    assert value.lower() in stored_text()
    lifecycle.close_study(study=study, by=None)

    erasing.purge_recruiter_ids(study=study, by=None)

    assert value.lower() not in stored_text()
    assert Participation.objects.get(pk=other.pk).feedback == f"{worker} is planning to come."


@pytest.mark.both_databases
def test_a_purge_deletes_the_columns_about_people_that_an_import_once_kept(admin_client):
    study = import_rows([{"query": "Is it ripe?", "answer": "safe"}]).study
    kept = {"user_message": "Hello", "source": "A forum"}
    study.tasks.update(metadata=kept | {"User ID": "7", "contact": "ann@example.org"})
    page = admin_client.get("/admin/studies/study/workers/").text
    assert "deletes these too: User ID, contact." in page
    assert "disabled>Purge" not in page

    admin_client.post("/admin/studies/study/workers/purge/")

    assert study.tasks.get().metadata == kept


def test_a_small_number_is_purged_from_reasons_but_not_from_counts(db):
    study = reused_study()
    worker = rate_all(join(study, "1"))
    decide("exclude", worker, reason="1 was too fast")
    lifecycle.close_study(study=study, by=None)

    erasing.purge_recruiter_ids(study=study, by=None)

    logged = study.events.get(action="review").description
    assert logged == f"Excluded the ratings of 1 worker: {worker} was too fast"
    assert {place.reason for place in worker.places.all()} == {f"excluded: {worker} was too fast"}


@pytest.mark.both_databases
def test_an_erasure_leaves_neither_the_id_nor_what_was_written_about_them(db):
    _, worker, _ = quoting_study("Zoë")

    erasing.erase_participation(participation=worker, by=None)

    text = stored_text()
    assert [each for each in ("zoë", "my secret", "unwell") if each in text] == []
    assert "someone-else" in text
    assert f"copied from {worker}" in text


def test_an_erasure_reaches_what_was_done_under_the_id_in_another_browser(db):
    study = reused_study()
    rate_next(first := join(study, "Zoë"))
    second = participations.arrive(study=study, recruiter_id="zoë", is_verified=False)
    participations.give_consent(participation=second)
    rate_all(start(second))
    assert second.first_worker == first.worker

    erasing.erase_participation(participation=second, by=None)

    assert "zoë" not in stored_text()
    assert (Rating.objects.count(), second.state) == (0, "erased")


def test_a_worker_who_is_owed_money_is_erased_only_once_that_is_settled(db):
    study = reused_study(sandbox=False)
    change_terms(study=study, changes={"minutes": 5, "reward_cents": 100}, by=None)
    worker, _ = (rate_all(join(study, each)) for each in ("Zoë", "also-owed"))
    with pytest.raises(CasebenchError, match="still owed money"):
        erasing.erase_participation(participation=worker, by=None)
    decide("do_not_pay", worker)

    erasing.erase_participation(participation=worker, by=None)

    assert "zoë" not in stored_text()


def files_holding(*texts):
    folder = Path(connection.settings_dict["NAME"]).parent
    files = [path for path in folder.rglob("*") if path.is_file() and "-shm" not in path.name]
    # This needs another process, because closing a file here would drop SQLite's locks on it.
    patterns = [part for text in texts for part in ("-e", text)]
    found = subprocess.run(["grep", "-lFi", *patterns, *files], capture_output=True, text=True)
    return sorted(Path(line).name for line in found.stdout.splitlines())


@pytest.fixture
def real_files(transactional_db):
    """Commit to the database's files, and leave deleted rows in them as some builds do."""
    connection.cursor().execute("PRAGMA secure_delete=OFF")
    yield
    shutil.rmtree(backup_folder())


@on_sqlite
@pytest.mark.parametrize("action", ["erase", "purge"])
def test_the_bytes_are_gone_from_the_databases_files(real_files, admin_client, action):
    back_up(backup_folder() / "before-migration-earlier.sqlite3")
    study, worker, _ = quoting_study(PROLIFIC_ID)
    lifecycle.close_study(study=study, by=None)
    for name in ("before-migration-later", "nightly"):
        back_up(backup_folder() / f"{name}.sqlite3")
    gone = [PROLIFIC_ID, "My secret"] if action == "erase" else [PROLIFIC_ID]
    assert any(name.endswith("-wal") for name in files_holding(*gone))

    address = f"{worker}/erase" if action == "erase" else "purge"
    page = admin_client.post(f"/admin/studies/study/workers/{address}/", follow=True).text

    assert files_holding(*gone) == ["nightly.sqlite3"]
    assert "before-migration-earlier.sqlite3, nightly.sqlite3" in page


@on_sqlite
def test_a_reader_only_delays_the_wiping(real_files, monkeypatch):
    monkeypatch.setattr(traces, "TIMEOUT_SECONDS", 0.01)
    _, worker, _ = quoting_study(PROLIFIC_ID)
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as download:
        download.executescript("BEGIN; SELECT count(*) FROM annotation_rating")

        erasing.erase_participation(participation=worker, by=None)

        assert "traces remain" in traces.remaining_traces()[0]
    assert files_holding(PROLIFIC_ID)
    traces.finish_wiping()
    assert (files_holding(PROLIFIC_ID), traces.remaining_traces()) == ([], [])


def test_a_purge_leaves_the_source_of_a_context_that_is_also_a_raters_name(db):
    row = {"query": "Why?", "worker": "gpt-4", "answer": "safe", "context_source": "gpt-4"}
    study = import_rows([row]).study

    erasing.purge_recruiter_ids(study=study, by=None)

    assert study.tasks.get().metadata == {"context_source": "gpt-4"}
