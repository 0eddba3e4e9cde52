"""A plan, the study that it sets up, its cap and its pages give the same figures."""

from random import Random

import pandas as pd
import pytest

from analysis.models import Plan
from analysis.planner.plans import apply_plan
from analysis.report.protocol import written_settings
from analysis.stats.planning import estimate_variance, plan_study
from annotation.collection.assignment import planned_targets
from annotation.collection.progress import workers_needed
from annotation.errors import CasebenchError
from annotation.recruiters.listing import workers_still_needed
from annotation.recruiters.recruitment import change_terms, choose_recruiter, recruitment_of
from annotation.studies.cautions import opening_cautions
from annotation.studies.cloning import clone_study
from annotation.studies.editing import change_settings
from annotation.studies.lifecycle import open_study
from annotation.studies.spending import max_spend_cents
from benchmarks.budgets import try_budgets
from tests.analysis.test_planner import IN_STUDY, import_pilot, plan
from tests.api.clients import api_client
from tests.factories import (
    THREE_CONDITIONS,
    draft_study,
    import_rows,
    join,
    opened_study,
    task_rows,
)

pytestmark = pytest.mark.django_db

BUDGET = "budget --budget 800 --difference 0.1 --max-queries 30 --apply study"
SIX_TASKS = "cost --difference 0.1 --queries 30 --ratings-per-task 4 --tasks-per-worker 6"
NO_COST = "study --difference 0.1 --queries 30 --ratings-per-task 30 --tasks-per-worker 25"
RECRUIT = "/admin/studies/study/recruit/"
LEFT_PLAN = "no longer follows its plan"


@pytest.fixture
def study():
    return draft_study(queries=30, conditions=THREE_CONDITIONS, sandbox=False)


def cautions(study):
    study.refresh_from_db()
    return " ".join(opening_cautions(study))


def terms(study):
    saved = recruitment_of(study)
    return saved.minutes, saved.reward_cents, saved.currency


def test_random_budgets_are_nearly_all_spent_and_never_exceeded():
    for row in try_budgets(trials=3, seed=1):
        assert (row["is_over"], row["recruits_agree"], row["has_room"]) == (False, True, True)
        assert row["share"] >= 0.9 or not row["is_limited"]


def test_plan_and_pages_give_one_figure_within_the_budget(study, command, admin_client):
    change_terms(study=study, changes={"top_up_cents": 50}, by=None)

    result = plan(command, BUDGET)

    study.refresh_from_db()
    cost, most = result["cost"], max_spend_cents(study) / 100
    assert terms(study) == (cost["minutes_per_worker"], round(100 * cost["pay_per_worker"]), "GBP")
    # By hand: a fee of 33.3% with 20% tax on it adds 39.96%.
    assert most == pytest.approx(study.max_paid * cost["pay_per_worker"] * 1.3996, abs=0.01)
    assert cost["total"] <= most <= 800
    assert f"£{most:.2f}" in dict(result["figures"])["The most that it can spend"]
    assert "The top-up is now 0" in result["notes"][-1]
    for address in ("/admin/studies/study/open/", RECRUIT):
        page = admin_client.get(address).text
        assert f"£{most:.2f} with fees and tax" in page
        assert f"recruit {cost['recruits']} " in page
        assert LEFT_PLAN not in page


def test_plan_stored_with_part_of_a_minute_keeps_its_pay_and_its_budget(study, command):
    plan(command, BUDGET)
    stored = Plan.objects.get()
    stored.result["cost"] |= {"minutes_per_worker": 5.5, "pay_per_worker": 0.83}

    notes = apply_plan(plan=stored, study=study, by=None)

    # By hand: 800 / (0.83 * 1.3996) is 688.7, and 0.83 for 6 minutes is 8.30 an hour.
    assert (terms(study), study.max_paid) == ((6, 83, "GBP"), 688)
    assert "£8.30 an hour" in notes[0]


def test_plan_without_a_cost_keeps_the_hourly_rate_and_drops_the_earlier_cap(study, command):
    plan(command, f"{BUDGET} --max-tasks-per-worker 6")
    minutes, batch = terms(study)[0], Plan.objects.get().result["tasks_per_worker"]

    notes = plan(command, f"{NO_COST} --apply study")["notes"]

    study.refresh_from_db()
    assert (minutes, batch % 2) == (4 + batch / 2, 0)
    # By hand: 4 + 25 / 2 minutes, rounded up, at 9.00 an hour.
    assert (terms(study), study.max_paid) == ((17, 255, "GBP"), None)
    assert "at the same hourly rate" in notes[-2]
    assert "This plan has no budget" in notes[-1]
    assert LEFT_PLAN not in cautions(study)


