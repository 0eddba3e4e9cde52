"""Bring a file into a study. All of it is stored or none, and a second import doubles nothing."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.db import DatabaseError, connection, transaction

from annotation.answers import default_answers
from annotation.database import bulk
from annotation.database.locking import locked, outdate_results
from annotation.errors import CasebenchError
from annotation.importing.images import Files
from annotation.importing.later_answers import store_other_answers
from annotation.importing.options import ImportOptions
from annotation.importing.preparing import ImportSummary, PreparedImport
from annotation.importing.removing import delete_unused
from annotation.importing.staging import STUDY_LOOKUPS, StagedWriter, staged_writer
from annotation.importing.staging_rows import (
    stage_ratings,
    stage_tasks,
    stage_warm_up,
    stage_workers,
)
from annotation.jobs.runner import Report
from annotation.models import (
    Participation,
    Place,
    Study,
    Task,
    User,
)
from annotation.quality.default_checks import suit_defaults
from annotation.reading import read_dataset
from annotation.reading.basics.records import Dataset
from annotation.reading.tables.sources import Content
from annotation.records.log import log_event
from annotation.studies.editing import apply_changes, create_study
from annotation.studies.factor_rules import has_slots
from annotation.studies.vignettes import make_vignettes
from annotation.text.words import printable

MANY_ROWS = 10_000


def import_file(
    *,
    content: Content,
    filename: str,
    slug: str,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    images: Files = (),
    as_previewed: bool = False,
    by: User | None = None,
    report: Report = lambda share, step: None,
    **options: Any,
) -> ImportSummary:
    """Import into the study called `slug`, which is created if it is new.

    `columns` gives roles by column name, and `sheet` names a workbook's sheet, in place of
    those that are found.
    `images` are the files, or zips, of the images that the tasks name.
    `options` are the fields of `ImportOptions`.
    """
    report(0, "Reading the file")
    chosen = ImportOptions(**options)
    study = Study.objects.filter(slug=slug).first()
    # Named answers help to find the columns, but must not change the roles shown in a preview.
    named = [answer for answer in [*(chosen.positive_answers or []), chosen.unsure] if answer]
    dataset = read_dataset(
        content,
        filename=filename,
        answers=None if chosen.tasks_only else fixed_answers(study),
        goal=goal_of_file(study),
        columns=columns,
        sheet=sheet,
        named=[] if as_previewed else named,
    )
    report(0.25, "Comparing it with the study")
    prepared = PreparedImport(dataset, slug, chosen, images, lambda _, step: report(0.25, step))
    if not chosen.dry_run:
        _store(prepared, source=filename, by=by, report=report)
    return prepared.summary


def import_dataset(*, dataset: Dataset, source: str, slug: str, by: User | None) -> None:
    """Import data that came from no file. `source` names it in the study's log."""
    prepared = PreparedImport(dataset, slug, ImportOptions())
    _store(prepared, source=source, by=by, report=lambda share, step: None)


def goal_of_file(study: Study | None) -> str:
    """A study that makes its vignettes from slots takes only queries from a file."""
    return "" if study is None or has_slots(study) else study.goal


def fixed_answers(study: Study | None) -> list[str] | None:
    """Return the only answers that a file may have, if the study has ratings or its own answers."""
    if study is None:
        return None
    has_own = study.origin == Study.Origin.IMPORTED and study.answers != default_answers()
    return study.answer_values if has_own or study.state != Study.State.DRAFT else None


def _store(prepared: PreparedImport, *, source: str, by: User | None, report: Report) -> None:
    """Stage the rows, and then move them to the study in one transaction."""
    study, summary = prepared.study, prepared.summary
    with staged_writer() as writer:
        report(0.3, "Storing the tasks")
        task_ids = stage_tasks(writer, prepared)
        worker_ids = stage_workers(writer, prepared.rating_changes)
        stage_ratings(writer, prepared.rating_changes.added, task_ids, worker_ids, report)
        stage_warm_up(writer, prepared, task_ids, worker_ids)
        if prepared.images:
            prepared.images.stage(writer)
        report(0.95, "Finishing")
        with transaction.atomic():
            if not study.pk:
                create_study(study, by=by)
            _move_to_study(writer, prepared, worker_ids)
            entry = " ".join([f"Imported {printable(source)}: {summary}.", *summary.changes])
            log_event(study, "import", entry, by=by)
    if summary.new_tasks + summary.new_ratings > MANY_ROWS:
        # The import is stored already, so it must not fail here.
        with suppress(DatabaseError):
            bulk.analyze(*STUDY_LOOKUPS)
    study.refresh_from_db()


def _move_to_study(
    writer: StagedWriter, prepared: PreparedImport, worker_ids: dict[str, int]
) -> None:
    compared = prepared.study
    with locked(compared.pk) as study:
        if (study.state, study.data_version) != (compared.state, compared.data_version):
            raise CasebenchError("The study changed during the import. Import the file again.")
        if study.other_questions != compared.other_questions:
            raise CasebenchError("The study's questions changed during the import. Try it again.")
        groups = set(study.queries.values_list("key", "group", "is_warm_up"))
        if prepared.options.replace:
            study.queries.all().delete()
            study.conditions.all().delete()
        if prepared.images:
            prepared.images.make_room(study)
        writer.move_to(study)
        store_other_answers(prepared.other_answers)
        # The stand-ins for known workers are gone now.
        real_ids = worker_ids | prepared.rating_changes.workers
        identified = prepared.rating_changes.identified
        raters = {place: real_ids[rating.worker or ""] for place, rating in identified.items()}
        bulk.set_field(Place, "participation", raters)
        field: Any = Participation._meta.get_field("attributes")
        attributes = {
            real_ids[name]: field.get_db_prep_save(values, connection)
            for name, values in prepared.attributes.items()
        }
        bulk.set_field(Participation, "attributes", attributes)
        for chunk in bulk.in_chunks(prepared.task_changes.removed.values()):
            study.tasks.filter(pk__in=chunk).delete()
        delete_unused(study)
        changes = {**prepared.settings, "baseline": prepared.summary.baseline}
        # A plan's paragraph rests on how many queries, groups and conditions there are.
        is_regrouped = groups != set(study.queries.values_list("key", "group", "is_warm_up"))
        if prepared.summary.new_tasks or prepared.task_changes.removed or is_regrouped:
            changes["plan_summary"] = ""
        if "other_questions" in changes:
            # The stored answers have been read afresh, so here a question may change its kind.
            study.other_questions = changes.pop("other_questions")
            study.save(update_fields=["other_questions"])
        apply_changes(study, changes)
        if "origin" in changes:
            # It began as a draft for workers, and nobody will meet the checks that it came with.
            study.checks.all().delete()
        if study.state == Study.State.DRAFT:
            make_vignettes(study)
            suit_defaults(study)
        if prepared.summary.ratings:
            study.tasks.filter(query__is_warm_up=True).update(halt=Task.HaltReason.WARM_UP)
        outdate_results(study)
