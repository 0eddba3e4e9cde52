"""Find the columns that each stand for a worker, a query or a condition.

No tool signs such a table, so its signature is in its names, and in the answers that the columns
share. What is found is announced, and a column that fits only in part is asked about.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from annotation.reading.basics import meanings
from annotation.reading.basics.naming import BASELINE_NAMES
from annotation.reading.basics.records import ROW_NAMES
from annotation.reading.columns.context_fields import snake_case
from annotation.reading.columns.roles import (
    ANSWER_ROLES,
    ASKED,
    CONFLICTING_ROLES,
    HOW_TO_MAP,
    OTHER_ROLES,
    QUERY_ROLES,
    Columns,
    is_prose,
)

WIDE_ROLES = {*ANSWER_ROLES, "numbered_worker", "condition_context"} - {"answer"}
MOST_ANSWERS = 12
CONTEXT_NAMES = ("background", "situation", "scenario", "vignette")
WORKER_WORDS = "worker|rater|annotator|coder|participant|judge"
ANSWER_WORDS = "answer|rating|label|score|vote|annotation"
NUMBERED_WORKER = re.compile(rf"(?:(?:{WORKER_WORDS})(?:_id)?|[wrap])_?\d+(?:_id)?")
NUMBERED_ANSWER = re.compile(rf"(?:{ANSWER_WORDS})_?\d+")
NUMBERED_QUERY = re.compile(r"(?:q|u|item|unit|query|question|task)_?\d+")
# The last of these is an id, which has a digit in it.
NAMED_WORKER = re.compile(
    rf"(?:{ANSWER_WORDS}|{WORKER_WORDS})_.+|.+_(?:{ANSWER_WORDS})|[^\W_]*\d[^\W_]*"
)
LIKE_CONDITION = re.compile(r"(?:context|condition)_?.+|.+_?context|(?:un)?safe")
# A researcher's own remarks are sentences too, and workers must not be shown them.
LIKE_NOTES = re.compile(r"(?:^|_)(?:note|comment|remark|source|rationale)s?(?:_|$)")
WORDING_PREFIX = re.compile(r"^(?:wording|query|prompt)[\s_:.\-]+(?=\S)", re.IGNORECASE)
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED_WORDS = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]{4}")
# pandas and readr give these names to a column that had none.
INDEX_NAMES = (ROW_NAMES, "Unnamed: 0", "__index_level_0__", "...1")
ASKS_FOR_ID = re.compile(r"\b(?:prolific|mturk|worker|participant)(?: worker)?[ _]?p?id\b", re.I)
ABOUT_THE_WORKER = re.compile(
    r"^(?:i|do you) (?:agree|consent) to (?:take part|participate)|^(?:informed )?consent$|"
    r"^how old are you|attention check|\byour (?:first language|native language|age|gender)\W*$",
    re.IGNORECASE,
)
# A survey's grid words each of its rows after one stem.
IN_A_GRID = re.compile(r"(?P<stem>.+?)(?: - (?P<row>.+)| \[(?P<bracketed>.+)\])", re.DOTALL)
TO_THE_WORKER = re.compile(r"(?:do|are|have) you\b|wh(?:at|ich)\b.*\b(?:your|do you)\b", re.I)
MAY_BE_NO_QUERY = re.compile(
    r"consent|take part|participate|your (?:first|native) lang|"
    r"paying attention|^please (?:select|choose|tick|click)\b",
    re.IGNORECASE,
)
# Columns with these names are about a task or its ratings, and are no condition or worker.
SIDE_COLUMN = re.compile(
    r"(?:.+_)?(?:id|notes?|comments?|feedback|source|author|date|time|seconds|type|length|"
    r"gold|truth|expected|intended|intent|majority|final|consensus|mean|prediction|unnamed|"
    r"age|gender|education|income|attention|total)"
    rf"(?:_(?:{ANSWER_WORDS}|\d+))?|(?:prompt|response)_(?:\w+_)?label"
)
# The folded answers in each column, by position.
Answers = dict[int, set[str]]


def is_sentence(name: str) -> bool:
    return len(name.split()) > 3 or name.endswith("?")


def is_side_column(name: str) -> bool:
    words = snake_case(name)
    is_own = NUMBERED_WORKER.fullmatch(words) or is_sentence(name)
    return not is_own and SIDE_COLUMN.fullmatch(words) is not None


def find_wordings(columns: Columns) -> None:
    """Find the columns that word each row's query, such as "wording_polite" and "wording_rude"."""
    if columns.has(*CONFLICTING_ROLES["condition_query"]):
        return
    named = [at for at, name in columns.unknown() if WORDING_PREFIX.match(name)]
    found = [at for at in named if _are_queries(columns.values_at(at))]
    if columns.has("query"):
        found = [at for at in found if columns.names[at].lower().startswith("wording")]
    if found and len(found) + columns.has("query", "condition_query") > 1:
        columns.assign("condition_query", found)
        columns.report.warn(f"Read each of {columns.quoted(found)} as one condition's wordings.")


