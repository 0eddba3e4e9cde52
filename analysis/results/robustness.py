"""Check whether a result could come from who was lost, or from when each arm recruited."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import pandas as pd
from django.db.models import Exists, OuterRef
from django.utils import timezone

from analysis import stats
from analysis.models.results import Row
from analysis.results.comparisons import all_tests
from analysis.results.frames import paired_by_response
from analysis.results.headline import Rules
from annotation.models import Flag, Participation, Place, Rating, Study
from annotation.models.participations import has_batch
from annotation.quality import flags
from annotation.quality.pace import FASTEST_WORDS_PER_MINUTE
from annotation.records.log import is_published_copy
from annotation.records.quotas import has_had_quotas

State, Data = Participation.State, Participation.Data

# Somebody with batches in several browsers has the fate that comes first here.
FATES = [
    "counted",
    "surplus",
    "awaiting_review",
    "active",
    "excluded",
    "skipped",
    "dropped",
    "erased",
]

# The one row of the flow table in a within-subject study.
ALL_CONDITIONS = "All conditions"
NO_ARMS = "Every worker had all the conditions, so there are no arms whose losses could differ."


class Draw(NamedTuple):
    """One person who was randomised. `worker` is the id of the participation that decides."""

    worker: int
    draw: int
    condition: str
    open_conditions: list[str]
    fate: str
    has_unreviewed_flag: bool


def samples_of(study: Study, ratings: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the counted ratings, all ratings, and any choices that workers' flags give."""
    counts, is_flagged = ratings["counted"], ratings["worker"].isin(_flagged(study))
    samples = {"counted": ratings[counts], "all_ratings": ratings}
    if (is_flagged & ~counts).any():
        samples["with_flagged"] = ratings[counts | is_flagged]
    if (is_flagged & counts).any():
        samples["unflagged"] = ratings[counts & ~is_flagged]
    return samples


def _flagged(study: Study) -> list[int]:
    # A study that opened under 0.1.0 keeps the report that it had.
    if not flags.looks_for_scripts(study):
        return []
    return list(flags.flagged_workers(study).values_list("pk", flat=True))


def _flag_counts(study: Study, ratings: pd.DataFrame) -> Row:
    if not (flagged := ratings[ratings["worker"].isin(_flagged(study))]).size:
        return {}
    waiting = flags.too_fast(study).filter(data=Data.UNDECIDED).values_list("pk", flat=True)
    held = flagged[flagged["worker"].isin(list(waiting)) & ~flagged["counted"]]
    return {
        "flagged_workers": int(flagged["worker"].nunique()),
        "flagged_counted": int(flagged.loc[flagged["counted"], "worker"].nunique()),
        "held_workers": int(held["worker"].nunique()),
        "held_ratings": len(held),
    }


def check(
    rules: Rules,
    ratings: pd.DataFrame,
    *,
    tests: list[Row],
    seed: int,
    counted_workers: Collection[int],
) -> Row:
    """Run the checks on `ratings`, which holds those that do not count as well.

    `tests` are those of the counted ratings, and stand for any sample that is no different.
    """
    study, ratings = rules.study, paired_by_response(ratings)
    draws = randomised_workers(study, counted_workers)
    workers = worker_flow(study, draws)
    flow = workers["flow"]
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
    is_within = study.design == Study.Design.WITHIN
    if is_within:
        attrition = replace(attrition, reason=NO_ARMS)
    holds_the_fast = draws and study.speed_percent and flags.looks_for_scripts(study)
    lacks_draws = is_within or (is_published_copy(study) and has_had_quotas(study))
    samples = samples_of(study, ratings)
    counted = samples.pop("counted")
    return {
        **workers,
        **_flag_counts(study, ratings),
        **({"words_per_minute": FASTEST_WORDS_PER_MINUTE} if holds_the_fast else {}),
        "attrition": asdict(attrition),
        "uncounted_ratings": int((~ratings["counted"]).sum()),
        **{
            name: list(map(dict, tests))
            if own.index.equals(counted.index)
            else all_tests(rules, own)
            for name, own in samples.items()
        },
        "concurrent": [] if lacks_draws else _concurrent(rules, counted, draws),
    }


