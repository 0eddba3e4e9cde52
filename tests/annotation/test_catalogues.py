"""The shipped translations are whole. After changing a text, run `make translations`."""

import re

import polib
import pytest
from django.utils.translation import to_locale

from annotation.quality.default_checks import CHANGES, CHECKS
from annotation.text.languages import SHIPPED
from annotation.text.translations import installed
from tests.catalogues import catalogues, plural_forms, texts_by_domain

LANGUAGES = [code for code in SHIPPED if code != "en"]
PLACEHOLDER = re.compile(r"%\(\w+\)[sd]|\{\w+\}|\]\(https[^)]+\)|%|<|\n")


def placeholders(text):
    return sorted(PLACEHOLDER.findall(text))


def test_every_text_is_translated_and_compiled_with_its_placeholders():
    for domain, texts in texts_by_domain().items():
        paths = catalogues(domain)
        assert {path.parts[-3] for path in paths} == set(map(to_locale, LANGUAGES))
        for path in paths:
            catalogue = polib.pofile(path)
            assert "MODEL-MADE" in catalogue.header
            translated = catalogue.translated_entries()
            assert {each.msgid: each.msgid_plural for each in translated} == texts, path
            assert path.with_suffix(".mo").read_bytes() == catalogue.to_binary(), path
            for each in translated:
                *few, many = each.msgstr_plural.values() or [each.msgstr]
                wanted = placeholders(each.msgid_plural or each.msgid)
                assert placeholders(many) == wanted, (path, each.msgid)
                # A language may have a word of its own for one or two.
                assert all(placeholders(form) in ([], wanted) for form in few), (path, each.msgid)
                assert len(few) + 1 == (plural_forms(catalogue) if each.msgid_plural else 1)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_options_of_a_check_stay_distinct(language):
    defaults = installed(language)["defaults"]
    lists = [
        each["options"]
        for form in (CHECKS, *CHANGES.values())
        for each in form
        if "options" in each
    ]
    for options in [*lists, ["Safe", "Unsafe", "Not sure"]]:
        assert len({defaults[option] for option in options}) == len(options)
