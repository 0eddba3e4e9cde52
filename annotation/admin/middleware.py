"""This middleware explains two refusals: a rate limit, and a button's address opened as a page."""

import math

from django.http import HttpRequest, HttpResponse
from django.urls import is_valid_path
from django.utils.deprecation import MiddlewareMixin

from annotation.access import limits
from annotation.admin.base import admin_page
from annotation.worker_pages.pages import mark_private, worker_page


class TooManyMiddleware(MiddlewareMixin):
    """Tell whoever reaches a rate limit how long to wait."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, limits.RateLimitReached):
            return None
        context = {
            "minutes": math.ceil(error.retry_after / 60),
            "is_arrival": error.limit == limits.arrivals(),
        }
        response = worker_page(request, "too_many", context, status=429)
        response["Retry-After"] = str(error.retry_after)
        return mark_private(response)


class ButtonAddressMiddleware(MiddlewareMixin):
    """Lead the researcher back if they open an address that only takes a POST.

    A button's address stays in the address bar after a refusal or a login, so this is common.
    """

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        is_opened = request.method == "GET" and request.path_info.startswith("/admin/")
        if not (is_opened and response.status_code == 405 and request.user.is_staff):
            return response
        reason = "This address belongs to a button, and opening it does nothing."
        page = not_done_page(request, "There is no page here", reason, status=405)
        page["Allow"] = response["Allow"]
        return page


def not_done_page(request: HttpRequest, title: str, reason: str, *, status: int) -> HttpResponse:
    context = {"reason": reason, "back": _page_above(request.path)}
    page = admin_page(request, "access/not_done.html", title, context)
    page.status_code = status
    return page


def _page_above(path: str) -> str:
    """Return the nearest of our pages that this address lies under."""
    while path.count("/") > 2:
        path = path.rstrip("/").rpartition("/")[0] + "/"
        # Django's admin ends in a route without a name, which matches everything.
        if (match := is_valid_path(path)) and match.url_name:
            break
    return path
