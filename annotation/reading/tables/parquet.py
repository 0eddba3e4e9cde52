"""Read a Parquet file as a table. Only a process that does so loads this, and pyarrow with it."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics.memory import VALUE_BYTES, Held
from annotation.reading.basics.messages import FileReport
from annotation.reading.basics.records import Table
from annotation.reading.tables.objects import table_of_objects
from annotation.text.words import quote

ROWS_AT_ONCE = 500
# A batch is held by pyarrow, and then as Python's values and perhaps as JSON.
COPIES = 3


def read_parquet(content: bytes, report: FileReport) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        # The file's own index states its size, so one that is too large is refused unread.
        report.check_size(rows=file.metadata.num_rows, columns=file.metadata.num_columns)
        _check_unpacked_size(content, file.metadata)
        for name, times in Counter(file.schema_arrow.names).items():
            if times > 1:
                raise CasebenchError(f"Two columns are named {quote(name)}. Rename one.")
        return table_of_objects(_objects(file), report)
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise CasebenchError("It is damaged, or not a Parquet file. Export it again.") from None


def _check_unpacked_size(content: bytes, stated: Any) -> None:
    """A value that is repeated is stored once, so a few bytes can stand for gigabytes."""
    groups = [stated.row_group(at) for at in range(stated.num_row_groups)]
    limits.UNPACKED.check(sum(group.total_byte_size for group in groups))
    columns = [stated.schema.column(at) for at in range(stated.num_columns)]
    listed = [at for at, column in enumerate(columns) if column.max_repetition_level]
    items = sum(group.column(at).num_values for group in groups for at in listed)
    Held().add_bytes(items * VALUE_BYTES)
    size = stated.num_rows * sum(column.length for column in columns)
    texts = [
        column.path
        for at, column in enumerate(columns)
        if column.physical_type == "BYTE_ARRAY"
        # pyarrow cannot read these encodings as a dictionary.
        and not any("DELTA" in name for group in groups for name in group.column(at).encodings)
    ]
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts)
    for at in range(len(groups)):
        for batch in file.iter_batches(row_groups=[at], columns=texts, use_threads=False):
            size += sum(map(_bytes_of_text, batch.columns))
            limits.UNPACKED.check(size)
    limits.UNPACKED.check(size)


def _bytes_of_text(column: Any) -> int:
    if pa.types.is_dictionary(column.type):
        return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
    if pa.types.is_struct(column.type):
        return sum(map(_bytes_of_text, column.flatten()))
    return _bytes_of_text(column.values) if pa.types.is_nested(column.type) else column.nbytes


def _objects(file: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    number = 0
    for batch in file.iter_batches(ROWS_AT_ONCE, use_threads=False):
        Held().add_bytes(batch.nbytes * COPIES)
        for cells in zip(*map(_values, batch.columns), strict=True):
            number += 1
            yield f"row {number}", dict(zip(batch.schema.names, cells, strict=True))


def _values(column: Any) -> list[Any]:
    """Return a column as values that JSON could hold."""
    kind = column.type
    if pa.types.is_float32(kind):
        # Otherwise 0.1 would become 0.10000000149.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_temporal(kind) or pa.types.is_decimal(kind):
        column = column.cast(pa.string())
    values: list[Any] = column.to_pylist()
    if {type(value) for value in values} <= {str, int, float, bool, type(None)}:
        return values
    return list(json.loads(json.dumps(values, default=_as_text)))


def _as_text(value: Any) -> str | None:
    if not isinstance(value, bytes):
        return str(value)
    # Old writers store text as bytes. Other bytes, such as an embedded image, are no cell.
    try:
        return None if b"\0" in value else value.decode()
    except UnicodeError:
        return None
