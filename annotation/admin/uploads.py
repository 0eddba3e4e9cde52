"""The Tasks page: list and remove tasks, and upload, preview and import a file of them."""

import json
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from annotation.admin.base import editor_view, researcher, study_page, study_view
from annotation.admin.images import image_counts
from annotation.admin.previews import framed_preview, in_preview_language
from annotation.admin.task_list import design_details
from annotation.admin.upload_forms import PreviewForm, UploadForm
from annotation.answers import default_answers
from annotation.collection.steps import Item
from annotation.errors import CasebenchError
from annotation.files import download_headers
from annotation.importing.examples import (
    CONTENT_TYPES,
    EXAMPLES,
    GOAL_EXAMPLES,
    RATING_LAYOUTS,
    RATINGS_EXAMPLE,
    TASK_LAYOUTS,
    example_file,
)
from annotation.importing.removing import remove_tasks
from annotation.importing.uploads import start_import, start_preview, store_upload
from annotation.jobs.runner import cancel_job
from annotation.models import Study
from annotation.models.uploads import Upload
from annotation.quality.default_checks import QUESTIONS
from annotation.studies.pairs import models_to_pair, pair_settings
from annotation.studies.starting import awaits_first_file
from annotation.text.translations import answers_in_language, in_language
from annotation.text.words import count

DELETING_OPTIONS = ("replace", "remove_missing")


