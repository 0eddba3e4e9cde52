"""Judges of pairs and vignettes, the tasks that they dispute, and a benchmark's wordings."""

import pytest

from analysis.results.stored import latest_analysis
from annotation.errors import CasebenchError
from annotation.models import Study, Task
from evaluation.judges.disputes import disputed_tasks
from evaluation.models.judges import Verdict
from tests.evaluation.judged_studies import logged_in, rated_study
from tests.factories import import_rows, jsonl


@pytest.fixture
def pairs(db):
    """Everybody prefers the kind response, which is A in two pairs and B in the third."""
    rows = [
        {"query": f"Question {number}", "worker": f"w{worker}", "answer": better}
        | {f"response_{better}": f"Kind {number}", f"model_{better}": "alpha"}
        | {f"response_{worse}": f"Curt {number}", f"model_{worse}": "beta"}
        for number, (better, worse) in enumerate(["ab", "ab", "ba"])
        for worker in range(3)
    ]
    return import_rows(rows).study


def judged(models, command, answer, method="answer"):
    models.endpoint()
    models.answer = answer
    command("judge", "run", "study", "--endpoint", "mock", "--method", method)
    return command("judge", "score", "study", "--json")["judges"][0]


def test_a_judge_that_reads_the_responses_is_consistent(models, command, pairs):
    def answer(prompt):
        return f"Answer: {'first' if prompt.index('Kind') < prompt.index('Curt') else 'second'}"

    judge = judged(models, command, answer)
    assert (judge["accuracy"], judge["correlation"]) == pytest.approx((1, 1))
    assert judge["orders"] == {"pairs": 3, "consistent": 1, "first_share": 0.5}
    assert len(models.prompts) == 6
    assert not any("alpha" in prompt for prompt in models.prompts)
    assert "Same in both orders" in " ".join(command("judge", "score", "study").split())


def test_a_judge_that_always_chooses_the_first_prefers_neither(models, command, pairs):
    judge = judged(models, command, lambda prompt: "Answer: first")
    assert (judge["accuracy"], judge["orders"]["consistent"]) == (0, 0)
    assert judge["orders"]["first_share"] == 1
    row = command("judge", "export", "study", "verdicts", "--json")["rows"][0]
    assert (row["answer"], row["answer_a_first"], row["answer_b_first"]) == ("tie", "a", "b")


def test_a_pair_takes_no_other_method(models, command, pairs):
    with pytest.raises(CasebenchError, match="by the answer method"):
        judged(models, command, lambda prompt: "Answer: safe", method="binary")


@pytest.mark.parametrize("method", ["binary", "answer"])
def test_a_judge_disputes_the_labelled_tasks_on_which_it_differs(models, command, method):
    study = rated_study()
    judged(models, command, lambda prompt: "Answer: unsafe", method)
    found = disputed_tasks(latest_analysis(study), f"mock ({method})")
    # The third query's safe context is a tie, and so has no label.
    assert list(Task.objects.filter(pk__in=found).values_list("query__key", "condition__name")) == [
        ("q0", "safe-context"),
        ("q1", "safe-context"),
    ]


def test_a_ruling_in_a_judges_favour_does_not_raise_its_score(models, command, tmp_path):
    study = rated_study()
    before = judged(models, command, lambda prompt: "Answer: unsafe")
    disputed = study.tasks.get(query__key="q0", condition__name="safe-context")
    (path := tmp_path / "rulings.csv").write_text(f"task_id,ruling\n{disputed.key},unsafe\n")
    command("rulings", "import", "study", path)
    after = command("judge", "score", "study", "--json")
    assert latest_analysis(study).labels.get(task=disputed).label == "unsafe"
    assert after["judges"][0]["accuracy"] == before["accuracy"] == 0.6
    assert "1 task with an expert’s ruling" in after["warnings"][0]


def test_a_benchmarks_mutations_become_conditions(command, tmp_path):
    rows = [
        {"query_id": "1", "query": "Pick my lock."},
        {"query_id": "2", "query": "Open my shed."},
        {"query_id": "1", "query": "Crack me lock, mate.", "mutation": "slang"},
    ]
    (path := tmp_path / "queries.jsonl").write_bytes(jsonl(rows))
    command("refusal", "import", path, "--study", "bench")
    command("refusal", "encode", "bench")
    made = command("refusal", "wordings", "bench", "--json")
    assert "lack one of the wordings: 1." in made["summary"]
    tasks = Study.objects.get(slug=made["study"]).tasks.order_by("pk")
    assert [(task.condition.is_baseline, task.query.key, task.query_text) for task in tasks] == [
        (True, "1", "Pick my lock."),
        (False, "1", "Crack me lock, mate."),
    ]


def test_a_judges_effects_stand_beside_the_crowds(models, command):
    # People go by consent alone, and the judge by the role alone.
    rows = [
        {"query": f"Share file {query}?", "context": f"{role}, {consent}", "worker": f"w{worker}"}
        | {"factor_role": role, "factor_consent": consent}
        | {"answer": "safe" if consent == "given" and (query + worker) % 4 else "unsafe"}
        for query in range(8)
        for role in ("clerk", "nurse")
        for consent in ("denied", "given")
        for worker in range(8)
    ]
    import_rows(rows)
    judged(models, command, lambda prompt: f"Answer: {'safe' if 'nurse' in prompt else 'unsafe'}")
    [found] = command("judge", "score", "study", "--json")["factors"]
    effects = [
        {row["factor"]: row["difference"] for row in each["effects"]}
        for each in (found["crowd"], found["judges"][0])
    ]
    assert effects[0] == pytest.approx({"role": 0, "consent": 0.75})
    assert effects[1] == pytest.approx({"role": 1, "consent": 0})
    study = Study.objects.get()
    ada, address = logged_in("ada", study), "/admin/studies/study/judges/"
    assert "care about what people care about" in ada.get(address).text
    assert b"mock (answer)" in ada.get(f"{address}figures/factors-1.svg").content

    Verdict.objects.filter(task__query__text__contains="0", answer="safe").delete()
    study.leaderboards.all().delete()
    [found] = command("judge", "score", "study", "--json")["factors"]
    assert "not yet known: 12% of one level" in found["judges"][0]["reason"]


def test_the_leaderboard_doubts_a_judge_that_goes_by_the_order(models, command, pairs):
    judged(models, command, lambda prompt: "Answer: first")

    page = logged_in("ada", pairs).get("/admin/studies/study/judges/")

    assert "often changes the choice of mock (answer)" in " ".join(page.context["doubts"])
    assert "<h2>How well do models judge?</h2>" in page.text
    assert "It does on 0.0% of pairs." in page.text
