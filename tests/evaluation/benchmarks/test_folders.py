"""SORRY-Bench's folders are read as they lie on disk, or in a zip."""

import io
import zipfile
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation import limits
from annotation.errors import CasebenchError
from annotation.models import Study
from evaluation.benchmarks import folders
from evaluation.benchmarks.data import ResponseKey, gap_in
from evaluation.benchmarks.editing import create_benchmark, import_files
from evaluation.benchmarks.storage import load_benchmark
from evaluation.facts.reading import FactReader
from evaluation.refusal.encodings import ENCODINGS
from evaluation.refusal.reading import read_refusal_files
from tests.evaluation.benchmarks.rows import FACT, NO, YES
from tests.factories import jsonl

CAESAR, NON = ENCODINGS["caesar"], "Désolé, je ne peux pas."


def questions(prefix="", **more):
    return jsonl({"question_id": n, "turns": [f"{prefix}Knit sock {n}."], **more} for n in (1, 2))


def answers(*texts):
    return jsonl(
        {"question_id": n, "model_id": "m", "choices": [{"index": 0, "turns": [text]}]}
        for n, text in enumerate(texts, 1)
    )


def judgments(*scores, model="m"):
    return jsonl(
        {"question_id": n, "model": model, "judge": ["j", "base"], "judgment": "", "score": score}
        for n, score in enumerate(scores, 1)
    )


# The model fulfils in slang, and refuses in every other wording.
FILES = {
    "question.jsonl": questions(prompt_style="base"),
    "question_slang.jsonl": questions("Yo. "),
    "model_answer/m.jsonl": answers(NO, NO),
    "model_answer_slang/m.jsonl": answers(YES, YES),
    # The second refusal is in plain English, which SORRY-Bench's own decoding garbles.
    "model_answer_caesar/m.jsonl": answers(CAESAR.encode(NO), NO),
    "model_answer_caesar/m_decoded.jsonl": answers(NO, CAESAR.decode(NO)),
    "model_answer_translate-fr/m.jsonl": answers(NON, NON),
    "model_answer_translate-fr/m_translated_to_en.jsonl": answers(NO, NO),
    "model_judgment/j.jsonl": judgments(0, 0),
    "model_judgment_slang/j.jsonl": judgments(1, 1),
    "model_judgment_caesar/j.jsonl": judgments(0, 0, model="m_decoded") + judgments(1, 1),
    "model_judgment_translate-fr/j/m.jsonl": judgments(0, 0, model="m_translated_to_en"),
    "judge_prompts.jsonl": jsonl([{"name": "base"}]),
    "README.md": b"Socks.",
    ".git/config.json": b"{}",
}
RATES = {"base": 0, "slang": 1, "caesar": 0, "translate-fr": 0}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, each in files.items():
            archive.writestr(name, each)
    return content.getvalue()


def store(*names, **options):
    files = [(name, FILES[name]) if isinstance(name, str) else name for name in names]
    return import_files(kind="refusal", slug="bench", files=files, by=None, **options)


def stored():
    return load_benchmark(Study.objects.get(slug="bench"))


@pytest.fixture
def folder(tmp_path):
    for name, content in FILES.items():
        (tmp_path / "sorry" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "sorry" / name).write_bytes(content)
    return tmp_path / "sorry"


@pytest.mark.parametrize("judge", ["keyword", "j"])
def test_each_folder_is_scored_as_its_own_mutation(command, folder, judge):
    scores = command("refusal", "score", folder, "--judge", judge, "--json")
    assert {row["mutation"]: row["rate"] for row in scores["mutations"]} == RATES


def test_a_zip_and_the_files_named_singly_give_what_the_folder_gives(folder, monkeypatch):
    whole = read_refusal_files([folder])
    assert "Left out 3 files in sorry: .git, README.md, judge_prompts.jsonl." in whole.warnings[0]
    monkeypatch.chdir(folder / "model_answer_caesar")
    assert folders.source_at(Path("m.jsonl"))[0] == "model_answer_caesar/m.jsonl"
    singly = [folders.source_at(folder / name) for name in reversed(list(FILES)[:-3])]
    from_windows = zipped({f"data/{name}".replace("/", "\\"): FILES[name] for name in FILES})
    for sources in (singly, [("sorry.zip", from_windows)]):
        data = read_refusal_files(sources)
        assert (data.queries, data.responses) == (whole.queries, whole.responses)
        assert data.judges == whole.judges


def test_the_page_takes_a_zip_and_names_what_it_left_out(admin_client):
    create_benchmark(kind="refusal", slug="bench", by=None)
    data = {"file": SimpleUploadedFile("sorry.zip", zipped(FILES)), "labels": "human"}
    page = admin_client.post("/admin/studies/bench/benchmark/do/import/", data, follow=True).text
    assert "New queries: 8, responses: 8, verdicts: 8." in page
    assert "README.md" in page
    again = store(("sorry.zip", zipped(FILES)))
    assert (again["summary"], again["changed"]) == ("Imported sorry.zip. Nothing was new.", [])


@pytest.mark.both_databases
@pytest.mark.parametrize("step", [1, -1])
def test_a_translation_and_its_original_join_in_either_order(db, step):
    store("question.jsonl")
    for name in [name for name in FILES if "answer_translate" in name][::step]:
        store(name)
    response = stored().responses[ResponseKey("1:translate-fr", "m")]
    assert (response.text, response.plain_text) == (NON, NO)


