"""Work through a batch: answer, change the last answer, skip, stop or finish.

Requests name the position that they are about, so sending one again changes nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from random import Random

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from annotation.answers import Answer
from annotation.collection.batches import deal_tasks
from annotation.collection.capacity import Availability, has_free_place, has_room_after_warm_up
from annotation.collection.participations import NoRoom, deadline_from, require_room_under_cap
from annotation.collection.steps import Given, Step, TaskStep, step_at
from annotation.database.locking import lock_participation, locked, writing
from annotation.database.prepared import save_fields
from annotation.errors import CasebenchError
from annotation.models import CheckAnswer, Participation, Place, Rating, Study
from annotation.quality import flags, guards
from annotation.quality.review import screen_batch
from annotation.quality.skipped_tasks import skipped_tasks_of, update_skipped_tasks
from annotation.questions import OtherAnswersError, SentAnswers, read_other_answers
from annotation.records import places
from annotation.records.people import WORKING, other_batches

State = Participation.State
OUT_OF_DATE = gettext_lazy("That page was out of date. This is where you are now.")


def store_answer(
    *,
    participation: Participation,
    position: int,
    answer: str,
    other_answers: SentAnswers | None = None,
    tab_leaves: int = 0,
    is_automated: bool = False,
    has_pasted: bool = False,
    rng: Random | None = None,
) -> str | None:
    """Store the page at `position`, unless it is answered. Return the answer that stands there."""
    with _locked_for_answer(participation):
        if not _is_at(participation, position):
            if not 1 <= position < participation.position:
                raise CasebenchError(str(OUT_OF_DATE))
            return _answer_that_stands(step_at(participation, position), answer, other_answers)
        step = step_at(participation, position)
        given = _read_answers(step, answer, other_answers)
        now = timezone.now()
        step.record(given, now=now, seconds=_seconds_since_last_action(participation, now))
        participation.position += 1
        participation.can_go_back = True
        if participation.study.tab_leaves_to_flag:
            participation.tab_leaves += tab_leaves
        _note_signs(participation, step, given, is_automated=is_automated, has_pasted=has_pasted)
        _save_activity(participation, now)
    finish_or_renew(participation, rng)
    return answer


def records_signs(participation: Participation) -> bool:
    """Whether automation and pasting are disclosed to this worker, and so may be recorded."""
    return flags.is_watched_for_scripts(participation)


def _note_signs(
    participation: Participation, step: Step, given: Given, *, is_automated: bool, has_pasted: bool
) -> None:
    """Set the signs that `_save_activity` stores. A paste counts only if some text was sent."""
    texts = [each["name"] for each in step.other_questions() if each["kind"] == "text"]
    has_pasted = has_pasted and any(name in given.others for name in texts)
    if (is_automated or has_pasted) and records_signs(participation):
        participation.declared_automation |= is_automated
        participation.pastes += has_pasted


def _answer_that_stands(step: Step, answer: str, others: SentAnswers | None) -> str | None:
    """Return the primary answer of a page that is sent again, unless only its others differ."""
    standing = step.standing()
    if standing is None or standing.answer != answer:
        return standing.answer if standing else None
    with suppress(OtherAnswersError):
        if _read_answers(step, answer, others) == standing:
            return answer
    raise CasebenchError(_("You had already answered that one, so your first answers stand."))


@contextmanager
def _locked_with_study(participation: Participation) -> Iterator[tuple[Study, datetime]]:
    """Lock the study, expire its idle workers, and then lock the participation."""
    with locked(participation.study_id, light=True) as study:
        now = timezone.now()
        places.expire_overdue(study, now)
        lock_participation(participation)
        yield study, now


@contextmanager
def _locked_for_answer(participation: Participation) -> Iterator[None]:
    """Lock the participation. If the worker needs room under the cap again, lock the study too."""
    with writing():
        lock_participation(participation)
        if not guards.lost_room_under_cap(participation):
            yield
            return
    with _locked_with_study(participation) as (study, _now):
        require_can_be_paid(study, participation)
        yield
        guards.pause_if_needed(study)


def require_can_be_paid(study: Study, participation: Participation) -> None:
    """Refuse a worker who went idle before their first page, if their room has gone to another."""
    if guards.lost_room_under_cap(participation):
        require_room_under_cap(study, list(other_batches(participation)))
        if _warms_up_for_nothing(study, participation):
            raise NoRoom(Availability.BUSY if has_free_place(study) else Availability.FULL)


def _warms_up_for_nothing(study: Study, late: Participation) -> bool:
    """Whether the room that they had for after the warm-up has gone while they were idle."""
    if late.draw is not None or other_batches(late).exclude(draw=None).exists():
        return False
    return not has_room_after_warm_up(study, late)


def changeable_step(participation: Participation) -> Step | None:
    """Return the previous page, if the batch is under way and that page was not skipped."""
    if not (_is_at(participation, participation.position) and participation.can_go_back):
        return None
    return step_at(participation, participation.position - 1, to_show=True)


def saved_answer(participation: Participation, position: int) -> Answer | None:
    """Return the answer that stands on a page that they have passed, if there is one."""
    if not 1 <= position < participation.position:
        return None
    step = step_at(participation, position, to_show=True)
    standing = step.standing()
    value = standing.answer if standing else None
    return next((answer for answer in step.item().answers if answer["value"] == value), None)


def has_skipped_all(participation: Participation) -> bool:
    """Whether they answered no page. Checks count too, since to the worker they are tasks."""
    if participation.can_go_back:
        return False
    ratings = Rating.objects.filter(place__participation=participation)
    checks = CheckAnswer.objects.filter(
        participation=participation, position__in=participation.check_positions
    )
    warm_up = participation.warm_up_answers.filter(position__gt=0).exclude(answer="")
    return not (ratings.exists() or any(check.given for check in checks) or warm_up.exists())


def change_answer(
    *,
    participation: Participation,
    position: int,
    answer: str,
    other_answers: SentAnswers | None = None,
    has_pasted: bool = False,
) -> None:
    """Replace the last page's answers. Both sets stay in the record."""
    with writing():
        lock_participation(participation)
        step = changeable_step(participation)
        if step is None or position != participation.position - 1:
            saved = saved_answer(participation, position)
            if saved is None:
                raise CasebenchError(str(OUT_OF_DATE))
            if saved["value"] == answer:
                _answer_that_stands(step_at(participation, position), answer, other_answers)
                return
            message = _("That answer can no longer be changed, so “%(label)s” stands.")
            raise CasebenchError(message % saved)
        given = _read_answers(step, answer, other_answers)
        now = timezone.now()
        if given != step.standing():
            step.replace(given, now=now, seconds=_seconds_since_last_action(participation, now))
            # This page may have been counted already, and must not be counted twice.
            has_pasted = has_pasted and not participation.pastes
            _note_signs(participation, step, given, is_automated=False, has_pasted=has_pasted)
        _save_activity(participation, now)
    finish_or_renew(participation)


