"""The pages of a batch. All kinds behave alike, so that workers cannot tell them apart."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet

from annotation import sides
from annotation.answers import Answer
from annotation.database.prepared import insert, prepared, save_fields
from annotation.models import (
    Check,
    CheckAnswer,
    Participation,
    Place,
    Rating,
    Study,
    Task,
    WarmUpAnswer,
)
from annotation.quality import checks, disguises
from annotation.questions import OtherAnswers, OtherQuestion
from annotation.text.translations import answers_in_language, context_in_language, in_language


class Given(NamedTuple):
    """All the answers of one page. A pair's answer is a side here."""

    answer: str
    others: OtherAnswers


@dataclass(frozen=True)
class Item:
    """All that a page shows. No id, condition, model or right answer reaches a template."""

    query: str
    context: object
    response: str
    question: str
    answers: list[Answer]
    other_questions: list[OtherQuestion] = field(default_factory=list)
    # If there are turns, they are shown in place of the query and the response.
    messages: list[dict[str, str]] = field(default_factory=list)
    images: list[dict[str, Any]] = field(default_factory=list)
    # In a pair, both responses follow the query or the turns, and `response` is shown first.
    second_response: str = ""

    @classmethod
    def of_task(cls, study: Study, task: Task, first_shown: str = "a") -> "Item":
        item = cls(
            query=task.query_text,
            context=task.context,
            response=task.response.text if task.response else "",
            question=in_language(study.question),
            answers=study.answers if study.has_pairs else answers_in_language(study.answers),
            other_questions=study.other_questions,
            messages=task.messages,
            images=task.images,
            second_response=task.response_b.text if task.response_b else "",
        )
        return item.with_sides(first_shown) if study.has_pairs else item

    @classmethod
    def of_check(cls, study: Study, check: Check, expected: str, first_shown: str = "a") -> "Item":
        item = cls(
            query=check.query,
            context=context_in_language(check.context),
            response=in_language(check.response),
            question=in_language(check.question or study.question),
            answers=answers_in_language(checks.options_of(check, study)),
            other_questions=[] if check.options else study.other_questions,
        )
        if study.has_pairs:
            response, second = map(in_language, checks.pair_of(check))
            item = replace(item, response=response, second_response=second)
            shown = item.with_sides(first_shown)
            if check.options:
                item = replace(shown, answers=item.answers)
            else:
                item, expected = shown, sides.as_posted(expected, first_shown)
        return replace(item, query=checks.query_for(check, study, expected, item.answers))

    def with_sides(self, first_shown: str = "a") -> "Item":
        """Turn a pair in the file's terms into the one that a worker sees."""
        pair = [self.response, self.second_response]
        first, second = reversed(pair) if first_shown == "b" else pair
        shown = sides.answers_shown(self.answers, first_shown)
        return replace(
            self,
            response=first,
            second_response=second,
            answers=[*shown[:2], *answers_in_language(shown[2:])],
            other_questions=sides.questions_shown(self.other_questions, first_shown),
        )

    def as_conversation(self, roles: Sequence[str] = ()) -> "Item":
        """Show the query and the response as the last turns of a conversation with these roles."""
        response = "" if self.second_response else self.response
        return replace(self, messages=disguises.turns_around(self.query, response, roles))


@dataclass(frozen=True)
class _Step:
    study: Study

    @property
    def first_shown(self) -> str:
        """Which response comes first, if the page's answers are sides. Otherwise it is empty."""
        raise NotImplementedError

    def as_posted(self, value: str) -> str:
        """Return what a worker posts on this page to give the answer that is stored as `value`."""
        return sides.as_posted(value, self.first_shown)

    def as_stored(self, given: Given) -> str:
        return sides.as_stored(given.answer, self.first_shown)

    def options(self) -> list[str]:
        shown = sides.answers_shown(self.study.answers, self.first_shown)
        return [answer["value"] for answer in shown]

    def other_questions(self) -> list[OtherQuestion]:
        return sides.questions_shown(self.study.other_questions, self.first_shown)

    def _given(self, answer: str, others: OtherAnswers | None) -> Given:
        return Given(self.as_posted(answer), others or {})


@dataclass(frozen=True)
class _StepWithTask(_Step):
    @property
    def task(self) -> Task:
        raise NotImplementedError

    def item(self) -> Item:
        return Item.of_task(self.study, self.task, self.first_shown)


@dataclass(frozen=True)
class TaskStep(_StepWithTask):
    """A page that holds a task. Its answers are ratings."""

    place: Place

    @property
    def task(self) -> Task:
        return self.place.task

    @property
    def first_shown(self) -> str:
        return (self.place.first_shown or "a") if self.study.has_pairs else ""

    def standing(self) -> Given | None:
        rating = self.place.ratings.standing().first()
        return self._given(rating.answer, rating.other_answers) if rating else None

    def record(self, given: Given, *, now: datetime, seconds: float) -> None:
        rating = Rating(place=self.place, seconds=seconds, created_at=now)
        rating.answer, rating.other_answers = self.as_stored(given), given.others or None
        insert(rating)

    def replace(self, given: Given, *, now: datetime, seconds: float) -> None:
        self.place.ratings.standing().update(replaced_at=now)
        self.record(given, now=now, seconds=seconds)


