"""The start page says what each study needs next, and a study's own page shows how it stands."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from django import forms
from django.contrib import admin
from django.db.models import Count, Max, Min
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.access.roles import may_see_private
from annotation.admin.base import (
    admin_page,
    editor_view,
    researcher,
    rights,
    study_page,
    study_view,
)
from annotation.collection.assignment import planned_targets
from annotation.collection.progress import study_progress, with_attrition, workers_needed
from annotation.collection.warm_up import warm_up_size
from annotation.files import download_headers
from annotation.forms import Form, showing_refusals
from annotation.models import Study, Task
from annotation.quality.checks import usable_checks
from annotation.quality.guards import paid_participations
from annotation.quality.review import awaiting_review
from annotation.records.blinding import is_collecting
from annotation.records.protocols import canonical_json
from annotation.recruiters.recruitment import link_to_paste, recruiter_of, recruitment_of
from annotation.simulation import runs
from annotation.sliders import short_answers
from annotation.studies import lifecycle
from annotation.studies.cloning import clone_study
from annotation.studies.recruits import describe_recruits
from annotation.text.words import count

STUDIES_SHOWN = 10
TRANSITIONS: dict[str, Callable[..., None]] = {
    "open": lifecycle.open_study,
    "pause": lifecycle.pause_study,
    "resume": lifecycle.resume_study,
    "close": lifecycle.close_study,
}


class Step(NamedTuple):
    why: str
    action: str
    url_name: str


@admin.site.admin_view
def home(request: HttpRequest) -> HttpResponse:
    own = Study.objects.visible_to(researcher(request)).filter(kind=Study.Kind.CROWD)
    steps = [(study, _next_step(study)) for study in own[:STUDIES_SHOWN]]
    context = {"steps": steps, "has_more": own[STUDIES_SHOWN:].exists()}
    return admin_page(request, "study/home.html", "Studies", context)


def _next_step(study: Study) -> Step:
    if study.state == Study.State.DRAFT:
        if study.origin == Study.Origin.IMPORTED:
            return Step("It needs a file of ratings.", "Upload a file", "study:tasks")
        if not study.tasks.exists():
            return Step("It needs tasks for workers to rate.", "Add tasks", "study:tasks")
        if study.ratings_per_task is None and study.origin == Study.Origin.LIVE:
            return Step("It needs a number of ratings per task.", "Make a plan", "planner:study")
        return Step(
            "It has tasks, and is ready for you to review.", "Review and open", "opening:review"
        )
    if study.state == Study.State.PAUSED:
        why = f"It paused itself: {study.pause_reason}." if study.pause_reason else "It is paused."
        return Step(why, "See its progress", "study:overview")
    flagged = awaiting_review(study).count()
    waiting = f"{count(flagged, 'flagged worker awaits', 'flagged workers await')} review."
    if study.state == Study.State.CLOSED or not (flagged or is_collecting(study)):
        why = f"Its ratings are in. {waiting}" if flagged else "Its ratings are in."
        if study.goal == Study.Goal.JUDGE:
            return Step(why, "Score a model judge", "judges:leaderboard")
        return Step(why, "See the results", "analysis:results")
    if flagged:
        return Step(waiting, "Review workers", "study:workers")
    return Step("It is collecting ratings.", "See its progress", "study:overview")


@study_view
def overview(request: HttpRequest, study: Study) -> HttpResponse:
    """A study's own address shows how its collection is going, or else its checklist."""
    if not study.is_frozen:
        return _checklist(request, study)
    needed = workers_needed(study)
    context = _live_figures(study) | {
        "warm_up_size": warm_up_size(study),
        "workers_needed": needed,
        "to_recruit": with_attrition(study, needed),
        "recruits": describe_recruits(study, needed),
        "protocol": study.protocols.last(),
    }
    if may_see_private(researcher(request), study):
        context["entry_url"] = link_to_paste(study, request)
        context["codes"] = [(ending.label, study.codes[ending]) for ending in study.endings]
    return study_page(request, study, "study/overview.html", context)


