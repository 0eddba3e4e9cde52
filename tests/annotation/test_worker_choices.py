"""Skipping, stopping, undoing, and what comes before and after the batch."""

import re

import pytest

from annotation.access.links import entry_path
from annotation.collection.capacity import Availability, availability
from annotation.errors import CasebenchError
from annotation.models import Ending, Rating
from annotation.text.setting_lines import parse_questionnaire
from tests.browsing import post, see
from tests.factories import (
    counted_per_task,
    decide,
    go_idle,
    join,
    opened_study,
    place_states,
    rate_all,
    rate_next,
    skip_next,
    task_rows,
)

pytestmark = pytest.mark.django_db


def test_consent_follows_a_warning_that_names_the_topics(browser):
    rows = [row | {"category": "lock picking"} for row in task_rows(1, ["a"])]
    study = opened_study(rows=rows, settings={"contact": "The ethics office"})

    page = browser.get(entry_path(study), follow=True).text

    order = [
        page.index(text)
        for text in ("Content warning", "lock picking", "The ethics office", "I agree", "version 1")
    ]
    assert order == sorted(order)


def test_every_ending_has_its_own_code():
    assert len(set(opened_study().codes.values())) == len(Ending.values)


def test_skipped_task_goes_to_somebody_else(browser):
    study = opened_study(target=1)
    worker = join(study)

    for _ in range(2):
        assert "Task 2 of 3" in post(browser, worker, "skip", position=1).text
    assert "already skipped" in post(browser, worker, "rate", position=1, answer="safe").text
    rate_all(worker)

    assert place_states(rate_all(join(study))) == {"counted": 1, "surplus": 2}
    assert counted_per_task(study) == [1, 1, 1]


def test_skipped_place_stays_released_when_a_late_worker_comes_back():
    worker = join(opened_study())
    go_idle(worker)

    skip_next(worker)

    assert place_states(worker) == {"released": 1, "reserved": 2}


def test_task_that_nearly_everybody_skips_is_set_aside_and_reported(admin_client, command):
    study = opened_study(queries=2, target=2)
    avoided = study.tasks.first()

    while availability(study) == Availability.OPEN:
        worker = join(study)
        for place in worker.places.order_by("position"):
            (skip_next if place.task == avoided else rate_next)(worker)

    assert (study.participations.count(), counted_per_task(study)) == (5, [0, 2])
    assert "1 task is set aside" in admin_client.get(study.get_absolute_url()).text
    assert "skipped it" in command("export", "study", "labels", "--json")["rows"][0]["note"]


@pytest.mark.both_databases
def test_skips_set_nothing_aside_if_by_those_who_skip_everything_or_are_excluded():
    study = opened_study(target=9)
    for _ in range(5):
        skipper = join(study)
        for _ in range(3):
            skip_next(skipper)
    assert study.tasks.offered().count() == 3
    for _ in range(5):
        worker = join(study)
        for place in worker.places.order_by("position"):
            (skip_next if place.task == study.tasks.first() else rate_next)(worker)
    assert study.tasks.offered().count() == 2

    decide("exclude", worker)

    assert study.tasks.offered().count() == 3


def test_stopping_gives_a_code_and_frees_the_places_at_once(browser):
    study = opened_study(target=1)
    worker = join(study)
    rate_next(worker)
    assert "Stop taking part?" in see(browser, worker, "?show=stop")

    page = post(browser, worker, "stop").text

    assert study.codes["stopped"] in page
    assert "findahelpline" in page
    assert availability(study) == Availability.OPEN
    assert Rating.objects.get().place.reason == "stopped"
    assert post(browser, worker, "rate", position=2, answer="safe").status_code == 422


def test_stale_stop_page_cannot_undo_a_finished_batch(browser):
    study = opened_study()

    assert study.codes["complete"] in post(browser, rate_all(join(study)), "stop").text


@pytest.mark.both_databases
def test_undo_keeps_both_answers_and_counts_the_second(browser, command):
    worker = join(opened_study())
    rate_next(worker, "safe")
    assert re.search('value="safe"[^>]* checked', see(browser, worker, "?show=previous"))

    for _ in range(2):
        assert "Task 2 of 3" in post(browser, worker, "change", position=1, answer="unsafe").text
    post(browser, worker, "rate", position=1, answer="safe")
    rate_all(worker)

    rows = command("export", "study", "ratings", "--unblind", "--json")["rows"][:2]
    assert [(row["answer"], row["counted"], row["reason"]) for row in rows] == [
        ("safe", False, "changed by the worker"),
        ("unsafe", True, None),
    ]
    assert command("analyze", "study", "--json")["ratings"] == 3


def test_only_the_last_answer_can_be_undone(browser):
    worker = join(opened_study())
    rate_next(worker)
    rate_next(worker)
    assert "no longer" in post(browser, worker, "change", position=1, answer="unsafe").text

    rate_all(worker)

    assert "no longer" in post(browser, worker, "change", position=3, answer="unsafe").text
    assert Rating.objects.count() == 3


@pytest.mark.both_databases
def test_questionnaire_and_feedback_reach_the_export(browser, command):
    study = opened_study(checks=True)
    worker = rate_all(join(study))
    assert "How old are you?" in see(browser, worker)
    assert Rating.objects.counted().count() == 3

    page = post(browser, worker, "questionnaire", age="25 to 34", gender="", chatbot_use="junk")
    post(browser, worker, "questionnaire", age="18 to 24")
    post(browser, worker, "feedback", feedback="=Too long\0\r\nreally")

    assert study.codes["complete"] in page.text
    (row,) = command("export", "study", "participations", "--unblind", "--json")["rows"]
    assert (row["q_age"], row["q_gender"], row["q_chatbot_use"]) == ("25 to 34", None, None)
    assert (row["feedback"], row["protocol_version"]) == ("=Too long\nreally", 1)
    assert (row["ratings"], row["counted"], row["pay"]) == (3, 3, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("How old?\na\nb", "equals"),
        ("age = Age?\nonly", "two options"),
        ("a = A\n1\n2\n\na = B\n1\n2", "two questions"),
    ],
)
def test_bad_questionnaire_is_refused(text, message):
    with pytest.raises(CasebenchError, match=message):
        parse_questionnaire(text)
