"""A plan in everyday words, for the pages. `wording` has the words that are stored with it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from analysis.planner.inputs import PlanInputs
from analysis.planner.methods import METHODS
from analysis.planner.stored import PlanResult
from analysis.planner.wording import exact_percent, money
from analysis.presentation.figures import Line, LineChart
from analysis.presentation.layout import Layout, lay_out
from analysis.presentation.numbers import percent
from analysis.presentation.terms import TERMS, explain
from annotation.text.words import count

USUAL_POWER = 0.8
# Results from fewer than this carry a caution too.
FEW_QUERIES = 10
# Each design has what it is, and its drawback.
DESIGNS_EXPLAINED = {
    "between": ("Between subjects: each worker sees one condition.", ""),
    "warm-up": (
        "With a warm-up: everybody first answers the same few tasks, which shows how strict each "
        "is, and then sees one condition.",
        "those first tasks may sway the later answers.",
    ),
    "within": (
        "Within subjects: each worker sees every condition, on different queries.",
        "workers can see what you are varying, and may answer differently because of it.",
    ),
}
# These are in nearly every plan, and mean something else or nothing on other pages.
PLANNING_TERMS = {
    "Power": (r"[Pp]ower", None, "The chance of finding the difference, if it is real."),
    "Power if workers were ignored": ("were ignored", None, "What a simple calculator promises."),
    "Alpha": ("[Aa]lpha", None, "The chance of finding a difference where there is none."),
    "Two-sided": ("two-sided", None, "A difference in either direction counts."),
    "Variance": ("variance", None, "How much answers differ, such as from worker to worker."),
    "Standard deviation (SD)": ("standard dev", None, "The typical distance from the average."),
    "Attrition": ("attrition", None, "The share of paid workers who stop or are excluded."),
    "Cap": ("its cap", None, "The number of paid workers at which the study pauses itself."),
    "Vignette": ("vignette", None, "A situation written from one level of each factor."),
    "Wilson interval": ("Wilson", None, "The range of rates that fit the ratings."),
    "Fisher’s test": ("Fisher", None, "An exact test of one query’s answers in two conditions."),
    "z-test": ("z-test", None, "The textbook test of two rates."),
    "ANOVA": ("ANOVA", None, "The textbook test of whether several averages differ."),
    "Cohen’s f": ("Cohen", None, "The spread of the conditions’ averages, against the answers’."),
    "Pooled rate": ("pooled", None, "A task’s rate, corrected for how strict its workers are."),
    "Empirical Bayes": ("Bayes", None, "Extreme rates from few ratings are pulled to the average."),
}


@dataclass(frozen=True)
class Summary:
    """What a page says of a plan before its details."""

    inputs: PlanInputs
    result: PlanResult

    @property
    def too_few(self) -> str:
        """Say what the plan's queries are too few for, whatever its power."""
        clusters = self.result.groups or self.result.queries
        if not (self.inputs.sizes_headline_test and clusters < FEW_QUERIES):
            return ""
        few = (
            count(clusters, "group") + " of queries"
            if self.result.groups
            else f"{clusters} queries"
        )
        return f"With only {few}, the test is rough and says little about other queries."

    @property
    def price(self) -> str:
        return money(self.inputs, self.result.cost["total"]) if self.result.cost else ""

    @property
    def answer(self) -> str:
        if not self.result.cost:
            return f"{self.result.headline}."
        price = f"for {self.price}" if self.inputs.hourly_pay else "unpaid"
        return f"Recruit {count(self.result.cost['recruits'], 'worker')}, {price}."

    @property
    def promise(self) -> str:
        inputs, result = self.inputs, self.result
        if inputs.method == "pilot":
            return (
                "A pilot is a small first run. It shows whether the tasks work, how long they take "
                "and how much people vary, but it will not settle your question. Afterwards, clone "
                "the study and choose this one as its pilot."
            )
        if METHODS[inputs.method].prices_labels:
            label = (
                f"Where {inputs.agreement:.0%} of people agree on a task, its label will be their "
                f"answer {percent(result.chance)} of the time."
            )
            if result.precision is None:
                return label
            within = f"{100 * result.precision:.0f} percentage points"
            return (
                f"You will know a judge’s agreement with people to within about {within}. {label}"
            )
        if not (inputs.sizes_headline_test or inputs.has_own_test):
            return f"This plan is for {result.powers}."
        size = difference_in_words(result.difference, is_scale=result.variance["rate"] is None)
        if inputs.method == "factors":
            size = difference_in_words(inputs.difference, is_scale=bool(inputs.span))
        if inputs.method == "pairs" and inputs.conditions == 1:
            size += " from an even split"
        aim = f"finding a difference of {size}, if there is one"
        if result.equivalence:
            aim = f"showing that any difference is under {size}, if there is none"
        return f"Your chance of {aim}, is {percent(result.power)}. This chance is called power."

    @property
    def size(self) -> str:
        result, cost = self.result, self.result.cost
        if not cost:
            return ""
        tasks = count(result.tasks_per_worker + (result.warm_up_tasks or 0), "task")
        rated = count(result.queries, "query", "queries")
        if self.inputs.method == "factors":
            rated = count(result.vignettes, "vignette")
        elif self.inputs.takes("max_queries") and result.queries < self.inputs.max_queries:
            rated = f"a random {result.queries:,} of the {self.inputs.max_queries:,} queries"
        elif self.inputs.takes("queries") and result.queries < self.inputs.queries:
            rated = f"a random {result.queries:,} of the {self.inputs.queries:,} queries"
        further = (
            f", and takes {result.warm_up_tasks} more for the warm-up"
            if result.warm_up_tasks
            else ""
        )
        return (
            f"It uses {rated}{further}. Each task gets "
            f"{count(result.ratings_per_task, 'rating')}. A "
            f"worker does {tasks} and any checks in about "
            f"{count(round(cost['minutes_per_worker']), 'minute')}, "
            f"for {money(self.inputs, cost['pay_per_worker'])}."
        )

    @property
    def design(self) -> tuple[str, str] | None:
        has_design = self.inputs.takes("design") or self.inputs.method == "factors"
        if has_design and self.inputs.conditions > 1:
            return DESIGNS_EXPLAINED[self.result.design]
        return None

    @property
    def other_designs(self) -> list[dict[str, object]]:
        return [
            row | {"explained": DESIGNS_EXPLAINED[row["design"]]}
            for row in self.result.designs
            if row["design"] != self.result.design
        ]

    @property
    def assumptions(self) -> str:
        inputs = self.inputs
        if not self.result.cost:
            return "This way of planning gives no price."
        if not inputs.hourly_pay:
            return (
                f"This assumes {60 * inputs.minutes_per_task:.0f} seconds a task, and that "
                f"{exact_percent(inputs.attrition)} of workers drop out."
            )
        return (
            f"The price assumes {money(inputs, inputs.hourly_pay)} an hour, "
            f"{60 * inputs.minutes_per_task:.0f} seconds a task and {inputs.fixed_minutes:g} "
            f"minutes for the rest, a recruiter’s fee of {exact_percent(inputs.fee)} with "
            f"{exact_percent(inputs.tax)} tax on it, and that {exact_percent(inputs.attrition)} "
            "of workers drop out."
        )

    @property
    def warnings(self) -> list[str]:
        """The notes that are not about assumptions, and so must not be missed."""
        about_pay = self.result.cost["notes"] if self.result.cost else []
        grave = [note for note in self.result.notes if note in about_pay or "simulated" in note]
        return [*grave, *filter(None, [self.too_few])]

    @property
    def notes(self) -> list[str]:
        notes = [note for note in self.result.notes if note not in self.warnings]
        if source := self.result.variance.get("source"):
            notes.insert(0, f"How much people vary is taken from {source}.")
        return notes

    @property
    def terms(self) -> dict[str, str]:
        return terms_in([self])

    @property
    def figure(self) -> Layout | None:
        return curves_of({"This plan": self})


