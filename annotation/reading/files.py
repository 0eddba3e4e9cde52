"""A file whose layout and columns are known, ready to be read into a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

from annotation.reading import mturk, own_exports
from annotation.reading.builder import DatasetBuilder
from annotation.reading.casebench import is_casebench, map_keys, read_casebench
from annotation.reading.columns import (
    Columns,
    apply_given,
    check_columns,
    guess_by_name,
    name_unused,
    settle,
)
from annotation.reading.guessing import (
    ask_about_other_layouts,
    guess_context_fields,
    guess_wide_layout,
    values_at,
)
from annotation.reading.long_form import read_long_form
from annotation.reading.messages import Report
from annotation.reading.records import Dataset
from annotation.reading.reshaping import lengthen, number_rows
from annotation.reading.table import Table

SAMPLE_ROWS = 300


class MappedFile:
    """`columns` and `sample` can be shown even if `read` then refuses the file."""

    def __init__(
        self,
        table: Table,
        *,
        report: Report,
        answers: Sequence[str] | None = None,
        given: Mapping[str, str] | None = None,
        named: Sequence[str] = (),
    ) -> None:
        self.is_casebench = is_casebench(table)
        self.is_mturk = mturk.is_mturk(table)
        if self.is_mturk:
            table = mturk.unpack_assignments(table, report)
        rows = iter(table.rows)
        first = list(islice(rows, SAMPLE_ROWS))
        table.rows = chain(first, rows)
        self.sheets = table.sheets
        self.sample = [list(cells) for _, cells in first]
        self.columns = Columns.of(table.header)
        self._table, self._report, self._answers = table, report, answers
        self._named = named
        if self.is_casebench:
            map_keys(self.columns, given or {})
        else:
            self._map_columns(given or {}, [*(answers or ()), *named])

    def _map_columns(self, given: Mapping[str, str], likely_answers: list[str]) -> None:
        columns, header, report = self.columns, self._table.header, self._report
        apply_given(columns, given)
        if own_exports.is_own_export(header):
            kept, settings = own_exports.READ_BACK, own_exports.SETTINGS
            others = [at for at, name in columns.unknown() if name not in kept]
            columns.assign("ignore", others)
            filled = [at for at in others if values_at(self.sample, at)]
            columns.leave_out([at for at in filled if columns.names[at] not in settings])
        if self.is_mturk:
            mturk.guess_mturk_columns(columns, self.sample, report)
            header = [mturk.short_name(name) for name in header]
        else:
            guess_by_name(columns, header, report)
        guess_context_fields(columns, header, self.sample, report)
        if "*" not in given and not self.is_mturk:
            ask_about_other_layouts(columns, self.sample)
            guess_wide_layout(columns, self.sample, likely_answers, report)
        settle(columns, rest=given.get("*"))

    def read(self) -> Dataset:
        """Walk the rows, which can be done once."""
        report, is_own = self._report, own_exports.is_own_export(self._table.header)
        builder = DatasetBuilder(
            answers=self._answers, report=report, verbatim=is_own, named=self._named
        )
        if self.is_casebench:
            dataset = read_casebench(
                self._table, columns=self.columns, builder=builder, report=report
            )
        else:
            table, columns = self._long_form()
            dataset = read_long_form(table, columns=columns, builder=builder, report=report)
        dataset.left_out = name_unused(self.columns, report)
        row = dict(zip(self.columns.names, self.sample[0], strict=True))
        dataset.stopped_early = own_exports.stopped_early(row)
        if is_own and not self.is_casebench:
            own_exports.restore_settings(dataset, row)
        return dataset

    def _long_form(self) -> tuple[Table, Columns]:
        table, columns = self._table, self.columns
        if own_exports.is_own_export(table.header):
            table = replace(table, rows=own_exports.set_follow_ups_aside(table, self._report))
        if set(columns.roles) == {"worker_answer"}:
            table, columns = number_rows(table, columns)
            self._report.warn("No column names the tasks, so each row is one, numbered from 1.")
        with self._report.faults_first():
            if self.is_mturk:
                mturk.check_mturk_columns(columns)
            check_columns(columns)
        return lengthen(table, columns)
