"""Receive a request's whole body before anything acts on it, or refuse the request.

Django takes a body without a length to be empty, and one that was cut short to be complete. It
passes over a form of a type that it does not know, and the page then answers as if all were well.
"""

import math
from collections.abc import Callable, Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.functional import SimpleLazyObject

from annotation import limits

FORM = "application/x-www-form-urlencoded"
UPLOAD = "multipart/form-data"
JSON = "application/json"
PIECE_BYTES = 2**16
NOT_READ = "This page does not take what was sent to it."


class RefusedBody(Exception):  # noqa: N818
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class WholeBodyMiddleware:
    """Receives the bodies of requests for pages. The API does so after checking the token."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            if _is_for_api(request):
                return self.get_response(request)
            return self._respond_with_page(request)
        except RefusedBody as refusal:
            return render(request, "refused.html", {"reason": refusal}, status=refusal.status)
        finally:
            if body := request.META.pop("casebench.body", None):
                body.close()

    def _respond_with_page(self, request: HttpRequest) -> HttpResponse:
        size = receive_body(request)
        if size and request.method != "POST":
            raise RefusedBody(400, NOT_READ)
        if size and request.content_type not in (FORM, UPLOAD):
            raise RefusedBody(415, f"This page takes a form, sent as {FORM} or {UPLOAD}.")
        if size:
            _parse_form(request)
        response = self.get_response(request)
        is_page = response.status_code == 200 and "Content-Disposition" not in response
        if is_page and request.META.get("casebench.is_form_unread"):
            raise RefusedBody(400, NOT_READ)
        return response

    def process_view(self, request: HttpRequest, *view: Any) -> None:
        """Note whether the view reads its form. The CSRF check has read it already."""
        # htmx sends the fields around a button, whether or not the button needs them.
        if request.method != "POST" or _is_for_api(request) or "HX-Request" in request.headers:
            return
        form = request.POST

        def read() -> Any:
            request.META["casebench.is_form_unread"] = False
            return form

        request.META["casebench.is_form_unread"] = bool(form.keys() - {"csrfmiddlewaretoken"})
        request.POST = SimpleLazyObject(read)  # type: ignore[assignment]


def _parse_form(request: HttpRequest) -> QueryDict:
    """Django's own page for a form that holds too much would not say what is wrong."""
    try:
        return request.POST
    except RequestDataTooBig:
        raise RefusedBody(413, limits.BODY.message("The form")) from None
    except TooManyFieldsSent:
        raise RefusedBody(413, limits.FIELDS.message("The request")) from None


def _is_for_api(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/v1/")


def receive_body(request: HttpRequest) -> int:
    """Put the whole body where Django reads it, and return its size."""
    is_chunked = "HTTP_TRANSFER_ENCODING" in request.META
    length = "" if is_chunked else str(request.META.get("CONTENT_LENGTH", ""))
    stated = int(length) if length.isdecimal() else None
    # Only a server that sets this ends the stream where the body ends.
    if stated is None and not request.META.get("wsgi.input_terminated"):
        if is_chunked:
            raise RefusedBody(411, "This server needs a Content-Length header.")
        return 0
    if stated is None and not is_chunked and request.method == "GET":
        return 0
    _require_room(request, stated or 0)
    body = SpooledTemporaryFile(settings.FILE_UPLOAD_MAX_MEMORY_SIZE)  # noqa: SIM115
    request.META["casebench.body"] = body
    for piece in _read_pieces(request.META["wsgi.input"], math.inf if stated is None else stated):
        body.write(piece)
        _require_room(request, body.tell())
    size = body.tell()
    if size:
        _require_no_compression(request)
    if stated is not None and size < stated:
        raise RefusedBody(400, "The request was cut short on its way here. Send it again.")
    if stated is None and (size or (is_chunked and request.content_type == JSON)):
        _require_recognisable_end(request, size)
    if size and request.content_type == UPLOAD:
        _require_last_boundary(request, body)
    body.seek(0)
    request.META["CONTENT_LENGTH"] = str(size)
    # Django has no public way to replace a body. tests/site/test_bodies.py fails if this one goes.
    request._stream = body  # type: ignore[assignment]
    return size


def _read_pieces(stream: IO[bytes], left: float) -> Iterator[bytes]:
    while left and (piece := stream.read(int(min(left, PIECE_BYTES)))):
        left -= len(piece)
        yield piece


def _require_room(request: HttpRequest, size: int) -> None:
    if size <= limits.BODY.most:
        return
    if request.content_type != UPLOAD:
        raise RefusedBody(413, limits.BODY.message("The request"))
    if not request.user.is_staff:
        raise RefusedBody(413, "The request is too large. To upload a file, log in first.")
    # This leaves room for the fields that are sent with the largest file.
    if size > limits.FILE.most + limits.BODY.most:
        raise RefusedBody(413, limits.FILE.message("The upload"))


def _require_no_compression(request: HttpRequest) -> None:
    for header, plain in (("Content-Encoding", "identity"), ("Transfer-Encoding", "chunked")):
        if (request.headers.get(header) or plain).strip().lower() != plain:
            raise RefusedBody(415, f"Send the body uncompressed: {header} can only be {plain}.")


def _require_recognisable_end(request: HttpRequest, size: int) -> None:
    """Refuse a body without a length whose end cannot be seen, since the server hides lost chunks.

    Half of a JSON object or of an upload can be told from a whole one, but half of a form cannot.
    """
    if request.content_type == FORM:
        raise RefusedBody(411, "A form must be sent with a Content-Length header.")
    if not size:
        raise RefusedBody(400, "The request says that it holds JSON, but it is empty.")


def _require_last_boundary(request: HttpRequest, body: IO[bytes]) -> None:
    boundary = (request.content_params or {}).get("boundary", "")
    body.seek(max(0, body.tell() - PIECE_BYTES))
    if f"--{boundary}--".encode() not in body.read():
        raise RefusedBody(400, "The upload lacks its last boundary, so it may have been cut short.")
