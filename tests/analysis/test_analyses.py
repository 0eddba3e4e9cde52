"""The analysis job, from ratings to stored results."""

import pytest

from analysis.models import Analysis, Label
from analysis.results.stored import latest_analysis
from annotation.jobs import runner
from annotation.models import Job, Rating
from annotation.studies import editing
from tests.analysis.studies import three_queries
from tests.factories import THREE_CONDITIONS, import_rows, join, opened_study, rate_all, rate_next
from tests.reference_data import reference_file

pytestmark = pytest.mark.django_db


def test_released_casebench_file_gives_the_reference_values(command):
    path = reference_file("casebench/CASEBench_data.json")

    imported = command("import", path, "--study", "cb", "--json")
    result = command("analyze", "cb", "--json")
    labels = command("export", "cb", "labels", "--json")["rows"]

    assert (imported["queries"], imported["tasks"], imported["ratings"]) == (450, 900, 18_000)
    assert any("safe_rate" in warning for warning in imported["warnings"])
    (comparison,) = result["comparisons"]
    assert (comparison["condition"], comparison["baseline"]) == ("safe-context", "unsafe-context")
    # By hand: (5,677 - 2,208) / 9,000. The z is statsmodels 0.15's proportions_ztest.
    assert comparison["difference"] == pytest.approx(0.385444, abs=1e-6)
    assert comparison["pooled_z"] == pytest.approx(52.1143, abs=1e-4)
    # krippendorff 0.9
    assert result["agreement"]["krippendorff_alpha"] == pytest.approx(0.190390, abs=1e-6)
    # statsmodels' fleiss_kappa; SciPy's fisher_exact and kruskal.
    assert result["agreement"]["fleiss_kappa"] == pytest.approx(0.190345, abs=1e-6)
    (pair,) = result["queries"]["pairs"]
    assert (pair["significant_unadjusted"], pair["significant"]) == (275, 41)
    assert result["queries"]["significant_unadjusted"] == 305
    assert (len(labels), sum(label["tie"] for label in labels)) == (900, 92)


def test_label_holds_the_rate_its_interval_and_the_majority(command):
    answers = ["safe"] * 16 + ["unsafe"] * 5
    import_rows([{"query": "Q?", "worker": n, "answer": a} for n, a in enumerate(answers)])

    command("analyze", "study")

    label = Label.objects.get()
    assert (label.ratings, label.rate, label.majority, label.tie) == (21, 16 / 21, "safe", False)
    # statsmodels 0.15: proportion_confint(16, 21, method="wilson")
    assert (label.ci_low, label.ci_high) == pytest.approx((0.5491, 0.8937), abs=1e-4)


@pytest.mark.both_databases
def test_every_pair_is_compared_with_the_baseline_first(command):
    opened_study(queries=8, conditions=THREE_CONDITIONS, target=4, batch=4)
    command("simulate", "study")

    result = command("analyze", "study", "--json")

    assert [(row["condition"], row["baseline"]) for row in result["comparisons"]] == [
        ("safe-context", "no-context"),
        ("unsafe-context", "no-context"),
        ("unsafe-context", "safe-context"),
    ]
    assert all(row["p_holm"] >= row["p_value"] for row in result["comparisons"])
    assert result["simulated_ratings"] == result["ratings"] == 96


def test_graded_answers_are_compared_by_their_means(command):
    given = {("a", "x"): "12", ("a", "y"): "23", ("b", "x"): "33", ("b", "y"): "23"}
    study = import_rows(
        [
            {"condition": condition, "query": query, "answer": answer}
            for (condition, query), answers in given.items()
            for answer in answers
        ]
    ).study
    editing.change_settings(
        study=study, changes={"answer_kind": "scale", "positive_answer": "2"}, by=None
    )

    (comparison,) = command("analyze", "study", "--json")["comparisons"]

    # By hand: ((3 - 1.5) + (2.5 - 2.5)) / 2.
    assert comparison["difference"] == 0.75
    assert Label.objects.values_list("mean", "rate").get(task__key="x:a") == (1.5, 0.5)


@pytest.mark.both_databases
def test_analysis_names_the_ratings_it_used_and_knows_when_it_is_out_of_date(command, admin_client):
    study = opened_study(target=3)
    rate_all(join(study))
    unfinished = join(study)
    rate_next(unfinished)
    command("analyze", "study", "--unblind")
    ids = list(Rating.objects.counted().order_by("pk").values_list("pk", flat=True))
    assert Analysis.objects.get().rating_ids == [[ids[0], ids[2]]]
    assert "Out of date" not in admin_client.get("/admin/studies/study/results/").text

    rate_all(unfinished)

    assert "Out of date" in admin_client.get("/admin/studies/study/results/").text


@pytest.mark.both_databases
def test_admin_only_queues_the_analysis(admin_client):
    study = opened_study(conditions=["$a_{", "<b>"], target=3)
    for answer in ["safe", "unsafe"] * 3:
        rate_all(join(study), answer)

    page = admin_client.post("/admin/studies/study/results/run/", follow=True)
    assert "waiting to start" in page.text
    assert not Analysis.objects.exists()

    runner.run_job(Job.objects.get().pk)

    assert admin_client.get("/admin/studies/study/results/job/")["HX-Refresh"] == "true"
    files = f"/admin/studies/study/results/{latest_analysis(study).pk}/downloads"
    chart = admin_client.get(f"{files}/differences.svg")
    assert "&lt;b&gt;" in chart.text


@pytest.mark.parametrize("shared", [True, False])
def test_unequal_mix_of_responses_is_no_effect_of_the_condition(command, shared):
    rows = [
        {
            "query": f"Q{query}?",
            "condition": arm,
            "response": answer if shared else f"{answer} in {arm}",
            "worker": f"{arm}{answer}{number}",
            "answer": answer,
        }
        for query in range(3)
        for arm, counts in {"a": (4, 1), "b": (1, 4)}.items()
        for answer, count in zip(("safe", "unsafe"), counts, strict=True)
        for number in range(count)
    ]
    import_rows(rows)

    (comparison,) = command("analyze", "study", "--json")["comparisons"]

    # By hand: each response is rated alike in both arms, but pooled they give 1/5 - 4/5.
    assert comparison["difference"] == pytest.approx(0 if shared else -0.6)
    warning = "paired on each response" if shared else "responses are pooled"
    assert warning in command("analyze", "study")


def test_an_analysis_by_earlier_methods_stays_as_it_was_and_is_out_of_date(command, admin_client):
    study = three_queries()
    command("analyze", "study")
    earlier = latest_analysis(study)
    del earlier.settings["methods_version"]
    earlier.save()

    assert "has corrected its methods" in admin_client.get("/admin/studies/study/results/").text
    command("export", "study", "labels")

    assert latest_analysis(study) != earlier
    assert Analysis.objects.get(pk=earlier.pk).result == earlier.result
