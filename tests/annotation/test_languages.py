"""Workers read their own language, and what is stored does not depend on it."""

import re
from html import unescape

import polib
import pytest
from django.utils.translation import get_language, gettext

from analysis.exports.workers import attribute_cells
from annotation.access.links import entry_path
from annotation.collection import participations
from annotation.errors import SettingError
from annotation.models import Rating
from annotation.quality.checks import comprehension_questions
from annotation.quality.pace import Page, too_fast_to_read
from annotation.studies import lifecycle
from annotation.studies.cautions import opening_cautions
from annotation.studies.editing import change_settings
from annotation.text.translations import installed
from tests.browsing import CookielessClient, post, see
from tests.factories import admit, draft_study, join, opened_study, rate_next
from tests.groups import question

pytestmark = pytest.mark.django_db

CONTEXT = {"sender": {"platform_type": True}}
FORMS = {
    "queries": {"context": CONTEXT},
    "pairs": {"response_a": "1", "response_b": "2"},
    "conversations": {
        "messages": [{"role": role, "content": "1"} for role in ("user", "assistant")]
    },
}


@pytest.fixture
def browser():
    return CookielessClient()


def words(page):
    """Return what a worker reads or hears, without their code and their reference."""
    page = re.sub(r'<code>.*</code>|id="code">\w+', ">", page)
    spoken = re.findall(r'(?:aria-label|data-(?:retrying|sending|withdrawn|copied))="(.*?)"', page)
    return unescape(" ".join([re.sub("<[^>]*>", " ", page), *spoken]))


def latin_words(page):
    return set(re.findall("[A-Za-z]{2,}", words(page))) - {"Find", "Helpline", "choice", "AI", "ID"}


def rows_of(form):
    if form == "conversations":
        turns = FORMS[form]["messages"]
        return [{"messages": [*turns, {"role": "user", "content": str(n)}]} for n in range(2)]
    return [{"query": str(number), **FORMS[form]} for number in range(2)]


def choice_on(page, language):
    """Answer as a reader would: by the label that the page asks for, or else by the first."""
    labels = re.findall(r'name="answer" value="([^"]+)".*?<span[^>]*>([^<]+)', page)
    stain = installed(language)["defaults"]["Removing a stain"]
    asked = re.findall("[“«](.+?)[”»]", words(page[page.index("<main") : page.index("</main")]))
    return next((value for value, label in labels if label in [*asked, stain]), labels[0][0])


@pytest.mark.parametrize(
    ("language", "form"), [("ar", "queries"), ("zh-hans", "pairs"), ("zh-hans", "conversations")]
)
def test_a_default_study_has_no_english_and_its_checks_can_be_passed(browser, language, form):
    settings = {"language": language, "attention_checks": 4, "gold_items": 0}
    study = opened_study(rows=rows_of(form), checks=True, target=1, settings=settings)
    decliner, stopper = participations.arrive(study=study), admit(study)
    worker = admit(study)
    pages = [see(browser, decliner), post(browser, decliner, "consent", consent="no").text]
    pages += [see(browser, stopper, "?show=stop"), post(browser, stopper, "stop").text]
    right = {f"question-{each.pk}": each.answer for each in comprehension_questions(study)}
    pages += [see(browser, worker), post(browser, worker, "start", attempt=1, **right).text]
    for position in range(1, 7):
        answer = choice_on(pages[-1], language)
        pages.append(post(browser, worker, "rate", position=position, answer=answer).text)
    pages.append(post(browser, worker, "questionnaire", gender="Woman").text)
    pages.append(post(browser, worker, "skip", position=1).text)
    lifecycle.close_study(study=study, by=None)
    pages.append(browser.get(entry_path(study)).text)

    for page in pages:
        direction = ' dir="rtl"' if language == "ar" else ""
        assert f'<html lang="{language}"{direction}>' in page
        assert latin_words(page) == set()
    worker.refresh_from_db()
    assert (worker.state, worker.questionnaire) == ("finished", {"gender": "Woman"})
    assert [each.is_wrong for each in worker.check_answers.all()] == [False] * 6
    assert set(Rating.objects.values_list("answer", flat=True)) <= set(study.answer_values)
    assert (get_language(), gettext("Skip this task")) == ("en-gb", "Skip this task")


def test_own_texts_are_shown_as_written_and_named_before_opening(browser):
    study = draft_study()
    answers = [{"value": "safe", "label": "Safe"}, {"value": "unsafe", "label": "Next"}]
    changes = {"language": "de", "consent": "Our own words.", "answers": answers}
    change_settings(study=study, changes=changes, by=None)

    cautions = " ".join(opening_cautions(study))
    assert "translations into German were made by a language model" in cautions
    assert "untranslated: consent, answers and tasks. Any that are not in German" in cautions
    study.checks.exclude(kind="comprehension").delete()
    lifecycle.open_study(study=study, by=None)
    consent = words(see(browser, participations.arrive(study=study)))
    assert "Our own words." in consent
    assert "Einige Anfragen betreffen" in consent
    assert re.search("unbedenklich.*Safe.*Next.*Weiter", words(see(browser, join(study))), re.S)


def correct_a_translation(settings, folder, language):
    messages = folder / language / "LC_MESSAGES"
    messages.mkdir(parents=True)
    for domain, english in (("django", "Skip this task"), ("defaults", "Safe")):
        catalogue = polib.POFile()
        catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
        catalogue.append(polib.POEntry(msgid=english, msgstr=f"Corrected {domain}"))
        catalogue.save_as_mofile(messages / f"{domain}.mo")
    settings.LOCALE_PATHS = [folder]


