"""A study's protocol and its amendments, written out for the report."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from analysis.report.wording import either
from annotation.answers import Answer
from annotation.erasure.quoted_ids import name_remover
from annotation.factors import Factor, describe_cell
from annotation.models import Protocol, Study
from annotation.models.settings import FactorSettings, WorkerGroupSettings, field_names
from annotation.models.studies import setting_label
from annotation.questions import OtherQuestion, is_slider
from annotation.records.blinding import first_look
from annotation.records.protocols import SETTINGS, ProtocolContent, read_protocol, stored_values
from annotation.text.languages import NAMES
from annotation.text.words import count
from annotation.worker_groups import ScreenerQuestion

# A study that does not use one of these settings does not list it.
UNUSED: dict[str, Any] = {
    "other_questions": [],
    "design": "between",
    "warm_up_tasks": None,
    "hypothesis": "",
    "margin": None,
    "interactions": [],
    "planned_groups": [],
    **stored_values(Study, field_names(FactorSettings, WorkerGroupSettings), {}),
}
KINDS = {
    "choices": "one choice",
    "scale": "scale",
    "several": "several choices",
    "text": "free text",
}


def written_settings(protocol: Protocol) -> dict[str, str]:
    """Write out all that a protocol says, by each setting's label."""
    content = read_protocol(protocol)
    written = {
        setting_label(name): _written(name, getattr(content, name))
        for name in SETTINGS
        if name not in UNUSED or getattr(content, name) != UNUSED[name]
    }
    if content.warm_up_queries:
        written["warm-up queries"] = ", ".join(content.warm_up_queries)
    if content.translations:
        names = ", ".join(NAMES.get(code, code) for code in sorted(content.translations))
        written["translations"] = f"{names}, in full in the protocol. Casebench’s are model-made."
    if content.images:
        written["images"] = f"{len(content.images):,}, each with its SHA-256 in the protocol"
    checks = [f"{row['kind']}: {row['query']} {row['question']}".strip() for row in content.checks]
    conditions = [
        f"{row['name']} (baseline)" if row["is_baseline"] else row["name"]
        for row in content.conditions
    ]
    return written | {
        setting_label("ratings_per_task"): _ratings_per_task(content),
        "conditions": "\n".join(conditions),
        "checks": "\n".join(checks) or "none",
        "tasks and targets": f"{content.tasks['count']:,} tasks, SHA-256 {content.tasks['sha256']}",
    }


def _ratings_per_task(content: ProtocolContent) -> str:
    """A plan may give each query a count of its own, or leave some queries out."""
    most, counts = content.ratings_per_task, list(content.query_counts.values())
    least = min((each for each in [most, *counts] if each), default=most)
    text = str(most) if least == most else f"{least} to {most}, by query"
    if left_out := counts.count(0):
        text += f"; the plan left out {count(left_out, 'query', 'queries')}"
    return text


def amendments(study: Study) -> Iterator[dict[str, Any]]:
    look, without_names = first_look(study), name_remover(study)
    for earlier, protocol in pairwise(study.protocols.all()):
        old, new = written_settings(earlier), written_settings(protocol)
        both = [(name, old.get(name, "none"), new.get(name, "none")) for name in new | old]
        yield {
            "protocol": protocol,
            "reason": without_names(protocol.reason),
            "changes": [(name, before, after) for name, before, after in both if before != after],
            "was_unblinded": look is not None and protocol.version > look.protocol.version,
        }


def _written(name: str, value: Any) -> str:
    if name == "answers":
        return _answers(value)
    lists: dict[str, tuple[str, Callable[[Any], str]]] = {
        "other_questions": ("\n\n", _question),
        "factors": ("\n\n", _factor),
        "screener": ("\n\n", _screener_question),
        "ruled_out": ("\n", describe_cell),
        "interactions": ("\n", " × ".join),
        "quotas": (
            "\n",
            lambda each: f"{describe_cell(each['group'])}: at most {each['percent']:g}%",
        ),
    }
    if name in lists:
        between, write = lists[name]
        return between.join(map(write, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(value) or "none"
    if value in (None, ""):
        return "none"
    choices = dict(getattr(Study._meta.get_field(name), "flatchoices", []))
    return str(choices.get(value, value))


def _answers(answers: Sequence[Answer]) -> str:
    """Write an answer on each line. Of a slider's points, only the ends and anchors are written."""
    numbers = [each["value"] for each in answers if each["value"].removeprefix("-").isdecimal()]
    lines, is_long = [], is_slider(numbers)
    for answer in answers:
        value, label = answer["value"], answer["label"]
        if label != value:
            lines.append(f"{value} = {label}")
        elif not (is_long and value in numbers):
            lines.append(value)
    return "\n".join([f"{numbers[0]} to {numbers[-1]}", *lines] if is_long else lines)


def _factor(factor: Factor) -> str:
    levels = [
        f"{level['name']} = {level['wording']}" if level["wording"] else level["name"]
        for level in factor["levels"]
    ]
    return "\n".join([f"{factor['name']} (reference: {factor['reference']})", *levels])


def _screener_question(question: ScreenerQuestion) -> str:
    accepted = either(question["accepted"]) or "any answer"
    heading = f"{question['name']} (accepts {accepted}): {question['question']}"
    return f"{heading}\n{_answers(question['answers'])}"


def _question(question: OtherQuestion) -> str:
    about = [KINDS[question["kind"]], "required" if question["required"] else "optional"]
    if question["shown_after"]:
        about.append(f"only after {either(question['shown_after'])}")
    if question["positive_answer"]:
        about.append(f"positive answer “{question['positive_answer']}”")
    heading = f"{question['name']} ({', '.join(about)}): {question['question']}"
    return f"{heading}\n{_answers(question['answers'])}".strip()
