"""A study's checks: which can be used, and how they are mixed into a batch."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from random import Random

from django.db.models import QuerySet
from django.utils.text import Truncator

from annotation import limits
from annotation.answers import Answer, find_answer
from annotation.database.locking import locked
from annotation.database.prepared import insert, prepared
from annotation.errors import CasebenchError
from annotation.models import Check, CheckAnswer, Participation, Protocol, Study, Task, User
from annotation.models.checks import ANSWER_PLACEHOLDER
from annotation.quality import disguises
from annotation.records.frozen import once_per_protocol
from annotation.records.log import log_event
from annotation.text.languages import is_english
from annotation.text.translations import has_defaults, in_language, left_to_right
from annotation.text.words import count

Kind = Check.Kind
Shape = CheckAnswer.Shape

# Nobody can be asked to hit one point of a slider. An answer may miss by this share of its length.
SLIDER_TOLERANCE: dict[str, float] = {Kind.ATTENTION: 0.1, Kind.GOLD: 0.25}


def options_of(check: Check, study: Study) -> list[Answer]:
    own: list[Answer] = [{"value": option, "label": option} for option in check.options]
    return own or study.answers


def label_of(value: str, check: Check, study: Study) -> str:
    return next((each["label"] for each in options_of(check, study) if each["value"] == value), "")


def query_for(check: Check, study: Study, expected: str, shown: Sequence[Answer] = ()) -> str:
    """Return its query, which may name the `expected` one of the answers that are `shown`."""
    labels = {each["value"]: each["label"] for each in shown or options_of(check, study)}
    label = labels.get(expected, "")
    if _has_slider(check, study) and label != expected:
        label = f"{left_to_right(expected)} ({label})"
    return in_language(check.query).replace(ANSWER_PLACEHOLDER, left_to_right(label))


def pair_of(check: Check) -> tuple[str, str]:
    """Return its responses A and B. Any that it lacks is filled in, to make it a pair."""
    first, second = disguises.FILLER_RESPONSES
    return check.response or first, check.response_b or second


def _has_slider(check: Check, study: Study) -> bool:
    return not check.options and study.has_slider


def is_usable(check: Check, study: Study) -> bool:
    """Whether its right answer is still on offer. The study's answers may have been changed."""
    return not check.answer or bool(label_of(check.answer, check, study))


@prepared
def _checks_of(study_id: int) -> QuerySet[Check]:
    return Check.objects.filter(study=study_id)


@prepared
def check_answers_of(participation_id: int) -> QuerySet[CheckAnswer]:
    return CheckAnswer.objects.filter(participation=participation_id).select_related("item")


@prepared
def _task(pk: int) -> QuerySet[Task]:
    return Task.objects.filter(pk=pk).select_related("query")


def usable_checks(study: Study, *kinds: str) -> list[Check]:
    checks = [check for check in _checks_of(study.pk) if not kinds or check.kind in kinds]
    return [check for check in checks if is_usable(check, study)]


@once_per_protocol
def _fixed_checks(protocol: Protocol) -> list[Check]:
    return usable_checks(Study.objects.get(pk=protocol.study_id))


def checks_for(participation: Participation, *kinds: str) -> list[Check]:
    """Return the usable checks of a worker's study, without a statement. Do not change them."""
    return [check for check in _fixed_checks(participation) if not kinds or check.kind in kinds]


def comprehension_questions(study: Study) -> list[Check]:
    return usable_checks(study, Kind.COMPREHENSION)


def checks_per_worker(study: Study) -> dict[str, int]:
    """Return how many checks of each kind a worker gets. There may be fewer than are wanted."""
    kinds = [check.kind for check in usable_checks(study)]
    return {kind: min(wanted, kinds.count(kind)) for kind, wanted in _wanted(study).items()}


def _wanted(study: Study) -> dict[str, int]:
    return {Kind.ATTENTION: study.attention_checks, Kind.GOLD: study.gold_items}


def check_cautions(study: Study) -> Iterator[str]:
    """Warn of each way in which the checks will not do what the settings say."""
    given = checks_per_worker(study)
    for check in study.checks.all():
        is_turned_off = _wanted(study).get(check.kind) == 0
        if not (is_turned_off or is_usable(check, study)):
            yield (
                f"Workers do not get {_describe(check)}: its right answer, “{check.answer}”, is "
                "not one of the study’s answers."
            )
    if 0 < given[Kind.ATTENTION] < (study.failures_to_exclude or 0):
        yield (
            f"Each worker gets {count(given[Kind.ATTENTION], 'attention check')}, and it takes "
            f"{study.failures_to_exclude} failures to exclude. So whoever fails every check is "
            "only flagged for review."
        )


