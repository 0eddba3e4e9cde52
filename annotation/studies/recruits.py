"""How many people a study should expect to recruit, in words that several pages share."""

import math

from annotation.collection.progress import with_attrition
from annotation.models import Participation, Study
from annotation.models.participations import has_batch

# With fewer people than this through the screener, its pass rate would be a guess.
FEWEST_FOR_PASS_RATE = 20


def describe_recruits(study: Study, needed: int) -> str:
    """Say how many must be recruited so that the ratings of `needed` workers count."""
    recruits = with_attrition(study, needed)
    sentence = f"Expect to recruit {recruits:,} in all, with {study.attrition_percent}% attrition."
    if not study.sorts_workers:
        return sentence
    admitted = study.participations.filter(has_batch(), found_full=False).count()
    turned_away = study.participations.filter(state=Participation.State.SCREENED_OUT).count()
    arrived = admitted + turned_away
    if not admitted or arrived < FEWEST_FOR_PASS_RATE:
        return f"{sentence} Those who are screened out come on top of that."
    return (
        f"{sentence} So far {turned_away / arrived:.0%} have been screened out, and at that rate "
        f"about {math.ceil(recruits * arrived / admitted):,} people must try the study."
    )
