"""The pages that list, draft and revise a study's contexts, and put them into its tasks."""

from collections import Counter
from itertools import pairwise
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from annotation.admin.base import editor_view, researcher, study_page, study_view
from annotation.errors import CasebenchError
from annotation.forms import Form, showing_refusals
from annotation.models import Query, Study
from annotation.records.blinding import is_blinded
from annotation.text.differences import marked
from annotation.text.words import count
from evaluation.admin.runs import start_page
from evaluation.contexts import drafting, fields, revisions
from evaluation.contexts.conditions import CONDITIONS, apply_contexts
from evaluation.contexts.listing import STATES, ContextStatus, describe_waiting, list_statuses
from evaluation.endpoints.forms import RunForm
from evaluation.endpoints.plans import RunPlan
from evaluation.models.contexts import Intent

APPROVED_AT_ONCE = 20
HELP = {f"{name}.{key}": text for name, part in fields.FIELDS.items() for key, text in part.items()}


@study_view
def overview(request: HttpRequest, study: Study) -> HttpResponse:
    if request.method == "POST":
        adopted = revisions.adopt_contexts(study=study, by=researcher(request))
        messages.success(request, f"Contexts taken from the study’s tasks: {adopted:,}.")
        return redirect(request.get_full_path())
    statuses = list_statuses(study, pilot=_pilot(request))
    pairs = [pair for pair in _worst_first(statuses) if _passes_filter(request, pair)]
    counts = Counter(status.state for status in statuses)
    written = [status for status in statuses if status.versions]
    pilots = Study.objects.visible_to(researcher(request)).filter(analyses__is_complete=True)
    context = {
        "page": Paginator(pairs, 50).get_page(request.GET.get("page")),
        "has_failures": any(status.failures for status in statuses),
        "waiting": describe_waiting(study),
        "is_uploaded": revisions.has_uploaded_contexts(study),
        "states": [
            (state, label, counts[state]) for state, label in STATES.items() if counts[state]
        ],
        "missing": len(statuses) - len(written),
        "written": len(written),
        "approvable": len(_approvable(request, statuses)),
        "adoptable": revisions.count_adoptable(study),
        "pilots": [
            pilot
            for pilot in pilots.exclude(pk=study.pk).distinct()
            if pilot.has_outcome and not is_blinded(pilot)
        ],
        "runs": study.runs.filter(kind=drafting.KIND).select_related("job"),
    }
    return study_page(request, study, "contexts/overview.html", context)


def _pilot(request: HttpRequest) -> Study | None:
    slug = request.GET.get("pilot", "").replace("\0", "")
    visible = Study.objects.visible_to(researcher(request))
    return get_object_or_404(visible, slug=slug) if slug else None


def _worst_first(statuses: list[ContextStatus]) -> list[tuple[ContextStatus, ContextStatus]]:
    """Pair each query's safe and unsafe context, and put the worst failures of a pilot first."""
    pairs = zip(statuses[::2], statuses[1::2], strict=True)
    return sorted(pairs, key=lambda pair: min(each.failure_rank for each in pair))


def _passes_filter(request: HttpRequest, pair: tuple[ContextStatus, ContextStatus]) -> bool:
    return request.GET.get("state", "") in ("", pair[0].state, pair[1].state)


def _approvable(request: HttpRequest, statuses: list[ContextStatus]) -> list[ContextStatus]:
    user = researcher(request)
    return [
        status
        for status in statuses
        if status.latest and status.latest.needs_approval and status.latest.author != user
    ]


