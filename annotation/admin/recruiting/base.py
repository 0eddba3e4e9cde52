"""What the pages and buttons for recruiting and paying share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from annotation.access.links import is_public
from annotation.access.roles import require_private_access
from annotation.admin.base import owner_view, researcher, study_page, study_view
from annotation.errors import CasebenchError
from annotation.models import Job, Study
from annotation.models.recruiting import prolific_study_of
from annotation.payments.ledger import BONUS_JOB
from annotation.prolific.paying import APPROVAL_JOB
from annotation.prolific.sync import SYNC_JOB
from annotation.recruiters.platforms import PROLIFIC
from annotation.recruiters.recruitment import recruiter_of, recruitment_of

View = Callable[..., HttpResponseBase]
# An action returns a page, or a message of success, or nothing.
Action = Callable[[HttpRequest, Study], HttpResponse | str | None]


def recruit_page(
    request: HttpRequest, study: Study, name: str, context: dict[str, Any]
) -> HttpResponse:
    if study.origin == Study.Origin.IMPORTED:
        raise CasebenchError(
            "This study’s ratings were collected elsewhere, so it recruits nobody."
        )
    recruitment = recruitment_of(study)
    shared = {
        "recruitment": recruitment,
        "recruiter": recruiter_of(recruitment),
        "currency": recruitment.currency,
        "is_prolific": recruitment.recruiter == PROLIFIC,
        "prolific_study": prolific_study_of(study),
        "is_public": is_public(),
        "job": latest_job(study),
    }
    return study_page(request, study, f"recruiters/{name}.html", shared | context)


def latest_job(study: Study) -> Job | None:
    return study.jobs.filter(kind__in=[SYNC_JOB, APPROVAL_JOB, BONUS_JOB]).first()


def private_view(view: View) -> View:
    """A `study_view` for a page that shows workers' ids, their pay or their links."""

    @wraps(view)
    def checked(request: HttpRequest, study: Study) -> HttpResponseBase:
        require_private_access(researcher(request), study)
        return view(request, study)

    return study_view(checked)


def button(guard: Callable[[View], View], *, back_to: str) -> Callable[[Action], View]:
    """Make an action the target of a form. `guard` is `editor_view` or `owner_view`."""
    return lambda action: guard(require_POST(_returning_to(back_to, action)))


def confirmed_button(*, back_to: str) -> Callable[[Action], View]:
    """For an action that spends money: it shows an owner the cost on GET, and acts on POST."""
    return lambda action: owner_view(_returning_to(back_to, action))


def _returning_to(page: str, action: Action) -> View:
    """Go to `page` with the action's message or refusal, unless it answers with a page itself."""

    @wraps(action)
    def view(request: HttpRequest, study: Study) -> HttpResponse:
        try:
            outcome = action(request, study)
        except CasebenchError as error:
            messages.error(request, str(error))
        else:
            if isinstance(outcome, HttpResponse):
                return outcome
            if outcome:
                messages.success(request, outcome)
        return redirect(f"recruiters:{page}", study.slug)

    return view
