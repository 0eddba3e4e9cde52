"""These pages list background jobs, and cancel one."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST
from unfold.admin import ModelAdmin
from unfold.decorators import display

from annotation.access.roles import Role
from annotation.admin.base import REFUSALS, OpenToResearchers, can_edit, researcher
from annotation.jobs.runner import cancel_job
from annotation.models import Job


def _may_cancel(request: HttpRequest, job: Job) -> bool:
    """A job without a study is seen only by whoever started it, and they may cancel it."""
    return job.study is None or can_edit(request, job.study)


@admin.site.admin_view
@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job.objects.visible_to(researcher(request)), pk=pk)
    if not _may_cancel(request, job):
        raise PermissionDenied(REFUSALS[Role.EDITOR])
    cancel_job(job, by=researcher(request))
    return redirect("admin:annotation_job_change", pk)


@admin.register(Job)
class JobAdmin(OpenToResearchers, ModelAdmin):  # type: ignore[misc]
    list_display = ["__str__", "study", "status", "done", "error", "created_at"]
    list_filter = ["state"]
    list_select_related = ["study"]
    change_form_outer_before_template = "study/_cancel_job.html"
    fields = [
        "study",
        "status",
        "done",
        "step",
        "error",
        "attempts",
        "created_by",
        "created_at",
        "started_at",
        "finished_at",
    ]

    def get_urls(self) -> Any:
        return [path("<int:pk>/cancel/", cancel, name="annotation_job_cancel"), *super().get_urls()]

    def render_change_form(self, request: HttpRequest, context: Any, **options: Any) -> Any:
        job = context["original"]
        context["may_cancel"] = job.is_pending and _may_cancel(request, job)
        return super().render_change_form(request, context, **options)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        return Job.objects.visible_to(researcher(request))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @display(description="state", label={"Done": "success", "Failed": "danger", "Running": "info"})  # type: ignore[untyped-decorator]
    def status(self, job: Job) -> str:
        return job.get_state_display()

    @admin.display(description="progress")
    def done(self, job: Job) -> str:
        return f"{job.progress:.0%}"
