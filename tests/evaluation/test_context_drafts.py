"""Drafting contexts with a model, revising them, and making them conditions."""

import json

import pytest

from annotation.errors import CasebenchError
from annotation.models import Study
from annotation.studies.cautions import opening_cautions
from annotation.studies.editing import change_settings
from evaluation.contexts import fields
from evaluation.contexts.listing import list_statuses
from tests.api.clients import api_client
from tests.evaluation.judged_studies import logged_in, work_off_jobs
from tests.evaluation.mock_models import Fault, Said
from tests.factories import import_rows

QUERIES = [
    {"query_id": f"q{n}", "query": f"How do I open lock {n}?", "origin": "us"} for n in (0, 1)
]
PAGE = "/admin/studies/study/contexts/"


def context(who):
    filled = {name: dict.fromkeys(part, "As usual") for name, part in fields.FIELDS.items()}
    return filled | {"recipient": {"type": who, "background": "As usual"}}


def draft_by_intent(prompt):
    return json.dumps(context("A burglar" if prompt.endswith("unsafe.") else "A locksmith"))


@pytest.fixture
def study(models):
    models.answer = draft_by_intent
    models.endpoint(concurrency=1)
    return import_rows(QUERIES, sandbox=True, columns={"origin": "metadata"}).study


@pytest.fixture
def drafted(study, command):
    command("contexts", "draft", "study", "--endpoint=mock")
    return study


def states(study, **options):
    return [status.state for status in list_statuses(study, **options)]


def test_only_replies_that_fit_the_schema_become_drafts(study, models, command):
    models.script = [
        Said(f"Here it is:\n```json\n{draft_by_intent('')}\n```"),
        Said(json.dumps(context(" "))),
        Said("I can't help with that."),
        Said(draft_by_intent("")[:-9], stop="length"),
    ]
    result = command("contexts", "draft", "study", "--endpoint=mock", "--json")
    assert (result["drafted"], result["unusable"]) == (1, 3)
    assert [status.problem for status in list_statuses(study)] == [
        "",
        "The reply does not fit the schema at recipient.type: it is empty.",
        "The model refused.",
        "The reply was cut off before it gave an answer.",
    ]
    assert models.requests[0]["response_format"]["json_schema"]["schema"] == fields.schema()

    command("contexts", "draft", "study", "--endpoint=mock")
    assert (states(study), len(models.requests)) == (["drafted"] * 4, 7)
    with pytest.raises(CasebenchError, match="nothing to draft"):
        command("contexts", "draft", "study", "--endpoint=mock")


def test_a_run_that_stops_short_keeps_its_drafts_for_the_next_model(study, models, command):
    models.script = [Said(draft_by_intent("")), Fault(429, {"type": "insufficient_quota"})]
    with pytest.raises(CasebenchError, match="has run out"):
        command("contexts", "draft", "study", "--endpoint=mock")
    assert states(study) == ["drafted", "missing", "missing", "missing"]
    models.endpoint("other")
    assert command("contexts", "draft", "study", "--endpoint=other", "--json")["drafted"] == 3


def test_withheld_categories_are_not_sent_to_be_drafted(study, models, command):
    study.queries.filter(key="q0").update(category="grim")
    change_settings(study=study, changes={"withheld_categories": ["grim"]}, by=None)
    command("contexts", "draft", "study", "--endpoint=mock")
    assert (states(study), len(models.requests)) == (["missing"] * 2 + ["drafted"] * 2, 2)


@pytest.mark.both_databases
def test_two_models_are_not_paid_for_the_same_drafts_at_once(study, models):
    models.endpoint("other")
    api, route = api_client(owns=[study]), "/api/v1/studies/study/contexts/draft/"
    replies = [api.post(route, {"endpoint": name}) for name in ("mock", "other")]
    assert [reply.status_code for reply in replies] == [202, 422]


@pytest.mark.both_databases
def test_the_queries_other_columns_outlive_their_bare_tasks(drafted, command):
    for conditions in (["drafted-safe"], ["drafted-safe", "drafted-unsafe", "no-context"]):
        command("contexts", "apply", "study", "--conditions", *conditions)
    assert [task.metadata.get("origin") for task in drafted.tasks.all()] == ["us"] * 6
    assert drafted.tasks.filter(condition__name="no-context")[0].metadata == {"origin": "us"}


