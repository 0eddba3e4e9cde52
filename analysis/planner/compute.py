"""Run one of the planner's methods. This loads SciPy, so it is imported where it is needed."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, fields
from statistics import median
from typing import Any

from analysis.planner.advice import OutOfReachError
from analysis.planner.fitting import Layout, check_answers, headline_arguments
from analysis.planner.from_study import (
    inputs_from,
    plannable_tasks,
    require_suitable,
    settled_by,
    with_screen_outs,
)
from analysis.planner.inputs import PlanInputs
from analysis.planner.labelling import labelling_in_words, plan_labelling
from analysis.planner.methods import METHODS
from analysis.planner.side_by_side import compare_designs
from analysis.planner.sizing.plans import size_study
from analysis.planner.sizing.wording import in_words
from analysis.planner.stored import PlanResult
from analysis.planner.variances import variance_for
from analysis.planner.wording import describe, money, shortfalls
from analysis.results.frames import counted_ratings
from analysis.stats import StatsError, planning
from analysis.stats.planning.checks import TooSmallError
from analysis.stats.planning.dealing import WARM_UP, read_dealing
from analysis.stats.planning.designs import left_after_warm_up
from annotation.errors import CasebenchError
from annotation.jobs.runner import Report
from annotation.models import Study
from annotation.models.settings import MIN_SETTLED_THRESHOLD
from annotation.records.blinding import is_blinded

PLANNERS: dict[str, Callable[..., Any]] = {
    "study": planning.plan_study,
    "study-ratings": planning.plan_study_ratings,
    "study-difference": planning.plan_study_difference,
    "proportions": planning.plan_proportions,
    "anova": planning.plan_anova,
    "kruskal": planning.plan_kruskal,
    "interval": planning.plan_interval,
    "pooled": planning.plan_pooled_interval,
    "majority": planning.plan_majority,
    "budget": planning.plan_within_budget,
    "cheapest": planning.plan_cheapest,
}
# The statistics know these inputs by another name.
ARGUMENT_NAMES = {"expected_rate": "rate", "agreement": "rate"}
NOT_ARGUMENTS = (
    "pilot",
    "preset",
    "comparisons",
    "currency",
    "response_spread",
    "stop_when_settled",
)


def complete_inputs(
    method: str, given: Mapping[str, Any], study: Study | None = None
) -> dict[str, Any]:
    """Return the method's inputs. Those not given come from the study, or take their defaults."""
    known = {}
    if study:
        require_suitable(method, study)
        known = inputs_from(study, method)
        for name, value in settled_by(study, method).items():
            if given.get(name, value) != value:
                raise CasebenchError(
                    f"Leave out `{name}`: this plan takes it from the tasks of “{study.slug}”."
                )
    return PlanInputs.read(method, {**known, **given}).as_json()


def compute_plan(
    method: str,
    given: Mapping[str, Any],
    pilot: Study | None,
    study: Study | None = None,
    *,
    label_for: Callable[[str], str] = str,
) -> dict[str, Any]:
    """Return the result with its wording. The caller has checked that its user may see the pilot.

    A plan that is made for a `study` takes the groups of its queries from there. `label_for`
    gives the name by which the caller's user knows an input, for errors.
    """
    inputs = with_screen_outs(PlanInputs.read(method, given), study)
    if study:
        require_suitable(method, study)
    if inputs.takes("hourly_pay") and inputs.hourly_pay == 0 and not METHODS[method].prices_labels:
        raise CasebenchError(
            "This plan is chosen by its cost, so it needs a pay above 0. For unpaid workers, give "
            "any pay here, and say under Recruiting that they are not paid."
        )
    if pilot:
        _check_pilot(pilot)
    try:
        result = _compute(inputs.after_screening(), pilot, study)
    except StatsError as error:
        kind = OutOfReachError if isinstance(error, TooSmallError) else CasebenchError
        raise kind(_with_labels(str(error), inputs, label_for)) from None
    if screening := inputs.screen_out_bill / 100:
        result["cost"] |= {
            "screening": screening,
            "total": round(result["cost"]["total"] + screening, 2),
        }
        for row in [*result.get("designs", []), *result.get("tradeoffs", [])]:
            row["cost"] = round(row["cost"] + screening, 2)
    for row in result.get("unavailable", []):
        row["problem"] = _with_labels(row["problem"], inputs, label_for)
    if pilot:
        result["pilot_version"] = pilot.data_version
        if pilot.participations.filter(is_simulated=True).exists():
            result["pilot_is_simulated"] = True
    result["notes"] = list(dict.fromkeys(_notes(inputs, result, pilot, study)))
    # It goes through JSON so that a new result and a stored one are alike.
    own_words = labelling_in_words if METHODS[method].prices_labels else None
    words = describe(inputs, result, in_words if inputs.has_own_test else own_words)
    return dict(json.loads(json.dumps(result | words, allow_nan=False)))


