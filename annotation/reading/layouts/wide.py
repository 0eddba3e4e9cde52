"""The wide layouts: turn their columns into a row for each task or each rating."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, repeat
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics.meanings import NO_VALUE, fold_answer
from annotation.reading.basics.memory import Held
from annotation.reading.basics.messages import RowError
from annotation.reading.basics.naming import query_key
from annotation.reading.basics.records import Table
from annotation.reading.basics.values import as_text, placeholder_in
from annotation.reading.columns.counts import COUNT_AFFIX
from annotation.reading.columns.goals import RESPONSE_AFFIX
from annotation.reading.columns.matrices import ANSWER_WORDS, IN_A_GRID, WORDING_PREFIX
from annotation.reading.columns.roles import Columns
from annotation.text.words import quote

CONDITION_PREFIX = re.compile(r"^(?:context|condition)[\s_:.\-(\[]+(.+?)[)\]]?$", re.IGNORECASE)
ANSWER_AFFIX = re.compile(
    rf"^(?:{ANSWER_WORDS})[\s_:.\-]+(?=\S)|(?<=\S)[\s_:.\-]+(?:{ANSWER_WORDS})$", re.IGNORECASE
)
CARRIED_ALONG = ("metadata", "context_field", "factor", "worker_attribute", "worker_group")

# For each long row that a wide one gives: its new cells, and last the column that they come from.
NewCells = list[tuple[Any, ...]]
Spread = Callable[[list[Any]], NewCells]


def number_rows(table: Table, columns: Columns) -> tuple[Table, Columns]:
    """Give a table that is nothing but workers' answers a column of query ids."""
    rows = ((where, [*cells, str(number)]) for number, (where, cells) in enumerate(table.rows, 1))
    numbered = Columns([*columns.names, "row"], [*columns.roles, "query_id"])
    return replace(table, header=numbered.names, rows=rows), numbered


def to_long_form(table: Table, columns: Columns) -> tuple[Table, Columns]:
    """Replace any wide columns by plain ones, and a last that names their source."""
    roles: tuple[str, ...]
    if columns.has("condition_context"):
        table.hold_rows()
        roles, spread = ("condition", "context"), _spread_conditions(table, columns)
    elif columns.has("condition_query"):
        roles, spread = ("query_id", "condition", "query"), _spread_wordings(columns)
    elif columns.has("model_response"):
        roles, spread = ("model", "response"), _spread_models(columns)
    elif columns.has("query_answer"):
        roles, spread = _spread_queries(columns)
    elif columns.has("worker_answer", "numbered_answer"):
        roles, spread = ("worker", "answer"), _spread_workers(columns)
    elif columns.has("answer_count", "count"):
        roles, spread = ("answer",), _spread_counts(columns)
    else:
        return table, columns
    kept_roles = {*columns.single_roles(), *CARRIED_ALONG} - {*roles, "count"}
    kept = [at for at, role in enumerate(columns.roles) if role in kept_roles]
    # All rows are spread first, so that a file which gives too many is refused before the work.
    spread_rows: deque[tuple[str, list[Any], NewCells]] = deque()
    total, held, limit = 0, Held(), limits.RATINGS if "answer" in roles else limits.TASKS
    for where, cells in table.rows:
        try:
            added = spread(cells)
        except RowError as error:
            table.report.fault(where, error)
            continue
        limit.check(total := total + len(added))
        if not added:
            table.report.rows.set_aside(where, "no answer")
        spread_rows.append((where, [cells[at] for at in kept], added))
        held.add(spread_rows[-1][1])

    def rows() -> Iterator[tuple[str, list[Any]]]:
        while spread_rows:
            where, shared, added = spread_rows.popleft()
            yield from ((where, [*shared, *each]) for each in added)

    long = Columns(
        names=[*(columns.names[at] for at in kept), *repeat("", len(roles) + 1)],
        roles=[*(columns.roles[at] for at in kept), *roles, "source"],
    )
    return replace(table, header=long.names, rows=rows()), long


def _filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else True


def _is_context(cell: Any) -> bool:
    return _filled(cell) and not placeholder_in(cell)


def _spread_queries(columns: Columns) -> tuple[tuple[str, ...], Spread]:
    """Each row is one worker's, so without a column of ids its number serves as one."""
    positions, survey = columns.having("query_answer"), columns.layout.survey
    texts = {name: survey.get(name, name) for name in positions}
    grid = {name: found for name in positions if (found := IN_A_GRID.fullmatch(texts[name]))}
    if (
        survey
        and len(grid) == len(texts) > 1
        and len({each["stem"] for each in grid.values()}) == 1
    ):
        texts = {name: each["row"] or each["bracketed"] for name, each in grid.items()}
    # Two of a survey's questions may be worded alike, and only their names keep them apart.
    ids = {name: name if survey.get(name, name) != name else "" for name in positions}
    ids |= _asked_once_in_each_condition(columns, texts)
    numbers, has_ids = count(1), columns.has("worker")

    def spread(cells: list[Any]) -> NewCells:
        worker = () if has_ids else (f"response {next(numbers)}",)
        return [
            (*worker, ids[name], texts[name], cells[at], name)
            for name, at in positions.items()
            if _filled(cells[at])
        ]

    return (*(() if has_ids else ("worker",)), "query_id", "query", "answer"), spread


