"""This command opens a draft study."""

import sys
from argparse import ArgumentParser
from typing import Any

from annotation.access.links import entry_url
from annotation.collection.assignment import batch_size
from annotation.collection.progress import workers_needed, workers_to_recruit
from annotation.database.locking import writing
from annotation.errors import CasebenchError
from annotation.management.base import CasebenchCommand, find_study
from annotation.models import Study
from annotation.models.recruiting import Recruitment
from annotation.recruiters.recruitment import change_terms
from annotation.studies.lifecycle import cautions_if_opened, open_study
from annotation.text.words import count


class Command(CasebenchCommand):
    help = "Freeze a study's protocol, let workers in, and print their link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG")
        parser.add_argument("--ratings-per-task", type=int, metavar="N", help="each task's target")
        parser.add_argument("--tasks-per-worker", type=int, metavar="B", help="the size of a batch")
        parser.add_argument(
            "--design",
            choices=Study.Design.values,
            help="one condition for each worker, the same after common tasks, or all for each",
        )
        parser.add_argument(
            "--warm-up-tasks", type=int, metavar="W", help="how many come before the batch"
        )
        parser.add_argument(
            "--pay-by",
            choices=Recruitment.PayBy.values,
            help="how workers who come by an open link are paid; by default they must give an id",
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="say what the design cannot show, and stop"
        )

    def run(self, **options: Any) -> None:
        study = find_study(options["slug"])
        names = ("ratings_per_task", "tasks_per_worker", "design", "warm_up_tasks")
        changes = {name: options[name] for name in names if options[name] is not None}
        if "warm_up_tasks" in changes and changes.get("design", study.design) != "warm-up":
            raise CasebenchError("--warm-up-tasks needs --design warm-up.")
        cautions = cautions_if_opened(study, changes)
        self.warn(*cautions)
        if options["dry_run"]:
            self.answer({"warnings": cautions}, f"“{study.slug}” can open. It is still a draft.")
            return
        if cautions and sys.stdin.isatty() and not self.as_json:
            reply = input("Its design cannot change afterwards. Open it? [y/N] ")
            if reply.lower() not in ("y", "yes"):
                raise CasebenchError(f"“{study.slug}” is still a draft.")
        with writing():
            if options["pay_by"]:
                change_terms(study=study, changes={"pay_by": options["pay_by"]}, by=None)
            open_study(study=study, by=None, changes=changes)
        if changes.get("tasks_per_worker") not in (None, study.tasks_per_worker):
            self.warn(
                f"Batches hold {study.tasks_per_worker} tasks: a larger one would repeat a query."
            )
        if not study.contact and study.origin == study.Origin.LIVE:
            self.warn("The consent page names no contact. Add one in the study's settings.")
        link, workers = entry_url(study), workers_needed(study)
        dealt = {
            Study.Design.WARM_UP.value: f" after a warm-up of {study.warm_up_tasks}",
            Study.Design.WITHIN.value: " across all conditions",
        }.get(study.design, "")
        self.answer(
            {
                "entry_url": link,
                "ratings_per_task": study.ratings_per_task,
                "tasks_per_worker": study.tasks_per_worker,
                "design": study.design,
                "warm_up_tasks": study.warm_up_tasks,
                "workers": workers,
                "workers_to_recruit": workers_to_recruit(study),
                "protocol_sha256": study.protocols.latest().digest,
                "warnings": cautions,
            },
            f"“{study.slug}” is open: {count(study.ratings_per_task or 0, 'rating')} per task, "
            f"{count(batch_size(study), 'task')} per worker{dealt}, "
            f"at least {count(workers, 'worker')}.",
            f"Link for workers: {link}",
        )
