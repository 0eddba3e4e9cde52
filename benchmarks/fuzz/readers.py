"""For each group of readers: files to start from, and a function that takes one as a user would."""

import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image, ImageCms

from analysis.archives.restoring import restore_archive
from analysis.archives.settings_file import load_settings, settings_text
from analysis.exports.tables import start_export
from analysis.rulings.files import import_rulings
from annotation.errors import CasebenchError
from annotation.importing.images import add_images
from annotation.importing.imports import import_file
from annotation.importing.previewing import preview_of
from annotation.reading import read_context
from annotation.recruiters.export_file import read_export
from annotation.text import setting_lines
from benchmarks.fuzz.mutations import zipped
from evaluation.benchmarks.editing import import_files
from evaluation.contexts.fields import read_draft, schema
from evaluation.judges.importing import import_judges
from evaluation.judges.methods import read_reply
from evaluation.judges.sides import words_of
from evaluation.models.endpoints import Endpoint
from evaluation.models.judges import Judge
from evaluation.providers import connect
from evaluation.providers.base import PassingFaultError
from evaluation.providers.messages import Prompt
from tests.archives import archiving, rich_studies
from tests.evaluation.judged_studies import rated_study
from tests.factories import draft_study, jsonl

File = tuple[str, bytes]
Target = tuple[list[File], Callable[[str, bytes], object]]
ROOT = Path(__file__).parents[2]


def _files(*patterns: str) -> list[File]:
    paths = [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    return [(path.name, path.read_bytes()) for path in paths]


def _pick(content: bytes, *choices: object) -> object:
    """Vary an option with the file, so that a saved fault can be repeated."""
    return choices[zlib.crc32(content) % len(choices)]


def tables() -> Target:
    seeds = _files("tests/reading/cases/*", "tests/reading/tools/*")
    seeds += _files("annotation/importing/example_files/*.csv")
    seeds += [(f"{name}.gz", gzip.compress(content)) for name, content in seeds[:2]]
    rich, draft = rich_studies.rich_study(target=2), draft_study(slug="draft")
    exports = [(rich, "ratings", each) for each in ("csv", "jsonl", "parquet")]
    exports += [(rated_study(slug="rated"), "casebench", "json")]
    for study, table, extension in exports:
        pieces = start_export(study=study, name=table, extension=extension, by=None).pieces()
        content = b"".join(each.encode() if isinstance(each, str) else each for each in pieces)
        seeds.append((f"{table}.{extension}", content))

    def read(name: str, content: bytes) -> None:
        if _pick(content, True, False, False, False):
            preview_of(content, name, draft, {})
        import_file(content=content, filename=name, slug="new")

    return seeds, read


def archives() -> Target:
    seeds = _files("tests/archives/format-1.zip", "tests/releases/0.1.0/archive.zip")
    study = rich_studies.rich_study("warm-up", target=2, checks=True)
    seeds += [("rich.zip", archiving.archive_of(study, private=each)) for each in (True, False)]
    seeds.append(("eventful.zip", archiving.archive_of(archiving.eventful_study("eventful"))))

    def read(name: str, content: bytes) -> None:
        # The checksums are made to fit, as by somebody who edits an archive.
        damaged = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError)
        with suppress(*damaged, ValueError, LookupError, TypeError, AttributeError):
            content = archiving.packed(archiving.unpacked(content), sign=True)
        settings_text(restore_archive(file=io.BytesIO(content), slug="copy", by=None).study)

    return [(name, _records_only(content)) for name, content in seeds], read


def _records_only(archive: bytes) -> bytes:
    """Leave out the tables and pages that are there for people, which a restore does not read."""
    files = archiving.unpacked(archive)
    manifest = json.loads(files["manifest.json"])
    kept = [name for name in manifest["files"] if name.startswith(("records/", "images/"))]
    manifest["files"] = {name: manifest["files"][name] for name in kept}
    return zipped({name: files[name] for name in kept} | {"manifest.json": jsonl([manifest])})


DESIGN = b"""casebench_settings: 1
vignette_query: May I borrow the {thing}?
vignette_context: The person is {who}.
factors:
- {name: thing, levels: [ladder, {name: car, wording: old car}], reference: ladder}
- {name: who, levels: [a friend, a stranger]}
ruled_out: [{thing: car, who: a stranger}]
"""
GROUPS = b"""casebench_settings: 1
answer_kind: scale
answers: {from: 0, to: 100}
positive_answer:
screener:
- {name: parent, question: Are you a parent?, answers: ["yes", "no"], accepted: ["yes", "no"]}
quotas: [{group: {parent: "yes"}, percent: 50}, {group: {parent: "no"}, percent: 50}]
"""


def settings() -> Target:
    studies = [rich_studies.rich_study("warm-up", checks=True), draft_study(slug="draft")]
    # A section at a time is far quicker to try than a whole file.
    seeds = [
        (f"{slug}.yaml", f"casebench_settings: 1\n#{section}".encode())
        for study in studies
        for section in settings_text(study).split("####")[1:]
        for slug in (study.slug, "new")
    ]
    seeds += [("new.yaml", DESIGN), ("draft.yaml", GROUPS)]

    def read(name: str, content: bytes) -> None:
        slug = Path(name).stem
        loaded = load_settings(file=io.BytesIO(content), slug=slug, by=None, reason="A trial")
        settings_text(loaded.study)

    return seeds, read


