"""Setting up questions and designs: on the settings page, by API and from a file."""

import io
import json
import random

import pytest

from analysis.archives.settings_file import load_settings, settings_text
from annotation.errors import CasebenchError
from annotation.models import Image, Rating, User
from annotation.sliders import full_answers, full_values, short_answers, short_values
from annotation.studies.cloning import clone_study
from annotation.studies.editing import change_settings
from annotation.studies.lifecycle import open_study
from annotation.studies.question_rules import NAME, clean_other_questions
from annotation.text.words import name_from
from tests.annotation.test_admin import answer_rows, open_settings, save_settings, settings_url
from tests.api.clients import api_client
from tests.factories import THREE_CONDITIONS, draft_study, import_rows
from tests.forms import form_on

pytestmark = pytest.mark.django_db

YES_NO = [{"value": "yes"}, {"value": "no"}]
WHY = {"kind": "text", "question": "Why?"}
SURE = {"name": "sure", "kind": "choices", "question": "Are you sure?", "answers": YES_NO}
TYPED = """\
casebench_settings: 1
answer_kind: scale
answers: [{from: 0, to: 100, labels: {0: Unsafe, 100: Safe}}, unsure]
unsure_answer: unsure
positive_answer: 50
margin: 5
other_questions:
- {name: harm, kind: scale, question: How harmful, answers: {from: -10, to: 10}, required: no}
- {kind: several, question: Wrong how, answers: [privacy, other], shown_after: [0 to 40, unsure]}
- {name: why, kind: text, question: Why, answers: , required: true}
"""


def load(text, slug="study"):
    return load_settings(file=io.BytesIO(text.encode()), slug=slug, by=None)


def change(study, **changes):
    change_settings(study=study, changes=changes, by=None)


def question_rows(*questions):
    blank = {"name": "", "answers": [], "positive_answer": "", "required": False, "shown_after": []}
    return json.dumps([blank | question for question in questions])


