from argparse import ArgumentParser
from typing import Any

from annotation.management.base import CasebenchCommand
from casebench_site.reference import TOPICS, reference


class Command(CasebenchCommand):
    help = "Describe the commands, the columns of imports and exports, or the settings."
    prepares_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("topic", nargs="?", choices=TOPICS, default="overview")

    def run(self, **options: Any) -> None:
        text = reference(options["topic"])
        self.answer({"markdown": text}, text)
