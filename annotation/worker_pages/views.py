"""The view that shows a worker their page, and the actions that they can post to it.

A participation lives at one address, which always shows where the worker has got to, so reload
and back are harmless. Its token is the credential: there is no session and no CSRF cookie.
"""

from collections.abc import Callable
from contextlib import suppress

from django.http import HttpRequest, HttpResponse, HttpResponseNotFound, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from annotation.collection import participations, rating, screening, worker_questions
from annotation.collection.steps import step_at
from annotation.database.light_rows import participation_with_token
from annotation.errors import CasebenchError
from annotation.models import Check, Participation
from annotation.quality.checks import check_answers_of, checks_for
from annotation.questions import OtherAnswersError
from annotation.records.people import WORKING
from annotation.records.protocols import seen_settings
from annotation.text.languages import FROM_SCREENER, QUESTION_NAME
from annotation.worker_pages.controls import Entered
from annotation.worker_pages.conversations import image_response
from annotation.worker_pages.pages import Refused, bad_link, current_page, is_htmx, mark_private
from annotation.worker_pages.speaking import in_workers_language

Action = Callable[[HttpRequest, Participation], None]


@csrf_exempt
def page(request: HttpRequest, token: str, action: Action | None = None) -> HttpResponse:
    if not (found := participation_with_token(token)):
        return bad_link(request)
    participation = found[0]
    settings = seen_settings(participation)
    with in_workers_language(request, settings, participation.protocol, participation):
        if action:
            return mark_private(_run(action, request, participation))
        return mark_private(current_page(request, participation))


@require_safe
def image(request: HttpRequest, token: str, position: int, index: int) -> HttpResponse:
    """Send an image of the page that the worker is at, or of the one that they can go back to."""
    for participation in participation_with_token(token):
        at = participation.position
        is_open = position == at or (position == at - 1 and participation.can_go_back)
        if participation.state in WORKING and is_open and position <= participation.batch_size:
            images = step_at(participation, position, to_show=True).item().images
            if index < len(images):
                return mark_private(image_response(participation.study, images[index]["name"]))
    return mark_private(HttpResponseNotFound())


def _run(action: Action, request: HttpRequest, participation: Participation) -> HttpResponse:
    """Run a POST, then show the next page: in the same reply for htmx, by redirect otherwise."""
    if request.method == "POST":
        chosen = participation.attributes.get(QUESTION_NAME)
        try:
            # The page that follows explains why there is no room.
            with suppress(participations.NoRoom):
                action(request, participation)
        except CasebenchError as error:
            return _refusal_page(action, request, participation, error)
        if is_htmx(request):
            is_new = participation.attributes.get(QUESTION_NAME) != chosen
            if is_new and seen_settings(participation).language == FROM_SCREENER:
                # The page's title and direction change too, so all of it is loaded again.
                return HttpResponse(headers={"HX-Redirect": participation.get_absolute_url()})
            return current_page(request, participation)
    return HttpResponseRedirect(participation.get_absolute_url(), status=303)


def _refusal_page(
    action: Action, request: HttpRequest, participation: Participation, error: CasebenchError
) -> HttpResponse:
    notice, refused = str(error), None
    if isinstance(error, OtherAnswersError):
        notice = _("These answers are not saved yet. Please look again at what is marked below.")
    if action in (rate, change):
        refused = Refused(
            Entered.from_form(request.POST),
            position=_number(request, "position"),
            is_change=action is change,
            tab_leaves=_number(request, "tab_leaves"),
            has_pasted=bool(_number(request, "pasted")),
        )
    return current_page(request, participation, notice=notice, status=422, refused=refused)


def language(request: HttpRequest, participation: Participation) -> None:
    screening.choose_language(participation=participation, choice=_number(request, "language"))


def consent(request: HttpRequest, participation: Participation) -> None:
    if request.POST.get("consent") == "yes":
        after_refusal = "after_refusal" in request.POST
        participations.give_consent(participation=participation, after_refusal=after_refusal)
    elif request.POST.get("consent") == "no":
        participations.decline_consent(participation=participation)


def screener(request: HttpRequest, participation: Participation) -> None:
    """Questions and answers are sent by number, since a name or value may say what is wanted."""
    answers = {
        question["name"]: answer["value"]
        for number, question in enumerate(participation.study.screener, 1)
        for choice, answer in enumerate(question["answers"], 1)
        if choice == _number(request, f"screener-{number}")
    }
    screening.answer_screener(participation=participation, answers=answers)


def start(request: HttpRequest, participation: Participation) -> None:
    questions = checks_for(participation, Check.Kind.COMPREHENSION)
    answers = {check.pk: request.POST.get(f"question-{check.pk}", "") for check in questions}
    attempt = _number(request, "attempt")
    worker_questions.answer_tutorial(participation=participation, attempt=attempt, answers=answers)
    # If this attempt had been marked before, tell the worker that other answers were used.
    if not participation.passed_tutorial and 1 <= attempt <= participation.tutorial_attempts:
        entries = check_answers_of(participation.pk)
        marked = {each.item_id: each.given[attempt - 1] for each in entries}
        if marked and marked != answers:
            raise CasebenchError(_("You had already sent other answers, and those were marked."))
    participations.start_batch(participation=participation)


def rate(request: HttpRequest, participation: Participation) -> None:
    entered, position = Entered.from_form(request.POST), _number(request, "position")
    standing = rating.store_answer(
        participation=participation,
        position=position,
        answer=entered.answer,
        other_answers=entered.others,
        tab_leaves=_number(request, "tab_leaves"),
        is_automated=bool(_number(request, "automated")),
        has_pasted=bool(_number(request, "pasted")),
    )
    if standing is None:
        raise CasebenchError(_("You had already skipped that one."))
    if standing != entered.answer:
        _say_if_answered(participation, position)


def change(request: HttpRequest, participation: Participation) -> None:
    entered = Entered.from_form(request.POST)
    rating.change_answer(
        participation=participation,
        position=_number(request, "position"),
        answer=entered.answer,
        other_answers=entered.others,
        has_pasted=bool(_number(request, "pasted")),
    )


def skip(request: HttpRequest, participation: Participation) -> None:
    position = _number(request, "position")
    rating.skip(participation=participation, position=position)
    _say_if_answered(participation, position)


def stop(request: HttpRequest, participation: Participation) -> None:
    rating.stop(participation=participation)


def questionnaire(request: HttpRequest, participation: Participation) -> None:
    answers = {name: request.POST.get(name, "") for name in request.POST}
    worker_questions.answer_questionnaire(participation=participation, answers=answers)


def feedback(request: HttpRequest, participation: Participation) -> None:
    # Taking a missing field for an empty message would erase the one that is stored.
    if "feedback" not in request.POST:
        raise CasebenchError(_("Your message did not arrive. Please send it again."))
    worker_questions.leave_feedback(participation=participation, text=request.POST["feedback"])


def _say_if_answered(participation: Participation, position: int) -> None:
    if saved := rating.saved_answer(participation, position):
        message = _("You had already answered that one, so your first answer stands: “%(label)s”.")
        raise CasebenchError(message % saved)


def _number(request: HttpRequest, name: str) -> int:
    """Read a small whole number from the form, or 0 if it is anything else."""
    text = request.POST.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 5 else 0
