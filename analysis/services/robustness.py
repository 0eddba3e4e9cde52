"""Whether a result could come from who was lost, or from when each arm recruited."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

import pandas as pd
from django.db.models import Exists, OuterRef
from django.utils import timezone

from analysis import stats
from analysis.services.comparisons import all_tests, headline_tests
from analysis.services.headline import Rules
from annotation.models import Participation, Place, Study
from annotation.services.people import spare_batches
from annotation.services.protocols import all_comparisons

FATES = ["active", "awaiting_review", "dropped", "excluded", "surplus", "erased", "counted"]


def check(rules: Rules, given: pd.DataFrame, *, seed: int) -> dict[str, Any]:
    """`given` holds every standing rating with its value, counted or not."""
    study = rules.study
    draws = _draws(study)
    flow = _flow(study, draws)
    # Those who are still at work or await review are neither lost nor kept.
    attrition = stats.compare_attrition(
        randomised={
            row["condition"]: row["randomised"] - row["active"] - row["awaiting_review"]
            for row in flow
        },
        counted={row["condition"]: row["counted"] + row["surplus"] for row in flow},
        alpha=study.alpha,
        seed=seed,
    )
    return {
        "flow": flow,
        "attrition": asdict(attrition),
        "uncounted_ratings": int((~given["counted"]).sum()),
        "all_ratings": all_tests(rules, given),
        "concurrent": _concurrent(rules, given[given["counted"]], draws),
    }


def _draws(study: Study) -> pd.DataFrame:
    counted = Place.objects.filter(participation=OuterRef("pk"), state=Place.State.COUNTED)
    drawn = study.participations.filter(draw__isnull=False).select_related("condition")
    drawn = drawn.exclude(pk__in=spare_batches(study))
    rows = [
        (each.pk, each.draw, str(each.condition), each.open_conditions, _fate(each, each.counts))
        for each in drawn.annotate(counts=Exists(counted)).order_by("pk").iterator()
    ]
    return pd.DataFrame(rows, columns=["worker", "draw", "condition", "open_conditions", "fate"])


def _fate(worker: Participation, has_counted_ratings: bool) -> str:
    State, Data = Participation.State, Participation.Data  # noqa: N806
    if has_counted_ratings:
        return "counted"
    if worker.state == State.ERASED:
        return "erased"
    if worker.state == State.RATING and worker.deadline and worker.deadline > timezone.now():
        return "active"
    if worker.state != State.FINISHED:
        return "dropped"
    return {Data.EXCLUDED: "excluded", Data.COUNTS: "surplus"}.get(
        Data(worker.data), "awaiting_review"
    )


def _flow(study: Study, draws: pd.DataFrame) -> list[dict[str, Any]]:
    fates: dict[str, Counter[str]] = defaultdict(Counter)
    for condition, fate in zip(draws["condition"], draws["fate"], strict=True):
        fates[condition][fate] += 1
    return [
        {"condition": each.name, "randomised": fates[each.name].total()}
        | {fate: fates[each.name][fate] for fate in FATES}
        for each in (study.conditions.all() if len(draws) else [])
    ]


def _concurrent(rules: Rules, counted: pd.DataFrame, draws: pd.DataFrame) -> list[dict[str, Any]]:
    periods = {
        (condition, baseline): stats.concurrent_period(
            draws, condition=condition, baseline=baseline
        )
        for condition, baseline in all_comparisons(rules.study)
    }
    tests = headline_tests(
        rules, {pair: counted[counted["worker"].isin(p.workers)] for pair, p in periods.items()}
    )
    return [
        test | {"workers_left_out": period.left_out, "reason": period.reason or test["reason"]}
        for test, period in zip(tests, periods.values(), strict=True)
    ]
