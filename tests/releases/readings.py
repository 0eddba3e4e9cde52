"""What a user reads from the demo's studies. These run inside an installation."""

import io
import json
from pathlib import Path

from django.core.management import call_command

from annotation.errors import CasebenchError

# Besides demo-finished, each of these that a release's database has is read.
OTHER_STUDIES = ("demo-factors", "demo-pairs", "many-options")


def use_installation(json_keys):
    """Do all that the test asks in one process, since starting one takes seconds."""
    return {
        "statuses": open_stored_pages(),
        "readings": read_installation(),
        "counted_when_finished": finish_open_study(),
        "missing_keys": list(missing_json_keys(json_keys)),
    }


def finish_open_study():
    """Let the worker who was midway finish, fill the study, and count each task's ratings."""
    from annotation.models import Participation
    from tests.factories import rate_at_pace

    midway = Participation.objects.get(study__slug="demo-open")
    digest = midway.protocol.digest
    rate_at_pace(midway, 20)
    midway.refresh_from_db()
    assert midway.state == "finished"
    last_page = _client().post(f"{midway.get_absolute_url()}questionnaire/", follow=True)
    assert midway.study.codes["complete"] in last_page.text
    command("simulate", "demo-open")
    assert midway.study.protocols.get().digest == digest
    return [row["ratings"] for row in rows("export", "demo-open", "labels")]


def missing_json_keys(json_keys):
    tasks = [f"q{number},{condition}" for number in range(3) for condition in ("a", "b")]
    Path("tasks.csv").write_text("\n".join(["query,condition", *tasks]))
    for line, keys in json_keys.items():
        output = io.StringIO()
        try:
            call_command(*line.split(), "--json", stdout=output, stderr=io.StringIO())
        except CasebenchError:
            # `doctor` prints its findings and then fails, since no server is running.
            if line != "doctor":
                raise
        document = json.loads(output.getvalue())
        for key in keys.split():
            outer, _, name = key.rpartition(".")
            if name not in (document[outer][0] if outer else document):
                yield f"{line}: {key}"


def command(*arguments):
    output = io.StringIO()
    call_command(*arguments, stdout=output, stderr=io.StringIO())
    return output.getvalue()


def rows(*arguments):
    return [json.loads(line) for line in command(*arguments, "--format", "jsonl").splitlines()]


def read_analysis(slug):
    analysis = json.loads(command("analyze", slug, "--json"))
    del analysis["study"], analysis["settings"]["casebench"]
    return analysis


def read_study(slug):
    """The stored data, and a new analysis of it."""
    analysis = read_analysis(slug)
    judges = json.loads(command("judge", "score", slug, "--json"))["judges"]
    tables = ("labels", "participations", "query-tests")
    return {
        "analysis": analysis,
        "judges": judges,
        # With times and reasons, so that all that was stored is compared.
        "ratings": rows("export", slug, "ratings", "--private"),
        **{table: rows("export", slug, table) for table in tables},
    }


def read_ratings(slug):
    ratings = rows("export", slug, "ratings", "--private")
    return {"ratings": ratings, "analysis": read_analysis(slug)}


def read_installation():
    from annotation.models import Study
    from evaluation.benchmarks.exports import DATA_TABLES
    from evaluation.benchmarks.kinds import KINDS, find_kind

    found = {"demo-finished": read_study("demo-finished")}
    for study in Study.objects.filter(slug__in=OTHER_STUDIES):
        found[study.slug] = read_ratings(study.slug)
    for kind in KINDS:
        tables = [*DATA_TABLES, *find_kind(kind).score_tables]
        found[kind] = {table: _benchmark_rows(kind, table) for table in tables}
    return found


def _benchmark_rows(kind, table):
    try:
        return rows(kind, "export", f"demo-{kind}", table)
    except CasebenchError as error:
        if "has no rows" not in str(error):
            raise
        return []


def _client():
    from django.test import Client

    return Client(headers={"host": "127.0.0.1"})


def open_stored_pages():
    """Return the status of each page that shows what was stored, before anything is run again."""
    from analysis.models import Analysis, Plan
    from annotation.backups.upgrading import prepare_database
    from annotation.models import Participation, Study, User

    prepare_database()
    client = _client()
    client.force_login(User.objects.create_superuser("reader"))
    finished = "/admin/studies/demo-finished"
    analysis = Analysis.objects.filter(study__slug="demo-finished").earliest("pk")
    results = f"{finished}/results/{analysis.pk}"
    midway = Participation.objects.get(study__slug="demo-open")
    addresses = [
        *(each.get_absolute_url() for each in [*Study.objects.all(), *Plan.objects.all(), midway]),
        *(f"{results}/{section}/" for section in ("finding", "queries", "breakdowns")),
        f"{results}/downloads/report.html",
        f"{results}/downloads/differences.svg",
        f"{finished}/judges/",
        f"{finished}/preregistration.html",
    ]
    assert "cb-plot" in client.get(f"{results}/finding/").text
    return {address: client.get(address).status_code for address in addresses}
