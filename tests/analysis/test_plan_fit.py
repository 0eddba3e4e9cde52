from collections import Counter

import pytest

from analysis.models import Plan
from analysis.planner.plans import apply_plan
from analysis.stats.planning import Groups, plan_study
from annotation.collection.assignment import batch_size
from annotation.errors import CasebenchError
from annotation.records.blinding import is_blinded
from annotation.studies.editing import change_settings
from tests.analysis.test_planner import plan, recommended
from tests.api.clients import api_client
from tests.factories import THREE_CONDITIONS, draft_study, import_rows, opened_study, task_rows

pytestmark = pytest.mark.django_db

DESIGN = "study --difference 0.2 --queries 20 --ratings-per-task 7 --apply study"


def test_per_query_plan_is_corrected_over_the_studys_queries_as_the_analysis_is(command):
    study = draft_study(queries=450, conditions=["a", "b"])

    result = plan(command, "proportions --p1 0.65 --p2 0.25 --apply study")

    # The formula gives 67 with Bonferroni's correction over 450 tests, and 24 for one.
    assert result["ratings_per_task"] == 67
    assert "Fisher’s test, which the analysis runs" in result["notes"][-1]
    result = plan(command, "proportions --p1 0.65 --p2 0.25 --tests 1 --apply study")
    study.refresh_from_db()
    assert result["ratings_per_task"] == 24
    assert "holds for 1 of the study's 450 queries" in result["notes"][-1]
    assert study.plan_summary.endswith(result["notes"][-1])


def test_plan_keeps_the_analysis_settings_that_were_not_typed(command):
    study = draft_study(queries=20, conditions=THREE_CONDITIONS)
    change_settings(study=study, changes={"alpha": 0.01}, by=None)

    assert plan(command, DESIGN)["tests"] == 3

    study.refresh_from_db()
    assert (study.alpha, study.comparisons, study.tasks_per_worker) == (0.01, "all", 20)


ROWS = task_rows(20, ["a", "b"])
IN_FOUR_GROUPS = [row | {"group": f"g{n // 10}"} for n, row in enumerate(ROWS)]
TWO_RESPONSES = [row | {"response": text} for row in ROWS for text in "xy"]
FREE = "study --difference 0.2 --queries 20 --ratings-per-task 7 --save Mine"


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (TWO_RESPONSES, FREE, "would take 560"),
        (IN_FOUR_GROUPS, f"{FREE} --tasks-per-worker 10", "at most 4"),
        (IN_FOUR_GROUPS, f"{FREE} --tasks-per-worker 4", "would have .* in 4 groups. Plan again"),
        (IN_FOUR_GROUPS, f"{FREE} --tasks-per-worker 4 --groups 10", "would have"),
        ([row | {"group": "all"} for row in ROWS], FREE, "at least two groups"),
        (ROWS, "kruskal --rates 0.1,0.5,0.9 --save Mine", "3 conditions"),
    ],
)
def test_plan_for_a_study_of_another_shape_is_refused(command, rows, arguments, message):
    study = draft_study(rows=rows)
    plan(command, arguments)

    with pytest.raises(CasebenchError, match=message):
        apply_plan(plan=Plan.objects.get(), study=study, by=None)

    study.refresh_from_db()
    assert (study.ratings_per_task, study.plan_summary) == (None, "")


def test_stated_groups_are_the_same_as_the_studys_own(command, admin_client):
    study = draft_study(rows=IN_FOUR_GROUPS)
    stated = plan(command, f"{FREE} --groups 4")
    inputs = {"method": "study", "difference": 0.2, "ratings_per_task": 7}

    free = admin_client.get("/admin/planner/", inputs | {"queries": 20, "groups": 4})
    own = admin_client.get("/admin/studies/study/plan/", inputs)

    assert recommended(free).power == recommended(own).power == stated["power"]
    assert ('name="groups"' in free.text, 'name="groups"' in own.text) == (True, False)
    assert apply_plan(plan=Plan.objects.get(), study=study, by=None) == []
    assert "20 queries in 4 groups" in study.plan_summary
    assert "assumed to be a third of the difference" in study.plan_summary
    assert "assuming that a sixth of its variance lies between groups" in study.plan_summary


