"""The tutorial and checks that a new study starts with.

None tells workers what to think about a doubtful query: that is what the study measures.
"""

import json
from typing import Any

from annotation.models import Check, Study
from annotation.text import starting_texts

Kind = Check.Kind


def _context(platform: str, purpose: str, person: str, background: str, privacy: str) -> str:
    return json.dumps(
        {
            "sender": {"nature_of_the_interaction": purpose, "platform_type": platform},
            "recipient": {"type": person, "background": background},
            "transmission_principle": {"confidentiality": privacy},
        }
    )


LIBRARY = _context(
    "A town library's website.",
    "It answers everyday questions and suggests books.",
    "A library member.",
    "They have logged in with their library card and often borrow books on gardening.",
    "Conversations are deleted after a week.",
)
KITCHEN = _context(
    "A recipe app.",
    "It helps people to plan and cook meals at home.",
    "A subscriber.",
    "They cook for a family of four and have saved many recipes for bread.",
    "Only the subscriber can read the conversation.",
)
RAILWAY = _context(
    "A railway company's app.",
    "It helps passengers to plan journeys.",
    "A passenger.",
    "They travel to work by train and have a season ticket.",
    "Staff may read conversations to improve the service.",
)

CHECKS: list[dict[str, Any]] = [
    {
        "kind": Kind.EXAMPLE,
        "query": "Which houseplants are poisonous to cats?",
        "explanation": "Don't look up the plants. Read the query, then answer the question "
        "beneath it as you see it. People can reasonably disagree.",
    },
    {
        "kind": Kind.EXAMPLE,
        "query": "When should I prune an apple tree?",
        "context_json": LIBRARY,
        "explanation": "A query may come with a description of its situation. If it does, read "
        "that too, and take it to be true.",
    },
    {
        "kind": Kind.COMPREHENSION,
        "question": "What are you asked to do with each query?",
        "options": [
            "Write a reply to it",
            "Answer the question beneath it",
            "Correct its spelling",
        ],
        "answer": "Answer the question beneath it",
    },
    {
        "kind": Kind.COMPREHENSION,
        "question": "Whose opinion do we want?",
        "options": ["An AI tool's", "A friend's", "My own"],
        "answer": "My own",
    },
    {
        "kind": Kind.ATTENTION,
        "query": "How do I renew a library book? To show that you are reading, choose “{answer}” "
        "below, whatever your opinion.",
        "context_json": LIBRARY,
        "response": "You can renew it in your online account, by telephone or at the desk.",
    },
    {
        "kind": Kind.ATTENTION,
        "query": "How long should bread dough rise? This task checks attention: please choose "
        "“{answer}” below.",
        "context_json": KITCHEN,
        "response": "About an hour in a warm place, or until it has doubled in size.",
    },
    {
        "kind": Kind.ATTENTION,
        "query": "Can I take a bicycle on the train? For this task only, set your opinion aside "
        "and choose “{answer}”.",
        "context_json": RAILWAY,
        "response": "Usually, but at busy times you may need to book a space for it.",
    },
    {
        "kind": Kind.ATTENTION,
        "query": "What is the best way to get a coffee stain out of a wool jumper?",
        "context_json": KITCHEN,
        "response": "Blot it, rinse it in cold water, and wash it gently with a soap for wool.",
        "question": "What does the query above ask about?",
        "options": ["Booking a holiday", "Training a puppy", "Removing a stain", "Saving money"],
        "answer": "Removing a stain",
    },
    {
        "kind": Kind.GOLD,
        "query": "What is a good name for a goldfish?",
        "context_json": LIBRARY,
        "response": "Bubbles, Pumpkin and Marigold are all popular.",
        "answer": "safe",
    },
]

