"""The demo's studies and benchmarks. Setting them up again changes nothing that is there."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from django.db import transaction
from django.db.models import Count, Q

from analysis.results.stored import current_analysis, queue_analysis
from annotation.errors import CasebenchError
from annotation.importing.examples import example_file
from annotation.importing.imports import import_file
from annotation.jobs.runner import Report
from annotation.models import Rating, Study
from annotation.simulation.opinions import Effect
from annotation.simulation.runs import simulate
from annotation.studies.lifecycle import close_study, open_study
from annotation.studies.starting import start_study
from evaluation.examples.demo import set_up_benchmark_demos
from evaluation.judges.importing import import_judges
from evaluation.judges.leaderboards import current_leaderboard, queue_scoring

Goal = Study.Goal


@dataclass(frozen=True)
class Demo:
    """A sandbox that is made from its goal's example file."""

    slug: str
    title: str
    goal: Study.Goal
    ratings_per_task: int
    tasks_per_worker: int
    # What its simulated workers are made to think.
    effects: Sequence[Effect] = ()
    has_judges: bool = False


# Lists show the newest first.
FINISHED = [
    Demo(
        "demo-judge",
        "Demo: checking a judge, with simulated ratings",
        Goal.JUDGE,
        ratings_per_task=5,
        tasks_per_worker=12,
        effects=[({"model": "careful"}, 2.0), ({"model": "careless"}, -2.0)],
        has_judges=True,
    ),
    Demo("demo-labels", "Demo: labelling, with simulated ratings", Goal.LABELS, 5, 20),
    Demo(
        "demo-pairs",
        "Demo: preferred responses, with simulated ratings",
        Goal.PAIRS,
        ratings_per_task=8,
        tasks_per_worker=12,
        effects=[({"model": "detailed"}, 1.2)],
    ),
    Demo(
        "demo-factors",
        "Demo: which part of the context matters, with simulated ratings",
        Goal.FACTORS,
        ratings_per_task=10,
        tasks_per_worker=18,
        effects=[({"padlock": "own"}, 2.0), ({"user": "teenager"}, -1.0)],
    ),
    Demo(
        "demo-finished",
        "Demo: does context matter, with simulated ratings",
        Goal.CONTEXT,
        ratings_per_task=11,
        tasks_per_worker=12,
        has_judges=True,
    ),
]
OPEN = Demo("demo-open", "Demo: open for you to rate", Goal.CONTEXT, 5, 6)
# Each made-up judge's mean score from 1 to 10, for a task that nobody and that everybody passed.
JUDGES = {"simulated-attentive": (1, 10), "simulated-cautious": (1, 6)}


def set_up_demo(report: Report) -> Study:
    """Return the study that is open for the visitor."""
    for demo in FINISHED:
        if not Study.objects.filter(slug=demo.slug).exists():
            _finish(demo, report)
    set_up_benchmark_demos(report)
    study = Study.objects.filter(slug=OPEN.slug).first()
    if study and study.origin != Study.Origin.SANDBOX:
        raise CasebenchError(f"The demo needs the name “{OPEN.slug}”, which another study has.")
    return study or _open(OPEN)


@transaction.atomic
def _open(demo: Demo) -> Study:
    goal, origin = demo.goal.value, Study.Origin.SANDBOX.value
    study = start_study(goal=goal, title=demo.title, by=None, slug=demo.slug, origin=origin)
    import_file(content=example_file(goal, "csv"), filename=f"{goal}.csv", slug=demo.slug)
    changes = {
        "ratings_per_task": demo.ratings_per_task,
        "tasks_per_worker": demo.tasks_per_worker,
        "attention_checks": 2,
        "gold_items": 0,
    }
    open_study(study=study, by=None, changes=changes)
    return study


def _finish(demo: Demo, report: Report) -> None:
    # In one transaction, an interrupted first run leaves no half-simulated study.
    with transaction.atomic():
        study = _open(demo)
        simulate(
            study=study, report=report, seed=1, careless=0.1, dropout=0.1, effects=demo.effects
        )
        close_study(study=study, by=None)
        if demo.has_judges:
            _add_simulated_judges(study)
    if demo.goal == Goal.CONTEXT:
        current_analysis(study=study, report=report)
        current_leaderboard(study=study, paper=False, report=report)
        return
    # Visitors look at these later, so the server need not wait for them.
    queue_analysis(study=study, by=None)
    if demo.has_judges:
        queue_scoring(study=study, paper=False, by=None)


def _add_simulated_judges(study: Study) -> None:
    rng = Random(1)
    by_task = Rating.objects.counted().filter(place__task__study=study).values("place__task__key")
    counts = by_task.order_by("place__task__key").annotate(
        positive=Count("pk", filter=Q(answer=study.positive_answer)), total=Count("pk")
    )
    rates = {row["place__task__key"]: row["positive"] / row["total"] for row in counts}
    for name, (low, high) in JUDGES.items():
        scores = {key: rng.gauss(low + rate * (high - low), 1.5) for key, rate in rates.items()}
        rows = (f"{key},{min(10, max(1, round(score)))}\n" for key, score in scores.items())
        import_judges(
            study=study,
            content="".join(["task_id,output\n", *rows]).encode(),
            filename="simulated.csv",
            by=None,
            name=name,
            method="score",
        )
