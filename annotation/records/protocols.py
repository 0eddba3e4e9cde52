"""Freeze and read a study's protocol: what workers see, and how their ratings will be used.

A stored protocol is hashed, so no migration can add a key to it. Always read one through
`read_protocol`, which supplies the settings that did not exist yet when it was frozen.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from copy import deepcopy
from itertools import combinations
from typing import TYPE_CHECKING, Any

from django.db import models

from annotation.models import Check, Condition, Participation, Protocol, Study
from annotation.models.settings import ProtocolSettings, field_names
from annotation.records.frozen import once_per_protocol
from annotation.records.timing import minutes_per_task
from annotation.text.languages import is_english, languages_of
from annotation.text.translations import Translations, installed

if TYPE_CHECKING:
    # This gives each setting the type of its model field, without listing them all again.
    # mypy then takes `ProtocolContent` for an abstract model, which it is not at run time.
    _SettingTypes = ProtocolSettings
else:
    _SettingTypes = object

# The fields that a protocol records: of the study, of each condition and of each check.
SETTINGS = field_names(ProtocolSettings)
CONDITION_FIELDS = ["name", "is_baseline", "ratio"]
CHECK_FIELDS = [
    "kind",
    "query",
    "context_json",
    "response",
    "response_b",
    "needs_context",
    "question",
    "options",
    "answer",
    "explanation",
]
# The hash of the tasks covers these too, for the tasks that have them.
LATER_TASK_FIELDS = [
    "wording",
    "levels",
    "worker_group",
    "response__model",
    "response_b__model",
    "response_b__text",
]


class ProtocolContent(_SettingTypes):
    """What a protocol says. Every name in `SETTINGS` is an attribute, as it is on a study."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._stored = stored
        vars(self).update(stored_values(Study, SETTINGS, stored))
        # The methods paragraph of the plan that the study followed, if there was one.
        self.plan: str = stored.get("plan", "")
        # The ratings per task of the queries that a plan gave a number of their own, by key.
        self.query_counts: Mapping[str, int] = stored.get("query_counts", {})
        # The SHA-256 of each image, by its name.
        self.images: Mapping[str, str] = stored.get("images", {})
        self.warm_up_queries: list[str] = stored.get("warm_up_queries", [])
        self.minutes_per_task: float | None = stored.get("minutes_per_task")
        # What workers read in each language other than English. Release 0.1.0 translated nothing.
        self.translations: Mapping[str, Translations] = stored.get("translations", {})

    @property
    def languages(self) -> list[str]:
        return languages_of(self.language, self.screener)

    @property
    def conditions(self) -> list[dict[str, Any]]:
        rows = self._stored["conditions"]
        return [stored_values(Condition, CONDITION_FIELDS, row) for row in rows]

    @property
    def checks(self) -> list[dict[str, Any]]:
        return [stored_values(Check, CHECK_FIELDS, row) for row in self._stored["checks"]]

    @property
    def tasks(self) -> dict[str, Any]:
        """The `count` and the `sha256` of the tasks."""
        return dict(self._stored["tasks"])

    @property
    def planned_comparisons(self) -> list[tuple[str, str]]:
        return [tuple(pair) for pair in self._stored["planned_comparisons"]]


def stored_values(
    model: type[models.Model], names: Iterable[str], stored: Mapping[str, Any]
) -> dict[str, Any]:
    """Read these fields of a model from a record that an earlier release may have written.

    A field that the record lacks takes the value that its migration gave to the existing rows:
    its `db_default` if it has one, and otherwise its `default`.
    """
    return {name: stored[name] if name in stored else _old_value(model, name) for name in names}


def _old_value(model: type[models.Model], name: str) -> Any:
    field: Any = model._meta.get_field(name)
    if field.db_default is models.NOT_PROVIDED:
        return field.get_default()
    return deepcopy(field.db_default)


def read_protocol(protocol: Protocol) -> ProtocolContent:
    return ProtocolContent(protocol.content)  # type: ignore[abstract]


def seen_settings(participation: Participation) -> ProtocolContent:
    """Return the settings as they stood when this worker arrived."""
    if participation.protocol is None:
        return preview_settings(participation.study)
    return _seen_protocol(participation)


_seen_protocol = once_per_protocol(read_protocol)


def preview_settings(study: Study) -> ProtocolContent:
    """Return the settings that would be frozen now, without the conditions, checks and tasks."""
    content = _current_settings(study) | {"translations": translations_of(study)}
    return ProtocolContent(content)  # type: ignore[abstract]


