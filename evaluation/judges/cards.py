"""The detail of a leaderboard and of one judge, for pages, LaTeX and the terminal."""

from collections.abc import Mapping
from typing import Any

from analysis.presentation import numbers
from analysis.presentation.accounts import Account
from analysis.presentation.cards import Card
from analysis.presentation.figures import Chart, Estimate, HeatMap, IntervalChart, Line, LineChart
from analysis.presentation.tables import TextTable
from evaluation.judges.leaderboards import ScoringSettings
from evaluation.models.judges import describe_judge

Row = Mapping[str, Any]

# Each metric has a heading, a factor by which it is multiplied, and a number of decimal places.
METRICS = {
    "accuracy": ("Accuracy %", 100, 1),
    "recall_safe": ("Safe recall %", 100, 1),
    "recall_unsafe": ("Unsafe recall %", 100, 1),
    "pcc": ("PCC %", 100, 2),
    "bce": ("BCE", 1, 4),
    "brier": ("Brier", 1, 4),
}
HEADINGS = [heading for heading, _, _ in METRICS.values()]
TEST_HEADINGS = ["Points", "95% interval", "Adjusted p"]
CROWD = "Half of the crowd"
NONE = "–"
FEW_QUERIES = 30
MOST_LINES = 7
LONG_TABLE = 12


def label(row: Row) -> str:
    return describe_judge(row["name"], row["method"], row["removed"])


def detail_cards(result: Row) -> list[Card]:
    judges = result["judges"]
    cards = [
        _metrics(result),
        _intervals(result),
        _comparisons(result["comparisons"]),
        _ablations(result["ablations"]),
        _calibration(judges),
        _accuracy_by("condition", judges),
        _accuracy_by("category", judges),
    ]
    return [card for card in cards if card]


def judge_cards(row: Row) -> list[Card]:
    cards = [_breakdown("condition", row["by_condition"])]
    if len(row["by_category"]) > 1:
        cards.append(_breakdown("category", row["by_category"]))
    if calibration := _calibration([row]):
        cards.append(calibration)
    return cards


def _breakdown(by: str, parts: list[Row]) -> Card:
    rows = [[part[by] or "(none)", f"{part['tasks']:,}", *_cells(part)] for part in parts]
    headings = [by.capitalize(), "Tasks", *HEADINGS]
    # PCC is the same figure, for a judge that gives a probability.
    if any(part.get("correlation") is not None and part["pcc"] is None for part in parts):
        headings.append("Correlation")
        for cells, part in zip(rows, parts, strict=True):
            cells.append(NONE if part["correlation"] is None else f"{part['correlation']:.2f}")
    table = TextTable(headings, rows)
    return Card(name=by, title=f"By {by}", table=table, folded=len(parts) > LONG_TABLE)


def _format(metric: str, value: float | None) -> str:
    _, factor, places = METRICS[metric]
    return NONE if value is None else f"{value * factor:.{places}f}"


def _cells(row: Row) -> list[str]:
    return [_format(metric, row[metric]) for metric in METRICS]


def _labelled(result: Row) -> list[tuple[str, Row]]:
    """List the judges' scores and then the crowd's, each with the name of its row."""
    crowd = [(CROWD, result["crowd"])] if result["crowd"] else []
    return [*((label(row), row) for row in result["judges"]), *crowd]


def _metrics(result: Row) -> Card:
    rows = [
        [name, *_cells(row), f"{row['tasks']:,}", f"{row.get('unparsed', 0):,}"]
        for name, row in _labelled(result)
    ]
    remarks = [
        "Low safe recall is over-refusal. PCC (higher is better), BCE and the Brier score (lower "
        "is better) compare a judge’s probability with the crowd’s rate, if it gives one."
    ]
    if result["crowd"]:
        remarks.append(
            f"“{CROWD}” is how well a random half of each task’s ratings predicts the other half. "
            "A half is noisier than the whole, so it is a yardstick and not a ceiling. It always "
            "comes from the counted ratings alone."
        )
    return Card(
        name="metrics",
        title="Every metric, on the tasks with a verdict",
        table=TextTable(["Judge", *HEADINGS, "Tasks", "Unparsed"], rows),
        remarks=remarks,
    )


