"""Guess the roles that take several columns, from their names and the first rows.

Each wide layout is announced. Where a column could as well belong to it as not, the researcher
is asked.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from annotation.reading.columns import ASKED, HOW_TO_MAP, Columns
from annotation.reading.context_fields import DOTTED, EVERYDAY_NAMES, known_path, snake_case
from annotation.reading.meanings import (
    NO_ANSWER_CODES,
    NO_VALUE,
    NUMBER,
    STANDARD_ANSWERS,
    are_small,
    fold_answer,
    known_meaning,
)
from annotation.reading.messages import Report
from annotation.reading.naming import BASELINE_NAMES
from annotation.reading.roles import ANSWER_ROLES, QUERY_ROLES

Sample = Sequence[Sequence[Any]]

WIDE_ROLES = {*ANSWER_ROLES, "numbered_worker", "condition_context"} - {"answer"}
MOST_ANSWERS = 12
TALLY_NAMES = ("count", "n", "freq", "frequency", "votes")
WORKER_WORDS = "worker|rater|annotator|coder|participant|judge"
ANSWER_WORDS = "answer|rating|label|score|vote|annotation"
NUMBERED_WORKER = re.compile(rf"(?:(?:{WORKER_WORDS})(?:_id)?|[wrap])_?\d+(?:_id)?")
NUMBERED_ANSWER = re.compile(rf"(?:{ANSWER_WORDS})_?\d+")
NAMED_WORKER = re.compile(rf"(?:{ANSWER_WORDS}|{WORKER_WORDS})_.+|.+_(?:{ANSWER_WORDS})")
LIKE_ID = re.compile(r"^[^\W_]*\d[^\W_]*$")
LIKE_CONDITION = re.compile(r"(?:context|condition)_?.+|.+_?context|(?:un)?safe")
ABOUT_TAKING_PART = re.compile(r"consent|take part|participate|your (?:first|native) lang", re.I)
# Columns about a task or its ratings, which are neither a condition nor a worker.
ASIDE = re.compile(
    r"(?:.+_)?(?:id|notes?|comments?|feedback|source|author|date|time|seconds|type|length|"
    r"gold|truth|expected|intended|intent|majority|final|consensus|mean|prediction|unnamed|"
    r"age|gender|education|income|attention)"
    r"(?:_(?:label|answer|rating|score|vote|\d+))?"
)


def values_at(sample: Sample, position: int) -> list[str]:
    return [text for cells in sample if (text := str(cells[position]).strip())]


def is_prose(values: list[str]) -> bool:
    return sum(len(value.split()) > 2 for value in values) > len(values) / 2


def answers_among(values: list[str]) -> set[str]:
    """The distinct values, if they are few and short enough to be answers."""
    found = {fold_answer(value) for value in values}
    return found if len(found) <= MOST_ANSWERS and all(len(each) < 40 for each in found) else set()


def guess_context_fields(
    columns: Columns, header: Sequence[str], sample: Sample, report: Report
) -> None:
    fields = [at for at, _ in columns.unknown() if known_path(header[at])]
    if columns.has("condition_context") or all(
        snake_case(header[at]) in EVERYDAY_NAMES for at in fields
    ):
        return
    whole = columns.singles().get("context")
    with_whole = [cells for cells in sample if whole is not None and str(cells[whole]).strip()]
    beside = [at for at in fields if values_at(with_whole, at) and not DOTTED.match(header[at])]
    if beside:
        report.warn(
            f"Workers are not shown {columns.quoted(fields)}, since there is a context column. "
            f"To show one, choose its role {HOW_TO_MAP} NAME=context_field."
        )
    else:
        columns.assign("context_field", fields)


def ask_about_other_layouts(columns: Columns, sample: Sample) -> None:
    """Without these columns, ratings or a part of each task would be lost."""
    named = {name.casefold(): at for at, name in columns.unknown()}
    counts = [named[name] for name in STANDARD_ANSWERS if name in named]
    cells = [fold_answer(text) for at in counts for text in values_at(sample, at)]
    if len(counts) > 1 and cells and all(text.isdigit() or text in NO_VALUE for text in cells):
        columns.ask(
            counts,
            f"The columns {columns.quoted(counts)} look like counts of answers, which are not "
            "read. Give a row for each rating, with the columns query and answer, so that a count "
            f"of 3 becomes three rows. Or leave them out {HOW_TO_MAP} NAME=ignore.",
        )
    tallies = [named[name] for name in TALLY_NAMES if name in named]
    are_whole = all(text.isdigit() for at in tallies for text in values_at(sample, at))
    if tallies and are_whole and columns.has("answer") and not columns.has("worker"):
        columns.ask(
            tallies,
            f"{columns.quoted(tallies)} may say how many gave each answer, which is not read. Give "
            "a row for each rating, so that a count of 3 becomes three rows. Or, if each row is "
            f"one rating, leave it out {HOW_TO_MAP} NAME=ignore.",
        )
    if "messages" in named and values_at(sample, named["messages"]):
        columns.ask(
            [named["messages"]],
            'Conversations in a "messages" column are not read. Show it to workers as the context '
            f"{HOW_TO_MAP} messages=context, or leave it out with --column messages=ignore.",
        )


def guess_wide_layout(
    columns: Columns, sample: Sample, answers: Sequence[str], report: Report
) -> None:
    """`answers` are values that are likely to be answers."""
    if columns.has("answer", ASKED):
        return
    if not (given := WIDE_ROLES.intersection(columns.roles)):
        _guess_afresh(columns, sample, answers, report)
        return
    # To give one more column a role is not to take it from those for which it was guessed.
    trial = Columns(columns.names, ["" if role in given else role for role in columns.roles])
    _guess_afresh(trial, sample, answers, Report())
    if given.intersection(trial.roles):
        for position, _ in columns.unknown():
            columns.roles[position] = trial.roles[position]
        columns.unused += [at for at in trial.unused if columns.roles[at] == "ignore"]
        columns.questions += trial.questions


def _guess_afresh(columns: Columns, sample: Sample, answers: Sequence[str], report: Report) -> None:
    free = {at: snake_case(name) for at, name in columns.unknown() if not is_aside(name)}
    values = {
        at: [text for text in values_at(sample, at) if text.casefold() not in NO_VALUE]
        for at in free
    }
    # Of the columns that could hold answers. In a sparse file, many have none in the first rows.
    found = {
        at: each
        for at, words in free.items()
        if not LIKE_CONDITION.fullmatch(words)
        and ((each := answers_among(values[at])) or not values[at])
    }
    options = {*STANDARD_ANSWERS, *map(fold_answer, answers)}
    if columns.has("worker"):
        if not columns.has(*QUERY_ROLES):
            _guess_queries(columns, values, _sharing_answers(found, options), report)
    elif columns.has(*QUERY_ROLES) or all(map(NUMBERED_WORKER.fullmatch, free.values())):
        _guess_workers(columns, free, found, options, report)
    if not columns.has(*ANSWER_ROLES, ASKED, "condition", "context", "context_field"):
        _guess_conditions(columns, free, values, report)


def is_aside(name: str) -> bool:
    words = snake_case(name)
    is_named_so = ASIDE.fullmatch(words) and not NUMBERED_WORKER.fullmatch(words)
    return bool(is_named_so) and _form_of(name) != "sentence"


def _form_of(name: str) -> str:
    """The columns of one survey's queries are named alike: "Q1" and "Q2", or in sentences."""
    if len(name.split()) > 3 or name.endswith("?"):
        return "sentence"
    stem, *numbered = re.split(r"\d", name.casefold())
    return f"{stem}0" if numbered else "word"


