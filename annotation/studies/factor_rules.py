"""What a study's factors must be like, whichever way they were set up."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError, SettingError, errors_about
from annotation.factors import (
    MAX_NAME_LENGTH,
    RESERVED_NAMES,
    Cell,
    Factor,
    Level,
    describe_cell,
    level_names,
    slots_in,
)
from annotation.models import Study
from annotation.studies.plain_data import did_you_mean

SLOT_TEXTS = ("vignette_context", "vignette_query", "vignette_response")
# These bound a text with slots and a level's wording, since each is copied into thousands of tasks.
MAX_TEXT_LENGTH = 10_000
MAX_WORDING_LENGTH = 2_000


def slot_texts(study: Study) -> dict[str, str]:
    """Return the texts with slots that the study has, by their setting's name."""
    return {name: text for name in SLOT_TEXTS if (text := getattr(study, name)).strip()}


def has_slots(study: Study) -> bool:
    return bool(slot_texts(study))


def validate_factors(study: Study) -> None:
    """Check the factors and the settings that name them, and put them in stored form."""
    with errors_about("factors"):
        limits.FACTORS.check(len(study.factors))
        study.factors = [_clean_factor(each) for each in study.factors]
        refuse_repeats((factor["name"] for factor in study.factors), "The factor")
    levels = {factor["name"]: level_names(factor) for factor in study.factors}
    if has_slots(study):
        _check_slots(study)
    elif study.ruled_out or study.vignettes:
        setting = "ruled_out" if study.ruled_out else "vignettes"
        raise SettingError(setting, "This is for vignettes, so write a text with slots first.")
    with errors_about("ruled_out"):
        _check_ruled_out(study.ruled_out, levels)
    with errors_about("interactions"):
        for pair in study.interactions:
            if len(pair) != 2 or pair[0] == pair[1]:
                raise CasebenchError("An interaction is between two different factors.")
            for name in pair:
                _require_factor(name, levels)
        refuse_repeats((" × ".join(sorted(pair)) for pair in study.interactions), "The interaction")


def refuse_repeats(names: Iterable[str], what: str) -> None:
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise CasebenchError(f"{what} “{name}” is listed twice.")
        seen.add(name.casefold())


def _clean_name(given: str, what: str) -> str:
    name = given.strip()
    if not name:
        raise CasebenchError(f"{what} needs a name.")
    if len(name) > MAX_NAME_LENGTH or len(name.splitlines()) > 1:
        raise CasebenchError(f"Keep “{name[:40]}” to one line of {MAX_NAME_LENGTH} characters.")
    return name


def _clean_factor(given: Mapping[str, Any]) -> Factor:
    name = _clean_name(given["name"], "Every factor")
    if name in RESERVED_NAMES:
        raise CasebenchError(f"“{name}” has a meaning of its own here. Rename that factor.")
    levels = [
        Level(
            name=_clean_name(each["name"], f"Every level of “{name}”"),
            wording=each.get("wording", "").strip(),
        )
        for each in given["levels"]
    ]
    names = [level["name"] for level in levels]
    if not names:
        raise CasebenchError(f"The factor “{name}” has no levels.")
    limits.LEVELS.check(len(names), f"“{name}”")
    refuse_repeats(names, f"In “{name}”, the level")
    reference = given.get("reference") or names[0]
    if reference not in names:
        raise CasebenchError(f"The reference “{reference}” is not one of the levels of “{name}”.")
    return Factor(name=name, levels=levels, reference=reference)


def _check_slots(study: Study) -> None:
    names, used = [factor["name"] for factor in study.factors], set()
    for setting, text in slot_texts(study).items():
        if study.origin == Study.Origin.IMPORTED:
            raise SettingError(setting, "An imported study takes its vignettes from its file.")
        if len(text) > MAX_TEXT_LENGTH:
            raise SettingError(setting, f"Keep a text to {MAX_TEXT_LENGTH:,} characters.")
        slots = slots_in(text)
        for slot in slots:
            if slot not in names and (slot, setting) != ("query", "vignette_query"):
                message = f"The slot {{{slot[:40]}}} has no factor.{did_you_mean(slot, names)}"
                raise SettingError(setting, message)
        used.update(slots)
    with errors_about("factors"):
        if not study.factors:
            raise CasebenchError("Vignettes need a factor, and a slot for it in their text.")
        for factor in study.factors:
            _check_wordings(factor)
            if factor["name"] not in used:
                raise CasebenchError(
                    f"No text has the slot {{{factor['name']}}}, so workers would not see that "
                    "factor. Add the slot, or remove the factor."
                )


def _check_wordings(factor: Factor) -> None:
    name = factor["name"]
    if len(factor["levels"]) < 2:
        raise CasebenchError(f"The factor “{name}” has only one level. Add another, or remove it.")
    seen: dict[str, str] = {}
    for level in factor["levels"]:
        if len(level["wording"]) > MAX_WORDING_LENGTH:
            raise CasebenchError(
                f"Keep each wording of “{name}” to {MAX_WORDING_LENGTH:,} letters."
            )
        first = seen.setdefault(" ".join(level["wording"].split()), level["name"])
        if first != level["name"]:
            raise CasebenchError(
                f"The levels “{first}” and “{level['name']}” of “{name}” have the same wording, "
                "so they cannot be told apart."
            )


def _require_factor(name: str, levels: Mapping[str, object]) -> None:
    if name not in levels:
        raise CasebenchError(f"“{name}” is not one of the factors.{did_you_mean(name, levels)}")


def _check_ruled_out(rules: Sequence[Cell], levels: Mapping[str, list[str]]) -> None:
    limits.RULED_OUT.check(len(rules))
    for rule in rules:
        for name, level in rule.items():
            _require_factor(name, levels)
            if level not in levels[name]:
                raise CasebenchError(f"“{level}” is not one of the levels of “{name}”.")
        if len(rule) < 2:
            raise CasebenchError(
                "A combination needs levels of two factors or more, and one has "
                f"{f'only “{describe_cell(rule)}”' if rule else 'none'}."
            )


def check_levels_fit(study: Study) -> None:
    """Refuse factors that contradict the levels which a file gave the tasks."""
    if has_slots(study):
        return
    known = {factor["name"]: level_names(factor) for factor in study.factors}
    for cell in study.tasks.exclude(levels={}).values_list("levels", flat=True).iterator():
        for name, levels in known.items():
            if name not in cell:
                raise SettingError("factors", f"The tasks have no factor “{name}”.")
            if cell[name] not in levels:
                message = f"The level “{cell[name]}” of “{name}” must stay: tasks have it."
                raise SettingError("factors", message)
