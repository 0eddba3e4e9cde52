"""Statements that workers' requests repeat, compiled once instead of on every request.

Building and compiling a queryset takes the ORM several times as long as the database takes to
answer it. Use these on the path from the link to the last rating, and the plain ORM elsewhere.

This is the only file that uses private parts of Django's ORM. tests/annotation/test_prepared.py
compares it with the ORM, and pyproject.toml caps Django.
"""

import inspect
import json
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from functools import cache, lru_cache, wraps
from types import NoneType
from typing import Any, TypeVar, TypeVarTuple

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Expression, JSONField, Model, QuerySet
from django.db.models import query as orm
from django.db.models.base import ModelState
from django.db.models.sql import UpdateQuery

from annotation.database import bulk
from annotation.database.statements import execute

Arguments = TypeVarTuple("Arguments")
Row = TypeVar("Row")

# Every database's driver takes these as they are.
PLAIN = (str, int, float, NoneType)
_decode = json.JSONDecoder().raw_decode


class _Placeholder(Expression):
    """Stands for an argument while a queryset is compiled."""

    def __init__(self, index: int) -> None:
        super().__init__()
        self.index = index

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [self]


def prepared(
    build: Callable[[*Arguments], QuerySet[Any, Row]], *, shared: Collection[str] = ()
) -> Callable[[*Arguments], list[Row]]:
    """Turn a function that builds a queryset into one that returns its rows.

    `build` runs once, on placeholders: it may only hand its arguments (numbers, text or times)
    to filters. Rows are objects, with any `select_related`, or those of `values_list`.

    The JSON fields named in `shared` are decoded once for each distinct text. Their values are
    then the same objects in many rows and threads, and so must never be changed in place.
    """

    @cache
    def compiled() -> tuple[str, Sequence[Any], Callable[[list[Any]], list[Row]]]:
        queryset = _build_with_placeholders(build)
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, template = compiler.as_sql()
        return sql, template, _reader(queryset, compiler, shared)

    @wraps(build)
    def run(*arguments: *Arguments) -> list[Row]:
        sql, template, read = compiled()
        return read(execute(sql, _parameters(template, arguments), fetch=True))

    return run


def prepared_update(
    **changes: object,
) -> Callable[[Callable[[*Arguments], QuerySet[Any]]], Callable[[*Arguments], int]]:
    """Like `prepared`, for `queryset.update(**changes)`. The function returns how many rows."""

    def decorate(build: Callable[[*Arguments], QuerySet[Any]]) -> Callable[[*Arguments], int]:
        @cache
        def compiled() -> tuple[str, Sequence[Any]]:
            query = _build_with_placeholders(build).query.chain(UpdateQuery)
            query.add_update_values(changes)
            sql, template = query.get_compiler(DEFAULT_DB_ALIAS).as_sql()
            return sql, template

        @wraps(build)
        def run(*arguments: *Arguments) -> int:
            sql, template = compiled()
            return int(execute(sql, _parameters(template, arguments)))

        return run

    return decorate


def _build_with_placeholders(build: Callable[..., QuerySet[Any, Any]]) -> Any:
    return build(*map(_Placeholder, range(len(inspect.signature(build).parameters))))


def _parameters(template: Sequence[Any], arguments: Sequence[object]) -> list[Any]:
    return [
        _adapt(arguments[each.index]) if isinstance(each, _Placeholder) else each
        for each in template
    ]


def _adapt(value: object) -> object:
    return connection.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value


def _reader(
    queryset: Any, compiler: Any, shared: Collection[str]
) -> Callable[[list[Any]], list[Any]]:
    """Turn the database's rows into what the queryset would yield, as its own iterator does."""
    columns = [column for column, _, _ in compiler.select]
    converters, decoders = compiler.get_converters(columns), []
    for index, column in enumerate(columns):
        if isinstance(field := getattr(column, "target", None), JSONField):
            del converters[index]
            decoders.append((index, _decode_once if field.name in shared else _decode))

    def decoded(row: Sequence[Any]) -> list[Any]:
        row = list(row)
        for index, decode in decoders:
            if row[index] is not None:
                row[index] = decode(row[index])[0]
        return row

    def convert(rows: Iterable[Any]) -> Iterable[Any]:
        rows = compiler.apply_converters(rows, converters) if converters else rows
        return map(decoded, rows) if decoders else rows

    if queryset._iterable_class is orm.FlatValuesListIterable:
        return lambda rows: [row[0] for row in convert(rows)]
    if queryset._iterable_class is orm.ValuesListIterable:
        return lambda rows: list(map(tuple, convert(rows)))

    instance = _maker(compiler.klass_info, columns)
    return lambda rows: list(map(instance, convert(rows)))


_decode_once = lru_cache(maxsize=128)(_decode)


def _maker(info: dict[str, Any], columns: list[Any]) -> Callable[[Sequence[Any]], Model | None]:
    """Like `Model.from_db`, with the related objects. `__init__` would set each field by itself."""
    model, indexes = info["model"], info["select_fields"]
    names = [columns[index].target.attname for index in indexes]
    own = slice(indexes[0], indexes[-1] + 1)
    pk = indexes[names.index(model._meta.pk.attname)]
    related = [(_maker(each, columns), each) for each in info.get("related_klass_infos", [])]

    def instance(row: Sequence[Any]) -> Model | None:
        if row[pk] is None:
            return None
        made: Model = model.__new__(model)
        made._state = state = ModelState()
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        vars(made).update(zip(names, row[own], strict=True))
        for make, link in related:
            other = make(row)
            link["local_setter"](made, other)
            if other is not None:
                link["remote_setter"](other, made)
        return made

    return instance


def save_fields(row: Model, *names: str) -> None:
    """`row.save(update_fields=names)`, without signals."""
    sql, fields = _update(type(row), names)
    execute(sql, [*_values([row], fields), row.pk])


def insert(*rows: Model) -> None:
    """`bulk_create` in this order, for a few rows of one model whose ids nobody needs."""
    if not rows:
        return
    model = type(rows[0])
    fields = bulk.fields_without_id(model)
    execute(bulk.insert_statement(model, fields, len(rows)), _values(rows, fields))


def insert_like(row: Model, names: Sequence[str], values: Sequence[Sequence[str | int]]) -> None:
    """Insert a copy of this row for each of `values`, which are those of the named fields."""
    if not values:
        return
    model = type(row)
    given: list[Any] = [model._meta.get_field(name) for name in names]
    others = [field for field in bulk.fields_without_id(model) if field not in given]
    same = _values([row], others)
    sql = bulk.insert_statement(model, (*given, *others), len(values))
    execute(sql, [value for each in values for value in (*each, *same)])


def create(row: Model) -> None:
    """`row.save()` for a new row, without signals."""
    model = type(row)
    fields = bulk.fields_without_id(model)
    for field in fields:
        field.pre_save(row, True)
    sql = f"{bulk.insert_statement(model, fields, 1)} RETURNING id"
    [(row.pk,)] = execute(sql, _values([row], fields), fetch=True)
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def _values(rows: Sequence[Model], fields: Sequence[Any]) -> list[Any]:
    return [_for_saving(field, getattr(row, field.attname)) for row in rows for field in fields]


def _for_saving(field: Any, value: object) -> object:
    if isinstance(value, PLAIN) and not isinstance(field, JSONField):
        return value
    return field.get_db_prep_save(value, connections[DEFAULT_DB_ALIAS])


@cache
def _update(model: type[Model], names: tuple[str, ...]) -> tuple[str, list[Any]]:
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    return f'UPDATE "{model._meta.db_table}" SET {changes} WHERE "id" = %s', fields