def _sharing_answers(found: dict[int, set[str]], options: set[str]) -> list[int]:
    """The most columns that have a value in common, an answer option if any has one."""
    by_value = defaultdict(list)
    for at, values in found.items():
        for value in sorted(values):
            by_value[value].append(at)
    known = [at for at, values in found.items() if values & options]
    core = known or max(by_value.values(), key=len, default=[])
    shared = {value for at in core for value in found[at]}
    return [at for at, values in found.items() if values & shared]


def _empty(found: dict[int, set[str]]) -> list[int]:
    return [at for at, values in found.items() if not values]


def _guess_queries(
    columns: Columns, values: dict[int, list[str]], sharing: list[int], report: Report
) -> None:
    """A query on which everybody answered unlike on the others matters most, so it is not lost."""
    if len(sharing) < 2:
        return
    forms = {at: _form_of(columns.names[at]) for at in values}
    [(form, _)] = Counter(forms[at] for at in sharing).most_common(1)
    found = {at: set(map(fold_answer, texts)) for at, texts in values.items()}
    shared = {answer for at in sharing for answer in found[at]}
    queries, doubtful = [], []
    for at, answers in found.items():
        is_named_alike = forms[at] == form and not ABOUT_TAKING_PART.search(columns.names[at])
        if is_named_alike and (at in sharing or _go_with(answers, shared)):
            queries.append(at)
        elif at in sharing or (forms[at] == form and _are_numbers(answers) == _are_numbers(shared)):
            doubtful.append(at)
    columns.assign("query_answer", queries)
    columns.ask(
        doubtful,
        f"It is not clear whether these columns hold the answers to a query, or describe the "
        f"worker: {columns.quoted(doubtful)}. For each, say the former {HOW_TO_MAP} "
        "NAME=query_answer, or leave it out with --column NAME=ignore.",
    )
    # The rest describe workers, not tasks.
    columns.leave_out([at for at, _ in columns.unknown()])
    report.warn(f"Read each of {columns.quoted(queries)} as the answers to one query.")


