"""The consent page opens with the time, the pay and the tasks, and claims nothing unknown."""

import re

import pytest

from annotation.collection import participations
from annotation.recruiters.recruitment import change_terms, choose_recruiter
from tests.browsing import CookielessClient, see
from tests.factories import join, opened_study

pytestmark = pytest.mark.django_db


def terms_shown(study):
    page = see(CookielessClient(), participations.arrive(study=study))
    return [re.sub("<[^>]*>", "", each) for each in re.findall("<dd>(.*?)</dd>", page)]


def test_without_terms_the_time_is_estimated_and_no_pay_is_named():
    settings = {"design": "warm-up", "warm_up_tasks": 2}
    study = opened_study(queries=8, conditions=("a", "b"), checks=True, settings=settings)

    # 4 minutes, and half a minute for each of 2 + 3 tasks. There are 4 checks too.
    assert terms_shown(study) == ["About 7 minutes", "Up to 9"]
    assert join(study).batch_size == 9


@pytest.mark.parametrize(
    ("language", "recruiter", "terms", "expected"),
    [
        ("en", "open", {"reward_cents": 150}, ["About 10 minutes", "£1.50", "Up to 3"]),
        ("de", "open", {"reward_cents": 150}, ["Etwa 10 Minuten", "1,50\u00a0£", "Bis zu 3"]),
        ("ar", "open", {"pay_by": "unpaid"}, ["نحو 10 دقائق", "بلا أجر", "3 كحد أقصى"]),
        ("ar", "open", {"reward_cents": 150}, ["نحو 10 دقائق", "£1.50", "3 كحد أقصى"]),
        ("en", "sona", {"reward_cents": 150}, ["About 10 minutes", "Credit on Sona", "Up to 3"]),
    ],
)
def test_the_researchers_terms(language, recruiter, terms, expected):
    study = opened_study(settings={"language": language})
    change_terms(study=study, changes={"minutes": 10, **terms}, by=None)
    choose_recruiter(study=study, recruiter=recruiter, by=None)

    assert terms_shown(study) == expected