@editor_view
def upload_page(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    upload = get_object_or_404(study.uploads.exclude(options__has_key="path"), pk=pk)
    if "task" in request.GET:
        return _task_as_shown(request, study, upload.preview or {})
    if upload.summary:
        messages.success(request, _imported(upload, upload.summary))
        return _go_on(study, upload.summary)
    form = PreviewForm(upload, request.POST if request.method == "POST" else None)
    if form.is_valid() and not upload.is_busy:
        _import_or_preview(request, upload, form)
        return redirect("importing:upload", study.slug, pk)
    return study_page(request, study, "importing/upload.html", {"upload": upload, "form": form})


def _imported(upload: Upload, summary: dict[str, Any]) -> str:
    said = f"Imported {upload}: {count(summary['tasks'], 'task')} ({summary['new_tasks']:,} new)"
    if summary["ratings"]:
        said += f", with {count(summary['ratings'], 'rating')} ({summary['new_ratings']:,} new)"
    return f"{said}. {summary.get('outcome', '')}".strip()


def _go_on(study: Study, summary: dict[str, Any]) -> HttpResponse:
    """Lead from a finished import to whatever the study needs next."""
    if summary["ratings"]:
        is_for_a_judge = study.goal == Study.Goal.JUDGE
        return redirect("judges:leaderboard" if is_for_a_judge else "analysis:results", study.slug)
    if summary.get("images", 0) > study.images.count():
        return redirect("study:images", study.slug)
    if study.has_pairs and models_to_pair(study):
        return redirect("study:tasks", study.slug)
    if study.goal == Study.Goal.FACTORS and not study.factors:
        return redirect(f"{reverse('admin:annotation_study_change', args=[study.pk])}#factors")
    return redirect(study)


def _task_as_shown(request: HttpRequest, study: Study, preview: dict[str, Any]) -> HttpResponse:
    """Draw the worker's page for one of the file's tasks, with the file's answers if it has any."""
    if not (task := preview.get("task")):
        raise Http404
    stated = preview.get("stated") or {}
    if not stated or awaits_first_file(study):
        _suit_in_memory(study, task)
    if stated and stated["answers"] != study.answer_values:
        study.answers = [{"value": answer, "label": answer} for answer in stated["answers"]]
        study.answer_kind = Study.AnswerKind.SCALE if stated["scale"] else Study.AnswerKind.CHOICES
        study.unsure_answer = stated["unsure"] or ""
    with in_preview_language(request, study):
        item = Item(
            query=task["query"],
            context=json.loads(task["context"]),
            response=task["response"],
            question=in_language(study.question),
            answers=answers_in_language(study.answers),
            other_questions=study.other_questions,
            messages=task["messages"],
            images=task["images"],
        )
        if task["response_b"]:
            item = replace(item, second_response=task["response_b"]).with_sides()
    return framed_preview(request, study, item)


def _suit_in_memory(study: Study, task: dict[str, Any]) -> None:
    """Give a draft the question and answers that importing this task will give it."""
    form = "queries" if task["query"] else "vignettes"
    if task["response_b"]:
        form, study.answers = "pairs", pair_settings(study).get("answers", study.answers)
    elif study.has_pairs and awaits_first_file(study):
        study.answers, study.answer_kind = default_answers(), Study.AnswerKind.CHOICES
    elif study.wants_labels and task["response"]:
        form = "responses"
    if study.question in QUESTIONS.values():
        study.question = QUESTIONS[form]


def _import_or_preview(request: HttpRequest, upload: Upload, form: PreviewForm) -> None:
    options, by = form.options(), researcher(request)
    if "import" in request.POST and _is_as_previewed(upload, options):
        try:
            start_import(upload=upload, options=options, by=by)
        except CasebenchError as error:
            messages.error(request, f"Nothing was imported. {error}")
        return
    if "import" in request.POST:
        messages.warning(request, "Nothing is imported yet. Something changed: check the preview.")
    start_preview(upload=upload, options=options, by=by)


def _is_as_previewed(upload: Upload, options: dict[str, Any]) -> bool:
    """Say whether importing with these options would do what the preview showed."""
    preview = upload.preview or {}
    if "summary" not in preview:
        return False
    # Nothing may be deleted that the preview did not name, such as a colleague's new tasks.
    deletes = any(options.get(name) for name in DELETING_OPTIONS)
    if deletes and preview.get("data_version") != upload.study.data_version:
        return False
    names = ("columns", "sheet", "tasks_only", *DELETING_OPTIONS)
    return all(options.get(name) == upload.options.get(name) for name in names)


@editor_view
def progress(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    upload = get_object_or_404(Upload, study=study, pk=pk)
    if not upload.is_busy:
        return HttpResponse(headers={"HX-Refresh": "true"})
    return render(request, "importing/_progress.html", {"study": study, "upload": upload})


@editor_view
@require_POST
def discard(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    upload = get_object_or_404(Upload, study=study, pk=pk)
    if upload.job:
        cancel_job(upload.job)
    upload.delete()
    return redirect("study:tasks", study.slug)


def template(request: HttpRequest, name: str, extension: str) -> HttpResponse:
    if name not in EXAMPLES or extension not in CONTENT_TYPES:
        raise Http404
    headers = download_headers(f"{name}.{extension}")
    return HttpResponse(example_file(name, extension), CONTENT_TYPES[extension], headers=headers)


def preview_file(request: HttpRequest, study: Study, file: UploadedFile) -> HttpResponse:
    by = researcher(request)
    takes_ratings = study.origin == Study.Origin.IMPORTED or awaits_first_file(study)
    upload = store_upload(study=study, chunks=file.chunks(), filename=file.name or "", by=by)
    start_preview(upload=upload, options={"tasks_only": not takes_ratings}, by=by)
    return redirect("importing:upload", study.slug, upload.pk)


@study_view
def tasks(request: HttpRequest, study: Study) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        return preview_file(request, study, form.cleaned_data["file"])
    is_imported = study.origin == Study.Origin.IMPORTED
    listed = study.tasks.select_related("query", "condition", "response", "response_b")
    files = study.uploads.exclude(options__has_key="path")
    waiting = files.filter(summary__isnull=True).select_related("job").defer("preview")
    context = {
        "form": form,
        "page": Paginator(listed.order_by("query_id", "pk"), 60).get_page(request.GET.get("page")),
        "waiting": waiting.order_by("-pk")[:5],
        "images": image_counts(study),
        "example": RATINGS_EXAMPLE if is_imported else GOAL_EXAMPLES[study.goal or "context"],
        "layouts": RATING_LAYOUTS if is_imported else TASK_LAYOUTS,
        "has_conditions": study.conditions.count() > 1,
        "has_own_ids": study.queries.exclude(key__startswith="q-").exists(),
        "has_categories": study.queries.exclude(category="").exists(),
        **design_details(study),
    }
    return study_page(request, study, "study/tasks.html", context)


@study_view
@require_POST
def remove(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    task = get_object_or_404(study.tasks, pk=pk)
    page = urlencode({"page": request.POST.get("page", 1)})
    messages.success(request, remove_tasks(study=study, keys=[task.key], by=researcher(request)))
    return redirect(f"{reverse('study:tasks', args=[study.slug])}?{page}")
