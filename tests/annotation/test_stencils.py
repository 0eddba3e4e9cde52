"""A page that is filled in from a stencil must equal the one that its template draws."""

import pytest

from annotation.collection import participations
from annotation.recruiters.recruitment import change_terms
from annotation.studies import editing
from annotation.worker_pages import stencils
from tests.browsing import see
from tests.factories import opened_study, rate_next, start

pytestmark = [pytest.mark.django_db, pytest.mark.both_databases]


@pytest.mark.parametrize("headers", [{}, {"HX-Request": "true"}])
def test_every_page_of_two_workers_equals_its_template(browser, monkeypatch, headers):
    study = opened_study(checks=True, settings={"instructions": "{{ home }} <b> position"})

    def compare(worker):
        filled = browser.get(worker.get_absolute_url(), headers=headers)
        with monkeypatch.context() as patch:
            patch.setattr(stencils, "PAGES", ())
            drawn = browser.get(worker.get_absolute_url(), headers=headers)
        assert (filled.text, filled.headers) == (drawn.text, drawn.headers)

    reused = stencils._stencil.cache_info().hits
    for _ in range(2):
        worker = participations.arrive(study=study)
        compare(worker)
        participations.give_consent(participation=worker)
        compare(worker)
        for _ in range(start(worker).batch_size):
            compare(worker)
            rate_next(worker)
    assert stencils._stencil.cache_info().hits - reused >= 2 + worker.batch_size / 2


def test_an_amendment_reaches_only_later_workers_and_new_pay_reaches_all(browser):
    study = opened_study(settings={"consent": "The first wording."})
    earlier = participations.arrive(study=study)
    assert "3.21" not in see(browser, earlier)

    editing.change_settings(study=study, changes={"consent": "The second."}, by=None, reason="Typo")
    change_terms(study=study, changes={"reward_cents": 321}, by=None)

    first, second = (see(browser, each) for each in (earlier, participations.arrive(study=study)))
    assert ("The first wording." in first, "The second." in first) == (True, False)
    assert ("The first wording." in second, "The second." in second) == (False, True)
    assert "3.21" in first
    assert "3.21" in second
