"""A slider is stored as every one of its points. People read and write its range instead."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, takewhile
from typing import Any

from annotation import limits
from annotation.answers import Answer
from annotation.errors import CasebenchError
from annotation.questions import OtherQuestion, is_slider, values_of

WHOLE_NUMBER = re.compile(r"-?[0-9]{1,9}")
KIND_NAMES = {
    "choices": "one choice",
    "scale": "scale",
    "slider": "slider",
    "several": "several choices",
    "text": "free text",
}


def slider_points(values: Sequence[str]) -> list[str]:
    """Return the slider's points that these values start with, if any. “Not sure” may follow."""
    points = list(takewhile(WHOLE_NUMBER.fullmatch, values))
    return points if is_slider(points) and len(points) <= limits.ANSWERS.most else []


def shown_kind(kind: str, values: Sequence[str]) -> str:
    return "slider" if kind == "scale" and slider_points(values) else kind


def short_answers(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    """Return the answers with a slider's points as one item, of `from`, `to` and `labels`."""
    points = slider_points([answer["value"] for answer in answers])
    rest = [{"value": each["value"], "label": each["label"]} for each in answers[len(points) :]]
    if not points:
        return rest
    labelled = (each for each in answers[: len(points)] if each["label"] != each["value"])
    labels = {each["value"]: each["label"] for each in labelled}
    return [{"from": int(points[0]), "to": int(points[-1]), "labels": labels}, *rest]


def full_answers(items: Iterable[Mapping[str, Any]]) -> list[Answer]:
    """Read items that are each an answer, whose label may be left out, or a range of points."""
    answers: list[Answer] = []
    for item in items:
        if item.keys() & {"from", "to", "labels"}:
            answers += _points(item)
            limits.DISTINCT_ANSWERS.check(len(answers))
        elif item.get("value"):
            answers.append(Answer(value=item["value"], label=item.get("label") or item["value"]))
        else:
            raise CasebenchError("Every answer needs a value.")
    return answers


def _points(item: Mapping[str, Any]) -> list[Answer]:
    low, high, labels = item.get("from"), item.get("to"), item.get("labels", {})
    if low is None or high is None or item.get("value") or item.get("label"):
        raise CasebenchError("A slider has “from”, “to” and perhaps “labels”, and nothing else.")
    most = limits.ANSWERS.most
    if not 0 < high - low < most:
        raise CasebenchError(
            f"A slider must end above where it starts, and can have {most} points at most."
        )
    points = [str(point) for point in range(low, high + 1)]
    if outside := [point for point in labels if point not in points]:
        raise CasebenchError(f"The label at {outside[0]} is not on the slider, {low} to {high}.")
    return [Answer(value=point, label=labels.get(point) or point) for point in points]


def short_values(chosen: Sequence[str], values: Sequence[str]) -> list[str]:
    """Write each run of a slider's points among the chosen values as one, such as “0 to 40”."""
    points, short = slider_points(values), []
    for is_chosen, group in groupby(points, key=chosen.__contains__):
        run = list(group)
        if is_chosen:
            short.append(f"{run[0]} to {run[-1]}" if len(run) > 1 else run[0])
    return short + [value for value in chosen if value not in points]


def full_values(short: Iterable[str], values: Sequence[str]) -> list[str]:
    """Undo `short_values`. Anything else is passed on, for the caller to refuse."""
    chosen: list[str] = []
    for each in short:
        first, _, last = each.partition(" to ")
        is_run = each not in values and first in values and last in values[values.index(first) :]
        chosen += values[values.index(first) : values.index(last) + 1] if is_run else [each]
    return chosen


def describe_answers(answers: Sequence[Answer]) -> str:
    """Say in one line what workers read, with the stored value where that differs."""
    return "; ".join(map(describe_item, short_answers(answers)))


def describe_item(item: Mapping[str, Any]) -> str:
    if "from" in item:
        labels = ", ".join(f"{point}: {label}" for point, label in item["labels"].items())
        return f"{item['from']} to {item['to']}" + (f" ({labels})" if labels else "")
    value, label = item["value"], item["label"]
    return f"{label} ({value})" if label and value and label != value else str(label or value)


def describe_question(question: OtherQuestion, primary_values: Sequence[str]) -> str:
    facts = [question["name"], KIND_NAMES[shown_kind(question["kind"], values_of(question))]]
    facts.append("required" if question["required"] else "optional")
    if question["positive_answer"]:
        facts.append(f"positive: {question['positive_answer']}")
    if after := short_values(question["shown_after"], primary_values):
        facts.append(f"only after {' or '.join(after)}")
    answers = describe_answers(question["answers"])
    return f"{question['question']} [{', '.join(facts)}] {answers}".strip()
