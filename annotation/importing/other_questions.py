"""Turn a file's further answer columns into questions: as is said or known, never by a guess.

A column of unknown meaning enters no test. Numbers are kept as choices with no positive answer, and
words as free text, since they might identify somebody. Importing the file again with the column's
kind turns the stored answers into that kind.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError
from annotation.importing.options import ImportOptions
from annotation.models import Rating, Study
from annotation.questions import OtherAnswers, OtherQuestion, values_of
from annotation.reading import RowError
from annotation.reading.basics import meanings
from annotation.reading.basics.conversations import as_list
from annotation.reading.basics.records import Dataset
from annotation.reading.basics.values import as_text
from annotation.reading.columns.context_fields import snake_case
from annotation.reading.columns.roles import HOW_TO_MAP, OTHER_ROLES
from annotation.reading.datasets.ratings import answer_order, commonest_spellings, spellings_of
from annotation.studies.question_rules import (
    MAX_QUESTION_LENGTH,
    NAME,
    clean_other_questions,
)
from annotation.text.words import count, name_from, quote, quote_all

Cell = str | list[str]
PREFIX = re.compile(r"^answer[._](?=[a-z])", re.IGNORECASE)
AS_KIND = {
    "scale": "scales, compared by their means",
    "choices": "one choice",
    "several": "several choices",
    "text": "free text",
}


class OtherQuestions:
    """Settles the questions, and puts the ratings' other answers in the form that is stored."""

    def __init__(self, study: Study, dataset: Dataset, options: ImportOptions) -> None:
        self._study, self._dataset, self._options = study, dataset, options
        self._stated = _stated_questions(dataset)
        self._questions = self._stated | {each["name"]: each for each in study.other_questions}
        self.warnings: list[str] = []
        # The other answers of stored ratings whose questions get another kind, by rating.
        self.reread: dict[int, OtherAnswers] = {}
        self._unknown: list[str] = []
        self._names: list[str] = []
        readers = {}
        for column, role in dataset.other_columns.items():
            name = self._name_of(column)
            self._names.append(name)
            if reader := self._settle(column, name, OTHER_ROLES[role]):
                readers[column] = name, reader
        for rating in dataset.ratings if dataset.other_columns else ():
            cells = rating.others or {}
            given = {name: read(cells[at]) for at, (name, read) in readers.items() if at in cells}
            rating.others = {name: each for name, each in given.items() if each is not None} or None
        self._check_warm_up()
        if self._unknown:
            self.warnings.append(
                f"It is not known what the answers in {quote_all(self._unknown)} mean, so they get "
                "no rate, mean or test until you say. Run the same import again with --scale if "
                f"they are points on a scale, or choose each one's kind {HOW_TO_MAP} "
                "NAME=other_scale, other_choice, other_several or other_text."
            )

    @property
    def questions(self) -> list[OtherQuestion]:
        own = [each["name"] for each in self._study.other_questions]
        return [self._questions[name] for name in dict.fromkeys([*own, *self._questions])]

    def describe(self) -> str:
        """Say what is done with the answers to each of the file's other questions."""
        read = [self._questions[name] for name in self._names if name in self._questions]
        sentences = []
        for kind, words in AS_KIND.items():
            if names := [_described(each) for each in read if each["kind"] == kind]:
                sentences.append(f"Other questions read as {words}: {', '.join(names)}.")
        return " ".join(sentences)

    def _name_of(self, column: str) -> str:
        """Find the question that a column answers, by its name or wording, or name a new one."""
        plain = PREFIX.sub("", column)
        name = plain if NAME.fullmatch(plain) else snake_case(plain)
        worded = [key for key, each in self._questions.items() if each["question"] == column]
        if name not in self._questions and worded:
            name = worded[0]
        if NAME.fullmatch(name) and name not in self._names:
            return name
        return name_from(plain, taken=[*self._questions, *self._names])

    def _settle(self, column: str, name: str, said: str) -> Callable[[Cell], Cell | None] | None:
        """Record the column's question, and return a function that reads one of its cells."""
        ratings = self._dataset.ratings
        cells = [each.others[column] for each in ratings if each.others and column in each.others]
        question = self._questions.get(name)
        stored: dict[int, OtherAnswers] = {}
        may_be_unknown = question is not None and self._may_be_unknown(question)
        if question and (said not in ("", question["kind"]) or (may_be_unknown and not said)):
            stored = self._stored_answers(name)
            cells += [answers[name] for answers in stored.values()]
        elif question:
            return self._reader(column, question, cells)
        if not any(_is_answer(cell) for cell in cells):
            self.warnings.append(f"Left out the column {quote(column)}, which has no answers.")
            return None
        try:
            fields = _question_from(cells, said, self._options)
        except CasebenchError as error:
            raise CasebenchError(f"In the column {quote(column)}: {error}") from None
        if question and fields["kind"] == question["kind"]:
            return self._reader(column, question, cells)
        if not said and _lacks_meaning(fields):
            self._unknown.append(column)
        wording = {"name": name, "question": column[:MAX_QUESTION_LENGTH], "required": False}
        given = {**(question or wording), "positive_answer": "", "answers": [], **fields}
        [question] = clean_other_questions([given], given.get("shown_after", []))
        self._questions[name] = question
        read = self._reader(column, question, cells)
        for pk, answers in stored.items():
            if (answer := read(answers[name])) != answers[name]:
                rest = {key: each for key, each in answers.items() if key != name}
                self.reread[pk] = rest if answer is None else {**rest, name: answer}
        return read

    def _may_be_unknown(self, question: OtherQuestion) -> bool:
        """Whether it may lack a meaning only because nobody had said, and now --scale does."""
        is_imported = self._study.state != Study.State.DRAFT and not self._stated
        return _lacks_meaning(question) and bool(self._options.scale) and is_imported

    def _stored_answers(self, name: str) -> dict[int, OtherAnswers]:
        ratings = Rating.objects.filter(place__task__study=self._study.pk or 0)
        rows = ratings.filter(other_answers__has_key=name).values_list("pk", "other_answers")
        return {pk: self.reread.get(pk) or answers or {} for pk, answers in rows}

    def _reader(
        self, column: str, question: OtherQuestion, cells: Sequence[Cell]
    ) -> Callable[[Cell], Cell | None]:
        kind, options = question["kind"], values_of(question)
        spellings = spellings_of(options)
        # In an export, only an empty cell is no answer.
        no_answer = set() if question["name"] in self._stated else set(meanings.NO_VALUE)
        if no_answer and kind != "text":
            no_answer |= meanings.no_answer_codes(spellings)
        if no_answer and kind == "scale":
            no_answer |= _unsure_answers(self._options)
        answers: dict[str, str | None] = {}
        missing: Counter[str] = Counter()
        for text, times in Counter(_texts(cells, kind)).items():
            folded = meanings.fold_answer(text)
            if text in options or folded in spellings:
                answers[text] = text if text in options else spellings[folded]
            elif folded in no_answer:
                answers[text], missing[text] = None, times
            elif kind == "text":
                answers[text] = text
            else:
                raise CasebenchError(
                    f"In the column {quote(column)}, the answer {quote(text)} is not an option. "
                    f"Use one of {quote_all(options)}, or add it to that question's answers."
                )
        if missing:
            found = (f"{quote(text)} ({count(times, 'time')})" for text, times in missing.items())
            self.warnings.append(f"Read {', '.join(found)} in {quote(column)} as no answer.")

        def read(cell: Cell) -> Cell | None:
            given = [answers[text] for text in _texts([cell], kind)]
            if kind == "several":
                # An empty list says that none applies, which is an answer.
                chosen = [option for option in options if option in given]
                return chosen if chosen or not given else None
            return given[0]

        return read

    def _check_warm_up(self) -> None:
        for record in self._dataset.warm_up_answers:
            for name, answer in (record.others or {}).items():
                options = values_of(self._questions[name]) if name in self._questions else []
                given = answer if isinstance(answer, list) else [answer]
                if not all(each in options for each in given):
                    raise CasebenchError(
                        f"A warm-up answer to {quote(name)} is not one of that question's "
                        "answers. Export the ratings again, and import them as a new study."
                    )


