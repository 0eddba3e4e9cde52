"""Put a request's pages and messages into the worker's language."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django.http import HttpRequest, HttpResponse

from annotation.models import Participation, Protocol
from annotation.records.protocols import ProtocolContent
from annotation.text.languages import SHIPPED, choose_language, is_english
from annotation.text.translations import installed, speaking

WORKERS_PATHS = ("/s/", "/w/")


def in_workers_language(
    request: HttpRequest,
    settings: ProtocolContent,
    protocol: Protocol | None,
    participation: Participation | None = None,
) -> AbstractContextManager[None]:
    """`settings` are those of the `protocol`, which only an imported worker lacks."""
    attributes = participation.attributes if participation else {}
    language = choose_language(settings.languages, attributes, _wanted(request))
    key = protocol.digest if protocol else "installed"
    return speaking(language, settings.translations.get(language), key)


def in_browsers_language(request: HttpRequest) -> AbstractContextManager[None]:
    """This is for pages that belong to no study. Researchers get them in English."""
    language = choose_language(list(SHIPPED), {}, _wanted(request))
    if is_english(language) or not request.path_info.startswith(WORKERS_PATHS):
        return nullcontext()
    return speaking(language, installed(language), "installed")


def for_any_browser(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    def translated(request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        with in_browsers_language(request):
            return view(request, *arguments, **options)

    return translated


def _wanted(request: HttpRequest) -> str:
    return str(request.META.get("HTTP_ACCEPT_LANGUAGE", ""))
