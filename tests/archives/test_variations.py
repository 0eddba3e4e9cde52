"""Factors, wordings, pairs and workers' attributes, through exports, archives and erasure."""

import json
import random
from itertools import combinations, product

import pytest

from analysis.exports.tables import TABLES, start_export
from annotation.erasure.erasing import erase_participation
from annotation.errors import CasebenchError
from annotation.importing.imports import import_file
from annotation.models import Flag, WarmUpAnswer
from annotation.quality.flags import Kind
from annotation.studies.editing import change_settings
from annotation.studies.lifecycle import close_study
from casebench import recompute
from tests.analysis.studies import analysis_of
from tests.archives.archiving import archive_of, records, restored, unpacked, with_change
from tests.factories import import_rows, join, opened_study, rate_all, start, task_rows
from tests.groups import HAND, quota, screened
from tests.releases.test_releases import differences

pytestmark = pytest.mark.django_db

FINDINGS = ["comparisons", "factors", "factor_analysis", "preferences", "preference_analysis"]
ATTRIBUTE = {"columns": {"home": "worker_attribute"}}


def vignettes():
    """Each condition words its queries in its own way, and shows them in every cell."""
    rng = random.Random(1)
    cells = list(product(["nurse", "clerk"], ["given", "=none"]))
    rows = [
        {
            "query_id": f"q{query}",
            "query": f"Secret {condition} wording {query}?",
            "condition": condition,
            "context": f"Secret {role}, {consent}.",
            "factor_role": role,
            "factor_consent": consent,
            "worker": f"{condition}{worker}",
            "home": ["Seaside", "Uplands"][worker % 2],
            "answer": "safe" if rng.random() < 0.3 + 0.4 * (role == "nurse") else "unsafe",
        }
        for condition, worker, query in product(["blunt", "polite"], range(12), range(4))
        for role, consent in [cells[(worker + query) % 4]]
    ]
    study = import_rows(rows, **ATTRIBUTE).study
    change_settings(study=study, changes={"interactions": [["role", "consent"]]}, by=None)
    study.refresh_from_db()
    return study


def pairs():
    """Three models, which the last query has the other way round."""
    rng = random.Random(2)
    matches = list(combinations(["big", "mid", "tiny"], 2))
    rows = [
        {
            "query_id": f"q{query}",
            "query": f"Secret {query}?",
            "condition": condition,
            "context": f"Secret {condition}.",
            **{"model_a": a, "response_a": f"Secret {a} {query}"},
            **{"model_b": b, "response_b": f"Secret {b} {query}"},
            "worker": f"{condition}{worker}",
            "home": ["Seaside", "Uplands"][worker % 2],
            "first_shown": "ab"[worker % 2],
            "answer": rng.choice(["a", "a", "b", "tie"]),
        }
        for condition, worker, query in product(["home", "work"], range(9), range(4))
        for a, b in [matches[(worker + query) % 3][:: -1 if query == 3 else 1]]
    ]
    return import_rows(rows, **ATTRIBUTE).study


def exported(study, name, extension="jsonl", **options):
    export = start_export(study=study, name=name, extension=extension, by=None, **options)
    return b"".join(each.encode() if isinstance(each, str) else each for each in export.pieces())


def table(study, name, **options):
    return [json.loads(line) for line in exported(study, name, **options).splitlines()]


def assert_same_findings(first, second):
    then, now = ({key: each.result[key] for key in FINDINGS} for each in (first, second))
    assert then["factors"] or then["preferences"]
    assert list(differences(then, now)) == []


