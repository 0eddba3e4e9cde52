from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from annotation.erasure.erasing import purge_recruiter_ids
from annotation.importing import uploads
from annotation.importing.examples import EXAMPLES
from annotation.importing.imports import import_file
from annotation.jobs import runner
from annotation.models import Job, Rating, Study
from annotation.models.uploads import Upload
from annotation.reading import read_dataset
from tests.api.clients import api_client
from tests.factories import draft_study
from tests.reading.saving import saved, study_in, workbook

pytestmark = pytest.mark.django_db

RATINGS = b"query,condition,worker,answer\na,x,A1B2,yes\na,y,C3D4,no\nb,x,A1B2,no\n"


def queue_import(study, filename):
    upload = uploads.store_upload(study=study, chunks=[RATINGS], filename=filename, by=None)
    return uploads.queue_upload_job(upload, kind="import", by=None)


@pytest.fixture
def study():
    return Study.objects.create(slug="new", title="New", origin="imported")


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(uploads, "SMALL_FILE_BYTES", 0)


def upload(client, study, content, name="file.csv"):
    file = SimpleUploadedFile(name, content)
    return client.post(f"{study.get_absolute_url()}tasks/", {"file": file}, follow=True)


def submit(client, page, **changes):
    """Send the preview's form as a browser would."""
    fields = {field.name: field.value() for field in page.context["form"] if field.value()}
    return client.post(page.request["PATH_INFO"], fields | changes, follow=True)


def confirm(client, page, **changes):
    return submit(client, page, **changes, **{"import": ""})


def finish_job(client, page):
    runner.run_job(Job.objects.get(state="queued").pk)
    return client.get(page.request["PATH_INFO"], follow=True)


@pytest.mark.both_databases
def test_preview_counts_and_warns_and_only_the_import_stores(admin_client, study):
    page = upload(admin_client, study, RATINGS)

    counts = [
        (each["name"], each["tasks"], each["ratings"])
        for each in page.context["upload"].preview["conditions"]
    ]
    assert counts == [("x", 2, 2), ("y", 1, 1)]
    assert "is missing 1 query" in page.text
    assert not study.tasks.exists()
    assert "uploaded but not imported" in admin_client.get("/admin/studies/new/tasks/").text

    assert "Imported file.csv" in confirm(admin_client, page).text
    confirm(admin_client, page)
    assert Rating.objects.count() == 3
    assert list(Upload.objects.values_list("preview", flat=True)) == [None]
    assert not Upload.objects.get().compressed


def test_mapping_is_corrected_in_the_preview(admin_client, study):
    page = upload(admin_client, study, b"text,who,verdict\n<b>a</b>,w,safe\n")
    assert "There is no query column" in page.text

    page = submit(admin_client, page, role_0="query", role_1="worker")
    page = submit(admin_client, page, role_2="answer")
    assert "<b>a" not in page.text
    confirm(admin_client, page)

    assert Rating.objects.values_list("place__task__query__text", "answer").get() == (
        "<b>a</b>",
        "safe",
    )


def test_changed_columns_are_previewed_before_they_are_imported(admin_client, study):
    page = confirm(admin_client, upload(admin_client, study, RATINGS), role_2="ignore")
    assert "Nothing is imported yet" in page.text

    confirm(admin_client, page, baseline="y", positive="no")

    study.refresh_from_db()
    assert (study.conditions.first().name, study.positive_answer) == ("y", "no")


@pytest.mark.parametrize("sheet", ["Old", "New"])
def test_a_sheet_is_chosen_in_the_preview(admin_client, study, sheet):
    content = saved(workbook(Old=[["query"], ["Old"]], New=[["query"], ["New"]]))
    page = upload(admin_client, study, content, "book.xlsx")

    confirm(admin_client, submit(admin_client, page, sheet=sheet))

    assert study.queries.get().text == sheet


