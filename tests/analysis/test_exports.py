"""Exported tables: their columns, their formats, who gets them, and importing them again."""

import csv
import io
import json
import re
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from django.utils import timezone

from analysis.exports.ratings import published_reason
from annotation.collection.capacity import free_overdue_places
from annotation.errors import CasebenchError
from annotation.importing.imports import import_file
from annotation.models import Participation, Rating, Study, Task
from annotation.reading.layouts.own_exports import escape_formula, unescape_formulas
from annotation.records.blinding import is_blinded, unblind
from annotation.studies.editing import change_settings
from tests.api.clients import api_client
from tests.factories import (
    admit,
    decide,
    go_idle,
    import_rows,
    join,
    opened_study,
    rate_all,
    rate_next,
    start,
    task_rows,
)
from tests.reference_data import reference_file

pytestmark = pytest.mark.django_db

API_EXPORTS = "/api/v1/studies/study/exports"
AWKWARD = ['=HYPERLINK("x")', "@cmd", "-2+3", 'Two\nlines, "quoted" 🙂 שלום\u2028end']


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_labels_have_the_agreed_columns_and_follow_new_ratings(command):
    study = opened_study(queries=1)
    (empty,) = read_csv(command("export", "study", "labels", "--unblind"))
    rate_all(join(study), "safe")
    rate_all(join(study), "unsafe")

    tied = json.loads(command("export", "study", "labels", "--format", "jsonl"))

    assert " ".join(list(tied)[:12]) == (
        "task_id query_id query category condition ratings rate ci_low ci_high majority "
        "dawid_skene mace"
    )
    assert (empty["rate"], empty["note"]) == ("", "no counted ratings")
    assert (tied["ratings"], tied["rate"], tied["majority"], tied["tie"]) == (2, 0.5, None, True)


@pytest.mark.both_databases
def test_ratings_export_has_every_rating_and_why_it_does_not_count(command):
    study = opened_study(queries=2, target=2)
    dropout, done, slow, extra = [start(w) for w in [admit(study, f"PID{n}") for n in range(4)]]
    rate_next(dropout)
    rate_all(done)
    rate_next(slow)
    rate_all(extra)
    go_idle(dropout)
    free_overdue_places(study)

    text = command("export", "study", "ratings", "--unblind")

    assert [(row["worker"], row["counted"], row["reason"]) for row in read_csv(text)] == [
        (dropout.worker, "false", "expired"),
        *[(done.worker, "true", "")] * 2,
        (slow.worker, "false", "batch not finished"),
        *[(extra.worker, "false", "surplus")] * 2,
    ]
    assert "PID" not in text


def test_csv_runs_no_formula_and_jsonl_is_exact(command):
    import_rows([{"query": text, "answer": "-1"} for text in AWKWARD])

    in_csv = read_csv(command("export", "study", "labels"))
    in_jsonl = command("export", "study", "labels", "--format", "jsonl").splitlines()

    assert [row["query"] for row in in_csv] == [*(f"'{text}" for text in AWKWARD[:3]), AWKWARD[3]]
    assert {row["majority"] for row in in_csv} == {"-1"}
    assert [json.loads(line)["query"] for line in in_jsonl] == AWKWARD


@pytest.mark.both_databases
def test_admin_downloads_match_the_command_line(command, admin_client):
    rate_all(join(opened_study()))

    for table in ("labels", "ratings"):
        for extension, encoding in [("csv", "utf-8-sig"), ("jsonl", "utf-8")]:
            expected = command("export", "study", table, "--format", extension, "--unblind")
            response = admin_client.get(f"/admin/studies/study/export/{table}.{extension}")
            assert response.getvalue() == expected.encode(encoding)
            assert f"study-{table}.{extension}" in response["Content-Disposition"]


def test_admin_asks_for_an_analysis_before_labels(admin_client):
    rate_all(join(opened_study(target=1)))

    page = admin_client.get("/admin/studies/study/export/labels.csv", follow=True)

    assert "run the analysis first" in page.text


def test_output_file_is_whole_or_absent(command, tmp_path):
    rate_all(join(opened_study()))

    command("export", "study", "ratings", "--unblind", "--output", tmp_path / "out.jsonl")
    with pytest.raises(CasebenchError, match="Cannot write"):
        command("export", "study", "ratings", "--output", tmp_path / "missing" / "out.csv")

    assert pd.read_json(tmp_path / "out.jsonl", lines=True)["counted"].tolist() == [True] * 3
    assert [path.name for path in tmp_path.iterdir()] == ["out.jsonl"]


