"""Draw the pages that every worker passes through once, with blanks, and then only fill those in.

A stencil is kept under all that its template could read, so it cannot go stale or show one worker
anything of another's. The template therefore gets only a little of the study and participation.
"""

import secrets
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.template.loader import render_to_string
from django.utils.html import conditional_escape

from annotation.models import Participation, Study
from annotation.records.frozen import identity_of
from annotation.records.protocols import seen_settings
from annotation.text.translations import wording_key

PAGES = ("consent", "tutorial", "task")
# A template may show these, but cannot see their values: to it, each is just some text.
BLANKS = ("home", "at", "position", "done", "context_html", "query_html", "questions_html")


def can_fill(name: str, context: Mapping[str, Any]) -> bool:
    return name in PAGES and all(isinstance(each, Hashable) for each in context.values())


def fill(name: str, participation: Participation, context: Mapping[str, Any]) -> str:
    """Return what the template would. `context` has neither study nor participation."""
    page = _Page(
        name,
        details=tuple(each for each in context.items() if each[0] not in BLANKS),
        protocol=identity_of(participation),
        wording=wording_key(),
        state=participation.state,
        participation=participation,
    )
    pieces = list(_stencil(page))
    filled = {blank: conditional_escape(context[blank]) for blank in set(pieces[1::2])}
    pieces[1::2] = map(filled.__getitem__, pieces[1::2])
    return "".join(pieces)


def with_fixed_details(context: dict[str, Any], study: Study) -> dict[str, Any]:
    """Add the details that are fixed on opening, and so need working out once."""
    work_out = context.get("fixed_details")
    return context | work_out(study) if work_out else context


@dataclass(frozen=True)
class _Page:
    name: str
    details: tuple[tuple[str, Any], ...]
    protocol: Hashable
    wording: str
    state: str
    # Anybody who has that protocol will do.
    participation: Participation = field(compare=False)


@lru_cache(maxsize=128)
def _stencil(page: _Page) -> tuple[str, ...]:
    """Return the page's fixed pieces, with the name of a blank between each two."""
    participation, study = page.participation, page.participation.study
    # Researchers' texts are part of the page, and cannot contain a mark that is drawn now.
    mark = secrets.token_hex()
    context = dict(page.details) | {blank: f"{mark}{blank}{mark}" for blank in BLANKS}
    context = with_fixed_details(context, study) | {
        "study": {"origin": study.origin, "sorts_workers": study.sorts_workers},
        "protocol": seen_settings(participation),
        "participation": {"state": page.state, "protocol": participation.protocol},
    }
    return tuple(render_to_string(f"worker/{page.name}.html", context).split(mark))
