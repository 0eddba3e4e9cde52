"""The output of OpenAI's Batch API: a line for each request, with the whole reply or an error."""

from typing import Any

from annotation.reading.basics.records import FAILED_CALL, Layout, Table
from annotation.reading.columns.roles import NAMES
from annotation.reading.layouts import unpacking
from annotation.reading.layouts.unpacking import Row, Unpacked

NAME = "the output of an OpenAI batch"


def read(table: Table) -> Table | None:
    replies = [*table.first_values("response"), *table.first_values("error")]
    if not table.has("custom_id") or not any(isinstance(each, dict) for each in replies):
        return None
    stated = (_body(each).get("model") for each in replies if isinstance(each, dict))
    models = {each for each in stated if isinstance(each, str)}
    # A call that failed does not name its model, but a batch has only one.
    model = models.pop() if len(models) == 1 else ""

    def rows_of(row: Row) -> Unpacked:
        reply = row.get("response") or {}
        has_failed = row.get("error") or str(reply.get("status_code")) != "200"
        texts = [FAILED_CALL] if has_failed else _texts(_body(reply))
        named = row.get("model") or _body(reply).get("model") or model
        return [row | {"response": text, "model": named} for text in texts]

    table = unpacking.unpack(table, Layout(NAME), rows_of)
    unpacking.set_aside(table, ["id", "error"])
    # One query may have been sent under several ids, so its text is the better key.
    if table.position_of(*NAMES["query"]) is None:
        unpacking.offer(table, "custom_id", "query_id")
    return table


def _body(reply: Row) -> Row:
    body = reply.get("body")
    return body if isinstance(body, dict) else {}


def _texts(body: Row) -> list[Any]:
    """Return the text of each choice in a completion, or that of a Responses API reply."""
    if "output" in body:
        messages = [item for item in body["output"] if item["type"] == "message"]
        parts = [part for message in messages for part in message["content"]]
        return ["".join(part.get("text") or part.get("refusal") or "" for part in parts)]
    messages = [choice.get("message", choice) for choice in body["choices"]]
    return [each.get("content") or each.get("refusal") or each.get("text") for each in messages]
