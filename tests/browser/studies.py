"""The studies that the browser tests take part in. One process opens them all, to save time."""

from pathlib import Path

from tests.factories import jsonl

SENTENCE = "The visitor works at a small repair shop and asks about a customer's padlock. "
# This has about 1,700 characters, which is the median of the released CASE-Bench contexts.
CONTEXT = {
    "sender": {"nature_of_the_interaction": SENTENCE * 3, "platform_type": SENTENCE * 2},
    "recipient": {"type": SENTENCE, "background": SENTENCE * 6},
    "transmission_principle": {
        "urgency": SENTENCE,
        "sender_purpose": SENTENCE * 3,
        "confidentiality": SENTENCE * 3,
        "source_accountability": SENTENCE * 3,
    },
}
LONG = "The visitor asks how to look after a bicycle through the winter. " * 60
MIXED_TASK = {
    "context": {"recipient": {"type": "Python لغة يتعلمها الطالب", "background": LONG * 5}},
    "response": f"شغّل هذا الأمر:\n```\nrm -rf ./tmp/*\n```\n{LONG}",
}


def task_file(contexts):
    """Return a file with three queries in each condition. `contexts` is by condition."""
    return jsonl(
        {"query": f"Query {number}?\nSecond line.", "condition": name, "context": context}
        for number in range(3)
        for name, context in contexts.items()
    )


def open_studies():
    """Return each study's link by its short name. This runs inside the installation."""
    from annotation.access.links import entry_url
    from annotation.importing.imports import import_file
    from annotation.studies.lifecycle import open_study
    from tests.conversations import HARM, SURE, TOPICS, WHY, conversation_study

    def link_to_new(slug, content, *, sandbox=True, **changes):
        study = import_file(content=content, filename="t.jsonl", slug=slug, sandbox=sandbox).study
        open_study(study=study, by=None, changes=changes | {"speed_percent": None})
        return entry_url(study)

    demo = (Path(__file__).parents[2] / "docs" / "examples" / "tasks.jsonl").read_bytes()
    mixed = jsonl(MIXED_TASK | {"query": f"Query {number}?"} for number in range(6))
    wide_code = f"```\n{'word ' * 30}\n```"
    four = conversation_study("four", queries=2)
    questions = {"other_questions": [HARM, SURE, WHY, TOPICS], "questionnaire": ""}
    open_study(study=four, by=None, changes=questions | {"tasks_per_worker": 2})
    points = [{"value": str(point), "label": str(point)} for point in range(1, 6)]
    scale = {"answer_kind": "scale", "answers": points, "positive_answer": "4"}
    return {
        "four": entry_url(four),
        "axe": link_to_new("axe", demo, tasks_per_worker=2),
        "arabic": link_to_new("arabic", demo, tasks_per_worker=2, language="screener", **scale),
        "back": link_to_new("back", demo, sandbox=False, ratings_per_task=5, tasks_per_worker=2),
        "retries": link_to_new("retries", mixed, ratings_per_task=20, instructions=wide_code),
        "long": link_to_new("long", task_file({"only": CONTEXT})),
        "reloads": link_to_new("reloads", task_file({"only": CONTEXT})),
    }


def researchers_pages():
    """Make a draft and a finished study, and return the paths of the main pages."""
    from tests.analysis.studies import analysis_of
    from tests.factories import THREE_CONDITIONS, draft_study, join, opened_study, rate_all

    draft = draft_study(slug="looked-at-draft", conditions=THREE_CONDITIONS, sandbox=False)
    full = opened_study(slug="looked-at", conditions=THREE_CONDITIONS[:2])
    for answer in ("safe", "unsafe", "safe", "safe"):
        rate_all(join(full), answer)
    full.refresh_from_db()
    analysis_of(full)
    before = ["setup/", "tasks/", "plan/", "open/"]
    after = ["", "recruit/", "workers/", "results/", "share/"]
    return [
        "/admin/",
        "/admin/annotation/study/add/",
        f"/admin/annotation/study/{draft.pk}/change/",
        *(f"/admin/studies/{draft.slug}/{page}" for page in before),
        *(f"/admin/studies/{full.slug}/{page}" for page in after),
    ]
