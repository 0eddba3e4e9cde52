"""Check that a restored study's rows fit together, so that no page or analysis trips over them."""

from collections.abc import Callable, Iterator

from django.db import IntegrityError, transaction

from analysis.archives.container import DamagedArchiveError
from analysis.exports.table import ROWS_PER_FETCH
from annotation.errors import CasebenchError
from annotation.models import CheckAnswer, Place, Rating, Study, WarmUpAnswer
from annotation.questions import values_of
from annotation.reading.basics.conversations import check_stored
from annotation.records.closed_questions import closed_question_names
from annotation.records.places import recount
from annotation.records.protocols import digest_of, read_protocol

CONVERSATIONS_PER_FETCH = 20


def check_consistency(study: Study) -> None:
    if fault := next(_faults(study), None):
        raise DamagedArchiveError(fault)
    try:
        with transaction.atomic():
            recount(study.tasks.all())
    except IntegrityError:
        raise DamagedArchiveError("a task has more places than its target") from None


def _faults(study: Study) -> Iterator[str]:
    protocols = list(study.protocols.order_by("version"))
    for protocol in protocols:
        if digest_of(protocol.content) != protocol.digest:
            yield f"protocol version {protocol.version} does not match its hash"
    frozen = read_protocol(protocols[-1]).images if protocols else {}
    stored = dict(study.images.values_list("name", "sha256"))
    shown = study.tasks.exclude(messages=[], images=[]).values_list("messages", "images")
    # An archive without texts has no images, and then its tasks name none.
    needed, fault = set(stored), ""
    # A cursor is read to its end, because the study is deleted next if anything is wrong.
    for messages, images in shown.iterator(CONVERSATIONS_PER_FETCH):
        try:
            check_stored(messages, images)
            needed.update(image["name"] for image in images)
        except CasebenchError as error:
            fault = str(error).removesuffix(".").replace("A task", "a task", 1)
    if fault:
        yield fault
    if not isinstance(frozen, dict) or any(
        stored.get(name) != frozen[name] for name in needed & {*frozen}
    ):
        yield "an image is missing, or is not the one that the protocol names"
    ratings = Rating.objects.filter(place__task__study=study)
    if ratings.exclude(answer__in=study.answer_values).exists():
        yield "a rating is not one of the study's answers"
    yield from _faults_of_variations(study)
    warm_up = WarmUpAnswer.objects.filter(participation__study=study)
    if warm_up.exclude(answer__in=["", *study.answer_values]).exists():
        yield "a warm-up answer is not one of the study's answers"
    if study.judges.exclude(question__in=["", *closed_question_names(study)]).exists():
        yield "a judge answers a question that the study does not ask"
    fits = _test_of_answers(study)
    for pages in (ratings, warm_up, CheckAnswer.objects.filter(participation__study=study)):
        given = pages.filter(other_answers__isnull=False).values_list("other_answers", flat=True)
        if sum(not fits(each) for each in given.iterator(ROWS_PER_FETCH)):
            yield "an answer does not fit the study's other questions"


def _faults_of_variations(study: Study) -> Iterator[str]:
    known = {(each["name"], level["name"]) for each in study.factors for level in each["levels"]}
    for levels, first, second in study.tasks.values_list("levels", "response", "response_b"):
        if not known.issuperset(levels.items()):
            yield "a task has a level that the study lacks"
        if second and not first:
            yield "a pair lacks its first response"
    places = Place.objects.filter(task__study=study)
    for pages in (places, WarmUpAnswer.objects.filter(task__study=study), study.rulings):
        if pages.exclude(first_shown__in=["", "a", "b"]).exists():
            yield "the response that was shown first is neither a nor b"


def _test_of_answers(study: Study) -> Callable[[object], bool]:
    kinds = {each["name"]: each["kind"] for each in study.other_questions}
    values = {each["name"]: set(values_of(each)) for each in study.other_questions}

    def fits(name: str, answer: object) -> bool:
        if name not in kinds or isinstance(answer, list) != (kinds[name] == "several"):
            return False
        chosen = answer if isinstance(answer, list) else [answer]
        is_text = kinds[name] == "text"
        return all(isinstance(each, str) and (is_text or each in values[name]) for each in chosen)

    return lambda given: isinstance(given, dict) and all(map(fits, given, given.values()))
