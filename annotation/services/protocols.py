"""Freeze what workers will see and how their ratings will be used."""

import hashlib
import json
from itertools import combinations
from typing import Any

from annotation.models import Participation, Protocol, Study
from annotation.models.settings import (
    AnalysisSettings,
    DesignSettings,
    QualitySettings,
    QuestionSettings,
    TextSettings,
    names_of,
)
from annotation.quality.checks import CONTENT, usable_checks

# Workers' pages read these from the participation's protocol, never from the study.
SETTINGS = names_of(
    QuestionSettings, TextSettings, DesignSettings, AnalysisSettings, QualitySettings
)


def all_comparisons(study: Study) -> list[tuple[str, str]]:
    """Every pair as (condition, baseline), those against the study's baseline first."""
    names = [condition.name for condition in study.conditions.all()]
    return [(condition, baseline) for baseline, condition in combinations(names, 2)]


def planned_comparisons(study: Study) -> list[tuple[str, str]]:
    if study.stop_when_settled:
        return []
    pairs = all_comparisons(study)
    return [
        pair
        for pair in pairs
        if study.comparisons == Study.Comparisons.ALL or pair[1] == pairs[0][1]
    ]


def current_settings(study: Study) -> dict[str, Any]:
    settings = {name: getattr(study, name) for name in SETTINGS}
    return settings | {"topics": study.topics or ", ".join(categories(study, shown_only=True))}


def categories(study: Study, *, shown_only: bool = False) -> list[str]:
    names = set(study.queries.values_list("category", flat=True).distinct()) - {""}
    return sorted(names - set(study.withheld_categories if shown_only else []))


def seen_settings(participation: Participation) -> dict[str, Any]:
    """The settings as they stood when this worker arrived."""
    protocol = participation.protocol
    return dict(protocol.content) if protocol else current_settings(participation.study)


def freeze_protocol(study: Study, *, reason: str = "") -> Protocol:
    """Store the next version. The caller holds the study's lock."""
    tasks = study.tasks.values_list(
        "key",
        "condition__name",
        "query__key",
        "query__text",
        "query__category",
        "query__group",
        "context_json",
        "response__text",
        "target",
    )
    content = {
        **current_settings(study),
        "conditions": list(study.conditions.values("name", "is_baseline", "ratio")),
        "checks": [
            {name: getattr(check, name) for name in CONTENT} for check in usable_checks(study)
        ],
        "planned_comparisons": planned_comparisons(study),
        "plan": study.plan_summary,
        # Sorted here, because databases differ in how they order text.
        "tasks": {"count": len(tasks), "sha256": _digest(sorted(tasks, key=lambda row: row[0]))},
    }
    if counts := dict(
        study.queries.exclude(ratings_per_task=None).values_list("key", "ratings_per_task")
    ):
        content["query_counts"] = counts
    return study.protocols.create(
        version=study.protocols.count() + 1, content=content, digest=_digest(content), reason=reason
    )


def canonical_json(content: object) -> bytes:
    """The bytes whose SHA-256 is a protocol's hash."""
    return json.dumps(content, sort_keys=True, indent=1).encode()


def _digest(content: object) -> str:
    return hashlib.sha256(canonical_json(content)).hexdigest()
