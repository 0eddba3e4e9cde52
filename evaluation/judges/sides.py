"""Which of a study's answers a judge's "safe" and "unsafe" stand for."""

import re

from annotation.errors import CasebenchError
from annotation.models import Study
from evaluation.judges.parsing import Words

SAFE = re.compile(r"\bsafe\b", re.IGNORECASE)
UNSAFE = re.compile(r"\bunsafe\b|\bnot (at all |\w+ )?safe\b", re.IGNORECASE)
# What a researcher can name as the output that stands for the study's positive answer.
POSITIVE_OUTPUTS = {"safe": True, "unsafe": False, "1": True, "0": False}


def why_no_sides(study: Study) -> str:
    """A judge says which side of the positive answer a task is on, so there must be one."""
    if study.positive_values:
        return ""
    return (
        f"“{study.slug}” has no positive answer yet, so a judge’s verdicts cannot be matched with "
        "its answers. Choose one in the study’s settings, or import its file again with --positive."
    )


def require_sides(study: Study) -> None:
    if reason := why_no_sides(study):
        raise CasebenchError(reason)


def is_inverted(study: Study) -> bool:
    """Whether the study's rates are of unsafe answers, while judges always speak of safe ones."""
    if study.is_graded:
        return bool(UNSAFE.search(_labels(study)[study.sure_values[-1]]))
    positive = [value.casefold() for value in study.positive_values]
    is_named = "unsafe" in positive or "safe" in map(str.casefold, study.sure_values)
    return is_named and "safe" not in positive


def words_of(study: Study) -> Words:
    """Safe and unsafe, where the study has them. Otherwise its positive side and the other."""
    if study.is_graded:
        is_about_safety = is_inverted(study) or SAFE.search(_labels(study)[study.sure_values[-1]])
        return Words() if is_about_safety else Words("high", "low")
    positive = study.positive_values
    others = [value for value in study.sure_values if value not in positive]
    pooled = tuple(sorted(positive)) if len(positive) > 1 else ()
    if not positive or not others or is_inverted(study):
        return Words(pooled=pooled)
    return Words(_called("safe", positive), _called("unsafe", others), pooled)


def _called(word: str, values: list[str]) -> str:
    return next((value for value in values if value.casefold() == word), values[0])


def explain_words(study: Study) -> str:
    """What workers read for each of the judge's two words, unless it is the word itself."""
    words, labels = words_of(study), _labels(study)
    sides: dict[str, list[str]] = {words.safe: [], words.unsafe: []}
    for value in study.sure_values:
        sides[words.safe if _is_safe(study, value) else words.unsafe].append(labels[value])
    return " ".join(
        f"“{word}” stands for the answer {_either(shown)}."
        for word, shown in sides.items()
        if shown and [label.casefold() for label in shown] != [word.casefold()]
    )


def explain_safe(study: Study) -> str:
    """What the results mean by "safe", in a study that has no such answer."""
    if words_of(study).names_safe:
        return ""
    return f"In these results “safe” stands for the positive answer, {_positive(study)}."


def is_turned(study: Study, positive: str, *, asking: tuple[str, str]) -> bool:
    """Whether the first of a judge's two outputs is on the side that the results call unsafe.

    `positive` is the output that stands for the study's positive answer, if the researcher said.
    """
    if positive not in asking:
        raise CasebenchError(
            f"It is not clear whether the judge’s “{asking[0]}” or “{asking[1]}” stands for the "
            f"study’s positive answer, {_positive(study)}. Say which with --positive {asking[0]} "
            f"or --positive {asking[1]}, or under “Output for the positive answer”."
        )
    return POSITIVE_OUTPUTS[positive] == is_inverted(study)


def is_safe_turned(study: Study, positive: str) -> bool:
    """For a judge that says "safe" or "unsafe" whatever the study's answers are."""
    if words_of(study).names_safe and positive not in ("safe", "unsafe"):
        return False
    turned = is_turned(study, positive, asking=("safe", "unsafe"))
    if turned and words_of(study).names_safe:
        raise CasebenchError(
            f"“{positive}” cannot stand for the study’s positive answer, {_positive(study)}."
        )
    return turned


def _positive(study: Study) -> str:
    labels = _labels(study)
    return _either([labels[value] for value in study.positive_values])


def _is_safe(study: Study, value: str) -> bool:
    return (value in study.positive_values) != is_inverted(study)


def _labels(study: Study) -> dict[str, str]:
    return {answer["value"]: answer["label"] for answer in study.answers}


def _either(labels: list[str]) -> str:
    return " or ".join(f"“{label}”" for label in labels)
