"""The results of warm-up and within-subject studies, and findings of equivalence."""

import random
from collections import defaultdict

import pytest

from analysis.report import claims, finding
from analysis.report.document import html_report, methods_paragraph
from analysis.results.stored import latest_analysis
from annotation.collection import rating
from annotation.collection.steps import step_at
from annotation.models import Query, Rating
from annotation.studies.editing import change_settings
from tests.analysis.studies import analysis_of, draw_blank_figures, three_queries
from tests.analysis.test_other_questions import QUESTIONS
from tests.factories import import_rows, join, opened_study, rate_next, skip_next, task_rows

pytestmark = pytest.mark.django_db

RESULTS = "/admin/studies/study/results/"


def finish(worker, choose):
    """Answer the rest of a batch. `choose` is given each task."""
    worker.refresh_from_db()
    while worker.position <= worker.batch_size:
        rate_next(worker, choose(step_at(worker, worker.position).task))
        worker.refresh_from_db()


def test_a_warm_up_adjusts_the_headline_and_accounts_for_everybody(admin_client):
    design = {"design": "warm-up", "warm_up_tasks": 2}
    study = opened_study(queries=6, conditions=["a", "b"], target=8, batch=4, settings=design)
    leaver = join(study)
    rate_next(leaver)
    rating.stop(participation=leaver)
    rng = random.Random(3)
    for number in range(16):
        worker, chance = join(study), rng.choice([0.05, 0.95])
        if number == 0:
            skip_next(worker)
        finish(worker, lambda task, chance=chance: "safe" if rng.random() < chance else "unsafe")

    analysis = analysis_of(study)

    findings, [test] = analysis.findings, analysis.findings.comparisons
    assert (findings.ratings, findings.tasks, findings.short_tasks) == (64, 8, 0)
    assert (findings.warm_up["workers"], findings.warm_up["missing_answers"]) == (16, 1)
    safe = Rating.objects.filter(answer="safe")
    a, b = (safe.filter(place__task__condition__name=name).count() / 32 for name in "ab")
    assert test["unadjusted_difference"] == pytest.approx(b - a)
    # Workers differ far more than anything else does, and the warm-up shows how.
    assert test["precision_gain"] > 2
    assert findings.robustness["all_ratings"][0]["se"] == pytest.approx(test["se"])
    page, methods = admin_client.get(RESULTS).text, methods_paragraph(analysis)
    assert "With and without the warm-up" in page
    assert "32 warm-up answers, 1 is missing" in page
    assert "among warmed-up workers" in methods
    assert "Of 16 randomised" in methods
    assert "1 more worker began the warm-up and got no condition: 1 stopped during it." in methods


def test_methods_claim_no_adjustment_where_the_warm_up_allowed_none():
    design = {"design": "warm-up", "warm_up_tasks": 1}
    study = opened_study(queries=5, conditions=["a", "b"], target=5, batch=4, settings=design)
    rng = random.Random(3)
    for _ in range(10):
        finish(
            join(study),
            lambda task: "safe" if task.query.is_warm_up else rng.choice(["safe", "unsafe"]),
        )

    methods = methods_paragraph(analysis_of(study))

    assert "all alike, so differences were not adjusted" in methods
    assert "analysis of covariance" not in methods


def test_imported_ratings_of_warm_up_queries_are_left_out_of_the_analysis():
    rows = [{"query": query, "answer": "yes", "warm_up": query == "a"} for query in "ab"]

    findings = analysis_of(import_rows(rows).study).findings

    assert (findings.ratings, findings.robustness["uncounted_ratings"]) == (1, 0)


def test_exported_ratings_keep_the_warm_ups_categories_and_groups(command, tmp_path):
    rows = [row | {"category": "home", "group": row["query_id"]} for row in task_rows(2, ["a"])]
    study = opened_study(rows=rows, target=1, settings={"design": "warm-up", "warm_up_tasks": 1})
    finish(join(study), lambda task: "safe")

    command("export", "study", "ratings", "--output", tmp_path / "ratings.csv")
    command("import", tmp_path / "ratings.csv", "--study", "again")

    original, again = Query.objects.filter(is_warm_up=True).values_list("key", "category", "group")
    assert again == original


def test_one_worker_in_both_conditions_does_not_make_a_within_subject_study():
    analysis = analysis_of(three_queries())
    analysis.result["comparisons"][0] |= {"workers": 30, "workers_in_both": 1}

    assert "Some workers rated more than one condition, so" in methods_paragraph(analysis)

    # The test lets strictness cancel only if every rating has an id.
    analysis.result["unnamed_ratings"] = 4
    del analysis.findings
    assert "strictness cancels" not in methods_paragraph(analysis)


