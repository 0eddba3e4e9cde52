"""What the modules of tools' layouts share."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from annotation.reading.basics.account import BOOKKEEPING, IDENTIFYING
from annotation.reading.basics.messages import RowError, RowTally
from annotation.reading.basics.records import Layout, Table, distinct_names, fold_header
from annotation.reading.basics.values import parse_whole_json
from annotation.reading.columns.roles import RATING_ROLES, ROLE_BY_NAME
from annotation.reading.tables.objects import table_of_objects
from annotation.text.words import quote

Row = dict[str, Any]
# In place of a row, a layout can give the reason for which it is set aside.
Unpacked = Iterable[Row | str]


def unpack(table: Table, layout: Layout, rows_of: Callable[[Row], Unpacked]) -> Table:
    """Replace each row by those that `rows_of` makes of it."""
    names, report = distinct_names(table.header), table.report
    parts: dict[str, RowTally] = defaultdict(RowTally)

    def objects() -> Iterator[tuple[str, Row]]:
        for where, cells in table.rows:
            row = {name: cell for name, cell in zip(names, cells, strict=True) if name}
            try:
                made = list(rows_of(row))
            except RowError as error:
                report.fault(where, error)
                continue
            except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
                report.fault(where, f"this is not as in {layout.name}. Export the file again.")
                continue
            rows = [each for each in made if isinstance(each, dict)]
            reasons = [each for each in made if isinstance(each, str)]
            if not any(cell not in ("", None) for each in rows for cell in each.values()):
                report.rows.set_aside(where, reasons[0] if reasons else "empty")
                continue
            for reason in reasons:
                parts[reason].add(where)
            yield from ((where, each) for each in rows)

    unpacked = table_of_objects(objects(), report)
    for reason, tally in parts.items():
        report.warn_of_ratings(f"Set aside {tally.describe('answer')}: {reason}.")
    return replace(unpacked, sheets=table.sheets, layout=layout)


def parsed(cell: Any, column: str) -> Any:
    """Return a list or an object, which a CSV file holds as JSON. Any other cell stays as it is."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    try:
        return parse_whole_json(cell.strip())
    except json.JSONDecodeError:
        raise RowError(f"{quote(column)} is not whole JSON. Export the file as JSON.") from None


def one_or_all(values: Any) -> Any:
    """Tools list a single choice too, and give an empty list for none."""
    if isinstance(values, list) and len(values) < 2:
        return values[0] if values else ""
    return values


def is_true(cell: Any) -> bool:
    return str(cell).strip().lower() in ("true", "1", "1.0")


def offer(table: Table, name: str, plain: str) -> None:
    """Have a column go by a plain name, unless another has that name or its role already."""
    wanted = fold_header(plain)
    taken = {ROLE_BY_NAME.get(each, each) for each in map(fold_header, table.plain_header)}
    if ROLE_BY_NAME.get(wanted, wanted) not in taken and (found := own_name(table, name)):
        table.layout.plain[found] = plain
        table.layout.aside.pop(found, None)


def own_name(table: Table, name: str) -> str:
    """Return the file's spelling of a column's name, or "" if it has no such column."""
    return next((each for each in table.header if fold_header(each) == fold_header(name)), "")


def set_aside(table: Table, names: Iterable[str], reason: str = BOOKKEEPING) -> None:
    wanted = set(map(fold_header, names))
    table.layout.aside |= {each: reason for each in table.header if fold_header(each) in wanted}


def note_shown(table: Table, prefix: str) -> None:
    """Note the columns that hold what workers saw, whose own names follow a prefix."""
    for name in table.header:
        if name.lower().startswith(prefix):
            plain = name[len(prefix) :]
            # A "label" there is what the researcher expected, and an "image" is an address.
            misleads = ROLE_BY_NAME.get(fold_header(plain)) in (*RATING_ROLES, "image")
            table.layout.plain[name] = "" if misleads else plain
            table.layout.shown += [] if misleads else [name]


def note_questions(table: Table, names: Iterable[str]) -> None:
    """Note the columns of answers. One that is called "topic" is then not taken for a category."""
    table.layout.questions = [found for name in names if (found := own_name(table, name))]
    # A "label" that the tool did not ask for came in with the data, and is nobody's answer.
    unasked = [name for name in table.header if ROLE_BY_NAME.get(fold_header(name)) == "answer"]
    if table.layout.questions:
        table.layout.plain |= dict.fromkeys([*table.layout.questions, *unasked], "")


def offer_worker(table: Table, name: str) -> None:
    """Offer a tool's column of accounts as the workers, with codes if they are e-mail addresses."""
    own = own_name(table, name)
    at = table.header.index(own) if own else None
    if at is None or not any("@" in str(cells[at]) for cells in table.first_rows()):
        offer(table, name, "worker")
        return
    table.rows = ((where, [*cells, _code(cells[at])]) for where, cells in table.rows)
    table.header = [*table.header, f"{own} (coded)"]
    set_aside(table, [own], IDENTIFYING)
    offer(table, table.header[-1], "worker")


def _code(address: Any) -> str:
    return f"a-{hashlib.sha256(str(address).encode()).hexdigest()[:10]}" if address else ""
