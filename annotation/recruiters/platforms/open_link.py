from annotation.models import Study
from annotation.models.recruiting import Recruitment
from annotation.recruiters.ids import ID_NAMES, VAGUE_NAMES, Link
from annotation.recruiters.interface import Claim, NotAdmitted, Recruiter
from annotation.recruiters.prolific.arrivals import secret_in


class IdWanted(NotAdmitted):
    """The worker can mend this themselves, by typing their id."""


class OpenLink(Recruiter):
    label = "An open link"
    summary = "Anybody who has the link can take part."

    def identify(self, recruitment: Recruitment, link: Link) -> Claim:
        needs_id = recruitment.pay_by == Recruitment.PayBy.ID
        names = [name for name in ID_NAMES if needs_id or name not in VAGUE_NAMES]
        if recruiter_id := link.id(*names):
            is_prolifics = recruiter_id == link.id("PROLIFIC_PID")
            return Claim(recruiter_id, secret=secret_in(link) if is_prolifics else "")
        is_live = recruitment.study.origin == Study.Origin.LIVE
        # A sandbox asks only when the link is broken, which is what its researcher tries out.
        if needs_id and (is_live or link.values(*ID_NAMES)):
            raise IdWanted
        return Claim()
