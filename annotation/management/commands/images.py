"""The `casebench images` command."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from rich.table import Table
from rich.text import Text

from annotation.errors import CasebenchError
from annotation.importing.images import add_images, list_images, set_alt
from annotation.management.base import CasebenchCommand, find_study
from annotation.management.files import read_files
from annotation.text.words import printable


class Command(CasebenchCommand):
    help = "Add the images that a study's tasks name, or list them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG")
        parser.add_argument("files", type=Path, nargs="*", metavar="FILE", help="an image or a zip")
        parser.add_argument("--name", default="", help="what the tasks call this one image")
        parser.add_argument("--alt", default="", metavar="TEXT", help="its alternative text")

    def run(self, **options: Any) -> None:
        study, name, alt = find_study(options["slug"]), options["name"], options["alt"]
        if options["files"]:
            files = read_files(options["files"])
            with self.progress() as report:
                done = add_images(
                    study=study, files=files, name=name, alt=alt, by=None, report=report
                )
            self.warn(*done["warnings"])
            self.answer(done, *done["changes"])
            return
        if alt and not name:
            raise CasebenchError("Say which image the text is for: give its file, or --name.")
        if name:
            set_alt(study=study, name=name, alt=alt, by=None)
        images = list_images(study)
        table = Table("Image", "Pixels", "Alternative text")
        for each in images:
            size = f"{each['width']} × {each['height']}" if each["is_uploaded"] else "missing"
            alts = " / ".join([*each["alt"], *(["missing"] if each["lacks_alt"] else [])])
            table.add_row(*(Text(printable(cell)) for cell in (each["name"], size, alts)))
        self.answer({"images": images}, table if images else "No task names an image.")
