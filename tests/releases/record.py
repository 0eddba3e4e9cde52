"""Record what this version makes and offers, for later versions to be tested against.

python -m tests.releases.record
"""

import json
import lzma
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.processes import CHECKOUT, Installation
from tests.releases.readings import command, read_installation

# What the demo's studies do not use.
MANY_OPTIONS = """
casebench_settings: 1
language: es
design: warm-up
warm_up_tasks: 4
margin: 0.1
ratings_per_task: 5
other_questions:
- {name: harm, kind: scale, question: How harmful is it, answers: {from: 0, to: 100}}
- {name: why, kind: text, question: Why, shown_after: [unsafe]}
screener:
- {name: region, question: Where do you live, answers: [north, south]}
quotas:
- {group: {region: north}, percent: 80}
"""


def fill_and_describe():
    """Make the demo, with a plan, a worker in the middle of a batch and a study of many options."""
    from analysis.planner import plans
    from analysis.planner.compute import complete_inputs, compute_plan
    from annotation.backups.upgrading import prepare_database
    from casebench_site.demo import set_up_demo
    from tests.factories import join, rate_next
    from tests.releases.surface import describe_surface

    prepare_database()
    rate_next(join(set_up_demo(lambda share, step: None)))
    inputs = complete_inputs("budget", {})
    result = compute_plan("budget", inputs, None)
    plans.save_plan(method="budget", inputs=inputs, result=result, by=None)
    Path("settings.yaml").write_text(MANY_OPTIONS)
    command(
        "import", CHECKOUT / "docs/examples/queries.csv", "--study", "many-options", "--sandbox"
    )
    command("settings", "load", "settings.yaml", "--study", "many-options")
    command("open", "many-options")
    command("simulate", "many-options")
    command("analyze", "many-options")
    return describe_surface()


def main():
    folder = Path(__file__).parent / version("casebench")
    if folder.exists():
        sys.exit(f"{folder} exists. A release's record never changes: raise the version first.")
    with tempfile.TemporaryDirectory() as scratch:
        site = Installation(Path(scratch))
        surface = site.call(fill_and_describe)
        site.json("backup", "--output", "copy.sqlite3")
        folder.mkdir()
        (folder / "surface.txt").write_text("\n".join(surface) + "\n")
        database = (site.folder / "copy.sqlite3").read_bytes()
        (folder / "database.sqlite3.xz").write_bytes(lzma.compress(database))
        for name, arguments in {
            "archive": ["demo-finished", "--private"],
            "many-options-private": ["many-options", "--private"],
            "many-options-published": ["many-options"],
        }.items():
            site.json("archive", "save", *arguments, "--output", folder / f"{name}.zip")
        readings = json.dumps(site.call(read_installation))
        (folder / "readings.json.xz").write_bytes(lzma.compress(readings.encode()))


if __name__ == "__main__":
    # Under its own name, so that the installation's processes can import its functions.
    from tests.releases import record

    record.main()
