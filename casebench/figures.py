"""Draw a result as the report would."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.presentation.drawing import FIGURE_TYPES, draw
from analysis.presentation.figures import Chart, Estimate, IntervalChart, Line, LineChart
from analysis.stats import FactorAnalysis
from analysis.stats.tables import as_frame
from annotation.errors import CasebenchError

# For each kind of result: the column that is drawn, its axis, and the label of a row.
ESTIMATES = [
    ("difference", "Difference", "{factor}: {level}"),
    ("difference", "Difference", "{condition}\nagainst {baseline}"),
    ("win_rate", "Win rate", "{model} against {opponent}\n{condition}"),
    ("mean", "Mean", "{condition}"),
]


@dataclass(frozen=True)
class Figure:
    chart: Chart

    def save(self, path: str | Path) -> None:
        extension = Path(path).suffix.removeprefix(".").lower()
        if extension not in FIGURE_TYPES:
            raise CasebenchError(f"End the file’s name in one of: {', '.join(FIGURE_TYPES)}.")
        Path(path).write_bytes(draw(self.chart, extension))

    def _repr_svg_(self) -> str:
        return draw(self.chart).decode()


def plot(result: Any) -> Figure:
    """Draw comparisons, conditions' means, factors' effects, win rates, or a plan's power."""
    if curve := getattr(result, "curve", None):
        sizes, powers = zip(*curve, strict=True)
        return Figure(LineChart(lines=[Line("", sizes, powers)], x_axis="Size", y_axis="Power"))
    if isinstance(result, FactorAnalysis):
        result = list(result.effects)
    if not isinstance(result, pd.DataFrame):
        result = as_frame(result if isinstance(result, list) else [result])
    rows = result.astype(object).where(result.notna(), None).to_dict("records")
    for column, axis, label in ESTIMATES:
        try:
            points = [
                Estimate(label.format(**row), row[column], row["ci_low"], row["ci_high"])
                for row in rows
            ]
        except KeyError:
            continue
        axis = f"{axis}, with 95% intervals"
        is_difference = column == "difference"
        return Figure(IntervalChart(rows=points, axis=axis, percent=False, zero_line=is_difference))
    raise CasebenchError("Only comparisons, means, effects, win rates and plans can be drawn.")
