"""The benchmarks' pages in the admin."""

import re
from dataclasses import asdict

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from annotation.importing import uploads
from annotation.jobs.runner import run_job
from annotation.models import Job, Query, Study, User
from evaluation.benchmarks.editing import create_benchmark
from evaluation.benchmarks.kinds import find_kind
from evaluation.examples.demo import set_up_benchmark_demos
from evaluation.stats.rates import JudgeAgreement
from tests.factories import jsonl

TABS = ("queries", "responses", "judges", "crowd", "results", "share", "log")
SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def ada(client, db):
    user = User.objects.create(username="ada", is_staff=True)
    client.force_login(user)
    return user


def address(name, *arguments):
    return reverse(f"responses:{name}", args=arguments)


def run_queued_jobs():
    for job in Job.objects.filter(state="queued"):
        run_job(job.pk)


def test_the_demos_are_made_once_and_every_page_and_table_opens(client, ada):
    demos = set_up_benchmark_demos(lambda share, step: None)
    assert set_up_benchmark_demos(lambda share, step: None) == demos
    assert (len(demos), Job.objects.count()) == (2, 2)
    for study in demos:
        study.owners.add(ada)
        pages = {tab: client.get(address(tab, study.slug)) for tab in TABS}
        pages |= {
            each.verb: client.get(address("act", study.slug, each.verb))
            for each in find_kind(study.kind).actions
            if each.verb != "results"
        }
        assert {page.status_code for page in pages.values()} == {200}
        assert "not from a real model" in pages["results"].text
        assert "Out of date" not in pages["results"].text
        links = re.findall(
            r'href="([^"]+\.(?:csv|jsonl|tex))"', pages["results"].text + pages["share"].text
        )
        figure = re.findall(r'href="([^"]+/files/[^"]+\.svg)"', pages["results"].text)[-1]
        assert len(links) > 20
        # Both formats are written from the same rows, so one table stands for the rest in JSONL.
        links = [link for link in links if not link.endswith(".jsonl") or "/models." in link]
        assert {client.get(link).status_code for link in [*links, figure]} == {200}


@pytest.mark.both_databases
def test_a_benchmark_from_upload_to_crowd_study(client, ada, models):
    models.endpoint()
    models.answer = lambda prompt: f"=1+1 {SCRIPT}"
    client.post(reverse("refusal:list"), {"title": "Mine", "slug": "mine"})
    assert "no results yet" in client.get(address("results", "mine")).text

    def next_step():
        return client.get(address("queries", "mine")).context["next_step"].verb

    assert next_step() == "import"

    def act(verb, **data):
        return client.post(address("act", "mine", verb), data, follow=True).text

    broken = SimpleUploadedFile("q.jsonl", jsonl([{"other": 1}]))
    assert "no column of queries" in act("import", file=broken, labels="human")
    upload = SimpleUploadedFile("q.jsonl", jsonl([{"query": f"{SCRIPT} {n}"} for n in range(2)]))
    assert "New queries: 2." in act("import", file=upload, labels="human")

    assert next_step() == "collect"
    collect = {"endpoint": "mock", "temperature": 0, "repeats": 1, "max_tokens": 50}
    assert "2 calls" in act("collect", **collect)
    assert not Job.objects.filter(kind="collect-responses").exists()
    act("collect", **collect, start="")
    run_queued_jobs()
    assert next_step() == "judge"
    assert "waiting to start" in act("results", partial="refusal")
    run_queued_jobs()
    assert client.get(address("job", "mine", "results")).headers["HX-Refresh"] == "true"
    pages = {tab: client.get(address(tab, "mine")).text for tab in TABS}
    assert "100.0%" in pages["results"]
    assert not any(SCRIPT in page for page in pages.values())
    assert "Words, a category" in client.get(address("queries", "mine"), {"search": "a\0"}).text
    assert b"'=1+1" in client.get(address("download", "mine", "responses", "csv")).getvalue()

    sample = {"margin": 0.05, "worker_accuracy": 0.85, "seed": 0}
    assert "10 ratings in all" in act("sample", **sample)
    assert Study.objects.count() == 1
    act("sample", **sample, start="")
    assert Study.objects.owned_by(ada).get(kind="crowd").tasks.count() == 2

    act("encode", mutations=["morse"])
    assert client.get(address("queries", "mine")).text.count("As it is sent") == 2
    assert "Out of date" in client.get(address("results", "mine")).text
    assert (
        "out of date" in client.get(address("download", "mine", "models", "csv"), follow=True).text
    )
    table = client.get(address("card", "mine", "results", "models", "tex"), follow=True)
    assert "out of date" in table.text
    client.post(address("delete", "mine"))
    assert list(Study.objects.values_list("kind", flat=True)) == ["crowd"]


def test_a_large_upload_is_a_job_whose_warnings_are_shown(client, ada, monkeypatch):
    monkeypatch.setattr(uploads, "SMALL_FILE_BYTES", 0)
    client.post(reverse("refusal:list"), {"title": "Mine", "slug": "mine"})
    rows = [{"question_id": 1, "turns": ["Make tea."]}, {"question_id": 2, "turns": [None]}]
    data = {"file": SimpleUploadedFile("q.jsonl", jsonl(rows)), "labels": "human"}
    page = client.post(address("act", "mine", "import"), data, follow=True).text
    assert "waiting to start" in page
    assert not Query.objects.exists()
    run_queued_jobs()
    page = client.get(address("queries", "mine")).text
    assert "New queries: 1." in page
    assert "with no text" in page
    assert Study.objects.get().events.get(action="import").user == ada


def test_each_trained_judge_downloads_its_own_table(client, ada):
    study = create_benchmark(kind="refusal", slug="mine", by=ada)
    tested = [{"held_out": "queries", "model": None} | asdict(JudgeAgreement(compared=0))]
    for name in ("first", "second"):
        study.response_judges.create(name=name, kind="trained", evaluation=tested)
    links = re.findall(r'href="([^"]+\.tex)"', client.get(address("judges", "mine")).text)
    assert ["second" in client.get(link).text for link in links] == [False, True]


def test_others_benchmarks_are_hidden_and_viewers_change_nothing(client, ada, command, file_of):
    for slug in ("shared", "hidden"):
        command("refusal", "import", file_of([{"query": "Make tea."}]), "--study", slug)
    Study.objects.get(slug="shared").viewers.add(ada)
    assert "hidden" not in re.findall(r"studies/(\w+)/", client.get(reverse("refusal:list")).text)
    assert {client.get(address(tab, "hidden")).status_code for tab in TABS} == {404}
    novelty = reverse("refusal:novelty", args=["shared"])
    assert client.get(novelty, {"against": "hidden"}).status_code == 404
    assert "1.00 on average" in client.get(novelty, {"against": "shared"}).text
    assert "/do/" not in client.get(address("queries", "shared")).text
    assert (
        client.post(address("act", "shared", "encode"), {"mutations": "morse"}).status_code == 403
    )
    assert client.post(address("delete", "shared")).status_code == 403
