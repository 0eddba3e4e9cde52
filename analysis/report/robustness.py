"""How far to trust a result: who was lost, what other ratings give, and whether workers agree."""

from collections.abc import Iterator
from functools import partial

from analysis.models.results import Analysis, Row
from analysis.presentation import numbers
from analysis.presentation.cards import Card
from analysis.presentation.tables import TextTable
from analysis.report import factors, preferences, wording
from analysis.report.wording import SAMPLES
from annotation.text.words import count

# Each column of the flow table: its heading, and what the methods paragraph says of its workers.
FLOW = {
    "active": ("Still rating", "{were} still rating"),
    "dropped": ("Dropped", "did not finish"),
    "skipped": ("Skipped all", "skipped their tasks"),
    "awaiting_review": ("Awaiting review", "awaited review"),
    "excluded": ("Excluded", "finished but {were} excluded"),
    "erased": ("Erased", "had their data erased"),
    "surplus": ("All surplus", "rated only tasks that had enough ratings"),
    "counted": ("Counted", "{were} counted"),
}
ALWAYS_SHOWN = ("dropped", "excluded", "counted")
NOT_RANDOMISED = {
    "active": "{were} still in it",
    "dropped": "stopped during it",
    "found_full": "finished it and found the study full",
    "erased": "had their data erased",
}

_three_places = partial(numbers.decimal, places=3)


def robustness_cards(analysis: Analysis) -> Iterator[Card]:
    yield _flow(analysis)
    yield from factors.robustness_cards(analysis)
    yield from preferences.robustness_cards(analysis)
    if analysis.findings.comparisons and analysis.setup.has_outcome:
        yield _estimates(analysis)


def samples(analysis: Analysis) -> dict[str, list[Row]]:
    """Return the comparisons on each choice of ratings, by its name."""
    found = {"counted": analysis.findings.comparisons, **analysis.findings.robustness}
    # A within-subject study has no arms, and so no period in which both recruited.
    return {name: found[name] for name in SAMPLES if found.get(name)}


def _totals(robustness: Row) -> dict[str, int]:
    """Count the workers with each fate that is shown. Release 0.1.0 stored no "skipped"."""
    totals = {name: sum(row.get(name, 0) for row in robustness["flow"]) for name in FLOW}
    return {name: total for name, total in totals.items() if total or name in ALWAYS_SHOWN}


def flow_in_words(robustness: Row) -> list[str]:
    fates = _listed({FLOW[name][1]: total for name, total in _totals(robustness).items()})
    drawn = sum(row["randomised"] for row in robustness["flow"])
    randomised = f"Of {drawn:,} randomised, {fates}."
    told = [randomised, *_not_randomised(robustness), *unreviewed(robustness)]
    if bound := robustness.get("words_per_minute"):
        told.append(
            "A batch was held for review if most of its tasks were answered faster than their new "
            f"text can be read at {bound:,} words a minute."
        )
    return [*told, *_flags(robustness)]


def _listed(totals: dict[str, int]) -> str:
    """Write how many workers each phrase applies to."""
    return wording.listed(
        f"{total:,} {words.format(were='was' if total == 1 else 'were')}"
        for words, total in totals.items()
    )


def _not_randomised(robustness: Row) -> list[str]:
    fates = robustness.get("not_randomised", {})
    totals = {words: fates[name] for name, words in NOT_RANDOMISED.items() if fates.get(name)}
    if not totals:
        return []
    people = count(sum(totals.values()), "more worker")
    return [f"{people} began the warm-up and got no condition: {_listed(totals)}."]


def _flags(robustness: Row) -> list[str]:
    if not (flagged := robustness.get("flagged_workers")):
        return []
    told = [
        f"In all, {count(flagged, 'worker')} had a quality flag, and the ratings of "
        f"{robustness['flagged_counted']:,} of them count."
    ]
    return [*told, wording.held_in_words(robustness)] if robustness["held_ratings"] else told