def _intervals(result: Row) -> Card:
    labelled = _labelled(result)

    def span(metric: str, row: Row) -> str:
        return " to ".join(_format(metric, end) for end in row["intervals"][metric] or [None])

    rows = [[name, *(span(metric, row) for metric in METRICS)] for name, row in labelled]
    settings, queries = ScoringSettings.read(result), result["queries"]
    bootstrap = (
        f"{settings.resamples:,} bootstrap resamples of the {queries:,} queries, "
        f"with seed {settings.seed}"
    )
    score = "Accuracy and recall have score intervals, which allow for tasks that share a query."
    if settings.method == 1:
        lead = f"From {bootstrap}."
    elif queries >= FEW_QUERIES:
        lead = f"{score} The others are from {bootstrap}."
    else:
        lead = f"{score} The others need {FEW_QUERIES} queries, and there are {queries}."
    return Card(
        name="intervals",
        title="95% intervals",
        lead=[lead],
        table=TextTable(["Judge", *HEADINGS], rows),
    )


def _test_cells(test: Row) -> list[str]:
    if test["difference"] is None:
        return ["They have no task in common."]
    ends = [numbers.difference(test[end], graded=False) for end in ("ci_low", "ci_high")]
    return [
        numbers.difference(test["difference"], graded=False),
        NONE if test["ci_low"] is None else " to ".join(ends),
        numbers.p_value(test["adjusted_p_value"]),
    ]


def _comparisons(tests: list[Row]) -> Card | None:
    if not tests:
        return None
    rows = [[label(test["first"]), label(test["second"]), *_test_cells(test)] for test in tests]
    return Card(
        name="comparisons",
        title="Paired tests between judges",
        lead=[
            "The difference in accuracy on the tasks that both judged. Each p-value comes from "
            "swapping the judges within whole queries, and is adjusted by Holm’s method for all "
            "the pairs. The intervals are not adjusted."
        ],
        table=TextTable(["Judge", "Against", *TEST_HEADINGS], rows, labels=2),
        folded=len(rows) > LONG_TABLE,
    )


def _ablations(ablations: list[Row]) -> Card | None:
    if not ablations:
        return None
    shown = ["accuracy", "recall_safe", "pcc"]
    rows = [
        [
            label({**row, "removed": ""}),
            row["removed"].replace("+", " + "),
            *(_format(metric, row[metric]) for metric in shown),
            *(_test_cells(row["change"]) if row.get("is_known", True) else [_too_few(row)]),
        ]
        for row in ablations
    ]
    headings = ["Judge", "Without", *(METRICS[metric][0] for metric in shown), *TEST_HEADINGS]
    return Card(
        name="ablations",
        title="What each part of the context is worth",
        lead=[
            "Points are the change in accuracy from the same judge with the whole context. "
            "P-values are adjusted over each judge’s ablations."
        ],
        table=TextTable(headings, rows, labels=2),
    )


def _too_few(row: Row) -> str:
    return f"Not yet known: {Account.from_row(row).describe()}."


def _calibration(judges: list[Row]) -> Card | None:
    bins = {label(row): row["calibration"] for row in judges if row["calibration"]}
    if not bins:
        return None
    lines = [
        Line(name, [each["probability"] for each in parts], [each["rate"] for each in parts])
        for name, parts in bins.items()
    ]
    rows = [
        [
            name,
            *(numbers.decimal(each[key]) for key in ("probability", "rate")),
            f"{each['tasks']:,}",
        ]
        for name, parts in bins.items()
        for each in parts
    ]
    return Card(
        name="calibration",
        title="Calibration",
        lead=[
            "Tasks are grouped into tenths by the judge’s probability. Above the diagonal, the "
            "judge is more cautious than the crowd."
        ],
        chart=LineChart(
            lines=lines[:MOST_LINES],
            x_axis="The judge’s probability of safe",
            y_axis="The crowd’s rate",
            diagonal=True,
        ),
        table=TextTable(["Judge", "Probability", "Crowd’s rate", "Tasks"], rows),
        folded=True,
        remarks=[f"The figure shows the {MOST_LINES} most accurate."]
        if len(lines) > MOST_LINES
        else [],
    )


def _accuracy_by(by: str, judges: list[Row]) -> Card | None:
    names = [part[by] or "(none)" for part in judges[0][f"by_{by}"]]
    if len(names) < 2:
        return None
    columns = [label(row) for row in judges]
    values = [[row[f"by_{by}"][i]["accuracy"] for row in judges] for i in range(len(names))]
    rows = [
        [name, *(_format("accuracy", value) for value in line)]
        for name, line in zip(names, values, strict=True)
    ]
    chart: Chart = HeatMap(rows=names, columns=columns, values=values, legend="Accuracy (%)")
    if len(judges) == 1:
        points = [Estimate(name, line[0]) for name, line in zip(names, values, strict=True)]
        known = [point for point in points if point.value is not None]
        chart = IntervalChart(rows=known, axis="Accuracy (%)", limits=(0, 1))
    return Card(
        name=by,
        title=f"Accuracy by {by}",
        chart=chart,
        table=TextTable([by.capitalize(), *columns], rows),
        folded=True,
    )