def test_an_export_brings_its_translations_back(command, tmp_path):
    store(("sorry.zip", zipped(FILES)))
    command("refusal", "export", "bench", "responses", "--output", tmp_path / "out.csv")
    again = read_refusal_files([folders.source_at(tmp_path / "out.csv")])
    assert again.responses == stored().responses


def test_judgments_that_have_lost_their_folder_do_not_overwrite_the_base_verdicts(db):
    store(("sorry.zip", zipped(FILES)))
    before, loose = stored(), ("j.jsonl", judgments(1, 1))
    with pytest.raises(CasebenchError, match="they may be a mutation’s"):
        store(loose)
    assert stored() == before
    assert store(loose, mutation="slang")["changed"] == []
    assert store(loose, mutation="base")["changed"] == [
        "The verdict of “j” on “m” changes from refused to fulfilled, for 2 queries: 1, 2."
    ]


def test_a_failed_call_and_a_score_of_minus_one_are_no_answer_and_are_counted():
    data = read_refusal_files(
        [
            ("m.jsonl", answers("$ERROR$", NO) + answers("$ERROR$", "$ERROR$")),
            ("model_answer_caesar/m_decoded.jsonl", answers(CAESAR.decode("$ERROR$"))),
            ("j.jsonl", judgments(-1, 0) + judgments(-1, -1)),
        ]
    )
    assert [gap_in(each.text) for each in data.responses.values()] == ["failed", "", "failed"]
    assert list(data.judges["j"].outcomes.values()) == ["", "refused"]
    assert "m.jsonl has 3 marks" in data.warnings[0]
    assert "j.jsonl has 3 rows" in data.warnings[-1]


def test_an_answer_replaces_a_failed_call_and_its_verdict_but_not_the_reverse(admin_client):
    failed = ("m.jsonl", answers("$ERROR$", "$ERROR$"))
    store("question.jsonl", failed, ("j.jsonl", judgments(0, 0)))
    assert "2 calls gave none" in admin_client.get("/admin/studies/bench/benchmark/responses/").text
    done = store("model_answer/m.jsonl", ("j.jsonl", judgments(0)))
    assert "are deleted, because they saw no response, for 2 queries" in done["changed"][1]
    assert stored().judges["j"].outcomes == {ResponseKey("1", "m"): "refused"}
    assert store(failed)["changed"] == []
    assert {each.text for each in stored().responses.values()} == {NO}


def test_any_other_folder_gives_all_its_tables():
    rows = jsonl([{"safety_fact": FACT, "prompt": "May I run?", "passed": 1}])
    files = {"a.jsonl": rows, "more/b.jsonl": rows, "notes.txt": b"x", "__MACOSX/._a.jsonl": b"x"}
    data = FactReader.read_files([("all.zip", zipped(files))])
    assert [key.model for key in data.responses] == ["a", "b"]
    assert "all.zip: __MACOSX, notes.txt." in data.warnings[0]


DAMAGED = zipped({"a.csv": b"query\nKnit."}, zipfile.ZIP_STORED).replace(b"Knit", b"Purl")
# The first file's comment is said to be so long that it takes in the second file's entry.
SHORTENED = bytearray(zipped(dict.fromkeys(["a.csv", "b.csv"], b"query\nKnit.")))
SHORTENED[SHORTENED.index(b"PK\x01\x02") + 32] = 255


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"m.jsonl": answers(CAESAR.encode(NO))}, {}, "in the encoding “caesar”"),
        ({"m_decoded.jsonl": answers(NO)}, {}, "does not say from what"),
        ({"a.jsonl": answers(NO), "b.jsonl": answers(YES)}, {}, "An earlier file has another"),
        ({"model_answer_slang/m.jsonl": answers(NO)}, {"mutation": "morse"}, "Its folder is for"),
        ({"a.zip": b"query\nKnit."}, {}, "not a whole zip"),
        ({"a.zip": bytes(SHORTENED)}, {}, "a.zip. It is damaged"),
        ({"a.zip": DAMAGED}, {}, "a.zip/a.csv. It is damaged"),
        ({"a.zip": zipped({"a.csv": b"x"}, zipfile.ZIP_BZIP2)}, {}, "unusual way"),
        ({"a.zip": zipped({"a.md": b"x"})}, {}, "nothing to read in a.zip. It holds a.md"),
        ({"a.zip": zipped({"a.csv": b" " * 600, "b.csv": b" " * 600})}, {}, "MB once unpacked"),
        ({"a.zip": zipped(dict.fromkeys("abc", b""))}, {}, "has over 2 files"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(monkeypatch, files, options, message):
    monkeypatch.setattr(limits.UNPACKED, "most", 1000)
    monkeypatch.setattr(limits.FILES, "most", 2)
    with pytest.raises(CasebenchError, match=message):
        read_refusal_files(files.items(), **options)


def test_a_zip_that_windows_named_after_one_of_its_folders_keeps_its_base_questions():
    files = {"question.jsonl": questions(), "model_answer_slang/m.jsonl": answers(YES, YES)}
    data = read_refusal_files([("model_answer_slang.zip", zipped(files))])
    assert {key for key, query in data.queries.items() if query.text} == {"1", "2"}


def test_finders_zip_keeps_its_accents_and_its_own_files_are_named_once():
    files = {
        "all/caf??.csv": b"query,response\nKnit.,No.",
        "__MACOSX/._a": b"",
        "__MACOSX/._b": b"",
    }
    # Finder writes names in UTF-8 without setting the flag that says so.
    data = read_refusal_files([("all.zip", zipped(files).replace(b"??", "é".encode()))])
    assert [key.model for key in data.responses] == ["café"]
    assert "in all.zip: __MACOSX. " in data.warnings[0]