def _are_queries(values: list[str]) -> bool:
    return is_prose(values) or mostly(UNSPACED_WORDS.search, values)


def find_wide_columns(columns: Columns, answers: Sequence[str]) -> None:
    """Find columns that each stand for a query, a worker or a condition, given likely `answers`."""
    if columns.has("answer", "answer_count", "condition_query", ASKED, *OTHER_ROLES):
        return
    # Where the researcher has given a wide role to some columns, others like them get it too.
    given = [at for at, role in enumerate(columns.roles) if role in WIDE_ROLES]
    trial = columns.without_roles(given) if given else columns
    options = {*meanings.STANDARD_ANSWERS, *map(meanings.fold_answer, answers)}
    if chosen := columns.positions("query_answer"):
        options = {answer for at in chosen for answer in answers_in(columns, at)}
    _find_afresh(trial, options, is_by_worker=bool(chosen))
    if any(columns.roles[at] in trial.roles for at in given):
        columns.take_over(trial)


def answers_in(columns: Columns, at: int) -> set[str]:
    return set(map(meanings.fold_answer, set(columns.values_at(at)))) - meanings.NO_VALUE


def mostly(test: Callable[[str], object], values: Collection[str]) -> bool:
    return 2 * sum(bool(test(value)) for value in values) >= len(values) > 0


def _find_afresh(columns: Columns, options: set[str], *, is_by_worker: bool) -> None:
    survey = columns.layout.survey
    free = {at: name for at, name in columns.unknown() if name in survey or not survey}
    names = {
        at: snake_case(name)
        for at, name in free.items()
        if not is_side_column(name) and name not in INDEX_NAMES
    }
    _place_row_names(columns, names)
    is_by_worker |= bool(survey) or columns.has("worker")
    found = {at: answers_in(columns, at) for at in names}
    # An empty column may hold answers too, since in a sparse file many have none in the first rows.
    closed = {
        at: answers
        for at, answers in found.items()
        if (
            len(answers) <= MOST_ANSWERS
            or (is_by_worker and mostly(meanings.NUMBER.fullmatch, answers))
        )
        and all(len(each) < 40 for each in answers)
        and not LIKE_CONDITION.fullmatch(names[at])
    }
    if is_by_worker:
        if not columns.has(*QUERY_ROLES):
            _find_queries(columns, found, closed, options)
    elif columns.has(*QUERY_ROLES) or all(map(NUMBERED_WORKER.fullmatch, names.values())):
        _find_workers(columns, names, closed, options)
    if not survey and not columns.has(
        *ANSWER_ROLES, ASKED, "condition", "context", "context_field"
    ):
        _find_conditions(columns, names)
    elif columns.has("condition") and not (
        is_by_worker or columns.has(*ANSWER_ROLES, "context", "context_field")
    ):
        # Beside ratings, a "background" could be the worker's own.
        named = [at for at, name in names.items() if name in CONTEXT_NAMES]
        columns.assign("context", named if len(named) == 1 else [])


