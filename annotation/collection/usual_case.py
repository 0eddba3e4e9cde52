"""Tell in one statement that nothing stands in a worker's way, as is so for nearly all of them.

A no decides nothing: the caller then goes through its rules one by one, to find which applies.
"""

from datetime import datetime
from typing import Any

from django.db.models import Exists, QuerySet

from annotation.database.prepared import prepared
from annotation.models import Participation, RecruiterId, Study, Task
from annotation.quality import guards
from annotation.records.people import same_id_batches
from annotation.records.places import overdue_workers


def may_arrive(study: Study, key: str) -> bool:
    """Whether there is room, the id is new, and no other study's workers are barred."""
    return _takes_anybody(study) and bool(_room_for_id(study.pk, key))


def may_go_on(participation: Participation) -> bool:
    """Whether there is room, and they have no batch from another browser."""
    study = participation.study
    return _takes_anybody(study) and bool(_room_for_worker(study.pk, participation.pk))


def may_draw(participation: Participation, now: datetime) -> bool:
    """Like `may_go_on`, if also no idle worker's places have to be released first."""
    study = participation.study
    return _takes_anybody(study) and bool(_room_to_draw(study.pk, participation.pk, now))


def _takes_anybody(study: Study) -> bool:
    is_plain = study.design != Study.Design.WARM_UP and not study.sorts_workers
    return is_plain and study.state == Study.State.OPEN and not guards.is_at_cap(study)


def _free_place_unless(study_id: int, *obstacles: QuerySet[Any]) -> QuerySet[Task, int]:
    needy = Task.objects.needy().filter(*(~Exists(each) for each in obstacles), study=study_id)
    return needy.values_list("pk", flat=True)[:1]


@prepared
def _room_for_id(study_id: int, key: str) -> QuerySet[Task, int]:
    barred = Study.barred_studies.through.objects.filter(from_study=study_id)
    return _free_place_unless(study_id, RecruiterId.objects.filter(study=study_id, key=key), barred)


@prepared
def _room_for_worker(study_id: int, participation_id: int) -> QuerySet[Task, int]:
    return _free_place_unless(study_id, same_id_batches(participation_id))


@prepared
def _room_to_draw(study_id: int, participation_id: int, now: datetime) -> QuerySet[Task, int]:
    idle = overdue_workers(study_id, now)
    return _free_place_unless(study_id, same_id_batches(participation_id), idle)
