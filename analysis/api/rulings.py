"""Give tasks to experts, and read, import, decide and withdraw rulings."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.results.stored import latest_analysis
from analysis.rulings import giving, picking
from analysis.rulings.files import import_rulings
from analysis.rulings.listing import cases_of, ruling_json
from annotation.api.base import StudyView, UploadField, paged
from annotation.reading.tables.sources import uploaded_content


class RulingSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    expert = serializers.CharField()
    answer = serializers.CharField()
    reason = serializers.CharField()
    is_decision = serializers.BooleanField()


class RuledTaskSerializer(serializers.Serializer[Any]):
    task_id = serializers.CharField()
    state = serializers.CharField(help_text="`waiting`, `ruled`, or `open` if experts disagree.")
    ruling = serializers.CharField(allow_null=True)
    rulings = RulingSerializer(many=True)


class ReferralSerializer(serializers.Serializer[Any]):
    rule = serializers.ChoiceField(picking.Rule.choices)
    below = serializers.FloatField(default=None, help_text="For `low-agreement`: 70 by default.")
    judge = serializers.CharField(default="", help_text="For `judge`: its name.")
    tasks = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="For `by-hand`: each `task_id`."
    )
    experts = serializers.ListField(child=serializers.CharField(), help_text="User names.")
    shows_crowd = serializers.BooleanField(default=False)


class ReferredSerializer(serializers.Serializer[Any]):
    tasks = serializers.IntegerField()
    message = serializers.CharField()


class ExpertSerializer(serializers.Serializer[Any]):
    expert = serializers.CharField()
    tasks = serializers.IntegerField(read_only=True)
    ruled = serializers.IntegerField(read_only=True)


class RulingsFileSerializer(serializers.Serializer[Any]):
    file = UploadField()


class ImportedRulingsSerializer(serializers.Serializer[Any]):
    rulings = serializers.IntegerField()
    replaced = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    left_out = serializers.IntegerField()
    message = serializers.CharField()


class OwnersDecisionSerializer(serializers.Serializer[Any]):
    task_id = serializers.CharField()
    answer = serializers.CharField()
    reason = serializers.CharField()


class Rulings(StudyView):
    parser_classes = [MultiPartParser]

    @paged("list_rulings", RuledTaskSerializer)
    def get(self, request: Request, slug: str) -> list[Any]:
        """List the tasks that were given to experts or ruled on, with their standing rulings."""
        picking.require_tasks_fixed(self.study)
        return [case.as_json() for case in cases_of(self.study)]

    @extend_schema(
        operation_id="import_rulings",
        request=RulingsFileSerializer,
        responses=ImportedRulingsSerializer,
    )
    def post(self, request: Request, slug: str) -> Response:
        """Import a file with `task_id`, `ruling`, and perhaps `reason` and `expert`."""
        file = self.read(RulingsFileSerializer)["file"]
        return Response(
            import_rulings(
                study=self.study,
                content=uploaded_content(file),
                filename=file.name,
                by=self.researcher,
            )
        )


class Experts(StudyView):
    @paged("list_experts", ExpertSerializer)
    def get(self, request: Request, slug: str) -> list[Any]:
        """List the experts, and how far each has got."""
        return picking.experts_of(self.study)

    @extend_schema(
        operation_id="refer_tasks", request=ReferralSerializer, responses=ReferredSerializer
    )
    def post(self, request: Request, slug: str) -> Response:
        """Pick tasks from the latest analysis, and give them to experts."""
        given = self.read(ReferralSerializer)
        to_whom = {name: given.pop(name) for name in ("experts", "shows_crowd")}
        ids = picking.pick_tasks(self.study, latest_analysis(self.study), **given)
        picked = picking.describe_rule(given["rule"], given["below"], given["judge"])
        message = picking.refer_tasks(
            study=self.study, task_ids=ids, picked=picked, by=self.researcher, **to_whom
        )
        return Response({"tasks": len(ids), "message": message})


class TakeBack(StudyView):
    @extend_schema(operation_id="take_back_tasks", request=ExpertSerializer, responses={204: None})
    def post(self, request: Request, slug: str) -> Response:
        """End an expert's access. Their rulings stand."""
        picking.take_back(study=self.study, by=self.researcher, **self.read(ExpertSerializer))
        return Response(status=204)


class Decide(StudyView):
    roles = {"POST": "owner"}

    @extend_schema(
        operation_id="decide_ruling", request=OwnersDecisionSerializer, responses=RulingSerializer
    )
    def post(self, request: Request, slug: str) -> Response:
        """Decide between experts who disagree."""
        given = self.read(OwnersDecisionSerializer)
        task = given.pop("task_id")
        ruling = giving.decide(study=self.study, task=task, by=self.researcher, **given)
        return Response(ruling_json(ruling))


class OneRuling(StudyView):
    roles = {"DELETE": "owner"}

    @extend_schema(operation_id="withdraw_ruling", responses={204: None})
    def delete(self, request: Request, slug: str, pk: int) -> Response:
        """Withdraw a ruling or a decision. It stays on record."""
        ruling = get_object_or_404(self.study.rulings, pk=pk)
        giving.withdraw(study=self.study, ruling_id=ruling.pk, by=self.researcher)
        return Response(status=204)
