"""Validate plain data with a serializer, whether it comes from the API or from a settings file."""

import math
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import islice
from typing import Any

from django.utils.datastructures import MultiValueDict
from rest_framework.exceptions import ValidationError
from rest_framework.serializers import ListField, ListSerializer, MultipleChoiceField, Serializer
from rest_framework.settings import api_settings

from annotation import limits

# Finding the nearest name takes a while, so no more than this many unknown fields are named.
UNKNOWN_NAMED = 20


def validated(serializer: Any) -> dict[str, Any]:
    """Return the valid values. Refuse a misspelt field at any depth, which DRF would drop."""
    if unknown := dict(islice(_unknown_fields(serializer, serializer.initial_data), UNKNOWN_NAMED)):
        raise ValidationError(unknown)
    serializer.is_valid(raise_exception=True)
    # DRF reads the text "nan" as a number, which then passes every bound.
    for name, value in serializer.validated_data.items():
        if fault := why_unstorable(value):
            raise ValidationError({name: f"This {fault}."})
    return dict(serializer.validated_data)


def why_unstorable(value: object, depth: int = 0) -> str:
    """Say why a value cannot be stored, as the end of a sentence. Return "" if it can be."""
    if depth > limits.DEPTH.most:
        return f"is nested more than {limits.DEPTH.most} deep"
    if isinstance(value, str):
        if "\0" in value:
            return "holds a NUL character"
        try:
            value.encode()
        except UnicodeEncodeError:
            return "holds half of a surrogate pair"
    elif isinstance(value, float) and not math.isfinite(value):
        return "holds a number that is not finite"
    elif isinstance(value, dict | list):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        for part in parts:
            if fault := why_unstorable(part, depth + 1):
                return fault
    return ""


def _unknown_fields(field: Any, data: object, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(field, ListSerializer) and isinstance(data, list):
        for index, item in enumerate(data):
            yield from _unknown_fields(field.child, item, f"{path}{index}.")
    elif isinstance(field, Serializer) and isinstance(data, Mapping):
        known = {name: inner for name, inner in field.fields.items() if not inner.read_only}
        for name in data:
            if name in known and _is_repeated(known[name], data, name):
                yield f"{path}{name}", "Give this field once."
            elif name in known:
                yield from _unknown_fields(known[name], data[name], f"{path}{name}.")
            else:
                yield f"{path}{name}", f"There is no such field to set.{did_you_mean(name, known)}"


def _is_repeated(field: Any, data: object, name: str) -> bool:
    """An upload or a query string can repeat a field, and DRF would keep only its last value."""
    takes_several = isinstance(field, ListField | MultipleChoiceField)
    return isinstance(data, MultiValueDict) and len(data.getlist(name)) > 1 and not takes_several


def did_you_mean(name: str, known: Iterable[str]) -> str:
    matches = get_close_matches(name, known, 1)
    return f" Did you mean {matches[0]}?" if matches else ""


def faults(detail: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield each message of a validation error, with the dotted name of its field."""
    if isinstance(detail, dict):
        for key, inner in detail.items():
            is_general = key == api_settings.NON_FIELD_ERRORS_KEY
            yield from faults(inner, name if is_general else f"{name}.{key}".lstrip("."))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from faults(inner, f"{name}.{index}" if isinstance(inner, dict) else name)
    else:
        yield name, str(detail)


def describe_errors(error: ValidationError) -> str:
    return " ".join(f"{name}: {text}" if name else text for name, text in faults(error.detail))
