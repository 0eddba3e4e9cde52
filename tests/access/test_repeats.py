"""A reload or a double click acts once, and gets what the first request got."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.utils import timezone

from annotation.admin import access, repeats
from annotation.models import Study
from annotation.models.access import ApiToken, SentForm
from tests.factories import draft_study, opened_study
from tests.forms import form_on

pytestmark = pytest.mark.django_db

TOKENS = "/admin/tokens/"


def logged_in(user):
    client = Client(enforce_csrf_checks=True, raise_request_exception=False)
    client.force_login(user)
    return client


@pytest.fixture
def ada(admin_user):
    return logged_in(admin_user)


def form_with_token(client, url, **typed):
    token = form_on(client.get(url), having="csrfmiddlewaretoken")["csrfmiddlewaretoken"]
    return {"csrfmiddlewaretoken": token, **typed}


def secret_on(page):
    return re.search(r'value="(cb_[\w-]+)"', page.text)[1]


def age_sent_forms(**time):
    SentForm.objects.update(sent_at=timezone.now() - timedelta(**time))
    repeats.forget_old_submissions()


@pytest.mark.both_databases
def test_reloading_a_new_tokens_page_shows_the_same_token_which_is_not_stored(ada):
    form = form_with_token(ada, TOKENS, name="laptop")

    first, second = ada.post(TOKENS, form), ada.post(TOKENS, form)

    assert secret_on(first) == secret_on(second)
    assert "no-store" in second["Cache-Control"]
    assert ApiToken.objects.count() == 1
    assert secret_on(first).encode() not in bytes(SentForm.objects.get().sealed_reply)


@pytest.mark.both_databases
def test_old_reply_is_forgotten_but_its_form_still_acts_once(ada):
    form = form_with_token(ada, TOKENS, name="laptop")
    ada.post(TOKENS, form)
    age_sent_forms(hours=2)

    page = ada.post(TOKENS, form)

    assert "not done again" in page.text
    assert (page.status_code, ApiToken.objects.count()) == (409, 1)
    age_sent_forms(days=15)
    assert not SentForm.objects.exists()


def test_double_click_creates_one_study_and_leads_to_it(ada):
    url = "/admin/annotation/study/add/"
    form = form_with_token(ada, url, title="Mine", goal="labels")

    assert ada.post(url, form).url == ada.post(url, form).url == "/admin/studies/mine/"


def test_corrected_form_and_a_form_shown_afresh_both_act(ada):
    form = form_with_token(ada, TOKENS, name="")
    ada.post(TOKENS, form)

    ada.post(TOKENS, form | {"name": "laptop"})
    ada.post(TOKENS, form_with_token(ada, TOKENS, name="laptop"))

    assert ApiToken.objects.count() == 2


def test_upload_is_known_by_its_content(ada):
    study = draft_study()
    url = f"{study.get_absolute_url()}tasks/"
    form = form_with_token(ada, url)

    first, again, mended = (
        ada.post(url, form | {"file": SimpleUploadedFile("a.csv", content)}).url
        for content in (b"query\nOne?", b"query\nOne?", b"query\nTwo?")
    )

    assert first == again != mended
    assert "One?" in ada.get(first).text


@pytest.mark.parametrize("first_reply_arrived", [False, True])
def test_repeat_shows_the_first_message_once(ada, first_reply_arrived):
    url = opened_study().get_absolute_url()
    form = form_with_token(ada, url, action="open")
    ada.post(f"{url}state/", form)
    if not first_reply_arrived:
        del ada.cookies["messages"]

    page = ada.post(f"{url}state/", form, follow=True)

    assert page.text.count("cannot be opened") == 1


def test_late_repeat_says_that_it_did_nothing(ada):
    url = opened_study().get_absolute_url()
    pause = form_with_token(ada, url, action="pause")
    ada.post(f"{url}state/", pause)
    ada.post(f"{url}state/", form_with_token(ada, url, action="resume"))
    age_sent_forms(minutes=1)

    assert "not done again" in ada.post(f"{url}state/", pause, follow=True).text
    assert Study.objects.get().state == "open"


def test_form_that_failed_part_way_is_not_tried_again_by_a_reload(ada, monkeypatch):
    form = form_with_token(ada, TOKENS, name="laptop")
    monkeypatch.setattr(access, "tokens_managed_by", None)

    assert [ada.post(TOKENS, form).status_code for _ in range(2)] == [500, 409]
    assert ApiToken.objects.count() == 1


@pytest.mark.django_db(transaction=True)
@pytest.mark.both_databases
def test_second_click_waits_for_the_first(ada, admin_user, monkeypatch):
    form, create = form_with_token(ada, TOKENS, name="laptop"), access.create_token
    second_is_waiting = threading.Event()

    def slowly(**arguments):
        assert second_is_waiting.wait(20)
        return create(**arguments)

    def click(_):
        client = Client(enforce_csrf_checks=True)
        client.cookies.update(ada.cookies)
        try:
            return secret_on(client.post(TOKENS, form))
        finally:
            connection.close()

    monkeypatch.setattr(access, "create_token", slowly)
    monkeypatch.setattr(repeats, "sleep", lambda seconds: second_is_waiting.set())
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(click, range(2))

    assert (first, ApiToken.objects.count()) == (second, 1)


def test_repeat_of_a_form_that_never_finished_says_so(ada, monkeypatch):
    form = form_with_token(ada, TOKENS, name="laptop")
    ada.post(TOKENS, form)
    SentForm.objects.update(sealed_reply=None)
    monkeypatch.setattr(repeats, "PATIENCE_SECONDS", 0)

    assert "has not finished" in ada.post(TOKENS, form).text


def test_buttons_address_opened_by_itself_leads_back(ada):
    url = draft_study().get_absolute_url()

    page = ada.get(f"{url}state/")

    assert page.status_code == 405
    assert f'href="{url}">Go back' in page.text
