"""The finding of a study of pairs: win rates, the ranking, and the pull of the first side."""

from collections.abc import Iterator, Sequence
from functools import partial

from analysis.models.results import Analysis, Row
from analysis.presentation import numbers
from analysis.presentation.cards import Card
from analysis.presentation.figures import Estimate, GroupedChart
from analysis.presentation.tables import TextTable
from analysis.report import claims, wording
from annotation.text.words import count

MOST_IN_PLOT = 60
FOLD_AFTER = 12
MOST_SENTENCES = 4


def win_rates(analysis: Analysis) -> Card:
    rows, title = analysis.findings.preferences, "Which response do workers prefer?"
    if not rows:
        return Card(name="win-rates", title=title, lead=["Undefined. No rating counts yet."])
    cells = []
    for row in rows:
        counts = [f"{row[name]:,}" for name in ("wins", "ties", "losses")]
        cells.append([row["model"], row["opponent"], row["condition"], *counts, *_rate(row)])
    columns = ["Model", "Against", "Condition", "Wins", "Ties", "Losses", "Win rate"]
    groups: dict[str, dict[str, list[Estimate]]] = {}
    for row in rows[:MOST_IN_PLOT]:
        heading, label = wording.match_of(row), row["condition"]
        if len(analysis.setup.conditions) == 1:
            heading, label = row["model"], f"against {row['opponent']}"
        groups.setdefault(heading, {})[label] = [_estimate(row, "win_rate")]
    remarks = [
        "A tie is half a win, and each query weighs the same. The intervals allow for workers and "
        "queries, and are not corrected for their number."
    ]
    if len(rows) > MOST_IN_PLOT:
        remarks.append(f"The figure shows {MOST_IN_PLOT} of the {len(rows)} win rates.")
    return Card(
        name="win-rates",
        title=title,
        answer=_overall(analysis, rows),
        lead=[*_leaders(analysis), *_rates_in_words(analysis, rows)],
        chart=GroupedChart(groups=groups, axis="Win rate, %", line_at=0.5, limits=(0, 1)),
        table=TextTable([*columns, "95% interval"], cells, labels=3),
        folded=len(cells) > FOLD_AFTER,
        remarks=remarks,
        warnings=list(dict.fromkeys(row["reason"] for row in rows if row["reason"])),
    )


def _overall(analysis: Analysis, rows: Sequence[Row]) -> str:
    if all(row["ci_low"] is None for row in rows):
        return "There are too few ratings to tell which response workers prefer."
    clear = [(row, model) for row in rows if (model := claims.preferred(row))]
    if not clear:
        return "The ratings show no clear preference."
    if len(orders := list(_leaders(analysis))) == 1 == len(analysis.setup.conditions):
        return orders[0]
    if len(clear) > 2:
        return f"Workers lean one way in {len(clear)} of the {len(rows)} comparisons of two models."
    # Several intervals are not corrected for their number, so they show no more than a lean.
    verb, joint = ("prefer", "to") if len(rows) == 1 else ("lean to", "over")
    wins = (
        f"{model} {joint} {row['opponent' if model == row['model'] else 'model']}"
        f"{_where(analysis, row)}"
        for row, model in clear
    )
    return f"Workers {verb} {wording.listed(wins)}."


def _rate(row: Row) -> list[str]:
    return [numbers.percent(row["win_rate"]), numbers.interval(row, numbers.percent)]


def _estimate(row: Row, name: str) -> Estimate:
    return Estimate("", row[name], row["ci_low"], row["ci_high"])


def _where(analysis: Analysis, row: Row) -> str:
    return f" in {row['condition']}" if len(analysis.setup.conditions) > 1 else ""


def _rates_in_words(analysis: Analysis, rows: Sequence[Row]) -> Iterator[str]:
    if len(rows) > MOST_SENTENCES:
        return
    for match in dict.fromkeys(map(wording.match_of, rows)):
        rates = wording.listed(
            "{0}{2} (95% interval {1})".format(*_rate(row), _where(analysis, row))
            for row in rows
            if wording.match_of(row) == match
        )
        yield f"The win rate of {match} is {rates}."
    yield "A rate above 50% favours the model that is named first."


def _details(analysis: Analysis) -> Row:
    return analysis.findings.preference_analysis or {}


def _leaders(analysis: Analysis) -> Iterator[str]:
    for ranking in _details(analysis)["rankings"]:
        if models := ranking["models"]:
            ranks = sorted({each["rank"] for each in models})
            tied = (" = ".join(m["model"] for m in models if m["rank"] == rank) for rank in ranks)
            yield (
                f"From the most preferred to the least, the estimated order"
                f"{_where(analysis, ranking)} is {', '.join(tied)}."
            )


