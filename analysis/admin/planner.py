"""The planner page, with or without a study, and the stored plans."""

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlencode

from analysis.admin.plan_form import PlanForm
from analysis.models import Plan
from analysis.planner import plans
from analysis.planner.advice import Advice, Offer
from analysis.planner.everyday import Summary, choose_among, curves_of, terms_in
from analysis.planner.from_study import first_method, inputs_from, methods_for, plannable_tasks
from analysis.planner.inputs import DESIGNS, INPUTS, PlanInputs
from analysis.planner.methods import METHODS
from analysis.planner.stored import pilot_cautions, read_plan
from annotation.admin.base import admin_page, researcher, rights, study_view
from annotation.collection.warm_up import queries_to_draw
from annotation.errors import CasebenchError
from annotation.models import Study, User
from annotation.recruiters.recruitment import is_unpaid
from annotation.studies.spending import plan_cautions

PAGE_SIZE = 100
MOST_COMPARED = 4
# These methods plan for the things that a researcher may want to learn. Each has a short name.
GOALS = {
    "designs": ("Context", Study.Goal.CONTEXT),
    "factors": ("Its parts", Study.Goal.FACTORS),
    "pairs": ("Preferences", Study.Goal.PAIRS),
    "labels": ("Labels", Study.Goal.LABELS),
    "judge": ("A judge", Study.Goal.JUDGE),
}


@admin.site.admin_view
def planner(request: HttpRequest) -> HttpResponse:
    return _planner(request, None)


@study_view
def study_planner(request: HttpRequest, study: Study) -> HttpResponse:
    if "use_all_queries" in request.POST:
        plans.use_all_queries(study=study, by=researcher(request))
        messages.success(request, "Workers will get every query that is not withheld.")
        return redirect(study)
    return _planner(request, study)


def _planner(request: HttpRequest, study: Study | None) -> HttpResponse:
    by, offered = researcher(request), methods_for(study)
    given: dict[str, Any] = (request.POST or request.GET).dict()
    method = given.get("method", "")
    # A form that is out of date is refused below, and must not apply some other plan.
    if method not in (METHODS if request.method == "POST" else offered):
        method, given = first_method(study), {} if method in METHODS else given
    visible = Study.objects.visible_to(by).filter(kind=Study.Kind.CROWD)
    form = PlanForm(method, given, study, list(visible.exclude(state=Study.State.DRAFT)))
    context: dict[str, Any] = {"study": study, "form": form, "drafts": _drafts(by)}
    context |= rights(request, study) if study else {"can_edit": True}
    try:
        if form.is_valid():
            context["advice"] = advice = form.advice()
            if request.method == "POST":
                return _act(request, form, advice)
    except CasebenchError as error:
        context["refusal"] = str(error)
    if study:
        context |= _before_applying(study, method) | {"is_unpaid": is_unpaid(study)}
    if "HX-Request" in request.headers:
        return render(request, "planner/_changed.html", context)
    stored = Plan.objects.visible_to(by).select_related("study")
    context |= {
        "plans": (stored.filter(study=study) if study else stored)[:50],
        "goals": GOALS,
        "heading": GOALS[method][1].label if method in GOALS else METHODS[method].question.asks,
        "method_title": METHODS[method].title,
        "methods": [(METHODS[key].question.asks, key, METHODS[key].title) for key in offered],
    }
    if study:
        context |= _plan_in_force(request, study)
    return admin_page(request, "planner/planner.html", study.title if study else "Planner", context)


def _drafts(by: User) -> QuerySet[Study]:
    drafts = Study.objects.editable_by(by).filter(state=Study.State.DRAFT, kind=Study.Kind.CROWD)
    return drafts.exclude(origin=Study.Origin.IMPORTED)


