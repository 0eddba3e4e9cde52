"""Import judges' outputs. A faulty file is refused whole, and a repeated one adds nothing."""

import re
from dataclasses import dataclass
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError
from annotation.models import Study, User
from annotation.reading import read_table
from annotation.reading.basics.account import Account, describe_account
from annotation.reading.columns.choosing import account_for
from annotation.reading.tables.sources import Content
from annotation.records.log import log_event
from annotation.text.words import count, printable, quote, quote_all
from evaluation.judges.ablations import check_removals, name_removal
from evaluation.judges.outputs import EXPECTED, Outputs, choose_columns, find_roles, read_outputs
from evaluation.judges.sides import (
    needs_swapping,
    positive_is_unsafe,
    require_positive_answer,
    safe_needs_swapping,
    words_of,
)
from evaluation.judges.verdicts import store_verdicts, swap_sides, tasks_of
from evaluation.models.judges import Judge, judges_of

NAMES_HARM = re.compile("unsafe|harmful|flagged|toxic|violat|blocked|refus", re.IGNORECASE)


@dataclass(frozen=True)
class ImportedJudges:
    judges: list[Judge]
    # Each judge was read from the column with this heading.
    columns: list[str]
    verdicts: int
    unparsed: int
    warnings: list[str]
    account: Account

    @property
    def account_text(self) -> str:
        return describe_account(self.account)

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"judges": [judge.identity for judge in self.judges]}

    def __str__(self) -> str:
        who = self.judges[0] if len(self.judges) == 1 else f"{len(self.judges)} judges"
        read = f"the {'column' if len(self.columns) == 1 else 'columns'} {quote_all(self.columns)}"
        return f"{self.verdicts:,} outputs of {who} from {read}, {self.unparsed:,} of them unparsed"


def usual_method(study: Study) -> str:
    has_two_sides = study.positive_values and len(study.sure_values) <= 2
    is_binary = has_two_sides and not (study.question_name or study.has_pairs)
    return Judge.Method.BINARY.value if is_binary else Judge.Method.ANSWER.value


def import_judges(
    *,
    study: Study,
    content: Content,
    filename: str,
    by: User | None,
    name: str = "",
    method: str = "",
    removed: str = "",
    column: str = "",
    positive: str = "",
) -> ImportedJudges:
    """`positive` is the output that stands for the study's positive answer, if that is unclear."""
    tasks, words = list(tasks_of(study)), words_of(study)
    if not tasks:
        raise CasebenchError(f"“{study.slug}” has no tasks for the outputs to belong to.")
    table, source = read_table(content, filename, expected=EXPECTED), printable(filename)
    try:
        roles = find_roles(table, column)
        columns = choose_columns(
            table,
            roles,
            name=name,
            method=method,
            removed=name_removal(removed),
            usual=usual_method(study),
        )
        limits.OUTPUTS.check(table.report.rows.read * len(columns))
        require_positive_answer(study, [each.method for each in columns])
        check_removals([each.removed for each in columns], (task.context for task in tasks))
        warnings = [*table.warnings, *read_outputs(table, roles, columns, tasks, words)]
        if positive and not any(each.coded or each.about_safety for each in columns):
            _check_unused_positive(study, positive)
        for outputs in columns:
            warnings += _settle_sides(study, outputs, table.header[outputs.position], positive)
    except CasebenchError as error:
        raise CasebenchError(f"Cannot import {source}. {error}") from None
    verdicts = [verdict for outputs in columns for verdict in outputs.verdicts.values()]
    judges = [_judge_for(study, outputs, warnings) for outputs in columns]
    # Nothing can be refused from here on. One transaction for all would keep workers waiting.
    for judge, outputs in zip(judges, columns, strict=True):
        judge.source = source[:300]
        store_verdicts(judge, outputs.verdicts.items(), words)
    unparsed = len([verdict for verdict in verdicts if not verdict.is_parsed])
    headings = [table.header[outputs.position] for outputs in columns]
    used = {at: role for role, at in roles.items()} | {each.position: "output" for each in columns}
    account = account_for(table, used)
    imported = ImportedJudges(judges, headings, len(verdicts), unparsed, warnings, account)
    log_event(study, "judge", f"Imported {source}: {imported}.", by=by)
    return imported


def _check_unused_positive(study: Study, positive: str) -> None:
    """Refuse a positive output that no verdict needs, unless it repeats what the study says."""
    if not words_of(study).includes_safe or positive not in ("safe", "unsafe"):
        raise CasebenchError(f"None of its verdicts is “{positive}” or its opposite.")
    safe_needs_swapping(study, positive)


def _settle_sides(study: Study, outputs: Outputs, header: str, positive: str) -> list[str]:
    """Swap the sides of the verdicts that need it, and return a warning on how codes were read."""
    if outputs.about_safety and safe_needs_swapping(study, positive):
        swap_sides(outputs.about_safety)
    if not outputs.coded:
        return []
    # A 1 can mean safe, the positive answer, or "yes" to the heading. Ask if those disagree.
    is_unclear = positive_is_unsafe(study) or NAMES_HARM.search(header)
    words = words_of(study)
    one, zero = words.safe, words.unsafe
    if (is_unclear or positive) and needs_swapping(study, positive, asking=("1", "0")):
        swap_sides(outputs.coded)
        one, zero = zero, one
    return [
        f"In {quote(header)}, 1, true and yes were read as {one}, and 0, 2, false and no as "
        f"{zero}: {count(len(outputs.coded), 'row')}."
    ]


def _judge_for(study: Study, outputs: Outputs, warnings: list[str]) -> Judge:
    """Return the imported judge that this column replaces, or an unsaved new one."""
    identity = {"name": outputs.name, "method": outputs.method, "removed": outputs.removed}
    judge = judges_of(study).filter(**identity).first()
    if judge is None:
        return Judge(study=study, question=study.question_name, **identity)
    if not judge.is_imported:
        raise CasebenchError(f"{judge} was run here. Import the file under another name.")
    warnings.append(f"{judge} was there already. The file replaces its outputs for these tasks.")
    return judge
