"""A worker's way from the link to their batch. Every step is safe to repeat."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta
from random import Random

from django.db import IntegrityError
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from annotation.access import limits
from annotation.collection import usual_case
from annotation.collection.batches import begin_batch, deal_tasks
from annotation.collection.capacity import Availability, availability, free_overdue_places
from annotation.collection.seats import Seats
from annotation.collection.sorting import earlier_attributes, let_in_or_screen_out
from annotation.database.locking import lock_participation, locked, writing
from annotation.database.prepared import create, prepared, save_fields
from annotation.errors import CasebenchError
from annotation.models import Check, Participation, Protocol, RecruiterId, Study, Task
from annotation.models.participations import has_batch, id_key, new_pseudonym
from annotation.quality import guards
from annotation.quality.checks import checks_for
from annotation.records import people, places
from annotation.records.protocols import seen_settings
from annotation.text.languages import FROM_SCREENER, QUESTION_NAME
from annotation.worker_groups import Group, is_in_group

State = Participation.State

# However active they are, a worker holds places for at most this many idle periods, plus a little
# for each page that they have done. So a script cannot keep places by answering now and then.
LONGEST_HOLD = 2
HOLD_PER_PAGE = 0.1


class NoRoom(CasebenchError):  # noqa: N818
    """The study cannot take this worker now. The page that they see depends on `why`."""

    def __init__(self, why: Availability) -> None:
        super().__init__(f"The study is {why}.")
        self.why = why


def require_room(study: Study) -> None:
    found = availability(study)
    if found != Availability.OPEN:
        raise NoRoom(found)


def require_room_for(participation: Participation) -> bool:
    """Raise `NoRoom`, or return whether they are carrying on a batch from another browser."""
    if usual_case.may_go_on(participation):
        return False
    earlier = people.batches_with_same_id(participation.pk)
    if earlier:
        _require_can_carry_on(participation.study, earlier)
    else:
        require_room(participation.study)
    return people.is_under_way(earlier)


def _require_can_carry_on(study: Study, batches: Sequence[Participation]) -> None:
    """Refuse the person who has these batches, unless they have work left that can be paid for."""
    if not people.can_carry_on(batches):
        raise NoRoom(Availability.USED)
    if not people.is_under_way(batches):
        require_room(study)
    require_room_under_cap(study, batches)


def require_room_under_cap(study: Study, batches: Sequence[Participation]) -> None:
    """Refuse somebody who could not be paid. `batches` are those that the person already has."""
    if guards.cap_admits(study, batches):
        return
    free_overdue_places(study)
    if not guards.cap_admits(study, batches):
        is_closed = study.state == Study.State.CLOSED
        raise NoRoom(Availability.CLOSED if is_closed else Availability.PAUSED)


def arrive(
    *,
    study: Study,
    recruiter_id: str = "",
    secret: str = "",
    is_verified: bool = True,
    simulated: bool = False,
    address: str = "",
    attributes: Group | None = None,
) -> Participation:
    """Return the participation that this worker can prove is theirs, or else a new one.

    They prove it with the `secret` that they first came with, or with an id that `is_verified` by
    their recruiter. An id that was merely read from a link is no proof. A new participation holds
    no places. It counts against the rate limit of their network `address`, which is not stored.
    `attributes` are those from their link.
    """
    if simulated and study.origin != Study.Origin.SANDBOX:
        raise CasebenchError("Simulated workers can join sandbox studies only.")
    key, proof = id_key(recruiter_id), _proof(secret, is_verified)
    known = []
    if not usual_case.may_arrive(study, key):
        known = _recruiter_ids(study.pk, key) if key else []
        accepted = (proof, "") if is_verified else (proof,)
        if proved := [each.participation for each in known if each.proof in accepted]:
            return max(proved, key=people.progress_rank)
        _require_can_enter(study, key, [each.participation for each in known])
    try:
        with writing():
            participation = Participation(
                study=study,
                worker=new_pseudonym(simulated=simulated),
                is_simulated=simulated,
                attributes=attributes or {},
                protocol_id=_latest_protocol_id(study.pk)[0],
            )
            create(participation)
            if key:
                value = known[0].value if known else recruiter_id
                owner = {"study": study, "participation": participation}
                create(RecruiterId(**owner, value=value, key=key, proof=proof))
            # This comes last, since everybody at one address waits for its row until the commit.
            if address and not simulated:
                limits.take(limits.arrivals(), str(study.pk), address)
    except IntegrityError:
        # The same worker arrived twice at once.
        return study.participations.get(recruiter_id__key=key, recruiter_id__proof=proof)
    return participation


def _proof(secret: str, is_verified: bool) -> str:
    if secret:
        return hashlib.sha256(secret.encode()).hexdigest()
    # Nobody can present a random proof again, so an unverified id never leads back.
    return "" if is_verified else secrets.token_hex(32)


def _require_can_enter(study: Study, key: str, theirs: Sequence[Participation]) -> None:
    if batches := [each for each in theirs if each.has_batch]:
        _require_can_carry_on(study, batches)
        return
    if any(each.state == State.SCREENED_OUT for each in theirs):
        raise NoRoom(Availability.SCREENED_OUT)
    # Without this, changing browser would give more attempts at the comprehension questions.
    has_failed = any(each.state == State.FAILED for each in theirs)
    if has_failed and not any(each.passed_tutorial for each in theirs):
        raise NoRoom(Availability.USED)
    if key and _in_barred_studies(study.pk, key):
        raise NoRoom(Availability.BARRED)
    require_room(study)


@prepared
def _recruiter_ids(study_id: int, key: str) -> QuerySet[RecruiterId]:
    ids = RecruiterId.objects.select_related("participation")
    return ids.filter(study=study_id, key=key).order_by("pk")


@prepared
def _in_barred_studies(study_id: int, key: str) -> QuerySet[RecruiterId]:
    """Find this worker's ids in the barred studies in which they started a batch."""
    ids = RecruiterId.objects.filter(study__barring=study_id, key=key)
    return ids.filter(has_batch("participation__"))


