"""The planner's methods: the question that each answers, and the inputs that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Question(NamedTuple):
    asks: str
    powers: str  # This completes the sentence "This plan powers ...".


HEADLINE_TEST = "the headline test of the mean difference over all queries"
COMPARE = Question("What will it cost?", HEADLINE_TEST)
OVERALL = Question(
    "Does context matter overall?",
    HEADLINE_TEST,
)
QUERIES = Question(
    "For which queries does it matter?",
    "the test on each single query, not the test over all queries",
)
LABELS = Question(
    "How precise is each label?",
    "each task’s label, and no test between conditions",
)
BUDGET = Question(
    "What does my budget buy?",
    HEADLINE_TEST,
)
FACTORS = Question(
    "Which part of the context matters?",
    "the test of each level against its factor’s reference",
)
PAIRS = Question(
    "Which response is better?",
    "the test on each pair of models’ win rate",
)
WORKER_GROUPS = Question(
    "Do groups of workers differ?",
    "the test of whether the effect of context differs between two groups of workers",
)


@dataclass(frozen=True)
class Method:
    """One way to answer a question. Its inputs are names from `PlanInputs`, with spaces between.

    `optional` holds the inputs that this method alone lets you leave empty, with their help.
    `defaults` and `help` replace an input's own. A study's tasks settle the inputs in `from_study`.
    """

    question: Question
    title: str
    main_inputs: str
    other_inputs: str = ""
    curve_label: str = "Power"
    optional: Mapping[str, str] = field(default_factory=dict)
    curve_by: str = "Ratings per task"
    from_study: str = ""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    help: Mapping[str, str] = field(default_factory=dict)

    @property
    def inputs(self) -> list[str]:
        shared = ["groups", *DESIGN_INPUTS] if self.sizes_headline_test else []
        return [*self.main_inputs.split(), *self.other_inputs.split(), *shared]

    @property
    def sizes_headline_test(self) -> bool:
        return self.question.powers == HEADLINE_TEST

    @property
    def prices_labels(self) -> bool:
        return self.question == LABELS and "hourly_pay" in self.inputs

    @property
    def has_own_test(self) -> bool:
        """Whether it sizes and prices a whole study for another test than the headline one."""
        return self.question in (FACTORS, PAIRS, WORKER_GROUPS)


DESIGN_INPUTS = ("design", "warm_up_tasks", "response_spread", "equivalence")
TEST = "pilot preset comparisons alpha"
PAY = "minutes_per_task hourly_pay"
CHARGES = "fixed_minutes fee tax attrition minimum_hourly_pay currency"
SEARCH = f"{CHARGES} min_ratings_per_task max_tasks_per_worker {TEST}"
DESIGN = "queries conditions ratings_per_task tasks_per_worker"
WITH_BUDGET = {"budget": "Optional, for pay, fees and tax. The plan and the study keep within it."}
LABELLING = f"tasks_per_worker {PAY} {CHARGES}"
# These come to five ratings a task.
USUAL_LABELS = {"agreement": 0.8, "chance": 0.9}

METHODS = {
    "designs": Method(
        COMPARE,
        "Designs side by side",
        "difference max_queries conditions",
        f"budget power {PAY} {SEARCH}",
        optional={
            "budget": "For pay, fees and tax together. Each design then gets all the power that "
            "this buys.",
            "design": "The one to describe, store or apply. The default is the one recommended.",
        },
    ),
    "study-ratings": Method(
        OVERALL, "Ratings needed", "difference queries conditions tasks_per_worker power", TEST
    ),
    "study": Method(OVERALL, "Power of a design", f"difference {DESIGN}", TEST),
    "study-difference": Method(
        OVERALL, "Smallest difference", f"{DESIGN} power", TEST, curve_label="Smallest difference"
    ),
    "proportions": Method(QUERIES, "Two proportions", "p1 p2 tests power alpha"),
    "anova": Method(QUERIES, "ANOVA", "effect_size conditions tests power alpha"),
    "kruskal": Method(QUERIES, "Kruskal-Wallis", "rates tests power alpha"),
    "counts": Method(
        QUERIES,
        "A count for each query",
        "pilot floor cap tests power alpha",
        curve_label="Queries resolved",
    ),
    "interval": Method(
        LABELS, "Interval", "width expected_rate", curve_label="Width of the interval"
    ),
    "pooled": Method(
        LABELS,
        "Pooled interval",
        "width tasks_per_worker",
        "pilot preset",
        curve_label="Width of the interval",
    ),
    "majority": Method(
        LABELS,
        "Majority",
        "agreement chance stop_when_settled",
        curve_label="Chance of a right majority",
    ),
    "labels": Method(
        LABELS,
        "Labels",
        "queries chance budget",
        f"agreement {LABELLING}",
        curve_label="Chance of a right majority",
        optional=WITH_BUDGET,
        from_study="queries",
        defaults=USUAL_LABELS,
    ),
    "judge": Method(
        LABELS,
        "Checking a judge",
        "precision queries budget",
        f"chance agreement {LABELLING}",
        curve_label="Chance of a right majority",
        optional=WITH_BUDGET,
        from_study="queries",
        defaults=USUAL_LABELS,
    ),
    "pilot": Method(
        LABELS, "A pilot", "queries budget", LABELLING, optional=WITH_BUDGET, from_study="queries"
    ),
    "budget": Method(
        BUDGET, "Most power", f"budget difference max_queries conditions {PAY}", SEARCH
    ),
    "cheapest": Method(
        BUDGET, "Cheapest", f"power difference max_queries conditions {PAY}", SEARCH
    ),
    "cost": Method(BUDGET, "Cost of a design", f"difference {DESIGN} {PAY}", f"{CHARGES} {TEST}"),
    "factors": Method(
        FACTORS,
        "Vignettes",
        "difference levels span queries tasks_per_worker power budget",
        f"{PAY} {CHARGES} conditions ratings_per_vignette pilot alpha",
        optional=WITH_BUDGET | {"queries": "How many, if the vignettes are crossed with queries."},
        curve_by="Workers",
        from_study="levels span queries conditions",
        defaults={"conditions": 1},
        help={
            "difference": "The smallest effect of a level that would matter, against its "
            "reference: in points of a scale, or 0.1 for the step from 50% to 60% of answers.",
            "conditions": "Every vignette is rated in each. Levels are not conditions.",
        },
    ),
    "pairs": Method(
        PAIRS,
        "Pairs",
        "difference queries models against_baseline conditions tasks_per_worker power budget",
        f"{PAY} {CHARGES} pilot comparisons alpha groups design warm_up_tasks",
        optional=WITH_BUDGET,
        from_study="queries models against_baseline conditions",
        help={
            "difference": "The smallest change in a win rate that would matter: 0.1 is the step "
            "from 50% to 60%. With one condition, it is the distance from 50%."
        },
    ),
    "worker-groups": Method(
        WORKER_GROUPS,
        "Groups of workers",
        "difference shares queries conditions tasks_per_worker power budget",
        f"{PAY} {CHARGES} min_ratings_per_task {TEST} groups design warm_up_tasks",
        optional=WITH_BUDGET,
        from_study="queries conditions",
        help={
            "difference": "The smallest gap that would matter: 0.1 if context moves one group by "
            "15 percentage points and the other by 5. On a graded scale, give points."
        },
    ),
}
