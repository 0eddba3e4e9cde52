"""What the planner's page offers: the plan that was asked for, or the best that can be had."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from analysis.planner.everyday import Summary, difference_in_words
from analysis.planner.inputs import PlanInputs
from analysis.planner.methods import METHODS
from analysis.planner.stored import PlanResult
from analysis.planner.wording import exact_percent, money
from annotation.errors import CasebenchError
from annotation.text.words import count

Values = Mapping[str, Any]
Compute = Callable[[str, Values], dict[str, Any]]

# These are the larger differences to try, as shares of the answers' range.
DIFFERENCES = (0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4)
# Past this many ratings a task, money is making up for a lack of queries.
MANY_RATINGS = 100
# A budget that buys this much more power than was asked for is offered a cheaper plan too.
SPARE_POWER = 0.05
RECOMMENDED, BEST = "Recommended", "The best that can be had"


class OutOfReachError(CasebenchError):
    """There are too few queries, or there is too little money, for what was asked."""


@dataclass(frozen=True)
class Offer:
    """A plan that can be applied. `key` names it among those that one request gives."""

    key: str
    title: str
    inputs: PlanInputs
    stored: dict[str, Any]

    @property
    def result(self) -> PlanResult:
        return PlanResult.read(self.stored)

    @property
    def summary(self) -> Summary:
        return Summary(self.inputs, self.result)

    @property
    def reaches_aim(self) -> bool:
        if self.inputs.takes("chance"):
            return bool(self.stored["chance"] >= self.inputs.chance)
        return self.result.power >= self.inputs.power


@dataclass(frozen=True)
class Advice:
    """The first offer is recommended. `shortfall` says why it is not what was asked for."""

    offers: list[Offer]
    shortfall: str = ""


def advise(inputs: PlanInputs, compute: Compute, *, span: float | None, has_tasks: bool) -> Advice:
    """`span` is the range of a graded scale, or None where answers are counted as rates."""
    adviser = _Adviser(inputs, compute, span, has_tasks)
    if inputs.method in ("labels", "judge"):
        return adviser.for_labels()
    if inputs.method == "designs" or inputs.has_own_test:
        return adviser.for_test()
    return Advice([adviser.offer("asked", "Your plan")])


@dataclass(frozen=True)
class _Adviser:
    inputs: PlanInputs
    compute: Compute
    span: float | None
    has_tasks: bool

    def offer(self, key: str, title: str, method: str = "", **changes: Any) -> Offer:
        method = method or self.inputs.method
        given = self.inputs.as_json() | changes
        own = {name: given[name] for name in METHODS[method].inputs if name in given}
        inputs = PlanInputs.read(method, own)
        return Offer(key, title, inputs, self.compute(method, inputs.as_json()))

    def if_possible(self, key: str, title: str, method: str = "", **changes: Any) -> Offer | None:
        try:
            return self.offer(key, title, method, **changes)
        except CasebenchError:
            return None

    def asked(self) -> tuple[Offer | None, str]:
        """Return the plan as it was asked for, or else the reason that there is none."""
        try:
            return self.offer("asked", RECOMMENDED), ""
        except OutOfReachError as error:
            return None, str(error)

    def without_budget(self) -> Offer | None:
        if self.inputs.budget is None:
            return None
        return self.if_possible("full", "What you asked for, over your budget", budget=None)

    def pilot(self) -> Offer | None:
        queries = (
            self.inputs.max_queries if self.inputs.takes("max_queries") else self.inputs.queries
        )
        # Vignettes that are yet to be made have no number of queries to size a pilot by.
        if queries is None and not self.has_tasks:
            return None
        return self.if_possible("pilot", "A pilot", "pilot", queries=queries or 1)

    def for_labels(self) -> Advice:
        (asked, problem), inputs = self.asked(), self.inputs
        reasons, full = [], None
        if not (asked and asked.reaches_aim):
            budget, full = money(inputs, inputs.budget or 0), self.without_budget()
            sure = exact_percent(inputs.chance)
            reasons += [f"{budget} is too little for labels that are {sure} sure.", problem]
        stored = asked.stored if asked else {}
        if stored.get("precision", 0) > inputs.precision:
            needed = count(stored["queries_needed"], "unrelated query", "unrelated queries")
            reasons.append(
                "There are too few queries to know a judge’s agreement to within "
                f"{100 * inputs.precision:g} percentage points. That takes {needed}."
            )
        return _advice([_titled(asked, BEST) if reasons else asked, full], " ".join(reasons))

    def for_test(self) -> Advice:
        (asked, problem), inputs = self.asked(), self.inputs
        size = difference_in_words(inputs.difference, is_scale=self.span is not None)
        aim = f"reliably {'rule out' if inputs.equivalence else 'find'} a difference of {size}"
        if asked and asked.reaches_aim:
            if enough := self.enough(asked):
                return _advice([enough, _titled(asked, "More certainty, within your budget")])
            if inputs.budget is not None or _is_sensible(asked):
                return Advice([asked])
            larger = _titled(self.larger_difference(), "Looking for a larger difference")
            return _advice(
                [_titled(asked, "What you asked for"), larger, self.pilot()],
                f"There are so few queries that, to {aim}, each task needs "
                f"{asked.result.ratings_per_task:,} ratings. More queries would cost less.",
            )
        if full := self.without_budget():
            shortfall = f"{money(inputs, inputs.budget or 0)} is too little to {aim}."
        else:
            shortfall = f"This study is too small to {aim}, however many people rate it. {problem}"
        best = self.larger_difference()
        # A test that is likely to miss comes after the pilot, and only if nothing better exists.
        weak = None if best else _titled(asked, "What your budget buys")
        return _advice([best, self.pilot(), weak, full], shortfall)

    def enough(self, asked: Offer) -> Offer | None:
        """Return a cheaper plan, where a budget was all spent on more power than was asked for."""
        if self.inputs.method != "designs" or self.inputs.budget is None:
            return None
        if asked.result.power < self.inputs.power + SPARE_POWER:
            return None
        cheapest = self.if_possible("enough", RECOMMENDED, budget=None)
        if not cheapest or cheapest.stored["cost"]["total"] >= asked.stored["cost"]["total"]:
            return None
        # Its cost becomes its budget, so that the study's cap is under the one that was given.
        offer = self.if_possible("enough", RECOMMENDED, budget=cheapest.stored["cost"]["total"])
        return offer if offer and offer.reaches_aim else None

    def larger_difference(self) -> Offer | None:
        """Return the plan for the smallest round difference that the study can find."""
        sizes = [round(share * (self.span or 1), 6) for share in DIFFERENCES]
        sizes = [size for size in sizes if size > self.inputs.difference]

        @cache
        def at(size: float) -> Offer | None:
            offer = self.if_possible("larger", BEST, difference=size)
            return offer if offer and _is_sensible(offer) else None

        first = bisect_left(sizes, True, key=lambda size: at(size) is not None)
        return at(sizes[first]) if first < len(sizes) else None


def _is_sensible(offer: Offer) -> bool:
    # A few vignettes are all that some factors can make, so many ratings of each are no fault.
    has_limit = offer.inputs.method != "factors" and offer.inputs.budget is None
    return offer.reaches_aim and not (has_limit and offer.result.ratings_per_task > MANY_RATINGS)


def _titled(offer: Offer | None, title: str) -> Offer | None:
    return offer and replace(offer, title=title)


def _advice(offers: list[Offer | None], shortfall: str = "") -> Advice:
    if not any(offers):
        raise CasebenchError(shortfall)
    return Advice([offer for offer in offers if offer], shortfall.strip())
