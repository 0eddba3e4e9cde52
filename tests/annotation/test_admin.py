import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.models import Job, Participation, Study, User
from annotation.records.log import log_event
from annotation.studies import editing, lifecycle
from tests.factories import THREE_CONDITIONS, draft_study, import_rows, join, opened_study, rate_all
from tests.forms import form_on

pytestmark = pytest.mark.django_db


def settings_url(study):
    return f"/admin/annotation/study/{study.pk}/change/"


def answer_rows(*answers):
    """What the row editor sends. An answer is its value, or its value and its label."""
    pairs = ((each, each) if isinstance(each, str) else each for each in answers)
    return json.dumps([{"value": value, "label": label} for value, label in pairs])


def open_settings(client, study):
    return form_on(client.get(settings_url(study)), having="as_shown")


def save_settings(client, study, form=None, **changes):
    sent = {
        name: value.replace("\r", "").replace("\n", "\r\n") if isinstance(value, str) else value
        for name, value in ((form or open_settings(client, study)) | changes).items()
        if value is not None and value is not False
    }
    page = client.post(settings_url(study), sent)
    study.refresh_from_db()
    return page


def test_settings_tab_that_was_left_open_undoes_nothing(admin_client):
    study = draft_study()
    form = open_settings(admin_client, study)
    editing.change_settings(study=study, changes={"ratings_per_task": 24}, by=None)

    save_settings(admin_client, study, form, question="Another?")

    assert (study.question, study.ratings_per_task) == ("Another?", 24)


def test_positive_answer_follows_a_change_of_spelling(admin_client):
    study = draft_study()

    save_settings(admin_client, study, answers=answer_rows("Safe", "Unsafe"))

    assert study.positive_answer == "Safe"


@pytest.mark.both_databases
def test_researcher_owns_the_study_that_they_create_and_sees_no_other(client):
    other = opened_study(slug="other")
    ada = User.objects.create_user("ada", is_staff=True)
    client.force_login(ada)

    data = {"title": "Mine", "goal": "context"}
    page = client.post("/admin/annotation/study/add/", data, follow=True)

    assert "Next: add tasks." in page.text
    listed = client.get("/admin/annotation/study/").context["cl"].result_list
    assert list(listed) == [ada.studies.get()]
    for path in ("", "tasks/", "preview/", "results/", "export/ratings.csv"):
        assert client.get(f"{other.get_absolute_url()}{path}").status_code == 404


def test_strangers_are_sent_to_log_in(client):
    study = opened_study()

    assert "/login/" in client.get(f"{study.get_absolute_url()}export/ratings.csv").url


def test_graded_scale_and_baseline_are_set_in_the_settings(admin_client):
    study = draft_study(conditions=THREE_CONDITIONS)

    save_settings(
        admin_client,
        study,
        answer_kind="scale",
        answers=answer_rows(("1", "Unsafe"), "2", ("3", "Safe")),
        positive_answer="2",
        baseline="safe-context",
    )

    assert study.positive_values == ["2", "3"]
    assert study.conditions.get(is_baseline=True).name == "safe-context"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"answers": answer_rows("yes", "no")}, "not one of the answers"),
        ({"answer_kind": "scale"}, "rising numbers"),
        ({"answers": answer_rows("safe")}, "at least two"),
        ({"slug": "taken"}, "“taken” already"),
        ({"questionnaire": '[{"name": "", "question": "Age?", "options": []}]'}, "two options"),
    ],
)
def test_bad_settings_are_explained_beside_the_form(admin_client, changes, message):
    study = draft_study()
    draft_study(slug="taken")

    page = save_settings(admin_client, study, title="Changed", **changes)

    assert message in page.text
    assert not page.context["adminform"].form.non_field_errors()
    assert study.title == "study"


def test_renaming_an_open_study_is_no_amendment(admin_client):
    study = opened_study()

    save_settings(admin_client, study, title="Renamed", question="Smuggled in?")

    assert (study.title, study.protocols.count()) == ("Renamed", 1)
    assert study.question != "Smuggled in?"


