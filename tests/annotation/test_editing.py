"""A form stores all that it shows or says why not, whoever else is editing."""

import pytest

from annotation.models import User
from annotation.studies.editing import change_settings
from annotation.studies.lifecycle import open_study
from tests.annotation.test_admin import open_settings, save_settings
from tests.factories import draft_study, import_rows
from tests.forms import form_on

pytestmark = pytest.mark.django_db

ROWS = [{"query": f"A question on {name}?", "category": name} for name in ("Locks", "Pranks")]


def sent_back(page):
    return form_on(page, having="as_shown")


@pytest.mark.parametrize(("before", "after"), [([], ["Locks"]), (["Locks"], [])])
def test_withheld_categories_outlast_another_mistake(admin_client, before, after):
    study = draft_study(rows=ROWS)
    change_settings(study=study, changes={"withheld_categories": before}, by=None)

    refused = save_settings(admin_client, study, withheld_categories=after, gold_items="x")
    save_settings(admin_client, study, sent_back(refused), gold_items="1")

    assert study.withheld_categories == after


def test_withheld_categories_are_named_before_and_after_opening(admin_client):
    study, sentence = draft_study(rows=ROWS), "never see the queries in “Locks”."
    assert "No category is withheld" in admin_client.get("/admin/studies/study/open/").text
    change_settings(study=study, changes={"withheld_categories": ["Locks"]}, by=None)

    assert sentence in admin_client.get("/admin/studies/study/open/").text
    open_study(study=study, by=None, changes={"ratings_per_task": 2})
    assert sentence in admin_client.get(study.get_absolute_url()).text


def test_untouched_form_changes_nothing_and_says_so(admin_client):
    study = draft_study(rows=ROWS)

    page = admin_client.get(save_settings(admin_client, study).url)

    assert "You changed no setting" in page.text
    assert not study.events.filter(action="settings").exists()


def test_change_that_opening_overtook_is_named_and_the_rest_can_be_saved(admin_client):
    study = draft_study()
    form = open_settings(admin_client, study)
    open_study(study=study, by=None, changes={"ratings_per_task": 2})

    refused = save_settings(admin_client, study, form, question="Is it kind?", title="Mine")

    assert "Your change to “Is it kind?” was not stored" in refused.text
    assert study.title == "study"
    save_settings(admin_client, study, sent_back(refused))
    assert (study.title, study.ratings_per_task, study.protocols.count()) == ("Mine", 2, 1)


@pytest.mark.both_databases
def test_two_edits_of_one_setting_are_shown_side_by_side(admin_client):
    study = draft_study()
    form = open_settings(admin_client, study)
    change_settings(study=study, changes={"question": "Theirs?", "contact": "Ben"}, by=None)

    refused = save_settings(admin_client, study, form, question="Mine?")

    assert "somebody changed this to “Theirs?”" in refused.text
    assert study.question == "Theirs?"
    save_settings(admin_client, study, sent_back(refused))
    assert (study.question, study.contact) == ("Mine?", "Ben")


def test_setting_that_the_page_did_not_have_yet_is_left_alone(admin_client):
    study = draft_study()
    form = open_settings(admin_client, study)
    import_rows(ROWS)
    change_settings(study=study, changes={"withheld_categories": ["Locks"]}, by=None)

    save_settings(admin_client, study, form, title="Mine")

    assert (study.title, study.withheld_categories) == ("Mine", ["Locks"])


def test_edit_of_a_field_that_has_gone_is_named(admin_client):
    study = draft_study(rows=ROWS)
    form = open_settings(admin_client, study)
    import_rows([{"query": "Without a category?"}], replace=True)

    refused = save_settings(admin_client, study, form, withheld_categories=["Locks"])

    assert "“Locks” ceased to apply" in refused.text


@pytest.mark.both_databases
def test_two_people_edit_one_check(admin_client):
    study = draft_study()
    check = study.checks.filter(kind="example").first()
    url = f"{study.get_absolute_url()}checks/{check.pk}/"
    form = sent_back(admin_client.get(url))

    admin_client.post(url, form | {"query": "Theirs?"})
    admin_client.post(url, form | {"explanation": "Mine."})

    check.refresh_from_db()
    assert (check.query, check.explanation) == ("Theirs?", "Mine.")
    assert "changed this to “Theirs?”" in admin_client.post(url, form | {"query": "Mine?"}).text


@pytest.mark.both_databases
def test_page_that_was_left_open_does_not_switch_an_account_back_on(admin_client):
    ben = User.objects.create_user("ben", is_staff=True)
    url = f"/admin/annotation/user/{ben.pk}/change/"
    form = sent_back(admin_client.get(url))
    User.objects.filter(pk=ben.pk).update(is_active=False)

    admin_client.post(url, form | {"first_name": "Ben"})

    ben.refresh_from_db()
    assert (ben.first_name, ben.is_active) == ("Ben", False)
