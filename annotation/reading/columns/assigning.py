"""Give each column a role: as the researcher says, as its layout says, or by its name."""

import re
import shlex
from collections.abc import Mapping, Sequence

from annotation.errors import CasebenchError
from annotation.reading.basics.account import AS_ASKED, IDENTIFYING
from annotation.reading.basics.records import fold_header
from annotation.reading.columns import goals, matrices
from annotation.reading.columns.choosing import find_columns, found_columns
from annotation.reading.columns.context_fields import DOTTED, EVERYDAY_NAMES, known_path, snake_case
from annotation.reading.columns.counts import find_counts
from annotation.reading.columns.roles import (
    ANSWER_ROLES,
    ASKED,
    CONFLICTING_ROLES,
    HOW_TO_MAP,
    NAMES,
    OTHER_ROLES,
    OWN_METADATA,
    PAIR_NAMES,
    QUERY_ROLES,
    RATING_ROLES,
    ROLE_BY_NAME,
    ROLE_LABELS,
    Columns,
    is_prose,
)
from annotation.reading.columns.traits import FACTOR_PREFIX, GROUP_COLUMN
from annotation.text.words import printable, quote, quote_all

IDENTIFYING_NAME = re.compile(
    r"(?:\w+_)?(?:ip(?:_?addr(?:ess)?)?|e_?mail(?:_address)?|(?:first|last|full|sur|user)_?name|"
    r"city|town|country(?:_of_\w+)?|hometown|"
    r"latitude|longitude|post(?:al)?_?code|zip_?code|(?:tele)?phone(?:_number)?)|"
    r"(?:(?:what_is_)?your_)?(?:name|address)"
)
ASKS_FOR_YOURS = re.compile(r"(?:what is|please (?:enter|give)) your", re.IGNORECASE)
IDENTIFYING_VALUE = re.compile(r"[^\s@]+@[^\s@]+\.\w+|\d{1,3}(?:\.\d{1,3}){3}")
NO_HEADER = (
    " If those are values, the header is missing: add a first row that names the columns, such as "
    "worker,query,answer."
)


def apply_given(columns: Columns, given: Mapping[str, str]) -> None:
    """Assign the roles that the researcher gave by name. That for "*" is assigned last."""
    given = {name: PAIR_NAMES.get(role, role) for name, role in given.items()}
    for at, role in find_columns(columns.names, given, ROLE_LABELS, columns.plain).items():
        columns.roles[at] = role
        if role == "ignore":
            columns.aside[at] = AS_ASKED


def assign_roles(
    columns: Columns, *, rest: str | None, likely_answers: Sequence[str], goal: str = ""
) -> None:
    """Settle the columns that have no role. `rest` is the researcher's role for unknown ones."""
    layout = columns.layout
    _assign_by_name(columns)
    _leave_out_identifying(columns)
    for at, name in columns.unknown():
        if name in layout.aside:
            columns.leave_out([at], layout.aside[name])
    if goal in goals.FINDERS and not rest and not layout.name:
        goals.FINDERS[goal](columns)
    _assign_context_fields(columns)
    matrices.find_wordings(columns)
    _choose_query(columns)
    _choose_answer(columns)
    if not rest and not layout.name:
        find_counts(columns)
    if not rest and (layout.survey or not layout.name):
        matrices.find_wide_columns(columns, likely_answers)
    assign_remaining(columns, rest=rest)


def _assign_by_name(columns: Columns) -> None:
    folded = [fold_header(name) for name in columns.plain]
    for role, names in NAMES.items():
        if columns.has(role):
            continue
        # The positions of the columns that have one of the role's names, the best name first.
        free = columns.positions("")
        matches = [at for name in map(fold_header, names) for at in free if folded[at] == name]
        best = [at for at in matches if folded[at] == folded[matches[0]]]
        others = matches[len(best) :]
        if others and role == "answer":
            _ask_for_answer(columns, matches)
            continue
        if role == "worker" and _ask_if_addresses(columns, best):
            continue
        # Two columns with the very same name are left for `check_columns` to refuse.
        columns.assign(role, best)
        if others:
            columns.leave_out(others)
            columns.report.warn(
                f"Read the column {columns.quoted(best)} as the {role}, not "
                f"{columns.quoted(others)}. If that is wrong, choose it {HOW_TO_MAP} NAME={role}."
            )
    for at, _ in columns.unknown():
        if FACTOR_PREFIX.match(columns.plain[at]) or folded[at] == GROUP_COLUMN:
            columns.roles[at] = "worker_group" if folded[at] == GROUP_COLUMN else "factor"
    if not columns.has(*ANSWER_ROLES):
        slots = [at for at, _ in columns.unknown() if columns.plain[at] == "numbered_answer"]
        columns.assign("numbered_answer", slots)


