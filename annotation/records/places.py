"""Keep every task's places within its target. Callers hold the study's lock.

One rule serves expiry, review and changes of target: a place that wants to count enters as
surplus, and `refill` promotes surplus into whatever room there is, oldest first.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime

from django.db.models import Count, F, OuterRef, QuerySet, Subquery, Window
from django.db.models.functions import Coalesce, RowNumber

from annotation.database.bulk import in_chunks
from annotation.database.locking import outdate_results
from annotation.database.prepared import prepared, prepared_update
from annotation.models import Participation, Place, Rating, Study, Task
from annotation.records.first_shown import A, B, SideCounts, count_sides, most_of_one_side
from annotation.records.quotas import QuotaCount
from annotation.records.settling import is_settled

# These are among the reasons for which a place is released.
EXPIRED = "expired"
SKIPPED = "skipped"
STOPPED = "stopped"


def release(study: Study, places: QuerySet[Place], *, reason: str) -> None:
    """Give places up. Their ratings stay, and stop counting."""
    if task_ids := set(places.values_list("task_id", flat=True)):
        places.exclude(reason=SKIPPED).update(state=Place.State.RELEASED, reason=reason)
        outdate_results(study)
        refill(study, task_ids)


def reclaim(study: Study, places: QuerySet[Place]) -> None:
    """Take released places back where there is room; the rest become surplus."""
    outdate_results(study)
    places = places.filter(state=Place.State.RELEASED).exclude(reason=SKIPPED)
    if task_ids := set(places.values_list("task_id", flat=True)):
        places.update(state=Place.State.SURPLUS, reason="")
        refill(study, task_ids)


def _places_to_move(participation_id: int, state: str) -> QuerySet[Place]:
    taking = Place.objects.filter(participation=participation_id, state__in=Place.TAKING)
    return taking.exclude(state=state)


_MOVE_TO = {state: prepared_update(state=state)(_places_to_move) for state in Place.TAKING}


def update_place_states(participation: Participation) -> None:
    """Make the places that a worker holds reserved, held or counted, as their state requires."""
    state = _state_for(participation)
    # Results change even if no place moves: they report each worker's outcome and unreviewed flags.
    outdate_results(participation.study)
    if _MOVE_TO[state](participation.pk, state):
        tasks = Task.objects.filter(places__participation=participation)
        _update_settled(participation.study, tasks)


def _state_for(participation: Participation | None) -> Place.State:
    """Return the state of this worker's places on the tasks that have room for them."""
    if participation and participation.state == Participation.State.RATING:
        return Place.State.RESERVED
    if participation and participation.data == Participation.Data.UNDECIDED:
        return Place.State.HELD
    return Place.State.COUNTED


def set_targets(study: Study, targets: Mapping[int, int]) -> None:
    """Change targets, by task id. Under a lower one, the places assigned last become surplus."""
    by_target: dict[int, list[int]] = defaultdict(list)
    for task_id, target in targets.items():
        by_target[target].append(task_id)
    for target, task_ids in by_target.items():
        for chunk in in_chunks(task_ids):
            tasks = Task.objects.filter(pk__in=chunk)
            if study.has_pairs and study.is_frozen:
                _make_excess_surplus(tasks, most_of_one_side(target), "first_shown")
            _make_excess_surplus(tasks.filter(taken__gt=target), target)
            tasks.update(target=target, taken=places_taken())
    refill(study, targets.keys())
    outdate_results(study)


def _make_excess_surplus(tasks: QuerySet[Task], target: int, *of_each: str) -> None:
    taking = Place.objects.filter(task__in=tasks, state__in=Place.TAKING)
    ranked = taking.annotate(
        rank=Window(RowNumber(), partition_by=[F("task"), *map(F, of_each)], order_by="pk")
    )
    for ids in in_chunks(list(ranked.filter(rank__gt=target).values_list("pk", flat=True))):
        Place.objects.filter(pk__in=ids).update(state=Place.State.SURPLUS)