def _checklist(request: HttpRequest, study: Study) -> HttpResponse:
    if study.kind != Study.Kind.CROWD:
        return redirect(study)
    context = {
        "next": _next_step(study),
        "progress": study_progress(study),
        "queries": study.queries.count(),
        "warm_up_size": warm_up_size(study),
        "workers_needed": workers_needed(study),
        "targets": planned_targets(study).aggregate(
            least=Min("planned"), most=Max("planned"), queries=Count("query", distinct=True)
        ),
        "answer_labels": [
            f"Slider from {each['from']} to {each['to']}" if "from" in each else each["label"]
            for each in short_answers(study.answers)
        ],
        "checks": Counter(check.kind for check in usable_checks(study)),
        "recruiter": recruiter_of(recruitment_of(study)),
        "sandbox_ratings": lifecycle.SANDBOX_RATINGS_PER_TASK,
    }
    if study.state == Study.State.DRAFT:
        context["missing"] = lifecycle.missing_before_opening(study)
        context["problems"] = lifecycle.opening_problems(study)
    return study_page(request, study, "study/setup.html", context)


setup = study_view(_checklist)


@study_view
def progress(request: HttpRequest, study: Study) -> HttpResponse:
    if request.GET.get("state", study.state) != study.state:
        # The study paused itself or a colleague changed it, so the buttons are out of date too.
        return HttpResponse(headers={"HX-Refresh": "true"})
    context = {"study": study, **rights(request, study), **_live_figures(study)}
    return render(request, "study/_polled.html", context)


def _live_figures(study: Study) -> dict[str, Any]:
    return {
        "progress": study_progress(study),
        "paid": paid_participations(study),
        "to_review": awaiting_review(study).count(),
        "set_aside": study.tasks.filter(halt=Task.HaltReason.SKIPPED).select_related(
            "query", "condition"
        ),
        "rehearsal": study.jobs.filter(kind=runs.JOB_KIND).first(),
    }


@study_view
def protocol(request: HttpRequest, study: Study, version: int) -> HttpResponse:
    content = get_object_or_404(study.protocols, version=version).content
    return HttpResponse(
        canonical_json(content),
        content_type="application/json",
        headers=download_headers(f"{study.slug}-protocol-{version}.json"),
    )


class CloneForm(Form):
    title = Study._meta.get_field("title").formfield()
    slug = Study._meta.get_field("slug").formfield()
    bar_workers = forms.BooleanField(
        label="Turn away this study’s workers",
        required=False,
        initial=True,
        help_text="Anybody who started a batch here, known by their recruiter’s id.",
    )
    is_sandbox = forms.BooleanField(
        label="Make it a sandbox",
        required=False,
        help_text="For trying things out. Only a sandbox takes simulated workers.",
    )


@editor_view
def clone(request: HttpRequest, study: Study) -> HttpResponse:
    initial = {"title": f"Copy of {study.title}", "slug": f"{study.slug[:75]}-copy"}
    form = CloneForm(request.POST or None, initial=initial)
    if form.is_valid():
        chosen, by = form.cleaned_data, researcher(request)
        origin = Study.Origin.SANDBOX if chosen.pop("is_sandbox") else Study.Origin.LIVE
        with showing_refusals(form):
            return redirect(clone_study(study=study, origin=origin, by=by, **chosen))
    return study_page(request, study, "study/clone.html", {"form": form})


@study_view
@require_POST
def rehearse(request: HttpRequest, study: Study) -> HttpResponse:
    return redirect(runs.start_rehearsal(study=study, by=researcher(request)))


@study_view
@require_POST
def fill(request: HttpRequest, study: Study) -> HttpResponse:
    runs.queue_rehearsal(study=study, by=researcher(request))
    return redirect(study)


@study_view
@require_POST
def change_state(request: HttpRequest, study: Study) -> HttpResponse:
    transition = TRANSITIONS.get(request.POST.get("action", ""))
    if transition is None:
        return HttpResponseBadRequest("Unknown action.")
    transition(study=study, by=researcher(request))
    return redirect(study)
