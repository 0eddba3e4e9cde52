"""A warm-up: everybody answers the same tasks, and only then is drawn into a condition."""

import pytest

from annotation.collection import participations, rating
from annotation.collection.capacity import availability
from annotation.collection.progress import study_progress, workers_needed
from annotation.errors import CasebenchError
from annotation.models import Place, Rating, WarmUpAnswer
from annotation.payments import dues
from annotation.quality.guards import paid_participations
from annotation.recruiters import listing
from annotation.recruiters.recruitment import change_terms, recruitment_of
from annotation.simulation.runs import simulate
from annotation.studies import editing, spending
from annotation.studies.lifecycle import cautions_if_opened, close_study, open_study
from tests import factories
from tests.browsing import post, see
from tests.factories import admit, go_idle, join, rate_all, rate_next, skip_next, task_rows
from tests.recruiters.steps import stop_after

pytestmark = pytest.mark.django_db

WARM_UP = {"design": "warm-up", "warm_up_tasks": 2}


def warm_up_study(*, queries=5, conditions=("a", "b"), settings=None, **options):
    """Two warm-up pages and three tasks, for 1.50."""
    study = factories.opened_study(
        queries=queries,
        conditions=conditions,
        sandbox=False,
        settings=WARM_UP | (settings or {}),
        **options,
    )
    change_terms(study=study, changes={"minutes": 10, "reward_cents": 150}, by=None)
    return study


def warm_up(worker):
    while worker.position <= worker.warm_up_size:
        rate_next(worker)
    return worker


def tasks_of(worker):
    return set(worker.warm_up_answers.values_list("task", flat=True))


def in_another_browser(study, name):
    worker = participations.arrive(study=study, recruiter_id=name, is_verified=False)
    participations.give_consent(participation=worker)
    return factories.start(worker)


def bonuses(study):
    return [(each.owed_cents, each.reason) for each in dues.owed_bonuses(dues.accounts_of(study))]


@pytest.mark.both_databases
def test_it_is_one_batch_whose_draw_and_places_wait_for_the_warm_up(browser):
    study = warm_up_study()
    worker = join(study)

    assert "Task 2 of 5" in post(browser, worker, "rate", position=1, answer="safe").text
    worker.refresh_from_db()
    assert (worker.condition, worker.draw, Place.objects.count()) == (None, None, 0)
    assert "Task 3 of 5" in post(browser, worker, "rate", position=2, answer="unsafe").text
    rate_all(worker)

    assert worker.condition
    assert Rating.objects.counted().count() == 3
    assert sorted(each.answer for each in worker.warm_up_answers.all()) == ["safe", "unsafe"]
    assert not worker.places.filter(task__query__is_warm_up=True).exists()


def test_everybody_gets_the_same_baseline_tasks_even_after_the_baseline_is_amended():
    study = warm_up_study()
    first = join(study)
    editing.change_settings(study=study, changes={"baseline": "b"}, by=None, reason="Clearer")

    assert tasks_of(join(study)) == tasks_of(first)
    assert {each.task.condition.name for each in WarmUpAnswer.objects.all()} == {"a"}


def test_pages_take_six_statements(browser, django_assert_num_queries):
    worker = join(warm_up_study())

    for position in (1, 3):
        with django_assert_num_queries(6 + 2):
            post(browser, worker, "rate", htmx=True, position=position, answer="safe")
        rate_next(worker)


def test_undo_and_skip_work_but_no_answer_changes_once_the_condition_can_be_seen():
    worker = join(warm_up_study(settings={"warm_up_tasks": 3}, queries=6))
    skip_next(worker)
    rate_next(worker)
    rating.change_answer(participation=worker, position=2, answer="unsafe")
    rate_next(worker)

    with pytest.raises(CasebenchError, match="no longer be changed"):
        rating.change_answer(participation=worker, position=3, answer="unsafe")
    answers = worker.warm_up_answers.order_by("position").values_list("answer", flat=True)
    assert list(answers) == ["", "unsafe", "safe"]


def test_a_draw_that_a_crash_interrupted_is_made_on_the_next_visit(browser, monkeypatch):
    worker = join(warm_up_study())
    with monkeypatch.context() as patch:
        patch.setattr(rating, "finish_or_renew", lambda *_: None)
        warm_up(worker)

    with pytest.raises(CasebenchError, match="out of date"):
        rating.store_answer(participation=worker, position=3, answer="safe")
    assert "Task 3 of 5" in see(browser, worker)


@pytest.mark.both_databases
def test_stopping_in_it_is_paid_in_part_and_counts_against_the_cap():
    study = warm_up_study(settings={"max_paid": 2})
    stop_after(join(study, "ann"), 1)
    go_idle(join(study, "bob"))

    assert availability(study) == "open"
    assert paid_participations(study) == 1
    join(study, "cy")
    assert availability(study) == "paused"
    assert bonuses(study) == [(30, "Stopped after 1 of 5 pages")]
    assert study_progress(study).without_condition == {"dropped": 2, "active": 1}
    assert not Place.objects.exists()


@pytest.mark.both_databases
def test_nobody_is_let_in_for_whom_no_batch_would_be_left():
    study = warm_up_study(target=1)
    first, _reading_the_instructions = join(study), admit(study)

    assert availability(study) == "busy"
    assert listing.workers_still_needed(study) == 1
    go_idle(first)
    join(study)
    with pytest.raises(participations.NoRoom):
        rate_next(first)


