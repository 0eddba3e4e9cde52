"""What a study's viewers may not see. Pages, the API and downloads all ask here.

That is whatever can identify a worker, and whatever lets somebody take part or claim pay.
"""

from dataclasses import dataclass

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from annotation.access.roles import Role, role_of
from annotation.models import Study, User
from annotation.recruiters.recruitment import link_to_paste
from annotation.services.links import entry_url


@dataclass(frozen=True)
class WaysIn:
    link: str
    # With the recruiter's placeholders. Empty where each person has a link of their own.
    link_to_paste: str
    codes: dict[str, str]


def may_see_private(user: User | None, study: Study) -> bool:
    """`None` is the command line, which can read everything."""
    return user is None or (role_of(user, study) or 0) >= Role.EDITOR


def require_private_access(user: User | None, study: Study) -> None:
    if not may_see_private(user, study):
        raise PermissionDenied(
            "This file can identify workers, so only editors and owners can have it."
        )


def ways_in(study: Study, user: User, request: HttpRequest) -> WaysIn | None:
    if not may_see_private(user, study):
        return None
    return WaysIn(entry_url(study, request), link_to_paste(study, request), study.codes)
