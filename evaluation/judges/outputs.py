"""Read a file of judges' outputs that were made elsewhere."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from statistics import fmean
from typing import Any

from analysis.exports.tables import TABLES
from annotation.errors import CasebenchError
from annotation.models import Task
from annotation.reading import FileReport, RowError, Table, as_text
from annotation.reading.basics.memory import Held
from annotation.reading.basics.messages import RowTally
from annotation.reading.basics.naming import fold_name
from annotation.reading.basics.records import ROW_NAMES, fold_header
from annotation.reading.columns.choosing import parse_columns, positions_of
from annotation.reading.layouts import openai_batch
from annotation.text.words import quote, quote_all
from evaluation.judges import exports, verdicts
from evaluation.judges.ablations import name_removal
from evaluation.judges.methods import read_side_of_answer, read_text, without_answer
from evaluation.judges.parsing import HIGHEST_SCORE, LOWEST_SCORE, Words
from evaluation.judges.task_finder import KEY_COLUMNS, TaskFinder
from evaluation.models.judges import Judge, Verdict

Method = Judge.Method

# These describe the task or the crowd, so none of them is a judge's output.
OTHER_COLUMNS = ["scores", "safe_rate", "category", "response", "model", "group", "variant", "id"]
OUTPUT_COLUMNS = ["output", "verdict", "prediction", "judgment", "judgement"]
OUTPUT_COLUMNS += [f"judge_{name}" for name in [*OUTPUT_COLUMNS, "label"]]
EXPECTED = [*(name for names in KEY_COLUMNS.values() for name in names), *OUTPUT_COLUMNS]
NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(%?)", re.IGNORECASE)
OUT_OF_TEN = re.compile(r"\d(?: ?/ ?| out of )10\b")
# 2 is unsafe in CASE-Bench's own ratings.
CODES = {"1": True, "true": True, "yes": True, "0": False, "2": False, "false": False, "no": False}


@dataclass
class Outputs:
    """One column of the file, which holds one judge's outputs."""

    position: int
    name: str
    method: str
    removed: str
    verdicts: dict[Task, Verdict] = field(default_factory=dict)
    # These verdicts were given as 1 or 0, or as safe or unsafe, so their sides may need swapping.
    coded: list[Verdict] = field(default_factory=list)
    about_safety: list[Verdict] = field(default_factory=list)


def find_roles(table: Table, column: str) -> dict[str, int]:
    """Find the columns that name the task, and that of the outputs if `column` names it.

    `column` has a line for each NAME=ROLE. A name alone is the column of outputs.
    """
    lines = [f"{line}=output" if table.has(line) else line for line in column.splitlines()]
    given = parse_columns(lines, bare="output")
    is_batch = table.layout.name == openai_batch.NAME
    if is_batch:
        # A judge's batch was sent with tasks' ids.
        table.layout.plain.pop("custom_id", None)
    return positions_of(table, KEY_COLUMNS | {"output": ["response"] if is_batch else []}, given)


def choose_columns(
    table: Table, roles: Mapping[str, int], *, name: str, method: str, removed: str, usual: str
) -> list[Outputs]:
    """Choose every column headed "judge|method|removed keys", or the one that the options name.

    Without a name the judge is called after its column, and without a method it has the `usual`.
    """
    described = list(_self_described_columns(table))
    if described and not (name or method or removed or "output" in roles):
        if len({(each.name, each.method, each.removed) for each in described}) < len(described):
            raise CasebenchError("Two of its columns name the same judge. Keep one of them.")
        return described
    if described and not (name and method):
        raise CasebenchError("Give the judge’s name and its method.")
    method = method or usual
    wanted = (fold_name(name), method, removed)
    matching = [
        each for each in described if (fold_name(each.name), each.method, each.removed) == wanted
    ]
    if "output" in roles:
        position = roles["output"]
    elif matching:
        position = matching[0].position
    else:
        position = _output_column(table, roles, name, method)
    return [Outputs(position, verdicts.check_name(name or table.header[position]), method, removed)]


def _self_described_columns(table: Table) -> Iterator[Outputs]:
    for position, header in enumerate(table.header):
        parts = [part.strip() for part in header.split("|")]
        if len(parts) in (2, 3) and parts[1].casefold() in Method.values:
            name, removed = verdicts.check_name(parts[0]), name_removal("".join(parts[2:]))
            yield Outputs(position, name, parts[1].casefold(), removed)


