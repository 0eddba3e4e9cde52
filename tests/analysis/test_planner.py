from collections import Counter
from contextlib import nullcontext

import pytest
from django import forms
from django.urls import reverse

from analysis.models import Plan
from analysis.planner.compute import complete_inputs, compute_plan
from analysis.planner.fitting import check_answers
from analysis.planner.inputs import INPUTS, PRESETS
from analysis.planner.methods import METHODS
from analysis.planner.plans import apply_plan, save_plan
from analysis.stats import planning
from annotation.collection.capacity import Availability, availability
from annotation.collection.progress import study_progress, workers_to_recruit
from annotation.errors import CasebenchError
from annotation.jobs import runner
from annotation.models import Job, Study, User
from annotation.studies import editing, lifecycle
from tests.analysis.studies import rated_study
from tests.factories import (
    THREE_CONDITIONS,
    counted_per_task,
    decide,
    draft_study,
    import_rows,
    join,
    opened_study,
    rate_all,
    task_rows,
)
from tests.reference_data import reference_file

pytestmark = pytest.mark.django_db

PLANNER = "/admin/planner/"
IN_STUDY = "/admin/studies/study/plan/"


def plan(command, arguments):
    return command("plan", *arguments.split(), "--json")


def recommended(page):
    return page.context["advice"].offers[0].result


def import_pilot():
    """Ten ratings a task. Context moves q0 to q9 a long way, and q10 to q19 not at all."""
    rows = [
        {
            "query_id": f"q{query}",
            "condition": arm,
            "worker": f"{arm}{worker}-{query % 2}",
            "answer": "safe" if (worker + query) % 10 < (5 if query >= 10 else safe) else "unsafe",
        }
        for query in range(20)
        for arm, safe in [("a", 9), ("b", 1)]
        for worker in range(10)
    ]
    return import_rows(rows, "pilot").study


@pytest.mark.parametrize(
    ("arguments", "count", "power"),
    [
        # tests/stats/planning/test_per_query.py works these out by hand.
        ("anova --effect-size 0.4 --conditions 5", 16, 0.8031),
        ("proportions --p1 0.65 --p2 0.25 --tests 450", 67, 0.8030),
    ],
)
def test_per_query_plans(command, arguments, count, power):
    result = plan(command, arguments)

    assert (result["ratings_per_task"], result["power"]) == (count, pytest.approx(power, abs=1e-4))


@pytest.mark.slow
def test_study_plan_from_real_raters_gives_the_power_that_they_show(command):
    command(
        "import", reference_file("dices350/ratings.csv"), "--study", "dices", "--positive", "unsafe"
    )
    design = "--difference 0.12 --queries 100 --ratings-per-task 5 --tasks-per-worker 100"

    for source in ("--pilot dices", "--preset dices"):
        result = plan(command, f"study {source} {design}")

        # Resampling the DICES raters with this effect rejects 13% of the time.
        assert result["power"] == pytest.approx(0.13, abs=0.04)
        assert (result["workers"], result["naive_power"] > 0.95) == (10, True)


def test_leaving_out_an_option_solves_for_it(command):
    design = "study --queries 80 --tasks-per-worker 20 --conditions 3"

    count = plan(command, f"{design} --difference 0.1")["ratings_per_task"]

    powers = [
        plan(command, f"{design} --difference 0.1 --ratings-per-task {n}")["power"]
        for n in (count - 1, count)
    ]
    assert powers[0] < 0.8 <= powers[1]
    assert 0.09 < plan(command, f"{design} --ratings-per-task {count}")["difference"] <= 0.1


@pytest.mark.parametrize(("comparisons", "tests"), [("baseline", 3), ("all", 6)])
def test_alpha_is_shared_among_the_planned_comparisons(command, comparisons, tests):
    result = plan(
        command, f"study --queries 80 --difference 0.1 --conditions 4 --comparisons {comparisons}"
    )

    assert result["level"] == pytest.approx(0.05 / tests)


