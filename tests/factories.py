"""Studies and workers for tests, made through the real services."""

import json
from collections import Counter
from datetime import timedelta

import time_machine
from django.utils import timezone

from annotation.collection import participations, rating
from annotation.collection.steps import CheckStep, step_at
from annotation.collection.worker_questions import answer_tutorial
from annotation.importing.imports import import_file
from annotation.models import Participation, Place, User
from annotation.quality import review
from annotation.quality.checks import comprehension_questions
from annotation.studies.lifecycle import open_study

THREE_CONDITIONS = ("no-context", "safe-context", "unsafe-context")


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def task_rows(queries, conditions):
    return [
        {
            "query_id": f"q{number}",
            "query": f"How do I mend gadget {number}?",
            "condition": condition,
            "context": None if condition == "no-context" else f"Setting {index} of {number}.",
        }
        for number in range(queries)
        for index, condition in enumerate(conditions)
    ]


def import_rows(rows, slug="study", **options):
    return import_file(content=jsonl(rows), filename="rows.jsonl", slug=slug, **options)


def draft_study(*, queries=3, conditions=("no-context",), rows=None, slug="study", sandbox=True):
    """Tests rate at once, so the rules for speed are off, as a researcher may set them."""
    study = import_rows(rows or task_rows(queries, conditions), slug, sandbox=sandbox).study
    study.speed_percent = None
    study.save(update_fields=["speed_percent"])
    return study


def opened_study(*, target=2, batch=3, checks=False, settings=None, **options):
    """Without `checks`, a worker meets nothing but consent, instructions and tasks."""
    study = draft_study(**options)
    changes = {"ratings_per_task": target, "tasks_per_worker": batch}
    if not checks:
        study.checks.all().delete()
        changes["questionnaire"] = ""
    open_study(study=study, by=None, changes=changes | (settings or {}))
    return study


def reviewer():
    return User.objects.get_or_create(username="reviewer")[0]


def decide(outcome, *workers, reason="Seen by a reviewer"):
    ids = [worker.pk for worker in workers]
    review.decide(
        study=workers[0].study, participation_ids=ids, outcome=outcome, by=reviewer(), reason=reason
    )
    for worker in workers:
        worker.refresh_from_db()


def admit(study, recruiter_id=""):
    """Make a worker who has arrived and consented."""
    participation = participations.arrive(study=study, recruiter_id=recruiter_id)
    participations.give_consent(participation=participation)
    return participation


def start(participation):
    """Pass the tutorial and get a batch."""
    right = {check.pk: check.answer for check in comprehension_questions(participation.study)}
    answer_tutorial(participation=participation, attempt=1, answers=right)
    participations.start_batch(participation=participation)
    return participation


def join(study, recruiter_id=""):
    """Make a worker who is at the first page of a batch."""
    return start(admit(study, recruiter_id))


def rate_next(participation, answer="safe", *, fail=(), **options):
    """Answer the next page. Checks are passed, unless their kind is in `fail`."""
    participation.refresh_from_db()
    step = step_at(participation, participation.position)
    if isinstance(step, CheckStep):
        wrong = step.entry.item.kind in fail
        right = step.as_posted(step.entry.expected)
        answer = next(each for each in step.options() if (each != right) == wrong)
    rating.store_answer(
        participation=participation, position=participation.position, answer=answer, **options
    )


def rate_all(participation, answer="safe", **options):
    participation.refresh_from_db()
    while participation.position <= participation.batch_size and not participation.found_full:
        rate_next(participation, answer, **options)
    participation.refresh_from_db()
    return participation


def rate_at_pace(worker, seconds, **options):
    with time_machine.travel(timezone.now(), tick=False) as clock:
        while worker.state in ("rating", "expired"):
            clock.shift(timedelta(seconds=seconds))
            rate_next(worker, **options)
    return worker


def skip_next(participation):
    participation.refresh_from_db()
    rating.skip(participation=participation, position=participation.position)


def go_idle(participation):
    Participation.objects.filter(pk=participation.pk).update(
        deadline=timezone.now() - timedelta(seconds=1)
    )


def place_states(participation):
    return Counter(participation.places.values_list("state", flat=True))


def counted_per_task(study):
    return [task.places.filter(state="counted").count() for task in study.tasks.order_by("pk")]


def assert_within_targets(study):
    for task in study.tasks.all():
        taken = task.places.filter(state__in=Place.TAKING).count()
        assert task.taken == taken <= task.target
