"""What a study's language needs of its screener, and what to know about it before opening."""

from collections.abc import Iterator

from annotation.errors import SettingError
from annotation.models import Study
from annotation.quality.checks import texts_of_check, usable_checks
from annotation.records.protocols import categories
from annotation.text import languages, starting_texts
from annotation.text.setting_lines import parse_questionnaire
from annotation.text.translations import has_words, installed
from annotation.worker_groups import ScreenerQuestion, accepted_values


def add_language_question(study: Study) -> None:
    """If workers choose their language, the screener must ask for it. Otherwise it need not."""
    if study.language != languages.FROM_SCREENER:
        if not study.is_frozen:
            study.screener = [each for each in study.screener if each != _default_question()]
        return
    if languages.QUESTION_NAME in [each.get("name") for each in study.screener]:
        return
    if study.is_frozen:
        raise SettingError(
            "language", "The screener does not ask for a language, and is fixed once a study opens."
        )
    study.screener = [_default_question(), *study.screener]


def check_languages(study: Study) -> None:
    question = languages.language_question(study.language, study.screener)
    for value in accepted_values(question) if question else []:
        if not languages.code_of(value):
            raise SettingError(
                "screener",
                f"Workers’ pages cannot be shown in “{value}”. Each accepted answer to "
                f"“{languages.QUESTION_NAME}” must be stored as a language, such as de or German.",
            )


def _default_question() -> ScreenerQuestion:
    return ScreenerQuestion(
        name=languages.QUESTION_NAME,
        question=starting_texts.LANGUAGE_QUESTION,
        answers=[{"value": code, "label": name} for code, name in languages.SHIPPED.items()],
        accepted=[],
    )


def language_cautions(study: Study) -> Iterator[str]:
    offered = languages.languages_of(study.language, study.screener)
    others = {code: installed(code) for code in offered if not languages.is_english(code)}
    if missing := [code for code, each in others.items() if not each["pages"]]:
        yield (
            f"Casebench has no translation into {_named(missing)}, so buttons, headings and any "
            "default text that you have not replaced will be in English."
        )
    translated = [code for code in others if code not in missing]
    if shipped := [code for code in translated if code.partition("-")[0] in _shipped_families()]:
        yield (
            f"Casebench’s translations into {_named(shipped)} were made by a language model. Have "
            "a fluent speaker check the preview, above all the consent page. Opening freezes them."
        )
    if translated:
        default = set.intersection(*(set(others[code]["defaults"]) for code in translated))
        own = [
            name
            for name, texts in _texts_shown(study).items()
            if any(has_words(text) and text not in default for text in texts)
        ]
        outcome = (
            "Workers who choose another language will see a mixture"
            if len(offered) > 1
            else f"Any that are not in {_named(offered)} will make workers’ pages mix languages"
        )
        yield (
            f"These are shown as written, untranslated: {_listed([*own, 'tasks'])}. {outcome}, "
            "and translated checks may stand out among the tasks."
        )


def _shipped_families() -> set[str]:
    return {code.partition("-")[0] for code in languages.SHIPPED}


def _texts_shown(study: Study) -> dict[str, list[str]]:
    """Return the texts that workers read, apart from tasks, by what researchers call them."""
    choosing = languages.language_question(study.language, study.screener)
    answers = [each for each in study.answers if not study.has_pairs or each["value"] == "tie"]
    return {
        "title": [study.public_title],
        "content warning": [study.content_warning],
        "topics": [study.topics or ", ".join(categories(study))],
        "consent": [study.consent],
        "screener": [each["question"] for each in study.screener if each is not choosing],
        "instructions": [study.instructions],
        "question": [study.question],
        "answers": [each["label"] for each in answers],
        "other questions": [each["question"] for each in study.other_questions],
        "checks": [text for each in usable_checks(study) for text in texts_of_check(each)],
        "questionnaire": [
            text
            for each in parse_questionnaire(study.questionnaire)
            for text in (each.text, *each.options)
        ],
        "debrief": [study.debrief],
    }


def _named(codes: list[str]) -> str:
    return _listed([languages.NAMES[code] for code in codes])


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
