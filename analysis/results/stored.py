"""Find stored results, and ask for new ones. Nothing here loads the statistics."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from analysis.models import Analysis
from analysis.models.results import ANALYSES
from annotation.jobs.runner import Report, queue_job, run_job_here
from annotation.models import Job, Participation, Rating, Study, User
from annotation.records.blinding import is_blinded, is_collecting, log_if_full
from annotation.records.closed_questions import as_primary, closed_question_names, find_question
from annotation.records.log import log_event

JOB_KIND = "analysis"
# While a study collects, its labels are refreshed at most this often.
REFRESH_AFTER = timedelta(minutes=10)
# Several automatic analyses are kept, so that a page that somebody is reading does not vanish.
AUTOMATIC_KEPT = 3


def complete_analyses(study: Study) -> QuerySet[Analysis]:
    return Analysis.objects.filter(study=study, is_complete=True).defer("rating_ids")


def analyses_of(study: Study, question: str = "") -> QuerySet[Analysis]:
    """Return the analyses of the primary question, or of the other question that is named."""
    # This refuses a name that is not one of the study's closed questions.
    as_primary(study, question)
    return complete_analyses(study).filter(question=question)


def latest_analysis(study: Study, question: str = "") -> Analysis | None:
    return analyses_of(study, question).first()


def latest_job(study: Study) -> Job | None:
    return study.jobs.filter(kind=JOB_KIND).first()


def queue_analysis(*, study: Study, by: User | None, also: str = "") -> Job:
    """Ask for an analysis of each closed question. `also` may name one answer of a choice."""
    questions = ["", *closed_question_names(study)]
    if also not in questions:
        find_question(study, also)
        return queue_job(kind=JOB_KIND, study=study, by=by, questions=[*questions, also])
    return queue_job(kind=JOB_KIND, study=study, by=by)


def analyze_here(*, study: Study, report: Report, question: str = "") -> Analysis:
    return analyze_questions(study=study, report=report, questions=[question])[0]


def analyze_questions(*, study: Study, report: Report, questions: Sequence[str]) -> list[Analysis]:
    """Run the job in this process."""
    for question in questions:
        as_primary(study, question)
    job = run_job_here(kind=JOB_KIND, study=study, report=report, questions=list(questions))
    return list(job.analyses.order_by("pk"))


def current_analysis(*, study: Study, report: Report, question: str = "") -> Analysis:
    return current_analyses(study=study, report=report, questions=[question])[0]


def current_analyses(*, study: Study, report: Report, questions: Sequence[str]) -> list[Analysis]:
    """Return the stored analyses, or new ones if ratings or settings have changed since."""
    found = {}
    for question in questions:
        analysis = latest_analysis(study, question)
        if analysis and not analysis.is_out_of_date:
            keep_analysis(analysis)
            found[question] = analysis
    if stale := [question for question in questions if question not in found]:
        made = analyze_questions(study=study, report=report, questions=stale)
        found |= {analysis.question: analysis for analysis in made}
    return [found[question] for question in questions]


def keep_analysis(analysis: Analysis) -> None:
    """Stop an automatic analysis from being pruned, because somebody has used its results."""
    if analysis.is_automatic:
        # One job's analyses are pruned together.
        Analysis.objects.filter(job=analysis.job_id).update(is_automatic=False)


def log_export(analysis: Analysis, what: str, *, by: User | None) -> None:
    keep_analysis(analysis)
    log_event(analysis.study, "export", f"Exported {what} of analysis {analysis.pk}.", by=by)


def refresh_labels() -> None:
    """Queue an analysis of each study that has collected ratings since its last one."""
    collecting = Q(state__in=[Study.State.OPEN, Study.State.PAUSED])
    # A closed study gets one more, so that its last automatic analysis is not left out of date.
    for study in Study.objects.filter(collecting | Q(analyses__is_automatic=True)).distinct():
        refresh_if_due(study)


def refresh_if_due(study: Study) -> None:
    log_if_full(study)
    if _is_due(study):
        queue_job(kind=JOB_KIND, study=study, by=None, automatic=True)


def _is_due(study: Study) -> bool:
    version = analyses_of(study).values_list("data_version", flat=True).first()
    job = latest_job(study)
    if version == study.data_version or (job and job.is_pending):
        return False
    is_recent = job is not None and job.created_at > timezone.now() - REFRESH_AFTER
    # Only a study that has just filled or closed does not wait.
    if job and is_recent and (job.state != Job.State.DONE or is_collecting(study)):
        return False
    return _has_counted_ratings(study)


def lacks_results(study: Study, question: str = "") -> bool:
    """Whether the study has ratings to analyse, and no analysis of them as they are now."""
    latest = latest_analysis(study, question)
    return ANALYSES.needs_computing(latest) and _has_counted_ratings(study)


def _has_counted_ratings(study: Study) -> bool:
    return Rating.objects.counted().filter(place__task__study=study).exists()


def prune_automatic(study: Study) -> None:
    old = analyses_of(study).filter(is_automatic=True)[AUTOMATIC_KEPT:]
    for job_id in list(old.values_list("job", flat=True)):
        Job.objects.filter(pk=job_id).delete()


@dataclass(frozen=True)
class FailedContext:
    query_key: str
    condition: str
    verdict: str
    difference: float


def failed_contexts(study: Study) -> list[FailedContext]:
    """List the contexts that did not move people as intended, the worst first."""
    analysis = None if is_blinded(study) else latest_analysis(study)
    if analysis is None:
        return []
    failing = analysis.queries.filter(Q(has_unmoved_context=True) | Q(has_wrong_way_context=True))
    failed = [
        FailedContext(result.query.key, pair["condition"], pair["verdict"], pair["difference"])
        for result in failing.select_related("query").order_by("query")
        for pair in result.failures()
    ]
    sign = {name: 1 if way == "up" else -1 for name, way in analysis.setup.intended_moves}
    return sorted(failed, key=lambda context: sign[context.condition] * context.difference)


def delete_analyses_with(participation: Participation) -> None:
    """Delete the analyses that may hold an erased worker's answers.

    Comparing one of them with a later analysis would reveal those answers. An analysis that is
    being stored at this moment sees the erasure for itself, and starts again.
    """
    since = Analysis.objects.filter(
        study=participation.study_id, created_at__gte=participation.arrived_at
    )
    since.exclude(is_complete=False, job__state=Job.State.RUNNING).delete()
