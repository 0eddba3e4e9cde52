"""Designs side by side, and plans for each design from the page, the command and the API."""

import pytest

from analysis.models import Plan
from analysis.planner.inputs import DESIGNS
from analysis.stats.planning import dealing
from annotation.collection.progress import workers_to_recruit
from annotation.errors import CasebenchError
from annotation.models import Study, settings
from annotation.records.timing import minutes_per_task
from annotation.recruiters.recruitment import recruitment_of
from annotation.studies.cautions import opening_cautions
from annotation.studies.editing import change_settings
from annotation.studies.lifecycle import open_study
from annotation.studies.spending import expected_minutes, max_spend_cents
from tests.analysis.test_planner import IN_STUDY, PLANNER, plan
from tests.api.clients import api_client
from tests.factories import draft_study, opened_study, task_rows

pytestmark = pytest.mark.django_db

AIM = "designs --difference 0.2 --max-queries 40"


def live_draft(groups=0):
    rows = task_rows(40, ["a", "b"])
    if groups:
        rows = [row | {"group": f"g{n // 2 % groups}"} for n, row in enumerate(rows)]
    return draft_study(rows=rows, sandbox=False)


def test_the_planner_and_a_study_have_the_same_designs():
    assert tuple(DESIGNS) == dealing.DESIGNS == tuple(Study.Design.values)
    assert dealing.USUAL_WARM_UP == settings.USUAL_WARM_UP
    assert dealing.MAX_WARM_UP == settings.MAX_WARM_UP


def test_each_design_reaches_the_power_and_the_warm_up_is_recommended(command):
    result = plan(command, "designs --difference 0.08 --max-queries 200")

    between, warm_up, within = rows = result["designs"]
    assert [row["design"] for row in rows] == list(DESIGNS)
    assert all(0.8 <= row["power"] < 0.82 for row in rows)
    assert between["cost"] > warm_up["cost"] > within["cost"]
    assert (result["recommended"], result["cost"]["total"]) == ("warm-up", warm_up["cost"])
    assert "among warmed-up workers" in result["paragraph"]


def test_within_subjects_is_recommended_when_a_budget_reaches_the_power_no_other_way(command):
    result = plan(command, f"{AIM} --budget 45")

    assert all(row["cost"] <= 45 for row in result["designs"])
    assert [row["power"] >= 0.8 for row in result["designs"]] == [False, False, True]
    assert result["recommended"] == "within"
    assert "between workers is 10 percentage points, assumed to be 50%" in result["paragraph"]


def test_design_that_cannot_be_filled_is_named_and_cannot_be_chosen(command):
    few = "designs --difference 0.3 --max-queries 40 --groups 4 --conditions 5"

    assert plan(command, few)["unavailable"][-1]["design"] == "within"
    with pytest.raises(CasebenchError, match="a batch of only 4"):
        plan(command, f"{few} --design within")


@pytest.mark.parametrize(
    ("design", "groups", "aim"),
    [
        ("warm-up", 0, {"budget": 150}),
        ("warm-up", 0, {"budget": 60}),
        ("warm-up", 17, {"budget": 150}),
        ("within", 17, {"budget": 60}),
    ],
)
def test_applied_design_has_the_plans_figures_and_cannot_overspend(
    admin_client, design, groups, aim
):
    study = live_draft(groups)

    admin_client.post(IN_STUDY, {"difference": 0.15, "apply": design} | aim)

    study.refresh_from_db()
    result = Plan.objects.get().result
    assert not [each for each in opening_cautions(study) if "plan" in each or "minute" in each]
    open_study(study=study, by=None)
    assert (study.design, study.plan_summary) == (design, result["paragraph"])
    assert study.queries.filter(is_warm_up=True).count() == (result["warm_up_tasks"] or 0)
    assert sum(study.tasks.offered().values_list("target", flat=True)) == result["ratings"]
    assert workers_to_recruit(study) == result["cost"]["recruits"] <= study.max_paid
    assert expected_minutes(recruitment_of(study)) == result["cost"]["minutes_per_worker"]
    assert max_spend_cents(study) <= 100 * aim["budget"]