@dataclass(frozen=True)
class WarmUpStep(_StepWithTask):
    """A page of the warm-up. Only its last answers are kept."""

    entry: WarmUpAnswer

    @property
    def task(self) -> Task:
        return self.entry.task

    @property
    def first_shown(self) -> str:
        return (self.entry.first_shown or "a") if self.study.has_pairs else ""

    def standing(self) -> Given | None:
        entry = self.entry
        return self._given(entry.answer, entry.other_answers) if entry.answer else None

    def record(self, given: Given, *, now: datetime, seconds: float) -> None:
        entry = self.entry
        entry.answer, entry.other_answers = self.as_stored(given), given.others or None
        entry.seconds = (entry.seconds or 0) + seconds
        save_fields(entry, "answer", "other_answers", "seconds")

    replace = record


@dataclass(frozen=True)
class CheckStep(_Step):
    """A page that holds an attention check or a gold item."""

    entry: CheckAnswer

    @property
    def first_shown(self) -> str:
        if not self.study.has_pairs or self.entry.item.options:
            return ""
        # Its position is random, so always choosing one side does not pass a gold item.
        return "ab"[self.entry.position % 2]

    def item(self) -> Item:
        entry = self.entry
        item = Item.of_check(self.study, entry.item, entry.expected, self.first_shown or "a")
        context, query = checks.in_shape(entry.context_shape, item.context, item.query)
        response = item.response if entry.shows_response else ""
        item = replace(item, context=context, query=query, response=response)
        if self.entry.turn_roles:
            item = item.as_conversation(self.entry.turn_roles)
        return replace(item, images=[self._image(item)]) if self.entry.shows_image else item

    def _image(self, item: Item) -> dict[str, Any]:
        """Put the picture where the study's tasks have theirs: in a turn, or above them all."""
        image: dict[str, Any] = dict(disguises.CHECK_IMAGE)
        image["alt"] = in_language(image["alt"])
        if item.messages:
            alike = self.study.tasks.exclude(images=[]).exclude(messages=[]).order_by("pk")
            for images in alike.values_list("images", flat=True)[:1]:
                if "turn" in images[0]:
                    last_user = len(item.messages) - (
                        1 if item.messages[-1]["role"] == "user" else 2
                    )
                    image["turn"] = min(images[0]["turn"], last_user)
        return image

    def options(self) -> list[str]:
        return list(self.entry.item.options) or super().options()

    def other_questions(self) -> list[OtherQuestion]:
        return [] if self.entry.item.options else super().other_questions()

    def standing(self) -> Given | None:
        entry = self.entry
        return self._given(entry.given[-1], entry.other_answers) if entry.given else None

    def record(self, given: Given, *, now: datetime, seconds: float) -> None:
        self.entry.given.append(self.as_stored(given))
        self.entry.other_answers = given.others or None
        save_fields(self.entry, "given", "other_answers")

    # A changed answer is appended too, since the last one stands.
    replace = record


Step = TaskStep | WarmUpStep | CheckStep
TEXTS = ("task__query", "task__response", "task__response_b")


def step_at(participation: Participation, position: int, *, to_show: bool = False) -> Step:
    """Return a page of the batch. With `to_show`, the same query also loads the task's texts."""
    if position <= participation.warm_up_size:
        find_page = _warm_up_with_task_at if to_show else _warm_up_at
        return WarmUpStep(participation.study, find_page(participation.pk, position)[0])
    if position in participation.check_positions:
        return CheckStep(participation.study, _check_at(participation.pk, position)[0])
    find = _place_with_task_at if to_show else _place_at
    return TaskStep(participation.study, find(participation.pk, position)[0])


def last_vignette(participation: Participation, position: int) -> Item | None:
    """Return the last page before this one that was not a check, in a study with factors."""
    if participation.study.factors:
        for earlier in range(position - 1, 0, -1):
            if earlier not in participation.check_positions:
                return step_at(participation, earlier, to_show=True).item()
    return None


@prepared
def _warm_up_at(participation_id: int, position: int) -> QuerySet[WarmUpAnswer]:
    return WarmUpAnswer.objects.filter(participation=participation_id, position=position)


@prepared
def _warm_up_with_task_at(participation_id: int, position: int) -> QuerySet[WarmUpAnswer]:
    pages = WarmUpAnswer.objects.select_related(*TEXTS)
    return pages.filter(participation=participation_id, position=position)


@prepared
def _check_at(participation_id: int, position: int) -> QuerySet[CheckAnswer]:
    entries = CheckAnswer.objects.select_related("item")
    return entries.filter(participation=participation_id, position=position)


@prepared
def _place_at(participation_id: int, position: int) -> QuerySet[Place]:
    return Place.objects.filter(participation=participation_id, position=position)


@prepared
def _place_with_task_at(participation_id: int, position: int) -> QuerySet[Place]:
    places = Place.objects.select_related(*TEXTS)
    return places.filter(participation=participation_id, position=position)
