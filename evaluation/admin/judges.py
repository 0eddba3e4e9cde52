"""The pages of the leaderboard and of each judge, and those that run and import judges."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from analysis.presentation.cards import Card, card_response, with_simulated_mark
from annotation.admin.base import editor_view, researcher, study_page, study_view
from annotation.forms import showing_refusals
from annotation.models import Study
from annotation.reading.tables.sources import uploaded_content
from annotation.records.blinding import is_blinded
from annotation.records.closed_questions import as_primary, closed_question_names
from annotation.records.log import log_event
from evaluation.admin.runs import start_page
from evaluation.judges import cards, exports, findings, leaderboards, running
from evaluation.judges.forms import JudgeForm, OutputsForm, question_labels
from evaluation.judges.importing import import_judges
from evaluation.judges.leaderboards import LEADERBOARDS
from evaluation.judges.sides import primary_of, why_no_sides
from evaluation.judges.verdicts import delete_judge
from evaluation.models.judges import Judge, Leaderboard, Verdict, judges_of, question_number


def _address(name: str, study: Study, paper: bool, *arguments: int) -> str:
    if study.question_name:
        number = question_number(study, study.question_name)
        return reverse(f"judges:question_{name}", args=[study.slug, number, *arguments])
    prefix = "paper_" if paper else ""
    return reverse(f"judges:{prefix}{name}", args=[study.slug, *arguments])


def _of_a_question(view: Callable[..., Any]) -> Callable[..., Any]:
    """Give the view the study as seen through the other question that the address numbers."""

    @wraps(view)
    def with_question(request: HttpRequest, study: Study, number: int = 0, **rest: Any) -> Any:
        names = ["", *closed_question_names(study)]
        if number >= len(names):
            raise Http404
        return view(request, as_primary(study, names[number]), **rest)

    return with_question


def _questions(study: Study) -> list[tuple[str, bool]]:
    """Return each question's wording, in the order of their numbers, and whether it is this one."""
    labels = question_labels(primary_of(study))
    return [(wording, name == study.question_name) for name, wording in labels.items()]


def _scores_context(request: HttpRequest, study: Study, paper: bool) -> dict[str, Any]:
    """Return what every page of scores needs. A blind study shows no leaderboard."""
    blinded = is_blinded(study)
    stored = None if blinded else leaderboards.stored_leaderboard(study, paper=paper)
    return {
        "is_blinded": blinded,
        "leaderboard": stored,
        "is_out_of_date": stored is not None and LEADERBOARDS.is_out_of_date(stored),
        "files": f"{request.path}figures/",
    }


@study_view
@_of_a_question
def leaderboard(request: HttpRequest, study: Study, paper: bool = False) -> HttpResponse:
    if request.method == "POST":
        leaderboards.queue_scoring(study=study, paper=paper, by=researcher(request))
        return redirect(request.path)
    primary, asked = primary_of(study), request.GET.get("question")
    for number, name in enumerate(question_labels(primary)):
        if asked == str(number):
            return redirect(_address("leaderboard", as_primary(primary, name), False))
    context = _scores_context(request, study, paper)
    stored = context["leaderboard"]
    unparsed = Count("verdicts", filter=~Q(verdicts__status=Verdict.Status.PARSED))
    judges = judges_of(study).annotate(judged=Count("verdicts"), unparsed=unparsed)
    context |= {
        "paper": paper,
        "why_no_sides": why_no_sides(study),
        "lacks_positive_answer": leaderboards.lacks_positive_answer(study),
        "judges": [
            (judge, _address("judge", study, paper, judge.pk))
            for judge in judges.order_by("name", "method", "removed")
        ],
        "has_verdicts": leaderboards.has_verdicts(study),
        "has_labels": paper or leaderboards.has_ratings(study),
        "has_published_rates": leaderboards.has_published_rates(study),
        "job": leaderboards.latest_scoring_job(study, paper=paper),
        "questions": _questions(study),
        "run_address": _address("run", study, False),
        "import_address": _address("import", study, False),
        "cards": _marked(findings.main_cards(stored.result), stored) if stored else [],
        "doubts": findings.doubts_about(stored.result) if stored else [],
        "details": _marked(cards.detail_cards(stored.result), stored) if stored else [],
        "tables": list(exports.COLUMNS),
        "runs": study.runs.filter(kind=running.KIND).select_related("job"),
    }
    return study_page(request, study, "judges/leaderboard.html", context)


