"""Results within parts of the data: each category, each query and each group of workers."""

from collections import Counter
from collections.abc import Iterator

from django.utils.text import capfirst

from analysis.models.results import Analysis, Row
from analysis.presentation import numbers
from analysis.presentation.cards import Card
from analysis.presentation.figures import HeatMap
from analysis.presentation.tables import TextTable
from analysis.report import wording, worker_groups
from annotation.models import Study
from annotation.records.log import is_published_copy
from annotation.records.protocols import read_protocol
from annotation.text.setting_lines import Question, parse_questionnaire
from annotation.text.words import count

# A longer table is shown only on request.
FOLD_AFTER = 12
MOST_IN_HEAT_MAP = 60
NO_CATEGORIES = "Undefined. No rated query has a category: a task file’s “category” column sets it."
VERDICT_HEADINGS = {
    "as_intended": "As intended",
    "unclear": "Too few to tell",
    "not_moved": "Failed",
    "leaned": "Leaned the wrong way",
    "wrong_way": "Wrong way",
}


def category_cards(analysis: Analysis) -> Iterator[Card]:
    setup = analysis.setup
    if analysis.findings.categories["means"] or not (setup.factors or setup.matches):
        yield _category_means(analysis)
    if analysis.findings.categories["comparisons"]:
        yield _category_tests(analysis)


def _category_name(category: str) -> str:
    return category or "(no category)"


def _category_means(analysis: Analysis) -> Card:
    setup, cells = analysis.setup, analysis.findings.categories["means"]
    title, graded = "Categories by condition", setup.graded
    if not cells:
        lead = [NO_CATEGORIES if analysis.setup.has_outcome else wording.AWAITS_OUTCOME]
        return Card(name="categories", title=title, lead=lead)
    mean = {(cell["category"], cell["condition"]): cell["mean"] for cell in cells}
    ratings: Counter[str] = Counter()
    for cell in cells:
        ratings[cell["category"]] += cell["ratings"]
    values = {
        name: [mean.get((name, condition)) for condition in setup.conditions]
        for name in sorted(ratings, key=str.casefold)
    }
    largest = dict(ratings.most_common(MOST_IN_HEAT_MAP))
    drawn = [name for name in values if name in largest]
    legend = capfirst(setup.outcome)
    remarks = ["Each query weighs the same. An empty cell has no ratings."]
    if len(drawn) < len(values):
        remarks.append(f"The figure shows the {len(drawn)} most rated of {len(values)} categories.")
    rows = []
    for name, means in values.items():
        written = [numbers.mean(each, graded) for each in means]
        rows.append([_category_name(name), f"{ratings[name]:,}", *written])
    return Card(
        name="categories",
        title=title,
        chart=HeatMap(
            rows=[_category_name(name) for name in drawn],
            columns=setup.conditions,
            values=[values[name] for name in drawn],
            legend=legend if graded else f"{legend}, %",
            percent=not graded,
            limits=analysis.setup.limits,
        ),
        table=TextTable(["Category", "Ratings", *setup.conditions], rows),
        folded=True,
        remarks=remarks,
    )


def _category_tests(analysis: Analysis) -> Card:
    rows = analysis.findings.categories["comparisons"]
    named = [(_category_name(row["category"]), row) for row in rows]
    tested = [row["p_adjusted"] for row in rows if row["p_adjusted"] is not None]
    significant = sum(p < analysis.setup.alpha for p in tested)
    lead = (
        f"{significant:,} of {count(len(tested), 'test')} within a category "
        f"{'is' if significant == 1 else 'are'} significant after "
        f"{wording.correction(analysis)} over the categories, made for each pair of conditions."
    )
    return Card(
        name="category-tests",
        title="Tests within each category",
        answer=lead,
        lead=[lead],
        table=_tests_table(analysis, "Category", named),
        folded=len(rows) > FOLD_AFTER,
        # Notes that give counts differ for every row, and the headline has them already.
        warnings=[note for note in wording.distinct_notes(rows) if "(" not in note],
    )


def query_cards(analysis: Analysis) -> Iterator[Card]:
    if not analysis.setup.compares_queries or wording.is_for_labels(analysis):
        return
    unit, units = wording.units(analysis)
    varied = "the condition" if analysis.setup.has_wordings else "context"
    summary, title = analysis.findings.queries, f"For which {units} does {varied} matter?"
    if not summary["tested"]:
        unrated = f"Undefined. No {unit} has counted ratings in two conditions."
        lead = [unrated if analysis.setup.has_outcome else wording.AWAITS_OUTCOME]
        yield Card(name="query-tests", title=title, lead=lead)
        return
    columns = ["Condition", "Against", capfirst(units), "Significant alone", "After correction"]
    rows = []
    for row in summary["pairs"]:
        counts = [f"{row[name]:,}" for name in ("tested", "significant_unadjusted", "significant")]
        rows.append([*wording.pair_cells(row), *counts])
    yield Card(
        name="query-tests",
        title=title,
        answer=f"The conditions clearly differ on {summary['significant']:,} of "
        f"{count(summary['tested'], unit, units)}, each tested by itself.",
        lead=[
            f"The conditions differ on {summary['significant']:,} of "
            f"{count(summary['tested'], unit, units)} by the Kruskal–Wallis test "
            f"after {wording.correction(analysis)}, and on {summary['significant_unadjusted']:,} "
            "before it. The table counts the tests of each pair of conditions."
        ],
        table=TextTable(columns, rows, labels=2),
        remarks=[
            f"One {unit} has few ratings, so only large differences show. Where none shows, there "
            "may still be one."
        ],
    )
    if not analysis.question and (summary["contexts"] or not analysis.setup.matches):
        yield _contexts(analysis)
    if any(row["category"] for row in summary["by_category"]):
        yield _queries_by_category(analysis)


