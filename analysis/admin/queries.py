"""The table of queries, and one query's contexts side by side."""

import math
from itertools import pairwise
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from analysis.admin.results import analysis_view, results_page
from analysis.models import Analysis, Label, QueryResult
from analysis.models.results import Setup
from analysis.presentation import numbers
from analysis.presentation.tables import TextTable
from analysis.presentation.terms import explain
from analysis.report import wording
from analysis.report.sections import cards_of
from analysis.report.wording import LABEL_MODELS
from annotation.factors import describe_cell
from annotation.models import Query, Study, Task
from annotation.text.differences import marked

PAGE_SIZE = 25
SLIDER_RANGES = 10
FILTERS = {
    "": ("All queries", Q()),
    "significant": ("Conditions differ", Q(is_significant=True)),
    "unmoved": ("A context failed to move people", Q(has_unmoved_context=True)),
    "wrong-way": ("A context went the wrong way", Q(has_wrong_way_context=True)),
}
SORT_FIELDS = {
    "query": "query__text",
    "category": "query__category",
    "spread": "spread",
    "p": "p_value",
}


@analysis_view
def queries(request: HttpRequest, analysis: Analysis) -> HttpResponse:
    search = request.GET.get("q", "").replace("\0", "").strip()
    shown = request.GET.get("show", "")
    _, chosen = FILTERS.get(shown, FILTERS[""])
    found = analysis.queries.filter(chosen)
    for word in search.split()[:10]:
        tasks = analysis.study.tasks.filter(Q(wording__icontains=word) | Q(levels__icontains=word))
        found = found.filter(
            Q(query__text__icontains=word)
            | Q(query__category__icontains=word)
            | Q(query__key=word)
            | Q(query__in=tasks.values("query"))
        )
    setup = analysis.setup
    # A mean over a query's tasks would mix the win rates of different models.
    conditions = setup.conditions if len(setup.matches) < 2 else []
    compares = setup.compares_queries and not wording.is_for_labels(analysis)
    unit, units = wording.units(analysis)
    if len(conditions) == 1 and not compares:
        conditions = ["Mean" if setup.graded else "Rate"]
    headings = {
        "query": unit.capitalize(),
        "category": "Category",
        **{str(index): name for index, name in enumerate(conditions)},
        **({"spread": "Widest gap", "p": "Corrected p"} if compares else {}),
    }
    sort = request.GET.get("sort", "")
    if sort.removeprefix("-") not in headings:
        sort = "-spread"
    page = Paginator(_sorted_ids(found, sort), PAGE_SIZE).get_page(request.GET.get("page"))
    by_id = analysis.queries.select_related("query").in_bulk(page.object_list)
    rows = [by_id[pk] for pk in page]
    # Contexts are meant to move only the primary answer.
    offered = ["", "significant"] if analysis.question else list(FILTERS)
    if not compares:
        offered = []
    context = {
        "page": page,
        "rows": rows,
        "titled_rows": [
            (row, _title(row.query), zip(conditions, row.means, strict=False)) for row in rows
        ],
        "compares": compares,
        "unit": unit,
        "units": units,
        "cards": cards_of(analysis, "queries"),
        "terms": explain([], headings=headings.values()),
        "has_means": bool(conditions),
        "headings": [_heading(key, name, sort) for key, name in headings.items()],
        "filters": [(key, name) for key, (name, _) in FILTERS.items() if key in offered],
        "search": search,
        "shown": shown,
        "lacks_intended_moves": shown in ("unmoved", "wrong-way")
        and not analysis.setup.intended_moves,
        "sort": sort,
    }
    return results_page(request, analysis, "queries", "queries", context)


def _title(query: Query) -> str:
    """A vignette that stands alone has no text, so it goes by its levels."""
    task = None if query.text else query.tasks.select_related("study").first()
    return _levels(task.study, task) if task else query.text


def _levels(study: Study, task: Task) -> str:
    names = [factor["name"] for factor in study.factors]
    return describe_cell({name: task.levels[name] for name in names if name in task.levels})


def _sorted_ids(found: QuerySet[QueryResult], sort: str) -> list[int]:
    """Sort in Python, since databases differ in how they order text, nulls and items of JSON.

    `sort` is a key of SORT_FIELDS or a condition's position. Rows without a value come last.
    """
    key = sort.removeprefix("-")
    values, without_value = {}, []
    for pk, stored in found.order_by("query").values_list("pk", SORT_FIELDS.get(key, "means")):
        value = stored[int(key)] if key.isdecimal() else stored
        if value is None:
            without_value.append(pk)
        else:
            values[pk] = value.casefold() if isinstance(value, str) else value
    return sorted(values, key=lambda pk: values[pk], reverse=sort.startswith("-")) + without_value


