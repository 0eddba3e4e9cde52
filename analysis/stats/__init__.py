"""Casebench's statistics: pure functions on pandas frames, usable without Django.

statsmodels and scipy.stats take longer to load than a study takes to analyse. So they are imported
inside the functions that use them, and an analysis with the default settings needs neither.
"""

from .agreement import Agreement, Kappa, Level, fleiss_kappa, krippendorff_alpha
from .alt_test import AltTest, alt_test
from .answers import UnsureRule, aggregate_labels, answer_values
from .coded import Circumstances
from .comparison import Comparison, compare_conditions, compare_pairs
from .conclusions import Conclusion, Finding, conclude
from .corrected import CorrectedRate, corrected_rate
from .factor_design import check_factors
from .factors import (
    FactorAnalysis,
    FactorTest,
    LevelEffect,
    LevelMean,
    analyse_factors,
    factor_effects,
)
from .inputs import StatsError
from .intervals import wilson_interval
from .label_models import LabelModel, dawid_skene, mace
from .means import ConditionMean, condition_means
from .multiple_testing import Adjustment, adjust_p_values, look_threshold
from .order import OrderCheck, check_order
from .pooled import pooled_rates
from .preferences import (
    PreferenceChange,
    SideBias,
    WinRate,
    compare_preferences,
    side_bias,
    win_rates,
)
from .preferences_ranking import ModelStrength, Ranking, rank_models
from .queries import (
    Direction,
    classify_contexts,
    compare_queries,
    kruskal_by_query,
    significant_by_category,
)
from .robustness import Attrition, Period, compare_attrition, concurrent_period, concurrent_periods
from .subgroups import Breakdown, break_down, category_means, compare_categories
from .warm_up import warm_up_means
from .worker_groups import GroupComparison, GroupEffect, compare_worker_groups

__all__ = [
    "Adjustment",
    "Agreement",
    "AltTest",
    "Attrition",
    "Breakdown",
    "Circumstances",
    "Comparison",
    "Conclusion",
    "ConditionMean",
    "CorrectedRate",
    "Direction",
    "FactorAnalysis",
    "FactorTest",
    "Finding",
    "GroupComparison",
    "GroupEffect",
    "Kappa",
    "LabelModel",
    "Level",
    "LevelEffect",
    "LevelMean",
    "ModelStrength",
    "OrderCheck",
    "Period",
    "PreferenceChange",
    "Ranking",
    "SideBias",
    "StatsError",
    "UnsureRule",
    "WinRate",
    "adjust_p_values",
    "aggregate_labels",
    "alt_test",
    "analyse_factors",
    "answer_values",
    "break_down",
    "category_means",
    "check_factors",
    "check_order",
    "classify_contexts",
    "compare_attrition",
    "compare_categories",
    "compare_conditions",
    "compare_pairs",
    "compare_preferences",
    "compare_queries",
    "compare_worker_groups",
    "conclude",
    "concurrent_period",
    "concurrent_periods",
    "condition_means",
    "corrected_rate",
    "dawid_skene",
    "factor_effects",
    "fleiss_kappa",
    "krippendorff_alpha",
    "kruskal_by_query",
    "look_threshold",
    "mace",
    "pooled_rates",
    "rank_models",
    "side_bias",
    "significant_by_category",
    "warm_up_means",
    "wilson_interval",
    "win_rates",
]
