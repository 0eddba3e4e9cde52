"""Transactions and locks. Take the study's lock before a participation's."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, QuerySet

from annotation.database import light_rows
from annotation.database.prepared import prepared, prepared_update
from annotation.models import Participation, Study


@prepared
def _lock_study(pk: int) -> QuerySet[Study]:
    # `no_key` lets rows that merely point at the study be inserted meanwhile.
    return Study.objects.select_for_update(no_key=True).filter(pk=pk).order_by()


@prepared
def _lock_participation(pk: int) -> QuerySet[Participation]:
    return Participation.objects.select_for_update(no_key=True).filter(pk=pk)


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that, on SQLite, starts the moment the writer before it has committed.

    SQLite's own waiters sleep and try again, so under load it idles while some of them starve.
    The lock on the data folder is only a queue: SQLite's still keeps writers apart.
    """
    with ExitStack() as stack:
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            folder = os.open(settings.DATA_DIR, os.O_RDONLY)
            stack.callback(os.close, folder)
            # Some network file systems cannot lock a folder.
            with suppress(OSError):
                fcntl.flock(folder, fcntl.LOCK_EX)
        with transaction.atomic():
            yield


@contextmanager
def locked(study_id: int, *, light: bool = False) -> Iterator[Study]:
    """Open a transaction under the study's lock and yield the study as it now is.

    Whatever was read before, the clock included, may be out of date: read it again inside.
    Workers' requests ask for a `light` study, as in light_rows.py.
    """
    with writing():
        if not (found := (light_rows.lock_study if light else _lock_study)(study_id)):
            raise Study.DoesNotExist
        yield found[0]


def lock_participation(participation: Participation) -> None:
    """Lock its row until the transaction ends, and bring the object up to date.

    A worker's own requests take turns on this lock. Take the study's first, if both are needed.
    """
    if not (found := _lock_participation(participation.pk)):
        raise Participation.DoesNotExist
    known = vars(participation)
    for name, value in vars(found[0]).items():
        if name != "_state" and (name not in known or known[name] != value):
            setattr(participation, name, value)


def outdate_results(study: Study) -> None:
    """Mark every stored result of this study as out of date."""
    _raise_version(study.pk)


@prepared_update(data_version=F("data_version") + 1)
def _raise_version(pk: int) -> QuerySet[Study]:
    return Study.objects.filter(pk=pk)