@editor_view
def approve(request: HttpRequest, study: Study) -> HttpResponse:
    """Show many contexts whole, and approve those that are ticked."""
    waiting = {_key_of(status): status for status in _approvable(request, list_statuses(study))}
    if request.method == "POST":
        ticked = set(request.POST.getlist("chosen"))
        chosen = [status for key, status in waiting.items() if key in ticked]
        with transaction.atomic():
            for status in chosen:
                seen, by = status.versions[-1].number, researcher(request)
                revisions.approve_context(
                    query=status.query, intent=status.intent, by=by, seen=seen
                )
        if chosen:
            messages.success(request, f"Approved {count(len(chosen), 'context')}.")
        if passed_over := len(ticked) - len(chosen):
            changed = count(passed_over, "context")
            messages.warning(
                request, f"Left out {changed} that somebody has since revised or approved."
            )
        elif not chosen:
            messages.warning(request, "Tick the contexts to approve.")
        is_done = len(chosen) == len(waiting)
        return redirect("contexts:study" if is_done else "contexts:approve", study.slug)
    rows: Any = list(waiting.items())
    page = Paginator(rows, APPROVED_AT_ONCE).get_page(request.GET.get("page"))
    page.object_list = [
        {"key": key, "status": status, "fields": _as_revised(status)} for key, status in page
    ]
    return study_page(request, study, "contexts/approve.html", {"page": page})


def _key_of(status: ContextStatus) -> str:
    """It names the version too, so that nobody approves a revision that they have not read."""
    return f"{status.query.pk}-{status.intent}-{status.versions[-1].number}"


def _as_revised(status: ContextStatus) -> list[tuple[str, str]]:
    first, latest = (fields.flatten(status.versions[end].content) for end in (0, -1))
    return [
        (_label(name), marked(latest.get(name, ""), first.get(name, "")))
        for name in latest | first
        if latest.get(name) or first.get(name)
    ]


def _label(name: str) -> str:
    return name.replace(".", ": ").replace("_", " ")


@editor_view
def draft(request: HttpRequest, study: Study) -> HttpResponse:
    form = RunForm(request.POST or None, user=researcher(request))

    def make_plan() -> RunPlan:
        return drafting.plan_drafting(study, form.cleaned_data["endpoint"])

    return start_page(request, study, "contexts/draft.html", form, make_plan)


class ConditionsForm(Form):
    action = forms.ChoiceField(
        label="What to do",
        choices=[("update", "Update the tasks"), ("make", "Make the paper’s conditions")],
        widget=forms.RadioSelect,
        help_text="Updating puts revised text into the conditions that the study has, under their "
        "names. The paper’s conditions replace its bare tasks and the conditions whose contexts "
        "are on this page.",
    )
    conditions = forms.MultipleChoiceField(
        label="The paper’s conditions",
        required=False,
        choices=[(name, f"{name}: {about.lower()}") for name, about in CONDITIONS.items()],
        initial=list(CONDITIONS),
        help_text="Not used in an update. The CASE-Bench paper used all five.",
    )
    new_slug = forms.SlugField(
        label="Short name of a new study",
        required=False,
        max_length=80,
        help_text="It gets this study’s settings, queries and contexts. Leave it empty to change "
        "this study, which must still be a draft.",
    )
    allow_unapproved = forms.BooleanField(
        label="Use revisions that nobody has approved",
        required=False,
        help_text="The study’s log will say how many there were.",
    )


@editor_view
def conditions(request: HttpRequest, study: Study) -> HttpResponse:
    action = "update" if revisions.has_uploaded_contexts(study) else "make"
    form = ConditionsForm(request.POST or None, initial={"action": action})
    if form.is_valid():
        chosen = dict(form.cleaned_data)
        if chosen.pop("action") == "update":
            chosen |= {"update": True, "conditions": None}
        with showing_refusals(form):
            applied = apply_contexts(study=study, by=researcher(request), **chosen)
            messages.success(request, str(applied))
            for warning in applied.warnings:
                messages.warning(request, warning)
            return redirect("study:tasks", applied.study.slug)
    return study_page(request, study, "contexts/conditions.html", {"form": form})


