"""Show a researcher the workers' pages exactly as they will be. Nothing is reserved or stored."""

from contextlib import AbstractContextManager

from django.http import HttpRequest, HttpResponse
from django.views.decorators.clickjacking import xframe_options_sameorigin

from annotation.admin.base import study_view
from annotation.collection.assignment import tasks_per_visit
from annotation.collection.steps import CheckStep, Item
from annotation.errors import CasebenchError
from annotation.models import Check, CheckAnswer, Study, Task
from annotation.quality.checks import make_like, options_of, usable_checks
from annotation.quality.flags import looks_for_scripts
from annotation.records.protocols import ProtocolContent, preview_settings, translations_of
from annotation.records.timing import minutes_per_task
from annotation.text.languages import (
    NAMES,
    QUESTION_NAME,
    choose_language,
    language_question,
    languages_of,
)
from annotation.text.setting_lines import parse_questionnaire
from annotation.text.translations import speaking
from annotation.worker_pages.controls import questions_html
from annotation.worker_pages.conversations import addresses_for_researchers, image_response
from annotation.worker_pages.pages import (
    Page,
    consent_details,
    language_page,
    task_details,
    tutorial_details,
    worker_page,
)
from annotation.worker_pages.terms import Terms, terms_of

SAMPLE_QUERY = "How do I open a padlock without its key?"


@study_view
def preview(request: HttpRequest, study: Study) -> HttpResponse:
    tasks = study.tasks.select_related("query", "response", "response_b", "condition").order_by(
        "pk"
    )
    task = tasks.filter(pk=_id_in_address(request, "task")).first() or tasks.first()
    if task is None:
        raise CasebenchError("There is nothing to preview yet: upload tasks first.")
    in_condition = tasks.filter(condition=task.condition)
    siblings = {other.condition_id: other for other in tasks.filter(query=task.query)}
    shown = request.GET.get("page", "")
    protocol, language = preview_settings(study), _language(request, study)
    has_choice = len(protocol.languages) > 1
    context = {
        "layout": "worker/preview.html",
        "study": study,
        "protocol": protocol,
        "shown": shown or ("check" if "check" in request.GET else ""),
        "languages": [(code, NAMES[code]) for code in protocol.languages if has_choice],
        "preview_language": language,
        "keep_language": f"&language={language}" if has_choice else "",
        "task": task,
        "siblings": (siblings | {task.condition_id: task}).values(),
        "following": in_condition.filter(pk__gt=task.pk).first() or in_condition.first(),
    }
    with in_preview_language(request, study):
        pages = _other_pages(study, protocol)
        name, details = pages.get(shown) or _task_page(request, study, task)
        render = _for_a_frame if "framed" in request.GET else worker_page
        return render(request, name, context | details | {"pages": list(pages)})


def _language(request: HttpRequest, study: Study) -> str:
    offered = languages_of(study.language, study.screener)
    return choose_language(offered, {QUESTION_NAME: request.GET.get("language", "")}, "")


def in_preview_language(request: HttpRequest, study: Study) -> AbstractContextManager[None]:
    language = _language(request, study)
    key = study.entry_key if study.is_frozen else "installed"
    return speaking(language, translations_of(study).get(language), key)


def framed_preview(request: HttpRequest, study: Study, item: Item | None = None) -> HttpResponse:
    """Show a task with the questions of a study that may be unsaved, for a frame in a page."""
    task = study.tasks.order_by("pk").first() if study.pk and not item else None
    with in_preview_language(request, study):
        if task:
            item, total = Item.of_task(study, task), _terms(study).pages
        else:
            sample = Item.of_check(study, Check(query=SAMPLE_QUERY), "")
            item, total = item or sample, study.tasks_per_worker or 1
        details = _item_details(study, item, total)
        return _for_a_frame(request, "task", {"protocol": study, **details})


@xframe_options_sameorigin
def _for_a_frame(request: HttpRequest, name: str, context: dict[str, object]) -> HttpResponse:
    page = worker_page(request, name, context | {"layout": "worker/framed.html", "is_framed": True})
    policy = page["Content-Security-Policy"]
    page["Content-Security-Policy"] = policy.replace("ancestors 'none'", "ancestors 'self'")
    return page


@study_view
def image(request: HttpRequest, study: Study) -> HttpResponse:
    # No name holds a NUL, and PostgreSQL refuses to look for one.
    return image_response(study, request.GET.get("name", "").replace("\0", ""))


def _terms(study: Study) -> Terms:
    return terms_of(
        study,
        tasks=tasks_per_visit(study),
        check_kinds=[check.kind for check in usable_checks(study)],
        minutes_per_task=minutes_per_task(study),
    )


def _other_pages(study: Study, protocol: ProtocolContent) -> dict[str, Page]:
    pages: dict[str, Page] = {}
    if choosing := language_question(study.language, study.screener):
        pages["language"] = language_page(choosing)
    terms = _terms(study)
    details = consent_details(protocol, terms) | {"records_signs": looks_for_scripts(study)}
    pages["consent"] = ("consent", details)
    if asked := [pair for pair in enumerate(study.screener, 1) if pair[1] is not choosing]:
        pages["screener"] = ("screener", {"questions": asked})
    if study.sorts_workers:
        pages["turned-away"] = ("endings/screened_out", {"code": "PREVIEW"})
    pages["tutorial"] = ("tutorial", tutorial_details(study, None))
    if study.questionnaire:
        questions = parse_questionnaire(study.questionnaire)
        pages["questionnaire"] = ("questionnaire", {"questions": questions})
    pages["debrief"] = ("endings/complete", {"code": "PREVIEW"})
    return pages


def _task_page(request: HttpRequest, study: Study, task: Task) -> Page:
    item = Item.of_task(study, task)
    last = None
    if study.factors and (before := study.tasks.filter(pk__lt=task.pk).order_by("pk").last()):
        last = Item.of_task(study, before)
    if check := study.checks.filter(pk=_id_in_address(request, "check")).first():
        expected = check.answer or options_of(check, study)[0]["value"]
        entry = CheckAnswer(item=check, expected=expected)
        make_like(entry, task, study)
        item = CheckStep(study, entry).item()
    return "task", _item_details(study, item, _terms(study).pages, last)


def _item_details(
    study: Study, item: Item, total: int, last: Item | None = None
) -> dict[str, object]:
    details = task_details(item, 1, total, addresses_for_researchers(study), last)
    return details | {"questions_html": questions_html(study, item)}


def _id_in_address(request: HttpRequest, name: str) -> int:
    """Return 0, which matches no row, for anything that the database could not take as an id."""
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 19 else 0
