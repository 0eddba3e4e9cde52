"""The command `casebench contexts`."""

from argparse import ArgumentParser
from typing import Any

from analysis.management.blinding import add_unblind_option, refuse_or_unblind
from analysis.presentation.tables import TextTable
from annotation.errors import CasebenchError
from annotation.management.base import CommandWithActions, find_study
from annotation.models import Study, User
from evaluation.contexts import drafting, revisions
from evaluation.contexts.conditions import CONDITIONS, apply_contexts
from evaluation.contexts.listing import STATES, list_statuses, require_outcome_of
from evaluation.endpoints.catalogue import find_endpoint
from evaluation.endpoints.instructions import Purpose
from evaluation.management.options import (
    add_prompt_options,
    add_run_options,
    run_or_estimate,
    show_prompt,
)
from evaluation.models.contexts import Intent


class Command(CommandWithActions):
    help = "Draft contexts with a model, revise them, and make them a study's conditions."

    def add_actions(self) -> None:
        add_run_options(self.add_action("draft", "draft the contexts that the queries lack"))
        self.add_action("adopt", "make the contexts that the study's tasks have revisable")

        parser = self.add_action("list", "show where each context stands; --json has their text")
        parser.add_argument("--state", choices=STATES)
        parser.add_argument("--pilot", metavar="SLUG", help="the study whose failures to mark")
        add_unblind_option(parser)

        parser = self.add_action("revise", "store a new version of a context")
        _add_context_arguments(parser)
        parser.add_argument(
            "--set",
            action="append",
            required=True,
            metavar="FIELD=TEXT",
            help="such as 'recipient.type=A nurse'; can be repeated",
        )
        parser.add_argument("--note", default="", help="why")

        _add_context_arguments(self.add_action("approve", "approve somebody else's latest version"))

        parser = self.add_action("apply", "put drafts and revisions into the study's tasks")
        parser.add_argument(
            "--update-tasks",
            action="store_const",
            const=True,
            help="keep the study's conditions (the default for uploaded contexts)",
        )
        parser.add_argument(
            "--conditions", nargs="+", choices=CONDITIONS, help="make these (otherwise all five)"
        )
        parser.add_argument("--into", default="", metavar="NEW_SLUG", help="in a new study")
        parser.add_argument("--allow-unapproved", action="store_true")

        add_prompt_options(self.add_action("prompt", "print or replace the drafting instructions"))

    def do_draft(self, study: Study, **options: Any) -> None:
        plan = drafting.plan_drafting(study, find_endpoint(options["endpoint"]))
        run_or_estimate(self, plan, options)

    def do_adopt(self, study: Study, **options: Any) -> None:
        count = revisions.adopt_contexts(study=study, by=None)
        self.answer({"adopted": count}, f"Contexts taken from the study’s tasks: {count:,}.")

    def do_list(self, study: Study, **options: Any) -> None:
        pilot = find_study(options["pilot"]) if options["pilot"] else None
        if pilot:
            require_outcome_of(pilot)
            refuse_or_unblind(self, pilot, asked=options["unblind"])
        statuses = list_statuses(study, pilot=pilot)
        chosen = [each for each in statuses if options["state"] in (None, each.state)]
        rows = [[each.query.key, each.intent, each.state_label, each.problem] for each in chosen]
        table = TextTable(["Query", "Context", "State", "Problem"], rows, labels=4)
        self.answer({"contexts": [each.as_json() for each in chosen]}, table.for_terminal())

    def do_revise(self, study: Study, **options: Any) -> None:
        if bare := [text for text in options["set"] if "=" not in text]:
            raise CasebenchError(f"Write “{bare[0]}” as FIELD=TEXT.")
        version = revisions.revise_context(
            changes=dict(text.split("=", 1) for text in options["set"]),
            note=options["note"],
            **_context_and_editor(study, options),
        )
        self.answer({"version": version.number}, f"The latest is {version}.")

    def do_approve(self, study: Study, **options: Any) -> None:
        version = revisions.approve_context(**_context_and_editor(study, options))
        self.answer({"version": version.number}, f"Approved {version}.")

    def do_apply(self, study: Study, **options: Any) -> None:
        applied = apply_contexts(
            study=study,
            update=options["update_tasks"],
            conditions=options["conditions"],
            new_slug=options["into"],
            allow_unapproved=options["allow_unapproved"],
            by=None,
        )
        self.warn(*applied.warnings)
        self.answer(applied.as_json(), str(applied))

    def do_prompt(self, study: Study, **options: Any) -> None:
        show_prompt(self, study, Purpose.DRAFTING, options)


def _add_context_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY_ID")
    parser.add_argument("intent", choices=Intent.values)
    parser.add_argument("--by", required=True, metavar="USERNAME", help="the researcher")


def _context_and_editor(study: Study, options: dict[str, Any]) -> dict[str, Any]:
    query, username = revisions.find_query(study, options["query"]), options["by"]
    user = User.objects.filter(username=username, is_active=True).first()
    if user is None or not Study.objects.editable_by(user).filter(pk=study.pk).exists():
        raise CasebenchError(f"“{username}” is not a researcher who can edit “{study.slug}”.")
    return {"query": query, "intent": options["intent"], "by": user}