def _before_applying(study: Study, method: str) -> dict[str, bool]:
    """Say what the study lacks, so that the page offers that and not an Apply that would fail."""
    own = METHODS[method]
    is_draft = study.state == Study.State.DRAFT and study.origin != Study.Origin.IMPORTED
    has_tasks = plannable_tasks(study).exists()
    needs_tasks = own.sizes_headline_test or own.has_own_test or own.prices_labels
    lacks = {
        "lacks_tasks": is_draft and needs_tasks and not has_tasks,
        "lacks_conditions": is_draft and own.sizes_headline_test and study.conditions.count() == 1,
    }
    return lacks | {"takes_plans": is_draft and not any(lacks.values())}


def _plan_in_force(request: HttpRequest, study: Study) -> dict[str, Any]:
    left_out = study.queries.filter(ratings_per_task=0).only("study", "key", "text")
    if study.design == Study.Design.WARM_UP:
        left_out = left_out.exclude(is_warm_up=True).exclude(pk__in=queries_to_draw(study))
    plan = Plan.last_applied(study)
    return {
        "followed": plan if plan and plan.is_followed else None,
        "cautions": list(plan_cautions(study)),
        "left_out": Paginator(left_out.order_by("pk"), PAGE_SIZE).get_page(request.GET.get("page")),
    }


@transaction.atomic
def _act(request: HttpRequest, form: PlanForm, advice: Advice) -> HttpResponse:
    """Save the plan whose button was pressed, and apply it if the button says so."""
    by, study = researcher(request), form.study
    offer = _chosen(form, advice, request.POST.get("apply") or request.POST.get("save", ""))
    if "apply" in request.POST and not study:
        return _plan_for_draft(request, offer.inputs)
    plan = plans.save_plan(
        method=offer.inputs.method,
        inputs=offer.inputs.as_json(),
        result=offer.stored,
        name=request.POST.get("name", ""),
        study=study,
        by=by,
    )
    if study and "apply" in request.POST:
        return _apply(request, plan, study)
    return redirect(plan)


def _chosen(form: PlanForm, advice: Advice, key: str) -> Offer:
    """A button names an offer, or another design for the first offer, or nothing for that one."""
    first = advice.offers[0]
    if key in DESIGNS and first.inputs.method == "designs":
        inputs = replace(first.inputs, design=key)
        return replace(first, inputs=inputs, stored=form.compute("designs", inputs.as_json()))
    offer = next((each for each in advice.offers if each.key == key), None if key else first)
    if offer is None:
        raise CasebenchError("That plan is no longer on offer. Choose again from these.")
    return offer


def _draft_chosen(request: HttpRequest) -> Study:
    if not request.POST.get("study"):
        raise CasebenchError("Choose the study to apply it to.")
    return get_object_or_404(_drafts(researcher(request)), slug=request.POST["study"])


def _plan_for_draft(request: HttpRequest, inputs: PlanInputs) -> HttpResponse:
    """Take the answers to a draft's own planner, since its tasks will change the price."""
    study = _draft_chosen(request)
    if inputs.method not in methods_for(study):
        raise CasebenchError(f"“{study}” is another kind of study. Plan it in its Plan place.")
    own = {*inputs_from(study, inputs.method), "groups"} - {"difference", "alpha", "comparisons"}
    if study.is_graded:
        own |= {"difference", "preset"}
    messages.info(request, "Here is the plan for this study’s own tasks. Check it, and apply it.")
    return redirect(_planner_address(inputs, study, without=own))


def _planner_address(
    inputs: PlanInputs, study: Study | None, without: Set[str] = frozenset()
) -> str:
    given = {
        name: value
        for name, value in inputs.as_json().items()
        if value is not None and name not in without
    }
    page = reverse("planner:study", args=[study.slug]) if study else reverse("planner:planner")
    return f"{page}?{urlencode({'method': inputs.method, **given})}"


def _apply(request: HttpRequest, plan: Plan, study: Study) -> HttpResponse:
    notes = plans.apply_plan(plan=plan, study=study, by=researcher(request))
    messages.success(request, f"The study now follows the plan “{plan}”.")
    for note in notes:
        messages.info(request, note)
    return redirect("opening:review", study.slug)


