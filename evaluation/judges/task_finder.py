"""Find the task that each row of a file of judges' outputs is about."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from annotation.errors import CasebenchError
from annotation.models import Task
from annotation.reading import RowError, Table, as_text, as_truth
from annotation.reading.basics.naming import fold_name
from annotation.reading.basics.values import as_context
from annotation.reading.layouts.casebench import INTENT, SAFE_CONTEXT, UNSAFE_CONTEXT
from annotation.text.words import quote, quote_all

KEY_COLUMNS = {
    "task_id": ["task_id", "task", "custom_id"],
    "query_id": ["query_id"],
    "query": ["query", "prompt", "question"],
    "condition": ["condition"],
    "intent": [INTENT],
    "context": ["context"],
    "row": ["row"],
    "explanation": ["explanation", "reasoning"],
}


class TaskFinder:
    """Find a row's task by its id, else by its query, condition and response, else by number."""

    def __init__(self, table: Table, positions: Mapping[str, int], tasks: list[Task]) -> None:
        self.positions = {role: positions.get(role) for role in KEY_COLUMNS}
        self.response_at = table.position_of("response")
        self.index: dict[tuple[str, str], list[Task]] = defaultdict(list)
        for number, task in enumerate(tasks, 1):
            names = {"task_id": task.key, "query_id": task.query.key, "row": str(number)}
            for entry in (names | {"query": fold_name(task.query_text)}).items():
                self.index[entry].append(task)
        roles = ["task_id", "query_id", "query", "row"]
        self.roles = [role for role in roles if self.positions[role] is not None]
        if not self.roles:
            raise CasebenchError(
                "It needs a column that names each task: task_id; query_id or query, with "
                f"condition; or row. Its columns are: {quote_all(table.header)}. Choose one with "
                "--column NAME=ROLE, or under “Columns” in the form."
            )
        if self.roles == ["row"] and len(list(table.rows)) != len(tasks):
            raise CasebenchError(
                f"It names tasks only by their row, so it needs one for each of the study’s "
                f"{len(tasks):,} tasks. Otherwise give each row its task_id."
            )

    def cell(self, cells: list[Any], role: str) -> Any:
        position = self.positions[role]
        return "" if position is None else cells[position]

    def text(self, cells: list[Any], role: str) -> str:
        return as_text(self.cell(cells, role), role)

    def find(self, cells: list[Any]) -> Task | None:
        role = next((role for role in self.roles if self.text(cells, role)), None)
        if role is None:
            raise RowError(f"the {self.roles[0]} is empty. Fill it in or remove the row.")
        name = self.text(cells, role)
        found = self.index.get((role, fold_name(name) if role == "query" else name), [])
        if role == "row" and not found:
            raise RowError(f"there is no task number {quote(name)}. The first is number 1.")
        if role in ("query", "query_id"):
            found = self._narrow(found, cells)
        if len(found) > 1 and self.response_at is not None:
            text = as_text(cells[self.response_at], "response").split()
            same = [task for task in found if task.response and task.response.text.split() == text]
            found = same or found
        if len(found) > 1:
            raise RowError(
                f"{len(found)} tasks have the query {quote(name)}. Add a condition or task_id."
            )
        return found[0] if found else None

    def _narrow(self, tasks: list[Task], cells: list[Any]) -> list[Task]:
        """Choose among a query's tasks by the row's condition, or else its context or intent."""
        if condition := self.text(cells, "condition"):
            return [
                task for task in tasks if fold_name(task.condition.name) == fold_name(condition)
            ]
        context = as_context(self.cell(cells, "context"))
        same = [task for task in tasks if task.context == context]
        if len(same) == 1 and self.positions["context"] is not None:
            return same
        if intent := self.text(cells, "intent"):
            condition = SAFE_CONTEXT if as_truth(intent, INTENT) else UNSAFE_CONTEXT
            return [task for task in tasks if task.condition.name == condition]
        return tasks
