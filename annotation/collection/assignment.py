"""Work out the size of batches, and draw a worker's condition and tasks."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from random import Random
from typing import Any, NamedTuple

from django.db.models import Exists, F, IntegerField, Max, OuterRef, QuerySet, Sum, Value
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce

from annotation.collection import spread, within
from annotation.collection.choosing import choose_across_conditions, with_leans
from annotation.collection.offers import (
    FREE_PLACES,
    Offer,
    by_arm,
    groups_among,
    meant_for,
    offers_of,
    workers_for,
)
from annotation.collection.seats import Seats
from annotation.collection.warm_up import kept_from_rating, queries_to_draw, warm_up_size
from annotation.database.prepared import prepared, save_fields
from annotation.models import Condition, Participation, Place, Protocol, Query, Study, Task
from annotation.models.settings import USUAL_BATCH
from annotation.records.first_shown import count_sides
from annotation.records.frozen import once_per_protocol
from annotation.records.quotas import Arm
from annotation.records.units import Unit, fewest_workers, unit_of
from annotation.worker_groups import Group, kinds_of_worker

# The smallest condition appears at most this often in a block of draws. In a longer block, the
# conditions could be far from their ratio for a long while.
MOST_DRAWS_OF_SMALLEST = 4
MAX_RATIO = 100
RATIO_TOLERANCE = 0.05
# The analysis gives no verdict on a condition with fewer workers than this. It has its own copy,
# `FEW_WORKERS`, since neither module may import the other. A test keeps the two equal.
FEWEST_WORKERS = 5

# A task that could go into a batch: its id, its query's id, and its free places.
TaskRow = tuple[int, int, int]
# A batch gives the state of the worker's place on each task, by its id, in the order of the pages.
Batch = dict[int, Place.State]


def draw_batch(study: Study, participation: Participation, rng: Random) -> Batch:
    """Choose a worker's tasks, and note the draw on their participation, which the caller saves.

    The caller holds the study's lock.
    """
    if study.factors or study.has_pairs or study.sorts_workers:
        batch = _draw_fitted_batch(study, participation, rng)
    elif study.design == Study.Design.WITHIN:
        batch = _choose_across_conditions(study, rng)
    else:
        participation.condition, open_conditions = _draw_condition(study, rng)
        participation.open_conditions = [condition.name for condition in open_conditions]
        groups = _query_groups(participation) if study.one_query_per_group else {}
        batch = _choose_tasks(study, participation.condition, groups, rng)
    study.draws += 1
    save_fields(study, "block", "draws")
    participation.draw = study.draws
    return batch


def _draw_fitted_batch(study: Study, participation: Participation, rng: Random) -> Batch:
    """Also suit the batch to the worker's group, and spread its levels and sides evenly."""
    size, tasks = study.tasks_per_worker, study.tasks.offered()
    assert size, "Opening sets it."
    arms, has_seat = None, True
    if study.sorts_workers:
        seats = Seats(study)
        if not (arms := seats.arms_to_draw(participation)):
            # They were let in, so they get a batch and their pay. All of it is surplus.
            has_seat, attributes = False, participation.attributes
            arms = [arm for arm, each in seats.offers.items() if meant_for(attributes, each)]
    choose = choose_across_conditions
    if study.design != Study.Design.WITHIN:
        participation.condition, among = _draw_condition(study, rng, arms)
        participation.open_conditions = [each.name for each in among if has_seat]
        tasks, choose = tasks.filter(condition=participation.condition), spread.choose_tasks
    offers = meant_for(participation.attributes, offers_of(study, tasks, FREE_PLACES))
    if study.has_pairs:
        offers = with_leans(offers, count_sides(tasks))
    chosen = choose(offers, size=size, rng=rng)
    return {
        each.task: Place.State.RESERVED if each.room and has_seat else Place.State.SURPLUS
        for each in rng.sample(chosen, len(chosen))
    }


def _choose_across_conditions(study: Study, rng: Random) -> Batch:
    size = study.tasks_per_worker
    assert size, "Opening sets it."
    rooms, candidates = {}, []
    for pk, query_id, group, condition_id, room, is_settled in _offered_tasks(study.pk):
        rooms[pk] = room
        unit = unit_of(study, query_id, group)
        candidates.append(within.Candidate(pk, unit, condition_id, 0 if is_settled else room))
    chosen = within.choose_tasks(candidates, size=size, rng=rng)
    rng.shuffle(chosen)
    return {pk: Place.State.RESERVED if rooms[pk] else Place.State.SURPLUS for pk in chosen}


