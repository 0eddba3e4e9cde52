"""Saving and loading a study's settings as YAML."""

import io
import random

import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from analysis.archives.plain_yaml import dump_yaml, load_yaml
from analysis.archives.settings_file import load_settings, settings_text
from annotation.errors import CasebenchError
from annotation.models import Check, Study
from annotation.studies.editing import change_settings
from annotation.studies.lifecycle import open_study
from annotation.studies.plain_settings import SETTINGS
from tests.api.clients import api_client
from tests.factories import THREE_CONDITIONS, draft_study, opened_study

pytestmark = pytest.mark.django_db

HEAD = "casebench_settings: 1\n"
AWKWARD_CHARACTERS = "ab 0.:#-|'\"\n\t\r\x85\u2028\u2029é🙂\0\x1b\x7f\xa0\ufeff\uffff\\{[&*!%@`>~"


def load(text, slug="study", **options):
    content = text if isinstance(text, bytes) else text.encode()
    return load_settings(file=io.BytesIO(content), slug=slug, by=None, **options)


@pytest.mark.both_databases
def test_a_file_gives_another_study_the_same_protocol_and_the_same_file(command, tmp_path):
    study, other = (draft_study(slug=slug, conditions=THREE_CONDITIONS) for slug in ("a", "b"))
    changes = {
        "answers": [{"value": "no", "label": "No: never"}, {"value": "007", "label": "null"}],
        "positive_answer": "007",
        "consent": "  Indented\n\n...\n# Not a comment 🙂\n\n\n",
        "instructions": "Two\nlines\n",
        "alpha": 1e-5,
        "straight_line_tasks": None,
        "baseline": "safe-context",
    }
    change_settings(study=study, changes=changes, by=None)
    context = '{"sender": "A nurse", "age": 40}'
    Check.objects.create(study=study, kind="gold", query="Why?", context_json=context, answer="no")
    path = tmp_path / "settings.yaml"
    command("settings", "save", "a", "--output", path)
    loaded = command("settings", "load", path, "--study", "b", "--json")

    assert set(loaded["changed"]) == {*changes, "checks"}
    assert command("settings", "save", "b") == path.read_text()
    assert yaml.safe_load(path.read_text()).keys() >= set(SETTINGS) - {"most_tasks_per_worker"}
    for each in (study, other):
        open_study(study=each, by=None)
    assert study.protocols.get().digest == other.protocols.get().digest


def test_any_text_comes_back_exactly():
    rng = random.Random(0)
    for _ in range(300):
        # Line breaks and spaces are what YAML folds, so they are drawn most often.
        characters = AWKWARD_CHARACTERS + "\n\n\n\n   " + chr(rng.randrange(0xD800))
        first, second = (
            {name: "".join(rng.choices(characters, k=rng.randrange(7)))} for name in "ab"
        )

        assert load_yaml(f"{dump_yaml(first)}\n# A comment\n{dump_yaml(second)}") == first | second


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_typed_by_hand_makes_a_new_draft(encoding):
    typed = "answers: [yes, no]\npositive_answer: yes\ncontact: Zoë\nalpha: 1e-2\nquestionnaire:\n"
    loaded = load((HEAD + typed + "baseline: plain").replace("\n", "\r\n").encode(encoding))
    study = Study.objects.get(state="draft", origin="live")

    assert study.answer_values == ["yes", "no"]
    assert (study.contact, study.alpha, study.questionnaire) == ("Zoë", 0.01, "")
    assert "“plain” was not set" in loaded.warnings[0]


@pytest.mark.both_databases
def test_after_opening_its_own_file_changes_nothing_and_a_change_is_an_amendment():
    study = opened_study(checks=True)
    text = settings_text(study)
    more = text.replace("ratings_per_task: 2", "ratings_per_task: 4")

    assert load(text).changed == []
    with pytest.raises(CasebenchError, match="give the reason"):
        load(more)
    with pytest.raises(CasebenchError, match="fixed once a study opens"):
        load(HEAD + "ratings_per_task: 4\nchecks:", reason="Fewer checks")
    assert study.protocols.count() == 1
    assert load(more, reason="More power").changed == ["ratings_per_task"]
    assert study.protocols.latest().reason == "More power"


def test_the_drafts_file_still_loads_after_opening_and_leaves_the_cap_on_spending():
    study = draft_study(sandbox=False)
    text = settings_text(study)
    open_study(study=study, by=None, changes={"ratings_per_task": 2})
    loaded = load(text)

    assert (loaded.changed, len(loaded.warnings)) == ([], 3)
    assert loaded.study.max_paid == study.max_paid > 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("query,condition\nWhy?,a", "has the line “casebench_settings: 1”"),
        ("casebench_settings: 2", "format 2"),
        (HEAD + "alfa: 0.1\nalpa: 0.1", "Did you mean alpha?"),
        (HEAD + "alpha: nan", "alpha"),
        (HEAD + "alpha: 0.1\nalpha: 0.2", "Line 3 gives “alpha” again"),
        (HEAD + "question: Is it: safe?", "Line 2 is not YAML"),
        (HEAD + 'contact: "\\0"', "Null characters"),
        (HEAD + "consent:", "consent: This field may not be blank"),
        (HEAD + "a: &a [1]\nb: *a", "alias"),
        (HEAD + "a: " + "[" * 1000, "over 30 levels of nesting"),
        (HEAD + "checks: [{kind: gold, query: Why}]", "checks.0: Give the right answer"),
        (HEAD + "checks: [{kind: gold, qeury: Why}]", "checks.0.qeury"),
        (HEAD + "checks: [{query: Why}]", "checks.0.kind"),
        (HEAD + "#" * 2**20, "over 1 MB"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_file_names_its_fault_and_makes_no_study(text, words):
    with pytest.raises(CasebenchError, match=words):
        load(text)
    assert not Study.objects.exists()


def test_the_admin_and_the_api_save_and_load(client):
    api = api_client(edits=[draft_study()])
    client.force_login(api.user)
    page, route = reverse("archives:study", args=["study"]), "/api/v1/studies/study/settings.yaml"

    def file(text):
        return {"file": SimpleUploadedFile("settings.yaml", (HEAD + text).encode())}

    assert "were not loaded" in client.post(page, file("alpha: 9")).text
    assert "Changed in “study”: alpha." in client.post(page, file("alpha: 0.2"), follow=True).text
    assert "\nalpha: 0.2\n" in api.get(route).text
    assert api.post(route, file("alpha: 0.1"), format="multipart").json()["changed"] == ["alpha"]
    assert "\nalpha: 0.1\n" in client.get(reverse("archives:settings", args=["study"])).text
