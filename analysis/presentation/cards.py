"""A card is one part of a results page or report: a heading with text, a figure and a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from django.http import Http404, HttpResponse

from analysis.presentation.drawing import FIGURE_TYPES, draw
from analysis.presentation.figures import Chart, GroupedChart, IntervalChart
from analysis.presentation.layout import Layout, lay_out
from analysis.presentation.tables import TextTable, one_line
from analysis.presentation.terms import explain
from annotation.files import download_headers


@dataclass(frozen=True, kw_only=True)
class Card:
    """`lead` comes before the figure, `warnings` after it, and `remarks` after the table."""

    # The name is used in the addresses and file names of its figure and table.
    name: str
    title: str
    # Its finding in one sentence, which a page shows even while the card is closed.
    answer: str = ""
    lead: Sequence[str] = ()
    chart: Chart | None = None
    caption: str = ""
    table: TextTable | None = None
    # Whether the table is so long that a page shows it only on request.
    folded: bool = False
    remarks: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def figure(self) -> Layout | None:
        return lay_out(self.chart) if self.chart else None

    def lead_terms(self) -> dict[str, str]:
        """Explain the statistical terms in the figure and the sentences around it."""
        drawn = ["95% interval"] if isinstance(self.chart, IntervalChart | GroupedChart) else []
        return explain([self.answer, *self.lead, *self.warnings, *drawn])

    def table_terms(self) -> dict[str, str]:
        """Explain the further terms in the title, the table and the remarks."""
        known, columns = self.lead_terms(), self.table.columns if self.table else ()
        terms = explain([self.title, *self.remarks], headings=columns)
        return {term: meaning for term, meaning in terms.items() if term not in known}


def with_simulated_mark(cards: Iterable[Card], *, is_simulated: bool) -> list[Card]:
    """Have each card's figure say whether its ratings are simulated."""
    return [
        replace(card, chart=replace(card.chart, is_simulated=is_simulated)) if card.chart else card
        for card in cards
    ]


def as_latex(cards: Iterable[Card], cautions: Iterable[str] = ()) -> str:
    """Write the cards' tables. The page's cautions and warnings go with them, as comments."""
    tables = [
        _comments(card.warnings) + card.table.as_latex(card.title) for card in cards if card.table
    ]
    head = _comments(["These tables need \\usepackage{booktabs,graphicx}.", *cautions])
    return "\n".join([head, *tables])


def _comments(texts: Iterable[str]) -> str:
    return "".join(f"% {one_line(text)}\n" for text in texts)


def card_response(
    cards: Iterable[Card], *, name: str, extension: str, prefix: str, cautions: Iterable[str] = ()
) -> HttpResponse:
    """Return the file that `analysis/_card.html` links to. Its name starts with `prefix`."""
    card = next((card for card in cards if card.name == name), None)
    if card and card.table and extension == "tex":
        return file_response(f"{prefix}-{name}", extension, as_latex([card], cautions))
    if card and card.chart and extension in FIGURE_TYPES:
        return file_response(f"{prefix}-{name}", extension, draw(card.chart, extension))
    raise Http404


def file_response(name: str, extension: str, content: str | bytes) -> HttpResponse:
    """Send a figure or LaTeX as a download."""
    content_type = FIGURE_TYPES.get(extension, "text/x-tex; charset=utf-8")
    return HttpResponse(content, content_type, headers=download_headers(f"{name}.{extension}"))
