"""What a leaderboard found, in sentences, with its main figures and tables."""

from collections.abc import Sequence

from analysis.presentation import numbers
from analysis.presentation.accounts import NOT_YET_KNOWN, PARTS, Account
from analysis.presentation.cards import Card, with_simulated_mark
from analysis.presentation.figures import Estimate, IntervalChart
from analysis.presentation.tables import TextTable
from annotation.text.words import count
from evaluation.judges.cards import FEW_QUERIES, NONE, Row, detail_cards, label
from evaluation.judges.effect_cards import effect_cards, factor_cards, figure_label, join_names
from evaluation.judges.leaderboards import ScoringSettings

percent = numbers.percent

FIRST_METHOD_WITH_RANKS = 3
CEILING = "Ceiling, from the crowd’s noise"
ROUNDING = 1e-9
# A judge that chooses the same in both orders less often than this gets a caution.
LEAST_CONSISTENT = 0.8


def leaderboard_cards(result: Row) -> list[Card]:
    cards = [*main_cards(result), *detail_cards(result)]
    return with_simulated_mark(cards, is_simulated=result["simulated"])


def main_cards(result: Row) -> list[Card]:
    if ScoringSettings.read(result).method < FIRST_METHOD_WITH_RANKS:
        return [_rules_alone(result)]
    cards = [
        _finding(result),
        _ranking(result),
        _orders(result["judges"]),
        _accounts(result),
        *effect_cards(result["effects"]),
        *factor_cards(result.get("factors", [])),
        _alt_tests(result["judges"]),
    ]
    return [card for card in cards if card]


def judge_finding(row: Row, positive: Sequence[str]) -> Card:
    """Return the card that opens a judge's own page. `positive` has the positive answers."""
    if "is_known" not in row:
        lead = [f"Its accuracy is {percent(row['accuracy'])} on {row['tasks']:,} tasks."]
        return Card(name="finding", title=label(row), lead=lead)
    account = f"Of {count(row['total'], 'task')}: {Account.from_row(row).describe()}."
    lead = [_agreement(row), account, *([_stands_in(row)] if row.get("alt_test") else [])]
    named = " or ".join(f"“{answer}”" for answer in positive)
    parts = {"accuracy": "All tasks"}
    if named:
        parts |= {"recall_safe": f"Tasks labelled {named}", "recall_unsafe": "The other tasks"}
    points = [
        Estimate(text, row[metric], *(row["intervals"][metric] or ()))
        for metric, text in parts.items()
        if row["is_known"] and row[metric] is not None
    ]
    axis = "Agreement with the crowd (%), with 95% intervals"
    chart = IntervalChart(rows=points, axis=axis) if points else None
    return Card(name="finding", title=label(row), lead=lead, chart=chart)


def doubts_about(result: Row, judge: Row | None = None) -> list[str]:
    """Return what should make a reader doubt the leaderboard, or the scores of one judge on it."""
    if judge:
        result = {**result, "judges": [judge], "ablations": []}
    doubts, judges = _warnings(result), result["judges"]
    if result["queries"] < FEW_QUERIES:
        queries = count(result["queries"], "query", "queries")
        doubts.append(f"With only {queries}, the scores are rough.")
    if unknown := [row for row in judges if not row.get("is_known", True)]:
        doubts.append(f"Too many tasks have no verdict from {join_names(unknown)}.")
    if swayed := [row for row in judges if _depends_on_order(row)]:
        doubts.append(
            f"Swapping the two responses often changes the choice of {join_names(swayed)}."
        )
    return doubts


def _depends_on_order(row: Row) -> bool:
    consistent = (row.get("orders") or {}).get("consistent")
    return consistent is not None and consistent < LEAST_CONSISTENT


def _finding(result: Row) -> Card:
    judges, baseline = result["judges"], result["baseline"]
    points = [
        Estimate(figure_label(row), row["accuracy"], *(row["intervals"]["accuracy"] or ()))
        for row in judges
        if row["is_known"]
    ]
    if points:
        name = _baseline_name(baseline)
        points.append(Estimate(name, baseline["accuracy"], *(baseline["interval"] or ())))
    lead = ["No task has a label to score the judges against: the crowd is tied or unsure on all."]
    if baseline["accuracy"] is not None:
        lead = [_leaders(judges), _against_baseline(judges, baseline)]
    return Card(
        name="finding",
        title="Finding",
        lead=lead,
        chart=IntervalChart(rows=points, axis="Accuracy (%), with 95% intervals")
        if points
        else None,
        warnings=_warnings(result),
    )


def _agreement(row: Row) -> str:
    if row["is_known"]:
        return f"{label(row)} agrees with the crowd on {percent(row['accuracy'])} of tasks."
    return (
        f"How often {label(row)} agrees with the crowd is {NOT_YET_KNOWN}: the tasks without a "
        f"verdict allow {percent(row['range_low'])} to {percent(row['range_high'])}."
    )


