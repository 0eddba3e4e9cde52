"""Results by groups of workers: who they were, what each group answered, and whether they differ.

No figure is stored for a group that is small, or that could be worked out from the others.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

import pandas as pd

from analysis import stats
from analysis.models.results import MOST_CONDITIONS_IN_FULL, SMALLEST_GROUP, Row
from analysis.report.subgroups import questions_asked
from analysis.results.comparisons import as_rows
from analysis.results.frames import paired_by_response
from analysis.results.headline import Rules
from analysis.results.task_columns import by_match, factor_options, mixes_models, with_levels
from analysis.stats.factors import FactorModel
from annotation.models import Participation, Study
from annotation.recruiters.submissions import demographics_of

# The name of the column that holds the groups. No factor can have it, since it has a line break.
GROUP = "group of\nworkers"
TOO_MANY_CONDITIONS = (
    f"With more than {MOST_CONDITIONS_IN_FULL} conditions, strictness is tested only for the "
    "groups of workers that the study’s settings name."
)


class Attribute(NamedTuple):
    key: str
    question: str
    # Each worker's answer, by the participation's id.
    answers: dict[int, str]


def findings(rules: Rules, ratings: pd.DataFrame) -> Row:
    """Return the groups' part of `Findings`."""
    study, attributes = rules.study, attributes_of(rules.study)
    breakdowns: list[Row] = []
    tests: list[Row] = []
    for each in attributes:
        own = ratings.assign(**{GROUP: ratings["worker"].map(each.answers).astype(object)})
        about: Row = {"key": each.key, "question": each.question}
        if not mixes_models(ratings):
            breakdowns.append(about | _break_down(rules, own))
        is_planned = each.key in study.planned_groups and not rules.is_secondary
        if len(own):
            found = _tests(rules, own, is_planned=is_planned)
            tests += [about | {"planned": is_planned} | test for test in found]
    for is_planned in (True, False):
        family = [test for test in tests if test["planned"] == is_planned]
        adjusted = stats.adjust_p_values([test["p_value"] for test in family], "holm")
        for test, p_value in zip(family, adjusted, strict=True):
            test["p_holm"] = p_value
    participants = _participants(study, attributes, set(ratings["worker"].dropna()))
    return {"breakdowns": breakdowns, "group_tests": tests, "participants": participants}