@prepared
def _offered_tasks(study_id: int) -> QuerySet[Task, tuple[int, int, str, int, int, bool]]:
    tasks = Task.objects.offered().filter(study=study_id).order_by("pk")
    room = F("target") - F("taken")
    return tasks.values_list("pk", "query_id", "query__group", "condition_id", room, "is_settled")


@prepared
def _open_conditions(study_id: int) -> QuerySet[Condition]:
    needy = Task.objects.needy().filter(condition=OuterRef("pk"))
    return Condition.objects.filter(Exists(needy), study=study_id)


def _draw_condition(
    study: Study, rng: Random, allowed: Collection[Arm] | None = None
) -> tuple[Condition, list[Condition]]:
    """Return the next condition of the shuffled block, and all those that it was drawn among."""
    drawable = open_conditions = _open_conditions(study.pk)
    if allowed and set(allowed) != {condition.pk for condition in open_conditions}:
        # The block is left alone, so that it says nothing about the next worker's group.
        among = list(study.conditions.filter(pk__in=allowed))
        return rng.choices(among, [condition.ratio for condition in among])[0], among
    if not open_conditions:
        # Somebody let in as the last place went still gets a batch, all of it surplus.
        offered = Task.objects.offered().filter(condition=OuterRef("pk"))
        drawable = list(study.conditions.filter(Exists(offered)))
    choices = {condition.pk: condition for condition in drawable}
    block = [pk for pk in study.block if pk in choices]
    if not block:
        block = [pk for pk, condition in choices.items() for _ in range(condition.ratio)]
        rng.shuffle(block)
    study.block = block[1:]
    return choices[block[0]], open_conditions


def block_ratios(workers: Mapping[int, int]) -> dict[int, int]:
    """Return small whole numbers in about the proportion of the workers that each condition needs.

    The conditions then fill together. One that went on alone would get workers from a different
    time, which would be confounded with the condition.
    """
    least = min(workers.values())
    for draws in range(1, MOST_DRAWS_OF_SMALLEST + 1):
        exact = {pk: draws * needed / least for pk, needed in workers.items()}
        if all(abs(round(share) / share - 1) <= RATIO_TOLERANCE for share in exact.values()):
            break
    return {pk: min(round(share), MAX_RATIO) for pk, share in exact.items()}


def _choose_tasks(
    study: Study, condition: Condition, groups: Mapping[int, Unit], rng: Random
) -> Batch:
    """Choose the tasks with the most free places, at most one of each unit, and shuffle them."""
    size = study.tasks_per_worker
    assert size, "Opening sets it."
    tasks = _unsettled_tasks(condition.pk)
    room_by_unit: dict[Unit, int] = {}
    for _, query_id, room in tasks:
        unit = groups.get(query_id, query_id)
        room_by_unit[unit] = room_by_unit.get(unit, 0) + room
    # A unit that needs a rating from every worker still to come must be in this batch. Otherwise
    # the study would need an extra worker.
    workers = fewest_workers(room_by_unit.values(), batch=size)
    urgent = {unit for unit, room in room_by_unit.items() if room == workers > 0}
    chosen: dict[Unit, tuple[int, Place.State]] = {}
    for pk, query_id, room in _neediest_first(condition, tasks, rng):
        unit = groups.get(query_id, query_id)
        if unit in urgent or len(chosen) + len(urgent) < size:
            chosen.setdefault(unit, (pk, Place.State.RESERVED if room else Place.State.SURPLUS))
            urgent.discard(unit)
        if len(chosen) == size:
            break
    return dict(rng.sample(list(chosen.values()), len(chosen)))


@once_per_protocol
def _query_groups(protocol: Protocol) -> dict[int, Unit]:
    grouped = Query.objects.filter(study=protocol.study_id).exclude(group="")
    return dict(grouped.values_list("pk", "group"))


@prepared
def _unsettled_tasks(condition_id: int) -> QuerySet[Task, TaskRow]:
    return _rows(Task.objects.offered().filter(condition=condition_id, is_settled=False))


def _rows(tasks: QuerySet[Task]) -> QuerySet[Task, TaskRow]:
    return tasks.values_list("pk", "query_id", F("target") - F("taken"))


def _neediest_first(condition: Condition, tasks: list[TaskRow], rng: Random) -> Iterator[TaskRow]:
    """Yield tasks by their free places, with ties shuffled. Full and settled ones pad the end."""
    by_room: dict[int, list[TaskRow]] = defaultdict(list)
    for task in tasks:
        by_room[task[-1]].append(task)
    full = by_room.pop(0, [])
    for room in sorted(by_room, reverse=True):
        yield from _at_random(by_room[room], rng)
    settled = _rows(condition.tasks.offered().filter(is_settled=True))
    yield from _at_random([*full, *settled], rng)