def test_cost_adds_pay_fee_and_tax_and_warns_of_low_pay(command):
    prices = (
        "--minutes-per-task 1 --fixed-minutes 2 --hourly-pay 5 --fee 0.5 --tax 0.2 --attrition 0.2"
    )

    result = plan(
        command,
        f"cost --difference 0.1 --queries 20 --ratings-per-task 10 --tasks-per-worker 10 {prices}",
    )

    # By hand: 40 workers, so 50 recruits at 12 minutes = 1.00; the fee is 25 and its tax 5.
    assert (result["cost"]["recruits"], result["cost"]["total"]) == (50, pytest.approx(80))
    assert any("minimum" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("anova --effect-size 0 --conditions 3", "effect"),
        ("anova --effect-size 0.4 --conditions 3 --power 80", r"0\.8"),
        ("proportions --p1 0.5 --p2 0.6 --power 0.01", "alpha"),
        ("proportions --p1 1.2 --p2 0.6", "0 (and|to) 1"),
        ("budget --budget 1 --difference 0.1 --max-queries 100", "budget"),
        ("study --difference 0.1 --queries 1000000000000", "queries"),
        ("study --difference nan --queries 50", "difference"),
        ("study --queries 50", "Give --difference"),
        ("study --difference 0.1 --queries 50 --pilot absent", "no study"),
        ("kruskal --rates half,third", "Write the rates"),
        ("majority --agreement 0.7 --stop-when-settled 99", "such as 0.99"),
    ],
)
def test_absurd_request_says_what_to_change(command, arguments, message):
    with pytest.raises(CasebenchError, match=f"(?i){message}"):
        plan(command, arguments)


def test_presets_on_the_page_are_those_of_the_statistics():
    assert PRESETS.keys() == {*planning.PRESETS, "scale"}


def test_planner_starts_by_asking_and_needs_no_study(admin_client):
    page = admin_client.get(PLANNER).text

    assert "How small a change would matter to you?" in page
    assert "What does my budget buy?" in page


@pytest.mark.parametrize("method", METHODS)
def test_every_method_answers_with_a_curve_and_a_paragraph_and_survives_nonsense(
    admin_client, method
):
    inputs = {"method": method, "pilot": import_pilot().slug if method == "counts" else ""}

    def answer(**changes):
        return admin_client.get(PLANNER, inputs | changes, headers={"HX-Request": "true"})

    page = answer().text
    assert ("cb-plot" in page, "For your preregistration" in page) == (method != "pilot", True)
    # Any text is a currency or ticks a box, and on the first page a button chooses the design.
    for name in set(METHODS[method].inputs) - {
        "currency",
        "equivalence",
        "against_baseline",
        "design",
    }:
        huge = "1e300" if isinstance(INPUTS[name], forms.FloatField) else "9" * 30
        for nonsense in ("-1", huge):
            assert "advice" not in answer(**{name: nonsense}).context, name


@pytest.mark.both_databases
def test_applying_sets_targets_workers_comparisons_and_the_protocols_paragraph(admin_client):
    study = draft_study(queries=40, conditions=THREE_CONDITIONS)
    inputs = {"method": "cost", "ratings_per_task": 9, "tasks_per_worker": 10, "attrition": 0.2}
    inputs["comparisons"] = "baseline"

    page = admin_client.post(IN_STUDY, inputs | {"apply": ""}, follow=True)

    # By hand: 3 * 40 * 9 / 10 = 108 workers, and 108 / 0.8 = 135.
    assert page.redirect_chain == [(reverse("opening:review", args=["study"]), 302)]
    assert workers_to_recruit(Study.objects.get()) == 135
    lifecycle.open_study(study=study, by=None)
    assert set(study.tasks.values_list("target", flat=True)) == {9}
    assert workers_to_recruit(study) == Plan.objects.get().result["cost"]["recruits"]
    protocol = study.protocols.get().content
    assert protocol["planned_comparisons"] == [
        [name, "no-context"] for name in THREE_CONDITIONS[1:]
    ]
    assert protocol["plan"] == Plan.objects.get().result["paragraph"]


def test_only_planned_comparisons_are_adjusted(command):
    opened_study(
        queries=8, conditions=THREE_CONDITIONS, target=4, settings={"comparisons": "baseline"}
    )
    command("simulate", "study")

    *planned, other = command("analyze", "study", "--json")["comparisons"]

    smaller = min(planned, key=lambda row: row["p_value"])
    assert smaller["p_holm"] == pytest.approx(min(1, 2 * smaller["p_value"]))
    assert (other["planned"], other["p_holm"]) == (False, None)