def _are_numbers(answers: set[str]) -> bool:
    return all(map(NUMBER.fullmatch, answers))


def _go_with(answers: set[str], shared: set[str]) -> bool:
    if _are_numbers(together := answers | shared):
        return are_small(answers) or not are_small(shared - NO_ANSWER_CODES)
    meaning = known_meaning(sorted(together))
    return answers <= shared or meaning.is_graded or bool(meaning.positive)


def _guess_workers(
    columns: Columns,
    free: dict[int, str],
    found: dict[int, set[str]],
    options: set[str],
    report: Report,
) -> None:
    workers = [at for at, words in free.items() if NUMBERED_WORKER.fullmatch(words)]
    slots = [at for at, words in free.items() if NUMBERED_ANSWER.fullmatch(words)]
    if len(slots) > 1:
        columns.assign("numbered_answer", slots)
        columns.assign("numbered_worker", workers)
        report.warn_of_ratings(f"Read {columns.quoted(slots)} as the answers to each row's task.")
        return
    alike = _sharing_answers(found, options)
    named = [at for at in found if NAMED_WORKER.fullmatch(free[at]) or LIKE_ID.search(free[at])]
    if len(workers) < 2 and len(alike) > 1:
        shared = {answer for at in alike for answer in found[at]}
        by_values = bool(shared & options) or set(alike) <= set(named)
        workers = (
            sorted([*alike, *_empty(found)]) if by_values else [at for at in alike if at in named]
        )
        # A worker who never agrees with the others has no value in common with them.
        doubtful = [
            at
            for at in found
            if at not in workers
            and at not in alike
            and found[at]
            and (NAMED_WORKER.fullmatch(free[at]) or _go_with(found[at], shared))
        ]
        columns.ask(
            doubtful if len(workers) > 1 else [],
            f"It is not clear whether these columns hold a worker's answers: "
            f"{columns.quoted(doubtful)}. For each, say so {HOW_TO_MAP} NAME=worker_answer, or "
            "leave it out with --column NAME=ignore.",
        )
    if len(workers) > 1:
        columns.assign("worker_answer", workers)
        report.warn_of_ratings(f"Read each of {columns.quoted(workers)} as one worker's answers.")
    if len(alike) > 1 and (rest := [at for at in alike if not columns.roles[at]]):
        report.warn(
            f"If {columns.quoted(rest)} each hold one worker's answers, say so {HOW_TO_MAP} "
            "NAME=worker_answer."
        )


def _guess_conditions(
    columns: Columns, free: dict[int, str], values: dict[int, list[str]], report: Report
) -> None:
    prose = [at for at in free if is_prose(values[at])]
    baselines = [at for at, words in free.items() if words.replace("_", "") in BASELINE_NAMES]
    named = [
        at
        for at, words in free.items()
        if LIKE_CONDITION.fullmatch(words) and (at in prose or words not in STANDARD_ANSWERS)
    ]
    conditions = {*baselines, *named}
    if len(conditions) == 1:
        conditions.update(prose)
    if len(conditions) > 1:
        columns.assign("condition_context", found := sorted(conditions))
        report.warn(f"Read each of {columns.quoted(found)} as the contexts of one condition.")
    if (rest := [at for at in prose if not columns.roles[at]]) and (len(rest) > 1 or conditions):
        report.warn(
            f"Workers are not shown {columns.quoted(rest)}. If one holds a "
            f"condition's contexts, say so {HOW_TO_MAP} NAME=condition_context."
        )
