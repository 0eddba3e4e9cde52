"""A study's five places, and the pages that each holds, for `{% load places %}`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django import template
from django.template import Context
from django.urls import reverse

from annotation.models import Study
from annotation.recruiters.platforms import PROLIFIC
from annotation.recruiters.recruitment import recruiter_of, recruitment_of

register = template.Library()

SET_UP, PLAN, COLLECT, RESULTS, SHARE = "Set up", "Plan", "Collect", "Results", "Share"
SETTINGS = "admin:annotation_study_change"
# The place and page that an address belongs to: by its name, or else by its namespace.
LOCATIONS = {
    "study": (SET_UP, "Tasks"),
    "importing": (SET_UP, "Tasks"),
    "contexts": (SET_UP, "Contexts"),
    "admin": (SET_UP, "Settings"),
    "study:setup": (SET_UP, "Checklist"),
    "study:checks": (SET_UP, "Checks"),
    "study:check": (SET_UP, "Checks"),
    "study:new_check": (SET_UP, "Checks"),
    "planner": (PLAN, ""),
    "opening": (COLLECT, "Review and open"),
    "study:overview": (COLLECT, "Progress"),
    "recruiters": (COLLECT, "Payments"),
    "recruiters:recruit": (COLLECT, "Recruiting"),
    "recruiters:invitations": (COLLECT, "Invitations"),
    "recruiters:prolific": (COLLECT, "Prolific API"),
    "recruiters:publish": (COLLECT, "Prolific API"),
    "recruiters:add_places": (COLLECT, "Prolific API"),
    "recruiters:submissions": (COLLECT, "Submissions"),
    "study:workers": (COLLECT, "Workers"),
    "study:worker": (COLLECT, "Workers"),
    "study:reveal": (COLLECT, "Workers"),
    "analysis": (RESULTS, ""),
    "judges": (RESULTS, ""),
    "endpoints": (RESULTS, ""),
    "share": (SHARE, "Report and data"),
    "archives": (SHARE, "Archive"),
    "study:clone": (SHARE, "Clone"),
    "access": (SHARE, "People"),
    "access:log": (SHARE, "Log"),
}


class Link(NamedTuple):
    label: str
    url: str
    is_current: bool


@register.inclusion_tag("study/_places.html", takes_context=True)
def places(context: Context, study: Study) -> dict[str, Any]:
    """Show the row of places, and under it the pages of the place that the reader is in."""
    match = context["request"].resolver_match
    place, page = LOCATIONS.get(match.view_name) or LOCATIONS.get(match.namespace, ("", ""))
    is_imported, is_draft = study.origin == Study.Origin.IMPORTED, study.state == Study.State.DRAFT
    if page == "Progress" and (is_draft or is_imported):
        place, page = LOCATIONS["study:setup"]
    elif place == COLLECT and is_imported:
        place = SET_UP
    # A page that serves two places, such as a model's run, says which it is in.
    place, page = LOCATIONS.get(context.get("belongs_to") or "", (place, page))
    first_pages = {
        SET_UP: "study:setup",
        PLAN: "planner:study",
        COLLECT: "opening:review" if is_draft else "study:overview",
        RESULTS: "analysis:results",
        SHARE: "share:report",
    }
    if is_imported:
        del first_pages[PLAN], first_pages[COLLECT]
    pages = list(_pages(place, study, context))
    return {
        "place": place,
        "places": [_link(study, *each, current=place) for each in first_pages.items()],
        "pages": [_link(study, *each, current=page) for each in pages],
    }


def _link(study: Study, label: str, name: str, *, current: str) -> Link:
    url = reverse(name, args=[study.pk if name == SETTINGS else study.slug])
    return Link(label, url, label == current)


def _pages(place: str, study: Study, context: Context) -> Iterator[tuple[str, str]]:
    """Yield each page's label and the name of its address. Plan and Results list their own."""
    if place == SET_UP:
        yield "Checklist", "study:setup"
        yield "Tasks", "study:tasks"
        yield "Contexts", "contexts:study"
        yield "Settings", SETTINGS
        if study.origin != Study.Origin.IMPORTED:
            yield "Checks", "study:checks"
            if study.tasks.exists():
                yield "Preview", "study:preview"
        elif study.state != Study.State.DRAFT:
            yield "Workers", "study:workers"
    elif place == COLLECT:
        yield from _collecting_pages(study, may_see_private=bool(context.get("may_see_private")))
    elif place == SHARE:
        yield "Report and data", "share:report"
        yield "Archive", "archives:study"
        if context.get("can_edit"):
            yield "Clone", "study:clone"
        yield "People", "access:sharing"
        yield "Log", "access:log"


def _collecting_pages(study: Study, *, may_see_private: bool) -> Iterator[tuple[str, str]]:
    is_draft = study.state == Study.State.DRAFT
    yield ("Review and open", "opening:review") if is_draft else ("Progress", "study:overview")
    yield "Recruiting", "recruiters:recruit"
    recruitment = recruitment_of(study)
    if may_see_private and not recruiter_of(recruitment).has_one_link:
        yield "Invitations", "recruiters:invitations"
    if may_see_private and recruitment.recruiter == PROLIFIC:
        yield "Prolific API", "recruiters:prolific"
        if not is_draft:
            yield "Submissions", "recruiters:submissions"
    if not is_draft:
        yield "Workers", "study:workers"
        if may_see_private:
            yield "Payments", "recruiters:payments"
