"""Run the analysis, and read results and exports. A blinded study refuses them all."""

from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.exports.files import CONTENT_TYPES
from analysis.exports.results import require_current_results
from analysis.exports.tables import FORMATS, TABLES, start_export
from analysis.models import Analysis
from analysis.opening.preregistration import preregistration
from analysis.report.document import html_report
from analysis.results.stored import keep_analysis, latest_analysis, log_export, queue_analysis
from annotation.api.base import StudyView, file_responses
from annotation.api.jobs import JobSerializer, job_accepted
from annotation.api.studies import StudySerializer, study_reply
from annotation.files import download_headers
from annotation.models import Study
from annotation.records.blinding import require_unblinded, unblind
from annotation.studies.plain_data import validated


class ResultsSerializer(serializers.ModelSerializer[Analysis]):
    is_out_of_date = serializers.BooleanField(
        help_text="Ratings or settings have changed since: run the analysis again."
    )
    result = serializers.DictField(
        help_text="With `comparisons`, `conditions` and `agreement`. The primary question's also "
        "has `secondary`: the comparisons on all the other questions, corrected together. "
        "A study of vignettes has `factors`, one of pairs `preferences`, and one that knows "
        "groups of workers `group_tests` and `participants`."
    )

    class Meta:
        model = Analysis
        fields = ["question", "created_at", "is_out_of_date", "seed", "settings", "result"]


class QuestionSerializer(serializers.Serializer[Any]):
    question = serializers.CharField(
        default="",
        allow_blank=True,
        help_text="The name of one of the other questions, such as `harm`, or of one answer of "
        "several choices, such as `reasons:privacy`. By default, the primary question.",
    )


class Unblind(StudyView):
    @extend_schema(operation_id="unblind_study", request=None, responses=StudySerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Lift the blinding of a study that is still collecting, for good. This is logged."""
        unblind(study=self.study, by=self.researcher)
        return study_reply(request, self.study)


class Analyze(StudyView):
    @extend_schema(operation_id="analyze_study", request=None, responses={202: JobSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Aggregate labels and compare conditions on every closed question, in a job."""
        require_unblinded(self.study)
        return job_accepted(queue_analysis(study=self.study, by=self.researcher))


class Results(StudyView):
    @extend_schema(
        operation_id="get_results", parameters=[QuestionSerializer], responses=ResultsSerializer
    )
    def get(self, request: Request, slug: str) -> Response:
        """Read the latest analysis."""
        analysis = _latest(request, self.study)
        keep_analysis(analysis)
        return Response(ResultsSerializer(analysis).data)


class HtmlReport(StudyView):
    @extend_schema(
        operation_id="download_report",
        parameters=[QuestionSerializer],
        responses=file_responses("text/html"),
    )
    def get(self, request: Request, slug: str) -> HttpResponse:
        """Download the latest analysis as one HTML file."""
        analysis = _latest(request, self.study)
        log_export(analysis, "the report", by=self.researcher)
        headers = download_headers(f"{analysis.file_prefix}-report.html")
        return HttpResponse(html_report(analysis), headers=headers)


class Preregistration(StudyView):
    @extend_schema(operation_id="download_preregistration", responses=file_responses("text/html"))
    def get(self, request: Request, slug: str) -> HttpResponse:
        """Download what the study plans to collect and test, as one HTML file."""
        headers = download_headers(f"{self.study.slug}-preregistration.html")
        return HttpResponse(preregistration(self.study), headers=headers)


def _latest(request: Request, study: Study) -> Analysis:
    require_unblinded(study)
    options = validated(QuestionSerializer(data=request.query_params.dict()))
    analysis = latest_analysis(study, options["question"])
    if analysis is None:
        raise NotFound(f"“{study.slug}” has no results yet: run the analysis first.")
    return analysis


class ExportOptionsSerializer(QuestionSerializer):
    private = serializers.BooleanField(
        required=False,
        help_text="True adds times and reviewers' reasons to `ratings` and `warm-up`. False leaves "
        "out free text, which editors otherwise get. `participations` and the payment lists are "
        "always private. Private files must not be published, and are for editors and owners.",
    )


class Exports(StudyView):
    @extend_schema(
        operation_id="export_table",
        parameters=[
            OpenApiParameter("table", str, "path", enum=list(TABLES)),
            OpenApiParameter("extension", str, "path", enum=list(FORMATS)),
            ExportOptionsSerializer,
        ],
        responses=file_responses(*(CONTENT_TYPES[each] for each in FORMATS)),
    )
    def get(self, request: Request, slug: str, table: str, extension: str) -> StreamingHttpResponse:
        """Stream a whole table. Those that come from the analysis need an up-to-date one."""
        if table not in TABLES:
            raise NotFound(f"There is no table “{table}”. The tables are: {', '.join(TABLES)}.")
        options = validated(ExportOptionsSerializer(data=request.query_params.dict()))
        if TABLES[table].needs_analysis:
            require_unblinded(self.study)
            require_current_results(self.study, options["question"])
        export = start_export(
            study=self.study, name=table, extension=extension, by=self.researcher, **options
        )
        return export.as_download()
