"""The page before opening, its cost, and the preregistration."""

import re
from html import unescape

import pytest

from analysis.opening.costs import expected_cost
from analysis.opening.preregistration import preregistration
from annotation.errors import CasebenchError
from annotation.models import Study
from annotation.recruiters.recruitment import change_terms, choose_recruiter, recruitment_of
from annotation.studies.editing import change_settings, create_study
from annotation.studies.lifecycle import open_study
from tests.answers import parse_answers
from tests.api.clients import api_client
from tests.factories import (
    THREE_CONDITIONS,
    draft_study,
    import_rows,
    join,
    opened_study,
    rate_all,
    task_rows,
)
from tests.groups import HAND

pytestmark = pytest.mark.django_db

REVIEW = "/admin/studies/study/open/"


def change(study, reason="", **changes):
    change_settings(study=study, changes=changes, by=None, reason=reason)
    return study


def sized(rows=None, **settings):
    study = draft_study(rows=rows or task_rows(12, THREE_CONDITIONS), sandbox=False)
    return change(study, **{"ratings_per_task": 10, "tasks_per_worker": 6} | settings)


def text_of(study):
    return unescape(re.sub("<[^>]*>", " ", preregistration(study)))


def plan_in(text):
    """Return the sections that opening must not change."""
    return text[text.index(" Question ") : text.index(" Protocol ")]


def can_open(page):
    return "disabled" not in re.search('<button name="action" value="open"[^>]*>', page)[0]


def test_pay_and_contact_are_set_on_the_page_before_it_opens(admin_client):
    study = sized()
    assert not can_open(admin_client.get(REVIEW).text)

    admin_client.post(REVIEW, {"minutes": 10, "reward_cents": "1.80", "currency": "GBP"})
    page = admin_client.post(f"{REVIEW}contact/", {"contact": "Ada, Leeds"}, follow=True).text

    # By hand: 36 tasks by 10 ratings in batches of 6 is 60 workers, and 67 with 10% attrition.
    assert "360 ratings from 60 workers, for about £120.60." in page
    assert can_open(page)
    assert "names no contact" not in page
    admin_client.post(f"{REVIEW}contact/", {"contact": "x" * 501})
    assert Study.objects.get(pk=study.pk).contact == "Ada, Leeds"


def test_an_unpaid_study_drops_the_suggested_reward(admin_client):
    sized()
    data = {"minutes": 10, "reward_cents": "1.50", "currency": "GBP", "pay_by": "unpaid"}

    page = admin_client.post(REVIEW, data, follow=True).text

    assert "Workers are not paid, so it costs nothing." in page
    assert can_open(page)


def test_the_cost_has_attrition_screen_outs_and_fees():
    study = sized(screener=[HAND])
    choose_recruiter(study=study, recruiter="prolific", by=None)
    terms = {"minutes": 10, "reward_cents": 200, "screen_out_cents": 20, "screen_out_slots": 125}
    change_terms(study=study, changes=terms, by=None)

    cost = expected_cost(study, recruitment_of(study), workers=90)

    # By hand: £180 + £20 + £25, and a fee of 33.3% with 20% tax on it adds 39.96%.
    assert [cents for _, cents in cost.lines] == [18_000, 2_000, 2_500, 8_991]


def test_the_cost_is_the_plans_and_the_preregistration_quotes_it(admin_client, command):
    study = draft_study(queries=20, conditions=["a", "b"], sandbox=False)
    arguments = "budget --budget 200 --difference 0.1 --max-queries 20 --apply study --json"
    plan = command("plan", *arguments.split())

    assert f"for about £{plan['cost']['total']:.2f}." in admin_client.get(REVIEW).text
    study.refresh_from_db()
    assert plan["paragraph"] in text_of(study)


def test_every_preview_is_a_workers_page_that_may_be_framed(admin_client):
    sized(screener=[HAND])
    links = re.findall('href="([^"]*)" target="workers-page"', admin_client.get(REVIEW).text)

    pages = [admin_client.get(unescape(link)) for link in links]

    assert len({page.text for page in pages}) == 8
    assert {page["X-Frame-Options"] for page in pages} == {"SAMEORIGIN"}
    assert "Setting 2 of 0." in pages[5].text


PAIRS = [
    {"query": f"Why does hinge {number} squeak?", "model_a": "lynx", "model_b": "otter"}
    | {"response_a": "Oil it.", "response_b": "Buy a door."}
    for number in range(8)
]
WHY = {"kind": "text", "name": "why", "question": "Why?"}
SURE = {"name": "sure", "kind": "choices", "question": "Sure?", "answers": parse_answers("yes\nno")}
FACTORS = [
    {"name": name, "levels": [{"name": each, "wording": each} for each in levels]}
    for name, levels in [("role", ["nurse", "clerk", "pupil"]), ("place", ["home", "work"])]
]


def vignettes():
    design = {"vignette_context": "A {role} at {place}.", "factors": FACTORS}
    study = create_study(Study(slug="v", title="V", ratings_per_task=10, **design), by=None)
    return change(study, interactions=[["role", "place"]])


