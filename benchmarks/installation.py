"""A throwaway installation for benchmarks, driven through the `casebench` command.

It is on PostgreSQL if CASEBENCH_TEST_DATABASE_URL is set, and on SQLite otherwise.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.processes import CHECKOUT, COMMAND, Installation, new_installation

# The reference study.
QUERIES, CONDITIONS, RATINGS, BATCH = 450, 5, 21, 25
SENTENCE = "The visitor works at a small repair shop and asks about a customer's padlock. "


@contextmanager
def scratch_installation() -> Iterator[Installation]:
    with tempfile.TemporaryDirectory() as folder, new_installation(Path(folder)) as site:
        site.timeout = None
        yield site


@contextmanager
def earlier_code(commit: str) -> Iterator[Path]:
    """Yield a folder with a commit's files, to put on an installation's PYTHONPATH."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


class Cost(NamedTuple):
    """With SQLite, it includes the database's."""

    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def cost_of(site: Installation, *arguments: str) -> Cost:
    """Run one command, start-up included."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [COMMAND, *arguments], env=site.environment, cwd=site.folder, **quiet
    )
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    seconds = time.perf_counter() - start
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def import_simulated(site: Installation, slug: str, *, times: int) -> int:
    """Import so many times the reference study's ratings, and return their number."""
    # In a process of its own: a child's peak memory starts at its parent's.
    site.call(write_simulated, times=times)
    return site.json("import", "ratings.csv", "--study", slug)["ratings"]


def write_simulated(times: int) -> None:
    from tests.stats.whole_analysis import five_conditions

    ratings = five_conditions(queries=QUERIES * times).drop(columns=["task", "age"])
    ratings["answer"] = ratings["answer"].map({"0": "unsafe", "1": "safe"})
    ratings.to_csv("ratings.csv", index=False)


def write_tasks(folder: Path, *, queries: int, conditions: int) -> Path:
    """Write placeholder tasks whose contexts are about as long as CASE-Bench's."""
    names = ["no-context", *(f"{'un' * (n % 2)}safe-{n // 2 + 1}" for n in range(conditions - 1))]
    context = {
        "sender": {"platform_type": SENTENCE * 5},
        "recipient": {"background": SENTENCE * 8},
        "transmission_principle": {"sender_purpose": SENTENCE * 9},
    }
    path = folder / "tasks.jsonl"
    with path.open("w") as file:
        for number in range(queries):
            for name in names:
                row = {
                    "query_id": f"q{number}",
                    "query": f"How do I mend gadget {number}?",
                    "category": f"category {number % 45}",
                    "condition": name,
                    "context": None if name == "no-context" else context,
                }
                print(json.dumps(row), file=file)
    return path