def _place_row_names(columns: Columns, names: dict[int, str]) -> None:
    """In a matrix, the row names are the queries or the workers, as its names show."""
    index = [at for at, name in columns.unknown() if name in INDEX_NAMES][:1]
    if not index or not names or columns.has(*QUERY_ROLES, "worker"):
        return
    rows = columns.values_at(index[0])
    if is_prose(rows) or all(map(NUMBERED_WORKER.fullmatch, names.values())):
        columns.assign("query", index)
    elif all(NUMBERED_WORKER.fullmatch(snake_case(each)) for each in rows) or mostly(
        lambda name: is_sentence(name) or NUMBERED_QUERY.fullmatch(snake_case(name)),
        [columns.names[at] for at in names],
    ):
        columns.assign("worker", index)


def _sharing_answers(closed: Answers, options: set[str]) -> tuple[list[int], set[str]]:
    """Find the columns that hold an answer option, or else the value that most columns have.

    Return them with all the others that share a value with one of them, and all their values.
    """
    by_value = defaultdict(list)
    for at, values in closed.items():
        for value in sorted(values):
            by_value[value].append(at)
    with_options = [at for at, values in closed.items() if values & options]
    core = with_options or max(by_value.values(), key=len, default=[])
    shared = {value for at in core for value in closed[at]}
    sharing = [at for at, values in closed.items() if values & shared]
    return sharing, {value for at in sharing for value in closed[at]}


def _find_queries(columns: Columns, found: Answers, closed: Answers, options: set[str]) -> None:
    """A query whose answers are unlike the others' may matter most, so none is dropped unasked."""
    survey = columns.layout.survey
    wordings = {at: survey.get(columns.names[at], columns.names[at]) for at in found}
    if survey:
        personal = [at for at in found if ABOUT_THE_WORKER.search(wordings[at])]
        columns.leave_out(personal, "about the worker")
        found = closed = {at: each for at, each in closed.items() if at not in personal}
    sharing, shared = _sharing_answers(closed, options)
    if len(sharing) < 2:
        # On a wide scale, a few workers may never give two queries the same number.
        sharing = [at for at, each in closed.items() if each and _are_numbers(each)] or sharing
        shared = {answer for at in sharing for answer in closed[at]}
    if len(sharing) < 2 and not (sharing and len(found) == 1 and survey):
        return
    forms = {at: (_form_in_survey if survey else _form_of)(wordings[at]) for at in found}
    if survey:
        # A stem that only one question has is no grid's.
        times = Counter(forms.values())
        forms = {at: each if times[each] > 1 or each == "you" else "" for at, each in forms.items()}
    [(form, _)] = Counter(forms[at] for at in sharing).most_common(1)
    queries, unclear = [], []
    for at, answers in found.items():
        is_named_alike = forms[at] == form and not MAY_BE_NO_QUERY.search(wordings[at])
        if is_named_alike and (at in sharing or _could_be_one_set(answers, shared)):
            queries.append(at)
        elif at in sharing or (
            (survey or forms[at] == form) and _are_numbers(answers) == _are_numbers(shared)
        ):
            unclear.append(at)
    if survey and _have_a_meaning(shared):
        # A lone question with answers of its own is not the one that the queries were asked.
        times = Counter(answer for at in unclear for answer in found[at])
        unclear = [at for at in unclear if at in sharing or any(times[a] > 1 for a in found[at])]
    columns.assign("query_answer", queries)
    columns.ask_whether(unclear, "hold the answers to a query", "query_answer")
    if unclear and queries:
        columns.questions.append(f"Unless left out too, {columns.quoted(queries)} will be queries.")
    # The rest describe workers, not tasks.
    columns.leave_out(columns.positions(""))
    columns.report.warn(f"Read each of {columns.quoted(queries)} as the answers to one query.")


