"""The addresses of workers' pages."""

from django.urls import path

from annotation.worker_pages import entry, views

app_name = "worker"
urlpatterns = [
    path("s/<slug:key>/", entry.enter, name="enter"),
    path("w/<slug:token>/", views.page, name="page"),
    path("w/<slug:token>/image/<int:position>/<int:index>/", views.image, name="image"),
    path("w/<slug:token>/language/", views.page, {"action": views.language}, name="language"),
    path("w/<slug:token>/consent/", views.page, {"action": views.consent}, name="consent"),
    path("w/<slug:token>/screener/", views.page, {"action": views.screener}, name="screener"),
    path("w/<slug:token>/start/", views.page, {"action": views.start}, name="start"),
    path("w/<slug:token>/rate/", views.page, {"action": views.rate}, name="rate"),
    path("w/<slug:token>/change/", views.page, {"action": views.change}, name="change"),
    path("w/<slug:token>/skip/", views.page, {"action": views.skip}, name="skip"),
    path("w/<slug:token>/stop/", views.page, {"action": views.stop}, name="stop"),
    path(
        "w/<slug:token>/questionnaire/",
        views.page,
        {"action": views.questionnaire},
        name="questionnaire",
    ),
    path("w/<slug:token>/feedback/", views.page, {"action": views.feedback}, name="feedback"),
]