def attributes_of(study: Study) -> list[Attribute]:
    """Gather the screener, links, imports, the questionnaire and the recruiter's demographics."""
    answers: dict[str, dict[int, str]] = defaultdict(dict, {k: {} for k in study.planned_groups})
    demographics = demographics_of(study)
    ages = ["prolific_age", "age"] if study.origin == Study.Origin.IMPORTED else ["prolific_age"]
    rows = study.participations.values_list("pk", "attributes", "questionnaire")
    for pk, attributes, questionnaire in rows:
        facts = demographics.get(pk, {}) | attributes
        # By single years, every group would be too small to show.
        for key in ages:
            if facts.get(key, "").isdecimal() and (decade := int(facts[key]) // 10 * 10):
                facts[key] = f"{decade} to {decade + 9}"
        # What was known before the draw comes first, since no condition can have changed it.
        for key, answer in ((questionnaire or {}) | facts).items():
            answers[key][pk] = answer
    wording = {key: question.text for key, question in questions_asked(study).items()}
    wording |= {question["name"]: question["question"] for question in study.screener}
    return [
        Attribute(key, wording.get(key, key.replace("_", " ").capitalize()), answers[key])
        for key in sorted(answers)
    ]


def _break_down(rules: Rules, ratings: pd.DataFrame) -> Row:
    found = stats.break_down(
        paired_by_response(ratings),
        by=GROUP,
        pairs=list(filter(rules.is_explored, rules.planned)),
        min_workers=SMALLEST_GROUP,
        **rules.circumstances,
    )
    return {
        "means": as_rows(found.means, "answer"),
        "comparisons": as_rows(found.comparisons, "answer"),
        "hidden": found.hidden,
        "reason": found.reason,
    }


def _tests(rules: Rules, ratings: pd.DataFrame, *, is_planned: bool) -> Iterator[Row]:
    def compare(own: pd.DataFrame, condition: str | None, baseline: str | None) -> Row:
        found = stats.compare_worker_groups(
            own,
            by=GROUP,
            condition=condition,
            baseline=baseline,
            min_workers=SMALLEST_GROUP,
            **rules.circumstances,
        )
        if condition is None:
            test = _test("strictness", found.strictness_p_value, found.strictness_reason)
        else:
            test = _test("effect", found.p_value, found.reason, condition=condition)
        groups = [asdict(each) for each in found.groups]
        return test | {"baseline": baseline, "groups": groups, "notes": list(found.notes)}

    if rules.study.factors and not mixes_models(ratings):
        yield from _factor_tests(rules, ratings)
    pairs = [pair for pair in rules.planned_pairs if is_planned or rules.is_explored(pair)]
    for match, own in by_match(paired_by_response(ratings)):
        for condition, baseline in pairs:
            yield match | compare(own, condition, baseline)
        if is_planned or not rules.has_many_conditions:
            yield match | compare(own, None, None)
        else:
            # Its regression has a column for each group in each condition.
            yield match | _test("strictness", None, TOO_MANY_CONDITIONS)


def _factor_tests(rules: Rules, ratings: pd.DataFrame) -> list[Row]:
    """Test whether each factor's effect differs between groups, as its interaction with them."""
    sizes = ratings.groupby(GROUP)["worker"].nunique()
    large = sizes.index[(sizes >= SMALLEST_GROUP) & (sizes.index != "")]
    if len(large) < 2:
        return []
    own, options = ratings[ratings[GROUP].isin(large)], factor_options(rules.study)
    frame = with_levels(rules.study, own).assign(**{GROUP: own[GROUP]})
    names = [each["name"] for each in rules.study.factors]
    options["factors"].append(GROUP)
    options["interactions"] = [*options["interactions"], *((name, GROUP) for name in names)]
    try:
        model = FactorModel(frame, **options, **rules.circumstances)
    except stats.StatsError:
        # Its message could name a group that is not to be shown.
        reason = "The groups are too many, or did not all meet every level."
        return [_test("factor", None, reason, factor=name) for name in names]
    tests = [each.test() for each in list(model.contrasts.values())[-len(names) :]]
    return [
        _test("factor", test.p_value, test.reason, factor=name)
        for name, test in zip(names, tests, strict=True)
    ]


def _test(kind: str, p_value: float | None, reason: str | None, **about: str) -> Row:
    unused: Row = {"condition": None, "baseline": None, "factor": None, "groups": [], "notes": []}
    return {"kind": kind, "p_value": p_value, "reason": reason} | unused | about


def _participants(study: Study, attributes: list[Attribute], workers: set[int]) -> Row | None:
    turned_away = study.participations.filter(state=Participation.State.SCREENED_OUT)
    was_full = Counter(turned_away.values_list("found_full", flat=True))
    if not ((attributes and workers) or was_full):
        return None
    return {
        "workers": len(workers),
        "turned_away": {"screened_out": was_full[False], "group_full": was_full[True]},
        "attributes": [_sizes(each, workers) for each in attributes if workers],
    }


def _sizes(attribute: Attribute, workers: set[int]) -> Row:
    sizes = Counter(answer for pk in workers if (answer := attribute.answers.get(pk)))
    shown = {answer: size for answer, size in sorted(sizes.items()) if size >= SMALLEST_GROUP}
    if shown and 0 < len(workers) - sum(shown.values()) < SMALLEST_GROUP:
        # Otherwise the rest would be a small group with a row of its own.
        del shown[min(shown, key=lambda answer: shown[answer])]
    return {
        "key": attribute.key,
        "question": attribute.question,
        # This is a list because PostgreSQL would reorder the keys of an object.
        "groups": [{"answer": answer, "workers": size} for answer, size in shown.items()],
        "other": len(workers) - sum(shown.values()),
    }
