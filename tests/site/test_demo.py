import csv
import io
import os
import signal
from pathlib import Path

import pytest
import urllib3

from analysis.results.stored import lacks_results
from annotation.jobs.runner import run_job
from annotation.models import Job, Study
from casebench_site.demo import set_up_demo
from tests.factories import counted_per_task, join, rate_all
from tests.processes import children_of, wait_until


@pytest.mark.django_db
def test_demo_has_a_finished_simulated_study_and_keeps_what_visitors_did(command, admin_client):
    study = set_up_demo(lambda share, step: None)
    rate_all(join(study))
    before = counted_per_task(study)

    assert counted_per_task(set_up_demo(lambda share, step: None)) == before
    assert (study.origin, study.state, study.queries.count()) == ("sandbox", "open", 12)
    labels = command("export", "demo-finished", "labels", "--json")["rows"]
    assert {(label["ratings"], label["simulated"]) for label in labels} == {(11, True)}
    assert "Simulated ratings" in admin_client.get("/admin/studies/demo-finished/results/").text
    finished = Study.objects.filter(kind="crowd", state="closed")
    assert sorted(each.goal for each in finished) == sorted(Study.Goal.values)
    for job in Job.objects.filter(state="queued").order_by("pk"):
        run_job(job.pk)
    assert not any(map(lacks_results, finished))
    assert "simulated-attentive" in admin_client.get("/admin/studies/demo-judge/judges/").text


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="lists processes through /proc")
def test_served_study_fills_through_its_pages_and_the_server_leaves_nothing_behind(installation):
    rows = "".join(f"Query {n}?,{arm}\n" for n in range(5) for arm in ("safe", "unsafe"))
    (installation.folder / "tasks.csv").write_text(f"query,condition\n{rows}")
    installation.json("import", "tasks.csv", "--study", "trial", "--sandbox")

    with installation.serving() as server:
        opened = installation.json(
            "open", "trial", "--ratings-per-task", 4, "--tasks-per-worker", 3
        )
        assert "Before you take part" in urllib3.request("GET", opened["entry_url"]).data.decode()
        installation.json("simulate", "trial", "--url", server["origin"], "--concurrency", 6)
        first = children_of(server["process"].pid)
        os.kill(first[-1], signal.SIGKILL)
        wait_until(lambda: len(set(children_of(server["process"].pid)) - {first[-1]}) == 3)
        children = children_of(server["process"].pid)

    assert not [pid for pid in children if Path(f"/proc/{pid}").exists()]
    labels = csv.DictReader(io.StringIO(installation.run("export", "trial", "labels").stdout))
    assert [label["ratings"] for label in labels] == ["4"] * 10
    assert "Traceback" not in installation.log