def _at_random(tasks: list[TaskRow], rng: Random) -> Iterator[TaskRow]:
    """Shuffle lazily, since a batch takes only a small part of a large study's tasks."""
    left = sorted(tasks)
    while left:
        yield left.pop(rng.randrange(len(left)))


def tasks_for_workers(study: Study, *, warm_up: Collection[int] = ()) -> QuerySet[Task]:
    """Return the tasks that are not withheld, left out by a plan, or used up by a warm-up.

    `warm_up` has the ids of any queries that are to be in it, beside those that are chosen.
    """
    shown = study.tasks.exclude(query__category__in=study.withheld_categories)
    return shown.exclude(query__ratings_per_task=0).exclude(kept_from_rating(study, warm_up))


def planned_tasks(study: Study) -> QuerySet[Task]:
    """Return the tasks for workers as they will be once opening has drawn any warm-up."""
    return tasks_for_workers(study, warm_up=queries_to_draw(study))


def planned_targets(study: Study) -> QuerySet[Any]:
    """Return the planned tasks, each annotated with its target as `planned`."""
    usual = study.ratings_per_task or 0
    planned = Coalesce("query__ratings_per_task", usual, output_field=IntegerField())
    return planned_tasks(study).annotate(planned=planned)


def planned_by_kind(study: Study) -> list[tuple[Group, list[Offer]]]:
    """Return each kind of worker for whom tasks are planned, with those tasks."""
    offers = offers_of(study, planned_tasks(study), Value(1))
    kinds = kinds_of_worker(study.screener, groups_among(offers))
    return [(kind, theirs) for kind in kinds if (theirs := meant_for(kind, offers))]


def largest_batch(study: Study) -> int:
    """Return the most tasks that a worker can be given, whatever their condition and group."""
    sizes = []
    for _, offers in planned_by_kind(study):
        by_condition = defaultdict(list)
        for each in offers:
            by_condition[each.condition].append(each)
        size = min(map(spread.largest_batch, by_condition.values()))
        if study.design == Study.Design.WITHIN:
            size = min(size * len(by_condition), spread.largest_batch(offers))
        sizes.append(size)
    return min(sizes, default=0)


def workers_by_arm(study: Study, tasks: QuerySet[Task], ratings: Combinable) -> dict[Arm, int]:
    """Return the fewest workers in each arm who can give each of these tasks its `ratings`."""
    arms, batch = by_arm(study, offers_of(study, tasks, ratings)), batch_size(study)
    conditions = len(condition_sizes(study)) if None in arms else 1
    return {
        arm: workers_for(offers, batch=batch, conditions=conditions) for arm, offers in arms.items()
    }


def workers_for_free_places(study: Study) -> int:
    return sum(workers_by_arm(study, study.tasks.needy(), FREE_PLACES).values())


class ConditionSize(NamedTuple):
    ratings: int
    most_on_a_task: int


def condition_sizes(study: Study) -> dict[int, ConditionSize]:
    """Return the planned ratings of each condition that has tasks for workers, by its id."""
    rows = planned_targets(study).values_list("condition").annotate(Sum("planned"), Max("planned"))
    return {pk: ConditionSize(ratings, most) for pk, ratings, most in rows}


def batch_size(study: Study) -> int:
    """Return the size of the study's batches, or for a draft the size that opening would set.

    It is the same in every condition, so that work and pay are too.
    """
    if study.is_frozen and study.tasks_per_worker:
        return study.tasks_per_worker
    wanted = study.tasks_per_worker or _default_size(study)
    return min(wanted, largest_batch(study) or wanted)


def tasks_per_visit(study: Study) -> int:
    """Return how many tasks a worker is paid for: their batch and any warm-up."""
    return batch_size(study) + warm_up_size(study)


def _default_size(study: Study) -> int:
    """Return the usual size, or less if that would leave a condition with too few workers."""
    sizes = list(condition_sizes(study).values())
    step = 1
    if study.design == Study.Design.WITHIN and sizes:
        # All the conditions have the same workers, and an equal share of each batch.
        step = len(sizes)
        sizes = [ConditionSize(*map(sum, zip(*sizes, strict=True)))]
    # Nobody rates a task twice, so a target of five brings five workers whatever the batch.
    limits = [
        size.ratings // FEWEST_WORKERS for size in sizes if 0 < size.most_on_a_task < FEWEST_WORKERS
    ]
    return max(step, min(USUAL_BATCH, largest_batch(study) or USUAL_BATCH, *limits) // step * step)
