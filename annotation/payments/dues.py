"""What each worker is owed. Whether their data counts plays no part in it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils.functional import cached_property

from annotation.errors import CasebenchError
from annotation.models import Decision, Participation, Study
from annotation.models.participations import id_key
from annotation.models.recruiting import Recruitment, Submission
from annotation.payments import records
from annotation.payments.records import LedgerEntry, Purpose, WorkRecord
from annotation.quality.review import REVIEWABLE
from annotation.records.people import WORKING, progress_rank
from annotation.records.timing import FIXED_MINUTES
from annotation.recruiters.departures import GRACE
from annotation.recruiters.recruitment import recruiter_of, recruitment_of
from annotation.recruiters.submissions import SubmissionReport, submissions_by_participant

State = Participation.State
Status = Submission.Status


@dataclass(frozen=True)
class Account:
    """The pay of one person who has finished or stopped a batch."""

    recruitment: Recruitment
    batches: list[WorkRecord]
    """They have several if they carried on in another browser."""
    participation: WorkRecord
    """The one of their batches that they are paid for."""
    recruiter_id: str
    submission: SubmissionReport | None
    pages_done: int
    """The pages done in all their browsers. A task that they did in several counts once."""
    entries: list[LedgerEntry]
    """The amounts that are paid, on their way, or perhaps paid."""
    has_unexcused_failed_checks: bool
    """They failed the attention checks, and no reviewer has said to pay them all the same."""

    @property
    def pages_in_batch(self) -> int:
        return self.batches[0].batch_size

    def paid_cents(self, purpose: Purpose) -> int:
        return sum(each.cents or 0 for each in self.entries if each.purpose == purpose)

    @property
    def is_marked_rewarded(self) -> bool:
        return any(each.purpose == Purpose.REWARD for each in self.entries)

    @cached_property
    def has_finished(self) -> bool:
        return self.participation.state == State.FINISHED

    @cached_property
    def status(self) -> str | None:
        """Their status on Prolific, or None if there is no current one to go by."""
        if self.submission is None:
            return None
        # Whoever was last seen at work, and has finished since, has presumably handed in.
        was_at_work = self.submission.status in Submission.UNDER_WAY
        if was_at_work and self.has_finished and self._list_predates(self.participation.ended_at):
            return None
        return self.submission.status

    def _list_predates(self, time: datetime | None, grace: timedelta = timedelta()) -> bool:
        """Whether Prolific's list was last read before `time`, or less than `grace` after it."""
        matched_at = self.recruitment.matched_at
        return matched_at is None or time is None or time + grace > matched_at

    @cached_property
    def is_payable(self) -> bool:
        if self.submission is None and should_have_submission(self.recruitment, self.participation):
            return False
        return self.participation.is_paid and bool(self.recruiter_id)

    @cached_property
    def waits_for_prolific(self) -> bool:
        """Whether their submission may yet be paid in full, so that a bonus could pay twice."""
        if self.status in Submission.UNDER_WAY:
            return True
        if not self.has_finished:
            is_unlisted = self.submission is None and self.recruitment.matched_at is not None
            return is_unlisted or self.status == Status.AWAITING_REVIEW
        if self.status != Status.TIMED_OUT:
            return False
        # Every browser that finishes shows the code, so they may hand in after the last of them.
        finished = [each for each in self.batches if each.state == State.FINISHED]
        return any(self._list_predates(each.ended_at, GRACE) for each in finished)

    @property
    def got_reward_as_bonus(self) -> bool:
        return self.has_finished and any(
            each.purpose == Purpose.WORK and each.participation_id == self.participation.pk
            for each in self.entries
        )

    @property
    def needs_decision(self) -> bool:
        """Whether a reviewer must decide, since their return may stand in for a rejection."""
        has_returned = self.has_finished and self.status == Status.RETURNED
        is_unpaid = self.is_payable and not self.got_reward_as_bonus
        return has_returned and self.has_unexcused_failed_checks and is_unpaid

    @property
    def is_to_approve(self) -> bool:
        if self.got_reward_as_bonus or self.is_marked_rewarded:
            return False
        can_be_approved = self.status in (None, Status.AWAITING_REVIEW)
        return self.is_payable and self.has_finished and can_be_approved

    @property
    def pages_paid_by_bonus(self) -> int:
        """The pages of their batch that no approval will pay for."""
        if not self.is_payable or self.waits_for_prolific or self.needs_decision:
            return 0
        if self.has_finished:
            return self.pages_in_batch if self.status in Submission.GIVEN_UP else 0
        is_unpaid = self.status is None or self.status in Submission.GIVEN_UP
        return self.pages_done if is_unpaid else 0

    @property
    def earns_top_up(self) -> bool:
        is_paid_in_full = self.status in (None, Status.AWAITING_REVIEW, Status.APPROVED)
        is_paid = is_paid_in_full or self.pages_paid_by_bonus > 0
        return self.is_payable and self.has_finished and is_paid

    def worth_cents(self, pages: int) -> int:
        if pages and self.recruitment.reward_cents is None:
            raise CasebenchError("Set the reward under Recruiting: part-pay is a share of it.")
        reward = self.recruitment.reward_cents or 0
        if pages and any(each.found_full for each in self.batches):
            # They did not choose to stop, so their time before the first task is paid in full.
            fixed = _fixed_share(self.recruitment, self.pages_in_batch)
            return math.ceil(round(reward * (fixed + (1 - fixed) * pages / self.pages_in_batch), 6))
        return math.ceil(reward * pages / self.pages_in_batch)

    def balance_cents(self, purpose: Purpose) -> int:
        """The bonus that they have earned for this, less what they have had. It can be negative."""
        if not recruiter_of(self.recruitment).pays_money:
            earned = 0
        elif purpose == Purpose.TOP_UP:
            earned = self.recruitment.top_up_cents if self.earns_top_up else 0
        else:
            earned = self.worth_cents(self.pages_paid_by_bonus)
        return earned - self.paid_cents(purpose)

    @property
    def owed_top_up_cents(self) -> int:
        return max(0, self.balance_cents(Purpose.TOP_UP))

    @cached_property
    def owed_cents(self) -> int:
        """A top-up that was paid and then lowered is never taken out of the pay for their pages."""
        return max(0, self.balance_cents(Purpose.WORK)) + self.owed_top_up_cents

    @property
    def reason(self) -> str:
        if not self.has_finished:
            how = "Found the study full" if self.participation.found_full else "Stopped"
            return f"{how} after {self.pages_done} of {self.pages_in_batch} pages"
        if self.pages_paid_by_bonus and self.owed_cents > self.owed_top_up_cents:
            return "Finished, but returned or timed out"
        return "Top-up"

    @property
    def fingerprint(self) -> str:
        """A text that changes whenever the amount to pay them could have changed."""
        paid = self.paid_cents(Purpose.WORK) + self.paid_cents(Purpose.TOP_UP)
        reward, currency = self.recruitment.reward_cents or 0, self.recruitment.currency
        return f"{self.participation.pk}-{self.owed_cents}-{paid}-{reward}-{currency}"