def changes_in_words(analysis: Analysis) -> str:
    tested = [row for row in analysis.findings.comparisons if row["p_holm"] is not None]
    if not tested:
        return "No change in a win rate can be tested. The table says why."
    changed = sum(claims.finding_of(analysis, row) in ("differs", "both") for row in tested)
    tests = f"{count(len(tested), 'planned test')} of a win rate"
    if changed:
        return f"Context changes the preference in {changed} of the {tests}."
    return (
        f"The ratings show no clear change of preference in the {tests}. The intervals show which "
        "changes remain possible."
    )


def changes_chart(analysis: Analysis) -> GroupedChart | None:
    rows = [row for row in analysis.findings.comparisons if row["difference"] is not None]
    groups: dict[str, dict[str, list[Estimate]]] = {}
    for row in rows:
        label = f"{row['condition']} − {row['baseline']}"
        groups.setdefault(wording.match_of(row), {})[label] = [_estimate(row, "difference")]
    axis = "Difference in the win rate, in percentage points"
    return (
        GroupedChart(groups=groups, axis=axis, line_at=0) if 0 < len(rows) <= MOST_IN_PLOT else None
    )


def more_cards(analysis: Analysis) -> Iterator[Card]:
    if rankings := _details(analysis)["rankings"]:
        yield _ranking(rankings)
    yield Card(
        name="side-bias",
        title="Did workers favour the side shown first?",
        lead=[_bias_in_words(_details(analysis)["side_bias"])],
        remarks=[
            "The bias is how much more often a response is chosen when it comes first than when it "
            "comes second: 0 if the side makes no difference, and 1 if the first is always chosen. "
            "Where sides are balanced, a bias favours no model but pulls win rates towards 50%."
        ],
    )


def _ranking(rankings: Sequence[Row]) -> Card:
    write = partial(numbers.difference, graded=True)
    rows, groups = [], {}
    for ranking in rankings:
        name, models = ranking["condition"], ranking["models"]
        for each in models:
            figures = [write(each["strength"]), numbers.interval(each, write)]
            rows.append([name, each["model"], str(each["rank"]), *figures])
        if models:
            groups[name] = {each["model"]: [_estimate(each, "strength")] for each in models}
    chart = GroupedChart(groups=groups, axis="Strength, in log odds", percent=False, line_at=0)
    columns = ["Condition", "Model", "Rank", "Strength", "95% interval"]
    return Card(
        name="ranking",
        title="Ranking of the models",
        chart=chart if 0 < len(rows) <= MOST_IN_PLOT else None,
        table=TextTable(columns, rows, labels=2) if rows else None,
        folded=len(rows) > FOLD_AFTER,
        remarks=[
            "These are Bradley–Terry strengths, with a mean of 0 in each condition. The gap "
            "between two is the log odds that workers prefer the stronger. The order is an "
            "estimate, and models that are close may stand the other way round."
        ],
        warnings=[f"{each['condition']}: {each['reason']}" for each in rankings if each["reason"]],
    )


def _bias_in_words(bias: Row) -> str:
    if bias["first_share"] is None:
        return f"The bias for a side is undefined. {bias['reason']}"
    share = f"The side shown first got {numbers.percent(bias['first_share'])} of the choices"
    if bias["bias"] is None:
        return f"{share}, but the bias is undefined. {bias['reason']}"
    write = partial(numbers.difference, graded=True)
    text = f"{share}, with a tie as half: a bias of {write(bias['bias'])}"
    if bias["p_value"] is None:
        return f"{text}. It has no interval. {bias['reason']}"
    evidence = f"{numbers.interval(bias, write)}; {wording.p_clause(bias['p_value'])}"
    return f"{text} (95% interval {evidence})."


def robustness_cards(analysis: Analysis) -> Iterator[Card]:
    if not (others := _details(analysis).get("samples")):
        return
    stored = {"counted": analysis.findings.preferences, **others}
    rows = [
        [wording.match_of(row), row["condition"], label, *_rate(row)]
        for name, label in wording.SAMPLES.items()
        for row in stored.get(name, [])
    ]
    rows.sort(key=lambda cells: (cells[0], analysis.setup.conditions.index(cells[1])))
    columns = ["Models", "Condition", "Sample", "Win rate", "95% interval"]
    yield Card(
        name="win-rates-robustness",
        title="The win rates with other ratings",
        lead=[wording.about_uncounted(analysis)] if "all_ratings" in stored else [],
        table=TextTable(columns, rows, labels=3),
        folded=len(rows) > 2 * FOLD_AFTER,
    )


def in_methods(analysis: Analysis) -> Iterator[str]:
    if not analysis.findings.preferences:
        return
    yield "Workers chose the better of two responses."
    if analysis.findings.robustness["flow"]:
        yield "Models were not named, and sides were balanced for each task and each worker."
    yield (
        "A model’s win rate against another is a mean over queries in which a tie is half a win, "
        "and its 95% interval allows for workers and queries."
    )
    if any(ranking["models"] for ranking in _details(analysis)["rankings"]):
        yield "Models were ranked in each condition by a Bradley–Terry model."
    yield _bias_in_words(_details(analysis)["side_bias"])
