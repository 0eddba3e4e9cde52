"""A statement for each person of what is paid, owed, waiting or withheld, and why.

Statements are worked out from the records each time. Every amount is on exactly one line of one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from django.db.models import TextChoices
from django.utils.dateformat import format as format_date

from annotation.models import Decision, Study
from annotation.models.recruiting import Payment, Submission
from annotation.payments.dues import Account, accounts_of
from annotation.payments.records import LedgerEntry, Purpose, ledger_entries
from annotation.recruiters.recruitment import recruiter_of

Status = Submission.Status

REWARD, PART_PAY, TOP_UP, BONUS, CREDIT = "Reward", "Part-pay", "Top-up", "Bonus", "Credit"

ON_THE_BONUS_LIST = "It is on the list of bonuses."


class Standing(TextChoices):
    PAID = "paid"
    SENT = "sent", "On its way"
    OWED = "owed"
    WAITING = "waiting"
    WITHHELD = "withheld"
    UNKNOWN = "unknown", "Not known"


# A payment in any other state, unless it has failed, is on its way.
PAYMENT_STANDINGS: dict[str, tuple[Standing, str]] = {
    Payment.State.BY_HAND: (Standing.PAID, "was marked as paid by hand"),
    Payment.State.PAID: (Standing.PAID, "was paid as a bonus on Prolific"),
    Payment.State.UNKNOWN: (Standing.UNKNOWN, "got no clear answer, so it may have been paid"),
}


@dataclass(frozen=True)
class Line:
    item: str
    cents: int | None
    """This is None where the amount is not known here."""
    currency: str
    standing: Standing
    why: str


@dataclass(frozen=True)
class Statement:
    worker: str
    recruiter_id: str
    participation_ids: list[int]
    lines: list[Line]


def statements_of(study: Study, accounts: Iterable[Account] | None = None) -> list[Statement]:
    """Return one for each person who has ended a batch, or who was paid and then erased."""
    decisions = Decision.objects.filter(participation__study=study).order_by("pk")
    refusals = decisions.filter(outcome=Decision.Outcome.DO_NOT_PAY)
    reasons = dict(refusals.values_list("participation", "reason"))
    statements = []
    for account in accounts_of(study) if accounts is None else accounts:
        main, lines = account.participation, list(_paid_lines(account))
        if main.is_paid:
            lines += _outstanding_lines(account)
        else:
            lines += _withheld_lines(account, reasons.get(main.pk, ""))
        ids = [each.pk for each in account.batches]
        statements.append(Statement(main.worker, account.recruiter_id, ids, lines))
    covered = {pk for each in statements for pk in each.participation_ids}
    others = {pk: entries for pk, entries in ledger_entries(study).items() if pk not in covered}
    for pk, worker in study.participations.filter(pk__in=others).values_list("pk", "worker"):
        lines = [_ledger_line(entry, work_item=BONUS) for entry in others[pk]]
        statements.append(Statement(worker, "", [pk], lines))
    return statements


def _ledger_line(entry: LedgerEntry, *, work_item: str) -> Line:
    """`work_item` is what the line is called if the entry is a bonus for pages done."""
    payment = entry.payment
    item = {Purpose.REWARD: REWARD, Purpose.TOP_UP: TOP_UP, Purpose.WORK: work_item}[entry.purpose]
    on_its_way = Standing.SENT, "is being paid by Prolific"
    standing, what = PAYMENT_STANDINGS.get(payment.state, on_its_way)
    why = f"{payment}, of {format_date(payment.created_at, 'j F Y')}, {what}."
    if entry.cents is None:
        why += " Its amount was not recorded."
    return Line(item, entry.cents, payment.currency, standing, why)


def _paid_lines(account: Account) -> Iterator[Line]:
    for entry in account.entries:
        is_whole = account.has_finished and entry.participation_id == account.participation.pk
        yield _ledger_line(entry, work_item=REWARD if is_whole else PART_PAY)
    terms = account.recruitment
    if account.status == Status.APPROVED:
        why = "Their submission is approved on Prolific."
        yield Line(REWARD, terms.reward_cents, terms.currency, Standing.PAID, why)
    elif account.status in Submission.PAID:
        why = "Prolific has paid a part of it. Its site has the amount."
        yield Line(REWARD, None, terms.currency, Standing.PAID, why)


def _withheld_lines(account: Account, reason: str) -> list[Line]:
    """Return what would be outstanding if the worker were not marked "Do not pay"."""
    why = f"Marked “Do not pay”: {reason.rstrip('.')}."
    if account.status == Status.AWAITING_REVIEW:
        why += " Prolific still pays the reward after 21 days, unless you reject them there."
    if_paid = replace(account, participation=account.participation._replace(is_paid=True))
    lines = _outstanding_lines(if_paid)
    return [replace(line, standing=Standing.WITHHELD, why=why) for line in lines]


def _outstanding_lines(account: Account) -> list[Line]:
    terms, recruiter = account.recruitment, recruiter_of(account.recruitment)
    if terms.pay_by == terms.PayBy.UNPAID:
        return []
    if not recruiter.pays_money:
        why = f"{recruiter.site} keeps the record of who has had it."
        credit = Line(CREDIT, None, terms.currency, Standing.UNKNOWN, why)
        return [credit] if account.has_finished else []
    lines = [_outstanding_for_pages(account)]
    top_up = max(0, terms.top_up_cents - account.paid_cents(Purpose.TOP_UP))
    if account.earns_top_up:
        lines.append(Line(TOP_UP, top_up, terms.currency, Standing.OWED, ON_THE_BONUS_LIST))
    elif account.has_finished and (obstacle := _obstacle(account)):
        lines.append(Line(TOP_UP, top_up, terms.currency, *obstacle))
    return [line for line in lines if line and line.cents != 0]


def _outstanding_for_pages(account: Account) -> Line | None:
    terms = account.recruitment
    if account.is_to_approve:
        return Line(REWARD, terms.reward_cents, terms.currency, *_approval_standing(account))
    item = REWARD if account.has_finished else PART_PAY
    if terms.reward_cents is None:
        cents, why = None, "Set the reward under Recruiting: this is worked out from it."
    else:
        pages = account.pages_in_batch if account.has_finished else account.pages_done
        cents = max(0, account.worth_cents(pages) - account.paid_cents(Purpose.WORK))
        why = f"{account.reason}. {ON_THE_BONUS_LIST}"
    if account.pages_paid_by_bonus:
        return Line(item, cents, terms.currency, Standing.OWED, why)
    is_paid_here = account.is_marked_rewarded or account.got_reward_as_bonus
    if is_paid_here or account.status in Submission.PAID or not account.pages_done:
        return None
    obstacle = _obstacle(account)
    return Line(item, cents, terms.currency, *obstacle) if obstacle else None


def _approval_standing(account: Account) -> tuple[Standing, str]:
    recruiter = recruiter_of(account.recruitment)
    if recruiter.is_paid_by_researcher:
        return Standing.OWED, "They are on the list to pay in full."
    if account.status == Status.AWAITING_REVIEW or account.recruitment.matched_at:
        return Standing.OWED, "They are on the list to approve."
    why = f"They are on the list to approve. Only {recruiter.site} knows whether you have done so."
    return Standing.UNKNOWN, why


def _obstacle(account: Account) -> tuple[Standing, str] | None:
    """Say what keeps the worker off the lists, if anything does."""
    if not account.recruiter_id:
        return Standing.UNKNOWN, "No id is stored for them, so they are on no list."
    if not account.is_payable:
        return Standing.WITHHELD, "Prolific’s list has no submission from this id."
    if account.status == Status.REJECTED:
        return Standing.WITHHELD, "Their submission is rejected on Prolific."
    if account.needs_decision:
        return Standing.WAITING, (
            "They failed the attention checks and returned their submission. Choose “Pay” or "
            "“Do not pay” on their page."
        )
    if account.waits_for_prolific and account.status == Status.TIMED_OUT:
        return Standing.WAITING, (
            "They timed out, and may yet be approved. It becomes a bonus if Prolific says the "
            "same an hour after they finished."
        )
    if account.waits_for_prolific or account.status == Status.UNKNOWN:
        return Standing.WAITING, "Prolific does not yet show how their submission ends."
    return None