@study_view
@_of_a_question
def figure(
    request: HttpRequest,
    study: Study,
    name: str,
    extension: str,
    paper: bool = False,
    pk: int | None = None,
) -> HttpResponse:
    stored = leaderboards.stored_leaderboard(study, paper=paper)
    if stored:
        LEADERBOARDS.require_up_to_date(stored)
    shown: list[Card] = []
    if pk is None and stored:
        shown = findings.leaderboard_cards(stored.result)
    elif stored and (row := _scores_of(get_object_or_404(judges_of(study), pk=pk), stored)):
        shown = _judge_cards(study, row, stored)
    response = card_response(shown, name=name, extension=extension, prefix=f"{study.slug}-judges")
    description = f"Exported the judges’ {name} as {extension}."
    log_event(study, "export", description, by=researcher(request))
    return response


@study_view
@_of_a_question
def export(
    request: HttpRequest, study: Study, table: str, extension: str, paper: bool = False
) -> StreamingHttpResponse:
    if table not in exports.COLUMNS or extension not in exports.FORMATS:
        raise Http404
    return exports.export_table(
        study=study, table=table, extension=extension, paper=paper, by=researcher(request)
    ).as_download()


@study_view
@_of_a_question
def judge(request: HttpRequest, study: Study, pk: int, paper: bool = False) -> HttpResponse:
    shown = get_object_or_404(judges_of(study), pk=pk)
    back = _address("leaderboard", study, paper)
    if request.method == "POST":
        delete_judge(judge=shown, by=researcher(request))
        leaderboards.queue_scoring_if_possible(study=study, by=researcher(request))
        messages.success(request, f"Deleted {shown}.")
        return redirect(back)
    context = _scores_context(request, study, paper)
    stored = context["leaderboard"]
    row = _scores_of(shown, stored)
    verdicts = shown.verdicts.select_related("task__query", "task__condition", "task__response")
    worst = {each["task_id"]: each for each in row["disagreements"]} if row else {}
    by_task = {verdict.task.key: verdict for verdict in verdicts.filter(task__key__in=worst)}
    unparsed = verdicts.exclude(status=Verdict.Status.PARSED).order_by("task")
    context |= {
        "judge": shown,
        "back": back,
        "scores": row,
        "cards": _judge_cards(study, row, stored) if row else [],
        "doubts": findings.doubts_about(stored.result, row) if row else [],
        "disagreements": [(by_task[key], worst[key]) for key in worst if key in by_task],
        "page": Paginator(unparsed, 25).get_page(request.GET.get("page")),
    }
    return study_page(request, study, "judges/judge.html", context)


def _marked(shown: list[Card], stored: Leaderboard) -> list[Card]:
    return with_simulated_mark(shown, is_simulated=stored.result["simulated"])


def _judge_cards(study: Study, row: dict[str, Any], stored: Leaderboard) -> list[Card]:
    finding = findings.judge_finding(row, study.positive_values)
    return _marked([finding, *cards.judge_cards(row)], stored)


def _scores_of(judge: Judge, stored: Leaderboard | None) -> dict[str, Any] | None:
    rows = [*stored.result["judges"], *stored.result["ablations"]] if stored else []
    return next((row for row in rows if cards.label(row) == str(judge)), None)


@editor_view
@_of_a_question
def run(request: HttpRequest, study: Study) -> HttpResponse:
    form = JudgeForm(request.POST or None, study=study, user=researcher(request))
    return start_page(request, study, "judges/run.html", form, form.plan)


@editor_view
@_of_a_question
def upload(request: HttpRequest, study: Study) -> HttpResponse:
    form = OutputsForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        chosen, user = dict(form.cleaned_data), researcher(request)
        file = chosen.pop("file")
        content = uploaded_content(file)
        with showing_refusals(form):
            imported = import_judges(
                study=study, content=content, filename=file.name, by=user, **chosen
            )
            leaderboards.queue_scoring_if_possible(study=study, by=user)
            messages.success(request, f"Imported {imported}.")
            for warning in imported.warnings:
                messages.warning(request, warning)
            return redirect(_address("leaderboard", study, False))
    return study_page(request, study, "judges/upload.html", {"form": form})