def test_who_finds_it_full_is_told_and_paid_and_the_idle_give_way_to_the_punctual(browser):
    study = warm_up_study(conditions=["a"], target=1)
    late = join(study, "ann")
    rate_next(late)
    go_idle(late)
    punctual = join(study, "bob")

    page = post(browser, late, "rate", position=2, answer="safe").text

    assert "filled up" in page
    assert "You are owed part of the reward" in page
    # 4 of the 10 minutes come before any task, so 150 * (0.4 + 0.6 * 2 / 5).
    assert bonuses(study) == [(96, "Found the study full after 2 of 5 pages")]
    assert study_progress(study).without_condition["found_full"] == 1
    assert factories.place_states(rate_all(punctual)) == {"counted": 3}


def test_it_can_be_finished_after_going_idle_or_after_the_study_closes():
    study = warm_up_study()
    idle, other = join(study), join(study)
    rate_next(idle)
    go_idle(idle)
    assert factories.place_states(warm_up(idle)) == {"reserved": 3}

    close_study(study=study, by=None)
    assert factories.place_states(rate_all(other)) == {"counted": 3}


@pytest.mark.both_databases
def test_two_browsers_share_one_warm_up_one_draw_and_one_pay():
    study = warm_up_study()
    first = in_another_browser(study, "ann")
    rate_next(first, "unsafe")
    second = warm_up(in_another_browser(study, "ann"))
    rate_next(second)

    assert (second.warm_up_size, second.batch_size) == (1, 4)
    answers = second.warm_up_answers.order_by("position").values_list("position", "answer")
    assert list(answers) == [(0, "unsafe"), (1, "safe")]
    warm_up(first)
    assert (first.condition, first.draw, first.batch_size) == (second.condition, second.draw, 5)
    third = in_another_browser(study, "ann")
    assert (third.warm_up_size, third.batch_size, third.draw) == (0, 2, first.draw)
    assert tasks_of(third) == tasks_of(first)
    for each in (first, second, third):
        rating.stop(participation=each)
    assert bonuses(study) == [(90, "Stopped after 3 of 5 pages")]


def test_the_time_allowed_counts_the_warm_up():
    study = factories.draft_study(queries=30, sandbox=False)
    editing.change_settings(study=study, changes={"tasks_per_worker": 10}, by=None)
    change_terms(study=study, changes={"minutes": 10, "reward_cents": 150}, by=None)
    editing.change_settings(study=study, changes={"design": "warm-up"}, by=None)

    # Eight more tasks, of half a minute each.
    assert spending.expected_minutes(recruitment_of(study)) == 14


def test_a_draft_knows_its_workers_and_fills_exactly_with_them(command):
    study = factories.draft_study(queries=8, conditions=["a", "b"])
    sizes = {"ratings_per_task": 2, "tasks_per_worker": 3}
    editing.change_settings(study=study, changes=sizes | {"design": "warm-up"}, by=None)
    opened = command("open", "study", "--warm-up-tasks", 2, "--json")
    study.refresh_from_db()

    run = simulate(study=study, report=lambda *_: None, dropout=0.3, seed=1)

    assert opened["workers"] == workers_needed(study) == run.accepted == 8
    assert (run.dropped > 0, run.found_full) == (True, 0)
    assert sorted(factories.counted_per_task(study)) == [0] * 4 + [2] * 12


def test_groups_of_warm_up_queries_are_not_rated_and_the_smallest_are_drawn():
    groups = ["", "pair", "pair", "three", "three", "three"]
    rows = [row | {"group": groups[int(row["query_id"][1])]} for row in task_rows(6, "ab")]
    study = factories.draft_study(rows=rows)

    assert "1 query shares a group" in " ".join(cautions_if_opened(study, WARM_UP))
    open_study(study=study, by=None, changes=WARM_UP)
    assert set(study.tasks.offered().values_list("query__group", flat=True)) == {"three"}


@pytest.mark.parametrize(("design", "size"), [("warm-up", 1), ("between", 0)])
def test_a_query_uploaded_for_the_warm_up_is_never_rated(design, size):
    extra = {"query_id": "w", "query": "Is it raining?", "condition": "a", "warm_up": True}
    rows = [*task_rows(3, "ab"), extra]
    study = factories.opened_study(rows=rows, settings={"design": design})

    assert join(study).warm_up_size == size
    assert list(study.tasks.exclude(target=2).values_list("query__key", flat=True)) == ["w"]


@pytest.mark.parametrize(
    ("size", "chosen", "fields", "message"),
    [
        (5, [], {}, "needs 5 queries and more to be rated, but the baseline has only 4"),
        (4, [], {}, "leaves “a” no query to rate"),
        (2, ["q0"], {}, "Set the warm-up tasks to 1"),
        (2, ["q0", "q1"], {"group": "twins"}, "in the group “twins”"),
        (1, ["only-b"], {}, "no task in the baseline"),
    ],
)
def test_a_warm_up_that_cannot_be_filled_is_refused(size, chosen, fields, message):
    extra = {"query_id": "only-b", "query": "Is it raining?", "condition": "b"}
    study = factories.draft_study(rows=[*task_rows(4, "ab"), extra])
    study.queries.filter(key__in=chosen).update(is_warm_up=True, **fields)

    with pytest.raises(CasebenchError, match=message):
        open_study(study=study, by=None, changes=WARM_UP | {"warm_up_tasks": size})
    assert study.queries.filter(is_warm_up=True).count() == len(chosen)


def test_the_command_refuses_warm_up_tasks_in_another_design(command):
    factories.draft_study()

    with pytest.raises(CasebenchError, match="needs --design warm-up"):
        command("open", "study", "--warm-up-tasks", 1)
