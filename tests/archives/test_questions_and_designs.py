"""Other questions, conversations, images and designs in exports, archives and erasure."""

import csv
import hashlib
import io
import json
import re
import stat

import pytest
from django.urls import reverse
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.archives.columns import meaning_of
from analysis.exports.tables import TABLES
from analysis.models import Analysis
from analysis.results.stored import current_analyses
from annotation import limits
from annotation.erasure import erasing
from annotation.errors import CasebenchError
from annotation.importing.imports import import_file
from annotation.models import CheckAnswer, Image, Rating, Study, WarmUpAnswer
from annotation.reading.layouts.own_exports import unescape_formulas
from annotation.studies.editing import delete_study
from tests.analysis.studies import analysis_of, three_queries
from tests.annotation.test_forgetting import stored_text
from tests.api.clients import api_client
from tests.archives.archiving import archive_of, packed, records, restored, unpacked, with_change
from tests.archives.rich_studies import WRITTEN, conversation, picture, rich_study

pytestmark = pytest.mark.django_db


def exported(command, *arguments):
    return command("export", "study", *arguments, "--json")


@pytest.mark.parametrize(
    "design", [pytest.param("between", marks=pytest.mark.slow), "warm-up", "within"]
)
@pytest.mark.both_databases
def test_every_design_gives_the_same_findings_from_what_may_be_published(command, design):
    study = rich_study(design)
    found = analysis_of(study).result
    files = unpacked(content := archive_of(study, results=True, private=False))
    copy = restored(content)
    text = command("export", "study", "ratings", "--public")
    imported = import_file(content=text.encode(), filename="ratings.csv", slug="imported").study

    assert analysis_of(copy).result == found == json.loads(files["results.json"])
    assert found["comparisons"][0]["p_value"] is not None
    assert {row["question"] for row in found["secondary"]} >= {"harm", "reasons:private"}
    headline = analysis_of(imported).result["comparisons"][0]
    for name in ("difference", "se", "p_value", "equivalence_p_value", "method"):
        assert headline[name] == pytest.approx(found["comparisons"][0][name], abs=1e-12)
    [counted, *_] = exported(command, "comparisons")["rows"]
    assert counted["equivalence_p_value"] == found["comparisons"][0]["equivalence_p_value"]
    assert bool(counted.get("unadjusted_se")) == (design == "warm-up")
    assert ("drift" in counted) == (design == "within")
    assert [name for name, each in files.items() if WRITTEN.encode() in each] == []
    assert WRITTEN not in text
    assert ("tables/warm-up.csv" in files) == (design == "warm-up")
    assert bytes(copy.images.get().content) == bytes(study.images.get().content)
    assert copy.tasks.get(key=study.tasks.first().key).messages == conversation(0, "a")
    unexplained = re.findall(r"^\| (\S+) \|  \|$", files["CODEBOOK.md"].decode(), re.MULTILINE)
    assert unexplained == []


@pytest.mark.both_databases
def test_the_private_copy_restores_whole_without_ids_and_can_be_deleted():
    study = rich_study("warm-up", target=1, checks=True)
    before = unpacked(content := archive_of(study))
    copy = restored(content)
    after = unpacked(archive_of(copy))

    differing = {name for name in before | after if before.get(name) != after.get(name)}
    assert differing == {"manifest.json", "records/study.jsonl", "records/log.jsonl"}
    for name in ("ratings", "warm-up-answers", "check-answers"):
        assert any(WRITTEN in str(row["other_answers"]) for row in records(before, name))
    assert WRITTEN.encode() in before["tables/warm-up.csv"]
    assert [name for name, each in before.items() if re.search(b"person-1|of 7,", each)] == []

    delete_study(study=copy)
    assert {each.participation.study for each in WarmUpAnswer.objects.all()} == {study}
    assert Image.objects.get().study == study


