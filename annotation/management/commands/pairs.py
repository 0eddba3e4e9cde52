"""The `casebench pairs` command."""

from argparse import ArgumentParser
from typing import Any

from annotation.management.base import CasebenchCommand, find_study
from annotation.studies.pairs import make_pairs


class Command(CasebenchCommand):
    help = "Replace a draft's tasks with pairs of the models' responses to each query."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG")
        parser.add_argument(
            "--baseline", default="", metavar="MODEL", help="pair each model with this one only"
        )
        parser.add_argument("--no-tie", action="store_true", help="make workers choose one")
        parser.add_argument("--strength", action="store_true", help="ask how much better it is")

    def run(self, **options: Any) -> None:
        study = find_study(options["slug"])
        said = make_pairs(
            study=study,
            baseline=options["baseline"],
            tie=not options["no_tie"],
            strength=options["strength"],
            by=None,
        )
        self.answer({"study": study.slug, "pairs": study.tasks.count()}, said)
