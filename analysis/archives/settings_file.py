"""A study's settings and checks as one readable file, for version control."""

import json
import textwrap
from dataclasses import dataclass
from typing import IO, Any

from django.db import models, transaction
from django.http import HttpResponse
from rest_framework import serializers

from analysis.archives.plain_yaml import dump_yaml, load_yaml
from annotation import limits
from annotation.answers import Answer
from annotation.collection.assignment import batch_size, largest_batch
from annotation.database.locking import locked
from annotation.errors import CasebenchError
from annotation.files import download_headers
from annotation.models import Check, Study, User
from annotation.models import settings as groups
from annotation.quality.checks import (
    delete_check,
    save_check,
    usable_checks,
    validate_check,
)
from annotation.questions import OtherQuestion
from annotation.reading.basics.messages import FileReport
from annotation.reading.tables.decoding import decode
from annotation.records.protocols import CHECK_FIELDS
from annotation.sliders import short_answers, short_values
from annotation.studies.editing import change_settings, create_study
from annotation.studies.factor_rules import SLOT_TEXTS
from annotation.studies.plain_data import describe_errors, validated
from annotation.studies.plain_settings import SETTINGS, CheckSerializer, SettingsSerializer
from annotation.studies.warm_up_choice import chosen_queries
from annotation.text.words import printable

FORMAT_KEY = "casebench_settings"
FORMAT = 1
LISTS = (
    *(field.name for field in Study._meta.fields if field.default is list),
    "warm_up_queries",
    "checks",
)

SECTIONS = {
    **groups.SECTIONS,
    "Design": [*groups.SECTIONS["Design"], "warm_up_queries"],
    "Tutorial and checks": ["checks"],
}


class SettingsFileSerializer(SettingsSerializer):
    checks = CheckSerializer(many=True, required=False, help_text="These replace all the study's.")

    class Meta(SettingsSerializer.Meta):
        fields = [*SETTINGS, "baseline", "warm_up_queries", "checks"]


@dataclass(frozen=True)
class LoadedSettings:
    study: Study
    changed: list[str]
    warnings: list[str]

    def __str__(self) -> str:
        if not self.changed:
            return f"“{self.study.slug}” has the file's settings already."
        return f"Changed in “{self.study.slug}”: {', '.join(self.changed)}."

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"study": self.study.slug}


def settings_download(study: Study) -> HttpResponse:
    return HttpResponse(
        settings_text(study),
        content_type="application/yaml; charset=utf-8",
        headers=download_headers(f"{study.slug}-settings.yaml"),
    )


def settings_text(study: Study) -> str:
    """The same settings give the same text, whatever the study's name or the installation."""
    values = _values(study)
    fields = SettingsFileSerializer().fields
    parts = [f"# A setting that is left out keeps its value.\n{FORMAT_KEY}: {FORMAT}\n"]
    for title, names in SECTIONS.items():
        parts.append(f"#### {title}\n")
        for name in names:
            if name == "warm_up_queries" and study.design != Study.Design.WARM_UP:
                continue
            field: Any = fields[name]
            lines = textwrap.wrap(str(field.help_text or ""), 98)
            if 0 < len(getattr(field, "choices", ())) < 10:
                lines.append(f"One of: {', '.join(field.choices)}.")
            comment = "".join(f"# {line}\n" for line in lines)
            parts.append(comment + dump_yaml({name: values[name]}))
    return "\n".join(parts)


def _values(study: Study) -> dict[str, Any]:
    baseline = study.conditions.filter(is_baseline=True).first()
    return {name: getattr(study, name) for name in SETTINGS} | {
        "answers": _written_answers(study.answers),
        "other_questions": [_question_values(each, study) for each in study.other_questions],
        "factors": [_in_order(each, "name", "levels", "reference") for each in study.factors],
        "ruled_out": [dict(sorted(each.items())) for each in study.ruled_out],
        "screener": [
            _in_order(each, "name", "question", "answers", "accepted")
            | {"answers": _written_answers(each["answers"])}
            for each in study.screener
        ],
        "quotas": [
            {"group": dict(sorted(each["group"].items())), "percent": each["percent"]}
            for each in study.quotas
        ],
        "warm_up_queries": chosen_queries(study),
        "baseline": baseline.name if baseline else None,
        "checks": [_check_values(check) for check in usable_checks(study)],
    }