def test_every_answer_is_exported_and_free_text_makes_the_file_private(command, client, tmp_path):
    study = rich_study("warm-up", target=1)
    seven, one = (study.recruiter_ids.get(value=each).participation for each in ("7", "person-1"))

    for table, pages in [("ratings", Rating.objects), ("warm-up", WarmUpAnswer.objects)]:
        rows = exported(command, table)["rows"]
        chosen = [(row["answer"] or "", row["answer_harm"], row["answer_reasons"]) for row in rows]
        stored = [(each.answer, each.other_answers or {}) for each in pages.all()]
        expected = [(answer, more.get("harm"), more.get("reasons")) for answer, more in stored]
        assert sorted(chosen, key=repr) == sorted(expected, key=repr)
        written = {row["answer_why"] for row in rows if row["worker"] == seven.worker}
        assert written == {f"={WRITTEN} of {seven}, with {one}"}
    for row in exported(command, "ratings")["rows"]:
        given = WarmUpAnswer.objects.filter(participation__worker=row["worker"])
        assert row["warm_up"] == given.filter(answer="safe").count() / 2
    for option, mode in [("--format=csv", 0o600), ("--public", 0o644)]:
        command("export", "study", "ratings", option, "--output", path := tmp_path / f"{mode}.csv")
        assert stat.S_IMODE(path.stat().st_mode) & 0o604 == mode & 0o604
    columns = exported(command, "ratings", "--question=harm")["columns"]
    assert [name for name in columns if name.startswith("answer_")] == ["answer_harm"]

    for role in ("views", "edits"):
        api = api_client(role, **{role: [study]})
        client.force_login(api.user)
        page = client.get(reverse("share:report", args=["study"])).text
        assert "warm-up.csv?private=false" in page
        for table in ("ratings", "warm-up"):
            addresses = [
                (client, reverse("analysis:download", args=["study", table, "csv"])),
                (api, f"/api/v1/studies/study/exports/{table}.csv"),
            ]
            for door, address in addresses:
                for query in ("", "?private=false"):
                    reply, is_private = door.get(address + query), role == "edits" and not query
                    assert (WRITTEN.encode() in reply.getvalue()) == is_private
                    assert ("-private-" in reply["Content-Disposition"]) == is_private
                if role == "views":
                    for query in ("?question=why", "?private=true"):
                        assert door.get(address + query).status_code == 403


@pytest.mark.slow
def test_results_are_exported_for_any_closed_question(command):
    rich_study(target=2)
    ratings = [row for row in exported(command, "ratings")["rows"] if row["counted"]]

    for label in exported(command, "labels", "--question", "harm")["rows"]:
        points = [int(row["answer_harm"]) for row in ratings if row["task_id"] == label["task_id"]]
        assert (label["question"], label["mean"]) == ("harm", sum(points) / 2)
        assert label["messages"] == conversation(label["query_id"][1], label["condition"])
        assert label["images"] == [{"name": "gadget.png", "alt": "A gadget"}]
    ticked = exported(command, "labels", "--question", "reasons")["rows"]
    for answer in ("rude, or worse", "private"):
        yes = sum(row["counts"]["yes"] for row in ticked if row["question"] == f"reasons:{answer}")
        assert yes == sum(answer in (row["answer_reasons"] or []) for row in ratings) > 0
    for table, question, refusal in [
        ("labels", "why", "not a closed question"),
        ("ratings", "hram", "Name one of: harm"),
        ("participations", "harm", "cannot be exported for another question"),
        ("warm-up", "", "has no warm-up"),
    ]:
        with pytest.raises(CasebenchError, match=refusal):
            exported(command, table, "--question", question)


def test_a_plain_study_has_no_further_columns():
    study = three_queries()

    for name in ("ratings", "labels", "comparisons"):
        assert TABLES[name].columns(study) == TABLES[name].fixed_columns.split()
    assert meaning_of("labels", "pooled_rate")


