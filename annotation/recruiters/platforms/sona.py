import re
from urllib.parse import parse_qsl, urlencode

from annotation.errors import CasebenchError
from annotation.models import Ending
from annotation.models.recruiting import Recruitment
from annotation.recruiters.ids import Link
from annotation.recruiters.interface import Claim, NotAdmitted, Recruiter

CREDIT_PAGE = re.compile(r"https://[A-Za-z0-9.-]+\.sona-systems\.com/webstudy_credit\.aspx")


class Sona(Recruiter):
    label = "Sona"
    summary = "Your institution’s pool, for credit. Make it an Online External Study."
    site = "Sona"
    query = "?id=%SURVEY_CODE%"
    pays_money = False
    url_settings = {
        "completion_url": (
            "Sona’s client-side completion URL",
            "Sona shows it once the study has its link. If empty, you grant credit by hand.",
        )
    }

    def identify(self, recruitment: Recruitment, link: Link) -> Claim:
        survey_code = link.id("id", "survey_code")
        if not re.fullmatch(r"[0-9]{1,20}", survey_code):
            raise NotAdmitted
        return Claim(survey_code)

    def return_url(self, recruitment: Recruitment, ending: Ending, recruiter_id: str) -> str:
        # Its token grants credit to anybody, so it is shown only to those who finished.
        if ending != Ending.COMPLETE or not (recruiter_id and recruitment.completion_url):
            return ""
        page, _, query = recruitment.completion_url.partition("?")
        return f"{page}?{urlencode(dict(parse_qsl(query)) | {'survey_code': recruiter_id})}"

    def action(self, ending: Ending) -> str:
        usual = {Ending.COMPLETE: "Credit is granted", Ending.STOPPED: "Grant any credit by hand"}
        return usual.get(ending, "No credit")

    def check_url(self, url: str) -> None:
        page, _, query = url.partition("?")
        names = dict(parse_qsl(query)).keys()
        if not (CREDIT_PAGE.fullmatch(page) and names >= {"experiment_id", "credit_token"}):
            raise CasebenchError(
                "Paste the client-side URL, which looks like https://SCHOOL.sona-systems.com/"
                "webstudy_credit.aspx?experiment_id=…&credit_token=…&survey_code=XXXX."
            )
