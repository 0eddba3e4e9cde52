"""The time, the pay and the number of tasks with which the consent page opens."""

import math
from dataclasses import dataclass
from decimal import Decimal

from django.utils.formats import number_format
from django.utils.translation import get_language_bidi
from django.utils.translation import gettext as _

from annotation.models import Check, Study
from annotation.models.recruiting import Recruitment
from annotation.records.timing import FIXED_MINUTES
from annotation.recruiters.recruitment import recruiter_of, recruitment_of
from annotation.text.money import SYMBOLS


@dataclass(frozen=True)
class Terms:
    """What is not known is None or empty, and the page leaves it out."""

    minutes: int | None
    # This counts the checks and the warm-up, as a task's page does.
    pages: int
    pay: str
    screen_out_pay: str
    is_unpaid: bool
    is_for_credit: bool


def terms_of(
    study: Study, *, tasks: int, check_kinds: list[str], minutes_per_task: float | None
) -> Terms:
    recruitment = recruitment_of(study)
    wanted = {Check.Kind.ATTENTION: study.attention_checks, Check.Kind.GOLD: study.gold_items}
    is_for_credit = not recruiter_of(recruitment).pays_money
    screen_out_cents = recruitment.screen_out_cents if recruitment.pays_screen_outs else 0
    return Terms(
        minutes=_minutes(recruitment, tasks, minutes_per_task),
        pages=tasks + sum(min(most, check_kinds.count(kind)) for kind, most in wanted.items()),
        pay="" if is_for_credit else _money(recruitment.reward_cents, recruitment.currency),
        screen_out_pay=_money(screen_out_cents, recruitment.currency),
        is_unpaid=recruitment.pay_by == Recruitment.PayBy.UNPAID,
        is_for_credit=is_for_credit,
    )


def _minutes(recruitment: Recruitment, tasks: int, per_task: float | None) -> int | None:
    """Give the researcher's estimate, unless they have none or made it for a shorter batch."""
    added = tasks - (recruitment.timed_batch or tasks)
    if recruitment.minutes and added <= 0:
        return recruitment.minutes
    if per_task is None:
        return None
    if recruitment.minutes:
        return math.ceil(round(recruitment.minutes + added * per_task, 6))
    return math.ceil(round(FIXED_MINUTES + tasks * per_task, 6))


def _money(cents: int | None, currency: str) -> str:
    if not cents:
        return ""
    # Django gives Arabic a decimal comma, which most of its readers would take for thousands.
    amount = number_format(Decimal(cents) / 100, decimal_pos=2, use_l10n=not get_language_bidi())
    return _("%(symbol)s%(amount)s") % {"symbol": SYMBOLS[currency], "amount": amount}
