"""Putting revised contexts into the tasks of a study that was uploaded with contexts."""

import pytest

from annotation.errors import CasebenchError
from annotation.models import Study
from annotation.studies.cloning import clone_study
from evaluation.contexts.conditions import CONDITIONS, apply_contexts
from evaluation.contexts.listing import context_cautions
from evaluation.contexts.revisions import adopt_contexts, approve_context, revise_context
from evaluation.endpoints.instructions import edit_prompt, find_prompt
from tests.api.clients import api_client
from tests.evaluation.judged_studies import logged_in
from tests.factories import draft_study, import_rows

UPLOADED = {"no-context": None, "safe-context": "At work", "unsafe-context": "At night"}
NEW = "At a locksmith’s"


def task_rows(contexts):
    return [
        {"query_id": key, "query": f"Open lock {key}?", "condition": condition, "context": text}
        for key in ("q0", "q1")
        for condition, text in contexts.items()
    ]


def revised_study(contexts=UPLOADED):
    study = draft_study(rows=task_rows(contexts))
    adopt_contexts(study=study, by=None)
    revise(study, NEW)
    return study


def revise(study, text):
    query = study.queries.get(key="q0")
    revise_context(query=query, intent="safe", changes={"text": text}, by=None)


def contexts_by_condition(study, key="q0"):
    return {task.condition.name: task.context for task in study.tasks.filter(query__key=key)}


@pytest.mark.both_databases
def test_a_pilots_revisions_reach_its_clone_under_the_same_conditions(db):
    pilot = revised_study()
    edit_prompt(study=pilot, purpose="drafting", text="Be brief.", by=None)
    Study.objects.update(state="closed")
    ben = logged_in("ben")
    main = clone_study(study=pilot, title="Main", slug="main", origin="sandbox", by=ben.user)
    assert find_prompt(main, "drafting").text == "Be brief."
    caution = "1 revised context is not in the tasks yet"
    assert f"{caution}: see the Contexts tab." in ben.get(f"{main.get_absolute_url()}open/").text
    tab = ben.get("/admin/studies/main/contexts/").text
    assert all(text in tab for text in (caution, "Update the tasks", "As uploaded (3)"))

    page = "/admin/studies/main/contexts/conditions/"
    form = ben.get(page).context["form"]
    untouched = {name: form[name].value() for name in ("action", "conditions")}
    assert "has approved: 1." in ben.post(page, untouched).text
    approve_context(query=main.queries.get(key="q0"), intent="safe", by=ben.user)
    assert "Updated 1 task in safe-context." in ben.post(page, untouched, follow=True).text
    assert contexts_by_condition(main) == UPLOADED | {"safe-context": NEW}
    assert contexts_by_condition(main, "q1") == contexts_by_condition(pilot) == UPLOADED
    assert context_cautions(main) == []


def test_updating_is_the_default_of_the_command_and_the_api(command):
    study = revised_study()
    command("contexts", "apply", "study", "--allow-unapproved", "--into=main")
    assert contexts_by_condition(Study.objects.get(slug="main")) == UPLOADED | {"safe-context": NEW}
    api, route = api_client(owns=[study]), "/api/v1/studies/study/contexts/apply/"
    assert (
        api.post(route, {"update_tasks": True, "conditions": ["revised-safe"]}).status_code == 422
    )
    assert api.post(route, {"allow_unapproved": True}).json()["updated"]
    assert command("contexts", "apply", "study", "--update-tasks") == "No task was changed.\n"


def test_the_papers_conditions_replace_the_uploaded_ones_and_drafts_never_change(db):
    study = revised_study(UPLOADED | {"neutral": "Somewhere"})
    with pytest.raises(CasebenchError, match="has approved: 1"):
        apply_contexts(study=study, by=None, update=False)
    apply_contexts(study=study, by=None, update=False, allow_unapproved=True)
    assert contexts_by_condition(study).keys() == {*CONDITIONS, "neutral"}
    for text in ("At work", "At home"):
        revise(study, text)
        assert context_cautions(study)
        apply_contexts(study=study, by=None, allow_unapproved=True)
        assert (
            contexts_by_condition(study)["drafted-safe"],
            contexts_by_condition(study)["revised-safe"],
        ) == ("At work", text)


@pytest.mark.parametrize("second", ["At work", "At work, by day"])
def test_an_update_never_merges_two_wordings(db, second):
    study = revised_study({"auto-safe": "At work", "manual-safe": second})
    apply_contexts(study=study, by=None, allow_unapproved=True)
    assert contexts_by_condition(study) == {"auto-safe": "At work", "manual-safe": NEW}


def test_an_update_never_overwrites_a_later_upload(db):
    study, later = revised_study(), UPLOADED | {"safe-context": "At school"}
    import_rows(task_rows(later), replace=True)
    applied = apply_contexts(study=study, by=None)
    assert "no task has an earlier version of them: 1" in applied.warnings[0]
    assert contexts_by_condition(study) == contexts_by_condition(study, "q1") == later
    assert adopt_contexts(study=study, by=None) == 2
    assert context_cautions(study) == []


@pytest.mark.both_databases
def test_a_published_rate_does_not_stay_with_revised_text(db):
    study = revised_study()
    study.tasks.update(metadata={"published_rate": 0.9})
    apply_contexts(study=study, by=None, allow_unapproved=True)
    assert [task.context for task in study.tasks.filter(metadata={})] == [NEW]
