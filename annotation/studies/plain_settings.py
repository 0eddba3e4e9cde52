"""Read and write a study's settings and checks as plain data, for the API and settings files."""

import json
from typing import Any

from django.db import models
from rest_framework import serializers

from annotation import limits
from annotation.answers import MAX_ANSWER_LENGTH, Answer, check_answers
from annotation.errors import CasebenchError
from annotation.models import Check, Study
from annotation.models.settings import ImportedSettings, SpendingSettings, field_names
from annotation.reading import read_context
from annotation.records import protocols
from annotation.sliders import full_answers
from annotation.studies.question_rules import KINDS, MAX_QUESTION_LENGTH
from annotation.studies.warm_up_choice import chosen_queries

SETTINGS = [*protocols.SETTINGS, *field_names(SpendingSettings, ImportedSettings)]


class AnswerOrRangeSerializer(serializers.Serializer[Any]):
    """One answer, or with `from` and `to` every whole number of a slider."""

    def get_fields(self) -> dict[str, Any]:
        # `from` cannot be an attribute's name, and `label` is one of a serializer's own.
        end: dict[str, Any] = {"required": False, "min_value": -(10**6), "max_value": 10**6}
        return {
            "value": serializers.CharField(
                required=False,
                max_length=MAX_ANSWER_LENGTH,
                help_text="What is stored and exported.",
            ),
            "label": serializers.CharField(
                required=False, help_text="What workers read; the value if left out."
            ),
            "from": serializers.IntegerField(help_text="A slider's lowest point.", **end),
            "to": serializers.IntegerField(help_text="Its highest point.", **end),
            "labels": serializers.DictField(
                child=serializers.CharField(), required=False, help_text="Its labels, by point."
            ),
        }


class OtherQuestionSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(
        required=False, help_text="Names it in exports and commands. Made from the question."
    )
    kind = serializers.ChoiceField(KINDS, help_text="A slider is a scale with a long range.")
    question = serializers.CharField(max_length=MAX_QUESTION_LENGTH)
    answers = AnswerOrRangeSerializer(many=True, required=False)
    positive_answer = serializers.CharField(
        required=False, allow_blank=True, help_text="For one choice, the first if left out."
    )
    required = serializers.BooleanField(  # type: ignore[assignment]
        required=False, help_text="If left out, only one choice and a scale are required."
    )
    shown_after = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="Ask it only after these primary answers. “0 to 40” names a run of them.",
    )


class LevelSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="Names it in results and exports.")
    wording = serializers.CharField(
        required=False, allow_blank=True, help_text="What fills the factor's slot."
    )


class FactorSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="Its slot is this name in braces.")
    levels = LevelSerializer(many=True)
    reference = serializers.CharField(required=False, help_text="The first level if left out.")


class ScreenerQuestionSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(required=False, help_text="The attribute that it gives a worker.")
    question = serializers.CharField(max_length=MAX_QUESTION_LENGTH)
    answers = AnswerOrRangeSerializer(many=True)
    accepted = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The answers with which a worker may go on. If empty, any will do.",
    )


class QuotaSerializer(serializers.Serializer[Any]):
    group = serializers.DictField(child=serializers.CharField(), help_text="Values by attribute.")
    percent = serializers.FloatField(help_text="Its largest share of each condition's workers.")


def _list_of(child: Any, help_text: str) -> serializers.ListField:
    return serializers.ListField(child=child, required=False, help_text=help_text)


class WarmUpQueriesField(serializers.ListField):
    child = serializers.CharField(trim_whitespace=False)

    def get_attribute(self, study: Study) -> list[str]:
        return chosen_queries(study)


class BaselineField(serializers.CharField):
    def get_attribute(self, study: Study) -> str | None:
        return next((each.name for each in study.conditions.all() if each.is_baseline), None)


