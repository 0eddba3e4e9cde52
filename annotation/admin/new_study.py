"""The page that starts a study from what the researcher wants to learn, and their file."""

from pathlib import PurePath

from django import forms
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from annotation.admin.base import admin_page, researcher
from annotation.admin.upload_forms import UploadForm
from annotation.admin.uploads import preview_file
from annotation.importing.examples import GOAL_EXAMPLES, example_file
from annotation.models import Study
from annotation.studies.starting import start_study
from annotation.text.words import printable

Goal = Study.Goal

ABOUT = {
    Goal.CONTEXT: "People rate the same queries in different situations. You get a test of the "
    "difference.",
    Goal.FACTORS: "People rate scenarios whose details vary. You get each detail’s effect.",
    Goal.PAIRS: "People choose the better of two responses. You get each model’s win rate.",
    Goal.LABELS: "Several people answer your question about each row. You get a label for each.",
    Goal.JUDGE: "People and a model rate the same things. You get how well the model agrees.",
}
LONGEST_TITLE = 200


class NewStudyForm(UploadForm):
    goal = forms.ChoiceField(
        choices=Goal, initial=Goal.CONTEXT, error_messages={"required": "Choose one of these."}
    )
    title = forms.CharField(label="Name", max_length=LONGEST_TITLE, required=False)


def new_study(request: HttpRequest) -> HttpResponse:
    form = NewStudyForm(request.POST, request.FILES) if request.method == "POST" else NewStudyForm()
    form.fields["file"].required = False
    if not form.is_valid():
        goals = [(goal, ABOUT[goal], GOAL_EXAMPLES[goal]) for goal in Goal]
        context = {"form": form, "goals": goals}
        return admin_page(request, "study/new.html", "New study", context)
    goal, file = Goal(form.cleaned_data["goal"]), form.cleaned_data["file"]
    name = printable(PurePath(file.name).stem).replace("_", " ").strip() if file else ""
    if "example" in request.POST:
        file = SimpleUploadedFile(f"{goal}.csv", example_file(goal, "csv"))
        name = f"Example: {goal.label}"
    title = form.cleaned_data["title"] or name[:LONGEST_TITLE] or goal.label
    study = start_study(goal=goal.value, title=title, by=researcher(request))
    if file:
        return preview_file(request, study, file)
    if goal == Goal.FACTORS:
        return redirect(f"{reverse('admin:annotation_study_change', args=[study.pk])}#factors")
    return redirect(study)
