"""The Tasks tab: how its tasks are balanced, what a row can do, and making pairs."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from annotation.admin.base import researcher, study_view
from annotation.database.locking import locked
from annotation.errors import CasebenchError
from annotation.models import Study
from annotation.studies.editing import change_settings
from annotation.studies.pairs import make_pairs, models_to_pair
from annotation.studies.vignettes import balance_of
from annotation.studies.warm_up_choice import chosen_queries


def design_details(study: Study) -> dict[str, Any]:
    cells = list(study.tasks.values_list("levels", flat=True)) if study.factors else []
    return {"balance": balance_of(study.factors, cells), "models_to_pair": models_to_pair(study)}


@study_view
@require_POST
def pairs(request: HttpRequest, study: Study) -> HttpResponse:
    try:
        said = make_pairs(
            study=study,
            baseline=request.POST.get("baseline", ""),
            tie="tie" in request.POST,
            strength="strength" in request.POST,
            by=researcher(request),
        )
    except CasebenchError as error:
        messages.error(request, str(error))
        return redirect("study:tasks", study.slug)
    messages.success(request, said)
    return redirect(study)


@study_view
def content(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    """A row fetches this when it is unfolded, so that the list does not load sixty images."""
    context = {"study": study, "task": get_object_or_404(study.tasks, pk=pk)}
    return render(request, "study/_task_content.html", context)


@study_view
@require_POST
def choose_for_warm_up(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    """Put a query into the warm-up, or take it out. The warm-up is then as long as the choice."""
    query = get_object_or_404(study.queries, pk=pk)
    place = ""
    try:
        with locked(study.pk):
            keys = set(chosen_queries(study))
            keys = keys - {query.key} if "drop" in request.POST else keys | {query.key}
            changes = {"warm_up_queries": keys, "warm_up_tasks": None}
            change_settings(study=study, changes=changes, by=researcher(request))
        place = f"#query-{pk}"
    except CasebenchError as error:
        messages.error(request, str(error))
    page = urlencode({"page": request.POST.get("page", 1)})
    return redirect(f"{reverse('study:tasks', args=[study.slug])}?{page}{place}")
