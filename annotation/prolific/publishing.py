"""Draft, publish, pause and enlarge a study on Prolific.

None of this runs as a job, so nothing repeats it. Places are sent as a total, never a difference.
Callers take turns, and each reads the study's state on Prolific before changing it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace

from django.conf import settings

from annotation.errors import CasebenchError
from annotation.models import Ending, Study, User
from annotation.models.recruiting import ProlificStudy, prolific_study_of
from annotation.prolific import connection
from annotation.prolific.connection import refresh, require_connection, taking_turn, update_row
from annotation.records.log import log_event
from annotation.recruiters import listing
from annotation.recruiters.ids import Link, NotAdmitted, attributes_from
from annotation.recruiters.prolific_client import Client, ProlificError, Record, whole_number
from annotation.recruiters.recruitment import link_to_paste, minimum_hourly_cents, recruitment_of
from annotation.recruiters.submissions import clean_id
from annotation.text.money import hourly_cents, money_text
from annotation.text.words import count, quote_all

# Updating a draft leaves these alone, since the researcher may have improved them on Prolific.
KEPT_IN_A_DRAFT = ("name", "description", "study_labels", "project")


@dataclass(frozen=True)
class Offer:
    """Places to buy at Prolific's own price, as shown on the page that asks for confirmation."""

    places: int
    total_places: int
    reward_cents: int
    minutes: int
    cost_cents: int
    screen_out_cost_cents: int = 0

    @property
    def hourly_cents(self) -> int:
        return hourly_cents(self.reward_cents, max(self.minutes, 1))

    @property
    def fingerprint(self) -> str:
        return "-".join(map(str, astuple(self)))


@contextmanager
def _if_outcome_is_unknown(advice: str) -> Iterator[None]:
    """Add advice to any error after which Prolific may have done what the block asked."""
    try:
        yield
    except ProlificError as error:
        if error.is_refusal:
            raise
        raise ProlificError(f"{error} {advice}") from None


def send_draft(*, study: Study, by: User | None) -> None:
    """Create the draft, or bring it up to date. A draft costs nothing."""
    with taking_turn(study):
        prolific_study = prolific_study_of(study)
        client, fields = Client.of(prolific_study), _draft_fields(prolific_study)
        if _has_draft(prolific_study):
            changes = {name: value for name, value in fields.items() if name not in KEPT_IN_A_DRAFT}
            # The values of the link's attributes can only be filled in on Prolific.
            if study.link_attributes and _has_our_link(
                study, client.study(prolific_study.prolific_id)
            ):
                del changes["external_study_url"]
            client.change_study(prolific_study.prolific_id, changes)
            refresh(prolific_study)
        else:
            with _if_outcome_is_unknown(
                "The draft may have been made: look on Prolific, and if it is there, connect it "
                "by its id."
            ):
                record = client.create_study(fields)
            connection.store_record(prolific_study, record, prolific_id=clean_id(record["id"]))
        places = fields["total_available_places"]
        log_event(study, "recruit", f"Sent Prolific a draft with {places:,} places.", by=by)


def _draft_fields(prolific_study: ProlificStudy) -> Record:
    study = prolific_study.study
    recruitment = recruitment_of(study)
    if not settings.PUBLIC_ORIGIN:
        raise CasebenchError(
            "Workers could not reach this installation. Set CASEBENCH_PUBLIC_URL to its public "
            "address first."
        )
    if not (recruitment.reward_cents and recruitment.minutes):
        raise CasebenchError("Save the time and reward under Recruiting first, or apply a plan.")
    needed = listing.workers_still_needed(study)
    if not needed:
        raise CasebenchError("The study needs no workers. Give it tasks and ratings per task.")
    places = listing.within_cap(study, needed)
    if not places:
        raise CasebenchError("The cap on paid participations is reached. Raise it in the settings.")
    fields = listing.draft_fields(recruitment, link=link_to_paste(study), places=places)
    wants_signed_link = prolific_study.id_check == ProlificStudy.IdCheck.SIGNED
    if wants_signed_link or prolific_study.is_signed:
        fields["is_external_study_url_secure"] = wants_signed_link
    if prolific_study.project_id:
        fields["project"] = prolific_study.project_id
    return fields


