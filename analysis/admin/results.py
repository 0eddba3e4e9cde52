"""The Results tab: a stored analysis, its downloads, and the buttons that ask for a new one."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from analysis.exports.offered import offered_exports
from analysis.exports.tables import TABLES, start_export
from analysis.models import Analysis
from analysis.presentation.cards import as_latex, card_response, file_response
from analysis.report.document import html_report, methods_paragraph
from analysis.report.sections import SECTIONS, all_cards, sections_of
from analysis.report.wording import caution_lines, cautions
from analysis.results.free_text import text_questions
from analysis.results.stored import (
    analyses_of,
    complete_analyses,
    latest_analysis,
    latest_job,
    log_export,
    queue_analysis,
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
    # The page of queries has its table even where the report has nothing to say of them.
    shown = {"queries", *(sections_of(analysis) if analysis else SECTIONS)}
    return {
        "analysis": analysis,
        "section": section,
        "sections": [name for name in SECTIONS if name in shown],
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
        "cautions": cautions(analysis).items(),
        "cards": SECTIONS[section](analysis) if section in SECTIONS else [],
        "files": reverse("analysis:downloads", args=[study.slug, analysis.pk]),
    }
    return study_page(request, study, f"analysis/{template}.html", shared | context)


@study_view
def results(request: HttpRequest, study: Study) -> HttpResponse:
    if blinding.is_blinded(study):
        return study_page(request, study, "analysis/blinded.html", {})
    # Read the job first. If it ends between these two reads, the page still polls and reloads.
    job = latest_job(study)
    question, wanted = request.GET.get("question", ""), request.GET.get("section")
    analysis = latest_analysis(study, question)
    if analysis and wanted in (*SECTIONS, "downloads"):
        return redirect("analysis:section", study.slug, analysis.pk, wanted)
    if analysis:
        return results_page(request, analysis, "finding", "section", {"job": job})
    context = navigation(study, None, "finding") | {
        "job": job,
        "question": question,
        "exports": offered_exports(study, with_analysis=False, question=question),
    }
    return study_page(request, study, "analysis/none_yet.html", context)


@analysis_view
def section(request: HttpRequest, analysis: Analysis, name: str) -> HttpResponse:
    if name not in SECTIONS:
        raise Http404
    return results_page(request, analysis, name, "section", {})


@analysis_view
def downloads(request: HttpRequest, analysis: Analysis) -> HttpResponse:
    earlier = analyses_of(analysis.study, analysis.question).values(
        "pk", "created_at", "is_automatic", "result__ratings", "settings__protocol_version"
    )
    context = {
        "exports": offered_exports(analysis.study, with_analysis=True, question=analysis.question),
        "methods": methods_paragraph(analysis),
        "page": Paginator(earlier, 15).get_page(request.GET.get("page")),
    }
    return results_page(request, analysis, "downloads", "downloads", context)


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
