"""Erase a worker's data at their request, and purge recruiters' ids."""

from collections.abc import Collection

from django.utils import timezone

from annotation.database.locking import lock_participation, locked, outdate_results
from annotation.erasure import quoted_ids, traces
from annotation.errors import CasebenchError
from annotation.importing.uploads import forget_uploads
from annotation.models import Decision, Participation, Rating, RecruiterId, Study, User
from annotation.models.participations import id_key
from annotation.models.recruiting import (
    Demographics,
    Payment,
    ProlificStudy,
    Recruitment,
    Submission,
)
from annotation.payments.dues import accounts_of, earns_part_pay, owed_bonuses, to_approve
from annotation.payments.statements import Standing, statements_of
from annotation.quality.skipped_tasks import skipped_tasks_of, update_skipped_tasks
from annotation.records import people, places
from annotation.records.blinding import log_if_full
from annotation.records.log import log_event
from annotation.recruiters.departures import stop_all_with_ids
from annotation.recruiters.platforms import PROLIFIC
from annotation.recruiters.recruitment import recruiter_of, recruitment_of
from annotation.recruiters.submissions import clean_id, salted_digest
from annotation.studies.cloning import check_barring_before_purge
from annotation.studies.editing import run_hooks
from annotation.text.words import quote_all

KEPT_AFTER_ERASURE = {
    "id",
    "study",
    "worker",
    "first_worker",
    "token",
    "is_simulated",
    "protocol",
    "condition",
    "draw",
    "warm_up_size",
    "found_full",
    "open_conditions",
    "arrived_at",
    "is_paid",
}


def erase_participation(*, participation: Participation, by: User | None) -> None:
    """Remove all that the worker gave, in any browser, and reopen their places, for good.

    Empty rows stay, so that the count of people drawn into each condition remains true.
    """
    with locked(participation.study_id) as study:
        places.expire_overdue(study, timezone.now())
        lock_participation(participation)
        if participation.state == Participation.State.ERASED:
            return
        theirs = people.participations_of(participation)
        _require_nothing_owed(study, theirs)
        log_if_full(study)
        _remove_reasons_from_log(study, theirs)
        quoted_ids.rewrite_stored_text(study, only=participation)
        # A file that waits to be imported may name them.
        forget_uploads(study)
        for each in theirs:
            _erase(study, each, by)
        outdate_results(study)
        traces.wipe_after_commit(Participation, "worker", theirs[0].worker)
    participation.refresh_from_db()


def _erase(study: Study, participation: Participation, by: User | None) -> None:
    lock_participation(participation)
    places.release(study, participation.places.all(), reason="erased")
    ratings, _ = Rating.objects.filter(place__participation=participation).delete()
    task_ids = skipped_tasks_of(participation.pk)
    participation.places.all().delete()
    update_skipped_tasks(study, task_ids)
    participation.check_answers.all().delete()
    participation.warm_up_answers.all().delete()
    participation.flags.all().delete()
    participation.decisions.all().delete()
    run_hooks("forget_worker", participation)
    _erase_recruiting_records(study, participation)
    RecruiterId.objects.filter(participation=participation).delete()
    for field in Participation._meta.fields:
        if field.name not in KEPT_AFTER_ERASURE:
            setattr(participation, field.name, field.get_default())
    participation.state = Participation.State.ERASED
    participation.save()
    description = f"Erased the data of {participation} ({ratings} ratings) at their request."
    log_event(study, "erase", description, by=by)


def _require_nothing_owed(study: Study, theirs: Collection[Participation]) -> None:
    states = {each.state for each in theirs}
    is_at_work = any(state in people.WORKING for state in states)
    is_part_way = is_at_work and Participation.State.FINISHED not in states
    if is_part_way and any(earns_part_pay(each) for each in theirs if not each.is_simulated):
        raise CasebenchError(
            "This worker has done part of a batch, and could not be paid for it once their id is "
            "gone. When they have been idle for an hour, stop them under Collect, on the Payments "
            "page. Then pay them, or mark them “Do not pay”."
        )
    if _is_money_owed(study, only={each.pk for each in theirs}):
        raise CasebenchError(
            "This worker is still owed money, or may be, and could not be paid once their id is "
            "gone. Settle that under Collect, in Payments, or mark them “Do not pay”."
        )


