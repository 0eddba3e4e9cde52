"""Read Casebench's own exports back as they were written."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from annotation.errors import CasebenchError
from annotation.factors import Factor
from annotation.reading.basics.meanings import fold_answer
from annotation.reading.basics.messages import RowError, RowTally
from annotation.reading.basics.records import Dataset, Meaning, Table, WarmUpRecord, fold_header
from annotation.reading.basics.shapes import has_type
from annotation.reading.basics.values import as_context, as_side, as_text, check_length, clean_json
from annotation.reading.columns.roles import NAMES, OWN_METADATA, PAIR_NAMES, Columns
from annotation.reading.datasets.builder import DatasetBuilder, TaskFields
from annotation.reading.datasets.task_fields import with_shown

SIGNATURE = {"taskid", "queryid", "stoppedearly"}
# The other columns are results, such as a task's `label`, which is nobody's answer.
READ_BACK = {*NAMES, *PAIR_NAMES, "images", "worker_group", *OWN_METADATA} - {"warm_up", "count"}
SETTINGS = {
    *("baseline", "positive_answer", "also_positive", "unsure_answer", "unsure_rule", "scale"),
    *("most_tasks_per_worker", "stopped_early", "follow_up", "share_at_look"),
    *("design", "margin", "other_questions", "warm_up_answers", "factors", "interactions"),
    "planned_groups",
    # This is each worker's mean, which is worked out again from their warm-up answers.
    "warm_up",
    # This is read back from the workers' pseudonyms.
    "simulated",
}
# A spreadsheet would run such a text. It matches after apostrophes too, so that a text which starts
# with one of its own gets a second, and comes back unchanged.
FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")
PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
SHARE = re.compile(r"\d(\.\d+)?(e-\d+)?")


def escape_formula(text: str) -> str:
    """Put an apostrophe before what looks like a formula, so that spreadsheets keep it as text."""
    if not FORMULA.match(text) or PLAIN_NUMBER.fullmatch(text):
        return text
    return f"'{text}"


def unescape_formulas(rows: Iterable[tuple[str, list[str]]]) -> Iterator[tuple[str, list[str]]]:
    for where, cells in rows:
        yield where, [cell.removeprefix("'") if FORMULA.match(cell) else cell for cell in cells]


def is_own_export(header: Sequence[str]) -> bool:
    return {fold_header(name) for name in header} >= SIGNATURE


def restore_formulas(table: Table) -> None:
    """Undo `escape_formula`, if the table is an export. JSON is written without it."""
    if not table.typed and is_own_export(table.header):
        table.rows = unescape_formulas(table.rows)


def leave_out_results(columns: Columns) -> None:
    """Leave out what is not read back, and warn only of results that the file does hold."""
    if "answer" in columns.names:
        asked = [at for at, name in columns.unknown() if name.startswith("answer_")]
        columns.assign("other_answer", asked)
        columns.assign("position", [at for at, name in columns.unknown() if name == "position"])
    for prefix, role in {"factor_": "factor", "attribute_": "worker_attribute"}.items():
        columns.assign(role, [at for at, name in columns.unknown() if name.startswith(prefix)])
    if "response_a" in columns.names:
        single = [at for at, name in columns.unknown() if name in PAIR_NAMES.values()]
        columns.assign("ignore", single)
    others = [at for at, name in columns.unknown() if name not in READ_BACK]
    columns.assign("ignore", others)
    results = [at for at in others if columns.names[at] not in SETTINGS]
    columns.leave_out([at for at in results if columns.values_at(at)])


def set_follow_ups_aside(table: Table) -> Iterator[tuple[str, list[Any]]]:
    """Stop counting ratings that were added after a look, which the headline test must not use."""
    flag, counted, reason = map(table.position_of, ("follow_up", "counted", "reason"))
    aside = RowTally()
    for where, cells in table.rows:
        if flag is not None and str(cells[flag]).lower() == "true":
            if counted is None or reason is None:
                raise CasebenchError('Follow-up ratings need the columns "counted" and "reason".')
            cells[counted], cells[reason] = "false", "follow-up after a look"
            aside.add(where)
        yield where, cells
    if aside:
        table.report.warn_of_ratings(
            f"Did not count {aside.describe('follow-up rating')}, collected after a look at the "
            "results, so that the tests are those that were planned."
        )


class NestedCells:
    """Gathers the other questions and the warm-up answers, which only a few rows hold, as JSON."""

    def __init__(self) -> None:
        self._questions: list[Any] = []
        self._answers: list[WarmUpRecord] = []

    def walk(self, table: Table, builder: DatasetBuilder) -> Iterator[tuple[str, list[Any]]]:
        """Yield the table's rows, and then add the warm-up's tasks, which have none."""
        questions, warm_up, worker = map(
            table.position_of, ("other_questions", "warm_up_answers", "worker")
        )
        by_worker: dict[str, tuple[str, Any]] = {}
        for where, cells in table.rows:
            if questions is not None and not self._questions:
                self._questions = _as_list(cells[questions], "other_questions")
            if warm_up is not None and worker is not None and cells[warm_up]:
                # A worker's second list may be the one that has a task's texts.
                by_worker[where] = str(cells[worker]).strip(), cells[warm_up]
            yield where, cells
        answers = {}
        for where, (name, cell) in by_worker.items():
            for item in _as_list(cell, "warm_up_answers"):
                try:
                    answer = _warm_up_answer(item, name, where, builder)
                except RowError as error:
                    raise CasebenchError(
                        f'In {where}, the column "warm_up_answers" has a task of the warm-up, '
                        f"in which {error}"
                    ) from None
                except (AttributeError, KeyError, TypeError, ValueError):
                    raise _damaged("warm_up_answers") from None
                answers[name, answer.task_key] = answer
        self._answers = list(answers.values())

    def restore(self, dataset: Dataset) -> None:
        """Add them to the dataset, with any answers to the primary question that only they name."""
        spellings = {fold_answer(answer): answer for answer in dataset.answers}

        def respelt(answer: str) -> str:
            return answer and spellings.setdefault(fold_answer(answer), answer)

        try:
            for question in self._questions:
                question["shown_after"] = list(map(respelt, question["shown_after"]))
        except (KeyError, TypeError):
            raise _damaged("other_questions") from None
        for record in self._answers:
            record.answer = respelt(record.answer)
        dataset.answers = list(spellings.values())
        dataset.other_questions, dataset.warm_up_answers = self._questions, self._answers


def _warm_up_answer(item: Any, worker: str, where: str, builder: DatasetBuilder) -> WarmUpRecord:
    names = ("task_id", "query_id", "query", "category", "group", "condition", "response", "model")
    texts: dict[str, Any] = {name: as_text(item.get(name) or "", name) for name in names}
    texts |= {name: as_text(item.get(name) or "", name) for name in ("response_b", "model_b")}
    levels = {name: as_text(level, name) for name, level in (item.get("levels") or {}).items()}
    fields = TaskFields(**texts, levels=levels, context=as_context(item.get("context") or ""))
    shown = (item.get("messages") or "", item.get("images") or "", "", "true")
    task, _ = builder.add_task(where, with_shown(fields, *shown, unread=set()), {}, restated=True)
    answer, others = as_text(item["answer"] or "", "answer"), item.get("other_answers")
    check_length(answer, "answer")
    if not worker or not 0 <= item["position"] < 2**15:
        raise ValueError
    side = as_side(item["first_shown"]) if item.get("first_shown") else ""
    position = int(item["position"])
    return WarmUpRecord(task.key, worker, position, answer, dict(others or {}) or None, side)


def restore_settings(dataset: Dataset, row: Mapping[str, Any]) -> None:
    """Take over the settings that decide the results. Every row states them."""
    baseline = str(row.get("baseline", ""))
    if baseline in dataset.conditions:
        dataset.baseline = baseline
    if "positive_answer" in row:
        dataset.meaning = _stated_meaning(dataset.answers, row)
    if share := fold_answer(str(row.get("share_at_look", ""))):
        if not (SHARE.fullmatch(share) and 0 < float(share) <= 1):
            raise _damaged("share_at_look")
        dataset.share_at_look = float(share)
    if margin := fold_answer(str(row.get("margin", ""))):
        if not (SHARE.fullmatch(margin) or PLAIN_NUMBER.fullmatch(margin)):
            raise _damaged("margin")
        dataset.margin = float(margin)
    dataset.factors = _list_in(row, "factors", Factor)
    dataset.interactions = _list_in(row, "interactions", list[str])
    dataset.planned_groups = _list_in(row, "planned_groups", str)
    dataset.design = str(row.get("design", ""))
    dataset.unsure_rule = str(row.get("unsure_rule", ""))
    most = fold_answer(str(row.get("most_tasks_per_worker", "")))
    if most.isdecimal():
        if len(most) > 9:
            raise _damaged("most_tasks_per_worker")
        dataset.most_tasks_per_worker = int(most)
    for task in dataset.tasks:
        rate = str(task.metadata.get("published_rate"))
        if PLAIN_NUMBER.fullmatch(rate):
            task.metadata["published_rate"] = float(rate)


def _stated_meaning(found: list[str], row: Mapping[str, Any]) -> Meaning:
    # The ratings' answers were respelt as they were read, so that "Safe" is "safe" there.
    spellings = {fold_answer(answer): answer for answer in found}

    def respelt(answers: Iterable[Any]) -> list[str]:
        return [spellings.get(fold_answer(text), text) for text in map(str, answers) if text]

    positive = respelt([row["positive_answer"], *_list_in(row, "also_positive")])
    unsure, scale = respelt([row.get("unsure_answer", "")]), respelt(_list_in(row, "scale"))
    is_graded = bool(scale) and set(found) <= {*scale, *unsure}
    answers = dict.fromkeys([*(scale if is_graded else found), *positive, *unsure])
    if scale and not is_graded:
        # Somebody has added answers that the scale lacks, so what they mean is no longer known.
        positive = []
    return Meaning(list(answers), positive, "".join(unsure), is_graded)


def _list_in(row: Mapping[str, Any], name: str, kind: Any = object) -> list[Any]:
    items = _as_list(row.get(name, ""), name)
    if not all(has_type(item, kind) for item in items):
        raise _damaged(name)
    return items


def _as_list(cell: Any, name: str) -> list[Any]:
    """Read a list that is written as JSON, or with spaces between its items."""
    if isinstance(cell, list):
        return cell
    if not str(cell).startswith("["):
        return str(cell).split()
    try:
        return list(clean_json(json.loads(cell), name))
    except (ValueError, RecursionError, RowError):
        raise _damaged(name) from None


def _damaged(name: str) -> CasebenchError:
    return CasebenchError(f'The column "{name}" is damaged. Export the ratings again.')
