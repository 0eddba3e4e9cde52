"""Store plans, apply them to studies, and confirm them by simulation."""

import math
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from analysis.models import Plan
from analysis.planner.from_study import require_suitable, with_screen_outs
from analysis.planner.inputs import PlanInputs
from analysis.planner.methods import METHODS
from analysis.planner.stored import PlanResult, read_plan
from analysis.planner.wording import money
from annotation.collection.progress import workers_to_recruit
from annotation.database.locking import locked
from annotation.errors import CasebenchError
from annotation.jobs.runner import Report, queue_job
from annotation.models import Job, Study, User
from annotation.records.log import log_event
from annotation.studies.editing import apply_changes
from annotation.studies.spending import apply_planned_pay, drop_planned_pay
from annotation.text.words import count

JOB_KIND = "simulation"
TRIALS = 1000


def save_plan(
    *,
    method: str,
    inputs: Mapping[str, Any],
    result: Mapping[str, Any],
    by: User | None,
    name: str = "",
    study: Study | None = None,
    simulation: Mapping[str, Any] | None = None,
) -> Plan:
    name = "".join(filter(str.isprintable, name)).strip() or result["headline"]
    return Plan.objects.create(
        name=name[:200],
        method=method,
        inputs=inputs,
        result=result,
        study=study,
        simulation=simulation,
        created_by=by,
    )


def apply_plan(*, plan: Plan, study: Study, by: User | None) -> list[str]:
    """Set a draft's targets, and what else the plan decides, or refuse if it does not fit.

    Return how the study differs from the plan, which its protocol says too, and then what the
    researcher should know about its pay.
    """
    # Imported here, so that processes which only serve workers never load SciPy.
    from analysis.planner.fitting import check_fit, planned_settings
    from analysis.planner.labelling import apply_labelling
    from analysis.planner.sizing.plans import apply_size

    inputs, result = read_plan(plan)
    with locked(study.pk) as current:
        _require_draft(current)
        require_suitable(inputs.method, current)
        inputs = with_screen_outs(inputs, current)
        for_raters = inputs.after_screening()
        if inputs.has_own_test:
            differences = apply_size(for_raters, result, current)
        elif METHODS[inputs.method].prices_labels:
            differences = apply_labelling(for_raters, result, current)
        else:
            apply_changes(current, planned_settings(inputs, result, current))
            differences = check_fit(inputs, result, current)
        notes = _set_pay(inputs, result, current, by)
        apply_changes(current, {"plan_summary": " ".join([result.paragraph, *differences])})
        log_event(current, "plan", f"Applied the plan “{plan}”.", by=by)
        plan.record_as_applied(current)
    study.refresh_from_db()
    return [*differences, *notes]


def _require_draft(study: Study) -> None:
    if study.state != Study.State.DRAFT or study.origin == Study.Origin.IMPORTED:
        raise CasebenchError(
            f"“{study.slug}” is not a draft that will collect ratings. To change an open "
            "study's ratings per task, amend its settings."
        )


def _set_pay(inputs: PlanInputs, result: PlanResult, study: Study, by: User | None) -> list[str]:
    cost = result.cost
    if not cost:
        return drop_planned_pay(study=study, by=by)
    minutes = math.ceil(round(cost["minutes_per_worker"], 6))
    pay = inputs.planned_pay(cost["pay_per_worker"])
    notes = apply_planned_pay(
        study=study, pay=pay, minutes=minutes, currency=inputs.currency, by=by
    )
    # A plan that an earlier release stored can have part of a minute. Its pay stands.
    if minutes > round(cost["minutes_per_worker"], 6):
        hourly = money(inputs, 60 * cost["pay_per_worker"] / minutes)
        notes.append(
            f"Recruiters take whole minutes, and for {minutes} the plan's pay comes to {hourly} an "
            "hour. Plan again to keep the hourly rate."
        )
    recruits = workers_to_recruit(study)
    if recruits != cost["recruits"]:
        notes.append(
            f"With its own tasks and {study.attrition_percent}% attrition, the study has "
            f"{recruits:,} workers to recruit, where the plan has {cost['recruits']:,}."
        )
    return notes


def use_all_queries(*, study: Study, by: User | None) -> None:
    """Bring back the queries that a plan left out. The study then no longer follows that plan."""
    with locked(study.pk) as current:
        _require_draft(current)
        if brought_back := bring_back_queries(current):
            queries = count(brought_back, "query", "queries")
            log_event(current, "settings", f"Brought back {queries} that a plan left out.", by=by)
    study.refresh_from_db()


@transaction.atomic
def queue_simulation(*, plan: Plan, by: User | None) -> None:
    if not METHODS[plan.method].sizes_headline_test:
        raise CasebenchError("Only a plan for the headline test can be confirmed by simulation.")
    plan.simulation_job = queue_job(kind=JOB_KIND, study=None, by=by, plan=plan.pk)
    plan.save(update_fields=["simulation_job"])


def run_simulation(job: Job, report: Report) -> None:
    # Imported here, so that processes which only serve workers never load SciPy.
    from analysis.planner.compute import simulate_plan

    plan = Plan.objects.filter(pk=job.parameters["plan"]).first()
    if plan is None:
        raise CasebenchError("The plan was deleted.")
    plan.simulation = simulate_plan(*read_plan(plan), trials=TRIALS, report=report)
    plan.save(update_fields=["simulation"])


def bring_back_queries(study: Study) -> int:
    """Give a draft's workers the queries that a plan left out, and return their number."""
    brought_back = study.queries.filter(ratings_per_task=0).update(ratings_per_task=None)
    if brought_back:
        study.plan_summary = ""
        study.save(update_fields=["plan_summary"])
    return brought_back


def copy_plan(study: Study, clone: Study) -> None:
    """Give a clone all the queries, and the original's plan unless that left some out.

    A sandbox copy of a real study is a trial of it, so it keeps the same queries and plan.
    """
    plan = Plan.last_applied(study)
    is_trial = (study.origin, clone.origin) == (Study.Origin.LIVE, Study.Origin.SANDBOX)
    if not is_trial and bring_back_queries(clone):
        note = "It has all the queries, including those that the original's plan left out."
        log_event(clone, "plan", note, by=None)
    elif plan and plan.is_followed:
        plan.record_as_applied(clone)
