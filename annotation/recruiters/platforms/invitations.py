from annotation.models.recruiting import Recruitment
from annotation.recruiters.ids import Link
from annotation.recruiters.interface import Claim, NotAdmitted, Recruiter

PARAMETER = "invitation"


class Invitations(Recruiter):
    label = "Personal invitations"
    summary = "A link for each member of your own panel."
    has_one_link = False

    def identify(self, recruitment: Recruitment, link: Link) -> Claim:
        token = link.id(PARAMETER)
        invitations = recruitment.study.invitations
        invitation = invitations.filter(token=token).first() if token.isalnum() else None
        if invitation is None:
            raise NotAdmitted("invitation")
        return Claim(invitation.name, is_verified=True)