def simulate_plan(
    inputs: PlanInputs, result: PlanResult, *, trials: int, report: Report
) -> dict[str, Any]:
    """Confirm a plan for the headline test by running that test on simulated studies."""

    def progress(done: int, total: int) -> None:
        if done % max(total // 50, 1) == 0:
            report(done / total, "Running the real test on simulated studies")

    try:
        simulation = planning.simulate_study_power(
            **headline_arguments(inputs, result),
            queries=result.queries,
            groups=planning.Groups(**result.grouping) if result.grouping else None,
            trials=trials,
            progress=progress,
        )
    except StatsError as error:
        raise CasebenchError(str(error)) from None
    return asdict(simulation)


def _notes(
    inputs: PlanInputs, result: Mapping[str, Any], pilot: Study | None, study: Study | None
) -> Iterator[str]:
    """Yield the cautions that go with a result, with the gravest first."""
    if study and (inputs.sizes_headline_test or inputs.method == "worker-groups"):
        try:
            check_answers(result["variance"], study)
        except CasebenchError as error:
            yield str(error)
    wanted = min(0.8, inputs.power) if inputs.takes("power") else 0.8
    if (inputs.sizes_headline_test or inputs.has_own_test) and result["power"] < wanted:
        missed = "equivalence" if inputs.equivalence else "a real effect"
        yield f"This is under the usual 80% power: {missed} may well be missed."
    if pilot and pilot.stop_when_settled:
        yield "The pilot stopped tasks early, which biases what it says about rates."
    if result.get("pilot_is_simulated"):
        yield "The pilot’s ratings are simulated, so this plan says nothing about people."
    yield from result.get("notes", [])
    if inputs.screen_out_bill:
        most = money(inputs, inputs.screen_out_bill / 100)
        yield f"The cost includes {most}, the most that paying screened-out workers can take."
    yield from result.get("variance", {}).get("notes", [])
    if pilot and "cost" in result:
        timed = pilot.participations.filter(is_simulated=False, median_seconds__gt=0)
        if seconds := [each for each in timed.values_list("median_seconds", flat=True) if each]:
            minutes = median(seconds) / 60
            yield f"The pilot’s workers took a median of {minutes:.2f} minutes for a task."
    yield from shortfalls(inputs, result)
    if inputs.takes("tests") and inputs.tests == 1:
        yield (
            "This is the power for one query chosen in advance. The analysis corrects over all "
            "queries: for its power, give their number as the tests."
        )


def _with_labels(error: str, inputs: PlanInputs, label_for: Callable[[str], str]) -> str:
    """Replace the names of arguments in an error from the statistics with the user's labels.

    A name is either the subject of the error, or has an underscore.
    """
    labels = {ARGUMENT_NAMES.get(name, name): label_for(name) for name in inputs.as_json()}
    if "max_queries" in labels:
        labels["queries"] = labels["max_queries"]
    return re.sub(r"^\w+(?= must | is )|\w+_\w+", lambda name: labels.get(name[0], name[0]), error)


def _check_pilot(pilot: Study) -> None:
    # A pilot's rates and variances give its effect away, and a plan is no reason to unblind it.
    if is_blinded(pilot):
        raise CasebenchError(
            f"“{pilot.slug}” is still collecting, so its results are hidden and it cannot be a "
            "pilot. Wait until it is full, close it, or unblind it under Results."
        )
    if not pilot.has_outcome:
        raise CasebenchError(
            f"“{pilot.slug}” cannot be a pilot until it says what its answers mean. In its "
            "settings, name the positive answer or make the answers a graded scale."
        )


def _compute(inputs: PlanInputs, pilot: Study | None, study: Study | None) -> dict[str, Any]:
    if inputs.has_own_test:
        return size_study(inputs, variance_for(inputs, pilot, study), study)
    if METHODS[inputs.method].prices_labels:
        return plan_labelling(inputs, study)
    arguments = {
        ARGUMENT_NAMES.get(name, name): value
        for name, value in inputs.as_json().items()
        if name not in NOT_ARGUMENTS
    }
    threshold = inputs.stop_when_settled
    if threshold is not None and not MIN_SETTLED_THRESHOLD <= threshold <= 1:
        raise CasebenchError(
            f"To stop tasks early, give a chance from {MIN_SETTLED_THRESHOLD} to 1, such as 0.99."
        )
    if inputs.method == "counts":
        return _counts(pilot, arguments)
    # These are stored with the result, so that the plan can be checked later.
    assumed: dict[str, Any] = {}
    if inputs.takes("rates"):
        arguments["rates"] = assumed["rates"] = _parse_rates(inputs.rates)
    if inputs.takes("preset"):
        arguments["variance"] = variance = variance_for(inputs, pilot, study)
        assumed["variance"] = asdict(variance)
    if not inputs.sizes_headline_test:
        return asdict(PLANNERS[inputs.method](**arguments)) | assumed
    tests = inputs.comparisons_made
    arguments |= {"tests": tests, "groups": _groups(inputs, study)}
    assumed["tests"] = tests
    if inputs.takes("hourly_pay"):
        names = [field.name for field in fields(planning.Prices) if field.name in arguments]
        arguments["prices"] = planning.Prices(**{name: arguments.pop(name) for name in names})
    if inputs.method != "designs":
        return _headline_plan(inputs.method, arguments, study) | assumed
    method, unused = ("cheapest", "budget") if inputs.budget is None else ("budget", "power")
    del arguments[unused]
    # A length that is no length is an error, and not a design that happens to be impossible.
    read_dealing(WARM_UP, inputs.warm_up_tasks, inputs.conditions)

    def plan_for(design: str) -> dict[str, Any]:
        length = inputs.warm_up_tasks if design == WARM_UP else None
        return _headline_plan(
            method, arguments | {"design": design, "warm_up_tasks": length}, study
        )

    return compare_designs(inputs, plan_for) | assumed


def _headline_plan(method: str, given: Mapping[str, Any], study: Study | None) -> dict[str, Any]:
    """Plan one design. A warm-up's queries are those that the study has chosen, or its own."""
    arguments, groups, notes = dict(given), given["groups"], []
    has_warm_up, is_search = given["design"] == WARM_UP, "max_queries" in given
    chosen = study.queries.filter(is_warm_up=True).count() if study and has_warm_up else 0
    if study and has_warm_up and given["warm_up_tasks"] is None:
        arguments["warm_up_tasks"] = chosen or (None if is_search else study.warm_up_tasks)
    if is_search:
        arguments["has_warm_up_queries"] = bool(chosen)
    if study and has_warm_up and (chosen or not is_search) and (own := len(Layout(study).group)):
        if chosen:
            layout = Layout(study, plannable_tasks(study, WARM_UP))
            if not layout.group:
                raise StatsError("The warm-up’s queries leave none to be rated. Choose fewer.")
            left, groups = len(layout.group), layout.groups(layout.most_tasks)
        else:
            length = read_dealing(WARM_UP, arguments["warm_up_tasks"], given["conditions"]).warm_up
            left, groups = left_after_warm_up(own, groups, length)
        arguments["groups"], name = groups, "max_queries" if is_search else "queries"
        if left < given[name] <= own:
            arguments[name] = left
            notes.append(f"The warm-up leaves {left:,} of the study’s {own:,} queries to be rated.")
    result = (
        _plan_with_cost(arguments) if method == "cost" else asdict(PLANNERS[method](**arguments))
    )
    if is_search and has_warm_up and not chosen:
        _, groups = left_after_warm_up(given["max_queries"], groups, result["warm_up_tasks"])
    grouping = None if groups.are_single_tasks else asdict(groups)
    return result | {"grouping": grouping, "notes": [*notes, *result["notes"]]}


def _groups(inputs: PlanInputs, study: Study | None) -> planning.Groups:
    queries = inputs.queries if inputs.takes("queries") else inputs.max_queries
    layout = Layout(study) if study else None
    if layout and len(layout.group) == 1:
        raise TooSmallError("The test needs two queries or more.")
    if layout is None or not layout.group:
        return planning.groups_among(inputs.groups, queries)
    if inputs.groups is not None:
        raise CasebenchError(
            f"Leave out the groups: a plan for “{layout.study.slug}” takes them from its queries."
        )
    return planning.groups_among(layout.groups(layout.most_tasks), queries)


def _parse_rates(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise CasebenchError("Write the rates as numbers from 0 to 1, such as 0.5, 0.75.") from None


def _plan_with_cost(arguments: dict[str, Any]) -> dict[str, Any]:
    prices = arguments.pop("prices")
    plan = planning.plan_study(**arguments)
    names = "queries ratings_per_task tasks_per_worker groups conditions design warm_up_tasks"
    cost = planning.design_cost(prices=prices, **{name: arguments[name] for name in names.split()})
    return asdict(plan) | {"cost": asdict(cost), "notes": [*cost.notes, *plan.notes]}


def _counts(pilot: Study | None, arguments: dict[str, Any]) -> dict[str, Any]:
    if pilot is None:
        raise CasebenchError("Choose a pilot: each query’s count comes from its ratings there.")
    ratings = counted_ratings(pilot)
    ratings["value"] = ratings["answer"].isin(pilot.positive_values).astype(float)
    result = asdict(planning.plan_counts(ratings, **arguments))
    texts = dict(pilot.queries.values_list("key", "text"))
    counts = [row | {"text": texts[row["query"]][:200]} for row in result["counts"]]
    return result | {"counts": counts, "ratings_per_task": result["flat_ratings_per_task"]}
