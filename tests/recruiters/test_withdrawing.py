import pytest

from annotation.recruiters.invitations import invite, invited
from tests.recruiters.steps import recruiting_study, url

pytestmark = pytest.mark.django_db


def test_a_link_that_a_mail_scanner_opened_can_still_be_withdrawn(ada, browser):
    study = recruiting_study("invitations")
    invite(study=study, names=["Ann"], by=None)
    (ann,) = invited(study)
    own_page = browser.get(ann.link).url
    assert 'name="withdraw"' in ada.get(url("invitations", study)).text

    ada.post(url("invitations", study), {"withdraw": ann.invitation.token})

    assert browser.get(own_page).status_code == 404
    assert not study.recruiter_ids.exists()