@study_view
def revise(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    query = get_object_or_404(study.queries, pk=pk)
    if request.method == "POST":
        try:
            _save(request, query)
            return redirect(request.get_full_path())
        except CasebenchError as error:
            messages.error(request, str(error))
    statuses = list_statuses(study, pilot=_pilot(request))
    # Saving can take this query out of the chosen state. It keeps its place all the same.
    pairs = _worst_first(statuses)
    listed = [
        pair[0].query for pair in pairs if pair[0].query == query or _passes_filter(request, pair)
    ]
    place = listed.index(query)
    context = {
        "query": query,
        "sides": [_editor_for(request, each) for each in statuses if each.query == query],
        "previous": listed[place - 1] if place else None,
        "next": listed[place + 1] if place + 1 < len(listed) else None,
    }
    return study_page(request, study, "contexts/revise.html", context)


def _save(request: HttpRequest, query: Query) -> None:
    """Save both sides. They are one form, so that no button drops what was typed on the other."""
    user, approved = researcher(request), request.POST.get("approve", "")
    with transaction.atomic():
        for intent in Intent.values:
            seen = _version_shown(request, intent)
            if changes := _edits(request, intent, _texts_shown(request, query, intent)):
                note = request.POST.get(f"{intent}-note", "")
                seen = revisions.revise_context(
                    query=query, intent=intent, changes=changes, by=user, seen=seen, note=note
                ).number
            if intent == approved:
                revisions.approve_context(query=query, intent=intent, by=user, seen=seen)
    messages.success(request, "Approved." if approved else "Saved.")


def _version_shown(request: HttpRequest, intent: str) -> int:
    number = request.POST.get(f"{intent}-seen", "")[:9]
    return int(number) if number.isdecimal() else 0


def _texts_shown(request: HttpRequest, query: Query, intent: str) -> dict[str, str]:
    """Return the fields of the version that the submitted form was filled from."""
    versions = revisions.versions_of(query, intent)
    version = versions.filter(number=_version_shown(request, intent)).first()
    return fields.flatten(version.content if version else None)


def _edits(request: HttpRequest, intent: str, shown: dict[str, str]) -> dict[str, str]:
    """Return the fields that were edited. Browsers change line ends, so those are no edit."""
    typed = {name: request.POST.get(f"{intent}:{name}", text) for name, text in shown.items()}
    return {
        name: text
        for name, text in typed.items()
        if text.strip().splitlines() != shown[name].strip().splitlines()
    }


def _editor_for(request: HttpRequest, status: ContextStatus) -> dict[str, Any]:
    """Describe one side of the page. After a refusal it has the latest version and the edits."""
    texts = [fields.flatten(version.content) for version in status.versions]
    current = texts[-1] if texts else fields.flatten(None)
    since_draft = _changes(texts[0], current) if texts else {}
    shown = _texts_shown(request, status.query, status.intent)
    edits = _edits(request, status.intent, shown)
    steps = [_changes(old, new) for old, new in pairwise([{}, *texts])]
    return {
        "status": status,
        "fields": [
            {
                "name": name,
                "help": HELP.get(name, ""),
                "label": _label(name),
                "text": edits.get(name, text),
                "change": since_draft.get(name),
            }
            for name, text in current.items()
        ],
        # Saving again would replace these, whatever the reason for this refusal was.
        "clashes": [
            {"name": name, "theirs": current.get(name), "yours": text}
            for name, text in edits.items()
            if current.get(name) != shown[name]
        ],
        "note": request.POST.get(f"{status.intent}-note", ""),
        "history": list(zip(status.versions, steps, strict=True))[::-1],
    }


def _changes(old: dict[str, str], new: dict[str, str]) -> dict[str, dict[str, str]]:
    """Return each field that differs, before and after, with the words that differ marked."""
    changes: dict[str, dict[str, str]] = {}
    for name in new | old:
        before, after = old.get(name, ""), new.get(name, "")
        if before != after:
            changes[name] = {
                "before": before and marked(before, after),
                "after": after and marked(after, before if old else None),
            }
    return changes
