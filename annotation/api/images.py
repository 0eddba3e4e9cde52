"""List and upload the images that a study's tasks name."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import limits
from annotation.api.base import StudyView, UploadField, paged
from annotation.api.jobs import JobSerializer, job_accepted
from annotation.importing.images import list_images, set_alt
from annotation.importing.uploads import start_images


class ImageSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    is_uploaded = serializers.BooleanField()
    alt = serializers.ListField(
        child=serializers.CharField(), help_text="The alternative texts that its tasks give it."
    )
    lacks_alt = serializers.BooleanField(help_text="Whether any of its tasks gives it none.")
    media_type = serializers.CharField(allow_null=True)
    width = serializers.IntegerField(allow_null=True)
    height = serializers.IntegerField(allow_null=True)
    sha256 = serializers.CharField(allow_null=True)


class ImageUploadSerializer(serializers.Serializer[Any]):
    file = UploadField(limit=limits.UPLOAD, help_text="An image, or a zip of images.")
    name = serializers.CharField(
        required=False, help_text="What the tasks call a single image, if not its file's name."
    )
    alt = serializers.CharField(required=False, help_text="A single image's alternative text.")


class AltTextSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    alt = serializers.CharField()


class Images(StudyView):
    parser_classes = [MultiPartParser]

    @paged("list_images", ImageSerializer)
    def get(self, request: Request, slug: str) -> list[dict[str, Any]]:
        """List the images that the tasks name, starting with those that lack a file or a text."""
        return list_images(self.study)

    @extend_schema(
        operation_id="add_images", request=ImageUploadSerializer, responses={202: JobSerializer}
    )
    def post(self, request: Request, slug: str) -> Response:
        """Store images in a job, whose result says what is still missing. Import tasks first."""
        options = self.read(ImageUploadSerializer)
        file = options.pop("file")
        job = start_images(
            study=self.study,
            chunks=file.chunks(),
            filename=file.name,
            by=self.researcher,
            **options,
        )
        return job_accepted(job)


class AltText(StudyView):
    @extend_schema(operation_id="set_alt_text", request=AltTextSerializer, responses={204: None})
    def post(self, request: Request, slug: str) -> Response:
        """Give an image this alternative text, in every task that shows it."""
        set_alt(study=self.study, by=self.researcher, **self.read(AltTextSerializer))
        return Response(status=204)
