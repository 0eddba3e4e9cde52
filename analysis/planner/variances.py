"""The variances that a plan assumes, from a preset or a pilot. This loads SciPy."""

from dataclasses import replace
from functools import lru_cache

import pandas as pd

from analysis.planner.from_study import span_of
from analysis.planner.inputs import SCALE_PRESET, USUAL_SPAN, PlanInputs
from analysis.results.frames import counted_ratings, paired_by_response
from analysis.results.task_columns import with_levels, with_pairs
from analysis.stats import StatsError, planning
from annotation.models import Study


def variance_for(inputs: PlanInputs, pilot: Study | None, study: Study | None) -> planning.Variance:
    spread = inputs.response_spread
    if inputs.preset != SCALE_PRESET:
        variance = planning.PRESETS[inputs.preset]
    elif pilot:
        # A pilot borrows only shares of the variance, which do not depend on the answers' range.
        variance = planning.PRESETS[PlanInputs.preset]
    else:
        variance = planning.vignette_variance((study and span_of(study)) or USUAL_SPAN)
    if inputs.method == "pairs":
        variance = planning.PAIRS_VARIANCE
    elif inputs.method == "factors" and inputs.span is not None:
        variance = planning.vignette_variance(inputs.span)
    if pilot:
        kind = inputs.method if inputs.has_own_test else ""
        version = pilot.entry_key, pilot.slug, pilot.data_version
        variance = _of_pilot(pilot, version, kind, variance)
    if spread is None:
        return variance
    if not 0 <= spread <= 10:
        raise StatsError(f"response_spread must be from 0 to 10, not {spread}.")
    return replace(variance, relative_response=spread)


@lru_cache(maxsize=32)
def _of_pilot(
    pilot: Study, version: object, kind: str, preset: planning.Variance
) -> planning.Variance:
    """Estimate once for each `version`, so that the page does not read the pilot as one types."""
    if (kind == "factors" and not pilot.factors) or (kind == "pairs" and not pilot.has_pairs):
        raise StatsError(f"“{pilot.slug}” has no {kind}, so it cannot be this plan's pilot.")
    ratings = counted_ratings(pilot)
    if kind == "factors":
        variance = _of_vignettes(pilot, ratings, preset)
    else:
        if pilot.has_pairs and len(ratings):
            # A worker's taste is for one model over another, so only the commonest pair is kept.
            ratings = with_pairs(pilot, ratings)
            ratings = ratings[ratings["match"] == ratings["match"].mode()[0]]
        ratings = paired_by_response(ratings)
        variance = planning.estimate_variance(ratings, preset=preset)
    return replace(variance, source=f"the pilot “{pilot.slug}” ({len(ratings):,} ratings)")


def _of_vignettes(
    pilot: Study, ratings: pd.DataFrame, preset: planning.Variance
) -> planning.Variance:
    span = span_of(pilot) or 1
    if span != preset.span or pilot.is_graded == (preset.rate is not None):
        answers = f"a scale with a range of {span:g}" if pilot.is_graded else "no scale"
        raise StatsError(
            f"“{pilot.slug}” has {answers}, unlike this plan. Plan for the same range of answers, "
            "or choose another pilot."
        )
    names = [factor["name"] for factor in pilot.factors]
    return planning.estimate_factor_variance(with_levels(pilot, ratings), factors=names, span=span)
