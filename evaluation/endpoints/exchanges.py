"""A stored call as a person reads it: what was asked and answered, without the provider's JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from evaluation.models.endpoints import Reply

# `providers.messages.delimit` marks each piece of users' text as data in this way.
MARKED = re.compile(r"<([\w-]+)-([0-9a-f]{12})>\n(.*?)\n</\1-\2>", re.DOTALL)
Parts = list[tuple[str, str]]


def what_was_asked(reply: Reply) -> Parts:
    """Return the texts that the last message was about, each with a label, or else that message."""
    try:
        turns = [turn for turn in json.loads(reply.request)["messages"] if turn["role"] == "user"]
        content = turns[-1]["content"]
        text = content if isinstance(content, str) else content[-1]["text"]
    except (ValueError, LookupError, TypeError):
        return [("", reply.key)]
    parts = [part for tag, _, inner in MARKED.findall(text) for part in _parts(inner, tag)]
    return sorted(parts, key=lambda part: part[0] != "Query") or [("", text)]


def what_was_answered(reply: Reply) -> Parts:
    return _parts(reply.text, "")


def _parts(text: str, name: str) -> Parts:
    """Return a JSON object's values by their names, or else the text as it is."""
    try:
        value = json.loads(text)
        return list(_leaves(value if isinstance(value, dict) else text, name))
    except (ValueError, RecursionError):
        return list(_leaves(text, name))


def _leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        named = value.items() if isinstance(value, dict) else (("", each) for each in value)
        for key, child in named:
            yield from _leaves(child, ", ".join(filter(None, [name, key])))
    elif value not in (None, ""):
        yield re.sub("[_-]", " ", name).capitalize(), str(value)
