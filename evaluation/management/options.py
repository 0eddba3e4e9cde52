"""The options and steps that are shared by the commands that call models."""

import sys
import time
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError
from annotation.management.base import CasebenchCommand
from annotation.management.files import read_file
from annotation.models import Study
from annotation.text.words import escape_controls
from evaluation.endpoints.forms import HIGHEST_CAP
from evaluation.endpoints.instructions import edit_prompt, find_prompt
from evaluation.endpoints.plans import RunPlan, prepare_run
from evaluation.endpoints.runs import run_here, summarise_run
from evaluation.models.endpoints import Reply, Run

# A notice that keeps changing, such as the count of retries, is printed at most this often.
SECONDS_BETWEEN_NOTICES = 15


def positive_integer(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= HIGHEST_CAP:
        raise ArgumentTypeError(f"“{text}” is not a whole number above 0")
    return int(text)


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument("--endpoint", required=True, metavar="NAME", help="the model to call")
    parser.add_argument(
        "--token-cap",
        type=positive_integer,
        metavar="N",
        help="stop before using more tokens (the corrected estimate and a margin)",
    )
    parser.add_argument("--dry-run", action="store_true", help="print the estimate and stop")


def run_or_estimate(command: CasebenchCommand, plan: RunPlan, options: Mapping[str, Any]) -> None:
    estimate = plan.estimate()
    if options["dry_run"]:
        command.answer(estimate.as_json(), str(estimate))
        return
    command.stderr.write(str(estimate), style_func=str)
    run = prepare_run(plan, estimate, by=None, token_cap=options["token_cap"])
    printer = _NoticePrinter(command, run)
    try:
        with command.progress() as show_progress:

            def report(share: float, step: str) -> None:
                show_progress(share, step)
                printer.print_changes(pause=SECONDS_BETWEEN_NOTICES)

            job = run_here(run=run, report=report)
    finally:
        printer.print_changes(pause=0)
    summary = summarise_run(run) | (job.result or {})
    if failed := summary["replies"][Reply.Outcome.FAILED]:
        command.warn(f"{failed:,} of the calls failed. Repeat the command to try only those again.")
    command.answer(summary, summary["summary"])


class _NoticePrinter:
    def __init__(self, command: CasebenchCommand, run: Run) -> None:
        self.command, self.run = command, run
        self.printed: dict[str, str] = dict(run.notices)
        self.printed_at: dict[str, float] = {}

    def print_changes(self, *, pause: float) -> None:
        stored = Run.objects.filter(pk=self.run.pk).values_list("notices", flat=True).first()
        for subject, sentence in (stored or {}).items():
            now = time.monotonic()
            is_due = subject not in self.printed_at or now - self.printed_at[subject] >= pause
            if is_due and sentence != self.printed.get(subject):
                self.printed[subject], self.printed_at[subject] = sentence, now
                if self.command.stderr.isatty():
                    # The progress bar replaces this stream with one that prints above the bar.
                    sys.stderr.write(f"{escape_controls(sentence)}\n")
                else:
                    self.command.stderr.write(sentence, style_func=str)


def add_prompt_options(parser: ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--set", type=Path, metavar="FILE", help="store its text as a new version")
    choice.add_argument(
        "--prompt-version",
        type=positive_integer,
        metavar="N",
        help="the version to print (the latest)",
    )


def show_prompt(
    command: CasebenchCommand, study: Study, purpose: str, options: Mapping[str, Any]
) -> None:
    if options["set"]:
        try:
            text = read_file(options["set"], limits.SMALL_FILE).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise CasebenchError(f"Save {options['set']} as UTF-8 text.") from None
        edit_prompt(study=study, purpose=purpose, text=text, by=None)
    prompt = find_prompt(study, purpose, options["prompt_version"])
    command.stderr.write(f"{prompt}:", style_func=str)
    command.answer({"version": prompt.version, "text": prompt.text}, prompt.text)
