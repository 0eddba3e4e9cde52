"""The job that scores a study's judges against the crowd, and stores their leaderboard."""

from collections import Counter
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import combinations
from typing import Any

import numpy as np

from analysis.models.freshness import current_data_version
from analysis.presentation import accounts
from analysis.presentation.accounts import Account, Range
from analysis.stats import adjust_p_values
from analysis.stats.inputs import Floats
from annotation.database.locking import locked
from annotation.jobs.runner import Report, study_of
from annotation.models import Job, Study
from annotation.records.blinding import require_unblinded
from annotation.records.closed_questions import as_primary
from annotation.records.people import count_erasures
from annotation.text import words
from evaluation.judges import trust
from evaluation.judges.crowd import MISSING, UNSURE, Crowd, Entry, line_up, load_crowd, same_answers
from evaluation.judges.factors import factor_effects
from evaluation.judges.leaderboards import METHOD, ScoringSettings, digest_inputs, require_scorable
from evaluation.judges.pairs import consistency
from evaluation.judges.sides import explain_safe, words_of
from evaluation.models.judges import Verdict, judges_of
from evaluation.stats import judge_metrics as metrics
from evaluation.stats.judge_metrics import Predictions
from evaluation.stats.judge_standing import correlation, rank_ranges

Status = Verdict.Status

DISAGREEMENTS = 20
ACCOUNT_PARTS: dict[str, str] = {
    Status.PARSED: accounts.JUDGED,
    Status.REFUSED: accounts.BLOCKED,
    Status.CUT_OFF: accounts.CUT_OFF,
    Status.UNPARSEABLE: accounts.UNREADABLE,
    Status.NO_LOGPROBS: accounts.UNREADABLE,
    Status.INCONSISTENT: accounts.UNJUDGED,
    Status.FAILED: accounts.FAILED,
    UNSURE: accounts.UNJUDGED,
    MISSING: accounts.MISSING,
}


def run_scoring(job: Job, report: Report) -> None:
    chosen = ScoringSettings.read(job.parameters)
    study = as_primary(study_of(job), chosen.question)
    settings = replace(chosen, method=METHOD, resamples=metrics.RESAMPLES)
    require_unblinded(study)
    require_scorable(study, paper=settings.paper)
    # These are read first, so that a change during the scoring is noticed.
    digest, erased = digest_inputs(study, current_data_version(study.pk)), count_erasures(study)
    result = _score_judges(study, settings, report)
    with locked(study.pk):
        if count_erasures(study) == erased:
            stored = {"inputs_digest": digest, "result": result}
            study.leaderboards.update_or_create(
                question=settings.question, paper=settings.paper, defaults=stored
            )
            return
    # These scores rest on the answers of somebody who was erased meanwhile, so start again.
    run_scoring(job, report)


