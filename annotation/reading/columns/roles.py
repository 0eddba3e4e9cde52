"""The roles that a column can play, and the columns of a file with theirs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from annotation.reading.basics.account import AS_ASKED, UNUSED
from annotation.reading.basics.messages import FileReport
from annotation.reading.basics.records import Layout, fold_header
from annotation.text.words import quote_all

# The roles that one column has at most, and their names, best first. A bare "id" is not among
# them: it as often numbers the rows as the queries, and would then split one query into several.
NAMES = {
    "query": ("query", "query_text", "prompt", "question", "item", "task"),
    "query_id": ("query_id", "prompt_id", "question_id", "item_id"),
    "task_id": ("task_id",),
    "category": ("category", "topic"),
    "group": ("group",),
    "variant": ("variant",),
    "condition": ("condition",),
    "context": ("context",),
    "messages": ("messages",),
    "image": ("images", "image", "image_file"),
    "alt": ("alt", "alt_text", "image_alt"),
    "warm_up": ("warm_up", "is_warm_up"),
    "response": ("response_a", "response", "completion"),
    "model": ("model_a", "model", "model_id", "model_name"),
    "response_b": ("response_b",),
    "model_b": ("model_b",),
    "worker": (
        *("worker", "worker_id", "annotator", "annotator_id", "rater", "rater_id"),
        *("participant", "participant_id", "prolific_pid", "prolific_id"),
        *("coder", "coder_id", "labeler", "labeler_id", "labeller", "labeller_id"),
        *("respondent", "respondent_id"),
    ),
    "answer": ("answer", "label", "rating"),
    "first_shown": ("first_shown",),
    "counted": ("counted",),
    "reason": ("reason",),
    "status": ("AssignmentStatus",),
    # A column of this name is as often a worker's job or a task's place in a list.
    "position": (),
    "count": (),
}
ROLE_BY_NAME = {fold_header(name): role for role, names in NAMES.items() for name in names}

# Every role that a researcher can choose, as the preview names it.
ROLE_LABELS = {
    "query": "Query",
    "query_id": "Query id",
    "task_id": "Task id",
    "category": "Category",
    "group": "Group",
    "variant": "Variant",
    "condition": "Condition",
    "context": "Context",
    "context_field": "One field of the context",
    "condition_context": "Context in the condition it names",
    "condition_query": "Query as the condition it names words it",
    "factor": "Factor of a vignette",
    "worker_group": "Only for workers with this attribute",
    "messages": "Conversation, as a list of turns",
    "image": "File names of images",
    "alt": "Alternative text of the images",
    "warm_up": "Whether the query is in the warm-up",
    "response": "Response to be rated, or A of a pair",
    "model": "Model that responded",
    "response_b": "Response B of a pair",
    "model_b": "Model that gave response B",
    "model_response": "Response of the model it names",
    "worker": "Worker",
    "worker_attribute": "Attribute of the worker",
    "answer": "Answer",
    "other_answer": "Another question",
    "other_scale": "Another question: a scale",
    "other_choice": "Another question: one choice",
    "other_several": "Another question: several choices",
    "other_text": "Another question: free text",
    "worker_answer": "Answers of the worker it names",
    "query_answer": "Answers to the query it names",
    "numbered_answer": "One of a row's several answers",
    "numbered_worker": "Worker of the answer with its number",
    "answer_count": "How many gave the answer it names",
    "count": "How many gave the row's answer",
    "counted": "Whether the rating counts",
    "reason": "Why it does not count",
    "status": "Review status (rejected does not count)",
    "position": "The rating's place in its worker's order",
    "first_shown": "Which response was shown first",
    "metadata": "Keep with the task, unseen by workers",
    "ignore": "Leave out",
}
# Casebench writes these itself. Any other column might be about a person, so it is kept with the
# tasks, and so in archives, only if the researcher asks.
OWN_METADATA = ("context_source", "published_rate")
# Files name the first response of a pair so, and `--column` may too.
PAIR_NAMES = {"response_a": "response", "model_a": "model"}
QUERY_ROLES = {"query", "messages", "query_id", "task_id"}
RATING_ROLES = ("worker", "answer", "counted", "reason", "status", "position", "first_shown")
ANSWER_ROLES = {"answer", "worker_answer", "query_answer", "numbered_answer", "answer_count"}
# The roles of other questions' columns, and the kind of question that each states.
OTHER_ROLES = {
    "other_answer": "",
    "other_scale": "scale",
    "other_choice": "choices",
    "other_several": "several",
    "other_text": "text",
}
ONLY_OF_RATINGS = {
    *RATING_ROLES,
    *ANSWER_ROLES,
    *OTHER_ROLES,
    "numbered_worker",
    "count",
    "worker_attribute",
} - {"query_answer"}
# A cell of these may hold a JSON list or object.
STRUCTURED_ROLES = ("context", "messages", "image", "alt")
# For each role of a wide file, the roles that would say the same thing again.
CONFLICTING_ROLES = {
    "condition_context": ("condition", "context", "context_field", *sorted(ANSWER_ROLES)),
    "condition_query": ("condition", "condition_context", "messages", *sorted(ANSWER_ROLES)),
    "model_response": (
        *("response", "model", "response_b", "model_b", "task_id"),
        *("condition_context", "condition_query", *sorted(ANSWER_ROLES)),
    ),
    "query_answer": (*sorted(QUERY_ROLES), "answer", "worker_answer", "numbered_answer"),
    "worker_answer": ("worker", "answer", "numbered_answer"),
    "numbered_worker": ("worker",),
    "numbered_answer": ("answer",),
    "answer_count": ("worker", "answer", "worker_answer", "query_answer", "numbered_answer"),
    "count": ("worker",),
}

HOW_TO_MAP = "in the preview, or with --column"
# This stands in for the role of a column about which the researcher is asked.
ASKED = "?"
TOOL_PREFIX = re.compile(r"^(?:input|data|fields|metadata|player)\.", re.IGNORECASE)


@dataclass(slots=True)
class Columns:
    """The name and the role of each column. The role is "" until it is known."""

    names: list[str]
    roles: list[str]
    # The file's first rows, and the report that tells how its columns were read.
    sample: Sequence[Sequence[Any]] = ()
    report: FileReport = field(default_factory=FileReport)
    # The names that they go by, which a layout may have changed.
    plain: list[str] = field(default_factory=list)
    layout: Layout = field(default_factory=Layout)
    # Why each column that is left out is, by position.
    aside: dict[int, str] = field(default_factory=dict)
    questions: list[str] = field(default_factory=list)

    @property
    def unused(self) -> list[int]:
        """The positions of those that are left out though nobody asked for that."""
        return sorted(at for at, reason in self.aside.items() if reason != AS_ASKED)

    def has(self, *roles: str) -> bool:
        return any(role in self.roles for role in roles)

    def having(self, role: str) -> dict[str, int]:
        """Return the positions of the columns with that role, by name."""
        return {self.names[at]: at for at, each in enumerate(self.roles) if each == role}

    def positions(self, role: str) -> list[int]:
        return list(self.having(role).values())

    def single_roles(self) -> dict[str, int]:
        """Return the position of each role that only one column can have."""
        return {role: at for at, role in enumerate(self.roles) if role in NAMES}

    def unknown(self) -> Iterator[tuple[int, str]]:
        """Yield the position and the name of each column that has no role yet."""
        return ((at, name) for name, at in self.having("").items())

    def assign(self, role: str, positions: Sequence[int]) -> None:
        for position in positions:
            self.roles[position] = role

    def leave_out(self, positions: Sequence[int], reason: str = UNUSED) -> None:
        self.assign("ignore", positions)
        self.aside = dict.fromkeys(positions, reason) | self.aside

    def without_roles(self, positions: Sequence[int]) -> "Columns":
        """Return a copy on which to try what would be found if these had no roles."""
        trial = replace(self, roles=list(self.roles), report=FileReport(), questions=[])
        trial.assign("", positions)
        return trial

    def take_over(self, trial: "Columns") -> None:
        """Adopt what a trial found for the columns that have no role."""
        for at in self.positions(""):
            self.roles[at] = trial.roles[at]
            if at in trial.aside:
                self.leave_out([at], trial.aside[at])
        self.questions += trial.questions

    def ask_whether(self, positions: Sequence[int], what: str, role: str) -> None:
        self.ask(
            positions,
            f"It is not clear whether these columns {what}: {self.quoted(positions)}. For each, "
            f"say so {HOW_TO_MAP} NAME={role}, or leave it out with --column NAME=ignore.",
        )

    def ask(self, positions: Sequence[int], question: str) -> None:
        """Have the file refused with this question, until the columns are given roles."""
        if positions:
            self.assign(ASKED, positions)
            self.questions.append(question)

    def quoted(self, positions: Sequence[int]) -> str:
        return quote_all([self.names[position] for position in positions], most=6)

    def values_at(self, position: int) -> list[str]:
        """Return the texts in a column of the first rows, without the empty ones."""
        texts = (str(cells[position]).strip() for cells in self.sample)
        return [text for text in texts if text]


def is_prose(values: list[str]) -> bool:
    """Say whether most of the values have three words or more."""
    sentences = [value for value in values if len(value.split()) > 2]
    return len(sentences) > len(values) / 2


def short_name(name: str) -> str:
    """Drop what a tool puts before the researcher's own name for a column."""
    return TOOL_PREFIX.sub("", name)
