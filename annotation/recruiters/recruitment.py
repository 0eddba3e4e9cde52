"""A study's choice of recruiter, and what it offers workers."""

import math
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest

from annotation.access.links import entry_url
from annotation.collection.assignment import tasks_per_visit
from annotation.database.locking import locked
from annotation.database.prepared import prepared
from annotation.errors import CasebenchError, SettingError
from annotation.models import Study, User
from annotation.models.recruiting import Payment, Recruitment, prolific_study_of
from annotation.records.log import log_event
from annotation.recruiters import listing
from annotation.recruiters.platforms import OPEN, PROLIFIC, RECRUITERS, Recruiter
from annotation.text.money import money_text

PayBy = Recruitment.PayBy

FIXED_ONCE_PUBLISHED = (
    "currency",
    "minutes",
    "reward_cents",
    "content_warning",
    "screen_out_cents",
    "screen_out_slots",
)


@prepared
def _recruitment(study_id: int) -> QuerySet[Recruitment]:
    return Recruitment.objects.filter(study=study_id)


def recruitment_of(study: Study) -> Recruitment:
    """Read the row afresh. A study that has chosen nothing gets an unsaved one with defaults."""
    recruitment = next(iter(_recruitment(study.pk)), None) or Recruitment()
    recruitment.study = study
    return recruitment


@prepared
def _unpaid(study_id: int) -> QuerySet[Recruitment, int]:
    unpaid = Recruitment.objects.filter(study=study_id, pay_by=PayBy.UNPAID)
    return unpaid.values_list("pk", flat=True)


def is_unpaid(study: Study) -> bool:
    return bool(_unpaid(study.pk))


def recruiter_of(recruitment: Recruitment) -> Recruiter:
    return RECRUITERS[recruitment.recruiter]


def require_prolific(study: Study) -> None:
    if recruitment_of(study).recruiter != PROLIFIC:
        raise CasebenchError("Choose Prolific as the study’s recruiter first.")


def minimum_hourly_cents(recruitment: Recruitment) -> int | None:
    return recruiter_of(recruitment).minimum_hourly_cents.get(recruitment.currency)


def link_to_paste(study: Study, request: HttpRequest | None = None) -> str:
    """Return the link with the recruiter's placeholders, or "" if each person has their own."""
    recruiter = recruiter_of(recruitment_of(study))
    return entry_url(study, request) + recruiter.query if recruiter.has_one_link else ""


def choose_recruiter(*, study: Study, recruiter: str, by: User | None) -> None:
    if recruiter not in RECRUITERS:
        raise CasebenchError(f"The recruiter is one of: {', '.join(RECRUITERS)}.")
    chosen = RECRUITERS[recruiter]
    with locked(study.pk) as current:
        recruitment = recruitment_of(current)
        if recruitment.recruiter == recruiter:
            return
        _require_free_to_switch(recruitment, chosen)
        recruitment.recruiter = recruiter
        recruitment.completion_url = recruitment.screen_out_url = ""
        recruitment.screen_out_cents = recruitment.screen_out_slots = 0
        recruitment.pay_by = PayBy.ID
        currencies = list(chosen.minimum_hourly_cents)
        if currencies and recruitment.currency not in currencies:
            if recruitment.reward_cents or recruitment.top_up_cents:
                raise CasebenchError(
                    f"{chosen.label} pays in {' or '.join(currencies)}, and this study’s pay is "
                    f"set in {recruitment.currency}. Nothing is converted, so change the currency "
                    "and the reward first, and then choose the recruiter."
                )
            recruitment.currency = currencies[0]
        recruitment.save()
        log_event(current, "recruit", f"Set the recruiter: {chosen.label}.", by=by)


def _require_free_to_switch(recruitment: Recruitment, chosen: Recruiter) -> None:
    """Each recruiter keeps its own record of who was paid, and a study can follow only one."""
    study, present = recruitment.study, recruiter_of(recruitment)
    keeps_same_record = present.is_paid_by_researcher and chosen.is_paid_by_researcher
    if prolific_study_of(study).prolific_id:
        reason = "is connected to a study on Prolific"
    elif study.submissions.exists():
        reason = "has submissions on Prolific"
    elif _has_payments(study) and not keeps_same_record:
        reason = "has payments on record"
    else:
        return
    raise CasebenchError(
        f"This study {reason}, so its recruiter is fixed. To recruit elsewhere, clone it."
    )


def _has_payments(study: Study) -> bool:
    return study.payments.exclude(state=Payment.State.FAILED).exists()


