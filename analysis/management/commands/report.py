"""The `report` command."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from analysis.management.blinding import add_unblind_option, refuse_if_blind, refuse_or_unblind
from analysis.models.results import file_prefix
from analysis.opening.preregistration import preregistration
from analysis.report.document import report_files
from analysis.results.stored import current_analysis, log_export
from annotation.errors import CasebenchError
from annotation.management.base import CasebenchCommand, find_study
from annotation.management.files import write_file
from annotation.models import Study
from annotation.records.closed_questions import as_primary


class Command(CasebenchCommand):
    help = "Write a study's report as HTML, with its tables as LaTeX and its figures."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG")
        parser.add_argument("--output", type=Path, metavar="FOLDER", help="SLUG-report by default")
        parser.add_argument(
            "--question", default="", metavar="NAME", help="one of the study's other questions"
        )
        parser.add_argument(
            "--preregistration",
            action="store_true",
            help="write only the preregistration, which needs no ratings",
        )
        add_unblind_option(parser)

    def run(self, **options: Any) -> None:
        study, question = find_study(options["slug"]), options["question"]
        # A wrong name is refused before anything is unblinded.
        as_primary(study, question)
        folder = options["output"] or Path(f"{file_prefix(study, question)}-report")
        if options["preregistration"]:
            self._write_preregistration(study, folder)
            return
        # A refusal leaves no folder behind, and a folder that cannot be made unblinds nothing.
        refuse_if_blind(study, asked=options["unblind"])
        _make(folder)
        refuse_or_unblind(self, study, asked=options["unblind"], output=folder / "report.html")
        with self.progress() as report:
            analysis = current_analysis(study=study, report=report, question=question)
            report(0.95, "Writing the report")
            files = report_files(analysis)
        log_export(analysis, "the report", by=None)
        for name, content in files.items():
            write_file(folder / name, [content])
        self.answer(
            {"output": str(folder), "files": list(files)},
            f"Wrote {folder / 'report.html'}, with its tables and figures beside it.",
        )

    def _write_preregistration(self, study: Study, folder: Path) -> None:
        text, path = preregistration(study), folder / "preregistration.html"
        _make(folder)
        write_file(path, [text])
        self.answer({"output": str(folder), "files": [path.name]}, f"Wrote {path}.")


def _make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CasebenchError(f"Cannot make the folder {folder}: {error.strerror}.") from None
