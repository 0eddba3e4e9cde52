"""The images that a study's tasks name: see them, upload them, and write their alternative text."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotation import limits
from annotation.admin.base import job_card, researcher, study_page, study_view
from annotation.errors import CasebenchError
from annotation.forms import Form, showing_refusals
from annotation.importing.images import add_images, list_images, set_alt
from annotation.importing.uploads import SMALL_FILE_BYTES, start_images
from annotation.models import Job, Study
from annotation.reading.images.unpacking import is_zip

FILE_TYPES = ".zip,.jpg,.jpeg,.png,.webp,.gif,.avif,.bmp"
LIMITS = (
    f"JPEG, PNG, WebP, GIF, AVIF or BMP, of at most {limits.IMAGE} and {limits.PIXELS} each, and "
    f"{limits.IMAGES} or {limits.ALL_IMAGES} in all. Their metadata is dropped, and those "
    f"over {limits.STORED_PIXELS // 10**6} megapixels are scaled down."
)


class ImageForm(Form):
    """The form at the top sends a file alone. An image's own form also sends its name."""

    file = forms.FileField(required=False, widget=forms.ClearableFileInput({"accept": FILE_TYPES}))
    name = forms.CharField(required=False)
    alt = forms.CharField(required=False)
    # A text that was left as it was shown must not overwrite a colleague's, or the tasks' own.
    shown_alt = forms.CharField(required=False)


def image_counts(study: Study, rows: list[dict[str, Any]] | None = None) -> dict[str, int]:
    rows = list_images(study) if rows is None else rows
    return {
        "total": len(rows),
        "missing": sum(not row["is_uploaded"] for row in rows),
        "without_alt": sum(row["lacks_alt"] for row in rows),
    }


@study_view
def images(request: HttpRequest, study: Study) -> HttpResponse:
    form = ImageForm(request.POST, request.FILES) if request.method == "POST" else ImageForm()
    if form.is_valid():
        with showing_refusals(form):
            _save(request, study, **form.cleaned_data)
            return redirect(request.get_full_path())
    rows, job = list_images(study), _latest_job(study)
    # A job's outcome is shown until something else is done to the study.
    is_latest = job and not study.events.filter(created_at__gt=job.finished_at or job.created_at)
    page = Paginator(rows, 24).get_page(request.GET.get("page"))
    for number, row in enumerate(page):
        row["file"] = ImageForm(auto_id=f"%s_{number}")["file"]
    context = {
        "form": form,
        "images": image_counts(study, rows),
        "page": page,
        "job": job if job and (job.is_pending or is_latest) else None,
        "limits": LIMITS,
    }
    return study_page(request, study, "importing/images.html", context)


def _save(
    request: HttpRequest, study: Study, *, file: Any, name: str, alt: str, shown_alt: str
) -> None:
    by, is_edited = researcher(request), alt.split() != shown_alt.split()
    if file and is_zip(file.name) and not name and file.size > SMALL_FILE_BYTES:
        limits.UPLOAD.check(file.size)
        start_images(study=study, chunks=file.chunks(), filename=file.name, by=by)
    elif file:
        # One byte over the limit is enough for it to be refused.
        files = [(file.name, file.read(limits.IMAGE.most + 1))]
        done = add_images(study=study, files=files, name=name, alt=alt if is_edited else "", by=by)
        messages.success(request, " ".join(done["changes"]))
    elif name and is_edited:
        set_alt(study=study, name=name, alt=alt, by=by)
        messages.success(request, f"Saved the alternative text of “{name}”.")
    else:
        raise CasebenchError("Choose a file, or change an alternative text.")


@study_view
def progress(request: HttpRequest, study: Study) -> HttpResponse:
    return job_card(request, _latest_job(study))


def _latest_job(study: Study) -> Job | None:
    return study.jobs.filter(kind="images").order_by("pk").last()
