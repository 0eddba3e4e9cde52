"""Take workers' requests past the middleware that only researchers need.

A worker has no session, login, CSRF cookie or messages: the token in the address is all.
"""

from collections.abc import Callable
from typing import cast

from django.contrib.auth.models import AnonymousUser
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.clickjacking import XFrameOptionsMiddleware
from django.middleware.common import CommonMiddleware
from django.urls import is_valid_path

from annotation.access.bodies import WholeBodyMiddleware
from annotation.access.limits import RateLimitReached
from annotation.admin.middleware import too_many_page

NOBODY = AnonymousUser()


class WorkersShortcutMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.long_way = get_response
        self.bodies = WholeBodyMiddleware(self.call_view)
        guarded = convert_exception_to_response(self.bodies)
        self.short_way = CommonMiddleware(XFrameOptionsMiddleware(guarded))

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        path = request.path_info
        if path.startswith(("/w/", "/s/")) and (match := is_valid_path(path)):
            request.resolver_match, request.user = match, NOBODY
            return cast(HttpResponseBase, self.short_way(request))
        return self.long_way(request)

    def call_view(self, request: HttpRequest) -> HttpResponse:
        match = request.resolver_match
        assert match
        self.bodies.process_view(request)
        try:
            return cast(HttpResponse, match.func(request, *match.args, **match.kwargs))
        except RateLimitReached as error:
            return too_many_page(request, error)
