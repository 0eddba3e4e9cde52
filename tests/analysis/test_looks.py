"""A look at the results cannot buy significance, and nothing unblinds a study unasked."""

import pytest

from analysis.models import Analysis
from analysis.report.document import methods_paragraph
from analysis.report.wording import cautions
from analysis.results.stored import latest_analysis
from annotation.errors import CasebenchError
from annotation.models import Place
from annotation.records.blinding import is_blinded, unblind
from annotation.records.log import log_event
from annotation.studies.editing import change_settings
from annotation.studies.lifecycle import close_study, open_study
from tests.factories import decide, draft_study, go_idle, join, opened_study, rate_all, rate_next

pytestmark = pytest.mark.django_db


def rate_by_condition(worker):
    """Answer safe in condition b and unsafe elsewhere, except on one query, which rotates."""
    number = worker.condition.participations.filter(draw__lt=worker.draw).count()
    for key in worker.places.order_by("position").values_list("task__query__key", flat=True):
        differs = key == f"q{number % 4}"
        rate_next(worker, "safe" if (worker.condition.name == "b") != differs else "unsafe")
    return worker


def collect(study, workers):
    return [rate_by_condition(join(study)) for _ in range(workers)]


def two_arms(target):
    """Each worker rates all four queries, so every two workers add one rating to each task."""
    return opened_study(queries=4, conditions=["a", "b"], target=target, batch=4)


def amend(study, **changes):
    change_settings(study=study, changes=changes, by=None, reason="Second thoughts")


@pytest.fixture
def analyze(command):
    return lambda *flags: command("analyze", "study", "--json", *flags)


def test_a_top_up_after_a_look_does_not_move_the_headline(analyze, admin_client, command):
    study = two_arms(5)
    idle = join(study)
    go_idle(idle)
    collect(study, 10)
    # The first to be assigned finishes last, and is surplus until the target rises.
    rate_by_condition(idle)
    before = analyze()

    amend(study, ratings_per_task=7)
    collect(study, 3)
    after = analyze()

    assert Place.objects.filter(participation=idle, state="counted").count() == 4
    for part in ("comparisons", "conditions", "queries"):
        assert after[part] == before[part]
    assert (before["follow_up"], after["early_look"]) == (None, None)
    assert (after["ratings"], after["follow_up"]["added_ratings"]) == (56, 16)
    assert after["follow_up"]["comparisons"][0]["ratings"] == 56
    page = admin_client.get("/admin/studies/study/results/").text
    assert "The tests use the 40 ratings that were planned" in page
    assert "Exploratory follow-up" in page
    assert "raised after results could be seen" in methods_paragraph(latest_analysis(study))
    rows = command("export", "study", "comparisons", "--json")["rows"]
    assert {row["sample"]: row["ratings"] for row in rows}["follow_up"] == 56


def test_changes_made_while_blind_need_no_adjustment(analyze):
    study = draft_study(queries=4, conditions=["a", "b"])
    analyze()  # Of a draft, which shows nothing.
    study.checks.all().delete()
    open_study(study=study, by=None, changes={"ratings_per_task": 5, "questionnaire": ""})
    collect(study, 4)
    amend(study, ratings_per_task=9, alpha=0.1)
    collect(study, 8)
    close_study(study=study, by=None)

    result = analyze()

    assert (result["early_look"], result["follow_up"]) == (None, None)
    assert (result["comparisons"][0]["ratings"], result["settings"]["alpha"]) == (48, 0.1)


