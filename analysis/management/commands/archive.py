"""The `archive` command."""

from contextlib import closing
from pathlib import Path
from typing import Any

from analysis.archives.container import CheckedZip
from analysis.archives.options import read_options
from analysis.archives.restoring import restore_archive
from analysis.archives.saving import archive_name, start_archive
from analysis.management.blinding import add_unblind_option, refuse_or_unblind
from analysis.results.stored import analyze_here, lacks_results
from annotation.management.base import CommandWithActions, find_study
from annotation.management.files import open_for_reading, write_file
from annotation.models import Study

FOR_PUBLISHING = (
    "It is for publishing, so it leaves out what could identify anybody. To keep or move "
    "the whole study, use `archive save --private`."
)
PRIVATE = "It is a private copy: it can identify workers, so do not publish it."


class Command(CommandWithActions):
    help = "Save a study as a zip file, or restore one."

    def add_actions(self) -> None:
        save = self.add_action("save", "write an archive that is safe to publish")
        save.add_argument("--output", type=Path, metavar="FILE", help="SLUG-archive.zip by default")
        save.add_argument("--no-results", action="store_true", help="run and include no analysis")
        save.add_argument(
            "--private",
            action="store_true",
            help="the full copy, SLUG-private-archive.zip, which must not be published",
        )
        save.add_argument("--licence", default="", metavar="ID", help="such as CC-BY-4.0")
        save.add_argument(
            "--no-texts",
            action="store_true",
            help="leave out the tasks' texts and images, if their terms forbid passing them on",
        )
        add_unblind_option(save)
        restore = self.add_action("restore", "make a new study from an archive", slug=False)
        restore.add_argument("file", type=Path, metavar="FILE")
        restore.add_argument("--study", default="", metavar="SLUG", help="give it another name")
        verify = self.add_action("verify", "check an archive against its checksums", slug=False)
        verify.add_argument("file", type=Path, metavar="FILE")

    def find_study(self, slug: str) -> Study:
        return find_study(slug, or_benchmark=True)

    def do_save(self, study: Study, private: bool, **options: Any) -> None:
        path = options["output"] or Path(archive_name(study, private=private))
        wanted = read_options(
            study,
            results=not options["no_results"],
            private=private,
            licence=options["licence"],
            texts=not options["no_texts"],
        )
        refuse_or_unblind(self, study, asked=options["unblind"], output=path)
        with self.progress() as report:
            if wanted.results and lacks_results(study):
                analyze_here(study=study, report=report)
            archive = start_archive(study=study, by=None, options=wanted, report=report)
            with closing(archive):
                write_file(path, archive, private=private)
        advice = PRIVATE if private else FOR_PUBLISHING
        self.answer({"output": str(path), "private": private}, f"Wrote {path}.", advice)

    def do_restore(self, **options: Any) -> None:
        with open_for_reading(options["file"]) as file, self.progress() as report:
            restored = restore_archive(file=file, by=None, slug=options["study"], report=report)
        self.warn(*restored.warnings)
        self.answer(restored.as_json(), str(restored))

    def do_verify(self, **options: Any) -> None:
        with open_for_reading(options["file"]) as file:
            archive = CheckedZip(file)
        count, advice = len(archive.files), PRIVATE if archive.is_private else FOR_PUBLISHING
        self.answer({"files": count}, f"All {count} files match their checksums.", advice)