def test_warm_up_takes_the_studys_queries_or_those_that_were_chosen(command):
    study = live_draft()
    sized = "study --difference 0.2 --queries 40 --design warm-up --apply study"

    assert plan(command, f"{sized} --warm-up-tasks 5")["queries"] == 35
    change_settings(
        study=study, changes={"warm_up_queries": ["q1", "q2", "q3"], "warm_up_tasks": 3}, by=None
    )
    chosen = plan(command, f"{AIM} --design warm-up --apply study")

    assert (chosen["warm_up_tasks"], chosen["queries"] <= 37) == (3, True)
    plan(command, f"{AIM} --design between --apply study")
    study.refresh_from_db()
    assert (study.design, study.warm_up_tasks) == ("between", None)


def test_plan_for_equivalence_sets_the_margin_through_the_api():
    study = live_draft()
    client = api_client(owns=[study])
    inputs = {"difference": 0.15, "equivalence": True, "design": "within", "budget": None}

    made = client.post("/api/v1/plans/", {"method": "designs", "inputs": inputs, "study": "study"})
    client.post(f"/api/v1/plans/{made.json()['id']}/apply/", {"study": "study"})

    study.refresh_from_db()
    assert (study.margin, study.design) == (0.15, "within")
    assert "show equivalence within 15 percentage points" in study.plan_summary
    assert client.post("/api/v1/plans/", {"method": "budget", "inputs": inputs}).status_code == 400
    change_settings(study=study, changes={"margin": 0.05}, by=None)
    assert study.plan_summary == ""


def test_a_margin_leaves_a_plan_for_a_difference_in_force(command):
    study = live_draft()
    paragraph = plan(command, f"{AIM} --design within --apply study")["paragraph"]

    for margin in (0.1, 0.05):
        change_settings(study=study, changes={"margin": margin}, by=None)
        assert study.plan_summary == paragraph


def test_a_plan_for_a_study_takes_its_number_of_queries(command):
    live_draft()
    sized = "study --difference 0.2 --design within"

    assert plan(command, f"{sized} --apply study")["queries"] == 40
    with pytest.raises(CasebenchError, match="Give --queries, or --apply"):
        plan(command, sized)


def test_first_page_gives_costs_unasked_and_a_stored_design_keeps_the_comparison(admin_client):
    page = admin_client.get(PLANNER)

    assert len(page.context["form"].questions()) == 3
    assert "<strong>The drawback:</strong> those first tasks may sway" in page.text
    stored = admin_client.post(PLANNER, {"save": "within"}, follow=True)
    assert Plan.objects.get().result["design"] == "within"
    assert "Other designs: between subjects, £" in stored.text
    assert "<strong>The drawback:</strong> workers can see what you are varying" in stored.text


@pytest.mark.slow
@pytest.mark.parametrize("design", ["warm-up", "within"])
def test_pilot_of_any_design_feeds_the_planner(command, design):
    settings = {"design": design, "warm_up_tasks": 2 if design == "warm-up" else None}
    opened_study(queries=12, conditions=["a", "b"], target=5, batch=10, settings=settings)
    command("simulate", "study")

    result = plan(command, "designs --difference 0.3 --max-queries 100 --pilot study")

    assert (result["variance"]["response"] is not None) == (design == "within")
    assert len(result["designs"]) == 3


def test_minutes_follow_the_longest_condition_and_every_question(command):
    rows = task_rows(12, ["no-context", "long"])
    for row in rows[1::2]:
        row["context"] = "word " * 232
    study = draft_study(rows=rows)
    assert minutes_per_task(draft_study(slug="short")) == 0.5

    # By hand: 232 + 6 words take 60 seconds and the answer 5, which rounds up to 66.
    assert minutes_per_task(study) == 1.1
    why = {"name": "why", "kind": "text", "question": "Why?", "required": True}
    change_settings(study=study, changes={"other_questions": [why]}, by=None)
    turns = [{"role": "user", "content": "字" * 12}]
    study.tasks.update(messages=turns, images=[{"name": "a.png", "alt": ""}])

    # The turn replaces the query and adds 1 second, the image 5, and the question 30.25.
    assert minutes_per_task(study) == 1.7
    priced = "cost --difference 0.3 --queries 12 --ratings-per-task 5 --tasks-per-worker 10"
    assert plan(command, f"{priced} --apply study")["cost"]["minutes_per_worker"] == 4 + 17
