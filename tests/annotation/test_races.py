"""Several connections send workers into one study at the same moment."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
from django.db import IntegrityError, connection, transaction

from annotation.collection import assignment, participations, rating
from annotation.models import Rating, Study
from tests.factories import admit, assert_within_targets, counted_per_task, opened_study

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.both_databases]

RACERS = 5


@pytest.fixture(autouse=True)
def slow_assignment(monkeypatch):
    """Widen the gap between reading capacity and taking it."""
    choose_tasks = assignment._choose_tasks

    def choose_tasks_slowly(*arguments):
        chosen = choose_tasks(*arguments)
        time.sleep(0.03)
        return chosen

    monkeypatch.setattr(assignment, "_choose_tasks", choose_tasks_slowly)


def race():
    """Thirty people arrive together, each of them on two connections."""
    together = threading.Barrier(RACERS, timeout=60)

    def send_workers(racer):
        names = [f"{group % RACERS}-{n}" for group in (racer, racer + 1) for n in range(6)]
        try:
            study = Study.objects.get()
            together.wait()
            workers = [admit(study, name) for name in sorted(names)]
            together.wait()
            for worker in workers:
                participations.start_batch(participation=worker)
            for worker in workers:
                for position in range(1, worker.batch_size + 1):
                    rating.store_answer(participation=worker, position=position, answer="safe")
        finally:
            connection.close()

    with ThreadPoolExecutor(RACERS) as pool:
        list(pool.map(send_workers, range(RACERS)))


def test_thirty_arriving_together_give_exactly_twenty_one_ratings():
    study = opened_study(target=21)

    race()

    assert counted_per_task(study) == [21, 21, 21]
    assert_within_targets(study)
    assert Counter(study.participations.values_list("state", flat=True)) == {"finished": 30}
    assert sorted(study.participations.values_list("draw", flat=True)) == list(range(1, 31))
    assert Rating.objects.count() == 90


def test_of_those_who_consent_together_only_as_many_as_are_needed_warm_up():
    study = opened_study(queries=4, settings={"design": "warm-up", "warm_up_tasks": 1})
    arrivals = [participations.arrive(study=study) for _ in range(RACERS)]
    together = threading.Barrier(RACERS, timeout=60)

    def consent(worker):
        with closing(connection), suppress(participations.NoRoom):
            together.wait()
            participations.give_consent(participation=worker)

    with ThreadPoolExecutor(RACERS) as pool:
        list(pool.map(consent, arrivals))

    assert study.participations.filter(state="consented").count() == 2


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite's writers always take turns")
def test_without_the_lock_the_same_race_tries_to_overfill(monkeypatch):
    @contextmanager
    def unlocked(study_id, light=False):
        with transaction.atomic():
            yield Study.objects.get(pk=study_id)

    opened_study(target=1)
    monkeypatch.setattr(participations, "locked", unlocked)
    # Saving the draw would lock the study's row just as well.
    monkeypatch.setattr(assignment, "save_fields", lambda *arguments: None)

    with pytest.raises(IntegrityError, match="never_over_target"):
        race()