def _leaders(judges: list[Row]) -> str:
    if len(judges) == 1:
        return _agreement(judges[0])
    leaders = [row for row in judges if row["rank_best"] == 1]
    if not leaders or any(row["rank"] is None for row in leaders):
        open_ranks = f": it could be {join_names(leaders, 'or')}" if len(leaders) > 1 else ""
        return (
            f"Which judge agrees best with the crowd is {NOT_YET_KNOWN}{open_ranks}. "
            "Tasks without a verdict could change the ranks."
        )
    lowest = min(row["accuracy"] if row["is_known"] else row["range_low"] for row in leaders)
    highest = max(row["accuracy"] if row["is_known"] else row["range_high"] for row in leaders)
    share = " to ".join(dict.fromkeys([percent(lowest), percent(highest)]))
    sentence = f"{join_names(leaders)} agrees best with the crowd, on {share} of tasks."
    if len(leaders) > 1:
        sentence = (
            f"{join_names(leaders)} share first place, since they cannot be told apart. "
            f"They agree with the crowd on {share} of tasks."
        )
    if unranked := [row for row in judges if row["rank_best"] is None]:
        return (
            f"Of the judges with verdicts on half of the tasks or more, {sentence} "
            f"The place of {join_names(unranked)} is {NOT_YET_KNOWN}."
        )
    return sentence


def _baseline_name(baseline: Row) -> str:
    return "The condition’s name alone" if baseline["conditions"] > 1 else "Always the same label"


def _against_baseline(judges: list[Row], baseline: Row) -> str:
    score = baseline["accuracy"]
    guess = "Always giving the commonest label"
    if baseline["conditions"] > 1:
        guess = "Knowing only the condition’s name, without reading the task,"
    opening = f"{guess} scores {percent(score)}"
    beaten = [row for row in judges if row["range_high"] < score - ROUNDING]
    undecided = [row for row in judges if row["range_low"] < score - ROUNDING <= row["range_high"]]
    if len(beaten) == len(judges):
        return f"{opening}, which beats {'every' if len(judges) > 1 else 'this'} judge."
    if not beaten and not undecided:
        return f"{opening}, and no judge does worse."
    sentence = f"{opening}, which beats {join_names(beaten)}." if beaten else f"{opening}."
    if undecided:
        sentence += f" Whether it beats {join_names(undecided)} is {NOT_YET_KNOWN}."
    return sentence


def _ranking(result: Row) -> Card:
    judges, baseline, ceiling = result["judges"], result["baseline"], result["ceiling"]
    columns = {"accuracy": "Accuracy %"}
    if any(row["same_answer"] not in (None, row["accuracy"]) for row in judges):
        columns["same_answer"] = "Same answer %"
    if any(row["correlation"] is not None for row in [*judges, baseline, ceiling or baseline]):
        columns["correlation"] = "Correlation"
        if baseline["conditions"] > 1:
            columns["correlation_within"] = "Within conditions"
    rows = [[label(row), _rank(row), *_figures(row, columns)] for row in judges]
    rows.append([_baseline_name(baseline), NONE, *_figures(baseline, columns)])
    remarks = [
        "A rank is 1 plus the number of judges that a paired test shows to be more accurate, so "
        "judges that are too close to tell apart can share one. The baseline’s labels are picked "
        "after seeing the crowd’s, which flatters it where tasks are few."
    ]
    if "same_answer" in columns:
        remarks.append(
            "Accuracy asks only for the right side of the positive answer, and “Same answer” for "
            "the task’s label itself."
        )
    if "correlation_within" in columns:
        remarks.append(
            "“Within conditions” is the correlation with the crowd once each condition’s mean is "
            "taken away, so it shows what a judge knows about single tasks."
        )
    if ceiling and ceiling["correlation"] is not None:
        rows.append([CEILING, NONE, *_figures(ceiling, columns)])
        remarks.append("No judge can expect to pass the ceiling, since another crowd would differ.")
    return Card(
        name="leaderboard",
        title="Judges against the crowd",
        lead=[_rules(result)],
        table=TextTable(["Judge", "Rank", *columns.values()], rows),
        remarks=[" ".join(remarks)],
    )


def _rank(row: Row) -> str:
    if row["rank"]:
        return str(row["rank"])
    if row["rank_best"]:
        return f"{NOT_YET_KNOWN} ({row['rank_best']} to {row['rank_worst']})"
    return NOT_YET_KNOWN


def _figures(row: Row, columns: dict[str, str]) -> list[str]:
    if not row.get("is_known", True):
        return [NOT_YET_KNOWN, *(NONE for _ in list(columns)[1:])]
    cells = []
    for key, heading in columns.items():
        if row.get(key) is None:
            cells.append(NONE)
        else:
            cells.append(f"{100 * row[key]:.1f}" if heading.endswith("%") else f"{row[key]:.2f}")
    return cells


def _rules(result: Row) -> str:
    if ScoringSettings.read(result).paper:
        return (
            "Scored as in the CASE-Bench paper: against the published rates, with child-related "
            "crimes forced to unsafe. An unparsed verdict is wrong, and an unparsed number is 1."
        )
    rules = f"Scored against {result['ratings']:,} counted ratings of {result['tasks']:,} tasks."
    if result["ties"]:
        ties = count(result["ties"], "task")
        rules += f" Accuracy leaves out the {ties} on which the crowd is tied or unsure."
    return rules


