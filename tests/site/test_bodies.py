"""A request's body is acted on whole, or the request is refused."""

import gzip
import re
from io import BytesIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from drf_spectacular.generators import SchemaGenerator

from annotation import limits
from annotation.access.bodies import FORM, JSON
from annotation.models import Job, Rating, Study
from tests.api.clients import api_client
from tests.factories import draft_study, join, opened_study

pytestmark = pytest.mark.django_db

RENAMING = b'{"title": "Renamed"}'


def arriving(body, **headers):
    """What granian hands on: whatever came, and then the end, even if the sender broke off."""
    return {"wsgi.input": BytesIO(body), "wsgi.input_terminated": True, **headers}


def chunked(body):
    return arriving(body, HTTP_TRANSFER_ENCODING="chunked", CONTENT_LENGTH="")


def tasks_file():
    return SimpleUploadedFile("tasks.csv", b"query\nHow do I bleed a radiator?\n")


@pytest.fixture
def study():
    return draft_study()


@pytest.fixture
def api(study):
    return api_client(owns=[study])


@pytest.mark.parametrize(
    ("kind", "request_", "status"),
    [
        (JSON, chunked(RENAMING), 200),
        # HTTP/2 needs neither a length nor chunks.
        (JSON, arriving(RENAMING, CONTENT_LENGTH=""), 200),
        (JSON, chunked(RENAMING[:-1]), 400),
        (JSON, chunked(b""), 400),
        (JSON, arriving(b""), 400),
        (JSON, chunked(RENAMING) | {"wsgi.input_terminated": False}, 411),
        (JSON, chunked(RENAMING + b" " * 3_000_000), 413),
        (JSON, chunked(gzip.compress(RENAMING)) | {"HTTP_CONTENT_ENCODING": "gzip"}, 415),
        (JSON, chunked(b'{"title": "First", "title": "Renamed"}'), 400),
        ("text/plain", chunked(RENAMING), 415),
        ("", chunked(RENAMING), 415),
    ],
)
def test_api_reads_a_body_or_refuses_it(api, study, kind, request_, status):
    path = f"/api/v1/studies/{study.slug}/"

    reply = api.generic("PATCH", path, RENAMING, kind, **request_)

    assert reply.status_code == status
    assert (Study.objects.get().title == "Renamed") == (status == 200)
    assert status == 200 or reply.json()["message"]


def test_upload_is_read_in_chunks_but_not_in_part_nor_beyond_the_limit(api, study, monkeypatch):
    path = f"/api/v1/studies/{study.slug}/imports/"
    whole = encode_multipart(BOUNDARY, {"file": tasks_file(), "sheet": "Second"})

    def status(body):
        return api.generic("POST", path, body, MULTIPART_CONTENT, **chunked(body)).status_code

    # The file is whole, and the option after it is lost.
    assert status(whole[: whole.index(b'name="sheet"')]) == 400
    assert status(encode_multipart(BOUNDARY, {"file": [tasks_file(), tasks_file()]})) == 400
    monkeypatch.setattr(limits.BODY, "most", 150)
    monkeypatch.setattr(limits.FILE, "most", len(whole) - 151)
    assert status(whole) == 413
    assert not Job.objects.exists()
    monkeypatch.setattr(limits.FILE, "most", len(whole) - 150)
    assert status(whole) == 202


def test_no_route_of_the_api_passes_over_a_field_or_a_parameter(api, study):
    ignored = []
    for pattern, operations in SchemaGenerator().get_schema(public=True)["paths"].items():
        path = pattern.replace("{slug}", study.slug).replace("{purpose}", "binary")
        path = re.sub(r"\{\w+\}", "1", path)
        for method, operation in operations.items():
            replies = [api.generic(method.upper(), f"{path}?colour=red")]
            # Those that take a body say that an object is missing before they read it.
            if "requestBody" not in operation:
                replies.append(api.generic(method.upper(), path, '{"colour": "red"}', JSON))
            if any("colour" not in reply.json().get("details", {}) for reply in replies):
                ignored.append(f"{method} {pattern}")

    assert ignored == []
    assert Study.objects.get().state == "draft"


def test_route_without_a_body_takes_an_empty_object():
    study = opened_study()

    reply = api_client(owns=[study]).post(f"/api/v1/studies/{study.slug}/pause/", {})

    assert reply.json()["state"] == "paused"


def test_workers_answer_is_stored_whole_or_refused(client):
    path, form = f"{join(opened_study()).get_absolute_url()}rate/", b"position=1&answer=safe"
    upload = encode_multipart(BOUNDARY, {"position": 1, "answer": "safe"})

    for method, body, kind, request, status in [
        ("POST", form, FORM, chunked(form), 411),
        ("POST", form + b"&tab_leaves=3", FORM, arriving(form), 400),
        ("POST", form, FORM, {"HTTP_CONTENT_ENCODING": "gzip"}, 415),
        ("POST", form, "text/plain", {}, 415),
        ("POST", '{"position": 1, "answer": "safe"}', JSON, {}, 415),
        ("POST", b" " * 3_000_000 + upload, MULTIPART_CONTENT, {}, 413),
        ("PUT", form, FORM, {}, 400),
        ("GET", form, FORM, {}, 400),
    ]:
        assert client.generic(method, path, body, kind, **request).status_code == status
    assert not Rating.objects.exists()

    client.generic("POST", path, upload, MULTIPART_CONTENT, **chunked(upload))
    assert Rating.objects.get().answer == "safe"


def test_page_that_reads_no_form_says_so(admin_client, study):
    reply = admin_client.post(f"/admin/studies/{study.slug}/", {"title": "Renamed"})

    assert reply.status_code == 400
    assert "was not stored" in reply.text
