"""The API and workers' forms on a real server, which these tests share as it is slow to start."""

import csv
import json
import socket
import subprocess
import sys
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest
import urllib3

from annotation.access.bodies import FORM, JSON
from annotation.access.tokens import create_token
from annotation.backups.upgrading import prepare_database
from annotation.models import User
from tests.factories import join, opened_study
from tests.processes import CHECKOUT, new_installation

pytestmark = pytest.mark.slow


def add_token_and_worker():
    prepare_database()
    token = create_token(user=User.objects.create_superuser("admin"), name="tests")
    return {"token": token, "worker_page": join(opened_study()).get_absolute_url()}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with new_installation(tmp_path_factory.mktemp("site")) as site:
        added = site.call(add_token_and_worker)
        with site.serving() as announced:
            yield announced | added | {"site": site}


def test_the_documented_script_runs_a_whole_study(server):
    site = server["site"]
    script = subprocess.run(
        [
            sys.executable,
            CHECKOUT / "docs/examples/run_study.py",
            CHECKOUT / "docs/examples/tasks.jsonl",
        ],
        env={"CASEBENCH_URL": server["origin"], "CASEBENCH_TOKEN": server["token"]},
        cwd=site.folder,
        capture_output=True,
        text=True,
        timeout=300,
    )

    assert script.returncode == 0, script.stderr + site.log
    # Simulated workers lean towards "safe" in a safe context.
    assert "safe-context - no-context: +" in script.stdout
    with (site.folder / "labels.csv").open(encoding="utf-8-sig") as file:
        labels = list(csv.DictReader(file))
    assert len(labels) == 90
    assert all(int(label["ratings"]) == int(label["target"]) > 0 for label in labels)
    assert server["token"] not in site.log


def test_json_that_is_sent_in_chunks_is_read(server):
    studies = f"{server['origin']}/api/v1/studies/"
    headers = {"Authorization": f"Bearer {server['token']}", "Content-Type": JSON}
    chunks = iter([b'{"tit', b'le": "Renamed"}'])

    with urllib3.PoolManager() as http:
        http.request("POST", studies, body=json.dumps({"slug": "draft"}), headers=headers)
        renamed = http.request("PATCH", f"{studies}draft/", body=chunks, headers=headers)

    assert renamed.json()["title"] == "Renamed"


def send_and_break_off(origin, path, header, body):
    place = urlsplit(origin)
    head = f"POST {path} HTTP/1.1\r\nHost: {place.netloc}\r\nContent-Type: {FORM}\r\n{header}"
    with socket.create_connection((place.hostname, place.port), timeout=30) as sender:
        sender.sendall(f"{head}\r\n\r\n{body}".encode())
        sender.shutdown(socket.SHUT_WR)
        with HTTPResponse(sender) as reply:
            reply.begin()
            return reply.status


def test_rating_that_was_cut_short_is_not_stored(server):
    form, path = "position=1&answer=safe", f"{server['worker_page']}rate/"
    ratings_before = server["site"].sql("SELECT id FROM annotation_rating ORDER BY id")

    statuses = [
        send_and_break_off(server["origin"], path, header, body)
        for header, body in [
            ("Content-Length: 35", form),
            ("Transfer-Encoding: chunked", f"{len(form):x}\r\n{form}\r\n"),
        ]
    ]

    assert statuses == [400, 411]
    assert server["site"].sql("SELECT id FROM annotation_rating ORDER BY id") == ratings_before
