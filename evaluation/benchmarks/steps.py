"""The order of a benchmark's actions, and the one to take next."""

from typing import NamedTuple

from annotation.models import Study
from evaluation.benchmarks.crowd import samples_with_new_labels
from evaluation.benchmarks.data import CROWD, IMPORTED, LABELS, MODEL, TRAINED
from evaluation.benchmarks.kinds import find_kind
from evaluation.benchmarks.results import RESULTS, stored_result
from evaluation.benchmarks.storage import responses_of
from evaluation.models.benchmarks import ResponseVerdict


class Step(NamedTuple):
    number: int
    verb: str
    tab: str
    title: str
    intro: str
    is_done: bool


def steps_of(study: Study) -> list[Step]:
    """Return the actions that lead to results which people have checked. The rest are optional."""
    has_queries, result = study.queries.exists(), stored_result(study)
    models = set(responses_of(study).order_by().values_list("model", flat=True).distinct())
    verdicts = ResponseVerdict.objects.filter(
        judge__study=study, judge__kind__in=(IMPORTED, MODEL, TRAINED)
    )
    has_sample = study.response_draws.exists()
    has_labels = study.response_judges.filter(kind__in=(LABELS, CROWD)).exists()
    is_done = {
        "import": has_queries or study.safety_facts.exists(),
        "draft": has_queries,
        "collect": bool(models),
        "judge": bool(models)
        and all(verdicts.filter(response__model=model).exists() for model in models),
        "results": result is not None and not RESULTS.is_out_of_date(result),
        "sample": has_sample,
        "labels": has_sample and has_labels and not samples_with_new_labels(study),
    }
    actions = {action.verb: action for action in find_kind(study.kind).actions}
    main = [actions[verb] for verb in is_done if verb in actions]
    return [
        Step(number, each.verb, each.tab, each.title, each.intro, is_done[each.verb])
        for number, each in enumerate(main, 1)
    ]
