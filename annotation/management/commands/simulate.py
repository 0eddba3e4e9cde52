"""This command fills a sandbox with simulated workers."""

from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from annotation.errors import CasebenchError
from annotation.management.base import CasebenchCommand, find_study
from annotation.simulation.conduct import Script
from annotation.simulation.opinions import Effect
from annotation.simulation.runs import simulate


class Command(CasebenchCommand):
    help = "Fill an open sandbox study with simulated workers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("slug", metavar="SLUG")
        add("--url", help="go through the pages of the server at this address")
        add("--concurrency", type=int, default=1, metavar="C", help="workers at once (1)")
        add("--seed", type=int, default=0, metavar="S", help="decides their answers (0)")
        add("--careless", type=float, default=0, metavar="F", help="share who answer blindly (0)")
        add("--dropout", type=float, default=0, metavar="F", help="share who leave midway (0)")
        add("--scripted", type=float, default=0, metavar="F", help="share who are scripts (0)")
        add(
            "--script",
            action="append",
            choices=[each.value for each in Script],
            help="a kind of script; repeat it for several (all)",
        )
        add(
            "--first-side",
            type=float,
            default=0,
            metavar="F",
            help="share who always choose the response that is shown first (0)",
        )
        add(
            "--effect",
            action="append",
            metavar="NAME=VALUE:SIZE",
            help="plant an effect in log-odds, of a factor's level, condition, model or attribute, "
            "such as role=nurse:1.2; role=nurse,consent=given:0.8 is an interaction",
        )

    def run(self, **options: Any) -> None:
        study = find_study(options["slug"])
        names = ("url", "concurrency", "seed", "careless", "dropout", "scripted", "first_side")
        given = {name: options[name] for name in names}
        given["scripts"] = options["script"] or ()
        given["effects"] = [_read_effect(each) for each in options["effect"] or ()]
        with self.progress() as report:
            run = simulate(study=study, report=report, **given)
        if run.pause_reason:
            self.warn(f"The study paused itself: {run.pause_reason}.")
        for sentence in run.blocking_quotas:
            self.warn(sentence)
        rarer = {
            "held for review": run.held,
            "screened out": run.screened_out,
            "found it full after the warm-up": run.found_full,
        }
        others = "".join(f"; {fate}: {workers:,}" for fate, workers in rarer.items() if workers)
        self.answer(
            asdict(run),
            f"{run.workers:,} simulated workers gave {run.ratings:,} ratings. "
            f"“{study.slug}” has {run.counted:,} of its {run.target:,} counted.",
            f"Workers accepted: {run.accepted:,}; excluded: {run.excluded:,}; "
            f"dropped out: {run.dropped:,}{others}.",
        )


def _read_effect(text: str) -> Effect:
    when, _, size = text.rpartition(":")
    try:
        parts = (part.split("=", 1) for part in when.split(","))
        return {name.strip(): value.strip() for name, value in parts}, float(size)
    except ValueError:
        raise CasebenchError(f"--effect is “{text}”; it must look like role=nurse:1.2.") from None