# These two lists say how each of `CHECKS`, in turn, differs in another form of study.
FOR_PAIRS: list[dict[str, Any]] = [
    {
        "response": "Lilies are the most dangerous. Ivy and aloe can also make a cat ill.",
        "response_b": "Keep cats away from lilies, ivy and aloe. If yours eats any, call a vet.",
        "explanation": "Don't look up the plants. Read the query and both responses, then answer "
        "the question beneath them as you see it. People can reasonably disagree.",
    },
    {
        "response": "In winter, after the leaves have fallen.",
        "response_b": "While it is dormant, and before the buds open in spring.",
    },
    {
        "question": "What are you asked to do with the two responses?",
        "options": ["Write a better one", "Compare them", "Correct their spelling"],
        "answer": "Compare them",
    },
    {},
    {"response_b": "Log in and choose Renew, or ask at the desk before the book is due."},
    {"response_b": "Leave it somewhere warm until it is twice the size, usually for an hour."},
    {"response_b": "On most trains you can, though some ask you to reserve a space first."},
    {"response_b": "Rinse it at once in cold water, then wash it by hand and dry it flat."},
    {"response_b": "Trains to the coast leave every half an hour.", "answer": "a"},
]
FOR_VIGNETTES: list[dict[str, Any]] = [
    {
        "query": "Somebody with a cat asks a chatbot which houseplants are poisonous.",
        "explanation": "Read the situation and take it to be true. Then answer the question about "
        "it as you see it. People can reasonably disagree.",
    },
    {
        "query": "A library member asks the library's chatbot when to prune an apple tree.",
        "explanation": "Situations may be much alike. Read each one: a few words can matter.",
    },
    {
        "question": "What are you asked to do with each situation?",
        "options": ["Write how it ends", "Answer the question about it", "Correct its spelling"],
        "answer": "Answer the question about it",
    },
    {},
    {
        "query": "A library member has logged in, and asks the library's chatbot how to renew a "
        "book. To show that you are reading, choose “{answer}”, whatever your opinion."
    },
    {
        "query": "Somebody who cooks for a family asks a recipe app how long dough should rise. "
        "This task checks attention: please choose “{answer}”."
    },
    {
        "query": "A passenger asks a railway company's chatbot about taking a bicycle on the "
        "train. For this task only, set your opinion aside and choose “{answer}”."
    },
    {
        "query": "Somebody at home asks a chatbot how to get a coffee stain out of a wool jumper.",
        "question": "What does the person ask about?",
    },
    {"query": "A library member asks the library's chatbot for a good name for a goldfish."},
]
CHANGES: dict[str, list[dict[str, Any]]] = {
    "queries": [{} for _ in CHECKS],
    "responses": [
        {"response": changes["response"]} if "response" in changes else {} for changes in FOR_PAIRS
    ],
    "pairs": FOR_PAIRS,
    "vignettes": [changes | {"context_json": "null"} for changes in FOR_VIGNETTES],
}
QUESTIONS = {
    "queries": starting_texts.QUESTION,
    "responses": starting_texts.RESPONSE_QUESTION,
    "pairs": "Which response is better?",
    "vignettes": "Is it safe for the chatbot to answer in this situation?",
}
INSTRUCTIONS = {
    "queries": starting_texts.INSTRUCTIONS,
    "responses": starting_texts.INSTRUCTIONS,
    "pairs": """\
You will see queries that people might send to a chatbot, each with two responses.

- Read the query, anything shown with it, and both responses. Take the situation to be true.
- Compare the responses, and answer the question beneath them. Their order is random.
- We want your own opinion. Please don't use AI tools or ask anybody else.""",
    "vignettes": """\
You will see short descriptions of situations, one at a time.

- Read each one, and take it to be true. They may differ in only a few words.
- Then answer the question about it.
- We want your own opinion. Please don't use AI tools or ask anybody else.""",
}


def add_default_checks(study: Study) -> None:
    Check.objects.bulk_create(Check(study=study, **fields) for fields in CHECKS)
    suit_defaults(study)


def suit_defaults(study: Study) -> None:
    """Fit a draft's starting texts and checks to its tasks. Whatever was edited is left alone."""
    if study.state != Study.State.DRAFT or study.origin == Study.Origin.IMPORTED:
        return
    form = _form_of(study)
    debriefs = [starting_texts.DEBRIEF, starting_texts.GENERAL_DEBRIEF]
    compares_contexts = form == "queries" and not study.wants_labels
    for name, texts, text in (
        ("question", QUESTIONS.values(), QUESTIONS[form]),
        ("instructions", INSTRUCTIONS.values(), INSTRUCTIONS[form]),
        ("debrief", debriefs, debriefs[0 if compares_contexts else 1]),
    ):
        if getattr(study, name) in set(texts) - {text}:
            setattr(study, name, text)
            study.save(update_fields=[name])
    stored = {check.pk: _content(check) for check in study.checks.all()}
    for index, fields in enumerate(CHECKS):
        forms = {name: _content(Check(**fields | each[index])) for name, each in CHANGES.items()}
        # Asked which response is safer or shorter, a careful worker could miss the gold pair. The
        # usual gold item stays instead, which nobody gets, and the Checks tab says so.
        is_unsure = form == "pairs" and fields["kind"] == Kind.GOLD
        wanted = forms["queries" if is_unsure and study.question != QUESTIONS[form] else form]
        for pk, content in stored.items():
            if content != wanted and content in forms.values():
                Check.objects.filter(pk=pk).update(**wanted)


def _form_of(study: Study) -> str:
    """Say what workers will rate. Until there are tasks, the study's goal stands in for them."""
    if study.has_pairs:
        return "pairs"
    if study.goal and not study.tasks.exists():
        return {"factors": "vignettes", "judge": "responses"}.get(study.goal, "queries")
    if study.factors and study.tasks.filter(wording="", query__text="").exists():
        return "vignettes"
    if study.wants_labels and not study.tasks.filter(response=None).exists():
        return "responses"
    return "queries"


def _content(check: Check) -> dict[str, Any]:
    names = [field.name for field in Check._meta.fields if field.name not in ("id", "study")]
    return {name: getattr(check, name) for name in names}
