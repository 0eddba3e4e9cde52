"""Signs that a finished batch deserves a look. None of them proves anything.

The evidence for a flag is a sentence that reveals neither an answer nor the condition.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from statistics import median
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from annotation.database.prepared import insert, prepared, prepared_update
from annotation.models import Check, Flag, Participation, Protocol, Rating, Study
from annotation.quality import batch_pages, copies, pace
from annotation.quality.checks import check_answers_of
from annotation.records.frozen import once_per_protocol
from annotation.records.people import other_batches

# With fewer finished workers than this, a condition's usual pace would be a guess.
PEERS_FOR_SPEED = 8
MIN_SKIPS_TO_FLAG = 3


class Kind(StrEnum):
    ATTENTION = "attention"
    FEW_CHECKS = "few checks"
    GOLD = "gold"
    STRAIGHT_LINING = "straight-lining"
    LEFT_TAB = "left tab"
    SKIPS = "skips"
    SPEED = "speed"
    REGULAR = "regular timing"
    AUTOMATION = "automation"
    PASTED = "pasted text"
    SAME_TEXT = "same text"
    SAME_ANSWERS = "same answers"


# These never hold or exclude, whatever the study does with other flags. Skipping is allowed,
# dictation software pastes, and the same answers may be a shared opinion.
WITHOUT_PENALTY = (Kind.SKIPS, Kind.PASTED, Kind.SAME_ANSWERS)


def flagged_workers(study: Study) -> QuerySet[Participation]:
    """Return those with a flag that casts doubt on their ratings. Skipping tasks casts none."""
    theirs = Flag.objects.filter(participation=OuterRef("pk")).exclude(kind=Kind.SKIPS)
    return study.participations.filter(Exists(theirs))


def is_too_fast() -> Exists:
    """Match the participations that broke the absolute rule for speed, and not just the other."""
    theirs = Flag.objects.filter(participation=OuterRef("pk"), kind=Kind.SPEED)
    return Exists(theirs.filter(evidence__startswith=pace.TOO_FAST))


def too_fast(study: Study) -> QuerySet[Participation]:
    return study.participations.filter(is_too_fast())


def looks_for_scripts(study: Study) -> bool:
    """A study that opened under 0.1.0 keeps the rules that it froze and disclosed.

    Its first protocol lacks the screener, which came in the same release as these signs.
    """
    first = Protocol.objects.filter(study=study.pk, version=1)
    return not first.exclude(content__has_key="screener").exists()


@once_per_protocol
def is_watched_for_scripts(protocol: Protocol) -> bool:
    return looks_for_scripts(protocol.study)


@prepared
def ratings_of(participation_id: int) -> QuerySet[Rating]:
    return Rating.objects.filter(place__participation=participation_id)


def raise_flags(study: Study, participation: Participation, ratings: Sequence[Rating]) -> None:
    """Flag a batch that has ended, by the rules that need no other worker."""
    found = [*_from_checks(study, participation), *_from_conduct(study, participation, ratings)]
    if is_watched_for_scripts(participation):
        found += _from_scripts(study, participation, ratings)
    insert(*(Flag(participation=participation, kind=kind, evidence=text) for kind, text in found))


def _from_checks(study: Study, participation: Participation) -> Iterator[tuple[Kind, str]]:
    answered = [each for each in check_answers_of(participation.pk) if each.given]
    attention = [each for each in answered if each.item.kind == Check.Kind.ATTENTION]
    failed = sum(each.is_wrong for each in attention)
    if failed and study.failures_to_exclude:
        failures = f"Failed {failed} of {len(attention)} attention checks"
        if failed >= study.failures_to_exclude:
            yield Kind.ATTENTION, f"{failures}."
        elif failed == len(attention):
            yield Kind.FEW_CHECKS, f"{failures}, which is too few to exclude them."
    gold = [each for each in answered if each.item.kind == Check.Kind.GOLD]
    missed = sum(each.is_wrong for each in gold)
    if missed and 2 * missed >= len(gold):
        yield Kind.GOLD, f"Missed {missed} of {len(gold)} gold items."


def _from_conduct(
    study: Study, participation: Participation, ratings: Sequence[Rating]
) -> Iterator[tuple[Kind, str]]:
    answers = [rating.answer for rating in ratings if rating.replaced_at is None]
    is_one_answer = len(set(answers)) == 1
    if is_one_answer and study.straight_line_tasks and len(answers) >= study.straight_line_tasks:
        yield Kind.STRAIGHT_LINING, f"Gave the same answer to all {len(answers)} tasks."
    if study.tab_leaves_to_flag and participation.tab_leaves >= study.tab_leaves_to_flag:
        yield Kind.LEFT_TAB, f"Left the tab {participation.tab_leaves} times."
    # Each task that they have passed has one standing answer, unless they skipped it.
    passed = range(participation.warm_up_size + 1, participation.position)
    tasks_passed = set(passed) - set(participation.check_positions)
    skips = len(tasks_passed) - len(answers)
    if skips >= MIN_SKIPS_TO_FLAG and skips > len(answers):
        yield Kind.SKIPS, f"Skipped {skips} of {len(tasks_passed)} tasks."


def _from_scripts(
    study: Study, participation: Participation, ratings: Sequence[Rating]
) -> Iterator[tuple[Kind, str]]:
    pages = batch_pages.pages_of(participation, ratings) if study.speed_percent else []
    if evidence := pace.too_fast_to_read(pages):
        yield Kind.SPEED, evidence
    if evidence := pace.too_regular(list(batch_pages.seconds_by_place(ratings).values())):
        yield Kind.REGULAR, evidence
    if participation.declared_automation:
        yield Kind.AUTOMATION, "Their browser declared that a program was controlling it."
    # Anybody may paste a quotation now and then.
    pastes = participation.pastes
    if pastes and 2 * pastes >= batch_pages.pages_with_text(study, participation, ratings):
        # How many pages had text is left out, since it may depend on their answers.
        yield Kind.PASTED, "Pasted on at least half of the pages on which they gave free text."


def flag_copies(
    study: Study, participation: Participation, ratings: Sequence[Rating]
) -> list[Participation]:
    """Compare a finished batch with the last ones, and flag both sides of any match.

    Return the workers whose free text has just been flagged, since that may change their fate.
    """
    written = [
        text for each in ratings for text in batch_pages.free_text(study, each.other_answers)
    ]
    if not (written or len(ratings) >= copies.MIN_ANSWERS) or not is_watched_for_scripts(
        participation
    ):
        return []
    answers, texts = batch_pages.recent_answers(study)
    own, own_texts = answers.pop(participation.pk, {}), texts.pop(participation.pk, [])
    for same_person in other_batches(participation):
        answers.pop(same_person.pk, None)
        texts.pop(same_person.pk, None)

    def flag_all(others: list[int], kind: Kind, evidence: str) -> list[Participation]:
        if not others:
            return []
        matched = {participation.pk, *others}
        new = [each for each in batch_pages.recent_without(study.pk, kind) if each.pk in matched]
        insert(*(Flag(participation=each, kind=kind, evidence=evidence) for each in new))
        return new

    def shown() -> Iterator[str]:
        for page in batch_pages.pages_of(participation, ratings):
            yield from page.texts

    same_answers = "Their answers match another worker’s exactly, more than chance would explain."
    flag_all(copies.with_same_answers(own, answers), Kind.SAME_ANSWERS, same_answers)
    same_text = f"Gave the same free text as another worker, of {copies.MIN_WORDS} words or more."
    return flag_all(copies.with_same_text(own_texts, texts, shown()), Kind.SAME_TEXT, same_text)


def _timed_in_condition(pk: int) -> QuerySet[Participation]:
    return Participation.objects.filter(condition=pk, median_seconds__isnull=False)


def _timed_in_study(pk: int) -> QuerySet[Participation]:
    return Participation.objects.filter(study=pk, median_seconds__isnull=False)


class _Peers:
    """The statements about the workers whose paces are compared with each other."""

    def __init__(self, timed: Callable[[int], QuerySet[Participation]], where: str) -> None:
        def paces(pk: int) -> QuerySet[Participation, tuple[int, Any, bool]]:
            return timed(pk).values_list("pk", "median_seconds", "is_speed_judged")

        def unjudged(pk: int) -> QuerySet[Participation]:
            return timed(pk).filter(is_speed_judged=False)

        self.paces = prepared(paces)
        self.mark_judged = prepared_update(is_speed_judged=True)(unjudged)
        self.where = where


_IN_CONDITION = _Peers(_timed_in_condition, "in their condition")
_IN_STUDY = _Peers(_timed_in_study, "in this study")


def flag_fast_workers(study: Study, condition_id: int | None) -> list[Participation]:
    """Check the speed of a condition's workers, once each, and return those who are too fast.

    Reading a context takes time, so a worker is only ever compared with their own condition.
    Within subjects they have none, and everybody reads the same mix.
    """
    peers, key = (_IN_CONDITION, condition_id) if condition_id else (_IN_STUDY, study.pk)
    timed = peers.paces(key)
    paces = [seconds for _, seconds, _ in timed if seconds]
    if not study.speed_percent or len(paces) < PEERS_FOR_SPEED:
        return []
    usual = median(paces)
    limit = usual * study.speed_percent / 100
    peers.mark_judged(key)
    ids = [pk for pk, seconds, is_judged in timed if seconds < limit and not is_judged]
    if not ids:
        return []
    unflagged = study.participations.filter(pk__in=ids).exclude(flags__kind=Kind.SPEED)
    fast = list(unflagged.order_by("pk"))
    for each in fast:
        share = (each.median_seconds or 0) / usual
        evidence = f"Took {share:.0%} of the usual time per task {peers.where}."
        each.flags.create(kind=Kind.SPEED, evidence=evidence)
    return fast