def _stated_questions(dataset: Dataset) -> dict[str, OtherQuestion]:
    try:
        questions = clean_other_questions(dataset.other_questions, dataset.answers)
    except (AttributeError, KeyError, TypeError):
        raise CasebenchError(
            'The column "other_questions" is damaged. Export the ratings again.'
        ) from None
    for each in questions:
        # Where they were collected, the first answer was the positive one unless another was named.
        if each["kind"] == "choices" and not _are_numbers(values_of(each)):
            each["positive_answer"] = each["positive_answer"] or values_of(each)[0]
    return {question["name"]: question for question in questions}


def _described(question: OtherQuestion) -> str:
    if question["kind"] != "choices":
        return question["name"]
    if not question["positive_answer"]:
        return f"{question['name']} (counted, until its positive answer is set in the settings)"
    return f"{question['name']} (the share who answered “{question['positive_answer']}”)"


def _lacks_meaning(question: Mapping[str, Any]) -> bool:
    kind = question["kind"]
    return kind == "text" or (kind == "choices" and not question["positive_answer"])


def _are_numbers(values: Sequence[str]) -> bool:
    return all(map(meanings.NUMBER.fullmatch, values))


def _unsure_answers(options: ImportOptions) -> set[str]:
    return meanings.UNSURE | ({meanings.fold_answer(options.unsure)} if options.unsure else set())


