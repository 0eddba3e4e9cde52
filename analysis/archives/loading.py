"""Turn an archive's records back into rows, trusting nothing about them."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

from django.contrib.auth.hashers import make_password
from django.db import DataError, IntegrityError, connection, models
from django.utils import timezone

from analysis.archives.container import CheckedZip, DamagedArchiveError, NewerArchiveError
from analysis.archives.contents import STAND_IN_SUFFIX, Records
from analysis.archives.images import image_content
from analysis.archives.shapes import stored_type
from annotation.database import bulk
from annotation.models import Image, User
from annotation.reading.basics.shapes import has_type
from annotation.records.protocols import stored_values
from annotation.studies.plain_data import why_unstorable

# Transactions are small, since SQLite has one writer and other studies' workers queue behind it.
ROWS_PER_TRANSACTION = 2000
IMAGES_PER_TRANSACTION = 10
# Long texts end a transaction sooner, so that they are never all in memory.
BYTES_PER_TRANSACTION = 16 * 2**20
# Usernames have up to 150 characters.
MAX_NAME = 150 - len(STAND_IN_SUFFIX)

# A reader checks one value of a record and converts it, or raises ValueError.
Reader = Callable[[Any], Any]
JSON_TYPES: dict[type, tuple[type, ...]] = {
    models.BooleanField: (bool,),
    models.IntegerField: (int,),
    models.FloatField: (float, int),
    models.CharField: (str,),
    models.TextField: (str,),
}


class Loader:
    """Stores records. A row can point only at rows of the same archive, by their numbers there."""

    def __init__(self, archive: CheckedZip) -> None:
        self.archive = archive
        # For each model, the ids that its rows were given, in the file's order.
        self.ids: dict[Any, list[int]] = {}
        self.stand_ins: dict[str, int] = {}
        self.new_accounts: list[User] = []
        self.bytes_read = 0

    def store(self, records: Records) -> None:
        """Insert the rows in the file's order, so that their ids follow it."""
        ids = self.ids.setdefault(records.model, [])
        fields = [field for field in records.model._meta.concrete_fields if not field.primary_key]
        read, size = self.read(records), ROWS_PER_TRANSACTION
        if records.model is Image:
            read = (row | {"content": image_content(self.archive, row)} for row in read)
            size = IMAGES_PER_TRANSACTION
        for chunk in self._in_chunks(read, size):
            rows = list(zip(*(_column(field, chunk) for field in fields), strict=True))
            try:
                with bulk.short_transaction():
                    ids += bulk.insert(records.model, [field.name for field in fields], rows)
            except (IntegrityError, DataError, OverflowError):
                raise DamagedArchiveError(f"{records.path} breaks a rule of the database") from None

    def _in_chunks(
        self, rows: Iterator[dict[str, Any]], size: int
    ) -> Iterator[list[dict[str, Any]]]:
        chunk, start = [], self.bytes_read
        for row in rows:
            chunk.append(row)
            if len(chunk) == size or self.bytes_read - start >= BYTES_PER_TRANSACTION:
                yield chunk
                chunk, start = [], self.bytes_read
        if chunk:
            yield chunk

    def read(self, records: Records) -> Iterator[dict[str, Any]]:
        """Yield each row's values. An archive has no file for records that its study lacked."""
        if records.name not in self.archive.records:
            return
        readers = {field.name: (field, self._reader(field)) for field in records.fields}
        for number, line in enumerate(self.archive.lines(records.path), start=1):
            self.bytes_read += len(line)
            name = "id"
            try:
                given = json.loads(line.decode())
                _require(isinstance(given, dict) and given.pop("id", None) == number)
                values = {}
                for name, value in given.items():
                    if name not in readers:
                        raise NewerArchiveError(f"{records.name}.{name}")
                    field, read = readers[name]
                    _require(value is not None or field.null)
                    values[name] = None if value is None else read(value)
            except (ValueError, TypeError, OverflowError, RecursionError):
                raise DamagedArchiveError(
                    f"line {number} of {records.path} has a bad “{name}”"
                ) from None
            yield values

    def _reader(self, field: "models.Field[Any, Any]") -> Reader:
        if field.related_model is User:
            return self._stand_in
        if field.related_model:
            return partial(_read_foreign_key, self.ids[field.related_model])
        if field.name == "replaced_at":
            return _read_replaced_at
        if isinstance(field, models.DateTimeField):
            return _read_time if self.archive.format == 1 else _read_day_or_time
        return _plain_reader(field)

    def _stand_in(self, name: object) -> int:
        """Return the id of an account that bears this name in logs and can never log in."""
        if not isinstance(name, str) or why_unstorable(name):
            raise ValueError
        if name not in self.stand_ins:
            user, is_new = User.objects.get_or_create(
                username=name[:MAX_NAME] + STAND_IN_SUFFIX,
                defaults={"is_active": False, "password": make_password(None)},
            )
            self.stand_ins[name] = user.pk
            if is_new:
                self.new_accounts.append(user)
        return self.stand_ins[name]


def _read_foreign_key(ids: list[int], number: Any) -> int:
    _require(type(number) is int and 1 <= number <= len(ids))
    return int(ids[number - 1])


def _read_time(text: Any) -> datetime:
    time = datetime.fromisoformat(text)
    _require(time.tzinfo is not None and 1970 <= time.year < 9999)
    return time


def _read_day_or_time(text: Any) -> datetime:
    return _read_time(text if "T" in text else f"{text}T00:00+00:00")


def _read_replaced_at(value: Any) -> datetime:
    """An archive for publishing says only that an answer was changed. No page shows the time."""
    return timezone.now() if value is True else _read_time(value)


def _plain_reader(field: "models.Field[Any, Any]") -> Reader:
    types = next((types for base, types in JSON_TYPES.items() if isinstance(field, base)), None)
    choices = {"", *(value for value, _ in field.flatchoices)} if field.choices else None
    kind = stored_type(field) if isinstance(field, models.JSONField) else None

    def read(value: Any) -> Any:
        _require(kind is None or has_type(value, kind))
        _require((types is None or type(value) in types) and not why_unstorable(value))
        _require(choices is None or value in choices)
        # SQLite would take a text that is too long, and PostgreSQL would not.
        _require(field.max_length is None or len(value) <= field.max_length)
        if field.name.endswith("_json"):
            _require(not why_unstorable(json.loads(value)))
        return value

    return read


def _column(field: "models.Field[Any, Any]", rows: list[dict[str, Any]]) -> list[Any]:
    """Return a field's value in each row, or its default where the archive lacks it."""
    name = field.name
    if getattr(field, "auto_now_add", False) or getattr(field, "auto_now", False):
        now = timezone.now()
        values = [row.get(name, now) for row in rows]
    else:
        values = [
            row[name] if name in row else stored_values(field.model, [name], row)[name]
            for row in rows
        ]
    if isinstance(field, models.DateTimeField):
        return list(map(connection.ops.adapt_datetimefield_value, values))
    return values


def _require(holds: object) -> None:
    if not holds:
        raise ValueError
