"""Draw a page's questions, with what the worker has entered so far, and read what they send."""

import json
import pickle
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby, pairwise, zip_longest

from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from annotation import limits
from annotation.answers import Answer, shortcut_keys
from annotation.collection.steps import Given, Item
from annotation.models import Study
from annotation.questions import (
    OtherQuestion,
    SentAnswers,
    filled_in,
    is_slider,
    problem_with,
    values_of,
)
from annotation.text.translations import left_to_right, wording_key

PRIMARY = "answer"
# The style sheet has a rule for each of these widths, in rem, at which a scale becomes a row.
ROW_WIDTHS = (16, 19, 21, 25, 30, 40)
MOST_SPREAD_ANCHORS = 5
WIDE = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
SHORT_NUMBER = re.compile(r"-?\d{1,2}")


@dataclass(frozen=True)
class Entered:
    """What stands in a page's form. Nothing about it has been checked."""

    answers: Sequence[str] = ()
    others: SentAnswers = field(default_factory=dict)

    @classmethod
    def from_form(cls, form: QueryDict) -> "Entered":
        others = {
            name.removeprefix(f"{PRIMARY}_"): values
            for name, values in form.lists()
            if name.startswith(f"{PRIMARY}_")
        }
        return cls(form.getlist(PRIMARY), others)

    @classmethod
    def from_saved(cls, given: Given) -> "Entered":
        others = {
            name: [each] if isinstance(each, str) else each for name, each in given.others.items()
        }
        return cls([given.answer], others)

    @property
    def answer(self) -> str:
        """A slider may have a box to tick beside it. Using both gives no answer."""
        given = set(filter(None, self.answers))
        return given.pop() if len(given) == 1 else ""

    def fields(self) -> list[tuple[str, str]]:
        others = [
            (f"{PRIMARY}_{name}", value) for name, values in self.others.items() for value in values
        ]
        return [(PRIMARY, self.answer), *others]


@dataclass
class Control:
    """One question, as its template needs it."""

    name: str
    question: OtherQuestion
    # The unsure answer of a scale, which is not one of its points.
    apart: Answer | None = None
    # The primary answers after which it is asked, in words.
    only_after: str = ""
    entered: Sequence[str] = ()
    problem: str = ""
    has_focus: bool = False

    @cached_property
    def points(self) -> list[Answer]:
        return [answer for answer in self.question["answers"] if answer != self.apart]

    @cached_property
    def kind(self) -> str:
        kind = self.question["kind"]
        values = [point["value"] for point in self.points]
        return "slider" if kind == "scale" and is_slider(values) else kind

    @property
    def options(self) -> list[tuple[Answer, str | None]]:
        """Return the answers with their number keys. The one that stands apart comes last."""
        answers = [*self.points, self.apart] if self.apart else self.points
        return list(zip_longest(answers, shortcut_keys(answers)))

    @property
    def typed(self) -> str:
        ticked = self.apart["value"] if self.apart else None
        return next((text for text in self.entered if text != ticked), "")

    @property
    def is_always_required(self) -> bool:
        """Whether a browser can insist on it, even one that runs no scripts."""
        return self.question["required"] and not self.only_after

    @property
    def shown_after_json(self) -> str:
        return json.dumps(self.question["shown_after"], separators=(",", ":"))

    @cached_property
    def anchors(self) -> list[Answer]:
        """Return the labelled points of a scale that is drawn as numbers."""
        labelled = [point for point in self.points if point["label"] != point["value"]]
        is_numbered = len(labelled) < len(self.points) and all(
            SHORT_NUMBER.fullmatch(point["value"]) for point in self.points
        )
        return labelled if self.kind == "slider" or (self.kind == "scale" and is_numbered) else []

    @property
    def spread_anchors(self) -> list[Answer]:
        """Return the points to name along the scale. Even steps put each under its own place."""
        ends = [self.points[0], self.points[-1]]
        named = [point for point in self.points if point in ends or point in self.anchors]
        steps = {self.points.index(b) - self.points.index(a) for a, b in pairwise(named)}
        return named if len(steps) == 1 and len(named) <= MOST_SPREAD_ANCHORS else ends

    @property
    def listed_anchors(self) -> list[Answer]:
        spread = self.spread_anchors
        return [anchor for anchor in self.anchors if anchor not in spread]

    @property
    def row_width(self) -> int | None:
        """Return the width from which a scale is one row, in which no word is broken."""
        if self.kind != "scale":
            return None
        texts = [point["value" if self.anchors else "label"] for point in self.points]
        # A line may break after any Chinese or Japanese character, and each is two letters wide.
        texts = [WIDE.sub("xx ", text) for text in texts]
        letters = max(max(len(word), len(text) / 4) for text in texts for word in text.split(" "))
        needed = len(texts) * max(0.45 * letters + 0.5, 1.7)
        return next((width for width in ROW_WIDTHS if width >= needed), None)


