"""Let in or screen out a worker whose attributes are known. Callers hold the study's lock."""

from django.utils import timezone

from annotation.collection.seats import Seats
from annotation.database.locking import outdate_results
from annotation.database.prepared import save_fields
from annotation.models import Participation, Study
from annotation.records import people
from annotation.worker_groups import Group, accepted_values


def earlier_attributes(participation: Participation) -> Group:
    """Return those by which the same person was sorted in another browser, if they were.

    They stand, or else anybody could try other answers, or edit their link, until they fitted.
    """
    study = participation.study
    # A refusal keeps the language that it was read in, by which nobody has been sorted.
    unwilling = (Participation.State.ARRIVED, Participation.State.DECLINED)
    for each in people.participations_of(participation):
        has_come_in = each.state not in unwilling and each.attributes
        if has_come_in and each != participation and study.has_sorted(each.attributes):
            return dict(each.attributes)
    return {}


def let_in_or_screen_out(study: Study, participation: Participation) -> None:
    fits = all(
        participation.attributes[question["name"]] in accepted_values(question)
        for question in study.screener
    )
    # Somebody who carries on a batch from another browser has their seat already.
    if fits and (
        people.batches_with_same_id(participation.pk) or Seats(study).admits(participation)
    ):
        return
    participation.state, participation.found_full = Participation.State.SCREENED_OUT, fits
    participation.ended_at = timezone.now()
    save_fields(participation, "state", "found_full", "ended_at")
    outdate_results(study)