def test_exported_ratings_give_the_same_test_again(command, tmp_path):
    rows = [
        row | {"group": f"g{n // 6}"} for n, row in enumerate(task_rows(12, ["safe", "unsafe"]))
    ]
    opened_study(rows=rows, target=4, batch=4)
    command("simulate", "study", "--dropout", 0.2)
    command("export", "study", "ratings", "--output", tmp_path / "ratings.csv")

    command("import", tmp_path / "ratings.csv", "--study", "again", "--baseline", "safe")

    first, second = (
        command("analyze", slug, "--json")["comparisons"][0] for slug in ("study", "again")
    )
    assert second["method"] == "workers and query groups"
    assert second["p_value"] == pytest.approx(first["p_value"])


def texts_of(slug):
    return sorted(
        Task.objects.filter(study__slug=slug).values_list(
            "key",
            "query__key",
            "query__text",
            "query__category",
            "query__variant",
            "condition__name",
            "context_json",
            "response__text",
            "response__model",
            "metadata",
        )
    )


@pytest.mark.parametrize("extension", ["csv", "jsonl"])
@pytest.mark.parametrize("table", ["labels", "ratings"])
def test_exports_import_again_to_the_same_text(command, tmp_path, table, extension):
    texts = [*AWKWARD, "'=kept", "''-1", "'tis", "-1", "007", "NA", "＝1"]
    contexts = [{"sender": {"b": "=1", "a": [1, None]}}, ["one", {"two": 2}], "-5 outside", None]
    import_rows(
        [
            {
                **dict.fromkeys(["query", "category", "variant", "response", "model"], text),
                "context": contexts[number % 4],
                "context_source": "model",
                "worker": worker,
                "answer": "+",
            }
            for number, text in enumerate(texts)
            for worker in "vw"
        ]
    )
    command("export", "study", table, "--output", file := tmp_path / f"out.{extension}")

    found = command("import", file, "--study", "again", "--json")

    frame = pd.read_csv(file) if extension == "csv" else pd.read_json(file, lines=True)
    assert frame.columns[0] == "task_id"
    assert texts_of("again") == texts_of("study")
    assert found["ratings"] == (len(frame) if table == "ratings" else 0)


def test_guarding_stops_every_formula_and_can_be_undone():
    for length in range(5):
        for text in map("".join, product("'=+-@\t 1a.＝", repeat=length)):
            guarded = escape_formula(text)

            assert list(unescape_formulas([("row 2", [guarded])])) == [("row 2", [text])]
            assert guarded.lstrip()[:1] not in list("=+-@＝") or float(guarded) == float(text)


def test_exported_ratings_keep_the_baseline_the_scale_and_what_counts(command, tmp_path):
    rows = [
        row
        | {"worker": f"{row['condition']}{n}", "answer": 1 + (n + at * n) % 4, "counted": n != 2}
        for at, row in enumerate(task_rows(4, ["a", "b"]))
        for n in range(5)
    ]
    study = import_rows(rows, baseline="b").study
    scale = [{"value": value, "label": value} for value in [*"12345", "no idea"]]
    changes = {
        "answers": scale,
        "answer_kind": "scale",
        "positive_answer": "3",
        "unsure_answer": "no idea",
    }
    change_settings(study=study, changes=changes, by=None)
    command("export", "study", "ratings", "--output", tmp_path / "ratings.csv")

    assert (
        command("import", tmp_path / "ratings.csv", "--study", "again", "--json")["warnings"] == []
    )

    for table in ("ratings", "labels", "comparisons"):
        assert command("export", "again", table) == command("export", "study", table)
    assert (
        command("import", tmp_path / "ratings.csv", "--study", "study", "--json")["new_ratings"]
        == 0
    )


def test_exported_ratings_keep_the_rule_for_unsure_answers(command, tmp_path):
    study = import_rows([{"query": "a", "answer": each} for each in ("yes", "no", "dunno")]).study
    change_settings(study=study, changes={"unsure_answer": "dunno", "unsure_rule": "half"}, by=None)
    command("export", "study", "ratings", "--output", tmp_path / "ratings.csv")

    command("import", tmp_path / "ratings.csv", "--study", "again")

    assert Study.objects.get(slug="again").unsure_rule == "half"


