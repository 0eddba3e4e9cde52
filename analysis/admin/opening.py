"""Review and open: what workers will see, what it will cost, and what opening fixes."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotation.admin.base import study_view
from annotation.models import Study


@study_view
def review(request: HttpRequest, study: Study) -> HttpResponse:
    return redirect(study)
