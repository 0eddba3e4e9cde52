"""A later release can add a setting to a study by adding a field, and nothing else.

The test makes such a release from a copy of the `annotation` package, and runs it on what 0.1.0
stored.
"""

import io
import lzma
import os
import shutil
from pathlib import Path

import pytest

import annotation
from tests.processes import Installation

RELEASE = Path(__file__).parent / "0.1.0"

# The first starts otherwise in new studies than it was in old ones. The second does not.
NEW_FIELDS = """\
    farewell = models.CharField(max_length=50, blank=True, default="Goodbye", db_default="")
    praises = models.PositiveIntegerField(default=7)
"""


@pytest.mark.slow
def test_a_later_release_with_new_settings_opens_what_the_first_stored(tmp_path):
    package = tmp_path / "release" / "annotation"
    shutil.copytree(Path(annotation.__file__).parent, package)
    source = package / "models" / "settings.py"
    heading = "class TextSettings(models.Model):\n"
    source.write_text(source.read_text().replace(heading, heading + NEW_FIELDS))
    (tmp_path / "data").mkdir()
    database = lzma.decompress((RELEASE / "database.sqlite3.xz").read_bytes())
    (tmp_path / "data" / "casebench.sqlite3").write_bytes(database)
    path = [str(package.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    site = Installation(tmp_path, PYTHONPATH=os.pathsep.join(path))
    protocols = "SELECT id, digest, content FROM annotation_protocol ORDER BY id"
    stored = site.sql(protocols)

    found = site.call(use_the_later_release, package=str(package))

    assert found["new study"] == ["Goodbye", 7]
    for where in ("old study", "worker", "restored study", "restored protocol"):
        assert found[where] == ["", 7], where
    assert found["worker's state"] == "finished"
    assert "Farewell" in found["report's amendments"]
    assert "So long" in found["report's amendments"]
    assert "Praises" not in found["report's amendments"]
    assert site.sql(protocols)[: len(stored)] == stored
    assert found["hashes match"]


def use_the_later_release(package):
    """This runs inside the installation."""
    from django.core.management import call_command
    from django.test import Client

    from analysis.models import Analysis
    from annotation.models import Participation, Protocol, Study, User
    from annotation.records.protocols import digest_of, read_protocol, seen_settings
    from annotation.studies.editing import change_settings

    def new_settings(holder):
        return [holder.farewell, holder.praises]

    # Otherwise the new migration would be written into the checkout.
    assert Path(annotation.__file__).parent == Path(package)
    call_command("makemigrations", "annotation", verbosity=0)
    call_command("migrate", verbosity=0)
    client = Client(headers={"host": "127.0.0.1"})
    study = Study.objects.get(slug="demo-finished")
    worker = Participation.objects.get(study__slug="demo-open")
    found = {
        "new study": new_settings(Study()),
        "old study": new_settings(study),
        "worker": new_settings(seen_settings(worker)),
        "worker's state": finish_batch(client, worker),
    }

    change_settings(study=study, changes={"farewell": "So long"}, by=None, reason="Manners")
    client.force_login(User.objects.create_superuser("reader"))
    analysis = Analysis.objects.filter(study=study).earliest("pk")
    report = client.get(f"/admin/studies/{study.slug}/results/{analysis.pk}/downloads/report.html")
    amendments = report.text.partition("Reason given: Manners")[2].partition('id="protocol"')[0]
    found["report's amendments"] = amendments

    quiet = {"stdout": io.StringIO(), "stderr": io.StringIO()}
    call_command("archive", "restore", str(RELEASE / "archive.zip"), "--study", "restored", **quiet)
    restored = Study.objects.get(slug="restored")
    found["restored study"] = new_settings(restored)
    found["restored protocol"] = new_settings(read_protocol(restored.protocols.get()))
    found["hashes match"] = all(
        digest_of(protocol.content) == protocol.digest for protocol in Protocol.objects.all()
    )
    return found


def finish_batch(client, worker):
    """Answer the rest of the worker's pages, and return their state."""
    from annotation.collection.steps import step_at

    home = worker.get_absolute_url()
    for position in range(worker.position, worker.batch_size + 1):
        assert f"Task {position} of" in client.get(home).text
        answer = step_at(worker, position).options()[0]
        client.post(f"{home}rate/", {"position": position, "answer": answer})
    assert client.get(home).status_code == 200
    worker.refresh_from_db()
    return worker.state