def refill(study: Study, task_ids: Collection[int]) -> None:
    """Promote surplus into open places, in the order of assignment and never by its answer.

    A place stays surplus if it would overfill its worker's quota, or unbalance a pair's sides.
    """
    has_quotas, has_sides = (study.is_frozen and each for each in (study.quotas, study.has_pairs))
    if has_quotas:
        # A quota that has been given back may let in places on any task.
        waiting = study.tasks.filter(taken__lt=F("target"), places__state=Place.State.SURPLUS)
        task_ids = {*task_ids, *waiting.values_list("pk", flat=True)}
    for chunk in in_chunks(task_ids):
        tasks = Task.objects.filter(pk__in=chunk)
        recount(tasks)
        room = dict(tasks.values_list("pk", F("target") - F("taken")))
        with_room = [pk for pk, free in room.items() if free]
        surplus = Place.objects.filter(task__in=with_room, state=Place.State.SURPLUS)
        promoted: dict[Place.State, list[int]] = defaultdict(list)
        places = surplus.select_related("participation").order_by("pk")
        quotas = QuotaCount(study) if has_quotas and places else None
        side_room = _room_by_side(tasks) if has_sides and places else None
        for place in places:
            side = place.task_id, place.first_shown
            if not room[place.task_id] or (side_room is not None and side_room[side] <= 0):
                continue
            if quotas and place.participation and not quotas.take_in(place.participation):
                continue
            room[place.task_id] -= 1
            if side_room is not None:
                side_room[side] -= 1
            promoted[_state_for(place.participation)].append(place.pk)
        for state, place_ids in promoted.items():
            for ids in in_chunks(place_ids):
                Place.objects.filter(pk__in=ids).update(state=state)
        if promoted:
            recount(tasks)
        if Place.State.COUNTED in promoted:
            outdate_results(study)
        _update_settled(study, tasks)


def _room_by_side(tasks: QuerySet[Task]) -> SideCounts:
    targets = tasks.values_list("pk", "target")
    room = Counter({(pk, side): most_of_one_side(most) for pk, most in targets for side in (A, B)})
    room.subtract(count_sides(tasks))
    return room


def _update_settled(study: Study, tasks: QuerySet[Task]) -> None:
    """Work out from the counted ratings which tasks are settled. An exclusion can unsettle one."""
    if study.stop_when_settled is None:
        return
    counted = Rating.objects.counted().filter(place__task__in=tasks)
    votes = Counter(counted.values_list("place__task", "answer"))
    for task in tasks.only("target", "is_settled"):
        counts = [votes[task.pk, answer] for answer in study.answer_values]
        settled = 0 < sum(counts) < task.target and is_settled(
            counts, panel=task.target, threshold=study.stop_when_settled
        )
        if settled != task.is_settled:
            Task.objects.filter(pk=task.pk).update(is_settled=settled)


def recount(tasks: QuerySet[Task]) -> None:
    tasks.update(taken=places_taken())


def places_taken() -> Coalesce:
    """Return an expression that counts a task's reserved, held and counted places."""
    taking = Place.objects.filter(task=OuterRef("pk"), state__in=Place.TAKING)
    return Coalesce(Subquery(taking.values("task").annotate(n=Count("pk")).values("n")), 0)


def overdue_workers(study_id: int, now: datetime) -> QuerySet[Participation, int]:
    rating = Participation.objects.filter(study=study_id, state=Participation.State.RATING)
    return rating.filter(deadline__lte=now).values_list("pk", flat=True)


overdue = prepared(overdue_workers)


def expire_overdue(study: Study, now: datetime) -> None:
    if not (ids := overdue(study.pk, now)):
        return
    # Lock the rows, so that a rating which extends a deadline now either wins or sees the expiry.
    still_overdue = Participation.objects.filter(pk__in=ids, deadline__lte=now)
    ids = list(still_overdue.select_for_update(no_key=True).values_list("pk", flat=True))
    # They all expire at once, so that no overdue worker's surplus is promoted into a freed place.
    expired = Participation.objects.filter(pk__in=ids)
    expired.update(state=Participation.State.EXPIRED)
    release(study, Place.objects.filter(participation__in=expired), reason=EXPIRED)
