"""What a researcher should know before opening a draft, though none of it stops them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from annotation.access.links import is_public
from annotation.collection.assignment import (
    FEWEST_WORKERS,
    batch_size,
    condition_sizes,
    planned_tasks,
)
from annotation.collection.designs import unrated_cautions
from annotation.collection.progress import workers_needed
from annotation.models import Study
from annotation.quality.checks import check_cautions
from annotation.records.protocols import all_comparisons, planned_comparisons
from annotation.studies.cloning import purge_caution
from annotation.studies.editing import run_hooks
from annotation.studies.language_rules import language_cautions
from annotation.studies.spending import plan_cautions
from annotation.studies.vignettes import (
    count_cells,
    count_effects,
    count_queries,
    fewest_vignettes,
    stand_for_themselves,
)
from annotation.text.words import count

NO_P_VALUE = (
    f"The ratings would come from fewer than {FEWEST_WORKERS} workers, so the results will give a "
    "difference but no p-value. Choose more ratings per task."
)


def opening_cautions(study: Study) -> Iterator[str]:
    yield from design_cautions(study)
    yield from check_cautions(study)
    yield from language_cautions(study)
    yield from map(purge_caution, study.barred_studies.filter(events__action="purge").distinct())
    yield from chain.from_iterable(run_hooks("opening_cautions", study))
    if study.origin != Study.Origin.LIVE:
        return
    if not study.contact:
        yield "The consent page names no contact."
    if not is_public():
        yield "The link will work on this computer only: the site has no public address yet."


def design_cautions(study: Study) -> Iterator[str]:
    yield from plan_cautions(study)
    yield from unrated_cautions(study)
    if study.stop_when_settled or not planned_tasks(study).exists():
        return
    if study.factors:
        yield from _weak_vignettes(study)
    if study.conditions.count() == 1:
        if study.factors and 0 < workers_needed(study) < FEWEST_WORKERS:
            yield NO_P_VALUE
        elif not (study.factors or study.has_pairs):
            yield "The study has one condition, so it will give labels and no comparison."
        return
    yield from _conditions_alike(study)
    yield from _pairs_without_a_test(study)
    yield from _too_few_workers(study)


def _conditions_alike(study: Study) -> Iterator[str]:
    tasks = study.tasks.order_by()
    if tasks.exclude(context_json="null").exists():
        return
    shown = tasks.values("query", "wording", "response", "response_b", "messages", "images")
    if tasks.count() > shown.distinct().count() == tasks.values("query").distinct().count():
        yield (
            "No task has a context, so workers would read the same in every condition. Upload the "
            "file again, and choose “Context” above the column that describes the situation."
        )


def _weak_vignettes(study: Study) -> Iterator[str]:
    queries, effects = count_queries(study), count_effects(study)
    if queries == 1:
        yield (
            "Nobody sees a query twice, so each worker would rate only one vignette. To give them "
            "several, write the query into the vignettes’ own text instead of uploading it."
        )
    made = planned_tasks(study).values("query").distinct().count()
    if not queries and made < fewest_vignettes(effects) and not stand_for_themselves(study):
        yield (
            f"A sample of {count(made, 'vignette')} is small for {count(effects, 'effect')}, so "
            "the tests will be weak or impossible, however many workers rate them. Use "
            f"{min(fewest_vignettes(effects), count_cells(study)):,} or more."
        )


def shares_no_query(study: Study) -> bool:
    """Whether it plans comparisons, although no two conditions have a query in common."""
    units = _units_by_condition(study)
    return bool(units and planned_comparisons(study)) and not any(
        units[a].keys() & units[b].keys() for a, b in all_comparisons(study)
    )


def _units_by_condition(study: Study) -> dict[str, dict[int, str | int]]:
    """Map each condition's queries to what the test counts as one: the query or its group."""
    units: dict[str, dict[int, str | int]] = defaultdict(dict)
    rows = planned_tasks(study).values_list("condition__name", "query", "query__group")
    for condition, query, group in rows:
        units[condition][query] = group or query
    return units


def _pairs_without_a_test(study: Study) -> Iterator[str]:
    units = _units_by_condition(study)
    pairs_by_problem = defaultdict(list)
    for condition, baseline in planned_comparisons(study):
        shared = [unit for query, unit in units[condition].items() if query in units[baseline]]
        if not shared:
            problem = "have no query in common, so nothing can be compared"
        elif len(set(shared)) == 1:
            unit = "query" if len(shared) == 1 else "group of queries"
            problem = f"have only one {unit} in common, and a test needs two"
        else:
            continue
        pairs_by_problem[problem].append(f"“{condition}” and “{baseline}”")
    for problem, names in pairs_by_problem.items():
        more = f"; and {len(names) - 3:,} more pairs" if len(names) > 3 else ""
        yield f"These conditions {problem}: {'; '.join(names[:3])}{more}."


def _too_few_workers(study: Study) -> Iterator[str]:
    if study.design == Study.Design.WITHIN:
        if 0 < workers_needed(study) < FEWEST_WORKERS:
            yield NO_P_VALUE
        return
    batch = batch_size(study)
    # As in the test, a worker with a part of a batch counts as that part of a worker.
    small_conditions = [
        size.ratings
        for size in condition_sizes(study).values()
        if 0 < max(size.ratings / batch, size.most_on_a_task) < FEWEST_WORKERS - 0.5
    ]
    if small_conditions:
        shorter = min(small_conditions) // FEWEST_WORKERS
        remedy = f" or at most {shorter} tasks per worker" if shorter else ""
        yield (
            f"A condition would get its ratings from fewer than {FEWEST_WORKERS} workers, so the "
            f"results will give a difference but no p-value. Choose more ratings per task{remedy}."
        )
