"""The Results pages: a stored analysis, its downloads, and the buttons that ask for a new one."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate
from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from analysis.exports.tables import TABLES, start_export
from analysis.models import Analysis
from analysis.presentation.cards import as_latex, card_response, file_response
from analysis.presentation.terms import explain
from analysis.report.document import html_report, methods_paragraph
from analysis.report.doubts import doubts_about
from analysis.report.sections import all_cards, cards_of
from analysis.report.wording import caution_lines, cautions
from analysis.results.free_text import text_questions
from analysis.results.stored import (
    analyses_of,
    complete_analyses,
    lacks_results,
    latest_analysis,
    latest_job,
    log_export,
    queue_analysis,
    refresh_if_due,
)
from annotation.admin.base import job_card, researcher, study_page, study_view
from annotation.files import download_headers
from annotation.models import Study
from annotation.records import blinding
from annotation.records.closed_questions import closed_question_names, find_question


def analysis_view(
    view: Callable[Concatenate[HttpRequest, Analysis, ...], HttpResponse],
) -> Callable[..., Any]:
    """Load the analysis that the address names, unless its study is blinded."""

    @study_view
    @wraps(view)
    def with_analysis(request: HttpRequest, study: Study, pk: int, **more: Any) -> HttpResponse:
        blinding.require_unblinded(study)
        analysis = get_object_or_404(complete_analyses(study), pk=pk)
        analysis.study = study
        return view(request, analysis, **more)

    return with_analysis


def navigation(study: Study, analysis: Analysis | None, section: str) -> dict[str, Any]:
    """Return what a page needs to offer the other sections and the other questions."""
    names = closed_question_names(study)
    if analysis and analysis.question:
        # One answer of a single choice can be analysed by itself, although it is not listed.
        names.append(analysis.question)
    return {
        "analysis": analysis,
        "section": section,
        "question": analysis.question if analysis else "",
        "questions": {name: find_question(study, name)[0]["question"] for name in names},
        "text_questions": text_questions(study),
    }


def results_page(
    request: HttpRequest, analysis: Analysis, section: str, template: str, context: dict[str, Any]
) -> HttpResponse:
    study = analysis.study
    shared = navigation(study, analysis, section) | {
        "is_latest": not analyses_of(study, analysis.question).filter(pk__gt=analysis.pk).exists(),
        "job": latest_job(study),
        "cautions": cautions(analysis),
        "files": f"{reverse('analysis:results', args=[study.slug])}{analysis.pk}/downloads/",
    }
    return study_page(request, study, f"analysis/{template}.html", shared | context)


@study_view
def results(request: HttpRequest, study: Study) -> HttpResponse:
    if blinding.is_blinded(study):
        return study_page(request, study, "analysis/blinded.html", {})
    if study.state == Study.State.OPEN and analyses_of(study).filter(is_automatic=True).exists():
        # Somebody who has watched the study fill comes here before the periodic refresh does.
        refresh_if_due(study)
    # Read the job first. If it ends between these two reads, the page still polls and reloads.
    job = latest_job(study)
    question, wanted = request.GET.get("question", ""), request.GET.get("section")
    analysis = latest_analysis(study, question)
    if analysis and wanted in ("queries", "breakdowns"):
        return redirect("analysis:section", study.slug, analysis.pk, wanted)
    if analysis:
        return results_page(request, analysis, "finding", "finding", _finding(analysis, job=job))
    context = navigation(study, None, "finding") | {
        "job": job,
        "question": question,
        "has_ratings": lacks_results(study, question),
    }
    return study_page(request, study, "analysis/none_yet.html", context)


@analysis_view
def section(request: HttpRequest, analysis: Analysis, name: str) -> HttpResponse:
    if name not in PAGES:
        raise Http404
    return results_page(request, analysis, name, name, PAGES[name](analysis))


def _finding(analysis: Analysis, **more: Any) -> dict[str, Any]:
    first, *others = cards_of(analysis, "finding")
    doubts = doubts_about(analysis, [first, *others])
    terms = first.lead_terms()
    for texts in ([text for _, text in doubts.reasons], [card.answer for card in others]):
        terms |= explain(texts)
    return more | {
        "card": first,
        "doubts": doubts,
        "terms": terms,
        # Further findings come before the cards that only give detail.
        "cards": sorted(others, key=lambda card: not card.answer),
        "robustness": cards_of(analysis, "robustness"),
        "agreement": cards_of(analysis, "agreement"),
        "methods": methods_paragraph(analysis),
    }


def _breakdowns(analysis: Analysis) -> dict[str, Any]:
    return {"cards": cards_of(analysis, "categories"), "groups": cards_of(analysis, "breakdowns")}


PAGES: dict[str, Callable[[Analysis], dict[str, Any]]] = {
    "finding": _finding,
    "breakdowns": _breakdowns,
}


@study_view
@require_POST
def run(request: HttpRequest, study: Study) -> HttpResponse:
    question = request.POST.get("question", "")
    queue_analysis(study=study, by=researcher(request), also=question)
    address = reverse("analysis:results", args=[study.slug])
    return redirect(f"{address}?{urlencode({'question': question})}" if question else address)


@study_view
@require_POST
def unblind(request: HttpRequest, study: Study) -> HttpResponse:
    blinding.unblind(study=study, by=researcher(request))
    queue_analysis(study=study, by=researcher(request))
    return redirect("analysis:results", study.slug)


@study_view
def job_status(request: HttpRequest, study: Study) -> HttpResponse:
    return job_card(request, latest_job(study))


@analysis_view
def report(request: HttpRequest, analysis: Analysis) -> HttpResponse:
    log_export(analysis, "the report", by=researcher(request))
    return HttpResponse(
        html_report(analysis), headers=download_headers(f"{analysis.file_prefix}-report.html")
    )


@analysis_view
def tables(request: HttpRequest, analysis: Analysis) -> HttpResponse:
    log_export(analysis, "the tables", by=researcher(request))
    latex = as_latex(all_cards(analysis), caution_lines(analysis))
    return file_response(f"{analysis.file_prefix}-tables", "tex", latex)


@analysis_view
def card_file(request: HttpRequest, analysis: Analysis, name: str, extension: str) -> HttpResponse:
    prefix = analysis.file_prefix
    cards, notes = all_cards(analysis), caution_lines(analysis)
    response = card_response(cards, name=name, extension=extension, prefix=prefix, cautions=notes)
    log_export(analysis, f"{name}.{extension}", by=researcher(request))
    return response


@study_view
def download(
    request: HttpRequest, study: Study, table: str, extension: str
) -> StreamingHttpResponse:
    if table not in TABLES or extension not in TABLES[table].extensions:
        raise Http404
    export = start_export(
        study=study,
        name=table,
        extension=extension,
        by=researcher(request),
        private={"true": True, "false": False}.get(request.GET.get("private", "")),
        question=request.GET.get("question", ""),
    )
    return export.as_download()
