"""Make a study from an archive, here or in a job: all of it, or nothing."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from django.core.files.uploadedfile import UploadedFile
from django.db import IntegrityError, transaction
from django.db.models import ProtectedError
from django.utils import timezone

from analysis.archives import no_texts
from analysis.archives.consistency import check_consistency
from analysis.archives.container import CheckedZip, DamagedArchiveError
from analysis.archives.contents import RECORDS
from analysis.archives.loading import Loader
from analysis.results.stored import lacks_results, queue_analysis
from annotation import limits
from annotation.errors import CasebenchError, SettingError
from annotation.importing import staging
from annotation.importing.uploads import content_of, store_upload, upload_of
from annotation.jobs.runner import Report, queue_job
from annotation.models import Job, Participation, Place, Rating, Study, User
from annotation.records.log import PUBLISHED_COPY, PUBLISHED_COPY_NOTE, log_event
from annotation.records.places import EXPIRED
from annotation.records.protocols import SETTINGS, stored_values
from annotation.studies.editing import FROM_ARCHIVE, validate_study

JOB_KIND = "restore"


@dataclass(frozen=True)
class RestoredStudy:
    study: Study
    tasks: int
    ratings: int
    warnings: list[str]

    def __str__(self) -> str:
        return f"Restored “{self.study.slug}”: {self.tasks:,} tasks and {self.ratings:,} ratings."

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"study": self.study.slug}


def restore_archive(
    *,
    file: IO[bytes],
    by: User | None,
    slug: str = "",
    report: Report = lambda share, step: None,
) -> RestoredStudy:
    """The new study belongs to `by`. It takes the archived one's name, unless `slug` gives one."""
    report(0, "Checking the archive")
    loader = Loader(CheckedZip(file))
    study = _read_study(loader, slug)
    # A draft had no workers, so nothing is missing about those who join it later.
    is_published = not loader.archive.is_private and study.state != Study.State.DRAFT
    warnings = [] if loader.archive.has_texts else [no_texts.NOTE]
    if study.state in (Study.State.OPEN, Study.State.PAUSED):
        # Without recruiters' ids, nothing could keep a worker from taking part again.
        study.state, study.pause_reason = Study.State.CLOSED, ""
        warnings.append(
            "It was archived before it was closed, and is restored as closed. "
            "To collect more ratings, clone it."
        )
    with _hidden_until_whole(study, loader, by):
        loader.ids[Study] = [study.pk]
        for done, records in enumerate(RECORDS[1:], start=1):
            report(done / len(RECORDS), "Restoring the records")
            loader.store(records)
        if is_published:
            _end_unfinished_batches(study)
        check_consistency(study)
        description = " ".join(["Restored the study from an archive.", *warnings])
        log_event(study, FROM_ARCHIVE, description, by=by)
        if is_published:
            log_event(study, PUBLISHED_COPY, PUBLISHED_COPY_NOTE, by=by)
            warnings.append(PUBLISHED_COPY_NOTE)
    ratings = Rating.objects.filter(place__task__study=study).count()
    return RestoredStudy(study, study.tasks.count(), ratings, warnings)


def _read_study(loader: Loader, slug: str) -> Study:
    values = next(loader.read(RECORDS[0]), None)
    if not values:
        raise DamagedArchiveError("it holds no study")
    defaults = stored_values(Study, SETTINGS, {}) | {"created_at": timezone.now()}
    study = Study(**defaults | values)
    study.slug = slug or study.slug
    _require_free_slug(study.slug)
    validate_study(study)
    return study


def _require_free_slug(slug: str) -> None:
    if Study.objects.filter(slug=slug).exists():
        raise _slug_taken(slug)


def _slug_taken(slug: str) -> SettingError:
    return SettingError(
        "slug", f"There is a study called “{slug}” already. Restore it under another short name."
    )


@contextmanager
def _hidden_until_whole(study: Study, loader: Loader, by: User | None) -> Iterator[None]:
    """Store the study hidden, and either reveal it or remove every trace of it afterwards."""
    shown = {name: getattr(study, name) for name in ("slug", "origin", "state", "created_at")}
    staging.create_hidden_study(study)
    try:
        yield
        try:
            with transaction.atomic():
                staging.claim(study)
                Study._base_manager.filter(pk=study.pk).update(**shown)
                study.owners.set([by] if by else [])
        except IntegrityError:
            raise _slug_taken(shown["slug"]) from None
    except BaseException:
        # Plans outlive their study.
        study.plans.all().delete()
        staging.discard(study)
        for account in loader.new_accounts:
            # Another restore may have come to use it meanwhile.
            with suppress(ProtectedError):
                account.delete()
        raise
    study.refresh_from_db()


def _end_unfinished_batches(study: Study) -> None:
    """Expire them now, since an archive for publishing lacks their deadlines.

    No surplus rating takes over a freed place, so the findings stay as they were.
    """
    rating = study.participations.filter(state=Participation.State.RATING)
    rating.update(state=Participation.State.EXPIRED)
    reserved = Place.objects.filter(task__study=study, state=Place.State.RESERVED)
    reserved.update(state=Place.State.RELEASED, reason=EXPIRED)


def queue_restore(*, file: UploadedFile, by: User, slug: str = "") -> Job:
    limits.UPLOAD.check(file.size or 0)
    _require_free_slug(slug)
    with transaction.atomic():
        # The file has no study yet. A hidden one holds it, and is swept up if the job never ends.
        upload = store_upload(
            study=staging.create_hidden_study(),
            chunks=file.chunks(),
            filename=file.name or "",
            by=by,
        )
        return queue_job(kind=JOB_KIND, study=None, by=by, upload=upload.pk, slug=slug)


def latest_restore(user: User) -> Job | None:
    return Job.objects.filter(kind=JOB_KIND, created_by=user).first()


def run_restore(job: Job, report: Report) -> dict[str, Any]:
    upload = upload_of(job)
    file, slug = io.BytesIO(content_of(upload)), job.parameters["slug"]
    try:
        restored = restore_archive(file=file, by=job.created_by, slug=slug, report=report)
    except CasebenchError:
        staging.discard(upload.study)
        raise
    if lacks_results(restored.study):
        queue_analysis(study=restored.study, by=job.created_by)
    staging.discard(upload.study)
    return restored.as_json()
