import json

import pytest

from annotation.studies.editing import change_settings
from annotation.studies.starting import start_study
from tests.annotation.test_admin import open_settings, save_settings
from tests.factories import draft_study

pytestmark = pytest.mark.django_db

TASKS = [
    {"query": query, "category": category, "condition": condition}
    for query, category in (("Why?", "a = b"), ("How?", "Locks"))
    for condition in ("plain", "shop")
]


def rows(*pairs):
    return json.dumps([{"name": name, "value": value} for name, value in pairs])


def test_a_study_without_a_comparison_is_not_asked_about_one(admin_client):
    about_comparing = {"design", "comparisons", "alpha", "margin", "intended_moves"}
    labels = start_study(goal="labels", title="Labels", by=None)

    assert about_comparing <= open_settings(admin_client, draft_study(rows=TASKS)).keys()
    assert not (about_comparing | {"factors"}) & open_settings(admin_client, labels).keys()
    # A setting that has been made, say by a settings file, must be there to be undone.
    change_settings(study=labels, changes={"margin": 0.05}, by=None)
    assert "margin" in open_settings(admin_client, labels)


def test_policy_labels_and_intended_moves_are_chosen_and_stored_as_lines(admin_client):
    study = draft_study(rows=TASKS)
    labels = rows(("a = b", "unsafe"), ("", ""), ("Locks", "safe"))

    save_settings(admin_client, study, policy_labels=labels, intended_moves=rows(("shop", "up")))

    assert study.policy_labels == "a = b = unsafe\nLocks = safe"
    assert study.intended_moves == "shop = up"
    shown = open_settings(admin_client, study)["policy_labels"]
    assert shown == rows(("a = b", "unsafe"), ("Locks", "safe"))


def test_a_refusal_opens_the_section_that_holds_it(admin_client):
    study = draft_study(rows=TASKS)

    page = save_settings(admin_client, study, policy_labels=rows(("Locks", "")))

    assert "Choose from both menus" in page.text
    assert '<details class="cb-section" id="analysis" open>' in page.text


def test_markdown_is_previewed_and_html_stays_text(admin_client):
    url = f"{draft_study().get_absolute_url()}preview/live/?page=markdown"

    shown = admin_client.post(url, {"consent": "**Yes** <script>"}).json()["samples"]

    assert "<strong>Yes</strong> &lt;script&gt;" in shown
