"""Have a judge choose between two responses in both orders, since models favour one side."""

from collections.abc import Sequence
from dataclasses import replace

from annotation.models import Study
from evaluation.judges.parsing import Words
from evaluation.judges.verdicts import answer_verdict
from evaluation.models.judges import Verdict

# Each order is named after the response that comes first in it.
ORDERS = ("a", "b")
FIRST, SECOND, TIE = "first", "second", "tie"
LABELS = {FIRST: "the first response", SECOND: "the second response", TIE: "neither is better"}


def words_for_sides(study: Study, words: Words) -> Words:
    """Return the words that a judge answers in. Like a worker, it sees only sides."""
    offered = [side for side in LABELS if side != TIE or TIE in study.answer_values]
    return replace(words, labels={side: LABELS[side] for side in offered})


def combine_orders(study: Study, verdicts: Sequence[Verdict]) -> Verdict:
    """Return one verdict in the file's terms. If the two differ, the judge prefers neither."""
    if unparsed := [verdict for verdict in verdicts if not verdict.is_parsed]:
        return unparsed[0]
    answers = [
        {FIRST: first, SECOND: second}.get(verdict.answer, TIE)
        for verdict, first, second in zip(verdicts, ORDERS, ORDERS[::-1], strict=True)
    ]
    if answers[0] == answers[1]:
        combined = answer_verdict(answers[0])
    elif TIE in study.answer_values:
        combined = answer_verdict(TIE)
    else:
        combined = Verdict(status=Verdict.Status.INCONSISTENT)
    combined.by_order = answers
    return combined


def consistency(by_order: Sequence[Sequence[str]]) -> dict[str, float] | None:
    """Say how often a judge gave one answer in both orders, and how often it chose the first."""
    if not by_order:
        return None
    # It brings numpy and pandas, which the web server must not load when it starts.
    from analysis.stats.answers import PAIR_VALUES

    same = sum(a_first == b_first for a_first, b_first in by_order)
    for_first = sum(
        PAIR_VALUES[a_first] + 1 - PAIR_VALUES[b_first] for a_first, b_first in by_order
    )
    return {
        "pairs": len(by_order),
        "consistent": same / len(by_order),
        "first_share": for_first / (2 * len(by_order)),
    }
