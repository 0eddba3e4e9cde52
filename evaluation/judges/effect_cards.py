"""Show each judge's effects, of conditions and of factors, beside the crowd's."""

from functools import partial

from analysis.presentation import numbers
from analysis.presentation.accounts import NOT_YET_KNOWN
from analysis.presentation.cards import Card
from analysis.presentation.effects import effects_chart
from analysis.presentation.figures import Estimate, IntervalChart
from analysis.presentation.tables import TextTable
from evaluation.judges.cards import NONE, Row, label

CROWD = "The crowd"
MOST_NAMES = 3
MOST_IN_PLOT = 5
HEADINGS = ["Judge", "Swayed", "Difference", "Gap to the crowd", "95% interval", "Adjusted p"]
# The keys are the conclusions of `evaluation.stats.judge_effects`, which pages do not load.
SENTENCES = {
    "more": "It sways {} more than it does people.",
    "less": "It sways {} less than it does people.",
    "the other way": "It sways {} the other way.",
    "no clear gap": "There is no clear gap between people and {}.",
    NOT_YET_KNOWN: f"For {{}} the answer is {NOT_YET_KNOWN}, as some tasks have no verdict.",
    None: "The gap cannot be tested for {}.",
}


def join_names(rows: list[Row], word: str = "and") -> str:
    names = [label(row) for row in rows]
    if len(names) > MOST_NAMES:
        names[MOST_NAMES - 1 :] = [f"{len(names) - MOST_NAMES + 1} others"]
    *others, last = names
    return f"{', '.join(others)} {word} {last}" if others else last


def figure_label(row: Row) -> str:
    return label(row).replace(" (", "\n(")


def effect_cards(effects: list[Row]) -> list[Card]:
    return [
        _card(effect, f"effect-{number}")
        for number, effect in enumerate(effects, 1)
        if effect["crowd"]["difference"] is not None
    ]


def _card(effect: Row, name: str) -> Card:
    graded, judges, crowd = effect["graded"], effect["judges"], effect["crowd"]
    measure = "mean answer" if graded else f"share of {effect['positive']}"
    moved = numbers.difference(crowd["difference"], graded)
    sentences = [
        f"Against “{effect['baseline']}”, “{effect['condition']}” moves the crowd’s {measure} by "
        f"{moved} points."
    ]
    for swayed, sentence in SENTENCES.items():
        if alike := [row for row in judges if row["swayed"] == swayed]:
            is_all = len(alike) == len(judges) > 1
            everyone = "any judge" if swayed in ("no clear gap", None) else "every judge"
            sentences.append(sentence.format(everyone if is_all else join_names(alike)))
    shown, lead = [(CROWD, crowd)], [" ".join(sentences)]
    if (majority := effect["majority"]) is not None:
        shown.append((f"{CROWD}’s majority", {"difference": majority}))
        lead.append(
            "A judge gives one verdict where a crowd is split. One that always sided with the "
            f"majority would move by {numbers.difference(majority, graded)} points."
        )
    rows = [
        [text, NONE, numbers.difference(row["difference"], graded), NONE, NONE, NONE]
        for text, row in shown
    ]
    rows += [_row(row, graded) for row in judges]
    shown += [(figure_label(row), row) for row in judges if row["is_known"]]
    points = [
        Estimate(text, row["difference"], row.get("ci_low"), row.get("ci_high"))
        for text, row in shown
        if row["difference"] is not None
    ]
    remarks = ["The test of the gap allows for workers and queries, with Bonferroni’s adjustment."]
    reasons = [row["reason"] for row in judges if row["reason"] and row["swayed"] != NOT_YET_KNOWN]
    return Card(
        name=name,
        title=f"Are judges swayed by “{effect['condition']}” as much as people are?",
        answer=lead[0],
        lead=lead,
        chart=IntervalChart(
            rows=points,
            axis=f"Change in the {'mean answer' if graded else 'share'} (points)",
            percent=not graded,
            zero_line=True,
        ),
        table=TextTable(HEADINGS, rows, labels=2),
        folded=True,
        remarks=[" ".join([*remarks, *effect["notes"]])],
        warnings=list(dict.fromkeys(reasons)),
    )


def _row(row: Row, graded: bool) -> list[str]:
    def write(key: str) -> str:
        return NONE if row[key] is None else numbers.difference(row[key], graded)

    opening = [label(row), row["swayed"] or NONE]
    if not row["is_known"]:
        allowed = f"{write('range_low')} to {write('range_high')}"
        return [*opening, f"The tasks without a verdict allow a difference of {allowed}."]
    interval = NONE if row["gap_low"] is None else f"{write('gap_low')} to {write('gap_high')}"
    p_value = numbers.p_value(row["adjusted_p_value"])
    return [*opening, write("difference"), write("gap"), interval, p_value]


def factor_cards(comparisons: list[Row]) -> list[Card]:
    return [_factor_card(each, f"factors-{number}") for number, each in enumerate(comparisons, 1)]


def _factor_card(comparison: Row, name: str) -> Card:
    graded, judges = comparison["graded"], comparison["judges"]
    series = {CROWD: comparison["crowd"]} | {label(row): row for row in judges if not row["reason"]}
    rows = [
        [
            effect["factor"],
            effect["level"],
            who,
            numbers.difference(effect["difference"], graded),
            numbers.interval(effect, partial(numbers.difference, graded=graded)),
        ]
        for who, found in series.items()
        for effect in found["effects"]
    ]
    measure = "mean answer" if graded else f"share of {comparison['positive']}, in points"
    drawn = {who: found["effects"] for who, found in list(series.items())[: MOST_IN_PLOT + 1]}
    remarks = ["That a factor is significant for one and not for another is no test of their gap."]
    if len(drawn) < len(series):
        remarks.append(f"The figure has the first {MOST_IN_PLOT} judges, and the table has all.")
    return Card(
        name=name,
        title="Do judges care about what people care about?",
        lead=[_cares(who, found["tests"], comparison) for who, found in series.items()],
        chart=effects_chart(drawn, axis=f"Effect on the {measure}", percent=not graded),
        table=TextTable(["Factor", "Level", "Who", "Effect", "95% interval"], rows, labels=3),
        folded=True,
        remarks=[" ".join(remarks)],
        warnings=[f"{label(row)}: {row['reason']}" for row in judges if row["reason"]],
    )


def _cares(who: str, tests: list[Row], comparison: Row) -> str:
    tests = sorted(tests, key=lambda test: -test["spread"])
    tested = [test for test in tests if test["p_adjusted"] is not None]
    sentences = []
    if clear := [test["factor"] for test in tested if test["p_adjusted"] < comparison["alpha"]]:
        order = ", from most to least:" if len(clear) > 1 else ""
        sentences.append(f"{who} is clearly moved by{order} {', '.join(clear)}.")
    elif tested:
        which = "factor" if len(tested) == len(tests) else "factor that can be tested"
        sentences.append(f"{who} shows no clear effect of any {which}.")
    # A judge that follows one factor without exception leaves no error to test it against.
    if untested := [test for test in tests if test not in tested]:
        first = untested[0]
        span = numbers.difference(first["spread"], comparison["graded"]).removeprefix("+")
        sentences.append(
            f"{who} has no test of {', '.join(test['factor'] for test in untested)}. "
            f"{first['reason']} The levels of {first['factor']} span {span} points."
        )
    return " ".join(sentences)
