"""Find every text that workers can meet. `make translations` brings the catalogues up to date."""

import ast
import os
import re
from pathlib import Path

import django
import polib
from django.utils.translation import templatize

ROOT = Path(__file__).parent.parent
LITERAL = r"""u?(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
CALL = re.compile(rf"\b(?:_|n?gettext(?:_lazy|_noop)?)\(\s*({LITERAL})(?:, ({LITERAL}))?")


def page_texts():
    """Map each text to its plural, or to ""."""
    templates = sorted((ROOT / "templates").rglob("*.html"))
    sources = [templatize(text) for text in map(read, templates) if "i18n" in text]
    sources += [
        ast.unparse(ast.parse(text))
        for text in map(read, sorted((ROOT / "annotation").rglob("*.py")))
        if "import gettext" in text
    ]
    return {
        ast.literal_eval(text): ast.literal_eval(plural or "''")
        for source in sources
        for text, plural in CALL.findall(source)
    }


def default_texts():
    from annotation.answers import default_answers
    from annotation.models import Check, Study
    from annotation.quality import default_checks, disguises
    from annotation.quality.checks import texts_of_check
    from annotation.studies.pairs import LABELS
    from annotation.text import starting_texts
    from annotation.text.setting_lines import parse_questionnaire

    texts = [Study().public_title]
    for name, text in vars(starting_texts).items():
        if name == "QUESTIONNAIRE":
            texts += [x for each in parse_questionnaire(text) for x in (each.text, *each.options)]
        elif name.isupper():
            texts.append(text)
    texts += [*default_checks.QUESTIONS.values(), *default_checks.INSTRUCTIONS.values()]
    # The editor of answers offers the last of these.
    texts += [*(each["label"] for each in default_answers()), LABELS["tie"], "Not sure"]
    for form in default_checks.CHANGES.values():
        for fields, changes in zip(default_checks.CHECKS, form, strict=True):
            texts += texts_of_check(Check(**fields | changes))
    texts += [disguises.CHECK_IMAGE["alt"], *disguises.FILLER_RESPONSES]
    texts += [line for lines in disguises.SMALL_TALK.values() for line in lines]
    return dict.fromkeys(filter(None, texts), "")


def read(path):
    return path.read_text(encoding="utf-8")


def texts_by_domain():
    return {"django": page_texts(), "defaults": default_texts()}


def catalogues(domain):
    return sorted((ROOT / "annotation/locale").glob(f"*/LC_MESSAGES/{domain}.po"))


def plural_forms(catalogue):
    return int(re.search(r"nplurals=(\d)", catalogue.metadata["Plural-Forms"])[1])


def update():
    for domain, texts in texts_by_domain().items():
        for path in catalogues(domain):
            catalogue = polib.pofile(path, wrapwidth=100)
            known = {(each.msgid, each.msgid_plural): each for each in catalogue}
            catalogue.clear()
            for text, plural in texts.items():
                forms = dict.fromkeys(range(plural_forms(catalogue) if plural else 0), "")
                new = polib.POEntry(msgid=text, msgid_plural=plural, msgstr_plural=forms)
                catalogue.append(known.get((text, plural), new))
            catalogue.save()
            catalogue.save_as_mofile(path.with_suffix(".mo"))
            if missing := len(catalogue.untranslated_entries()):
                print(f"{path.relative_to(ROOT)} lacks {missing} translations.")


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
    django.setup()
    update()
