"""Download and restore archives, and save and load settings files."""

from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.archives import restoring, settings_file
from analysis.archives.options import read_options
from analysis.archives.saving import archive_download
from annotation import limits
from annotation.api.base import ApiView, StudyView, UploadField, file_responses
from annotation.api.jobs import JobSerializer, job_accepted
from annotation.studies.plain_data import validated


class ArchiveOptionsSerializer(serializers.Serializer[Any]):
    results = serializers.BooleanField(
        default=True, help_text="False leaves them out, and so needs no up-to-date analysis."
    )
    private = serializers.BooleanField(
        default=False,
        help_text="True gives the full copy, which can identify workers and must not be "
        "published. It is for editors and owners.",
    )
    licence = serializers.CharField(required=False, help_text="An SPDX id, such as CC-BY-4.0.")
    texts = serializers.BooleanField(
        default=True, help_text="False leaves out the tasks' texts and images."
    )


class Archive(StudyView):
    takes_benchmarks = True

    @extend_schema(
        operation_id="download_archive",
        parameters=[ArchiveOptionsSerializer],
        responses=file_responses("application/zip"),
    )
    def get(self, request: Request, slug: str) -> StreamingHttpResponse:
        """Stream the study as a zip file to restore, which by default is safe to publish."""
        asked = validated(ArchiveOptionsSerializer(data=request.query_params.dict()))
        options = read_options(self.study, **asked)
        return archive_download(study=self.study, by=self.researcher, options=options)


class RestoreSerializer(serializers.Serializer[Any]):
    file = UploadField(limit=limits.UPLOAD)
    slug = serializers.SlugField(
        max_length=80, required=False, help_text="The archived study's by default."
    )


class Restore(ApiView):
    parser_classes = [MultiPartParser]

    @extend_schema(
        operation_id="restore_archive", request=RestoreSerializer, responses={202: JobSerializer}
    )
    def post(self, request: Request) -> Response:
        """Make a study of yours from an archive, in a job that then queues its analysis.

        The job's result has `study`, `tasks`, `ratings` and `warnings`.
        """
        given = self.read(RestoreSerializer)
        return job_accepted(restoring.queue_restore(by=self.researcher, **given))


class SettingsUploadSerializer(serializers.Serializer[Any]):
    file = UploadField(limit=limits.SMALL_FILE)
    reason = serializers.CharField(required=False, help_text="Needed for an amendment.")


class LoadedSettingsSerializer(serializers.Serializer[Any]):
    study = serializers.SlugField()
    changed = serializers.ListField(child=serializers.CharField())
    warnings = serializers.ListField(child=serializers.CharField())


class SettingsFile(StudyView):
    parser_classes = [MultiPartParser]

    @extend_schema(operation_id="save_settings", responses=file_responses("application/yaml"))
    def get(self, request: Request, slug: str) -> HttpResponse:
        """Download the settings and checks as YAML."""
        return settings_file.settings_download(self.study)

    @extend_schema(
        operation_id="load_settings",
        request=SettingsUploadSerializer,
        responses=LoadedSettingsSerializer,
    )
    def post(self, request: Request, slug: str) -> Response:
        """Give the study a file's settings, all or none."""
        given = self.read(SettingsUploadSerializer)
        loaded = settings_file.load_settings(slug=slug, by=self.researcher, **given)
        return Response(loaded.as_json())
