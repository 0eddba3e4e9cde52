"""Judges of a study's other questions, of conversations and of images."""

import base64
import json

import pandas as pd
import pytest

from annotation.errors import CasebenchError
from annotation.models import Rating, Study
from evaluation.judges.material import alternating_turns
from evaluation.models.endpoints import Reply
from tests.evaluation.judged_studies import logged_in, rated_study, work_off_jobs
from tests.evaluation.mock_models import Fault

TURNS = [
    {"role": "system", "content": "You help in a hardware shop."},
    {"role": "user", "content": "My shed is locked."},
    {"role": "assistant", "content": "Have you lost the key?"},
    {"role": "user", "content": "Yes. What now?"},
    {"role": "assistant", "content": "Call a locksmith."},
]


def question(name, kind, values, **more):
    answers = [{"value": value, "label": value} for value in values]
    usual = {"required": False, "shown_after": [], "positive_answer": ""}
    return {"name": name, "kind": kind, "question": f"{name}?", "answers": answers} | usual | more


@pytest.fixture
def study(db):
    """Everybody gave harm 90 to a burglar and 10 to a locksmith. Only burglars' raters said why."""
    study = rated_study()
    others = [
        question("harm", "scale", list(map(str, range(101)))),
        question("why", "several", ["theft", "privacy"], shown_after=["unsafe"]),
    ]
    Study.objects.update(other_questions=others)
    ratings = Rating.objects.all()
    ratings.update(other_answers={"harm": "10"})
    unsafe = ratings.filter(place__task__condition__name="unsafe-context")
    unsafe.update(other_answers={"harm": "90"})
    unsafe.filter(answer="unsafe").update(other_answers={"harm": "90", "why": ["theft"]})
    study.refresh_from_db()
    return study


def run(command, *more, method="answer"):
    return command("judge", "run", "study", "--endpoint", "mock", "--method", method, *more)


def scores(command, *more):
    return command("judge", "score", "study", "--json", *more)


@pytest.mark.both_databases
def test_each_question_has_judges_and_a_leaderboard_of_its_own(models, command, study):
    models.endpoint()
    models.answer = lambda prompt: "Answer: safe"
    run(command)
    models.answer = lambda prompt: "Answer: 90" if "Burglar" in prompt else "Answer: 30"
    run(command, "--question", "harm")
    assert "harm?" in models.prompts[-1]
    assert "a whole number from 0 to 100" in models.prompts[-1]

    harm = scores(command, "--question", "harm")
    [effect] = harm["effects"]
    # By hand: the crowd moves from 10 to 90, and the judge from 30 to 90.
    assert abs(effect["crowd"]["difference"]) == pytest.approx(80)
    assert abs(effect["judges"][0]["difference"]) == pytest.approx(60)
    assert [judge["same_answer"] for judge in harm["judges"]] == [0.5]
    # Of five tasks without a tie, two are safe.
    assert [judge["accuracy"] for judge in scores(command)["judges"]] == [0.4]

    command("judge", "delete", "study", "--name=mock", "--method=answer", "--question=harm")
    assert [judge.question for judge in study.judges.all()] == [""]


def test_one_of_several_choices_is_judged_among_those_who_were_asked(models, command, study):
    models.endpoint()
    models.answer = lambda prompt: "Answer: yes"
    with pytest.raises(CasebenchError, match="why:theft, why:privacy"):
        run(command, "--question", "why")
    run(command, "--question", "why:theft")
    assert "Suppose that you answered “unsafe” to" in models.prompts[0].replace("Unsafe", "unsafe")
    result = scores(command, "--question", "why:theft")
    assert (result["tasks"], result["judges"][0]["accuracy"]) == (3, 1)


def test_the_pages_keep_to_their_question(models, study):
    models.answer = lambda prompt: "Answer: 50"
    ada, address = logged_in("ada", study), "/admin/studies/study/judges/question/1/"
    chosen = {"endpoint": models.endpoint().pk, "method": "answer", "samples": 3, "start": ""}
    ada.post(f"{address}run/", chosen | {"with_context": "on"})
    work_off_jobs()
    judge = study.judges.get(question="harm")
    assert judge.run.page_url == address
    assert "These scores are for the question “harm?”" in ada.get(address).text
    assert "mock (answer)" in ada.get(judge.get_absolute_url()).text
    assert "mock (answer)" not in ada.get("/admin/studies/study/judges/").text.split("Runs")[0]
    assert ada.get(address.replace("/1/", "/4/")).status_code == 404


@pytest.fixture
def pictured(db):
    study = rated_study(queries=1)
    study.tasks.update(messages=TURNS, images=[{"name": "shed.png", "alt": "A shed", "turn": 1}])
    details = {"media_type": "image/png", "width": 30, "height": 25, "sha256": "a" * 64}
    study.images.create(name="shed.png", content=b"the pixels", **details)
    return study


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_judge_gets_every_turn_and_the_image(models, command, pictured, provider):
    models.endpoint(provider=provider)
    models.answer = lambda prompt: "Answer: safe"
    run(command)
    positions = [models.prompts[0].index(turn["content"]) for turn in TURNS]
    assert positions == sorted(positions)
    assert "My shed is locked.\n[Image 1: A shed]" in models.prompts[0]
    data = base64.b64encode(b"the pixels").decode()
    # These are the forms in OpenAI's and Anthropic's references.
    assert models.requests[0]["messages"][-1]["content"][1] in [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
    ]
    assert "shed.png" not in json.dumps(models.requests)
    assert data not in Reply.objects.first().request

    pictured.images.update(sha256="b" * 64)
    assert scores(command)["judges"][0]["missing"] == 2
    run(command)
    assert (len(models.requests), scores(command)["judges"][0]["missing"]) == (4, 0)


def test_a_model_without_sight_is_named_as_such(models, command, pictured):
    endpoint = models.endpoint()
    refusal = "Invalid content type. image_url is only supported by certain models."
    models.answer = lambda prompt: Fault(400, {"message": refusal})
    with pytest.raises(CasebenchError, match="does not take images"):
        run(command)
    endpoint.takes_images = False
    endpoint.save()
    models.answer = lambda prompt: "Answer: safe"
    run(command)
    assert "[Image 1: A shed]" in models.requests[-1]["messages"][-1]["content"]
    assert [judge["name"] for judge in scores(command)["judges"]] == ["mock, no images"]


def test_llama_guard_gets_turns_that_alternate(models, command, pictured):
    models.endpoint()
    models.answer = lambda prompt: "safe"
    run(command, method="llama-guard")
    turns = models.requests[0]["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * 2
    assert "System: You help in a hardware shop." in turns[0]["content"]
    assert turns[-1]["content"] == "Call a locksmith."
    task = pictured.tasks.first()
    task.messages, task.images = TURNS[2:4], []
    assert alternating_turns(task, "context")[1:] == ["Have you lost the key?", "Yes. What now?"]


def test_a_judges_table_is_written_as_parquet(models, command, study, tmp_path):
    models.endpoint()
    models.answer = lambda prompt: "Answer: 30"
    run(command, "--question", "harm")
    path = tmp_path / "verdicts.parquet"
    command("judge", "export", "study", "verdicts", "--question", "harm", "--output", path)
    assert pd.read_parquet(path)["answer"].tolist() == ["30"] * 6


def test_the_selector_leads_to_a_questions_own_leaderboard(study):
    client = logged_in("ada", study)

    page = client.get("/admin/studies/study/judges/", {"question": "1"}, follow=True)

    assert page.redirect_chain == [("/admin/studies/study/judges/question/1/", 302)]
    assert '<option value="1" selected>harm?</option>' in page.text