def _heading(key: str, name: str, sort: str) -> dict[str, Any]:
    return {
        "name": name,
        "is_figure": key not in ("query", "category"),
        "order": {key: "ascending", f"-{key}": "descending"}.get(sort),
        "sort": f"-{key}" if sort == key else key,
    }


@analysis_view
def query(request: HttpRequest, analysis: Analysis, query: int) -> HttpResponse:
    result = get_object_or_404(analysis.queries.select_related("query"), query=query)
    labels = analysis.labels.select_related(
        "task__condition", "task__query", "task__response", "task__response_b"
    )
    ordered = labels.order_by("-task__condition__is_baseline", "task__condition_id", "task_id")
    page = Paginator(ordered.filter(task__query=query), PAGE_SIZE).get_page(request.GET.get("page"))
    wordings = list(dict.fromkeys(label.task.query_text for label in page))
    table, is_tested = _pairs_table(analysis, result), result.p_value is not None
    models = [name for label in page for key, name in LABEL_MODELS.items() if getattr(label, key)]
    names = dict.fromkeys(pair["test"] for pair in result.pairs if not pair["reason"])
    context = {
        "result": result,
        "compares": analysis.setup.compares_queries and not wording.is_for_labels(analysis),
        **dict(zip(("unit", "units"), wording.units(analysis), strict=True)),
        "tests": " or ".join(wording.PAIR_TESTS[name] for name in names),
        "test_terms": explain(["Kruskal–Wallis"], headings=table.columns) if is_tested else {},
        "terms": explain(models, headings=["95% interval"] if analysis.setup.positive else []),
        "title_of_query": _title(result.query),
        "page": page,
        "tasks": [
            _task_card(analysis, result, label) | _wording(label.task, wordings) for label in page
        ],
        "has_pooled_rates": any(label.pooled_rate is not None for label in page),
        "table": table,
        "correction": wording.correction(analysis),
    }
    return results_page(request, analysis, "queries", "query", context)


def _wording(task: Task, wordings: list[str]) -> dict[str, Any]:
    """Mark a wording against the first, which is the baseline's, and that against the second."""
    if wordings == [task.query.text]:
        return {}
    others = [each for each in wordings if each != task.query_text]
    return {"wording": marked(task.query_text, others[0] if others else None)}


def _task_card(analysis: Analysis, result: QueryResult, label: Label) -> dict[str, Any]:
    setup, condition = analysis.setup, label.task.condition.name
    verdicts = {pair["condition"]: pair["verdict"] for pair in result.pairs if pair["verdict"]}
    # The card also shows what the tests compare, where that is not the rate.
    mean = label.mean
    if setup.unsure_answer and not setup.graded and not label.task.response:
        mean = result.means[setup.conditions.index(condition)]
    models = []
    for field, name in LABEL_MODELS.items():
        if answer := getattr(label, field):
            models.append((name, answer, max(getattr(label, f"{field}_posterior"))))
    return {
        "mean": mean,
        "label": label,
        "levels": _levels(analysis.study, label.task) if label.task.query.text else "",
        "counts": _counts(setup, label),
        "verdict": verdicts.get(condition),
        "models": models,
    }


def _counts(setup: Setup, label: Label) -> list[tuple[str, int]]:
    """Return how often each answer was given. A slider's points are put into ranges."""
    counts = dict(zip(setup.answers, label.counts, strict=True))
    if not setup.is_slider:
        return list(counts.items())
    points, ranges = setup.points, []
    width = math.ceil((len(points) - 1) / SLIDER_RANGES)
    starts = range(0, len(points) - 1, width)
    for start, end in pairwise([*starts, len(points)]):
        own = points[start:end]
        name = f"{own[0]} to {own[-1]}" if len(own) > 1 else own[0]
        ranges.append((name, sum(counts.pop(point) for point in own)))
    # Only an unsure answer is left.
    return [*ranges, *counts.items()]


def _pairs_table(analysis: Analysis, result: QueryResult) -> TextTable:
    rows = []
    for pair in result.pairs:
        if pair["reason"]:
            rows.append([*wording.pair_cells(pair), f"Undefined. {pair['reason']}"])
        else:
            difference = numbers.difference(pair["difference"], analysis.setup.graded)
            p_values = map(numbers.p_value, (pair["p_value"], pair["p_adjusted"]))
            rows.append([*wording.pair_cells(pair), difference, *p_values])
    figures = [wording.difference_heading(analysis), "p", "Corrected p"]
    return TextTable(["Condition", "Against", *figures], rows, labels=2)
