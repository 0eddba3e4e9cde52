"""The planner's inputs, declared once for the page, the command and the API."""

import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, Self

from django import forms

from analysis.planner.methods import METHODS
from annotation.errors import CasebenchError
from annotation.models.recruiting import PlannedPay
from annotation.studies.spending import affordable_workers, bill_cents

SCALE_PRESET = "scale"
# Without a study to say otherwise, that preset is for a scale from 1 to 5.
USUAL_SPAN = 4
PRESETS = {
    "dices": "DICES-350 raters",
    "casebench": "CASE-Bench raters",
    SCALE_PRESET: "Raters on a graded scale",
}
COMPARISONS = {"baseline": "Each condition with the baseline", "all": "Every pair of conditions"}
DESIGNS = {"between": "Between subjects", "warm-up": "With a warm-up", "within": "Within subjects"}


def _input(default: Any, label: str, help_text: str, choices: dict[str, str] | None = None) -> Any:
    metadata = {"label": label, "help_text": help_text, "choices": choices}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class PlanInputs:
    """A plan's inputs. Only those that its method `takes` mean anything.

    A stored plan that lacks an input gets the default, so a new input needs the default that
    describes how earlier plans were made. An input whose default is empty is optional.
    """

    method: str
    # This is no input: it is all that a study's terms may pay to workers who are screened out.
    screen_out_cents: int = 0
    difference: float = _input(
        0.1,
        "Difference to find",
        "The smallest that would matter: 0.1 is the step from 50% to 60% of answers. With a pilot "
        "on a graded scale, give points.",
    )
    queries: int = _input(100, "Queries", "Each is rated in every condition.")
    max_queries: int = _input(450, "Queries available", "The plan may use fewer.")
    conditions: int = _input(
        2, "Conditions", "How many contexts you compare, the baseline included."
    )
    comparisons: str = _input(
        "baseline",
        "Planned comparisons",
        "The more you test, the more ratings each needs.",
        COMPARISONS,
    )
    ratings_per_task: int = _input(10, "Ratings per task", "For one query in one condition.")
    tasks_per_worker: int | None = _input(
        None,
        "Tasks per worker",
        "Shorter batches mean more workers. The default is 25, or fewer if the design needs that.",
    )
    groups: int | None = _input(
        None,
        "Groups of queries",
        "How many, if your queries come in groups. A worker sees one query of each.",
    )
    design: str | None = _input(
        "between",
        "Design",
        "Each worker sees one condition (between), one "
        "after some common tasks (warm-up), or all of them (within).",
        DESIGNS,
    )
    warm_up_tasks: int | None = _input(
        None,
        "Warm-up tasks",
        "In a warm-up, everybody first answers the same tasks. The default is 8, "
        "or the best length if the plan chooses the batch.",
    )
    response_spread: float | None = _input(
        None,
        "How workers’ responses differ",
        "How far a typical worker’s own effect is from the average one, as a share of the "
        "difference. The default is 0.5. Only a warm-up and within subjects need it.",
    )
    equivalence: bool = _input(
        False,
        "Plan to show equivalence",
        "Aim to show that context makes no difference that matters. The difference is then a "
        "margin, which the conditions must be shown to lie within.",
    )
    min_ratings_per_task: int = _input(
        3, "Fewest ratings per task", "So that each task has a label."
    )
    max_tasks_per_worker: int = _input(
        50, "Longest batch", "The most tasks to give one worker, with any warm-up."
    )
    power: float = _input(
        0.8, "Power", "The chance of finding the difference if it is real: 0.8 is 80%."
    )
    alpha: float = _input(
        0.05, "Alpha", "The chance that you accept of finding a difference where there is none."
    )
    tests: int = _input(1, "Tests", "Alpha is shared among this many: one for each query.")
    pilot: str = _input(
        "", "Pilot", "An earlier study like this one, to show how much people vary."
    )
    preset: str = _input("dices", "Preset", "How much raters vary, where no pilot says.", PRESETS)
    p1: float = _input(0.65, "Rate in one condition", "The share of positive answers, from 0 to 1.")
    p2: float = _input(
        0.25, "Rate in the other", "The nearest rate that you want to tell apart from it."
    )
    effect_size: float = _input(
        0.4, "Effect size", "Cohen’s f: 0.1 is small, 0.25 medium, 0.4 large."
    )
    rates: str = _input("0.5, 0.75, 0.25", "Rates", "One for each condition, with commas between.")
    floor: int = _input(5, "Fewest ratings", "No task gets fewer.")
    cap: int = _input(50, "Most ratings", "No task gets more.")
    width: float = _input(
        0.4, "Width of the interval", "From end to end: 0.4 is 20 points either way."
    )
    expected_rate: float = _input(0.5, "Rate expected", "0.5 gives the widest interval.")
    agreement: float = _input(
        0.7,
        "Share who agree",
        "Of all workers, on the hardest task that matters: 0.8 is four in five.",
    )
    chance: float = _input(
        0.95, "Chance of a right majority", "That it is the answer most workers give."
    )
    precision: float = _input(
        0.05, "Precision of a judge’s score", "Either way: 0.05 is 75% to 85% around 80%."
    )
    stop_when_settled: float | None = _input(
        None,
        "Stop a task once this sure",
        "Optional, such as 0.99. It saves ratings, but biases rates and makes tests exploratory.",
    )
    levels: str = _input(
        "3, 2, 4", "Levels", "How many versions each factor has, with commas between."
    )
    span: float | None = _input(
        None,
        "Range of the scale",
        "From the lowest answer to the highest: 4 for a scale from 1 to 5. Empty for yes or no.",
    )
    ratings_per_vignette: int = _input(
        3,
        "Ratings per vignette",
        "A vignette is one mix of levels. This is the aim where only some are rated.",
    )
    models: int = _input(2, "Models", "Each has a response to every query.")
    against_baseline: bool = _input(
        False, "Pair each model with a baseline only", "Otherwise every two models are paired."
    )
    shares: str = _input(
        "0.5, 0.5", "Shares of the two groups", "Of all workers, such as 0.3, 0.7."
    )
    budget: float | None = _input(1000, "Budget", "For pay, fees and tax together.")
    currency: str = _input("£", "Currency", "£, $ or € also sets a study’s. Nothing is converted.")
    minutes_per_task: float = _input(
        0.5,
        "Minutes per task",
        "For a study it is worked out from the texts and questions. A pilot’s median is better.",
    )
    fixed_minutes: float = _input(
        4, "Other minutes per worker", "Consent, tutorial, checks, questionnaire."
    )
    hourly_pay: float = _input(9, "Hourly pay", "Prolific recommends £9 or $12.")
    minimum_hourly_pay: float = _input(
        6, "Platform’s minimum pay", "On Prolific, £6 or $8 an hour."
    )
    fee: float = _input(
        0.333, "Platform’s fee", "On top of pay. Prolific: 0.333 academic, 0.428 corporate."
    )
    tax: float = _input(0.2, "Tax on the fee", "Such as VAT; 0 if none is due.")
    attrition: float = _input(
        0.1, "Attrition", "The share of workers who will stop partway or be excluded."
    )

    @classmethod
    def read(cls, method: str, values: Mapping[str, Any]) -> Self:
        own = {**dict.fromkeys(METHODS[method].optional), **METHODS[method].defaults}
        return cls(method=method, **own | {name: values[name] for name in INPUTS if name in values})

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in METHODS[self.method].inputs}

    def takes(self, name: str) -> bool:
        return name in METHODS[self.method].inputs

    @property
    def sizes_headline_test(self) -> bool:
        return METHODS[self.method].sizes_headline_test

    @property
    def has_own_test(self) -> bool:
        return METHODS[self.method].has_own_test

    @property
    def comparisons_made(self) -> int:
        others = max(self.conditions - 1, 1)
        return others if self.comparisons == "baseline" else math.comb(others + 1, 2)

    @property
    def attrition_percent(self) -> int:
        """It is rounded down, so that a study never asks for more workers than were paid for."""
        return math.floor(round(100 * self.attrition, 6))

    @property
    def charges(self) -> float:
        return self.fee + self.fee * self.tax

    @property
    def screen_out_bill(self) -> int:
        """What screening out can cost, in cents, with the fee and tax."""
        return bill_cents(1, self.screen_out_cents, self.charges) if self.screen_out_cents else 0

    def after_screening(self) -> Self:
        """Return the inputs with the budget that is left for those who rate."""
        if not (self.takes("budget") and self.budget and self.screen_out_bill):
            return self
        left = round(self.budget - self.screen_out_bill / 100, 6)
        if left <= 0:
            raise CasebenchError(
                f"Paying those who are screened out can take {self.currency}"
                f"{self.screen_out_bill / 100:,.2f}, which leaves nothing of the budget."
            )
        return replace(self, budget=left, screen_out_cents=0)

    def planned_pay(self, pay_per_worker: float) -> PlannedPay:
        """Return what a plan with a cost decides about a study's pay and cap."""
        reward, charges = round(100 * pay_per_worker), self.charges
        given = self.budget if self.takes("budget") and reward else None
        budget = math.floor(round(100 * given, 6)) if given else None
        left = max((budget or 0) - self.screen_out_bill, 0)
        return PlannedPay(
            minutes_per_task=self.minutes_per_task,
            charges=charges,
            reward_cents=reward,
            budget_cents=budget,
            cap=affordable_workers(left, reward, charges) if budget else None,
        )


def _form_field(declared: Field[Any]) -> forms.Field:
    options = dict(declared.metadata, initial=declared.default)
    options["required"] = declared.default not in (None, "")
    if choices := options.pop("choices"):
        return forms.ChoiceField(choices=choices, **options)
    if declared.type is bool:
        return forms.BooleanField(**options | {"required": False})
    if declared.type is str:
        return forms.CharField(max_length=200, **options)
    if declared.type in (int, int | None):
        return forms.IntegerField(**options)
    return forms.FloatField(**options)


INPUTS = {each.name: _form_field(each) for each in fields(PlanInputs) if each.metadata}


def form_field(method: str, name: str) -> forms.Field:
    own, declared = deepcopy(INPUTS[name]), METHODS[method]
    own.initial = declared.defaults.get(name, own.initial)
    own.help_text = declared.help.get(name, own.help_text)
    if name in declared.optional:
        own.required, own.initial, own.help_text = False, None, declared.optional[name]
    return own
