"""The addresses of this app's part of the API."""

from django.urls import include, path

from analysis.api import archives, plans, results, rulings

OF_A_STUDY = [
    path("unblind/", results.Unblind.as_view(), name="unblind"),
    path("analyze/", results.Analyze.as_view(), name="analyze"),
    path("results/", results.Results.as_view(), name="results"),
    path("report.html", results.HtmlReport.as_view(), name="report"),
    path("preregistration.html", results.Preregistration.as_view(), name="preregistration"),
    path("exports/<slug:table>.<slug:extension>", results.Exports.as_view(), name="export"),
    path("rulings/", rulings.Rulings.as_view(), name="rulings"),
    path("rulings/decide/", rulings.Decide.as_view(), name="decide_ruling"),
    path("rulings/<int:pk>/", rulings.OneRuling.as_view(), name="ruling"),
    path("experts/", rulings.Experts.as_view(), name="experts"),
    path("experts/take-back/", rulings.TakeBack.as_view(), name="take_back"),
    path("archive.zip", archives.Archive.as_view(), name="archive"),
    path("settings.yaml", archives.SettingsFile.as_view(), name="settings_file"),
]

urlpatterns = [
    path("studies/<slug:slug>/", include(OF_A_STUDY)),
    path("archives/", archives.Restore.as_view(), name="restore"),
    path("plans/", plans.Plans.as_view(), name="plans"),
    path("plans/<int:pk>/", plans.OnePlan.as_view(), name="plan"),
    path("plans/<int:pk>/apply/", plans.ApplyPlan.as_view(), name="apply_plan"),
    path("plans/<int:pk>/simulate/", plans.SimulatePlan.as_view(), name="simulate_plan"),
]
