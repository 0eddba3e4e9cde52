"""Show a study that came from an archive for publishing without making up what it lacks."""

from datetime import datetime

from django import template
from django.template.defaultfilters import date

from annotation.models import Study
from annotation.services.published_copies import LACKS, is_only_a_day, is_published_copy

register = template.Library()


@register.filter
def when(moment: datetime, clock: str = "H:i") -> str:
    """The day, and the time if it is known."""
    day = date(moment, "j M Y")
    return day if is_only_a_day(moment) else f"{day}, {date(moment, clock)} UTC"


@register.filter
def lacks(study: Study) -> str:
    """What the study lacks, or nothing if it is whole."""
    return LACKS if is_published_copy(study) else ""
