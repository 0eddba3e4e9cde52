"""The flow of workers, the other samples of ratings, and breakdowns."""

import pytest

from analysis import stats
from analysis.report.document import methods_paragraph
from analysis.report.wording import cautions
from analysis.results import robustness
from annotation.collection import rating
from annotation.erasure.erasing import erase_participation
from annotation.models import Participation
from tests.analysis.studies import analysis_of, three_queries
from tests.factories import admit, decide, join, opened_study, rate_all, rate_next, skip_next, start

pytestmark = pytest.mark.django_db


def test_a_pair_is_tested_once_if_every_rating_counts_and_nobody_was_drawn(monkeypatch):
    calls, compare = [], stats.compare_pairs
    monkeypatch.setattr(
        stats, "compare_pairs", lambda *a, **k: calls.append(k["workers"]) or compare(*a, **k)
    )

    result = analysis_of(three_queries()).result

    [headline], [again] = result["comparisons"], result["robustness"]["all_ratings"]
    assert calls == [None, {("safe-context", "no-context"): ()}]
    assert again == {name: value for name, value in headline.items() if name != "finding"}
    assert result["robustness"]["concurrent"][0]["reason"].startswith("There is no record of draws")


def test_flow_and_other_samples_show_what_losses_did(command):
    """Arm a answers safe throughout. In b, ten who say so are lost and the rest say unsafe."""
    study = opened_study(conditions=["a", "b"], target=8)
    lost = 0
    while study.tasks.needy().exists():
        worker = join(study)
        if worker.condition.name == "a":
            rate_all(worker)
            continue
        lost += 1
        if lost > 10:
            rate_all(worker, "unsafe")
        elif lost % 2:
            decide("exclude", rate_all(worker))
        else:
            rate_next(worker)
            rating.stop(participation=worker)

    result = command("analyze", "study", "--json")

    found = result["robustness"]
    fates = ("randomised", "dropped", "excluded", "counted")
    assert [[row[name] for name in fates] for row in found["flow"]] == [[8, 0, 0, 8], [18, 5, 5, 8]]
    # SciPy: fisher_exact([[0, 8], [10, 8]])
    assert found["attrition"]["p_value"] == pytest.approx(0.009496, abs=1e-6)
    assert "Unequal attrition." in dict(cautions(study.analyses.get()))
    counted, everything = result["comparisons"][0], found["all_ratings"][0]
    assert (counted["difference"], counted["ratings"]) == (-1, 48)
    assert everything["ratings"] == 48 + 5 * 3 + 5
    assert everything["difference"] > -0.6
    # Arm a had filled before any of b's counted workers was drawn.
    (concurrent,) = found["concurrent"]
    assert (concurrent["difference"], concurrent["reason"]) == (None, "There are no ratings in b.")
    assert concurrent["workers_left_out"] >= 10


@pytest.mark.both_databases
def test_methods_account_for_every_worker_and_for_flags_that_nobody_reviewed(command):
    study = opened_study(target=2, settings={"straight_line_tasks": 3, "when_flagged": "count"})
    erased, skipper, first, second, late = (admit(study) for _ in range(5))
    erase_participation(participation=rate_all(start(erased)), by=None)
    for _ in range(start(skipper).batch_size):
        skip_next(skipper)
    for worker in (first, second, late):
        rate_all(start(worker))
    decide("count", first)

    command("analyze", "study")

    analysis = study.analyses.get()
    paragraph = methods_paragraph(analysis)
    assert "given by 2 workers" in paragraph
    assert (
        "Of 5 randomised, 0 did not finish, 1 skipped their tasks, 0 finished but were excluded, "
        "1 had their data erased, 1 rated only tasks that had enough ratings and 2 were counted. "
        "1 counted worker had a quality flag that nobody reviewed."
    ) in paragraph
    assert not analysis.is_out_of_date

    decide("count", second)

    assert analysis.is_out_of_date


def test_somebody_who_finishes_during_an_analysis_is_not_among_its_counted_workers():
    study = opened_study()
    analysed, _ = (rate_all(join(study)) for _ in range(2))

    draws = robustness.randomised_workers(study, {analysed.pk})

    assert [each.fate for each in draws] == ["counted", "active"]


def test_breakdown_hides_small_groups_and_erasure_takes_competence(command):
    asked = {"questionnaire": "pet = Which pet?\nCat\nDog\nAxolotl"}
    study = opened_study(target=23, settings=asked)
    for number, pet in enumerate(["Cat"] * 12 + ["Dog"] * 10 + ["Axolotl"]):
        worker = rate_all(join(study), "safe" if number % 3 else "unsafe")
        Participation.objects.filter(pk=worker.pk).update(questionnaire={"pet": pet})

    (breakdown,) = command("analyze", "study", "--json")["breakdowns"]

    # Dog owners are hidden too, or the one axolotl owner's answers would be the remainder.
    assert [(row["answer"], row["mean"]) for row in breakdown["means"]] == [
        ("Cat", pytest.approx(8 / 12))
    ]
    assert (breakdown["question"], breakdown["hidden"]) == ("Which pet?", 2)
    assert worker.competences.count() == 1

    erase_participation(participation=worker, by=None)

    assert not worker.competences.exists()
    assert not study.analyses.exists()
