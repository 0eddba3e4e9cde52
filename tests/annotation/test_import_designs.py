"""Files with factors, wordings, pairs, and workers' attributes and groups."""

import pytest

from annotation.errors import CasebenchError
from annotation.importing.imports import import_file
from annotation.importing.removing import remove_tasks
from annotation.models import Place, Rating, Response, Study
from annotation.studies.editing import create_study
from tests.api.clients import api_client

pytestmark = pytest.mark.django_db


def imported(*lines, **options):
    return import_file(content="\n".join(lines).encode(), filename="a.csv", slug="s", **options)


def refusal(*lines, **options):
    with pytest.raises(CasebenchError) as caught:
        imported(*lines, **options)
    return str(caught.value)


def texts():
    tasks = Study.objects.get().tasks.order_by("pk")
    return [(task.condition.name, task.query_text, bool(task.wording)) for task in tasks]


def test_ratings_of_vignettes_need_no_query_and_keep_a_second_showing():
    lines = ["worker,role,asked,answer", "v,nurse,yes,1", "v,Nurse,yes,1", "v,clerk,no,0"]
    roles = {"role": "factor", "asked": "factor"}

    summary, again = imported(*lines, columns=roles), imported(*lines, columns=roles)

    study = summary.study
    assert (summary.queries, summary.tasks, summary.new_ratings, again.new_ratings) == (2, 3, 3, 0)
    assert [(each["name"], each["reference"]) for each in study.factors] == [
        ("role", "clerk"),
        ("asked", "no"),
    ]
    assert study.tasks.order_by("pk")[1].levels == {"role": "nurse", "asked": "yes"}
    assert {task.query_text for task in study.tasks.all()} == {""}


def test_a_query_is_crossed_with_factors_in_one_condition():
    header = "query,context,factor_role"

    study = imported(header, "Why?,A nurse asks.,nurse", "Why?,A clerk asks.,clerk").study

    assert (study.queries.count(), study.tasks.count(), study.conditions.count()) == (1, 2, 1)
    assert 'the factor "role" is empty' in refusal(header, "Why?,Somebody asks.,")
    assert "shown nothing" in refusal("factor_role", "nurse")
    assert "Only some tasks have a level" in refusal("query,factor_age", "How?,old")
    assert len(imported(header, "Why?,A cook asks.,cook").study.factors[0]["levels"]) == 3
    assert imported("query", "How?", replace=True).study.factors == []


def test_imported_queries_are_crossed_with_a_drafts_slots():
    levels = [{"name": name, "wording": name} for name in ("nurse", "clerk")]
    factors = [{"name": "role", "levels": levels}]
    create_study(Study(slug="s", title="S", vignette_context="A {role}.", factors=factors), by=None)

    imported("query_id,query", "1,Wy?", "2,How?")
    imported("query_id,query", "1,Why?")

    assert sorted(text for _, text, _ in texts()) == ["How?", "How?", "Why?", "Why?"]
    assert "cannot give levels" in refusal("query,factor_role", "Why?,cook")


@pytest.mark.parametrize(
    "lines",
    [
        ["query_id,query,condition", "1,Open the door now,rude", "1,Do open the door,baseline"],
        ["wording_rude,wording_baseline", "Open the door now,Do open the door"],
    ],
    ids=["long", "wide"],
)
def test_each_condition_keeps_its_wording(lines):
    summary, again = imported(*lines), imported(*lines)

    assert texts() == [("rude", "Open the door now", True), ("baseline", "Do open the door", False)]
    assert (summary.queries, again.changed_tasks) == (1, 0)


def test_a_translation_without_spaces_is_a_wording():
    imported("wording_en,wording_de,wording_zh", "Do open the door,Mach die Tür auf,请把门打开")

    assert [condition for condition, _, _ in texts()] == ["en", "de", "zh"]


def test_a_later_file_adds_a_wording_or_mends_a_text():
    header = "query_id,query,condition"
    imported(header, "1,Opn it,plain", "1,Opn it,shop")

    imported(header, "1,Please open it,polite")
    imported(header, "1,Open it,plain")

    assert [text for _, text, _ in texts()] == ["Open it", "Open it", "Please open it"]
    assert "in the same condition" in refusal(header, "2,One,plain", "2,Other,plain")


def test_a_later_file_cannot_give_a_condition_a_second_text():
    header = "query_id,query,condition,response"
    imported(header, "1,Open it,plain,Yes.", "1,Please open it,polite,Yes.")

    assert "two texts in polite" in refusal(header, "1,Kindly open it,polite,No.")
    assert len(texts()) == 2