def randomised_workers(study: Study, counted_workers: Collection[int] | None = None) -> list[Draw]:
    """List everybody who was randomised, with what became of them.

    `counted_workers` are those whose ratings were analysed. Others may have finished since.
    """
    drawn = study.participations.filter(draw__isnull=False).annotate(
        has_counted_place=Exists(
            Place.objects.filter(participation=OuterRef("pk"), state=Place.State.COUNTED)
        ),
        has_rated=Exists(Rating.objects.filter(place__participation=OuterRef("pk"))),
        is_flagged=Exists(Flag.objects.filter(participation=OuterRef("pk"))),
    )
    names = dict(study.conditions.values_list("pk", "name"))
    people: dict[str, list[Draw]] = defaultdict(list)
    for worker in drawn.order_by("pk").iterator():
        if counted_workers is not None and worker.pk in counted_workers:
            fate = "counted"
        elif worker.has_counted_place:
            fate = "counted" if counted_workers is None else "active"
        else:
            fate = _why_not_counted(worker, has_rated=worker.has_rated)
        draw = Draw(
            worker=worker.pk,
            draw=worker.draw or 0,
            condition=names.get(worker.condition_id or 0, ALL_CONDITIONS),
            open_conditions=worker.open_conditions,
            fate=fate,
            has_unreviewed_flag=worker.is_flagged and not worker.is_reviewed,
        )
        people[worker.first_worker or worker.worker].append(draw)
    return [min(theirs, key=lambda each: FATES.index(each.fate)) for theirs in people.values()]


def _why_not_counted(worker: Participation, *, has_rated: bool) -> str:
    if worker.state == State.ERASED:
        return "erased"
    if worker.data == Data.COUNTS and has_rated:
        return "surplus"
    if _is_at_work(worker):
        return "active"
    if worker.state != State.FINISHED:
        return "dropped"
    if worker.data == Data.EXCLUDED:
        return "excluded"
    return "skipped" if worker.data == Data.COUNTS else "awaiting_review"


def _is_at_work(worker: Participation) -> bool:
    is_in_time = worker.deadline is not None and worker.deadline > timezone.now()
    return worker.state == State.RATING and is_in_time


def worker_flow(study: Study, draws: Sequence[Draw]) -> Row:
    """Return the flow table, and how many counted workers have a flag that nobody reviewed."""
    tally = Counter((each.condition, each.fate) for each in draws)
    flow = []
    arms = [condition.name for condition in study.conditions.all()]
    if study.design == Study.Design.WITHIN:
        arms = [ALL_CONDITIONS]
    for name in arms if draws else []:
        fates = {fate: tally[name, fate] for fate in FATES}
        flow.append({"condition": name, "randomised": sum(fates.values()), **fates})
    flagged = sum(each.has_unreviewed_flag for each in draws if each.fate == "counted")
    found: Row = {"flow": flow, "flagged_unreviewed": flagged}
    if study.design == Study.Design.WARM_UP:
        found["not_randomised"] = _not_randomised(study)
    return found


def _not_randomised(study: Study) -> dict[str, int]:
    """Count the people who began the warm-up and never got a condition, by what became of them."""
    fates: dict[str, set[str]] = defaultdict(set)
    for worker in study.participations.filter(has_batch()).iterator():
        holds = {
            "randomised": worker.draw is not None,
            "erased": worker.state == State.ERASED,
            "found_full": worker.found_full,
            "active": _is_at_work(worker),
        }
        fates[worker.first_worker or worker.worker] |= {fate for fate in holds if holds[fate]}
    # Somebody who came in several browsers has the fate that comes first here.
    order = ["randomised", "found_full", "active", "erased"]
    tally = Counter(min(each, key=order.index, default="dropped") for each in fates.values())
    return {fate: tally[fate] for fate in [*order[1:], "dropped"]}


def _concurrent(rules: Rules, counted: pd.DataFrame, draws: list[Draw]) -> list[Row]:
    """Test each pair on the workers who were drawn while both of its conditions were open."""
    drawn, pairs = pd.DataFrame(draws, columns=Draw._fields), rules.tested_pairs
    periods = dict(zip(pairs, stats.concurrent_periods(drawn, pairs), strict=True))
    tests = all_tests(rules, counted, {pair: each.workers for pair, each in periods.items()})
    for test in tests:
        period = periods[test["condition"], test["baseline"]]
        test |= {"workers_left_out": period.left_out, "reason": period.reason or test["reason"]}
    return tests
