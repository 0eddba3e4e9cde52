"""Every input of the planner, described once for the page and the command line."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Input:
    label: str
    default: Any
    help: str
    kind: type = float
    choices: Mapping[str, str] | None = None
    optional: bool = False


PRESETS = {"dices": "DICES-350 raters", "casebench": "CASE-Bench raters"}
COMPARISONS = {"baseline": "Each condition with the baseline", "all": "Every pair of conditions"}

INPUTS = {
    "difference": Input(
        "Difference to find",
        0.1,
        "In a rate, 0.1 is the step from 50% to 60%. With a pilot on a graded scale, give points "
        "on that scale.",
    ),
    "queries": Input("Queries", 100, "Each is rated in every condition.", int),
    "max_queries": Input("Queries available", 450, "The plan may use fewer.", int),
    "conditions": Input("Conditions", 2, "The baseline included.", int),
    "comparisons": Input("Planned comparisons", "baseline", "They share alpha.", str, COMPARISONS),
    "ratings_per_task": Input("Ratings per task", 10, "For one query in one condition.", int),
    "tasks_per_worker": Input(
        "Tasks per worker",
        None,
        "Shorter batches mean more workers. The default is 25, or fewer if the design needs that.",
        int,
        optional=True,
    ),
    "groups": Input(
        "Groups of queries",
        None,
        "How many, if your queries come in groups. A worker sees one query of each.",
        int,
        optional=True,
    ),
    "min_ratings_per_task": Input(
        "Fewest ratings per task", 3, "So that each task has a label.", int
    ),
    "max_tasks_per_worker": Input("Longest batch", 50, "The most tasks to give one worker.", int),
    "power": Input("Power", 0.8, "The chance of finding the difference if it is real."),
    "alpha": Input("Alpha", 0.05, "The chance of a false alarm that you accept."),
    "tests": Input("Tests", 1, "Alpha is shared among this many: one for each query.", int),
    "pilot": Input(
        "Pilot", "", "A study whose ratings are like those that you expect.", str, optional=True
    ),
    "preset": Input("Preset", "dices", "How much raters vary, where no pilot says.", str, PRESETS),
    "p1": Input("Rate in one condition", 0.65, "The share of positive answers, from 0 to 1."),
    "p2": Input("Rate in the other", 0.25, "The nearest rate that you want to tell apart from it."),
    "effect_size": Input("Effect size", 0.4, "Cohen’s f: 0.1 is small, 0.25 medium, 0.4 large."),
    "rates": Input("Rates", "0.5, 0.75, 0.25", "One for each condition, with commas between.", str),
    "floor": Input("Fewest ratings", 5, "No task gets fewer.", int),
    "cap": Input("Most ratings", 50, "No task gets more.", int),
    "width": Input("Width of the interval", 0.4, "From end to end: 0.4 is 20 points either way."),
    "expected_rate": Input("Rate expected", 0.5, "0.5 gives the widest interval."),
    "agreement": Input("Share who agree", 0.7, "Of all workers, on the hardest task that matters."),
    "chance": Input("Chance of a right majority", 0.95, "That it is the answer most workers give."),
    "stop_when_settled": Input(
        "Stop a task once this sure",
        None,
        "Optional, such as 0.99. It saves ratings, but biases rates and makes tests exploratory.",
        optional=True,
    ),
    "budget": Input("Budget", 1000, "For pay, fees and tax together."),
    "currency": Input("Currency", "£", "£, $ or € also sets a study’s. Nothing is converted.", str),
    "minutes_per_task": Input("Minutes per task", 0.5, "A pilot’s median time is the best guide."),
    "fixed_minutes": Input(
        "Other minutes per worker", 4, "Consent, tutorial, checks, questionnaire."
    ),
    "hourly_pay": Input("Hourly pay", 9, "Prolific recommends £9 or $12."),
    "minimum_hourly_pay": Input("Platform’s minimum pay", 6, "On Prolific, £6 or $8 an hour."),
    "fee": Input(
        "Platform’s fee", 0.333, "On top of pay. Prolific: 0.333 academic, 0.428 corporate."
    ),
    "tax": Input("Tax on the fee", 0.2, "Such as VAT; 0 if none is due."),
    "attrition": Input(
        "Attrition", 0.1, "The share of workers who will stop partway or be excluded."
    ),
}
