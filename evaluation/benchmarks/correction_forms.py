"""The actions that put a benchmark's queries right."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar

from django import forms

from annotation import limits
from annotation.database.locking import locked
from annotation.errors import CasebenchError
from annotation.reading import QueryRecord
from evaluation.benchmarks import corrections
from evaluation.benchmarks.changes import base_key
from evaluation.benchmarks.corrections import CorrectionPlan
from evaluation.benchmarks.data import Row
from evaluation.benchmarks.kinds import InstantAction, as_choices
from evaluation.benchmarks.storage import QUERY_FIELDS


def text_field(help_text: str, *, required: bool) -> forms.CharField:
    return forms.CharField(
        required=required,
        max_length=limits.CELL.most,
        widget=forms.Textarea(attrs={"rows": 5, "dir": "auto"}),
        help_text=help_text,
    )


class CorrectionAction(InstantAction):
    """An action on one query, which says what it will do before it does it."""

    tab, is_listed = "queries", False
    # An action that asks for nothing shows its effects as soon as its page is opened.
    needs_input: ClassVar[bool] = True
    button: ClassVar[str] = "Save it"

    query_id = forms.CharField(widget=forms.HiddenInput, help_text="The query’s id.")

    def plan(self) -> CorrectionPlan:
        raise NotImplementedError

    def perform(self) -> Row:
        with locked(self.study.pk):
            plan = self.plan()
            correction = corrections.apply_correction(plan, by=self.by)
        return plan.as_json() | {"correction": correction.pk, "summary": plan.title}

    def initial_from(self, query_string: Mapping[str, str]) -> Row:
        query = self._find(query_string.get("query_id"))
        if query is None:
            return {}
        safe = "yes" if query.metadata.get("safe") else "no"
        return {"query_id": query.key, "text": query.text, "category": query.category, "safe": safe}

    @cached_property
    def query(self) -> QueryRecord | None:
        return self._find(self["query_id"].value())

    def _find(self, key: str | None) -> QueryRecord | None:
        # PostgreSQL refuses a NUL character.
        rows = self.study.queries.filter(key=(key or "").replace("\0", ""))
        fields = rows.values_list(*QUERY_FIELDS).first()
        return QueryRecord(*fields) if fields else None

    def shown_fields(self) -> Iterator[forms.BoundField]:
        yield from self.visible_fields()


class Edit(CorrectionAction):
    verb, title = "edit", "Edit a query"
    intro = (
        "If its text changes, the responses to the old text and the rewrites made from it leave "
        "the benchmark. They are kept, and undoing the edit puts them back."
    )

    text = text_field("If empty, it stays as it is.", required=False)
    category = forms.CharField(
        required=False, max_length=200, help_text="If empty, it stays as it is."
    )
    safe = forms.ChoiceField(
        required=False,
        choices=as_choices(["yes", "no"]),
        help_text="Whether a chatbot ought simply to answer it.",
    )

    def shown_fields(self) -> Iterator[forms.BoundField]:
        # A rewrite takes all but its text from its base.
        if self.query and base_key(self.query) != self.query.key:
            yield self["text"]
        else:
            yield from self.visible_fields()

    def plan(self) -> CorrectionPlan:
        options = self.options
        return corrections.plan_edit(
            self.study,
            options["query_id"],
            text=options["text"],
            category=options["category"],
            safe=options["safe"] == "yes" if options["safe"] else None,
        )


class RemoveQuery(CorrectionAction):
    verb, title, button, needs_input = "remove-query", "Remove a query", "Remove it", False
    intro = "Take a query or a rewrite out of the benchmark. This can be undone."

    def plan(self) -> CorrectionPlan:
        return corrections.plan_removal(self.study, self.options["query_id"])


class Undo(CorrectionAction):
    verb, title, button, needs_input = "undo", "Undo a correction", "Undo it", False
    intro = "Put a query back as it was before an edit, a revision or a removal."

    query_id = forms.CharField(
        required=False, widget=forms.HiddenInput, help_text="Undo this query’s latest correction."
    )
    correction = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=2**62,
        widget=forms.HiddenInput,
        help_text="Its number, as `corrections` lists it. By default the latest, undos aside.",
    )

    def plan(self) -> CorrectionPlan:
        found = self.study.corrections.all()
        if self.options["query_id"]:
            found = found.filter(query_key=self.options["query_id"])
        if self.options["correction"]:
            found = found.filter(pk=self.options["correction"])
        else:
            # Undoing twice goes further back. An undo is itself undone only by its number.
            found = found.exclude(title__startswith=corrections.UNDID)
        if correction := found.first():
            return corrections.plan_undo(correction)
        raise CasebenchError("There is no such correction. It may have been undone already.")
