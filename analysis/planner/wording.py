"""Put a new plan into words: a headline, its main figures, and a preregistration's paragraph."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from analysis.planner.inputs import DESIGNS, PlanInputs
from analysis.planner.methods import METHODS
from analysis.presentation.numbers import percent
from annotation.studies.spending import bill_cents
from annotation.text.words import count

Values = Mapping[str, Any]
Figures = list[tuple[str, str]]
Words = Callable[[PlanInputs, Values], tuple[Figures, str]]

ASSUMPTIONS = {
    "between": "Each worker sees one condition, so it assumes nothing about how contexts affect "
    "each other.",
    "warm-up": "Everybody first answers the same tasks, which may anchor them, so it assumes that "
    "the effect among warmed-up workers is the one you want.",
    "within": "Each worker sees every condition, so it assumes that seeing several contexts does "
    "not change their answers.",
}
# These say the same for a methods section.
DESIGN_SENTENCES = {
    "between": "",
    "warm-up": " The test adjusts for each worker’s mean on the warm-up, whose answers are not "
    "counted as ratings. Common tasks may anchor people in all conditions alike, so the effect is "
    "one among warmed-up workers.",
    "within": " The design assumes that seeing several contexts does not change a worker’s "
    "answers.",
}


def describe(inputs: PlanInputs, result: Values, words: Words | None = None) -> dict[str, Any]:
    figures, paragraph = (words or WORDING_BY_METHOD.get(inputs.method, _headline_test))(
        inputs, result
    )
    if result.get("pilot_is_simulated"):
        paragraph += " The pilot’s ratings were simulated."
    powers = METHODS[inputs.method].question.powers
    if result.get("equivalence"):
        powers = "the test that the mean difference over all queries is within the margin"
    return {
        "headline": _headline(inputs, result),
        "figures": figures,
        "paragraph": paragraph,
        "powers": powers,
    }


def shortfalls(inputs: PlanInputs, result: Values) -> list[str]:
    """Say where the analysis's own tests of a query need more ratings than the plan gives."""
    notes = []
    for key, name in (("kruskal", "The Kruskal-Wallis test"), ("fisher", "Fisher’s test")):
        needed = result.get(f"{key}_ratings_per_task", 0)
        if needed > result["ratings_per_task"]:
            notes.append(
                f"{name}, which the analysis runs, has {percent(result[f'{key}_power'])} power "
                f"here. It reaches {exact_percent(inputs.power)} at {needed:,} ratings per task."
            )
    return notes


def _headline(inputs: PlanInputs, result: Values) -> str:
    if METHODS[inputs.method].prices_labels:
        kind = "A pilot with " if inputs.method == "pilot" else ""
        ratings = count(result["ratings_per_task"], "rating")
        price = (
            f" for {money(inputs, result['cost']['total'])}" if inputs.hourly_pay else ", unpaid"
        )
        return f"{kind}{ratings} per task{price}"
    if "cost" in result:
        return f"{percent(result['power'])} power for {money(inputs, result['cost']['total'])}"
    if inputs.method == "study":
        return f"{percent(result['power'])} power"
    if inputs.method == "study-difference":
        noun = "margin" if result["equivalence"] else "difference"
        return f"A {noun} of {_in_points(result, result['difference'])}"
    if inputs.method == "counts":
        counts = [row["ratings_per_task"] for row in result["counts"]]
        return f"{min(counts)} to {max(counts)} ratings per task"
    return f"{count(result['ratings_per_task'], 'rating')} per task"


def money(inputs: PlanInputs, amount: float) -> str:
    return f"{inputs.currency}{amount:,.2f}"


def exact_percent(share: float) -> str:
    """Write a share without rounding, since a preregistration must give what was planned for."""
    return f"{100 * share:g}%"


def _in_points(result: Values, amount: float) -> str:
    if result["variance"]["rate"] is None:
        return f"{amount:.3g} points on the scale"
    return f"{100 * amount:.3g} percentage points"


def alpha_in_words(alpha: float, tests: int, noun: str = "test") -> str:
    shared = f", shared by Bonferroni’s rule among {count(tests, noun)}" if tests > 1 else ""
    return f"an alpha of {alpha:g}{shared}"


