"""The type that each field of JSON in an archive must have."""

from typing import Any

from django.db import models

from annotation.answers import Answer
from annotation.factors import Cell, Factor
from annotation.questions import OtherQuestion
from annotation.worker_groups import Group, Quota, ScreenerQuestion

# By the field's name. One that is not here is a list or an object, as its default is.
TYPES: dict[str, Any] = {
    "answers": list[Answer],
    "other_questions": list[OtherQuestion],
    "factors": list[Factor],
    "ruled_out": list[Cell],
    "interactions": list[list[str]],
    "screener": list[ScreenerQuestion],
    "quotas": list[Quota],
    "levels": Cell,
    "worker_group": Group,
    "attributes": Group,
    "check_positions": list[int],
    **dict.fromkeys(["content", "inputs", "result", "simulation", "questionnaire"], dict),
    **dict.fromkeys(["also_positive", "withheld_categories", "link_attributes"], list[str]),
    **dict.fromkeys(["planned_groups", "options", "turn_roles", "given"], list[str]),
}


def stored_type(field: "models.JSONField[Any, Any]") -> Any:
    return TYPES.get(field.name, field.default if field.default in (list, dict) else object)
