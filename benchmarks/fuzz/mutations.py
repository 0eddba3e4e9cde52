"""Damage a file inside its structure, since a changed byte seldom gets past a zip or a parser."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from random import Random
from typing import Any

import yaml

Scramble = Callable[[bytes], bytes]

TEXTS = [
    *("", " ", "\0", "\n", "\ud800", "\x1b[2J", "²", "٣", "İß", "🙂", "\u202e", "{", "{x}", "{0}"),
    *("nan", "inf", "-inf", "1e999", "1e-999", "-0", "-1", "0", "1", "0.5", "1,5", "50%", "1_0"),
    *("9" * 20, "9" * 400, "9" * 5000, "x" * 300, "x" * 3000, "NA", "null", "true", "[]", "{}"),
    *("[" * 2000, "[" * 500 + "]" * 500, '{"a": NaN}', "[1e999]", '["\\ud800"]', '["\\u0000"]'),
    *(
        "0001-01-01T00:00:00+14:00",
        "9999-12-31T23:59:59-14:00",
        "2026-02-30",
        "a = b",
        "a|b",
        "../a",
    ),
]
VALUES = [None, True, False, 0, -1, 1, 2, 0.5, 2**15, 2**31, 2**63, 10**400, 1e308, 1e-320]
VALUES += [float("nan"), float("inf"), [], {}, [[]], [None], [{}], {"": None}, ["a", "a"], [1]]
WORD = re.compile(rb"[\w.:-]+")


def mutate(content: bytes, chance: Random, scramble: Scramble) -> bytes:
    """`scramble` is the fuzzer's own mutation of bytes."""
    if chance.random() < 0.85:
        for change in (_in_zip, _in_gzip, _in_png, _in_json, _in_yaml, _in_cells):
            with suppress(*_NOT_THIS_FORMAT):
                return change(content, chance, scramble)
    return scramble(content)


_NOT_THIS_FORMAT = (
    *(ValueError, LookupError, OSError, EOFError, RuntimeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, yaml.YAMLError, csv.Error),
)


def _in_zip(content: bytes, chance: Random, scramble: Scramble) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    name = chance.choice([name for name in files if files[name]])
    if chance.random() < 0.03:
        files[scramble(name.encode()).decode(errors="replace") or "a"] = files.pop(name)
    else:
        files[name] = mutate(files[name], chance, scramble)
    return zipped(files)


def zipped(files: dict[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def _in_gzip(content: bytes, chance: Random, scramble: Scramble) -> bytes:
    return gzip.compress(mutate(zlib.decompress(content, 31), chance, scramble))


def _in_png(content: bytes, chance: Random, scramble: Scramble) -> bytes:
    """Change one chunk, and give it the right checksum."""
    at = chance.choice(list(re.finditer(rb"IHDR|IDAT|PLTE|tRNS|iCCP|eXIf", content))).start()
    end = at + 4 + int.from_bytes(content[at - 4 : at])
    chunk = content[at : at + 4] + scramble(content[at + 4 : end])
    framed = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return content[: at - 4] + framed + content[end + 4 :]


def _in_json(content: bytes, chance: Random, scramble: Scramble) -> bytes:
    with suppress(json.JSONDecodeError):
        return json.dumps(_changed(json.loads(content), chance, scramble)).encode()
    rows = [json.loads(line) for line in content.splitlines()]
    at = chance.randrange(len(rows))
    rows[at : at + 1] = [_changed(rows[at], chance, scramble)] * chance.choice([0, 2, *[1] * 18])
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _in_yaml(content: bytes, chance: Random, scramble: Scramble) -> bytes:
    content.index(b"casebench_settings")
    changed = _changed(yaml.load(content, yaml.CSafeLoader), chance, scramble)
    return yaml.dump(changed, Dumper=yaml.CSafeDumper, sort_keys=False).encode()


def _in_cells(content: bytes, chance: Random, scramble: Scramble) -> bytes:
    """Change a cell or a column of CSV, or else one word, which also suits a workbook's XML."""
    text = content.decode()
    if text.startswith("<") or chance.random() < 0.3:
        word, other = chance.choices(list(WORD.finditer(content)), k=2)
        new = chance.choice([other[0], chance.choice(TEXTS).encode(errors="replace")])
        return content[: word.start()] + new + content[word.end() :]
    rows = list(csv.reader(io.StringIO(text, newline="")))
    column = chance.randrange(len(rows[0]))
    cells = [cell for row in rows for cell in row]
    new = chance.choice([chance.choice(cells), _text(chance.choice(cells), chance, scramble)])
    for row in rows[1:] if chance.random() < 0.2 else [chance.choice(rows)]:
        row[column : column + 1] = [new]
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return file.getvalue().encode(errors="replace")


def _text(text: str, chance: Random, scramble: Scramble) -> str:
    if chance.random() < 0.5:
        return chance.choice(TEXTS)
    return mutate(text.encode(errors="replace"), chance, scramble).decode(errors="replace")


def _changed(value: Any, chance: Random, scramble: Scramble) -> Any:
    """Return the value with one part of it, at any depth, replaced, repeated or removed."""
    if value and isinstance(value, dict | list) and chance.random() < 0.93:
        keys = list(value) if isinstance(value, dict) else range(len(value))
        key, other, value, roll = *chance.choices(keys, k=2), value.copy(), chance.random()
        if roll < 0.08:
            del value[key]
        elif roll < 0.14:
            value[key] = value[other]
        elif roll < 0.18 and isinstance(value, list):
            value.append(value[key])
        elif roll < 0.18:
            value[_text(key, chance, scramble)] = value.pop(key)
        else:
            value[key] = _changed(value[key], chance, scramble)
        return value
    if chance.random() < (0.7 if isinstance(value, str) else 0.2):
        return _text(str(value), chance, scramble)
    return chance.choice([*VALUES, [value], {"a": value}])