def skip(*, participation: Participation, position: int, rng: Random | None = None) -> None:
    """Pass over a page without penalty. A task's place reopens for somebody else."""
    with _locked_with_study(participation) as (study, now):
        if _is_at(participation, position):
            require_can_be_paid(study, participation)
            step = step_at(participation, position)
            if isinstance(step, TaskStep):
                places.release(study, Place.objects.filter(pk=step.place.pk), reason=places.SKIPPED)
            participation.position += 1
            participation.can_go_back = False
            _save_activity(participation, now)
            guards.pause_if_needed(study)
    finish_or_renew(participation, rng)


def stop(*, participation: Participation, reason: str = places.STOPPED) -> bool:
    """Stop an unfinished participation and reopen its places. Return whether it was unfinished.

    Their ratings are kept, and count only if a reviewer says so.
    """
    with _locked_with_study(participation) as (study, now):
        is_taking_part = participation.state in (State.CONSENTED, *WORKING)
        if not is_taking_part or participation.is_past_last_page:
            return False
        participation.state = State.STOPPED
        participation.ended_at = now
        save_fields(participation, "state", "ended_at")
        places.release(study, participation.places.all(), reason=reason)
        # The flags decide nothing here, but a reviewer will want to see them.
        flags.raise_flags(study, participation, flags.ratings_of(participation.pk))
        update_skipped_tasks(study, skipped_tasks_of(participation.pk))
    return True


def finish_or_renew(participation: Participation, rng: Random | None = None) -> None:
    """End a warm-up or a batch whose pages are done, or give a late worker back what is free.

    This has its own transaction, since the study must never be locked after a participation.
    """
    if participation.state not in WORKING:
        return
    has_next_page = not (participation.is_past_last_page or participation.awaits_draw)
    if has_next_page and _is_on_time(participation, timezone.now()):
        return
    with _locked_with_study(participation) as (study, now):
        if participation.state in WORKING and participation.awaits_draw:
            _end_warm_up(study, participation, now, rng or Random())
        if participation.state in WORKING and participation.is_past_last_page:
            participation.state = State.FINISHED
            participation.ended_at = now
            save_fields(participation, "state", "ended_at")
            screen_batch(study, participation)
        elif _can_take_places_back(study, participation, now):
            participation.state = State.RATING
            participation.deadline = deadline_from(now, participation)
            participation.save(update_fields=["state", "deadline"])
            places.reclaim(study, participation.places.all())
            guards.pause_if_needed(study)


def _end_warm_up(study: Study, participation: Participation, now: datetime, rng: Random) -> None:
    is_late = participation.state == State.EXPIRED
    others = list(other_batches(participation))
    participation.state = State.RATING
    save_fields(participation, "state")
    deal_tasks(study, participation, others, rng=rng, is_late=is_late)
    if is_late:
        # Their deadline has passed, so they hold the new places only if it can be renewed.
        places.expire_overdue(study, now)
        lock_participation(participation)


def _can_take_places_back(study: Study, participation: Participation, now: datetime) -> bool:
    if participation.state != State.EXPIRED or guards.lost_room_under_cap(participation):
        return False
    is_in_time = deadline_from(now, participation) > now
    return is_in_time and not _warms_up_for_nothing(study, participation)


def _is_at(participation: Participation, position: int) -> bool:
    """Whether this is the page that the worker has to answer next."""
    is_next = position == participation.position <= participation.batch_size
    return is_next and participation.state in WORKING and not participation.awaits_draw


def _is_on_time(participation: Participation, now: datetime) -> bool:
    deadline = participation.deadline
    return participation.state == State.RATING and deadline is not None and deadline > now


def _read_answers(step: Step, answer: str, others: SentAnswers | None) -> Given:
    if answer not in step.options():
        raise CasebenchError(_("Please choose one of the answers."))
    return Given(answer, read_other_answers(step.other_questions(), answer, others or {}))


def _seconds_since_last_action(participation: Participation, now: datetime) -> float:
    return (now - (participation.active_at or now)).total_seconds()


def _save_activity(participation: Participation, now: datetime) -> None:
    # A deadline that has passed is only renewed under the study's lock, by `finish_or_renew`.
    if _is_on_time(participation, now):
        participation.deadline = deadline_from(now, participation)
    participation.active_at = now
    signs = ("tab_leaves", "declared_automation", "pastes")
    save_fields(participation, "position", "can_go_back", "active_at", "deadline", *signs)
