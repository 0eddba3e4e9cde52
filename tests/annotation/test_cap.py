"""The cap bounds how many can be owed anything, and nobody works who cannot be paid."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import pytest
from django.db import connection

from annotation.collection import participations, rating
from annotation.collection.capacity import Availability, availability, free_overdue_places
from annotation.collection.participations import NoRoom
from annotation.errors import CasebenchError
from annotation.models import Participation, Rating, Study
from annotation.payments.dues import accounts_of
from annotation.quality import guards
from annotation.records.people import WORKING
from annotation.recruiters.recruitment import change_terms
from annotation.simulation.runs import simulate
from annotation.studies import editing, lifecycle
from annotation.studies.spending import default_cap, describe_spending_limit
from tests.browsing import post, see
from tests.factories import (
    admit,
    assert_within_targets,
    decide,
    draft_study,
    go_idle,
    join,
    opened_study,
    rate_all,
    rate_next,
    skip_next,
    start,
)
from tests.recruiters.steps import later, recruiting_study

pytestmark = pytest.mark.django_db


def capped_study(cap, **options):
    return recruiting_study("open", **{"target": 50, "settings": {"max_paid": cap}} | options)


def reloaded_study():
    return Study.objects.get()


def ids_owed_pay(study):
    return {
        account.recruiter_id
        for account in accounts_of(study)
        if account.is_to_approve or account.owed_cents
    }


@pytest.mark.parametrize("pages", [0, 1])
def test_workers_who_go_idle_and_come_back_do_not_pass_the_cap(pages):
    study, workers = capped_study(4, queries=2, batch=2), []
    with suppress(NoRoom):
        for number in range(7):
            workers.append(join(reloaded_study(), f"worker-{number}"))
            for _ in range(pages):
                rate_next(workers[-1])
            go_idle(workers[-1])

    for worker in workers:
        with suppress(NoRoom):
            rate_all(worker)

    assert (len(workers), len(ids_owed_pay(study))) == (4 if pages else 7, 4)
    assert Rating.objects.count() == 4 * 2


@pytest.mark.both_databases
def test_somebody_who_did_nothing_frees_the_cap_and_is_told_before_working(browser):
    study = capped_study(1)
    idler = join(study, "idler")
    assert reloaded_study().state == "paused"

    go_idle(idler)

    assert availability(reloaded_study()) == Availability.OPEN
    assert "resumed itself" in study.events.first().description
    join(reloaded_study(), "other")
    for page in (
        see(browser, idler),
        post(browser, idler, "rate", position=1, answer="safe").text,
        post(browser, idler, "skip", position=1).text,
    ):
        assert study.codes["paused"] in page
    assert (idler.places.filter(ratings__isnull=False).count(), reloaded_study().state) == (
        0,
        "paused",
    )

    editing.change_settings(study=study, changes={"max_paid": 2}, by=None)
    assert rate_all(idler).state == "finished"


def test_somebody_who_stops_before_any_page_frees_the_cap_after_the_idle_time():
    study = capped_study(1)
    rating.stop(participation=join(study, "ann"))

    with later(minutes=21):
        assert availability(reloaded_study()) == Availability.OPEN


def test_a_study_lifts_no_pause_but_its_own_at_the_same_cap():
    study = capped_study(2)
    first = join(study, "ann")
    lifecycle.pause_study(study=study, by=None)
    go_idle(first)
    assert availability(reloaded_study()) == Availability.PAUSED

    lifecycle.resume_study(study=study, by=None)
    join(study, "bob"), join(study, "cy")
    editing.change_settings(study=study, changes={"max_paid": 9}, by=None)
    assert availability(reloaded_study()) == Availability.PAUSED


def test_a_study_that_paused_itself_can_be_kept_paused():
    study = capped_study(1)
    idler = join(study, "ann")

    lifecycle.pause_study(study=study, by=None)
    go_idle(idler)

    assert availability(reloaded_study()) == Availability.PAUSED


def test_an_unpaid_study_gets_no_default_cap():
    study = draft_study(sandbox=False)
    editing.change_settings(study=study, changes={"ratings_per_task": 2}, by=None)
    assert "pauses itself" in describe_spending_limit(study)

    change_terms(study=study, changes={"pay_by": "unpaid"}, by=None)

    assert not describe_spending_limit(study)
    lifecycle.open_study(study=study, by=None)
    assert study.max_paid is None


def test_a_study_that_is_found_open_at_its_cap_pauses_before_anybody_consents():
    study = capped_study(5)
    join(study, "ann")
    Study.objects.update(max_paid=1)

    assert (availability(reloaded_study()), reloaded_study().state) == (
        Availability.PAUSED,
        "paused",
    )


@pytest.mark.both_databases
def test_paying_somebody_after_all_needs_room_under_the_cap():
    study = capped_study(1)
    first = rate_all(join(study, "ann"))
    decide("do_not_pay", first)
    second = rate_all(join(reloaded_study(), "bob"))
    decide("pay", second)

    with pytest.raises(CasebenchError, match="Raise the cap"):
        decide("pay", first)

    assert ids_owed_pay(study) == {"bob"}


def test_the_default_cap_lets_a_study_with_drop_outs_fill():
    study = opened_study(queries=6, target=12, batch=3)
    editing.change_settings(study=study, changes={"max_paid": default_cap(study)}, by=None)

    run = simulate(study=study, report=lambda *_: None, dropout=0.3)

    assert (run.counted, run.pause_reason) == (run.target, None)
    assert run.dropped >= 5


def act(rng, workers):
    """Do one random thing. Half of those who arrive bring an id that is known."""
    action = rng.choice(["arrive"] * 3 + ["idle"] * 3 + ["rate", "rate", "skip", "stop", "review"])
    if action == "arrive" or not workers:
        name = rng.choice([str.upper, str.lower])(f"w{rng.randrange(len(workers) + 2)}")
        worker = participations.arrive(study=reloaded_study(), recruiter_id=name, is_verified=False)
        participations.give_consent(participation=worker)
        workers.append(start(worker))
        return "carry on" if worker.first_worker else "arrive"
    worker = rng.choice(workers[-5:])
    worker.refresh_from_db()
    if action == "review":
        decide(rng.choice(["pay", "do_not_pay", "count"]), worker)
    elif worker.state not in WORKING:
        return "nothing"
    elif action == "idle":
        go_idle(worker)
        if rng.random() < 0.7:
            free_overdue_places(reloaded_study())
    elif action == "stop":
        rating.stop(participation=worker)
    else:
        (rate_next if action == "rate" else skip_next)(worker)
    return action


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]
)
@pytest.mark.both_databases
def test_the_cap_holds_and_all_work_is_paid_in_any_order_of_events(seed):
    study, rng, workers, done = capped_study(3), Random(seed), [], Counter()
    for _ in range(70):
        try:
            done[act(rng, workers)] += 1
        except CasebenchError:
            done["refused"] += 1
        assert guards.paid_participations(study) <= 3

    # Everybody comes back, and does as much as they are allowed to.
    for worker in Participation.objects.filter(state__in=WORKING):
        try:
            rate_all(worker)
        except NoRoom:
            rating.stop(participation=worker)

    worked = Participation.objects.filter(position__gt=1, is_paid=True)
    assert ids_owed_pay(study) == set(worked.values_list("recruiter_id__value", flat=True))
    assert len(ids_owed_pay(study)) <= 3
    counting = Participation.objects.filter(data="counts").values_list("recruiter_id__key")
    assert len(counting) == len(set(counting))
    assert_within_targets(study)
    assert {"arrive", "idle", "rate", "refused"} <= set(done)


@pytest.mark.django_db(transaction=True)
@pytest.mark.both_databases
def test_newcomers_and_returners_who_race_get_exactly_the_places_under_the_cap():
    study, racers = capped_study(3), []
    for number in range(5):
        racers.append(join(reloaded_study(), f"idler-{number}"))
        go_idle(racers[-1])
    racers += [admit(reloaded_study(), f"newcomer-{number}") for number in range(3)]
    together = threading.Barrier(len(racers))

    def work(worker):
        try:
            together.wait()
            with suppress(NoRoom):
                rate_all(worker if worker.batch_size else start(worker))
        finally:
            connection.close()

    with ThreadPoolExecutor(len(racers)) as pool:
        list(pool.map(work, racers))

    assert (len(ids_owed_pay(study)), Rating.objects.count()) == (3, 9)
