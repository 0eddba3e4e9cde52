"""The filters and tags that pages load with `{% load casebench %}`."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django import template
from django.template import Context
from django.template.defaultfilters import date

from annotation.collection.steps import Item
from annotation.models import Ending, RecruiterId, Study, Task
from annotation.records.log import PUBLISHED_COPY_NOTE, is_date_only, is_published_copy
from annotation.records.protocols import ProtocolContent
from annotation.recruiters.recruitment import recruiter_of, recruitment_of
from annotation.text import prose, translations
from annotation.text.differences import marked
from annotation.text.money import money_text
from annotation.text.setting_lines import Question
from annotation.worker_pages.conversations import addresses_for_researchers, lay_out
from annotation.worker_pages.items import item_details

register = template.Library()
register.filter(prose.as_written)
register.filter(prose.direction)
register.filter(prose.markdown)
register.filter(translations.in_language)
register.filter(translations.left_to_right)
register.filter(marked)
register.filter("money", money_text)


@register.simple_tag(takes_context=True)
def way_back(context: Context) -> dict[str, str] | None:
    """Return the recruiter's name, and its return address for the ending that the page shows."""
    study, participation = context["study"], context.get("participation")
    ending = next((name for name, code in study.codes.items() if code == context["code"]), None)
    if ending is None or (participation and participation.is_simulated):
        return None
    recruitment = recruitment_of(study)
    recruiter = recruiter_of(recruitment)
    if not recruiter.site:
        return None
    known = RecruiterId.objects.filter(participation=participation or None).first()
    url = recruiter.return_url(recruitment, Ending(ending), known.value if known else "")
    return {"site": recruiter.site, "url": url} if url else None


@register.inclusion_tag("worker/_for_researchers.html")
def conversation(
    study: Study, messages: Sequence[Mapping[str, str]], images: Sequence[Mapping[str, Any]]
) -> dict[str, object]:
    """Show a researcher a task's turns and images, as workers see them."""
    laid_out = lay_out(messages, images, addresses_for_researchers(study))
    return {"conversation": laid_out, "is_pair": study.has_pairs}


@register.inclusion_tag("worker/_task_for_researchers.html")
def task_as_shown(
    study: Study,
    task: Task,
    *,
    models: bool = True,
    context: bool = True,
    query: bool = True,
    against: str | None = None,
) -> dict[str, object]:
    """Show a researcher a task, with a pair as A and B. Its query is marked `against` another."""
    view = item_details(Item.of_task(study, task), addresses_for_researchers(study))
    names = [each.model if models else "" for each in (task.response, task.response_b) if each]
    return {
        "view": view,
        "sections": view.sections if context else [],
        "query": marked(task.query_text, against) if query else "",
        "model": names[0] if names else "",
        "pair": list(zip("AB", names, view.pair, strict=False)),
    }


@register.filter
def question_in_language(question: Question) -> dict[str, object]:
    """Return a question of the questionnaire, with each stored option beside its label."""
    text, *labels = translations.all_in_language([question.text, *question.options])
    return {"text": text, "options": list(zip(question.options, labels, strict=True))}


@register.filter
def asks_for_text(protocol: ProtocolContent) -> bool:
    return any(question["kind"] == "text" for question in protocol.other_questions)


@register.filter
def when(moment: datetime, clock: str = "H:i") -> str:
    """Write the day, and the time if it is known."""
    day = date(moment, "j M Y")
    return day if is_date_only(moment) else f"{day}, {date(moment, clock)} UTC"


@register.filter
def lacks(study: Study) -> str:
    """Say what a study that was restored from a published archive lacks. Others lack nothing."""
    return PUBLISHED_COPY_NOTE if is_published_copy(study) else ""