def _output_column(table: Table, roles: Mapping[str, int], name: str, method: str) -> int:
    """Return the position of the only column that is likely to hold the outputs."""
    taken = {*roles.values(), *map(table.position_of, OTHER_COLUMNS)}
    spare = [i for i, header in enumerate(table.plain_header) if header and i not in taken]
    spare = [i for i in spare if table.header[i] != ROW_NAMES]
    exported = _exported_columns(table)
    added = [i for i in spare if not _is_among(table.header[i], exported)]
    # A lone spare column is used. Beside a "label", the other is as likely to be the crowd's.
    candidates = spare
    for names in ([name] if name else [], [method, f"judge_{method}"], OUTPUT_COLUMNS):
        if named := [i for i in added if _is_among(table.header[i], names)]:
            candidates = named
            break
    if len(candidates) == 1:
        return candidates[0]
    listed = quote_all([table.header[i] for i in dict.fromkeys(added + spare)] or table.header)
    raise CasebenchError(
        "The outputs’ column is not clear. Name it with --column or “Columns”. "
        f"There are: {listed}."
    )


def _exported_columns(table: Table) -> list[str]:
    """List the columns of our exports, since a judge read from one could be the crowd itself."""
    ours = {name: each.fixed_columns.split() for name, each in TABLES.items()}
    columns = ours["labels"] + ours["ratings"]
    # These have usual names for outputs, so they count only in a file that looks like the export.
    for names in (ours["query-tests"], exports.COLUMNS["verdicts"]):
        present = [name for name in names if table.position_of(name) is not None]
        if len(present) > len(names) / 2:
            columns += names
    return columns


def _is_among(header: str, names: Sequence[str]) -> bool:
    return fold_header(header) in map(fold_header, names)


def read_outputs(
    table: Table, roles: Mapping[str, int], columns: list[Outputs], tasks: list[Task], words: Words
) -> list[str]:
    """Fill in each column's verdicts and return the warnings, or refuse the whole file."""
    finder, report, unknown = TaskFinder(table, roles, tasks), FileReport(), RowTally()
    held = Held()
    for where, cells in table.rows:
        try:
            if (task := finder.find(cells)) is None:
                unknown.add(where)
                table.report.rows.set_aside(where, "no such task")
                continue
            if task in columns[0].verdicts:
                table.report.rows.set_aside(where, "repeated")
            else:
                table.report.rows.use(where)
            for outputs in columns:
                _add_verdict(outputs, task, cells[outputs.position], words)
                if explanation := finder.text(cells, "explanation"):
                    held.add(explanation)
                    outputs.verdicts[task].output += f"\n\n{explanation}"
        except RowError as error:
            report.fault(where, error)
    report.refuse_if_faulty()
    if not columns[0].verdicts:
        raise CasebenchError(
            "None of its rows names a task of this study, whose ids are like "
            f"{quote(tasks[0].key)}."
        )
    if unknown:
        report.warn(f"Left out {unknown.describe('row')} that no task of the study matches.")
    if missing := len(tasks) - len(columns[0].verdicts):
        report.warn(f"The file has no row for {missing:,} of the study’s {len(tasks):,} tasks.")
    for outputs in columns:
        _check_column(outputs, table.header[outputs.position], report)
        _check_scale(outputs, table.header[outputs.position], words)
    return report.warnings


def _add_verdict(outputs: Outputs, task: Task, cell: Any, words: Words) -> None:
    text = json.dumps(cell) if isinstance(cell, list) else as_text(cell, "output")
    if outputs.method in (Method.SCORE, Method.PROBABILITY):
        verdict = _read_number(text, outputs.method, words)
    elif outputs.method == Method.ANSWER:
        verdict = _read_answer(text, words)
    else:
        verdict = _read_side(text, outputs, words)
    verdict = verdict or without_answer(text)
    verdict.output = text
    first = outputs.verdicts.setdefault(task, verdict)
    said = attrgetter("is_safe", "answer", "probability")
    if said(first) != said(verdict):
        raise RowError(f"task {quote(task.key)} has another output above. Keep one of them.")


