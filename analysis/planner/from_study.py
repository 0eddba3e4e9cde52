"""What a plan takes from the study that it is made for."""

from copy import copy
from dataclasses import replace
from typing import Any

from django.db.models import QuerySet

from analysis.planner.inputs import PlanInputs
from analysis.planner.methods import LABELS, METHODS
from annotation.collection.assignment import largest_batch
from annotation.collection.warm_up import kept_from_rating
from annotation.errors import CasebenchError
from annotation.models import Study, Task
from annotation.models.settings import USUAL_BATCH
from annotation.records.timing import minutes_per_task
from annotation.recruiters.recruitment import recruitment_of


def methods_for(study: Study | None) -> list[str]:
    """Return the methods that are right for a study, with that of its own test first."""
    if study is None:
        return list(METHODS)
    own = [key for key, has in (("factors", study.factors), ("pairs", study.has_pairs)) if has]
    if own:
        return [*own, *(key for key, each in METHODS.items() if each.question == LABELS)]
    usual = [key for key, each in METHODS.items() if not each.has_own_test]
    if study.conditions.count() == 1:
        return usual
    if study.planned_groups:
        return ["worker-groups", *usual]
    return [*usual, "worker-groups"] if study.screener or study.link_attributes else usual


def first_method(study: Study | None) -> str:
    """Return the method that the planner's page opens on."""
    if study is None:
        return "designs"
    if study.goal in (Study.Goal.LABELS, Study.Goal.JUDGE):
        return study.goal
    first = methods_for(study)[0]
    has_nothing_to_compare = study.conditions.count() == 1 and study.goal != Study.Goal.CONTEXT
    return "labels" if first == "designs" and has_nothing_to_compare else first


def require_suitable(method: str, study: Study) -> None:
    """Refuse a plan for a test that the study's analysis does not run."""
    suitable = methods_for(study)
    # Groups are offered only where a study names some, but its questionnaire can make them too.
    if method in suitable or (method == "worker-groups" and "designs" in suitable):
        return
    if "designs" in suitable:
        raise CasebenchError(f"“{study.slug}” has no {method}, so this plan is not for it.")
    raise CasebenchError(
        f"“{study.slug}” is a study of {suitable[0]}, so this plan would be wrong for it. Plan it "
        f"under Plan, or with the method `{suitable[0]}`."
    )


def inputs_from(study: Study, method: str) -> dict[str, Any]:
    """Return the inputs that a study already states, which replace the planner's defaults."""
    known: dict[str, Any] = {"alpha": study.alpha, "comparisons": study.comparisons}
    if "design" not in METHODS[method].optional:
        known["design"] = study.design
    if study.margin:
        known["difference"] = study.margin
    if "minutes_per_task" in METHODS[method].inputs:
        known["minutes_per_task"] = minutes_per_task(study)
    if queries := plannable_tasks(study).values("query").distinct().count():
        batch, conditions = largest_batch(study), study.conditions.count()
        known |= {
            "queries": queries,
            "max_queries": queries,
            # The analysis corrects its tests of single queries over all of them.
            "tests": queries,
            "conditions": max(conditions, 2),
        }
        # The planner finds the longest batch itself, but takes every condition to be complete.
        is_limited = batch < PlanInputs.max_tasks_per_worker and _lacks_tasks(study)
        if is_limited:
            known["max_tasks_per_worker"] = batch
        if study.tasks_per_worker or (is_limited and batch < USUAL_BATCH):
            known["tasks_per_worker"] = min(study.tasks_per_worker or batch, batch)
    if METHODS[method].has_own_test:
        known |= _for_own_test(study, method)
    return known


def _for_own_test(study: Study, method: str) -> dict[str, Any]:
    known: dict[str, Any] = {}
    if study.is_graded and not study.margin:
        known["difference"] = round((span_of(study) or 1) / 20, 6)
    if study.tasks_per_worker and method == "factors":
        # The batch is not limited by the vignettes that there are, since the plan remakes them.
        known["tasks_per_worker"] = study.tasks_per_worker
    if method == "worker-groups" and (shares := _shares_in_quotas(study)):
        known["shares"] = ", ".join(f"{share:.3g}" for share in shares)
    return known | settled_by(study, method)


def settled_by(study: Study, method: str) -> dict[str, Any]:
    """Return the inputs that the study's tasks decide, and that a plan for it cannot change."""
    names, tasks = METHODS[method].from_study.split(), plannable_tasks(study).order_by()
    if not names or not (tasks.exists() or method == "factors"):
        return {}
    known: dict[str, Any] = {
        "queries": tasks.values("query").distinct().count(),
        "conditions": study.conditions.count() or 1,
    }
    if method == "factors":
        crossed = tasks.exclude(query__text="").values("query").distinct().count()
        levels = ", ".join(str(len(factor["levels"])) for factor in study.factors)
        known |= {"levels": levels, "span": span_of(study), "queries": crossed or None}
    if method == "pairs":
        rows = tasks.values_list("response__model", "response_b__model").distinct()
        pairs = {frozenset(row) for row in rows}
        models = max(len(frozenset().union(*pairs)), 2)
        known |= {"models": models, "against_baseline": 1 < len(pairs) == models - 1}
    return known


def with_screen_outs(inputs: PlanInputs, study: Study | None) -> PlanInputs:
    """Add to a plan with a cost what the study's terms pay to those who are screened out."""
    terms = recruitment_of(study) if study and inputs.takes("hourly_pay") else None
    if not (terms and terms.pays_screen_outs):
        return inputs
    return replace(inputs, screen_out_cents=terms.screen_out_slots * terms.screen_out_cents)


def span_of(study: Study) -> float | None:
    """Return the distance between the ends of a graded scale, or None for other answers."""
    if not study.is_graded:
        return None
    # Imported here, so that processes which only serve workers never load SciPy.
    from analysis.stats.answers import as_numbers

    points = as_numbers(study.sure_values)
    return float(points.max() - points.min())


def _shares_in_quotas(study: Study) -> list[float]:
    """Return the two smallest shares that quotas give the groups of a planned attribute."""
    for name in study.planned_groups:
        shares = [each["percent"] / 100 for each in study.quotas if list(each["group"]) == [name]]
        if shares and 0 < min(shares) < 1:
            first, second, *_ = [*sorted(shares), 1]
            return [first, min(second, 1 - first)]
    return []


def _lacks_tasks(study: Study) -> bool:
    tasks = plannable_tasks(study).order_by()
    pairs = tasks.values("query", "condition").distinct().count()
    return pairs < tasks.values("query").distinct().count() * study.conditions.count()


def plannable_tasks(study: Study, design: str = "between") -> QuerySet[Task]:
    """Return the tasks that a new plan could have rated, whatever an earlier one left out."""
    tasks = study.tasks.exclude(query__category__in=study.withheld_categories)
    return tasks.exclude(kept_from_rating(with_design(study, design)))


def with_design(study: Study, design: str) -> Study:
    unsaved = copy(study)
    unsaved.design = design
    return unsaved
