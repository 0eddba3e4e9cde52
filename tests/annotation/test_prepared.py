"""Prepared statements must do exactly what the ORM does. The ORM is the reference."""

from datetime import timedelta

import pytest
from django.db import IntegrityError, close_old_connections, connection, transaction
from django.db.models import F
from django.forms import model_to_dict
from django.utils import timezone

from annotation.access.links import entry_path
from annotation.database.pooling import second_connection
from annotation.database.prepared import (
    create,
    insert,
    insert_like,
    prepared,
    prepared_update,
    save_fields,
)
from annotation.models import Flag, Participation, Place, Rating, Task
from annotation.quality.checks import comprehension_questions
from tests.browsing import post, see
from tests.factories import join, opened_study, rate_all

pytestmark = [pytest.mark.django_db, pytest.mark.both_databases]


def test_objects_and_their_relations_equal_the_orms(django_assert_num_queries):
    def places(token, since):
        found = Place.objects.filter(
            participation__started_at__gte=since, participation__token=token
        )
        return found.select_related("participation__study", "task__response").order_by("pk")

    def described(rows):
        return [
            [
                *map(model_to_dict, (row, row.participation, row.task)),
                row.participation.study.codes,
                row.task.response,
            ]
            for row in rows
        ]

    study, run = opened_study(), prepared(places)
    # More often than it takes PostgreSQL to settle on one plan.
    for worker in [join(study), rate_all(join(study))] * 5:
        expected = described(places(worker.token, worker.started_at))
        with django_assert_num_queries(1):
            assert described(run(worker.token, worker.started_at)) == expected
        assert len(expected) == 3
        assert run(worker.token, worker.started_at + timedelta(microseconds=1)) == []
    assert run("' OR '%s' = '%s", worker.started_at) == []


@pytest.mark.parametrize(
    "shape",
    [
        lambda rows: rows.values_list("deadline", "open_conditions", "is_paid", "median_seconds"),
        lambda rows: rows.values_list("is_paid", F("position") + 1, "pk"),
        lambda rows: rows.values_list("ended_at", flat=True),
    ],
)
def test_values_equal_the_orms(shape):
    study = opened_study()
    join(study), rate_all(join(study))

    def values(study_id):
        return shape(Participation.objects.filter(study=study_id).order_by("pk"))

    assert repr(prepared(values)(study.pk)) == repr(list(values(study.pk)))


def test_writes_reach_only_their_rows_and_fields():
    study = opened_study()
    worker, other = join(study), join(study)
    now, place = timezone.now(), worker.places.first()
    worker.questionnaire, worker.ended_at, worker.feedback = {"a": "100% “ü”"}, now, "unsaved"
    raise_target = prepared_update(target=F("target") + 5)(lambda pk: Task.objects.filter(pk=pk))

    save_fields(worker, "questionnaire", "ended_at")
    insert(Rating(place=place, answer="%s", created_at=now))

    stored = Participation.objects.values_list("questionnaire", "ended_at", "feedback")
    assert stored.get(pk=worker.pk) == ({"a": "100% “ü”"}, now, "")
    assert stored.get(pk=other.pk) == (None, None, "")
    assert Rating.objects.values_list("place", "answer", "created_at").get() == (
        place.pk,
        "%s",
        now,
    )
    assert (raise_target(place.task_id), raise_target(0)) == (1, 0)
    assert sorted(study.tasks.values_list("target", flat=True)) == [2, 2, 7]


def test_rating_takes_six_statements(browser, django_assert_num_queries):
    worker = join(opened_study())
    see(browser, worker)

    # And the two that stand for its transaction inside a test.
    with django_assert_num_queries(6 + 2):
        post(browser, worker, "rate", htmx=True, position=1, answer="safe")


def test_joining_takes_few_statements(browser, django_assert_max_num_queries):
    study = opened_study(checks=True)
    right = {f"question-{check.pk}": check.answer for check in comprehension_questions(study)}

    def join_by_link(name):
        home = browser.get(f"{entry_path(study)}?worker={name}")["Location"]
        browser.get(home)
        browser.post(f"{home}consent/", {"consent": "yes"}, headers={"HX-Request": "true"})
        browser.post(f"{home}start/", {"attempt": 1, **right}, headers={"HX-Request": "true"})

    join_by_link("first")
    # Inside a test, each of its four transactions takes two more.
    with django_assert_max_num_queries(33 + 8):
        join_by_link("second")
    assert study.participations.filter(state="rating").count() == 2


@pytest.mark.django_db(transaction=True)
def test_a_failed_statement_raises_djangos_error_and_undoes_its_transaction():
    worker = join(opened_study())
    place = worker.places.first()

    @transaction.atomic
    def rate_twice():
        insert(Rating(place=place, answer="safe"))
        insert(Rating(place=place, answer="unsafe"))

    with pytest.raises(IntegrityError):
        rate_twice()

    assert not Rating.objects.exists()
    insert(Rating(place=place, answer="safe"))
    assert Rating.objects.count() == 1


def test_more_statements_than_a_connection_keeps(monkeypatch):
    monkeypatch.setattr("annotation.database.statements.MOST_STATEMENTS", 2)
    worker = join(opened_study())

    for kinds in ("a", "bc", "def", "g"):
        insert_like(Flag(participation=worker, evidence=kinds), ["kind"], list(zip(kinds)))

    stored = worker.flags.values_list("kind", "evidence")
    assert [f"{kind} {evidence}" for kind, evidence in stored] == [
        *("a a", "b bc", "c bc", "d def", "e def", "f def", "g g")
    ]


def test_created_row_equals_the_orms():
    study = opened_study()
    made = Participation(study=study, worker="w", attributes={"a": "100% $1"})

    create(made)

    stored = study.participations.get()
    assert (model_to_dict(made), made.arrived_at) == (model_to_dict(stored), stored.arrived_at)
    assert (made.pk, made._state.adding) == (stored.pk, False)


def test_percent_signs_in_a_statement_stay():
    study = opened_study()
    run = prepared(lambda pk: Task.objects.filter(study=pk).values_list(F("target") % 2 + 7))

    assert run(study.pk) == [(7,)] * 3


@pytest.mark.django_db(transaction=True)
def test_request_after_the_server_has_hung_up_gets_a_new_connection(monkeypatch):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no server")
    monkeypatch.setitem(connection.settings_dict, "CONN_HEALTH_CHECKS", True)
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 600)
    monkeypatch.setattr("annotation.database.statements.TRUSTED_SECONDS", 600)
    connection.close()
    run = prepared(lambda pk: Task.objects.filter(pk=pk))
    run(1)
    with second_connection() as other, other.cursor() as cursor:
        own = connection.connection.info.backend_pid
        cursor.execute("SELECT pg_terminate_backend(%s, 10000)", [own])

    close_old_connections()

    assert run(1) == []
