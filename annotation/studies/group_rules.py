"""What a study's screener, link attributes, quotas and groups to compare must be like."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from annotation import limits
from annotation.answers import check_answers, find_answer
from annotation.errors import CasebenchError, SettingError, errors_about
from annotation.factors import describe_cell
from annotation.models import Study
from annotation.models.recruiting import Demographics
from annotation.recruiters.export_file import DEMOGRAPHICS
from annotation.recruiters.ids import ID_NAMES
from annotation.recruiters.platforms import INVITATION_PARAMETER
from annotation.recruiters.submissions import demographic_key
from annotation.sliders import full_answers
from annotation.studies.factor_rules import refuse_repeats
from annotation.studies.plain_data import did_you_mean
from annotation.studies.question_rules import (
    MAX_QUESTION_LENGTH,
    about_question,
    named,
)
from annotation.text.setting_lines import parse_questionnaire
from annotation.worker_groups import Quota, ScreenerQuestion, is_in_group

MAX_QUOTA_ATTRIBUTES = 2
PARAMETER = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")


def validate_groups(study: Study) -> None:
    """Check the settings about groups of workers, and put them in stored form."""
    for setting, limit in (
        ("screener", limits.SCREENER),
        ("link_attributes", limits.ATTRIBUTES),
        ("quotas", limits.QUOTAS),
    ):
        with errors_about(setting):
            limit.check(len(getattr(study, setting)))
    with errors_about("screener"):
        questions = []
        for number, each in enumerate(named(study.screener), start=1):
            with about_question(each, number):
                questions.append(_clean_question(each))
        study.screener = questions
    with errors_about("link_attributes"):
        for name in study.link_attributes:
            _check_parameter(name)
        refuse_repeats(_own_attributes(study), "The attribute")
    asked = {question.key for question in parse_questionnaire(study.questionnaire)}
    for name in asked.intersection(_own_attributes(study)):
        raise SettingError(
            "link_attributes" if name in study.link_attributes else "screener",
            f"The questionnaire asks for “{name}” too. Remove it there, under Texts for workers, "
            "or rename one.",
        )
    with errors_about("quotas"):
        _validate_quotas(study)
    with errors_about("planned_groups"):
        refuse_repeats(study.planned_groups, "The attribute")


def _own_attributes(study: Study) -> list[str]:
    return [*(question["name"] for question in study.screener), *study.link_attributes]


def _clean_question(given: Mapping[str, Any]) -> ScreenerQuestion:
    wording = given.get("question", "").strip()
    if not 0 < len(wording) <= MAX_QUESTION_LENGTH:
        raise CasebenchError(f"Write the question, in {MAX_QUESTION_LENGTH} characters at most.")
    answers = full_answers(given.get("answers", []))
    limits.ANSWERS.check(len(answers))
    check_answers(answers)
    values = [answer["value"] for answer in answers]
    ticked = {find_answer(value, values) for value in given.get("accepted", [])}
    accepted = [value for value in values if value in ticked]
    return ScreenerQuestion(
        name=given["name"], question=wording, answers=answers, accepted=accepted
    )


def _check_parameter(name: str) -> None:
    if not PARAMETER.fullmatch(name):
        raise CasebenchError(
            f"“{name[:60]}” cannot be a parameter of a link. Start with a letter, and use at most "
            "40 letters, digits, hyphens and underscores."
        )
    if name.casefold() in (each.casefold() for each in (*ID_NAMES, INVITATION_PARAMETER)):
        raise CasebenchError(f"“{name}” holds a worker's id, so it cannot be an attribute.")


def admitted_values(study: Study) -> dict[str, list[str] | None]:
    """Return the values that each attribute can have in the study, or None if any can occur."""
    return dict.fromkeys(study.link_attributes) | {
        question["name"]: question["accepted"] or [each["value"] for each in question["answers"]]
        for question in study.screener
    }


def check_group(group: Mapping[str, str], admitted: Mapping[str, Sequence[str] | None]) -> None:
    for name, value in group.items():
        if name not in admitted:
            raise CasebenchError(
                f"“{name}” is neither a question of the screener nor an attribute from the link."
                f"{did_you_mean(name, admitted)}"
            )
        if (values := admitted[name]) is not None and value not in values:
            raise CasebenchError(
                f"“{value}” is not one of the accepted answers to “{name}”: {', '.join(values)}."
            )


def _validate_quotas(study: Study) -> None:
    admitted = admitted_values(study)
    study.quotas = [Quota(group=each["group"], percent=each["percent"]) for each in study.quotas]
    for quota in study.quotas:
        if not (quota["group"] and all(quota["group"].values())):
            raise CasebenchError("Every quota needs a group of workers.")
        check_group(quota["group"], admitted)
        if not 0 < quota["percent"] <= 100:
            raise CasebenchError(
                f"The quota for “{describe_cell(quota['group'])}” must be over 0% and at most 100%."
            )
    groups = [quota["group"] for quota in study.quotas]
    refuse_repeats((describe_cell(dict(sorted(each.items()))) for each in groups), "The quota for")
    names = sorted({name for group in groups for name in group})
    if len(names) > MAX_QUOTA_ATTRIBUTES:
        raise CasebenchError(f"Quotas can use two attributes at most, not {', '.join(names)}.")
    for used in {tuple(sorted(group)) for group in groups}:
        _check_shares_suffice(study.quotas, {name: admitted[name] or [""] for name in used})


def _check_shares_suffice(quotas: Sequence[Quota], values: Mapping[str, Sequence[str]]) -> None:
    """Refuse quotas that cover everybody who is admitted, and leave the study short."""
    total = 0.0
    for combination in product(*values.values()):
        worker = dict(zip(values, combination, strict=True))
        shares = [quota["percent"] for quota in quotas if is_in_group(worker, quota["group"])]
        total += min(shares, default=100)
    if total < 100 - 1e-6:
        raise CasebenchError(
            f"The quotas on {' and '.join(values)} add up to {total:g}%, so the study could not be "
            "filled. Raise one."
        )


def comparable_attributes(study: Study) -> list[str]:
    """Name all that is known, or can come to be known, about the study's workers."""
    names = _own_attributes(study)
    if study.origin != Study.Origin.IMPORTED:
        names += [question.key for question in parse_questionnaire(study.questionnaire)]
    for rows in (
        study.participations.exclude(attributes={}).values_list("attributes", flat=True),
        Demographics.objects.filter(participation__study=study).values_list("values", flat=True),
    ):
        names += sorted({name for row in rows for name in row or ()})
    return list(dict.fromkeys(names))


def plannable_attributes(study: Study) -> list[str]:
    """Add Prolific's demographics, which a protocol has to name long before they are uploaded."""
    later = [] if study.origin == Study.Origin.IMPORTED else map(demographic_key, DEMOGRAPHICS)
    return list(dict.fromkeys([*comparable_attributes(study), *later]))


def check_planned_groups(study: Study) -> None:
    """A misspelt name would turn a confirmatory test into an exploratory one."""
    if not study.planned_groups:
        return
    if study.origin == Study.Origin.IMPORTED and not study.participations.exists():
        return
    known = plannable_attributes(study)
    for name in study.planned_groups:
        if name not in known:
            meant = demographic_key(name) if demographic_key(name) in known else name
            raise SettingError(
                "planned_groups",
                f"Workers cannot be compared by “{name}”: it is not in the screener, the link or "
                f"the questionnaire, and was not imported.{did_you_mean(meant, known)}",
            )
