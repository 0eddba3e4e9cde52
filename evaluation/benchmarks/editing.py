"""Create and find benchmarks, import files into them, and remove models and judges."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Count, F, Q

from annotation.database.locking import locked, outdate_results, writing
from annotation.errors import CasebenchError
from annotation.importing.staging import staged_writer
from annotation.importing.uploads import stream_of, upload_of
from annotation.jobs.runner import Report
from annotation.models import Job, Study, User
from annotation.models.uploads import Upload
from annotation.records.log import log_event
from annotation.studies.editing import create_study
from evaluation.benchmarks.corrections_kept import (
    forget_kept,
    removed_queries,
    require_no_old_answers,
)
from evaluation.benchmarks.data import Row
from evaluation.benchmarks.folders import Source, source_name
from evaluation.benchmarks.kinds import find_kind
from evaluation.benchmarks.reading import describe_accounts
from evaluation.benchmarks.storage import Changes, apply_changes, responses_of, stage_changes
from evaluation.models.benchmarks import BenchmarkResult

JOB_KIND = "benchmark-import"


def create_benchmark(*, kind: str, slug: str, title: str = "", by: User | None) -> Study:
    study = Study(
        kind=kind,
        slug=slug,
        title=title or slug[:80] or "?",
        origin=Study.Origin.IMPORTED,
        state=Study.State.CLOSED,
    )
    return create_study(study, by=by)


def find_benchmark(slug: str, kind: str) -> Study:
    benchmarks = Study.objects.filter(kind=kind)
    if study := benchmarks.filter(slug=slug).first():
        return study
    known = ", ".join(benchmarks.values_list("slug", flat=True)[:20])
    hint = f"There are: {known}." if known else f"`casebench {kind} import` creates one."
    raise CasebenchError(f"There is no {find_kind(kind).title.lower()} “{slug}”. {hint}")


def import_files(
    *,
    kind: str,
    slug: str,
    files: Sequence[Source],
    by: User | None,
    report: Report = lambda share, step: None,
    **options: Any,
) -> Row:
    """Import into the benchmark called `slug`, which is created if it is new."""
    report(0, "Reading")
    data = find_kind(kind).read_files(files, **options)
    existing = Study.objects.filter(slug=slug, kind=kind).first()
    if existing:
        require_no_old_answers(existing, data)
    with staged_writer(report) as writer:
        # A new benchmark is empty, and so is the hidden study.
        changes = stage_changes(writer, existing or writer.hidden, data)
        for key in removed_queries(existing) if existing else ():
            if key in changes.data.queries and key not in changes.query_ids:
                changes.named.add("An earlier removal is reversed", key)
        report(1, "Finishing")
        with writing():
            study = existing or create_benchmark(kind=kind, slug=slug, by=by)
            added = apply_changes(writer, changes, study)
            summary, changed = _summarise(files, changes), changes.named.sentences()
            log_event(study, "import", " ".join([summary, *changed]), by=by)
    warnings = list(dict.fromkeys([*data.warnings, *changes.warnings]))
    accounts = {"accounts": data.accounts, "account_texts": describe_accounts(data.accounts)}
    return {**added, "summary": summary, "changed": changed, "warnings": warnings, **accounts}


def _summarise(files: Sequence[Source], changes: Changes) -> str:
    new = changes.added
    new["verdicts"] -= changes.overturned
    sentences = [f"Imported {', '.join(map(source_name, files))}."]
    if counts := ", ".join(f"{name}: {count:,}" for name, count in new.items() if count):
        sentences.append(f"New {counts}.")
    if changes.named.sentences():
        sentences.append("It changed what was stored.")
    elif not counts:
        sentences.append("Nothing was new.")
    return " ".join(sentences)


def remove_model_or_judge(*, study: Study, model: str, judge: str, by: User | None) -> str:
    """Delete a model's responses, or a judge's verdicts, or both, and return a summary."""
    if not model and not judge:
        raise CasebenchError("Choose a model or a judge to remove.")
    with locked(study.pk):
        if model and study.crowd_samples.filter(study__tasks__response__model=model).exists():
            raise CasebenchError(f"Responses of “{model}” are in a crowd sample, so they stay.")
        _deduct_seconds(study, model)
        responses_of(study).filter(model=model).only("pk").delete()
        study.response_sets.filter(name=model).delete()
        study.response_judges.filter(name=judge).delete()
        forget_kept(study, model=model, judge=judge)
        # The result is deleted and not just outdated, because its options may name what is gone.
        BenchmarkResult.objects.filter(study=study).delete()
        outdate_results(study)
        removed = [f"the responses of “{model}”"] if model else []
        if judge:
            removed.append(f"the judge “{judge}”")
        summary = f"Removed {' and '.join(removed)}."
        log_event(study, "remove", summary, by=by)
    return summary


def _deduct_seconds(study: Study, model: str) -> None:
    """A judge's time is for all its verdicts, so the share spent on this model's goes with them."""
    judges = study.response_judges.filter(seconds__isnull=False).annotate(
        given=Count("verdicts"), lost=Count("verdicts", filter=Q(verdicts__response__model=model))
    )
    for pk, given, lost in judges.filter(lost__gt=0).values_list("pk", "given", "lost"):
        study.response_judges.filter(pk=pk).update(seconds=F("seconds") * (1 - lost / given))


def run_import(job: Job, report: Report) -> Row:
    upload = upload_of(job)
    # It has a summary if the job's first runner died just before it could say that it was done.
    summary: Row = upload.summary or import_files(
        kind=upload.study.kind,
        slug=upload.study.slug,
        files=[(upload.filename, stream_of(upload))],
        by=upload.created_by,
        report=report,
        **upload.options,
    )
    Upload.objects.filter(pk=upload.pk).update(compressed=b"", summary=summary)
    return summary
