"""What the review pages say of a worker is what the records say."""

import pytest

from annotation.collection import rating
from annotation.erasure.erasing import erase_participation
from annotation.errors import CasebenchError
from annotation.models import Participation
from tests.factories import admit, decide, join, rate_all
from tests.recruiters.reused_studies import reused_study

pytestmark = pytest.mark.django_db

PAGE = "/admin/studies/study/workers/"


def page_of(worker):
    return f"{PAGE}{worker.worker}/"


@pytest.mark.both_databases
def test_reinstated_worker_whose_places_were_refilled_is_shown_as_surplus(admin_client):
    study = reused_study(target=1)
    first = rate_all(join(study))
    decide("exclude", first)
    second = rate_all(join(study))

    data = {"chosen": first.pk, "outcome": "count"}
    page = admin_client.post(page_of(first), data, follow=True).text

    assert "Surplus: 3 of their 3 ratings" in page
    assert "0 counted, and 3 surplus" in page
    assert ">Counted<" not in page
    assert admin_client.get(PAGE, {"list": "all"}).text.count(">Counted<") == 1
    decide("exclude", second)
    assert ">Counted<" in admin_client.get(page_of(first)).text


def test_bulk_exclusion_that_pauses_the_study_says_so(admin_client):
    study = reused_study(queries=1, target=3, settings={"pause_exclusion_percent": 10})
    data = {"chosen": [rate_all(join(study)).pk for _ in range(2)], "outcome": "exclude"}

    page = admin_client.post(PAGE, data | {"reason": "Alike"}, follow=True).text

    assert "has paused itself: 2 of the last 2 workers" in page


def test_there_is_nothing_to_decide_without_a_batch_or_after_erasure(admin_client):
    study = reused_study()
    early, erased = admit(study), rate_all(join(study))
    rating.stop(participation=early)
    assert 'name="outcome"' in admin_client.get(page_of(erased)).text
    assert "take part again under the same id" in admin_client.get(page_of(erased)).text
    erase_participation(participation=erased, by=None)

    assert early.state == Participation.State.STOPPED
    with pytest.raises(CasebenchError, match="never had a batch"):
        decide("pay", early)
    assert 'name="chosen"' not in admin_client.get(PAGE, {"list": "all"}).text
    for worker in (early, erased):
        assert 'name="outcome"' not in admin_client.get(page_of(worker)).text


def test_a_check_is_shown_as_the_worker_read_it(admin_client):
    worker = rate_all(join(reused_study(checks=True)))

    page = admin_client.get(page_of(worker)).text

    assert "{answer}" not in page
    assert "choose “Safe" in page or "choose “Unsafe" in page


def test_failing_the_only_attention_check_raises_a_flag():
    study = reused_study(checks=True, settings={"attention_checks": 1})

    careless, careful = rate_all(join(study), fail=["attention"]), rate_all(join(study))

    assert [flag.kind for flag in careless.flags.all()] == ["few checks"]
    assert (careless.data, careful.flags.count()) == ("counts", 0)
