"""The `casebench tasks` command."""

from argparse import ArgumentParser
from typing import Any

from rich.table import Table
from rich.text import Text

from annotation.importing.removing import remove_tasks
from annotation.management.base import CasebenchCommand, find_study
from annotation.text.words import printable


class Command(CasebenchCommand):
    help = "List a study's tasks, or remove some from a draft."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG")
        parser.add_argument(
            "--remove", action="append", metavar="TASK_ID", help="as listed; can be repeated"
        )

    def run(self, **options: Any) -> None:
        study = find_study(options["slug"])
        if keys := options["remove"]:
            self.answer({"removed": keys}, remove_tasks(study=study, keys=keys, by=None))
            return
        listed = study.tasks.select_related("query", "condition").order_by("pk")
        rows = [(task.key, task.condition.name, task.query_text) for task in listed]
        table = Table("Task id", "Condition", "Query")
        table.columns[0].overflow = "fold"
        for key, condition, query in rows:
            table.add_row(*(Text(printable(cell)) for cell in (key, condition, query[:80])))
        names = ("task_id", "condition", "query")
        tasks = [dict(zip(names, row, strict=True)) for row in rows]
        self.answer({"tasks": tasks}, table if rows else "There are no tasks.")