def test_cap_that_the_researcher_chose_outlasts_a_plan_without_a_budget(study, command):
    change_settings(study=study, changes={"max_paid": 7}, by=None)

    plan(command, f"{SIX_TASKS} --apply study")

    assert "The cap of 7 is under the 67 workers to recruit" in cautions(study)


@pytest.mark.parametrize(
    ("currency", "expected"), [("$", (7, 105, "USD")), ("€", (7, None, "GBP")), ("CHF", None)]
)
def test_plan_in_another_currency_never_keeps_the_old_reward(study, command, currency, expected):
    choose_recruiter(study=study, recruiter="prolific", by=None)
    change_terms(study=study, changes={"minutes": 30, "reward_cents": 500}, by=None)

    notes = plan(command, f"{SIX_TASKS} --currency {currency} --apply study")["notes"]

    assert terms(study) == (expected or (7, None, "GBP"))
    assert any("it now has no reward" in note for note in notes) == (currency != "$")


def test_longer_batch_shows_the_real_hourly_pay_until_new_terms_are_saved(
    study, command, admin_client
):
    plan(command, f"{SIX_TASKS} --apply study")

    change_settings(study=study, changes={"tasks_per_worker": 25}, by=None)

    # By hand: 1.05 for 7 minutes, and 19 more tasks make those 16.5, rounded up.
    assert "about 17 minutes, so the reward comes to £3.70 an hour" in cautions(study)
    page = admin_client.get(RECRUIT)
    assert "which is £3.70 an hour" in page.text
    assert "suggestions until you save them" in page.text
    offered = {name: page.context["form"].initial[name] for name in ("minutes", "reward_cents")}
    assert offered == {"minutes": 17, "reward_cents": 255}
    change_terms(study=study, changes=offered, by=None)
    assert "an hour" not in cautions(study)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: import_rows(task_rows(60, THREE_CONDITIONS)), "may pause before it is full"),
        (lambda s: change_terms(study=s, changes={"reward_cents": 300}, by=None), "of £800.00"),
        (lambda s: change_terms(study=s, changes={"top_up_cents": 30}, by=None), "of £800.00"),
        (lambda s: change_terms(study=s, changes={"currency": "USD"}, by=None), "which is $"),
        (lambda s: change_settings(study=s, changes={"max_paid": 5000}, by=None), "of £800.00"),
    ],
    ids=["queries", "reward", "top-up", "currency", "cap"],
)
def test_change_after_a_plan_is_reported_before_opening(study, command, change, words):
    plan(command, BUDGET)

    change(study)

    editor = api_client("ed", edits=[study])
    by_api = " ".join(editor.get("/api/v1/studies/study/").json()["warnings"])
    for text in (cautions(study), by_api, " ".join(command("open", "study", "--json")["warnings"])):
        assert LEFT_PLAN in text
        assert words in text


def test_clone_of_a_planned_sandbox_opens_within_the_budget(command):
    sandbox = draft_study(queries=30, conditions=THREE_CONDITIONS)
    plan(command, BUDGET)
    sandbox.refresh_from_db()
    assert not sandbox.queries.filter(ratings_per_task=0).exists()

    clone = clone_study(study=sandbox, title="Live", slug="live", origin="live", by=None)
    open_study(study=clone, by=None)

    assert 72_000 < max_spend_cents(clone) <= 80_000
    assert (clone.plans.get().is_followed, sandbox.plans.get().is_followed) == (True, True)


def test_with_a_count_for_each_query_the_setting_is_the_most_that_a_task_gets(command):
    import_pilot()
    study = draft_study(queries=20, conditions=["a", "b"])
    result = plan(command, "counts --pilot pilot --floor 3 --cap 30 --apply study")
    counts = {row["query"]: row["ratings_per_task"] for row in result["counts"]}
    lower = max(counts.values()) - 1

    change_settings(study=study, changes={"ratings_per_task": lower}, by=None)

    targets = dict(planned_targets(study).values_list("query__key", "planned"))
    assert targets == {key: min(count, lower) for key, count in counts.items()}
    assert f"It now takes {2 * sum(targets.values())} ratings" in cautions(study)
    open_study(study=study, by=None)
    assert written_settings(study.protocols.get())["ratings per task"] == f"3 to {lower}, by query"


