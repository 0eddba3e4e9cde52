"""The pages for choosing a recruiter, setting the terms, and making personal links."""

from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotation.access.roles import may_see_private
from annotation.admin.base import editor_view, job_card, researcher, study_view
from annotation.admin.recruiting.base import button, latest_job, private_view, recruit_page
from annotation.collection.progress import workers_needed
from annotation.forms import EditForm, Form, showing_refusals
from annotation.models import Ending, Study
from annotation.models.recruiting import Recruitment, prolific_study_of
from annotation.recruiters import listing
from annotation.recruiters.invitations import invite, invitees, withdraw_invitation
from annotation.recruiters.platforms import OPEN, PROLIFIC, RECRUITERS
from annotation.recruiters.recruitment import (
    FIXED_ONCE_PUBLISHED,
    change_terms,
    choose_recruiter,
    link_to_paste,
    minimum_hourly_cents,
    recruiter_of,
    recruitment_of,
)
from annotation.studies import spending
from annotation.studies.recruits import describe_recruits
from annotation.text.money import decimal_text, hourly_cents
from annotation.text.words import count, quote_all

PAGE_SIZE = 100
MAX_AMOUNT = 500
MODEL_FIELDS = forms.fields_for_model(Recruitment)


class MoneyField(forms.DecimalField):
    """An amount that is typed in pounds or dollars, and cleaned to pence or cents."""

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=MAX_AMOUNT, decimal_places=2, **options)

    def prepare_value(self, value: Any) -> Any:
        return decimal_text(value) if isinstance(value, int) else value

    def clean(self, value: Any) -> Any:
        amount: Decimal | None = super().clean(self.prepare_value(value))
        return int(100 * (amount or 0))


class TermsForm(EditForm, forms.Form):
    why_fixed = "The study was published while you were editing, which fixed this."

    minutes = MODEL_FIELDS["minutes"]
    reward_cents = MoneyField(
        label="Reward", help_text="For a whole batch, in pounds, dollars or euros: 2.50, not 250."
    )
    currency = MODEL_FIELDS["currency"]
    top_up_cents = MoneyField(
        label="Top-up",
        required=False,
        help_text="A bonus for everybody who finishes, on top of the reward.",
    )
    screen_out_cents = MoneyField(
        label="Screen-out pay",
        required=False,
        help_text="Prolific pays it to whoever is screened out, in workspaces that allow this. "
        "With 0, they are asked to return the study unpaid.",
    )
    screen_out_slots = forms.IntegerField(
        label="Paid screen-outs",
        min_value=0,
        max_value=1_000_000,
        help_text="Prolific pauses the study once it has paid this many.",
    )
    pay_by = MODEL_FIELDS["pay_by"]
    content_warning = MODEL_FIELDS["content_warning"]

    def __init__(self, data: Any, recruitment: Recruitment) -> None:
        is_published = prolific_study_of(recruitment.study).is_published
        self.suggested = spending.suggested_terms(recruitment, is_published=is_published)
        super().__init__(data, initial=vars(recruitment) | self.suggested)
        recruiter = recruiter_of(recruitment)
        if not recruiter.pays_money:
            for name in ("reward_cents", "currency", "top_up_cents"):
                del self.fields[name]
        if recruitment.recruiter == OPEN:
            self.fields["pay_by"].required = False
        else:
            del self.fields["pay_by"]
        if recruitment.recruiter != PROLIFIC:
            del self.fields["content_warning"]
        elif is_published:
            for name in FIXED_ONCE_PUBLISHED:
                self.fields[name].disabled = True
        if recruitment.recruiter != PROLIFIC or not recruitment.study.sorts_workers:
            del self.fields["screen_out_cents"], self.fields["screen_out_slots"]
        for name, (label, help_text) in recruiter.url_settings.items():
            self.fields[name] = forms.CharField(
                label=label, help_text=help_text, required=False, max_length=500
            )

    def clean_pay_by(self) -> str:
        return str(self.cleaned_data["pay_by"] or self.initial["pay_by"])

    def clean(self) -> dict[str, Any] | None:
        if self.cleaned_data.get("pay_by") == Recruitment.PayBy.UNPAID:
            # The form suggested a reward, which the researcher should not have to clear too.
            self.cleaned_data["reward_cents"] = 0
        return super().clean()


