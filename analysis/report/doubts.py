"""Everything that should make a reader doubt a finding, and the checks that found nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from analysis.models.results import Analysis, Row
from analysis.presentation import numbers
from analysis.presentation.cards import Card
from analysis.report import claims, robustness, wording
from annotation.text.words import count

FEW_WORKERS = 10
# Krippendorff (2004) draws no conclusion from labels with a lower alpha.
LEAST_ALPHA = 0.667
OTHER_RATINGS = {
    "all_ratings": "with the ratings that do not count",
    "with_flagged": "with all flagged workers",
    "unflagged": "without flagged workers",
    "concurrent": "among workers who joined while both conditions recruited",
}
COUNTS = re.compile(r"\([\d,]+ of [\d,]+( ratings)?\)")
# These only say how the test went.
HARMLESS = (wording.RESPONSES["paired"], wording.VIGNETTES["paired"])
NO_RECORD = (
    "The ratings were collected elsewhere, so Casebench cannot check what was planned, how "
    "workers were assigned or who was left out."
)


class Repeat(NamedTuple):
    """A test of the finding, made again on another choice of ratings."""

    sample: str
    subject: str
    # It is None if those ratings allow no test.
    is_same: bool | None


@dataclass(frozen=True)
class Doubts:
    # Each has a heading, which may be empty, and its sentences.
    reasons: list[tuple[str, str]]
    # What was checked and found in order, and what could not be checked.
    checked: str


def doubts_about(analysis: Analysis, cards: Sequence[Card]) -> Doubts:
    """Gather the analysis's cautions, the warnings of the finding's `cards`, and what they omit."""
    findings, setup = analysis.findings, analysis.setup
    verdicts = list(_verdicts(analysis))
    reasons = [
        *wording.cautions(analysis).items(),
        *_changed(verdicts),
        *_about_workers(analysis),
        *_about_answers(analysis),
        *_warnings(cards),
    ]
    fewest, attrition = _fewest_workers(analysis), findings.robustness["attrition"]
    kept = {name for name, _, _ in verdicts} - {name for name, _, same in verdicts if not same}
    samples = [words for name, words in OTHER_RATINGS.items() if name in kept]
    has_rated = bool(findings.ratings)
    passed = {
        "the analysis is up to date": not (analysis.has_old_methods or analysis.is_out_of_date),
        "no rating came from Casebench’s simulator": has_rated and not findings.simulated_ratings,
        "every task has its planned ratings": setup.protocol_version
        and not (findings.short_tasks or findings.stopped_early),
        # The first methods kept no record of looks.
        "the test was not cut short or changed after a look at the results": setup.protocol_version
        and setup.methods_version > 1
        and not (findings.early_look or findings.follow_up or findings.reviewed_after_look),
        f"at least {FEW_WORKERS} workers rated{_in_each(analysis)}": (fewest or 0) >= FEW_WORKERS,
        "no condition clearly lost more workers than another": attrition["p_value"] is not None
        and not attrition["warning"],
        f"the verdict is the same {wording.listed(samples or [''])}": samples,
    }
    in_order = [words for words, has_passed in passed.items() if has_passed]
    told = [f"Checked: {'; '.join(in_order)}."] if in_order else []
    if has_rated and not (setup.protocol_version or findings.robustness["flow"]):
        told.append(NO_RECORD)
    return Doubts(reasons, " ".join(told))


def _warnings(cards: Sequence[Card]) -> Iterator[tuple[str, str]]:
    """Give each warning once. One about a further finding comes under its card's title."""
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for index, card in enumerate(cards):
        heading = card.title if card.title.endswith("?") else f"{card.title}."
        for text in (each for each in card.warnings if each not in HARMLESS):
            # Many comparisons can give one warning, each with its own counts.
            alike[COUNTS.sub("", text)].setdefault(text, heading if index else "")
    for (text, heading), *others in (each.items() for each in alike.values()):
        yield heading, f"{text} Other comparisons have the same problem." if others else text


