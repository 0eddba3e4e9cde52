"""What a warm-up or a within-subject design adds to an analysis."""

from dataclasses import asdict

import pandas as pd

from analysis import stats
from analysis.models.results import Row
from analysis.results import frames
from analysis.results.headline import Rules
from analysis.results.task_columns import by_match
from annotation.models import Place, Study, WarmUpAnswer


def count_warm_up(study: Study, tested: pd.DataFrame, question: str) -> Row | None:
    """Count the warm-up answers of the workers in the tests, and those that are missing."""
    if study.design != Study.Design.WARM_UP:
        return None
    pages = WarmUpAnswer.objects.filter(participation__study=study)
    tasks, workers = pages.values("task").distinct().count(), set(tested["worker"].dropna())
    answers = frames.warm_up_values(study, question)
    answers = answers[answers["worker"].isin(workers)]
    return {
        "tasks": tasks,
        "workers": len(workers),
        "missing_answers": tasks * len(workers) - len(answers),
        "workers_without_answers": len(workers) - answers["worker"].nunique(),
    }


def check_order(rules: Rules, tested: pd.DataFrame) -> Row | None:
    """Give each planned comparison on workers' first tasks, and its drift with position."""
    if rules.study.design != Study.Design.WITHIN:
        return None
    positions = _positions(rules.study).reindex(tested["place"]).to_numpy(float)
    ratings = tested.assign(position=positions)
    if ratings["position"].isna().all():
        return None
    checks = [
        match | asdict(stats.check_order(own, condition=a, baseline=b))
        for a, b in filter(rules.is_explored, rules.planned_pairs)
        for match, own in by_match(ratings)
    ]
    adjusted = stats.adjust_p_values([each["drift_p_value"] for each in checks], "holm")
    rows = [each | {"drift_p_holm": p} for each, p in zip(checks, adjusted, strict=True)]
    return {"order": rows}


def _positions(study: Study) -> pd.Series:
    """Number each worker's tasks from 1, by the place's id. A skipped task was seen, so it counts.

    Somebody who carried on in another browser had seen earlier tasks, so they get no numbers.
    """
    continuations = [each.pk for each in study.participations.iterator() if each.is_continuation]
    places = Place.objects.filter(task__study=study, participation__isnull=False, position__gt=0)
    rows = list(places.values_list("pk", "participation", "position"))
    table = pd.DataFrame(rows, columns=["place", "worker", "position"], dtype=int)
    table = table[~table["worker"].isin(continuations)].set_index("place")
    return table.groupby("worker")["position"].rank(method="dense")