def _ask_if_addresses(columns: Columns, positions: list[int]) -> bool:
    """Leaving out the workers would weaken every test, so their addresses are asked about."""
    values = [value for at in positions for value in columns.values_at(at)]
    if has_addresses := any(map(IDENTIFYING_VALUE.fullmatch, values)):
        columns.ask(
            positions,
            f"{columns.quoted(positions)} holds e-mail or IP addresses, which are stored only if "
            f"you ask. To keep them as private ids, choose the column {HOW_TO_MAP} NAME=worker. "
            "Otherwise replace them with codes.",
        )
    return has_addresses


def _ask_for_answer(columns: Columns, positions: list[int]) -> None:
    columns.ask(
        positions,
        f"It is not clear which answer is the rating: {columns.quoted(positions)}. Choose one "
        f"{HOW_TO_MAP} NAME=answer. Give any other that you want NAME=other_answer.",
    )


def _leave_out_identifying(columns: Columns) -> None:
    """These get a role only if they are named, so that "*" never stores one."""
    for at, name in columns.unknown():
        names = (columns.plain[at] or name, columns.layout.survey.get(name, ""))
        values = columns.values_at(at)
        # A column such as "context_email" holds sentences.
        is_named = any(map(is_identifying_name, names)) and not DOTTED.match(name)
        is_named = is_named and not ("context" in name.lower() and is_prose(values))
        if is_named or (values and all(map(IDENTIFYING_VALUE.fullmatch, values))):
            columns.leave_out([at], IDENTIFYING)


def is_identifying_name(name: str) -> bool:
    """A query may end in such a word too, as "Can I read my son's e-mail?" does."""
    is_query = matrices.is_sentence(name) and not ASKS_FOR_YOURS.match(name)
    return not is_query and IDENTIFYING_NAME.fullmatch(snake_case(name)) is not None


def _assign_context_fields(columns: Columns) -> None:
    header = columns.plain
    fields = [at for at, _ in columns.unknown() if known_path(header[at])]
    has_only_everyday_names = all(snake_case(header[at]) in EVERYDAY_NAMES for at in fields)
    if has_only_everyday_names or columns.has("condition_context"):
        return
    context = columns.single_roles().get("context")
    rows = [row for row in columns.sample if context is not None and str(row[context]).strip()]
    undotted = [at for at in fields if not DOTTED.match(header[at])]
    if any(str(row[at]).strip() for row in rows for at in undotted):
        columns.report.warn(
            f"Workers are not shown {columns.quoted(fields)}, since there is a context column. "
            f"To show one, choose its role {HOW_TO_MAP} NAME=context_field."
        )
    else:
        columns.assign("context_field", fields)


def _choose_query(columns: Columns) -> None:
    """Of the fields that a tool showed its workers, the only one of sentences is the query."""
    if columns.has("query", "messages", "query_answer", "condition_query"):
        return
    shown = [at for at, name in columns.unknown() if name in columns.layout.shown]
    texts = [at for at in shown if is_prose(columns.values_at(at))] or shown
    stand_in = [at for at, name in enumerate(columns.names) if name == columns.layout.stand_in]
    if len(texts) == 1:
        columns.assign("query", texts)
        columns.report.warn(f"Read the column {columns.quoted(texts)} as the query.")
    elif columns.layout.stand_in and stand_in and not columns.has(*QUERY_ROLES):
        columns.assign("query_id", stand_in)
        columns.report.warn(
            f"No column is named as the query, so {columns.quoted(stand_in)} stands in for it. "
            f"Choose the column {HOW_TO_MAP} NAME=query."
        )
    elif not texts and columns.layout.questions and columns.has("task_id", "query_id"):
        columns.report.warn("No column holds the queries' texts, so their ids stand in for them.")
    elif not columns.has("query_id"):
        columns.ask(
            texts,
            f"It is not clear which is the query: {columns.quoted(texts)}. Choose it {HOW_TO_MAP} "
            "NAME=query. Another that workers saw may be NAME=context or NAME=response.",
        )


def _choose_answer(columns: Columns) -> None:
    """Of the questions that a tool asked, the only one that is no comment gives the answers."""
    if not columns.layout.questions or columns.has(*ANSWER_ROLES):
        return
    asked = [at for at, name in columns.unknown() if name in columns.layout.questions]
    asked = [at for at in asked if columns.values_at(at)] or asked
    single = [
        at for at in asked if not any(isinstance(row[at], list | dict) for row in columns.sample)
    ]
    closed = [at for at in single if not _is_comment(columns, at)]
    if len(closed or single) == 1 and (closed or single == asked):
        columns.assign("answer", closed or single)
    elif closed or single == asked:
        _ask_for_answer(columns, closed or single)
    else:
        several = [at for at in asked if at not in single]
        columns.ask(
            several,
            f"{columns.quoted(several)} holds several choices or marked spans, but a rating needs "
            f"one answer. To import the tasks alone, leave it out {HOW_TO_MAP} NAME=ignore.",
        )
    if not asked:
        columns.leave_out(columns.positions("worker"))


