"""The pages that start a run, show its progress and replies, and edit a study's prompts."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from analysis.exports.files import Export
from annotation.admin.base import admin_page, can_edit, researcher, study_page, study_view
from annotation.database.locking import locked
from annotation.errors import CasebenchError
from annotation.forms import EditForm, showing_refusals
from annotation.models import Study
from annotation.records.log import log_event
from evaluation.contexts import drafting
from evaluation.endpoints import instructions, runs
from evaluation.endpoints.exchanges import what_was_answered, what_was_asked
from evaluation.endpoints.forms import CapForm, RunForm
from evaluation.endpoints.notices import ESTIMATE
from evaluation.endpoints.plans import RunPlan, prepare_run
from evaluation.models.endpoints import PromptVersion, Reply, Run


def start_page(
    request: HttpRequest,
    study: Study,
    template: str,
    form: RunForm,
    make_plan: Callable[[], RunPlan],
    **context: Any,
) -> HttpResponse:
    """Show a run's form, then its estimate, and start the run once that is confirmed."""
    if form.is_valid():
        with showing_refusals(form):
            plan = make_plan()
            context["estimate"] = estimate = plan.estimate()
            # The button to start is offered only beside an estimate.
            if "start" in request.POST:
                cap = form.cleaned_data["token_cap"]
                prepared = prepare_run(plan, estimate, by=researcher(request), token_cap=cap)
                runs.start_run(run=prepared, by=researcher(request))
                return redirect(prepared)
    return study_page(request, study, template, {"form": form, **context})


@admin.site.admin_view
def run(request: HttpRequest, pk: int) -> HttpResponse:
    shown = get_object_or_404(Run.objects.visible_to(researcher(request)), pk=pk)
    is_editable = shown.study is not None and can_edit(request, shown.study)
    if request.method == "POST":
        if not is_editable:
            raise PermissionDenied("You can view this run but not change it.")
        form, user = CapForm(request.POST), researcher(request)
        try:
            if "cancel" in request.POST:
                runs.cancel_run(run=shown, by=user)
            elif form.is_valid():
                runs.start_run(run=shown, by=user, token_cap=form.cleaned_data["token_cap"])
            else:
                messages.error(request, "The cap must be a whole number above 0.")
        except CasebenchError as error:
            messages.error(request, str(error))
        return redirect(shown)
    summary = runs.summarise_run(shown)
    replies = shown.replies.order_by("pk")
    if (outcome := request.GET.get("outcome")) in Reply.Outcome.values:
        replies = replies.filter(outcome=outcome)
    page = Paginator(replies, 25).get_page(request.GET.get("page"))
    context = {
        "belongs_to": "contexts" if shown.kind == drafting.KIND else "",
        "exchanges": [(each, what_was_asked(each), what_was_answered(each)) for each in page],
        "study": shown.study,
        "run": shown,
        "tokens": summary["tokens"],
        "outcomes": [(Reply.Outcome(name), n) for name, n in summary["replies"].items() if n],
        "estimate": shown.notices.get(ESTIMATE),
        "warnings": [text for subject, text in shown.notices.items() if subject != ESTIMATE],
        "is_editable": is_editable,
        "can_resume": runs.can_resume(shown),
        "page": page,
    }
    return admin_page(request, "endpoints/run.html", shown.title, context)


@admin.site.admin_view
def download_replies(request: HttpRequest, pk: int) -> HttpResponseBase:
    shown = get_object_or_404(Run.objects.visible_to(researcher(request)), pk=pk)
    if shown.study:
        log_event(
            shown.study, "export", f"Exported the replies of “{shown}”.", by=researcher(request)
        )
    rows = shown.replies.order_by("pk").values(*runs.REPLY_FIELDS).iterator(chunk_size=200)
    name = f"run-{pk}-replies"
    return Export(name=name, extension="jsonl", columns=runs.REPLY_FIELDS, rows=rows).as_download()


class PromptForm(EditForm, forms.Form):
    text = forms.CharField()


@study_view
def prompt(request: HttpRequest, study: Study, purpose: str) -> HttpResponse:
    if purpose not in PromptVersion.Purpose.values:
        raise Http404
    # Of two saves in the same moment, the second must be checked against the first one's text.
    with locked(study.pk) if request.POST else nullcontext():
        versions = instructions.prompt_versions(study, purpose)
        form = PromptForm(request.POST or None, initial={"text": versions[0].text})
        if form.is_valid():
            with showing_refusals(form, "text"):
                saved = instructions.edit_prompt(
                    study=study,
                    purpose=purpose,
                    text=form.cleaned_data["text"],
                    by=researcher(request),
                )
                messages.success(request, f"New runs will use version {saved.version}.")
                return redirect(request.path)
    context = {
        "belongs_to": "contexts" if purpose == PromptVersion.Purpose.DRAFTING else "",
        "purpose": purpose,
        "purposes": PromptVersion.Purpose.choices,
        "versions": versions,
        "form": form,
    }
    return study_page(request, study, "endpoints/prompt.html", context)
