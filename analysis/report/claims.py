"""What one comparison shows, as a verdict and in words."""

from functools import partial

from analysis.models.results import Analysis, Row
from analysis.presentation import numbers
from analysis.report import wording

# The finding of a study with a margin, by whether it shows a difference and whether equivalence.
FINDINGS = {
    (True, False): "differs",
    (False, True): "equivalent",
    (True, True): "both",
    (False, False): "not yet known",
}
# Each claim's p-value: after Holm's correction, and by itself for a pair that was not planned.
DIFFERENCE = ("p_holm", "p_value")
EQUIVALENCE = ("equivalence_p_holm", "equivalence_p_value")

Claim = tuple[str, str]


def finding_of(analysis: Analysis, row: Row) -> str:
    return FINDINGS[_is_shown(analysis, row, DIFFERENCE), _is_shown(analysis, row, EQUIVALENCE)]


def p_value_of(row: Row, claim: Claim) -> float | None:
    corrected, alone = claim
    return row.get(corrected if row["planned"] else alone)


def _is_significant(analysis: Analysis, row: Row, claim: Claim) -> bool:
    p_value = p_value_of(row, claim)
    return p_value is not None and p_value < analysis.setup.alpha


def _is_shown(analysis: Analysis, row: Row, claim: Claim) -> bool:
    """Whether a claim is significant, and was not bought by choosing whom to exclude."""
    findings, samples = analysis.findings, [row]
    if wording.has_exclusions_after_look(analysis):
        # Every choice of ratings has the same pairs of conditions, in the same order.
        samples.append(findings.robustness["all_ratings"][findings.comparisons.index(row)])
    return all(_is_significant(analysis, each, claim) for each in samples)


def overall(analysis: Analysis) -> str:
    """Sum up the planned comparisons in one sentence."""
    rows = analysis.findings.comparisons
    planned = [row for row in rows if row["planned"]]
    found = [finding_of(analysis, row) for row in planned if row["p_value"] is not None]
    if not found:
        return "No planned comparison can be tested." if planned else "No comparison was planned."
    pairs = "comparisons" if len(planned) == len(rows) else "planned comparisons"
    which = f" in the {pairs if len(planned) > 1 else pairs[:-1]}" if planned != rows else ""
    if differ := sum(each in ("differs", "both") for each in found):
        if len(planned) > 1:
            share = "all" if differ == len(planned) else f"{differ} of the"
            which = f" in {share} {len(planned)} {pairs}".replace("all 2 ", "both ")
        small = ", but by less than matters" if "differs" not in found else ""
        return f"The conditions differ{which}{small}."
    if found == ["equivalent"] * len(planned):
        return f"The conditions are equivalent{which}, within {margin_in_words(analysis)}."
    if len(found) < len(planned):
        which = " where they can be tested"
    return f"The ratings show no clear difference between the conditions{which}."


def preferred(rate: Row) -> str | None:
    """Return the model that wins a pair, if the win rate's whole interval is on its side."""
    if rate["ci_low"] is None or rate["ci_low"] <= 0.5 <= rate["ci_high"]:
        return None
    return str(rate["model" if rate["ci_low"] > 0.5 else "opponent"])


def sentence(analysis: Analysis, row: Row) -> str:
    """Say what a comparison found, and no more than it found."""
    condition, baseline = row["condition"], row["baseline"]
    if row["difference"] is None:
        on = f" on the {wording.outcome_of(analysis, row)}" if "model" in row else ""
        return f"{condition} cannot be tested against {baseline}{on}. {row['reason']}"
    first, second = _means(analysis, row)
    outcome = wording.outcome_of(analysis, row)
    both = f"The {outcome} is {first} in {condition} and {second} in {baseline}"
    if row["p_value"] is None:
        return f"{both}, but that difference cannot be tested. {row['reason']}"
    if analysis.question and not row["planned"]:
        return f"{both}. This pair was not planned, so it describes the data and confirms nothing."
    for claim, what in ((DIFFERENCE, "difference"), (EQUIVALENCE, "equivalence")):
        if _is_significant(analysis, row, claim) and finding_of(analysis, row) == "not yet known":
            return (
                f"{both}, but that is not a finding. Workers were reviewed after results could be "
                f"seen, and the {what} is significant ({_evidence(analysis, row, claim)}) only "
                "without the ratings that do not count."
            )
    if _is_shown(analysis, row, DIFFERENCE):
        return _differs(analysis, row) + _against_margin(analysis, row)
    if _is_shown(analysis, row, EQUIVALENCE):
        return (
            f"The conditions are equivalent within {margin_in_words(analysis)} "
            f"({_evidence(analysis, row, EQUIVALENCE)}). {both}, {_difference(analysis, row)}."
        )
    return f"{_no_clear_difference(analysis, row)} {_ruled_out(analysis, row)}"