def _headline_test(inputs: PlanInputs, result: Values) -> tuple[Figures, str]:
    variance, queries, groups = result["variance"], result["queries"], result["groups"]
    span = f"{percent(result['power_low'])} to {percent(result['power_high'])}"
    grouped = f" in {groups:,} groups" if groups else ""
    power = percent(result["power"])
    figures = [("Power", f"{power} ({span}, given how well the variance is known)")]
    # This figure shows how much a simple calculator overpromises, so it is left out if it does not.
    if result["naive_power"] >= result["power"]:
        figures.append(("Power if workers were ignored", percent(result["naive_power"])))
    if result["design"] != "between":
        figures.append(("Design", DESIGNS[result["design"]]))
    if warm_up := result["warm_up_tasks"]:
        figures.append(("Warm-up tasks", f"{warm_up}, on further queries that are not rated"))
    figures += [
        ("Queries", f"{queries:,}{grouped}, rated in each of {result['conditions']} conditions"),
        ("Ratings per task", f"{result['ratings_per_task']:,}, or {result['ratings']:,} in all"),
        ("Tasks per worker", f"{result['tasks_per_worker']:,}"),
        ("Workers whose ratings count", f"{result['workers']:,}"),
    ]
    clusters = "groups of queries" if groups else "queries"
    rated = f"{result['tasks']:,} responses to " if result["tasks"] > queries else ""
    level = alpha_in_words(inputs.alpha, result["tests"], "planned comparison")
    size = _in_points(result, result["difference"])
    test, aim = "a two-sided test", f"detect a difference of {size}"
    if result["equivalence"]:
        test, aim = (
            "two one-sided tests",
            f"show equivalence within {size} if the true difference is 0",
        )
    paragraph = (
        f"Each of {rated}{queries:,} queries{grouped} will get "
        f"{count(result['ratings_per_task'], 'rating')} "
        f"in each of {result['conditions']} conditions, from {result['workers']:,} workers who "
        f"{what_workers_do(result)}. "
        f"Conditions will be compared on the mean difference over queries, by {test} "
        f"whose standard error allows for both workers and {clusters}."
        f"{DESIGN_SENTENCES[result['design']]} With {level}, each "
        f"comparison has {power} power ({span} across the uncertainty in the variances) to "
        f"{aim}. This assumes variances of "
        f"{variance['workers']:.3f} between workers and {variance['residual']:.3f} in what remains "
        f"of a rating, from {variance['source']}."
    )
    if "workers" in variance["borrowed"]:
        paragraph += " That source could not give the workers’ share, which is assumed."
    spreads = [("queries", "effect", result["effect_variance"])]
    if groups:
        spreads.append(("groups", "group_effect", result["group_variance"]))
    if result["response_variance"] is not None:
        spreads.append(("workers", "response", result["response_variance"]))
    for units, part, spread in spreads:
        points, basis = _in_points(result, math.sqrt(spread)), _basis(result, part, spread)
        figures.append((f"How the effect varies between {units}", f"By {points} (SD), {basis}"))
        paragraph += f" The effect’s standard deviation between {units} is {points}, {basis}."
    if "cost" in result:
        cost_figures, sentence = cost_in_words(inputs, result["cost"])
        return figures + cost_figures, f"{paragraph} {sentence}"
    return figures, paragraph


def what_workers_do(result: Values) -> str:
    batch = count(result["tasks_per_worker"], "task")
    if result["design"] == "within":
        return f"each rate {batch}, shared equally among the conditions and in a random order"
    first = ""
    if warm_up := result["warm_up_tasks"]:
        first = f"all answer the same {count(warm_up, 'warm-up task')}, and then "
    return f"{first}are randomised to one condition and rate {batch} each"


def cost_in_words(inputs: PlanInputs, cost: Values) -> tuple[Figures, str]:
    each = f"{money(inputs, cost['pay_per_worker'])} for {cost['minutes_per_worker']:.3g} minutes"
    parts = [part for part in ("pay", "fee", "tax", "screening") if part in cost]
    bill = " + ".join(f"{money(inputs, cost[part])} {part}" for part in parts)
    figures = [("Workers to recruit", f"{cost['recruits']:,}, each paid {each}"), ("Cost", bill)]
    pay = inputs.planned_pay(cost["pay_per_worker"])
    if pay.cap:
        cents = bill_cents(pay.cap, pay.reward_cents or 0, inputs.charges) + inputs.screen_out_bill
        most = money(inputs, cents / 100)
        figures.append(("The most that it can spend", f"{most}, at its cap of {pay.cap:,}"))
    return figures, (
        f"Allowing for {exact_percent(inputs.attrition)} attrition, {cost['recruits']:,} "
        f"workers will be recruited, and each paid {each}."
    )


def _basis(result: Values, part: str, used: float) -> str:
    """Say where the value that the plan used for a part of the effect's variance came from."""
    variance, size = result["variance"], "margin" if result["equivalence"] else "difference"
    if used == variance[part]:
        return "as measured"
    if part not in variance["borrowed"] and used in (variance[f"{part}_range"] or ()):
        return "assumed to be the most that the pilot allows"
    if part == "effect":
        return f"assumed to be a third of the {size}"
    if part == "response":
        return f"assumed to be {exact_percent(variance['relative_response'])} of the {size}"
    return "assuming that a sixth of its variance lies between groups"


def _per_query(inputs: PlanInputs, result: Values, power: str, effect: str) -> str:
    return (
        f"Each query will get {count(result['ratings_per_task'], 'rating')} in each condition, "
        f"all from different workers. With {alpha_in_words(inputs.alpha, inputs.tests)}, a "
        f"Kruskal-Wallis test on a single query then has {power} power to detect {effect}."
    )


