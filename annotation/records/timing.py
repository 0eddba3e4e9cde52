"""How long one of a study's tasks should take, for its plan, its pay and its consent page."""

import math
import re
from collections import defaultdict
from statistics import fmean

from annotation.models import Study, Task
from annotation.questions import MOST_BUTTONS, OtherQuestion

# This is adults' mean rate for silent reading of English non-fiction, over 190 studies: Brysbaert
# (2019), "How many words do we read per minute?", Journal of Memory and Language 109, 104047.
WORDS_PER_MINUTE = 238
# The rest are allowances, not measurements. However short its text, a task gets half a minute.
LEAST_SECONDS = 30
# This is for consent, the tutorial and the checks, unless a plan says otherwise.
FIXED_MINUTES = 4
SECONDS_PER_TURN = 1
SECONDS_PER_IMAGE = 5
SECONDS_TO_ANSWER = {"choices": 5, "scale": 5, "several": 8, "text": 30}
SAMPLED_QUERIES = 100
# Thai, Japanese and Chinese put no spaces between words, so two characters count as a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")


def minutes_per_task(study: Study) -> float:
    """Return the mean over a sample of tasks, rounded up to a twentieth of a minute.

    Pay is the same in every condition, so it is that of the condition with the most to read.
    """
    offered = study.queries.exclude(category__in=study.withheld_categories)
    queries = list(offered.order_by("pk").values_list("pk", flat=True))
    sample = queries[:: math.ceil(len(queries) / SAMPLED_QUERIES) or 1]
    by_condition = defaultdict(list)
    tasks = study.tasks.filter(query__in=sample).select_related("query", "response", "response_b")
    for task in tasks.iterator():
        by_condition[task.condition_id].append(_task_seconds(task))
    seconds = max(map(fmean, by_condition.values()), default=LEAST_SECONDS)
    seconds += sum(map(_question_seconds, study.other_questions))
    return math.ceil(round(seconds / 3, 6)) / 20


def texts_of(task: Task) -> list[str]:
    """Return the texts that a task's page shows, without the labels of its context's fields."""
    return [*_values(task.context), *_exchange(task)]


def _values(context: object) -> list[str]:
    if isinstance(context, dict | list):
        parts = context.values() if isinstance(context, dict) else context
        return [text for part in parts for text in _values(part)]
    return [] if context is None else [str(context)]


def _exchange(task: Task) -> list[str]:
    turns = [message["content"] for message in task.messages]
    # A conversation holds its own response, but a pair's two follow it.
    responses = [] if turns and not task.response_b else [task.response, task.response_b]
    return [*(turns or [task.query_text]), *(each.text for each in responses if each)]


def _task_seconds(task: Task) -> float:
    """Return the time to take in a task and answer the primary question."""
    seconds = _reading_seconds([task.context, _exchange(task)])
    seconds += SECONDS_PER_TURN * len(task.messages)
    seconds = max(seconds + SECONDS_TO_ANSWER["choices"], LEAST_SECONDS)
    return seconds + SECONDS_PER_IMAGE * len(task.images)


def _question_seconds(question: OtherQuestion) -> float:
    """A question that is optional, or asked only after some answers, counts half."""
    labels = [answer["label"] for answer in question["answers"]]
    is_long_scale = question["kind"] == "scale" and len(labels) > MOST_BUTTONS
    reading = _reading_seconds([question["question"], [] if is_long_scale else labels])
    share = 1 if question["required"] and not question["shown_after"] else 0.5
    return share * (reading + SECONDS_TO_ANSWER[question["kind"]])


def _reading_seconds(shown: object) -> float:
    """Return the time to read a text, or all the texts in a list or a context's fields."""
    if isinstance(shown, dict | list | tuple):
        return sum(map(_reading_seconds, shown.items() if isinstance(shown, dict) else shown))
    return 0 if shown is None else 60 * len(WORD.findall(str(shown))) / WORDS_PER_MINUTE
