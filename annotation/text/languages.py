"""Which languages a study is in, and which of them one worker reads."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from django.conf import global_settings
from django.conf.locale import LANG_INFO

from annotation.worker_groups import ScreenerQuestion

ENGLISH = "en"
# The languages that come with Casebench, each by its own name.
SHIPPED = {
    ENGLISH: "English",
    "es": "Español",
    "de": "Deutsch",
    "fr": "Français",
    "pt": "Português",
    "zh-hans": "简体中文",
    "ar": "العربية",
}
NAMES = {code: str(name) for code, name in global_settings.LANGUAGES}
# With this as a study's language, each worker's is their answer to the screener's `QUESTION_NAME`.
FROM_SCREENER = "screener"
QUESTION_NAME = "language"


@cache
def _codes_by_name() -> dict[str, str]:
    codes = {"zh": "zh-hans", "chinese": "zh-hans", "中文": "zh-hans"}
    for code, name in NAMES.items():
        own_name = LANG_INFO.get(code, {}).get("name_local", name)
        codes |= {each.casefold(): code for each in (code, name, str(own_name))}
    return codes


def code_of(name: str) -> str:
    """Return the code of a language that is written as `de`, `German` or `Deutsch`, or else ""."""
    return _codes_by_name().get(name.casefold(), "")


def is_english(code: str) -> bool:
    return code.partition("-")[0] == ENGLISH


def language_question(
    setting: str, screener: Iterable[ScreenerQuestion]
) -> ScreenerQuestion | None:
    """Return the question by which workers choose their language, if they do."""
    if setting != FROM_SCREENER:
        return None
    return next((each for each in screener if each["name"] == QUESTION_NAME), None)


def languages_of(setting: str, screener: Iterable[ScreenerQuestion]) -> list[str]:
    """Return every language in which a study's pages can be shown."""
    if setting != FROM_SCREENER:
        return [setting]
    question = language_question(setting, screener)
    codes = [code_of(each["value"]) for each in question["answers"]] if question else []
    return list(dict.fromkeys(filter(None, codes))) or [ENGLISH]


def choose_language(offered: Sequence[str], attributes: Mapping[str, str], header: str) -> str:
    """Go by the worker's answer, then by their browser's Accept-Language, and then by the order."""
    if len(offered) > 1:
        if (chosen := code_of(attributes.get(QUESTION_NAME, ""))) in offered:
            return chosen
        for wanted in header.casefold().split(","):
            tag = wanted.partition(";")[0].strip()
            related = [code for code in offered if code.partition("-")[0] == tag.partition("-")[0]]
            if related:
                return tag if tag in related else related[0]
    return offered[0]