def change_terms(*, study: Study, changes: Mapping[str, Any], by: User | None) -> None:
    """Set the time, the pay and how it is paid, the warning and where workers return to."""
    with locked(study.pk) as current:
        recruitment = recruitment_of(current)
        changed = [name for name, value in changes.items() if getattr(recruitment, name) != value]
        is_published = prolific_study_of(current).is_published
        for name in changed:
            if name in FIXED_ONCE_PUBLISHED and is_published:
                raise SettingError(name, "Prolific fixed this when the study was published.")
            setattr(recruitment, name, changes[name])
        _validate_pay(recruitment, set(changed))
        _validate_screen_out_pay(recruitment)
        _validate_urls(recruitment, set(changed))
        if "minutes" in changes and not is_published:
            recruitment.timed_batch = tasks_per_visit(current)
        _drop_outdated_plan(recruitment, set(changed))
        recruitment.save()
        if changed:
            reward = money_text(recruitment.reward_cents or 0, recruitment.currency)
            top_up = money_text(recruitment.top_up_cents, recruitment.currency)
            minutes = f" for {recruitment.minutes} minutes" if recruitment.minutes else ""
            how = {"code": ", paid by code", "unpaid": ", unpaid"}.get(recruitment.pay_by, "")
            if recruitment.pays_screen_outs:
                how += f", {listing.describe_screen_out_pay(recruitment)} screened out"
            description = f"Changed the terms: {reward}{minutes}, top-up {top_up}{how}."
            log_event(current, "recruit", description, by=by)


def _drop_outdated_plan(recruitment: Recruitment, changed: set[str]) -> None:
    """A plan's paragraph gives the time and pay, so a draft with other terms must drop it."""
    study, planned = recruitment.study, recruitment.planned_pay
    is_repriced = changed & {"minutes", "reward_cents", "top_up_cents", "currency"}
    if planned.reward_cents and is_repriced and study.state == Study.State.DRAFT:
        Study.objects.filter(pk=study.pk).update(plan_summary="")
    if planned.budget_cents and "currency" in changed:
        recruitment.planned |= {"budget_cents": None}


def _validate_pay(recruitment: Recruitment, changed: set[str]) -> None:
    recruiter = recruiter_of(recruitment)
    for name in changed & {"currency", "minutes", "content_warning", "pay_by"}:
        field: Any = Recruitment._meta.get_field(name)
        try:
            field.clean(getattr(recruitment, name), recruitment)
        except ValidationError as error:
            raise SettingError(name, " ".join(error.messages)) from None
    # What is still owed is worked out from what was paid, so both must be in one currency.
    if "currency" in changed and _has_payments(recruitment.study):
        raise SettingError(
            "currency",
            "Payments are on record in the present currency, so it is fixed. If it was wrong, an "
            "owner can take those marks back under Payments first.",
        )
    if recruitment.pay_by != PayBy.ID and recruitment.recruiter != OPEN:
        raise SettingError("pay_by", f"With {recruiter.label}, every worker comes with an id.")
    offers_pay = recruitment.reward_cents or recruitment.top_up_cents
    if recruitment.pay_by == PayBy.UNPAID and offers_pay:
        raise SettingError(
            "pay_by", "An unpaid study has no reward or top-up. Set them to 0, under Recruiting."
        )
    currencies = recruiter.minimum_hourly_cents
    if currencies and recruitment.currency not in currencies:
        raise SettingError("currency", f"{recruiter.label} pays in {' or '.join(currencies)}.")


def _validate_screen_out_pay(recruitment: Recruitment) -> None:
    if not recruitment.pays_screen_outs:
        return
    if recruitment.recruiter != PROLIFIC:
        raise SettingError("screen_out_cents", "Only Prolific pays those who are screened out.")
    if recruitment.screen_out_cents >= (recruitment.reward_cents or math.inf):
        raise SettingError("screen_out_cents", "The screen-out pay must be less than the reward.")
    if not recruitment.screen_out_slots:
        raise SettingError("screen_out_slots", "Say how many screen-outs may be paid at most.")


def _validate_urls(recruitment: Recruitment, changed: set[str]) -> None:
    recruiter = recruiter_of(recruitment)
    for name in ("completion_url", "screen_out_url"):
        url = getattr(recruitment, name)
        if url and name in changed:
            if name not in recruiter.url_settings:
                raise SettingError(name, f"{recruiter.label} takes no such address.")
            recruiter.check_url(name, url)
    if recruitment.screen_out_url and recruitment.screen_out_url == recruitment.completion_url:
        raise SettingError("screen_out_url", "That is the address that pays in full.")


def copy_recruitment(*, study: Study, clone: Study) -> None:
    """Give a clone the same terms. Keys, addresses and invitations belong to one run, and stay."""
    names = ["recruiter", "pay_by", "demographic_columns", "timed_batch", "planned"]
    terms = Recruitment.objects.filter(study=study).values(*names, *FIXED_ONCE_PUBLISHED).first()
    if terms:
        Recruitment.objects.create(study=clone, **terms)
