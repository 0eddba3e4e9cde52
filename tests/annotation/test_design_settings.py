"""The settings for factors and groups of workers, on the page and in their rules."""

import json

import pytest
from django.urls import reverse

from annotation.errors import CasebenchError
from annotation.models import User
from annotation.studies.editing import change_settings
from tests.factories import draft_study, import_rows, opened_study
from tests.forms import form_on

pytestmark = pytest.mark.django_db

ANSWERS = [{"value": each, "label": each.title()} for each in ("north", "south", "abroad")]
REGION = {
    "name": "region",
    "question": "Where?",
    "answers": ANSWERS,
    "accepted": ["north", "south"],
}


def quota(percent, **group):
    return {"group": group, "percent": percent}


def settings_url(study):
    return reverse("admin:annotation_study_change", args=[study.pk])


def test_a_plain_study_has_these_sections_closed(admin_client):
    page = admin_client.get(settings_url(draft_study()))
    assert page.context["open_sections"] == ["Amendment", "Question", "Texts for workers"]
    assert {"factors", "screener"} <= form_on(page, having="question").keys()
    assert "The better of two" not in page.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"quotas": [quota(50, regoin="north")]}, "Did you mean region"),
        ({"quotas": [quota(50, region="abroad")]}, "“abroad” is not one of the accepted"),
        ({"quotas": [quota(40, region="north"), quota(50, region="south")]}, "add up to 90%"),
        ({"quotas": [quota(0, region="north")]}, "over 0%"),
        ({"link_attributes": ["Region"]}, "“Region” is listed twice"),
        ({"link_attributes": ["PROLIFIC_PID"]}, "holds a worker's id"),
        ({"link_attributes": ["age"]}, "questionnaire asks for “age” too"),
        ({"planned_groups": ["gendr"]}, "Did you mean gender"),
        ({"planned_groups": ["prolific_age", "Sex"]}, "by “Sex”.*Did you mean prolific_sex"),
    ],
)
def test_faulty_groups_are_refused_by_name(changes, message):
    with pytest.raises(CasebenchError, match=message):
        change_settings(
            study=draft_study(queries=1), changes={"screener": [REGION]} | changes, by=None
        )


@pytest.mark.both_databases
def test_quotas_are_amended_on_the_page_and_the_screener_is_fixed(admin_client, client):
    study = opened_study(settings={"screener": [REGION], "quotas": [quota(50, region="north")]})
    form = form_on(admin_client.get(settings_url(study)), having="quotas")
    assert "screener" not in form
    rows = json.loads(form["quotas"])
    rows[0]["percent"] = "70"
    admin_client.post(settings_url(study), form | {"quotas": json.dumps(rows), "reason": "Slow"})
    study.refresh_from_db()
    assert (study.quotas, study.protocols.count()) == ([quota(70, region="north")], 2)

    viewer = User.objects.create(username="viewer", is_staff=True)
    study.viewers.add(viewer)
    client.force_login(viewer)
    assert "region: north, at most 70%" in client.get(settings_url(study)).text


def test_a_files_factors_get_another_reference_but_keep_their_levels(admin_client):
    rows = [
        {"factor_role": role, "context": f"A {role}.", "worker": worker, "answer": answer}
        for role, answer in (("clerk", "safe"), ("nurse", "unsafe"))
        for worker in "ab"
    ]
    study = import_rows(rows).study
    form = form_on(admin_client.get(settings_url(study)), having="factors")
    assert "vignette_context" not in form
    renamed = form | {"factors": form["factors"].replace("nurse", "doctor")}
    assert "must stay: tasks have it" in admin_client.post(settings_url(study), renamed).text
    form["factors"] = form["factors"].replace('"reference": "clerk"', '"reference": "nurse"')
    admin_client.post(settings_url(study), form)
    study.refresh_from_db()
    assert study.factors[0]["reference"] == "nurse"
