"""Take an uploaded file through its life in the database: kept, previewed, imported, deleted."""

import io
import zlib
from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from annotation import limits
from annotation.errors import CasebenchError
from annotation.importing.images import add_images, require_changeable
from annotation.importing.imports import import_file
from annotation.importing.previewing import preview_of
from annotation.jobs.runner import PENDING, Report, queue_job
from annotation.models import Job, Study, User
from annotation.models.uploads import Upload
from annotation.reading.tables.formats import PACKED_EXTENSIONS
from annotation.reading.tables.sources import GZIP, Content, unpacking
from annotation.text.words import printable

TABLE = Upload._meta.db_table
KEPT_FOR = timedelta(days=1)
# A file up to this size is read within the request. One that is packed holds far more.
SMALL_FILE_BYTES = 2_500_000
SMALL_WORKBOOK_BYTES = 100_000
# These have zlib write gzip's header, and read either that or its own.
AS_GZIP, AS_EITHER = 31, 47


def store_upload(
    *, study: Study, chunks: Iterable[bytes], filename: str, by: User | None, **options: Any
) -> Upload:
    packer, packed, size = zlib.compressobj(level=1, wbits=AS_GZIP), io.BytesIO(), 0
    for chunk in chunks:
        packed.write(packer.compress(chunk))
        limits.UPLOAD.check(packed.tell())
        size += len(chunk)
    packed.write(packer.flush())
    with transaction.atomic():
        upload = Upload.objects.create(
            study=study,
            filename=printable(filename)[-255:],
            compressed=b"" if _is_postgresql() else packed.getvalue(),
            size=size,
            options=options,
            created_by=by,
        )
        if _is_postgresql():
            change = f"UPDATE {TABLE} SET compressed = %b WHERE id = %s RETURNING id"
            _in_binary(change, packed.getvalue(), upload.pk)
    # As on an upload that is fetched, the field is deferred, so that saving leaves the file alone.
    del upload.compressed
    return upload


def _is_postgresql() -> bool:
    return connection.vendor == "postgresql"


def _in_binary(sql: Any, *values: object) -> Any:
    """Return the first value. Django sends bytes as text, in nine times their size of memory."""
    from psycopg import Cursor

    connection.ensure_connection()
    with connection.wrap_database_errors, Cursor(connection.connection) as cursor:
        row = cursor.execute(sql, values, binary=True).fetchone()
    return row[0] if row else None


def _packed(upload: Upload) -> bytes:
    if _is_postgresql():
        packed = _in_binary(f"SELECT compressed FROM {TABLE} WHERE id = %s", upload.pk)
    else:
        packed = Upload.objects.filter(pk=upload.pk).values_list("compressed", flat=True).first()
    if not packed:
        raise CasebenchError(f"{upload} is no longer kept. Upload it again.")
    return bytes(packed)


def content_of(upload: Upload) -> bytes:
    return zlib.decompress(_packed(upload), AS_EITHER, bufsize=upload.size + 1)


def stream_of(upload: Upload) -> Content:
    """Have the reader unpack the file as it goes, so that all of it is never in memory."""
    packed = _packed(upload)
    if not packed.startswith(GZIP):
        return content_of(upload)
    return partial(unpacking, partial(io.BytesIO, packed))


def is_small(upload: Upload) -> bool:
    is_packed = upload.filename.lower().endswith(PACKED_EXTENSIONS)
    return upload.size <= (SMALL_WORKBOOK_BYTES if is_packed else SMALL_FILE_BYTES)


@transaction.atomic
def queue_upload_job(upload: Upload, *, kind: str, by: User | None) -> Job:
    job = upload.job = queue_job(kind=kind, study=upload.study, by=by, upload=upload.pk)
    upload.save(update_fields=["job"])
    return job


def upload_of(job: Job) -> Upload:
    if upload := Upload.objects.filter(pk=job.parameters["upload"]).first():
        return upload
    raise CasebenchError("The file is no longer kept. Upload it again.")


def start_preview(*, upload: Upload, options: dict[str, Any], by: User | None) -> None:
    """Preview a small file now, and a large one in a job."""
    upload.options, upload.preview, upload.job = options, None, None
    upload.save(update_fields=["options", "preview", "job"])
    if is_small(upload):
        _store_preview(upload)
    else:
        queue_upload_job(upload, kind="preview", by=by)


def run_preview(job: Job, report: Report) -> None:
    report(0.1, "Reading the file")
    _store_preview(upload_of(job))


def _store_preview(upload: Upload) -> None:
    try:
        preview = preview_of(stream_of(upload), upload.filename, upload.study, upload.options)
    except CasebenchError as error:
        preview = {"errors": [str(error)]}
    # If the options have changed meanwhile, this preview is of another import, and is dropped.
    Upload.objects.filter(pk=upload.pk, options=upload.options).update(preview=preview)


def start_import(*, upload: Upload, options: dict[str, Any], by: User | None) -> None:
    """Import a small file now, and a large one in a job."""
    upload.options = options
    upload.save(update_fields=["options"])
    if is_small(upload):
        _import(upload, by=by)
    else:
        queue_upload_job(upload, kind="import", by=by)


def run_import(job: Job, report: Report) -> dict[str, Any]:
    upload = upload_of(job)
    # There is a summary already if the job's first runner died between the import and its report.
    return upload.summary or _import(upload, by=job.created_by, report=report)


def _import(upload: Upload, **options: Any) -> dict[str, Any]:
    summary = import_file(
        content=stream_of(upload),
        filename=upload.filename,
        slug=upload.study.slug,
        as_previewed=upload.preview is not None,
        **upload.options,
        **options,
    )
    upload.summary = summary.as_json()
    Upload.objects.filter(pk=upload.pk).update(compressed=b"", preview=None, summary=upload.summary)
    return summary.as_json()


def start_images(
    *, study: Study, chunks: Iterable[bytes], filename: str, by: User | None, **options: str
) -> Job:
    """Queue a job that stores an image or a zip of them. `options` are as for `add_images`."""
    require_changeable(study)
    # The upload's own name is shortened and escaped, and `path` must match a task's image.
    upload = store_upload(
        study=study, chunks=chunks, filename=filename, by=by, path=filename, **options
    )
    return queue_upload_job(upload, kind="images", by=by)


def run_images(job: Job, report: Report) -> dict[str, Any]:
    upload = upload_of(job)
    options = dict(upload.options)
    files = [(options.pop("path"), content_of(upload))]
    # The originals still have their metadata, so they are not kept, unless for another attempt.
    try:
        done = add_images(
            study=upload.study, files=files, by=job.created_by, report=report, **options
        )
    except CasebenchError:
        upload.delete()
        raise
    upload.delete()
    return done


def delete_old_uploads() -> None:
    old = Upload.objects.filter(created_at__lt=timezone.now() - KEPT_FOR)
    old.exclude(job__state__in=PENDING).delete()


def forget_uploads(study: Study) -> None:
    """Remove the files, and the faults and warnings that quote them, since all may name workers."""
    study.uploads.all().delete()
    study.jobs.filter(kind__in=["import", "preview"]).update(error="", result=None)