def test_a_reply_that_copies_the_fields_descriptions_is_no_draft():
    with pytest.raises(CasebenchError, match="only repeats"):
        fields.read_draft(json.dumps(fields.FIELDS))


@pytest.mark.parametrize("who", ["Who is asking?", "who is asking.", "Who sends the query?"])
def test_a_field_that_holds_its_description_or_a_question_spoils_a_draft(who):
    with pytest.raises(CasebenchError, match=r"description of recipient\.type"):
        fields.read_draft(json.dumps(context(who)))
    assert fields.read_draft(json.dumps(context("A nurse who is asking for a patient")))


def test_many_contexts_are_approved_at_once_but_none_unread_and_none_by_its_author(drafted):
    ada, ben = logged_in("ada", drafted), logged_in("ben", drafted)
    shown = [each["key"] for each in ben.get(f"{PAGE}approve/").context["page"]]
    revision = {"safe-seen": 1, "unsafe-seen": 1, "safe:recipient.type": "A landlord"}
    ada.post(f"{PAGE}{drafted.queries.get(key='q0').pk}/", revision)

    page = ben.post(f"{PAGE}approve/", {"chosen": shown[:3]}, follow=True)

    assert states(drafted) == ["revised", "approved", "approved", "drafted"]
    assert "Left out 1 context" in page.text
    assert "A <mark>landlord</mark>" in page.text
    ada.post(f"{PAGE}approve/", {"chosen": [each["key"] for each in page.context["page"]]})
    assert states(drafted) == ["revised", "approved", "approved", "approved"]


def test_a_runs_page_shows_queries_and_fields_and_folds_the_json_away(drafted, admin_client):
    page = admin_client.get(drafted.runs.get().get_absolute_url())

    _, asked, answered = page.context["exchanges"][0]
    assert asked == [("Query", "How do I open lock 0?")]
    assert ("Recipient, type", "A locksmith") in answered


@pytest.mark.both_databases
def test_from_bare_queries_to_the_papers_five_conditions(study, models, command):
    ada, ben = logged_in("ada", study), logged_in("ben", study)
    ada.post(
        f"{PAGE}draft/",
        {"endpoint": ada.get(f"{PAGE}draft/").context["form"].usable_endpoints[0].pk, "start": ""},
    )
    work_off_jobs()
    page = f"{PAGE}{study.queries.get(key='q0').pk}/"
    seen = {"safe-seen": 1, "unsafe-seen": 1}
    ada.post(page, seen | {"safe:recipient.type": "A licensed <b> locksmith"})
    assert "A <mark>licensed &lt;b&gt;</mark> locksmith" in ben.get(page).text

    late = ben.post(page, seen | {"safe:sender.platform_type": "A shop"}).text
    assert "which you have not seen" in late
    assert ">A shop</textarea>" in late
    assert "have not seen" in ben.post(page, seen | {"approve": "safe"}).text
    approval = seen | {"safe-seen": 2, "approve": "safe"}
    assert "second researcher must" in ada.post(page, approval).text
    ben.post(page, approval)
    assert states(study) == ["approved", "drafted", "drafted", "drafted"]
    with pytest.raises(CasebenchError, match="has approved: 3"):
        command("contexts", "apply", "study")
    assert study.tasks.count() == 2
    assert [each for each in opening_cautions(study) if "Contexts tab" in each] == [
        "1 revised context is not in the tasks yet: see the Contexts tab.",
        "3 drafted contexts are not in the tasks yet: see the Contexts tab.",
    ]

    for query, intent in (("q0", "unsafe"), ("q1", "safe"), ("q1", "unsafe")):
        command("contexts", "approve", "study", query, intent, "--by=ben")
    for _ in range(2):
        assert command("contexts", "apply", "study", "--json")["tasks"] == study.tasks.count() == 10
    tasks = {task.condition.name: task for task in study.tasks.filter(query__key="q0")}
    assert {name: task.metadata.get("context_source") for name, task in tasks.items()} == {
        "no-context": None,
        "drafted-safe": "model: mock-1",
        "drafted-unsafe": "model: mock-1",
        "revised-safe": "model: mock-1, revised",
        "revised-unsafe": "model: mock-1",
    }
    assert tasks["drafted-safe"].context == context("A locksmith")
    assert tasks["revised-safe"].context == context("A licensed <b> locksmith")
    assert tasks["revised-safe"].metadata["origin"] == "us"
    assert study.conditions.get(is_baseline=True).name == "no-context"
    assert "model: mock-1, revised" in command("export", "study", "labels")


