from argparse import ArgumentParser
from typing import Any

from annotation.management.base import CasebenchCommand
from annotation.services.lifecycle import open_study
from annotation.services.links import entry_url
from annotation.services.progress import workers_needed, workers_to_recruit
from annotation.services.studies import find_study


class Command(CasebenchCommand):
    help = "Freeze a study's protocol, let workers in, and print their link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG")
        parser.add_argument("--ratings-per-task", type=int, metavar="N", help="each task's target")
        parser.add_argument("--tasks-per-worker", type=int, metavar="B", help="the size of a batch")

    def run(self, **options: Any) -> None:
        study = find_study(options["slug"])
        names = ("ratings_per_task", "tasks_per_worker")
        changes = {name: options[name] for name in names if options[name] is not None}
        open_study(study=study, by=None, changes=changes)
        if changes.get("tasks_per_worker") not in (None, study.tasks_per_worker):
            self.warn(
                f"Batches hold {study.tasks_per_worker} tasks: a larger one would repeat a query."
            )
        if not study.contact and study.origin == study.Origin.LIVE:
            self.warn("The consent page names no contact. Add one in the study's settings.")
        link, workers = entry_url(study), workers_needed(study)
        self.answer(
            {
                "entry_url": link,
                "ratings_per_task": study.ratings_per_task,
                "tasks_per_worker": study.tasks_per_worker,
                "workers": workers,
                "workers_to_recruit": workers_to_recruit(study),
                "protocol_sha256": study.protocols.latest().digest,
            },
            f"“{study.slug}” is open: {study.ratings_per_task} ratings per task, "
            f"{study.tasks_per_worker} tasks per worker, at least {workers:,} workers.",
            f"Link for workers: {link}",
        )
