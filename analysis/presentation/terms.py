"""Statistical terms in everyday words, which a page gives beside the text that uses them."""

import re
from collections.abc import Iterable, Mapping

Terms = Mapping[str, tuple[str | None, str | None, str]]

# Each term: how it appears in a sentence, its whole heading in a table, and what it means.
TERMS: Terms = {
    "Points": (
        r"[\d.] points?\b",
        r".*, points",
        "For shares, percentage points: from 40% to 50% is 10 points. On a scale, its own units.",
    ),
    "95% interval": (
        r"95% interval|[Tt]he intervals",
        r"95% interval",
        "The values that fit the data. Such a range holds the true value in 95 studies of 100.",
    ),
    "p": (
        r"\bp [=<]|p-value|significant",
        r"(.* )?p( .*)?|Significant.*",
        "How often chance alone would give a result this strong if there were no real effect. "
        "A result is called significant if p is small, usually below 0.05.",
    ),
    "Correction": (
        r"Holm|Bonferroni|Hochberg",
        r".*Holm.*|Corrected p|After correction",
        "Making many tests gives chance many tries. Holm’s correction, like Bonferroni’s and "
        "Benjamini and Hochberg’s, raises each p to allow for that.",
    ),
    "Equivalence": (
        r"equivalen(t|ce)",
        r"Equivalence p",
        "Evidence that any difference is smaller than the margin: the least that would matter.",
    ),
    "Exploratory": (
        r"[Ee]xploratory",
        None,
        "Not planned beforehand, so it suggests what to test next and confirms nothing.",
    ),
    "Effect size": (
        None,
        r"Cohen.*|Effect size",
        "Cohen’s h and d put a difference on a common scale: 0.2 is small, and 0.8 large.",
    ),
    "Standard error": (
        r"standard error",
        r"Standard error",
        "How much an estimate would typically change if the study were run again.",
    ),
    "z": (
        None,
        r"z",
        "The difference divided by its uncertainty. Beyond about ±2 is rarely chance.",
    ),
    "F": (r"\bF test", r"F", "How much the groups differ, against what chance would give."),
    "df": (None, r"df", "Degrees of freedom: roughly, how many independent pieces of evidence."),
    "Win rate": (r"win rate", r"Win rate", "How often a response is preferred. A tie is half."),
    "Log odds": (r"log odds", None, "A gap of 0 is an even chance, 1 is 73%, and 2 is 88%."),
    "Interaction": (r"\binteraction", None, "One factor’s effect depends on another’s level."),
    "Kruskal–Wallis": (
        r"Kruskal",
        None,
        "A test of whether one query’s answers differ among all the conditions.",
    ),
    "Krippendorff’s alpha": (
        r"Krippendorff",
        r"Krippendorff.*",
        "How well workers agree: 1 is always, and 0 no more than by chance. The nominal level asks "
        "only whether two answers are the same; ordinal and interval give credit for being close.",
    ),
    "Kappa": (r"\bkappa", r".*[Kk]appa", "Agreement beyond chance: 1 is perfect, and 0 is none."),
    "Dawid–Skene and MACE": (
        r"Dawid|MACE",
        r"Median competence",
        "Two ways to label a task that give more weight to workers who agree with others. That "
        "weight, from 0 to 1, is a worker’s competence.",
    ),
    "Strictness": (r"\bstrictness", None, "A worker’s lean towards one answer, whatever the task."),
}


def explain(
    texts: Iterable[str], *, headings: Iterable[str] = (), terms: Terms = TERMS
) -> dict[str, str]:
    """Return the meaning of each term in some sentences, or in a table's headings."""
    text, columns = " ".join(texts), list(headings)
    return {
        term: meaning
        for term, (in_text, as_heading, meaning) in terms.items()
        if (in_text and re.search(in_text, text))
        or (as_heading and any(re.fullmatch(as_heading, column) for column in columns))
    }
