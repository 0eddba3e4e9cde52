"""Read what a stored plan holds. Its JSON is never rewritten, so the format can only grow."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from analysis.models import Plan
from analysis.planner.inputs import PlanInputs
from annotation.models import Study

Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class PlanResult:
    """The parts of a plan's result that are used after it was worked out.

    A part that a plan's method or release did not give has its default.
    """

    headline: str
    powers: str = ""
    paragraph: str = ""
    figures: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    curve: list[tuple[int, float]] = field(default_factory=list)
    ratings_per_task: int = 0
    ratings: int = 0
    power: float = 0.0
    pilot_version: int | None = None
    # A plan for the headline test has these, as `StudyPlan`, `Variance` and `Groups` describe them.
    design: str = "between"
    warm_up_tasks: int | None = None
    equivalence: bool = False
    difference: float = 0.0
    queries: int = 0
    groups: int | None = None
    tasks_per_worker: int = 0
    workers: int = 0
    tests: int = 1
    variance: Row = field(default_factory=dict)
    grouping: Row | None = None
    cost: Row | None = None
    tradeoffs: list[Row] = field(default_factory=list)
    # The method "designs" has a row for each design, in one of these two lists.
    designs: list[Row] = field(default_factory=list)
    unavailable: list[Row] = field(default_factory=list)
    recommended: str = ""
    reason: str = ""
    # The method "factors" has the tasks in a condition, and the place of the plan on its curve.
    vignettes: int = 0
    curve_point: int = 0
    # A plan for labels has the chance of a right majority, and "judge" its interval's half-width.
    chance: float = 0.0
    precision: float | None = None
    # The method "kruskal" has `rates`, and "counts" has `counts`.
    rates: list[float] = field(default_factory=list)
    counts: list[Row] = field(default_factory=list)

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})

    @property
    def unresolved(self) -> list[Row]:
        """The counts of the queries that do not reach the power within the cap."""
        return [row for row in self.counts if not row["resolved"]]


def read_plan(plan: Plan) -> tuple[PlanInputs, PlanResult]:
    return PlanInputs.read(plan.method, plan.inputs), PlanResult.read(plan.result)


def pilot_cautions(inputs: PlanInputs, result: PlanResult) -> list[str]:
    """Warn if the plan's pilot has changed. A pilot that was deleted contradicts nothing."""
    pilot = Study.objects.filter(slug=inputs.pilot).first()
    if pilot is None or pilot.data_version == result.pilot_version:
        return []
    return [
        "The plan is out of date: its pilot's ratings or settings have changed since it was made."
    ]
