"""The planner's form: three questions in everyday words, and a method's other inputs."""

from collections.abc import Mapping
from typing import Any

from django import forms

from analysis.models import Plan
from analysis.planner.advice import Advice, advise
from analysis.planner.from_study import inputs_from, plannable_tasks, settled_by, span_of
from analysis.planner.inputs import SCALE_PRESET, USUAL_SPAN, PlanInputs, form_field
from analysis.planner.methods import METHODS
from annotation.forms import Form
from annotation.models import Study
from annotation.recruiters.recruitment import is_unpaid, recruitment_of
from annotation.studies.spending import USUAL_HOURLY_CENTS
from annotation.text.money import SYMBOLS

# Each method's questions, of which the first three that the study leaves open are asked.
QUESTIONS = {
    "designs": "difference max_queries conditions budget hourly_pay",
    "factors": "difference levels budget hourly_pay",
    "pairs": "difference queries models budget hourly_pay",
    "worker-groups": "difference shares budget",
    "labels": "queries chance budget hourly_pay",
    "judge": "precision queries budget hourly_pay",
}
WITHOUT_A_STUDY: dict[str, dict[str, Any]] = {"pairs": {"conditions": 1}, "judge": {"queries": 250}}
IN_EVERYDAY_WORDS = {
    "max_queries": ("How many queries do you have?", "The plan may use fewer."),
    "queries": ("How many queries do you have?", ""),
    "conditions": (
        "How many contexts do you compare?",
        "Each is a condition. “No context” counts.",
    ),
    "levels": ("How many versions does each part have?", "Such as 3, 2, 4, for three parts."),
    "models": ("How many models do you compare?", "Each has a response to every query."),
    "shares": ("How large are the two groups?", "As shares of all workers, such as 0.3, 0.7."),
    "chance": (
        "How sure should each label be?",
        "The chance that it is the answer most people would give, on a task where they disagree.",
    ),
    "precision": (
        "How closely must you know the judge’s score?",
        "With 5, a judge that agrees with people on 80% of tasks is known to be at 75% to 85%.",
    ),
    "budget": (
        "Do you have a budget?",
        "Optional. The plan and the study keep within it, fees and tax included.",
    ),
    "hourly_pay": ("What will you pay workers?", "Prolific recommends £9 or $12."),
}
DIFFERENCE_QUESTIONS = {
    "designs": ("How small a change would matter to you?", "from 50% to 60% giving an answer"),
    "factors": (
        "How small an effect of one part would matter?",
        "from 50% to 60% giving an answer",
    ),
    "pairs": ("How small a preference would matter?", "from 50% to 60% choosing a response"),
    "worker-groups": (
        "How small a gap between the groups would matter?",
        "from context moving one group by 5 points to its moving the other by 15",
    ),
}


class PercentField(forms.FloatField):
    """A share that is typed as a percentage."""

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0.5, max_value=99.9, **options)

    def clean(self, value: Any) -> float:
        return round(float(super().clean(value)) / 100, 9)


