"""The pages for Prolific's API and for its exports. Whatever can spend money is for owners only."""

from collections import Counter
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from annotation.admin.base import editor_view, owner_view, researcher
from annotation.admin.recruiting.base import button, confirmed_button, private_view, recruit_page
from annotation.collection.progress import workers_to_recruit
from annotation.forms import EditForm, Form, showing_refusals
from annotation.jobs.runner import queue_job
from annotation.models import Study
from annotation.models.recruiting import ProlificStudy, Recruitment, Submission, prolific_study_of
from annotation.payments.mismatches import find_mismatches
from annotation.prolific import connection, publishing
from annotation.prolific.sync import SYNC_JOB
from annotation.reading.tables.sources import uploaded_content
from annotation.recruiters import listing
from annotation.recruiters.export_file import DEMOGRAPHICS, match_export
from annotation.recruiters.recruitment import recruitment_of


class ConnectionForm(EditForm, forms.Form):
    def __init__(self, data: Any, prolific_study: ProlificStudy) -> None:
        super().__init__(data, initial=forms.model_to_dict(prolific_study, connection.SETTINGS))
        self.fields.update(forms.fields_for_model(ProlificStudy, connection.SETTINGS))


class ExportForm(Form):
    file = forms.FileField(label="Prolific’s export")
    is_newest = forms.BooleanField(
        label="I have only just downloaded this file",
        required=False,
        help_text="Its statuses then count as those of this moment, and can take back a return or "
        "a rejection. Otherwise they count as of the last time that the file names.",
    )
    usual = forms.MultipleChoiceField(
        label="Demographics to attach",
        choices=[(name, name) for name in DEMOGRAPHICS],
        required=False,
        help_text="They replace any attached before, and go into exports. Keep only what your "
        "consent text covers: together they can identify somebody.",
    )
    others = forms.CharField(
        label="Other columns to attach",
        required=False,
        widget=forms.Textarea(attrs={"rows": 2}),
        help_text="Your screeners, by their headings in the file, one on each line.",
    )

    def __init__(self, data: Any, files: Any, recruitment: Recruitment) -> None:
        kept = recruitment.demographic_columns
        others = "\n".join(name for name in kept if name not in DEMOGRAPHICS)
        super().__init__(data, files, initial={"usual": kept, "others": others})

    @property
    def columns(self) -> list[str]:
        others = filter(None, map(str.strip, self.cleaned_data["others"].splitlines()))
        return list(dict.fromkeys([*self.cleaned_data["usual"], *others]))


@private_view
def prolific(request: HttpRequest, study: Study) -> HttpResponse:
    return _api_page(request, study, ConnectionForm(None, prolific_study_of(study)))


def _api_page(request: HttpRequest, study: Study, form: ConnectionForm) -> HttpResponse:
    context = {
        "form": form,
        "filled": listing.places_filled(study),
        "wanted": listing.places_wanted(study),
        "to_add": publishing.places_to_add(prolific_study_of(study)),
        "to_recruit": workers_to_recruit(study),
    }
    return recruit_page(request, study, "prolific", context)


@owner_view
@require_POST
def connection_settings(request: HttpRequest, study: Study) -> HttpResponse:
    form, by = ConnectionForm(request.POST, prolific_study_of(study)), researcher(request)
    if form.is_valid():
        with showing_refusals(form):
            connection.change_connection(study=study, changes=form.cleaned_data, by=by)
            messages.success(request, "The settings are saved.")
            return redirect("recruiters:prolific", study.slug)
    return _api_page(request, study, form)


@sensitive_post_parameters("key")
@button(owner_view, back_to="prolific")
def key(request: HttpRequest, study: Study) -> str:
    if "remove" in request.POST:
        connection.remove_key(study=study, by=researcher(request))
        return "The key is removed. Nothing syncs without one."
    connection.set_key(study=study, key=request.POST.get("key", ""), by=researcher(request))
    return "Prolific accepts the key, and it is stored encrypted."


@button(owner_view, back_to="prolific")
def draft(request: HttpRequest, study: Study) -> str:
    if "prolific_id" in request.POST:
        prolific_id = request.POST["prolific_id"]
        connection.adopt_study(study=study, prolific_id=prolific_id, by=researcher(request))
        return "The two studies are connected."
    publishing.send_draft(study=study, by=researcher(request))
    return "The draft is on Prolific. Add any screeners there, then publish it here."


@confirmed_button(back_to="prolific")
def publish(request: HttpRequest, study: Study) -> HttpResponse | str:
    if request.method == "POST":
        publishing.publish(study=study, shown=request.POST.get("shown", ""), by=researcher(request))
        return "The study is published."
    context = {
        "offer": publishing.offer_to_publish(study),
        "verb": "Publish",
        "still_needed": listing.workers_still_needed(study),
    }
    return recruit_page(request, study, "confirm_places", context)


@confirmed_button(back_to="prolific")
def add_places(request: HttpRequest, study: Study) -> HttpResponse | str:
    if request.method == "POST":
        shown = request.POST.get("shown", "")
        publishing.add_places(study=study, shown=shown, by=researcher(request))
        return "The places are added."
    context = {"offer": publishing.offer_to_add_places(study), "verb": "Add"}
    return recruit_page(request, study, "confirm_places", context)


@button(editor_view, back_to="prolific")
def pause(request: HttpRequest, study: Study) -> str:
    publishing.set_paused(study=study, paused=True, by=researcher(request))
    return "It is paused on Prolific. Those who have started can finish."


@button(owner_view, back_to="prolific")
def resume(request: HttpRequest, study: Study) -> str:
    publishing.set_paused(study=study, paused=False, by=researcher(request))
    return "It is running on Prolific again."


@button(editor_view, back_to="prolific")
def sync(request: HttpRequest, study: Study) -> None:
    connection.require_connection(study)
    queue_job(kind=SYNC_JOB, study=study, by=researcher(request))


@private_view
def submissions(request: HttpRequest, study: Study) -> HttpResponse:
    """Take an upload of Prolific's export, and show where it disagrees with the study."""
    form = ExportForm(request.POST or None, request.FILES or None, recruitment_of(study))
    if form.is_valid():
        with showing_refusals(form):
            summary, warnings = match_export(
                study=study,
                content=uploaded_content(form.cleaned_data["file"]),
                filename=form.cleaned_data["file"].name,
                columns=form.columns,
                is_newest=form.cleaned_data["is_newest"],
                by=researcher(request),
            )
            messages.success(request, summary)
            for warning in warnings:
                messages.warning(request, warning)
            return redirect("recruiters:submissions", study.slug)
    statuses = Counter(study.submissions.values_list("status", flat=True))
    wanted, needed = listing.places_wanted(study), listing.workers_still_needed(study)
    context = {
        "form": form,
        "statuses": [(Submission.Status(name).label, n) for name, n in statuses.most_common()],
        "mismatches": find_mismatches(study),
        "wanted": wanted,
        "still_needed": needed,
        "is_capped": listing.within_cap(study, needed) < needed,
    }
    return recruit_page(request, study, "submissions", context)
