"""Take a table with plain columns through the rest of reading: their roles, and its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from annotation.errors import CasebenchError
from annotation.reading.basics.account import BOOKKEEPING, name_columns
from annotation.reading.basics.records import PAIR_ANSWERS, Dataset, Table, distinct_names
from annotation.reading.columns import assigning
from annotation.reading.columns.roles import HOW_TO_MAP, Columns
from annotation.reading.datasets.builder import DatasetBuilder
from annotation.reading.datasets.long_form import read_long_form
from annotation.reading.datasets.ratings import RatingCollector
from annotation.reading.layouts import casebench, jspsych, own_exports
from annotation.reading.layouts.wide import number_rows, to_long_form


class MappedFile:
    """A file whose layout and columns are known, and whose rows are yet to be read.

    Its `columns` can be shown even if `read` then refuses the file.
    """

    def __init__(
        self,
        table: Table,
        given: Mapping[str, str],
        *,
        answers: Sequence[str] = (),
        named: Sequence[str] = (),
        goal: str = "",
    ) -> None:
        self.table, report = table, table.report
        self.is_casebench = casebench.is_casebench(table)
        self._is_own_export = own_exports.is_own_export(table.header)
        self._nested = own_exports.NestedCells()
        names = distinct_names(table.header)
        sample = [list(cells) for cells in table.first_rows()]
        roles = ["" if name else "ignore" for name in names]
        self.columns = Columns(names, roles, sample, report, table.plain_header, table.layout)
        assigning.apply_given(self.columns, given)
        if self.is_casebench:
            casebench.assign_roles(self.columns, rest=given.get("*"))
        else:
            if self._is_own_export:
                own_exports.leave_out_results(self.columns)
            likely = [*answers, *named]
            rest = given.get("*")
            assigning.assign_roles(self.columns, rest=rest, likely_answers=likely, goal=goal)
        if self.columns.has("response_b") and not answers:
            answers = PAIR_ANSWERS
        ratings = RatingCollector(answers, named, report, verbatim=self._is_own_export)
        self._builder = DatasetBuilder(ratings, report, verbatim=self._is_own_export)

    def read(self) -> Dataset:
        """Read the rows. This uses them up, so it can be called only once."""
        if self.is_casebench:
            dataset = casebench.read_items(self.table, self.columns, self._builder)
        else:
            dataset = read_long_form(*self._long_form(), self._builder)
        self._give_account(dataset)
        first_row = dict(zip(self.columns.names, self.columns.sample[0], strict=True))
        # This says whether the ratings' study stopped tasks once their majority was settled.
        dataset.stopped_early = str(first_row.get("stopped_early")).lower() == "true"
        if self._is_own_export and not self.is_casebench:
            self._nested.restore(dataset)
            own_exports.restore_settings(dataset, first_row)
        return dataset

    def _give_account(self, dataset: Dataset) -> None:
        columns, report = self.columns, self.table.report
        used, aside = {}, {}
        for at, (name, role) in enumerate(zip(columns.names, columns.roles, strict=True)):
            if at in columns.aside or (name and role == "ignore" and name not in self._settings()):
                aside[name] = columns.aside.get(at, BOOKKEEPING)
            elif name:
                used[name] = "setting" if role == "ignore" else role
        dataset.account = report.rows.account(self.table.layout.name, used, aside)
        dataset.left_out = [columns.names[at] for at in columns.unused]
        if dataset.left_out:
            report.warn(
                f"{name_columns({name: aside[name] for name in dataset.left_out})} To use one, "
                f"choose its role {HOW_TO_MAP} NAME=ROLE. The role metadata keeps a column with "
                "the tasks, so don't give it to one that is about a person."
            )

    def _settings(self) -> set[str]:
        return own_exports.SETTINGS if self._is_own_export else set()

    def _long_form(self) -> tuple[Table, Columns]:
        """Check the roles, and return the table with a row for each task or rating."""
        table, columns = self.table, self.columns
        if self._is_own_export:
            table = replace(table, rows=own_exports.set_follow_ups_aside(table))
            table = replace(table, rows=self._nested.walk(table, self._builder))
        if set(columns.roles) - {"ignore"} == {"worker_answer"} and not columns.unused:
            table, columns = number_rows(table, columns)
            table.report.warn("No column names the tasks, so each row is one, numbered from 1.")
        try:
            assigning.check_columns(columns)
        except CasebenchError:
            # Faults found so far may be the cause of this refusal, so they take its place.
            table.report.refuse_if_faulty()
            raise
        if table.layout.has_other_screens:
            table = replace(table, rows=jspsych.rated_screens(table, columns))
        return to_long_form(table, columns)
