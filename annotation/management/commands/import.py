"""The `casebench import` command."""

from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path
from typing import Any

from annotation.importing.imports import import_file
from annotation.importing.options import ImportOptions
from annotation.management.base import CasebenchCommand
from annotation.management.files import read_files, stream_of
from annotation.reading.columns.choosing import parse_columns
from annotation.reading.columns.roles import ROLE_LABELS


class Command(CasebenchCommand):
    help = "Read tasks or ratings from a CSV, Excel, JSON or Parquet file into a study."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--study", required=True, metavar="SLUG", help="created if it is new")
        parser.add_argument(
            "--positive",
            action="append",
            metavar="ANSWER",
            help="the answer that rates count; repeat it to pool several",
        )
        parser.add_argument(
            "--scale",
            action="store_true",
            default=None,
            help="the answers are points on a scale, compared by their mean",
        )
        parser.add_argument("--unsure", metavar="ANSWER", help="the answer that tests leave out")
        parser.add_argument(
            "--tasks-per-worker",
            type=int,
            metavar="B",
            help="the most tasks that one worker rated, for ratings without worker ids",
        )
        parser.add_argument("--baseline", metavar="CONDITION", help="what others are compared with")
        parser.add_argument(
            "--column",
            action="append",
            metavar="NAME=ROLE",
            help=f"read a column as one of: {', '.join(ROLE_LABELS)}; can be repeated",
        )
        parser.add_argument(
            "--images",
            type=Path,
            action="append",
            metavar="ZIP",
            help="a zip of the images that the tasks name, or one image; can be repeated",
        )
        parser.add_argument("--sheet", metavar="NAME", help="the workbook's sheet to read")
        parser.add_argument("--replace", action="store_true", help="remove a draft's tasks first")
        parser.add_argument(
            "--remove-missing",
            action="store_true",
            help="remove a draft's tasks that the file lacks",
        )
        parser.add_argument("--sandbox", action="store_true", help="make a new study a sandbox")
        parser.add_argument("--tasks-only", action="store_true", help="leave any ratings out")
        parser.add_argument("--dry-run", action="store_true", help="check, and store nothing")

    def run(self, **options: Any) -> None:
        path: Path = options["file"]
        columns, content = parse_columns(options["column"] or []), stream_of(path)
        passed_on = ["sheet", *(field.name for field in fields(ImportOptions))]
        with self.progress() as report:
            summary = import_file(
                content=content,
                filename=path.name,
                slug=options["study"],
                columns=columns,
                images=read_files(options["images"] or []),
                report=report,
                **{name: options[name] for name in passed_on},
            )
        self.warn(*summary.warnings)
        study = summary.study
        verb = "Would import" if options["dry_run"] else "Imported"
        done = f"{verb} {summary} into the {study.origin} study “{study.slug}”."
        lines = [f"{done} {summary.outcome}".strip(), summary.account_text, *summary.changes]
        deletes = options["replace"] or options["remove_missing"]
        if summary.missing_tasks and not deletes and study.state == study.State.DRAFT:
            lines.append("To remove the tasks that it lacks, import it with --remove-missing.")
        self.answer(summary.as_json(), *lines)