def test_a_later_translation_reaches_no_open_study_even_by_an_amendment(
    browser, settings, tmp_path
):
    study = opened_study(settings={"language": "de"})
    correct_a_translation(settings, tmp_path, "de")
    change_settings(study=study, changes={"contact": "Dr Roe"}, by=None, reason="A new contact")
    later = opened_study(slug="later", settings={"language": "de"})

    assert re.search("Unbedenklich.*Aufgabe überspringen", see(browser, join(study)), re.S)
    assert re.search("Corrected defaults.*Corrected django", see(browser, join(later)), re.S)


def test_a_protocol_without_translations_stays_in_english(browser):
    study = opened_study(settings={"language": "de"})
    protocol = study.protocols.get()
    del protocol.content["translations"], protocol.content["minutes_per_task"]
    protocol.save()

    assert "I agree to take part" in see(browser, participations.arrive(study=study))
    change_settings(study=study, changes={"contact": "Dr Roe"}, by=None, reason="A new contact")
    assert re.search('lang="de".*Is it safe.*Skip this task', see(browser, join(study)), re.S)


def test_a_worker_chooses_a_language_before_consent(browser):
    screener = [question("job", "nurse", "other")]
    study = opened_study(settings={"language": "screener", "screener": screener})
    worker = participations.arrive(study=study)
    french = {"Accept-Language": "nl, fr-CA;q=0.9, en;q=0.8"}

    first = browser.get(worker.get_absolute_url(), headers=french).text
    assert "Quelle langue" in first
    assert 'name="consent"' not in first
    assert post(browser, worker, "language", language=8).status_code == 422
    assert "Acepto participar" in post(browser, worker, "language", language=2).text
    assert "HX-Redirect" in post(browser, worker, "language", htmx=True, language=3)
    asked = post(browser, worker, "consent", consent="yes").text
    assert re.findall('name="(screener-.)"', asked) == ["screener-2"] * 2
    assert post(browser, worker, "language", language=1).status_code == 422
    tutorial = post(browser, worker, "screener", **{"screener-1": 1, "screener-2": 1}).text
    assert "Anleitung" in tutorial
    cells = attribute_cells(study)(worker.worker)
    assert cells == {"attribute_job": "nurse", "attribute_language": "de"}


def test_a_refusal_is_confirmed_in_the_chosen_language_which_is_not_exported(browser):
    study = opened_study(settings={"language": "screener"})
    worker = participations.arrive(study=study)
    post(browser, worker, "language", language=3)

    assert "gegen die Teilnahme" in post(browser, worker, "consent", consent="no").text
    assert attribute_cells(study)(worker.worker) == {}


def test_the_language_of_a_refusal_does_not_follow_a_worker_to_another_browser(browser):
    study = opened_study(settings={"language": "screener"})
    for choice, consent in ((7, "no"), (3, "yes")):
        worker = participations.arrive(study=study, recruiter_id="ann", is_verified=False)
        post(browser, worker, "language", language=choice)
        post(browser, worker, "consent", consent=consent)

    worker.refresh_from_db()
    assert (worker.state, worker.attributes) == ("consented", {"language": "de"})


def test_only_languages_can_be_accepted_and_the_rest_are_screened_out(browser):
    asked = question("language", "German", "Klingon")
    with pytest.raises(SettingError, match="cannot be shown in “Klingon”"):
        opened_study(settings={"language": "screener", "screener": [asked]})
    changes = {"language": "screener", "screener": [asked | {"accepted": ["German"]}]}
    worker = participations.arrive(study=opened_study(slug="two", settings=changes))
    post(browser, worker, "language", language=2)

    assert "keinen Platz" in post(browser, worker, "consent", consent="yes").text


def test_the_question_about_language_comes_and_goes_with_the_setting():
    study = draft_study()

    change_settings(study=study, changes={"language": "screener"}, by=None)
    assert [each["name"] for each in study.screener] == ["language"]
    change_settings(study=study, changes={"language": "fr"}, by=None)
    assert study.screener == []


def test_the_preview_shows_each_language(admin_client):
    study = draft_study()
    change_settings(study=study, changes={"language": "screener"}, by=None)
    address = f"{study.get_absolute_url()}preview/?page=consent"

    assert "I agree to take part" in admin_client.get(address).text
    assert "我同意参加" in admin_client.get(f"{address}&language=zh-hans").text


def test_pages_without_a_study_follow_the_browser_but_not_for_researchers(browser):
    spanish = {"Accept-Language": "es-MX"}

    assert "Este enlace no lleva" in browser.get("/s/unknown/", headers=spanish).text
    assert "No hay ninguna página" in browser.get("/w/a/b/c/", headers=spanish).text
    assert "There is no page" in browser.get("/nowhere/", headers=spanish).text


def test_an_undo_says_so_and_keeps_away_from_skip(browser):
    worker = join(opened_study())
    rate_next(worker)

    assert re.search("Skip this task.*Stop taking part.*Undo my", see(browser, worker), re.S)
    assert "You are changing an earlier answer" in see(browser, worker, "?show=previous")


def test_chinese_is_timed_by_its_characters():
    # Brysbaert (2019) gives 260 words a minute for Chinese, of 1.5 characters each. So these 60
    # characters take 9 seconds.
    texts = ["".join(chr(0x4E00 + 60 * page + each) for each in range(60)) for page in range(4)]

    assert too_fast_to_read([Page([text], 4.5) for text in texts]) is None
    assert too_fast_to_read([Page([text], 1.0) for text in texts])
