"""The `rulings` command."""

from pathlib import Path
from typing import Any

from analysis.results.stored import current_analysis
from analysis.rulings import giving, picking
from analysis.rulings.files import import_rulings
from analysis.rulings.listing import cases_of, ruling_json
from analysis.rulings.picking import Rule
from annotation.management.base import CommandWithActions
from annotation.management.files import stream_of
from annotation.models import Study
from annotation.reading.columns.choosing import parse_columns
from annotation.text.words import printable


class Command(CommandWithActions):
    help = "Give disputed tasks to experts, and import, decide or withdraw their rulings."

    def add_actions(self) -> None:
        refer = self.add_action("refer", "pick tasks, and give them to experts")
        refer.add_argument("--expert", action="append", required=True, metavar="USERNAME")
        rule = refer.add_mutually_exclusive_group(required=True)
        rule.add_argument("--ties", action="store_true", help="tasks whose vote is tied")
        rule.add_argument(
            "--agreement-below", type=float, metavar="PERCENT", help="tasks of low agreement"
        )
        rule.add_argument("--judge", default="", metavar="NAME", help="where this judge disagrees")
        rule.add_argument("--task", action="append", default=[], metavar="TASK_ID")
        refer.add_argument("--show-crowd", action="store_true", help="show the crowd's answers")
        take_back = self.add_action("take-back", "end an expert's access; their rulings stand")
        take_back.add_argument("expert", metavar="USERNAME")
        self.add_action("list", "show how each task stands")
        file = self.add_action("import", "read task_id, ruling, and perhaps reason and expert")
        file.add_argument("file", type=Path, metavar="FILE")
        file.add_argument("--column", action="append", default=[], metavar="NAME=ROLE")
        decide = self.add_action("decide", "decide between experts who disagree")
        decide.add_argument("task", metavar="TASK_ID")
        decide.add_argument("answer", metavar="ANSWER")
        decide.add_argument("--reason", required=True)
        withdraw = self.add_action("withdraw", "withdraw a ruling, by the id that `list` shows")
        withdraw.add_argument("id", type=int, metavar="ID")

    def do_refer(self, *, study: Study, judge: str, task: list[str], **options: Any) -> None:
        below, analysis = options["agreement_below"], None
        chosen = {Rule.TIES: options["ties"], Rule.LOW_AGREEMENT: below is not None}
        chosen |= {Rule.BY_HAND: task, Rule.JUDGE: True}
        rule = next(each for each, is_chosen in chosen.items() if is_chosen)
        picking.require_tasks_fixed(study)
        if not task:
            with self.progress() as report:
                analysis = current_analysis(study=study, report=report)
        ids = picking.pick_tasks(study, analysis, rule=rule, below=below, judge=judge, tasks=task)
        message = picking.refer_tasks(
            study=study,
            task_ids=ids,
            experts=options["expert"],
            shows_crowd=options["show_crowd"],
            picked=picking.describe_rule(rule, below, judge),
            by=None,
        )
        self.answer({"tasks": len(ids), "message": message}, message)

    def do_other(self, **options: Any) -> None:
        """Run `take-back`, whose name no method can have."""
        message = picking.take_back(study=options["study"], expert=options["expert"], by=None)
        self.answer({"message": message}, message)

    def do_list(self, *, study: Study, **options: Any) -> None:
        picking.require_tasks_fixed(study)
        cases, experts = cases_of(study), picking.experts_of(study)
        lines = ["{expert} has ruled on {ruled} of {tasks}.".format(**each) for each in experts]
        for case in cases:
            lines.append(f"{case.key}: {case.state} {case.ruling}".rstrip())
            lines += [f"  {r.pk}. {r.author}: {r.answer}. {r.reason}" for r in case.rulings]
        document = {"experts": experts, "tasks": [case.as_json() for case in cases]}
        self.answer(document, *map(printable, lines or ["There are no rulings."]))

    def do_import(self, *, study: Study, file: Path, column: list[str], **options: Any) -> None:
        outcome = import_rulings(
            study=study,
            content=stream_of(file),
            filename=file.name,
            columns=parse_columns(column),
            by=None,
        )
        self.answer(outcome, outcome["message"])

    def do_decide(self, *, study: Study, task: str, answer: str, reason: str, **_: Any) -> None:
        ruling = giving.decide(study=study, task=task, answer=answer, reason=reason, by=None)
        self.answer(ruling_json(ruling), f"Decided {ruling}.")

    def do_withdraw(self, *, study: Study, **options: Any) -> None:
        ruling = giving.withdraw(study=study, ruling_id=options["id"], by=None)
        self.answer(ruling_json(ruling), f"Withdrew the ruling {ruling}.")
