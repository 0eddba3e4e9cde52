"""Make a new draft from a study, which may turn the original's workers away by their ids."""

from collections.abc import Iterable
from typing import Any

from django.db import models, transaction

from annotation.errors import CasebenchError
from annotation.models import Response, Study, User
from annotation.models.settings import SpendingSettings, field_names
from annotation.quality.default_checks import add_default_checks
from annotation.records import protocols
from annotation.records.log import log_event
from annotation.recruiters.recruitment import copy_recruitment
from annotation.studies.editing import run_hooks, validate_study


@transaction.atomic
def clone_study(
    *, study: Study, title: str, slug: str, origin: str, by: User | None, bar_workers: bool = False
) -> Study:
    if origin == Study.Origin.IMPORTED:
        raise CasebenchError("A clone collects its own ratings, so it is live or a sandbox.")
    names = [*protocols.SETTINGS, *field_names(SpendingSettings), "plan_summary", "goal"]
    copied = {name: getattr(study, name) for name in names}
    clone = Study(title=title, slug=slug, origin=origin, **copied)
    # The cap belongs to the original's size, which the clone may not keep.
    clone.max_paid = None
    if study.origin == Study.Origin.IMPORTED:
        # These name attributes that came with the original's ratings.
        clone.planned_groups = []
    validate_study(clone)
    clone.save()
    clone.owners.set([by] if by else [])
    if bar_workers:
        clone.barred_studies.set([study, *study.barred_studies.all()])
    _copy_tasks(study, clone)
    # One at a time, since all of them together may not fit in memory.
    for image in study.images.order_by("pk").iterator(chunk_size=1):
        _copy([image], study_id=clone.pk)
    _copy(study.checks.all(), study_id=clone.pk)
    copy_recruitment(study=study, clone=clone)
    run_hooks("copy_to_clone", study, clone)
    if study.origin == Study.Origin.IMPORTED:
        add_default_checks(clone)
    barred = " Its workers are turned away." if bar_workers else ""
    log_event(clone, "clone", f"Cloned from “{study.slug}”.{barred}", by=by)
    needs = " It turns this study's workers away, by their ids." if bar_workers else ""
    log_event(study, "clone", f"Made the clone “{clone.slug}”.{needs}", by=by)
    return clone


def _copy_tasks(study: Study, clone: Study) -> None:
    conditions = _copy(study.conditions.order_by("pk"), study_id=clone.pk)
    queries = _copy(study.queries.order_by("pk"), study_id=clone.pk)
    responses = _copy(Response.objects.filter(query__study=study).order_by("pk"), query_id=queries)
    _copy(
        study.tasks.order_by("pk"),
        study_id=clone.pk,
        condition_id=conditions,
        query_id=queries,
        response_id=responses,
        response_b_id=responses,
        target=0,
        taken=0,
        halt="",
        is_settled=False,
    )


def _copy(rows: Iterable[models.Model], **changes: Any) -> dict[int, int]:
    """Insert copies of the rows, and return a map from their old ids to their new ones.

    Each change gives a field its new value. For a foreign key it may be such a map instead.
    """
    copies = {row.pk: row for row in rows}
    for row in copies.values():
        row.pk = None
        for name, change in changes.items():
            value = change.get(getattr(row, name)) if isinstance(change, dict) else change
            setattr(row, name, value)
    if copies:
        model = type(next(iter(copies.values())))
        model._default_manager.bulk_create(copies.values(), batch_size=1000)
    return {old: row.pk for old, row in copies.items()}


def check_barring_before_purge(study: Study, *, by: User | None) -> None:
    """Refuse a purge while a running study needs these ids. Warn the drafts that would need them.

    A draft cannot be closed and may never open, so it must not keep personal data from deletion.
    """
    recruiting = (Study.State.OPEN, Study.State.PAUSED)
    if barring := study.barring.filter(state__in=recruiting).first():
        owners = ", ".join(barring.owners.values_list("username", flat=True))
        who = f"{owners} or an administrator" if owners else "an administrator"
        raise CasebenchError(
            f"“{barring.slug}” needs these ids to turn these workers away, until it closes. "
            f"It can be closed by {who}."
        )
    for draft in study.barring.filter(state=Study.State.DRAFT):
        log_event(draft, "settings", purge_caution(study), by=by)


def purge_caution(purged: Study) -> str:
    return f"The ids in “{purged.slug}” were purged, so its workers cannot be turned away."
