"""Review workers on the evidence, without seeing how a decision would move the result."""

from collections import Counter, defaultdict

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from annotation.access.roles import may_see_private
from annotation.admin.base import can_edit, owner_view, researcher, study_page, study_view
from annotation.erasure import erasing, traces
from annotation.erasure.quoted_ids import personal_columns
from annotation.errors import CasebenchError
from annotation.models import Participation, Rating, Study
from annotation.models.participations import id_key
from annotation.payments.statements import statements_of
from annotation.quality import flags, review
from annotation.quality.checks import query_for
from annotation.records.log import is_published_copy, log_event
from annotation.recruiters.departures import excluded_for_reversed_return
from annotation.text.words import count

PAGE_SIZE = 100


def _lists(study: Study) -> dict[str, tuple[str, QuerySet[Participation]]]:
    """Return the label and the workers of each list. The first is shown by default."""
    everybody = study.participations.exclude(state=Participation.State.ARRIVED)
    if not study.is_frozen:
        return {"all": ("Everybody", everybody)}
    lists = {
        "flagged": ("To review", review.awaiting_review(study)),
        "reviewed": ("Reviewed", everybody.filter(is_reviewed=True)),
        "excluded": ("Excluded", everybody.filter(data=Participation.Data.EXCLUDED)),
        "stopped": ("Stopped", everybody.filter(state=Participation.State.STOPPED)),
        "feedback": ("Left feedback", everybody.exclude(feedback="")),
        "all": ("Everybody", everybody),
    }
    if is_published_copy(study):
        del lists["feedback"]
    if (too_fast := review.held_as_too_fast(study)).exists():
        return {"too-fast": ("Held as too fast", too_fast), **lists}
    return lists


def _is_revealed(request: HttpRequest, study: Study) -> bool:
    return study.pk in request.session.get("revealed_studies", []) and can_edit(request, study)


@study_view
def workers(request: HttpRequest, study: Study) -> HttpResponse:
    if request.method == "POST" and _decide(request, study):
        return redirect(request.get_full_path())
    lists, shown = _lists(study), request.GET.get("list", "")
    if shown not in lists:
        shown = next(iter(lists))
    _, found = lists[shown]
    if search := request.GET.get("search", "").replace("\0", "").strip():
        named = Q(worker=search)
        # A match would tell a viewer that this person took part, and which ratings are theirs.
        if may_see_private(researcher(request), study):
            named |= Q(recruiter_id__value=search) | Q(recruiter_id__key=id_key(search))
        shown, found = "all", study.participations.filter(named)
    listed = review.with_rating_counts(found).select_related("condition").prefetch_related("flags")
    order = [flags.is_too_fast().desc()] if shown == "flagged" else []
    page = Paginator(listed.order_by(*order, "pk"), PAGE_SIZE).get_page(request.GET.get("page"))
    revealed = _is_revealed(request, study)
    answers: dict[int, Counter[str]] = defaultdict(Counter)
    if revealed:
        ratings = Rating.objects.standing().filter(place__participation__in=list(page))
        for pk, answer in ratings.values_list("place__participation", "answer"):
            answers[pk][answer] += 1
    context = {
        "lists": [(key, label, rows.count()) for key, (label, rows) in lists.items()],
        "shown": shown,
        "page": page,
        "rows": [(each, answers[each.pk].items()) for each in page],
        "reviewable": review.REVIEWABLE if study.is_frozen else (),
        "chosen": _chosen(request),
        "revealed": revealed,
        "recruiter_ids": study.recruiter_ids.count(),
        # Only a closed study can be purged, and a live one's page should stay quick.
        "personal_columns": personal_columns(study) if study.state == Study.State.CLOSED else [],
        "is_published_copy": is_published_copy(study),
    }
    return study_page(request, study, "study/workers.html", context)


def _chosen(request: HttpRequest) -> list[int]:
    return [int(pk) for pk in request.POST.getlist("chosen") if pk.isdecimal() and len(pk) < 19]


def _decide(request: HttpRequest, study: Study) -> bool:
    """Record the decision that was posted, and return whether it was accepted."""
    outcome = request.POST.get("outcome", "")
    try:
        decided = review.decide(
            study=study,
            participation_ids=_chosen(request),
            outcome=outcome,
            reason=request.POST.get("reason", ""),
            by=researcher(request),
        )
    except CasebenchError as error:
        messages.error(request, str(error))
        return False
    messages.success(request, f"{review.describe_decision(outcome, decided.workers)}.")
    for note in decided.notes:
        messages.warning(request, note)
    return True


@study_view
@require_POST
def reveal(request: HttpRequest, study: Study) -> HttpResponse:
    """Show or hide conditions and answers, for this login."""
    revealed = set(request.session.get("revealed_studies", []))
    if study.pk in revealed:
        revealed.remove(study.pk)
    else:
        revealed.add(study.pk)
        description = "Revealed workers' conditions and answers on the review page."
        log_event(study, "reveal", description, by=researcher(request))
    request.session["revealed_studies"] = sorted(revealed)
    return redirect("study:workers", study.slug)


@study_view
def participation(request: HttpRequest, study: Study, worker: str) -> HttpResponse:
    found = get_object_or_404(review.with_rating_counts(study.participations.all()), worker=worker)
    if request.method == "POST" and _decide(request, study):
        return redirect(request.path)
    ratings = Rating.objects.filter(place__participation=found)
    checks = found.check_answers.select_related("item").order_by("position", "pk")
    has_pay_records = study.is_frozen and not is_published_copy(study)
    shows_pay = has_pay_records and may_see_private(researcher(request), study)
    statements = statements_of(study) if shows_pay else []
    context = {
        "participation": found,
        "rated": ratings.standing().count(),
        "checks": [
            (each, each.item.question or query_for(each.item, study, each.expected))
            for each in checks
        ],
        "may_decide": study.is_frozen and can_edit(request, study) and review.can_be_decided(found),
        "is_return_reversed": found.pk in excluded_for_reversed_return(study),
        "shows_pay": shows_pay,
        "statement": next((x for x in statements if found.pk in x.participation_ids), None),
        "decisions": found.decisions.select_related("user"),
        "revealed": _is_revealed(request, study),
        "ratings": ratings.select_related("place__task__query", "place__task__condition").order_by(
            "pk"
        ),
        "is_published_copy": is_published_copy(study),
    }
    return study_page(request, study, "study/worker.html", context)


@owner_view
@require_POST
def erase(request: HttpRequest, study: Study, worker: str) -> HttpResponse:
    found = get_object_or_404(study.participations, worker=worker)
    erasing.erase_participation(participation=found, by=researcher(request))
    messages.success(request, f"The data of {found} is erased. Run the analysis again.")
    _say_what_remains(request)
    return redirect("study:worker", study.slug, worker)


@owner_view
@require_POST
def purge(request: HttpRequest, study: Study) -> HttpResponse:
    columns = personal_columns(study)
    purged = erasing.purge_recruiter_ids(study=study, by=researcher(request))
    also = f" and {count(len(columns), 'column')} about people" if columns else ""
    messages.success(request, f"Purged {count(purged, 'recruiter’s id', 'recruiters’ ids')}{also}.")
    _say_what_remains(request)
    return redirect("study:workers", study.slug)


def _say_what_remains(request: HttpRequest) -> None:
    for sentence in traces.remaining_traces():
        messages.warning(request, sentence)
