"""Lay a figure out for `analysis/_chart.html`, which draws it in HTML at whatever width it has.

Positions are percentages of the plot, written out here so that no locale gives them a comma.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from analysis.presentation import numbers
from analysis.presentation.figures import (
    ESTIMATE,
    MOST_MARKERS,
    ONE_DOT,
    Chart,
    Estimate,
    GroupedChart,
    HeatMap,
    IntervalChart,
    LineChart,
)

Layout = dict[str, Any]
# The style sheet has this many pairs of a colour and a shape.
STYLES = 7
MOST_STEPS = 5


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    marks: Sequence[float]
    is_log: bool = False

    @classmethod
    def around(cls, values: Sequence[float], limits: tuple[float, float] | None = None) -> Self:
        """Return an axis with round marks, which ends at `limits` unless a value lies beyond."""
        known = [*values, *(limits or ())] or [0]
        low, high = min(known), max(known)
        if math.isclose(low, high, abs_tol=1e-9):
            low, high = low - 0.05, high + 0.05
        least = (high - low) / MOST_STEPS
        unit = 10 ** math.floor(math.log10(least))
        step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= least * 0.999)
        if not limits:
            low = step * math.floor(round(low / step, 6))
            high = step * math.ceil(round(high / step, 6))
        first, last = math.ceil(round(low / step, 6)), math.floor(round(high / step, 6))
        return cls(low, high, [step * n for n in range(first, last + 1)])

    @classmethod
    def of_powers(cls, values: Sequence[float]) -> Self:
        first = math.floor(math.log10(min(values, default=1)))
        last = max(math.ceil(math.log10(max(values, default=1))), first + 1)
        return cls(first, last, [10**n for n in range(first, last + 1)], is_log=True)

    def at(self, value: float) -> str:
        place = math.log10(value) if self.is_log else value
        return f"{100 * (place - self.low) / (self.high - self.low):.2f}"

    def span(self, low: float | None, high: float | None) -> tuple[str, str] | None:
        return None if low is None or high is None else (self.at(low), self.at(high))

    def ticks(self, scale: int = 1, unit: str = "") -> list[tuple[str, str]]:
        return [(self.at(mark), f"{mark * scale:,.10g}{unit}") for mark in self.marks]


def lay_out(chart: Chart) -> Layout:
    match chart:
        case IntervalChart() | GroupedChart():
            parts = _intervals(chart)
        case HeatMap():
            parts = _heat_map(chart)
        case LineChart():
            parts = _lines(chart)
    return parts | {"chart": chart}


def _legend(names: Sequence[str]) -> list[tuple[str, str]]:
    return [(name, f"s{index % STYLES}") for index, name in enumerate(names)]


def _intervals(chart: IntervalChart | GroupedChart) -> Layout:
    rows, legend = chart.labelled_rows(), _legend(chart.series)
    estimates = [each for _, own in rows for each in own]
    values = [x for each in estimates for x in (each.value, each.low, each.high, each.beside)]
    dots = [dot.value for each in estimates for dot in each.dots]
    band = (-chart.band, chart.band) if chart.band else (None, None)
    known = [x for x in (*values, *dots, *band, chart.line_at) if x is not None]
    axis, styles = Axis.around(known, chart.limits), dict(legend)
    if chart.legend:
        legend = list(zip(chart.legend, ("s0", "ring"), strict=True))
    if dots:
        legend = [(ESTIMATE, "s0"), (ONE_DOT, "dot")]
    laid_out = []
    for label, own in rows:
        marks = [
            _estimate(chart, axis, label, each) | {"style": styles.get(each.label, "s0")}
            for each in own
        ]
        laid_out.append((label, marks))
    return {
        "kind": "intervals",
        "legend": legend,
        "rows": laid_out,
        "ticks": axis.ticks(100 if chart.percent else 1),
        "line": None if chart.line_at is None else axis.at(chart.line_at),
        "band": axis.span(*band),
    }


def _estimate(
    chart: IntervalChart | GroupedChart, axis: Axis, label: str, each: Estimate
) -> Layout:
    form = numbers.difference if chart.line_at == 0 else numbers.mean
    write = partial(form, graded=not chart.percent)
    span, ends = axis.span(each.low, each.high), f"{write(each.low)} to {write(each.high)}"
    if each.value is not None:
        shown = write(each.value)
        said = f"{shown} (95% interval {ends})" if span else shown
    elif span:
        shown, said = "not yet known", f"not yet known, and could be from {ends}"
    else:
        shown, said = "", "no estimate"
    if each.beside is not None and chart.legend:
        said += f". {chart.legend[1]}: {write(each.beside)}"
    name = f"{label}, {each.label}" if chart.series else label
    return {
        # A reference level is 0 by definition, which is no estimate.
        "shown": "" if each.is_open and each.value == 0 and not span else shown,
        "said": f"{' '.join(name.split())}: {said}",
        "at": None if each.value is None else axis.at(each.value),
        "span": span,
        "beside": None if each.beside is None else axis.at(each.beside),
        "is_open": each.is_open,
        "dots": [
            (axis.at(x), f"{100 * y:.0f}", f"{dot.label}: {write(dot.value)}", dot.link)
            for dot, x, y in each.scattered()
        ],
    }


def _heat_map(chart: HeatMap) -> Layout:
    low, high = chart.limits

    def cell(row: str, column: str, value: float | None) -> tuple[str, str, str] | None:
        if value is None or math.isnan(value):
            return None
        shown = f"{100 * value:.0f}" if chart.percent else f"{value:.1f}"
        said = f"{row}, {column}: {numbers.mean(value, not chart.percent)}"
        return shown, f"{(value - low) / (high - low or 1):.2f}", said

    rows = [
        (name, [cell(name, *pair) for pair in zip(chart.columns, values, strict=True)])
        for name, values in zip(chart.rows, chart.values, strict=True)
    ]
    return {"kind": "heat", "rows": rows}


def _lines(chart: LineChart) -> Layout:
    xs = [x for line in chart.lines for x in line.x]
    x_axis = Axis.around(xs, (0, 1) if chart.diagonal else None)
    if chart.log_x:
        x_axis = Axis.of_powers(xs)
    y_axis = Axis.around([0, *(y for line in chart.lines for y in line.y)], chart.y_limits)
    legend, lines = _legend([line.label for line in chart.lines]), []
    for line, (name, style) in zip(chart.lines, legend, strict=True):
        points = []
        for x, y in zip(line.x, line.y, strict=True):
            across = f"{x:,.0f}" if x == round(x) else f"{x:.3g}"
            up = numbers.mean(y, not chart.percent)
            said = f"{chart.x_axis}: {across}. {chart.y_axis}: {up}"
            said = f"{name}. {said}" if len(legend) > 1 else said
            points.append((x_axis.at(x), y_axis.at(y), said, x == line.chosen))
        lines.append({"style": style, "points": points, "is_crowded": len(points) > MOST_MARKERS})
    x_ticks = x_axis.ticks()
    if all(x == round(x) for x in xs) and not chart.diagonal:
        x_ticks = [(at, text) for at, text in x_ticks if "." not in text]
    return {
        "kind": "lines",
        "legend": legend if len(legend) > 1 else [],
        "lines": lines,
        "ticks": x_ticks,
        "y_ticks": y_axis.ticks(100, "%") if chart.percent else y_axis.ticks(),
    }
