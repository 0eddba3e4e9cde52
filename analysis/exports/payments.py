"""Lists to paste into a recruiter's site, and the table of who was paid what."""

from analysis.exports.table import Rows, Table
from annotation.models import Study
from annotation.payments.dues import accounts_of, owed_bonuses, to_approve
from annotation.payments.statements import statements_of
from annotation.text.money import decimal_text


def _approval_rows(study: Study) -> Rows:
    return ({"recruiter_id": each.recruiter_id} for each in to_approve(accounts_of(study)))


def _bonus_rows(study: Study) -> Rows:
    owed = owed_bonuses(accounts_of(study))
    return (
        {"recruiter_id": each.recruiter_id, "amount": decimal_text(each.owed_cents)}
        for each in owed
    )


def _payment_rows(study: Study) -> Rows:
    return (
        {
            "worker": each.worker,
            "recruiter_id": each.recruiter_id or None,
            "item": line.item.lower(),
            "amount": None if line.cents is None else decimal_text(line.cents),
            "currency": line.currency,
            "standing": line.standing.value,
            "why": line.why,
        }
        for each in statements_of(study)
        for line in each.lines
    )


TABLES = {
    "approvals": Table(
        "recruiter_id",
        _approval_rows,
        "Who is to be paid in full. As CSV it is one line of ids, to paste.",
        is_payment_list=True,
        is_bare=True,
    ),
    "bonuses": Table(
        "recruiter_id amount",
        _bonus_rows,
        "The bonuses that are owed. As CSV it has no header, to paste.",
        is_payment_list=True,
        is_bare=True,
    ),
    "payments": Table(
        "worker recruiter_id item amount currency standing why",
        _payment_rows,
        "A row for each amount of each worker. It is a record, not a list to paste.",
        is_payment_list=True,
    ),
}
