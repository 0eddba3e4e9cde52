"""Describe a figure. `layout` lays it out for a page, and `drawing` makes a file of it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

# The legend of a figure that has dots.
ESTIMATE, ONE_DOT = "Estimate and 95% interval", "One query"
# A line with more points than this is drawn without their markers.
MOST_MARKERS = 25
DOTS_IN_COLUMN = 9


@dataclass(frozen=True)
class Dot:
    """One of the things, such as queries, that an estimate sums up."""

    label: str
    value: float
    link: str = ""


@dataclass(frozen=True)
class Estimate:
    label: str
    # It is None where it is not yet known, and `low` and `high` are then all that it could be.
    value: float | None
    low: float | None = None
    high: float | None = None
    # A second value, drawn as a ring. The chart's `legend` names the two.
    beside: float | None = None
    # Whether its point is drawn hollow.
    is_open: bool = False
    dots: Sequence[Dot] = ()

    def scattered(self) -> Iterator[tuple[Dot, float, float]]:
        """Yield the dots from the lowest, each with its place and a height from 0 to 1.

        Many dots of one value stand side by side, so that their number shows.
        """
        dots, index = sorted(self.dots, key=lambda dot: dot.value), 0
        for value, group in groupby(dots, lambda dot: round(dot.value, 9)):
            same, low, high = list(group), dots[0].value, dots[-1].value
            columns = math.ceil(len(same) / DOTS_IN_COLUMN)
            gap = (high - low) * min(0.01, 0.1 / columns)
            left = max(low, min(value - gap * (columns - 1) / 2, high - gap * (columns - 1)))
            for number, dot in enumerate(same):
                column, row = divmod(number, DOTS_IN_COLUMN)
                # Steps of the golden ratio spread any run of neighbours evenly.
                height = row / (DOTS_IN_COLUMN - 1) if columns > 1 else (0.5 + index * 0.618) % 1
                yield dot, left + gap * column, height
                index += 1


@dataclass(frozen=True, kw_only=True)
class BaseChart:
    # A figure travels without its page, so it must say this itself.
    is_simulated: bool = False


@dataclass(frozen=True, kw_only=True)
class IntervalChart(BaseChart):
    """A point and its interval on each row. `percent` shows fractions times 100."""

    rows: Sequence[Estimate]
    axis: str
    percent: bool = True
    zero_line: bool = False
    legend: tuple[str, str] | None = None
    limits: tuple[float, float] | None = None
    # Values within this distance of 0 are shaded.
    band: float | None = None

    @property
    def line_at(self) -> float | None:
        return 0 if self.zero_line else None

    @property
    def series(self) -> list[str]:
        return []

    def labelled_rows(self) -> list[tuple[str, Sequence[Estimate]]]:
        return [(row.label, [row]) for row in self.rows]


@dataclass(frozen=True, kw_only=True)
class GroupedChart(BaseChart):
    """Rows under headings. A row has an estimate for each series, labelled with its name."""

    groups: Mapping[str, Mapping[str, Sequence[Estimate]]]
    axis: str
    percent: bool = True
    line_at: float | None = None
    legend: None = None
    limits: tuple[float, float] | None = None
    band: None = None

    @property
    def series(self) -> list[str]:
        """The names that the figure must tell apart, if there are several."""
        names = dict.fromkeys(each.label for _, row in self.labelled_rows() for each in row)
        return list(names) if len(names) > 1 else []

    def labelled_rows(self) -> list[tuple[str, Sequence[Estimate]]]:
        """A heading is a row without estimates."""
        return [row for name, rows in self.groups.items() for row in [(name, ()), *rows.items()]]


@dataclass(frozen=True, kw_only=True)
class HeatMap(BaseChart):
    """A grid of coloured cells. `values` has a list for each row, with None for an empty cell."""

    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]
    legend: str
    percent: bool = True
    limits: tuple[float, float] = (0, 1)


@dataclass(frozen=True)
class Line:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    # The x of a point that a page makes stand out.
    chosen: float | None = None


@dataclass(frozen=True, kw_only=True)
class LineChart(BaseChart):
    lines: Sequence[Line]
    x_axis: str
    y_axis: str
    # Whether y is a fraction that is shown as a percentage.
    percent: bool = False
    y_limits: tuple[float, float] | None = (0, 1)
    log_x: bool = False
    # Whether to draw y = x, as a calibration plot needs.
    diagonal: bool = False


Chart = IntervalChart | GroupedChart | HeatMap | LineChart
