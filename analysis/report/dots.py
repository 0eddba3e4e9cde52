"""Each query's own result, as the dots behind a figure's estimates."""

import math
from dataclasses import dataclass

from django.db.models.functions import Left, Mod
from django.utils.text import Truncator

from analysis.models.results import Analysis
from analysis.presentation.figures import Dot

MOST_DOTS = 1200
MOST_ROWS = 6
LONGEST_LABEL = 80


@dataclass(frozen=True)
class QueryDots:
    conditions: list[str]
    # Each query's id, its text and its mean in each condition.
    queries: list[tuple[int, str, list[float | None]]]
    caption: str = ""

    def of(self, condition: str, baseline: str | None = None) -> list[Dot]:
        """Return each query's mean, less that in `baseline` if there is one."""
        dots = []
        for pk, text, means in self.queries:
            value = means[self.conditions.index(condition)]
            against = means[self.conditions.index(baseline)] if baseline else 0
            if value is not None and against is not None:
                dots.append(Dot(text, value - against, link=f"{pk}/"))
        return dots


def query_dots(analysis: Analysis, *, rows: int) -> QueryDots:
    """Return as many queries as a figure with this many rows of dots has room for."""
    setup = analysis.setup
    # A query's mean would mix the levels of its vignettes, or the models of its pairs.
    if not 0 < rows <= MOST_ROWS or setup.factors or len(setup.matches) > 1:
        return QueryDots(setup.conditions, [])
    rated = analysis.queries.filter(ratings__gt=0).order_by("query")
    total = rated.count()
    if (step := math.ceil(total * rows / MOST_DOTS)) > 1:
        rated = rated.alias(turn=Mod("query_id", step)).filter(turn=0)
    found = rated.values_list(
        "query", Left("query__text", LONGEST_LABEL + 1), "query__key", "means"
    )
    queries = [
        (pk, Truncator(" ".join(text.split()) or key).chars(LONGEST_LABEL), means)
        for pk, text, key, means in found
    ]
    caption = "Some of the grey dots’ scatter is chance. Many with one value form a block."
    if len(queries) < total:
        caption += f" They show {len(queries):,} of the {total:,} queries."
    return QueryDots(setup.conditions, queries, caption if queries else "")