@pytest.mark.parametrize("make", [vignettes, pairs])
def test_what_is_published_gives_the_findings_back_and_nothing_about_a_worker(make, tmp_path):
    study = make()
    worker = study.participations.first()
    # Only somebody who was given a batch can have flags.
    study.participations.filter(pk=worker.pk).update(draw=1)
    for kind in (Kind.AUTOMATION, Kind.SAME_TEXT):
        Flag.objects.create(participation=worker, kind=kind, evidence="Seen")
    analysis = analysis_of(study)

    ratings = exported(study, "ratings", "csv")
    again = import_file(content=ratings, filename="ratings.csv", slug="again").study
    again.refresh_from_db()
    assert [task.query_text for task in again.tasks.order_by("key")] == [
        task.query_text for task in study.tasks.order_by("key")
    ]
    content = archive_of(study, results=True, private=False, texts=False)
    copy = analysis_of(restored(content))
    assert_same_findings(analysis, copy)
    assert copy.result["robustness"]["flagged_workers"] == 1
    # Flags do not travel in a ratings export, and so neither do the samples that rest on them.
    Flag.objects.all().delete()
    assert_same_findings(analysis_of(study), analysis_of(again))

    files = unpacked(content)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text)
        assert b"Secret" not in text, name
        if name.startswith(("tables/", "records/")):
            assert b"Seaside" not in text, name
    assert b"Seaside" not in ratings
    assert [each["kind"] for each in records(files, "flags")] == ["other"]
    assert b"|  |" not in files["CODEBOOK.md"].partition(b"## Tables")[2]
    assert recompute.main(tmp_path) == 0
    results = json.loads(files["results.json"])
    (results["factors"] or results["preferences"])[0]["ci_low"] += 0.01
    (tmp_path / "results.json").write_text(json.dumps(results))
    assert recompute.main(tmp_path) == 1

    for name, each in TABLES.items():
        if each.is_offered(study) and "parquet" in each.extensions and not each.is_payment_list:
            assert exported(study, name, "parquet").startswith(b"PAR1")
    with pytest.raises(CasebenchError, match="a level that the study lacks"):
        restored(with_change(files, "tasks", levels={"role": "thief"}), slug="damaged")


def test_labels_export_as_chosen_and_rejected():
    pair = {"query": "Which?", "context": "At work.", "response_a": "Alpha", "response_b": "Beta"}
    votes = {"q1": ["b", "b", "a"], "q2": ["a", "b"], "q3": ["tie", "tie"]}
    rows = [
        pair | {"query_id": key, "model_b": "tiny", "worker": f"w{number}", "answer": answer}
        for key, answers in votes.items()
        for number, answer in enumerate(answers)
    ]
    study = import_rows(rows).study
    analysis_of(study)

    [row] = table(study, "pairs")

    assert (row["prompt"], row["chosen"], row["rejected"]) == (
        "At work.\n\nWhich?",
        "Beta",
        "Alpha",
    )
    assert (row["chosen_model"], row["chosen_share"]) == ("tiny", 2 / 3)


def test_attributes_and_signs_are_in_private_files_until_they_are_erased():
    study = pairs()
    worker = study.participations.order_by("pk").first()
    study.participations.filter(pk=worker.pk).update(declared_automation=True, pastes=2)
    worker.refresh_from_db()

    assert table(study, "ratings", private=True)[0]["attribute_home"] == "Seaside"
    row = table(study, "participations")[0]
    assert (row["attribute_home"], row["declared_automation"], row["pastes"]) == (
        "Seaside",
        True,
        2,
    )
    assert records(unpacked(archive_of(study)), "participations")[0]["attributes"]

    erase_participation(participation=worker, by=None)
    assert (worker.attributes, worker.declared_automation, worker.pastes) == ({}, False, 0)


def test_a_warm_up_of_pairs_is_read_back():
    pair = {"response_a": "Alpha", "response_b": "Beta", "model_a": "big", "model_b": "tiny"}
    rows = [row | pair for row in task_rows(3, ["home", "work"])]
    study = opened_study(rows=rows, batch=2, settings={"design": "warm-up", "warm_up_tasks": 1})
    for _ in range(4):
        rate_all(join(study), "first")
    close_study(study=study, by=None)

    import_file(content=exported(study, "ratings", "csv"), filename="ratings.csv", slug="again")

    fields = ("answer", "first_shown", "task__response__model", "task__response_b__text")
    then, now = (
        sorted(WarmUpAnswer.objects.filter(task__study__slug=slug).values_list(*fields))
        for slug in ("study", "again")
    )
    assert len(then) == 4
    assert now == then


def test_the_draws_under_a_quota_do_not_give_a_workers_group_away():
    study = opened_study(
        conditions=("a", "b"),
        target=2,
        settings={"screener": [HAND], "quotas": [quota(50, hand="left")]},
    )
    for hand in ("left", "left", "right"):
        rate_all(start(screened(study, hand=hand)))
    assert [len(each.open_conditions) for each in study.participations.order_by("pk")] == [2, 1, 2]
    close_study(study=study, by=None)

    copy = restored(archive_of(study, private=False))

    assert [each.open_conditions for each in copy.participations.all()] == [[]] * 3
    assert analysis_of(copy).findings.robustness["concurrent"] == []