def _has_draft(prolific_study: ProlificStudy) -> bool:
    if not prolific_study.prolific_id:
        return False
    try:
        refresh(prolific_study)
    except ProlificError as error:
        # A draft that was deleted there is made anew.
        if error.status != 404 or prolific_study.is_published:
            raise
        return False
    if prolific_study.is_published:
        raise CasebenchError("The study is already published on Prolific.")
    return True


def offer_to_publish(study: Study) -> Offer:
    """Check the draft as it is on Prolific, where it may have been edited, and price it."""
    prolific_study, recruitment = require_connection(study), recruitment_of(study)
    if study.origin != Study.Origin.LIVE:
        raise CasebenchError("A sandbox cannot be published: Prolific has no pretend money.")
    if study.state != Study.State.OPEN:
        raise CasebenchError("Open the study here first, or workers would be turned away.")
    client = Client.of(prolific_study)
    record = client.study(prolific_study.prolific_id)
    if connection.study_status(record) != "UNPUBLISHED":
        connection.store_record(prolific_study, record)
        raise CasebenchError("The study is already published on Prolific. Nothing more was spent.")
    _check_draft(study, record)
    places = whole_number(record.get("total_available_places"))
    if prolific_study.max_places and places > prolific_study.max_places:
        raise CasebenchError(
            f"The draft has {places:,} places, over your cap of {prolific_study.max_places:,}."
        )
    if (allowed := listing.within_cap(study, places)) < places:
        raise CasebenchError(
            f"The draft has {count(places, 'place')}, but the cap on paid participations leaves "
            f"room for {allowed:,}. Update the draft, or raise the cap in the settings."
        )
    offer = _with_screen_outs(_priced(client, record, places=places, total=places), client, record)
    minimum = minimum_hourly_cents(recruitment) or 0
    if offer.hourly_cents < minimum:
        pay = money_text(offer.hourly_cents, recruitment.currency)
        least = money_text(minimum, recruitment.currency)
        raise CasebenchError(f"The draft pays {pay} an hour, under Prolific’s minimum of {least}.")
    return offer


def _has_our_link(study: Study, record: Record) -> bool:
    return str(record.get("external_study_url")).startswith(link_to_paste(study))


def _check_draft(study: Study, record: Record) -> None:
    advice = "Update the draft, then publish."
    if not _has_our_link(study, record):
        raise CasebenchError(f"The draft’s link is not this study’s. {advice}")
    try:
        attributes_from(study, Link.from_query(record["external_study_url"]))
    except NotAdmitted:
        raise CasebenchError(
            f"The draft’s link needs a value for {quote_all(study.link_attributes)}, or workers "
            "would be refused. Add that to the link on Prolific, then publish."
        ) from None
    actions = {
        each.get("code"): {action.get("action") for action in each.get("actions") or []}
        for each in record.get("completion_codes") or []
    }
    for ending in study.endings:
        found = actions.get(study.codes[ending])
        if found is None:
            raise CasebenchError(f"The draft lacks the code for “{ending.label}”. {advice}")
        if ending == Ending.COMPLETE and "REQUEST_RETURN" in found:
            raise CasebenchError(f"The draft asks those who finish for a return. {advice}")
        if ending != Ending.COMPLETE and "AUTOMATICALLY_APPROVE" in found:
            raise CasebenchError(f"The draft pays in full for “{ending.label}”. {advice}")


def _priced(client: Client, record: Record, *, places: int, total: int) -> Offer:
    reward = whole_number(record.get("reward"))
    return Offer(
        places=places,
        total_places=total,
        reward_cents=reward,
        minutes=whole_number(record.get("estimated_completion_time")),
        cost_cents=client.cost_cents(reward_cents=reward, places=places),
    )


def _with_screen_outs(offer: Offer, client: Client, record: Record) -> Offer:
    """Add the most that the draft can pay to those who are screened out."""
    for code in record.get("completion_codes") or []:
        for action in code.get("actions") or []:
            if action.get("action") == listing.SCREEN_OUT_PAYMENT:
                pay, slots = (
                    whole_number(action.get(name)) for name in ("fixed_screen_out_reward", "slots")
                )
                return replace(
                    offer, screen_out_cost_cents=client.cost_cents(reward_cents=pay, places=slots)
                )
    return offer


