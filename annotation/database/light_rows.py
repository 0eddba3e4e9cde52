"""A study as workers' requests load it: without its long texts, and with its lists decoded once.

Workers read the texts of their own protocol. A field that is left out is fetched if it is used.
"""

from functools import partial

from django.db.models import QuerySet

from annotation.database.prepared import prepared
from annotation.models import Participation, Study

LEFT_OUT = [
    *("content_warning", "topics", "consent", "instructions", "questionnaire", "debrief"),
    *("vignette_context", "vignette_query", "vignette_response", "ruled_out", "hypothesis"),
    *("interactions", "planned_groups", "intended_moves", "policy_labels", "plan_summary"),
]
# A slider alone is a hundred answers. Nothing that a worker does changes any of these.
_prepared = partial(prepared, shared=("answers", "other_questions", "factors", "screener", "codes"))


@_prepared
def study_with_key(key: str) -> QuerySet[Study]:
    return Study.objects.defer(*LEFT_OUT).filter(entry_key=key).order_by()


@_prepared
def lock_study(pk: int) -> QuerySet[Study]:
    return Study.objects.defer(*LEFT_OUT).select_for_update(no_key=True).filter(pk=pk).order_by()


@_prepared
def participation_with_token(token: str) -> QuerySet[Participation]:
    found = Participation.objects.select_related("study", "protocol").filter(token=token)
    return found.defer("protocol__content", *(f"study__{name}" for name in LEFT_OUT))
