"""Flags, reviewers' decisions, and the rules by which a study pauses itself."""

import pytest

from annotation.collection import participations, rating, worker_questions
from annotation.collection.capacity import Availability, availability
from annotation.errors import CasebenchError
from annotation.models import Rating, Study
from annotation.studies import editing, lifecycle
from tests.factories import (
    admit,
    counted_per_task,
    decide,
    go_idle,
    join,
    opened_study,
    place_states,
    rate_all,
    rate_at_pace,
    rate_next,
    skip_next,
    start,
)

pytestmark = pytest.mark.django_db

PAGE = "/admin/studies/study/workers/"


def flags(worker):
    return set(worker.flags.values_list("kind", flat=True))


@pytest.mark.parametrize(
    ("policy", "data", "places"),
    [
        ("count", "counts", "counted"),
        ("hold", "undecided", "held"),
        ("exclude", "excluded", "released"),
    ],
)
@pytest.mark.both_databases
def test_flags_are_raised_and_handled_as_the_study_says(policy, data, places):
    study = opened_study(checks=True, settings={"straight_line_tasks": 3, "when_flagged": policy})

    worker = rate_all(join(study), fail=["gold"], tab_leaves=1)

    assert flags(worker) == {"gold", "straight-lining", "left tab"}
    assert (worker.data, worker.is_paid, place_states(worker)) == (data, True, {places: 3})


def test_by_default_flags_exclude_nobody():
    worker = rate_all(join(opened_study(checks=True, queries=15, batch=15)), fail=["gold"])

    assert (flags(worker), worker.data) == ({"gold", "straight-lining"}, "counts")


def test_leaving_the_tab_is_recorded_only_where_consent_says_so(browser):
    for slug, limit in [("watched", 5), ("unwatched", None)]:
        study = opened_study(slug=slug, settings={"tab_leaves_to_flag": limit})
        consent = browser.get(participations.arrive(study=study).get_absolute_url()).text

        worker = rate_all(join(study), tab_leaves=2)

        assert ("leave this browser tab" in consent, worker.tab_leaves) == (
            (True, 6) if limit else (False, 0)
        )


@pytest.mark.both_databases
def test_speed_is_judged_within_the_condition_and_reaches_the_first_finishers():
    study = opened_study(
        conditions=["no-context", "long"],
        target=9,
        settings={"when_flagged": "hold", "speed_percent": 33},
    )
    workers = [join(study) for _ in range(18)]
    rusher = next(worker for worker in workers if worker.condition.name == "long")

    rate_at_pace(rusher, 4)
    assert place_states(rusher) == {"counted": 3}
    for worker in workers:
        rate_at_pace(worker, 30 if worker.condition.name == "long" else 4)

    assert [worker for worker in workers if flags(worker)] == [rusher]
    assert place_states(rusher) == {"held": 3}


def test_skipping_much_is_flagged_but_never_penalised():
    worker = join(opened_study(queries=4, batch=4, settings={"when_flagged": "exclude"}))
    for _ in range(3):
        skip_next(worker)

    assert (rate_all(worker).data, flags(worker)) == ("counts", {"skips"})


def test_the_flag_for_skipping_counts_only_the_tasks_that_were_reached():
    worker = join(opened_study(queries=6, batch=6, checks=True))
    task_pages = list(worker.places.order_by("position").values_list("position", flat=True))
    while worker.position <= task_pages[3]:
        if worker.position == task_pages[0]:
            rate_next(worker)
            rating.change_answer(participation=worker, position=task_pages[0], answer="unsafe")
        else:
            skip_next(worker)

    rating.stop(participation=worker)

    assert worker.flags.get().evidence == "Skipped 3 of 4 tasks."


def test_held_places_keep_others_out_until_a_decision():
    study = opened_study(target=1, settings={"straight_line_tasks": 3, "when_flagged": "hold"})
    worker = rate_all(join(study))
    assert availability(study) == Availability.BUSY

    decide("count", worker)

    assert availability(study) == Availability.FULL


@pytest.mark.both_databases
def test_excluding_reopens_places_and_reinstating_never_overfills():
    study = opened_study(target=1)
    first = rate_all(join(study))

    decide("exclude", first, reason="Nonsense")
    assert first.places.first().reason == "excluded: Nonsense"
    second = rate_all(join(study))
    decide("count", first)
    assert (place_states(first), counted_per_task(study)) == ({"surplus": 3}, [1, 1, 1])

    decide("exclude", second)
    assert place_states(first) == {"counted": 3}
    assert Rating.objects.count() == 6
    assert list(first.decisions.values_list("outcome", flat=True)) == ["exclude", "count"]


def test_pay_and_data_are_separate_decisions():
    worker = rate_all(join(opened_study()))

    decide("do_not_pay", worker)
    assert (worker.is_paid, place_states(worker)) == (False, {"counted": 3})
    decide("pay", worker)
    decide("exclude", worker)
    assert (worker.is_paid, place_states(worker)) == (True, {"released": 3})