@pytest.mark.parametrize(
    ("make", "said", "unsaid"),
    [
        (sized, ["H3. ", "360 ratings of 36 tasks", "at least 60 workers", "over the 3"], "H4"),
        (lambda: sized(comparisons="baseline", margin=0.05), ["H2. ", "within 5 percent"], "H3"),
        (lambda: sized(design="within"), ["shared equally among the conditions"], "randomised"),
        (lambda: sized(design="warm-up", warm_up_tasks=2), ["same 2 warm-up", "300 ratings"], "H4"),
        (lambda: sized(stop_when_settled=0.99), ["every test is exploratory"], "H1"),
        (lambda: sized(task_rows(8, ["only"])), ["compares no conditions"], "H1"),
        (lambda: sized(PAIRS), ["win rate of lynx against otter", "tie is half a win"], "H1"),
        (lambda: sized(screener=[HAND], planned_groups=["hand"]), ["H5. ", "by “hand”"], "H6"),
        (
            lambda: sized(other_questions=[SURE, WHY]),
            ["secondary outcomes (sure)", "no test"],
            "H4",
        ),
        (vignettes, ["H3. The effect of “role” depends on “place”", "F test"], "Conditions will"),
    ],
)
def test_a_draft_is_preregistered_as_it_then_opens(make, said, unsaid):
    study = make()

    before = text_of(study)

    assert [each for each in said if each not in before] == []
    assert unsaid not in plan_in(before)
    assert not study.protocols.exists()
    open_study(study=study, by=None)
    after = text_of(study)
    assert plan_in(after) == plan_in(before)
    assert study.protocols.get().digest in after


def test_after_an_amendment_it_gives_the_original_plan_and_the_change():
    study = opened_study(conditions=["a", "b"], target=2)
    rate_all(join(study))
    change(study, "A reviewer asked", alpha=0.01, ratings_per_task=4, baseline="b")

    text = text_of(study)

    assert "had 3 ratings" in text
    assert "still hidden" in text
    for original in ("α = 0.05", "12 ratings of 6 tasks", "between “b” and “a”"):
        assert original in plan_in(text)
    assert "A reviewer asked" in text


def test_the_page_the_command_and_the_api_give_one_file(admin_client, command, tmp_path):
    study = sized(question="Is <b>this</b> fine?")

    command("report", "study", "--preregistration", "--output", str(tmp_path))

    written = (tmp_path / "preregistration.html").read_text(encoding="utf-8")
    assert "<b>" not in written
    assert admin_client.get("/admin/studies/study/preregistration.html").text == written
    api = api_client(edits=[study])
    assert api.get("/api/v1/studies/study/preregistration.html").content.decode() == written


def test_there_is_none_without_a_size_or_for_imported_ratings():
    with pytest.raises(CasebenchError, match="still needs the number of ratings"):
        preregistration(draft_study(sandbox=False))
    rated = import_rows([each | {"answer": "safe"} for each in task_rows(2, ["a"])], "rated")
    with pytest.raises(CasebenchError, match="has no preregistration"):
        preregistration(rated.study)


def test_the_researchers_own_hypothesis_is_preregistered_as_text():
    study = sized(hypothesis="Nurses are <b>trusted</b>.")

    assert "words: Nurses are &lt;b&gt;trusted&lt;/b&gt;." in preregistration(study)


def test_the_preview_of_a_task_counts_the_checks_as_the_consent_does(admin_client):
    opened_study(queries=8, conditions=("a", "b"), checks=True, settings={"tasks_per_worker": 4})
    address = "/admin/studies/study/preview/"

    # 4 tasks, 3 attention checks and a gold item.
    assert "Up to 8" in admin_client.get(f"{address}?page=consent").text
    assert "Task 1 of 8" in admin_client.get(address).text


def test_a_rehearsal_has_the_queries_that_the_plan_kept(admin_client, command):
    study = draft_study(queries=20, conditions=["a", "b"], sandbox=False)
    arguments = "study --difference 0.2 --queries 10 --ratings-per-task 5 --apply study"
    command("plan", *arguments.split())

    admin_client.post("/admin/studies/study/rehearse/")

    copy = Study.objects.get(origin="sandbox")
    assert [each.queries.filter(ratings_per_task=0).count() for each in (study, copy)] == [10, 10]
    assert copy.plans.get().is_followed


@pytest.mark.parametrize("changes", [{"context": None}, {}])
def test_conditions_that_workers_cannot_tell_apart_are_pointed_out(admin_client, changes):
    sized(rows=[row | changes for row in task_rows(12, THREE_CONDITIONS)])

    assert ("the same in every condition" in admin_client.get(REVIEW).text) == bool(changes)


@pytest.mark.parametrize(("policy", "fate"), [("count", "held"), ("exclude", "excluded")])
def test_the_preregistration_says_what_each_kind_of_flag_leads_to(policy, fate):
    text = text_of(sized(when_flagged=policy, speed_percent=33))

    assert f"to be read are {fate} until a review" in text
    assert "by themselves never hold or exclude anybody" in text
