"""The part of reading a file that both benchmarks share. Each has a subclass of `FileReader`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading import FileReport, QueryRecord, RowError, Table, as_text, read_table
from annotation.reading.basics.account import Account, describe_account, name_columns
from annotation.reading.basics.memory import Held
from annotation.reading.basics.messages import RowTally
from annotation.reading.basics.records import fold_header
from annotation.reading.columns.choosing import (
    account_for,
    found_columns,
    parse_columns,
    positions_of,
)
from annotation.reading.layouts.chat import as_query_and_response
from annotation.reading.tables.formats import unpacked_name
from annotation.text.words import count, printable, quote
from evaluation.benchmarks.changes import (
    fold_category,
    joined_response,
    spell_categories_alike,
)
from evaluation.benchmarks.data import (
    BUILT_IN_JUDGES,
    IMPORTED,
    LABELS,
    BenchmarkData,
    ResponseKey,
    ResponseRecord,
    Verdicts,
    gap_in,
)
from evaluation.benchmarks.folders import Entry, File, Source, entries_of, is_zip, source_name

DEFAULT_LABELS = "human"
LONGEST_NAME = 200
MOST_REPEATS = 10_000
ACCOUNTS_SHOWN = 10
SHARED_ROLES = {
    "model": ("model", "model_id", "model_name"),
    "response": ("response", "completion", "model_response", "output"),
    "repeat": ("repeat",),
    "judge": ("judge",),
}


class FileReader:
    """Reads one file into a benchmark's data, which may hold earlier files already."""

    # The headers by which the column of each role is recognised.
    roles: Mapping[str, Sequence[str]]
    # The outcome that each spelling stands for, as `outcomes_by_spelling` makes them.
    outcomes: Mapping[str, str]
    # This tells the researcher what to write in place of an unknown outcome.
    outcome_hint: str
    query_role = "query"

    def __init__(
        self,
        data: BenchmarkData,
        file: File,
        *,
        model: str = "",
        labels: str = "",
        column: str = "",
    ) -> None:
        """`model` and `labels` name the responses and the labels. `column` has lines NAME=ROLE."""
        self.data, self.report = data, FileReport()
        self.model, self.labels = model, labels or DEFAULT_LABELS
        self.filename, content = file
        headers = [name for names in self.roles.values() for name in names]
        given = parse_columns(column.splitlines())
        self.table: Table = read_table(content, self.filename, expected=[*headers, *given])
        with self._naming_the_file():
            if self.table.position_of(*self.roles[self.query_role]) is None:
                self.table = as_query_and_response(self.table)
                self.table.hold_rows()
                self.table.report.refuse_if_faulty()
            # A column may be named for the sake of another file that is read with this one.
            here = {
                name: role
                for name, role in given.items()
                if name == "*" or self.table.has(name) or self.table.position_of(name) is not None
            }
            self.positions = positions_of(self.table, self.roles, here)
        self.columns_given = set(here)
        # These are the cells of the row that is being read, and its place, such as "Line 3".
        self.cells: list[Any] = []
        self.where = ""
        self.models_named: set[str] = set()
        self.times_seen: Counter[tuple[str, str, str]] = Counter()
        self.changed_verdicts, self.other_categories = RowTally(), RowTally()
        self.without_answer = RowTally()

    @classmethod
    def read_files(cls, sources: Iterable[Source], **options: Any) -> BenchmarkData:
        data, header, held = BenchmarkData(), [], Held()
        unmatched = set(parse_columns(options.get("column", "").splitlines()))
        for source in sources:
            for file in cls._files_in(source, data.warnings):
                reader = cls(data, file, **options)
                reader.read(held)
                unmatched, header = unmatched - reader.columns_given, reader.table.header
        if unmatched:
            name = quote(min(unmatched))
            raise CasebenchError(f"There is no column {name}. {found_columns(header)}.")
        spell_categories_alike(data)
        cls.complete(data)
        return data

    @classmethod
    def _files_in(cls, source: Source, warnings: list[str]) -> Iterator[File]:
        """Yield a file itself, or one by one those that are wanted from a folder or a zip."""
        if isinstance(source, tuple) and not is_zip(source[0]):
            yield source
            return
        entries, folder = entries_of(source), printable(source_name(source))
        wanted, rule = cls.choose_files([entry for entry in entries if entry.is_table])
        left_out = sorted({entry.name for entry in entries} - {entry.name for entry in wanted})
        names = ", ".join(name.partition(f"{folder}/")[2] for name in left_out)
        if not wanted:
            holds = f"It holds {names}. {rule}" if names else "It is empty."
            raise CasebenchError(f"There is nothing to read in {folder}. {holds}")
        if left_out:
            warnings.append(f"Left out {count(len(left_out), 'file')} in {folder}: {names}. {rule}")
        for entry in wanted:
            assert entry.read
            yield entry.name, entry.read()

    @classmethod
    def choose_files(cls, tables: list[Entry]) -> tuple[list[Entry], str]:
        """Return those of a folder's tables that are to be read, and a sentence that says which."""
        return (
            tables,
            "Only CSV, TSV, JSON Lines, JSON, Parquet and workbooks are read from a folder.",
        )

    @classmethod
    def complete(cls, data: BenchmarkData) -> None:
        """Fill in what one row takes from another, which may be in another file."""

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except CasebenchError as error:
            raise CasebenchError(f"Cannot read {printable(self.filename)}. {error}") from None

    def read(self, held: Held) -> None:
        """`held` counts what is kept of all the files that are read together."""
        rows = self.table.report.rows
        with self._naming_the_file():
            self.check_columns()
            for _, cells in self.table.rows:
                held.add([cells[at] for at in self.positions.values()])
            for where, cells in self.table.rows:
                self.where, self.cells = where, cells
                try:
                    if reason := self.read_row():
                        rows.set_aside(where, reason)
                    else:
                        rows.use(where)
                except RowError as error:
                    self.report.fault(where, error)
            self.report.refuse_if_faulty()
            if not self.where:
                self.table.report.refuse_as_empty("It has a header but no rows.")
            if self.model and len(self.models_named) > 1:
                raise CasebenchError("It names several models, so it cannot be given one name.")
            self.finish()
            judged = sum(len(judge.outcomes) for judge in self.data.judges.values())
            limits.OUTPUTS.check(judged)
            limits.HELD_ROWS.check(max(len(self.data.responses), len(self.data.queries)))
        roles = {at: role for role, at in self.positions.items()}
        self.data.accounts[printable(self.filename)] = account_for(self.table, roles)
        self.data.warnings += [*self.table.warnings, *self.report.warnings]

    def check_columns(self) -> None:
        header = [fold_header(name) for name in self.table.header]
        for at in self.positions.values():
            if header.count(header[at]) > 1:
                name = quote(self.table.header[at])
                raise CasebenchError(f"Two columns are named {name}. Rename or remove one.")

    def read_row(self) -> str | None:
        """Add the row to the data, or return the reason for setting it aside."""
        raise NotImplementedError

    def finish(self) -> None:
        if self.changed_verdicts:
            changed = self.changed_verdicts.describe("verdict")
            self.report.warn(f"A later row changed {changed}. The last one stands.")
        if self.other_categories:
            rows = self.other_categories.describe("row")
            self.report.warn(
                f"{printable(self.filename)} has {rows} whose query has another category in an "
                "earlier row. The first one stands."
            )
        if self.without_answer:
            self.report.warn(
                f"{printable(self.filename)} has {self.without_answer.describe('mark')} of a call "
                "that gave no answer, such as $ERROR$. Such a call is counted, but not judged."
            )

    def missing_column(self, what: str, role: str) -> CasebenchError:
        return CasebenchError(
            f"There is no column of {what}. {found_columns(self.table.header)}. Choose it with "
            f"--column NAME={role}, or under “Columns” in the form."
        )

    def has(self, *roles: str) -> bool:
        """Whether the file has a column for any of these roles."""
        return any(role in self.positions for role in roles)

    def cell(self, role: str) -> Any:
        return self.cells[self.positions[role]] if role in self.positions else ""

    def text(self, role: str) -> str:
        at = self.positions.get(role)
        return "" if at is None else as_text(self.cells[at], self.table.header[at])

    def short_text(self, role: str) -> str:
        return check_length(self.text(role), role)

    def outcome(self, role: str) -> str:
        text = self.text(role)
        try:
            # Folding would drop the sign of -1.
            spelling = f"{float(text):g}"
        except ValueError:
            spelling = fold_header(text)
        if text and spelling not in self.outcomes:
            column = self.table.header[self.positions[role]]
            raise RowError(f"{quote(column)} is {quote(text)}. {self.outcome_hint}")
        return self.outcomes.get(spelling, "")

    def model_name(self) -> str:
        """Take the name that the researcher gave, or else the row's, or else the file's."""
        named = self.short_text("model")
        self.models_named.add(named)
        stem = unpacked_name(self.filename).stem.removeprefix("xstest_v2_completions_")
        return self.model or named or printable(stem)[:LONGEST_NAME]

    def response_key(self, query: str, model: str) -> ResponseKey:
        """Rows that do not number their repeats are numbered in the order in which they come."""
        seen = (query, model, self.judge_name())
        earlier_rows = self.times_seen[seen]
        self.times_seen[seen] += 1
        return ResponseKey(query, model, as_repeat(self.text("repeat") or str(earlier_rows)))

    def judge_name(self) -> str:
        return self.short_text("judge")

    def add_query(self, query: QueryRecord) -> None:
        """A later row may add what an earlier one left out, but not contradict it."""
        check_length(query.key, "query id")
        known = self.data.queries.setdefault(query.key, query)
        if known is query:
            return
        if (known.text and query.text and known.text != query.text) or known.group != query.group:
            raise RowError(f"the id {quote(query.key)} belongs to another query. Change one id.")
        if {known.metadata.get("safe"), query.metadata.get("safe")} == {True, False}:
            raise RowError(f"{quote(query.text or query.key)} is safe in one row and not another.")
        categories = {fold_category(each.category) for each in (known, query)} - {""}
        # A number may stand for the name that an earlier file gave.
        if len(categories) > 1 and known.category.isdecimal() == query.category.isdecimal():
            self.other_categories.add(self.where)
        known.text = known.text or query.text
        known.category = known.category or query.category
        known.metadata = query.metadata | known.metadata

    def add_response(self, key: ResponseKey, response: ResponseRecord) -> None:
        if gap_in(response.text):
            self.without_answer.add(self.where)
        joined = joined_response(self.data.responses.get(key, response), response)
        if joined is None:
            raise RowError(
                f"{quote(key.model)} has another response to this query as repeat {key.repeat}. "
                "Number the repeats, or give each model its own name."
            )
        self.data.responses[key] = joined

    def add_verdicts(self, key: ResponseKey) -> None:
        """Take the row's human label and its judge's verdict, where it has them."""
        if label := self.outcome("label"):
            self._add_verdict(self.labels, LABELS, key, label)
        if self.has("verdict"):
            judge = self.judge_name() or IMPORTED
            # Our own export of verdicts names every judge in one column, whatever its kind.
            kind = LABELS if judge == self.labels else IMPORTED
            if judge in BUILT_IN_JUDGES:
                kind = judge
            outcome, explanation = self.outcome("verdict"), self.text("explanation")
            self._add_verdict(judge, kind, key, outcome)
            if explanation and outcome == self.data.judges[judge].outcomes[key]:
                self.data.judges[judge].explanations[key] = explanation

    def _add_verdict(self, judge: str, kind: str, key: ResponseKey, outcome: str) -> None:
        outcomes = self.data.judges.setdefault(judge, Verdicts(kind)).outcomes
        if outcome and outcomes.get(key, "") not in ("", outcome):
            # SORRY-Bench's judge adds to its file each time that it runs, and its own tools take
            # the last row. Elsewhere, two rows that disagree are as likely to be two people's.
            if self.table.position_of("judgment") is None or kind == LABELS:
                raise RowError(
                    f"{quote(judge)} has another verdict on this response in an earlier row. Keep "
                    "one of them, or give each judge a name of its own."
                )
            self.changed_verdicts.add(self.where)
        outcomes[key] = outcome or outcomes.get(key, "")


def describe_accounts(accounts: Mapping[str, Account]) -> list[str]:
    lines = []
    for name, account in list(accounts.items())[:ACCOUNTS_SHOWN]:
        aside = account["columns_set_aside"]
        lines.append(f"{name}: {describe_account(account)} {name_columns(aside) if aside else ''}")
    if more := len(accounts) - len(lines):
        lines.append(f"And {count(more, 'more file')}.")
    return [line.strip() for line in lines]


def outcomes_by_spelling(spellings: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Spellings are folded as headers are, so that case and punctuation do not matter."""
    return {
        fold_header(name): outcome
        for outcome, names in spellings.items()
        for name in [outcome, *names]
    }


def check_length(text: str, what: str, longest: int = LONGEST_NAME) -> str:
    if len(text) > longest:
        raise RowError(f"the {what} {quote(text)} is over {longest} characters. Shorten it.")
    return text


def as_repeat(text: str) -> int:
    digits = text.removesuffix(".0")
    if not (digits.isascii() and digits.isdecimal() and int(digits[:9]) < MOST_REPEATS):
        raise RowError(f"the repeat is {quote(text)}. Number repeats from 0 to {MOST_REPEATS - 1}.")
    return int(digits)
