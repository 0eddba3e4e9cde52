"""Everybody who works can be paid: real ids are kept, and placeholders are not ids."""

from importlib import import_module
from urllib.parse import quote

import pytest
from django.apps import apps

from annotation.access.links import entry_path
from annotation.access.tokens import create_token
from annotation.erasure.erasing import purge_recruiter_ids
from annotation.errors import CasebenchError, SettingError
from annotation.models import RecruiterId
from annotation.payments import ledger
from annotation.payments.dues import accounts_of, fingerprint_of, to_approve
from annotation.payments.mismatches import find_mismatches
from annotation.recruiters.ids import ID_NAMES, Link, is_usable_id
from annotation.recruiters.recruitment import change_terms, choose_recruiter, recruitment_of
from annotation.studies import lifecycle
from annotation.studies.cloning import clone_study
from tests.factories import draft_study, join, opened_study, rate_all, rate_next
from tests.recruiters.steps import later, owner, pid, recruiting_study, upload, url

pytestmark = pytest.mark.django_db

ASKED = "What is your id?"
PLACEHOLDERS = [
    *("undefined", "NULL", "None", "NaN", "N/A", "[object Object]", "XXXX", "-", "x" * 201, "\0"),
    *("{{%PROLIFIC_PID%}}", "{{workerId}}", "${e://Field/PROLIFIC_PID}", "%SURVEY_CODE%", "%X%"),
    *("[ID]", "<id>", "$workerId", ":code", "__CODE__", "@CODE@", "*|EMAIL|*"),
    *("PROLIFIC_PID", "WORKER_ID", "YOUR_ID_HERE", "ASSIGNMENT_ID_NOT_AVAILABLE"),
    *("anonymous", "RANDOM_ID", "e://Field/id", "no id"),
]
migration = import_module("annotation.migrations.0004_ids_on_record")


def approvals(study):
    return [account.recruiter_id for account in to_approve(accounts_of(study))]


@pytest.mark.parametrize(
    "query",
    [
        "workerId=A1b2",
        "prolific_pid=A1b2",
        "participant_id=A1b2",
        "PARTICIPANTID=A1b2&assignmentId=7&projectId=8",
        "id=A1b2",
        "source=panel?participantId=A1b2",
        "worker=A1b2?participantId=other",
        "worker=?workerId=A1b2",
        "worker=undefined&PROLIFIC_PID=A1b2",
        "worker={{id}}&worker=A1b2",
        "source=panel&amp;worker=+A1b2+",
    ],
)
def test_an_id_is_found_wherever_recruiters_put_it(query):
    assert Link.from_query(query).id(*ID_NAMES) == "A1b2"


def test_placeholders_are_told_from_ids():
    ids = ["ann", "7", "A2TGV4ZQ1XK9", pid(1), "ann+study@example.org", "Émile", "-Xy_3", "Ida"]
    ids.append("auth0|5f7c8e")

    assert list(filter(is_usable_id, [*PLACEHOLDERS, *ids])) == ids


@pytest.mark.parametrize(
    ("recruiter", "name", "value"),
    [
        ("open", "workerId", "A1b2"),
        ("prolific", "prolific_pid", pid(1)),
        ("connect", "participantid", "AB12"),
        ("sona", "ID", "41"),
    ],
)
def test_every_recruiter_keeps_the_id_and_refuses_a_placeholder(browser, recruiter, name, value):
    study = recruiting_study(recruiter)
    link = f"{entry_path(study)}?source=panel?{name}="

    for placeholder in ("undefined", "null", quote("${id}")):
        assert browser.get(link + placeholder).status_code == 400
    assert browser.get(link + value).status_code == 302

    assert (study.recruiter_ids.get().value, study.participations.count()) == (value, 1)


def test_a_live_study_asks_for_an_id_before_anything_else(browser):
    study = opened_study(sandbox=False, target=1)
    link = entry_path(study)

    for query in ("", "?worker=", "?utm_source=mail", "?simulated", "?again", "?worker=undefined"):
        assert ASKED in browser.get(link + query).text
    assert not study.participations.exists()
    assert "Before you take part" in browser.get(link, {"worker": "A1b2"}, follow=True).text

    # Whoever holds the last place may be the one who asks, from another browser.
    worker = join(study, "bob")
    assert ASKED in browser.get(link).text
    rate_all(worker)
    assert "This study is full" in browser.get(link).text


