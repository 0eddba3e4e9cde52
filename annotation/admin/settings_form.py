"""The form on a study's Settings page."""

import json
from collections.abc import Iterable
from typing import Any

from django import forms
from django.db import transaction
from django.db.models import Min
from django.utils.html import format_html_join

from annotation.admin import design_fields
from annotation.admin.question_fields import (
    AnswersField,
    OtherQuestionsField,
    PickedAnswers,
    QuestionnaireField,
    offer_answers,
    stored_kind,
)
from annotation.admin.rows import RowsField
from annotation.answers import check_answers
from annotation.errors import errors_about
from annotation.forms import EditForm, showing_refusals, with_plain_line_ends
from annotation.models import Rating, Study, User
from annotation.records.blinding import first_look
from annotation.records.protocols import categories
from annotation.sliders import shown_kind
from annotation.studies import editing
from annotation.studies.factor_rules import SLOT_TEXTS
from annotation.studies.group_rules import plannable_attributes

ASSUMPTIONS = {
    "Between subjects": "needs the most workers, and measures the effect among people who see "
    "only one condition.",
    "A warm-up": "needs fewer. Its common tasks may anchor people. That falls on all conditions "
    "alike, so the test stays valid, but the effect is then one among warmed-up workers.",
    "Within subjects": "needs the fewest. People who see several contexts may contrast them or "
    "guess your aim, so the effect can differ from the one among people who see only one.",
}

DIRECTIONS = {"up": "Higher than the baseline", "down": "Lower than the baseline"}


def _picked_answer(name: str) -> forms.CharField:
    field: Any = Study._meta.get_field(name)
    # A browser must not bring back an earlier pick that the editor knows nothing of.
    widget = forms.Select(attrs={"autocomplete": "off"})
    return forms.CharField(required=False, strip=False, widget=widget, help_text=field.help_text)


