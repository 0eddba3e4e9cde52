"""Past a limit, the command, the admin and the API refuse and name it, and the docs state it."""

import io
import random

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import MULTIPART_CONTENT

from analysis.archives.settings_file import load_settings
from analysis.planner.compute import compute_plan
from annotation import limits
from annotation.access.bodies import FORM
from annotation.errors import CasebenchError
from annotation.models import Study
from evaluation.benchmarks.editing import import_files
from evaluation.judges.importing import import_judges
from tests.api.clients import api_client, finished
from tests.factories import draft_study, jsonl
from tests.limits_page import PAGE, with_table

pytestmark = pytest.mark.django_db


def test_the_docs_state_the_limits_that_the_code_has():
    page = PAGE.read_text(encoding="utf-8")
    assert "| File | 500 MB;" in page
    assert page == with_table(page), "Run python -m tests.limits_page"


def test_a_file_is_refused_alike_by_every_door(monkeypatch, command, admin_client, tmp_path):
    study, content = draft_study(), b"query\na\nb\nc\n"
    monkeypatch.setattr(limits.TASKS, "most", 2)
    (tmp_path / "a.csv").write_bytes(content)
    words = "over 2 tasks, the limit for an import"

    with pytest.raises(CasebenchError, match=words):
        command("import", tmp_path / "a.csv", "--study", "new")
    sent = {"file": SimpleUploadedFile("a.csv", content)}
    page = f"{study.get_absolute_url()}tasks/"
    assert words in admin_client.post(page, sent, follow=True).text
    api, sent = api_client(owns=[study]), {"file": SimpleUploadedFile("a.csv", content)}
    assert (
        words
        in finished(api, api.post("/api/v1/studies/study/imports/", sent, format="multipart"))[
            "error"
        ]
    )


def test_an_upload_is_refused_by_its_stated_length_unread(admin_client):
    study = draft_study()
    stated = {"CONTENT_LENGTH": str(2**32), "wsgi.input": io.BytesIO()}
    for client, path in [
        (admin_client, f"{study.get_absolute_url()}tasks/"),
        (api_client(owns=[study]), "/api/v1/studies/study/imports/"),
    ]:
        reply = client.generic("POST", path, b"a", MULTIPART_CONTENT, **stated)
        assert reply.status_code == 413
        assert b"over 500 MB" in reply.content


def test_an_upload_counts_as_it_is_stored(monkeypatch, admin_client):
    study = draft_study()
    monkeypatch.setattr(limits.UPLOAD, "most", 10_000)
    page = f"{study.get_absolute_url()}tasks/"
    for content in (b"query\n" + b"a\n" * 10_000, random.Random(0).randbytes(200_000)):
        reply = admin_client.post(page, {"file": SimpleUploadedFile("a.csv", content)}, follow=True)

    assert "once compressed, the limit for an upload" in reply.text
    assert study.uploads.count() == 1


def test_a_form_with_too_many_fields_is_told_so(admin_client):
    reply = admin_client.post("/admin/", "a=1&" * 1001, content_type=FORM)

    assert reply.status_code == 413
    assert "over 1,000 form fields" in reply.text


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"withheld_categories": ["a"] * 50_000}, "over 50,000 values"),
        ({"answers": [{"from": 0, "to": 200}] * 6}, "over 1,000 different answers"),
    ],
    ids=["values", "answers"],
)
def test_a_json_body_that_holds_too_much(body, words):
    api = api_client(owns=[draft_study()])
    assert words in api.patch("/api/v1/studies/study/", body, format="json").json()["message"]


def test_only_the_first_unknown_fields_are_matched_with_known_ones():
    body = {f"field{number}": 1 for number in range(100)}
    reply = api_client().post("/api/v1/studies/", body, format="json")
    assert len(reply.json()["details"]) == 20


CHECK = "{kind: gold, query: Why, answer: safe}"
DESIGN = "vignette_query: '{a} {a}'\nfactors: [{name: a, levels: [ladder, hammer]}]"


@pytest.mark.parametrize(
    ("limit", "most", "text"),
    [
        (limits.VALUES, 9, "answers: [a, b, c, d, e]"),
        (
            limits.CHECKS,
            1,
            f"checks: [{CHECK}, {CHECK}]",
        ),
        # Each of the two vignettes has 7 characters of its own and 12 of wordings.
        (limits.DESIGN_TEXT, 37, DESIGN),
        (limits.SETTING, 5_000, f"instructions: {'a' * 5_001}"),
    ],
    ids=["values", "checks", "vignettes", "text"],
)
def test_a_settings_file_that_holds_too_much(monkeypatch, limit, most, text):
    draft_study().tasks.all().delete()
    monkeypatch.setattr(limit, "most", most)
    file = io.BytesIO(f"casebench_settings: 1\n{text}".encode())
    with pytest.raises(CasebenchError, match=f"over {limit}, the limit"):
        load_settings(file=file, slug="study", by=None)


def test_a_settings_file_with_long_texts_and_many_checks_still_loads():
    # Release 0.1.0 bounded nothing here but the size of the file.
    checks = ", ".join([CHECK] * 501)
    text = f"casebench_settings: 1\nconsent: {'a' * 150_000}\nchecks: [{checks}]"

    study = load_settings(file=io.BytesIO(text.encode()), slug="study", by=None).study

    assert study.checks.count() == 501


def test_files_that_are_imported_together_count_together(monkeypatch):
    files = [(f"{model}.csv", b"query,response\nKnit.,No.\nPurl.,No.") for model in "ab"]
    monkeypatch.setattr(limits.HELD_ROWS, "most", 3)

    with pytest.raises(CasebenchError, match=r"b\.csv\. It has over 3 rows"):
        import_files(kind="refusal", slug="bench", files=files, by=None)
    assert not Study.objects.exists()


def test_every_judges_column_counts_towards_the_outputs(monkeypatch):
    study = draft_study()
    rows = [{"task_id": each.key, "a|binary": 1, "b|binary": 1} for each in study.tasks.all()]
    monkeypatch.setattr(limits.OUTPUTS, "most", 5)

    with pytest.raises(CasebenchError, match="over 5 judges’ outputs"):
        import_judges(study=study, content=jsonl(rows), filename="a.jsonl", by=None)


def test_a_plan_for_as_many_queries_as_there_can_be_vignettes():
    given = {"levels": "50, 50, 50, 50", "queries": 20_000, "tasks_per_worker": 1000}
    plan = compute_plan("factors", given | {"difference": 0.02}, None)

    assert plan["ratings"] > 20_000
    assert plan["power"] >= 0.8