def test_a_within_subject_study_has_no_arms_and_is_checked_for_order(admin_client):
    study = opened_study(
        queries=4, conditions=["a", "b"], target=12, batch=4, settings={"design": "within"}
    )
    rng = random.Random(3)
    while study.tasks.needy().exists():
        finish(join(study), lambda task: rng.choice(["safe", "unsafe", "safe"]))

    analysis = analysis_of(study)

    batches = defaultdict(list)
    fields = ("place__participation", "place__task__condition__name")
    for worker, name in Rating.objects.order_by("place__position").values_list(*fields):
        batches[worker].append(name)
    before_a_change = sum(1 + (names[0] == names[1]) for names in batches.values())
    [order], [flow] = analysis.findings.within["order"], analysis.findings.robustness["flow"]
    assert (order["first_workers"], order["first_ratings"]) == (len(batches), before_a_change)
    assert (flow["condition"], flow["randomised"]) == ("All conditions", len(batches))
    page = admin_client.get(RESULTS).text
    assert "first tasks" in page
    assert "drift through a batch" in page
    page = admin_client.get(f"{RESULTS}{analysis.pk}/finding/").text
    assert "no arms" in page
    assert "both recruited" not in page
    methods = methods_paragraph(analysis)
    assert "may contrast them" in methods
    assert "randomised to one condition" not in methods


@pytest.mark.slow
@pytest.mark.parametrize("design", ["warm-up", "within"])
def test_a_study_that_has_barely_begun_can_be_analysed_in_each_design(design, command, monkeypatch):
    draw_blank_figures(monkeypatch.setattr)
    settings = {"design": design, "margin": 0.1, "other_questions": QUESTIONS[:3]}
    if design == "warm-up":
        settings["warm_up_tasks"] = 1
    study = opened_study(queries=4, conditions=["a", "b"], settings=settings)

    for _ in range(2):
        # Printing it as JSON refuses NaN.
        [test] = command("analyze", "study", "--unblind", "--json")["comparisons"]
        assert (test["p_value"], test["finding"]) == (None, "not yet known")
        assert "Undefined. " in html_report(latest_analysis(study))
        finish(join(study), lambda task: "safe")


def test_each_of_the_four_findings_has_its_words():
    analysis = analysis_of(three_queries(margin=0.05))
    [row] = analysis.result["comparisons"]
    cases = {
        (0.01, 0.5): ("differs", "do not settle whether the difference is within the margin of ±5"),
        (0.5, 0.01): ("equivalent", "are equivalent within the margin of ±5 points"),
        (0.01, 0.01): ("both", "they differ, but by less than matters"),
        (0.5, 0.5): ("not yet known", "neither a difference (p = 0.500) nor equivalence"),
    }

    for (p_holm, equivalence_p), (name, words) in cases.items():
        row |= {"p_holm": p_holm, "equivalence_p_holm": equivalence_p}
        assert claims.finding_of(analysis, row) == name
        assert words in finding.differences(analysis).lead[0]

    # Equivalence cannot be bought by excluding workers after a look, any more than a difference.
    row |= {"p_holm": 0.5, "equivalence_p_holm": 0.01}
    analysis.result["robustness"]["flow"].append({"excluded": 1})
    analysis.result["reviewed_after_look"] = True
    del analysis.findings
    assert claims.finding_of(analysis, row) == "not yet known"
    assert "that is not a finding" in finding.differences(analysis).lead[0]


@pytest.mark.parametrize("planned", [None, 0.01])
def test_a_margin_chosen_after_a_look_does_not_move_the_headline(planned):
    study = opened_study(
        queries=4, conditions=["a", "b"], target=5, batch=4, settings={"margin": planned}
    )
    rng = random.Random(1)
    for _ in range(10):
        finish(join(study), lambda task: rng.choice(["safe", "unsafe"]))
    before = analysis_of(study).findings

    change_settings(study=study, changes={"margin": 0.95}, by=None, reason="Second thoughts")
    after = analysis_of(study).findings

    assert after.comparisons == before.comparisons
    assert after.comparisons[0]["finding"] == "not yet known"
    assert latest_analysis(study).setup.margin == planned
    assert after.follow_up["comparisons"][0]["equivalence_p_value"] < 0.05


def test_pooled_rates_stand_beside_the_observed_ones(admin_client):
    analysis = analysis_of(three_queries())

    label = analysis.labels.get(task__query__key="locks", task__condition__name="safe-context")

    assert label.pooled_ci_low < label.pooled_rate < label.rate == 1
    page = admin_client.get(f"{RESULTS}{analysis.pk}/queries/{label.task.query_id}/").text
    assert f"Pooled estimate: {label.pooled_rate:.1%}" in page
