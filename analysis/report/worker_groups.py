"""Who the workers were, and whether groups of them differ."""

from collections.abc import Iterator, Sequence
from functools import partial

from analysis.models.results import SMALLEST_GROUP, Analysis, Row
from analysis.presentation import numbers
from analysis.presentation.cards import Card
from analysis.presentation.tables import TextTable
from analysis.report import wording
from annotation.text.words import count

FOLD_AFTER = 12
TURNED_AWAY = {"screened_out": "who did not fit", "group_full": "for whom it had no room"}
NOT_RANDOMISED = (
    "Workers were not randomised into these groups, so what sets them apart need not be the cause "
    "of a difference."
)


def participants_cards(analysis: Analysis) -> Iterator[Card]:
    if not (found := analysis.findings.participants):
        return
    rows, total = [], found["workers"]
    reasons = {each["key"]: each["reason"] for each in analysis.findings.breakdowns}
    for attribute in found["attributes"]:
        sizes = [(each["answer"], each["workers"]) for each in attribute["groups"]]
        if not sizes:
            unknown = "Not recorded, or a group is too small to show."
            rows.append([attribute["question"], reasons.get(attribute["key"]) or unknown])
        elif attribute["other"]:
            sizes.append(("Other, or not known", attribute["other"]))
        for index, (answer, size) in enumerate(sizes):
            name = "" if index else attribute["question"]
            rows.append([name, answer, f"{size:,}", numbers.percent(size / total)])
    merged = (
        f"To protect workers, groups of fewer than {SMALLEST_GROUP} are not listed, nor one from "
        "which theirs could be worked out."
    )
    yield Card(
        name="participants",
        title="Participants",
        lead=[
            " ".join(
                [f"The tests use the ratings of {count(total, 'worker')}.", *turned_away(analysis)]
            )
        ],
        table=TextTable(["Attribute", "Group", "Workers", "Share"], rows, labels=2)
        if rows
        else None,
        remarks=[merged] if any(each["other"] for each in found["attributes"]) else [],
    )


def turned_away(analysis: Analysis) -> Iterator[str]:
    counts = (analysis.findings.participants or {}).get("turned_away", {})
    if parts := [
        f"{count(counts[name], 'person', 'people')} {words}"
        for name, words in TURNED_AWAY.items()
        if counts.get(name)
    ]:
        yield f"Before any task, the study turned away {wording.listed(parts)}."


def comparison_cards(analysis: Analysis, *, planned: bool) -> Iterator[Card]:
    tests = [test for test in analysis.findings.group_tests if test["planned"] == planned]
    if not tests:
        return
    name, kind, warnings = "groups", "Exploratory", wording.distinct_notes(tests)
    if planned:
        confirms = analysis.setup.protocol_version and not analysis.findings.stopped_early
        name, kind = "planned-groups", "Confirmatory" if confirms else "Named"
    if planned and not analysis.setup.protocol_version:
        warnings.append(
            "No protocol named these groups. If they were chosen after the results were seen, "
            "their tests confirm nothing."
        )
    if planned and wording.has_exclusions_after_look(analysis):
        warnings.append(
            "Workers were reviewed after results could be seen, and these tests follow those "
            "decisions."
        )
    rows, sentences = [], list(_sentences(analysis, tests))
    for test in tests:
        figures = [numbers.p_value(test["p_value"]), numbers.p_value(test["p_holm"])]
        if test["p_value"] is None:
            figures = [f"Undefined. {test['reason']}"]
        rows.append([test["question"], _subject(analysis, test), *figures])
    yield Card(
        name=name,
        title=f"{kind}: do groups of workers differ?",
        answer=sentences[0] if planned else "",
        lead=sentences,
        table=TextTable(["Groups by", "Do they differ in", "p", "p after Holm"], rows, labels=2),
        folded=len(rows) > FOLD_AFTER,
        remarks=[NOT_RANDOMISED],
        warnings=warnings,
    )
    if estimates := list(_estimates(analysis, tests)):
        heading = wording.difference_heading(analysis)
        columns = ["Groups by", "Of", "Group", "Workers", heading, "95% interval"]
        yield Card(
            name=f"{name}-estimates",
            title=f"{kind}: each group’s estimate",
            table=TextTable(columns, estimates, labels=3),
            folded=len(estimates) > FOLD_AFTER,
            remarks=[
                "An overall figure is the group’s own less the average of the groups shown. The "
                "intervals are not corrected for their number."
            ],
        )


def _subject(analysis: Analysis, test: Row) -> str:
    if test["kind"] == "factor":
        return f"the effect of {test['factor']}"
    if test["kind"] == "strictness":
        return f"the {wording.outcome_of(analysis, test)}" if "model" in test else "strictness"
    on = f" on the {wording.outcome_of(analysis, test)}" if "model" in test else ""
    return f"the effect of {test['condition']} against {test['baseline']}{on}"


def _sentences(analysis: Analysis, tests: Sequence[Row]) -> Iterator[str]:
    made = [test for test in tests if test["p_holm"] is not None]
    if not made:
        yield "No groups can be compared. The table says why."
        return
    clear = [test for test in made if test["p_holm"] < analysis.setup.alpha]
    for test in clear:
        yield (
            f"The groups by “{test['question']}” differ in {_subject(analysis, test)} "
            f"({wording.p_clause(test['p_holm'])})."
        )
    if rest := len(made) - len(clear):
        yield (
            f"{'The other' if clear else 'The'} {count(rest, 'test') if rest > 1 else 'test'} "
            f"show{'' if rest > 1 else 's'} no clear difference between groups. That does not show "
            "them to be alike: such a test needs far more workers than the test of an effect."
        )
    if len(made) > 1:
        yield f"The p-values have Holm’s correction over these {len(made)} tests."


def _estimates(analysis: Analysis, tests: Sequence[Row]) -> Iterator[list[str]]:
    write = partial(numbers.difference, graded=analysis.setup.graded)
    for test in tests:
        name, prefix, subject = "difference", "", _subject(analysis, test)
        if test["kind"] == "strictness":
            # The outcome is named, since which way is stricter depends on the question.
            name, prefix = "strictness", "strictness_"
            subject = f"the overall {wording.outcome_of(analysis, test)}"
        for group in test["groups"]:
            if group[name] is not None:
                ends = {end: group[prefix + end] for end in ("ci_low", "ci_high")}
                figures = [write(group[name]), numbers.interval(ends, write)]
                yield [test["question"], subject, group["group"], f"{group['workers']:,}", *figures]


def in_methods(analysis: Analysis) -> Iterator[str]:
    made = [test for test in analysis.findings.group_tests if test["p_value"] is not None]
    if not made:
        return
    yield (
        f"Groups of at least {SMALLEST_GROUP} workers were compared by F tests in a linear "
        "regression, with errors that allow for workers and queries."
    )
    named = "named in the protocol" if analysis.setup.protocol_version else "named in the settings"
    for planned, status in ((True, named), (False, "exploratory")):
        if tests := [test for test in made if test["planned"] == planned]:
            keys = wording.listed(dict.fromkeys(test["key"] for test in tests))
            corrected = f", with Holm’s correction over their {len(tests)} tests"
            yield f"Comparisons by {keys} were {status}{corrected if len(tests) > 1 else ''}."
