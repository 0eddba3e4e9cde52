"""Whether two workers' answers or free text are more alike than two people's would be."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from annotation.quality.pace import split_words

# One worker's answers by their task's id, in the order of their pages.
Answers = Mapping[int, str]

MIN_ANSWERS = 10
# A match is a copy only if it is less likely than this by chance.
COPY_CHANCE = 1e-5
# People often write the same thing in fewer words than this.
MIN_WORDS = 10
ASCII_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())


def with_same_answers(own: Answers, others: Mapping[int, Answers]) -> list[int]:
    """Return the keys of the `others` who answered just as this worker did, beyond chance."""
    agreeing = {
        key: shared
        for key, theirs in others.items()
        if len(shared := own.keys() & theirs.keys()) >= MIN_ANSWERS
        and all(own[task] == theirs[task] for task in shared)
    }
    rest = [theirs for key, theirs in others.items() if key not in agreeing]
    by_task = [
        key
        for key, shared in agreeing.items()
        if _is_varied([own[task] for task in shared]) and _is_unusual(own, shared, rest)
    ]
    # Each worker's tasks are shuffled, so the same run of answers owes nothing to the tasks.
    run = list(own.values())
    by_page = [
        key
        for key, theirs in others.items()
        if list(theirs.values()) == run and list(theirs) != list(own)
    ]
    return sorted({*by_task, *(by_page if len(run) >= MIN_ANSWERS and _is_varied(run) else [])})


def _is_varied(answers: Sequence[str]) -> bool:
    """Whether shuffling would hardly ever give these again. Two strict workers are no copies."""
    orders = math.factorial(len(answers))
    for times in Counter(answers).values():
        orders //= math.factorial(times)
    return orders > 1 / COPY_CHANCE


def _is_unusual(own: Answers, tasks: Iterable[int], rest: Collection[Answers]) -> bool:
    """Whether other workers' answers make these unlikely. On easy tasks everybody agrees."""
    chance = 1.0
    for task in tasks:
        given = [theirs[task] for theirs in rest if task in theirs]
        # The two who agree are counted, so a task that few have rated is little evidence.
        chance *= (given.count(own[task]) + 2) / (len(given) + 2)
    return chance < COPY_CHANCE


def with_same_text(
    own: Iterable[str], others: Mapping[int, Iterable[str]], shown: Iterable[str]
) -> list[int]:
    """Return the keys of the `others` who wrote one of these texts, unless it quotes the tasks."""
    written = {_plain(text) for text in set(own) if sum(split_words(text)[1]) >= MIN_WORDS}
    if not written:
        return []
    same = {key: written & set(map(_plain, set(theirs))) for key, theirs in others.items()}
    quotable = " ".join(map(_plain, shown)) if any(same.values()) else ""
    return [key for key, texts in same.items() if any(text not in quotable for text in texts)]


def _plain(text: str) -> str:
    if text.isascii():
        # This gives the same in a tenth of the time, and a batch is compared with many texts.
        return text.encode().translate(None, ASCII_MARKS).lower().decode()
    return "".join(filter(str.isalnum, text.casefold()))
