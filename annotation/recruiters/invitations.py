"""Personal links for a lab's own panel."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.http import HttpRequest

from annotation import limits
from annotation.access.links import entry_url
from annotation.database.locking import locked
from annotation.errors import CasebenchError
from annotation.models import Participation, Study, User
from annotation.models.participations import id_key
from annotation.models.recruiting import Invitation
from annotation.records.log import log_event
from annotation.records.people import progress_rank
from annotation.recruiters.ids import MAX_ID_LENGTH
from annotation.recruiters.platforms import INVITATION_PARAMETER, find_invitation


@dataclass(frozen=True)
class Invitee:
    invitation: Invitation
    link: str
    participation: Participation | None

    @property
    def is_used(self) -> bool:
        """Opening a link is not using it: mail scanners open every link."""
        return bool(self.participation and self.participation.state != Participation.State.ARRIVED)


def invite(*, study: Study, names: Iterable[str], by: User | None) -> tuple[int, list[str]]:
    """Make a link for each name that has none. Return how many, and the names that had one."""
    wanted: dict[str, str] = {}
    repeated = []
    for number, name in enumerate(map(str.strip, names), start=1):
        if not name:
            continue
        is_plain = name.isprintable() and not any(mark in name for mark in "{}%")
        # The list of links goes into spreadsheets, which would run a formula.
        if not (is_plain and name[0].isalnum() and len(name) <= MAX_ID_LENGTH):
            raise CasebenchError(
                f"Line {number}: a name starts with a letter or digit, has at most 200 "
                "characters, and holds no tab, brace or percent sign."
            )
        if id_key(name) in wanted:
            repeated.append(name)
        else:
            wanted[id_key(name)] = name
    if not 1 <= len(wanted) <= limits.INVITATIONS.most:
        raise CasebenchError(f"Give from 1 to {limits.INVITATIONS.most:,} names, one on each line.")
    with locked(study.pk) as current:
        if current.state == Study.State.CLOSED:
            raise CasebenchError("The study has closed, so nobody can be invited.")
        known = {id_key(name) for name in current.invitations.values_list("name", flat=True)}
        new = [Invitation(study=study, name=wanted[key]) for key in wanted if key not in known]
        Invitation.objects.bulk_create(new, batch_size=500)
        if new:
            log_event(current, "recruit", f"Made {len(new):,} personal links.", by=by)
    repeated += [name for key, name in wanted.items() if key in known]
    return len(new), list(dict.fromkeys(repeated))


def withdraw_invitation(*, study: Study, token: str, by: User | None) -> None:
    """Make a link stop working. Whoever has answered the consent page keeps their own page."""
    with locked(study.pk) as current:
        invitation = find_invitation(current, token)
        if invitation is None:
            return
        ids = current.recruiter_ids.filter(key=id_key(invitation.name))
        opened = current.participations.filter(
            pk__in=ids.values("participation"), state=Participation.State.ARRIVED
        )
        for participation in opened.select_for_update():
            participation.delete()
        invitation.delete()
        log_event(current, "recruit", "Withdrew a personal link.", by=by)


def invitees(study: Study, request: HttpRequest | None = None) -> list[Invitee]:
    link = f"{entry_url(study, request)}?{INVITATION_PARAMETER}="
    ids = study.recruiter_ids.select_related("participation")
    # Of one person's several participations, the one that got furthest comes last and is kept.
    ranked = sorted(ids, key=lambda each: progress_rank(each.participation))
    participations = {each.key: each.participation for each in ranked}
    return [
        Invitee(each, link + each.token, participations.get(id_key(each.name)))
        for each in study.invitations.all()
    ]