def _in_order(item: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: item[key] for key in keys}


def _written_answers(answers: list[Answer]) -> object:
    items = short_answers(answers)
    return items[0] if len(items) == 1 and "from" in items[0] else items


def _question_values(question: OtherQuestion, study: Study) -> dict[str, Any]:
    # The keys are listed because PostgreSQL does not keep their order.
    values = {
        "name": question["name"],
        "kind": question["kind"],
        "question": question["question"],
        "answers": _written_answers(question["answers"]),
        "positive_answer": question["positive_answer"],
        "required": question["required"],
        "shown_after": short_values(question["shown_after"], study.answer_values),
    }
    return {name: value for name, value in values.items() if value or name == "required"}


def _check_values(check: Check) -> dict[str, Any]:
    values = {name.removesuffix("_json"): getattr(check, name) for name in CHECK_FIELDS}
    context = check.context
    # A context with fields is written as JSON, which keeps its numbers apart from its text.
    is_fields = isinstance(context, dict | list)
    values["context"] = json.dumps(context, indent=2, ensure_ascii=False) if is_fields else context
    return {name: value for name, value in values.items() if value} | {"kind": str(check.kind)}


def load_settings(
    *, file: IO[bytes], slug: str, by: User | None, reason: str = "", sandbox: bool = False
) -> LoadedSettings:
    """Give the study the file's settings, all or none. A study that is new becomes a draft."""
    try:
        given = _read(file)
        with transaction.atomic():
            study = Study.objects.filter(slug=slug).first()
            if study is None:
                origin = Study.Origin.SANDBOX if sandbox else Study.Origin.LIVE
                study = create_study(Study(slug=slug, title=slug[:80] or "?", origin=origin), by=by)
            elif sandbox and study.origin != Study.Origin.SANDBOX:
                raise CasebenchError(f"“{slug}” exists, and cannot become a sandbox.")
            with locked(study.pk) as current:
                return _apply(current, given, by=by, reason=reason)
    except serializers.ValidationError as error:
        message = describe_errors(error)
    except CasebenchError as error:
        message = str(error)
    raise CasebenchError(f"The settings were not loaded. {printable(message)}")


def _read(file: IO[bytes]) -> dict[str, Any]:
    content = file.read(limits.SMALL_FILE.most + 1)
    limits.SMALL_FILE.check(len(content))
    given = load_yaml(decode(content, report=FileReport()))
    if not isinstance(given, dict) or FORMAT_KEY not in given:
        raise CasebenchError(f"A settings file has the line “{FORMAT_KEY}: {FORMAT}”.")
    stated = given.pop(FORMAT_KEY)
    # A file of any earlier format loads too. The settings that it lacks keep their values.
    if stated not in [str(number) for number in range(1, FORMAT + 1)]:
        raise CasebenchError(
            f"The file has format {stated}, and this Casebench reads up to format {FORMAT}. "
            "Upgrade it."
        )
    for name in ("other_questions", "screener"):
        if isinstance(given.get(name), list):
            given[name] = list(map(_read_question, given[name]))
    if isinstance(given.get("factors"), list):
        given["factors"] = list(map(_read_factor, given["factors"]))
    if "answers" in given:
        given["answers"] = _read_answers(given["answers"])
    return {name: _empty(name) if value is None else value for name, value in given.items()}


def _read_question(given: object) -> object:
    if not isinstance(given, dict):
        return given
    question = {name: value for name, value in given.items() if value is not None}
    if "answers" in question:
        question["answers"] = _read_answers(question["answers"])
    for name in ("shown_after", "accepted"):
        if isinstance(question.get(name), str):
            question[name] = [question[name]]
    return question


