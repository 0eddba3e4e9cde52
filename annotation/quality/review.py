"""Decide whether a worker's data counts and, separately, whether they are paid."""

from collections.abc import Collection
from dataclasses import dataclass
from statistics import median

from django.db.models import Case, Count, Exists, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.database.locking import locked, outdate_results
from annotation.database.prepared import prepared, save_fields
from annotation.errors import CasebenchError
from annotation.models import Decision, Flag, Participation, Place, Rating, Study, User
from annotation.models.participations import has_batch
from annotation.quality import flags, guards, pace
from annotation.quality.skipped_tasks import skipped_tasks_of, update_skipped_tasks
from annotation.records import blinding, people, places
from annotation.records.log import log_event
from annotation.text.words import count

Data = Participation.Data
Outcome = Decision.Outcome
State = Participation.State

DATA_OUTCOMES = {Outcome.COUNT: Data.COUNTS, Outcome.EXCLUDE: Data.EXCLUDED}
DECISIONS_IN_WORDS = {
    Outcome.COUNT: "Counted the ratings of {}",
    Outcome.EXCLUDE: "Excluded the ratings of {}",
    Outcome.PAY: "Marked {} to be paid",
    Outcome.DO_NOT_PAY: "Marked {} not to be paid",
}
REVIEWABLE = (State.FINISHED, State.STOPPED)
MAX_REASON = 150
SAME_PERSON = "another batch under the same id counts instead"
# This expression gives the decision on pay, or null for somebody who has not ended a batch here.
PAY_DECISION = Case(When(has_batch(), state__in=REVIEWABLE, then="is_paid"))


@dataclass(frozen=True)
class Decided:
    workers: int
    notes: list[str]
    """Sentences that tell the reviewer what else followed from the decision."""


def describe_decision(outcome: str, workers: int) -> str:
    return DECISIONS_IN_WORDS[Outcome(outcome)].format(count(workers, "worker"))


def can_be_decided(participation: Participation) -> bool:
    return participation.state in REVIEWABLE and participation.has_batch


def with_rating_counts(participations: QuerySet[Participation]) -> QuerySet[Participation]:
    """Annotate each with the numbers of their ratings that are now `counted` and `surplus`."""

    def rated(state: str) -> Coalesce:
        theirs = Rating.objects.standing().filter(
            place__participation=OuterRef("pk"), place__state=state
        )
        totals = theirs.order_by().values("place__participation").annotate(n=Count("pk"))
        return Coalesce(Subquery(totals.values("n")), 0)

    return participations.annotate(
        counted=rated(Place.State.COUNTED), surplus=rated(Place.State.SURPLUS)
    )


def awaiting_review(study: Study) -> QuerySet[Participation]:
    flagged = Exists(Flag.objects.filter(participation=OuterRef("pk")))
    return study.participations.filter(flagged, is_reviewed=False)


def held_as_too_fast(study: Study) -> QuerySet[Participation]:
    return flags.too_fast(study).filter(state=State.FINISHED, data=Data.UNDECIDED)


def screen_batch(study: Study, participation: Participation) -> None:
    """Apply the study's rules to a batch that has just been finished, under the study's lock."""
    ratings = flags.ratings_of(participation.pk)
    seconds = [rating.seconds for rating in ratings if rating.seconds is not None]
    participation.median_seconds = median(seconds) if seconds else None
    save_fields(participation, "median_seconds")
    flags.raise_flags(study, participation, ratings)
    fast = flags.flag_fast_workers(study, participation.condition_id)
    copied = flags.flag_copies(study, participation, ratings)
    _apply_rules(study, participation)
    # Earlier workers are judged once there is somebody to compare them with.
    for earlier in dict.fromkeys([*fast, *copied]):
        if earlier != participation and not earlier.is_reviewed and earlier.data == Data.COUNTS:
            _apply_rules(study, earlier)
    guards.pause_if_needed(study)


@prepared
def _flags_of(participation_id: int) -> QuerySet[Flag]:
    return Flag.objects.filter(participation=participation_id)


@prepared
def _rated_but_released(participation_id: int) -> QuerySet[Place, int]:
    released = Place.objects.filter(participation=participation_id, state=Place.State.RELEASED)
    return released.filter(ratings__isnull=False).values_list("pk", flat=True)


def _apply_rules(study: Study, participation: Participation) -> None:
    """Count, hold or exclude a finished batch, going by its flags and its person's others."""
    raised = _flags_of(participation.pk)
    kinds = [each.kind for each in raised if each.kind not in flags.WITHOUT_PENALTY]
    is_too_fast = any(each.evidence.startswith(pace.TOO_FAST) for each in raised)
    policy = study.when_flagged if kinds else Study.WhenFlagged.COUNT
    # A second browser that gave no rating has nothing to offer in place of this batch's ratings.
    rivals = [
        each
        for each in _rivals(participation)
        if not each.is_continuation or people.has_rated(each)
    ]
    # Of one person's batches, a reviewer's choice stands. Otherwise the one that was begun first
    # does, since a continuation may be a stranger's.
    if any(each.is_reviewed or participation.is_continuation for each in rivals):
        _exclude(study, participation, SAME_PERSON)
    elif flags.Kind.ATTENTION in kinds:
        _exclude(study, participation, "failed attention checks")
    elif policy == Study.WhenFlagged.EXCLUDE:
        _exclude(study, participation, f"flagged for {', '.join(kinds)}")
    elif policy == Study.WhenFlagged.HOLD or is_too_fast:
        _set_data(study, participation, Data.UNDECIDED)
    else:
        _set_data(study, participation, Data.COUNTS)


