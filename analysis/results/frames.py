"""A study's ratings as the data frames that the statistics take."""

from array import array
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from analysis import stats
from analysis.stats.answers import PAIR_VALUES
from analysis.stats.coded import pairing_keys
from annotation.models import Place, Rating, Study, Task, WarmUpAnswer
from annotation.records.closed_questions import answer_to, as_primary
from annotation.records.log import rating_order

TASK_COLUMNS = {
    "query": "query__key",
    "category": "query__category",
    "group": "query__group",
    "condition": "condition__name",
    "response": "response",
    "response_b": "response_b",
}
# What can differ between the tasks of one query in one condition.
SHOWN = ["response", "response_b", "cell"]


def standing_ratings(study: Study, question: str = "") -> pd.DataFrame:
    """Return every rating that its worker did not change, with whether it is `counted`.

    Rows and workers are in an order that a published copy keeps, so that it gives the same
    results to the last digit.
    """
    answer_codes = {answer: index for index, answer in enumerate(study.answer_values)}
    rows = Rating.objects.standing().filter(place__task__study=study).order_by(*rating_order(study))
    # An imported file may hold ratings of the warm-up's queries, which no result uses.
    rows = rows.exclude(place__task__halt=Task.HaltReason.WARM_UP)
    fields = ["pk", "place", "place__task", "place__participation", "place__was_surplus_at_look"]
    values = rows.values_list(*fields, "answer", "place__state")
    # Rows are packed as they arrive, since half a million tuples would take ten times the memory.
    packed = array("q")
    counts = Place.State.COUNTED.value
    for pk, place, task, worker, was_surplus, answer, state in values.iterator(10_000):
        # A rating without a worker gets the id 0.
        code = answer_codes[answer]
        packed.fromlist([pk, place, task, worker or 0, was_surplus, code, state == counts])
    columns = np.array(packed, dtype=np.int64).reshape(-1, 7).T
    ids, places, tasks, workers, was_surplus, answers, counted = columns
    simulated = list(study.participations.filter(is_simulated=True).values_list("pk", flat=True))
    worker_ids = pd.Index(pd.unique(workers[workers != 0]))
    task_columns = task_frame(study).loc[tasks].reset_index()
    ratings = task_columns.assign(
        id=ids,
        place=places,
        was_surplus_at_look=was_surplus.astype(bool),
        worker=pd.Categorical.from_codes(worker_ids.get_indexer(pd.Index(workers)), worker_ids),
        simulated=np.isin(workers, simulated),
        answer=pd.Categorical.from_codes(answers, pd.Index(study.answer_values, dtype=object)),
        counted=counted.astype(bool),
    )
    return for_question(study, ratings, question)


def for_question(study: Study, ratings: pd.DataFrame, question: str) -> pd.DataFrame:
    """Keep the ratings that answered one of the other questions, with that as their `answer`."""
    if not question:
        return ratings
    return with_answers(ratings, other_answers(study, [question])[question])


def other_answers(study: Study, questions: Sequence[str]) -> pd.DataFrame:
    """Return a column of answers for each of these closed questions, by the rating's id."""
    options = {name: as_primary(study, name).answer_values for name in questions}
    codes = {name: {each: i for i, each in enumerate(values)} for name, values in options.items()}
    rows = Rating.objects.standing().filter(place__task__study=study, other_answers__isnull=False)
    ids, packed = array("q"), array("i")
    for pk, given in rows.values_list("pk", "other_answers").iterator(10_000):
        ids.append(pk)
        for name in options:
            answer = answer_to(name, given)
            packed.append(-1 if answer is None else codes[name][answer])
    columns = np.array(packed, dtype=np.int32).reshape(len(ids), len(options)).T
    answers = {
        name: pd.Categorical.from_codes(column, pd.Index(values, dtype=object))
        for (name, values), column in zip(options.items(), columns, strict=True)
    }
    return pd.DataFrame(answers, index=np.array(ids, dtype=np.int64))


def with_answers(ratings: pd.DataFrame, answers: pd.Series) -> pd.DataFrame:
    """Put a column of `other_answers` in place of the primary answers."""
    ratings = ratings.assign(answer=answers.reindex(ratings["id"]).array)
    return ratings[ratings["answer"].notna()]


