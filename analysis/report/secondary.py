"""The other questions' comparisons, which are corrected together and shown in one plot."""

from collections.abc import Iterator
from functools import partial

from analysis.models.results import Analysis, Row
from analysis.presentation import numbers
from analysis.presentation.cards import Card
from analysis.presentation.figures import Estimate, IntervalChart
from analysis.presentation.tables import TextTable
from analysis.report import wording
from annotation.text.words import count

MOST_IN_PLOT = 60
FOLD_AFTER = 24
COLUMNS = ["Question", "Condition", "Against", "Answers", "Mean", "Mean against", "Difference"]


def cards(analysis: Analysis) -> Iterator[Card]:
    rows = analysis.findings.secondary
    if analysis.findings.other_means:
        yield _means(analysis)
    if not rows:
        return
    drawn = _rows_to_draw(analysis)
    remarks = [
        "Differences are in points of a question’s scale, or in percentage points. The figure "
        "gives each as a share of its scale, so that they fit on one axis. The intervals are not "
        "corrected for their number, so one can exclude 0 although its test is not significant."
    ]
    if analysis.findings.warm_up:
        remarks.append("Means are as observed. Differences are adjusted for the warm-up.")
    if len(drawn) < sum(row["difference"] is not None for row in rows):
        remarks.append(f"The figure shows {len(drawn)} of the {len(rows)} comparisons.")
    yield Card(
        name="other-questions",
        title="Secondary: the other questions",
        answer=_summary(analysis),
        lead=[_summary(analysis)],
        chart=_chart(analysis, drawn) if drawn else None,
        table=TextTable(
            [*COLUMNS, "95% interval", "p after Holm"], [_cells(row) for row in rows], labels=3
        ),
        folded=len(rows) > FOLD_AFTER,
        remarks=remarks,
        warnings=list(_warnings(analysis)),
    )
    questions = {row["question"]: [row["wording"], row["outcome"]] for row in rows}
    yield Card(
        name="other-questions-asked",
        title="What the other questions asked",
        table=TextTable(
            ["Question", "Wording", "What is compared"],
            [[name, *about] for name, about in questions.items()],
            labels=3,
        ),
        folded=len(questions) > FOLD_AFTER,
    )


def _means(analysis: Analysis) -> Card:
    """With nothing to compare, each question's mean is the result."""
    cells = []
    for row in analysis.findings.other_means:
        asked = row["wording"]
        if row["shown_after"]:
            asked += " (asked only after some answers)"
        if len(analysis.setup.conditions) > 1:
            asked += f" In {row['condition']}."
        write = partial(numbers.mean, graded=row["graded"])
        figures = [f"Undefined. {row['reason']}"]
        if row["mean"] is not None:
            figures = [numbers.count(row["ratings"]), write(row["mean"])]
            figures.append(numbers.interval(row, write))
        cells.append([row["question"], asked, row["outcome"], *figures])
    columns = ["Question", "Wording", "What is measured", "Answers", "Mean", "95% interval"]
    return Card(
        name="other-questions",
        title="The other questions",
        table=TextTable(columns, cells, labels=3),
        folded=len(cells) > FOLD_AFTER,
    )


def _is_significant(analysis: Analysis, row: Row) -> bool:
    return row["p_holm"] is not None and row["p_holm"] < analysis.setup.alpha


def _summary(analysis: Analysis) -> str:
    rows, tests = analysis.findings.secondary, analysis.findings.secondary_tests
    if not tests:
        return "None of the other questions can be tested. The table says why."
    names = list(dict.fromkeys(row["question"] for row in rows if _is_significant(analysis, row)))
    after = f"after Holm’s correction over all {tests} tests of" if tests > 1 else "on"
    if not names:
        return (
            f"The ratings show no clear difference {after} the other questions. The intervals "
            "show which differences remain possible."
        )
    corrected = f", after Holm’s correction over all {tests} of their tests" if tests > 1 else ""
    asked = count(len({row["question"] for row in rows}), "secondary outcome")
    return f"Conditions differ on {len(names)} of the {asked}{corrected}: {', '.join(names)}."


def _warnings(analysis: Analysis) -> Iterator[str]:
    rows = analysis.findings.secondary
    if later := dict.fromkeys(
        row["question"].partition(":")[0] for row in rows if row["shown_after"]
    ):
        yield (
            f"Asked only after some answers to the primary question: {', '.join(later)}. "
            f"{wording.SELECTED_BY_ANSWER}"
        )
    if wording.has_exclusions_after_look(analysis):
        yield (
            "Workers were reviewed after results could be seen. Each question’s own analysis says "
            "whether its difference holds with all workers’ ratings."
        )


def _cells(row: Row) -> list[str]:
    graded = row["graded"]
    write = partial(numbers.difference, graded=graded)
    known = [row["question"], *wording.pair_cells(row), numbers.count(row["ratings"])]
    if row["difference"] is not None:
        known += [numbers.mean(row[name], graded) for name in ("condition_mean", "baseline_mean")]
        known.append(write(row["difference"]))
    if row["p_value"] is None:
        return [*known, f"Undefined. {row['reason']}"]
    return [*known, numbers.interval(row, write), numbers.p_value(row["p_holm"])]


def _rows_to_draw(analysis: Analysis) -> list[Row]:
    rows = [row for row in analysis.findings.secondary if row["difference"] is not None]
    if len(rows) > MOST_IN_PLOT:
        rows = [row for row in rows if row["baseline"] == analysis.setup.baseline]
    return rows[:MOST_IN_PLOT]


def _chart(analysis: Analysis, rows: list[Row]) -> IntervalChart:
    pairs = list(dict.fromkeys(f"{row['condition']} against {row['baseline']}" for row in rows))
    has_one_baseline = len({row["baseline"] for row in rows}) == 1
    estimates = []
    for row in rows:
        label = row["question"]
        if len(pairs) > 1:
            against = "" if has_one_baseline else f" − {row['baseline']}"
            label += f"\n{row['condition']}{against}"
        value, low, high = (
            None if row[name] is None else row[name] / row["scale_range"]
            for name in ("difference", "ci_low", "ci_high")
        )
        is_open = not _is_significant(analysis, row)
        estimates.append(Estimate(label, value, low, high, is_open=is_open))
    what = f" from {rows[0]['baseline']}" if has_one_baseline else ""
    return IntervalChart(
        rows=estimates,
        axis=f"{pairs[0] if len(pairs) == 1 else f'Difference{what}'}, % of the scale "
        "(filled if significant after correction)",
        zero_line=True,
    )


def in_methods(analysis: Analysis) -> Iterator[str]:
    findings = analysis.findings
    if analysis.question:
        yield " ".join(wording.cautions_about_question(analysis).values())
    elif findings.secondary:
        names = dict.fromkeys(row["question"] for row in findings.secondary)
        sentence = f"Secondary outcomes ({', '.join(names)}) were compared in the same way"
        if findings.secondary_tests > 1:
            sentence += (
                f", with Holm’s correction over all {findings.secondary_tests} of their tests"
            )
        yield f"{sentence}."
        yield from _warnings(analysis)
