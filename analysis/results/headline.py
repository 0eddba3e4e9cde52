"""Which ratings and rules the tests use, so that a look at the results cannot buy significance.

Tests keep the size and the analysis settings that were in force when results could first be seen.
Ratings and settings that came later make a follow-up. A study that may have been stopped because
of its results is held to a stricter threshold.
"""

from copy import copy
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from analysis import stats
from analysis.models.results import MOST_CONDITIONS_IN_FULL, Row, limits_of
from analysis.stats.coded import Pair
from annotation.models import Study
from annotation.records.blinding import FirstLook, first_look, is_collecting
from annotation.records.protocols import all_comparisons, planned_comparisons, read_protocol

# A change to one of these can make a result significant.
DECIDING_SETTINGS = [
    "comparisons",
    "alpha",
    "margin",
    "interactions",
    "planned_groups",
    "query_correction",
    "unsure_answer",
    "unsure_rule",
]


@dataclass(frozen=True)
class Rules:
    """The rules of the tests. `study` has the settings, and may be a copy with earlier ones."""

    study: Study
    planned: list[Pair]
    # The share of the planned ratings that was collected, if the study may have been stopped early.
    share_at_look: float | None = None
    was_reviewed_after_look: bool = False
    # The names of the settings that were changed after a look, and that these rules do not follow.
    amended: list[str] = field(default_factory=list)
    # Whether the tests are about one of the other questions.
    is_secondary: bool = False
    # Further tests that Holm's correction must cover: those of the other questions.
    other_tests: list[stats.Comparison] = field(default_factory=list)

    @property
    def circumstances(self) -> stats.Circumstances:
        return {
            "tasks_per_worker": self.study.most_tasks_per_worker,
            "share_at_look": self.share_at_look,
            "graded": self.study.is_graded,
            "covariate": "warm_up" if self.study.design == Study.Design.WARM_UP else None,
            "margin": self.study.margin,
        }

    @property
    def scale_range(self) -> float:
        """The largest that a difference can be."""
        low, high = limits_of(self.study.sure_values) if self.study.is_graded else (0, 1)
        return high - low

    @property
    def planned_pairs(self) -> list[Pair]:
        """The planned pairs, each the way round in which it is shown today."""
        return [pair for pair in self._all_pairs if self.is_planned(pair)]

    @property
    def tested_pairs(self) -> list[Pair]:
        """The pairs that get the headline test and its checks of robustness."""
        return [pair for pair in self._all_pairs if self.is_planned(pair) or self.is_explored(pair)]

    @property
    def explored_pairs(self) -> list[Pair]:
        return [pair for pair in self._all_pairs if self.is_explored(pair)]

    @property
    def has_many_conditions(self) -> bool:
        return len(self._conditions) > MOST_CONDITIONS_IN_FULL

    @property
    def pairs_left_out(self) -> Row | None:
        total = len(self._all_pairs)
        if not (unexplored := total - len(self.explored_pairs)):
            return None
        return {"of": total, "untested": total - len(self.tested_pairs), "unexplored": unexplored}

    def is_planned(self, pair: Pair) -> bool:
        # A new baseline turns pairs round.
        return frozenset(pair) in self._planned

    def is_explored(self, pair: Pair) -> bool:
        """Whether a pair also gets exploratory tests, such as by category and by query."""
        return not self.has_many_conditions or self._conditions[0] in pair

    @cached_property
    def _planned(self) -> set[frozenset[str]]:
        return set(map(frozenset, self.planned))

    @cached_property
    def _all_pairs(self) -> list[Pair]:
        return all_comparisons(self.study)

    @cached_property
    def _conditions(self) -> list[str]:
        return [condition.name for condition in self.study.conditions.all()]


def current_rules(study: Study) -> Rules:
    return Rules(study, planned_comparisons(study))


def headline_rules(study: Study, counted: pd.DataFrame) -> tuple[Rules, pd.Series]:
    """Return the rules, and for each of the counted ratings whether it belongs to a follow-up."""
    look = first_look(study)
    targets = _targets_at_look(study, look)
    in_order = counted.sort_values(["was_surplus_at_look", "place"])
    rank = in_order.groupby("task").cumcount().reindex(counted.index)
    is_follow_up = rank >= counted["task"].map(targets).astype(float)
    share = study.share_at_look
    if _may_stop_on_results(study, look):
        share = _share_collected(study, counted.loc[~is_follow_up, "task"], targets)
    if look is None:
        return Rules(study, planned_comparisons(study), share), is_follow_up
    return _rules_at_look(study, look, share), is_follow_up


def _targets_at_look(study: Study, look: FirstLook | None) -> dict[int, int]:
    """Return each task's target when results could first be seen. Imported tasks have none."""
    if not study.is_frozen:
        return {}
    if look is None or not look.later_ratings_per_task:
        return dict(study.tasks.values_list("pk", "target"))
    protocol = read_protocol(look.protocol)
    by_query, planned_size = protocol.query_counts, protocol.ratings_per_task or 0
    return {
        pk: by_query.get(query, planned_size) if target else 0
        for pk, query, target in study.tasks.values_list("pk", "query__key", "target")
    }


def _may_stop_on_results(study: Study, look: FirstLook | None) -> bool:
    if look is None:
        # These results can only be read by unblinding.
        return is_collecting(study)
    planned_size = read_protocol(look.protocol).ratings_per_task or 0
    if any(size < planned_size for size in look.later_ratings_per_task):
        return True
    # Exclusions and erasures can leave a study short after it has reached its planned size.
    return look.while_collecting and not look.has_filled


def _share_collected(study: Study, tasks: pd.Series, targets: dict[int, int]) -> float | None:
    """Return the share of the planned ratings that are there, or None if none is missing."""
    counts = tasks.value_counts().to_dict()
    # A task that was set aside or settled needs no more ratings.
    wanted = study.tasks.offered().filter(is_settled=False).values_list("pk", flat=True)
    missing = sum(targets[pk] - counts.get(pk, 0) for pk in wanted)
    if not missing or tasks.empty:
        return None
    return len(tasks) / (len(tasks) + missing)


def _rules_at_look(study: Study, look: FirstLook, share: float | None) -> Rules:
    protocol, then = read_protocol(look.protocol), copy(study)
    amended = []
    for name in DECIDING_SETTINGS:
        setattr(then, name, getattr(protocol, name))
        if getattr(then, name) != getattr(study, name):
            amended.append(name)
    planned = protocol.planned_comparisons
    is_same_family = set(map(frozenset, planned)) == set(map(frozenset, planned_comparisons(study)))
    if then.comparisons == study.comparisons and not is_same_family:
        amended.append("baseline")
    return Rules(then, planned, share, look.was_reviewed_since, amended)