@pytest.mark.both_databases
def test_plan_stays_with_its_study_and_only_the_last_is_marked_as_applied(command, admin_client):
    first, second = (draft_study(slug=slug) for slug in ("study", "second"))
    for width in (0.5, 0.4):
        plan(command, f"interval --width {width} --apply study")
    latest, earlier = first.plans.all()

    admin_client.post(latest.get_absolute_url(), {"apply": "", "study": "second"})

    assert (first.plans.count(), second.plans.get().result) == (2, latest.result)
    page = admin_client.get(IN_STUDY).text
    assert (page.count("Applied to study"), page.count("No longer followed")) == (1, 1)
    assert "no longer follows this plan" in admin_client.get(earlier.get_absolute_url()).text
    change_settings(study=first, changes={"ratings_per_task": 2}, by=None)
    assert "Applied to study" not in admin_client.get(IN_STUDY).text


@pytest.mark.both_databases
def test_queries_that_a_plan_left_out_are_named_and_can_come_back(study, command, admin_client):
    plan(command, "study --difference 0.2 --queries 20 --ratings-per-task 5 --apply study")
    study.refresh_from_db()
    left_out = set(study.queries.filter(ratings_per_task=0))

    page = admin_client.get(IN_STUDY).text
    clone = clone_study(study=study, title="Copy", slug="copy", origin="live", by=None)
    admin_client.post(IN_STUDY, {"use_all_queries": ""})

    assert {query for query in study.queries.all() if query.text in page} == left_out
    assert len(left_out) == 10
    for each in (clone, study):
        assert f"{LEFT_PLAN}. It now takes 450 ratings" in cautions(each)


def test_stored_plan_leads_back_to_its_study_and_chooses_no_other_draft(command, admin_client):
    draft_study()
    plan(command, "interval --width 0.4 --apply study")
    command("open", "study")
    other, address = draft_study(slug="other"), Plan.objects.get().get_absolute_url()

    page = admin_client.get(address).text

    assert f'href="{IN_STUDY}?method=interval' in page
    assert '<option value="">Choose a draft</option><option value="other">' in page
    assert "Choose the study" in admin_client.post(address, {"apply": "", "study": ""}).text
    assert not other.plans.exists()


def test_errors_name_an_input_as_the_page_or_the_command_does(study, command, admin_client):
    inputs = {"method": "budget", "max_queries": 1, "name": "Mine", "save": ""}

    page = admin_client.post(IN_STUDY, inputs).text

    assert "“Queries available” must be a whole number" in page
    assert 'name="name" value="Mine"' in page
    with pytest.raises(CasebenchError, match=r"^--max-queries must be"):
        plan(command, "cheapest --difference 0.1 --max-queries 1")


def test_ignoring_workers_never_lowers_the_power_on_a_scale_whose_queries_differ():
    rng = Random(0)
    rows = [
        {"query": query, "worker": worker, "value": 1 + query % 4 + (rng.random() < 0.3)}
        for query in range(40)
        for worker in range(8)
    ]
    design = {"queries": 100, "ratings_per_task": 2, "tasks_per_worker": 10}

    result = plan_study(difference=0.15, variance=estimate_variance(pd.DataFrame(rows)), **design)

    assert result.power < result.naive_power


@pytest.mark.parametrize(
    # By hand: a group of 4 with 2 ratings each takes 8 workers, and 24 ratings in threes take 8.
    ("groups", "batch", "workers"),
    [("xxxxyyyzzz  ", 3, 8), ("xxxxxyyy    ", 4, 10)],
)
def test_grouped_study_fills_with_the_workers_that_it_says(groups, batch, workers):
    rows = [
        row | {"group": name.strip()}
        for row, name in zip(task_rows(12, ["a"]), groups, strict=True)
    ]
    study = opened_study(rows=rows, target=2, batch=batch)

    assert workers_needed(study) == workers
    for left in reversed(range(workers)):
        join(study)
        assert workers_still_needed(study) == left