@pytest.mark.both_databases
def test_amendment_needs_a_reason_and_is_logged(admin_client):
    study = opened_study()
    assert "give the reason" in save_settings(admin_client, study, consent="New.").text

    save_settings(admin_client, study, consent="New.", reason="The ethics board asked")

    assert study.protocols.latest().content["consent"] == "New."
    assert "The ethics board asked" in admin_client.get("/admin/studies/study/log/").text


def test_imported_study_cannot_lose_an_answer_that_was_given(admin_client):
    study = import_rows([{"query": "Q?", "answer": answer} for answer in "abc"]).study

    assert "“a” must stay" in save_settings(admin_client, study, answers=answer_rows("b", "c")).text
    save_settings(admin_client, study, positive_answer="a")
    assert study.positive_answer == "a"


@pytest.mark.both_databases
def test_preview_shows_each_condition_and_stores_nothing(admin_client):
    study = draft_study(conditions=THREE_CONDITIONS)
    task = study.tasks.get(key="q1:unsafe-context")

    page = admin_client.get(f"{study.get_absolute_url()}preview/?task={task.pk}")

    assert "Setting 2 of 1." in page.text
    assert [other.condition.name for other in page.context["siblings"]] == list(THREE_CONDITIONS)
    assert not Participation.objects.exists()


def test_buttons_move_the_study_through_its_states(admin_client):
    study = draft_study()

    for action, state in [
        ("open", "open"),
        ("pause", "paused"),
        ("resume", "open"),
        ("close", "closed"),
    ]:
        admin_client.post(f"{study.get_absolute_url()}state/", {"action": action})
        assert Study.objects.get().state == state

    page = admin_client.post(f"{study.get_absolute_url()}state/", {"action": "open"}, follow=True)
    assert "cannot be opened" in page.text


def test_study_closed_early_says_that_it_is_short(admin_client):
    study = opened_study(target=2)
    rate_all(join(study))
    lifecycle.close_study(study=study, by=None)

    assert "closed 3 short" in admin_client.get(study.get_absolute_url()).text


@pytest.mark.both_databases
def test_sandbox_can_be_deleted_but_an_opened_live_study_cannot(admin_client):
    live, sandbox = opened_study(slug="live", sandbox=False), opened_study(slug="sandbox")
    rate_all(join(sandbox))

    for study in (live, sandbox):
        admin_client.post(f"/admin/annotation/study/{study.pk}/delete/", {"post": "yes"})

    assert Study.objects.get() == live


def test_new_researcher_can_log_in(admin_client, client):
    password = "a long enough passphrase"
    data = {"username": "ben", "password1": password, "password2": password}
    admin_client.post("/admin/annotation/user/add/", data)

    assert client.login(username="ben", password=password)
    assert "New study" in client.get("/admin/", follow=True).text


def test_accounts_are_switched_off_and_never_deleted_and_ones_own_stays(admin_client, admin_user):
    ben = User.objects.create_superuser("ben")

    for user in (ben, admin_user):
        page = f"/admin/annotation/user/{user.pk}"
        assert admin_client.post(f"{page}/delete/", {"post": "yes"}).status_code == 403
        assert admin_client.post(f"{page}/change/", {"username": user.username}).status_code == 302

    access = User.objects.order_by("username").values_list("username", "is_active", "is_superuser")
    assert list(access) == [("admin", True, True), ("ben", False, False)]


@pytest.mark.parametrize(
    "page",
    ["annotation/study/", "annotation/job/"]
    + [f"studies/{{}}/{tab}" for tab in ("", "tasks/", "workers/?list=all", "access/")],
)
def test_lists_take_no_more_queries_as_they_grow(admin_client, admin_user, page):
    counts = []
    for size in (1, 3):
        study = opened_study(slug=f"s{size}", queries=size, target=size, settings={"max_paid": 9})
        for number in range(size):
            rate_all(join(study, f"id-{number}"))
            Job.objects.create(kind="analysis", study=study, created_by=admin_user)
            log_event(study, "note", "Something happened.", by=admin_user)
        with CaptureQueriesContext(connection) as queries:
            assert admin_client.get("/admin/" + page.format(study.slug)).status_code == 200
        counts.append(len(queries))

    assert counts[0] == counts[1]