@prepared
def _latest_protocol_id(study_id: int) -> QuerySet[Protocol, int]:
    newest_first = Protocol.objects.filter(study=study_id).order_by("-version")
    return newest_first.values_list("pk", flat=True)[:1]


@prepared
def _any_offered_task(study_id: int) -> QuerySet[Task, int]:
    return Task.objects.offered().filter(study=study_id).values_list("pk", flat=True)[:1]


def give_consent(*, participation: Participation, after_refusal: bool = False) -> None:
    """Let the worker in: from here on they get a batch even if the last place goes.

    Requests can overtake each other, so a refusal gives way only to consent that was given
    `after_refusal`, by somebody who had seen that it was stored.
    """
    if participation.state not in (State.ARRIVED, State.DECLINED):
        return
    require_room_for(participation)
    has_questions = bool(checks_for(participation, Check.Kind.COMPREHENSION))
    # Before a warm-up, consent claims the room for one worker, which two must not claim at once.
    # So it does for a worker who can be sorted into their group at once.
    study = participation.study
    claims_room = study.design == Study.Design.WARM_UP or study.sorts_workers
    with locked(study.pk, light=True) if claims_room else writing() as current:
        lock_participation(participation)
        if participation.state not in (State.ARRIVED, State.DECLINED):
            return
        if claims_room:
            require_room_for(participation)
        # A refusal deleted the link's attributes, so only the link can undo it.
        if participation.state == State.DECLINED and (study.link_attributes or not after_refusal):
            raise CasebenchError(_("You had already chosen not to take part, and that stands."))
        participation.state = State.CONSENTED
        participation.consented_at = now = timezone.now()
        participation.deadline = deadline_from(now, participation)
        participation.passed_tutorial = not has_questions
        participation.ended_at = None
        save_fields(
            participation, "state", "consented_at", "deadline", "passed_tutorial", "ended_at"
        )
        if current and current.sorts_workers:
            participation.attributes |= earlier_attributes(participation)
            save_fields(participation, "attributes")
            if not participation.awaits_screener:
                let_in_or_screen_out(current, participation)