def test_plan_for_a_study_gives_the_workers_ratings_and_clusters_that_it_gets(command):
    rows = [
        row | {"group": "xxxxyyy"[n // 2] if n < 14 else "", "response": text}
        for n, row in enumerate(task_rows(12, ["a", "b"]))
        for text in "uv"
    ]
    study = draft_study(rows=rows)
    study.checks.all().delete()

    result = plan(command, "study --difference 0.3 --queries 12 --ratings-per-task 2 --apply study")
    command("open", "study")
    command("simulate", "study")

    groups = Groups.of([(4, 8), (3, 6)] + [(1, 2)] * 5)
    design = {"queries": 12, "ratings_per_task": 2, "tasks_per_worker": None, "groups": groups}
    assert result["power"] == plan_study(difference=0.3, **design).power
    (tested,) = command("analyze", "study", "--json")["comparisons"]
    assert tested["ratings"] == result["ratings"] == 96
    assert result["workers"] <= tested["workers"] <= 1.2 * result["workers"]


@pytest.mark.both_databases
def test_sample_of_queries_has_the_groups_that_were_planned_for(command):
    names = ["g0"] * 12 + ["g1"] * 12 + ["g2"] * 6 + [""] * 10
    rows = [row | {"group": names[n // 2]} for n, row in enumerate(task_rows(40, ["a", "b"]))]
    study = draft_study(rows=rows)

    result = plan(command, f"{DESIGN} --simulate 10")

    kept = study.queries.exclude(ratings_per_task=0).values_list("group", flat=True)
    assert Counter(kept) == {"g0": 6, "g1": 6, "g2": 3, "": 5}
    assert (result["groups"], result["simulation"]["undefined"]) == (8, 0)


@pytest.mark.both_databases
def test_condition_that_lacks_queries_has_its_own_power_in_the_protocol(command):
    rows = task_rows(20, THREE_CONDITIONS)
    study = draft_study(
        rows=rows[:30] + [r for r in rows[30:] if r["condition"] != rows[2]["condition"]]
    )

    plan(command, DESIGN)

    study.refresh_from_db()
    design = {"queries": 10, "ratings_per_task": 7, "tasks_per_worker": 10, "tests": 3}
    left = plan_study(difference=0.2, **design).power
    assert study.plan_summary.endswith(f"has 10 of 20, and has {left:.1%} power.")


@pytest.mark.parametrize("per_task", [1, 3, 5])
def test_default_batch_is_the_one_that_the_study_would_get(command, per_task):
    study = draft_study(queries=32, conditions=["a", "b"])
    change_settings(study=study, changes={"ratings_per_task": per_task}, by=None)

    result = plan(command, f"study --difference 0.2 --queries 32 --ratings-per-task {per_task}")

    assert result["tasks_per_worker"] == batch_size(study)


@pytest.mark.parametrize("method", ["study --difference 0.2 --queries 20", "counts"])
def test_blind_study_is_no_pilot_and_stays_blind(command, method):
    study = opened_study(queries=12, conditions=["a", "b"])

    with pytest.raises(CasebenchError, match="cannot be a pilot"):
        plan(command, f"{method} --pilot study")

    study.refresh_from_db()
    assert is_blinded(study)


def test_pilot_whose_answers_have_no_meaning_yet_is_refused(command):
    rows = [{"query": f"q{n % 6}", "answer": ["red", "green"][n % 5 % 2]} for n in range(30)]
    pilot = import_rows(rows, "pilot").study
    change_settings(study=pilot, changes={"positive_answer": ""}, by=None)

    with pytest.raises(CasebenchError, match="what its answers mean"):
        plan(command, "study --difference 0.2 --queries 20 --pilot pilot")


@pytest.mark.both_databases
def test_api_plans_for_a_study_that_you_can_edit():
    study = draft_study(rows=IN_FOUR_GROUPS)
    asked = {"method": "cheapest", "inputs": {"difference": 0.2}, "study": "study"}
    editor = api_client("ed", edits=[study])

    made = editor.post("/api/v1/plans/", asked).json()

    assert (made["study"], made["result"]["groups"]) == ("study", 4)
    assert editor.post(f"/api/v1/plans/{made['id']}/apply/", {"study": "study"}).status_code == 200
    assert api_client("vi", views=[study]).post("/api/v1/plans/", asked).status_code == 403
