"""The analysis job: aggregate a study's counted ratings and compare its conditions."""

from collections.abc import Iterable
from dataclasses import asdict
from operator import attrgetter

import pandas as pd

from analysis import stats
from analysis.models import Analysis, Competence, Label, QueryResult
from analysis.models.results import Findings, Row
from analysis.report.claims import finding_of
from analysis.results import (
    comparisons,
    designs,
    factors,
    frames,
    preferences,
    robustness,
    worker_groups,
)
from analysis.results.headline import Rules, current_rules
from analysis.results.labels import build_labels, measure_agreement
from analysis.results.questions import QuestionRatings, StudyRatings, with_outcome
from analysis.results.setups import setup_of
from analysis.results.stored import prune_automatic
from annotation.database.bulk import fields_without_id, in_chunks, insert
from annotation.database.locking import locked
from annotation.jobs.runner import Report, study_of
from annotation.models import Job, Study, Task
from annotation.records.blinding import is_blinded, is_collecting
from annotation.records.closed_questions import closed_question_names
from annotation.records.log import log_event
from annotation.records.people import count_erasures

SEED = 0
ROWS_PER_TRANSACTION = 1000

ResultRows = Iterable[Label | QueryResult | Competence]


def run_analysis(job: Job, report: Report) -> dict[str, int]:
    """Store an analysis of each question that the job names, or else of every closed question."""
    report(0.05, "Reading the ratings")
    study = study_of(job)
    erasures_before = count_erasures(study)
    ratings = StudyRatings(study)
    # An earlier attempt at this job may have left analyses behind.
    job.analyses.all().delete()
    questions = job.parameters.get("questions") or _questions_worth_analysing(study)
    stored = []
    for index, name in enumerate(questions):
        progress = _part_of(report, index, len(questions), name)
        analysis, row_sets = _analyze(job, ratings, name, progress)
        progress(0.9, "Storing the results")
        _store(analysis, row_sets)
        stored.append(analysis.pk)
    with locked(study.pk):
        is_complete = count_erasures(study) == erasures_before
        Analysis.objects.filter(pk__in=stored).update(is_complete=is_complete)
    if not is_complete:
        # They hold the answers of somebody who was erased while the job ran.
        Analysis.objects.filter(pk__in=stored).delete()
        return run_analysis(job, report)
    if not is_blinded(study):
        # From here on, an amendment is one that was made after results could be seen.
        description = f"Analysed {len(ratings.counted):,} ratings."
        log_event(study, "analyze", description, by=job.created_by)
    prune_automatic(study)
    return {"analysis": stored[0]}


def _questions_worth_analysing(study: Study) -> list[str]:
    """Nobody can read the other questions' results while the study is blind."""
    return [""] if is_blinded(study) else ["", *closed_question_names(study)]


def _part_of(report: Report, index: int, parts: int, question: str) -> Report:
    return lambda share, step: report(
        (index + share) / parts, f"{step}: {question}" if question else step
    )


def _store(analysis: Analysis, row_sets: list[ResultRows]) -> None:
    analysis.save()
    for rows in row_sets:
        # Transactions are small, since SQLite has one writer and workers' ratings queue behind it.
        for chunk in in_chunks(rows, ROWS_PER_TRANSACTION):
            model = type(chunk[0])
            fields = [each for each in fields_without_id(model) if each.name != "analysis"]
            values = map(attrgetter(*(each.attname for each in fields)), chunk)
            insert(model, [each.name for each in fields], list(values), analysis=analysis)


