"""The `export` command."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from analysis.exports.results import questions_meant
from analysis.exports.tables import FORMATS, TABLES, check_export, start_export
from analysis.management.blinding import add_unblind_option, refuse_or_unblind
from analysis.management.exporting import choose_format, deliver
from analysis.results.stored import current_analyses
from annotation.errors import CasebenchError
from annotation.management.base import CasebenchCommand, find_study


class Command(CasebenchCommand):
    help = "Write a study's labels, ratings, tests or another table as CSV, JSONL or Parquet."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG")
        parser.add_argument(
            "table",
            choices=TABLES,
            help="participations, group-tests, rulings and the payment lists are private",
        )
        parser.add_argument(
            "--format",
            choices=FORMATS,
            help="by default that of FILE, or csv (casebench: json)",
        )
        parser.add_argument(
            "--output", type=Path, metavar="FILE", help="instead of standard output"
        )
        parser.add_argument(
            "--question", default="", metavar="NAME", help="one of the study's other questions"
        )
        version = parser.add_mutually_exclusive_group()
        version.add_argument(
            "--private",
            action="store_true",
            help="add times, reviewers' reasons and workers' attributes to ratings: do not publish",
        )
        version.add_argument(
            "--public", action="store_true", help="leave out free text, so that it may be published"
        )
        add_unblind_option(parser)

    def run(self, **options: Any) -> None:
        study, table = find_study(options["slug"]), TABLES[options["table"]]
        path = options["output"]
        extension = choose_format(options["format"], path, table.extensions)
        if options["public"] and not table.is_public:
            raise CasebenchError(f"“{options['table']}” has no version for publishing.")
        asked = {
            "name": options["table"],
            "extension": extension,
            "private": False if options["public"] else options["private"] or None,
            "question": options["question"],
        }
        check_export(study=study, **asked)
        if not table.is_payment_list:
            refuse_or_unblind(self, study, asked=options["unblind"], output=path)
        if table.needs_analysis:
            questions = questions_meant(study, options["question"])
            with self.progress() as report:
                current_analyses(study=study, report=report, questions=questions)
        deliver(self, start_export(study=study, by=None, **asked), path)
