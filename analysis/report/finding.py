"""The headline: whether conditions differ, and each one's rate."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from django.db.models import Count
from django.utils.text import capfirst

from analysis.models.results import Analysis, Row
from analysis.presentation import numbers
from analysis.presentation.cards import Card
from analysis.presentation.figures import Chart, Estimate, IntervalChart
from analysis.presentation.tables import TextTable
from analysis.report import claims, designs, factors, preferences, secondary, wording, worker_groups
from analysis.report.dots import QueryDots, query_dots
from annotation.text.words import count

MOST_LABELS_NAMED = 7
DIFFERENCES = "Do the conditions differ?"


def cards(analysis: Analysis) -> Iterator[Card]:
    """The first card is the one that the results open on."""
    if wording.is_for_labels(analysis):
        yield _answers(analysis)
        yield from worker_groups.comparison_cards(analysis, planned=True)
        yield from secondary.cards(analysis)
        return
    if not analysis.setup.has_outcome:
        yield Card(name="differences", title=DIFFERENCES, lead=[wording.AWAITS_OUTCOME])
        yield from secondary.cards(analysis)
        return
    setup = analysis.setup
    yield from factors.cards(analysis)
    if setup.matches:
        yield preferences.win_rates(analysis)
    if analysis.findings.comparisons:
        yield differences(analysis)
        if analysis.setup.margin is not None:
            yield _equivalence(analysis)
        yield from designs.cards(analysis)
        if analysis.findings.follow_up:
            yield _follow_up(analysis, analysis.findings.follow_up["comparisons"])
    if setup.matches:
        yield from preferences.more_cards(analysis)
    elif setup.compares_queries:
        yield conditions(analysis)
    yield from worker_groups.comparison_cards(analysis, planned=True)
    yield from factors.secondary_cards(analysis)
    yield from secondary.cards(analysis)


def differences(analysis: Analysis) -> Card:
    rows, setup = analysis.findings.comparisons, analysis.setup
    # With many pairs, only those against the baseline get a sentence.
    described = [row for row in rows if len(rows) <= 3 or row["baseline"] == setup.baseline]
    answer, summary = claims.overall(analysis), []
    if len(setup.matches) > 1:
        summary = [answer := preferences.changes_in_words(analysis)]
        described = [row for row in rows if claims.finding_of(analysis, row) != "not yet known"]
    warnings = wording.distinct_notes(rows)
    if analysis.findings.unnamed_ratings and not setup.tasks_per_worker:
        warnings.append(
            "For a sharper test, import the ratings with their workers’ ids. Or state the most "
            "tasks that one worker rated, under Analysis in the study’s settings or with "
            "import --tasks-per-worker."
        )
    family = "all the other questions’ tests" if analysis.question else "the planned comparisons"
    remarks = [
        "The test allows for ratings that share a worker or a query, and refers z to "
        f"Student’s t with df degrees of freedom. Holm’s correction covers {family}; "
        "the intervals are not corrected for their number.",
        "Report z, not the pooled z: the textbook test takes every rating as independent, "
        "although one strict or lenient worker moves a whole batch, and the design effect is "
        "how many times larger the variance really is.",
    ]
    if crossing := designs.about_crossing(analysis):
        remarks[1] = (
            f"{crossing} Report z, not the pooled z, which takes every rating as independent. "
            "The design effect is the ratio of their variances."
        )
        if not analysis.findings.within:
            remarks.append(
                f"{designs.CONTRAST} Without the order of their tasks, that is unchecked."
            )
    if unsure := setup.unsure_answer:
        rule = wording.UNSURE_RULES[setup.unsure_rule]
        remarks.append(f"Answers of “{unsure}” ({analysis.findings.unsure_ratings:,}) {rule}.")
    against_baseline = [row for row in rows if row["baseline"] == setup.baseline]
    dots = query_dots(analysis, rows=len(rows if len(rows) <= 3 else against_baseline))
    caption = dots.caption
    if analysis.findings.pairs_left_out and len(setup.matches) < 2 and rows != against_baseline:
        caption = f"The figure has the pairs with {setup.baseline}, and the table all. {caption}"
    return Card(
        name="differences",
        answer=answer,
        caption=caption.strip(),
        title="Does context change the preference?" if setup.matches else DIFFERENCES,
        lead=[*summary, *(claims.sentence(analysis, row) for row in described)],
        chart=_differences_chart(analysis, dots),
        table=_differences_table(analysis),
        remarks=remarks,
        warnings=[*warnings, *wording.about_responses(analysis)],
    )


def _follow_up(analysis: Analysis, tests: list[Row]) -> Card:
    p_values = {"p_value": "Unadjusted p"}
    if any(row.get("equivalence_p_value") is not None for row in tests):
        p_values["equivalence_p_value"] = "Equivalence p"
    rows = []
    for row in tests:
        written = [numbers.p_value(row[name]) for name in p_values]
        test = wording.estimate_cells(analysis, row, *written)
        rows.append([*wording.pair_cells(row), numbers.count(row["ratings"]), *test])
    figures = ["Ratings", wording.difference_heading(analysis), "95% interval", *p_values.values()]
    return Card(
        name="follow-up",
        title="Exploratory follow-up",
        lead=[wording.FOLLOW_UP],
        table=TextTable(["Condition", "Against", *figures], rows, labels=2),
    )


def _differences_table(analysis: Analysis) -> TextTable:
    # Release 0.1.0 could give Cohen's h for one pair on a scale, and d for another.
    kinds = {row["effect_size_name"] for row in analysis.findings.comparisons} - {None}
    effect = min(kinds) if len(kinds) == 1 else "Effect size"
    rows = []
    for row in analysis.findings.comparisons:
        size, kind = numbers.decimal(row["effect_size"]), row["effect_size_name"]
        if kind not in (effect, None):
            # The column mixes Cohen's h and d, so the cell gives the letter.
            size += f" ({kind[-1]})"
        test = [numbers.decimal(row["z"]), numbers.decimal(row["df"], 1)]
        p_values = [numbers.p_value(row["p_value"]), wording.holm_cell(row)]
        pooled = [numbers.decimal(row["pooled_z"]), numbers.decimal(row["design_effect"])]
        cells = wording.estimate_cells(analysis, row, size, *test, *p_values, *pooled)
        rows.append([*wording.pair_cells(row), *cells])
    estimate = [wording.difference_heading(analysis), "95% interval", effect]
    figures = [*estimate, "z", "df", "p", "p after Holm", "Pooled z", "Design effect"]
    return TextTable(["Condition", "Against", *figures], rows, labels=2)


def _equivalence(analysis: Analysis) -> Card:
    rows = []
    for row in analysis.findings.comparisons:
        alone = numbers.p_value(row["equivalence_p_value"])
        after = numbers.p_value(row["equivalence_p_holm"]) if row["planned"] else "not planned"
        cells = wording.estimate_cells(analysis, row, alone, after)
        rows.append([*wording.pair_cells(row), row["finding"], *cells])
    figures = [wording.difference_heading(analysis), "95% interval", "Equivalence p", "After Holm"]
    shaded = ", which is shaded in the figure of differences"
    if len(analysis.setup.matches) > 1:
        shaded = ""
    warnings = []
    if not analysis.setup.protocol_version:
        warnings.append(
            "No protocol fixed this margin. If it was chosen after the results were seen, a "
            "finding of equivalence confirms nothing."
        )
    return Card(
        name="equivalence",
        title="Are the conditions equivalent?",
        table=TextTable(["Condition", "Against", "Finding", *figures], rows, labels=3),
        remarks=[
            f"Two one-sided tests ask whether a difference lies within "
            f"{claims.margin_in_words(analysis)}{shaded}. "
            f"At an alpha of {analysis.setup.alpha:g} they correspond to a "
            f"{100 - 200 * analysis.setup.alpha:g}% interval, not to the 95% one. “Both” is a "
            "difference that is significant and also within the margin."
        ],
        warnings=warnings,
    )


def _differences_chart(analysis: Analysis, dots: QueryDots) -> Chart | None:
    if len(analysis.setup.matches) > 1:
        return preferences.changes_chart(analysis)
    estimates, rows = [], analysis.findings.comparisons
    for row in rows:
        is_drawn = (
            row["baseline"] == analysis.setup.baseline or not analysis.findings.pairs_left_out
        )
        if is_drawn and row["difference"] is not None:
            label = f"{row['condition']}\nagainst {row['baseline']}"
            has_dots = len(rows) <= 3 or row["baseline"] == analysis.setup.baseline
            own = dots.of(row["condition"], row["baseline"]) if has_dots else []
            ends = row["ci_low"], row["ci_high"]
            estimates.append(Estimate(label, row["difference"], *ends, dots=own))
    graded = analysis.setup.graded
    axis = f"Difference in the {analysis.setup.outcome}"
    if not graded:
        axis += ", in percentage points"
    if analysis.setup.margin is not None:
        axis += " (the margin is shaded)"
    chart = IntervalChart(
        rows=estimates, axis=axis, percent=not graded, zero_line=True, band=analysis.setup.margin
    )
    return chart if estimates else None


def _answers(analysis: Analysis) -> Card:
    """With nothing to compare, the finding is the labels and how often each answer was given."""
    setup, findings = analysis.setup, analysis.findings
    card = Card(name="conditions", title="What did workers answer?")
    if not findings.ratings:
        return replace(card, lead=["Undefined. No rating counts yet."])
    lead = []
    if setup.has_outcome:
        dots = query_dots(analysis, rows=1)
        card = replace(conditions(analysis, dots), title=card.title, caption=dots.caption)
        write = partial(numbers.mean, graded=setup.graded)
        for row in findings.conditions:
            if row["mean"] is not None:
                ends = numbers.interval(row, write)
                interval = "" if row["ci_low"] is None else f" (95% interval {ends})"
                lead.append(f"The {setup.outcome} is {write(row['mean'])}{interval}.")
    if setup.is_slider:
        return replace(card, answer="".join(lead))
    rated = analysis.labels.filter(ratings__gt=0)
    labelled = dict(rated.values_list("label").annotate(Count("pk")).order_by())
    names = [name for name in setup.answers if name in labelled]
    parts = [f"{labelled[name]:,} “{name}”" for name in names]
    if len(parts) > MOST_LABELS_NAMED:
        parts = [f"{sum(labelled[name] for name in names):,} of {len(names):,} kinds"]
    if tied := labelled.get(""):
        parts.append(f"{tied:,} tied")
    if (agreement := findings.agreement["raw_agreement"]) is not None:
        lead.append(f"Two ratings of one task are the same {agreement:.1%} of the time.")
    tasks = count(sum(labelled.values()), "rated task")
    answer = f"Labels of the {tasks}: {wording.listed(parts)}."
    return replace(card, answer=answer, lead=[answer, *lead])


def conditions(analysis: Analysis, dots: QueryDots | None = None) -> Card:
    setup, graded = analysis.setup, analysis.setup.graded
    outcome = capfirst(setup.outcome)
    write = partial(numbers.mean, graded=graded)
    estimates, cells, reasons = [], [], []
    for row in analysis.findings.conditions:
        if row["mean"] is not None:
            label = "All queries" if wording.is_for_labels(analysis) else row["condition"]
            ends, own = (row["ci_low"], row["ci_high"]), dots.of(row["condition"]) if dots else []
            estimates.append(Estimate(label, row["mean"], *ends, dots=own))
        if not row["ratings"]:
            cells.append([row["condition"], f"Undefined. {row['reason']}"])
            continue
        counts = [numbers.count(row[name]) for name in ("queries", "ratings", "workers")]
        cells.append([row["condition"], *counts, write(row["mean"]), numbers.interval(row, write)])
        if row["reason"]:
            reasons.append(f"{row['condition']}: {row['reason']}")
    axis = outcome if graded else f"{outcome}, %"
    chart = IntervalChart(rows=estimates, axis=axis, percent=not graded, limits=setup.limits)
    unit, units = wording.units(analysis)
    columns = ["Condition", capfirst(units), "Ratings", "Workers", outcome, "95% interval"]
    remark = f"Each {unit} weighs the same."
    if len(setup.conditions) > 1:
        remark += (
            f" These intervals include the spread between {units}, which cancels in a difference, "
            "so they can overlap where conditions clearly differ."
        )
    return Card(
        name="conditions",
        title=f"{'Means' if graded else 'Rates'} by condition",
        chart=chart if estimates else None,
        table=TextTable(columns, cells),
        remarks=[remark, *reasons],
    )
