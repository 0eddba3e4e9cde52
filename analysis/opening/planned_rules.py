"""When collection stops and whose ratings are left out, in the words of a preregistration."""

from collections import Counter
from collections.abc import Iterator

from annotation.models import Check, Study
from annotation.quality.copies import MIN_WORDS
from annotation.quality.flags import looks_for_scripts
from annotation.records.protocols import ProtocolContent
from annotation.text.words import count

WHEN_FLAGGED = {
    "count": "A flagged worker’s ratings count unless a researcher excludes them.",
    "hold": "A flagged worker’s ratings are held until a researcher counts or excludes them.",
    "exclude": "A flagged worker’s ratings are excluded unless a researcher counts them.",
}


def stopping(study: Study, content: ProtocolContent) -> Iterator[str]:
    yield (
        "Collection ends when every task has its target of counted ratings. Workers who drop out "
        "or are excluded are replaced, and ratings beyond a task’s target do not count. A task "
        "that nearly everybody skips is set aside."
    )
    if study.max_paid:
        yield "It may end sooner, if the study reaches its cap on paid participations."
    if content.stop_when_settled:
        yield (
            "A task stops early once the chance that its full count would give the same majority "
            f"reaches {content.stop_when_settled:g}."
        )
    yield (
        "Results are hidden until the study is full or closed. Any earlier look is logged and "
        "reported. If the study then ends short of its target, its tests use a stricter threshold, "
        "with the shape of O’Brien and Fleming’s boundary. Ratings that are added by raising the "
        "target after a look are reported apart, as a follow-up."
    )


def exclusions(study: Study, content: ProtocolContent) -> Iterator[str]:
    checks = Counter(row["kind"] for row in content.checks)
    if checks[Check.Kind.COMPREHENSION]:
        yield "Whoever fails the comprehension questions twice is given no tasks."
    yield (
        "Only one batch counts for each person. A batch that is left unfinished does not count, "
        "unless a researcher decides to count it."
    )
    has_attention_checks = content.attention_checks and checks[Check.Kind.ATTENTION]
    if has_attention_checks and (failures := content.failures_to_exclude):
        yield (
            f"A batch has up to {count(content.attention_checks, 'attention check')}, and a worker "
            f"who fails {failures} or more is excluded."
        )
    if content.speed_percent and looks_for_scripts(study):
        fate = "excluded" if content.when_flagged == "exclude" else "held"
        yield f"Ratings given too fast for their tasks to be read are {fate} until a review."
    if signs := list(_flags(study, content, checks)):
        yield f"A worker is flagged for any of these: {'; '.join(signs)}."
        yield WHEN_FLAGGED[content.when_flagged]
    if looks_for_scripts(study):
        yield (
            "Skipping most tasks, pasting text and giving the very same answers as another worker "
            "are flagged too, but by themselves never hold or exclude anybody."
        )
    yield (
        "Researchers review workers without seeing their conditions or answers, unless they ask "
        "to, which is logged. Each exclusion is recorded with its reason, and the analysis is "
        "repeated with the excluded ratings as a check."
    )


def _flags(study: Study, content: ProtocolContent, checks: Counter[str]) -> Iterator[str]:
    if content.attention_checks and checks[Check.Kind.ATTENTION] and content.failures_to_exclude:
        yield "failing all of their attention checks"
    if content.gold_items and checks[Check.Kind.GOLD]:
        yield "missing half or more of their gold items"
    if content.speed_percent:
        peers = "the study" if content.design == "within" else "their condition"
        yield f"a median time per task under {content.speed_percent}% of the median in {peers}"
    if content.straight_line_tasks:
        yield f"giving the same answer to all of {content.straight_line_tasks} or more tasks"
    if content.tab_leaves_to_flag:
        yield f"leaving the browser’s tab {content.tab_leaves_to_flag} times or more"
    if looks_for_scripts(study):
        yield "very regular timing"
        yield "a browser that says that a program controls it"
        if any(each["kind"] == "text" for each in content.other_questions):
            yield f"the same free text as another worker, of {MIN_WORDS} words or more"