def _is_answer(cell: Cell) -> bool:
    return bool(cell) and str(cell).casefold() not in meanings.NO_VALUE


def _list_in(cell: Cell) -> list[str] | None:
    """Return the items of a list, which a CSV cell holds as JSON."""
    with suppress(RowError):
        if (items := as_list(cell, "answer")) != [cell]:
            return [as_text(item, "answer") for item in items]
    return None


def _texts(cells: Sequence[Cell], kind: str) -> list[str]:
    """Return each answer in the cells. Several choices are a list, or have semicolons between."""
    if kind != "several":
        return [each if isinstance(each, str) else _as_json(each) for each in cells]
    texts = []
    for cell in cells:
        items = _list_in(cell)
        texts += str(cell).split(";") if items is None else items
    return [text.strip() for text in texts if text.strip()]


def _as_json(items: list[str]) -> str:
    return json.dumps(items, ensure_ascii=False)


def _question_from(cells: Sequence[Cell], said: str, options: ImportOptions) -> Mapping[str, Any]:
    """Return a question's kind and answers. `said` is the kind that the researcher gave, if any."""
    cells = list(filter(_is_answer, cells))
    if not said and all(_list_in(cell) is not None for cell in cells):
        said = "several"
    if said == "text":
        return {"kind": "text"}
    texts = filter(_is_answer, _texts(cells, said))
    found = sorted(set(commonest_spellings(texts, verbatim=False).values()), key=answer_order)
    meaning = meanings.known_meaning(found)
    kind, values, positive = said or ("choices" if _are_numbers(found) else "text"), found, ""
    if meaning.positive and said in ("", "choices"):
        kind, values, positive = "choices", meaning.answers, meaning.positive[0]
    elif meaning.is_graded and said in ("", "scale"):
        kind, values = "scale", meaning.sure
    elif said == "scale" or (not said and options.scale):
        unsure = _unsure_answers(options)
        sure = [each for each in found if meanings.fold_answer(each) not in unsure]
        # --scale is said of the whole file, which may have free text too.
        numbers = sum(bool(meanings.NUMBER.fullmatch(each)) for each in sure)
        may_be_text = not said and numbers <= len(sure) / 2
        with suppress(*([CasebenchError] if may_be_text else [])):
            kind, values = "scale", meanings.in_scale_order(sure)
    if not said and (kind == "text" or not 2 <= len(values) <= limits.ANSWERS.most):
        return {"kind": "text"}
    answers = [{"value": value, "label": value} for value in values]
    return {"kind": kind, "answers": answers, "positive_answer": positive}