def _proportions(inputs: PlanInputs, result: Values) -> tuple[Figures, str]:
    by_ranks, by_fisher = percent(result["kruskal_power"]), percent(result["fisher_power"])
    figures = [
        ("By the formula", f"{result['formula_n']:.2f}, rounded up"),
        ("Exact power of the z-test", percent(result["power"])),
        ("Exact power of the Kruskal-Wallis test", by_ranks),
        ("Exact power of Fisher’s test", by_fisher),
    ]
    effect = f"rates of {inputs.p1:g} against {inputs.p2:g} in a study of two conditions"
    paragraph = _per_query(inputs, result, by_ranks, effect)
    return figures, f"{paragraph} Fisher’s exact test of that pair of conditions has {by_fisher}."


def _anova(inputs: PlanInputs, result: Values) -> tuple[Figures, str]:
    effect = f"Cohen’s f = {inputs.effect_size:g} across {inputs.conditions} conditions"
    by_ranks = f"about {result['kruskal_power']:.0%}"
    figures = [
        ("Power of the ANOVA", percent(result["power"])),
        ("Power of the Kruskal-Wallis test", by_ranks),
    ]
    paragraph = _per_query(inputs, result, by_ranks, f"an effect of {effect}")
    return figures, f"{paragraph} A one-way ANOVA would have {percent(result['power'])}."


def _kruskal(inputs: PlanInputs, result: Values) -> tuple[Figures, str]:
    span = f"{percent(result['power_low'])} to {percent(result['power_high'])}"
    how = f"{result['trials']:,} simulated queries, seed {result['seed']}"
    effect = f"rates of {inputs.rates} ({how})"
    figures = [("Simulated power", f"{percent(result['power'])} ({span}; {how})")]
    return figures, _per_query(inputs, result, percent(result["power"]), effect)


def _counts(inputs: PlanInputs, result: Values) -> tuple[Figures, str]:
    total, unresolved = len(result["counts"]), len(result["unresolved"])
    flat = f"{result['flat_ratings_per_task']} per task, or {result['flat_ratings']:,} ratings"
    expected, same = result["expected_findings"], result["flat_for_same_findings"]
    findings = f"{expected:.0f}; a flat {same} per task finds as many"
    figures = [
        ("Ratings in all", f"{result['ratings']:,}"),
        ("A flat count with the same promise", flat),
        ("Saving", percent(result["saving"])),
        ("Queries that reach the power", f"{total - unresolved:,} of {total:,}"),
        ("Significant queries expected", f"{findings}, but promises no query its power"),
    ]
    paragraph = (
        f"Each query will get its own number of ratings, the same in all its conditions and from "
        f"{inputs.floor} to {inputs.cap}: the fewest that give a Kruskal-Wallis test "
        f"{exact_percent(inputs.power)} power with {alpha_in_words(inputs.alpha, inputs.tests)}, "
        f"given its rates in the pilot “{inputs.pilot}” shrunk by empirical Bayes. No count within "
        f"the cap does so for {unresolved:,} of the {total:,} queries, which get "
        f"{inputs.floor}. The pilot’s ratings will not enter the tests."
    )
    return figures, paragraph


def _interval(inputs: PlanInputs, result: Values) -> tuple[Figures, str]:
    width = f"{100 * result['width']:.1f} percentage points"
    return [("Width of the 95% interval", width)], (
        f"Each task will get {count(result['ratings_per_task'], 'rating')}, so that the 95% "
        f"Wilson interval around a rate of {inputs.expected_rate:g} is {width} wide."
    )


def _pooled(inputs: PlanInputs, result: Values) -> tuple[Figures, str]:
    width = f"{100 * result['width']:.1f} percentage points"
    return [("Width of a typical 95% interval", width)], (
        f"Each task will get {count(result['ratings_per_task'], 'rating')}. Its label will be its "
        "pooled rate, an estimate from random effects for tasks and workers, whose 95% interval "
        f"is then about {width} wide for a typical task. This assumes that tasks and workers "
        f"differ as much as in {result['variance']['source']}."
    )


def _majority(inputs: PlanInputs, result: Values) -> tuple[Figures, str]:
    figures = [("Chance of a right majority", percent(result["chance"]))]
    paragraph = (
        f"Each task will get {count(result['ratings_per_task'], 'rating')}. Where a share of "
        f"{inputs.agreement:g} of all workers would give one of two answers, the majority of "
        f"that many agrees with most workers with a chance of {percent(result['chance'])}."
    )
    if threshold := inputs.stop_when_settled:
        when = f"once its majority is {exact_percent(threshold)} sure to stand"
        figures.append(("A task stops early", when))
        paragraph += (
            " A task will stop early once the chance that a full panel would give the same "
            f"majority reaches {threshold:g}. Its rate is then biased, and tests between "
            "conditions are exploratory."
        )
    return figures, paragraph


WORDING_BY_METHOD: dict[str, Words] = {
    "proportions": _proportions,
    "anova": _anova,
    "kruskal": _kruskal,
    "counts": _counts,
    "interval": _interval,
    "pooled": _pooled,
    "majority": _majority,
}