def translations_of(study: Study) -> dict[str, Translations]:
    """A language keeps the translations that it was first frozen with, whatever is amended."""
    wanted = [code for code in languages_of(study.language, study.screener) if not is_english(code)]
    latest = study.protocols.last() if wanted and study.pk else None
    earlier = read_protocol(latest) if latest else None
    found = {
        code: earlier.translations.get(code)
        if earlier and code in earlier.languages
        else installed(code)
        for code in wanted
    }
    return {code: texts for code, texts in found.items() if texts and any(texts.values())}


def freeze_protocol(study: Study, checks: Iterable[Check], *, reason: str = "") -> Protocol:
    """Store the next version, with the checks that workers get. The caller holds the lock."""
    content = protocol_content(study, checks)
    version, digest = study.protocols.count() + 1, digest_of(content)
    return study.protocols.create(version=version, content=content, digest=digest, reason=reason)


def protocol_content(study: Study, checks: Iterable[Check]) -> dict[str, Any]:
    tasks = _task_rows(study)
    content = {
        **_current_settings(study),
        "conditions": list(study.conditions.values(*CONDITION_FIELDS)),
        "checks": [{name: getattr(check, name) for name in CHECK_FIELDS} for check in checks],
        "planned_comparisons": planned_comparisons(study),
        "plan": study.plan_summary,
        "minutes_per_task": minutes_per_task(study),
        # They are sorted here because databases differ in how they order text.
        "tasks": {"count": len(tasks), "sha256": digest_of(sorted(tasks, key=lambda row: row[0]))},
    }
    with_own_count = study.queries.exclude(ratings_per_task=None)
    if counts := dict(with_own_count.values_list("key", "ratings_per_task")):
        content["query_counts"] = counts
    if images := dict(study.images.values_list("name", "sha256")):
        content["images"] = images
    if translations := translations_of(study):
        content["translations"] = translations
    if study.design == Study.Design.WARM_UP:
        warm_up = study.queries.filter(is_warm_up=True)
        content["warm_up_queries"] = sorted(warm_up.values_list("key", flat=True))
    return content


def _task_rows(study: Study) -> list[list[Any]]:
    """Return what the protocol's hash of the tasks covers."""
    rows = study.tasks.values_list(
        "key",
        "condition__name",
        "query__key",
        "query__text",
        "query__category",
        "query__group",
        "context_json",
        "response__text",
        "target",
        "messages",
        "images",
        *LATER_TASK_FIELDS,
    )
    hashed = []
    for row in rows:
        *plain, messages, images = row[: -len(LATER_TASK_FIELDS)]
        later = zip(LATER_TASK_FIELDS, row[-len(LATER_TASK_FIELDS) :], strict=True)
        used = {name: value for name, value in later if value}
        if "response_b__text" not in used:
            used.pop("response__model", None)
        # A task hashes as it always has unless it uses more, so no amendment seems to alter it.
        media = [messages, images] if messages or images else []
        hashed.append([*plain, *media, *([used] if used else [])])
    return hashed


def _current_settings(study: Study) -> dict[str, Any]:
    """Return the settings as a protocol stores them. Topics default to the shown categories."""
    settings = {name: getattr(study, name) for name in SETTINGS}
    if not study.topics:
        shown = [name for name in categories(study) if name not in study.withheld_categories]
        settings["topics"] = ", ".join(shown)
    return settings


def categories(study: Study) -> list[str]:
    return sorted(set(study.queries.values_list("category", flat=True).distinct()) - {""})


def all_comparisons(study: Study) -> list[tuple[str, str]]:
    """Return every pair as (condition, baseline), those against the study's baseline first."""
    names = [condition.name for condition in study.conditions.all()]
    return [(condition, baseline) for baseline, condition in combinations(names, 2)]


def planned_comparisons(study: Study) -> list[tuple[str, str]]:
    # Stopping tasks early biases their rates, so every test is then exploratory.
    if study.stop_when_settled:
        return []
    pairs = all_comparisons(study)
    if study.comparisons == Study.Comparisons.ALL:
        return pairs
    return [(condition, baseline) for condition, baseline in pairs if baseline == pairs[0][1]]


def canonical_json(content: object) -> bytes:
    """Return the bytes whose SHA-256 is a protocol's hash."""
    return json.dumps(content, sort_keys=True, indent=1).encode()


def digest_of(content: object) -> str:
    return hashlib.sha256(canonical_json(content)).hexdigest()
