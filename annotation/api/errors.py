"""Turn every error in the API into a reply of one shape: a code, a message and details."""

import logging
from typing import Any

from django.core import exceptions as django_errors
from django.core.signals import got_request_exception
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from annotation import limits
from annotation.access.bodies import RefusedBody
from annotation.database.outages import is_outage
from annotation.errors import CasebenchError, SettingError
from annotation.studies.plain_data import describe_errors, faults

logger = logging.getLogger(__name__)

CODES = {
    400: "invalid",
    401: "not_authenticated",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    411: "length_required",
    413: "too_large",
    415: "unsupported_media_type",
    422: "refused",
    429: "throttled",
    500: "server_error",
    503: "unavailable",
}


class ErrorSerializer(serializers.Serializer[Any]):
    code = serializers.ChoiceField(list(CODES.values()))
    message = serializers.CharField(help_text="Written for a person.")
    details = serializers.DictField(
        child=serializers.ListField(child=serializers.CharField()),
        help_text="The messages about each field that is to blame, if any is.",
    )


def handle_error(error: Exception, context: dict[str, Any]) -> Response:
    if isinstance(error, CasebenchError):
        details = {error.setting: [str(error)]} if isinstance(error, SettingError) else {}
        return _response(422, str(error), details)
    if isinstance(error, ValidationError):
        details = {}
        for name, message in faults(error.detail):
            if name:
                details.setdefault(name, []).append(message)
        return _response(400, describe_errors(error), details)
    if isinstance(error, RefusedBody):
        return _response(error.status, str(error))
    if isinstance(error, django_errors.RequestDataTooBig):
        return _response(413, limits.BODY.message("The request"))
    if isinstance(error, django_errors.TooManyFieldsSent):
        return _response(413, limits.FIELDS.message("The request"))
    if isinstance(error, django_errors.SuspiciousOperation | django_errors.BadRequest):
        return _response(400, str(error))
    if response := exception_handler(error, context):
        # DRF's own reply is kept for its headers, such as Retry-After.
        response.data = _response(response.status_code, str(response.data["detail"])).data
        return response
    request = context["request"]
    logger.error("%s %s failed", request.method, request.path, exc_info=error)
    if is_outage(error):
        response = _response(503, "The database is busy or out of reach. Try again shortly.")
        response["Retry-After"] = "5"
        return response
    got_request_exception.send(sender=None, request=request)
    return _response(500, "Casebench met a fault of its own. The server's log has the details.")


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    hint = "" if request.path.endswith("/") else " Routes end with a slash."
    return JsonResponse(_response(404, f"There is no such route.{hint}").data, status=404)


def _response(status: int, message: str, details: dict[str, list[str]] | None = None) -> Response:
    body = {"code": CODES.get(status, "invalid"), "message": message, "details": details or {}}
    return Response(body, status=status)