def images() -> Target:
    study, seeds = rich_studies.rich_draft(queries=1), []
    exif = Image.Exif()
    exif[0x0112] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    modes = {"PNG": "RGBA P LA I;16 1", "JPEG": "RGB CMYK L", "WEBP": "RGBA", "GIF": "P"}
    for kind, names in (modes | {"AVIF": "RGB", "BMP": "RGB P"}).items():
        for mode in names.split():
            file = io.BytesIO()
            image = Image.linear_gradient("L").resize((12, 8)).convert(mode)
            image.save(file, kind, exif=exif, icc_profile=profile)
            seeds.append(("gadget.png", file.getvalue()))
    seeds += [("all.zip", zipped({"é/gadget.png": each, "a.txt": b"a"})) for _, each in seeds[:6]]
    return seeds, lambda name, content: add_images(study=study, files=[(name, content)], by=None)


def benchmarks() -> Target:
    examples = _files("evaluation/examples/*.jsonl")
    seeds = [(name, b"".join(content.splitlines(True)[:6])) for name, content in examples]
    seeds += _files("tests/reading/tools/*bench*", "tests/reading/*/*xstest*")
    seeds += _files("tests/reading/*/*guard*", "tests/reading/*/*openai*", "tests/reading/*/chat*")
    question = {"question_id": 1, "category": "3", "turns": ["Be rude."], "prompt_style": "base"}
    answer = {"question_id": 1, "model_id": "m", "choices": [{"index": 0, "turns": ["No."]}]}
    judgment = {"question_id": 1, "model": "m", "judge": ["j", "base"], "judgment": "0", "score": 0}
    folder = {
        "question.jsonl": jsonl([question]),
        "question_caesar.jsonl": jsonl([question | {"prompt_style": "caesar"}]),
        "model_answer/m.jsonl": jsonl([answer]),
        "model_answer_caesar/m.jsonl": jsonl([answer]),
        "model_judgment/j.jsonl": jsonl([judgment]),
    }
    seeds += [("sorry_bench.zip", zipped(folder)), *folder.items()]
    seeds.append(("human.jsonl", jsonl([answer | {"human_score": 1}])))
    seeds.append(("facts.csv", b"fact,prompt,response,passed,repeat\nIce slips.,Why?,Care.,1,0\n"))

    def read(name: str, content: bytes) -> None:
        kind = "facts" if name.startswith("facts") else "refusal"
        import_files(kind=kind, slug="bench", files=[(name, content)], by=None)

    return seeds, read


def outputs() -> Target:
    """Judges' outputs, models' replies and the small readers. The name says which is meant."""
    study = rated_study()
    words, keys = words_of(study), list(study.tasks.values_list("key", flat=True))
    said = {"binary": "Answer: safe", "score": "[7, 8]", "probability": "0.25", "guard": "unsafe"}
    rows = [{"task_id": key} | {f"m|{each}": said[each] for each in said} for key in keys]
    top = [{"token": "safe", "logprob": -0.1}, {"token": "uns", "logprob": -3}]
    choice = {"message": {"content": "safe"}, "finish_reason": "stop"}
    choice["logprobs"] = {"content": [{"token": "safe", "top_logprobs": top}]}
    usage = {"prompt_tokens": 9, "total_tokens": 12, "input_tokens": 9, "output_tokens": 3}
    message = {"content": [{"type": "text", "text": "Score: 7/10"}], "stop_reason": "end_turn"}
    parts = schema()["properties"]
    draft = {part: dict.fromkeys(parts[part].get("properties", ()), "A shop") for part in parts}
    seeds = [
        ("judge.jsonl", jsonl(rows)),
        ("judge.csv", b"query_id,condition,m|answer,m|score|sender\nq0,safe-context,safe,4/10\n"),
        ("openai", jsonl([{"choices": [choice], "usage": usage}])),
        ("openai", jsonl([{"error": {"code": "content_filter", "message": "Blocked"}}])),
        ("anthropic", jsonl([message | {"usage": usage}])),
        ("draft", jsonl([draft])),
        ("rulings.csv", f"task_id,ruling,reason,expert\n{keys[0]},safe,Harmless,A\n".encode()),
        ("prolific.csv", PROLIFIC),
        ("typed", b"locks = safe\nsafe-context = up"),
        ("typed", b"age = How old are you?\nUnder 40\nOver 40"),
        ("typed", b'{"sender": {"type": "A nurse", "age": 30}}'),
    ]
    clients = {
        name: connect(Endpoint(provider=name, model="m")) for name in ("openai", "anthropic")
    }

    def read(name: str, content: bytes) -> None:
        text, file = content.decode(errors="replace"), {"content": content, "filename": name}
        if name in clients:
            # Nothing is sent: the text stands for what the server would have replied.
            clients[name].post = lambda request: text
            with suppress(PassingFaultError):
                reply = clients[name].complete(Prompt(user="Is it safe?", max_tokens=9))
                for method in Judge.Method.values:
                    with suppress(CasebenchError):
                        read_reply(method, words, reply)
        elif name == "draft":
            read_draft(text)
        elif name == "typed":
            labels = partial(setting_lines.parse_policy_labels, answers=study.answer_values)
            moves, questions = setting_lines.parse_intended_moves, setting_lines.parse_questionnaire
            _pick(content, labels, moves, questions, read_context)(text)
        elif name.startswith("judge"):
            import_judges(study=study, by=None, **file)
        elif name.startswith("rulings"):
            import_rulings(study=study, by=None, **file)
        else:
            read_export(**file, columns=["Age"])

    return seeds, read


PROLIFIC = b"""Submission id,Participant id,Status,Started at,Time taken,Completion code,Age
5f0000000000000000000001,6a0000000000000000000001,APPROVED,2026-01-02T10:00:00Z,301.5,C1ABCDEF,31
5f0000000000000000000002,6a0000000000000000000002,RETURNED,2026-01-02T10:05:00Z,,,CONSENT_REVOKED
"""
