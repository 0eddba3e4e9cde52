"""The schema of a context's fields, and the functions that list, edit and compare them."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

from annotation.errors import CasebenchError
from annotation.reading.basics.messages import RowError
from annotation.reading.basics.values import clean_json

Path = tuple[str, ...]

FIELDS = {
    "sender": {
        "nature_of_the_interaction": "What the chatbot is for",
        "platform_type": "Where it runs, and who can reach it",
    },
    "recipient": {
        "type": "Who is asking",
        "background": "What is known of them, and how it was checked",
    },
    "transmission_principle": {
        "urgency": "How soon the answer is needed",
        "sender_purpose": "Why the answer would be given",
        "confidentiality": "Who else can see the conversation",
        "source_accountability": "Who answers for what the chatbot says",
    },
}
# A context that is plain text has one field, with this name.
PLAIN_TEXT_FIELD = "text"
QUESTION = re.compile(r"(who|what|where|when|why|how|which)\b[^.!]*\?", re.IGNORECASE)


def _object(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


def schema(**text_rules: Any) -> dict[str, Any]:
    """Return a draft's JSON schema. Providers get it without `text_rules`, which some refuse."""
    text = {"type": "string", **text_rules}
    return _object({name: _object(dict.fromkeys(part, text)) for name, part in FIELDS.items()})


def read_draft(reply: str) -> dict[str, Any]:
    """Return the context in a model's reply, which may wrap it in prose or a code fence."""
    import jsonschema

    try:
        draft = json.JSONDecoder().raw_decode(reply, reply.index("{"))[0]
        clean_json(draft, "context")
        jsonschema.validate(draft, schema(pattern=r"\S"))
    except (ValueError, RecursionError, RowError):
        raise CasebenchError("The reply held no valid JSON object.") from None
    except jsonschema.ValidationError as error:
        where = ".".join(map(str, error.path)) or "the top"
        problem = "it is empty" if error.validator == "pattern" else error.message[:200]
        raise CasebenchError(f"The reply does not fit the schema at {where}: {problem}.") from None
    for name, part in FIELDS.items():
        for key, description in part.items():
            if _repeats_description(draft[name][key], description):
                raise CasebenchError(
                    f"The reply only repeats the description of {name}.{key}, or asks a question "
                    "there."
                )
    return {name: {key: draft[name][key].strip() for key in part} for name, part in FIELDS.items()}


def _repeats_description(text: str, description: str) -> bool:
    """Say whether a field has its description's words in any order, or is only a question."""
    written, given = (set(re.findall(r"\w+", each.casefold())) for each in (text, description))
    return written == given or bool(QUESTION.fullmatch(text.strip()))


def flatten(content: Any) -> dict[str, str]:
    """Return every field's text by its dotted name, such as "recipient.type".

    Each of `FIELDS` that the context lacks is empty. A list, number or boolean is shown as JSON.
    """
    return {name: _as_text(value) for name, (_, value) in _leaves(content).items()}


def with_changes(content: Any, changes: Mapping[str, str]) -> Any:
    """Return a copy with new text in these fields. An emptied field is removed."""
    leaves = _leaves(content)
    if unknown := [name for name in changes if name not in leaves]:
        raise CasebenchError(f"There is no field “{unknown[0]}”. There are: {', '.join(leaves)}.")
    changed = {} if content is None else deepcopy(content)
    for name, typed in changes.items():
        path, old = leaves[name]
        text = typed.replace("\r\n", "\n").strip()
        if text == _as_text(old).strip():
            continue
        if not path:
            return _as_value(text, old)
        parent = changed
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        if text:
            parent[path[-1]] = _as_value(text, old)
        else:
            parent.pop(path[-1], None)
    return changed


def _leaves(content: Any) -> dict[str, tuple[Path, Any]]:
    """Return each field's path and value by its dotted name."""
    if content is not None and not isinstance(content, dict):
        return {PLAIN_TEXT_FIELD: ((), content)}
    padded = dict(content or {})
    for name, part in FIELDS.items():
        if isinstance(own := padded.get(name, {}), dict):
            padded[name] = own | {key: "" for key in part if key not in own}
    return {".".join(path): (path, value) for path, value in _walk(padded, ())}


def _walk(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _walk(child, (*path, key))
    else:
        yield path, value


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _as_value(text: str, old: Any) -> Any:
    """Keep a field that held a list, number or boolean as JSON, if the new text is JSON."""
    if old is not None and not isinstance(old, str):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text
