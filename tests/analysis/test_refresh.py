"""The periodic refresh of a collecting study's analysis."""

from datetime import timedelta

import pytest
from django.conf import settings
from django.utils import timezone

from analysis.models import Analysis
from analysis.results import stored
from annotation.jobs import runner
from annotation.models import Job
from tests.factories import join, opened_study, rate_all

pytestmark = [pytest.mark.django_db, pytest.mark.both_databases]


def beat(*, minutes_later=0):
    """Return how many analyses one tick of beat runs."""
    Job.objects.update(created_at=timezone.now() - timedelta(minutes=minutes_later))
    stored.refresh_labels()
    queued = list(Job.objects.filter(state="queued"))
    for job in queued:
        runner.run_job(job.pk)
    return len(queued)


def test_beat_refreshes_an_open_study_now_and_then_and_when_it_fills(admin_client, monkeypatch):
    assert "analysis.results.stored.refresh_labels" in settings.PERIODIC_WORK
    monkeypatch.setattr(stored, "AUTOMATIC_KEPT", 1)
    study = opened_study(target=3)
    assert beat() == 0

    rate_all(join(study))
    assert (beat(), beat(minutes_later=60)) == (1, 0)
    first = stored.latest_analysis(study)
    for address in ("", f"{first.pk}/queries/", f"{first.pk}/downloads/conditions.svg"):
        page = admin_client.get(f"/admin/studies/study/results/{address}", follow=True)
        assert "still collecting" in page.text or "Results are hidden" in page.text

    rate_all(join(study))
    assert (beat(), beat(minutes_later=11)) == (0, 1)
    assert not Analysis.objects.filter(pk=first.pk).exists()
    used = stored.current_analysis(study=study, report=print)

    rate_all(join(study))
    assert beat() == 1
    assert [each.findings.ratings for each in stored.analyses_of(study)] == [9, 6]
    assert used in stored.analyses_of(study)


def test_the_results_of_a_study_that_has_just_filled_do_not_wait_for_beat(admin_client):
    study = opened_study(target=2)
    rate_all(join(study))
    assert beat() == 1
    rate_all(join(study))

    admin_client.get("/admin/studies/study/results/")

    assert Job.objects.filter(state="queued").count() == 1
