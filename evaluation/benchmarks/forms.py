"""The actions that both benchmarks have."""

from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from annotation import limits
from annotation.admin.upload_forms import UploadForm
from annotation.forms import Form, showing_refusals
from annotation.importing.uploads import (
    SMALL_WORKBOOK_BYTES,
    is_small,
    queue_upload_job,
    store_upload,
)
from annotation.jobs.runner import run_job_here
from annotation.models import Study
from evaluation.benchmarks import editing, results
from evaluation.benchmarks.crowd import CrowdPlan, create_crowd_study, judge_of
from evaluation.benchmarks.data import IMPORTED, LABEL_KINDS, LABELS, MODEL, TRAINED, Row
from evaluation.benchmarks.folders import is_zip
from evaluation.benchmarks.kinds import (
    ChoicesByField,
    InstantAction,
    JobAction,
    RunAction,
    as_choices,
)
from evaluation.benchmarks.reading import DEFAULT_LABELS
from evaluation.benchmarks.runs import CollectionParameters
from evaluation.benchmarks.storage import model_names
from evaluation.endpoints.forms import name_field
from evaluation.models.benchmarks import CrowdSample


def judge_names(study: Study, *kinds: str) -> list[str]:
    """List the judges of these kinds, or all of them if no kind is given."""
    judges = study.response_judges.values_list("name", flat=True)
    return list(judges.filter(kind__in=kinds) if kinds else judges)


def label_names(study: Study) -> list[str]:
    """This includes crowd labels that are not in yet, since a job brings them in as it starts."""
    opened = study.crowd_samples.exclude(study__state=Study.State.DRAFT).select_related("study")
    coming = map(judge_of, opened.filter(subject=CrowdSample.Subject.RESPONSES))
    return list(dict.fromkeys([*judge_names(study, *LABEL_KINDS), *coming]))


class NewBenchmarkForm(Form):
    title = forms.CharField(max_length=200, help_text="Only researchers see this.")
    slug = forms.SlugField(
        label="Short name",
        max_length=80,
        help_text="Names it in commands and file names: letters, digits and hyphens.",
    )


class Import(JobAction, UploadForm):
    verb, tab, title = "import", "queries", "Import a file"
    job_kind = editing.JOB_KIND

    model = name_field(
        "The model that gave the responses. If empty, as the file says, or else the file’s name."
    )
    labels = forms.CharField(
        label="Name of the labels",
        initial=DEFAULT_LABELS,
        max_length=200,
        help_text="What to call the file’s labels. Change it if people did not give them.",
    )
    column = forms.CharField(
        label="Columns",
        required=False,
        widget=forms.Textarea(attrs={"rows": 2}),
        help_text="For columns with other names: NAME=ROLE, such as reply=response, one on a line.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["file"].widget.attrs["accept"] += ",.zip"
        self.fields["file"].help_text = (
            "CSV, JSON Lines, JSON, Parquet, a workbook, or a zip of a folder of them. Importing a "
            "file again doubles nothing, and whatever it changes is named."
        )

    def clean_file(self) -> UploadedFile | None:
        file: UploadedFile = self.cleaned_data["file"]
        if not is_zip(file.name or ""):
            return super().clean_file()
        with showing_refusals(self, "file"):
            limits.UPLOAD.check(file.size or 0)
        return file

    def start(self) -> None:
        options = self.options
        file = options.pop("file")
        upload = store_upload(
            study=self.study, chunks=file.chunks(), filename=file.name, by=self.by, **options
        )
        # A zip is packed as a workbook is, so a small one can hold a great deal.
        is_large_zip = is_zip(upload.filename) and upload.size > SMALL_WORKBOOK_BYTES
        if is_small(upload) and not is_large_zip:
            run_job_here(
                kind=self.job_kind, study=self.study, report=lambda *_: None, upload=upload.pk
            )
        else:
            queue_upload_job(upload, kind=self.job_kind, by=self.by)


class Collect(RunAction):
    verb, tab, title = "collect", "responses", "Collect responses"
    intro = "Ask a model every query that it has not answered yet under this name."
    job_kind, parameter_class = "collect-responses", CollectionParameters

    name = name_field(
        "A name for these responses. If empty, it is the endpoint’s. Give each system "
        "prompt its own."
    )
    system_prompt = forms.CharField(
        required=False,
        widget=forms.Textarea(attrs={"rows": 3}),
        help_text="Sent before every query. If empty, there is none.",
    )
    temperature = forms.FloatField(
        initial=0.7, min_value=0, max_value=2, help_text="Use 0 for the likeliest response."
    )
    repeats = forms.IntegerField(
        initial=1, min_value=1, max_value=100, help_text="Responses to each query."
    )
    max_tokens = forms.IntegerField(
        initial=1024, min_value=1, max_value=100_000, help_text="The longest response."
    )


class CrowdAction(InstantAction):
    """An action that makes a crowd study, and can show its plan first."""

    tab, has_preview, start_label = "crowd", True, "Make the study"
    subject: str

    short_name = forms.SlugField(
        required=False, max_length=80, help_text="Names the new study. If empty, one is made up."
    )
    sandbox = forms.BooleanField(
        required=False, help_text="For a rehearsal. Its labels stay apart from real ones."
    )

    def plan(self) -> CrowdPlan:
        raise NotImplementedError

    def perform(self) -> Row:
        plan = self.plan()
        study = create_crowd_study(
            benchmark=self.study,
            subject=self.subject,
            plan=plan,
            slug=self.options["short_name"],
            sandbox=self.options["sandbox"],
            by=self.by,
        )
        summary = f"Made the draft study “{study.slug}”. {plan.description}"
        return plan.as_json() | {"study": study.slug, "summary": summary}


class Labels(JobAction):
    verb, tab, title = "labels", "crowd", "Bring in the crowd’s labels"
    intro = "Read the labels of every crowd study that is full, closed or unblinded."
    job_kind = "benchmark-labels"


class Results(JobAction):
    verb, tab, title = "results", "results", "Update the results"
    intro = "Bring in any new labels from the crowd, and score the benchmark."
    job_kind = results.JOB_KIND
    # These judges run as part of the scoring, so they can be chosen before they have verdicts.
    automatic_judges: tuple[str, ...] = ()

    judge = forms.ChoiceField(
        required=False,
        help_text="Whose verdicts the scores rest on. By default, the best kind that covers the "
        "responses.",
    )
    reference = forms.ChoiceField(
        required=False,
        help_text="The labels that judges are scored against. By default imported ones, or else "
        "the crowd’s.",
    )

    def choices(self) -> ChoicesByField:
        labels = label_names(self.study)
        judges = dict.fromkeys([*labels, *judge_names(self.study), *self.automatic_judges])
        return {
            "judge": as_choices(judges, "Automatic"),
            "reference": as_choices(labels, "Automatic"),
        }


class Remove(InstantAction):
    verb, tab, title = "remove", "responses", "Remove a model or judge"
    intro = "Delete one model’s responses, with all verdicts on them, or one judge’s verdicts."
    confirmation = "Delete them for good?"

    model = forms.ChoiceField(required=False, help_text="Its responses are deleted.")
    judge = forms.ChoiceField(required=False, help_text="Its verdicts are deleted.")

    def choices(self) -> ChoicesByField:
        models = model_names(self.study)
        judges = judge_names(self.study, LABELS, IMPORTED, MODEL, TRAINED)
        return {"model": as_choices(models, "None"), "judge": as_choices(judges, "None")}

    def perform(self) -> Row:
        summary = editing.remove_model_or_judge(study=self.study, by=self.by, **self.options)
        return {"summary": summary}
