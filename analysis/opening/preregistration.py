"""A study's preregistration: what it will collect and test, as one HTML file.

A draft is described as it would open now. A study that has opened is described by its first
protocol, and then by its amendments.
"""

from collections.abc import Iterator
from copy import copy
from importlib.metadata import version

from django.template.loader import render_to_string
from django.utils import timezone

from analysis.opening import planned_rules, planned_tests
from analysis.planner.wording import DESIGN_SENTENCES, what_workers_do
from analysis.report.protocol import amendments, written_settings
from analysis.report.wording import listed
from analysis.results.setups import setup_of
from annotation.collection.assignment import planned_tasks
from annotation.collection.progress import workers_needed
from annotation.errors import CasebenchError
from annotation.models import Protocol, Rating, Study
from annotation.quality.checks import usable_checks
from annotation.records.blinding import first_look, is_blinded
from annotation.records.protocols import SETTINGS, ProtocolContent, protocol_content, read_protocol
from annotation.studies import lifecycle
from annotation.text.words import count


def preregistration(study: Study) -> str:
    if study.origin == Study.Origin.IMPORTED or study.kind != Study.Kind.CROWD:
        raise CasebenchError(f"“{study.slug}” collects no ratings, so it has no preregistration.")
    frozen = study.protocols.first()
    current = study if frozen else lifecycle.as_it_would_open(study)
    protocol = frozen or Protocol(content=protocol_content(current, usable_checks(current)))
    content, planned = read_protocol(protocol), copy(study)
    for name in SETTINGS:
        setattr(planned, name, getattr(content, name))
    setup, settings = setup_of(planned), written_settings(protocol)
    sections = {
        "Data so far": _data_so_far(study),
        "Question": planned_tests.questions(content, setup),
        "Hypotheses and planned comparisons": planned_tests.hypotheses(content, setup),
        "Design": _design(planned, content),
        "Sample size": _sample_size(current, content, settings),
        "Stopping rule": planned_rules.stopping(current, content),
        "Exclusion rules": planned_rules.exclusions(planned, content),
        "Analysis": planned_tests.analysis(content, setup),
    }
    if not frozen:
        # Opening sets each task's target and draws any warm-up, and the hash covers those.
        settings.pop("tasks and targets")
        settings.pop("warm-up queries", None)
    context = {
        "study": study,
        "sections": [(title, list(texts)) for title, texts in sections.items()],
        "settings": settings.items(),
        "protocol": frozen,
        "amendments": list(amendments(study)),
        "now": timezone.now(),
        "version": version("casebench"),
    }
    return render_to_string("opening/preregistration.html", context)


def _data_so_far(study: Study) -> Iterator[str]:
    if study.origin == Study.Origin.SANDBOX:
        yield "This study is a sandbox, for trying things out. Its ratings may be simulated."
    if not study.is_frozen:
        yield "This study has collected no ratings: it is a draft, and has not opened."
        return
    ratings = Rating.objects.standing().filter(place__task__study=study).count()
    is_hidden = is_blinded(study) and not first_look(study)
    seen = "were still hidden from the researchers" if is_hidden else "could already be seen"
    yield (
        f"The study had opened, and had {count(ratings, 'rating')}, when this document was "
        f"written.{f' Its results {seen}.' if ratings else ''} The plan below is that of the "
        "protocol that was frozen on opening."
    )


def _design(study: Study, content: ProtocolContent) -> Iterator[str]:
    names = [f"“{row['name']}”" for row in content.conditions]
    if len(names) > 1:
        dealing = {
            "design": content.design,
            "tasks_per_worker": content.tasks_per_worker,
            "warm_up_tasks": content.warm_up_tasks,
        }
        yield (
            f"There are {len(names)} conditions: {listed(names)}. The first is the baseline. "
            f"Workers {what_workers_do(dealing)}.{DESIGN_SENTENCES[content.design]}"
        )
    else:
        batch = count(content.tasks_per_worker or 0, "task")
        first = f", after {content.warm_up_tasks} to warm up" if content.warm_up_tasks else ""
        yield f"There is one condition, and each worker rates {batch}{first}."
    if content.factors:
        factors = listed(
            f"{each['name']} ({', '.join(level['name'] for level in each['levels'])})"
            for each in content.factors
        )
        yield f"The tasks are vignettes that vary {factors}."
    if study.has_pairs:
        yield "Each task shows two responses. Their models are not named, and sides are balanced."
    yield f"No worker sees a {'vignette' if content.factors else 'query'} twice."
    if content.screener or content.quotas:
        yield "Who may take part depends on the screener and any quotas, given under Materials."


def _sample_size(study: Study, content: ProtocolContent, settings: dict[str, str]) -> Iterator[str]:
    keys = list(planned_tasks(study).values_list("query__key", flat=True))
    usual = content.ratings_per_task or 0
    targets = [each for key in keys if (each := content.query_counts.get(key, usual))]
    sentence = (
        f"The target is {count(sum(targets), 'rating')} of {count(len(targets), 'task')} "
        f"(ratings per task: {settings['ratings per task']})."
    )
    # The number of workers follows today's targets, which an amendment may have changed.
    if study.ratings_per_task == usual:
        sentence += f" That takes at least {count(workers_needed(study), 'worker')}."
    yield sentence
    yield content.plan or "The researchers chose this size. No power analysis is on record for it."