def _confirmed(offer: Offer, shown: str) -> Offer:
    if offer.fingerprint != shown:
        raise CasebenchError("The cost has changed since it was shown. Nothing was spent.")
    return offer


def publish(*, study: Study, shown: str, by: User | None) -> None:
    """`shown` is the fingerprint of the offer that the researcher confirmed."""
    with taking_turn(study):
        offer = _confirmed(offer_to_publish(study), shown)
        log_event(study, "publish", f"Asked Prolific to publish: {_describe(study, offer)}.", by=by)
        prolific_study = require_connection(study)
        # Until Prolific says otherwise, no page may call it a draft that costs nothing.
        update_row(prolific_study, status="PUBLISHING")
        try:
            transition(prolific_study, "PUBLISH")
        except ProlificError as error:
            if error.is_refusal:
                update_row(prolific_study, status="UNPUBLISHED")
            raise


def set_paused(*, study: Study, paused: bool, by: User | None) -> None:
    """Pause or resume the study for the researcher. The sync never lifts such a pause."""
    with taking_turn(study):
        prolific_study = require_connection(study)
        if not paused and study.state != Study.State.OPEN:
            raise CasebenchError("The study is not open here, so workers would be turned away.")
        update_row(prolific_study, is_held=False)
        refresh(prolific_study)
        if prolific_study.status != ("PAUSED" if paused else "ACTIVE"):
            transition(prolific_study, "PAUSE" if paused else "START")
        log_event(study, "recruit", f"{'Paused' if paused else 'Resumed'} it on Prolific.", by=by)


def transition(prolific_study: ProlificStudy, action: str) -> None:
    """Have Prolific publish, pause or start the study. The caller has the turn."""
    is_accepted = False
    try:
        Client.of(prolific_study).transition(prolific_study.prolific_id, action)
        is_accepted = True
        refresh(prolific_study)
    except ProlificError as error:
        if error.is_refusal and error.status != 429 and not is_accepted:
            raise
        raise ProlificError(f"{error} It may have taken effect: sync to see.") from None


def places_to_add(prolific_study: ProlificStudy) -> int:
    """Count the places that the study lacks on Prolific, as far as the cap on places allows."""
    if not prolific_study.is_published or prolific_study.study.state != Study.State.OPEN:
        return 0
    total = min(listing.places_wanted(prolific_study.study), prolific_study.max_places or 0)
    return max(0, total - prolific_study.places)


def offer_to_add_places(study: Study) -> Offer:
    prolific_study = require_connection(study)
    client = Client.of(prolific_study)
    record = client.study(prolific_study.prolific_id)
    prolific_study.places = whole_number(record.get("total_available_places"))
    more = places_to_add(prolific_study)
    if not more:
        raise CasebenchError(
            f"The study has {count(prolific_study.places, 'place')} on Prolific, and no more can "
            "be added: none is needed, or the cap is reached."
        )
    return _priced(client, record, places=more, total=prolific_study.places + more)


def add_places(*, study: Study, shown: str, by: User | None) -> None:
    with taking_turn(study):
        buy_places(study, _confirmed(offer_to_add_places(study), shown), by=by)


def buy_places(study: Study, offer: Offer, *, by: User | None) -> None:
    """Raise the places on Prolific to the offer's total. The caller has the turn."""
    prolific_study = require_connection(study)
    with _if_outcome_is_unknown("The places may have been added: sync to see."):
        changes = {"total_available_places": offer.total_places}
        Client.of(prolific_study).change_study(prolific_study.prolific_id, changes)
    update_row(prolific_study, places=offer.total_places)
    description = f"Added on Prolific {_describe(study, offer)}, making {offer.total_places:,}."
    log_event(study, "publish", description, by=by)
    refresh(prolific_study)


def _describe(study: Study, offer: Offer) -> str:
    cost = money_text(offer.cost_cents, recruitment_of(study).currency)
    return f"{count(offer.places, 'place')} for {cost}"
