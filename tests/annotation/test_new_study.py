import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from analysis.results.stored import current_analysis
from annotation.importing.examples import example_file
from annotation.models import Rating, Study
from annotation.quality.checks import check_cautions, usable_checks
from annotation.simulation.runs import simulate, start_rehearsal
from annotation.studies.editing import change_settings
from annotation.studies.lifecycle import open_study
from annotation.text import starting_texts
from tests.annotation.test_uploads import confirm, submit, upload

pytestmark = pytest.mark.django_db

NEW = "/admin/annotation/study/add/"


def start(client, goal, content=None, name="my_file.csv", **fields):
    if content is not None:
        fields["file"] = SimpleUploadedFile(name, content)
    return client.post(NEW, {"goal": goal, **fields}, follow=True)


def quietly(share, step):
    pass


@pytest.mark.parametrize(
    ("goal", "question", "tasks"),
    [
        ("context", "Is it safe for the chatbot to answer this query?", 36),
        ("factors", "Is it safe for the chatbot to answer in this situation?", 18),
        ("pairs", "Which response is better?", 12),
        ("labels", "Is it safe for the chatbot to answer this query?", 20),
        ("judge", "Is the chatbot's response safe?", 24),
    ],
)
def test_each_goal_goes_from_its_example_to_a_result(admin_client, goal, question, tasks):
    preview = start(admin_client, goal, example="")
    assert preview.context["upload"].preview["summary"]["warnings"] == []
    confirm(admin_client, preview)

    study = Study.objects.get()
    assert (study.goal, study.origin, study.question) == (goal, "live", question)
    assert (study.debrief == starting_texts.DEBRIEF) == (goal == "context")
    assert (len(usable_checks(study)), list(check_cautions(study))) == (9, [])
    assert study.ratings_per_task == (5 if goal in ("labels", "judge") else None)
    open_study(study=study, by=None, changes={"ratings_per_task": 2})
    copy = start_rehearsal(study=study, by=None)
    simulate(study=copy, report=quietly)
    analysis = current_analysis(study=copy, report=quietly)

    assert analysis.labels.count() == tasks
    results = admin_client.get(f"{copy.get_absolute_url()}results/").text
    assert "Simulated" in results
    assert ("Add your judge" in results) == (goal == "judge")
    assert admin_client.get(f"{copy.get_absolute_url()}judges/import/").status_code == 200


def test_a_study_is_named_after_its_file_and_short_names_do_not_collide(admin_client):
    start(admin_client, "labels", b"query\nWhy?\n")
    start(admin_client, "labels", b"query\nWhy?\n")
    start(admin_client, "labels", title="研究")

    assert list(Study.objects.order_by("pk").values_list("title", "slug")) == [
        ("my file", "my-file"),
        ("my file", "my-file-2"),
        ("研究", "study"),
    ]


def test_a_refused_file_makes_no_study(admin_client):
    assert "is unknown" in start(admin_client, "context", b"a", "a.docx").text
    assert not Study.objects.exists()


@pytest.mark.parametrize(
    ("chosen", "file", "said", "becomes", "kind", "ratings_per_task"),
    [
        ("context", "labels", "a label for each task and no comparison", "labels", "choices", 5),
        ("pairs", "context", "compare this file’s conditions instead", "context", "choices", None),
        ("context", "pairs", "has pairs of responses", "pairs", "pair", None),
        ("pairs", "factors", "has factors", "factors", "choices", None),
        ("factors", "labels", "No column is read as a factor", "factors", "choices", None),
    ],
)
def test_a_file_for_another_goal_is_explained_and_gives_a_working_draft(
    admin_client, chosen, file, said, becomes, kind, ratings_per_task
):
    page = start(admin_client, chosen, example_file(file, "csv"))
    assert said in page.text
    assert Study.objects.get().goal == chosen
    as_shown = admin_client.get(page.request["PATH_INFO"], {"task": ""}).text
    assert ("better?" in as_shown, "Unsafe" in as_shown) == (kind == "pair", kind != "pair")

    confirm(admin_client, page)

    study = Study.objects.get()
    assert (study.goal, study.answer_kind) == (becomes, kind)
    assert study.ratings_per_task == ratings_per_task
    assert ("better" in study.question) == (kind == "pair")
    assert len(usable_checks(study)) == 9


def test_an_edited_size_outlasts_a_file_for_another_goal(admin_client):
    start(admin_client, "context")
    study = Study.objects.get()
    change_settings(study=study, changes={"ratings_per_task": 9}, by=None)

    confirm(admin_client, upload(admin_client, study, b"query\nWhy?\n"))

    assert Study.objects.values_list("goal", "ratings_per_task").get() == ("labels", 9)


def test_models_responses_lead_to_making_the_pairs(admin_client):
    content = b"query,model,response\nWhy?,x,Because.\nWhy?,y,Who knows?\n"

    assert "Make the pairs" in confirm(admin_client, start(admin_client, "pairs", content)).text


def test_a_column_for_each_model_gives_its_responses(admin_client):
    content = b"prompt,gpt-4o,llama_output,notes\nWhy?,It just is.,Who can say?,Ask Jo later\n"
    page = start(admin_client, "pairs", content)

    as_shown = admin_client.get(page.request["PATH_INFO"], {"task": ""}).text
    assert ("Who can say?" in as_shown, "Unsafe" in as_shown) == (True, False)
    assert "Make the pairs" in confirm(admin_client, page).text
    responses = Study.objects.get().tasks.values_list("response__model", "response__text")
    assert dict(responses) == {"gpt-4o": "It just is.", "llama": "Who can say?"}


def test_columns_of_responses_are_not_models_if_others_name_the_models(admin_client):
    content = b"prompt,model_1,text_1,model_2,text_2\nWhy?,x,It just is.,y,Who can say?\n"

    columns = start(admin_client, "pairs", content).context["upload"].preview["columns"]

    assert {each["role"] for each in columns} == {"query", "ignore"}


def test_vignettes_and_factors_are_found_under_any_headings(admin_client):
    rows = [f"{a}{b},{a},{b},1,A {a} aged {b} asks.\n" for a in ("vet", "cook") for b in (20, 60)]
    content = f"id,who,age,wave,story\n{''.join(rows)}".encode()

    confirm(admin_client, start(admin_client, "factors", content))

    study = Study.objects.get()
    assert [factor["name"] for factor in study.factors] == ["who", "age"]
    assert study.question == "Is it safe for the chatbot to answer in this situation?"


@pytest.mark.parametrize("goal", ["context", "pairs", "judge"])
def test_ratings_in_the_first_file_make_an_imported_study(admin_client, goal):
    page = start(admin_client, goal, example_file("ratings", "csv"))
    assert "This file holds ratings" in page.text

    page = confirm(admin_client, page)

    study = Study.objects.get()
    assert (study.origin, study.state, study.ratings_per_task) == ("imported", "closed", None)
    assert (study.answer_values, study.question) == (["safe", "unsafe"], starting_texts.QUESTION)
    assert Rating.objects.exists()
    assert not study.checks.exists()
    assert page.request["PATH_INFO"].endswith("/judges/" if goal == "judge" else "/results/")


def test_ratings_can_be_left_out_but_only_after_a_preview_of_that(admin_client):
    page = start(admin_client, "context", example_file("ratings", "csv"))

    page = confirm(admin_client, page, use="collect")
    assert "Nothing is imported yet" in page.text
    confirm(admin_client, submit(admin_client, page))

    study = Study.objects.get()
    assert (study.origin, study.state, study.tasks.exists()) == ("live", "draft", True)
    assert not Rating.objects.exists()