@pytest.mark.both_databases
def test_reviewer_can_count_what_a_stopped_worker_rated():
    worker = join(opened_study())
    rate_next(worker)
    skip_next(worker)
    rating.stop(participation=worker)

    decide("count", worker)

    assert place_states(worker) == {"counted": 1, "released": 2}


def test_bulk_decision_is_all_or_nothing():
    study = opened_study()
    finished, active = rate_all(join(study)), join(study)

    with pytest.raises(CasebenchError, match="neither finished nor stopped"):
        decide("exclude", finished, active)
    with pytest.raises(CasebenchError, match="Give the reason"):
        decide("exclude", finished, reason=" ")

    assert place_states(finished) == {"counted": 3}


@pytest.mark.both_databases
def test_review_page_shows_evidence_and_hides_condition_and_answers(admin_client):
    study = opened_study(conditions=["secret-arm"], settings={"straight_line_tasks": 3})
    worker = rate_all(join(study), "unsafe")

    for address in (PAGE, f"{PAGE}{worker.worker}/"):
        page = admin_client.get(address).text
        assert "same answer to all 3 tasks" in page
        assert "secret-arm" not in page
        assert "unsafe" not in page

    page = admin_client.post(f"{PAGE}reveal/", follow=True).text
    assert "secret-arm" in page
    assert "unsafe: 3" in page
    assert study.events.first().action == "reveal"


def test_review_page_takes_bulk_decisions(admin_client):
    study = opened_study(settings={"straight_line_tasks": 3})
    ids = [rate_all(join(study)).pk for _ in range(2)]

    page = admin_client.post(
        PAGE, {"chosen": ids, "outcome": "exclude", "reason": "Alike"}, follow=True
    )

    assert "Nobody is waiting for review" in page.text
    assert counted_per_task(study) == [0, 0, 0]
    assert (study.events.first().description, study.events.first().user.username) == (
        "Excluded the ratings of 2 workers: Alike",
        "admin",
    )


@pytest.mark.both_databases
def test_study_pauses_itself_when_exclusions_spike(admin_client):
    study = opened_study(checks=True, queries=1, settings={"pause_exclusion_percent": 15})
    for expected in ("open", "open", "paused"):
        rate_all(join(study), fail=["attention"])
        assert Study.objects.get().state == expected
    assert "3 of the last 3 workers" in admin_client.get(study.get_absolute_url()).text

    lifecycle.resume_study(study=study, by=None)
    rate_all(join(study), fail=["attention"])

    assert Study.objects.get().state == "open"


def test_study_pauses_itself_at_its_cap_and_resumes_when_there_is_money_again():
    study = opened_study(target=9, settings={"max_paid": 2})
    first, second, third = [admit(study) for _ in range(3)]
    rate_all(start(first))
    start(second)

    with pytest.raises(participations.NoRoom):
        start(third)
    with pytest.raises(CasebenchError, match="Raise it"):
        lifecycle.resume_study(study=study, by=None)
    go_idle(second)
    lifecycle.resume_study(study=study, by=None)
    start(third)
    assert Study.objects.get().state == "paused"

    editing.change_settings(study=study, changes={"max_paid": 5}, by=None)
    lifecycle.resume_study(study=study, by=None)
    assert (study.state, study.protocols.count()) == ("open", 1)


def test_live_study_opens_with_a_cap():
    # By hand: 18 are needed, 20 are to be recruited at 10% attrition, and 1.5 * 20 + 10 = 40.
    assert opened_study(target=18, sandbox=False).max_paid == 40


def test_worker_who_stops_is_flagged_like_any_other():
    worker = join(opened_study(checks=True, settings={"attention_checks": 4}))
    while worker.position < worker.batch_size:
        rate_next(worker, fail=["attention"])

    rating.stop(participation=worker)

    assert flags(worker) == {"attention"}


def test_returning_worker_can_bring_the_study_to_its_cap():
    study = opened_study(target=9, settings={"max_paid": 2})
    idler = join(study)
    go_idle(idler)
    join(study)

    rate_next(idler)

    assert Study.objects.get().state == "paused"


def test_exclusion_from_a_full_study_records_that_results_had_been_visible():
    study = opened_study(target=1)
    worker = rate_all(join(study))

    decide("exclude", worker)

    assert list(study.events.values_list("action", flat=True)[:2]) == ["review", "full"]


def test_results_go_out_of_date_with_a_questionnaire_or_a_worker_who_leaves():
    study = opened_study(checks=True)
    finished, leaving = rate_all(join(study)), join(study)
    versions = Study.objects.values_list("data_version", flat=True)
    before = versions.get()

    worker_questions.answer_questionnaire(participation=finished, answers={"gender": "Woman"})
    answered = versions.get()
    rating.stop(participation=leaving)

    assert before < answered < versions.get()
