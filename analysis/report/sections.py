"""The sections of an analysis, in the order in which they are read."""

from analysis.models import Analysis
from analysis.presentation.cards import Card, with_simulated_mark
from analysis.report import finding, robustness, subgroups

# A section's title is its name with a capital.
SECTIONS = {
    "finding": finding.cards,
    "categories": subgroups.category_cards,
    "queries": subgroups.query_cards,
    "robustness": robustness.robustness_cards,
    "agreement": robustness.agreement_cards,
    "breakdowns": subgroups.breakdown_cards,
}


def cards_of(analysis: Analysis, *sections: str) -> list[Card]:
    cards = (card for name in sections for card in SECTIONS[name](analysis))
    return with_simulated_mark(cards, is_simulated=bool(analysis.findings.simulated_ratings))


def sections_of(analysis: Analysis) -> dict[str, list[Card]]:
    """Return the sections that have something to say of this study."""
    return {name: cards for name in SECTIONS if (cards := cards_of(analysis, name))}


def all_cards(analysis: Analysis) -> list[Card]:
    return cards_of(analysis, *SECTIONS)
