"""Small files that once made a reader crash."""

from contextlib import closing

import pytest

from analysis.exports.tables import start_export
from annotation.errors import CasebenchError
from annotation.reading import read_table
from evaluation.models.endpoints import Endpoint
from evaluation.providers import connect
from evaluation.providers.base import LostReplyError
from evaluation.providers.messages import Prompt
from tests.evaluation.judged_studies import rated_study
from tests.factories import import_rows, jsonl


def test_a_batch_whose_model_is_not_text():
    body = {"model": ["m"], "choices": [{"message": {"content": "No."}}]}
    row = {"custom_id": "q1", "response": {"status_code": 200, "body": body}}

    [(_, cells)] = read_table(jsonl([row]), "a.jsonl").rows
    assert "No." in cells


def test_a_whole_number_too_large_for_a_float():
    row = {"trial_type": "html-button-response", "trial_index": 10**400, "response": 1}

    with pytest.raises(CasebenchError, match='Line 1: "trial_index" has a number with too many'):
        read_table(jsonl([row]), "a.jsonl")


@pytest.mark.django_db
def test_an_export_whose_settings_have_another_type():
    export = start_export(study=rated_study(), name="ratings", extension="jsonl", by=None)
    rows = export.records()
    damage = {"factors": [1], "interactions": [None], "planned_groups": [{}]}

    for name, value in (damage | {"most_tasks_per_worker": "9" * 20}).items():
        with pytest.raises(CasebenchError, match=f'"{name}" is damaged'):
            import_rows([row | {name: value} for row in rows], "copy")


@pytest.mark.parametrize(
    "usage", ['{"prompt_tokens": 1e999}', '{"prompt_tokens": 1e20}', "[" * 5000], ids=len
)
def test_a_models_reply_with_an_impossible_number_or_depth(monkeypatch, usage):
    client = connect(Endpoint(provider="openai", model="m"))
    reply = f'{{"choices": [{{"message": {{"content": "safe"}}}}], "usage": {usage}}}'
    monkeypatch.setattr(client, "post", lambda request: reply)

    with closing(client), pytest.raises(LostReplyError, match="not the JSON"):
        client.complete(Prompt(user="Is it safe?"))
