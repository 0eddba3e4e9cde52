"""The finding of a vignette study: which factors matter, and by how much."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from django.utils.text import capfirst

from analysis.models.results import Analysis, Row
from analysis.presentation import numbers
from analysis.presentation.cards import Card
from analysis.presentation.effects import effects_chart
from analysis.presentation.figures import GroupedChart
from analysis.presentation.tables import TextTable
from analysis.report import wording
from annotation.models import Study
from annotation.text.words import count

TITLE = "Which factors matter?"
FOLD_AFTER = 12
TEST_COLUMNS = ["Span, points", "F", "df", "p", "p after Holm"]


def cards(analysis: Analysis) -> Iterator[Card]:
    if not (found := analysis.findings.factor_analysis):
        return
    if found["reason"]:
        yield Card(name="factors", title=TITLE, lead=[f"Undefined. {found['reason']}"])
        return
    effects, warnings = analysis.findings.factors, list(found["notes"])
    if _interactions(found) and not analysis.setup.protocol_version:
        warnings.append(
            "No protocol named these interactions. If they were chosen after the results were "
            "seen, their tests confirm nothing."
        )
    chart = _chart(analysis, {"": effects})
    remarks = [
        "Each effect is a level less its reference, with the other factors held equal. The "
        "intervals are not corrected for their number, so one can exclude 0 although its factor "
        "is not significant."
    ]
    if len(chart.groups) < len(found["tests"]):
        remarks.append(f"The figure has room for {count(len(chart.groups), 'factor')}.")
    yield Card(
        name="factors",
        title=TITLE,
        answer=_overall(analysis, found),
        lead=list(sentences(analysis, found)),
        chart=chart,
        table=_effects_table(analysis, effects),
        folded=True,
        remarks=remarks,
        warnings=warnings,
    )
    yield Card(
        name="factor-tests",
        title="The test of each factor",
        table=_tests_table(analysis, found["tests"]),
        remarks=[
            "Each F test asks whether a factor’s levels are all alike. The span is its highest "
            "level less its lowest. “Matters most” goes by that estimate: the order of the "
            f"factors is not tested. Holm’s correction covers {_family(analysis, found)}."
        ],
    )
    yield _means(analysis, found["means"])
    if later := (analysis.findings.follow_up or {}).get("factor_analysis"):
        yield _follow_up(analysis, later)


def _overall(analysis: Analysis, found: Row) -> str:
    tested = [test for test in found["tests"] if test["p_value"] is not None]
    if not tested:
        return "No factor can be tested."
    tested.sort(key=lambda test: (test["is_interaction"], -test["spread"]))
    if shown := [_name(test) for test in tested if _is_shown(analysis, found, test)]:
        return f"The answers depend on {wording.listed(shown)}."
    which = "" if len(tested) == len(found["tests"]) else " that can be tested"
    return f"The ratings show no clear effect of any factor{which}."


def sentences(analysis: Analysis, found: Row) -> Iterator[str]:
    """Say what the tests found, and no more than they found."""
    tested = [test for test in found["tests"] if test["p_value"] is not None]
    tested.sort(key=lambda test: -test["spread"])
    main = [test for test in tested if not test["is_interaction"]]
    shown = [test for test in main if _is_shown(analysis, found, test)]
    if shown:
        yield _largest(analysis, found, shown[0], rivals=main)
    if others := [f"{test['factor']} ({_p(test)})" for test in shown[1:]]:
        yield f"{capfirst(wording.listed(others))} also matter{'s' if len(others) == 1 else ''}."
    for test in tested:
        if not _is_significant(analysis, test):
            continue
        if not _is_shown(analysis, found, test):
            yield (
                f"{capfirst(test['factor'])} is not a finding. Workers were reviewed after results "
                f"could be seen, and it is significant ({_p(test)}) only without the ratings that "
                "do not count."
            )
        elif test["is_interaction"]:
            first, _, second = test["factor"].partition(" × ")
            yield f"The effect of {first} depends on {second} ({_p(test)})."
    unclear = [t for t in found["tests"] if t in tested and not _is_significant(analysis, t)]
    if unclear:
        yield (
            f"The ratings show no clear effect of {wording.listed(map(_name, unclear), 'or')}."
            f"{_only_uncorrected(analysis, unclear)} The intervals show which effects remain "
            "possible."
        )
    untested = [test for test in found["tests"] if test not in tested]
    for reason, tests in groupby(untested, lambda test: test["reason"]):
        names = wording.listed(test["factor"] for test in tests)
        yield f"{capfirst(names)} cannot be tested. {reason}"


def _name(test: Row) -> str:
    return f"the interaction {test['factor']}" if test["is_interaction"] else str(test["factor"])


def _only_uncorrected(analysis: Analysis, tests: Sequence[Row]) -> str:
    if not (names := [_name(test) for test in tests if test["p_value"] < analysis.setup.alpha]):
        return ""
    verb = "is" if len(names) == 1 else "are"
    return f" {capfirst(wording.listed(names))} {verb} significant only before the correction."


def _largest(analysis: Analysis, found: Row, test: Row, *, rivals: list[Row]) -> str:
    name, graded = test["factor"], analysis.setup.graded
    claim = f"{capfirst(name)} matters{' most' if len(rivals) > 1 else ''}"
    if test is not rivals[0]:
        claim = f"Of the factors with a clear effect, {name} matters most"
    own = [row for row in analysis.findings.factors if row["factor"] == name]
    level = max(own, key=lambda row: abs(row["difference"]))
    size = numbers.difference(abs(level["difference"]), graded).removeprefix("+")
    interval = numbers.interval(level, partial(numbers.difference, graded=graded))
    corrected = " after Holm’s correction" if found["family"] > 1 else ""
    return (
        f"{claim}: the {analysis.setup.outcome} is {size} points "
        f"{'higher' if level['difference'] > 0 else 'lower'} with “{level['level']}” than with "
        f"“{level['reference']}” (95% interval {interval}; for the factor, {_p(test)}{corrected})."
    )


def _p(test: Row) -> str:
    return wording.p_clause(test["p_adjusted"])


def _is_significant(analysis: Analysis, test: Row) -> bool:
    return test["p_adjusted"] is not None and test["p_adjusted"] < analysis.setup.alpha


def _is_shown(analysis: Analysis, found: Row, test: Row) -> bool:
    """Whether a test is significant, and was not bought by choosing whom to exclude."""
    tests = [test]
    if wording.has_exclusions_after_look(analysis) and "all_ratings" in found["samples"]:
        again = found["samples"]["all_ratings"]["tests"]
        tests += [each for each in again if each["factor"] == test["factor"]]
    return all(_is_significant(analysis, each) for each in tests)


def _interactions(found: Row) -> list[str]:
    return [test["factor"] for test in found["tests"] if test["is_interaction"]]


def _family(analysis: Analysis, found: Row) -> str:
    tests = count(found["family"], "test")
    return f"the {tests} of factors on the other questions" if analysis.question else f"the {tests}"


def _chart(analysis: Analysis, series: dict[str, list[Row]]) -> GroupedChart:
    setup = analysis.setup
    unit = "" if setup.graded else ", in percentage points"
    return effects_chart(
        series, axis=f"Effect on the {setup.outcome}{unit}", percent=not setup.graded
    )


def _effects_table(analysis: Analysis, effects: Sequence[Row]) -> TextTable:
    rows = []
    for row in effects:
        error = numbers.difference(row["se"], analysis.setup.graded).removeprefix("+")
        p_values = map(numbers.p_value, (row["p_value"], row["p_adjusted"]))
        figures = wording.estimate_cells(analysis, row, error, *p_values)
        rows.append([row["factor"], row["level"], row["reference"], *figures])
    columns = [wording.difference_heading(analysis), "95% interval", "Standard error", "p"]
    columns.append("p after Holm over all levels")
    return TextTable(["Factor", "Level", "Against", *columns], rows, labels=3)


def _test_cells(test: Row, graded: bool, *, is_corrected: bool = True) -> list[str]:
    span = numbers.difference(test["spread"], graded).removeprefix("+")
    if test["p_value"] is None:
        return [span, f"Undefined. {test['reason']}"]
    freedom = f"{test['df_levels']} and {numbers.decimal(test['df'], 1)}"
    cells = [span, numbers.decimal(test["statistic"]), freedom, numbers.p_value(test["p_value"])]
    return [*cells, numbers.p_value(test["p_adjusted"])] if is_corrected else cells


def _tests_table(analysis: Analysis, tests: Sequence[Row]) -> TextTable:
    rows = []
    for test in tests:
        how = "within workers" if test["within_workers"] else "between workers"
        rows.append([test["factor"], how, *_test_cells(test, analysis.setup.graded)])
    return TextTable(["Factor", "Compared", *TEST_COLUMNS], rows, labels=2)


def _means(analysis: Analysis, means: Sequence[Row]) -> Card:
    graded = analysis.setup.graded
    write = partial(numbers.mean, graded=graded)
    rows = [
        [
            row["factor"],
            row["level"],
            f"{row['ratings']:,}",
            write(row["mean"]),
            numbers.interval(row, write),
        ]
        for row in means
    ]
    columns = ["Factor", "Level", "Ratings", capfirst(analysis.setup.outcome), "95% interval"]
    return Card(
        name="levels",
        title=f"{'Means' if graded else 'Rates'} by level",
        table=TextTable(columns, rows, labels=2),
        folded=len(rows) > FOLD_AFTER,
        remarks=[
            "These are as observed. They allow neither for the other factors nor for who rated, so "
            "they need not differ by exactly the effects above, and their intervals can overlap "
            "where levels clearly differ."
        ],
    )


def _follow_up(analysis: Analysis, found: Row) -> Card:
    graded = analysis.setup.graded
    rows = [[t["factor"], *_test_cells(t, graded, is_corrected=False)] for t in found["tests"]]
    return Card(
        name="factors-follow-up",
        title="Exploratory follow-up of the factors",
        lead=[f"Undefined. {found['reason']}" if found["reason"] else wording.FOLLOW_UP],
        table=TextTable(["Factor", *TEST_COLUMNS[:3], "Unadjusted p"], rows) if rows else None,
    )


def secondary_cards(analysis: Analysis) -> Iterator[Card]:
    if not (tests := (analysis.findings.factor_analysis or {}).get("secondary")):
        return
    clear = [f"{t['factor']} on {t['question']}" for t in tests if _is_significant(analysis, t)]
    what = f"an effect of {wording.listed(clear)}" if clear else "no clear effect"
    made = count(sum(test["p_value"] is not None for test in tests), "test")
    rows = [[t["question"], t["factor"], *_test_cells(t, t["graded"])] for t in tests]
    answer = f"After Holm’s correction over {made}, the ratings show {what}."
    yield Card(
        name="other-questions-factors",
        title="Secondary: the factors on the other questions",
        answer=answer,
        lead=[answer],
        table=TextTable(["Question", "Factor", *TEST_COLUMNS], rows, labels=2),
        folded=len(rows) > FOLD_AFTER,
        remarks=["Each question’s own analysis gives the effects of the levels."],
    )


def robustness_cards(analysis: Analysis) -> Iterator[Card]:
    found = analysis.findings.factor_analysis
    if not found or found["reason"] or not found["samples"]:
        return
    stored = {"counted": found | {"effects": analysis.findings.factors}, **found["samples"]}
    samples = {label: stored[name] for name, label in wording.SAMPLES.items() if name in stored}
    rows = [
        [test["factor"], label, f"{sample['ratings']:,}", *_test_cells(test, analysis.setup.graded)]
        for name in (test["factor"] for test in found["tests"])
        for label, sample in samples.items()
        for test in sample["tests"]
        if test["factor"] == name
    ]
    yield Card(
        name="factors-robustness",
        title="The factors’ effects with other ratings",
        lead=[wording.about_uncounted(analysis)] if "all_ratings" in stored else [],
        chart=_chart(analysis, {label: sample["effects"] for label, sample in samples.items()}),
        table=TextTable(["Factor", "Sample", "Ratings", *TEST_COLUMNS], rows, labels=2),
        warnings=[
            f"{label}: {each['reason']}" for label, each in samples.items() if each["reason"]
        ],
    )


def _about_sample(study: Study, *, cells: int, queries: int) -> str:
    made = Counter(study.tasks.values_list("condition", "query"))
    combinations = f"{cells:,} combinations of levels"
    if study.ruled_out:
        combinations += " that were not ruled out"
    crossed = f", crossed with {count(queries, 'query', 'queries')}" if queries else ""
    if (min(made.values()) if queries else len(made)) >= cells:
        return f"The design had all {combinations}{crossed}."
    return (
        f"The design was a sample from the {combinations}{crossed}, drawn with seed "
        f"{study.vignette_seed} so as to balance the levels and keep the factors nearly "
        "uncorrelated."
    )


def in_methods(analysis: Analysis) -> Iterator[str]:
    # Imported here because they load the REST framework, which `analyze` does not need.
    from annotation.studies.factor_rules import has_slots
    from annotation.studies.vignettes import count_cells, count_queries

    found = analysis.findings.factor_analysis
    if not found or found["reason"]:
        return
    main = [test for test in found["tests"] if test["factor"] in analysis.setup.factors]
    sizes = wording.listed(f"{test['factor']} ({test['df_levels'] + 1} levels)" for test in main)
    yield f"The vignettes varied {count(len(main), 'factor')}: {sizes}."
    study = analysis.study
    if has_slots(study):
        yield _about_sample(study, cells=count_cells(study), queries=count_queries(study))
    terms = "all factors" if len(analysis.setup.conditions) == 1 else "condition and all factors"
    if pairs := _interactions(found):
        named = ", which the protocol named" if analysis.setup.protocol_version else ""
        terms += (
            f", with the interaction{'s' if len(pairs) > 1 else ''} {wording.listed(pairs)}{named}"
        )
    yield (
        f"Each level’s effect on the {analysis.setup.outcome}, against its factor’s reference, "
        f"was estimated by one linear regression on {terms}."
    )
    if within := [test["factor"] for test in main if test["within_workers"]]:
        which = "Every factor" if len(within) == len(main) else capfirst(wording.listed(within))
        were = "were" if 1 < len(within) < len(main) else "was"
        yield f"{which} {were} compared within workers, by subtracting each worker’s mean."
    units = {"workers": "workers", "queries": "queries" if count_queries(study) else "vignettes"}
    if sources := [unit for name, unit in units.items() if found[name]]:
        yield f"Standard errors allow for ratings that share {' or '.join(sources)}."
    corrected = f", with Holm’s correction over {_family(analysis, found)}"
    yield (
        f"Each factor had one F test at α = {analysis.setup.alpha:g}"
        f"{corrected if found['family'] > 1 else ''}."
    )
    yield from found["notes"]
    if found["secondary"]:
        yield "The factors’ tests on the other questions were corrected as a family of their own."
