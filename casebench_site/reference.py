"""The manual's reference, written from the code so that it cannot fall behind."""

from collections.abc import Callable, Iterator
from typing import Any

from django.core.management import get_commands, load_command_class
from rest_framework import serializers

from analysis.archives.columns import COLUMNS, PREFIXES, meaning_of
from analysis.archives.markdown import markdown_table
from analysis.archives.settings_file import SECTIONS, SettingsFileSerializer
from analysis.exports.tables import TABLES
from annotation.models import Study
from annotation.reading.columns.roles import NAMES, ROLE_LABELS
from casebench_site.cli import COMMANDS


def overview() -> Iterator[str]:
    """Yield the blocks of docs/reference.md."""
    yield "# Reference"
    yield (
        "`casebench reference` writes this page from the code. `casebench reference columns` "
        "explains each column of the exports, and `casebench reference settings` each setting."
    )
    yield "## Commands"
    yield "Each takes `--help`, which lists its actions and options."
    apps = get_commands()
    names = [name for group in COMMANDS.values() for name in group]
    commands = [[f"`{name}`", load_command_class(apps[name], name).help] for name in names]
    yield markdown_table(["Command", "Does"], commands)
    yield "## Columns that an import reads"
    yield "Names match in any case, with or without spaces, hyphens and underscores."
    roles = [
        [f"`{role}`", label, _code(*NAMES.get(role, ()))] for role, label in ROLE_LABELS.items()
    ]
    yield markdown_table(["Role", "Holds", "Known by the names"], roles)
    yield "## Tables that an export writes"
    tables = [
        [f"`{name}`", table.about + ("" if table.is_public else " It is private.")]
        for name, table in TABLES.items()
    ]
    yield markdown_table(["Table", "Holds"], tables)


def columns() -> Iterator[str]:
    yield "# Columns of the exports"
    explained = set()
    for name, table in TABLES.items():
        own = [key.partition(".")[2] for key in COLUMNS if key.startswith(f"{name}.")]
        listed = dict.fromkeys([*table.fixed_columns.split(), *own])
        explained |= {column for column in listed if column not in own}
        yield f"## {name}"
        yield table.about
        rows = [[f"`{column}`", meaning_of(name, column)] for column in listed]
        yield markdown_table(["Column", "Meaning"], rows)
    yield "## Columns that only some studies have"
    others = {key: text for key, text in COLUMNS.items() if "." not in key and key not in explained}
    others |= {f"{prefix}_NAME": text for prefix, text in PREFIXES.items()}
    yield markdown_table(
        ["Column", "Meaning"], [[f"`{key}`", text] for key, text in others.items()]
    )


def settings() -> Iterator[str]:
    yield "# Settings"
    yield "These are their names in a settings file and in the API."
    fields = SettingsFileSerializer().fields
    for title, names in SECTIONS.items():
        yield f"## {title}"
        rows = [row for name in names for row in _setting_rows(name, fields[name])]
        yield markdown_table(["Setting", "Meaning"], rows)


def _setting_rows(name: str, field: Any) -> Iterator[list[str]]:
    """Describe a setting and, if it is a list of objects, each of their keys."""
    meaning = f"{field.label}. {field.help_text or ''}".strip()
    if choices := getattr(field, "choices", None):
        meaning += f" One of {_code(*choices)}."
    default = getattr(Study(), name, None)
    if isinstance(default, int | float) or (choices and default):
        meaning += f" By default `{str(default).lower()}`."
    yield [f"`{name}`", meaning]
    item = getattr(field, "child", None)
    if isinstance(item, serializers.Serializer):
        for key, part in item.fields.items():
            yield from _setting_rows(f"{name}[].{key}", part)


def _code(*names: object) -> str:
    return ", ".join(f"`{name}`" for name in names)


TOPICS: dict[str, Callable[[], Iterator[str]]] = {
    "overview": overview,
    "columns": columns,
    "settings": settings,
}


def reference(topic: str) -> str:
    """Return one topic as Markdown."""
    return "\n\n".join(TOPICS[topic]())