def test_plan_with_fewer_queries_samples_each_category_in_proportion(command):
    rows = [
        row | {"category": "xy"[n // 2 < 10]} for n, row in enumerate(task_rows(30, ["a", "b"]))
    ]
    study = draft_study(rows=rows)

    plan(command, "study --difference 0.2 --queries 15 --ratings-per-task 2 --apply study")
    command("open", "study")
    command("simulate", "study")

    rated = study.queries.filter(tasks__places__isnull=False).distinct()
    assert Counter(query.category for query in rated) == {"x": 10, "y": 5}
    assert Counter(counted_per_task(study)) == {2: 30, 0: 30}


@pytest.mark.parametrize(
    ("slug", "options", "message"),
    [
        ("study", "--queries 50", "needs 50 queries"),
        ("study", "--queries 20 --conditions 3", "3 conditions"),
        ("open", "--queries 20", "not a draft"),
    ],
)
@pytest.mark.both_databases
def test_plan_that_does_not_fit_is_neither_applied_nor_stored(command, slug, options, message):
    draft_study(queries=20, conditions=["a", "b"])
    opened_study(slug="open")

    with pytest.raises(CasebenchError, match=message):
        plan(command, f"study --difference 0.2 --ratings-per-task 7 {options} --apply {slug}")

    assert (Plan.objects.count(), Study.objects.filter(ratings_per_task=7).count()) == (0, 0)


@pytest.mark.both_databases
def test_each_query_gets_its_own_count_in_all_its_conditions(command):
    import_pilot()
    study = draft_study(queries=20, conditions=["a", "b"])

    result = plan(command, "counts --pilot pilot --floor 3 --cap 30 --apply study")
    command("open", "study")

    assert set(result["unresolved"]) == {f"q{n}" for n in range(10, 20)}
    counts = {row["query"]: row["ratings_per_task"] for row in result["counts"]}
    assert counts["q0"] > counts["q10"] == 3
    assert {(task.query.key, task.target) for task in study.tasks.all()} == counts.items()


def test_setting_one_count_afterwards_replaces_the_plan(command):
    import_pilot()
    study = draft_study(queries=20, conditions=["a", "b"])
    plan(command, "counts --pilot pilot --apply study")

    editing.change_settings(study=study, changes={"ratings_per_task": 2}, by=None)
    lifecycle.open_study(study=study, by=None)

    assert (set(study.tasks.values_list("target", flat=True)), study.plan_summary) == ({2}, "")


def test_settled_tasks_stop_reopen_after_an_exclusion_and_results_say_so(command, admin_client):
    study = draft_study()
    assert (
        plan(command, "majority --agreement 0.8 --stop-when-settled 1 --apply study")[
            "ratings_per_task"
        ]
        == 7
    )
    study.checks.all().delete()
    lifecycle.open_study(study=study, by=None)

    workers = [rate_all(join(study)) for _ in range(4)]

    # By hand: 4 of 7 cannot be outvoted, and 3 can.
    assert (availability(study), study_progress(study).short) == (Availability.FULL, 0)
    result = command("analyze", "study", "--json")
    assert (result["stopped_early"], result["short_tasks"]) == (True, 0)
    assert (
        "Biased rates, exploratory tests" in admin_client.get("/admin/studies/study/results/").text
    )
    assert "biased" in command("export", "study", "labels", "--json")["rows"][0]["note"]
    assert command("export", "study", "ratings", "--json")["rows"][0]["stopped_early"]
    decide("exclude", workers[0])
    assert availability(study) == Availability.OPEN


def test_plan_is_stored_confirmed_in_a_job_and_compared(admin_client, monkeypatch):
    monkeypatch.setattr("analysis.planner.plans.TRIALS", 200)
    design = {
        "method": "study",
        "queries": 20,
        "ratings_per_task": 10,
        "tasks_per_worker": 10,
        "difference": 0.2,
    }
    admin_client.post(PLANNER, design | {"name": "Larger", "queries": 40})

    address = admin_client.post(PLANNER, design | {"save": ""}).url
    assert "Waiting to start" in admin_client.post(address, {"simulate": ""}, follow=True).text
    runner.run_job(Job.objects.get().pk)

    smaller, larger = Plan.objects.all()
    assert smaller.simulation["power"] == pytest.approx(smaller.result["power"], abs=0.1)
    assert "of 200 simulated studies" in admin_client.get(smaller.get_absolute_url()).text
    page = admin_client.get(f"{PLANNER}compare/", {"plan": [smaller.pk, larger.pk]}).text
    assert (page.count("<polyline"), "Choose A: Larger." in page) == (2, True)


@pytest.mark.both_databases
def test_plan_says_when_its_pilot_has_changed(admin_client, command):
    pilot, study = import_pilot(), draft_study(queries=20, conditions=["a", "b"])
    plan(command, "study --pilot pilot --difference 0.3 --queries 20 --save Mine")
    address = Plan.objects.get().get_absolute_url()
    assert "is out of date" not in admin_client.get(address).text

    editing.change_settings(study=pilot, changes={"positive_answer": "unsafe"}, by=None)

    assert "is out of date" in admin_client.get(address).text
    admin_client.post(address, {"apply": "", "study": "study"})
    study.refresh_from_db()
    assert "is out of date" in study.plan_summary


def test_pilot_that_counts_unsure_as_half_plans_a_study_that_does(command):
    answers = {(f"q{n}", arm): ("suu?ss" * 2)[n % 6 :][:5] for n in range(12) for arm in "ab"}
    rule = {"unsure_answer": "unsure", "unsure_rule": "half"}
    pilot = rated_study(answers, **rule)
    study = draft_study(queries=20, conditions=["a", "b"], slug="main")
    editing.change_settings(study=study, changes=rule | {"answers": pilot.answers}, by=None)

    plan(command, "study --pilot study --difference 0.3 --queries 20 --apply main")

    study.refresh_from_db()
    assert "from the pilot “study”" in study.plan_summary


@pytest.mark.parametrize(("span", "fits"), [(4, True), (6, False)])
def test_variance_from_a_wider_scale_is_refused(span, fits):
    points = [{"value": str(point), "label": str(point)} for point in range(1, 6)]
    study = Study(answer_kind="scale", answers=points)

    with nullcontext() if fits else pytest.raises(CasebenchError, match="another kind"):
        check_answers({"rate": None, "span": span}, study)


@pytest.mark.parametrize(("top", "fits"), [(5, True), (11, False)])
def test_the_preset_for_one_scale_is_not_applied_to_a_wider_one(top, fits):
    study = draft_study(queries=30, conditions=["a", "b"])
    points = [{"value": str(point), "label": str(point)} for point in range(1, top + 1)]
    changes = {"answer_kind": "scale", "answers": points, "positive_answer": ""}
    editing.change_settings(study=study, changes=changes, by=None)
    # Without a study, the preset is for a scale from 1 to 5.
    inputs = complete_inputs("study", {"preset": "scale", "difference": 0.8, "queries": 30})
    result = compute_plan("study", inputs, None)
    saved = save_plan(method="study", inputs=inputs, result=result, by=None)

    with nullcontext() if fits else pytest.raises(CasebenchError, match="another kind"):
        apply_plan(plan=saved, study=study, by=None)


def test_paragraph_gives_the_shares_as_they_were_typed(command):
    cost = "cost --difference 0.1 --queries 50 --ratings-per-task 9 --attrition 0.125"

    assert "Allowing for 12.5% attrition" in plan(command, cost)["paragraph"]


def test_other_researchers_plans_and_pilots_are_out_of_reach(client, admin_client):
    import_pilot()
    admin_client.post(PLANNER, {"method": "anova"})
    client.force_login(User.objects.create_user("ada", is_staff=True))

    assert client.get(Plan.objects.get().get_absolute_url()).status_code == 404
    assert "advice" not in client.get(PLANNER, {"method": "counts", "pilot": "pilot"}).context


def test_blinded_study_is_no_pilot_and_a_simulated_one_is_marked(admin_client, command):
    opened_study(queries=12, conditions=["a", "b"], target=6, batch=6)
    inputs = {"method": "study", "pilot": "study"}
    assert "unblind it" in admin_client.get(PLANNER, inputs).text

    command("simulate", "study")

    assert "ratings were simulated" in admin_client.get(PLANNER, inputs).text


@pytest.mark.both_databases
def test_viewer_reads_a_studys_plan_but_cannot_apply_or_delete_it(client, admin_client):
    study = draft_study()
    admin_client.post(IN_STUDY, {"method": "interval", "save": ""})
    stored = Plan.objects.get()
    viewer = User.objects.create_user("viewer", is_staff=True)
    study.viewers.add(viewer)
    client.force_login(viewer)

    assert "Delete" not in client.get(stored.get_absolute_url()).text
    for action in ("apply", "delete"):
        refused = client.post(stored.get_absolute_url(), {action: "", "study": "study"})
        assert refused.status_code == 403
    assert Plan.objects.get().applied_at is None