def test_a_faulty_file_lists_its_faults_and_replaces_nothing(admin_client):
    study = draft_study()
    page = upload(admin_client, study, b"query,condition\n,x\na,x\n,y\n")

    page = confirm(admin_client, submit(admin_client, page, replace="on"))

    assert [error[:5] for error in page.context["upload"].preview["errors"]] == ["Row 2", "Row 4"]
    assert study.tasks.count() == 3


def test_a_draft_can_have_its_tasks_replaced(admin_client):
    study = draft_study()

    confirm(admin_client, submit(admin_client, upload(admin_client, study, RATINGS), replace="on"))

    assert (study.tasks.count(), Rating.objects.count()) == (3, 0)
    assert [condition.name for condition in study.conditions.all()] == ["x", "y"]


def test_a_file_of_an_unknown_kind_is_not_kept(admin_client, study):
    assert "is unknown" in upload(admin_client, study, b"a", "a.docx").text
    assert not Upload.objects.exists()


def test_a_large_file_is_checked_and_imported_in_jobs(admin_client, study, large):
    page = upload(admin_client, study, RATINGS)
    progress = f"{page.request['PATH_INFO']}progress/"
    assert "Waiting to start" in admin_client.get(progress).text

    page = confirm(admin_client, finish_job(admin_client, page))
    assert "Importing file.csv" in page.text
    assert "with 3 ratings (3 new)" in finish_job(admin_client, page).text
    assert admin_client.get(progress)["HX-Refresh"] == "true"


def test_a_failed_import_job_shows_its_cause(admin_client, study, large):
    page = confirm(admin_client, finish_job(admin_client, upload(admin_client, study, RATINGS)))
    Study.objects.update(state="closed")

    assert "is not an option" in finish_job(admin_client, page).text
    assert not study.tasks.exists()


@pytest.mark.both_databases
def test_a_job_that_is_run_again_after_its_import_ends_as_done(study):
    job = queue_import(study, "a.csv")
    runner.run_job(job.pk)
    Job.objects.update(state="queued", result=None)

    runner.run_job(job.pk)

    job.refresh_from_db()
    assert (job.state, job.result["new_ratings"], Rating.objects.count()) == ("done", 3, 3)


def test_discarding_cancels_the_job_and_deletes_the_file(admin_client, study, large):
    page = upload(admin_client, study, RATINGS)

    admin_client.post(f"{page.request['PATH_INFO']}discard/")

    assert (Job.objects.get().state, Upload.objects.exists()) == ("cancelled", False)


def test_viewers_cannot_open_a_preview_since_it_shows_recruiters_ids(
    admin_client, client, django_user_model, study
):
    address = upload(admin_client, study, RATINGS).request["PATH_INFO"]
    study.viewers.add(viewer := django_user_model.objects.create(username="v", is_staff=True))
    client.force_login(viewer)

    assert client.get(address).status_code == 403


@pytest.mark.both_databases
def test_uploads_go_after_a_day_unless_a_job_needs_them(study):
    uploads.store_upload(study=study, chunks=[RATINGS], filename="old.csv", by=None)
    queue_import(study, "queued.csv")
    Upload.objects.update(created_at=timezone.now() - timedelta(hours=25))
    uploads.store_upload(study=study, chunks=[RATINGS], filename="new.csv", by=None)

    uploads.delete_old_uploads()

    assert sorted(map(str, Upload.objects.all())) == ["new.csv", "queued.csv"]


def test_every_template_imports_and_wide_ones_equal_long_ones(admin_client):
    found = {}
    for name in EXAMPLES:
        as_csv, as_excel = (
            study_in(
                read_dataset(admin_client.get(f"/admin/templates/{file}").content, filename=file)
            )
            for file in (f"{name}.csv", f"{name}.xlsx")
        )
        assert as_csv == as_excel
        found[name] = as_csv

    assert found["tasks-wide"]["tasks"] == found["context"]["tasks"][:6]
    assert found["ratings-wide"] == found["ratings"]
    assert list(found["tasks-fields"]["tasks"][1]["context"]) == ["sender", "recipient"]
    assert [len(task["messages"]) for task in found["tasks-conversations"]["tasks"]] == [4] * 4