def _verdicts(analysis: Analysis) -> Iterator[Repeat]:
    findings, alpha = analysis.findings, analysis.setup.alpha

    def is_significant(p_value: float | None) -> bool:
        return p_value is not None and p_value < alpha

    def of_pair(row: Row) -> tuple[bool, bool, bool]:
        differs = is_significant(claims.p_value_of(row, claims.DIFFERENCE))
        is_equivalent = is_significant(claims.p_value_of(row, claims.EQUIVALENCE))
        return differs, differs and row["difference"] > 0, is_equivalent

    for name, rows in robustness.samples(analysis).items():
        # Nobody knows when the workers of an imported study joined.
        if name == "concurrent" and not findings.robustness["flow"]:
            continue
        for own, other in zip(findings.comparisons, rows, strict=True):
            if own["planned"] and own["p_value"] is not None and own["ratings"] != other["ratings"]:
                is_same = None if other["p_value"] is None else of_pair(own) == of_pair(other)
                yield Repeat(name, " against ".join(wording.pair_cells(own)), is_same)
    factors = findings.factor_analysis or {}
    for name, sample in factors.get("samples", {}).items():
        again = {test["factor"]: test["p_adjusted"] for test in sample["tests"]}
        for test in factors["tests"]:
            first, second = test["p_adjusted"], again.get(test["factor"])
            if first is not None:
                is_same = is_significant(first) == is_significant(second)
                yield Repeat(name, test["factor"], None if second is None else is_same)
    winners = _winners(findings.preferences)
    for name, rows in (findings.preference_analysis or {}).get("samples", {}).items():
        others = _winners(rows)
        for match, winner in winners.items():
            yield Repeat(name, match, winner == others[match] if match in others else None)


def _winners(rates: Sequence[Row]) -> dict[str, str | None]:
    return {
        f"{wording.match_of(row)} in {row['condition']}": claims.preferred(row)
        for row in rates
        if row["ci_low"] is not None
    }


def _changed(verdicts: Sequence[Repeat]) -> Iterator[tuple[str, str]]:
    sentences = []
    for name, words in OTHER_RATINGS.items():
        for outcome, verb in ((False, "changes"), (None, "cannot be tested")):
            found = [v.subject for v in verdicts if v.sample == name and v.is_same is outcome]
            if found:
                named = wording.listed(found) if len(found) <= 3 else count(len(found), "test")
                sentences.append(f"The verdict on {named} {verb} {words}.")
    if sentences:
        yield "It may depend on which ratings count.", " ".join(sentences)


def _fewest_workers(analysis: Analysis) -> int | None:
    """Return the workers in the smallest condition, or None if some ratings have no worker id."""
    findings = analysis.findings
    if findings.unnamed_ratings:
        return None
    sizes = [row["workers"] for row in findings.conditions if row["workers"]]
    return min(sizes, default=findings.workers)


def _in_each(analysis: Analysis) -> str:
    rows = analysis.findings.conditions
    return " in each condition" if len(rows) > 1 and all(row["workers"] for row in rows) else ""


def _about_workers(analysis: Analysis) -> Iterator[tuple[str, str]]:
    fewest = _fewest_workers(analysis)
    if fewest and fewest < FEW_WORKERS:
        where = " in the smallest condition" if len(analysis.findings.conditions) > 1 else ""
        few = f"Only {count(fewest, 'worker')} rated{where}, and others might answer differently."
        yield "Few workers.", few
    if wording.has_exclusions_after_look(analysis):
        yield "Reviewed after a look.", "Workers were reviewed after results could be seen."
    for text in robustness.unreviewed(analysis.findings.robustness):
        yield "Flags await review.", text


def _about_answers(analysis: Analysis) -> Iterator[tuple[str, str]]:
    findings, setup = analysis.findings, analysis.setup
    if findings.unsure_ratings and setup.unsure_rule == "leave_out":
        share = f"{findings.unsure_ratings:,} of {count(findings.ratings, 'rating')}"
        rule = wording.UNSURE_RULES["leave_out"]
        yield "Answers are left out.", f"Answers of “{setup.unsure_answer}” ({share}) {rule}."
    bias = (findings.preference_analysis or {}).get("side_bias", {})
    if bias.get("p_value") is not None and bias["p_value"] < setup.alpha:
        share = numbers.percent(bias["first_share"])
        yield "Workers favoured one side.", f"The side shown first got {share} of the choices."
    alpha = findings.agreement["krippendorff_alpha"]
    # Disagreement widens a test's interval, but nothing allows for it in a label.
    if wording.is_for_labels(analysis) and alpha is not None and alpha < LEAST_ALPHA:
        low = (
            f"Krippendorff’s alpha is {alpha:.3f}, below the usual minimum of {LEAST_ALPHA}, so "
            "other workers might give a task another label."
        )
        yield "Low agreement.", low
