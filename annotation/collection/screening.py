"""The screener, which a worker answers once, after consent and before any other work.

A question that sets their language comes before consent, which they must be able to read.
"""

from collections.abc import Mapping

from django.utils import timezone
from django.utils.translation import gettext as _

from annotation.collection.participations import deadline_from, require_admission
from annotation.collection.sorting import earlier_attributes, let_in_or_screen_out
from annotation.database.locking import lock_participation, locked, writing
from annotation.database.prepared import save_fields
from annotation.errors import CasebenchError
from annotation.models import Participation
from annotation.records.places import expire_overdue
from annotation.records.protocols import seen_settings
from annotation.text.languages import FROM_SCREENER, QUESTION_NAME, language_question
from annotation.worker_groups import ScreenerQuestion


def unasked_screener(participation: Participation) -> list[tuple[int, ScreenerQuestion]]:
    """Return the questions that are left, each with its number in the whole screener."""
    questions = participation.study.screener if participation.awaits_screener else []
    numbered = enumerate(questions, 1)
    return [pair for pair in numbered if pair[1]["name"] not in participation.attributes]


def choose_language(*, participation: Participation, choice: int) -> None:
    """Store the answer with this number. It can be changed until the consent page is answered."""
    protocol = seen_settings(participation)
    question = language_question(protocol.language, protocol.screener)
    if question is None or not 1 <= choice <= len(question["answers"]):
        raise CasebenchError(_("Please choose one of the answers."))
    value = question["answers"][choice - 1]["value"]
    with writing():
        lock_participation(participation)
        if participation.state == Participation.State.ARRIVED:
            participation.attributes[QUESTION_NAME] = value
            save_fields(participation, "attributes")
    if participation.attributes.get(QUESTION_NAME) != value:
        raise CasebenchError(_("That page was out of date. This is where you are now."))


def answer_screener(*, participation: Participation, answers: Mapping[str, str]) -> None:
    """Store the answers, by question name, once. Then let the worker in or screen them out."""
    questions = participation.study.screener
    given = {each["name"]: answers.get(each["name"], "") for each in questions}
    if seen_settings(participation).language == FROM_SCREENER:
        given[QUESTION_NAME] = participation.attributes.get(QUESTION_NAME, given[QUESTION_NAME])
    with locked(participation.study_id) as study:
        now = timezone.now()
        expire_overdue(study, now)
        lock_participation(participation)
        participation.study = study
        if participation.awaits_screener:
            for each in questions:
                if given[each["name"]] not in [answer["value"] for answer in each["answers"]]:
                    raise CasebenchError(_("Please answer every question."))
            require_admission(participation)
            participation.attributes |= earlier_attributes(participation) or given
            participation.deadline = deadline_from(now, participation)
            save_fields(participation, "attributes", "deadline")
            let_in_or_screen_out(study, participation)
    if any(participation.attributes.get(name, value) != value for name, value in given.items()):
        raise CasebenchError(
            _("You had already sent these questions, and what you sent first stands.")
        )
