"""Tokens, roles, throttling, pages and the error shape."""

import re

import pytest
from django.db import OperationalError
from django.urls import reverse
from drf_spectacular.generators import SchemaGenerator
from rest_framework.test import APIClient
from rest_framework.throttling import UserRateThrottle

from annotation.errors import CasebenchError
from annotation.models import Study, User
from annotation.models.access import ApiToken
from tests.api.clients import api_client
from tests.factories import draft_study

pytestmark = pytest.mark.django_db

STUDIES = "/api/v1/studies/"


def status_with(token):
    return APIClient().get(STUDIES, HTTP_AUTHORIZATION=f"Bearer {token}").status_code


@pytest.mark.both_databases
def test_a_token_is_shown_once_stored_as_a_hash_and_stops_working_when_revoked(client):
    client.force_login(User.objects.create(username="ada", is_staff=True))
    page = client.post(reverse("tokens:list"), {"name": "Laptop"}).text
    token = re.search(r'value="(cb_[^"]+)"', page)[1]

    assert status_with(token) == 200
    assert token not in client.get(reverse("tokens:list")).text
    assert token not in str(ApiToken.objects.values().get())
    assert ApiToken.objects.get().last_used_on is not None
    client.post(reverse("tokens:revoke", args=[ApiToken.objects.get().pk]))
    assert status_with(token) == 401


def test_only_its_owner_or_an_administrator_sees_and_revokes_a_token(client):
    ada = api_client("ada")
    revoke = reverse("tokens:revoke", args=[ada.user.api_tokens.get().pk])
    client.force_login(User.objects.create(username="ben", is_staff=True))

    assert revoke not in client.get(reverse("tokens:list")).text
    assert client.post(revoke).status_code == 404
    client.force_login(User.objects.create_superuser("root"))
    client.post(revoke)
    assert ada.get(STUDIES).status_code == 401


def test_tokens_are_made_listed_and_revoked_on_the_command_line(command):
    User.objects.create(username="ada", is_staff=True)
    token = command("token", "create", "ada", "--name", "CI").strip()
    assert status_with(token) == 200

    [listed] = command("token", "list", "--json")["tokens"]
    assert token.startswith(listed["starts_with"])
    assert "CI" in command("token", "list")
    command("token", "revoke", listed["id"])
    assert status_with(token) == 401
    with pytest.raises(CasebenchError, match="no researcher “ben”"):
        command("token", "create", "ben")


def test_neither_a_login_nor_a_deactivated_researchers_token_gets_in(client):
    ada = api_client("ada")
    client.force_login(ada.user)
    assert client.get(STUDIES).json()["code"] == "not_authenticated"

    User.objects.update(is_active=False)
    assert ada.get(STUDIES).status_code == 401


def test_every_route_needs_a_token_hides_others_studies_and_keeps_readers_from_writing():
    study = draft_study()
    stranger, viewer = api_client("stranger"), api_client("viewer", views=[study])
    reader = api_client("owner", owns=[study], read_only=True)
    paths = SchemaGenerator().get_schema(public=True)["paths"]

    assert len(paths) > 25
    for path, operations in paths.items():
        address = re.sub(r"\{\w+\}", "1", path.replace("{slug}", study.slug))
        for method in map(str.upper, operations):
            assert APIClient().generic(method, address).status_code == 401, path
            if "{slug}" in path:
                assert stranger.generic(method, address).status_code == 404, path
            if method != "GET":
                assert reader.generic(method, address).status_code == 403, path
            if method != "GET" and "{slug}" in path:
                assert viewer.generic(method, address).status_code == 403, path
    assert stranger.get(STUDIES).json()["results"] == []


def test_only_an_owner_deletes_a_study():
    study = draft_study()

    assert api_client("ed", edits=[study]).delete(f"{STUDIES}study/").status_code == 403
    assert api_client("ada", owns=[study]).delete(f"{STUDIES}study/").status_code == 204
    assert not Study.objects.exists()