def _read_factor(given: object) -> object:
    """A file may give a level as bare text, which is then its name and its wording."""
    if not (isinstance(given, dict) and isinstance(given.get("levels"), list)):
        return given
    levels = [
        each | {"wording": each.get("wording") or ""}
        if isinstance(each, dict)
        else {"name": each, "wording": each}
        for each in given["levels"]
    ]
    return given | {"levels": levels}


def _read_answers(given: object) -> object:
    """A file may give an answer as its bare value, and a slider's range without a list."""
    if isinstance(given, list):
        return [{"value": each} if isinstance(each, str) else each for each in given]
    return [given] if isinstance(given, dict) else given


def _empty(name: str) -> object:
    """Return what a setting with nothing after its name stands for."""
    if name in LISTS:
        return []
    fields = {field.name: field for field in Study._meta.fields}
    return "" if isinstance(fields.get(name), models.CharField | models.TextField) else None


def _apply(study: Study, given: dict[str, Any], *, by: User | None, reason: str) -> LoadedSettings:
    before = _values(study)
    changes = validated(SettingsFileSerializer(study, data=given))
    checks = changes.pop("checks", None)
    warnings = []
    for name in _decided_on_opening(study, changes):
        del changes[name]
        kept = ", ".join(before[name]) if name in LISTS else before[name]
        warnings.append(f"{name} stays at {kept}, because the study has opened.")
    makes_tasks = any(changes.get(name) for name in SLOT_TEXTS) and not study.queries.exists()
    if makes_tasks:
        # The baseline and the warm-up queries can be named once the vignettes are there.
        first = {name: changes.pop(name) for name in SETTINGS if name in changes}
        change_settings(study=study, changes=first, by=by, reason=reason)
    if changes.get("warm_up_queries") and not study.queries.exists():
        del changes["warm_up_queries"]
        warnings.append(
            "The study has no tasks, so the warm-up queries were not chosen. "
            "Load the file again after importing them."
        )
    if changes.get("baseline") and not study.conditions.exists():
        warnings.append(
            f"The study has no tasks, so the baseline “{changes.pop('baseline')}” was not set. "
            "Load the file again after importing them."
        )
    change_settings(study=study, changes=changes, by=by, reason=reason)
    if checks is not None and study.origin != Study.Origin.IMPORTED:
        _replace_checks(study, [Check(study=study, **each) for each in checks], by=by)
    changed = [name for name, value in _values(study).items() if value != before[name]]
    return LoadedSettings(study, changed, warnings)


def _decided_on_opening(study: Study, changes: dict[str, Any]) -> list[str]:
    """Name the settings that opening filled in, and that the file would undo.

    They are skipped, so that the draft's file still loads and does not lift the cap on spending.
    """
    if not study.is_frozen:
        return []
    names = [
        name
        for name in ("max_paid", "ratings_per_task", "tasks_per_worker", "warm_up_tasks")
        if getattr(study, name) and name in changes and changes[name] is None
    ]
    if (changes.get("tasks_per_worker") or 0) > batch_size(study) == largest_batch(study):
        names.append("tasks_per_worker")
    if "warm_up_queries" in changes and set(changes["warm_up_queries"]) < set(
        chosen_queries(study)
    ):
        names.append("warm_up_queries")
    return names


def _replace_checks(study: Study, checks: list[Check], *, by: User | None) -> None:
    limits.CHECKS.check(len(checks))
    for index, check in enumerate(checks):
        try:
            validate_check(check)
        except CasebenchError as error:
            raise CasebenchError(f"checks.{index}: {error}") from None
    if list(map(_check_values, checks)) == list(map(_check_values, usable_checks(study))):
        return
    for check in study.checks.all():
        delete_check(check, by=by)
    for check in checks:
        save_check(check, by=by)
