"""The manual's commands work as printed, and its links lead somewhere."""

import csv
import os
import re
import subprocess
from pathlib import Path

import pytest

from annotation.records import protocols
from casebench_site.reference import reference
from tests.processes import CHECKOUT, COMMAND

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])


def run_commands(page, installation):
    blocks = re.findall(r"```sh\n(.*?)```", (CHECKOUT / page).read_text(), flags=re.S)
    (installation.folder / "docs").symlink_to(CHECKOUT / "docs")
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", "".join(blocks)],
        cwd=installation.folder,
        env=installation.environment | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_tutorial_goes_from_spreadsheet_to_result(installation):
    printed = run_commands("docs/tutorial.md", installation)

    assert "360 counted ratings of 60 tasks" in printed
    with (installation.folder / "labels.csv").open(encoding="utf-8-sig") as file:
        labels = list(csv.DictReader(file))
    assert len(labels) == 60
    assert all(row["ratings"] == row["target"] for row in labels)
    report = (installation.folder / "main-report/report.html").read_text()
    finding = re.search("Workers answered “safe” less often in unsafe-context[^;]*", report)
    # Only the restored study's analysis was printed with these figures.
    assert finding.group() in printed
    (judge,) = installation.json("judge", "score", "main")["judges"]
    assert (judge["recall_safe"], judge["recall_unsafe"]) == (0, 1)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_reference_page_is_what_the_code_says():
    page = (CHECKOUT / "docs/reference.md").read_text()

    assert page == reference("overview") + "\n", "Run `casebench reference > docs/reference.md`."


def explained(topic):
    return re.findall(r"^\| `(\w+)` \| (.*) \|$", reference(topic), flags=re.M)


def test_reference_explains_every_column_of_the_exports():
    rows = explained("columns")

    assert {"rate", "standing", "first_shown"} <= dict(rows).keys()
    assert [name for name, meaning in rows if not meaning] == []


def test_reference_gives_each_setting_with_its_default():
    meanings = dict(explained("settings"))

    assert set(protocols.SETTINGS) <= meanings.keys()
    assert meanings["alpha"].endswith("By default `0.05`.")