class InvitationForm(Form):
    names = forms.CharField(
        label="People to invite",
        widget=forms.Textarea(attrs={"rows": 4}),
        help_text="One name, address or panel number on each line. You send the links yourself.",
    )


@study_view
def recruit(request: HttpRequest, study: Study) -> HttpResponse:
    user = researcher(request)
    if not may_see_private(user, study):
        return recruit_page(request, study, "for_viewers", {})
    recruitment = recruitment_of(study)
    form = TermsForm(request.POST or None, recruitment)
    if form.is_valid():
        with showing_refusals(form):
            change_terms(study=study, changes=form.cleaned_data, by=user)
            messages.success(request, "The terms are saved.")
            return redirect("recruiters:recruit", study.slug)
    context = {"form": form, "recruiters": RECRUITERS, **_to_paste(request, recruitment)}
    context["is_suggested"] = form.suggested["minutes"] != recruitment.minutes
    return recruit_page(request, study, "recruit", context)


def _to_paste(request: HttpRequest, recruitment: Recruitment) -> dict[str, Any]:
    study, recruiter = recruitment.study, recruiter_of(recruitment)
    minutes, reward = recruitment.minutes, recruitment.reward_cents
    needed = workers_needed(study)
    expected = max(spending.expected_minutes(recruitment) or 0, minutes or 0)
    actions = dict(recruiter.actions)
    if recruitment.pays_screen_outs:
        actions[Ending.SCREENED_OUT] = f"Screen out: {listing.describe_screen_out_pay(recruitment)}"
    return {
        "link": link_to_paste(study, request),
        "codes": [
            (each.label, study.codes[each], actions.get(each, recruiter.default_action))
            for each in study.endings
        ],
        "places": min(needed, study.max_paid or needed),
        "is_capped": study.max_paid is not None and study.max_paid < needed,
        "recruits": describe_recruits(study, needed),
        "spending_limit": spending.describe_spending_limit(study) if needed else "",
        "cautions": list(spending.plan_cautions(study)),
        "still_needed": listing.workers_still_needed(study),
        "time_allowed": listing.time_allowed(minutes) if minutes else None,
        "hourly": hourly_cents(reward, expected) if expected and reward is not None else None,
        "minimum": minimum_hourly_cents(recruitment),
        "warning": listing.warning_details(study),
        "description": "\n\n".join(listing.description_paragraphs(recruitment)),
    }


@button(editor_view, back_to="recruit")
def choose(request: HttpRequest, study: Study) -> None:
    recruiter = request.POST.get("recruiter", "")
    choose_recruiter(study=study, recruiter=recruiter, by=researcher(request))


@editor_view
def job_status(request: HttpRequest, study: Study) -> HttpResponse:
    return job_card(request, latest_job(study))


@private_view
def invitations(request: HttpRequest, study: Study) -> HttpResponse:
    by = researcher(request)
    if token := request.POST.get("withdraw"):
        withdraw_invitation(study=study, token=token, by=by)
        return redirect(request.get_full_path())
    form = InvitationForm(request.POST or None)
    if form.is_valid():
        with showing_refusals(form):
            names = form.cleaned_data["names"].split("\n")
            made, repeated = invite(study=study, names=names, by=by)
            summary = f"Made {count(made, 'link')}."
            if repeated:
                summary += (
                    " A name gets one link, whatever its capitals, so no second one was made for "
                    f"{quote_all(repeated)}. If that is another person, invite them again with "
                    "something that tells them apart, such as an initial."
                )
            level = messages.WARNING if repeated else messages.SUCCESS
            messages.add_message(request, level, summary)
            return redirect("recruiters:invitations", study.slug)
    everybody = invitees(study, request)
    context = {
        "form": form,
        "page": Paginator(everybody, PAGE_SIZE).get_page(request.GET.get("page")),
        "all_links": "\n".join(f"{each.invitation.name}\t{each.link}" for each in everybody),
    }
    return recruit_page(request, study, "invitations", context)
