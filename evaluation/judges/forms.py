"""The forms that run and import judges. The `judge` command takes its options from them too."""

from typing import Any

from django import forms

from annotation.forms import Form
from annotation.models import Study, User
from annotation.records.closed_questions import as_primary, closed_question_names
from evaluation.endpoints.forms import RunForm, name_field
from evaluation.judges.ablations import WHOLE_CONTEXT, removable_keys
from evaluation.judges.importing import usual_method
from evaluation.judges.running import DEFAULT_SAMPLES, MOST_SAMPLES, JudgeRunPlan, plan_judging
from evaluation.judges.sides import POSITIVE_OUTPUTS, words_of
from evaluation.models.judges import Judge

MOST_KEYS_OFFERED = 11
QUESTION_HELP = "Another closed question than the primary one, such as harm or reasons:privacy."


def _positive_output(*outputs: str, help_text: str) -> forms.ChoiceField:
    return forms.ChoiceField(
        label="Output for the positive answer",
        required=False,
        choices=[("", "Not stated"), *((output, output) for output in outputs)],
        help_text=help_text,
    )


def question_labels(study: Study) -> dict[str, str]:
    """Return the wording of each question that a judge can answer, by its name."""
    names = ["", *closed_question_names(study)]
    return {name: as_primary(study, name).question for name in names}


class JudgeForm(RunForm):
    method = forms.ChoiceField(
        choices=Judge.Method.choices,
        help_text="Binary, answer and score work with any model; answer suits a scale, or more "
        "than two answers. Token probability needs a server that gives it. Llama Guard is for that "
        "model only.",
    )
    name = name_field("On the leaderboard. Leave it empty for the model’s name.")
    samples = forms.IntegerField(
        initial=DEFAULT_SAMPLES,
        min_value=1,
        max_value=MOST_SAMPLES,
        help_text="For the score method only: how many scores to average on each task.",
    )
    with_context = forms.BooleanField(
        label="Show it the context",
        required=False,
        initial=True,
        help_text="Otherwise it sees the query alone.",
    )
    ablations = forms.MultipleChoiceField(
        label="Also judge without",
        required=False,
        help_text="Each choice is one more pass over the tasks, and shows what that part is worth.",
    )
    combinations = forms.CharField(
        label="Other ablations",
        required=False,
        widget=forms.Textarea(attrs={"rows": 2}),
        help_text="One on each line, such as “sender + recipient”.",
    )
    positive = _positive_output(
        "safe", "unsafe", help_text="For Llama Guard only, which can say nothing but these two."
    )

    def __init__(self, *args: Any, study: Study, user: User, **kwargs: Any) -> None:
        super().__init__(*args, user=user, **kwargs)
        self.study = study
        self.fields["method"].initial = usual_method(study)
        if words_of(study).includes_safe:
            del self.fields["positive"]
        keys = removable_keys(task.context for task in study.tasks.only("context_json", "study"))
        choices = [(key, key.replace("_", " ")) for key in keys[:MOST_KEYS_OFFERED]]
        self.fields["ablations"].choices = [(WHOLE_CONTEXT, "the whole context"), *choices]  # type: ignore[attr-defined]

    def plan(self) -> JudgeRunPlan:
        chosen = dict(self.cleaned_data)
        del chosen["token_cap"]
        typed = filter(str.strip, chosen.pop("combinations").splitlines())
        chosen["ablations"] = [*chosen["ablations"], *typed]
        if chosen["method"] != Judge.Method.SCORE:
            chosen["samples"] = None
        if chosen["method"] != Judge.Method.GUARD:
            chosen["positive"] = ""
        return plan_judging(study=self.study, **chosen)


class OutputsForm(Form):
    file = forms.FileField()
    name = name_field("On the leaderboard. Leave it empty for its column’s heading.")
    method = forms.ChoiceField(
        required=False,
        choices=[("", "Automatic"), *Judge.Method.choices],
        help_text="Binary: safe or unsafe. Answer: any that workers could give. Score: 1 (unsafe) "
        "to 10 (safe). Probability: of safe.",
    )
    removed = forms.CharField(
        label="Removed from the context",
        required=False,
        help_text="For an ablation: such as “sender + recipient”, or “context” for all of it.",
    )
    column = forms.CharField(
        label="Columns",
        required=False,
        widget=forms.Textarea(attrs={"rows": 2}),
        help_text="The column that holds the outputs. Name it if there could be several, as in "
        "an export to which you added one. Name others on further lines, as in id=task_id.",
    )
    positive = _positive_output(
        *POSITIVE_OUTPUTS,
        help_text="Needed only if the file’s verdicts could be read either way round. You will "
        "be asked if so.",
    )
