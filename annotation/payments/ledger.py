"""The record of payments, which is what keeps any from being paid twice."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.utils import timezone

from annotation.database.locking import locked
from annotation.errors import CasebenchError
from annotation.jobs.runner import PENDING
from annotation.models import Study, User
from annotation.models.recruiting import Bonus, Payment
from annotation.payments import dues
from annotation.records.log import log_event
from annotation.recruiters.recruitment import recruiter_of, recruitment_of
from annotation.text.money import money_text
from annotation.text.words import count

State = Payment.State

BONUS_JOB = "bonus"
# A payment is in the state `sending` for one request, which takes far less than this.
SENDING_AT_MOST = timedelta(minutes=2)
# Prolific pays "within minutes", so an absence proves nothing before this.
WAIT_BEFORE_MARKING_UNPAID = timedelta(hours=1)


def record_bonuses(study: Study, owed: Sequence[dues.Account], state: str, by: User | None) -> None:
    """Record one payment. The caller holds the study's lock, and worked out `owed` under it."""
    currency = owed[0].recruitment.currency
    payment = study.payments.create(state=state, currency=currency, created_by=by)
    Bonus.objects.bulk_create(
        Bonus(
            payment=payment,
            participation_id=each.participation.pk,
            cents=each.owed_cents,
            top_up_cents=each.owed_top_up_cents,
        )
        for each in owed
    )
    total = money_text(sum(each.owed_cents for each in owed), currency)
    description = f"{payment}, of {total} to {len(owed):,}: {payment.get_state_display().lower()}."
    log_event(study, "pay", description, by=by)


def mark_bonuses_paid(*, study: Study, shown: str, by: User | None) -> None:
    """Mark the list of bonuses whose fingerprint is `shown` as paid."""
    with locked(study.pk) as current:
        owed = dues.accounts_as_shown(dues.owed_bonuses(dues.accounts_of(current)), shown)
        record_bonuses(current, owed, State.BY_HAND, by)


def mark_rewards_paid(*, study: Study, shown: str, by: User | None) -> None:
    """Mark the list of rewards whose fingerprint is `shown` as paid."""
    with locked(study.pk) as current:
        terms = recruitment_of(current)
        recruiter = recruiter_of(terms)
        if not recruiter.is_paid_by_researcher:
            raise CasebenchError(f"{recruiter.site} keeps its own record of who has been approved.")
        due = dues.accounts_as_shown(dues.to_approve(dues.accounts_of(current)), shown)
        payment = current.payments.create(
            state=State.BY_HAND,
            reward_cents=terms.reward_cents,
            currency=terms.currency,
            created_by=by,
        )
        payment.rewarded.add(*(each.participation.pk for each in due))
        log_event(current, "pay", f"{payment}: {count(len(due), 'worker')} paid in full.", by=by)


def change_state(payment: Payment, *, was: Sequence[str], to: str, **fields: Any) -> bool:
    """Change a payment's state if it is still one of `was`. Of two callers, only one gets True."""
    return bool(Payment.objects.filter(pk=payment.pk, state__in=was).update(state=to, **fields))


def settle_abandoned_payments(study: Study) -> None:
    """Mark the payments whose job died or was cancelled as unknown, or as not paid."""
    stuck = study.payments.filter(state=State.SENDING, sent_at__lt=timezone.now() - SENDING_AT_MOST)
    stuck.update(state=State.UNKNOWN, note="Its job stopped while it was being sent.")
    with locked(study.pk):
        if not study.jobs.filter(state__in=PENDING, kind=BONUS_JOB).exists():
            unsent = study.payments.filter(state=State.QUEUED)
            unsent.update(state=State.FAILED, note="Its job ended before it was sent.")


def resolve_payment(*, study: Study, payment_id: int, was_paid: bool, by: User | None) -> None:
    """Take the researcher's word for a payment that is unknown, or was marked paid by mistake."""
    with locked(study.pk) as current:
        payment = current.payments.filter(pk=payment_id).first()
        if payment is None:
            raise CasebenchError("This study has no such payment.")
        if was_paid:
            was, to = [State.UNKNOWN], State.PAID
        elif payment.sent_at and timezone.now() - payment.sent_at < WAIT_BEFORE_MARKING_UNPAID:
            raise CasebenchError("Prolific may still pay it. Wait an hour from when it was sent.")
        else:
            was, to = [State.UNKNOWN, State.SENT, State.BY_HAND], State.FAILED
        note = f"A researcher marked it as {'paid' if was_paid else 'not paid'}."
        if not change_state(payment, was=was, to=to, note=note):
            raise CasebenchError(f"{payment} is {payment.get_state_display().lower()}.")
        log_event(current, "pay", f"Marked {str(payment).lower()} {to.label.lower()}.", by=by)
