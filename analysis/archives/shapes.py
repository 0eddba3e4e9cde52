"""Say whether a record's JSON has the form in which its field is stored."""

from functools import cache
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

from django.db import models

from annotation.answers import Answer
from annotation.factors import Cell, Factor
from annotation.questions import OtherQuestion
from annotation.worker_groups import Group, Quota, ScreenerQuestion

# By the field's name. One that is not here is a list or an object, as its default is.
TYPES: dict[str, Any] = {
    "answers": list[Answer],
    "other_questions": list[OtherQuestion],
    "factors": list[Factor],
    "ruled_out": list[Cell],
    "interactions": list[list[str]],
    "screener": list[ScreenerQuestion],
    "quotas": list[Quota],
    "levels": Cell,
    "worker_group": Group,
    "attributes": Group,
    "check_positions": list[int],
    **dict.fromkeys(["content", "inputs", "result", "simulation", "questionnaire"], dict),
    **dict.fromkeys(["also_positive", "withheld_categories", "link_attributes"], list[str]),
    **dict.fromkeys(["planned_groups", "options", "turn_roles", "given"], list[str]),
}
_hints = cache(get_type_hints)


def stored_type(field: "models.JSONField[Any, Any]") -> Any:
    return TYPES.get(field.name, field.default if field.default in (list, dict) else object)


def has_type(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        return isinstance(value, dict) and all(
            has_type(value[key], inner) if key in value else key not in kind.__required_keys__
            for key, inner in _hints(kind).items()
        )
    if origin is list:
        return isinstance(value, list) and all(has_type(each, parts[0]) for each in value)
    if origin is dict:
        return isinstance(value, dict) and all(has_type(each, parts[1]) for each in value.values())
    if origin is UnionType:
        return any(has_type(value, each) for each in parts)
    if origin is Literal:
        return value in parts
    return isinstance(value, int | float if kind is float else kind)
