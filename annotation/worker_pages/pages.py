"""Render whichever page a participation has reached."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from annotation import sides
from annotation.answers import shortcut_keys
from annotation.collection import participations, rating, screening, worker_questions
from annotation.collection.capacity import Availability
from annotation.collection.steps import Item, last_vignette, step_at
from annotation.database.prepared import prepared
from annotation.models import Check, CheckAnswer, Ending, Participation, Study, Task
from annotation.payments.dues import earns_part_pay
from annotation.quality.checks import check_answers_of, checks_for, in_shape, usable_checks
from annotation.quality.review import held_as_too_fast
from annotation.records.people import WORKING
from annotation.records.protocols import ProtocolContent, read_protocol, seen_settings
from annotation.text.languages import QUESTION_NAME, code_of, language_question
from annotation.text.translations import all_in_language, in_language, wording_key
from annotation.worker_groups import ScreenerQuestion
from annotation.worker_pages import stencils
from annotation.worker_pages.controls import Entered, questions_html
from annotation.worker_pages.conversations import ImageAddress
from annotation.worker_pages.items import item_details
from annotation.worker_pages.speaking import in_browsers_language, in_workers_language
from annotation.worker_pages.terms import Terms, terms_of

State = Participation.State
# A page is the name of a template, and the context that is particular to it.
Page = tuple[str, dict[str, Any]]

# This allows nothing inline and nothing from other sites. Links may still lead to a recruiter.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
ENDINGS = {
    State.FINISHED: Ending.COMPLETE,
    State.STOPPED: Ending.STOPPED,
    State.DECLINED: Ending.NO_CONSENT,
    State.FAILED: Ending.FAILED_COMPREHENSION,
    State.SCREENED_OUT: Ending.SCREENED_OUT,
}


class Refused(NamedTuple):
    """A task's form that was not stored. If its page is still open, it is shown again as sent."""

    entered: Entered
    position: int
    is_change: bool
    tab_leaves: int
    has_pasted: bool


def is_htmx(request: HttpRequest) -> bool:
    return "HTTP_HX_REQUEST" in request.META


def _layout(request: HttpRequest) -> str:
    return "worker/fragment.html" if is_htmx(request) else "worker/base.html"


