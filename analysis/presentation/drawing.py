"""Draw a figure as a file, in colours that colour-blind readers can tell apart."""

import io
import textwrap
import threading
import warnings
from itertools import cycle
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FIGURE_TYPES = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}
# This is Okabe and Ito's palette. Lines also differ in their markers.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
MARKERS = "os^Dv"
GRID, GREY = "#e5e7eb", "#9ca3af"
RING: Any = {"color": COLOURS[1], "marker": "o", "mfc": "none", "markersize": 9, "linestyle": ""}
DOT: Any = {"color": GREY, "marker": "o", "markersize": 3, "mew": 0, "linestyle": ""}
STYLE: Any = {
    "font.size": 11,
    # A dollar sign in a condition's name is not mathematics.
    "text.parse_math": False,
    # The browser draws the text, so every script shows.
    "svg.fonttype": "none",
    "svg.hashsalt": "casebench",
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# Without a date in it, the same figure always gives the same file.
UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
# matplotlib's settings and fonts are global, and the threads of pages and jobs share a process.
_drawing = threading.Lock()


def draw(chart: Chart, extension: str = "svg") -> bytes:
    # matplotlib is loaded on first use, so that a process that serves only workers stays small.
    import matplotlib
    from matplotlib.figure import Figure

    # The filter stays, because `catch_warnings` is not safe beside other threads.
    warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
    with _drawing, matplotlib.rc_context(STYLE):
        figure = Figure()
        match chart:
            case IntervalChart() | GroupedChart():
                _draw_intervals(figure, chart)
            case HeatMap():
                _draw_heat_map(figure, chart)
            case LineChart():
                _draw_lines(figure, chart)
        if chart.is_simulated:
            figure.text(0.01, 0.01, "Simulated ratings", color=COLOURS[1], size=9, weight="bold")
        output = io.BytesIO()
        figure.savefig(output, format=extension, dpi=200, metadata=UNDATED.get(extension))
    return output.getvalue()


def _draw_intervals(figure: "Figure", chart: IntervalChart | GroupedChart) -> None:
    scale, series = 100 if chart.percent else 1, chart.series
    styles = dict(zip(series, zip(cycle(COLOURS), cycle(MARKERS)), strict=False))
    figure.set_layout_engine("constrained")
    axes = figure.subplots()
    # Positions are in inches from the top.
    ticks: dict[float, str] = {}
    top, rows = 0.0, chart.labelled_rows()
    for label, estimates in rows:
        if top and not estimates:
            top += 0.1
            axes.axhline(top - 0.05, color=GRID, linewidth=1)
        parts = _shorten(label, 90).split("\n")
        lines = [line for part in parts for line in textwrap.wrap(part, 34)]
        height = 0.15 + max(0.16 * len(lines), 0.11 * len(estimates))
        if any(each.dots for each in estimates):
            height = max(height, 0.7)
        middle, top = top + height / 2, top + height
        ticks[middle] = "\n".join(lines)
        for each in estimates:
            offset = series.index(each.label) - (len(series) - 1) / 2 if series else 0
            style = styles.get(each.label, (COLOURS[0], "o"))
            _draw_estimate(axes, each, middle + 0.11 * offset, scale, *style)
    axes.set_yticks(list(ticks), list(ticks.values()), size=10)
    for text, (_, estimates) in zip(axes.get_yticklabels(), rows, strict=True):
        text.set_fontweight("normal" if estimates else "bold")
    axes.set_ylim(max(top, 0.1), 0)
    if chart.line_at is not None:
        axes.axvline(chart.line_at * scale, color="#555", linewidth=1, zorder=1.8)
    if chart.band:
        axes.axvspan(-chart.band * scale, chart.band * scale, color=COLOURS[2], alpha=0.15, lw=0)
    if chart.limits:
        axes.set_xlim(chart.limits[0] * scale, chart.limits[1] * scale)
    keys: list[tuple[str, Any]] = [
        (name, {"color": own, "marker": shape}) for name, (own, shape) in styles.items()
    ]
    if chart.legend:
        keys = list(zip(chart.legend, [{"color": COLOURS[0], "marker": "o"}, RING], strict=True))
    if any(each.dots for _, estimates in rows for each in estimates):
        keys = [(ESTIMATE, {"color": COLOURS[0], "marker": "o"}), (ONE_DOT, DOT)]
    if keys:
        handles = [axes.plot([], [], **style)[0] for _, style in keys]
        names = [_shorten(name, 32) for name, _ in keys]
        figure.legend(handles, names, loc="outside upper right", ncols=2, frameon=False)
        top += 0.15 * (len(keys) + 1)
    figure.set_size_inches(6.4, top + 1)
    axes.tick_params(axis="y", length=0, pad=9)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", color=GRID)
    axes.set_xlabel(textwrap.fill(_printable(chart.axis), 38))


def _draw_estimate(
    axes: "Axes", each: Estimate, y: float, scale: int, colour: str, marker: str
) -> None:
    if dots := list(each.scattered()):
        heights = [y + 0.55 * (height - 0.5) for _, _, height in dots]
        axes.plot([x * scale for _, x, _ in dots], heights, clip_on=False, **DOT)
    if each.low is not None and each.high is not None:
        ends = [each.low * scale, each.high * scale]
        if each.value is None:
            axes.plot(ends, [y + 0.07] * 2, color=GREY, lw=6, solid_capstyle="butt")
            # The words run towards the middle, so that those of a narrow band stay in the figure.
            start, side = (ends[0], "left") if sum(ends) <= scale else (ends[1], "right")
            axes.text(start, y - 0.05, "not yet known", ha=side, va="center", size=9)
        else:
            axes.plot(ends, [y, y], color=colour, lw=2)
    if each.value is not None:
        fill = "white" if each.is_open else colour
        axes.plot(each.value * scale, y, marker, color=colour, mfc=fill, clip_on=False)
    if each.beside is not None:
        axes.plot(each.beside * scale, y, clip_on=False, **RING)


def _draw_heat_map(figure: "Figure", chart: HeatMap) -> None:
    import numpy as np

    scale = 100 if chart.percent else 1
    values = np.array(chart.values, dtype=float) * scale
    low, high = (limit * scale for limit in chart.limits)
    rows = [_shorten(name, 38) for name in chart.rows]
    columns = [_shorten(name) for name in chart.columns]
    # The margins, in inches, are estimated from the labels' lengths, because measuring hundreds
    # of texts would take seconds.
    left, top = 0.3 + 0.08 * max(map(len, rows)), 0.35 + 0.052 * max(map(len, columns))
    right, bottom = 0.062 * len(columns[-1]) + 0.1, 0.95
    width, height = max(0.5 * len(columns), 3), 0.25 * len(rows)
    figure.set_size_inches(left + width + right, top + height + bottom)
    inches = np.tile(figure.get_size_inches(), 2)
    axes = figure.add_axes(tuple(np.array([left, bottom, width, height]) / inches))
    mesh = axes.pcolormesh(values, cmap="cividis", vmin=low, vmax=high, edgecolors="white", lw=0.5)
    for (y, x), value in np.ndenumerate(values):
        if not np.isnan(value):
            text = f"{value:.0f}" if chart.percent else f"{value:.1f}"
            colour = "black" if value > (low + high) / 2 else "white"
            axes.text(x + 0.5, y + 0.54, text, ha="center", va="center", size=9, color=colour)
    for y, name in enumerate(rows):
        axes.text(-0.1, y + 0.54, name, ha="right", va="center", size=10)
    for x, name in enumerate(columns):
        axes.text(x + 0.45, -0.2, name, rotation=35, rotation_mode="anchor", size=10)
    axes.invert_yaxis()
    axes.set_axis_off()
    bar = figure.add_axes(tuple(np.array([left, bottom - 0.3, width, 0.12]) / inches))
    figure.colorbar(mesh, bar, orientation="horizontal", label=_shorten(chart.legend, 45))


def _draw_lines(figure: "Figure", chart: LineChart) -> None:
    figure.set_size_inches(6.4, 4 + 0.12 * len(chart.lines))
    figure.set_layout_engine("constrained")
    axes = figure.subplots()
    if chart.diagonal:
        axes.plot([0, 1], [0, 1], color="#777", linestyle="--", linewidth=1)
    drawn = []
    for line, colour, marker in zip(chart.lines, cycle(COLOURS), cycle(MARKERS)):
        is_crowded = len(line.x) > MOST_MARKERS
        drawn += axes.plot(line.x, line.y, color=colour, marker="" if is_crowded else marker)
    if chart.log_x:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.xaxis.set_minor_formatter("")
    if chart.percent:
        axes.yaxis.set_major_formatter("{x:.0%}")
    if chart.y_limits:
        low, high = chart.y_limits
        axes.set_ylim(low - 0.02 * (high - low), high + 0.02 * (high - low))
    axes.set(xlabel=_shorten(chart.x_axis, 70), ylabel=_shorten(chart.y_axis, 45))
    axes.grid(color=GRID)
    if len(drawn) > 1:
        labels = [_shorten(line.label, 32) for line in chart.lines]
        figure.legend(drawn, labels, loc="outside lower center", ncols=2, frameon=False)


def _shorten(label: str, most: int = 28) -> str:
    """Keep both ends of a long line, since names often differ only in how they end."""
    lines = map(_printable, label.split("\n")[:2])
    half = (most - 1) // 2
    return "\n".join(
        line if len(line) <= most else f"{line[:half]}…{line[-half:]}" for line in lines
    )


def _printable(text: str) -> str:
    """Replace control characters, which are not allowed in SVG."""
    return "".join(each if each.isprintable() else " " for each in text)