def difference_in_words(difference: float, *, is_scale: bool) -> str:
    if is_scale:
        return f"{difference:.3g} {'point' if difference == 1 else 'points'} on the scale"
    return f"{100 * difference:.3g} percentage points"


def terms_in(plans: Iterable[Summary]) -> dict[str, str]:
    texts = [f"{each.result.paragraph} {each.result.figures} {each.notes}" for each in plans]
    return explain(texts, terms={**PLANNING_TERMS, **TERMS})


def curves_of(plans: Mapping[str, Summary]) -> Layout | None:
    """Lay out these plans' curves, by their names, if they all answer the same question."""
    methods = [METHODS[each.inputs.method] for each in plans.values()]
    axes = {(method.curve_by, method.curve_label, method.question.powers) for method in methods}
    if len(axes) > 1 or not all(each.result.curve for each in plans.values()):
        return None
    lines = []
    for name, each in plans.items():
        x, y = zip(*each.result.curve, strict=True)
        lines.append(Line(name, x, y, each.result.curve_point or each.result.ratings_per_task))
    x_axis, y_axis, _ = axes.pop()
    is_share = y_axis != "Smallest difference"
    limits = (0, 1) if is_share else None
    return lay_out(
        LineChart(lines=lines, x_axis=x_axis, y_axis=y_axis, percent=is_share, y_limits=limits)
    )


def choose_among(plans: Sequence[Summary]) -> tuple[int | None, str]:
    """Return the place of the plan to choose, if they can be ranked, and the reason."""
    if len({(each.result.powers, each.inputs.conditions) for each in plans}) > 1:
        return None, "These plans are for different aims, so none is simply the best."
    is_priced = all(each.result.cost for each in plans)
    if is_priced and len({each.inputs.currency for each in plans}) == 1:
        measure, costs = "costs least", [(each.result.cost or {})["total"] for each in plans]
    else:
        measure = "takes the fewest ratings"
        costs = [each.result.ratings or each.result.ratings_per_task for each in plans]
    if not all(each.inputs.sizes_headline_test or each.inputs.has_own_test for each in plans):
        cheapest = costs.index(min(costs))
        return cheapest, f"It {measure}. Choose another if you need what its extra ratings give."
    aims = {(each.result.difference, each.inputs.alpha) for each in plans}
    caution = ""
    if len(aims) > 1:
        caution = (
            " The plans look for different differences, or accept different chances of a false "
            "alarm, so check that this one’s aim is yours."
        )
    usual = f"the usual {USUAL_POWER:.0%} chance of finding its difference (power)"
    if enough := [n for n, each in enumerate(plans) if each.result.power >= USUAL_POWER]:
        best = min(enough, key=lambda n: (costs[n], -plans[n].result.power))
        if len(enough) == 1:
            return best, f"It alone has {usual}.{caution}"
        return best, f"It {measure} of those that have {usual}.{caution}"
    best = max(range(len(plans)), key=lambda n: plans[n].result.power)
    return best, f"None has {usual}, but this one comes closest.{caution}"
