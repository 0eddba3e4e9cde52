"""The study's link, which identifies a worker and leads them to their participation."""

import secrets
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.views.decorators.http import require_safe

from annotation.access.limits import client_address
from annotation.access.links import entry_path
from annotation.collection import participations
from annotation.collection.capacity import Availability, availability
from annotation.database.light_rows import study_with_key
from annotation.models import Participation, RecruiterId, Study
from annotation.models.participations import id_key
from annotation.records.people import WORKING
from annotation.recruiters.ids import (
    ID_NAMES,
    IdClaim,
    IdRequired,
    Link,
    NotAdmitted,
    attributes_from,
)
from annotation.recruiters.platforms import INVITATION_PARAMETER, OPEN, RECRUITERS
from annotation.recruiters.recruitment import recruiter_of, recruitment_of
from annotation.worker_pages.pages import bad_link, mark_private, no_room_page, study_page

RESUME_COOKIE = "casebench_participation"
RESUME_SECONDS = 30 * 24 * 3600
# These query parameters answer whether the person at a browser is the one who used it last.
CARRY_ON = "carry_on"
SOMEBODY_ELSE = "somebody_else"


class BrowserUsed(Exception):  # noqa: N818
    """The link has no id, but the browser remembers a worker, who may be somebody else."""


@require_safe
def enter(request: HttpRequest, key: str) -> HttpResponse:
    study = next(iter(study_with_key(key)), None)
    if study is None or not study.is_frozen:
        return bad_link(request)
    if request.method == "HEAD":
        return HttpResponse()
    link = Link.from_query(request.META.get("QUERY_STRING", ""))
    try:
        participation = _admit(request, study, link)
    except BrowserUsed:
        query = urlencode(attributes_from(study, link, is_trial=True))
        return mark_private(study_page(request, study, "used_browser", attributes=query))
    except IdRequired:
        return mark_private(_ask_for_id(request, study, link))
    except NotAdmitted as refusal:
        return bad_link(request, refusal.problem, status=400, study=study)
    except participations.NoRoom as no_room:
        return mark_private(no_room_page(request, study, no_room.why))
    if study.link_attributes:
        # A link that lacks a needed one still leads back to a participation, which stays as it is.
        with suppress(NotAdmitted):
            participations.arrive_again(participation, attributes_from(study, link))
    response = HttpResponseRedirect(participation.get_absolute_url())
    # The cookie is optional. It only lets the link lead back to the same pages in this browser.
    response.set_cookie(
        RESUME_COOKIE,
        participation.token,
        max_age=RESUME_SECONDS,
        path=entry_path(study),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return mark_private(response)


def _admit(request: HttpRequest, study: Study, link: Link) -> Participation:
    is_sandbox = study.origin == Study.Origin.SANDBOX
    # In a sandbox, the link can ask for a new worker who bypasses the recruiter.
    simulated = is_sandbox and "simulated" in link
    again = is_sandbox and "again" in link
    is_trial = simulated or again
    recruitment = recruitment_of(study)
    recruiter = RECRUITERS[OPEN] if is_trial else recruiter_of(recruitment)
    remembered = None if is_trial or SOMEBODY_ELSE in link else _remembered(request, study)
    if remembered and CARRY_ON in link:
        return remembered
    try:
        claim = recruiter.identify(recruitment, link)
    except NotAdmitted:
        if remembered and not link.values(*ID_NAMES, INVITATION_PARAMETER):
            raise BrowserUsed from None
        raise
    if remembered and _is_theirs(remembered, claim):
        return remembered
    if remembered and not claim.recruiter_id:
        raise BrowserUsed
    if again and not claim.recruiter_id:
        # The id looks like one of Prolific's, so that paying and exports can be rehearsed with it.
        claim = IdClaim(secrets.token_hex(12))
    arrive = partial(
        participations.arrive,
        study=study,
        recruiter_id=claim.recruiter_id,
        secret=claim.secret,
        is_verified=claim.is_verified,
        simulated=simulated,
        attributes=attributes_from(study, link, is_trial=is_trial),
        address=client_address(request),
    )
    try:
        return arrive()
    except participations.NoRoom as no_room:
        may_open = no_room.why in (Availability.BUSY, Availability.FULL)
        if not (may_open and recruiter.free_abandoned_places(recruitment)):
            raise
    return arrive()


def _remembered(request: HttpRequest, study: Study) -> Participation | None:
    token = request.COOKIES.get(RESUME_COOKIE, "")
    if not (token and token.isprintable()):
        return None
    return study.participations.filter(token=token).first()


def _is_theirs(remembered: Participation, claim: IdClaim) -> bool:
    ids = RecruiterId.objects.filter(participation=remembered)
    if claim.recruiter_id:
        return ids.filter(key=id_key(claim.recruiter_id)).exists()
    # A participation that has neither an id nor consent can go to anybody, like a new one.
    return remembered.state == Participation.State.ARRIVED and not ids.exists()


def _ask_for_id(request: HttpRequest, study: Study, link: Link) -> HttpResponse:
    found = availability(study)
    # Somebody who has changed browser needs no room, but must say who they are.
    if found != Availability.OPEN and not study.participations.filter(state__in=WORKING).exists():
        return no_room_page(request, study, found)
    # If the link does have an id, it is one that was refused.
    is_refused = bool(link.values(*ID_NAMES))
    details = {
        "is_refused": is_refused,
        "is_somebody_else": SOMEBODY_ELSE in link,
        "attributes": attributes_from(study, link, is_trial=True).items(),
    }
    return study_page(request, study, "ask_for_id", 400 if is_refused else 200, **details)
