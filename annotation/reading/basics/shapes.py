"""Say whether JSON from a file has the type in which it is stored."""

from functools import cache
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

_hints = cache(get_type_hints)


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
