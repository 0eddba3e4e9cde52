"""Give a worker their pages: any warm-up, and then tasks and checks.

Callers hold the study's lock, and have saved the participation's state as rating if places may be
promoted, since it decides their state.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

from django.db.models import Count, F, QuerySet
from django.utils import timezone

from annotation.collection.assignment import Batch, draw_batch
from annotation.collection.capacity import has_place_for, has_room_after_warm_up
from annotation.collection.warm_up import warm_up_tasks
from annotation.database.locking import outdate_results
from annotation.database.prepared import insert, insert_like, prepared_update, save_fields
from annotation.models import Participation, Place, Study, Task, WarmUpAnswer
from annotation.quality.checks import add_checks, checks_per_worker
from annotation.records.first_shown import choose_sides, count_sides
from annotation.records.people import genuine_batches
from annotation.records.places import refill


def begin_batch(
    study: Study, participation: Participation, earlier: Sequence[Participation], *, rng: Random
) -> None:
    """Give a new batch, or what is left of the person's `earlier` ones.

    Those lose nothing, since this may be somebody else who knows the id.
    """
    if earlier:
        first = min(earlier, key=lambda each: each.is_continuation)
        study.participations.filter(pk=first.pk).update(first_worker=first.worker)
        participation.first_worker = first.worker
        save_fields(participation, "first_worker")
    if study.design == Study.Design.WARM_UP:
        _add_warm_up(study, participation, earlier, rng)
    if not participation.warm_up_size:
        deal_tasks(study, participation, earlier, rng=rng)


def _add_warm_up(
    study: Study, participation: Participation, earlier: Sequence[Participation], rng: Random
) -> None:
    passed = WarmUpAnswer.objects.filter(
        participation__in=earlier, position__lt=F("participation__position")
    )
    # They are copied, so that whichever of a person's batches counts has the whole warm-up.
    done = {each.task_id: each for each in passed.order_by("-pk")} if earlier else {}
    for each in done.values():
        each.participation, each.position = participation, 0
    left = [task for task in warm_up_tasks(study, participation.attributes) if task.pk not in done]
    sides = _warm_up_sides(left, rng) if study.has_pairs else {}
    pages = [
        WarmUpAnswer(
            participation=participation,
            task=task,
            position=position,
            first_shown=sides.get(task.pk, ""),
        )
        for position, task in enumerate(rng.sample(left, len(left)), 1)
    ]
    insert(*done.values(), *pages)
    if pages:
        later = (study.tasks_per_worker or 0) + sum(checks_per_worker(study).values())
        participation.warm_up_size, participation.batch_size = len(pages), len(pages) + later
        save_fields(participation, "warm_up_size", "batch_size")


def _warm_up_sides(tasks: Sequence[Task], rng: Random) -> dict[int, str]:
    rows = WarmUpAnswer.objects.filter(task__in=tasks).values_list("task", "first_shown")
    counts = Counter({(task, side): pages for task, side, pages in rows.annotate(Count("pk"))})
    return choose_sides({task.pk: math.inf for task in tasks}, counts, rng)


def _sides(batch: Batch, rng: Random) -> dict[int, str]:
    reserved = [pk for pk, state in batch.items() if state == Place.State.RESERVED]
    targets = dict(Task.objects.filter(pk__in=reserved).values_list("pk", "target"))
    return choose_sides({pk: targets.get(pk, math.inf) for pk in batch}, count_sides(reserved), rng)


def deal_tasks(
    study: Study,
    participation: Participation,
    others: Sequence[Participation],
    *,
    rng: Random,
    is_late: bool = False,
    unsaved: Sequence[str] = (),
) -> None:
    """Give the tasks to rate, or stop somebody for whom none is left after the warm-up.

    `others` are the person's other batches. Somebody who `is_late` gives way to those who are not.
    The `unsaved` fields of the participation are saved with the draw.
    """
    has_room = has_room_after_warm_up if is_late else has_place_for
    if any(each.draw is not None for each in others):
        _deal_the_rest(study, participation, others, rng)
    elif study.design == Study.Design.WARM_UP and not has_room(study, participation):
        participation.state, participation.found_full = Participation.State.STOPPED, True
        participation.ended_at = timezone.now()
        save_fields(participation, "state", "found_full", "ended_at")
        outdate_results(study)
        return
    else:
        batch = draw_batch(study, participation, rng)
        sides = _sides(batch, rng) if study.has_pairs else {}
        _add_places(study, participation, batch, sides, like=list(batch), rng=rng)
        _add_reserved_to_taken(participation.pk)
    # A warm-up answer that could still be changed might come to depend on the condition.
    participation.can_go_back = False
    drawn = ("condition", "open_conditions", "draw", *unsaved)
    save_fields(participation, *drawn, "batch_size", "check_positions", "can_go_back")


def _deal_the_rest(
    study: Study, participation: Participation, others: Sequence[Participation], rng: Random
) -> None:
    """Keep the person to the tasks that they were first dealt. They get new checks."""
    drawn = [each for each in others if each.draw is not None]
    whole = max(drawn, key=lambda each: each.batch_size - each.warm_up_size)
    tasks = dict(whole.places.order_by("position").values_list("task", "first_shown"))
    # The first browser may end its warm-up last. It gets every task, as it would have anyway.
    earlier = genuine_batches(others) if participation.is_continuation else []
    theirs = Place.objects.filter(participation__in=earlier)
    done = set(theirs.filter(position__lt=F("participation__position")).values_list("task"))
    left = {pk: Place.State.SURPLUS for pk in tasks if (pk,) not in done}
    _add_places(study, participation, left, tasks, like=list(tasks), rng=rng)
    participation.condition_id = whole.condition_id
    participation.open_conditions = whole.open_conditions
    participation.draw = whole.draw
    if study.quotas:
        save_fields(participation, "condition")
    refill(study, left)


def _add_places(
    study: Study,
    participation: Participation,
    batch: Batch,
    sides: Mapping[int, str],
    *,
    like: list[int],
    rng: Random,
) -> None:
    # Tasks of one condition look alike, so one of them will do as the model for every check.
    models = like if study.design == Study.Design.WITHIN else like[:1]
    positions = add_checks(study, participation, tasks=len(batch), like=models, rng=rng)
    places = [
        (pk, position, state.value, sides.get(pk, ""))
        for position, (pk, state) in zip(positions, batch.items(), strict=True)
    ]
    names = ("task", "position", "state", "first_shown")
    insert_like(Place(participation_id=participation.pk), names, places)


@prepared_update(taken=F("taken") + 1)
def _add_reserved_to_taken(participation_id: int) -> QuerySet[Task]:
    reserved = Place.objects.filter(participation=participation_id, state=Place.State.RESERVED)
    return Task.objects.filter(pk__in=reserved.values("task"))
