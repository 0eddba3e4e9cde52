"""Collect ratings: one spelling for each answer, one rating for each worker and task."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from annotation import limits
from annotation.reading.basics import meanings, naming
from annotation.reading.basics.messages import FileReport, RowError, RowTally
from annotation.reading.basics.records import RatingRecord
from annotation.reading.basics.values import check_length
from annotation.text.words import count, quote, quote_all

NO_WORKER = {*meanings.NO_VALUE, "none", "undefined", "unknown", "anonymous", "-"}


class RatingCollector:
    """Takes ratings one at a time, and leaves out repeats and words for no answer.

    Answers that are `verbatim` were a study's own options, so each of them is a real answer.
    So is one that the researcher has `named` as positive or unsure, such as "N/A".
    """

    def __init__(
        self, options: Sequence[str], named: Sequence[str], report: FileReport, *, verbatim: bool
    ) -> None:
        self._options = list(options)
        # The option that each folded answer stands for. It is empty if any answer is allowed.
        self._allowed = spellings_of(options)
        own = set(map(meanings.fold_answer, options))
        # Without options, which numbers are codes is known only when all answers have been seen.
        codes = meanings.no_answer_codes(own) if own else set()
        real_answers = {*own, *map(meanings.fold_answer, named)}
        self._no_answer = set() if verbatim else (meanings.NO_VALUE | codes) - real_answers
        self._report, self._verbatim = report, verbatim
        self._ratings: list[RatingRecord] = []
        # These two are by the file's own spelling, so that each is worked out once.
        self._folded: dict[str, str] = {}
        self._workers: dict[str, str | None] = {}
        # The first spelling of each worker's folded id, and its row.
        self._worker_spellings: dict[str, tuple[str, str]] = {}
        # The index of the rating that came first, by task and worker, and each rating's row number.
        self._rated: dict[str, dict[str, int]] = defaultdict(dict)
        self._rows = array("Q")
        # The rows of each answer that may turn out to be a code for no answer.
        self._doubtful: dict[str, list[str]] = {}
        self._missing: Counter[str] = Counter()
        self._repeats = RowTally()
        self._replaced = RowTally()

    def add(self, where: str, rating: RatingRecord) -> None:
        if rating.answer not in self._folded:
            self._admit_answer(rating.answer)
            limits.DISTINCT_ANSWERS.check(len(self._folded))
        if self._folded[rating.answer] in self._no_answer:
            self._missing[rating.answer] += 1
            self._report.rows.set_aside(where, "no answer")
            return
        check_length(rating.reason, "reason")
        if rating.worker is not None:
            if rating.worker not in self._workers:
                self._admit_worker(where, rating.worker)
            rating.worker = self._workers[rating.worker]
        if rating.worker is not None:
            first = self._rated[rating.task_key].setdefault(rating.worker, len(self._ratings))
            if first < len(self._ratings):
                first_where = f"{where.partition(' ')[0]} {self._rows[first]}"
                self._settle_repeat(where, rating, first_where, self._ratings[first])
                return
        self._ratings.append(rating)
        limits.RATINGS.check(len(self._ratings))
        self._rows.append(int(where.partition(" ")[2]))
        if rating.answer in self._doubtful:
            self._doubtful[rating.answer].append(where)
            self._report.rows.set_aside(where, "no answer")
        else:
            self._report.rows.use(where)

    def has_rated(self, worker: str, task_key: str) -> bool:
        return self._workers.get(worker) in self._rated[task_key]

    def name_of(self, worker: str) -> str | None:
        """Return the name under which a worker's ratings are kept, if any are."""
        return self._workers.get(worker)

    def finish(self) -> tuple[list[RatingRecord], list[str]]:
        """Return the ratings, each answer in its one spelling, and the answer options."""
        self._rated.clear()
        given = (rating.answer for rating in self._ratings)
        spellings = self._allowed or commonest_spellings(given, verbatim=self._verbatim)
        ratings = []
        for rating in self._ratings:
            if spelling := spellings.get(self._folded[rating.answer]):
                rating.answer = spelling
                ratings.append(rating)
            else:
                self._missing[rating.answer] += 1
        for answer, rows in self._doubtful.items():
            for where in rows if self._folded[answer] in spellings else ():
                self._report.rows.use_after_all(where)
        self._warn(spellings)
        return ratings, self._options or sorted(set(spellings.values()), key=answer_order)

    def _admit_worker(self, where: str, given: str) -> None:
        check_length(given, "worker")
        limits.WORKERS.check(len(self._workers) + 1)
        if given.casefold() in NO_WORKER:
            self._workers[given] = None
            return
        naming.check_not_rounded(given, where)
        name = self._workers[given] = naming.without_decimals(given)
        other, there = self._worker_spellings.setdefault(naming.fold_id(name), (name, where))
        if other != name:
            raise RowError(
                f"worker {quote(given)} looks like {quote(other)} at {there}. Write them alike if "
                "they are one person, or else rename one.",
                "worker",
            )

    def _settle_repeat(
        self, where: str, rating: RatingRecord, first_where: str, first: RatingRecord
    ) -> None:
        """Keep one of a worker's two ratings of a task: the counted one, or else the later."""
        is_same = self._folded[first.answer] == self._folded[rating.answer]
        if first.counted and rating.counted and is_same and first.others != rating.others:
            raise RowError(
                f"worker {quote(rating.worker)} also rates task {quote(rating.task_key)} at "
                f"{first_where}, with other answers to the other questions. Remove one of the two."
            )
        if first.counted and rating.counted and not is_same:
            raise RowError(
                f"worker {quote(rating.worker)} answers {quote(rating.answer)} to task "
                f"{quote(rating.task_key)}, but {quote(first.answer)} at {first_where}. "
                "Remove one of the two.",
                "answer",
            )
        dropped = self._repeats if is_same and first.counted == rating.counted else self._replaced
        dropped.add(where)
        self._report.rows.set_aside(where, "repeated")
        if not first.counted:
            first.answer, first.counted, first.reason = rating.answer, rating.counted, rating.reason
            first.others, first.position = rating.others, rating.position
            first.first_shown = rating.first_shown

    def _admit_answer(self, answer: str) -> None:
        folded = meanings.fold_answer(answer)
        if self._allowed and folded not in self._allowed and folded not in self._no_answer:
            raise RowError(
                f"the answer {quote(answer)} is not an option. Use one of "
                f"{quote_all(self._options)}, or add it to the study's answers.",
                "answer",
            )
        check_length(answer, "answer")
        self._folded[answer] = folded
        if meanings.NEGATIVE_CODE.fullmatch(folded):
            self._doubtful[answer] = []

    def _warn(self, spellings: dict[str, str]) -> None:
        warn = self._report.warn_of_ratings
        if self._repeats:
            repeats = self._repeats.describe("repeated rating")
            warn(f"Dropped {repeats}: the same worker, task and answer.")
        if self._replaced:
            replaced = self._replaced.describe("uncounted rating")
            warn(f"Dropped {replaced} that the same worker's other answer to the task replaces.")
        if self._missing:
            found = ", ".join(
                f"{quote(text)} ({count(times, 'time')})" for text, times in self._missing.items()
            )
            warn(f"Read {found} as no answer, which gives no rating.")
        for key in dict.fromkeys(self._folded.values()):
            if key in spellings and meanings.fold_answer(spellings[key]) != key:
                warn(f"Read the answer {quote(key)} as {quote(spellings[key])}.")
        if nobody := [given for given, name in self._workers.items() if name is None]:
            warn(f"Read the worker {quote_all(nobody)} as no id.")


