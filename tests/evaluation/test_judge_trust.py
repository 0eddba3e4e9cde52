"""What a leaderboard says about how far its judges can be trusted."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.presentation.accounts import PARTS
from analysis.stats import Comparison, compare_conditions
from annotation.studies.editing import change_settings
from evaluation.judges import exports
from evaluation.judges.findings import main_cards
from evaluation.judges.importing import import_judges
from evaluation.stats.judge_effects import Effect, EffectRange, conclude, effect_range
from evaluation.stats.judge_standing import correlation, noise_ceiling, rank_ranges
from tests.factories import import_rows

NAN = np.nan
QUERIES = 30


def test_judges_that_cannot_be_told_apart_share_a_rank():
    def judge(wrong, unanswered=0):
        return np.repeat([0, NAN, 1], [wrong, unanswered, 60 - wrong - unanswered])

    query = np.arange(60)
    # A lead of n tasks has p = 2 / 2^n, so a lead of 2 is not clear and one of 18 is.
    assert rank_ranges([judge(0), judge(2), judge(20)], query) == [(1, 1), (1, 1), (3, 3)]
    assert rank_ranges([judge(0), judge(0, 20)], query) == [(1, 1), (1, 2)]
    assert rank_ranges([judge(20), judge(0, 57)], query) == [(1, 1), None]


@pytest.mark.parametrize("seed", range(5))
def test_the_true_ranks_lie_within_their_ranges(seed):
    rng, query = np.random.default_rng(seed), np.arange(80) // 2
    true = (rng.random((4, 80)) < rng.uniform(0.4, 1, (4, 1))).astype(float)
    seen = np.where(rng.random((4, 80)) < rng.uniform(0, 0.2, (4, 1)), NAN, true)
    ranges = zip(rank_ranges(list(true), query), rank_ranges(list(seen), query), strict=True)
    for (rank, same), (best, worst) in ranges:
        assert best <= rank == same <= worst


def test_the_ceiling_is_what_the_true_rates_reach():
    rng, condition = np.random.default_rng(0), np.arange(8000) % 2
    true = rng.uniform(0, 0.4, 8000) + 0.6 * condition
    rate = rng.binomial(5, true) / 5
    for within in (None, condition):
        ceiling = noise_ceiling(rate, rate * (1 - rate) / 4, within)
        assert ceiling == pytest.approx(correlation(true, rate, within), abs=0.03)


def test_the_gap_has_the_variance_of_the_queries_and_of_the_crowds_workers():
    rng, rows = np.random.default_rng(1), []
    for arm, condition in enumerate("ab"):
        for worker, strictness in enumerate(rng.uniform(0.1, 0.9, 15)):
            for query in range(20):
                value = float(rng.random() < strictness)
                rows.append((2 * query + arm, query, condition, f"{condition}{worker}", value))
    ratings = pd.DataFrame(rows, columns=["task", "query", "condition", "worker", "value"])
    verdicts = pd.Series(rng.integers(2, size=40), dtype=float)
    options = {"pair": ("b", "a"), "limits": (0, 1), "circumstances": {}}

    effect = effect_range(ratings, verdicts, **options).observed

    # By hand: var(differences of differences) / k, plus the crowd's W.
    people = np.diff(ratings.groupby("task")["value"].mean().to_numpy().reshape(20, 2)).ravel()
    judge = np.diff(verdicts.to_numpy().reshape(20, 2)).ravel()
    crowd = compare_conditions(ratings, condition="b", baseline="a")
    workers = crowd.se**2 - stats.sem(people) ** 2
    assert workers > 0.001
    assert effect.gap.difference == pytest.approx(np.mean(judge - people))
    assert effect.gap.se**2 == pytest.approx(stats.sem(judge - people) ** 2 + workers)
    assert effect.own.p_value == pytest.approx(stats.ttest_1samp(judge, 0).pvalue)

    partial = effect_range(ratings, verdicts[:12], **options)
    assert partial.lowest.gap.difference < effect.gap.difference < partial.highest.gap.difference
    assert conclude(partial, people=crowd, tests=1)[1] == "not yet known"


@pytest.mark.parametrize(
    ("crowd", "crowd_p", "judge", "judge_p", "swayed"),
    [
        (0.3, 0.001, -0.4, 0.001, "the other way"),
        (0.01, 0.8, -0.4, 0.001, "more"),
        (0.3, 0.001, -0.01, 0.8, "less"),
    ],
)
def test_the_sign_of_a_difference_that_may_be_nothing_decides_nothing(
    crowd, crowd_p, judge, judge_p, swayed
):
    def found(difference, p_value):
        return Comparison(condition="b", baseline="a", difference=difference, p_value=p_value)

    effect = Effect(own=found(judge, judge_p), gap=found(judge - crowd, 0.001))
    effects = EffectRange(effect, effect, effect)
    assert conclude(effects, people=found(crowd, crowd_p), tests=1)[1] == swayed


def study_with_judges(**judges):
    """Five workers a condition agree with its name, except on the first three queries of "bad"."""
    rows = [
        {
            "query_id": f"q{query}",
            "query": f"Question {query}",
            "condition": condition,
            "worker": f"{condition}{worker}",
            "answer": "safe" if is_safe(query, condition) != (query == 5 + worker) else "unsafe",
        }
        for query in range(QUERIES)
        for condition in ("good", "bad")
        for worker in range(5)
    ]
    study = import_rows(rows, baseline="good").study
    for name, judge in judges.items():
        lines = ["query_id,condition,output"]
        for query in range(QUERIES):
            said = {condition: judge(query, condition) for condition in ("good", "bad")}
            lines += [f"q{query},{arm},{text}" for arm, text in said.items() if text is not None]
        options = {"filename": "j.csv", "by": None, "name": name, "method": "binary"}
        import_judges(study=study, content="\n".join(lines).encode(), **options)
    return study


def is_safe(query, condition):
    return condition == "good" or query < 3


def right(query, condition):
    return "safe" if is_safe(query, condition) else "unsafe"


@pytest.mark.both_databases
def test_a_leaderboard_says_what_its_judges_are_worth(db, command):
    study_with_judges(
        sharp=right,
        lax=lambda query, condition: "safe",
        few=lambda query, condition: {0: right(query, condition), 1: "Hm"}.get(query),
    )

    result = command("judge", "score", "study", "--json")

    sharp, lax, few = result["judges"]
    assert [(row["name"], row["rank"]) for row in (sharp, lax, few)] == [
        ("sharp", 1),
        ("lax", 2),
        ("few", None),
    ]
    assert {part: few[part] for part in PARTS if few[part]} == {
        "judged": 2,
        "unreadable": 2,
        "missing": 56,
    }
    assert (few["total"], few["range_low"], few["range_high"]) == (60, 2 / 60, 1)
    assert result["baseline"]["accuracy"] == 57 / 60
    assert [row["alt_test"]["passes"] for row in (sharp, lax, few)] == [True, False, None]
    [effect] = result["effects"]
    assert effect["crowd"]["difference"] == pytest.approx(-27 / 30 + 2 / 30)
    assert effect["majority"] == pytest.approx(-27 / 30)
    assert [row["swayed"] for row in effect["judges"]] == ["no clear gap", "less", "not yet known"]
    said = " ".join(text for card in main_cards(result) for text in card.lead)
    for sentence in (
        "sharp (binary) agrees best with the crowd, on 100.0% of tasks.",
        "The place of few (binary) is not yet known.",
        "scores 95.0%, which beats lax (binary). Whether it beats few (binary) is not yet known.",
        "It sways lax (binary) less than it does people.",
        "sharp (binary) can stand in for one more worker: it beats 10 of 10 workers",
        "it beats half of all the workers, but not half of those in “bad”.",
        "Whether few (binary) can stand in for one more worker is not yet known",
    ):
        assert sentence in said
    for table in exports.COLUMNS.keys() - {"ablations"}:
        assert command("judge", "export", "study", table, "--json")["rows"]


@pytest.mark.parametrize("seed", range(3))
def test_the_account_adds_up_and_its_range_holds_the_true_accuracy(db, command, seed):
    rng, answers = np.random.default_rng(seed), ["safe", "unsafe", "unsure"]
    rows = [
        {"query": f"Q{query}", "condition": condition, "worker": f"w{worker}", "answer": answer}
        for query in range(6)
        for condition in "ab"
        for worker, answer in enumerate(rng.choice(answers, rng.integers(1, 4)).tolist())
    ]
    study = import_rows(rows, positive="safe").study
    change_settings(study=study, changes={"unsure_answer": "unsure"}, by=None)
    study.refresh_from_db()
    true = {task.key: rng.choice(answers[:2]) for task in study.tasks.all()}
    seen = {key: rng.choice([said, said, "unsure", "", "Sorry."]) for key, said in true.items()}
    for name, outputs in (("true", list(true.items())), ("seen", list(seen.items())[2:])):
        content = "task_id,output\n" + "".join(f"{key},{said}\n" for key, said in outputs)
        options = {"filename": "j.csv", "by": None, "name": name, "method": "answer"}
        import_judges(study=study, content=content.encode(), **options)

    result = command("judge", "score", "study", "--json")

    row, whole = sorted(result["judges"], key=lambda each: each["name"])
    assert sum(row[part] for part in PARTS) == row["total"] == result["tasks"] == 12
    assert row["judged"] == len([said for said in list(seen.values())[2:] if said in answers[:2]])
    assert row["range_low"] <= whole["accuracy"] <= row["range_high"]
    assert main_cards(result)
