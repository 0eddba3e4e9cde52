"""The figures and the preregistration's paragraph of these plans."""

import math

from analysis.planner.inputs import DESIGNS, PlanInputs
from analysis.planner.wording import (
    DESIGN_SENTENCES,
    Figures,
    Values,
    alpha_in_words,
    cost_in_words,
    what_workers_do,
)
from analysis.presentation.numbers import percent
from analysis.stats.planning import Variance
from annotation.text.words import count


def in_words(inputs: PlanInputs, result: Values) -> tuple[Figures, str]:
    variance, power = result["variance"], percent(result["power"])
    own, rated, test = KINDS[inputs.method](inputs, result)
    costs, pay = cost_in_words(inputs, result["cost"])
    figures = [("Power", power), *own]
    if result["design"] != "between":
        figures.append(("Design", DESIGNS[result["design"]]))
    if warm_up := result["warm_up_tasks"]:
        figures.append(("Warm-up tasks", f"{warm_up}, on further queries that are not rated"))
    figures += [
        ("Ratings per task", f"{result['ratings_per_task']:,}, or {result['ratings']:,} in all"),
        ("Tasks per worker", f"{result['tasks_per_worker']:,}"),
        ("Workers whose ratings count", f"{result['workers']:,}"),
    ]
    where, work = f" in each of {inputs.conditions} conditions", what_workers_do(result)
    if inputs.conditions == 1:
        where, work = "", f"rate {count(result['tasks_per_worker'], 'task')} each"
    spreads, parts = {}, Variance(**variance)
    if inputs.method == "factors" or result["design"] != "between":
        spreads["workers"] = parts.response_at(inputs.difference)
    if inputs.queries and (inputs.method == "factors" or ("model_pairs" in result and where)):
        spreads["queries"] = parts.effect_at(inputs.difference)
    varies = " and ".join(
        f"{_points(inputs, result, math.sqrt(spread))} between {units}"
        for units, spread in spreads.items()
    )
    stand_alone = inputs.method == "factors" and (inputs.queries or 0) < 2
    sources = "workers" if stand_alone else "both workers and queries"
    uncorrected = inputs.conditions == 1 and result.get("model_pairs", 1) > 1
    return figures + costs, (
        f"Each of {rated} will get {count(result['ratings_per_task'], 'rating')}{where}, from "
        f"{result['workers']:,} workers who {work}.{DESIGN_SENTENCES[result['design']]} With "
        f"{alpha_in_words(inputs.alpha, result['tests'])}, a two-sided test that allows for "
        f"{sources} has {power} power to detect {test}. This assumes variances of "
        f"{variance['workers']:.3f} between workers and {variance['residual']:.3f} in what remains "
        f"of a rating, from {variance['source']}."
        + (f" The effect’s standard deviation is taken to be {varies}." if varies else "")
        + (" The win rates’ intervals will be reported uncorrected." if uncorrected else "")
        + f" {pay}"
    )


def _points(inputs: PlanInputs, result: Values, amount: float) -> str:
    is_scale = inputs.method == "worker-groups" and result["variance"]["rate"] is None
    if is_scale or inputs.span:
        return f"{amount:.3g} points on the scale"
    return f"{100 * amount:.3g} percentage points"


def _factors(inputs: PlanInputs, result: Values) -> tuple[Figures, str, str]:
    kind = "all that there can be" if result["is_full"] else "a part of all that there can be"
    crossed = f", on {count(inputs.queries, 'query', 'queries')}" if inputs.queries else ""
    return (
        [
            ("Levels of the factors", inputs.levels),
            ("Vignettes", f"{result['vignettes']:,}{crossed}: {kind}"),
        ],
        f"{result['vignettes']:,} vignettes{crossed and crossed + ','}",
        f"a difference of {_points(inputs, result, inputs.difference)} between a level and its "
        "reference, in the factor for which that is hardest",
    )


def _pairs(inputs: PlanInputs, result: Values) -> tuple[Figures, str, str]:
    size, pairs = _points(inputs, result, inputs.difference), result["model_pairs"]
    rated = f"{result['tasks']:,} pairs of responses to {result['queries']:,} queries"
    test = f"a change of {size} in a win rate between conditions"
    label = "Tasks in a condition"
    if inputs.conditions == 1:
        label, test = "Tasks", f"a win rate that is {size} from 50%"
    return (
        [(label, rated), ("Pairs of models", f"{pairs:,}")],
        rated,
        test + (f", for each of the {pairs:,} pairs of models" if pairs > 1 else ""),
    )


def _worker_groups(inputs: PlanInputs, result: Values) -> tuple[Figures, str, str]:
    groups = " and ".join(f"{each:,}" for each in result["workers_by_group"])
    tasks = result["ratings"] // result["ratings_per_task"] // inputs.conditions
    responses = f"{tasks:,} responses to " if tasks > result["queries"] else ""
    return (
        [
            ("Workers in the two groups", groups),
            ("Queries", f"{result['queries']:,}, rated in each of {inputs.conditions} conditions"),
        ],
        f"{responses}{result['queries']:,} queries",
        f"that the effect of context differs by {_points(inputs, result, inputs.difference)} "
        f"between two groups of {groups} workers",
    )


KINDS = {"factors": _factors, "pairs": _pairs, "worker-groups": _worker_groups}