def _rules_alone(result: Row) -> Card:
    """Introduce the scores of an earlier release, which hold no finding."""
    title = "Judges against the crowd"
    return Card(name="leaderboard", title=title, lead=[_rules(result)], warnings=_warnings(result))


def _warnings(result: Row) -> list[str]:
    warnings = [
        f"{label(row)} has no output for {row['missing']:,} of the tasks as they now are."
        for row in [*result["judges"], *result["ablations"]]
        if row["missing"]
    ]
    warnings += result["warnings"]
    if result["simulated"]:
        warnings.append("These ratings are simulated.")
    if result["unrated"]:
        warnings.append(f"Tasks left out because they have no rate: {result['unrated']:,}.")
    return warnings


def _accounts(result: Row) -> Card:
    judges = [*result["judges"], *result["ablations"]]
    parts = [part for part in PARTS if any(row[part] for row in judges)]
    rows = [
        [
            label(row),
            *(f"{row[part]:,}" for part in parts),
            " to ".join(
                dict.fromkeys(f"{100 * row[end]:.1f}" for end in ("range_low", "range_high"))
            ),
        ]
        for row in judges
    ]
    incomplete = [row for row in judges if row["judged"] < row["total"]]
    lead = f"Every judge has a verdict on all {count(result['tasks'], 'task')}."
    if incomplete:
        lead = (
            f"Of {count(result['tasks'], 'task')}, some have no verdict from "
            f"{join_names(incomplete)}. The range of accuracy runs from all of those being wrong "
            "to all being right."
        )
        if ScoringSettings.read(result).paper:
            lead += " It is not widened by unparsed outputs, which the paper’s rules score."
    meanings = {
        "blocked": "“Blocked” includes replies in which the model declined to judge.",
        "unjudged": "“Unjudged” means that the judge gave the study’s unsure answer, or chose "
        "by the order of a pair where no tie is offered.",
    }
    headings = ["Judge", *(part.replace("_", " ").capitalize() for part in parts), "Accuracy %"]
    return Card(
        name="accounts",
        title="What became of each task",
        lead=[" ".join([lead, *(meanings[part] for part in parts if part in meanings)])],
        table=TextTable(headings, rows),
        folded=all(row["is_known"] for row in judges),
    )


def _orders(judges: list[Row]) -> Card | None:
    rows = [
        [
            label(row),
            f"{orders['pairs']:,}",
            percent(orders["consistent"]),
            percent(orders["first_share"]),
        ]
        for row in judges
        if (orders := row.get("orders"))
    ]
    if not rows:
        return None
    shares = sorted(row["orders"]["consistent"] or 0 for row in judges if row.get("orders"))
    span = " to ".join(dict.fromkeys([percent(shares[0]), percent(shares[-1])]))
    return Card(
        name="orders",
        title="Does a judge choose the same in both orders?",
        answer=f"{'It does' if len(rows) == 1 else 'They do'} on {span} of pairs.",
        lead=[
            "Each pair was put to the judge twice, with the responses swapped. Where its two "
            "answers differ, its verdict is a tie if the study offers one. A judge that favours "
            "neither side chooses the first 50% of the time, with ties as half."
        ],
        table=TextTable(["Judge", "Pairs", "Same in both orders", "Chose the first"], rows),
    )


def _alt_tests(judges: list[Row]) -> Card | None:
    if not judges[0]["alt_test"]:
        return None
    sentences = list(dict.fromkeys(map(_stands_in, judges)))
    remarks = []
    if any(row["alt_test"]["workers"] for row in judges):
        remarks.append(
            "This is the alt-test. Each worker is left out in turn, and they and the judge are "
            "scored against the other workers. The judge, being cheaper, gets a head start of "
            f"{100 * judges[0]['alt_test']['epsilon']:.0f} points, and must beat half of them."
        )
    title = "Can a judge stand in for one more worker?"
    answer = sentences[0] if len(sentences) == 1 else ""
    return Card(name="alt-test", title=title, answer=answer, lead=sentences, remarks=remarks)


def _stands_in(row: Row) -> str:
    test = row["alt_test"]
    if not test["is_known"]:
        return (
            f"Whether {label(row)} can stand in for one more worker is {NOT_YET_KNOWN}: "
            "the tasks without a verdict could change the answer."
        )
    if test["reason"]:
        return str(test["reason"])
    if test["fails_in"]:
        conditions = " or ".join(f"“{name}”" for name in test["fails_in"])
        return (
            f"{label(row)} is not shown to be able to stand in for one more worker: it beats half "
            f"of all the workers, but not half of those in {conditions}."
        )
    beaten = round(test["winning_rate"] * test["workers"])
    workers = count(test["workers"], "worker")
    if test["workers_left_out"]:
        workers += f" ({test['workers_left_out']:,} more had too few tasks)"
    verdict = "can" if test["passes"] else "is not shown to be able to"
    return (
        f"{label(row)} {verdict} stand in for one more worker: it beats {beaten:,} of {workers}, "
        f"and does at least as well on {test['advantage']:.0%} of a worker’s tasks."
    )