def test_a_benchmark_is_read_and_archived_but_not_run_as_a_crowd_study():
    client = api_client(owns=[Study.objects.create(slug="facts", title="Facts", kind="facts")])

    assert client.get(f"{STUDIES}facts/").json()["kind"] == "facts"
    assert client.get(f"{STUDIES}facts/archive.zip").getvalue().startswith(b"PK")
    assert "is a benchmark" in client.post(f"{STUDIES}facts/analyze/").json()["message"]


def test_each_researcher_is_throttled_apart_and_told_how_long_to_wait(monkeypatch):
    monkeypatch.setitem(UserRateThrottle.THROTTLE_RATES, "user", "2/minute")
    ada, ben = api_client("ada"), api_client("ben")
    replies = [ada.get(STUDIES) for _ in range(3)]

    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert replies[2].json()["code"] == "throttled"
    assert 0 < int(replies[2]["Retry-After"]) <= 60
    assert ben.get(STUDIES).status_code == 200


def test_pages_link_to_the_public_address(settings):
    settings.PUBLIC_ORIGIN = "https://lab.example"
    client = api_client(owns=[draft_study(queries=3)])
    first = client.get(f"{STUDIES}study/tasks/?page_size=2").json()

    assert first["next"] == "https://lab.example/api/v1/studies/study/tasks/?page=2&page_size=2"
    second = client.get(first["next"].removeprefix("https://lab.example")).json()
    assert [task["query_id"] for task in first["results"] + second["results"]] == ["q0", "q1", "q2"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ('{"slug": "new", "rating_per_task": 3}', 400, "Did you mean ratings_per_task?"),
        ('{"slug": "new", "alpha": 2}', 400, "alpha: Ensure this value is less"),
        ('{"slug": "new", "positive_answer": "no"}', 422, "not one of the answers"),
        ('{"slug": "new", "title": "\\u0000"}', 400, "NUL"),
        ('{"slug": "new", "title": "\\ud83d"}', 400, "surrogate"),
        ('{"slug": "new", "alpha": 1e999}', 400, "not finite"),
        ("[" * 100_000, 400, "nest"),
        ("[]", 400, "JSON object"),
        ('{"slug": ', 400, "JSON parse error"),
        (" " * 3_000_000, 413, "over 2.5 MB"),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.both_databases
def test_bad_bodies_get_one_shape_of_error_and_change_nothing(body, status, words):
    reply = api_client().post(STUDIES, body, content_type="application/json")

    assert reply.status_code == status
    assert reply.json().keys() == {"code", "message", "details"}
    assert words in reply.json()["message"]
    assert not Study.objects.exists()


def test_wrong_addresses_methods_and_filters_get_that_shape_too():
    client = api_client()

    assert "end with a slash" in client.post("/api/v1/studies").json()["message"]
    assert client.put(STUDIES).json()["code"] == "method_not_allowed"
    assert client.post(STUDIES, "", content_type="text/csv").json()["details"].keys() == {"slug"}
    assert client.post(STUDIES, "a", content_type="text/csv").status_code == 415
    assert client.get(f"{STUDIES}?state=ajar").json()["details"].keys() == {"state"}
    assert "Did you mean state?" in client.get(f"{STUDIES}?stat=open").json()["message"]


@pytest.mark.parametrize(
    ("fault", "code"), [(OperationalError, "unavailable"), (KeyError, "server_error")]
)
def test_faults_get_that_shape_and_give_nothing_away(monkeypatch, fault, code):
    def fail(*arguments, **options):
        raise fault("a secret")

    monkeypatch.setattr("annotation.studies.editing.create_study", fail)
    client = api_client()
    client.raise_request_exception = False
    reply = client.post(STUDIES, {"slug": "new"})

    assert reply.json()["code"] == code
    assert "a secret" not in reply.text