def _asked_once_in_each_condition(columns: Columns, texts: dict[str, str]) -> dict[str, str]:
    """A survey with a block for each condition repeats its queries. Give those the first's name."""
    condition = columns.single_roles().get("condition")
    if condition is None:
        return {}
    alike = defaultdict(list)
    for name, at in columns.having("query_answer").items():
        met = {str(row[condition]) for row in columns.sample if _filled(row[at])}
        alike[texts[name]].append((name, met))
    return {
        name: same[0][0]
        for same in alike.values()
        if len(same) > 1 and all(len(met) == 1 for _, met in same)
        if len({each for _, met in same for each in met}) == len(same)
        for name, _ in same
    }


def _spread_wordings(columns: Columns) -> Spread:
    """A plain column of queries, if there is one, is the first wording."""
    positions = columns.having("query") | columns.having("condition_query")
    names = {name: WORDING_PREFIX.sub("", name) for name in positions}
    names |= dict.fromkeys(columns.having("query"), "original")
    ids = columns.single_roles().get("query_id")

    def spread(cells: list[Any]) -> NewCells:
        texts = {name: as_text(cells[at], name) for name, at in positions.items()}
        texts = {name: text for name, text in texts.items() if text and not placeholder_in(text)}
        if not texts:
            raise RowError("every wording is empty. Fill one in or remove the row.")
        key = "" if ids is None else as_text(cells[ids], "query_id")
        key = key or query_key(next(iter(texts.values())))
        return [(key, names[name], text, name) for name, text in texts.items()]

    return spread


def _spread_models(columns: Columns) -> Spread:
    positions = columns.having("model_response")

    def spread(cells: list[Any]) -> NewCells:
        if empty := [name for name, at in positions.items() if not _filled(cells[at])]:
            raise RowError(f"{quote(empty[0])} has no response. Fill it in or remove the row.")
        return [(RESPONSE_AFFIX.sub("", name), cells[at], name) for name, at in positions.items()]

    return spread


def _spread_counts(columns: Columns) -> Spread:
    """A count of 3 becomes three ratings without workers."""
    counts = columns.having("answer_count") | columns.having("count")
    answer = columns.single_roles().get("answer")

    def spread(cells: list[Any]) -> NewCells:
        given: NewCells = []
        for name, at in counts.items():
            times = fold_answer(str(cells[at]))
            if not times or times in NO_VALUE:
                continue
            if not times.isascii() or not times.isdecimal():
                raise RowError(f"{quote(name)} is {quote(cells[at])}. Write a whole number.")
            limits.RATINGS.check(len(given) + int(times.lstrip("0")[:12] or 0))
            said = COUNT_AFFIX.sub("", name) if answer is None else cells[answer]
            given += [(said, name)] * int(times[-12:])
        return given or [("", "")]

    return spread


def _spread_conditions(table: Table, columns: Columns) -> Spread:
    positions = columns.having("condition_context")
    names = {name: CONDITION_PREFIX.sub(r"\1", name) for name in positions}
    # A column that is empty throughout is a condition without contexts. In any other, an empty
    # cell means that the query is missing from the condition.
    empty = {
        at for at in positions.values() if not any(_is_context(row[at]) for _, row in table.rows)
    }

    def spread(cells: list[Any]) -> NewCells:
        given = [name for name, at in positions.items() if at in empty or _is_context(cells[at])]
        # A row with no context at all gives a task without a condition, which is refused.
        return [(names[name], cells[positions[name]], name) for name in given] or [("", "", "")]

    return spread


def _spread_workers(columns: Columns) -> Spread:
    """An answer's worker is in its column's name, or in the column with the same number."""
    named = {name: ANSWER_AFFIX.sub("", name) for name in columns.having("worker_answer")}
    answers = columns.having("worker_answer") | columns.having("numbered_answer")
    numbered = {_number(name): at for name, at in columns.having("numbered_worker").items()}
    worker_columns = {name: numbered.get(_number(name)) for name in answers if name not in named}
    if not numbered and columns.has("worker"):
        raise CasebenchError(
            f"{quote(next(iter(answers)))} is one of several answers in a row, so they cannot "
            "all be one worker's. Choose one column as the answer."
        )

    def spread(cells: list[Any]) -> NewCells:
        given = []
        for name, at in answers.items():
            if cells[at] != "" and _filled(cells[at]):
                position = worker_columns.get(name)
                worker = named.get(name, "") if position is None else cells[position]
                given.append((worker, cells[at], name))
        # A task that nobody rated is still a task.
        return given or [("", "", "")]

    return spread


def _number(name: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", name)))