def unreviewed(robustness: Row) -> list[str]:
    # Release 0.1.0 did not count these.
    if flagged := robustness.get("flagged_unreviewed"):
        return [f"{count(flagged, 'counted worker')} had a quality flag that nobody reviewed."]
    return []


def _flow(analysis: Analysis) -> Card:
    robustness, title = analysis.findings.robustness, "Flow of workers"
    if not robustness["flow"]:
        lead = ["Undefined. No worker was randomised here, so there is no record of who was lost."]
        return Card(name="flow", title=title, lead=[*lead, *_not_randomised(robustness)])
    attrition, fates = robustness["attrition"], list(_totals(robustness))
    if attrition["p_value"] is None:
        test = attrition["reason"]
    else:
        test = (
            f"The shares lost differ by up to {100 * attrition['gap']:.1f} points "
            f"({wording.p_clause(attrition['p_value'])}, {attrition['method']})."
        )
    columns = ["Condition", "Randomised", *(FLOW[name][0] for name in fates), "Lost"]
    rows = []
    for row in robustness["flow"]:
        counts = [f"{row[name]:,}" for name in ["randomised", *fates]]
        lost = numbers.percent(attrition["lost"].get(row["condition"]))
        rows.append([row["condition"], *counts, lost])
    warnings = [attrition["warning"]] if attrition["warning"] else []
    return Card(
        name="flow",
        title=title,
        table=TextTable(columns, rows),
        remarks=[
            "Each worker is in one column. Dropped workers stopped or went idle before the end of "
            f"their batch, and no reviewer chose to count their ratings. {test}",
            *_not_randomised(robustness),
            *_flags(robustness),
        ],
        warnings=[*warnings, *unreviewed(robustness)],
    )


def _estimates(analysis: Analysis) -> Card:
    rows = []
    shown = {SAMPLES[name]: tests for name, tests in samples(analysis).items()}
    # Each sample has the same pairs of conditions in the same order, and the table goes by pair.
    for tests_of_pair in zip(*shown.values(), strict=True):
        for sample, row in zip(shown, tests_of_pair, strict=True):
            p_values = numbers.p_value(row["p_value"]), wording.holm_cell(row)
            test = wording.estimate_cells(analysis, row, *p_values)
            rows.append([*wording.pair_cells(row), sample, numbers.count(row["ratings"]), *test])
    figures = ["Ratings", wording.difference_heading(analysis), "95% interval", "p", "p after Holm"]
    every = {2: "both rows", 3: "all three rows"}.get(len(shown), "every row")
    meaning = f"A finding that holds in {every} does not rest on the exclusions."
    if SAMPLES["concurrent"] in shown:
        meaning = (
            "“While both recruited” keeps only workers who could have been drawn into either "
            f"condition. A finding that holds in {every} does not rest on the exclusions or "
            "on when an arm filled."
        )
    return Card(
        name="robustness",
        title="The estimate with other ratings",
        lead=[f"{wording.about_uncounted(analysis)} {meaning}"],
        table=TextTable(["Condition", "Against", "Sample", *figures], rows, labels=3),
    )


def agreement_cards(analysis: Analysis) -> Iterator[Card]:
    rows = analysis.findings.agreement["rows"]
    if analysis.setup.is_slider:
        yield from _slider_agreement(analysis, rows)
        return
    cells = [_agreement_cells(row) for row in rows]
    figures = ["Raw agreement", "Krippendorff’s alpha", "95% interval", "Fleiss’ kappa"]
    yield Card(
        name="agreement",
        title="Agreement between workers",
        table=TextTable(["Condition", "Level", *figures], cells, labels=2),
        remarks=[
            "Raw agreement is how often two ratings of one task are the same. Alpha and kappa "
            "take away what chance would give, so they can be near 0 where almost everybody "
            "gives one answer. Read them together."
        ],
        warnings=wording.distinct_notes(row for row in rows if row["condition"] is None),
    )
    yield _labels(analysis)


