"""Who was lost, and the headline estimate under other choices of ratings."""

from collections.abc import Iterator

from analysis import numbers
from analysis.models import Analysis
from analysis.presentation.cards import Card
from analysis.presentation.tables import TextTable
from analysis.report import wording

ALWAYS_SHOWN = ("randomised", "dropped", "excluded", "counted")
FLOW = {
    "randomised": "Randomised",
    "active": "Still rating",
    "dropped": "Dropped",
    "awaiting_review": "Awaiting review",
    "excluded": "Excluded",
    "erased": "Erased",
    "surplus": "All surplus",
    "counted": "Counted",
}
SAMPLES = {
    "counted": "As in the finding",
    "all_ratings": "All workers’ ratings",
    "concurrent": "While both recruited",
}


def cards(analysis: Analysis) -> Iterator[Card]:
    yield _flow(analysis)
    if analysis.result["comparisons"] and wording.has_outcome(analysis):
        yield _estimates(analysis)


def samples(analysis: Analysis) -> dict[str, list[wording.Row]]:
    """The comparisons on each choice of ratings."""
    found = {"counted": analysis.result["comparisons"], **analysis.result["robustness"]}
    return {name: found[name] for name in SAMPLES}


def _flow(analysis: Analysis) -> Card:
    found, title = analysis.result["robustness"], "Flow of workers"
    if not found["flow"]:
        lead = ["Undefined. No worker was randomised here, so there is no record of who was lost."]
        return Card(name="flow", title=title, lead=lead)
    attrition, rows = found["attrition"], found["flow"]
    shown = [name for name in FLOW if name in ALWAYS_SHOWN or any(row[name] for row in rows)]
    if attrition["p_value"] is None:
        test = attrition["reason"]
    else:
        test = (
            f"The shares lost differ by up to {100 * attrition['gap']:.1f} points "
            f"({wording.p_clause(attrition['p_value'])}, {attrition['method']})."
        )
    return Card(
        name="flow",
        title=title,
        table=TextTable(
            ["Condition", *(FLOW[name] for name in shown), "Lost"],
            [
                [
                    row["condition"],
                    *(f"{row[name]:,}" for name in shown),
                    numbers.percent(attrition["lost"].get(row["condition"])),
                ]
                for row in rows
            ],
        ),
        remarks=[f"Dropped workers stopped or went idle before the end of their batch. {test}"],
        warnings=[attrition["warning"]] if attrition["warning"] else [],
    )


def _estimates(analysis: Analysis) -> Card:
    by_sample = samples(analysis)
    rows = [
        [
            row["condition"],
            row["baseline"],
            SAMPLES[name],
            numbers.count(row["ratings"]),
            *wording.estimate_cells(
                analysis, row, numbers.p_value(row["p_value"]), wording.holm_cell(row)
            ),
        ]
        for same_pair in zip(*by_sample.values(), strict=True)
        for name, row in zip(by_sample, same_pair, strict=True)
    ]
    figures = ["Ratings", wording.difference_heading(analysis), "95% interval", "p", "p after Holm"]
    uncounted = analysis.result["robustness"]["uncounted_ratings"]
    return Card(
        name="robustness",
        title="The estimate with other ratings",
        lead=[
            f"“All workers’ ratings” adds the {uncounted:,} that do not count: those of workers "
            "who dropped out or were excluded, and surplus ones. “While both recruited” keeps "
            "only workers who could have been drawn into either condition. A finding that holds "
            "in all three rows does not rest on the exclusions or on when an arm filled."
        ],
        table=TextTable(["Condition", "Against", "Sample", *figures], rows, labels=3),
    )