class SettingsSerializer(serializers.ModelSerializer[Study]):
    answers = AnswerOrRangeSerializer(many=True, required=False)
    other_questions = OtherQuestionSerializer(
        many=True,
        required=False,
        help_text=f"Up to {limits.OTHER_QUESTIONS} for each task. Each has a name, a "
        f"kind ({', '.join(KINDS)}), a question, answers, and whether it is required.",
    )
    factors = FactorSerializer(
        many=True,
        required=False,
        help_text="Each has a name, levels (each with a name and a wording) and a reference.",
    )
    ruled_out = _list_of(
        serializers.DictField(child=serializers.CharField()),
        "Each names levels, by their factor, that no vignette may have together.",
    )
    interactions = _list_of(
        serializers.ListField(child=serializers.CharField()), "Each is the names of two factors."
    )
    screener = ScreenerQuestionSerializer(
        many=True,
        required=False,
        help_text="Each has a name, a question, answers, and those answers that are accepted.",
    )
    link_attributes = _list_of(
        serializers.CharField(), "The parameters of the recruiter's link that describe a worker."
    )
    quotas = QuotaSerializer(
        many=True,
        required=False,
        help_text="Each has a group (values by attribute) and its largest percent of workers.",
    )
    planned_groups = _list_of(
        serializers.CharField(), "The attributes whose tests are confirmatory."
    )
    warm_up_queries = WarmUpQueriesField(
        required=False,
        help_text="The ids of the warm-up's queries. If there are none, opening draws them.",
    )
    also_positive = serializers.ListField(
        child=serializers.CharField(max_length=MAX_ANSWER_LENGTH),
        required=False,
        help_text="Rates count these answers together with the positive answer.",
    )
    withheld_categories = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="Workers never see queries of these categories.",
    )
    baseline = BaselineField(
        required=False,
        allow_null=True,
        help_text="The condition that the others are compared with first.",
    )

    class Meta:
        model = Study
        fields = ["title", *SETTINGS, "baseline", "warm_up_queries"]
        # Long texts stay exactly as they are, so that sending them back amends nothing.
        extra_kwargs = {
            field.name: {"trim_whitespace": False}
            for field in Study._meta.fields
            if isinstance(field, models.TextField)
        }

    def validate_answers(self, given: list[dict[str, Any]]) -> list[Answer]:
        try:
            answers = full_answers(given)
            # Imported answers may break the rules, and sending them back must change nothing.
            if not (isinstance(self.instance, Study) and answers == self.instance.answers):
                check_answers(answers)
        except CasebenchError as error:
            raise serializers.ValidationError(str(error)) from None
        return answers

    def validate_withheld_categories(self, names: list[str]) -> list[str]:
        # A misspelt name would show workers the very queries that were to be kept from them.
        if isinstance(self.instance, Study) and self.instance.queries.exists():
            known = protocols.categories(self.instance)
            if unknown := sorted(set(names) - {*known, *self.instance.withheld_categories}):
                raise serializers.ValidationError(
                    f"“{unknown[0]}” is not one of the categories: {', '.join(known) or 'none'}."
                )
        return names


class CheckSerializer(serializers.ModelSerializer[Check]):
    context = serializers.JSONField(  # type: ignore[assignment]
        required=False, allow_null=True, help_text="Plain text, or Contextual Integrity fields."
    )
    options = serializers.ListField(
        child=serializers.CharField(max_length=MAX_ANSWER_LENGTH),
        required=False,
        help_text="For a question of its own.",
    )

    class Meta:
        model = Check
        fields = [
            *("id", "kind", "query", "context", "response", "response_b", "needs_context"),
            *("question", "options", "answer", "explanation"),
        ]

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        context = attrs.pop("context", None) or ""
        if not isinstance(context, str | dict):
            raise serializers.ValidationError({"context": "Give text or an object."})
        text = context if isinstance(context, str) else json.dumps(context)
        return attrs | {"context_json": json.dumps(read_context(text), ensure_ascii=False)}