def worker_page(
    request: HttpRequest, name: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    context = {"layout": _layout(request), **context}
    with nullcontext() if wording_key() else in_browsers_language(request):
        page = render(request, f"worker/{name}.html", context, status=status)
    page["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
    return page


def mark_private(response: HttpResponse) -> HttpResponse:
    """Keep a page out of caches, and its address, which is a credential, from other sites."""
    response["Cache-Control"] = "max-age=0, no-cache, no-store, must-revalidate, private"
    response["Referrer-Policy"] = "no-referrer"
    return response


def bad_link(
    request: HttpRequest, problem: str = "unknown", status: int = 404, study: Study | None = None
) -> HttpResponse:
    if study:
        return mark_private(study_page(request, study, "bad_link", status, problem=problem))
    return mark_private(worker_page(request, "bad_link", {"problem": problem}, status))


def current_page(
    request: HttpRequest,
    participation: Participation,
    *,
    notice: str = "",
    status: int = 200,
    refused: Refused | None = None,
) -> HttpResponse:
    # A link to a side page, such as Stop or Undo, carries the position at which it was offered.
    # That keeps the browser's Back button from reopening it later.
    at = str(participation.position if participation.batch_size else 0)
    wanted = request.GET.get("show", "")
    if request.GET.get("at", at) != at:
        wanted, notice = "", notice or str(rating.OUT_OF_DATE)
    try:
        name, details = _page_reached(participation, wanted, refused)
    except participations.NoRoom as no_room:
        return no_room_page(request, participation.study, no_room.why)
    details |= {"home": participation.get_absolute_url(), "at": at, "notice": notice}
    if stencils.can_fill(name, details):
        html = stencils.fill(name, participation, details | {"layout": _layout(request)})
        policy = {"Content-Security-Policy": CONTENT_SECURITY_POLICY}
        return HttpResponse(html, status=status, headers=policy)
    context = {
        "study": participation.study,
        "protocol": seen_settings(participation),
        "participation": participation,
    }
    details = stencils.with_fixed_details(details, participation.study)
    return worker_page(request, name, context | details, status)


def _page_reached(participation: Participation, wanted: str, refused: Refused | None) -> Page:
    study = participation.study
    if participation.is_past_last_page or participation.awaits_draw:
        # The server may have stopped between storing an answer and finishing, or making the draw.
        rating.finish_or_renew(participation)
    reconsiders = participation.state == State.DECLINED and wanted == "consent"
    if participation.state == State.ARRIVED or (reconsiders and not study.link_attributes):
        carries_on = participations.require_room_for(participation)
        protocol = seen_settings(participation)
        question = language_question(protocol.language, protocol.screener)
        chooses = wanted == "language" or QUESTION_NAME not in participation.attributes
        if question and chooses and participation.state == State.ARRIVED:
            return language_page(question)
        terms = terms_of(
            study,
            tasks=(protocol.tasks_per_worker or 0) + (protocol.warm_up_tasks or 0),
            check_kinds=[check.kind for check in checks_for(participation)],
            minutes_per_task=protocol.minutes_per_task,
        )
        details = consent_details(protocol, terms) | {"carries_on": carries_on}
        return "consent", details | {"records_signs": rating.records_signs(participation)}
    if wanted == "stop" and participation.state in (State.CONSENTED, *WORKING):
        return "stop", {"has_part_pay": earns_part_pay(participation)}
    if participation.state == State.CONSENTED:
        participations.require_admission(participation)
        if screener := screening.unasked_screener(participation):
            return "screener", {"questions": screener}
        if not participation.tutorial_attempts:
            return "tutorial", {"fixed_details": tutorial_details}
        return "tutorial", tutorial_details(study, participation)
    if participation.state in WORKING:
        rating.require_can_be_paid(study, participation)
        return "task", _task(participation, refused, going_back=wanted == "previous")
    skipped_all = participation.state == State.FINISHED and rating.has_skipped_all(participation)
    if questions := worker_questions.unasked_questions(participation):
        return "questionnaire", {"questions": questions, "skipped_all": skipped_all}
    if participation.state == State.ERASED:
        return "endings/erased", {"code": study.codes[Ending.STOPPED]}
    ending = ENDINGS[State(participation.state)]
    has_part_pay = participation.state == State.STOPPED and earns_part_pay(participation)
    details = {"has_part_pay": has_part_pay, "skipped_all": skipped_all}
    if study.origin == Study.Origin.SANDBOX and participation.data == Participation.Data.UNDECIDED:
        details["is_shown_hold"] = held_as_too_fast(study).filter(pk=participation.pk).exists()
    return f"endings/{ending}", {"code": study.codes[ending], **details}


def language_page(question: ScreenerQuestion) -> Page:
    answers = [(answer, code_of(answer["value"])) for answer in question["answers"]]
    return "language", {"question": question, "answers": answers}


def consent_details(protocol: ProtocolContent, terms: Terms) -> dict[str, Any]:
    asks_language = language_question(protocol.language, protocol.screener) is not None
    has_screener = len(protocol.screener) > asks_language
    return {"terms": terms, "asks_language": asks_language, "has_screener": has_screener}


def _task(
    participation: Participation, refused: Refused | None, *, going_back: bool
) -> dict[str, Any]:
    position, total = participation.position, participation.batch_size
    if refused and refused.position != (position - 1 if refused.is_change else position):
        refused = None
    saved = None
    details: dict[str, Any] = {"can_go_back": participation.can_go_back}
    wants_last = refused.is_change if refused else going_back
    step = rating.changeable_step(participation) if wants_last else None
    if step and (standing := step.standing()):
        position -= 1
        saved = Entered.from_saved(standing)
        chosen = next(each for each in step.item().answers if each["value"] == saved.answer)
        details = {"is_change": True, "saved": saved, "chosen": chosen}
    else:
        step = step_at(participation, position, to_show=True)
    # What was sent for one page must never be filled in on another.
    if refused and refused.position != position:
        refused = None
    item = step.item()

    def address(index: int, _name: str) -> str:
        return f"{participation.get_absolute_url()}image/{position}/{index}/"

    entered = refused.entered if refused else saved
    form = questions_html(participation.study, item, entered, is_refused=bool(refused))
    details |= {"questions_html": form, "tab_leaves": refused.tab_leaves if refused else 0}
    details["has_pasted"] = bool(refused and refused.has_pasted)
    last = last_vignette(participation, position)
    return task_details(item, position, total, address, last) | details


def task_details(
    item: Item, position: int, total: int, address: ImageAddress, last: Item | None = None
) -> dict[str, Any]:
    """Return a task page's context, without its `questions_html`."""
    has_much = item.messages or item.images or (item.context and item.other_questions)
    # On a wide screen, the questions then have a column to themselves, or follow a pair.
    is_long = bool(has_much or item.second_response)
    view = item_details(item, address, last)
    context = {"view": view, "has_links": is_long}
    return {
        "context_html": render_to_string("worker/_context.html", context) if view.sections else "",
        "query_html": render_to_string("worker/_query.html", context),
        "is_long": is_long,
        "is_pair": bool(view.pair),
        "has_context": bool(view.sections),
        "has_more_than_context": view.has_more_than_context,
        "has_marks": view.has_marks,
        "has_gaps": view.has_gaps,
        "has_other_questions": bool(item.other_questions),
        "is_last": position == total,
        "has_keys": bool(shortcut_keys(item.answers)),
        "position": position,
        "done": position - 1,
        "total": total,
    }


def tutorial_details(study: Study, participation: Participation | None = None) -> dict[str, Any]:
    """Return the tutorial's context. Without a participation it is that of a first attempt."""
    checks = usable_checks(study)
    examples = _examples(study, [check for check in checks if check.kind == Check.Kind.EXAMPLE])
    attempt, earlier = 1, {}
    if participation:
        attempt = participation.tutorial_attempts + 1
        if participation.passed_tutorial:
            return {"examples": examples, "attempt": attempt, "steps": 1 + len(examples)}
        if participation.tutorial_attempts:
            earlier = {entry.item_id: entry for entry in check_answers_of(participation.pk)}
    questions = [
        {
            "check": check,
            "wording": in_language(check.question),
            "options": list(zip(check.options, all_in_language(check.options), strict=True)),
            "earlier": earlier.get(check.pk),
        }
        for check in checks
        if check.kind == Check.Kind.COMPREHENSION
    ]
    steps = 1 + len(examples) + bool(questions)
    return {"examples": examples, "attempt": attempt, "questions": questions, "steps": steps}


@prepared
def _first_task(study_id: int) -> QuerySet[Task, tuple[Any, ...]]:
    tasks = Task.objects.filter(study=study_id).order_by("pk")
    return tasks.values_list("messages", "wording", "query__text")[:1]


def _examples(study: Study, checks: list[Check]) -> list[dict[str, Any]]:
    """Show worked examples in the form of the study's tasks: as a chat, or without a query."""
    is_chat, *texts = next(iter(_first_task(study.pk) if checks else []), (False,))
    examples = []
    for check in checks:
        item = Item.of_check(study, check, check.answer)
        if is_chat:
            item = item.as_conversation()
        elif study.factors and not any(texts):
            context, query = in_shape(CheckAnswer.Shape.ALONE, item.context, item.query)
            item = replace(item, context=context, query=query)
        answer = sides.as_posted(check.answer, "a" if study.has_pairs else "")
        labels = {each["value"]: each["label"] for each in item.answers}
        examples.append(
            {
                "item": item,
                "view": item_details(item),
                "answer": labels.get(answer, ""),
                "explanation": in_language(check.explanation),
            }
        )
    return examples


def no_room_page(request: HttpRequest, study: Study, why: Availability) -> HttpResponse:
    if why == Availability.USED:
        return study_page(request, study, "id_used")
    ending = Ending.FULL if why == Availability.BUSY else Ending(why)
    return study_page(request, study, f"endings/{why}", code=study.codes[ending])


def study_page(
    request: HttpRequest, study: Study, name: str, status: int = 200, **details: object
) -> HttpResponse:
    """Render a page that says nothing about any participation."""
    protocol = study.protocols.latest()
    settings = read_protocol(protocol)
    with nullcontext() if wording_key() else in_workers_language(request, settings, protocol):
        return worker_page(request, name, {"study": study, "protocol": settings} | details, status)
