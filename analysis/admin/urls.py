"""The addresses of this app's pages in the admin, by namespace."""

from django.urls import include, path

from analysis.admin import (
    archives,
    experts,
    free_text,
    opening,
    planner,
    queries,
    results,
    rulings,
    share,
)

RESULTS = [
    path("results/", results.results, name="results"),
    path("results/run/", results.run, name="run"),
    path("results/unblind/", results.unblind, name="unblind"),
    path("results/job/", results.job_status, name="job"),
    path("results/text/", free_text.free_text, name="text"),
    path("results/rulings/", rulings.rulings, name="rulings"),
    path("results/rulings/change/", rulings.act, name="rule"),
    path("results/<int:pk>/queries/", queries.queries, name="queries"),
    path("results/<int:pk>/queries/<int:query>/", queries.query, name="query"),
    path("results/<int:pk>/downloads/report.html", results.report, name="report"),
    path("results/<int:pk>/downloads/tables.tex", results.tables, name="tables"),
    path("results/<int:pk>/downloads/<slug:name>.<slug:extension>", results.card_file, name="file"),
    path("results/<int:pk>/<slug:name>/", results.section, name="section"),
    path("export/<slug:table>.<slug:extension>", results.download, name="download"),
]
PLANNER = [
    path("planner/", planner.planner, name="planner"),
    path("planner/compare/", planner.compare, name="compare"),
    path("planner/<int:pk>/", planner.stored_plan, name="plan"),
    path("studies/<slug:slug>/plan/", planner.study_planner, name="study"),
]
ARCHIVES = [
    path("archives/restore/", archives.restore, name="restore"),
    path("archives/restore/progress/", archives.progress, name="progress"),
    path("studies/<slug:slug>/archive/", archives.archive_page, name="study"),
    path("studies/<slug:slug>/archive.zip", archives.download, name="download"),
    path("studies/<slug:slug>/settings.yaml", archives.settings, name="settings"),
]
OPENING = [
    path("open/", opening.review, name="review"),
    path("open/contact/", opening.name_contact, name="contact"),
    path("preregistration.html", opening.download, name="preregistration"),
]
SHARE = [path("share/", share.report_and_data, name="report")]
EXPERTS = [
    path("", experts.tasks, name="tasks"),
    path("<int:pk>/", experts.task, name="task"),
    path("<int:pk>/images/<int:index>/", experts.image, name="image"),
]

urlpatterns = [
    path("your-rulings/", include((EXPERTS, "experts"))),
    path("studies/<slug:slug>/", include((RESULTS, "analysis"))),
    path("studies/<slug:slug>/", include((OPENING, "opening"))),
    path("studies/<slug:slug>/", include((SHARE, "share"))),
    path("", include((PLANNER, "planner"))),
    path("", include((ARCHIVES, "archives"))),
]
