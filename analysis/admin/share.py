"""The page that Share opens on: the report and the labels, and then the other exports."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from analysis.exports.offered import offered_exports
from analysis.report.document import methods_paragraph
from analysis.results.stored import analyses_of, complete_analyses, latest_analysis
from annotation.admin.base import study_page, study_view
from annotation.models import Study
from annotation.records.blinding import is_blinded
from annotation.records.closed_questions import closed_question_names, find_question

ANALYSES_PER_PAGE = 15


@study_view
def report_and_data(request: HttpRequest, study: Study) -> HttpResponse:
    """Offer the latest analysis of `?question=`, or the earlier one that `?analysis=` names."""
    if study.kind != Study.Kind.CROWD:
        return redirect("archives:study", study.slug)
    if is_blinded(study) or study.state == Study.State.DRAFT:
        return study_page(
            request, study, "analysis/downloads.html", {"is_blinded": study.is_frozen}
        )
    question, chosen = request.GET.get("question", ""), request.GET.get("analysis", "")
    analysis = latest = latest_analysis(study, question)
    if chosen.isdecimal():
        analysis = get_object_or_404(complete_analyses(study), pk=chosen[:18])
        question = analysis.question
        latest = latest_analysis(study, question)
    names = closed_question_names(study)
    context: dict[str, Any] = {
        "analysis": analysis,
        "is_latest": analysis == latest,
        "question": question,
        "questions": {name: find_question(study, name)[0]["question"] for name in names},
        "exports": offered_exports(study, with_analysis=bool(analysis), question=question),
    }
    if analysis:
        earlier = analyses_of(study, question).values(
            "pk", "created_at", "is_automatic", "result__ratings", "settings__protocol_version"
        )
        context["methods"] = methods_paragraph(analysis)
        context["page"] = Paginator(earlier, ANALYSES_PER_PAGE).get_page(request.GET.get("page"))
    return study_page(request, study, "analysis/downloads.html", context)
