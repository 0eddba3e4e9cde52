"""Set up a study's tutorial, attention checks and gold items."""

import json
from contextlib import nullcontext
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from annotation.admin.base import editor_view, researcher, study_page, study_view
from annotation.admin.question_fields import AnswersField, OptionsField, offer_answers
from annotation.admin.rows import RowsWidget
from annotation.database.locking import locked
from annotation.forms import EditForm, showing_refusals, with_plain_line_ends
from annotation.models import Check, Study, User
from annotation.quality.checks import (
    check_cautions,
    checks_per_worker,
    delete_check,
    is_usable,
    options_of,
    save_check,
)
from annotation.reading import read_context
from annotation.sliders import slider_points

Kind = Check.Kind

TASK_FIELDS = ["query", "context", "response", "response_b"]
FIELDS = {
    Kind.EXAMPLE: [*TASK_FIELDS, "answer", "explanation"],
    Kind.COMPREHENSION: ["question", "options", "answer"],
    Kind.ATTENTION: [*TASK_FIELDS, "needs_context", "question", "options", "answer"],
    Kind.GOLD: [*TASK_FIELDS, "needs_context", "answer"],
}
ADVICE = {
    Kind.EXAMPLE: "Shown with the instructions, the same in every condition. An example that takes "
    "sides on a doubtful query will steer the ratings.",
    Kind.COMPREHENSION: "Asked before any place is reserved, with two attempts and the "
    "instructions in view. Ask only what the instructions say.",
    Kind.ATTENTION: "Looks like a task. Either write {answer} in the query, where each worker "
    "reads a randomly chosen answer to give; or ask a question of its own about what the page "
    "shows. It must need no memory or outside knowledge.",
    Kind.GOLD: "A task with an answer that you are sure of. Missing it raises a flag, and is no "
    "ground for withholding pay.",
}


def _optional_text(help_text: str = "", rows: int = 3, **options: Any) -> forms.CharField:
    widget = forms.Textarea(attrs={"rows": rows}) if rows > 1 else forms.TextInput
    return forms.CharField(required=False, help_text=help_text, widget=widget, **options)


class CheckForm(EditForm, forms.Form):
    query = _optional_text()
    context = _optional_text(
        "Optional: plain text, or Contextual Integrity fields as JSON.", rows=6
    )
    response = _optional_text("Optional: a chatbot’s response, if your tasks have them.")
    response_b = _optional_text(
        "The other one of the pair. Workers get the two in either order.", label="Response B"
    )
    needs_context = forms.BooleanField(
        label="The right answer depends on this context or response",
        required=False,
        help_text="Then everybody sees them. Otherwise only workers whose tasks have them do.",
    )
    question = _optional_text(rows=1, max_length=500)
    options = OptionsField(label="Options", required=False)
    answer = forms.CharField(label="Right answer", required=False, widget=forms.Select)
    explanation = _optional_text()

    class Media:
        # A worked example has no row editor, but the same scripts draw its preview.
        css, js = RowsWidget.Media.css, RowsWidget.Media.js

    def __init__(self, data: Any, check: Check) -> None:
        context = check.context
        if isinstance(context, dict | list):
            context = json.dumps(context, indent=2, ensure_ascii=False)
        initial = vars(check) | {
            "context": context,
            "options": OptionsField().as_initial(check.options),
        }
        super().__init__(data, initial=initial)
        self.check = check
        answers = options_of(check, check.study)
        self.fields["options"].widget.attrs["data-answers"] = AnswersField().as_initial(
            check.study.answers
        )
        points = slider_points(check.study.answer_values)
        is_beside = check.answer in check.study.answer_values[len(points) :]
        # Where a check can have options, their editor decides how the answer is asked for.
        if points and not is_beside and "options" not in FIELDS[Kind(check.kind)]:
            self.fields["answer"].widget = forms.NumberInput()
        else:
            offer_answers(self, "answer", answers)
        if check.study.has_pairs:
            self.fields["response"].label, self.fields["response"].help_text = "Response A", ""
        else:
            del self.fields["response_b"]
        names = [name for name in FIELDS[Kind(check.kind)] if name in self.fields]
        self.fields = {name: self.fields[name] for name in names}

    def save(self, *, by: User) -> None:
        values = {name: with_plain_line_ends(value) for name, value in self.cleaned_data.items()}
        context = json.dumps(read_context(values.pop("context", "")), ensure_ascii=False)
        values |= {"options": values.get("options", []), "context_json": context}
        for name, value in values.items():
            setattr(self.check, name, value)
        save_check(self.check, by=by)


def _right_answer(check: Check, study: Study) -> str:
    labels = {each["value"]: each["label"] for each in options_of(check, study)}
    return labels.get(check.answer) or check.answer


@study_view
def checks(request: HttpRequest, study: Study) -> HttpResponse:
    stored = list(study.checks.all())
    groups = [
        {
            "kind": kind,
            "advice": ADVICE[kind],
            "checks": [
                (check, is_usable(check, study), _right_answer(check, study))
                for check in stored
                if check.kind == kind
            ],
        }
        for kind in Kind
    ]
    context = {
        "groups": groups,
        "given": checks_per_worker(study),
        "cautions": list(check_cautions(study)),
    }
    return study_page(request, study, "study/checks.html", context)


@editor_view
def edit(request: HttpRequest, study: Study, pk: int = 0, kind: str = "") -> HttpResponse:
    """Edit or delete the check `pk`, or add one of the given `kind`."""
    # If two people save at the same moment, the second must see what the first has stored.
    with locked(study.pk) if request.method == "POST" else nullcontext():
        check = Check(study=study, kind=kind) if kind else get_object_or_404(study.checks, pk=pk)
        if check.kind not in Kind.values:
            raise Http404
        form = CheckForm(request.POST or None, check)
        with showing_refusals(form):
            if "delete" in request.POST and check.pk:
                delete_check(check, by=researcher(request))
                return redirect("study:checks", study.slug)
            if form.is_valid():
                form.save(by=researcher(request))
                return redirect("study:checks", study.slug)
    context = {"form": form, "check": check, "advice": ADVICE[Kind(check.kind)]}
    return study_page(request, study, "study/check.html", context)
