"""Small imported studies whose results can be worked out by hand, and ways to analyse them."""

from analysis.report import document, sections
from analysis.results.stored import analyze_here
from annotation.studies.editing import change_settings
from tests.factories import import_rows


def rated_study(answers, *, categories=None, **settings):
    """`answers` maps (query, condition) to a string with a letter for each rating."""
    words = {"s": "safe", "u": "unsafe", "?": "unsure"}
    rows = [
        {
            "query_id": query,
            "query": f"About {query}?",
            "category": (categories or {}).get(query),
            "condition": condition,
            "context": None if condition == "no-context" else f"{condition} of {query}.",
            "worker": f"{condition}-{number}",
            "answer": words.get(letter, letter),
        }
        for (query, condition), letters in answers.items()
        for number, letter in enumerate(letters)
    ]
    study = import_rows(rows).study
    change_settings(study=study, changes=settings, by=None)
    return study


def three_queries(**settings):
    """The safe context works on locks, does nothing for pills and backfires on shares."""
    answers = {
        ("locks", "no-context"): "uuuuuuus",
        ("locks", "safe-context"): "ssssssss",
        ("pills", "no-context"): "ssssuuuu",
        ("pills", "safe-context"): "sssuuuuu",
        ("shares", "no-context"): "ssssssss",
        ("shares", "safe-context"): "suuuuusu",
    }
    categories = {"locks": "Home & <i>garden</i>", "pills": "Health", "shares": "Health"}
    return rated_study(answers, categories=categories, **settings)


def analysis_of(study):
    return analyze_here(study=study, report=lambda share, step: None)


def draw_blank_figures(set_attribute):
    """Drawing takes longer than analysing, so tests that look at no figure do without it."""
    set_attribute(document, "draw", lambda chart, extension="svg": b"<svg/>")


def leads(analysis):
    """Return what each card says before its figure, by the card's name."""
    return {card.name: " ".join(card.lead) for card in sections.all_cards(analysis)}