class PlanForm(Form):
    """One method's inputs. Those that `given` lacks come from the study, or take their defaults."""

    def __init__(
        self, method: str, given: Mapping[str, Any], study: Study | None, pilots: list[Study]
    ) -> None:
        self.method, self.study = method, study
        self.pilots = {pilot.slug: pilot for pilot in pilots}
        self.has_tasks = bool(study and plannable_tasks(study).exists())
        known = _starting_values(study, method) if study else WITHOUT_A_STUDY.get(method, {})
        self.settled = settled_by(study, method) if study else {}
        if self.has_tasks and method == "designs":
            self.settled["conditions"] = known["conditions"]
        # A design is chosen by its own Apply button, and a study's queries have their own groups.
        if method == "designs":
            self.settled["design"] = None
        if self.has_tasks:
            self.settled["groups"] = None
        values = PlanInputs.read(method, {**known, **given, **self.settled}).as_json()
        self.span = self._span(values)
        if self.span and "difference" in values and "difference" not in {**known, **given}:
            values["difference"] = round(self.span / 10, 6)
        if method in QUESTIONS:
            answered = {*self.settled, *(["max_queries"] if self.has_tasks else [])}
            self.asked = [name for name in QUESTIONS[method].split() if name not in answered][:3]
        else:
            self.asked = METHODS[method].main_inputs.split()[:3]
        shares = {"chance", "precision"} if self.span else {"chance", "precision", "difference"}
        self.percentages = shares.intersection(self.asked) if method in QUESTIONS else set()
        for name in self.percentages:
            typed = self.add_prefix(name)
            values[typed] = given[typed] if typed in given else _as_percentage(values[name])
        super().__init__(values)
        # Choosing a pilot on a scale changes the unit, and the page must then ask again.
        self.has_new_unit = (
            "difference" in self.asked and self.add_prefix("difference") not in given
        )
        self.fields = {name: self._field(name) for name in METHODS[method].inputs}

    def add_prefix(self, field_name: str) -> str:
        return f"{field_name}_percent" if field_name in self.percentages else field_name

    def _span(self, values: Mapping[str, Any]) -> float | None:
        """Return the range of the scale that the plan is for, or None if it is for rates."""
        if self.study:
            return span_of(self.study)
        if self.method == "factors":
            try:
                return float(values["span"] or 0) or None
            except ValueError:
                return None
        if pilot := self.pilots.get(values.get("pilot", "")):
            return span_of(pilot)
        return USUAL_SPAN if values.get("preset") == SCALE_PRESET else None

    def _field(self, name: str) -> forms.Field:
        field = form_field(self.method, name)
        if name == "pilot":
            choices = [("", "None"), *((slug, pilot.title) for slug, pilot in self.pilots.items())]
            field = forms.ChoiceField(
                choices=choices, label=field.label, help_text=field.help_text, required=False
            )
        if name not in self.asked or self.method not in QUESTIONS:
            return field
        if name in self.percentages:
            field = PercentField()
        if name != "difference":
            field.label, field.help_text = IN_EVERYDAY_WORDS[name]
            return field
        field.label, example = DIFFERENCE_QUESTIONS[self.method]
        meaning = "In the average answer." if self.span else f"10 is the step {example}."
        field.help_text = f"{meaning} A smaller difference costs more to find."
        return field

    def questions(self) -> list[tuple[forms.BoundField, str]]:
        """Return the first fields, each with its unit."""
        currency = self.data.get("currency", "")
        units = {"budget": f"{currency} in all", "hourly_pay": f"{currency} an hour"}
        units |= {
            name: "%" if name == "chance" else "percentage points" for name in self.percentages
        }
        if self.span and self.method in QUESTIONS:
            units["difference"] = "points on the scale"
        return [(self[name], units.get(name, "")) for name in self.asked]

    def options(self) -> list[forms.BoundField]:
        hidden = {*self.asked, *self.settled}
        if self.settled.get("conditions") == 1:
            hidden |= {"comparisons", "design", "warm_up_tasks"}
        return [field for field in self if field.name not in hidden]

    def compute(self, method: str, values: Mapping[str, Any]) -> dict[str, Any]:
        # Imported here, so that processes which only serve workers never load SciPy.
        from analysis.planner.compute import compute_plan

        pilot = self.pilots.get(values.get("pilot", ""))
        return compute_plan(method, values, pilot, self.study, label_for=self._label)

    def advice(self) -> Advice:
        return advise(
            PlanInputs.read(self.method, self.cleaned_data),
            self.compute,
            span=self.span,
            has_tasks=self.has_tasks,
        )

    def _label(self, name: str) -> str:
        return f"“{self.fields[name].label}”" if name in self.fields else name


def _as_percentage(share: Any) -> Any:
    try:
        return f"{100 * float(share):g}"
    except (TypeError, ValueError):
        return share


def _starting_values(study: Study, method: str) -> dict[str, Any]:
    """Return the answers of the plan that the study follows, and what the study itself says."""
    code = recruitment_of(study).currency
    values: dict[str, Any] = {"currency": SYMBOLS[code]}
    values["hourly_pay"] = USUAL_HOURLY_CENTS[code] // 100
    if is_unpaid(study) and METHODS[method].prices_labels:
        values["hourly_pay"] = 0
    if study.is_graded:
        values["preset"] = SCALE_PRESET
    if study.ratings_per_task:
        values["ratings_per_task"] = study.ratings_per_task
    known = inputs_from(study, method)
    plan = Plan.last_applied(study)
    if plan and plan.method == method:
        values |= plan.inputs | {"design": known.get("design")}
        if plan.is_followed:
            return known | values
        known.pop("difference", None)
    return values | known