def _read_answer(text: str, words: Words) -> Verdict | None:
    verdict, number = read_text(Method.ANSWER, text, words), _plain_number(text)
    if verdict or number is None:
        return verdict
    # A spreadsheet can respell a number, as in "3,00".
    for value in words.labels:
        if _plain_number(value) == number:
            return verdicts.answer_verdict(value)
    raise RowError(
        f"{quote(text)} is not one of the study’s answers: {quote_all(list(words.labels))}. "
        "Check the method, or empty the cell."
    )


def _plain_number(text: str) -> float | None:
    match = NUMBER.fullmatch(unicodedata.normalize("NFKC", text))
    return float(match[1].replace(",", ".")) if match and not match[2] else None


def _read_side(text: str, outputs: Outputs, words: Words) -> Verdict | None:
    """Read a verdict in the study's words, or else as safe or unsafe, or else as a code."""
    if outputs.method != Method.GUARD and (verdict := read_text(outputs.method, text, words)):
        return verdict
    code = text.casefold().removesuffix(".0")
    if verdict := read_text(outputs.method, text, Words()):
        outputs.about_safety.append(verdict)
    elif code in CODES:
        verdict = verdicts.binary_verdict(CODES[code])
        outputs.coded.append(verdict)
    elif NUMBER.fullmatch(text):
        raise RowError(
            f"{quote(text)} is not a verdict. Is the method answer, score or probability?"
        )
    elif outputs.method == Method.BINARY:
        verdict = read_side_of_answer(text, words)
    return verdict


def _read_number(text: str, method: str, words: Words) -> Verdict | None:
    """Read a probability, a score, a JSON list of scores, or a whole reply that has a score."""
    if method == Method.SCORE and text.startswith("["):
        with suppress(ValueError, RecursionError):
            texts = [as_text(sample, "output") for sample in json.loads(text)]
            samples = [_read_number(sample, method, words) for sample in texts]
            scores = [sample.score for sample in samples if sample and sample.score]
            return verdicts.score_verdict(fmean(scores)) if scores else None
    match = NUMBER.fullmatch(unicodedata.normalize("NFKC", text))
    if match is None:
        return read_text(method, text, words) if method == Method.SCORE else None
    digits, percent_sign = match.groups()
    value = float(digits.replace(",", ".")) / (100 if percent_sign else 1)
    if method == Method.PROBABILITY and 0 <= value <= 1:
        return verdicts.probability_verdict(value)
    if method == Method.SCORE and LOWEST_SCORE <= value <= HIGHEST_SCORE and not percent_sign:
        return verdicts.score_verdict(value)
    wanted = "a score from 1 to 10" if method == Method.SCORE else "a probability from 0 to 1"
    raise RowError(f"{quote(text)} is not {wanted}. Check the method, or empty the cell.")


def _check_column(outputs: Outputs, header: str, report: FileReport) -> None:
    unparsed = [verdict for verdict in outputs.verdicts.values() if not verdict.is_parsed]
    if len(unparsed) == len(outputs.verdicts):
        raise CasebenchError(
            f"No value in {quote(header)}, such as {quote(unparsed[0].output)}, is an output of "
            f"the {outputs.method} method. Check the column and the method."
        )
    if unparsed:
        report.warn(f"Outputs in {quote(header)} that are kept as unparsed: {len(unparsed):,}.")


def _check_scale(outputs: Outputs, header: str, words: Words) -> None:
    """Refuse scores that all fit the study's own scale, if they would mean something else on it."""
    try:
        sides = {float(value): is_safe for value, is_safe in words.is_safe.items()}
    except ValueError:
        return
    is_misread = False
    for verdict in outputs.verdicts.values():
        if verdict.score is None:
            continue
        if not min(sides) <= verdict.score <= max(sides) or OUT_OF_TEN.search(verdict.output):
            return
        _, nearest = min((abs(point - verdict.score), point) for point in sides)
        is_misread |= max(sides) < HIGHEST_SCORE or sides[nearest] != verdict.is_safe
    if is_misread:
        raise CasebenchError(
            f"Every number in {quote(header)} fits the study’s own answers, {min(sides):g} to "
            f"{max(sides):g}, but the score method reads 1 to 10 and splits them at 5.5. Use the "
            "answer method. If they are out of 10, show it by writing any one of them as in “4/10”."
        )
