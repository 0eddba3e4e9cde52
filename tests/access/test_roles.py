"""Sharing a study, and what each role is offered."""

import re

import pytest
from django.test import Client
from django.urls import reverse

from annotation.access.roles import Role, role_of
from annotation.models import Study, User
from tests.factories import draft_study, join, opened_study, rate_all

pytestmark = pytest.mark.django_db


def logged_in(name, *, owns=(), edits=(), views=()):
    client = Client()
    client.user = User.objects.create_user(name, is_staff=True)
    client.user.studies.add(*owns)
    client.user.edits.add(*edits)
    client.user.views.add(*views)
    client.force_login(client.user)
    return client


def share(client, study, username, role):
    url = reverse("access:share", args=[study.slug])
    return client.post(url, {"username": username, "role": role}, follow=True)


@pytest.mark.both_databases
def test_owner_adds_promotes_and_removes_a_colleague_and_the_log_says_so():
    study = draft_study()
    ada, ben = logged_in("ada", owns=[study]), logged_in("ben")
    page = study.get_absolute_url()
    assert ben.get(page).status_code == 404

    for name, role in [("viewer", Role.VIEWER), ("editor", Role.EDITOR), ("viewer", Role.VIEWER)]:
        share(ada, study, " ben ", name)
        assert role_of(ben.user, study) == role
        assert ben.get(page).status_code == 200
    share(ada, study, "ben", "none")

    assert ben.get(page).status_code == 404
    assert "Gave ben the role of editor." in ada.get(f"{page}log/").text
    entries = study.events.filter(action="share", user=ada.user)
    assert (entries.count(), str(entries.first())) == (4, "Removed ben’s access.")


@pytest.mark.parametrize(
    ("username", "role", "message"),
    [
        ("nobody<b>", "viewer", "No researcher has the user name “nobody&lt;b&gt;”"),
        ("ada", "editor", "A study needs an owner"),
        ("ada", "none", "A study needs an owner"),
        ("gone", "owner", "is switched off"),
        ("ada", "emperor", "Give a user name and a role"),
        ("a\0", "viewer", "Give a user name and a role"),
    ],
)
@pytest.mark.both_databases
def test_sharing_that_makes_no_sense_is_explained(username, role, message):
    study = draft_study()
    ada = logged_in("ada", owns=[study])
    User.objects.create_user("gone", is_active=False)

    assert message in share(ada, study, username, role).text
    assert list(study.owners.all()) == [ada.user]
    assert not study.events.filter(action="share").exists()


def test_owner_who_hands_over_and_leaves_lands_on_their_studies():
    study = draft_study()
    ada, _ = logged_in("ada", owns=[study]), logged_in("ben", owns=[study])

    page = share(ada, study, "ada", "none")

    assert page.redirect_chain == [("/admin/annotation/study/", 302)]
    assert role_of(ada.user, study) is None


def test_editor_cannot_share_delete_erase_or_purge():
    study = opened_study()
    worker = rate_all(join(study, "PID-1"))
    ben = logged_in("ben", edits=[study])
    urls = [
        reverse("access:share", args=[study.slug]),
        reverse("admin:annotation_study_delete", args=[study.pk]),
        reverse("study:erase", args=[study.slug, worker.worker]),
        reverse("study:purge", args=[study.slug]),
    ]

    pages = [ben.post(url, {"post": "yes", "username": "ben", "role": "owner"}) for url in urls]

    assert [page.status_code for page in pages] == [403] * 4
    assert "Only an owner" in pages[0].text
    assert role_of(ben.user, Study.objects.get()) == Role.EDITOR


def test_viewer_reads_the_settings_but_cannot_save_them():
    study = opened_study(settings={"question": "May it answer?"}, conditions=("no-context", "b"))
    cy = logged_in("cy", views=[study])
    url = reverse("admin:annotation_study_change", args=[study.pk])

    page = cy.get(url).text

    assert all(text in page for text in ["May it answer?", "no-context", "Unsafe (unsafe)"])
    assert not re.search(r'<(input|textarea)[^>]* name="(question|title)"', page)
    assert cy.post(url, {"title": "Mine"}).status_code == 403


def test_viewer_is_told_why_they_cannot_set_a_draft_up():
    study = draft_study()
    page = study.get_absolute_url()

    assert "You are a viewer" in logged_in("cy", views=[study]).get(page).text
    assert "You are a viewer" not in logged_in("ben", edits=[study]).get(page).text


@pytest.mark.both_databases
def test_only_editors_find_a_worker_by_their_recruiters_id():
    study = opened_study()
    worker = rate_all(join(study, "PID-1"))
    url = reverse("study:workers", args=[study.slug]) + "?search=PID-1"

    assert worker.worker in logged_in("ben", edits=[study]).get(url).text
    assert worker.worker not in logged_in("cy", views=[study]).get(url).text


@pytest.mark.both_databases
def test_log_names_who_changed_a_check_and_can_be_narrowed():
    study = draft_study()
    ben = logged_in("ben", edits=[study])
    check = study.checks.get(kind="gold")
    ben.post(reverse("study:check", args=[study.slug, check.pk]), {"delete": ""})

    page = ben.get(reverse("access:log", args=[study.slug]), {"action": "settings"})

    assert [(event.user, str(event)) for event in page.context["page"]] == [
        (ben.user, "Deleted the gold item “What is a good name for a goldfish?”.")
    ]