@admin.site.admin_view
def stored_plan(request: HttpRequest, pk: int) -> HttpResponse:
    by = researcher(request)
    plan = get_object_or_404(Plan.objects.visible_to(by), pk=pk)
    can_edit = Plan.objects.editable_by(by).filter(pk=pk).exists()
    if request.method == "POST" and not can_edit:
        raise PermissionDenied("You can view this plan but not change it.")
    try:
        if "apply" in request.POST:
            return _apply(request, plan, _draft_chosen(request))
        if "simulate" in request.POST:
            plans.queue_simulation(plan=plan, by=by)
            return redirect(plan)
        if "delete" in request.POST:
            plan.delete()
            return _back_to_planner(plan.study)
    except CasebenchError as error:
        messages.error(request, str(error))
    inputs, result = read_plan(plan)
    context = {
        "plan": plan,
        "summary": Summary(inputs, result),
        "cautions": pilot_cautions(inputs, result),
        "drafts": _drafts(by),
        "again": _planner_address(inputs, plan.study),
        "rows": _input_rows([inputs]),
        "study": plan.study,
        **(rights(request, plan.study) if plan.study else {"can_edit": can_edit}),
    }
    return admin_page(request, "planner/plan.html", str(plan.study or "Planner"), context)


def _back_to_planner(study: Study | None) -> HttpResponse:
    return redirect("planner:study", study.slug) if study else redirect("planner:planner")


@admin.site.admin_view
def compare(request: HttpRequest) -> HttpResponse:
    by = researcher(request)
    ids = [pk for pk in request.GET.getlist("plan") if pk.isdecimal() and len(pk) < 19]
    chosen = list(Plan.objects.visible_to(by).filter(pk__in=ids).order_by("pk"))
    studies = {plan.study for plan in chosen}
    study = studies.pop() if len(studies) == 1 else None
    if not 2 <= len(chosen) <= MOST_COMPARED:
        messages.error(request, f"Choose 2 to {MOST_COMPARED} plans to compare.")
        return _back_to_planner(study)
    summaries = [Summary(*read_plan(plan)) for plan in chosen]
    figures = [dict(each.result.figures) for each in summaries]
    labels = dict.fromkeys(label for each in figures for label in each)
    best, reason = choose_among(summaries)
    editable = set(Plan.objects.editable_by(by).filter(pk__in=ids))
    names = [f"{letter}: {plan}" for letter, plan in zip("ABCD", chosen, strict=False)]
    context: dict[str, Any] = {
        "plans": [
            {"plan": plan, "name": name, "summary": summary, "can_edit": plan in editable}
            for plan, name, summary in zip(chosen, names, summaries, strict=True)
        ],
        "best": None if best is None else names[best],
        "reason": reason,
        "figures": [(label, [each.get(label, "") for each in figures]) for label in labels],
        "rows": _input_rows([each.inputs for each in summaries]),
        "figure": curves_of(dict(zip(names, summaries, strict=True))),
        "terms": terms_in(summaries),
        "drafts": _drafts(by),
        "study": study,
        **(rights(request, study) if study else {}),
    }
    return admin_page(request, "planner/compare.html", str(study or "Planner"), context)


def _input_rows(inputs: Sequence[PlanInputs]) -> list[tuple[forms.Field, list[Any]]]:
    """Return the field and each plan's value, for every input that one of the plans has."""
    rows, stored = [], [each.as_json() for each in inputs]
    for name, field in INPUTS.items():
        values = [_shown(each.get(name)) for each in stored]
        if any(value != "" for value in values):
            choices = dict(getattr(field, "choices", ()))
            rows.append((field, [choices.get(value, value) for value in values]))
    return rows


def _shown(value: Any) -> Any:
    if value is True:
        return "Yes"
    return "" if value is None or value is False else value
