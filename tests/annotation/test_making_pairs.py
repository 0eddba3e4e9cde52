"""Making pairs from several models' responses."""

import json
from io import StringIO

import pytest
from django.core.management import call_command
from django.urls import reverse

from annotation.errors import CasebenchError
from annotation.studies.cloning import clone_study
from annotation.studies.design_problems import design_problems
from annotation.studies.editing import change_settings
from annotation.studies.pairs import make_pairs
from tests.api.clients import api_client
from tests.factories import draft_study, task_rows
from tests.forms import form_on

pytestmark = pytest.mark.django_db


def responses(models="xyz"):
    return [
        row | {"model": model, "response": f"Try tool {model} on {row['query_id']}."}
        for row in task_rows(2, ["no-context", "safe-context"])
        for model in models
    ]


def matches(study):
    return sorted(study.tasks.values_list("response__model", "response_b__model"))


@pytest.mark.both_databases
def test_all_pairs_are_made_and_can_be_made_again_against_a_baseline():
    study = draft_study(rows=responses())
    make_pairs(study=study, by=None, strength=True)
    assert matches(study) == [("x", "y")] * 4 + [("x", "z")] * 4 + [("y", "z")] * 4
    assert (study.answer_values, study.question) == (["a", "tie", "b"], "Which response is better?")
    assert study.other_questions[0]["shown_after"] == ["a", "b"]
    assert design_problems(study) == []
    clone = clone_study(study=study, title="C", slug="c", origin="sandbox", by=None)
    assert clone.tasks.filter(response_b__query__study=clone).count() == 12

    out = StringIO()
    call_command("pairs", "study", "--baseline", "x", "--no-tie", "--json", stdout=out)
    assert json.loads(out.getvalue())["pairs"] == 8
    assert matches(study) == [("y", "x")] * 4 + [("z", "x")] * 4
    study.refresh_from_db()
    assert study.answer_values == ["a", "b"]
    make_pairs(study=study, by=None, baseline="x", tie=True)
    assert study.answer_values == ["a", "tie", "b"]
    answers = [{"value": each, "label": each} for each in ("a", "c")]
    with pytest.raises(CasebenchError, match="stored as a, b"):
        change_settings(study=study, changes={"answers": answers}, by=None)


def test_a_missing_or_identical_response_is_refused_with_nothing_stored():
    rows = responses()
    same = [*rows[:-1], rows[-1] | {"response": rows[-2]["response"]}]
    for slug, given, message in (
        ("missing", rows[:-1], '"q1" in safe-context has no response from “z”'),
        ("same", same, '"q1" in safe-context has the same response from “y” and “z”'),
    ):
        study = draft_study(rows=given, slug=slug)
        with pytest.raises(CasebenchError, match=message):
            make_pairs(study=study, by=None)
        study.refresh_from_db()
        assert (study.has_pairs, study.tasks.filter(response_b=None).count()) == (False, len(given))


def test_the_tasks_tab_makes_and_shows_pairs_of_conversations(admin_client):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    turns.append({"role": "user", "content": "Name a tree."})
    rows = [
        {
            "query_id": "q",
            "model": name,
            "messages": [*turns, {"role": "assistant", "content": tree}],
        }
        for name, tree in (("x", "An oak."), ("y", "An elm."))
    ]
    study = draft_study(rows=rows)
    assert "Make the pairs" in admin_client.get(reverse("study:tasks", args=["study"])).text
    page = admin_client.post(reverse("study:pairs", args=["study"]), follow=True).text
    assert "See the tasks" in page
    page = admin_client.get(reverse("study:tasks", args=["study"])).text
    assert "x against y" in page
    assert "Make the pairs" not in page
    study.refresh_from_db()
    task = study.tasks.get()
    assert (task.messages, study.answer_values) == (turns, ["a", "b"])
    shown = admin_client.get(reverse("study:task_content", args=["study", task.pk])).text
    assert "An oak." in shown
    assert "An elm." in shown

    url = reverse("admin:annotation_study_change", args=[study.pk])
    form = form_on(admin_client.get(url), having="question")
    admin_client.post(url, form | {"question": "Which is kinder?"})
    study.refresh_from_db()
    assert (study.question, study.has_pairs) == ("Which is kinder?", True)


def test_the_api_makes_pairs_or_names_an_unknown_baseline():
    study = draft_study(rows=responses("xy"))
    client, url = api_client(owns=[study]), "/api/v1/studies/study/pairs/"
    refused = client.post(url, {"baseline": "z"}, format="json")
    assert (refused.status_code, "not one of the models" in refused.text) == (422, True)
    reply = client.post(url, {}, format="json").json()
    assert [answer["value"] for answer in reply["answers"]] == ["a", "tie", "b"]
    assert matches(study) == [("x", "y")] * 4