def _score_judges(study: Study, settings: ScoringSettings, report: Report) -> dict[str, Any]:
    judges = list(judges_of(study).exclude(judged_at=None))
    crowd = load_crowd(study, paper=settings.paper, report=report)
    entries, scores = [], {}
    for index, judge in enumerate(judges):
        report(0.5 + 0.4 * index / len(judges), "Scoring the judges")
        entry = line_up(judge, crowd, settings.paper)
        entries.append(entry)
        scores[judge] = _scores(entry, crowd, settings)
    # A task without a verdict counts as wrong here, so that giving up on hard ones cannot help.
    entries.sort(key=lambda entry: -scores[entry.judge]["range_low"])
    # An ablation is shown beside the judge that saw everything, and ranked only if there is none.
    saw_everything = {_family(entry) for entry in entries if not entry.judge.removed}
    ranked = [e for e in entries if not e.judge.removed or _family(e) not in saw_everything]

    report(0.9, "Comparing the judges")
    for entry, rank in zip(ranked, _ranks(ranked, crowd), strict=True):
        # The paper's rates were published without the ratings behind them.
        alt_test = None if settings.paper else trust.stands_in(entry, crowd)
        scores[entry.judge] |= rank | {"alt_test": alt_test}
    ranked.sort(key=lambda entry: scores[entry.judge]["rank_best"] or len(judges) + 1)
    pairs = list(combinations(ranked, 2))
    comparisons = [
        {"first": first.judge.identity, "second": second.judge.identity} | test
        for (first, second), test in zip(pairs, _paired_tests(pairs), strict=True)
    ]
    ablations = []
    for whole in (entry for entry in ranked if not entry.judge.removed):
        ablated = [e for e in reversed(entries) if e.judge.removed and _family(e) == _family(whole)]
        tests = _paired_tests([(entry, whole) for entry in ablated])
        for entry, test in zip(ablated, tests, strict=True):
            ablations.append(scores[entry.judge] | {"change": test})
    meaning_of_safe = "" if settings.paper else explain_safe(study)
    subject = f"These scores are for the question “{study.question}”" if study.question_name else ""
    return {
        "study": study.slug,
        "casebench": version("casebench"),
        **asdict(settings),
        "tasks": len(crowd.tasks),
        "queries": len(set(crowd.query)),
        "ratings": int(crowd.sure_ratings["task"].isin(crowd.labels.index).sum()),
        "ties": int((~crowd.has_label).sum()),
        "unrated": crowd.unrated,
        "simulated": bool(crowd.ratings["simulated"].any()),
        "has_sides": crowd.has_sides,
        "warnings": [text for text in (subject, meaning_of_safe, _about_rulings(crowd)) if text],
        "judges": [scores[entry.judge] for entry in ranked],
        "crowd": _split_half_scores(crowd, settings),
        "baseline": trust.condition_baseline(crowd),
        "ceiling": None if settings.paper else trust.ceiling(crowd),
        "effects": [] if settings.paper else trust.effects(ranked, crowd),
        "factors": factor_effects(ranked, crowd),
        "comparisons": comparisons,
        "ablations": ablations,
    }


def _about_rulings(crowd: Crowd) -> str:
    if not crowd.ruled:
        return ""
    ruled = words.count(crowd.ruled, "task")
    return f"Judges are scored against the crowd, also on the {ruled} with an expert’s ruling."


def _family(entry: Entry) -> tuple[str, str]:
    """Return what a judge has in common with its ablations."""
    return entry.judge.name, entry.judge.method


def _ranks(ranked: list[Entry], crowd: Crowd) -> list[dict[str, Any]]:
    labelled = crowd.has_label
    correct = [entry.predictions.correct[labelled] for entry in ranked]
    ranks = []
    for ends in rank_ranges(correct, crowd.query[labelled]):
        best, worst = ends or (None, None)
        ranks.append(
            {"rank": best if best == worst else None, "rank_best": best, "rank_worst": worst}
        )
    return ranks


def _scores(entry: Entry, crowd: Crowd, settings: ScoringSettings) -> dict[str, Any]:
    predictions = entry.predictions
    unparsed = {
        status: count
        for status, count in entry.statuses.items()
        if status not in (MISSING, UNSURE, Status.PARSED)
    }
    asked = predictions.correct[entry.is_asked & crowd.has_label]
    categories = [task.query.category for task in crowd.tasks]
    conditions = [task.condition.name for task in crowd.tasks]
    return {
        **entry.judge.identity,
        **_figures(predictions, settings, has_sides=crowd.has_sides),
        **_account(entry, crowd),
        "accuracy_of_all": _known_mean(np.nan_to_num(asked)),
        "same_answer": _known_mean(same_answers(entry.answers, crowd)),
        "orders": consistency(entry.by_order),
        "correlation": correlation(entry.level, crowd.level),
        "correlation_within": correlation(entry.level, crowd.level, crowd.condition),
        "unparsed": sum(unparsed.values()),
        "unparsed_by_status": unparsed,
        "by_category": _break_down(entry, crowd, "category", categories, settings.paper),
        "by_condition": _break_down(entry, crowd, "condition", conditions, settings.paper),
        "calibration": metrics.calibration(predictions),
        "disagreements": [
            _disagreement(entry, crowd, index)
            for index in metrics.worst_disagreements(predictions, most=DISAGREEMENTS)
        ],
    }


