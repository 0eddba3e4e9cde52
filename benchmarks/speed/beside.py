"""Measure `casebench serve` beside an earlier commit's, in alternating turns. It needs Linux.

python -m benchmarks.speed.beside [PART ...] [--commit b9a3490] [--turns 5]

It is on PostgreSQL if CASEBENCH_TEST_DATABASE_URL is set, and on SQLite otherwise.
"""

import argparse
import json
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import urllib3

from benchmarks.installation import BATCH, earlier_code
from benchmarks.speed.client import Run, Worker, drive
from tests.processes import CHECKOUT, Installation, descendants_of, free_port, new_database

PARTS = ["start", "rating", "burst"]
AT_ONCE, BURST = 16, 500
# Each side runs this with its own code. Every setting has its default, the speed rule's too. It
# flags these workers, but a study pauses itself only for those who finish after `resumed_at`.
OPEN_STUDY = """
import dataclasses, json, pathlib
from annotation.models import Study
from benchmarks.speed import studies
tasks = studies.write_tasks(pathlib.Path(), queries=450, conditions=5)
study = studies.import_file(content=tasks.read_bytes(), filename=tasks.name, slug={slug!r}).study
studies.open_study(study=study, by=None, changes=dict(ratings_per_task=21, tasks_per_worker=25))
Study.objects.filter(pk=study.pk).update(resumed_at="2100-01-01T00:00Z")
print(json.dumps(dataclasses.asdict(studies.worker_for(study))))
"""
MISCOUNTED = """
    SELECT count(*) FROM annotation_task AS task WHERE taken > target OR taken != (
        SELECT count(*) FROM annotation_place
        WHERE task_id = task.id AND state IN ('reserved', 'held', 'counted'))
"""
Figures = dict[str, float]


class Side(Installation):
    timeout = None

    def open_study(self) -> Worker:
        script = OPEN_STUDY.format(slug=f"study-{time.time_ns()}")
        done = self.run("shell", "--no-imports", "--command", script)
        assert done.returncode == 0, done.stderr
        if self.environment["DATABASE_URL"]:
            # Autovacuum would have done this between the import and the first worker.
            self.sql("VACUUM ANALYZE annotation_task, annotation_query")
        return Worker(**{"other_answers": {}} | json.loads(done.stdout))

    @contextmanager
    def running(self) -> Iterator[None]:
        self.port = free_port()
        with self.serving(port=self.port) as server:
            self.pid = server["process"].pid
            yield

    def read_all(self, name: str) -> Iterator[str]:
        for pid in (self.pid, *descendants_of(self.pid)):
            with suppress(OSError):
                yield Path(f"/proc/{pid}/{name}").read_text()

    def cpu_seconds(self) -> float:
        """Those of all its processes, without PostgreSQL's."""
        fields = [stat.rpartition(")")[2].split() for stat in self.read_all("stat")]
        return sum(int(ticks) for each in fields for ticks in each[11:15]) / 100

    def megabytes(self) -> float:
        lines = [line for text in self.read_all("smaps_rollup") for line in text.splitlines()]
        return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6

    def drive(self, visit: Callable, workers: int) -> tuple[Run, float]:
        before = self.cpu_seconds()
        run = drive(self.port, visit, range(workers), at_once=workers)
        spent = self.cpu_seconds() - before
        assert not run.errors, run.errors[0]
        assert self.sql(MISCOUNTED) == [(0,)]
        return run, spent

    def count(self, table: str) -> int:
        return self.sql(f"SELECT count(*) FROM annotation_{table}")[0][0]


def start(side: Side) -> Figures:
    began = time.perf_counter()
    with side.running():
        assert urllib3.request("GET", f"http://127.0.0.1:{side.port}/admin/login/").status == 200
        return {
            "Seconds to the first page": time.perf_counter() - began,
            "CPU seconds until then": side.cpu_seconds(),
        }


def rating(side: Side) -> Figures:
    sizes, before = [], side.count("rating")
    sampler = threading.Timer(1, lambda: sizes.append(side.megabytes()))
    sampler.start()
    run, spent = side.drive(side.worker.rate_batch, AT_ONCE)
    sampler.join()
    assert side.count("rating") - before == AT_ONCE * BATCH
    return {
        f"Ratings a second, {AT_ONCE} workers": AT_ONCE * BATCH / run.seconds,
        "CPU ms for each rating": 1000 * spent / (AT_ONCE * BATCH),
        "MB in all (PSS) meanwhile": max(*sizes, side.megabytes()),
    }


def burst(side: Side) -> Figures:
    worker, before = side.open_study(), side.count("place")
    run, spent = side.drive(worker.join, BURST)
    assert side.count("place") - before == BURST * BATCH
    return {
        f"Seconds until {BURST} have a batch": run.seconds,
        "CPU ms for each who joins": 1000 * spent / BURST,
    }


def compare(sides: list[Side], measure: Callable[[Side], Figures], turns: int) -> None:
    pairs = [[measure(side) for side in sides] for _ in range(turns)]
    for name in pairs[0][0]:
        earlier, now = (median(pair[index][name] for pair in pairs) for index in (0, 1))
        ratios = [second[name] / first[name] for first, second in pairs]
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{name:<34}{earlier:>9.1f}{now:>9.1f}   {spread}", flush=True)


@contextmanager
def installed(code: Path) -> Iterator[Side]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = os.environ.get("CASEBENCH_TEST_DATABASE_URL", "")
        own = url and stack.enter_context(new_database(url, template="template1"))
        # Thousands of workers come from one address. They are still counted against the limit.
        side = Side(folder, own, PYTHONPATH=str(code), CASEBENCH_ARRIVALS_PER_ADDRESS="1000000")
        assert side.run("migrate").returncode == 0
        # The first start also compiles the code and creates the administrator.
        start(side)
        yield side


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"({' '.join(PARTS)})")
    parser.add_argument("--commit", default="b9a3490", help="(%(default)s, release 0.1.0)")
    parser.add_argument("--turns", type=int, default=5, help="(%(default)s)")
    options = parser.parse_args()
    parts = options.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"{min(unknown)} is not one of: {', '.join(PARTS)}")
    if not find_spec("sqlalchemy"):
        parser.error("Release 0.1.0 needs a library that this one does not: pip install sqlalchemy")
    with ExitStack() as stack:
        earlier = stack.enter_context(earlier_code(options.commit))
        sides = [stack.enter_context(installed(code)) for code in (earlier, CHECKOUT)]
        in_turns = partial(compare, sides, turns=max(options.turns, 1))
        print(f"{'':<34}{options.commit:>9}{'now':>9}   ratio: median (range)")
        if "start" in parts:
            in_turns(start)
        for side in sides:
            stack.enter_context(side.running())
            side.worker = side.open_study()
            # Every web thread connects and loads its templates.
            rating(side)
        for measure in (rating, burst):
            if measure.__name__ in parts:
                in_turns(measure)


if __name__ == "__main__":
    main()
