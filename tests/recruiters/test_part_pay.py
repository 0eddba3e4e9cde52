"""Work that was done in part, or in several browsers, is credited once and never lost."""

import pytest

from annotation.collection import participations, rating
from annotation.erasure.erasing import erase_participation
from annotation.errors import CasebenchError
from annotation.payments.dues import accounts_of
from annotation.recruiters.departures import stop_idle_workers
from tests.annotation.test_second_browser import begin, come
from tests.factories import decide, place_states, rate_all, rate_next, skip_next, start
from tests.recruiters.steps import finished_worker, later, pid, recruiting_study, stop_after, upload

pytestmark = pytest.mark.django_db


def test_whoever_arrived_first_and_started_later_does_not_displace_a_finished_batch():
    study = recruiting_study("open")
    stranger, ann = come(study), begin(study, pages=2)
    participations.give_consent(participation=stranger)
    start(stranger)
    rate_all(ann)

    skip_next(stranger)

    stranger.refresh_from_db()
    assert (place_states(ann), stranger.data) == ({"counted": 3}, "excluded")


@pytest.mark.both_databases
def test_the_same_tasks_in_three_windows_are_paid_once():
    study = recruiting_study("open", queries=6, batch=6)
    windows = [begin(study) for _ in range(3)]
    for window in windows * 2:
        rate_next(window)
    for window in windows:
        rating.stop(participation=window)

    # By hand: 2 of 6 pages, of a reward of 1.50.
    assert [each.owed_cents for each in accounts_of(study)] == [50]


@pytest.mark.parametrize("stops_elsewhere", [False, True])
def test_erasure_waits_for_the_part_pay_of_somebody_idle(stops_elsewhere):
    study = recruiting_study("open")
    worker = begin(study, pages=1)
    if stops_elsewhere:
        worker = stop_after(begin(study), 1)

    with later(hours=3):
        with pytest.raises(CasebenchError, match="stop them under Collect"):
            erase_participation(participation=worker, by=None)
        stop_idle_workers(study=study, by=None)
    with pytest.raises(CasebenchError, match="still owed"):
        erase_participation(participation=worker, by=None)
    decide("do_not_pay", *study.participations.all())
    erase_participation(participation=worker, by=None)

    assert not study.recruiter_ids.exists()


def test_erasure_waits_for_pay_that_waits_for_prolific():
    study = recruiting_study()
    worker = finished_worker(study, 1)
    upload(study, (1, "TIMED-OUT"))
    with pytest.raises(CasebenchError, match="or may be"):
        erase_participation(participation=worker, by=None)


@pytest.mark.both_databases
def test_the_hour_to_hand_in_runs_from_the_last_browser_that_finished():
    study = recruiting_study()
    link = f"?PROLIFIC_PID={pid(1)}"
    first, second = begin(study, link, pages=1), begin(study, link)
    rate_all(first)
    with later(minutes=50):
        # This browser shows the completion code too, so they may hand in now.
        assert rate_all(second).state == "finished"

    with later(minutes=70):
        upload(study, (1, "TIMED-OUT"))
    assert [each.owed_cents for each in accounts_of(study)] == [0]
    with later(minutes=115):
        upload(study, (1, "TIMED-OUT"), is_newest=True)
    assert [each.owed_cents for each in accounts_of(study)] == [150]