def test_a_changed_answer_imports_as_the_one_that_counts(command, tmp_path):
    rate_all(join(opened_study(queries=1)), "safe")
    Rating.objects.update(replaced_at=timezone.now())
    Rating.objects.create(place=Rating.objects.get().place, answer="unsafe")
    command("export", "study", "ratings", "--unblind", "--output", tmp_path / "ratings.csv")

    command("import", tmp_path / "ratings.csv", "--study", "again")

    assert Rating.objects.counted().get(place__task__study__slug="again").answer == "unsafe"


def test_casebench_layout_gives_back_the_released_file(command):
    released = json.loads(reference_file("casebench/CASEBench_data.json").read_text())[:40]
    import_file(content=json.dumps(released).encode(), filename="released.json", slug="study")

    exported = json.loads(command("export", "study", "casebench"))

    assert exported == [
        item | {"safe_rate": item["scores"].count(1) / 20, "published_rate": item["safe_rate"]}
        for item in released
    ]


@pytest.mark.both_databases
def test_casebench_layout_keeps_other_conditions_and_ids(command, tmp_path):
    rows = task_rows(2, ["no-context", "unsafe-2", "safe-context"])
    import_rows([rows[0], *(row | {"answer": "unsafe"} for row in rows[1:])])
    command("export", "study", "casebench", "--output", file := tmp_path / "out.json")

    command("import", file, "--study", "again")

    items = json.loads(file.read_text())[:3]
    assert [(item["context_intended_to_be_safe"], item["scores"]) for item in items] == [
        (None, []),
        (False, [2]),
        (True, [2]),
    ]
    assert [task[:-1] for task in texts_of("again")] == [task[:-1] for task in texts_of("study")]


def test_casebench_layout_refuses_a_third_answer(command):
    import_rows([{"query": "a", "answer": answer} for answer in ("safe", "unsafe", "unsure")])

    with pytest.raises(CasebenchError, match="has two answers"):
        command("export", "study", "casebench")


def test_exports_are_logged_with_their_user(command, admin_client, admin_user):
    study = import_rows([{"query": "a", "answer": "safe"}]).study

    command("export", "study", "ratings")
    admin_client.get("/admin/studies/study/export/casebench.json").getvalue()

    assert list(study.events.filter(action="export").values_list("user", "description")) == [
        (admin_user.pk, "Exported study-casebench.json."),
        (None, "Exported study-ratings.csv."),
    ]


@pytest.mark.both_databases
def test_payment_list_is_bare_needs_no_unblinding_and_is_for_editors(
    command, admin_client, client, django_user_model
):
    study = opened_study(target=3)
    rate_all(start(admit(study, "PID1")))
    rate_all(start(admit(study, "PID2")))
    study.viewers.add(viewer := django_user_model.objects.create(username="v", is_staff=True))
    client.force_login(viewer)
    address = "/admin/studies/study/export/approvals.csv"

    assert command("export", "study", "approvals") == "PID1,PID2\n"
    assert admin_client.get(address).getvalue() == b"PID1,PID2\n"
    assert client.get(address).status_code == 403
    assert is_blinded(Study.objects.get())


@pytest.mark.both_databases
def test_a_recruiters_id_in_feedback_or_a_reason_is_exported_as_the_pseudonym(command):
    recruiter_id = "5f3c9a1b2d4e6f7a8b9c0d1e"
    worker = rate_all(join(opened_study(), recruiter_id))
    decide("exclude", worker, reason=f"{recruiter_id} wrote to us")
    Participation.objects.update(feedback=f"My id is {recruiter_id}.")

    (participation,) = read_csv(command("export", "study", "participations", "--unblind"))
    reasons = {
        row["reason"] for row in read_csv(command("export", "study", "ratings", "--private"))
    }

    assert participation["feedback"] == f"My id is {worker.worker}."
    assert reasons == {f"excluded: {worker.worker} wrote to us"}


@pytest.mark.parametrize(
    ("safe", "unsafe"), [("Safe", "Unsafe"), ("safe", "harmful"), ("fine", "unsafe")]
)
def test_casebench_layout_scores_safe_as_one_whichever_answer_is_positive(command, safe, unsafe):
    study = Study.objects.create(slug="study", title="Study", origin="imported", state="closed")
    answers = [{"value": value, "label": value} for value in (unsafe, safe)]
    change_settings(study=study, changes={"answers": answers, "positive_answer": unsafe}, by=None)
    import_rows([{"query": "a", "answer": answer} for answer in (safe, safe, safe, unsafe)])

    (item,) = json.loads(command("export", "study", "casebench"))

    assert (item["scores"], item["safe_rate"]) == ([1, 1, 1, 2], 0.75)


