"""Store plans, apply them to studies, and confirm them by simulation."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.utils import timezone

from analysis.models import Plan
from analysis.planner.fitting import check_answers, check_fit
from analysis.planner.methods import METHODS
from annotation.errors import CasebenchError
from annotation.models import Job, Study, User
from annotation.recruiters.recruitment import apply_planned_pay
from annotation.services.events import log_event
from annotation.services.jobs import Report, queue_job
from annotation.services.locking import locked
from annotation.services.studies import apply_changes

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

    Return how the study differs from the plan. Its protocol says so too.
    """
    with locked(study.pk) as current:
        if current.state != Study.State.DRAFT or current.origin == Study.Origin.IMPORTED:
            raise CasebenchError(
                f"“{current.slug}” is not a draft that will collect ratings. To change an open "
                "study's ratings per task, amend its settings."
            )
        apply_changes(current, _changes(plan, current))
        differences = check_fit(plan, current)
        apply_changes(current, {"plan_summary": " ".join([plan.result["paragraph"], *differences])})
        if cost := plan.result.get("cost"):
            apply_planned_pay(
                study=current,
                minutes=cost["minutes_per_worker"],
                pay=cost["pay_per_worker"],
                currency=plan.inputs["currency"],
            )
        log_event(current, "plan", f"Applied the plan “{plan}”.", by=by)
        plan.study = current
        plan.applied_at = timezone.now()
        plan.save(update_fields=["study", "applied_at"])
    study.refresh_from_db()
    return differences


def _changes(plan: Plan, study: Study) -> dict[str, Any]:
    # Imported here, so that processes which only serve workers never load scipy.
    from analysis.planner.layout import Layout

    inputs, result = plan.inputs, plan.result
    changes = {
        "ratings_per_task": result["ratings_per_task"],
        "query_counts": {},
        "stop_when_settled": inputs.get("stop_when_settled"),
        "alpha": inputs.get("alpha", study.alpha),
    }
    if METHODS[plan.method].sizes_headline_test:
        check_answers(result["variance"], study)
        changes["comparisons"] = inputs["comparisons"]
        changes["tasks_per_worker"] = result["tasks_per_worker"]
        changes["query_counts"] = dict.fromkeys(Layout.of(study).left_out(result["queries"]), 0)
    if "attrition" in inputs:
        changes["attrition_percent"] = round(100 * inputs["attrition"])
    if "budget" in inputs and study.origin == Study.Origin.LIVE and result["cost"]["total"]:
        cost = result["cost"]
        affordable = int(inputs["budget"] * cost["recruits"] / cost["total"])
        changes["max_paid"] = max(cost["recruits"], affordable)
    if plan.method == "counts":
        changes["query_counts"] = {
            row["query"]: row["ratings_per_task"] for row in result["counts"]
        }
        if changes["query_counts"].keys().isdisjoint(study.queries.values_list("key", flat=True)):
            raise CasebenchError(f"“{study.slug}” has none of the pilot's query ids.")
    return changes


@transaction.atomic
def queue_simulation(*, plan: Plan, by: User | None) -> None:
    if not METHODS[plan.method].sizes_headline_test:
        raise CasebenchError("Only a plan for the headline test can be confirmed by simulation.")
    plan.simulation_job = queue_job(kind=JOB_KIND, study=None, by=by, plan=plan.pk)
    plan.save(update_fields=["simulation_job"])


def run_simulation(job: Job, report: Report) -> None:
    plan = Plan.objects.filter(pk=job.parameters["plan"]).first()
    if plan is None:
        raise CasebenchError("The plan was deleted.")
    plan.simulation = simulate_plan(plan.inputs, plan.result, trials=TRIALS, report=report)
    plan.save(update_fields=["simulation"])


def simulate_plan(
    inputs: Mapping[str, Any], result: Mapping[str, Any], *, trials: int, report: Report
) -> dict[str, Any]:
    # Imported here, so that processes which only serve workers never load scipy.
    from analysis.stats import StatsError, planning

    def progress(done: int, total: int) -> None:
        if done % max(total // 50, 1) == 0:
            report(done / total, "Running the real test on simulated studies")

    design = ("difference", "queries", "ratings_per_task", "tasks_per_worker", "tests")
    try:
        simulation = planning.simulate_study_power(
            **{name: result[name] for name in design},
            groups=planning.Groups(**result["grouping"]) if result.get("grouping") else None,
            variance=planning.Variance(**result["variance"]),
            alpha=inputs["alpha"],
            trials=trials,
            progress=progress,
        )
    except StatsError as error:
        raise CasebenchError(str(error)) from None
    return asdict(simulation)
