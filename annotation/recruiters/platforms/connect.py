import re

from annotation.errors import CasebenchError
from annotation.models import Ending
from annotation.models.recruiting import Recruitment
from annotation.recruiters.ids import Link
from annotation.recruiters.interface import Claim, NotAdmitted, Recruiter

SCREEN_OUTS = (Ending.FAILED_COMPREHENSION, Ending.BARRED)


class Connect(Recruiter):
    label = "CloudResearch Connect"
    summary = "Connect adds each participant’s id to the link by itself."
    site = "Connect"
    minimum_hourly_cents = {"USD": 750}
    url_settings = {
        "completion_url": (
            "Connect’s redirect URL",
            "Paste all of it. If empty, set the project to take the completion code instead.",
        ),
        "screen_out_url": (
            "Connect’s partial-completion URL",
            "Optional. For those who fail comprehension or took part in an earlier study.",
        ),
    }

    def identify(self, recruitment: Recruitment, link: Link) -> Claim:
        participant_id = link.id("participantId")
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,199}", participant_id):
            raise NotAdmitted
        return Claim(participant_id)

    def return_url(self, recruitment: Recruitment, ending: Ending, recruiter_id: str) -> str:
        # The completion address pays in full, so nobody else may see it.
        if ending == Ending.COMPLETE:
            return recruitment.completion_url
        return recruitment.screen_out_url if ending in SCREEN_OUTS else ""

    def action(self, ending: Ending) -> str:
        if ending in SCREEN_OUTS:
            return "Partial completion, if you gave its URL"
        usual = {Ending.COMPLETE: "The project’s completion code", Ending.STOPPED: "Pay a bonus"}
        return usual.get(ending, "Nothing is owed")

    def check_url(self, url: str) -> None:
        if not re.fullmatch(r"https://connect\.cloudresearch\.com/[!-~]+", url):
            raise CasebenchError("Connect’s addresses begin https://connect.cloudresearch.com/.")
