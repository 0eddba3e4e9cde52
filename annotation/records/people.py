"""Treat the several participations of one person in a study as one person's.

An id proves nothing, since others may know it. So whoever brings only an id gets a participation
of their own, and never the token of an earlier one. If that id has a batch under way, the new
participation gets the tasks that are left of it. Neither can see or change the other. The person
is paid once, takes one place under the cap, and has at most one batch that counts.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol

from django.db.models import QuerySet, Subquery

from annotation.database.prepared import prepared
from annotation.models import Participation, RecruiterId, Study
from annotation.models.participations import has_batch

State = Participation.State

# A worker in one of these states can answer pages. One who has expired may still come back.
WORKING = (State.RATING, State.EXPIRED)


class Attempt(Protocol):
    """The fields that are needed to rank a participation, or a lighter record of one."""

    @property
    def pk(self) -> int: ...
    @property
    def state(self) -> str: ...
    @property
    def batch_size(self) -> int: ...


def progress_rank(attempt: Attempt) -> tuple[bool, bool, bool, int]:
    """Return a sort key. The greatest of a person's participations represents that person.

    That is the first one that they finished, or else the latest of those that got furthest.
    """
    has_finished = attempt.state == State.FINISHED
    has_pages = attempt.batch_size > 0
    has_begun = attempt.state != State.ARRIVED
    tie_break = -attempt.pk if has_finished else attempt.pk
    return has_finished, has_pages, has_begun, tie_break


def same_id_batches(participation_id: int) -> QuerySet[Participation]:
    """Find the participations that have a batch and the same recruiter's id as this one."""
    own = RecruiterId.objects.filter(participation=participation_id)
    same_id = Participation.objects.filter(
        recruiter_id__study=Subquery(own.values("study")),
        recruiter_id__key=Subquery(own.values("key")),
    )
    return same_id.filter(has_batch()).order_by("pk")


batches_with_same_id = prepared(same_id_batches)


def can_carry_on(batches: Iterable[Participation]) -> bool:
    """Whether the person who has these batches may go on in a new participation.

    They may not once they have done every page, or have stopped. Stopping before the first page
    does not count, or anybody who knew a worker's id could lock that worker out.
    """
    batches = list(batches)
    if any(each.is_past_last_page for each in genuine_batches(batches)):
        return False
    is_untouched = all(each.state == State.STOPPED and each.position == 1 for each in batches)
    return is_untouched or is_under_way(batches)


def is_under_way(batches: Iterable[Participation]) -> bool:
    return any(each.state in WORKING for each in batches)


def genuine_batches(batches: Iterable[Participation]) -> list[Participation]:
    """Leave out the continuations in which every task was skipped, as a stranger might do."""
    return [batch for batch in batches if not _only_skipped_the_rest(batch)]


def _only_skipped_the_rest(batch: Participation) -> bool:
    if not (batch.is_continuation and batch.is_past_last_page):
        return False
    return batch.places.exists() and not has_rated(batch)


def has_rated(batch: Participation) -> bool:
    return batch.places.filter(ratings__isnull=False).exists()


def other_batches(participation: Participation) -> QuerySet[Participation]:
    """Return the same person's other batches. Most people have none, which takes no query."""
    if not participation.first_worker:
        return Participation.objects.none()
    theirs = Participation.objects.filter(
        study=participation.study_id, first_worker=participation.first_worker
    )
    return theirs.exclude(pk=participation.pk).order_by("pk")


def participations_of(participation: Participation) -> list[Participation]:
    """Return all of this person's participations, even those without a batch, as erasure needs."""
    ids = participation.study.recruiter_ids.exclude(key="")
    same_id = ids.filter(key__in=ids.filter(participation=participation).values("key"))
    under_id = Participation.objects.filter(pk__in=same_id.values("participation"))
    found = {participation, *under_id, *other_batches(participation)}
    return sorted(found, key=lambda each: each.pk)


def duplicate_participation_ids(study: Study) -> list[int]:
    """Return the ids of the participations to leave out so that each person is counted once."""
    by_person: dict[str, list[Participation]] = defaultdict(list)
    for each in study.participations.exclude(first_worker=""):
        by_person[each.first_worker].append(each)
    spare = []
    for theirs in by_person.values():
        theirs.sort(key=_rank_for_counting)
        spare += [each.pk for each in theirs[:-1]]
    return spare


def _rank_for_counting(batch: Participation) -> tuple[object, ...]:
    return batch.draw is not None, batch.data == Participation.Data.COUNTS, progress_rank(batch)


def count_erasures(study: Study) -> int:
    """Count the erased participations. A job stores its result only if this has not changed."""
    return study.participations.filter(state=Participation.State.ERASED).count()
