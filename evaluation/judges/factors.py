"""Whether a judge cares about the factors that people care about."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from analysis import stats
from analysis.presentation.accounts import NOT_YET_KNOWN, Range
from analysis.results import factors, frames
from analysis.results.task_columns import factor_options, levels_by_task, with_levels
from evaluation.judges.crowd import Crowd, Entry
from evaluation.judges.sides import positive_labels
from evaluation.judges.trust import in_common_units, values_of

Row = dict[str, Any]


def factor_effects(entries: list[Entry], crowd: Crowd) -> list[Row]:
    """Return the crowd's effects beside the judges'."""
    study = crowd.study
    if not study.factors or not study.has_outcome or study.has_pairs:
        return []
    rows, rules = [], crowd.question.rules
    for graded, judges, ratings in in_common_units(entries, crowd):
        people = factors.estimate(rules, ratings)
        if people["reason"]:
            continue
        rows.append(
            {
                "graded": graded,
                "positive": positive_labels(study),
                "alpha": rules.study.alpha,
                "crowd": {name: people[name] for name in ("effects", "tests")},
                "judges": [
                    entry.judge.identity | _effects_of(entry, crowd, graded) for entry in judges
                ],
            }
        )
    return rows


def _effects_of(entry: Entry, crowd: Crowd, graded: bool) -> Row:
    study = crowd.study
    nothing: Row = {"effects": [], "tests": []}
    said = values_of(entry, crowd, graded=graded)
    levels = levels_by_task(study).loc[said.index]
    # A judge may decline just the vignettes of one level, so each level is looked at by itself.
    shares = [said.isna().groupby(levels[name], observed=True).mean() for name in levels]
    unanswered = max(share.max() for share in shares)
    if Range(0, unanswered).is_wide:
        missing = f"{unanswered:.0%} of one level’s vignettes have no verdict"
        return nothing | {"reason": f"Its effects are {NOT_YET_KNOWN}: {missing}."}
    values = pd.Series(said, dtype=float, name="value").dropna()
    verdicts = frames.task_frame(study).join(values, how="inner").rename_axis("task").reset_index()
    try:
        found = stats.analyse_factors(
            with_levels(study, verdicts), **factor_options(study), graded=graded
        )
    except stats.StatsError as error:
        return nothing | {"reason": str(error)}
    return {name: asdict(found)[name] for name in nothing} | {"reason": None}