class StudySettingsForm(EditForm, forms.ModelForm[Study]):
    why_fixed = "The study opened while you were editing, which fixed this setting."

    answer_kind = forms.ChoiceField(
        label="Kind of answer",
        choices=[*Study.AnswerKind.choices, ("slider", "Slider")],
        widget=forms.Select(attrs={"autocomplete": "off"}),
        help_text="Choices are reported as shares, and a scale or slider as its mean.",
    )
    answers = AnswersField(
        label="Answers", help_text="Write what workers read. Beside it is what exports call it."
    )
    positive_answer = _picked_answer("positive_answer")
    unsure_answer = _picked_answer("unsure_answer")
    also_positive = PickedAnswers(
        label="Other positive answers",
        required=False,
        help_text="Rates count these together with the positive answer.",
    )
    other_questions = OtherQuestionsField(label="Other questions", required=False)
    questionnaire = QuestionnaireField(
        label="Questionnaire", required=False, help_text="Optional questions after the batch."
    )
    factors = design_fields.FactorsField(
        label="Factors",
        required=False,
        help_text="A level’s short name is for results and exports. The other levels are compared "
        "with the reference.",
    )
    ruled_out = design_fields.RuledOutField(label="Combinations that are ruled out", required=False)
    interactions = design_fields.InteractionsField(
        label="Interactions to test",
        required=False,
        help_text="Does the effect of one factor depend on the level of another?",
    )
    screener = design_fields.ScreenerField(
        label="Screener",
        required=False,
        help_text="Asked before any place is taken. Whoever does not fit gets a polite ending, "
        "with a code of its own.",
    )
    link_attributes = design_fields.LinkAttributesField(
        label="Attributes from the link",
        required=False,
        help_text="If the recruiter adds “country=UK” to the link, write “country”.",
    )
    quotas = design_fields.QuotasField(
        label="Quotas",
        required=False,
        help_text="The most that a group may make up of each condition’s workers. You can amend "
        "these after opening.",
    )
    planned_groups = design_fields.PlannedGroupsField(
        label="Groups of workers to compare",
        required=False,
        help_text="These tests are confirmatory. Those of any other attribute are exploratory.",
    )
    intended_moves = design_fields.ChoiceByNameField(
        label="What each context is meant to do",
        required=False,
        help_text="The results then list the contexts that did not do it. With no rows, it is "
        "guessed from the words safe and unsafe in the conditions’ names.",
    )
    policy_labels = design_fields.ChoiceByNameField(
        label="Labels set by your policy",
        required=False,
        help_text="These categories get your label whatever workers say. Rates and tests still "
        "show the workers’ answers.",
    )
    baseline = forms.ChoiceField(
        required=False, help_text="The condition that the others are compared with first."
    )
    withheld_categories = forms.MultipleChoiceField(
        required=False,
        help_text="Workers never see queries of these categories, which get no ratings.",
    )
    reason = forms.CharField(
        required=False,
        help_text="The study has opened, so a change to its protocol is logged with this reason. "
        "Workers who have already arrived keep the version that they saw.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        study = self.instance
        conditions = [condition.name for condition in study.conditions.all()]
        self.initial["baseline"] = conditions[0] if conditions else ""
        self._offer("baseline", conditions)
        # A withheld category that no query has any longer stays on offer, so it can be unticked.
        known = categories(study)
        self._offer("withheld_categories", [*known, *study.withheld_categories])
        editors: Any = self.fields
        labels = {answer["value"]: answer["label"] or answer["value"] for answer in study.answers}
        editors["policy_labels"].offer("category", list(known), "label", labels)
        editors["intended_moves"].offer("condition", conditions[1:], "direction", DIRECTIONS)
        if study.is_frozen:
            for name in self.fields.keys() & editing.FIXED_ONCE_OPEN:
                self.fields[name].disabled = True
        self._set_up_editors()
        self._explain()
        # Django keeps a declared field that the page leaves out, which would come back empty.
        on_page = self._meta.fields or ()
        self.fields = {name: field for name, field in self.fields.items() if name in on_page}

    def _set_up_editors(self) -> None:
        study = self.instance
        self.initial["answer_kind"] = shown_kind(study.answer_kind, study.answer_values)
        self.fields["other_questions"].primary_values = study.answer_values  # type: ignore[attr-defined]
        is_rated = Rating.objects.filter(place__task__study=study).exists()
        for name, field in self.fields.items():
            if isinstance(field, RowsField):
                self.initial[name] = field.as_initial(getattr(study, name))
                field.widget.attrs["data-rated"] = is_rated
        if not study.has_pairs and not study.tasks.exclude(response_b=None).exists():
            kind: Any = self.fields["answer_kind"]
            kind.choices = [each for each in kind.choices if each[0] != Study.AnswerKind.PAIR]
        for name in self.fields.keys() & SLOT_TEXTS:
            self.fields[name].widget.attrs["rows"] = 4 if name == "vignette_context" else 2
        if "planned_groups" in (self._meta.fields or ()):
            own = {*study.link_attributes, *(question["name"] for question in study.screener)}
            others = [name for name in plannable_attributes(study) if name not in own]
            self.fields["planned_groups"].widget.attrs["data-others"] = json.dumps(others)
        can_pool = len(study.sure_values) > 2 and not study.is_graded
        offer_answers(self, "also_positive", study.answers if can_pool else [])
        offer_answers(self, "positive_answer", study.answers)
        offer_answers(self, "unsure_answer", study.answers)

    def _explain(self) -> None:
        study = self.instance
        if "design" in self.fields:
            line = '<span class="cb-assumption"><strong>{}</strong> {}</span>'
            self.fields["design"].help_text = format_html_join("", line, ASSUMPTIONS.items())
        if study.has_pairs:
            self.fields["answers"].help_text = (
                "Workers choose between “the first response” and “the second response”, in an "
                "order that varies. You can word the tie, or remove it."
            )
        planned = study.queries.filter(ratings_per_task__gt=0)
        least = planned.aggregate(least=Min("ratings_per_task"))["least"]
        if least and least != study.ratings_per_task and "ratings_per_task" in self.fields:
            self.fields["ratings_per_task"].help_text = (
                f"A plan gave each query its own count, from {least:,} up, and this is the most "
                "that a task gets. If you change it, queries with a lower count keep theirs."
            )
        if first_look(study):
            self.fields["reason"].help_text += (
                " Results could already be seen, so the tests keep the ratings per task and the "
                "analysis settings that they had then, and a change to those gives a follow-up."
            )

    def _offer(self, name: str, values: Iterable[str]) -> None:
        self.fields[name].choices = [(value, value) for value in dict.fromkeys(values)]  # type: ignore[attr-defined]

    def clean_answer_kind(self) -> str:
        return stored_kind(self.cleaned_data["answer_kind"])

    def clean(self) -> None:
        super().clean()
        if self.errors:
            return
        # Try the change and undo it, so that a refusal appears beside what was typed.
        with showing_refusals(self), transaction.atomic():
            self.apply(by=None)
            transaction.set_rollback(True)

    def apply(self, *, by: User | None) -> None:
        changes = {name: with_plain_line_ends(self.cleaned_data[name]) for name in self.edited}
        reason = changes.pop("reason", "")
        if "answers" in changes:
            with errors_about("answers"):
                check_answers(changes["answers"])
        editing.change_settings(
            study=Study.objects.get(pk=self.instance.pk), changes=changes, by=by, reason=reason
        )