def primary_question(study: Study, item: Item) -> tuple[OtherQuestion, str]:
    """Return the primary question in the form of the others, and its scale's unsure answer."""
    # A check may have answers of its own.
    is_scale = study.is_graded and [each["value"] for each in item.answers] == study.answer_values
    question = OtherQuestion(
        name="",
        kind="scale" if is_scale else "choices",
        question=item.question,
        answers=item.answers,
        positive_answer="",
        required=True,
        shown_after=[],
    )
    return question, study.unsure_answer if is_scale else ""


def questions_html(
    study: Study, item: Item, entered: Entered | None = None, *, is_refused: bool = False
) -> SafeString:
    primary, unsure = primary_question(study, item)
    questions = [primary, *item.other_questions]
    if entered is None:
        # They are pickled to make a key, since JSON takes four times as long over a slider.
        return _blank_html(pickle.dumps(questions), unsure, wording_key())
    controls = _controls(questions, unsure)
    for control in controls:
        name = control.question["name"]
        control.entered = entered.others.get(name, ()) if name else entered.answers
        if is_refused:
            control.problem = _problem_in_words(control, entered.answer)
    if first := next((control for control in controls if control.problem), None):
        first.has_focus = True
    return render_to_string("worker/_questions.html", {"controls": controls})


@lru_cache(maxsize=128)
def _blank_html(pickled_questions: bytes, unsure: str, _wording: str) -> SafeString:
    """Nearly every page has the same empty form, and drawing it costs more than a rating."""
    controls = _controls(pickle.loads(pickled_questions), unsure)
    return render_to_string("worker/_questions.html", {"controls": controls})


def _controls(questions: Sequence[OtherQuestion], unsure: str) -> list[Control]:
    first, *others = questions
    apart = next((answer for answer in first["answers"] if answer["value"] == unsure), None)
    primary = Control(PRIMARY, first, apart)
    return [
        primary,
        *(
            Control(f"{PRIMARY}_{each['name']}", each, only_after=_in_words(primary, each))
            for each in others
        ),
    ]


def _in_words(primary: Control, question: OtherQuestion) -> str:
    """Name the primary answers after which a question is asked, and a slider's by their ranges."""
    after = question["shown_after"]
    ranged = primary.points if primary.kind == "slider" else []
    names = []
    for is_after, run in groupby((point["value"] for point in ranged), key=after.__contains__):
        if is_after:
            low, *rest = run
            names.append(f"{low}–{rest[-1]}" if rest else low)
    single = [answer for answer in primary.question["answers"] if answer not in ranged]
    names += [_("“%(label)s”") % answer for answer in single if answer["value"] in after]
    return _(" or ").join(names)


def _problem_in_words(control: Control, primary_answer: str) -> str:
    question = control.question
    # Until the primary question is answered, nobody can say whether this one is asked.
    if question["shown_after"] and not primary_answer:
        return ""
    given = filled_in(control.entered)
    problem = problem_with(question, primary_answer, given)
    if problem == "not asked":
        return _("This does not go with your first answer. Clear it, or change that answer.")
    if problem == "too long":
        message = _("Please shorten this to %(most)d characters. It has %(length)d.")
        return message % {"most": limits.FREE_TEXT.most, "length": len(given[0])}
    if problem and control.kind == "slider":
        if len(given) > 1 and set(given) <= set(values_of(question)):
            return _("Please give a number or tick the box, but not both.")
        low, high = (left_to_right(control.points[end]["value"]) for end in (0, -1))
        return _("Please give a whole number from %(low)s to %(high)s.") % {
            "low": low,
            "high": high,
        }
    return _("Please answer this question.") if problem else ""