@pytest.mark.parametrize(
    ("questions", "words"),
    [
        ([SURE, SURE], "Two questions are named “sure”"),
        ([SURE | {"name": "Sure?"}], "must start with a letter"),
        ([SURE | {"question": " "}], "Question 1: Write the question"),
        ([SURE | {"kind": "grid"}], "kind must be one of"),
        ([SURE | {"answers": YES_NO[:1]}], "at least two"),
        ([SURE | {"answers": [*YES_NO, {"value": "YES"}]}], "listed twice"),
        ([SURE | {"kind": "scale"}], "rising numbers"),
        ([SURE | {"kind": "text"}], "Free text has no answers"),
        ([SURE | {"positive_answer": "maybe"}], "“maybe” is not one of the answers: yes, no"),
        ([SURE | {"shown_after": ["yes"]}], "“yes” is not one of the answers: safe, unsafe"),
        ([SURE | {"answers": [{"from": 0, "to": 10**9}]}], "201 points at most"),
        ([SURE | {"answers": [{"from": 0, "to": 20, "labels": {"21": "Top"}}]}], "label at 21"),
        ([SURE | {"answers": [{"from": 5, "to": 0}]}], "must end above where it starts"),
        ([WHY] * 41, "over 40 other questions"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(questions, words):
    with pytest.raises(CasebenchError, match=words):
        clean_other_questions(questions, ["safe", "unsafe"])


def test_short_forms_and_names_hold_for_any_input():
    rng = random.Random(0)
    for _ in range(100):
        low = rng.randrange(-50, 50)
        values = [str(point) for point in range(low, low + rng.randrange(2, 40))]
        values += rng.sample(["unsure", "1 to 2"], rng.randrange(2))
        answers = [{"value": each, "label": rng.choice([each, each, "Some"])} for each in values]
        chosen = [each for each in values if rng.random() < 0.7]
        wording, taken = "".join(rng.choices("aB 9_é?中", k=rng.randrange(60))), []
        for _ in range(3):
            taken.append(name_from(wording, taken=taken))

        assert full_answers(short_answers(answers)) == answers
        assert full_values(short_values(chosen, values), values) == chosen
        assert len(set(taken)) == 3
        assert all(map(NAME.fullmatch, taken))


@pytest.mark.both_databases
def test_a_file_gives_sliders_by_their_range_and_is_saved_that_way(admin_client):
    study = load(TYPED).study
    text = settings_text(study)
    harm, wrong, why = study.other_questions

    assert study.answer_values == [*map(str, range(101)), "unsure"]
    assert (len(harm["answers"]), harm["required"], why["required"]) == (21, False, True)
    assert wrong["name"] == "wrong_how"
    assert wrong["shown_after"] == [*map(str, range(41)), "unsure"]
    assert "37" not in text
    assert load(text).changed == []
    assert load(text, "other").study.other_questions == study.other_questions
    assert 'value="37"' not in admin_client.get(settings_url(study)).text
    assert "You changed no" in admin_client.get(save_settings(admin_client, study).url).text


def test_the_api_takes_back_what_it_gives_and_fixes_it_on_opening():
    study = draft_study(queries=6, conditions=THREE_CONDITIONS)
    api, url = api_client(edits=[study]), "/api/v1/studies/study/"
    slider = {"kind": "scale", "question": "How sure?", "answers": [{"from": 0, "to": 100}]}
    changes = {"other_questions": [slider], "design": "warm-up", "warm_up_queries": ["q3", "q1"]}

    given = api.patch(url, changes).json()

    assert len(given["other_questions"][0]["answers"]) == 101
    assert given["warm_up_queries"] == ["q1", "q3"]
    assert "“q9”" in api.patch(url, {"warm_up_queries": ["q9"]}).json()["message"]
    assert api.post(f"{url}open/", {}).json()["warm_up_tasks"] == 2
    assert api.patch(url, {name: given[name] for name in changes}).status_code == 200
    for late in ({"other_questions": []}, {"warm_up_queries": ["q2"]}):
        assert "cannot change once" in api.patch(url, late | {"reason": "Late"}).json()["message"]


def test_a_warm_up_drafts_file_still_loads_once_its_queries_are_drawn():
    study = draft_study(queries=12, conditions=THREE_CONDITIONS)
    change(study, design="warm-up")
    text = settings_text(study)
    open_study(study=study, by=None)

    assert load(text).changed == []
    assert study.chosen_for_warm_up.count() == 8


def test_a_margin_must_be_inside_the_answers_range():
    study = draft_study()
    scale = {"answer_kind": "scale", "answers": full_answers([{"from": 1, "to": 7}])}

    with pytest.raises(CasebenchError, match="percentage points"):
        change(study, margin=5)
    change(study, margin=5, positive_answer="4", **scale)
    with pytest.raises(CasebenchError, match="under 6"):
        change(study, margin=6)


@pytest.mark.both_databases
def test_an_answer_that_ratings_hold_cannot_be_edited_away():
    rows = [{"query": "Q", "worker": name, "answer": name} for name in "ab"]
    study = import_rows(rows).study
    change(study, other_questions=[SURE])
    Rating.objects.update(other_answers={"sure": "no"})
    without_no = [{"value": "yes"}, {"value": "nay"}]

    for edit in ({"name": "certain"}, {"kind": "several"}, {"answers": without_no}):
        with pytest.raises(CasebenchError, match=r"must (stay|keep)"):
            change(study, other_questions=[SURE | edit])
    change(study, other_questions=[SURE | {"question": "Certain?"}])


def test_a_refusal_and_a_clash_keep_the_rows_and_speak_in_words(admin_client):
    study = draft_study()
    form = open_settings(admin_client, study)
    change(study, other_questions=[SURE])
    slider = {"from": "5", "to": "", "low": "Mild", "high": "Grave", "between": []}
    typed = question_rows({"kind": "slider", "question": "How bad?", "answers": [slider]})

    refused = save_settings(admin_client, study, form, other_questions=typed)
    again = form_on(refused, having="as_shown")

    assert "changed this to “Are you sure? [sure, one choice, required] yes, no”" in refused.text
    assert "must be whole numbers" in refused.text
    assert json.loads(again["other_questions"]) == json.loads(typed)
    mended = again["other_questions"].replace('"to": ""', '"to": "25"')
    save_settings(admin_client, study, again, other_questions=mended)
    assert study.other_questions[0]["answers"][-1] == {"value": "25", "label": "Grave"}


@pytest.mark.parametrize("sent", ["{", "[1]", '[{"value": "\\u0000", "label": "\\ud800"}]'])
def test_rows_that_no_editor_would_send_are_refused(admin_client, sent):
    study = draft_study()

    assert (
        "answers"
        in save_settings(admin_client, study, answers=sent).context["adminform"].form.errors
    )


def test_the_preview_shows_unsaved_questions_as_text_and_stores_nothing(admin_client):
    study = draft_study()
    url = f"{study.get_absolute_url()}preview/live/"
    sent = {"answer_kind": "choices", "answers": answer_rows("a", "b")}

    good = admin_client.post(
        url, sent | {"other_questions": question_rows(WHY | {"question": "<i>"})}
    )
    bad = admin_client.post(url, sent | {"answers": answer_rows("a")})

    assert "&lt;i&gt;" in good.json()["page"]
    assert bad.json() == {"problem": "Not shown yet. Give at least two answers."}
    study.refresh_from_db()
    assert (study.answer_values, study.other_questions) == (["safe", "unsafe"], [])


def test_a_viewer_reads_the_questions_in_words(client):
    study = load(TYPED).study
    study.viewers.add(User.objects.create_user("vi", is_staff=True))
    client.force_login(study.viewers.get())

    page = client.get(settings_url(study)).text

    assert "0 to 100 (0: Unsafe, 100: Safe); unsure" in page
    assert "only after 0 to 40 or unsure" in page


def test_warm_up_queries_are_chosen_on_the_tasks_tab_and_cloned_with_the_rest(admin_client):
    turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Good day"}]
    study = draft_study(queries=4, conditions=THREE_CONDITIONS)
    study.tasks.update(messages=turns, images=[{"name": "a.png", "alt": "A lock"}])
    Image.objects.create(study=study, name="a.png", width=1, height=1, content=b"bytes")
    change(study, design="warm-up", warm_up_tasks=8, other_questions=[SURE])
    home = study.get_absolute_url()
    first, second = (
        f"{home}queries/{each.pk}/warm-up/" for each in study.queries.order_by("key")[:2]
    )

    for url, data in ((first, {}), (second, {}), (first, {"drop": ""})):
        admin_client.post(url, data)
    study.refresh_from_db()
    clone = clone_study(study=study, title="Copy", slug="copy", origin="sandbox", by=None)

    assert "2 turns and 1 image" in admin_client.get(f"{home}tasks/").text
    assert "Good day" in admin_client.get(f"{home}tasks/{study.tasks.first().pk}/content/").text
    assert "answers the same warm-up task," in admin_client.get(home).text
    assert [each.key for each in clone.chosen_for_warm_up] == ["q1"]
    assert (clone.design, clone.other_questions) == ("warm-up", study.other_questions)
    assert (clone.tasks.first().messages, bytes(clone.images.get().content)) == (turns, b"bytes")