@pytest.mark.parametrize("ending", ["close", "lower the target", "reveal and close"])
def test_stopping_after_a_look_needs_stronger_evidence(analyze, ending):
    study = two_arms(10)
    collect(study, 10)
    if ending == "reveal and close":
        log_event(study, "reveal", "Revealed.", by=None)
    else:
        assert analyze("--unblind")["early_look"]["is_collecting"]
    if ending == "lower the target":
        amend(study, ratings_per_task=5)
    else:
        close_study(study=study, by=None)

    result = analyze()

    # Twice the normal tail beyond 2.2414 / sqrt(0.5) = 3.170.
    expected = {
        "share": 0.5,
        "threshold": pytest.approx(0.001525, rel=1e-3),
        "is_collecting": False,
    }
    assert result["early_look"] == expected
    (test,) = result["comparisons"]
    # By hand: the queries differ by 0.2, 0.6, 0.6 and 0.6, so t = 5 on 3 df and p = 0.015.
    assert (test["z"], test["df"]) == pytest.approx((5, 3))
    assert test["p_holm"] == test["p_value"] > 0.05
    assert test["ci_low"] < 0
    assert "ended with 50.0% of the planned" in methods_paragraph(latest_analysis(study))


def test_a_look_costs_nothing_if_the_study_fills_whatever_is_excluded_later(analyze):
    study = two_arms(6)
    unblind(study=study, by=None)
    workers = collect(study, 12)
    close_study(study=study, by=None)
    decide("exclude", workers[0])

    result = analyze()

    assert (result["early_look"], result["short_tasks"]) == (None, 4)


def test_excluding_workers_after_a_look_does_not_make_a_finding(analyze, command):
    study = two_arms(7)
    workers = collect(study, 10)
    for _ in range(4):
        contrary = join(study)
        rate_all(contrary, "safe" if contrary.condition.name == "a" else "unsafe")
    assert analyze()["comparisons"][0]["p_value"] > 0.05
    close_study(study=study, by=None)

    decide("exclude", *study.participations.exclude(pk__in=[each.pk for each in workers]))

    assert "but that is not a finding" in command("analyze", "study")
    assert "reviewed after results could be seen" in methods_paragraph(latest_analysis(study))


def test_closing_blind_outdates_an_analysis_that_assumed_a_look(analyze):
    study = two_arms(6)
    collect(study, 2)
    analyze("--unblind")

    close_study(study=study, by=None)

    assert latest_analysis(study).is_out_of_date


def test_settings_changed_after_a_look_give_only_a_follow_up(analyze):
    study = opened_study(queries=2, conditions=["a", "b", "c"], target=5, batch=2)
    collect(study, 15)
    before = analyze()

    amend(study, alpha=0.2, comparisons="baseline")
    after = analyze()

    assert (after["settings"]["alpha"], after["comparisons"]) == (0.05, before["comparisons"])
    assert after["follow_up"]["amended"] == ["comparisons", "alpha"]
    said = cautions(latest_analysis(study))["Changed after a look."]
    assert "seen: planned comparisons, significance level (alpha)." in said


@pytest.mark.both_databases
def test_a_count_for_each_query_is_kept_through_a_top_up(analyze):
    study = draft_study(queries=2, conditions=["a"])
    study.checks.all().delete()
    counts = {"ratings_per_task": 3, "query_counts": {"q0": 1, "q1": 3}, "questionnaire": ""}
    open_study(study=study, by=None, changes=counts | {"tasks_per_worker": 2})
    collect(study, 3)
    amend(study, ratings_per_task=4)
    collect(study, 1)

    result = analyze()

    assert (result["conditions"][0]["ratings"], result["follow_up"]["added_ratings"]) == (4, 1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["analyze", "study"],
        ["report", "study"],
        ["export", "study", "labels"],
        ["archive", "save", "study"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_no_command_unblinds_unasked(command, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = two_arms(2)

    with pytest.raises(CasebenchError, match="add --unblind"):
        command(*arguments)
    if arguments[0] != "analyze":
        (tmp_path / "file").touch()
        with pytest.raises(CasebenchError, match="Cannot"):
            command(*arguments, "--unblind", "--output", tmp_path / "file" / "inside")

    study.refresh_from_db()
    assert is_blinded(study)
    assert [path.name for path in tmp_path.iterdir()] in ([], ["file"])
    assert not Analysis.objects.exists()
