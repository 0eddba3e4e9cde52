"""Measure how CPU time and peak memory grow with a study, beside an earlier commit. It needs Linux.

python -m benchmarks.growth [DIRECTION ...] [--commit b9a3490] [--alone] [--turns 5]

Each direction is measured once at a usual size and once at ten times that, on SQLite. The ratings
are simulated and imported, and their workers are then given draws and ages, as a live study's have.
Every figure is that of a whole process, start-up included. "pages" opens each page of results once,
with its figures. "reference" sets `analyze` on the imported reference study against importing
Django's admin, pandas and scipy.stats, as the median of alternating turns.
"""

import argparse
import compileall
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.growth_studies import SLUG, Shape, write_files
from benchmarks.installation import earlier_code
from tests.processes import CHECKOUT, COMMAND, Installation

REFERENCE = Shape()
# The usual study, and what changes in the one that is ten times as large.
DIRECTIONS = {
    # The ratings stay as many, and every pair of conditions is planned, as it is by default.
    "conditions": (REFERENCE, {"conditions": 50, "queries": 45, "categories": 5}),
    "answers": (Shape(answers=25), {"answers": 250}),
    "queries": (REFERENCE, {"queries": 4500, "workers": 18_900}),
    "workers": (REFERENCE, {"workers": 18_900}),
    "categories": (Shape(categories=15), {"categories": 150}),
    "questions": (Shape(queries=90, categories=9, workers=378, questions=2), {"questions": 20}),
    "factors": (Shape(queries=450, conditions=1, workers=378, factors=2), {"factors": 20}),
    "judges": (Shape(judges=3), {"judges": 30}),
}
CAP_SECONDS, CAP_GIGABYTES = 30, 3
YARDSTICK = [sys.executable, "-c", "import django.contrib.admin, pandas, scipy.stats"]
ANALYZE = [COMMAND, "analyze", SLUG]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    passed_cap: str = ""

    def __str__(self) -> str:
        return self.passed_cap or f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


class Side:
    """One commit's code. Each study gets a new database."""

    def __init__(self, code: Path, folder: Path, *, is_earlier: bool) -> None:
        folder.mkdir()
        self.site, self.is_earlier = Installation(folder, PYTHONPATH=str(code)), is_earlier
        for package in code.glob("*/__init__.py"):
            compileall.compile_dir(package.parent, quiet=1)
        assert self.site.run("migrate").returncode == 0
        shutil.copytree(folder / "data", folder / "empty")

    def measure(self, command: list[str]) -> Cost:
        with tempfile.TemporaryFile("w+") as errors:
            process = subprocess.Popen(
                command,
                env=self.site.environment,
                cwd=self.site.folder,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                preexec_fn=_set_caps if self.is_earlier else None,
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            errors.seek(0)
            said = errors.read()
        cost = Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        if self.is_earlier and process.returncode == signal.SIGXCPU:
            return cost._replace(passed_cap=f"passed {CAP_SECONDS} s")
        if self.is_earlier and "MemoryError" in said:
            return cost._replace(passed_cap=f"passed {CAP_GIGABYTES} GB")
        assert process.returncode == 0, said
        return cost

    def load(self, shape: Shape) -> Cost:
        data = self.site.folder / "data"
        shutil.rmtree(data)
        shutil.copytree(self.site.folder / "empty", data)
        options = write_files(shape, self.site.folder)
        return self.measure([COMMAND, "import", "ratings.csv", "--study", SLUG, *options])


def _set_caps() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CAP_SECONDS, 2 * CAP_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (CAP_GIGABYTES * 2**30,) * 2)


def _call(function: str, *arguments: str) -> list[str]:
    """Return the command that runs a function of `growth_studies` on either side's code."""
    path = str(CHECKOUT / "benchmarks/growth_studies.py")
    script = f"import runpy; runpy.run_path({path!r})[{function!r}](*{arguments!r})"
    return [COMMAND, "shell", "--no-imports", "--command", script]


def steps_of(shape: Shape) -> dict[str, list[str]]:
    if shape.judges:
        return {
            "judge import": [COMMAND, "judge", "import", "judges.csv", "--study", SLUG],
            "judge score": [COMMAND, "judge", "score", SLUG],
            "pages": _call("open_pages", "judges"),
        }
    every_question = {"all questions": _call("analyze_every_question")} if shape.questions else {}
    return {"analyze": ANALYZE, **every_question, "pages": _call("open_pages", "results")}


@cache
def costs_of(side: Side, shape: Shape) -> dict[str, Cost]:
    """The steps after one that passed a cap are left out, since they need its results."""
    if side.is_earlier and (shape.questions or shape.factors):
        return {}
    costs = {"import": side.load(shape)}
    side.measure(_call("mark_as_collected"))
    for name, command in steps_of(shape).items():
        if not any(cost.passed_cap for cost in costs.values()):
            costs[name] = side.measure(command)
    return costs


def print_direction(name: str, sides: list[Side]) -> None:
    usual, changes = DIRECTIONS[name]
    shapes = usual, replace(usual, **changes)
    title = "{:,} to {:,} {}".format(*(getattr(shape, name) for shape in shapes), name)
    found = [[costs_of(side, shape) for shape in shapes] for side in sides]
    for step in found[0][0]:
        print_row(title, step, [[costs.get(step) for costs in each] for each in found])


def print_reference(sides: list[Side], turns: int) -> None:
    for side in sides:
        side.load(REFERENCE)
    commands = YARDSTICK, ANALYZE
    runs = [[[side.measure(each) for each in commands] for side in sides] for _ in range(turns)]
    medians = [
        [
            Cost(median(run.seconds for run in own), median(run.megabytes for run in own))
            for own in zip(*of_side, strict=True)
        ]
        for of_side in zip(*runs, strict=True)
    ]
    print_row("From the libraries to the reference study", "analyze", medians)


def print_row(title: str, step: str, by_side: list[list]) -> None:
    cells = [title, step]
    for small, large in by_side:
        is_known = small and large and not (small.passed_cap or large.passed_cap)
        ratio = f"{large.seconds / small.seconds:.1f}" if is_known else ""
        cells += [str(small or ""), str(large or ""), ratio]
    print(f"| {' | '.join(cells)} |", flush=True)


@contextmanager
def installed(commit: str | None) -> Iterator[list[Side]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sides = [Side(CHECKOUT, folder / "now", is_earlier=False)]
        if commit:
            code = stack.enter_context(earlier_code(commit))
            sides.append(Side(code, folder / "earlier", is_earlier=True))
        yield sides


def main() -> None:
    known = ["reference", *DIRECTIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directions", nargs="*", metavar="DIRECTION", help=f"({' '.join(known)})")
    parser.add_argument("--commit", default="b9a3490", help="(%(default)s, release 0.1.0)")
    parser.add_argument("--alone", action="store_true", help="leave the earlier commit out")
    parser.add_argument("--turns", type=int, default=5, help="for the reference (%(default)s)")
    options = parser.parse_args()
    if unknown := set(options.directions) - set(known):
        parser.error(f"{min(unknown)} is not one of: {', '.join(known)}")
    with installed(None if options.alone else options.commit) as sides:
        names = ["Now", options.commit][: len(sides)]
        headings = "".join(f" {name}: from | to | CPU ratio |" for name in names)
        print(f"| Direction | Step |{headings}\n|---|---|{'--:|' * 3 * len(sides)}")
        for name in options.directions or known:
            if name == "reference":
                print_reference(sides, max(options.turns, 1))
            else:
                print_direction(name, sides)


if __name__ == "__main__":
    main()