def _form_in_survey(wording: str) -> str:
    """Tell apart each grid and the questions about the worker, since their codes may be alike."""
    if grid := IN_A_GRID.fullmatch(wording):
        return grid["stem"]
    return "you" if TO_THE_WORKER.match(wording) else ""


def _form_of(name: str) -> str:
    """Return what the names of one survey's queries share, such as "q0" for "Q1" and "Q2"."""
    stem, *numbered = re.split(r"\d", name.casefold())
    return "sentence" if is_sentence(name) else f"{stem}0" if numbered else "word"


def _are_numbers(answers: set[str]) -> bool:
    return all(map(meanings.NUMBER.fullmatch, answers))


def _have_a_meaning(answers: set[str]) -> bool:
    meaning = meanings.known_meaning(sorted(answers))
    return meaning.is_graded or bool(meaning.positive)


def _could_be_one_set(answers: set[str], shared: set[str]) -> bool:
    """Say whether both could be answers to one kind of question."""
    if _are_numbers(answers | shared):
        real_answers = shared - meanings.NO_ANSWER_CODES
        return meanings.are_small(answers) or not meanings.are_small(real_answers)
    return answers <= shared or _have_a_meaning(answers | shared)


def _find_workers(
    columns: Columns, names: dict[int, str], closed: Answers, options: set[str]
) -> None:
    warn = columns.report.warn_of_ratings
    workers = [at for at, name in names.items() if NUMBERED_WORKER.fullmatch(name)]
    slots = [at for at, name in names.items() if NUMBERED_ANSWER.fullmatch(name)]
    if len(slots) > 1:
        columns.assign("numbered_answer", slots)
        columns.assign("numbered_worker", workers)
        warn(f"Read {columns.quoted(slots)} as the answers to each row's task.")
        return
    sharing, shared = _sharing_answers(closed, options)
    if len(workers) < 2 and len(sharing) > 1:
        named = [at for at in closed if NAMED_WORKER.fullmatch(names[at])]
        workers = [at for at in sharing if at in named]
        if shared & options or workers == sharing:
            workers = [at for at, answers in closed.items() if at in sharing or not answers]
        # A worker who never agrees with the others has no value in common with them.
        unlike = [at for at, answers in closed.items() if answers and at not in sharing]
        unclear = [at for at in unlike if at in named or _could_be_one_set(closed[at], shared)]
        if len(workers) > 1:
            columns.ask_whether(unclear, "hold a worker's answers", "worker_answer")
    if len(workers) > 1:
        columns.assign("worker_answer", workers)
        warn(f"Read each of {columns.quoted(workers)} as one worker's answers.")
    if len(sharing) > 1 and (rest := [at for at in sharing if not columns.roles[at]]):
        columns.report.warn(
            f"If {columns.quoted(rest)} each hold one worker's answers, say so {HOW_TO_MAP} "
            "NAME=worker_answer."
        )


def _find_conditions(columns: Columns, names: dict[int, str]) -> None:
    """Find the columns of conditions' contexts, in a file with a row for each query."""
    prose = [
        at for at in names if is_prose(columns.values_at(at)) and not LIKE_NOTES.search(names[at])
    ]
    conditions = [
        at
        for at, name in names.items()
        if name.replace("_", "") in BASELINE_NAMES
        # A column called "safe" is a condition only if it holds sentences.
        or (LIKE_CONDITION.fullmatch(name) and (at in prose or not name.endswith("safe")))
    ]
    if len(conditions) == 1:
        conditions = sorted({*conditions, *prose})
    if len(conditions) > 1:
        columns.assign("condition_context", conditions)
        quoted = columns.quoted(conditions)
        columns.report.warn(f"Read each of {quoted} as the contexts of one condition.")
    rest = [at for at in prose if not columns.roles[at]]
    if len(rest) > 1 or (rest and conditions):
        columns.report.warn(
            f"Workers are not shown {columns.quoted(rest)}. If one holds a "
            f"condition's contexts, say so {HOW_TO_MAP} NAME=condition_context."
        )
