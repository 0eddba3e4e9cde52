import pytest

from annotation.recruiters.recruitment import change_terms, recruitment_of
from tests.forms import form_on
from tests.recruiters.steps import recruiting_study, url

pytestmark = pytest.mark.django_db


def test_terms_that_were_left_open_undo_no_change_to_the_pay(ada):
    study = recruiting_study("prolific")
    form = form_on(ada.get(url("recruit", study)), having="minutes")
    change_terms(study=study, changes={"reward_cents": 777}, by=None)

    ada.post(url("recruit", study), form | {"minutes": "11"})

    terms = recruitment_of(study)
    assert (terms.minutes, terms.reward_cents) == (11, 777)
    refused = ada.post(url("recruit", study), form | {"reward_cents": "6.00"})
    assert "somebody changed this to “7.77”" in refused.text
