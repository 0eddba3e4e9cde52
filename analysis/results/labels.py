"""Turn counted ratings into one label for each task, and measure how far workers agree."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from analysis import stats
from analysis.models import Competence, Label
from analysis.models.results import Row, Setup
from analysis.results.frames import with_values
from analysis.rulings.standing import SetLabel, set_labels
from annotation.models import Study

POOLED = ["pooled_rate", "pooled_ci_low", "pooled_ci_high"]


def build_labels(
    study: Study, ratings: pd.DataFrame, setup: Setup, *, seed: int
) -> tuple[Iterator[Label], list[Competence], Row]:
    """Return unsaved labels for all the study's tasks, workers' competence, and a summary."""
    answers, by_people = study.answer_values, set_labels(study, setup.policy_labels)
    table = stats.aggregate_labels(ratings, answers=answers, positive=study.positive_values)
    if not study.positive_values:
        table[["rate", "ci_low", "ci_high"]] = None
    elif len(ratings):
        table[POOLED] = _pooled_rates(study, ratings)
    table["simulated"] = ratings.groupby("task")["simulated"].any()
    if study.is_graded:
        table["mean"] = with_values(study, ratings).groupby("task")["value"].mean()
    models = {}
    # These two weigh each rating by how its worker agrees with others, which one rating can't show.
    compared = table.index[table["ratings"] > 1]
    if ratings["worker"].notna().any() and len(compared):
        models["dawid_skene"] = stats.dawid_skene(ratings, answers=answers)
        models["mace"] = stats.mace(ratings, answers=answers, seed=seed)
    for name, model in models.items():
        table[name] = model.labels.loc[compared]
        posteriors = model.posteriors.loc[compared, answers].round(6).to_numpy().tolist()
        table[f"{name}_posterior"] = pd.Series(posteriors, index=compared)
    decided = table[(table["ratings"] > 1) & ~table["tie"]]
    summary = {
        "rated": len(table),
        "ties": int(table["tie"].sum()),
        "by_policy": sum(
            bool(each.policy_label and not each.ruling) for each in by_people.values()
        ),
        **_count_rulings(study, by_people),
        "models": [
            {
                "model": name,
                "converged": model.converged,
                "unlike_majority": int(decided[name].ne(decided["majority"]).sum()),
                "competence_quartiles": model.competence.quantile([0.25, 0.5, 0.75]).tolist(),
            }
            for name, model in models.items()
        ],
    }
    labels = _labels(study, table.drop(columns="positive"), by_people)
    return labels, _competences(ratings, models), summary


def _count_rulings(study: Study, by_people: dict[int, SetLabel]) -> Row:
    ruled = sum(bool(each.ruling) for each in by_people.values())
    disputed = {pk for pk, each in by_people.items() if each.is_open}
    if not (ruled or disputed):
        return {}
    tasks = study.tasks.order_by("pk").values_list("pk", "key")
    return {"by_ruling": ruled, "open_rulings": [key for pk, key in tasks if pk in disputed]}


def _pooled_rates(study: Study, ratings: pd.DataFrame) -> pd.DataFrame:
    """Estimate the same thing as a label's rate: the share of positive answers among all."""
    values = ratings.assign(value=ratings["answer"].isin(study.positive_values).astype(float))
    return stats.pooled_rates(values).set_index("task")[["pooled_rate", "ci_low", "ci_high"]]


def _labels(study: Study, table: pd.DataFrame, by_people: dict[int, SetLabel]) -> Iterator[Label]:
    rows = table.astype(object).where(table.notna(), None).to_dict("index")
    has_slider = study.has_slider
    for pk in study.tasks.order_by("pk").values_list("pk", flat=True):
        known = {str(name): value for name, value in rows.get(pk, {}).items() if value is not None}
        own = by_people.get(pk, SetLabel())
        label = Label(task_id=pk, policy_label=own.policy_label, ruling=own.ruling, **known)
        label.label = own.answer or label.of_the_crowd(has_slider=has_slider)
        label.counts = label.counts or [0] * len(study.answers)
        yield label


def _competences(ratings: pd.DataFrame, models: dict[str, stats.LabelModel]) -> list[Competence]:
    if not models:
        return []
    table = pd.DataFrame({name: model.competence for name, model in models.items()})
    table["ratings"] = ratings["worker"].value_counts()
    return [
        Competence(participation_id=pk, **row)  # type: ignore[misc]
        for pk, row in table.to_dict("index").items()
    ]


def measure_agreement(study: Study, ratings: pd.DataFrame, *, seed: int) -> Row:
    """Return the overall figures at the level that suits the answers, and all figures as `rows`."""
    levels: list[stats.Level] = ["nominal"]
    if study.is_graded:
        levels = ["ordinal", "interval", "nominal"]
    if study.has_slider:
        # Two people seldom choose the very same point, and it tells nothing when they do.
        levels = ["interval", "ordinal"]
    overall = [_agreement_row(study, ratings, level, seed) for level in levels]
    rows: list[Row] = [{"condition": None} | row for row in overall]
    conditions = [condition.name for condition in study.conditions.all()]
    if len(conditions) > 1:
        for name, level in product(conditions, levels):
            own = ratings[ratings["condition"] == name]
            rows.append({"condition": name} | _agreement_row(study, own, level, seed))
    return overall[0] | {"rows": rows}


def _agreement_row(study: Study, ratings: pd.DataFrame, level: stats.Level, seed: int) -> Row:
    # An unsure answer has no place on a scale.
    answers = study.answer_values if level == "nominal" else study.sure_values
    ratings = ratings[ratings["answer"].isin(answers)]
    alpha = stats.krippendorff_alpha(
        ratings,
        answers=answers,
        level=level,
        seed=seed,
        tasks_per_worker=study.most_tasks_per_worker,
    )
    kappa = stats.fleiss_kappa(ratings, answers=answers) if level == "nominal" else stats.Kappa()
    return {
        "level": level,
        "krippendorff_alpha": alpha.alpha,
        "ci_low": alpha.ci_low,
        "ci_high": alpha.ci_high,
        "fleiss_kappa": kappa.kappa,
        "raw_agreement": alpha.raw_agreement,
        "mean_gap": alpha.mean_gap,
        "tasks": alpha.tasks,
        "reason": alpha.reason,
        "notes": [note for note in (alpha.interval_reason, *kappa.notes) if note],
    }
