"""Take rulings from a file: all of them, or none."""

from collections import Counter
from collections.abc import Mapping

from analysis.models import Ruling
from analysis.models.rulings import MAX_NAME, MAX_REASON
from analysis.rulings.giving import find_answer, store
from analysis.rulings.picking import require_tasks_fixed
from annotation.database.locking import locked
from annotation.errors import CasebenchError
from annotation.models import Study, User
from annotation.reading import RowError, Table, as_text, read_table
from annotation.reading.columns.choosing import found_columns, positions_of
from annotation.reading.tables.sources import Content
from annotation.records.log import log_event
from annotation.text.words import count, printable, quote

COLUMNS = {
    "task_id": ("task_id", "task"),
    "ruling": ("ruling", "answer", "label"),
    "reason": ("reason",),
    "expert": ("expert",),
    # The rulings export has these two.
    "withdrawn_at": ("withdrawn_at",),
    "decision": ("decision",),
}
UNNAMED = "a file"
# Why a row gives no ruling.
EMPTY, WITHDRAWN, DECISION = "without a ruling", "withdrawn", "with an owner’s decision"


def import_rulings(
    *,
    study: Study,
    content: Content,
    filename: str,
    by: User | None,
    columns: Mapping[str, str] | None = None,
) -> dict[str, object]:
    """A ruling replaces the one that an earlier file gave for the same task and expert."""
    require_tasks_fixed(study)
    expected = [name for names in COLUMNS.values() for name in names]
    table = read_table(content, filename, expected=[*expected, *(columns or {})])
    with locked(study.pk) as current:
        try:
            read, aside = _read(current, table, columns or {})
            in_person = _given_in_person(current, read)
        except CasebenchError as error:
            raise CasebenchError(f"Cannot import {printable(filename)}. {error}") from None
        from_files = current.rulings.standing().filter(expert=None, is_decision=False)
        before = {(each.task_id, each.name): each for each in from_files}
        new = {key: each for key, each in read.items() if not _is_same(each, before.get(key))}
        new = {key: each for key, each in new.items() if key not in in_person}
        replaced = [before[key].pk for key in new if key in before]
        unchanged = len(read) - len(new)
        said = [f"Imported {count(len(new), 'ruling')} from {printable(filename)}."]
        said += [f"Replaced {count(len(replaced), 'earlier one')}."] if replaced else []
        said += [f"Found {count(unchanged, 'ruling')} stored already."] if unchanged else []
        said += [f"Left out {count(rows, 'row')} {why}." for why, rows in aside.items()]
        if new:
            store(current, list(new.values()), replacing=replaced)
            log_event(current, "ruling", " ".join(said), by=by)
    return {
        "rulings": len(new),
        "replaced": len(replaced),
        "unchanged": unchanged,
        "left_out": aside.total(),
        "message": " ".join([*said, *table.warnings]),
    }


def _given_in_person(study: Study, read: Mapping[tuple[int, str], Ruling]) -> set[tuple[int, str]]:
    """Find the rows that repeat a ruling from an expert's own account, as an export's do.

    A copy would go on standing after its expert had changed or withdrawn the ruling.
    """
    given = study.rulings.filter(expert__isnull=False, is_decision=False).order_by("pk")
    latest = {(each.task_id, each.author): each for each in given.select_related("expert", "task")}
    for key in sorted(latest.keys() & read.keys()):
        if latest[key].withdrawn_at or latest[key].answer != read[key].answer:
            raise CasebenchError(
                f"The ruling of {quote(key[1])} on task {quote(latest[key].task.key)} is not the "
                "one that stands in their account. Remove that row, or ask them to rule again."
            )
    return latest.keys() & read.keys()


def _is_same(new: Ruling, old: Ruling | None) -> bool:
    return old is not None and (new.answer, new.reason) == (old.answer, old.reason)


def _read(
    study: Study, table: Table, columns: Mapping[str, str]
) -> tuple[dict[tuple[int, str], Ruling], Counter[str]]:
    at = positions_of(table, COLUMNS, columns)
    for role in ("task_id", "ruling"):
        if role not in at:
            raise CasebenchError(f'It needs a column "{role}". {found_columns(table.header)}.')
    tasks = dict(study.tasks.values_list("key", "pk"))
    read: dict[tuple[int, str], Ruling] = {}
    aside: Counter[str] = Counter()
    for where, cells in table.rows:
        try:
            row = {role: as_text(cells[at[role]], role).strip() for role in at}
            if why := _why_left_out(row):
                aside[why] += 1
                continue
            ruling = _ruling(study, tasks, row)
            if not _is_same(ruling, read.setdefault((ruling.task_id, ruling.name), ruling)):
                raise CasebenchError(
                    f"Task {quote(row['task_id'])} has another ruling in an earlier row. If "
                    'they are different people’s, name each in a column "expert".'
                )
        except (CasebenchError, RowError) as error:
            table.report.fault(where, str(error))
    table.report.refuse_if_faulty()
    if not read:
        raise CasebenchError("It holds no ruling.")
    return read, aside


def _why_left_out(row: Mapping[str, str]) -> str:
    if not row["ruling"]:
        return EMPTY
    if row.get("withdrawn_at"):
        return WITHDRAWN
    return DECISION if row.get("decision", "").lower() == "true" else ""


def _ruling(study: Study, tasks: Mapping[str, int], row: Mapping[str, str]) -> Ruling:
    # Our CSV files put an apostrophe before an id that looks like a formula.
    task_id = tasks.get(row["task_id"]) or tasks.get(row["task_id"].removeprefix("'"))
    if task_id is None:
        raise CasebenchError(f"There is no task {quote(row['task_id'])}.")
    for role, most in (("expert", MAX_NAME), ("reason", MAX_REASON)):
        if len(row.get(role, "")) > most:
            raise CasebenchError(f"The {role} has more than {most:,} characters.")
    return Ruling(
        study=study,
        task_id=task_id,
        name=row.get("expert") or UNNAMED,
        answer=find_answer(study, row["ruling"]),
        reason=row.get("reason", ""),
    )
