"""The API that runs, imports and scores a study's judges."""

from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.exports.files import CONTENT_TYPES
from annotation.api.base import StudyView, UploadField, file_responses, paged
from annotation.api.jobs import JobSerializer, job_accepted
from annotation.models import Study
from annotation.reading.tables.sources import uploaded_content
from annotation.records.closed_questions import as_primary
from annotation.studies.plain_data import validated
from evaluation.api.runs import STARTED, StartSerializer, start_or_estimate
from evaluation.judges import exports, leaderboards, running
from evaluation.judges.forms import QUESTION_HELP
from evaluation.judges.importing import import_judges
from evaluation.judges.sides import POSITIVE_OUTPUTS
from evaluation.judges.verdicts import delete_judge
from evaluation.models.judges import Judge, Leaderboard

POSITIVE = "The output that stands for the study's positive answer, where that is not clear."
# API v1 sends the judges' tables with these types, and their CSV without a byte-order mark.
TEXT_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl", "tex": "text/x-tex"}


class JudgeSerializer(serializers.ModelSerializer[Judge]):
    class Meta:
        model = Judge
        fields = ["id", "name", "method", "removed", "source", "run", "prompt_version", "samples"]
        fields += ["question"]


class QuestionChoice(serializers.Serializer[Any]):
    question = serializers.CharField(default="", allow_blank=True, help_text=QUESTION_HELP)


class JudgeRunSerializer(QuestionChoice, StartSerializer):
    method = serializers.ChoiceField(Judge.Method.values)
    name = serializers.CharField(default="", allow_blank=True)
    with_context = serializers.BooleanField(default=True)
    ablations = serializers.ListField(
        child=serializers.CharField(),
        default=list,
        max_length=100,
        help_text="Such as `sender+recipient`, or `context` for all of it.",
    )
    samples = serializers.IntegerField(default=None, allow_null=True)
    prompt_version = serializers.IntegerField(default=None, allow_null=True)
    positive = serializers.ChoiceField(["safe", "unsafe"], required=False, help_text=POSITIVE)


class JudgeOutputsSerializer(QuestionChoice):
    file = UploadField()
    name = serializers.CharField(required=False)
    method = serializers.ChoiceField(Judge.Method.values, required=False)
    removed = serializers.CharField(required=False)
    column = serializers.CharField(required=False)
    positive = serializers.ChoiceField(list(POSITIVE_OUTPUTS), required=False, help_text=POSITIVE)


class ImportedJudgesSerializer(serializers.Serializer[Any]):
    judges = JudgeSerializer(many=True)
    columns = serializers.ListField(
        child=serializers.CharField(), help_text="The columns that were read."
    )
    verdicts = serializers.IntegerField()
    unparsed = serializers.IntegerField()
    account = serializers.JSONField(help_text="What became of each row and column.")
    warnings = serializers.ListField(child=serializers.CharField())


class ScoringSerializer(QuestionChoice):
    paper = serializers.BooleanField(default=False, help_text="Score as the paper does.")


class LeaderboardSerializer(serializers.Serializer[Any]):
    scored_at = serializers.DateTimeField()
    is_out_of_date = serializers.SerializerMethodField()
    result = serializers.DictField(help_text="What `casebench judge score --json` prints.")

    def get_is_out_of_date(self, leaderboard: Leaderboard) -> bool:
        return leaderboards.LEADERBOARDS.is_out_of_date(leaderboard)


def _chosen_scores(request: Request, study: Study) -> tuple[Study, bool]:
    """Return the study as seen through the question in the address, and whether `paper` is set."""
    chosen = validated(ScoringSerializer(data=request.query_params.dict()))
    return as_primary(study, chosen["question"]), chosen["paper"]


def _plan_judging(*, study: Study, question: str, **choices: Any) -> running.JudgeRunPlan:
    return running.plan_judging(study=as_primary(study, question), **choices)


class Judges(StudyView):
    @paged("list_judges", JudgeSerializer)
    def get(self, request: Request, slug: str) -> QuerySet[Judge]:
        """List the study's judges."""
        return self.study.judges.all()

    @extend_schema(operation_id="run_judge", request=JudgeRunSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Have a model judge the study's tasks, or estimate what that takes."""
        return start_or_estimate(self, JudgeRunSerializer, _plan_judging)


class OneJudge(StudyView):
    @extend_schema(operation_id="delete_judge", responses={204: None})
    def delete(self, request: Request, slug: str, pk: int) -> Response:
        """Delete a judge and its verdicts."""
        delete_judge(judge=get_object_or_404(self.study.judges, pk=pk), by=self.researcher)
        return Response(status=204)


class JudgeImports(StudyView):
    parser_classes = [MultiPartParser]

    @extend_schema(
        operation_id="import_judges",
        request=JudgeOutputsSerializer,
        responses=ImportedJudgesSerializer,
    )
    def post(self, request: Request, slug: str) -> Response:
        """Import outputs that were made elsewhere."""
        body = self.read(JudgeOutputsSerializer)
        file, study = body.pop("file"), as_primary(self.study, body.pop("question"))
        imported = import_judges(
            study=study,
            content=uploaded_content(file),
            filename=file.name,
            by=self.researcher,
            **body,
        )
        return Response(ImportedJudgesSerializer(imported).data)


class Scores(StudyView):
    @extend_schema(
        operation_id="get_leaderboard",
        parameters=[ScoringSerializer],
        responses=LeaderboardSerializer,
    )
    def get(self, request: Request, slug: str) -> Response:
        """Read the latest leaderboard."""
        study, paper = _chosen_scores(request, self.study)
        stored = leaderboards.stored_leaderboard(study, paper=paper)
        if stored is None:
            raise NotFound(f"The judges of “{slug}” have not been scored yet.")
        return Response(LeaderboardSerializer(stored).data)

    @extend_schema(
        operation_id="score_judges", request=ScoringSerializer, responses={202: JobSerializer}
    )
    def post(self, request: Request, slug: str) -> Response:
        """Score the judges, in a job."""
        body = self.read(ScoringSerializer)
        study = as_primary(self.study, body["question"])
        job = leaderboards.queue_scoring(study=study, paper=body["paper"], by=self.researcher)
        return job_accepted(job)


class JudgeExports(StudyView):
    @extend_schema(
        operation_id="export_judges",
        parameters=[
            ScoringSerializer,
            OpenApiParameter("table", str, "path", enum=list(exports.COLUMNS)),
            OpenApiParameter("extension", str, "path", enum=exports.FORMATS),
        ],
        responses=file_responses(*TEXT_TYPES.values(), CONTENT_TYPES["parquet"]),
    )
    def get(self, request: Request, slug: str, table: str, extension: str) -> StreamingHttpResponse:
        """Stream a table. All but `verdicts` need an up-to-date leaderboard."""
        if table not in exports.COLUMNS or extension not in exports.FORMATS:
            raise NotFound(f"The tables are: {', '.join(exports.COLUMNS)}.")
        study, paper = _chosen_scores(request, self.study)
        export = exports.export_table(
            study=study, table=table, extension=extension, paper=paper, by=self.researcher
        )
        response = export.as_download(for_excel=False)
        if extension in TEXT_TYPES:
            response["Content-Type"] = f"{TEXT_TYPES[extension]}; charset=utf-8"
        return response
