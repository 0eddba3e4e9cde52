"""Cloning, erasure, blinding and rehearsal, as a researcher meets them in the admin."""

import hashlib

import pytest

from annotation.access.links import entry_path
from annotation.collection import participations, worker_questions
from annotation.erasure import erasing
from annotation.errors import CasebenchError
from annotation.jobs import runner
from annotation.models import CheckAnswer, Job, Participation, Rating, RecruiterId, Study
from annotation.studies import lifecycle
from annotation.studies.cautions import opening_cautions
from annotation.studies.cloning import clone_study
from tests.factories import (
    THREE_CONDITIONS,
    counted_per_task,
    draft_study,
    join,
    rate_all,
    task_rows,
)
from tests.recruiters.reused_studies import reused_study

pytestmark = pytest.mark.django_db


def open_clone(study, slug, **options):
    clone = clone_study(study=study, title=slug, slug=slug, origin="sandbox", by=None, **options)
    lifecycle.open_study(study=clone, by=None)
    return clone


def test_protocols_hash_is_shown_and_is_that_of_its_download(admin_client):
    study = reused_study(checks=True)

    file = admin_client.get("/admin/studies/study/protocol/1.json").content

    assert hashlib.sha256(file).hexdigest() in admin_client.get(study.get_absolute_url()).text


@pytest.mark.both_databases
def test_clone_has_the_same_protocol_and_none_of_the_ratings(admin_client):
    rows = [row | {"response": "Hello."} for row in task_rows(3, THREE_CONDITIONS)]
    study = reused_study(rows=rows, checks=True)
    rate_all(join(study))

    admin_client.post("/admin/studies/study/clone/", {"title": "Two", "slug": "two"})

    clone = Study.objects.get(slug="two")
    assert (clone.state, clone.origin, counted_per_task(clone)) == ("draft", "live", [0] * 9)
    assert clone.entry_key != study.entry_key
    lifecycle.open_study(study=clone, by=None)
    assert clone.protocols.get().digest == study.protocols.get().digest
    assert {task.response.query.study for task in clone.tasks.all()} == {clone}


def test_clone_gets_a_cap_of_its_own_size():
    pilot = reused_study(sandbox=False)

    clone = clone_study(study=pilot, title="Main", slug="main", origin="live", by=None)

    assert clone.max_paid is None


def test_clone_can_bar_those_who_saw_the_originals_tasks(browser):
    study = reused_study()
    join(study, "rater")
    participations.arrive(study=study, recruiter_id="onlooker")
    barring = open_clone(open_clone(study, "second", bar_workers=True), "third", bar_workers=True)

    assert barring.codes["barred"] in browser.get(f"{entry_path(barring)}?worker=rater").text
    assert join(barring, "onlooker").state == "rating"
    assert join(open_clone(study, "free"), "rater").state == "rating"


@pytest.mark.both_databases
def test_erasure_removes_all_that_a_worker_gave_and_reopens_their_places(admin_client, browser):
    study = reused_study(checks=True, target=1)
    worker = rate_all(join(study, "PID-7"), fail=["gold"])
    worker_questions.answer_questionnaire(participation=worker, answers={"age": "18 to 24"})
    worker_questions.leave_feedback(participation=worker, text="About me")
    assert worker.worker in admin_client.get("/admin/studies/study/workers/?search=PID-7").text

    admin_client.post(f"/admin/studies/study/workers/{worker.worker}/erase/")

    left = Participation.objects.get()
    assert (left.state, left.questionnaire, left.feedback, left.flags.count()) == (
        "erased",
        None,
        "",
        0,
    )
    assert [model.objects.count() for model in (Rating, CheckAnswer, RecruiterId)] == [0, 0, 0]
    assert "has been erased" in browser.get(worker.get_absolute_url()).text
    assert "3 ratings" in study.events.get(action="erase").description
    rate_all(join(study))
    assert counted_per_task(study) == [1, 1, 1]


def test_ids_are_purged_once_nothing_needs_them(admin_client):
    study = reused_study()
    rate_all(join(study, "PID-7"))
    clone = open_clone(study, "second", bar_workers=True)
    for blocker, message in [(study, "Close the study first"), (clone, "“second” needs these ids")]:
        with pytest.raises(CasebenchError, match=message):
            erasing.purge_recruiter_ids(study=study, by=None)
        lifecycle.close_study(study=blocker, by=None)

    admin_client.post("/admin/studies/study/workers/purge/")

    assert (RecruiterId.objects.count(), Rating.objects.counted().count()) == (0, 3)


def test_effects_are_hidden_during_collection_until_unblinded(admin_client):
    study = reused_study()
    rate_all(join(study))
    results, ratings = "/admin/studies/study/results/", "/admin/studies/study/export/ratings.csv"
    assert "Results are hidden" in admin_client.get(results).text
    assert "unblind it" in admin_client.get(ratings, follow=True).text

    admin_client.post(f"{results}unblind/")

    assert admin_client.get(ratings).streaming
    event = study.events.get(action="unblind")
    assert (event.user.username, "3 counted" in event.description) == ("admin", True)


def test_commands_log_a_look_during_collection_but_not_once_the_study_is_full(command):
    for slug, target, logged in [("early", 2, 1), ("full", 1, 0)]:
        study = reused_study(slug=slug, target=target)
        rate_all(join(study))

        command("analyze", slug, "--unblind")
        command("export", slug, "ratings")

        assert study.events.filter(action="unblind").count() == logged


def test_dress_rehearsal_fills_a_sandbox_copy_in_a_job(admin_client):
    study = draft_study(sandbox=False, conditions=THREE_CONDITIONS)

    page = admin_client.post("/admin/studies/study/rehearse/", follow=True)
    assert "waiting to start" in page.text
    runner.run_job(Job.objects.get().pk)

    assert (
        counted_per_task(Study.objects.get(slug="study-rehearsal-1", origin="sandbox")) == [5] * 9
    )
    assert (Study.objects.get(pk=study.pk).state, study.participations.count()) == ("draft", 0)


def test_every_worker_page_can_be_previewed(admin_client):
    draft_study()

    for page in ("consent", "tutorial", "questionnaire", "debrief"):
        preview = admin_client.get(f"/admin/studies/study/preview/?page={page}").text

        assert 'method="post"' not in preview
        assert "Task 1" not in preview


def test_clone_that_can_no_longer_turn_workers_away_says_so_before_opening():
    study = reused_study()
    lifecycle.close_study(study=study, by=None)
    erasing.purge_recruiter_ids(study=study, by=None)

    clone = clone_study(study=study, title="B", slug="b", origin="live", by=None, bar_workers=True)

    assert any("cannot be turned away" in each for each in opening_cautions(clone))
