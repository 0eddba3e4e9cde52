"""A study's five places, and the one thing that each opens on."""

import re

import pytest

from annotation.recruiters.recruitment import choose_recruiter
from annotation.studies.editing import change_settings
from annotation.studies.recruits import describe_recruits
from tests.factories import draft_study, import_rows, opened_study, start, task_rows
from tests.groups import HAND, screened

pytestmark = pytest.mark.django_db

HOME = "/admin/studies/study/"
FIVE = ["Set up", "Plan", "Collect", "Results", "Share"]


def row(page, label):
    """Return the address of each link in a row of the navigation, and the labels that it marks."""
    nav = re.search(rf'<nav [^>]*aria-label="{label}">(.*?)</nav>', page, re.DOTALL)
    links = re.findall(r'<a href="([^"]*)"( aria-current="page")?>([^<]*)', nav[1] if nav else "")
    return {text: url for url, _, text in links}, [text for _, marked, text in links if marked]


def walk(client):
    """Follow every link in both rows, and check that each page marks the link that led to it."""
    places, _ = row(client.get(HOME).text, "Study")
    found = {}
    for place, address in places.items():
        page = client.get(address).text
        assert row(page, "Study")[1] == [place]
        pages = {} if place in ("Plan", "Results") else row(page, place)[0]
        found[place] = list(pages)
        # The preview is a worker's page, which has no rows.
        for label in pages.keys() - {"Preview"}:
            page = client.get(pages[label]).text
            assert (row(page, "Study")[1], row(page, place)[1]) == ([place], [label])
    return found


def test_every_page_of_a_draft_marks_its_place(admin_client):
    draft_study(sandbox=False)

    found = walk(admin_client)

    assert list(found) == FIVE
    assert found["Collect"] == ["Review and open", "Recruiting"]
    assert re.findall(r'cb-badge \w+">(\w+)', admin_client.get(HOME).text) == ["Draft"]


def test_every_page_of_an_open_study_marks_its_place(admin_client):
    choose_recruiter(study=opened_study(), recruiter="prolific", by=None)

    found = walk(admin_client)

    assert ", ".join(found["Collect"]) == (
        "Progress, Recruiting, Prolific API, Submissions, Workers, Payments"
    )
    assert found["Share"] == ["Report and data", "Archive", "Clone", "People", "Log"]


def test_imported_ratings_have_nothing_to_plan_or_collect(admin_client):
    import_rows([each | {"answer": "safe", "worker": "ann"} for each in task_rows(2, ["a"])])

    assert list(walk(admin_client)) == ["Set up", "Results", "Share"]


def test_the_checklist_has_one_next_step(admin_client):
    def primary():
        return re.findall(r'cb-button primary"[^>]*>([^<]*)', admin_client.get(HOME).text)

    study = draft_study(sandbox=False)
    assert primary() == ["Make a plan"]
    change_settings(study=study, changes={"ratings_per_task": 3}, by=None)
    assert primary() == ["Review and open"]


def test_the_number_to_recruit_allows_for_screen_outs():
    study = opened_study(target=20, settings={"screener": [HAND]})
    assert "screened out come on top" in describe_recruits(study, 90)

    for _ in range(5):
        start(screened(study, hand="left"))
    for _ in range(15):
        screened(study, hand="both")

    # By hand: 90 with 10% attrition is 100, and one in four gets past the screener.
    assert describe_recruits(study, 90) == (
        "Expect to recruit 100 in all, with 10% attrition. So far 75% have been screened out, "
        "and at that rate about 400 people must try the study."
    )


def test_empty_lists_and_the_login_page_say_what_to_do(admin_client, client):
    assert "There are no jobs yet." in admin_client.get("/admin/annotation/job/").text
    assert "No studies match." in admin_client.get("/admin/annotation/study/?q=x").text
    assert ">New researcher<" in admin_client.get("/admin/annotation/user/").text
    assert "casebench changepassword" in client.get("/admin/login/").text