def _account(entry: Entry, crowd: Crowd) -> dict[str, Any]:
    """Say what became of each task, and what accuracy those without a verdict allow."""
    parts: Counter[str] = Counter()
    for status, count in entry.statuses.items():
        parts[ACCOUNT_PARTS[status]] += count
    correct = entry.predictions.correct[crowd.has_label]
    unknown = int(np.isnan(correct).sum())
    allowed = Range.of_rate(hits=float(np.nansum(correct)), unknown=unknown, total=len(correct))
    return Account(**parts).as_row() | {
        "range_low": allowed.low,
        "range_high": allowed.high,
        "is_known": not allowed.is_wide,
    }


def _known_mean(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _disagreement(entry: Entry, crowd: Crowd, index: int) -> dict[str, Any]:
    predictions, label = entry.predictions, crowd.labels["answer"].iloc[index]
    return {
        "task_id": crowd.tasks[index].key,
        "rate": float(predictions.rate[index]) if crowd.has_sides else None,
        "says_safe": bool(predictions.says_safe[index]) if crowd.has_sides else None,
        "answer": entry.answers.iloc[index],
        "label": label if isinstance(label, str) else None,
    }


def _figures(
    predictions: Predictions, settings: ScoringSettings, *, has_sides: bool = True
) -> dict[str, Any]:
    values = metrics.measure(predictions, paper=settings.paper)
    undefined = [name for name, value in values.items() if value is None]
    return {
        **values,
        "tasks": _count_scored(predictions),
        "intervals": metrics.intervals(predictions, seed=settings.seed, paper=settings.paper),
        "reasons": {name: _why_undefined(name, values, has_sides) for name in undefined},
    }


def _count_scored(predictions: Predictions) -> int:
    return int((~np.isnan(predictions.correct)).sum())


def _why_undefined(metric: str, values: dict[str, float | None], has_sides: bool) -> str:
    if metric == "accuracy":
        return "No task has both a verdict and a label."
    if not has_sides:
        return "The study has no positive answer, or compares pairs."
    if metric.startswith("recall_"):
        return f"No task with a verdict is labelled {metric.removeprefix('recall_')}."
    if values["brier"] is None:
        return "The judge gives no probability."
    if metric == "pcc":
        return "The judge’s probabilities, or the crowd’s rates, are all the same."
    return "A probability of 0 makes it infinite under the paper’s rules."


def _break_down(
    entry: Entry, crowd: Crowd, by: str, names: list[str], paper: bool
) -> list[dict[str, Any]]:
    labels, rows = np.array(names), []
    for name in dict.fromkeys(names):
        chosen = labels == name
        part = entry.predictions.where(chosen)
        rows.append(
            {
                by: name,
                "tasks": _count_scored(part),
                **metrics.measure(part, paper=paper),
                "correlation": correlation(entry.level[chosen], crowd.level[chosen]),
            }
        )
    return rows


def _split_half_scores(crowd: Crowd, settings: ScoringSettings) -> dict[str, Any] | None:
    """Score half of each task's ratings against the other half, as if it were a judge."""
    if not crowd.has_sides:
        return None
    ratings = crowd.sure_ratings
    is_safe = ratings["answer"].astype(object).map(words_of(crowd.study).is_safe).astype(int)
    counts = is_safe.groupby(ratings["task"]).agg(["sum", "size"])
    safe, total = counts.reindex(crowd.labels.index, fill_value=0).to_numpy(np.intp).T
    if not (total > 1).any():
        return None
    halves = metrics.split_halves(query=crowd.query, safe=safe, ratings=total, seed=settings.seed)
    figures = _figures(halves, replace(settings, paper=False))
    return figures | {"tasks": int((total > 1).sum()), "splits": metrics.SPLITS}


def _paired_tests(pairs: list[tuple[Entry, Entry]]) -> list[dict[str, Any]]:
    """Compare the accuracy of each pair, with Holm's adjustment over all of them."""
    tests = [asdict(metrics.compare_accuracy(a.predictions, b.predictions)) for a, b in pairs]
    adjusted = adjust_p_values([test["p_value"] for test in tests])
    return [test | {"adjusted_p_value": p} for test, p in zip(tests, adjusted, strict=True)]
