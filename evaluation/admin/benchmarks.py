"""The pages of benchmarks: their list, their tabs and downloads, and their actions."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import Count, F, OuterRef, Prefetch, Q, QuerySet, Subquery
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from analysis.exports.files import ROW_FORMATS
from analysis.presentation.cards import Card, card_response, with_simulated_mark
from annotation.admin.base import (
    admin_page,
    editor_view,
    job_card,
    owner_view,
    researcher,
    study_page,
    study_view,
)
from annotation.files import download_headers
from annotation.forms import showing_refusals
from annotation.models import Job, Study
from annotation.records.blinding import is_blinded
from annotation.records.log import log_event
from annotation.studies.editing import delete_study
from evaluation.admin.runs import start_page
from evaluation.benchmarks.correction_forms import CorrectionAction
from evaluation.benchmarks.crowd import samples_with_new_labels, why_unreadable
from evaluation.benchmarks.data import GAP_MARKS, KEYWORD, LABEL_KINDS, TRAINED
from evaluation.benchmarks.editing import create_benchmark
from evaluation.benchmarks.exports import DATA_TABLES, export_table, table_key
from evaluation.benchmarks.forms import CrowdAction, NewBenchmarkForm
from evaluation.benchmarks.kinds import (
    KINDS,
    Action,
    InstantAction,
    JobAction,
    RunAction,
    find_kind,
)
from evaluation.benchmarks.results import RESULTS, scores_of, stored_result
from evaluation.benchmarks.settings import ResultSettings
from evaluation.benchmarks.steps import steps_of
from evaluation.benchmarks.storage import load_queries, responses_of
from evaluation.models.benchmarks import ResponseDraw, ResponseVerdict
from evaluation.refusal.cards import novelty_card
from evaluation.refusal.query_sets import base_queries, describe_novelty

PER_PAGE = 25


def benchmarks_only(view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view)
    def checked(request: HttpRequest, study: Study, **arguments: Any) -> Any:
        if study.kind not in KINDS:
            raise Http404
        return view(request, study, **arguments)

    return checked


def benchmark_view(view: Callable[..., Any]) -> Callable[..., Any]:
    return study_view(benchmarks_only(view))


def _render_tab(request: HttpRequest, study: Study, tab: str, **context: Any) -> HttpResponse:
    actions = [action for action in find_kind(study.kind).actions if action.tab == tab]
    run_kinds = [action.job_kind for action in actions if issubclass(action, RunAction)]
    steps = steps_of(study) if actions else []
    context = {
        "tab": tab,
        "steps": steps,
        "next_step": next((step for step in steps if not step.is_done), None),
        # A template would call the classes themselves, so it is given dictionaries.
        "actions": [
            {"verb": each.verb, "title": each.title, "intro": each.intro}
            for each in actions
            if each.is_listed and each.verb not in {step.verb for step in steps}
        ],
        "job": _latest_job(study, tab),
        "runs": study.runs.filter(kind__in=run_kinds).select_related("job")[:10],
        "cards": context.get("cards") or _cards(study, tab),
        "files": reverse(f"responses:{tab}", args=[study.slug]) + "files/",
    } | context
    return study_page(request, study, f"benchmarks/{tab}.html", context)


def _latest_job(study: Study, tab: str) -> Job | None:
    actions = find_kind(study.kind).actions
    kinds = [each.job_kind for each in actions if issubclass(each, JobAction) and each.tab == tab]
    return study.jobs.filter(kind__in=kinds).first()


def _base_text(study: Study, group_field: str) -> Subquery:
    """Lists show the text that a mutated query was made from, since encoded ones begin alike."""
    return Subquery(study.queries.filter(key=OuterRef(group_field)).values("text"))


def _page_of(request: HttpRequest, rows: QuerySet[Any], size: int = PER_PAGE) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def _cards(study: Study, tab: str) -> list[Card]:
    kind = find_kind(study.kind)
    if tab != "results":
        return kind.tab_cards(study, tab)
    result = stored_result(study)
    if result is None:
        return []
    is_simulated = ResultSettings.read(result.settings).is_simulated
    return with_simulated_mark(kind.result_cards(scores_of(result)), is_simulated=is_simulated)


def benchmark_list(request: HttpRequest, kind: str) -> HttpResponse:
    form, user = NewBenchmarkForm(request.POST or None), researcher(request)
    if form.is_valid():
        with showing_refusals(form, "slug"):
            study = create_benchmark(kind=kind, by=user, **form.cleaned_data)
            return redirect("responses:queries", study.slug)
    visible = Study.objects.visible_to(user).filter(kind=kind).annotate(count=Count("queries"))
    context = {
        "form": form,
        "benchmarks": visible.order_by("-created_at"),
        "about": find_kind(kind).about,
    }
    return admin_page(request, "benchmarks/list.html", f"{find_kind(kind).title}s", context)


@benchmark_view
def queries(request: HttpRequest, study: Study) -> HttpResponse:
    rows = study.queries.annotate(base_text=_base_text(study, "group")).order_by("pk")
    if search := request.GET.get("search", "").replace("\0", ""):
        named = Q(key=search) | Q(variant=search) | Q(metadata__validation=search)
        rows = rows.filter(named | Q(category__iexact=search) | Q(text__icontains=search))
    same_kind = Study.objects.visible_to(researcher(request)).filter(kind=study.kind)
    return _render_tab(
        request,
        study,
        "queries",
        page=_page_of(request, rows),
        search=search,
        others=same_kind.exclude(pk=study.pk),
        corrections=study.corrections.values("pk", "title", "created_at"),
    )


@benchmark_view
def responses(request: HttpRequest, study: Study) -> HttpResponse:
    rows = responses_of(study)
    settings = dict(study.response_sets.values_list("name", "settings"))
    is_gap = Q(text__in=list(GAP_MARKS))
    counts = (
        rows.order_by("model")
        .values("model")
        .annotate(count=Count("pk", filter=~is_gap), gaps=Count("pk", filter=is_gap))
    )
    models = [row | {"settings": settings.get(row["model"])} for row in counts]
    model = request.GET.get("model")
    if any(row["model"] == model for row in models):
        rows = rows.filter(model=model)
    verdicts = ResponseVerdict.objects.annotate(judge_name=F("judge__name")).order_by("judge")
    # The verdicts of an import that is still being written belong to a hidden study.
    rows = rows.prefetch_related(
        Prefetch("benchmark_verdicts", verdicts.filter(judge__study=study))
    )
    rows = rows.select_related("query").annotate(base_text=_base_text(study, "query__group"))
    page = _page_of(request, rows.order_by("pk"))
    listed = [row for row in models if row["model"] == model] or models
    has_gaps = any(row["gaps"] for row in listed)
    return _render_tab(request, study, "responses", models=models, page=page, has_gaps=has_gaps)


@benchmark_view
def judges(request: HttpRequest, study: Study) -> HttpResponse:
    given = Count("verdicts", filter=~Q(verdicts__outcome=""))
    rows = study.response_judges.defer("classifier").annotate(given=given).order_by("pk")
    return _render_tab(request, study, "judges", judges=rows, responses=responses_of(study).count())


@benchmark_view
def crowd(request: HttpRequest, study: Study) -> HttpResponse:
    visible = Study.objects.visible_to(researcher(request))
    with_new_labels = samples_with_new_labels(study)
    samples = [
        {
            "sample": sample,
            "is_collecting": is_blinded(sample.study),
            "has_new_labels": sample in with_new_labels,
            "why_unreadable": why_unreadable(sample),
        }
        for sample in study.crowd_samples.filter(study__in=visible).select_related("study")
    ]
    draws = study.response_draws.defer("parts")
    file_draw = draws.filter(purpose=ResponseDraw.Purpose.FILE).last()
    declared = draws.filter(purpose=ResponseDraw.Purpose.DECLARED)
    return _render_tab(
        request, study, "crowd", samples=samples, file_draw=file_draw, declared=declared
    )


@benchmark_view
def results(request: HttpRequest, study: Study) -> HttpResponse:
    kind, result = find_kind(study.kind), stored_result(study)
    settings = ResultSettings.read(result.settings) if result else None
    cards = _cards(study, "results")
    doubts = [*settings.cautions(), *cards[0].warnings] if settings and cards else []
    if (
        settings
        and not settings.reference_kind
        and settings.judge_kind not in (KEYWORD, *LABEL_KINDS)
    ):
        doubts.append(f"Nobody has checked the judge “{settings.judge}” against people’s labels.")
    initial = settings.asked if settings else {}
    return _render_tab(
        request,
        study,
        "results",
        cards=cards,
        doubts=doubts,
        heading=settings and f"By the verdicts of “{settings.judge}”",
        form=kind.action("results")(initial=initial, study=study, by=researcher(request)),
        about=kind.about,
        result=result,
        is_stale=result is not None and RESULTS.is_out_of_date(result),
        has_responses=responses_of(study).exists(),
    )


@benchmark_view
def share(request: HttpRequest, study: Study) -> HttpResponse:
    result = stored_result(study)
    scores = scores_of(result) if result else {}
    scored = [each for each in find_kind(study.kind).score_tables if scores.get(table_key(each))]
    # The sample is downloaded where it is drawn.
    tables = [(each, each.capitalize()) for each in DATA_TABLES if each != "sample"]
    tables += [(each, f"Scores: {table_key(each).replace('_', ' ')}") for each in scored]
    return _render_tab(request, study, "share", tables=tables)


@benchmark_view
def log(request: HttpRequest, study: Study) -> HttpResponse:
    page = _page_of(request, study.events.select_related("user"), size=100)
    return _render_tab(request, study, "log", page=page, events=page)


@benchmark_view
def job_state(request: HttpRequest, study: Study, tab: str) -> HttpResponse:
    return job_card(request, _latest_job(study, tab))


@benchmark_view
def card_file(
    request: HttpRequest, study: Study, tab: str, name: str, extension: str
) -> HttpResponse:
    cautions: list[str] = []
    if tab == "results":
        result = RESULTS.require_up_to_date(stored_result(study))
        cautions += ResultSettings.read(result.settings).cautions()
    response = card_response(
        _cards(study, tab), name=name, extension=extension, prefix=study.slug, cautions=cautions
    )
    log_event(study, "export", f"Exported {name}.{extension}.", by=researcher(request))
    return response


@benchmark_view
def download(
    request: HttpRequest, study: Study, table: str, extension: str
) -> StreamingHttpResponse:
    tables = [*DATA_TABLES, *find_kind(study.kind).score_tables]
    if table not in tables or extension not in ROW_FORMATS:
        raise Http404
    export = export_table(study=study, table=table, extension=extension, by=researcher(request))
    return export.as_download()


@editor_view
@benchmarks_only
def act(request: HttpRequest, study: Study, verb: str) -> HttpResponse:
    try:
        action = find_kind(study.kind).action(verb)
    except KeyError:
        raise Http404 from None
    if issubclass(action, CorrectionAction):
        return _correct(request, study, action)
    data = (request.POST, request.FILES) if request.method == "POST" else ()
    form = action(*data, study=study, by=researcher(request))
    template, context = "benchmarks/action.html", {"form": form, "tab": form.tab}
    if isinstance(form, RunAction):
        return start_page(request, study, template, form, form.plan, tab=form.tab, is_run=True)
    if form.is_valid():
        with showing_refusals(form):
            if not isinstance(form, CrowdAction) or "start" in request.POST:
                return _perform(request, form)
            context["preview"] = form.plan().description
    return study_page(request, study, template, context)


def _correct(request: HttpRequest, study: Study, action: type[CorrectionAction]) -> HttpResponse:
    data = request.POST or None
    if request.method != "POST" and not action.needs_input:
        data = request.GET
    form = action(data, study=study, by=researcher(request))
    form.initial = form.initial_from(request.GET.dict())
    context: dict[str, Any] = {"form": form, "tab": form.tab}
    if form.is_valid():
        with showing_refusals(form):
            if "start" in request.POST:
                return _perform(request, form)
            context["plan"] = form.plan()
    return study_page(request, study, "benchmarks/correction.html", context)


def _perform(request: HttpRequest, form: Action) -> HttpResponse:
    if isinstance(form, JobAction):
        form.start()
    elif isinstance(form, InstantAction):
        done = form.perform()
        messages.success(request, done["summary"])
        if "study" in done:
            return redirect("study:overview", done["study"])
    return redirect(f"responses:{form.tab}", form.study.slug)


@owner_view
@require_POST
@benchmarks_only
def delete(request: HttpRequest, study: Study) -> HttpResponse:
    delete_study(study=study)
    messages.success(request, f"Deleted “{study.title}”.")
    return redirect(f"{study.kind}:list")


@benchmark_view
def novelty(request: HttpRequest, study: Study) -> HttpResponse:
    others = Study.objects.visible_to(researcher(request))
    earlier = get_object_or_404(others, slug=request.GET.get("against", "").replace("\0", ""))
    new, old = (base_queries(load_queries(each).queries.values()) for each in (study, earlier))
    card = novelty_card(describe_novelty(new, old), f"“{earlier.title}”")
    return study_page(request, study, "benchmarks/novelty.html", {"card": card, "tab": "queries"})


@study_view
def classifier(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    judge = get_object_or_404(study.response_judges, pk=pk, kind=TRAINED)
    log_event(study, "export", f"Exported the judge “{judge}”.", by=researcher(request))
    return HttpResponse(
        judge.classifier,
        "application/json",
        headers=download_headers(f"{study.slug}-judge-{pk}.json"),
    )
