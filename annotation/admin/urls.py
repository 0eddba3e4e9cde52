"""These are the addresses of this app's pages in the admin, by namespace."""

from django.contrib import admin
from django.urls import include, path

from annotation.admin import (
    access,
    checks,
    images,
    live_preview,
    overview,
    previews,
    task_list,
    uploads,
    workers,
)

STUDY = [
    path("", overview.overview, name="overview"),
    path("setup/", overview.setup, name="setup"),
    path("progress/", overview.progress, name="progress"),
    path("state/", overview.change_state, name="state"),
    path("protocol/<int:version>.json", overview.protocol, name="protocol"),
    path("clone/", overview.clone, name="clone"),
    path("rehearse/", overview.rehearse, name="rehearse"),
    path("fill/", overview.fill, name="fill"),
    path("checks/", checks.checks, name="checks"),
    path("checks/<int:pk>/", checks.edit, name="check"),
    path("checks/new/<slug:kind>/", checks.edit, name="new_check"),
    path("workers/", workers.workers, name="workers"),
    path("workers/reveal/", workers.reveal, name="reveal"),
    path("workers/purge/", workers.purge, name="purge"),
    path("workers/<slug:worker>/", workers.participation, name="worker"),
    path("workers/<slug:worker>/erase/", workers.erase, name="erase"),
    path("tasks/", uploads.tasks, name="tasks"),
    path("pairs/", task_list.pairs, name="pairs"),
    path("tasks/<int:pk>/content/", task_list.content, name="task_content"),
    path("tasks/<int:pk>/remove/", uploads.remove, name="remove_task"),
    path("queries/<int:pk>/warm-up/", task_list.choose_for_warm_up, name="warm_up"),
    path("images/", images.images, name="images"),
    path("images/progress/", images.progress, name="images_progress"),
    path("preview/", previews.preview, name="preview"),
    path("image/", previews.image, name="image"),
    path("preview/live/", live_preview.live_preview, name="live_preview"),
]
ACCESS = [
    path("studies/<slug:slug>/access/", access.sharing, name="sharing"),
    path("studies/<slug:slug>/access/share/", access.share, name="share"),
    path("studies/<slug:slug>/log/", access.log, name="log"),
    path("r/<path:content_type_id>/<path:object_id>/", access.no_shortcut, name="no_shortcut"),
]
IMPORTING = [
    path("studies/<slug:slug>/uploads/<int:pk>/", uploads.upload_page, name="upload"),
    path("studies/<slug:slug>/uploads/<int:pk>/progress/", uploads.progress, name="progress"),
    path("studies/<slug:slug>/uploads/<int:pk>/discard/", uploads.discard, name="discard"),
    path(
        "templates/<slug:name>.<slug:extension>",
        admin.site.admin_view(uploads.template),
        name="template",
    ),
]
TOKENS = [
    path("", access.tokens, name="list"),
    path("<int:pk>/revoke/", access.revoke, name="revoke"),
]

urlpatterns = [
    path("", overview.home),
    path("studies/<slug:slug>/", include((STUDY, "study"))),
    path("", include((ACCESS, "access"))),
    path("", include((IMPORTING, "importing"))),
    path("tokens/", include((TOKENS, "tokens"))),
]