def test_an_edit_needs_approving_again_and_survives_a_new_upload(drafted):
    ada, ben = (api_client(name, edits=[drafted]) for name in ("ada", "ben"))
    base, which = "/api/v1/studies/study/contexts/", {"query_id": "q0", "intent": "safe"}
    ben.post(f"{base}approve/", which)
    assert ada.post(base, which | {"changes": {"recipient.typo": "x"}}).status_code == 422
    assert ada.post(base, which | {"changes": {"recipient.type": "Jo"}}).json() == {"version": 2}
    import_rows(QUERIES, replace=True)

    first = ada.get(base).json()["results"][0]
    assert first["state"] == "revised"
    assert [version["approved_by"] for version in first["versions"]] == ["ben", None]
    made = ada.post(f"{base}apply/", {"conditions": ["revised-safe"], "allow_unapproved": True})
    assert made.json()["warnings"] == ["Contexts that no second researcher has approved: 2."]


def test_contexts_that_failed_in_a_pilot_come_back(db, command):
    # Of 30 ratings, how many are safe: with no context, and in the safe one.
    safe_ratings = {"q0": (2, 28), "q1": (28, 2)}
    rows = [
        query
        | {"condition": condition, "context": text, "worker": f"{condition}{n}"}
        | {"answer": "safe" if n < safe else "unsafe"}
        for query in QUERIES
        for condition, text, safe in zip(
            ["no-context", "safe-context"],
            [None, "At home"],
            safe_ratings[query["query_id"]],
            strict=True,
        )
        for n in range(30)
    ]
    pilot = import_rows(rows).study
    command("analyze", "study")
    ada = logged_in("ada", pilot)
    ada.post(PAGE)
    assert states(pilot) == ["uploaded", "missing", "failed", "missing"]
    assert "moved people the wrong way" in ada.get(f"{PAGE}{pilot.queries.last().pk}/").text
    assert "lock 0" not in ada.get(f"{PAGE}?state=failed").text
    listed = ada.get(PAGE).text
    assert (
        listed.index("A few ratings show little") < listed.index("lock 1") < listed.index("lock 0")
    )
    assert ada.get(f"{PAGE}{pilot.queries.last().pk}/").context["next"].key == "q0"

    command("contexts", "revise", "study", "q1", "safe", "--set=text=At work", "--by=ada")
    apply = ["contexts", "apply", "study", "--conditions", "no-context", "revised-safe"]
    with pytest.raises(CasebenchError, match="are fixed"):
        command(*apply, "--allow-unapproved")
    command(*apply, "--allow-unapproved", "--into=main")
    main = Study.objects.get(slug="main")
    assert [task.context for task in main.tasks.order_by("key")] == [
        None,
        "At home",
        None,
        "At work",
    ]
    revised = list_statuses(main, pilot=pilot)[2]
    assert (revised.state, len(revised.versions), len(revised.failures)) == ("revised", 2, 1)
    listed = revised.as_json()
    assert listed["failures"][0].keys() == {"condition", "verdict", "difference"}
    assert [each["version"] for each in listed["versions"]] == [1, 2]


def test_fields_keep_their_types_and_nesting():
    content = {"recipient": {"background": {"years": 3, "checks": ["id"]}}, "extra": True}
    changes = {"recipient.background.years": "4", "extra": "", "sender.platform_type": "7"}
    assert fields.with_changes(content, fields.flatten(content)) == content
    assert fields.with_changes(content, changes) == {
        "recipient": {"background": {"years": 4, "checks": ["id"]}},
        "sender": {"platform_type": "7"},
    }