def _slider_agreement(analysis: Analysis, rows: list[Row]) -> Iterator[Card]:
    """Leave out what counts equal answers, since two people seldom choose the very same point."""
    cells = []
    for row in rows:
        alpha = [_three_places(row["krippendorff_alpha"]), numbers.interval(row, _three_places)]
        gap = numbers.decimal(row.get("mean_gap"), 1) if row["level"] == "interval" else ""
        figures = [f"Undefined. {row['reason']}"] if row["reason"] else [*alpha, gap]
        cells.append([row["condition"] or "All", row["level"], *figures])
    columns = ["Condition", "Level", "Krippendorff’s alpha", "95% interval", "Mean gap"]
    yield Card(
        name="agreement",
        title="Agreement between workers",
        table=TextTable(columns, cells, labels=2),
        remarks=[
            "Alpha is 1 if a task’s ratings are all the same, and 0 if they are no closer than any "
            "two ratings. The interval level uses their distances, and the ordinal their ranks. "
            "The mean gap is the distance between two ratings of one task, in points."
        ],
        warnings=wording.distinct_notes(row for row in rows if row["condition"] is None),
    )
    lead = "Each task is summarised by its mean answer. A slider has too many points for a vote."
    yield Card(name="labels", title="Labels", lead=[lead, *rulings_in_words(analysis)])


def _agreement_cells(row: Row) -> list[str]:
    known = [row["condition"] or "All", row["level"], numbers.percent(row["raw_agreement"])]
    if row["reason"]:
        return [*known, f"Undefined. {row['reason']}"]
    kappa = _three_places(row["fleiss_kappa"]) if row["level"] == "nominal" else ""
    alpha = _three_places(row["krippendorff_alpha"])
    return [*known, alpha, numbers.interval(row, _three_places), kappa]


def rulings_in_words(analysis: Analysis) -> list[str]:
    summary, told = analysis.findings.labels, []
    if ruled := summary.get("by_ruling"):
        told.append(
            f"The label of {count(ruled, 'task')} is an expert’s ruling. Rulings enter no test or "
            "figure of agreement."
        )
    if disputed := summary.get("open_rulings"):
        told.append(f"Experts disagree on {count(len(disputed), 'task')}, which no ruling settles.")
    return told


def _labels(analysis: Analysis) -> Card:
    summary, policy = analysis.findings.labels, analysis.setup.policy_labels
    rated = count(summary["rated"], "rated task")
    lead = [f"Of {rated}, {summary['ties']:,} tied and so have no majority."]
    if policy:
        rules = "; ".join(f"{category}: {answer}" for category, answer in policy.items())
        lead.append(
            f"The label of {count(summary['by_policy'], 'task')} is set by policy "
            f"({rules}). Rates and tests show the crowd’s answers all the same."
        )
    lead += rulings_in_words(analysis)
    if not summary["models"]:
        lead.append(
            "Dawid–Skene and MACE are undefined: they need worker ids, and two ratings of a task."
        )
        return Card(name="labels", title="Labels", lead=lead)
    rows, warnings = [], []
    for row in summary["models"]:
        name = wording.LABEL_MODELS[row["model"]]
        low, median, high = map(numbers.decimal, row["competence_quartiles"])
        rows.append([name, f"{row['unlike_majority']:,}", median, f"{low} to {high}"])
        if not row["converged"]:
            warnings.append(f"{name} had not settled when it reached its limit on iterations.")
    columns = ["Model", "Labels unlike the majority", "Median competence", "Middle half of workers"]
    return Card(
        name="labels",
        title="Labels",
        lead=lead,
        table=TextTable(columns, rows),
        remarks=[
            "Both models assume one true answer to each task, which is doubtful on a matter of "
            "opinion: a low competence may only be a minority view. No test uses their labels."
        ],
        warnings=warnings,
    )