def test_choosing_the_positive_answer_changes_no_columns_role(admin_client, study):
    content = b"query,label_ana,label_ben,checked\nWhy?,yes,no,yes\nHow?,no,no,no\n"
    page = upload(admin_client, study, content)
    assert "with 4 ratings" in page.text

    confirm(admin_client, page, positive="no")

    assert Rating.objects.count() == 4


def test_the_preview_asks_about_a_column_whose_role_is_unclear(admin_client, study):
    page = upload(admin_client, study, b"query,ana,ben,cy,di\na,safe,safe,unsure,not sure\n")
    assert "Choose a role" in page.text

    page = submit(admin_client, page, role_3="worker_answer", role_4="ignore")
    confirm(admin_client, page)

    assert Rating.objects.count() == 3


SCALE = b"query,answer\na,1\na,2\na,3\nb,2\nb,9\n"


@pytest.mark.parametrize(
    ("choices", "stored"),
    [
        ({}, (False, [], "", None)),
        ({"scale": "on", "unsure": "9", "tasks_per_worker": 2}, (True, [], "9", 2)),
        ({"positive": ["2", "3"]}, (False, ["2", "3"], "", None)),
    ],
)
def test_the_preview_asks_what_the_file_cannot_say(admin_client, study, choices, stored):
    page = upload(admin_client, study, SCALE)
    assert "It is not known what the answers" in page.text

    confirm(admin_client, submit(admin_client, page, **choices))

    study.refresh_from_db()
    said = study.is_graded, study.positive_values, study.unsure_answer, study.most_tasks_per_worker
    assert (said, Rating.objects.count()) == (stored, 5)


def test_a_choice_that_is_refused_can_be_changed_in_the_preview(admin_client, study):
    page = submit(
        admin_client, upload(admin_client, study, SCALE.replace(b"9", b"skip")), scale="on"
    )
    assert "The scale has no place for" in page.text

    confirm(admin_client, submit(admin_client, page, unsure="skip"))

    study.refresh_from_db()
    assert (study.is_graded, study.sure_values) == (True, ["1", "2", "3"])


def test_a_file_that_a_script_tried_out_is_mended_and_imported_in_the_admin(admin_client, study):
    sent = uploads.store_upload(
        study=study, chunks=[b"text\nWhy?"], filename="a.csv", by=None, dry_run=True
    )
    runner.run_job(uploads.queue_upload_job(sent, kind="import", by=None).pk)
    page = submit(admin_client, admin_client.get(f"/admin/studies/new/uploads/{sent.pk}/"))

    confirm(admin_client, submit(admin_client, page, role_0="query"))

    assert study.queries.get().text == "Why?"


def test_an_id_in_an_imports_fault_is_hidden_from_viewers_and_purged(study):
    import_file(content=RATINGS, filename="a.csv", slug=study.slug)
    other = RATINGS.replace(b"A1B2,yes", b"A1B2,no")
    sent = uploads.store_upload(study=study, chunks=[other], filename="b.csv", by=None)
    runner.run_job(uploads.queue_upload_job(sent, kind="import", by=None).pk)
    viewer, editor = api_client("vi", views=[study]), api_client("ed", edits=[study])

    assert "A1B2" in editor.get("/api/v1/jobs/").text
    assert "A1B2" not in viewer.get("/api/v1/jobs/").text
    purge_recruiter_ids(study=study, by=None)
    assert "A1B2" not in editor.get("/api/v1/jobs/").text


def test_the_preview_names_its_menus_and_not_the_commands_options(admin_client, study):
    content = b"query,shop,home\na,A shop that sells locks.,A home with a shed.\n"

    page = upload(admin_client, study, content).text

    assert "say so in the menus below (“Context in the condition it names”)." in page
    assert "--column" not in page