@pytest.mark.parametrize("pay_by", ["code", "unpaid"])
def test_no_id_is_needed_if_the_study_says_so(as_owner, browser, pay_by):
    study = recruiting_study("open")
    terms = {"minutes": 5, "currency": "GBP", "reward_cents": "0", "pay_by": pay_by}
    as_owner.post(url("recruit", study), terms)

    pages = [
        browser.get(entry_path(study) + query, follow=True).text
        for query in ("?id=newsletter", "?worker=undefined", "?participant=yes")
    ]

    assert all("Before you take part" in page for page in pages)
    assert ("<dd>Unpaid</dd>" in pages[0]) == (pay_by == "unpaid")
    assert (study.participations.count(), study.recruiter_ids.count()) == (3, 0)
    clone = clone_study(study=study, title="C", slug="clone", origin="live", by=None)
    assert recruitment_of(clone).pay_by == pay_by


def test_the_choice_must_fit_the_reward_and_the_recruiter():
    study = recruiting_study("open")
    with pytest.raises(SettingError, match="no reward"):
        change_terms(study=study, changes={"pay_by": "unpaid"}, by=None)
    change_terms(study=study, changes={"pay_by": "code"}, by=None)

    choose_recruiter(study=study, recruiter="prolific", by=None)

    assert recruitment_of(study).pay_by == "id"
    with pytest.raises(SettingError, match="comes with an id"):
        change_terms(study=study, changes={"pay_by": "code"}, by=None)


def test_the_api_reads_and_makes_the_choice(client):
    draft_study(sandbox=False).owners.add(owner())
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {create_token(user=owner(), name='t')}"
    path = "/api/v1/studies/study/recruitment/"

    assert client.get(path).json() == {"recruiter": "open", "pay_by": "id"}
    assert client.patch(path, {"pay_by": "cash"}, "application/json").status_code == 400
    assert client.patch(path, {"pay_by": "code"}, "application/json").json()["pay_by"] == "code"


@pytest.mark.both_databases
def test_barring_ignores_letter_case(browser):
    pilot = opened_study(sandbox=False)
    join(pilot, "Émile")
    study = clone_study(
        study=pilot, title="Main", slug="main", origin="live", by=None, bar_workers=True
    )
    lifecycle.open_study(study=study, by=None)

    assert study.codes["barred"] in browser.get(entry_path(study), {"worker": "éMILE"}).text


@pytest.mark.both_databases
def test_prolifics_export_matches_an_id_in_another_letter_case():
    study = recruiting_study("open")
    worker = rate_all(join(study, pid(1).upper()))
    choose_recruiter(study=study, recruiter="prolific", by=None)
    cells = {"Completion code": study.codes["complete"], "Age": "30"}

    summary, _ = upload(study, (1, "AWAITING REVIEW", cells), columns=["Age"])
    assert "1 matched" in summary

    assert find_mismatches(study) == []
    assert (len(approvals(study)), worker.demographics.values) == (1, {"prolific_age": "30"})


@pytest.mark.both_databases
def test_two_spellings_that_the_first_release_stored_are_paid_once(browser):
    study = recruiting_study("open", target=3)
    workers = [rate_all(join(study, name)) for name in ("Ann", "other")]
    RecruiterId.objects.filter(value="other").update(value="ann")
    RecruiterId.objects.update(key="")

    migration.fill_keys(apps, None)

    assert approvals(study) == ["Ann"]
    assert [each.data for each in workers] == ["counts", "counts"]
    assert "already been used" in browser.get(entry_path(study), {"worker": "ANN"}).text
    ledger.mark_rewards_paid(study=study, shown=fingerprint_of(accounts_of(study)), by=None)
    assert approvals(study) == []


@pytest.mark.both_databases
def test_a_study_that_was_running_without_ids_goes_on_as_it_was():
    without, with_ids = (opened_study(sandbox=False, slug=slug) for slug in ("without", "with"))
    join(without)
    join(with_ids, "ann")
    draft = draft_study(sandbox=False, slug="draft")

    migration.keep_paying_by_code(apps, None)

    assert [recruitment_of(each).pay_by for each in (without, with_ids, draft)] == [
        "code",
        "id",
        "id",
    ]


@pytest.mark.both_databases
def test_ids_are_not_purged_from_under_somebody_who_is_midway():
    study = recruiting_study("open")
    rate_next(join(study, "ann"))
    lifecycle.close_study(study=study, by=None)

    with pytest.raises(CasebenchError, match="still be at work"):
        purge_recruiter_ids(study=study, by=None)
    with later(hours=2), pytest.raises(CasebenchError, match="still owed"):
        purge_recruiter_ids(study=study, by=None)

    assert study.recruiter_ids.get().participation.state == "rating"