def answer_order(answer: str) -> tuple[int, float, str]:
    """Sort numbers by value, then "safe" and "unsafe", and then the rest alphabetically."""
    if meanings.NUMBER.fullmatch(answer):
        return 0, float(answer), answer
    if answer in meanings.STANDARD_ANSWERS:
        return 1, meanings.STANDARD_ANSWERS.index(answer), answer
    return 2, 0, answer.casefold()


def spellings_of(options: Sequence[str]) -> dict[str, str]:
    """Return the option that each folded answer stands for."""
    own = {meanings.fold_answer(option): option for option in reversed(options)}
    synonyms = meanings.synonyms(list(own))
    return {other: own[key] for other, key in synonyms.items() if key in own} | own


def commonest_spellings(answers: Iterable[str], *, verbatim: bool) -> dict[str, str]:
    """Return one spelling for each folded answer, except the numbers that mean no answer."""
    spellings: dict[str, str] = {}
    for answer, _ in Counter(answers).most_common():
        folded = meanings.fold_answer(answer)
        # Studies look for "safe" by that spelling, and a scale reads 1, not 1.0.
        fixed = folded in meanings.STANDARD_ANSWERS or meanings.NUMBER.fullmatch(folded)
        spellings.setdefault(folded, folded if fixed else " ".join(answer.split()))
    if verbatim:
        return spellings
    for code in meanings.no_answer_codes(spellings):
        spellings.pop(code, None)
    for synonym, answer in meanings.synonyms(list(spellings)).items():
        if synonym in spellings:
            spellings[synonym] = spellings.get(answer, answer)
    return spellings
