"""List and change what a study shows its workers: its conditions, tasks and checks."""

import json
from contextlib import suppress
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from django_filters.filterset import filterset_factory
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import StudyView, UploadField, paged
from annotation.api.jobs import JobSerializer, job_accepted
from annotation.importing.removing import remove_tasks
from annotation.importing.uploads import queue_upload_job, store_upload
from annotation.models import Check, Condition, Study, Task
from annotation.quality.checks import delete_check, save_check
from annotation.reading.columns.roles import ROLE_LABELS
from annotation.reading.tables.formats import check_file
from annotation.studies.plain_settings import CheckSerializer


class ConditionSerializer(serializers.ModelSerializer[Condition]):
    tasks = serializers.IntegerField(source="task_count")

    class Meta:
        model = Condition
        fields = ["name", "is_baseline", "ratio", "tasks"]


class Conditions(StudyView):
    @paged("list_conditions", ConditionSerializer)
    def get(self, request: Request, slug: str) -> QuerySet[Condition]:
        """List conditions. They come with the tasks, and the study's `baseline` picks one."""
        counted = self.study.conditions.annotate(task_count=Count("tasks"))
        return counted.order_by("-is_baseline", "pk")


class TaskSerializer(serializers.ModelSerializer[Task]):
    task_id = serializers.CharField(source="key")
    query_id = serializers.CharField(source="query.key")
    query = serializers.CharField(source="query_text", allow_blank=True)
    category = serializers.CharField(source="query.category", allow_blank=True)
    group = serializers.CharField(source="query.group", allow_blank=True)
    variant = serializers.CharField(source="query.variant", allow_blank=True)
    condition = serializers.CharField(source="condition.name")
    context = serializers.JSONField(allow_null=True)  # type: ignore[assignment]
    messages = serializers.JSONField(help_text="The turns of a conversation: role and content.")
    images = serializers.JSONField(help_text="Each image's name, alt text and perhaps turn.")
    is_warm_up = serializers.BooleanField(source="query.is_warm_up")
    response = serializers.CharField(source="response.text", allow_null=True)
    model = serializers.CharField(source="response.model", allow_null=True, allow_blank=True)
    response_b = serializers.CharField(source="response_b.text", allow_null=True)
    model_b = serializers.CharField(source="response_b.model", allow_null=True, allow_blank=True)

    class Meta:
        model = Task
        fields = [
            *("id", "task_id", "query_id", "query", "category", "group", "variant", "condition"),
            *("context", "response", "model", "messages", "images", "is_warm_up", "target", "halt"),
            *("response_b", "model_b", "levels", "worker_group"),
        ]


class TaskFilter(filters.FilterSet):  # type: ignore[misc]
    condition = filters.CharFilter("condition__name")
    category = filters.CharFilter("query__category")
    query_id = filters.CharFilter("query__key")
    search = filters.CharFilter(method="with_text", label="Part of the query")

    def with_text(self, tasks: QuerySet[Task], name: str, text: str) -> QuerySet[Task]:
        return tasks.filter(Q(wording__icontains=text) | Q(wording="", query__text__icontains=text))


class Tasks(StudyView):
    filterset_class = TaskFilter

    @paged("list_tasks", TaskSerializer)
    def get(self, request: Request, slug: str) -> QuerySet[Task]:
        """List tasks, in the order of their import."""
        tasks = self.study.tasks.select_related("query", "condition", "response", "response_b")
        return tasks.order_by("pk")


class OneTask(StudyView):
    @extend_schema(operation_id="delete_task", responses={204: None})
    def delete(self, request: Request, slug: str, pk: int) -> Response:
        """Remove a task from a draft, with any verdicts on it."""
        task = get_object_or_404(self.study.tasks, pk=pk)
        remove_tasks(study=self.study, keys=[task.key], by=self.researcher)
        return Response(status=204)


class ColumnsField(serializers.CharField):
    def to_internal_value(self, data: Any) -> Any:
        with suppress(ValueError, RecursionError):
            roles = json.loads(super().to_internal_value(data))
            if isinstance(roles, dict) and all(isinstance(role, str) for role in roles.values()):
                return roles
        raise serializers.ValidationError("Give a JSON object of column names and their roles.")


class UploadSerializer(serializers.Serializer[Any]):
    file = UploadField(help_text="Its name's extension states its format.")
    replace = serializers.BooleanField(default=False, help_text="Remove the draft's tasks first.")
    remove_missing = serializers.BooleanField(
        default=False, help_text="Remove the draft's tasks that the file lacks."
    )
    dry_run = serializers.BooleanField(default=False, help_text="Check and count; store nothing.")
    positive = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The answer that rates count. Send it several times to pool answers.",
    )
    scale = serializers.BooleanField(
        default=None, allow_null=True, help_text="Whether the answers are points on a scale."
    )
    unsure = serializers.CharField(required=False, help_text="The answer that tests leave out.")
    tasks_per_worker = serializers.IntegerField(
        required=False,
        min_value=1,
        help_text="The most tasks that one worker rated, for ratings without worker ids.",
    )
    baseline = serializers.CharField(required=False, help_text="One of the file's conditions.")
    sheet = serializers.CharField(required=False, help_text="The workbook's sheet to read.")
    columns = ColumnsField(
        required=False,
        help_text='Roles in place of those found, as JSON: {"prompt_text": "query"}. The roles are '
        f"{', '.join(ROLE_LABELS)}.",
    )


class Imports(StudyView):
    parser_classes = [MultiPartParser]

    @extend_schema(
        operation_id="import_file", request=UploadSerializer, responses={202: JobSerializer}
    )
    def post(self, request: Request, slug: str) -> Response:
        """Import a file in a job, whose result has the counts, changes and warnings.

        Its ratings are stored only if the study's origin is `imported`.
        """
        options = self.read(UploadSerializer)
        file = options.pop("file")
        check_file(filename=file.name, size=file.size)
        upload = store_upload(
            study=self.study,
            chunks=file.chunks(),
            filename=file.name,
            by=self.researcher,
            tasks_only=self.study.origin != Study.Origin.IMPORTED,
            **options,
        )
        return job_accepted(queue_upload_job(upload, kind="import", by=self.researcher))


class Checks(StudyView):
    serializer_class = CheckSerializer
    filterset_class = filterset_factory(Check, fields=["kind"])

    @paged("list_checks", CheckSerializer)
    def get(self, request: Request, slug: str) -> QuerySet[Check]:
        """List the tutorial's items, the attention checks and the gold items."""
        return self.study.checks.all()

    @extend_schema(operation_id="add_check", responses={201: CheckSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Add a check to a draft."""
        check = Check(study=self.study, **self.read(CheckSerializer))
        save_check(check, by=self.researcher)
        return Response(CheckSerializer(check).data, status=201)


class OneCheck(StudyView):
    @extend_schema(operation_id="delete_check", responses={204: None})
    def delete(self, request: Request, slug: str, pk: int) -> Response:
        """Remove a check from a draft."""
        delete_check(get_object_or_404(self.study.checks, pk=pk), by=self.researcher)
        return Response(status=204)
