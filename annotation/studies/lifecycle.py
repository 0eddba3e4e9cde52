"""Open, pause, resume and close a study."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from annotation.collection.assignment import (
    batch_size,
    block_ratios,
    planned_tasks,
    tasks_for_workers,
)
from annotation.collection.designs import design_problem
from annotation.collection.progress import planned_workers
from annotation.collection.warm_up import kept_from_rating, queries_to_draw, warm_up_size
from annotation.database.locking import locked, outdate_results
from annotation.errors import CasebenchError, SettingError
from annotation.models import Participation, Study, Task, User
from annotation.quality import guards
from annotation.quality.checks import check_cautions, usable_checks
from annotation.records import places
from annotation.records.blinding import log_if_full
from annotation.records.images import image_problems
from annotation.records.log import log_event
from annotation.records.protocols import freeze_protocol
from annotation.studies.cautions import design_cautions, shares_no_query
from annotation.studies.design_problems import design_problems
from annotation.studies.editing import apply_changes, check_names, set_planned_targets
from annotation.studies.language_rules import language_cautions
from annotation.studies.spending import cap_of

State = Study.State

SANDBOX_RATINGS_PER_TASK = 5


def missing_before_opening(study: Study) -> list[str]:
    missing = []
    if not (tasks_for_workers(study).exists() or opening_problems(study)):
        missing.append("tasks that are not withheld" if study.tasks.exists() else "tasks")
    if study.origin == Study.Origin.LIVE and shares_no_query(study):
        missing.append("a query that two conditions share, so that they can be compared")
    if not study.positive_answer:
        missing.append("the positive answer")
    if study.ratings_per_task is None and study.origin != Study.Origin.SANDBOX:
        missing.append("the number of ratings per task")
    return missing


def opening_problems(study: Study) -> list[str]:
    """Say why its design cannot be filled, or else what workers could not be shown."""
    if problems := design_problems(study):
        return problems
    if problem := design_problem(study):
        return [problem]
    shown = Q(pk__in=planned_tasks(study))
    if study.design == Study.Design.WARM_UP:
        in_warm_up = Q(query__is_warm_up=True) | Q(query__in=queries_to_draw(study))
        shown |= in_warm_up & Q(condition=study.conditions.first())
    return image_problems(study.tasks.filter(shown), study)


def prepare_to_open(study: Study, changes: Mapping[str, Any]) -> None:
    """Apply the last changes to a draft, check it, and fill in the sizes that were left empty.

    The caller holds the study's lock.
    """
    if study.origin == Study.Origin.IMPORTED:
        raise CasebenchError(
            f"“{study.slug}” holds ratings collected elsewhere, so it cannot be opened. "
            "To collect ratings, import its tasks alone into a new study."
        )
    _require_state(study, State.DRAFT, verb="opened")
    apply_changes(study, changes)
    _check_and_fill_in(study)
    study.save(update_fields=["ratings_per_task", "warm_up_tasks", "tasks_per_worker", "max_paid"])


def as_it_would_open(study: Study) -> Study:
    """Return an unsaved copy of a draft with the sizes that opening would set, or refuse."""
    draft = copy(study)
    _check_and_fill_in(draft)
    return draft


def _check_and_fill_in(study: Study) -> None:
    if missing := missing_before_opening(study):
        raise CasebenchError(f"“{study.slug}” still needs {' and '.join(missing)}.")
    try:
        # The settings may name categories or conditions from before the tasks were uploaded.
        check_names(study)
    except SettingError as error:
        raise CasebenchError(
            f"Correct the setting “{error.setting.replace('_', ' ')}” first. {error}"
        ) from None
    study.ratings_per_task = study.ratings_per_task or SANDBOX_RATINGS_PER_TASK
    if problems := opening_problems(study):
        raise CasebenchError(f"“{study.slug}” cannot open. {' '.join(problems)}")
    study.warm_up_tasks = warm_up_size(study) or None
    study.tasks_per_worker = batch_size(study)
    study.max_paid = cap_of(study)


def open_study(*, study: Study, by: User | None, changes: Mapping[str, Any] | None = None) -> None:
    """Set the targets, freeze the protocol and let workers in."""
    with locked(study.pk) as current:
        prepare_to_open(current, changes or {})
        withheld = current.tasks.filter(query__category__in=current.withheld_categories)
        withheld.update(halt=Task.HaltReason.WITHHELD)
        current.queries.filter(pk__in=queries_to_draw(current)).update(is_warm_up=True)
        used_up = current.tasks.filter(kept_from_rating(current), halt="")
        used_up.update(halt=Task.HaltReason.WARM_UP)
        unplanned = current.tasks.filter(query__ratings_per_task=0, halt="")
        unplanned.update(halt=Task.HaltReason.UNPLANNED)
        set_planned_targets(current)
        if by_condition := {pk: n for pk, n in planned_workers(current).items() if pk}:
            for pk, ratio in block_ratios(by_condition).items():
                current.conditions.filter(pk=pk).update(ratio=ratio)
        freeze_protocol(current, usable_checks(current))
        _set_state(current, State.OPEN, "open", "Opened the study and froze its protocol.", by)
    study.refresh_from_db()


def pause_study(*, study: Study, by: User | None) -> None:
    """Let nobody new in. Those already in can finish.

    A study that paused itself can be paused too, so that it does not resume by itself.
    """
    with locked(study.pk) as current:
        if not (current.state == State.PAUSED and current.pause_reason):
            _require_state(current, State.OPEN, verb="paused")
        _set_state(current, State.PAUSED, "pause", "Paused the study.", by)
    study.refresh_from_db()


def resume_study(*, study: Study, by: User | None) -> None:
    with locked(study.pk) as current:
        _require_state(current, State.PAUSED, verb="resumed")
        current.resumed_at = timezone.now()
        places.expire_overdue(current, current.resumed_at)
        if guards.is_at_cap(current):
            raise CasebenchError(
                f"The cap of {current.max_paid:,} paid participations is reached. "
                "Raise it in the settings, then resume."
            )
        _set_state(current, State.OPEN, "resume", "Resumed the study.", by)
    study.refresh_from_db()


def close_study(*, study: Study, by: User | None) -> None:
    """Hand out no more batches, for good. Those who have one can finish it."""
    with locked(study.pk) as current:
        _require_state(current, State.OPEN, State.PAUSED, verb="closed")
        log_if_full(current)
        # Closing changes the results: until now, tests used the threshold for stopping early.
        outdate_results(current)
        if current.link_attributes:
            # These came with the links of people who never answered the consent page.
            current.participations.filter(state=Participation.State.ARRIVED).update(attributes={})
        _set_state(current, State.CLOSED, "close", "Closed the study.", by)
    study.refresh_from_db()


def _set_state(study: Study, state: str, action: str, description: str, by: User | None) -> None:
    study.state = state
    study.pause_reason = ""
    study.save(update_fields=["state", "pause_reason", "resumed_at"])
    log_event(study, action, description, by=by)


def _require_state(study: Study, *allowed: str, verb: str) -> None:
    if study.state not in allowed:
        state = "a draft" if study.state == State.DRAFT else study.state
        raise CasebenchError(f"“{study.slug}” is {state}, so it cannot be {verb}.")


def cautions_if_opened(study: Study, changes: Mapping[str, Any]) -> list[str]:
    """Return the warnings about the design with these changes, or refuse as opening would.

    The changes are saved, since the warnings are worked out by queries, and then rolled back.
    """
    with locked(study.pk) as draft:
        prepare_to_open(draft, changes)
        cautions = [*design_cautions(draft), *check_cautions(draft), *language_cautions(draft)]
        transaction.set_rollback(True)
    return cautions