def decline_consent(*, participation: Participation) -> None:
    """Store a refusal, and forget their attributes, except the language that they read it in.

    It also takes back consent under which nothing has been done yet.
    """
    asks_language = seen_settings(participation).language == FROM_SCREENER
    language = participation.attributes.get(QUESTION_NAME) if asks_language else None
    Participation.objects.filter(
        pk=participation.pk, state__in=(State.ARRIVED, State.CONSENTED), tutorial_attempts=0
    ).update(
        state=State.DECLINED,
        ended_at=timezone.now(),
        consented_at=None,
        deadline=None,
        attributes={QUESTION_NAME: language} if language else {},
    )
    participation.refresh_from_db()
    if participation.state in (State.CONSENTED, *people.WORKING):
        raise CasebenchError(
            _("You had already agreed and begun. To leave, choose “Stop taking part” below.")
        )


def arrive_again(participation: Participation, attributes: Group) -> None:
    """Ask for consent afresh, about the attributes of the link that has just been opened."""
    Participation.objects.filter(
        pk=participation.pk, state__in=(State.ARRIVED, State.DECLINED)
    ).update(state=State.ARRIVED, ended_at=None, attributes=attributes)


def require_admission(participation: Participation) -> list[Participation]:
    """Raise `NoRoom` unless this worker, who has consented, may start a batch.

    Consent admits them until their deadline, and after that there must be room again. A pause does
    not take that back, since they have spent time on the tutorial and only a batch is paid.
    Closing and the cap do, since the batch might then not be paid for.

    Return the earlier batches under the same id that they are to carry on, if there are any.
    """
    if usual_case.may_go_on(participation):
        return []
    study = participation.study
    if earlier := people.batches_with_same_id(participation.pk):
        _require_can_carry_on(study, earlier)
        return earlier
    admitted = participation.deadline and participation.deadline > timezone.now()
    if not admitted or study.state == Study.State.CLOSED:
        require_room(study)
    require_room_under_cap(study, [])
    if not _any_offered_task(study.pk):
        raise NoRoom(Availability.FULL)
    if study.sorts_workers and not participation.awaits_screener:
        if not (admitted or Seats(study).admits(participation)):
            raise NoRoom(Availability.BUSY)
        groups = study.tasks.offered().order_by().values_list("worker_group", flat=True)
        if not any(is_in_group(participation.attributes, each) for each in groups.distinct()):
            raise NoRoom(Availability.FULL)
    return []


def start_batch(*, participation: Participation, rng: Random | None = None) -> None:
    with locked(participation.study_id, light=True) as study:
        lock_participation(participation)
        participation.study = study
        is_ready = participation.passed_tutorial and not participation.awaits_screener
        if participation.state != State.CONSENTED or not is_ready:
            return
        now, earlier = timezone.now(), []
        if not (is_usual := usual_case.may_draw(participation, now)):
            places.expire_overdue(study, now)
            guards.pause_or_resume_for_cap(study)
            earlier = require_admission(participation)
        participation.state = State.RATING
        participation.started_at = participation.active_at = now
        participation.deadline = deadline_from(now, participation)
        started = ("state", "started_at", "active_at", "deadline")
        if is_usual:
            deal_tasks(study, participation, [], rng=rng or Random(), unsaved=started)
        else:
            save_fields(participation, *started)
            begin_batch(study, participation, earlier, rng=rng or Random())
        guards.pause_if_needed(study)


def deadline_from(now: datetime, participation: Participation) -> datetime:
    """Return the deadline of a worker who is active now. If they are too slow, it has passed."""
    idle = timedelta(minutes=seen_settings(participation).reservation_minutes)
    longest = idle * (LONGEST_HOLD + HOLD_PER_PAGE * (participation.position - 1))
    return min(now + idle, (participation.started_at or now) + longest)
