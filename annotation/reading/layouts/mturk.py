"""Batch results from Amazon Mechanical Turk: a row for each assignment.

`Input.` columns hold what a worker was shown, and `Answer.` columns what they sent.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from annotation.reading.basics.messages import RowError
from annotation.reading.basics.records import Layout, Table, fold_header
from annotation.reading.columns.roles import QUERY_ROLES, ROLE_BY_NAME, short_name
from annotation.reading.layouts import unpacking
from annotation.reading.layouts.unpacking import Row, Unpacked

INPUT = re.compile(r"input\.", re.IGNORECASE)
ANSWER = re.compile(r"answer\.", re.IGNORECASE)
NOT_OWN = re.compile(r"(?:input|answer)\.", re.IGNORECASE)
# In a HIT with several tasks, each column has a task's number, as in "Answer.label2.safe".
NUMBERED = re.compile(
    r"(?P<stem>(?:input|answer)\..*?)[_\-]?(?P<number>\d{1,3})(?P<rest>(?:\.\w+)?)", re.IGNORECASE
)


def read(table: Table) -> Table | None:
    """Give each answer a plain column, and each of a HIT's several tasks a row."""
    if not table.has("WorkerId") or not any(map(ANSWER.match, table.header)):
        return None
    layout = Layout("MTurk batch results", stand_in=unpacking.own_name(table, "HITId"))
    table = unpacking.unpack(table, layout, _with_task_answers)
    table.hold_rows()
    buttons, has_several = _radio_buttons(table), _has_several_tasks(table.header)

    def rows_of(row: Row) -> Unpacked:
        for name, choices in buttons.items():
            ticked = [value for column, value in choices.items() if _is_true(row.pop(column))]
            row[name] = ticked[0] if ticked else ""
        return _tasks_of(row) if has_several else [row]

    table = unpacking.unpack(table, layout, rows_of)
    unpacking.set_aside(table, [name for name in table.header if not NOT_OWN.match(name)])
    unpacking.note_shown(table, "input.")
    unpacking.note_questions(table, filter(ANSWER.match, table.header))
    named = [name for name in layout.questions if _role_of(name.rpartition(".")[2]) == "answer"]
    if len(named) == 1:
        unpacking.offer(table, named[0], "answer")
    unpacking.offer(table, "WorkerId", "worker")
    unpacking.offer(table, "AssignmentStatus", "AssignmentStatus")
    return table


def _with_task_answers(row: Row) -> Unpacked:
    """Unpack the one column in which Crowd HTML forms send all their fields as JSON."""
    column = next((name for name in row if fold_header(name) == "answertaskanswers"), None)
    if column is not None and (sent := row.pop(column)):
        forms = unpacking.parsed(sent, column)
        if isinstance(forms, str):
            raise RowError(f'"{column}" is not JSON. Download the results again.')
        for form in forms if isinstance(forms, list) else [forms]:
            row.update(_flatten("Answer", form))
    return [row]


def _flatten(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(f"{name}.{key}", item)
    elif value is not None:
        yield name, value if isinstance(value, str) else json.dumps(value)


def _is_true(cell: Any) -> bool:
    return str(cell).strip().lower() == "true"


def _radio_buttons(table: Table) -> dict[str, dict[str, str]]:
    """Find true-or-false columns that make up one choice, and the value that each stands for."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    rows = [dict(zip(table.header, cells, strict=True)) for _, cells in table.rows]
    for column in filter(ANSWER.match, table.header):
        values = {str(row[column]).strip().lower() for row in rows} - {""}
        if values and values <= {"true", "false"}:
            name, _, value = column.removesuffix(".on").rpartition(".")
            groups[name if "." in name else "Answer.choice"][column] = value
    buttons = {}
    for name, choices in groups.items():
        most_ticked = max(sum(_is_true(row.get(column)) for column in choices) for row in rows)
        if len(choices) > 1 and most_ticked <= 1:
            buttons[name] = choices
    return buttons


def _has_several_tasks(names: Sequence[str]) -> bool:
    numbered = filter(None, map(NUMBERED.fullmatch, filter(INPUT.match, names)))
    return sum(_role_of(found["stem"]) in QUERY_ROLES for found in numbered) > 1


def _role_of(name: str) -> str | None:
    return ROLE_BY_NAME.get(fold_header(short_name(name)))


def _tasks_of(row: Row) -> Iterator[Row]:
    shared: Row = {}
    numbered: dict[int, Row] = defaultdict(dict)
    for name, cell in row.items():
        if found := NUMBERED.fullmatch(name):
            numbered[int(found["number"])][found["stem"] + found["rest"]] = cell
        else:
            shared[name] = cell
    # The last HIT of a batch often has places to spare.
    for task in numbered.values():
        if any(cell != "" for name, cell in task.items() if INPUT.match(name)):
            yield shared | task