def _contexts(analysis: Analysis) -> Card:
    rows, title = analysis.findings.queries["contexts"], "Did each context move people?"
    if not rows:
        lead = [
            "Undefined. The study does not say which way its conditions should move people: set "
            "“Intended moves” in its analysis settings."
        ]
        return Card(name="contexts", title=title, lead=lead)
    # Release 0.1.0 stored no count of "leaned".
    cells = [
        [row["condition"], row["intended"], *(f"{row.get(name, 0):,}" for name in VERDICT_HEADINGS)]
        for row in rows
    ]
    columns = ["Condition", "Meant to move", *VERDICT_HEADINGS.values()]
    return Card(
        name="contexts",
        title=title,
        table=TextTable(columns, cells, labels=2),
        remarks=[
            f"Each context is tested against {analysis.setup.baseline} by itself, "
            "without correction: this is a list of contexts to revise, not a finding. One has "
            "failed if it moved people by less than a tenth of the scale. A larger move that is "
            "not significant is “too few to tell” or “leaned the wrong way”."
        ],
    )


def _queries_by_category(analysis: Analysis) -> Card:
    rows = analysis.findings.queries["by_category"]
    cells = []
    for row in sorted(rows, key=lambda row: row["share"] or 0, reverse=True):
        counts = [f"{row['tested']:,}", f"{row['significant']:,}"]
        cells.append([_category_name(row["category"]), *counts, numbers.percent(row["share"])])
    return Card(
        name="queries-by-category",
        title="Significant queries by category",
        lead=[f"By the Kruskal–Wallis test, after {wording.correction(analysis)}."],
        table=TextTable(["Category", "Queries tested", "Significant", "Share"], cells),
        folded=len(rows) > FOLD_AFTER,
    )


def questions_asked(study: Study) -> dict[str, Question]:
    """Return the questions of every version of the questionnaire, by key, as last worded."""
    return {
        question.key: question
        for protocol in study.protocols.all()
        for question in parse_questionnaire(read_protocol(protocol).questionnaire)
    }


def breakdown_cards(analysis: Analysis) -> Iterator[Card]:
    yield from worker_groups.participants_cards(analysis)
    yield from worker_groups.comparison_cards(analysis, planned=False)
    if not (analysis.findings.breakdowns or analysis.findings.group_tests):
        lead = ["Undefined. No worker has answered a questionnaire."]
        if is_published_copy(analysis.study):
            lead = [
                "This study was restored from an archive for publishing, which holds no worker’s "
                "questionnaire answers. The archive’s own report has the breakdowns."
            ]
        yield Card(name="breakdowns", title="Breakdowns by questionnaire answer", lead=lead)
    for number, breakdown in enumerate(analysis.findings.breakdowns, 1):
        yield from _breakdown(analysis, breakdown, name=f"breakdown-{number}")


def _breakdown(analysis: Analysis, breakdown: Row, *, name: str) -> Iterator[Card]:
    title, graded = f"Exploratory: by “{breakdown['question']}”", analysis.setup.graded
    if breakdown["reason"]:
        yield Card(name=name, title=title, lead=[breakdown["reason"]])
        return
    rows = [
        [row["answer"], row["condition"], f"{row['workers']:,}", numbers.mean(row["mean"], graded)]
        for row in breakdown["means"]
    ]
    columns = ["Answer", "Condition", "Workers", "Mean" if graded else "Rate"]
    remarks = []
    if breakdown["hidden"]:
        hidden = count(breakdown["hidden"], "small group")
        remarks.append(f"To protect workers, {hidden} cannot be shown in full.")
    yield Card(name=name, title=title, table=TextTable(columns, rows, labels=2), remarks=remarks)
    if tests := breakdown["comparisons"]:
        yield Card(
            name=f"{name}-tests",
            title=f"Exploratory: differences by “{breakdown['question']}”",
            table=_tests_table(analysis, "Answer", [(row["answer"], row) for row in tests]),
            folded=len(tests) > FOLD_AFTER,
            remarks=[
                "Workers were not randomised into these groups. A difference that is "
                "significant in one group and not in another does not show that they differ."
            ],
        )


def _tests_table(analysis: Analysis, heading: str, rows: list[tuple[str, Row]]) -> TextTable:
    """Tabulate comparisons within parts of the data. Each comes with the name of its part."""
    figures = [wording.difference_heading(analysis), "95% interval", "z", "p", "Corrected p"]
    cells = []
    for name, row in rows:
        p_values = map(numbers.p_value, (row["p_value"], row["p_adjusted"]))
        test = wording.estimate_cells(analysis, row, numbers.decimal(row["z"]), *p_values)
        cells.append([name, *wording.pair_cells(row), numbers.count(row["queries"]), *test])
    return TextTable([heading, "Condition", "Against", "Queries", *figures], cells, labels=3)
