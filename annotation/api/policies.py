"""The settings name these classes, which say how DRF treats every request to the API."""

from collections import Counter
from collections.abc import Iterable
from typing import IO, Any
from urllib.parse import urlsplit, urlunsplit

from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import (
    AuthenticationFailed,
    ParseError,
    PermissionDenied,
    ValidationError,
)
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import PageNumberPagination
from rest_framework.parsers import JSONParser
from rest_framework.permissions import SAFE_METHODS
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.utils import json

from annotation import limits
from annotation.access.links import absolute_url
from annotation.access.tokens import use_token
from annotation.models import User
from annotation.models.access import ApiToken
from annotation.studies.plain_data import why_unstorable


class StorableJSONParser(JSONParser):
    """Takes one JSON object, and nothing in it that a database or an export would choke on."""

    def parse(self, stream: IO[Any], *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            body = json.loads(stream.read(), object_pairs_hook=_without_repeats)
        except ValueError as error:
            raise ParseError(f"JSON parse error - {error}") from None
        except RecursionError:
            raise ParseError(limits.DEPTH.message("The JSON")) from None
        if not isinstance(body, dict):
            raise ParseError("Send a JSON object.")
        if _count_values(body) > limits.VALUES.most:
            raise ParseError(limits.VALUES.message("The JSON"))
        if fault := why_unstorable(body):
            raise ParseError(f"The JSON {fault}.")
        return body


def _count_values(body: dict[str, Any]) -> int:
    values: list[Any] = [body]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
    return len(values)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ParseError(f"The JSON gives {name!r} more than once.")
    return found


class AlwaysJSON(DefaultContentNegotiation):
    """Ignores `Accept` and `?format=`, so that a client which asks for a file is not refused."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken]:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        # "Token" is what scripts written for other Django services send.
        if scheme.lower() not in ("bearer", "token"):
            raise AuthenticationFailed(
                "Send the header “Authorization: Bearer TOKEN”. Tokens are made in the admin."
            )
        token = use_token(secret.strip())
        if token is None:
            raise AuthenticationFailed("This token is unknown or has been revoked.")
        if token.is_read_only and request.method not in SAFE_METHODS:
            raise PermissionDenied("This token can only read.")
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class Pages(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000

    def get_paginated_response(self, data: Any) -> Any:
        response = super().get_paginated_response(data)
        for name in ("next", "previous"):
            if link := response.data[name]:
                # Behind a proxy, the request's own scheme and host are not the public ones.
                parts = urlsplit(link)
                path = urlunsplit(parts._replace(scheme="", netloc=""))
                response.data[name] = absolute_url(path, self.request)
        return response


class Filters(DjangoFilterBackend):  # type: ignore[misc]
    """Refuses an empty filter. If it were ignored, a script would get the wrong rows."""

    def filter_queryset(self, request: Any, queryset: Any, view: Any) -> Any:
        for name, value in request.query_params.items():
            if not value.strip():
                raise ValidationError({name: "Give this filter one value, or leave it out."})
        return super().filter_queryset(request, queryset, view)