def _erase_recruiting_records(study: Study, participation: Participation) -> None:
    """Remove a worker's ids and demographics. Bonuses stay, as the record of what was spent."""
    Demographics.objects.filter(participation=participation).delete()
    recruiter_id = RecruiterId.objects.filter(participation=participation).first()
    if recruiter_id is None:
        return
    key = id_key(recruiter_id.value)
    invited = [each.pk for each in study.invitations.all() if id_key(each.name) == key]
    study.invitations.filter(pk__in=invited).delete()
    # Each submission still takes a place on Prolific, so its status is kept.
    for submission in study.submissions.of(recruiter_id.value):
        if submission.status in Submission.PAID:
            # Whatever was decided here, the money is spent, so they keep their place under the cap.
            participation.is_paid = True
        submission.submission_id = salted_digest(study, submission.submission_id)
        submission.participant_id, submission.code, submission.seconds = "", "", None
        submission.save()
    if recruitment := Recruitment.objects.filter(study=study, recruiter=PROLIFIC).first():
        digest = salted_digest(study, clean_id(recruiter_id.value) or recruiter_id.value)
        # They are sorted so that their order does not pair them with the log's erasures.
        recruitment.erased_digests = sorted({*recruitment.erased_digests, digest})
        recruitment.save(update_fields=["erased_digests"])


def _remove_reasons_from_log(study: Study, theirs: list[Participation]) -> None:
    """The log repeats what reviewers wrote about them. A reason that others share stays."""
    decisions = Decision.objects.filter(participation__study=study)
    shared = decisions.exclude(participation__in=theirs).values("reason")
    own = decisions.exclude(reason__in=shared)
    for reason in set(own.values_list("reason", flat=True)):
        quoted_ids.replace_logged_reason(study, reason, ".")


def purge_recruiter_ids(*, study: Study, by: User | None) -> int:
    """Forget who the workers are, leaving their ratings under pseudonyms alone."""
    with locked(study.pk) as current:
        if current.state != Study.State.CLOSED:
            raise CasebenchError("Close the study first: the ids keep people from joining twice.")
        check_barring_before_purge(current, by=by)
        # If `_purge_recruiting_records` refuses, these two steps are rolled back.
        columns = quoted_ids.delete_personal_columns(current)
        quoted_ids.rewrite_stored_text(current)
        _purge_recruiting_records(current)
        forget_uploads(current)
        count, _ = current.recruiter_ids.all().delete()
        also = f", and the tasks' metadata {quote_all(columns)}" if columns else ""
        log_event(current, "purge", f"Purged {count:,} recruiters' ids{also}.", by=by)
        traces.wipe_after_commit(Study, "entry_key", current.entry_key)
    return count


def _purge_recruiting_records(study: Study) -> None:
    if study.payments.filter(state__in=Payment.UNSETTLED).exists():
        raise CasebenchError(
            "A payment is not settled, and cannot be without the ids. See Payments, under Collect."
        )
    prolific_study = ProlificStudy.objects.filter(study=study)
    if prolific_study.filter(status="ACTIVE").exclude(sealed_key="").exists():
        raise CasebenchError("The study is still active on Prolific. Pause it there first.")
    stop_all_with_ids(study)
    if _is_money_owed(study):
        raise CasebenchError(
            "Money is still owed, or may be, and cannot be paid without the ids. Settle it under "
            "Collect, in Payments, or mark those workers “Do not pay”."
        )
    study.submissions.all().delete()
    study.invitations.all().delete()
    Recruitment.objects.filter(study=study).update(
        erased_digests=[], export_digests=[], matched_at=None
    )
    # With the key, the next sync would fetch the ids again.
    prolific_study.update(sealed_key="")


def _is_money_owed(study: Study, only: Collection[int] | None = None) -> bool:
    terms = recruitment_of(study)
    if terms.reward_cents is None:
        return False
    accounts = accounts_of(study)
    if only is not None:
        accounts = [each for each in accounts if each.participation.pk in only]
    # A recruiter's own site can still pay a reward once the id is gone from here.
    if terms.reward_cents and recruiter_of(terms).is_paid_by_researcher and to_approve(accounts):
        return True
    lines = [line for each in statements_of(study, accounts) for line in each.lines]
    return bool(owed_bonuses(accounts)) or any(line.standing == Standing.WAITING for line in lines)
