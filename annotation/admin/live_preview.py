"""Draw the worker's page for questions that are still being edited. Nothing is stored."""

import random
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from annotation.admin.base import editor_view
from annotation.admin.previews import framed_preview, in_preview_language
from annotation.admin.question_fields import (
    AnswersField,
    OtherQuestionsField,
    QuestionnaireField,
    stored_kind,
)
from annotation.admin.settings_form import StudySettingsForm
from annotation.answers import check_answers, check_scale
from annotation.errors import CasebenchError
from annotation.forms import with_plain_line_ends
from annotation.models import Study
from annotation.models.settings import FactorSettings, field_names
from annotation.records.protocols import preview_settings
from annotation.studies import vignettes
from annotation.studies.factor_rules import has_slots, slot_texts, validate_factors
from annotation.studies.question_rules import UNSURE_ADVICE, clean_other_questions
from annotation.text.prose import markdown
from annotation.text.setting_lines import parse_questionnaire
from annotation.worker_pages.pages import worker_page

SAMPLES = 3


@editor_view
@require_POST
def live_preview(request: HttpRequest, study: Study) -> HttpResponse:
    """Reply with the page, or with why it cannot be drawn yet. The last one then stays in view."""
    draw = _questionnaire if request.GET.get("page") == "questionnaire" else _task
    try:
        if request.GET.get("page") == "vignettes":
            return JsonResponse({"samples": _vignettes(request, study), "problem": ""})
        if request.GET.get("page") == "markdown":
            typed = next(iter(request.POST.dict().values()), "")
            return JsonResponse({"samples": markdown(str(typed)), "problem": ""})
        page = draw(request, study)
    except CasebenchError as error:
        return JsonResponse({"problem": f"Not shown yet. {error}"})
    except forms.ValidationError as error:
        return JsonResponse({"problem": f"Not shown yet. {error.messages[0]}"})
    # A frame that is given its page as text gets no headers.
    policy = page["Content-Security-Policy"].partition("; frame-ancestors")[0]
    head = format_html('<head><meta http-equiv="Content-Security-Policy" content="{}">', policy)
    return JsonResponse({"page": page.text.replace("<head>", head, 1), "problem": ""})


def _task(request: HttpRequest, study: Study) -> HttpResponse:
    sent: Any = request.POST
    # A study that has opened sends none of these, since they are fixed.
    if "answers" in sent:
        study.question = sent.get("question", "")
        study.answer_kind = stored_kind(sent.get("answer_kind", ""))
        study.unsure_answer = sent.get("unsure_answer", "")
        study.answers = AnswersField().clean(sent["answers"])
        check_answers(study.answers)
        if study.is_graded:
            check_scale(study.sure_values, advice=UNSURE_ADVICE)
    if "other_questions" in sent:
        questions = OtherQuestionsField(required=False).clean(sent["other_questions"])
        study.other_questions = clean_other_questions(questions, study.answer_values)
    return framed_preview(request, study)


def _questionnaire(request: HttpRequest, study: Study) -> HttpResponse:
    text = QuestionnaireField(required=False).clean(request.POST.get("questionnaire"))
    context = {"study": study, "protocol": preview_settings(study)}
    with in_preview_language(request, study):
        if not text:
            return worker_page(request, "endings/complete", context | {"code": "PREVIEW"})
        questions = parse_questionnaire(text)
        return worker_page(request, "questionnaire", context | {"questions": questions})


def _vignettes(request: HttpRequest, study: Study) -> str:
    bases = vignettes.uploaded_tasks(study, slot_texts(study))
    for name in [*field_names(FactorSettings), "interactions"]:
        model_field: Any = Study._meta.get_field(name)
        field = StudySettingsForm.declared_fields.get(name) or model_field.formfield()
        if name in request.POST:
            setattr(study, name, with_plain_line_ends(field.clean(request.POST[name])))
    if not has_slots(study):
        raise CasebenchError("Write a text with a slot in braces, such as {role}.")
    validate_factors(study)
    made = vignettes.plan_vignettes(study, bases)
    context = {
        "study": study,
        "samples": random.Random(0).sample(made, min(SAMPLES, len(made))),
        "tasks": len(made),
        "cells": vignettes.count_cells(study),
        "uploaded": len(bases),
        "balance": vignettes.balance_of(study.factors, [each.cell for each in made]),
    }
    return render_to_string("study/_samples.html", context)
