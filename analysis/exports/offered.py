"""The exports that Share offers: first those for publishing, then the private ones."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from analysis.exports.tables import TABLES, holds_free_text
from annotation.models import Study

# Each table's title, and what it holds.
WORDS = {
    "labels": ("Labels", "A row for each task"),
    "pairs": ("Chosen and rejected", "The labels as prompt, chosen and rejected, without ties"),
    "ratings": ("Ratings", "Every rating, counted or not"),
    "warm-up": ("Warm-up answers", "What everybody answered before their condition was drawn"),
    "factor-effects": ("Effects of levels", "Each level against its reference"),
    "factor-tests": ("Tests of factors", "One for each factor and interaction"),
    "preferences": ("Win rates", "Each model against each opponent, in each condition"),
    "comparisons": ("Comparisons", "The headline tests and their robustness checks"),
    "question-tests": ("Other questions’ tests", "The secondary comparisons, corrected together"),
    "category-tests": ("Category tests", "A row for each category and pair of conditions"),
    "query-tests": ("Query tests", "The Kruskal–Wallis and pairwise tests of each query"),
    "competence": ("Competence", "Each worker’s, by Dawid–Skene and MACE"),
    "casebench": ("CASE-Bench layout", "Tasks and ratings, as that benchmark released them"),
    "group-tests": ("Groups of workers", "Whether they differ, with each group’s exact figures"),
    "rulings": ("Rulings", "Each ruling with its expert and reason, withdrawn or not"),
    "participations": (
        "Participations",
        "A row for each worker, with their times, feedback and questionnaire answers",
    ),
}
# What the private version of a table adds, besides free text.
ADDED = {
    "ratings": "Also when each was given, reviewers’ reasons, and any attributes of workers",
    "warm-up": "Also how long each page took",
}


def offered_exports(
    study: Study, *, with_analysis: bool, question: str = ""
) -> list[dict[str, Any]]:
    offered = [
        {"name": name, "extensions": table.extensions} | version
        for name, table in ((name, TABLES[name]) for name in WORDS)
        if table.is_offered(study) and (with_analysis or not table.needs_analysis)
        for version in _versions(study, name, question)
    ]
    return sorted(offered, key=lambda each: each["is_private"])


def _versions(study: Study, name: str, question: str) -> Iterator[dict[str, Any]]:
    table, (title, about) = TABLES[name], WORDS[name]
    has_text = table.has_answers and holds_free_text(study)
    options = {}
    if has_text:
        about, options["private"] = f"{about}, without free text", "false"
    if question and table.is_by_question:
        title, options["question"] = f"{title} of “{question}”", question
    yield _version(title, about, options, is_private=not table.is_public)
    if table.has_answers:
        more = "free text and times" if has_text else "times"
        yield _version(f"{title} with {more}", ADDED[name], {"private": "true"}, is_private=True)


def _version(
    title: str, about: str, options: dict[str, str], *, is_private: bool
) -> dict[str, Any]:
    query = f"?{urlencode(options)}" if options else ""
    return {"title": title, "about": about, "query": query, "is_private": is_private}
