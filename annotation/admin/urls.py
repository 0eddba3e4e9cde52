from django.urls import path

from annotation.admin import check_pages, overview, previews, review_pages, task_pages

app_name = "study"
urlpatterns = [
    path("", overview.overview, name="overview"),
    path("progress/", overview.progress, name="progress"),
    path("state/", overview.change_state, name="state"),
    path("protocol/<int:version>.json", overview.protocol, name="protocol"),
    path("clone/", overview.clone, name="clone"),
    path("rehearse/", overview.rehearse, name="rehearse"),
    path("fill/", overview.fill, name="fill"),
    path("checks/", check_pages.checks, name="checks"),
    path("checks/<int:pk>/", check_pages.edit, name="check"),
    path("checks/new/<slug:kind>/", check_pages.edit, name="new_check"),
    path("workers/", review_pages.workers, name="workers"),
    path("workers/reveal/", review_pages.reveal, name="reveal"),
    path("workers/purge/", review_pages.purge, name="purge"),
    path("workers/<slug:worker>/", review_pages.participation, name="worker"),
    path("workers/<slug:worker>/erase/", review_pages.erase, name="erase"),
    path("tasks/", task_pages.tasks, name="tasks"),
    path("tasks/<int:pk>/remove/", task_pages.remove, name="remove_task"),
    path("preview/", previews.preview, name="preview"),
]
