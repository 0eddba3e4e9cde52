"""The command `casebench judge`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from analysis.management.blinding import add_unblind_option, refuse_or_unblind
from analysis.management.exporting import choose_format, deliver
from annotation.errors import CasebenchError
from annotation.management.base import CommandWithActions
from annotation.management.files import stream_of
from annotation.management.form_options import add_option
from annotation.models import Study
from annotation.records.closed_questions import as_primary
from evaluation.endpoints.catalogue import find_endpoint
from evaluation.endpoints.instructions import Purpose
from evaluation.judges import exports, running
from evaluation.judges.ablations import name_removal
from evaluation.judges.cards import detail_cards
from evaluation.judges.findings import main_cards
from evaluation.judges.forms import QUESTION_HELP, JudgeForm, OutputsForm
from evaluation.judges.importing import import_judges
from evaluation.judges.leaderboards import current_leaderboard, require_scorable
from evaluation.judges.verdicts import delete_judge
from evaluation.management.options import (
    add_prompt_options,
    add_run_options,
    positive_integer,
    run_or_estimate,
    show_prompt,
)
from evaluation.models.judges import Judge, describe_judge, judges_of

IMPORT_OPTIONS = ["name", "method", "removed", "positive"]
RUN_OPTIONS = ["method", "name", "positive", "samples", "ablations", "prompt_version"]
DETAIL_IN_THE_TERMINAL = ["metrics", "intervals", "comparisons", "ablations"]


class Command(CommandWithActions):
    help = "Run or import model judges, and score them against the crowd."

    def add_actions(self) -> None:
        parser = self.add_action("import", "import outputs made elsewhere", slug=False)
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--study", dest="slug", required=True, metavar="SLUG")
        for name in IMPORT_OPTIONS:
            add_option(parser, name, OutputsForm.base_fields[name], default="")
        parser.add_argument(
            "--column",
            action="append",
            default=[],
            metavar="NAME[=ROLE]",
            help="the column of outputs, or another's role, such as id=task_id; can be repeated",
        )
        _add_question_option(parser)

        parser = self.add_action("run", "have a model judge the study's tasks")
        add_run_options(parser)
        _add_question_option(parser)
        fields = JudgeForm.base_fields
        for name in ("method", "name", "positive"):
            add_option(parser, name, fields[name])
        add_option(parser, "samples", fields["samples"], default=None, help="scores to average (3)")
        parser.add_argument("--no-context", action="store_true", help="show it the query alone")
        parser.add_argument(
            "--ablate",
            dest="ablations",
            action="append",
            default=[],
            metavar="KEYS",
            help="also judge without these, such as sender+recipient or context; can be repeated",
        )
        parser.add_argument(
            "--prompt-version", type=positive_integer, metavar="N", help="(the latest)"
        )

        _add_scoring_options(self.add_action("score", "print the leaderboard"))

        parser = self.add_action("export", "write a table")
        parser.add_argument("table", nargs="?", choices=exports.COLUMNS, default="leaderboard")
        parser.add_argument("--format", choices=exports.FORMATS, help="csv, or as FILE ends")
        parser.add_argument("--output", type=Path, metavar="FILE")
        _add_scoring_options(parser)

        parser = self.add_action("prompt", "print or replace a method's instructions")
        prompted = [method for method in Judge.Method.values if method in Purpose.values]
        parser.add_argument("--method", choices=prompted, required=True)
        add_prompt_options(parser)

        parser = self.add_action("delete", "delete a judge")
        parser.add_argument("--name", required=True)
        parser.add_argument("--method", required=True, choices=Judge.Method.values)
        add_option(parser, "removed", OutputsForm.base_fields["removed"])
        _add_question_option(parser)

    def do_import(self, study: Study, **options: Any) -> None:
        imported = import_judges(
            study=as_primary(study, options["question"]),
            content=stream_of(options["file"]),
            filename=options["file"].name,
            by=None,
            column="\n".join(options["column"]),
            **{name: options[name] for name in IMPORT_OPTIONS},
        )
        self.warn(*imported.warnings)
        self.answer(imported.as_json(), f"Imported {imported}.", imported.account_text)

    def do_run(self, study: Study, **options: Any) -> None:
        plan = running.plan_judging(
            study=as_primary(study, options["question"]),
            endpoint=find_endpoint(options["endpoint"]),
            with_context=not options["no_context"],
            **{name: options[name] for name in RUN_OPTIONS},
        )
        run_or_estimate(self, plan, options)

    def do_score(self, study: Study, **options: Any) -> None:
        study = as_primary(study, options["question"])
        result = self._score(study, paper=options["paper"], unblind=options["unblind"])
        text: list[Any] = []
        detail = [card for card in detail_cards(result) if card.name in DETAIL_IN_THE_TERMINAL]
        for card in [*main_cards(result), *detail]:
            text += [card.title, *card.lead]
            if card.table:
                text.append(card.table.for_terminal())
            text += card.warnings
        self.answer(result, *text)

    def do_export(self, study: Study, table: str, paper: bool, **options: Any) -> None:
        study = as_primary(study, options["question"])
        path = options["output"]
        asked = "jsonl" if self.as_json and not path else options["format"]
        extension = choose_format(asked, path, exports.FORMATS)
        exports.check_format(table, extension)
        if table != "verdicts":
            self._score(study, paper=paper, unblind=options["unblind"])
        export = exports.export_table(
            study=study, table=table, extension=extension, paper=paper, by=None
        )
        deliver(self, export, path)

    def do_prompt(self, study: Study, **options: Any) -> None:
        show_prompt(self, study, options["method"], options)

    def do_delete(self, study: Study, **options: Any) -> None:
        name, method, removed = options["name"], options["method"], name_removal(options["removed"])
        judges = judges_of(as_primary(study, options["question"]))
        judge = judges.filter(name=name, method=method, removed=removed).first()
        if judge is None:
            raise CasebenchError(f"There is no judge {describe_judge(name, method, removed)}.")
        delete_judge(judge=judge, by=None)
        self.answer({"deleted": str(judge)}, f"Deleted {judge}.")

    def _score(self, study: Study, *, paper: bool, unblind: bool) -> dict[str, Any]:
        # This comes first, so that a command which can only fail does not unblind the study.
        require_scorable(study, paper=paper)
        refuse_or_unblind(self, study, asked=unblind)
        with self.progress() as report:
            return dict(current_leaderboard(study=study, paper=paper, report=report).result)


def _add_scoring_options(parser: ArgumentParser) -> None:
    parser.add_argument("--paper", action="store_true", help="score as the CASE-Bench paper does")
    add_unblind_option(parser)
    _add_question_option(parser)


def _add_question_option(parser: ArgumentParser) -> None:
    parser.add_argument("--question", default="", metavar="NAME", help=QUESTION_HELP)