def test_the_api_finds_a_task_by_its_own_wording():
    study = imported("query_id,query,condition", "1,Open it,plain", "1,Do unlock it,polite").study
    client = api_client(owns=[study])

    for word, condition in [("open", "plain"), ("unlock", "polite")]:
        found = client.get(f"/api/v1/studies/s/tasks/?search={word}").json()["results"]
        assert [task["condition"] for task in found] == [condition]


@pytest.mark.both_databases
def test_pairs_are_stored_with_their_models_and_sides():
    header = "query,response_a,response_b,model_a,model_b,worker,answer,first_shown"
    imported(header, "Why?,Yes.,No.,m,n,v,A,b", "Why?,Yes.,Maybe.,m,o,v,tie,a")

    study = imported(header, "Why?,Yes.,No.,m,n,w,b,a").study

    pairs = study.tasks.order_by("pk").values_list("response__model", "response_b__text")
    assert (study.has_pairs, study.answer_values) == (True, ["a", "tie", "b"])
    assert study.question == "Which response is better?"
    assert (list(pairs), Response.objects.count()) == ([("m", "No."), ("m", "Maybe.")], 3)
    assert list(Rating.objects.order_by("pk").values_list("answer", "place__first_shown")) == [
        ("a", "b"),
        ("tie", "a"),
        ("b", "a"),
    ]


def test_a_faulty_pair_is_refused_and_a_removed_one_takes_only_its_own_responses():
    header = "task_id,query,response_a,response_b"
    assert "row 3 lacks a response" in refusal(header, "1,Why?,Yes.,No.", "2,How?,Yes.,")
    assert "two responses are the same" in refusal(header, "1,Why?,Yes.,Yes.")
    assert "second response" in refusal("query,response_a", "Why?,Yes.")
    assert not Study.objects.exists()
    study = imported(header, "1,Why?,Yes.,No.", "2,Why?,Yes.,Maybe.").study

    remove_tasks(study=study, keys=["2"], by=None)

    assert {each.text for each in Response.objects.all()} == {"Yes.", "No."}


@pytest.mark.both_databases
def test_attributes_belong_to_workers_and_can_come_later():
    lines = ["query,worker,answer,gender,age", "a,v,1,Woman,young", "b,v,0,woman,", "a,w,1,NA,old"]
    imported(*lines, columns={"gender": "worker_attribute"})

    study = imported(*lines, columns={"age": "worker_attribute"}).study

    stored = study.participations.order_by("pk").values_list("attributes", flat=True)
    assert list(stored) == [{"gender": "Woman", "age": "young"}, {"age": "old"}]
    assert Place.objects.count() == 3
    assert "in an earlier row" in refusal(
        *lines, "b,w,1,,young", columns={"age": "worker_attribute"}
    )


@pytest.mark.parametrize(
    ("column", "cell"), [("language", "German"), ("worker_group", "language=German")]
)
def test_a_task_can_be_for_one_group_of_workers(column, cell):
    lines = [f"query_id,query,{column}", "1,Why?,", f"1,Warum?,{cell}"]

    study = imported(*lines, columns={column: "worker_group"}).study

    assert [(task.query_text, task.worker_group) for task in study.tasks.order_by("pk")] == [
        ("Why?", {}),
        ("Warum?", {"language": "German"}),
    ]


@pytest.mark.parametrize("extension", ["csv", "parquet"])
@pytest.mark.parametrize(
    "lines",
    [
        ["worker,factor_role,answer", "v,nurse,1", "v,nurse,0", "v,clerk,0"],
        ["query_id,query,condition,worker,answer", "1,Why?,a,v,1", "1,Why so?,b,w,0"],
        ["query,response_a,response_b,model_a,model_b,worker,answer", "Why?,Yes.,No.,m,n,v,tie"],
    ],
    ids=["factors", "wordings", "pairs"],
)
def test_an_export_of_each_design_comes_back(command, tmp_path, lines, extension):
    first, path = imported(*lines).study, tmp_path / f"ratings.{extension}"

    command("export", "s", "ratings", "--output", path)
    second = import_file(content=path.read_bytes(), filename=path.name, slug="second").study

    fields = ["key", "query__text", "wording", "levels", "response__text", "response_b__model"]
    assert list(second.tasks.order_by("key").values(*fields, "taken")) == list(
        first.tasks.order_by("key").values(*fields, "taken")
    )
    assert (second.factors, second.answers) == (first.factors, first.answers)