def _analyze(
    job: Job, ratings: StudyRatings, name: str, report: Report
) -> tuple[Analysis, list[ResultRows]]:
    """Return a question's analysis and its labels, query results and competences, all unsaved."""
    report(0.2, "Comparing conditions")
    question = ratings.of(name)
    study, rules, counted = question.study, question.rules, question.counted
    setup, paired = setup_of(rules.study, name), frames.paired_by_response(question.tested)
    tests = comparisons.all_tests(rules, paired)
    family = [row["p_holm"] for row in ratings.secondary if row["question"] != name]
    family += [row["p_holm"] for row in tests if name]
    result = _totals(rules.study, counted, ratings.counted) | {
        "conditions": comparisons.condition_means(rules, paired),
        "comparisons": tests,
        "pairs_left_out": rules.pairs_left_out,
        "secondary": [] if name else ratings.secondary,
        "other_means": [] if name or ratings.secondary else ratings.other_means(),
        "secondary_tests": sum(p is not None for p in family),
        "categories": comparisons.by_category(rules, paired),
        **worker_groups.findings(rules, question.tested),
        "warm_up": designs.count_warm_up(ratings.rules.study, question.tested, name),
        "within": designs.check_order(rules, question.tested),
        "early_look": _early_look(rules),
        "follow_up": _follow_up(ratings.study, question),
        "reviewed_after_look": rules.was_reviewed_after_look,
    }
    if setup.factors or setup.matches:
        samples = robustness.samples_of(study, question.as_planned)
        if setup.factors:
            result |= factors.findings(rules, name, ratings.other_factors, samples)
        if setup.matches:
            result |= preferences.findings(rules, setup, samples)
    report(0.35, "Testing each query")
    queries, result["queries"] = comparisons.examine_queries(rules, question.tested, setup)
    report(0.45, "Checking robustness")
    workers = set(ratings.counted["worker"].dropna())
    result["robustness"] = robustness.check(
        rules, question.as_planned, tests=tests, counted_workers=workers, seed=SEED
    )
    report(0.55, "Measuring agreement")
    result["agreement"] = measure_agreement(study, counted, seed=SEED)
    report(0.65, "Aggregating labels")
    labels, competences, result["labels"] = build_labels(study, counted, setup, seed=SEED)
    analysis = Analysis(
        study=ratings.study,
        job=job,
        question=name,
        data_version=study.data_version,
        settings=asdict(setup),
        seed=SEED,
        rating_ids=_as_ranges(sorted(counted["id"].tolist())),
        result=vars(Findings(**result)),
        is_automatic=job.parameters.get("automatic", False),
    )
    for row in analysis.result["comparisons"]:
        # An unplanned test of one of the other questions has no correction at all.
        row["finding"] = finding_of(analysis, row) if row["planned"] or not name else None
    return analysis, [labels, queries, competences]


def _early_look(rules: Rules) -> Row | None:
    if rules.share_at_look is None:
        return None
    return {
        "share": rules.share_at_look,
        "threshold": stats.look_threshold(rules.share_at_look, rules.study.alpha),
        "is_collecting": is_collecting(rules.study),
    }


def _follow_up(study: Study, question: QuestionRatings) -> Row | None:
    """Compare again on all counted ratings under today's settings, if either has changed."""
    rules, added = question.rules, question.added_after_look
    if not (added or rules.amended):
        return None
    ratings = with_outcome(question.study, question.counted)
    ratings = frames.with_warm_up(study, ratings, question.name)
    today = current_rules(question.study)
    tests = comparisons.all_tests(today, frames.paired_by_response(ratings))
    uncorrected = {"planned": False, "p_holm": None, "equivalence_p_holm": None}
    found = {
        "added_ratings": added,
        "amended": rules.amended,
        "comparisons": [test | uncorrected for test in tests],
    }
    return found | {"factor_analysis": factors.estimate(today, ratings)} if study.factors else found


def _totals(study: Study, counted: pd.DataFrame, pages: pd.DataFrame) -> Row:
    """`counted` are those of the counted `pages` on which the question was answered."""
    tasks = study.tasks.exclude(halt=Task.HaltReason.WARM_UP)
    targets = tasks.filter(is_settled=False).values_list("pk", "target")
    counts = pages["task"].value_counts().to_dict()
    return {
        "ratings": len(counted),
        "unanswered": len(pages) - len(counted),
        "simulated_ratings": int(counted["simulated"].sum()),
        "unsure_ratings": int(counted["answer"].isin([study.unsure_answer]).sum()),
        "unnamed_ratings": int(counted["worker"].isna().sum()),
        "workers": int(counted["worker"].nunique()) or None,
        "tasks": tasks.count(),
        "responses": frames.how_responses_compare(counted),
        "stopped_early": study.stop_when_settled is not None,
        "short_tasks": sum(counts.get(pk, 0) < target for pk, target in targets),
    }


def _as_ranges(sorted_ids: list[int]) -> list[list[int]]:
    """Write each stretch of consecutive ids as its first and last."""
    ranges: list[list[int]] = []
    for pk in sorted_ids:
        if ranges and ranges[-1][1] == pk - 1:
            ranges[-1][1] = pk
        else:
            ranges.append([pk, pk])
    return ranges
