"""What a worker answers outside their batch: the tutorial, the questionnaire and feedback."""

from collections.abc import Mapping

from django.utils import timezone
from django.utils.translation import gettext as _

from annotation import limits
from annotation.database.locking import lock_participation, locked, outdate_results, writing
from annotation.database.prepared import insert, save_fields
from annotation.errors import CasebenchError
from annotation.models import Check, CheckAnswer, Participation
from annotation.quality.checks import check_answers_of, checks_for
from annotation.records.protocols import seen_settings
from annotation.text.setting_lines import Question, parse_questionnaire

State = Participation.State

TUTORIAL_ATTEMPTS = 2


def unasked_questions(participation: Participation) -> list[Question]:
    if participation.state != State.FINISHED or participation.questionnaire is not None:
        return []
    return parse_questionnaire(seen_settings(participation).questionnaire)


def answer_questionnaire(*, participation: Participation, answers: Mapping[str, str]) -> None:
    """Store the answers that were given, once. Any question may be left out."""
    questions = parse_questionnaire(seen_settings(participation).questionnaire)
    if participation.state != State.FINISHED or not questions:
        return
    given = {
        question.key: answers[question.key]
        for question in questions
        if answers.get(question.key) in question.options
    }
    unanswered = Participation.objects.filter(
        pk=participation.pk, state=State.FINISHED, questionnaire__isnull=True
    )
    with locked(participation.study_id) as study:
        if unanswered.update(questionnaire=given) and given:
            outdate_results(study)
    participation.refresh_from_db(fields=["questionnaire"])
    if participation.questionnaire not in (None, given):
        raise CasebenchError(
            _("You had already sent these questions, and what you sent first stands.")
        )


def leave_feedback(*, participation: Participation, text: str) -> None:
    text = text.replace("\r\n", "\n").replace("\0", "").strip()
    if len(text) > limits.FEEDBACK.most:
        raise CasebenchError(_("Please keep your message to 5,000 characters."))
    ended = (State.FINISHED, State.STOPPED, State.FAILED, State.SCREENED_OUT)
    Participation.objects.filter(pk=participation.pk, state__in=ended).update(feedback=text)
    participation.refresh_from_db(fields=["feedback"])


@writing()
def answer_tutorial(
    *, participation: Participation, attempt: int, answers: Mapping[int, str]
) -> None:
    """Mark answers, given by check id. `attempt` counts from 1, so a repeat changes nothing."""
    lock_participation(participation)
    is_due = attempt == participation.tutorial_attempts + 1 and not participation.passed_tutorial
    if participation.state != State.CONSENTED or participation.awaits_screener or not is_due:
        return
    questions = checks_for(participation, Check.Kind.COMPREHENSION)
    if any(answers.get(check.pk) not in check.options for check in questions):
        raise CasebenchError(_("Please answer every question. This did not use up an attempt."))
    if attempt == 1:
        entries = [
            CheckAnswer(
                participation=participation,
                item=check,
                expected=check.answer,
                given=[answers[check.pk]],
            )
            for check in questions
        ]
        insert(*entries)
    else:
        for entry in check_answers_of(participation.pk):
            entry.given.append(answers[entry.item_id])
            save_fields(entry, "given")
    participation.tutorial_attempts = attempt
    participation.passed_tutorial = all(answers[check.pk] == check.answer for check in questions)
    if not participation.passed_tutorial and attempt == TUTORIAL_ATTEMPTS:
        participation.state = State.FAILED
        participation.ended_at = timezone.now()
    save_fields(participation, "tutorial_attempts", "passed_tutorial", "state", "ended_at")
