"""The researcher's page of rulings: pick tasks, name experts, upload a file, decide, withdraw."""

import re
from collections import Counter
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from analysis.admin.results import navigation
from analysis.models import Analysis
from analysis.results.stored import latest_analysis
from analysis.rulings import giving, picking
from analysis.rulings.files import import_rulings
from analysis.rulings.listing import cases_of
from analysis.rulings.picking import Rule
from annotation.access.links import absolute_url
from annotation.admin.base import researcher, study_page, study_view
from annotation.errors import CasebenchError
from annotation.forms import Form, showing_refusals
from annotation.models import Study
from annotation.reading.tables.sources import uploaded_content
from annotation.text.words import count

PAGE_SIZE = 20


class ReferForm(Form):
    rule = forms.ChoiceField(label="Which tasks")
    below = forms.FloatField(
        label="Agreement under (%)",
        initial=picking.USUAL_AGREEMENT_PERCENT,
        required=False,
        help_text="The share who gave the commonest answer, or on a scale were near the median.",
    )
    judge = forms.ChoiceField(required=False)
    tasks = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="One task_id on each line, as in the labels export.",
    )
    experts = forms.CharField(
        required=False,
        help_text="User names, with commas between. They see only these tasks.",
    )
    shows_crowd = forms.BooleanField(label="Show them the crowd’s answers", required=False)

    def __init__(self, *arguments: Any, study: Study, **options: Any) -> None:
        super().__init__(*arguments, **options)
        judges, fields = picking.judge_names(study), dict[str, Any](self.fields)
        fields["rule"].choices = [each for each in Rule.choices if judges or each[0] != Rule.JUDGE]
        fields["judge"].choices = [(name, name) for name in judges]

    def pick(self, study: Study, analysis: Analysis | None) -> tuple[list[int], str]:
        """Return the tasks and the rule in words. The page hides the fields of other rules."""
        given, rule = self.cleaned_data, self.cleaned_data["rule"]
        below = given["below"] if rule == Rule.LOW_AGREEMENT else None
        judge = given["judge"] if rule == Rule.JUDGE else ""
        lines = given["tasks"].splitlines() if rule == Rule.BY_HAND else []
        keys = [line.strip() for line in lines if line.strip()]
        ids = picking.pick_tasks(study, analysis, rule=rule, below=below, judge=judge, tasks=keys)
        return ids, picking.describe_rule(rule, below, judge)


class FileForm(Form):
    file = forms.FileField(
        help_text="With the columns task_id and ruling, and if you like reason and expert."
    )


@study_view
def rulings(request: HttpRequest, study: Study) -> HttpResponse:
    picking.require_tasks_fixed(study)
    analysis, by = latest_analysis(study), researcher(request)
    named = {"rule": Rule.BY_HAND, "tasks": request.GET["task"]} if "task" in request.GET else {}
    refer = ReferForm(request.POST if "rule" in request.POST else None, study=study, initial=named)
    upload = FileForm(request.POST, request.FILES) if "upload" in request.POST else FileForm()
    counted = ""
    if refer.is_valid():
        with showing_refusals(refer):
            ids, picked = refer.pick(study, analysis)
            if "count" in request.POST:
                counted = f"This gives {count(len(ids), 'task')} {picked}."
            else:
                done = picking.refer_tasks(
                    study=study,
                    task_ids=ids,
                    experts=re.findall(r"[^\s,]+", refer.cleaned_data["experts"]),
                    shows_crowd=refer.cleaned_data["shows_crowd"],
                    picked=picked,
                    by=by,
                )
                messages.success(request, done)
                return redirect(request.path)
    if upload.is_valid():
        with showing_refusals(upload):
            file = upload.cleaned_data["file"]
            content = uploaded_content(file)
            outcome = import_rulings(study=study, content=content, filename=file.name, by=by)
            messages.success(request, str(outcome["message"]))
            return redirect(request.path)
    context = navigation(study, analysis, "rulings") | _listed(request, study, analysis)
    context |= {"refer": refer, "upload": upload, "counted": counted}
    return study_page(request, study, "rulings/study.html", context)


def _listed(request: HttpRequest, study: Study, analysis: Analysis | None) -> dict[str, Any]:
    cases = cases_of(study)
    page = Paginator(cases, PAGE_SIZE).get_page(request.GET.get("page"))
    ids = [case.task_id for case in page]
    tasks = study.tasks.select_related("query", "condition", "response", "response_b").in_bulk(ids)
    labels = (
        {each.task_id: each for each in analysis.labels.filter(task__in=ids)} if analysis else {}
    )
    rows = []
    for case in page:
        task, label = tasks[case.task_id], labels.get(case.task_id)
        counts = (
            zip(analysis.setup.answers, label.counts, strict=True) if analysis and label else []
        )
        rows.append(
            {
                "case": case,
                "task": task,
                "label": label,
                "counts": [(answer, number) for answer, number in counts if number],
            }
        )
    return {
        "page": page,
        "rows": rows,
        "states": Counter(case.state for case in cases),
        "experts": picking.experts_of(study),
        "address": absolute_url(reverse("experts:tasks"), request),
    }


@study_view
@require_POST
def act(request: HttpRequest, study: Study) -> HttpResponse:
    """Decide, withdraw or take back. Only an owner may decide, which the rules check."""
    sent = {name: request.POST.get(name, "").replace("\0", "") for name in request.POST}
    by = researcher(request)
    try:
        picking.require_tasks_fixed(study)
        if sent.get("withdraw", "").isdecimal():
            ruling = giving.withdraw(study=study, ruling_id=int(sent["withdraw"][:20]), by=by)
            done = f"Withdrew the ruling {ruling}."
        elif "take_back" in sent:
            done = picking.take_back(study=study, expert=sent["take_back"], by=by)
        else:
            given = {name: sent.get(name, "") for name in ("task", "answer", "reason")}
            done = f"Decided {giving.decide(study=study, by=by, **given)}."
        messages.success(request, done)
    except CasebenchError as error:
        messages.error(request, str(error))
    return redirect("analysis:rulings", study.slug)
