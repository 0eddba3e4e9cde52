"""Review and open: what workers will see, what it will cost, and what opening freezes."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from analysis.opening import costs
from analysis.opening.preregistration import preregistration
from annotation.admin.base import researcher, study_page, study_view
from annotation.admin.recruiting.recruit import TermsForm
from annotation.collection.assignment import batch_size, planned_targets, planned_tasks
from annotation.collection.progress import workers_needed
from annotation.collection.warm_up import warm_up_size
from annotation.files import download_headers
from annotation.forms import showing_refusals
from annotation.models import Study
from annotation.models.recruiting import Recruitment
from annotation.recruiters.recruitment import change_terms, recruiter_of, recruitment_of
from annotation.studies import lifecycle
from annotation.studies.cautions import opening_cautions
from annotation.studies.editing import change_settings
from annotation.studies.recruits import describe_recruits
from annotation.studies.spending import describe_spending_limit
from annotation.text.money import hourly_cents

CONDITIONS_SHOWN = 6
PAY_FIELDS = ("minutes", "reward_cents", "currency", "pay_by")


@study_view
def review(request: HttpRequest, study: Study) -> HttpResponse:
    is_ours = study.kind == Study.Kind.CROWD and study.origin != Study.Origin.IMPORTED
    if study.state != Study.State.DRAFT or not is_ours:
        return redirect(study)
    terms = recruitment_of(study)
    form = TermsForm(request.POST or None, terms)
    form.fields = {name: field for name, field in form.fields.items() if name in PAY_FIELDS}
    if form.is_valid():
        with showing_refusals(form):
            change_terms(study=study, changes=form.cleaned_data, by=researcher(request))
            messages.success(request, "The time and pay are saved.")
            return redirect("opening:review", study.slug)
    if study.origin == Study.Origin.SANDBOX:
        study.ratings_per_task = study.ratings_per_task or lifecycle.SANDBOX_RATINGS_PER_TASK
    context = {
        "form": form,
        "missing": lifecycle.missing_before_opening(study),
        "problems": lifecycle.opening_problems(study),
        "cautions": list(opening_cautions(study)),
        "previews": _previews(study),
        **_size_and_cost(study, terms),
    }
    return study_page(request, study, "opening/review.html", context)


def _previews(study: Study) -> list[tuple[str, str]]:
    """Return the label and the preview's query string of each page, in the workers' order."""
    tasks = planned_tasks(study).order_by("pk")
    if (first := tasks.first()) is None:
        return []
    conditions = list(study.conditions.all()[:CONDITIONS_SHOWN])
    pages = [("Consent", "page=consent")]
    if study.screener:
        pages.append(("Screener", "page=screener"))
    pages.append(("Tutorial", "page=tutorial"))
    for condition in conditions:
        own = tasks.filter(condition=condition)
        if task := own.filter(query=first.query_id).first() or own.first():
            label = f"Task in {condition.name}" if len(conditions) > 1 else "Task"
            pages.append((label, f"task={task.pk}"))
    if study.questionnaire:
        pages.append(("Questionnaire", "page=questionnaire"))
    return [*pages, ("Last page", "page=debrief")]


def _size_and_cost(study: Study, terms: Recruitment) -> dict[str, Any]:
    workers = workers_needed(study)
    is_priced = terms.minutes and terms.reward_cents and costs.pays_workers(terms)
    return {
        "terms": terms,
        "recruiter": recruiter_of(terms),
        "lacks_terms": costs.lacks_terms(terms),
        "hourly": is_priced and hourly_cents(terms.reward_cents or 0, terms.minutes or 1),
        "workers": workers,
        "ratings": sum(planned_targets(study).values_list("planned", flat=True)),
        "batch_size": batch_size(study),
        "warm_up_size": warm_up_size(study),
        "recruits": describe_recruits(study, workers),
        "cost": costs.expected_cost(study, terms, workers),
        "limit": describe_spending_limit(study) if workers else "",
    }


@study_view
@require_POST
def name_contact(request: HttpRequest, study: Study) -> HttpResponse:
    changes = {"contact": request.POST.get("contact", "").strip()}
    change_settings(study=study, changes=changes, by=researcher(request))
    return redirect("opening:review", study.slug)


@study_view
def download(request: HttpRequest, study: Study) -> HttpResponse:
    headers = download_headers(f"{study.slug}-preregistration.html")
    return HttpResponse(preregistration(study), headers=headers)