def _fixed_share(recruitment: Recruitment, pages: int) -> float:
    """Return the share of the estimated time that does not depend on the number of tasks."""
    per_task = recruitment.planned_pay.minutes_per_task
    if not recruitment.minutes:
        return FIXED_MINUTES / (FIXED_MINUTES + per_task * pages)
    fixed: float = FIXED_MINUTES
    if recruitment.planned and recruitment.timed_batch:
        fixed = recruitment.minutes - per_task * recruitment.timed_batch
    return min(max(fixed / recruitment.minutes, 0), 1)


def should_have_submission(recruitment: Recruitment, participation: WorkRecord) -> bool:
    """Whether Prolific's list was read after this worker arrived, and so should name them."""
    return recruitment.matched_at is not None and participation.arrived_at < recruitment.matched_at


def accounts_of(study: Study) -> list[Account]:
    """Return one account for each person, however many batches or spellings of an id they have."""
    recruitment, submissions = recruitment_of(study), submissions_by_participant(study)
    entries = records.ledger_entries(study)
    unexcused = _unexcused_failures(recruitment, submissions.values())
    real_batches = study.participations.filter(batch_size__gt=0, is_simulated=False)
    tasks_done = records.tasks_done_in_split_batches(study)
    accounts = []
    for recruiter_id, batches in records.people_among(study, real_batches):
        main = _batch_to_pay_for(batches)
        if main is None:
            continue
        # A batch that is marked "Do not pay" adds no pages to one that is paid.
        included = [each for each in batches if each.is_paid == main.is_paid]
        tasks = [task for each in included for task in tasks_done.get(each.pk, [])]
        repeated = len(tasks) - len(set(tasks))
        pages_done = sum(each.position - 1 for each in included) - repeated
        accounts.append(
            Account(
                recruitment=recruitment,
                batches=batches,
                participation=main,
                recruiter_id=recruiter_id,
                submission=submissions.get(id_key(recruiter_id)),
                pages_done=min(batches[0].batch_size, pages_done),
                entries=[entry for each in batches for entry in entries.get(each.pk, [])],
                has_unexcused_failed_checks=main.pk in unexcused,
            )
        )
    return accounts


