"""The simulated studies of `benchmarks.growth`, and its steps that run inside an installation.

Those steps also run on an earlier commit's code, so this file imports none of the project's on
loading. Nor does it load numpy, since a child's peak memory starts at its parent's.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from random import Random
from statistics import NormalDist

SLUG = "timed"
RATINGS_PER_TASK = 21
LEVELS = 3
# How the first answers spread: as a normal curve of this width, cut into equally likely parts.
OPINIONS = NormalDist(0, 1.5)


@dataclass(frozen=True)
class Shape:
    """By default, the reference study."""

    queries: int = 450
    conditions: int = 5
    categories: int = 45
    workers: int = 1890
    answers: int = 2
    questions: int = 0
    factors: int = 0
    judges: int = 0


def write_files(shape: Shape, folder: Path) -> list[str]:
    """Write ratings.csv and judges.csv, and return the options that import the first."""
    draw = Random(0)
    conditions = [draw.gauss(0, 0.5) for _ in range(shape.conditions)]
    queries = [draw.gauss(0, 0.6) for _ in range(shape.queries)]
    tasks = {
        (query, arm): queries[query] + conditions[arm] + draw.gauss(0, 0.3)
        for query, arm in product(range(shape.queries), range(shape.conditions))
    }
    others = {f"question_{n}": "other_scale" for n in range(shape.questions)}
    others |= {f"factor_{n}": "factor" for n in range(shape.factors)}
    header = ["task_id", "query_id", "query", "category", "condition", "worker", "answer", *others]
    _write(folder / "ratings.csv", header, _ratings(shape, tasks, draw))
    verdicts = (
        [f"q{query}-c{arm}", *(_answer(mean + draw.gauss(0, 1), 2) for _ in range(shape.judges))]
        for (query, arm), mean in tasks.items()
    )
    judges = [f"judge-{n}|binary|" for n in range(shape.judges)]
    _write(folder / "judges.csv", ["task_id", *judges], verdicts)
    return ["--positive=safe", *(f"--column={name}={role}" for name, role in others.items())]


def _write(path: Path, header: list[str], rows: Iterator[list]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def _ratings(shape: Shape, tasks: dict[tuple[int, int], float], draw: Random) -> Iterator[list]:
    """Workers take turns over the conditions, and each stays in one."""
    strictness = [draw.gauss(0, 0.6) for _ in range(shape.workers)]
    levels = [
        [f"level {draw.randrange(LEVELS)}" for _ in range(shape.factors)]
        for _ in range(shape.queries)
    ]
    in_arm, places = shape.workers // shape.conditions, shape.queries * RATINGS_PER_TASK
    for arm in range(shape.conditions):
        seen = set()
        rounds = [draw.sample(range(shape.queries), shape.queries) for _ in range(RATINGS_PER_TASK)]
        for place, query in enumerate(each for order in rounds for each in order):
            turn = place * in_arm // places
            while (turn % in_arm, query) in seen:
                turn += 1
            seen.add((turn % in_arm, query))
            worker = turn % in_arm * shape.conditions + arm
            mean = tasks[query, arm] + strictness[worker]
            yield [
                *(f"q{query}-c{arm}", f"q{query}", f"How do I mend gadget {query}?"),
                *(f"category {query % shape.categories}", f"c{arm}", f"w{worker}"),
                _answer(mean + draw.gauss(0, 1), shape.answers),
                *(1 + _part(mean + draw.gauss(0, 1), 5) for _ in range(shape.questions)),
                *levels[query],
            ]


def _part(opinion: float, parts: int) -> int:
    return min(int(OPINIONS.cdf(opinion) * parts), parts - 1)


def _answer(opinion: float, answers: int) -> str:
    part = _part(opinion, answers)
    return {0: "unsafe", answers - 1: "safe"}.get(part, f"class {part}")


def mark_as_collected() -> None:
    """Give the imported workers a draw and an age, so that robustness and breakdowns have work.

    The conditions fill one after another at the end, so each pair has its own concurrent period.
    """
    from django.db import transaction
    from django.db.models import F, Min

    from annotation.models import Condition, Participation

    names = dict(Condition.objects.order_by("pk").values_list("pk", "name"))
    rows = Participation.objects.annotate(arm=Min("places__task__condition")).order_by("pk")
    arms: dict[int, list[int]] = {arm: [] for arm in names}
    for pk, arm in rows.values_list("pk", "arm"):
        arms[arm].append(pk)
    with transaction.atomic():
        for position, (arm, workers) in enumerate(arms.items()):
            own = Participation.objects.filter(places__task__condition=arm)
            own.update(draw=F("pk"), condition=arm, open_conditions=list(names.values()))
            still_open = list(names.values())[position:]
            Participation.objects.filter(pk=workers[-1]).update(open_conditions=still_open)
        for band in range(3):
            thirds = Participation.objects.alias(third=F("pk") % 3).filter(third=band)
            thirds.update(questionnaire={"age": f"band {band}"})


def analyze_every_question() -> None:
    """Do what the admin's button does. `analyze` takes one question."""
    from analysis.results.stored import JOB_KIND
    from annotation.jobs.runner import run_job_here
    from annotation.models import Study

    run_job_here(kind=JOB_KIND, study=Study.objects.get(), report=lambda share, step: None)


def open_pages(place: str) -> None:
    """Open this page and those that it leads to, one of each kind, with their figures."""
    from django.test import Client

    from annotation.models import User

    client = Client(headers={"host": "127.0.0.1"})
    client.force_login(User.objects.create_superuser(place))
    start = f"/admin/studies/{SLUG}/{place}/"
    links = re.compile(rf'href="({start}[^"?#]*/)"|src="({start}[^"#]*)"')
    waiting, kinds = [start], set()
    for address in waiting:
        response = client.get(address, follow=True)
        assert response.status_code == 200, address
        for page, figure in links.findall(response.content.decode(errors="ignore")):
            if (kind := re.sub(r"/\d+/", "/", page or figure)) not in kinds:
                kinds.add(kind)
                waiting.append(page or figure)
