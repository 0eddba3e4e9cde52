"""What a researcher is told before a study opens."""

import pytest

from analysis.stats.comparison import FEW_WORKERS
from annotation.collection.assignment import FEWEST_WORKERS
from annotation.errors import CasebenchError
from annotation.jobs import runner
from annotation.models import Job
from annotation.studies.cautions import design_cautions
from annotation.studies.editing import change_settings
from tests.factories import counted_per_task, draft_study, opened_study, task_rows

pytestmark = pytest.mark.django_db


def test_live_draft_says_what_it_lacks_and_what_it_can_cost(admin_client, command):
    study = draft_study(queries=20, conditions=["a", "b"], sandbox=False)
    arguments = "budget --budget 200 --difference 0.1 --max-queries 20 --apply study --json"
    plan = command("plan", *arguments.split())

    page = admin_client.get("/admin/studies/study/open/").text

    study.refresh_from_db()
    each = plan["cost"]["total"] / plan["cost"]["recruits"]
    assert study.max_paid * each <= 200 < (study.max_paid + 1) * each
    assert f"It pauses itself at {study.max_paid} paid participations, which is £" in page
    assert "on this computer only" in page
    assert "An open link" in page
    assert "under the usual 80% power" in plan["notes"][0]


def test_open_sandbox_is_filled_from_its_page_and_a_live_study_is_not(admin_client):
    study = opened_study()
    opened_study(slug="live", sandbox=False)

    for slug in ("study", "live"):
        admin_client.post(f"/admin/studies/{slug}/fill/")
    runner.run_job(Job.objects.get().pk)

    assert counted_per_task(study) == [2, 2, 2]


@pytest.mark.parametrize(
    ("queries", "target", "batch"), [(20, 2, 8), (10, 3, 6), (20, 5, 20), (200, 1, 25), (2, 2, 1)]
)
def test_the_default_batch_gives_each_condition_five_workers_if_it_can(
    command, queries, target, batch
):
    draft_study(queries=queries, conditions=["a", "b"])

    opened = command("open", "study", "--ratings-per-task", target, "--json")

    assert opened["tasks_per_worker"] == batch
    assert (opened["workers"] >= 10) == (opened["warnings"] == []) == (queries * target >= 5)


def test_opening_and_the_analysis_agree_on_how_few_workers_are_too_few():
    assert FEWEST_WORKERS == FEW_WORKERS


@pytest.mark.both_databases
def test_a_researcher_who_asks_for_too_few_workers_is_told_before_opening(
    admin_client, command, monkeypatch
):
    study = draft_study(queries=20, conditions=["a", "b"], sandbox=False)
    change_settings(study=study, changes={"ratings_per_task": 2, "tasks_per_worker": 20}, by=None)
    told = "no p-value. Choose more ratings per task or at most 8 tasks per worker."

    assert told in admin_client.get("/admin/studies/study/open/").text
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda question: "")
    with pytest.raises(CasebenchError, match="still a draft"):
        command("open", "study")
    assert told in command("open", "study", "--dry-run", "--json")["warnings"][0]
    assert not study.protocols.exists()
    assert told in command("open", "study", "--json")["warnings"][0]


def test_a_live_study_whose_conditions_share_no_query_does_not_open(admin_client, command):
    rows = [row | {"condition": "ab"[n % 2]} for n, row in enumerate(task_rows(6, ["a"]))]
    draft_study(rows=rows, sandbox=False)

    assert "have no query in common" in admin_client.get("/admin/studies/study/open/").text
    with pytest.raises(CasebenchError, match="a query that two conditions share"):
        command("open", "study", "--ratings-per-task", 5)


@pytest.mark.parametrize(
    ("rows", "caution"),
    [
        (task_rows(6, ["a"]), "one condition"),
        (task_rows(1, ["a", "b"]), "only one query in common"),
        ([row | {"group": "g"} for row in task_rows(6, ["a", "b"])], "only one group of queries"),
        (task_rows(7, ["a", "b"])[:-2] + task_rows(7, ["c"])[-1:], "“c” and “a”; “c” and “b”"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_named_before_opening(rows, caution):
    assert caution in next(design_cautions(draft_study(rows=rows, sandbox=False)))