def _is_comment(columns: Columns, at: int) -> bool:
    texts = columns.values_at(at)
    is_free = is_prose(texts) and len(set(texts)) > len(texts) / 2 and len(max(texts, key=len)) > 30
    return is_free or matrices.is_side_column(columns.names[at])


def assign_remaining(columns: Columns, *, rest: str | None) -> None:
    if not columns.has(*ANSWER_ROLES, ASKED) and rest not in ANSWER_ROLES:
        # Without answers, a column such as "reason" is not about a rating after all.
        for role in set(RATING_ROLES) - {"worker"}:
            columns.assign("", columns.positions(role))
    if not columns.has("image", "messages"):
        columns.assign("", columns.positions("alt"))
    if rest == "ignore":
        columns.leave_out(columns.positions(""), AS_ASKED)
    elif rest:
        columns.assign(rest, columns.positions(""))
    columns.assign("metadata", [at for at, name in columns.unknown() if name in OWN_METADATA])
    columns.leave_out(columns.positions(""))


def check_columns(columns: Columns) -> None:
    """Refuse roles that are unclear, conflicting or too few to give tasks."""
    if columns.has(ASKED):
        raise CasebenchError("\n".join(columns.questions))
    for role in NAMES:
        same = columns.positions(role)
        if len(same) > 1:
            raise CasebenchError(
                f"Columns {same[0] + 1} and {same[1] + 1} are both read as the {role}: "
                f"{columns.quoted(same[:2])}. Rename or remove one, or give it another role."
            )
    for role, rivals in CONFLICTING_ROLES.items():
        rival = next(filter(columns.has, rivals), None)
        if rival and columns.has(role):
            first, second = (columns.quoted([columns.roles.index(each)]) for each in (role, rival))
            raise CasebenchError(
                f"The columns {first} ({role}) and {second} ({rival}) cannot be in one file. "
                "Give one of them another role."
            )
    if columns.has(*OTHER_ROLES, "count") and not columns.has("answer"):
        raise CasebenchError(
            "Counts and other questions need a row for each answer, and one column of answers to "
            f"the primary question. Choose that {HOW_TO_MAP} NAME=answer."
        )
    has_answers = columns.has(*ANSWER_ROLES)
    has_texts = columns.has("query", "messages", "query_answer", "condition_query", "factor")
    if columns.has("worker_attribute") and not columns.has("worker", "query_answer"):
        raise CasebenchError(
            f"Attributes need a column of workers. Choose it {HOW_TO_MAP} NAME=worker."
        )
    if "responsea" in map(fold_header, columns.having("response")) and not columns.has(
        "response_b"
    ):
        raise CasebenchError(
            f"A pair needs its second response. Choose that {HOW_TO_MAP} NAME=response_b."
        )
    # In a file of ratings, an id can stand in for the query's text.
    if not (has_texts or (has_answers and columns.has(*QUERY_ROLES))):
        found = found_columns(columns.names)
        raise CasebenchError(f"There is no query column. {found}. {_nearest_remedy(columns)}")
    if columns.has("worker") and not has_answers:
        raise CasebenchError(
            f"There is a {columns.quoted([columns.roles.index('worker')])} column but no answer "
            f"column. Name the column of answers one of {quote_all(NAMES['answer'])}, or choose it "
            f"{HOW_TO_MAP} NAME=answer. To import tasks only, give the workers the role ignore."
        )


def _nearest_remedy(columns: Columns) -> str:
    free = [at for at in columns.unused if columns.aside[at] != IDENTIFYING]
    prose = [at for at in free if is_prose(columns.values_at(at))]
    index = [columns.names[at] for at in free if columns.names[at] in matrices.INDEX_NAMES]
    if len(prose) == 1 and not columns.layout.survey:
        name = columns.names[prose[0]]
        if columns.values_at(prose[0])[0].startswith("[{"):
            return (
                f'If {quote(name)} lists turns, each with a "role" and a "content", say so '
                f"{HOW_TO_MAP} {_option(name, 'messages')}."
            )
        return f"If {quote(name)} holds the queries, say so {HOW_TO_MAP} {_option(name, 'query')}."
    remedy = f"Choose the column of queries {HOW_TO_MAP} NAME=query."
    if columns.layout.survey or (columns.has("worker") and not columns.has("answer")):
        return f"{remedy} If a column holds the answers to one query, give it NAME=query_answer."
    if index and not columns.has("answer"):
        return (
            f"{remedy} For a matrix with a row for each query, add --column "
            f"{_option(index[0], 'query')} --column '*=worker_answer'; for one with a row for each "
            f"worker, --column {_option(index[0], 'worker')} --column '*=query_answer'."
        )
    is_header = columns.layout.name or ROLE_BY_NAME.keys() & map(fold_header, columns.names)
    return remedy if is_header else remedy + NO_HEADER


def _option(name: str, role: str) -> str:
    return shlex.quote(printable(f"{name}={role}"))
