"""Review workers on the evidence. As on the review page, no condition or answer is shown."""

from typing import Any

from django.db.models import BooleanField, F, QuerySet, Value
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import limits
from annotation.api.base import StudyView, paged
from annotation.errors import CasebenchError
from annotation.models import Decision, Flag, Participation
from annotation.quality import review
from annotation.records.log import is_published_copy


class FlagSerializer(serializers.ModelSerializer[Flag]):
    class Meta:
        model = Flag
        fields = ["kind", "evidence"]


class ParticipationSerializer(serializers.ModelSerializer[Participation]):
    flags = FlagSerializer(many=True)
    pay = serializers.BooleanField(
        allow_null=True, help_text="Whether they are to be paid. Null until they finish or stop."
    )
    counted = serializers.IntegerField(help_text="How many of their ratings count.")
    surplus = serializers.IntegerField(help_text="How many have no room on their task.")
    tab_leaves = serializers.IntegerField(source="known_tab_leaves", allow_null=True)

    class Meta:
        model = Participation
        fields = [
            *("worker", "state", "data", "pay", "is_reviewed", "is_simulated", "flags"),
            *("median_seconds", "tab_leaves", "feedback", "consented_at", "ended_at"),
            *("counted", "surplus"),
        ]


@extend_schema_field(str)
class StrictBooleanFilter(filters.TypedChoiceFilter):  # type: ignore[misc]
    """Takes true or false. Unlike `BooleanFilter`, it refuses a value that it cannot read."""

    def __init__(self, **options: Any) -> None:
        choices = [(word, word.lower()) for word in ("true", "false", "True", "False")]
        super().__init__(choices=choices, coerce=lambda word: word.lower() == "true", **options)


class ParticipationFilter(filters.FilterSet):  # type: ignore[misc]
    flag = filters.CharFilter("flags__kind", label="Has a flag of this kind")
    awaiting_review = StrictBooleanFilter(method="awaiting", label="Flagged and not reviewed")
    pay = StrictBooleanFilter(label="Is to be paid")
    is_reviewed = StrictBooleanFilter()

    class Meta:
        model = Participation
        fields = ["worker", "state", "data"]

    def awaiting(self, found: QuerySet[Any], name: str, wanted: bool) -> QuerySet[Any]:
        waiting = review.awaiting_review(self.request.parser_context["view"].study)
        return found.filter(pk__in=waiting) if wanted else found.exclude(pk__in=waiting)


class Participations(StudyView):
    filterset_class = ParticipationFilter

    @paged("list_participations", ParticipationSerializer)
    def get(self, request: Request, slug: str) -> QuerySet[Participation]:
        """List workers by pseudonym, with their flags, in the order of their arrival."""
        entered = self.study.participations.exclude(state=Participation.State.ARRIVED)
        private: dict[str, Any] = {"pay": review.PAY_DECISION, "known_tab_leaves": F("tab_leaves")}
        if is_published_copy(self.study):
            # An archive for publishing leaves these out, so their stored values mean nothing.
            private = dict.fromkeys(private, Value(None, BooleanField()))
        listed = review.with_rating_counts(entered).annotate(**private)
        return listed.prefetch_related("flags").order_by("pk")


class DecisionSerializer(serializers.ModelSerializer[Decision]):
    worker = serializers.CharField(source="participation.worker")
    user = serializers.CharField(
        source="user.username", allow_null=True, help_text="Null where a rule decided."
    )

    class Meta:
        model = Decision
        fields = ["worker", "outcome", "reason", "user", "created_at"]


class NewDecisionSerializer(serializers.Serializer[Any]):
    workers = serializers.ListField(
        child=serializers.CharField(max_length=40),
        min_length=1,
        max_length=limits.DECISIONS.most,
        help_text="Their pseudonyms.",
    )
    outcome = serializers.ChoiceField(Decision.Outcome.choices)
    reason = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=review.MAX_REASON,
        help_text="Needed to exclude, or not to pay.",
    )


class DecidedSerializer(serializers.Serializer[Any]):
    workers = serializers.IntegerField(help_text="How many the decision was recorded for.")
    notes = serializers.ListField(
        child=serializers.CharField(), help_text="What else followed, such as a pause."
    )


class DecisionFilter(filters.FilterSet):  # type: ignore[misc]
    worker = filters.CharFilter("participation__worker")

    class Meta:
        model = Decision
        fields = ["outcome"]


class Decisions(StudyView):
    filterset_class = DecisionFilter

    @paged("list_decisions", DecisionSerializer)
    def get(self, request: Request, slug: str) -> QuerySet[Decision]:
        """List decisions on data and on pay, the earliest first."""
        decisions = Decision.objects.filter(participation__study=self.study)
        return decisions.select_related("participation", "user")

    @extend_schema(
        operation_id="decide", request=NewDecisionSerializer, responses={201: DecidedSerializer}
    )
    def post(self, request: Request, slug: str) -> Response:
        """Record one decision for some workers, all or none. The opposite one reverses it."""
        given = self.read(NewDecisionSerializer)
        workers = given.pop("workers")
        ids = dict(self.study.participations.filter(worker__in=workers).values_list("worker", "pk"))
        if unknown := [worker for worker in workers if worker not in ids]:
            raise CasebenchError(f"“{slug}” has no worker “{unknown[0]}”, so nothing was changed.")
        decided = review.decide(
            study=self.study, participation_ids=ids.values(), by=self.researcher, **given
        )
        return Response(DecidedSerializer(decided).data, status=201)