def _rivals(participation: Participation) -> list[Participation]:
    """Return the same person's other batches that count or are held. At most one may count."""
    if not participation.first_worker:
        return []
    stands = Q(data=Data.COUNTS) | Q(data=Data.UNDECIDED, state=State.FINISHED)
    return list(people.other_batches(participation).filter(stands))


def _exclude(study: Study, participation: Participation, reason: str) -> None:
    participation.decisions.create(outcome=Outcome.EXCLUDE, reason=reason)
    _set_data(study, participation, Data.EXCLUDED, reason)


def decide(
    *,
    study: Study,
    participation_ids: Collection[int],
    outcome: str,
    by: User | None,
    reason: str = "",
) -> Decided:
    """Record a reviewer's decision on each participation. The opposite decision reverses it."""
    reason = reason.strip()
    if outcome not in Outcome.values:
        raise CasebenchError(f"A decision is one of: {', '.join(Outcome.values)}.")
    if outcome in (Outcome.EXCLUDE, Outcome.DO_NOT_PAY) and not reason:
        raise CasebenchError("Give the reason for this decision: it is kept with the data.")
    if len(reason) > MAX_REASON or not reason.isprintable():
        raise CasebenchError(f"Keep the reason to one line of at most {MAX_REASON} characters.")
    with locked(study.pk) as current:
        if not current.is_frozen:
            raise CasebenchError("Only participations that were collected here can be reviewed.")
        blinding.log_if_full(current)
        places.expire_overdue(current, timezone.now())
        chosen = list(current.participations.filter(pk__in=participation_ids).order_by("pk"))
        if not chosen:
            raise CasebenchError("Choose at least one worker.")
        owed_before = guards.paid_participations(current) if outcome == Outcome.PAY else None
        for participation in chosen:
            _record_decision(current, participation, Outcome(outcome), by, reason)
        if owed_before is not None:
            _require_within_cap(current, owed_before)
        summary = describe_decision(outcome, len(chosen))
        log_event(current, "review", f"{summary}: {reason}" if reason else f"{summary}.", by=by)
        was_open = current.state == Study.State.OPEN
        guards.pause_if_needed(current)
        notes = _surplus_note(chosen) if outcome == Outcome.COUNT else []
        if was_open and current.state == Study.State.PAUSED:
            notes.append(
                f"The study has paused itself: {current.pause_reason}. Nobody new is let in until "
                "it is resumed."
            )
    return Decided(len(chosen), notes)


def _surplus_note(chosen: list[Participation]) -> list[str]:
    ratings = Rating.objects.standing().filter(place__participation__in=chosen)
    if not (surplus := ratings.filter(place__state=Place.State.SURPLUS).count()):
        return []
    return [
        f"Surplus: {surplus:,} of their {count(ratings.count(), 'rating')}. A surplus rating "
        "counts only once its task has a free place."
    ]


def _require_within_cap(study: Study, owed_before: int) -> None:
    """Refuse to restore somebody's pay if their room under the cap has gone to another worker."""
    owed = guards.paid_participations(study)
    if study.max_paid is not None and owed > max(study.max_paid, owed_before):
        raise CasebenchError(
            f"That would make {owed:,} to be paid, and the cap is {study.max_paid:,}, so nothing "
            "was changed. Raise the cap on paid participations in the settings first."
        )


def _record_decision(
    study: Study, participation: Participation, outcome: Outcome, by: User | None, reason: str
) -> None:
    if participation.state not in REVIEWABLE:
        raise CasebenchError(
            f"{participation} has neither finished nor stopped, so nothing was changed."
        )
    if not can_be_decided(participation):
        raise CasebenchError(
            f"{participation} never had a batch, so has no data and is owed nothing. Nothing was "
            "changed."
        )
    participation.decisions.create(outcome=outcome, reason=reason, user=by)
    if outcome in DATA_OUTCOMES:
        participation.is_reviewed = True
        _set_data(study, participation, DATA_OUTCOMES[outcome], reason)
    else:
        participation.is_paid = outcome == Outcome.PAY
    participation.save(update_fields=["is_reviewed", "is_paid"])


def _set_data(study: Study, participation: Participation, data: str, reason: str = "") -> None:
    participation.data = data
    save_fields(participation, "data")
    if data == Data.EXCLUDED:
        places.release(study, participation.places.all(), reason=f"excluded: {reason}")
        # Results change even if the batch held no place, since they report each worker's outcome.
        outdate_results(study)
    else:
        for rival in _rivals(participation):
            _exclude(study, rival, SAME_PERSON)
        places.update_place_states(participation)
        if released := _rated_but_released(participation.pk):
            places.reclaim(study, Place.objects.filter(pk__in=released))
    update_skipped_tasks(study, skipped_tasks_of(participation.pk))