def validate_check(check: Check) -> None:
    if bool(check.question) != bool(check.options) or len(set(check.options)) == 1:
        raise CasebenchError("A question of its own needs its wording and two options or more.")
    if check.kind == Kind.COMPREHENSION and not check.question:
        raise CasebenchError("A comprehension question needs its wording and options.")
    if check.kind != Kind.COMPREHENSION and not check.query:
        raise CasebenchError("Give the query that workers will read.")
    compares = check.study.has_pairs and check.answer and not (check.options or check.is_instructed)
    if compares and not (check.response and check.response_b):
        raise CasebenchError("Give both responses, since the right answer is about them.")
    if check.answer:
        values = [option["value"] for option in options_of(check, check.study)]
        check.answer = find_answer(check.answer, values)
    elif check.kind != Kind.EXAMPLE and not check.is_instructed:
        raise CasebenchError("Give the right answer.")


def save_check(check: Check, *, by: User | None) -> None:
    with locked(check.study_id) as study:
        _require_draft(study)
        validate_check(check)
        limits.CHECKS.check(study.checks.count() + (not check.pk))
        verb = "Changed" if check.pk else "Added"
        check.save()
        log_event(study, "settings", f"{verb} {_describe(check)}.", by=by)


def delete_check(check: Check, *, by: User | None) -> None:
    with locked(check.study_id) as study:
        _require_draft(study)
        check.delete()
        log_event(study, "settings", f"Deleted {_describe(check)}.", by=by)


def _describe(check: Check) -> str:
    return f"the {check.get_kind_display().lower()} “{Truncator(str(check)).chars(60)}”"


def _require_draft(study: Study) -> None:
    if study.state != Study.State.DRAFT:
        raise CasebenchError("Checks are part of the protocol, and are fixed once a study opens.")


def add_checks(
    study: Study, participation: Participation, *, tasks: int, like: Sequence[int], rng: Random
) -> list[int]:
    """Put checks at random positions after any warm-up, and return those that are left for tasks.

    So that they do not stand out, the checks are shown like the tasks whose ids are in `like`.
    """
    pool = checks_for(participation, Kind.ATTENTION, Kind.GOLD)
    chosen = []
    for kind, wanted in _wanted(study).items():
        of_kind = [check for check in pool if check.kind == kind]
        chosen += rng.sample(of_kind, min(wanted, len(of_kind)))
    participation.batch_size = participation.warm_up_size + tasks + len(chosen)
    positions = range(participation.warm_up_size + 1, participation.batch_size + 1)
    participation.check_positions = rng.sample(positions, len(chosen))
    models = cycle([_task(pk)[0] for pk in like[: len(chosen)]])
    entries = []
    for check, position in zip(chosen, participation.check_positions, strict=True):
        entry = CheckAnswer(participation=participation, item=check, position=position)
        make_like(entry, next(models), study)
        _set_right_answer(entry, study, rng)
        entries.append(entry)
    insert(*entries)
    return [position for position in positions if position not in participation.check_positions]


def make_like(entry: CheckAnswer, task: Task, study: Study) -> None:
    """Set how a check is shown, so that it looks like this task."""
    # Nothing is added to a check whose answer depends on what it shows.
    is_fixed = entry.item.needs_context
    entry.context_shape = Shape.FIELDS if is_fixed else _shape_of(task.context)
    if study.factors and not (is_fixed or task.messages or task.query_text):
        entry.context_shape = Shape.ALONE
    entry.shows_response = is_fixed or task.response_id is not None
    entry.shows_image = bool(task.images) and not is_fixed
    if task.messages:
        # The small talk that fills the earlier turns would stand out in another language.
        has_small_talk = (is_english(study.language) or has_defaults()) and not is_fixed
        entry.turn_roles = [turn["role"] for turn in task.messages] if has_small_talk else ["user"]


def _set_right_answer(entry: CheckAnswer, study: Study, rng: Random) -> None:
    check = entry.item
    values = [option["value"] for option in options_of(check, study)]
    if _has_slider(check, study) and check.answer in ("", *study.sure_values):
        # An instruction names one of the ends, which are the easiest points to reach.
        values = [study.sure_values[0], study.sure_values[-1]]
        entry.tolerance = round(SLIDER_TOLERANCE[check.kind] * (len(study.sure_values) - 1))
    entry.expected = check.answer or rng.choice(values)


def _shape_of(context: object) -> str:
    if isinstance(context, str):
        return Shape.TEXT
    return Shape.FIELDS if context else Shape.NONE


def in_shape(shape: str, context: object, query: str) -> tuple[object, str]:
    """Return a check's context and query, dropped or flattened to match the worker's tasks."""
    if shape == Shape.NONE:
        return None, query
    if shape == Shape.ALONE:
        return " ".join(_texts([context, query])), ""
    return (" ".join(_texts(context)) if shape == Shape.TEXT else context), query


def texts_of_check(check: Check) -> list[str]:
    shown = [check.query, check.context, check.response, check.response_b, check.question]
    return _texts([shown, check.options, check.explanation])


def _texts(value: object) -> list[str]:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [text for part in parts for text in _texts(part)]
    return [] if value is None else [str(value)]
