"""One set of settings for laptops and servers, driven by the environment."""

import django_stubs_ext

from annotation import importing, recruiters
from casebench_site.settings.admin import *  # noqa: F403
from casebench_site.settings.api import *  # noqa: F403
from casebench_site.settings.api import API_APPS
from casebench_site.settings.deployment import *  # noqa: F403
from casebench_site.settings.deployment import JOB_UPKEEP
from casebench_site.settings.web import *  # noqa: F403
from evaluation import contexts, facts, judges, refusal, responses

django_stubs_ext.monkeypatch()

INSTALLED_APPS = [
    "casebench_site",
    "annotation",
    "analysis",
    "evaluation",
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    *API_APPS,
]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

LANGUAGE_CODE = "en-gb"
TIME_ZONE = "UTC"
USE_TZ = True

# `annotation` runs jobs without importing the apps that define them.
JOB_HANDLERS = {
    "analysis": "analysis.services.analyses.run_analysis",
    "restore": "analysis.archives.uploads.run_restore",
    "simulation": "analysis.planner.plans.run_simulation",
    "rehearsal": "annotation.simulation.rehearsals.run_rehearsal",
    **importing.JOBS,
    **recruiters.JOBS,
    **contexts.JOBS,
    **judges.JOBS,
    **responses.JOBS,
    **refusal.JOBS,
    **facts.JOBS,
}
# Beat calls each of these functions at this interval, in seconds.
PERIODIC_WORK = {
    **JOB_UPKEEP,
    "annotation.access.limits.forget_expired": 60,
    "annotation.access.repeats.forget_old": 600,
    "annotation.services.traces.finish_wiping": 60,
    **importing.PERIODIC,
    "analysis.services.results.refresh_labels": 60,
    **recruiters.PERIODIC,
}
