from annotation.models import Ending
from annotation.models.recruiting import Recruitment
from annotation.recruiters.ids import Link
from annotation.recruiters.interface import Claim, Recruiter
from annotation.recruiters.prolific import arrivals, listing

COMPLETION_URL = "https://app.prolific.com/submissions/complete?cc="


class Prolific(Recruiter):
    label = "Prolific"
    summary = "Paste the details in yourself, or let an API key do it."
    site = "Prolific"
    query = listing.QUERY
    minimum_hourly_cents = listing.MINIMUM_HOURLY_CENTS

    def identify(self, recruitment: Recruitment, link: Link) -> Claim:
        return arrivals.identify(recruitment.study, link)

    def look_for_room(self, recruitment: Recruitment) -> bool:
        return arrivals.release_leavers(recruitment.study)

    def return_url(self, recruitment: Recruitment, ending: Ending, recruiter_id: str) -> str:
        return COMPLETION_URL + str(recruitment.study.codes[ending])

    def action(self, ending: Ending) -> str:
        reason = listing.RETURN_REASONS.get(ending)
        return f"Request a return: “{reason}”" if reason else "Manually review"