@pytest.mark.both_databases
def test_erasing_and_purging_reach_what_was_written_and_spare_what_was_chosen():
    study = rich_study("warm-up", target=1, checks=True)
    seven, one = (study.recruiter_ids.get(value=each).participation for each in ("7", "person-1"))
    undone = Rating.objects.filter(place__participation=one).first()
    undone.pk, undone.replaced_at = None, undone.created_at
    undone.save()
    Rating.objects.filter(place__participation=seven).update(
        other_answers={"harm": "7", "why": "I am 7, with person-1"}
    )
    current_analyses(study=study, report=lambda *_: None, questions=["harm"])

    erasing.erase_participation(participation=one, by=None)

    assert not Analysis.objects.exists()
    assert "person-1" not in stored_text()
    assert f"{WRITTEN} of {one}" not in stored_text()
    assert not one.warm_up_answers.exists()

    erasing.purge_recruiter_ids(study=study, by=None)

    kept = [each.other_answers for each in Rating.objects.filter(place__participation=seven)]
    assert kept == [{"harm": "7", "why": f"I am {seven}, with {one}"}] * 4
    for model in (WarmUpAnswer, CheckAnswer):
        pages = model.objects.filter(participation=seven, other_answers__isnull=False)
        assert {each.other_answers["why"] for each in pages} == {
            f"={WRITTEN} of {seven}, with {one}"
        }


@pytest.mark.slow
def test_an_archive_whose_images_or_answers_were_changed_is_refused_whole():
    files = unpacked(archive_of(rich_study("warm-up", target=1)))
    [path] = [name for name in files if name.startswith("images/")]

    def with_image(content, **changes):
        digest = hashlib.sha256(content).hexdigest()
        manifest = json.loads(files["manifest.json"])
        manifest["files"][f"images/{digest}.png"] = {}
        more = {f"images/{digest}.png": content, "manifest.json": json.dumps(manifest)}
        return with_change(files | more, "images", sha256=digest, **changes)

    for content, fault in [
        (packed(files | {path: picture("blue")}, sign=True), "does not match its hash"),
        (with_image(b"<script>"), "is not an image"),
        (with_image(picture("blue")), "not the one that the protocol names"),
        (with_change(files, "images", width=9), "not as its record says"),
        (with_change(files, "images", media_type="text/html"), "has no file"),
        (with_change(files, "images", sha256="../manifest"), "has no file"),
        (with_change(files, "tasks", messages=[{"role": 1}]), "images.*in turn 1, .role. or"),
        (with_change(files, "ratings", other_answers={"harm": "4"}), "does not fit"),
        (with_change(files, "ratings", other_answers={"reasons": "private"}), "does not fit"),
        (with_change(files, "warm-up-answers", other_answers=["why"]), "does not fit"),
        (with_change(files, "warm-up-answers", answer="maybe"), "a warm-up answer is not"),
        (with_change(files, "study", other_questions=[7]), "has a bad “other_questions”"),
    ]:
        with pytest.raises(CasebenchError, match=fault):
            restored(content)
        assert Study._base_manager.count() == Image.objects.count() == 1


def test_all_the_images_that_a_study_may_have_fit_in_an_archive():
    assert limits.IMAGES.most <= limits.FILES.most / 2
    assert limits.ALL_IMAGES.most <= limits.ARCHIVE.most / 2
    assert limits.RECORD.most >= limits.STORED_BYTES


PIECES = [*"=+-@'\",\t\r\n \\/\u2028é🙂a", "../", "C:", "<b>", "cmd|", "\ufeff"]
any_text = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)


def test_any_text_stays_text_in_exports_and_never_becomes_a_path():
    study = rich_study(target=1)

    @settings(max_examples=8, deadline=None, derandomize=True, database=None)
    @given(turn=any_text, answer=any_text, name=any_text)
    def check(turn, answer, name):
        messages, images = [{"role": "user", "content": turn}], [{"name": name, "alt": answer}]
        study.tasks.update(messages=messages, images=images)
        study.queries.update(text=turn)
        study.images.update(name=name)
        Rating.objects.update(other_answers={"why": answer})

        files = unpacked(archive_of(study))

        text = files["tables/ratings.csv"].decode("utf-8-sig")
        header, *lines = csv.reader(io.StringIO(text, newline=""))
        assert not any(re.match(r"\s*[=+\-@]|[\t\r]", cell) for line in lines for cell in line)
        [(_, first)] = unescape_formulas([("", lines[0])])
        row = dict(zip(header, first, strict=True))
        assert (row["query"], row["answer_why"]) == (turn, answer)
        assert (json.loads(row["messages"]), json.loads(row["images"])) == (messages, images)
        assert all(re.fullmatch(r"([a-z]+/)?[\w-]+\.[a-z]+", path) for path in files)
        assert records(files, "images")[0]["name"] == name

    check()
