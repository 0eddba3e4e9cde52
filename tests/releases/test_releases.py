"""Programs and data from every release keep working. Each folder here is one release's record."""

import json
import lzma
import re
from pathlib import Path

import pytest

from tests.processes import Installation
from tests.releases.readings import open_stored_pages, read_installation, read_study
from tests.releases.surface import public_surface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)

# Where today's analysis of a release's finished study differs on purpose: a pattern for the whole
# path, and why. Stored data never may, so no pattern can begin with /ratings or /participations.
DELIBERATE = {"0.1.0": {}}


def readings_of(release):
    return json.loads(lzma.decompress((release / "readings.json.xz").read_bytes()))


def differences(then, now, path=""):
    """Where `now` lacks or changes something. It may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now.get(key, "(missing)"), f"{path}/{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    # The label models stop at a tolerance, which other libraries' rounding can shift.
    elif now != (pytest.approx(then, rel=1e-5, abs=1e-5) if isinstance(then, float) else then):
        yield f"{path}: {str(then)[:80]} became {str(now)[:80]}"


def unexplained(release, found):
    """The differences that are not deliberate, and the deliberate ones that did not occur."""
    found, changes = list(found), DELIBERATE.get(release.name, {})
    paths = {line: line.partition(": ")[0].removeprefix("/demo-finished") for line in found}
    return [
        *(line for line in found if not any(re.fullmatch(each, paths[line]) for each in changes)),
        *(
            f"{each} no longer differs"
            for each in changes
            if not any(re.fullmatch(each, path) for path in paths.values())
        ),
    ]


def test_a_release_is_on_record_and_a_loss_would_be_seen():
    assert RELEASES
    then = {"rows": [{"rate": 0.5, "label": None}]}
    assert not list(differences(then, {"rows": [{"rate": 0.5, "label": None, "new": 1}]}))
    for rows in ([], [{"rate": 0.5}], [{"rate": 0.51, "label": None}]):
        assert list(differences(then, {"rows": rows}))


@each_release
def test_no_command_flag_route_column_or_function_is_removed(release):
    released = (release / "surface.txt").read_text().splitlines()

    assert sorted(set(released) - set(public_surface())) == []


@each_release
def test_database_opens_and_gives_the_same_results(release, tmp_path):
    (tmp_path / "data").mkdir()
    database = lzma.decompress((release / "database.sqlite3.xz").read_bytes())
    (tmp_path / "data/casebench.sqlite3").write_bytes(database)
    site = Installation(tmp_path)

    statuses = site.call(open_stored_pages)

    assert statuses == dict.fromkeys(statuses, 200)
    assert (
        unexplained(release, differences(readings_of(release), site.call(read_installation))) == []
    )


@each_release
def test_archive_restores_and_gives_the_same_results(release, command):
    command("archive", "restore", release / "archive.zip", "--study", "restored")

    then = readings_of(release)["demo-finished"]
    assert unexplained(release, differences(then, read_study("restored"))) == []


def test_no_change_to_stored_data_can_be_called_deliberate():
    patterns = [each for changes in DELIBERATE.values() for each in changes]

    assert all(re.match("/(analysis|labels|query-tests|judges)/", each) for each in patterns)
    lost = "/demo-finished/ratings/0/answer: safe became None"
    assert lost in unexplained(RELEASES[0], [lost])
