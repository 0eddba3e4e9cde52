"""These base classes give commands --json, progress bars and subcommands."""

import json
import signal
import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType
from typing import Any

from django.core.management.base import BaseCommand, CommandParser, OutputWrapper
from rich.console import Console
from rich.progress import Progress
from rich.text import Text

from annotation.backups.upgrading import prepare_database
from annotation.database.outages import outages_explained
from annotation.errors import CasebenchError
from annotation.jobs.runner import Report
from annotation.models import Study
from annotation.text.words import escape_controls


class CasebenchCommand(BaseCommand):
    """Every command extends this. A subclass implements `run`, and prints with `answer`."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }
    prepares_database = True

    def run(self, **options: Any) -> None:
        raise NotImplementedError

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        add_json_option(parser)
        return parser

    def run_from_argv(self, argv: list[str]) -> None:
        # If it were killed outright, a Celery worker would take up its job and go on spending.
        handle_stop_signals(signal.default_int_handler)
        self.stderr = _EscapingOutput(sys.stderr)
        self.stderr.style_func = self.style.ERROR
        # A table that is piped or redirected is data, and keeps every character.
        if sys.stdout.isatty():
            self.stdout = _EscapingOutput(sys.stdout)
        super().run_from_argv(argv)

    def handle(self, *args: Any, **options: Any) -> None:
        self.as_json = options.pop("json", False)
        with outages_explained():
            if self.prepares_database:
                prepare_database()
            self.run(**options)

    def answer(self, document: Mapping[str, Any], *text: Any) -> None:
        """Print the result: as JSON for scripts, or as lines and tables for people."""
        if self.as_json:
            self.stdout.write(json.dumps(document, indent=2, allow_nan=False))
        else:
            console = _console(is_terminal=self.stdout.isatty())
            with console.capture() as printed:
                for item in text:
                    console.print(item, soft_wrap=isinstance(item, str))
            # The console has escaped the text, and `write` would escape its styles too.
            self.stdout.writelines([printed.get()])
        self.stdout.flush()

    def warn(self, *messages: str) -> None:
        for message in messages:
            self.stderr.write(f"Warning: {message}", style_func=self.style.WARNING)

    @contextmanager
    def progress(self) -> Iterator[Report]:
        """Yield a function that shows progress on standard error: a bar, or a line per step."""
        console = _console(is_terminal=self.stderr.isatty(), stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("", total=1)

            def report(share: float, step: str) -> None:
                step = escape_controls(step)
                if not console.is_terminal and step != bar.tasks[0].description:
                    self.stderr.write(f"{step}...", style_func=str)
                bar.update(task, completed=share, description=step)

            yield report


class CommandWithActions(CasebenchCommand):
    """This command has subcommands. The action NAME is run by the method `do_NAME`.

    That method gets the options as keywords, and also `study` if one of them is `slug`.
    """

    action_metavar = "ACTION"

    def add_actions(self) -> None:
        raise NotImplementedError

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.subparsers = parser.add_subparsers(
            dest="action", required=True, metavar=self.action_metavar
        )
        self.add_actions()

    def add_action(
        self, name: str, purpose: str, *, slug: bool = True, description: str = ""
    ) -> ArgumentParser:
        """Add a subcommand. Its first argument is a study's slug, unless `slug` is false."""
        parser = self.subparsers.add_parser(name, help=purpose, description=description or purpose)
        if slug:
            parser.add_argument("slug", metavar="SLUG")
        add_json_option(parser)
        return parser

    def find_study(self, slug: str) -> Study:
        return find_study(slug)

    def run(self, **options: Any) -> None:
        if "slug" in options:
            options["study"] = self.find_study(options["slug"])
        getattr(self, f"do_{options['action']}", self.do_other)(**options)

    def do_other(self, **options: Any) -> None:
        """Run an action that has no method of its own."""
        raise NotImplementedError


def find_study(slug: str, *, or_benchmark: bool = False) -> Study:
    study = Study.objects.filter(slug=slug).first()
    if study is None:
        known = ", ".join(Study.objects.values_list("slug", flat=True)[:20])
        hint = f"The studies are: {known}." if known else "`casebench import` creates one."
        raise CasebenchError(f"There is no study “{slug}”. {hint}")
    if study.kind != Study.Kind.CROWD and not or_benchmark:
        raise CasebenchError(f"“{slug}” is a benchmark: use `casebench {study.kind}`.")
    return study


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", default=SUPPRESS, help="print one JSON document"
    )


class _EscapingOutput(OutputWrapper):
    def write(  # type: ignore[override, unused-ignore]
        self, msg: str = "", style_func: Any = None, ending: str | None = None
    ) -> None:
        super().write(escape_controls(msg), style_func, ending)


class _EscapingConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        """Rich passes every line, cell and caption through here before it measures them."""
        return super().render_str(escape_controls(text), **options)


def _console(*, is_terminal: bool, stderr: bool = False) -> Console:
    return _EscapingConsole(
        stderr=stderr,
        force_terminal=is_terminal,
        width=None if is_terminal else 160,
        # Square brackets and colons in users' text are only text.
        markup=False,
        emoji=False,
        highlight=False,
    )


def handle_stop_signals(handler: Callable[[int, FrameType | None], object]) -> None:
    """Handle Ctrl+C, `kill` and the closing of the terminal alike."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # nohup ignores SIGHUP so that the process outlives its terminal.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