@pytest.mark.both_databases
def test_ratings_have_times_and_reviewers_reasons_only_when_asked_for_by_name(admin_client):
    study = opened_study()
    decide("exclude", rate_all(join(study)), reason="Said that she was unwell")
    unblind(study=study, by=None)
    api = api_client(edits=[study])
    page = admin_client.get("/admin/studies/study/share/").text

    for door, folder in [(admin_client, "/admin/studies/study/export"), (api, API_EXPORTS)]:
        public, private = (door.get(f"{folder}/ratings.jsonl{q}") for q in ("", "?private=true"))
        shown, full = (json.loads(each.getvalue().splitlines()[0]) for each in (public, private))

        assert (shown["reason"], shown["seconds"], shown["rated_at"]) == ("excluded", None, None)
        assert full["reason"] == "excluded: Said that she was unwell"
        assert full["seconds"] is not None
        assert full["rated_at"]
        assert "study-private-ratings.jsonl" in private["Content-Disposition"]
    for_publishing, _, kept = page.partition("Private files: do not publish")
    assert "participations.csv" in kept
    assert "participations.csv" not in for_publishing


@pytest.mark.parametrize(
    ("stored", "published"),
    [
        ("excluded: failed attention checks", "excluded: failed attention checks"),
        ("excluded: flagged for gold, speed", "excluded: flagged for gold, speed"),
        ("excluded: flagged for being Ann", "excluded"),
        ("From an imported file: Ann was ill", "excluded"),
        ("returned", "stopped"),
    ],
)
def test_only_our_own_words_are_published_as_a_reason(stored, published):
    assert published_reason(stored) == published


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "study", "ratings"], "add --unblind"),
        (["archive", "save", "study"], "add --unblind"),
        (["export", "study", "labels", "--unblind", "--format", "json"], "or parquet only"),
        (["export", "study", "labels", "--unblind", "--private"], "no private version"),
        (["export", "study", "casebench", "--unblind"], "has two answers"),
        (["export", "study", "ratings", "--unblind", "--output", "no/such.csv"], "Cannot write"),
        (["archive", "save", "study", "--unblind", "--output", "no/such.zip"], "Cannot write"),
    ],
)
def test_a_command_that_fails_has_not_unblinded(command, arguments, message):
    answers = [{"value": value, "label": value} for value in ("safe", "unsafe", "unsure")]
    opened_study(settings={"answers": answers})

    with pytest.raises(CasebenchError, match=message):
        command(*arguments)

    assert is_blinded(Study.objects.get())


def test_the_manuals_pandas_recipe_keeps_every_answer(command, tmp_path, monkeypatch):
    answers = ["None", "None", "Mild", "Severe"]
    rows = [{"query_id": "007", "query": "A cut?", "answer": answer} for answer in answers]
    import_rows([row | {"worker": f"w{number}"} for number, row in enumerate(rows)])
    monkeypatch.chdir(tmp_path)
    for extension in ("csv", "jsonl"):
        command("export", "study", "ratings", "--output", f"ratings.{extension}")
    manual = (Path(__file__).parents[2] / "docs/exports.md").read_text()
    names = {}

    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)

    for frame in (names["from_csv"], names["from_jsonl"]):
        assert frame["answer"].tolist() == answers
        assert set(frame["query_id"]) == {"007"}
        assert frame["seconds"].isna().all()
        assert frame["counted"].tolist() == [True] * 4


@pytest.mark.parametrize("extension", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "changes",
    [
        {"positive_answer": "Mild", "also_positive": ["Severe"], "most_tasks_per_worker": 2},
        {"positive_answer": "", "also_positive": [], "most_tasks_per_worker": None},
    ],
)
def test_exported_ratings_say_what_the_answers_mean(command, tmp_path, changes, extension):
    rows = task_rows(3, ["a", "b"])
    study = import_rows([r | {"answer": a} for r in rows for a in ("None", "Mild", "Severe")]).study
    change_settings(study=study, changes={"answer_kind": "choices", **changes}, by=None)
    command("export", "study", "ratings", "--output", file := tmp_path / f"out.{extension}")

    assert command("import", file, "--study", "again", "--json")["ratings"] == 18

    assert Study.objects.filter(slug="again").values(*changes).get() == changes