def margin_in_words(analysis: Analysis) -> str:
    setup = analysis.setup
    points = (setup.margin or 0) * (1 if setup.graded else 100)
    return f"the margin of ±{points:g} point{'' if points == 1 else 's'}"


def _means(analysis: Analysis, row: Row) -> list[str]:
    graded = analysis.setup.graded
    return [numbers.mean(row[name], graded) for name in ("condition_mean", "baseline_mean")]


def _interval(analysis: Analysis, row: Row) -> str:
    return numbers.interval(row, partial(numbers.difference, graded=analysis.setup.graded))


def _correction(analysis: Analysis) -> str:
    findings = analysis.findings
    if analysis.question and findings.secondary_tests > 1:
        return " after Holm’s correction over all secondary tests"
    is_one_test = sum(each["planned"] for each in findings.comparisons) <= 1
    return "" if is_one_test else " after Holm’s correction"


def _evidence(analysis: Analysis, row: Row, claim: Claim) -> str:
    evidence = wording.p_clause(p_value_of(row, claim) or 0)
    if claim == EQUIVALENCE:
        evidence = f"equivalence {evidence}"
    return evidence + (_correction(analysis) if row["planned"] else ", not planned")


def _difference(analysis: Analysis, row: Row) -> str:
    """Write what follows the two means. Those are as observed, even if the test is adjusted."""
    size = f"a difference of {numbers.difference(row['difference'], analysis.setup.graded)} points"
    if _is_adjusted(row):
        size = f"which after adjusting for the warm-up is {size}"
    evidence = _evidence(analysis, row, DIFFERENCE)
    return f"{size} (95% interval {_interval(analysis, row)}; {evidence})"


def _is_adjusted(row: Row) -> bool:
    return row.get("slope") is not None


def _differs(analysis: Analysis, row: Row) -> str:
    setup, is_up = analysis.setup, row["difference"] > 0
    if setup.graded:
        change = f"Workers gave {'higher' if is_up else 'lower'} answers"
    elif setup.unsure_answer or setup.matches or ":" in analysis.question:
        change = f"The {wording.outcome_of(analysis, row)} is {'higher' if is_up else 'lower'}"
    else:
        positive = wording.either(setup.positive)
        change = f"Workers answered {positive} {'more' if is_up else 'less'} often"
    first, second = _means(analysis, row)
    return (
        f"{change} in {row['condition']} than in {row['baseline']}: {first} against {second}, "
        f"{_difference(analysis, row)}."
    )


def _against_margin(analysis: Analysis, row: Row) -> str:
    """Say whether a difference that was found is large enough to matter."""
    margin, words = analysis.setup.margin, margin_in_words(analysis)
    if margin is None:
        return ""
    if _is_shown(analysis, row, EQUIVALENCE):
        return (
            f" The conditions are also equivalent within {words} "
            f"({_evidence(analysis, row, EQUIVALENCE)}): they differ, but by less than matters."
        )
    if row["ci_low"] > margin or row["ci_high"] < -margin:
        return f" The whole interval lies outside {words}."
    return f" The ratings do not settle whether the difference is within {words}."


def _no_clear_difference(analysis: Analysis, row: Row) -> str:
    first, second = _means(analysis, row)
    pair, evidence = (
        f"{row['condition']} and {row['baseline']}",
        _evidence(analysis, row, DIFFERENCE),
    )
    means = f"{wording.outcome_of(analysis, row)} is {first} against {second}"
    if _is_adjusted(row):
        evidence = f"adjusted for the warm-up, {evidence}"
    if analysis.setup.margin is None:
        return f"The ratings show no clear difference between {pair}: the {means} ({evidence})."
    return (
        f"Whether {pair} differ is not yet known. The {means}, which shows neither a difference "
        f"({evidence}) nor equivalence within {margin_in_words(analysis)} "
        f"({_evidence(analysis, row, EQUIVALENCE)})."
    )


def _ruled_out(analysis: Analysis, row: Row) -> str:
    setup = analysis.setup
    # Release 0.1.0 stored only the 95% interval, which allows for no other test.
    is_old = "ruled_out_below" not in row
    ends = ("ci_low", "ci_high") if is_old else ("ruled_out_below", "ruled_out_above")
    low, high = (numbers.difference(row[name], setup.graded) for name in ends)
    level = f"{95 if is_old else 100 - 100 * setup.alpha:g}% confidence"
    if row["planned"] and _correction(analysis) and not is_old:
        level += " over all the tests"
    return (
        f"Differences below {low} or above {high} points are ruled out, with {level}; those in "
        "between are not."
    )