def with_warm_up(
    study: Study, ratings: pd.DataFrame, question: str = "", among: Collection[int] | None = None
) -> pd.DataFrame:
    """In a warm-up study, add each worker's `warm_up` mean, or NaN if they have no answers."""
    if study.design != Study.Design.WARM_UP:
        return ratings
    means = warm_up_means(study, question, among)
    return ratings.assign(warm_up=means.reindex(ratings["worker"].astype(float)).to_numpy(float))


def warm_up_means(
    study: Study, question: str = "", among: Collection[int] | None = None
) -> pd.Series:
    """Return the covariate, by the participation's id.

    Missing answers are filled in from the others', so those who are tested (`among`, by default
    the counted workers) are taken by themselves. Then no excluded worker can move the finding.
    """
    if among is None:
        counted = Place.objects.filter(task__study=study, state=Place.State.COUNTED)
        among = set(counted.values_list("participation", flat=True))
    answers = warm_up_values(study, question)
    tested = stats.warm_up_means(answers[answers["worker"].isin(among)])
    return tested.combine_first(stats.warm_up_means(answers))


def warm_up_values(study: Study, question: str = "") -> pd.DataFrame:
    """Return the `worker`, `query` and `value` of each warm-up answer that the tests can use."""
    pages = WarmUpAnswer.objects.filter(participation__study=study).order_by("task__key")
    fields = pages.values_list("participation", "task__key", "answer", "other_answers")
    rows = [
        (worker, task, answer_to(question, others) if question else answer or None)
        for worker, task, answer, others in fields
    ]
    answers = pd.DataFrame(rows, columns=["worker", "query", "answer"]).dropna()
    return with_values(as_primary(study, question), answers)


def task_frame(study: Study) -> pd.DataFrame:
    rated = study.tasks.exclude(halt=Task.HaltReason.WARM_UP)
    rows = list(rated.values_list("pk", *TASK_COLUMNS.values()))
    tasks = pd.DataFrame(rows, columns=["task", *TASK_COLUMNS]).set_index("task")
    cells = rated.values_list("pk", "levels") if study.factors else []
    tasks["cell"] = pd.Series({pk: str(sorted(cell.items())) for pk, cell in cells}, dtype=object)
    tasks["pairing"] = pairing_keys(tasks, SHOWN)
    unused = SHOWN if tasks["group"].ne("").any() else [*SHOWN, "group"]
    return tasks.drop(columns=unused).astype("category")


def paired_by_response(ratings: pd.DataFrame) -> pd.DataFrame:
    """Pair conditions on each response that they share, and cluster by query or group.

    Pooled within a query, an unequal mix of responses would pass for an effect of the condition.
    """
    if not ratings["pairing"].ne("").any():
        return ratings
    cluster = "query " + ratings["query"].astype(str)
    if "group" in ratings:
        cluster = cluster.where(ratings["group"] == "", "group " + ratings["group"].astype(str))
    return ratings.assign(query=ratings["pairing"], group=cluster)


def how_responses_compare(ratings: pd.DataFrame) -> str | None:
    """Say "paired" or "pooled", or None if no query has several responses in one condition."""
    if ratings["pairing"].ne("").any():
        return "paired"
    tasks = ratings.drop_duplicates("task")
    return "pooled" if tasks.duplicated(["query", "condition"]).any() else None


def with_values(study: Study, ratings: pd.DataFrame) -> pd.DataFrame:
    """Add the number that tests average, and drop the unsure answers if that is the rule.

    Until somebody has said what the answers mean, no rating has a value.
    """
    if not study.has_outcome:
        return ratings.iloc[:0].assign(value=0.0)
    if study.has_pairs:
        values = ratings["answer"].astype(object).map(PAIR_VALUES).astype(float)
        return ratings.assign(value=values)[values.notna()]
    return stats.answer_values(
        ratings,
        answers=study.answer_values,
        positive=None if study.is_graded else study.positive_values,
        unsure=[study.unsure_answer] if study.unsure_answer else [],
        rule=study.unsure_rule,  # type: ignore[arg-type]
    )


def counted_ratings(study: Study, question: str = "") -> pd.DataFrame:
    ratings = standing_ratings(study, question)
    return with_values(as_primary(study, question), ratings[ratings["counted"]])
