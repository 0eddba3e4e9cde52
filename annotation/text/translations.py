"""Translate workers' pages from the catalogues as they stood when a protocol was frozen.

There are two for each language. `django` has the pages' own words, and `defaults` has the texts
that a study starts with, which are stored in English and found here by their exact wording.
"""

import gettext
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

from django.conf import settings
from django.utils.translation import get_language_bidi, to_locale, trans_real

from annotation.answers import Answer
from annotation.text.languages import is_english

SHIPPED_FOLDER = Path(__file__).parent.parent / "locale"


class Translations(TypedDict):
    """One language's texts, by their English. A plural has a list of its forms."""

    pages: dict[str, str | list[str]]
    defaults: dict[str, str]


def installed(language: str) -> Translations:
    """Return today's translations. Those in the data folder go before those that are shipped."""
    folders = (SHIPPED_FOLDER, *settings.LOCALE_PATHS)
    pages, defaults = (_read(domain, language, folders) for domain in ("django", "defaults"))
    return Translations(pages=pages, defaults=defaults)


@cache
def _read(domain: str, language: str, folders: tuple[Path, ...]) -> dict[str, Any]:
    texts: dict[str, Any] = {}
    for folder in folders:
        for path in reversed(gettext.find(domain, folder, [to_locale(language)], all=True)):
            with Path(path).open("rb") as file:
                entries = gettext.GNUTranslations(file)._catalog  # type: ignore[attr-defined]
            plurals: dict[str, list[str]] = {}
            for key, text in entries.items():
                if isinstance(key, tuple):
                    plurals.setdefault(key[0], []).append(text)
                elif key:
                    texts[key] = text
            texts |= plurals
    return texts


class _Catalogue:
    """Stands in for Django's catalogue of a language."""

    def __init__(self, language: str, frozen: Translations | None, key: str) -> None:
        self.code, self.key = language, f"{language} {key}"
        self.defaults = frozen["defaults"] if frozen else {}
        self.pages: Mapping[str, Any] = frozen["pages"] if frozen else _unshipped(language)
        # Words that a later release has added are in no protocol, and come from its catalogue.
        self.later = trans_real.translation(language) if frozen else gettext.NullTranslations()

    def to_language(self) -> str:
        return self.code

    def gettext(self, message: str) -> str:
        found = self.pages.get(message)
        return found if isinstance(found, str) else self.later.gettext(message)

    def ngettext(self, singular: str, plural: str, number: int) -> str:
        forms = self.pages.get(singular)
        if not isinstance(forms, list):
            return self.later.ngettext(singular, plural, number)
        rules: Any = trans_real.translation(self.code)
        return str(forms[min(rules.plural(number), len(forms) - 1)])


@cache
def _unshipped(language: str) -> dict[str, Any]:
    """Return all that was translated for a study whose protocol has no translations."""
    if is_english(language):
        return {}
    from_django = {word: trans_real.translation(language).gettext(word) for word in ("Yes", "No")}
    return from_django | _read("django", language, tuple(settings.LOCALE_PATHS))


def _in_force() -> Any:
    """Django keeps the language here, and has no public way to give it another catalogue."""
    return trans_real._active  # type: ignore[attr-defined]


@contextmanager
def speaking(language: str, frozen: Translations | None, key: str = "") -> Iterator[None]:
    """Translate from `frozen`. The `key` tells one protocol's translations from another's."""
    in_force = _in_force()
    before = getattr(in_force, "value", None)
    in_force.value = _Catalogue(language, frozen, key if frozen else "none")
    try:
        yield
    finally:
        if before is None:
            del in_force.value
        else:
            in_force.value = before


def _current() -> _Catalogue | None:
    current = getattr(_in_force(), "value", None)
    return current if isinstance(current, _Catalogue) else None


def wording_key() -> str:
    """Return a key under which to cache translated HTML. It is empty outside `speaking`."""
    return current.key if (current := _current()) else ""


def _defaults() -> Mapping[str, str]:
    return current.defaults if (current := _current()) else {}


def has_defaults() -> bool:
    """Whether the default texts can be read in the language in force."""
    current = _current()
    return current is not None and (is_english(current.code) or bool(current.defaults))


def in_language(text: str) -> str:
    """Translate a default text. A researcher's own text stays as it was written."""
    return _defaults().get(text, text)


def all_in_language(texts: Sequence[str]) -> list[str]:
    """Translate a list only if all of it is default, so that no option stands out."""
    defaults = _defaults()
    if defaults and all(text in defaults or not has_words(text) for text in texts):
        return [defaults.get(text, text) for text in texts]
    return list(texts)


def left_to_right(number: str) -> str:
    """Keep a minus sign before its number in a sentence that runs from right to left."""
    return f"\u2066{number}\u2069" if number.startswith("-") and get_language_bidi() else number


def has_words(text: str) -> bool:
    return any(map(str.isalpha, text))


def answers_in_language(answers: list[Answer]) -> list[Answer]:
    """Translate the labels. The values, which are stored, are the same in every language."""
    if not _defaults():
        return answers
    labels = all_in_language([answer["label"] for answer in answers])
    return [
        Answer(value=answer["value"], label=label)
        for answer, label in zip(answers, labels, strict=True)
    ]


def context_in_language(context: object) -> object:
    if isinstance(context, dict):
        return {key: context_in_language(value) for key, value in context.items()}
    return in_language(context) if isinstance(context, str) else context
