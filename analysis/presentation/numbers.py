"""How statistics are written, on pages and in the terminal."""

from collections.abc import Callable, Mapping
from typing import Any

from django import template

UNDEFINED = "undefined"

# Pages use these as filters, with `{% load statistics %}`.
register = template.Library()


@register.filter
def decimal(value: float | None, places: int = 2) -> str:
    return UNDEFINED if value is None else f"{value:.{places}f}"


@register.filter
def percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.1%}"


@register.filter
def p_value(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else decimal(value, 3)


@register.filter
def mean(value: float | None, graded: bool) -> str:
    return decimal(value) if graded else percent(value)


@register.filter
def difference(value: float | None, graded: bool) -> str:
    """Write a difference in points of the scale, or else in percentage points."""
    if value is None:
        return UNDEFINED
    return f"{value:+z.2f}" if graded else f"{100 * value:+z.1f}"


def count(value: int | None) -> str:
    return "unknown" if value is None else f"{value:,}"


def interval(row: Mapping[str, Any], write: Callable[[float], str]) -> str:
    """Write a row's `ci_low` and `ci_high` as a range."""
    if row["ci_low"] is None:
        return UNDEFINED
    return f"{write(row['ci_low'])} to {write(row['ci_high'])}"
