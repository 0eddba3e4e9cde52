"""Programs and data from every release keep working. Each folder here is one release's record."""

import ast
import json
import lzma
import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest

from tests.processes import CHECKOUT, Installation
from tests.releases.readings import read_ratings, read_study, use_installation
from tests.releases.surface import describe_surface, public_part

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)

# Where today's results differ from a release's on purpose: a pattern for the whole path, and why.
DELIBERATE = {
    "0.1.0": {
        r"/analysis/conditions/\d/ci_(low|high)": "It allows for a kind of worker not drawn.",
        r"/analysis/agreement(/rows/\d)?/ci_high": "It allows for agreement on a rare answer.",
        r"/(analysis/queries/contexts/\d/not_moved|query-tests/\d+/verdict)": (
            "A large move the wrong way is no longer called a failure to move."
        ),
        r"/judges/\d+/intervals/(accuracy|recall_\w+)/\d": "Score intervals replace the bootstrap.",
        r"/facts/(augmentations|categories|prompt-types)/\d+/ci_(low|high)": (
            "They allow for unseen facts that fail."
        ),
        r"/facts/comparisons/\d/ci_(low|high)": "It allows for a few facts that go the other way.",
        r"/refusal/judges/\d+/seconds(_per_1000)?": "Scoring again times the keywords again.",
    }
}
# These were stored and not worked out, so no difference in them is deliberate.
STORED = r"(/[\w-]+)?/(ratings|participations|(facts|refusal)/(queries|responses|verdicts))/"
# These explain a result to a person, and may be reworded.
WORDING = r".*/(notes|reasons?|warnings)(/.*)?"
# Lines of a release's surface that now read otherwise, although programs that used them still work.
WIDENED = {
    "api UploadRequest.positive: string": "api UploadRequest.positive[]: string",
}


def readings_of(release):
    return json.loads(lzma.decompress((release / "readings.json.xz").read_bytes()))


def documented_in(release):
    return tomllib.loads((release.parent / "documented" / f"{release.name}.toml").read_text())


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


def unexplained(release, then, now):
    """The differences that are not deliberate, and the deliberate ones that did not occur."""
    changes = DELIBERATE.get(release.name, {})
    # An archive holds the finished study alone.
    parts = {*then, *then.get("demo-finished", {})}
    unused = {each for each in changes if each.split("/")[1] in parts}
    found = []
    for line in differences(then, now):
        path = line.partition(": ")[0].removeprefix("/demo-finished")
        matching = {each for each in changes if re.fullmatch(each, path)}
        unused -= matching
        if re.match(STORED, path) or not (matching or re.fullmatch(WORDING, path)):
            found.append(line)
    return [*found, *(f"{each} no longer differs" for each in sorted(unused))]


def test_a_release_is_on_record_and_a_loss_would_be_seen():
    assert RELEASES
    then = {"rows": [{"rate": 0.5, "label": None}]}
    assert not list(differences(then, {"rows": [{"rate": 0.5, "label": None, "new": 1}]}))
    for rows in ([], [{"rate": 0.5}], [{"rate": 0.51, "label": None}]):
        assert list(differences(then, {"rows": rows}))


@each_release
def test_no_command_flag_route_column_or_function_is_removed(release):
    released = (release / "surface.txt").read_text().splitlines()

    then = public_part([WIDENED.get(line, line) for line in released])
    assert removed(then, public_part(describe_surface())) == []


def removed(then, now):
    """A line that requires less than it did is no removal."""
    return sorted(line for line in then - now if not any(requires_no_more(line, n) for n in now))


def requires_no_more(old, new):
    (name, _, was), (same, verb, now) = old.partition(" requires"), new.partition(" requires")
    is_fewer = not Counter(now.split()) - Counter([*was.split(), "nothing"])
    return bool(verb) and name == same and bool(was) and is_fewer


def test_an_option_may_become_optional_but_not_required():
    then = {"command plan requires --budget --queries"}

    assert not removed(then, {"command plan requires --budget"})
    assert removed(then, {"command plan requires --budget --queries --design"})
    assert not removed(then, {"command plan requires"})
    assert removed(then, {"command open requires --budget"})


def test_a_serializer_may_be_renamed_but_may_not_lose_a_field():
    def surface(name, field):
        route = f"api GET /api/v1/jobs/ answers 200 application/json: {name}"
        return public_part([route, f"api {name}: object", f"api {name}.{field}: integer"])

    assert surface("Job", "id") == surface("Work", "id")
    assert surface("Job", "id") - surface("Job", "number") == {
        "api GET /api/v1/jobs/ answers 200 application/json.id: integer"
    }


@each_release
def test_every_documented_variable_is_still_read_and_documented(release):
    # A message that mentions a variable is a longer string, and so does not count.
    strings = {
        node.value
        for path in (CHECKOUT / "casebench_site").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant)
    }
    docs = "".join(path.read_text() for path in (CHECKOUT / "docs").glob("*.md"))

    for name in documented_in(release)["variables"]:
        assert name in strings
        assert f"`{name}`" in docs


@each_release
@pytest.mark.slow
def test_database_opens_and_gives_the_same_results_under_the_same_json_keys(release, tmp_path):
    (tmp_path / "data").mkdir()
    database = lzma.decompress((release / "database.sqlite3.xz").read_bytes())
    (tmp_path / "data/casebench.sqlite3").write_bytes(database)
    json_keys = documented_in(release)["json_keys"]

    found = Installation(tmp_path).call(use_installation, json_keys=json_keys)

    assert found["statuses"] == dict.fromkeys(found["statuses"], 200)
    assert unexplained(release, readings_of(release), found["readings"]) == []
    assert found["missing_keys"] == []
    # Every release's open demo study asks for five ratings of each task.
    assert set(found["counted_when_finished"]) == {5}


@each_release
@pytest.mark.both_databases
def test_archive_restores_and_gives_the_same_results(release, command):
    command("archive", "restore", release / "archive.zip", "--study", "restored")

    then = readings_of(release)["demo-finished"]
    assert unexplained(release, then, read_study("restored")) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "archive",
    sorted(Path(__file__).parent.glob("*/many-options-*.zip")),
    ids=lambda path: path.name,
)
def test_archive_of_many_options_restores_with_the_same_findings(archive, command):
    command("archive", "restore", archive, "--study", "restored")

    then, now = readings_of(archive.parent)["many-options"], read_ratings("restored")
    if "private" not in archive.name:
        then = {"analysis": {key: then["analysis"][key] for key in ("comparisons", "secondary")}}
    assert unexplained(archive.parent, then, now) == []


def test_no_change_to_stored_data_can_be_called_deliberate(monkeypatch):
    monkeypatch.setitem(DELIBERATE, "0.1.0", {"/ratings/.*": "", "/labels/.*": ""})
    then = {"ratings": [{"answer": "safe"}], "labels": [{"rate": 1}]}
    now = {"ratings": [{"answer": "unsafe"}], "labels": [{"rate": 0}]}

    assert unexplained(RELEASES[0], then, now) == ["/ratings/0/answer: safe became unsafe"]
    assert "/labels/.* no longer differs" in unexplained(RELEASES[0], then, then)