def _unexcused_failures(recruitment: Recruitment, reports: Iterable[SubmissionReport]) -> set[int]:
    # Reading every check's answer is slow, and the result matters only after a return.
    if not any(each.status == Status.RETURNED for each in reports):
        return set()
    excused = recruitment.study.participations.filter(decisions__outcome=Decision.Outcome.PAY)
    return records.failed_checks(recruitment).keys() - set(excused.values_list("pk", flat=True))


def _batch_to_pay_for(batches: list[WorkRecord]) -> WorkRecord | None:
    ended = [each for each in batches if each.state in REVIEWABLE]
    main = max(ended, key=lambda each: (each.is_paid, progress_rank(each)), default=None)
    # Part-pay now, and the reward when they finish elsewhere, would pay for the same pages twice.
    if main and main.state == State.STOPPED and any(each.state in WORKING for each in batches):
        return None
    return main


def earns_part_pay(participation: Participation) -> bool:
    """Whether stopping where they are puts them on the list of bonuses."""
    if participation.position == 1 or not participation.is_paid:
        return False
    study = participation.study
    recruitment = recruitment_of(study)
    if not (recruitment.reward_cents and recruiter_of(recruitment).pays_money):
        return False
    rejected = study.submissions.filter(status=Status.REJECTED).id_keys()
    known = study.recruiter_ids.filter(participation=participation)
    return known.exclude(key__in=rejected).exists()


def to_approve(accounts: Iterable[Account]) -> list[Account]:
    return [account for account in accounts if account.is_to_approve]


def owed_bonuses(accounts: Iterable[Account]) -> list[Account]:
    return [account for account in accounts if account.owed_cents]


def fingerprint_of(accounts: Iterable[Account]) -> str:
    """Identify a list. Its form sends this back, so that only what was shown is acted on."""
    return " ".join(account.fingerprint for account in accounts)


def accounts_as_shown(accounts: Iterable[Account], fingerprint: str) -> list[Account]:
    """Return the accounts that were on a list. Whoever has joined it since waits for the next."""
    shown = set(fingerprint.split())
    found = [account for account in accounts if account.fingerprint in shown]
    if not found or len(found) != len(shown):
        raise CasebenchError(
            "That list has changed since it was shown, or has been dealt with already, so this "
            "did nothing. Payments shows what has been paid and what is still owed."
        )
    return found
