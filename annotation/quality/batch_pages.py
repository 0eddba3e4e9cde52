"""Read what the rules about scripts look at: a batch's pages, and recent workers' answers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.fields.json import KeyTextTransform

from annotation.database.prepared import prepared
from annotation.models import Flag, Participation, Place, Rating, Study, Task, WarmUpAnswer
from annotation.quality.pace import Page
from annotation.questions import OtherAnswers
from annotation.records.timing import texts_of

# A batch is compared with this many others, so that finishing takes no longer in a large study.
COMPARED_WORKERS = 60


@prepared
def _places(participation_id: int) -> QuerySet[Place]:
    places = Place.objects.select_related("task__query", "task__response", "task__response_b")
    return places.filter(participation=participation_id).order_by("position")


@prepared
def _warm_up(participation_id: int) -> QuerySet[WarmUpAnswer]:
    pages = WarmUpAnswer.objects.select_related("task__query", "task__response", "task__response_b")
    return pages.filter(participation=participation_id)


def seconds_by_place(ratings: Sequence[Rating]) -> dict[int, float]:
    """Return how long each answered page could have been read for, in the order of the pages."""
    seconds: dict[int, float] = {}
    spent_going_back = 0.0
    for rating in sorted(ratings, key=lambda each: each.pk):
        if rating.seconds is None:
            continue
        if rating.place_id in seconds:
            # Somebody who changes an answer has had the next page before them too.
            seconds[rating.place_id] += rating.seconds
            spent_going_back += rating.seconds
        else:
            seconds[rating.place_id] = rating.seconds + spent_going_back
            spent_going_back = 0
    return seconds


def pages_of(participation: Participation, ratings: Sequence[Rating]) -> list[Page]:
    """Return the tasks that they were shown, in order. Only those that they rated have a time."""
    seconds = seconds_by_place(ratings)
    places = [each for each in _places(participation.pk) if each.position < participation.position]
    if participation.is_continuation and places:
        # They may have read this page in their first browser.
        seconds.pop(places[0].pk, None)
    warm_up = _warm_up(participation.pk) if participation.warm_up_size else []
    shown: list[tuple[Task, float | None]] = [(each.task, None) for each in warm_up]
    shown += [(each.task, seconds.get(each.pk)) for each in places]
    return [Page(texts_of(task), time) for task, time in shown]


def _text_names(study: Study) -> list[str]:
    return [each["name"] for each in study.other_questions if each["kind"] == "text"]


def free_text(study: Study, answers: OtherAnswers | None) -> list[str]:
    return [str(answers[name]) for name in _text_names(study) if name in answers] if answers else []


def pages_with_text(study: Study, participation: Participation, ratings: Sequence[Rating]) -> int:
    """Count the pages on which they gave free text, with the checks and the warm-up."""
    given = [each.other_answers for each in ratings if each.replaced_at is None]
    given += participation.check_answers.values_list("other_answers", flat=True)
    given += participation.warm_up_answers.values_list("other_answers", flat=True)
    return sum(bool(free_text(study, each)) for each in given)


def _recent(study_id: int) -> QuerySet[Participation, Any]:
    finished = Participation.objects.filter(study=study_id, state=Participation.State.FINISHED)
    return finished.order_by("-ended_at", "-pk").values("pk")[: COMPARED_WORKERS + 1]


@prepared
def recent_without(study_id: int, kind: str) -> QuerySet[Participation]:
    """Find the last finishers who have no flag of this kind."""
    flagged = Exists(Flag.objects.filter(participation=OuterRef("pk"), kind=kind))
    return Participation.objects.filter(~flagged, pk__in=_recent(study_id)).order_by("pk")


@lru_cache(maxsize=32)
def _recent_ratings(*text_names: str) -> Callable[[int], list[tuple[Any, ...]]]:
    """The database picks out the free text, which is quicker than decoding all their answers."""

    def rows(study_id: int) -> QuerySet[Rating, tuple[Any, ...]]:
        ratings = Rating.objects.standing().filter(place__participation__in=_recent(study_id))
        texts = (KeyTextTransform(name, "other_answers") for name in text_names)
        in_order = ratings.order_by("place__position")
        return in_order.values_list("place__participation", "place__task", "answer", *texts)

    return prepared(rows)


def recent_answers(study: Study) -> tuple[dict[int, dict[int, str]], dict[int, list[str]]]:
    """Return the last finishers' answers by task, and their free text, by participation."""
    answers: dict[int, dict[int, str]] = defaultdict(dict)
    texts: dict[int, list[str]] = defaultdict(list)
    rows = _recent_ratings(*_text_names(study))(study.pk)
    for row in rows:
        answers[row[0]][row[1]] = row[2]
    for column in range(3, len(rows[0]) if rows else 0):
        for row in rows:
            if row[column]:
                texts[row[0]].append(row[column])
    return answers, texts
