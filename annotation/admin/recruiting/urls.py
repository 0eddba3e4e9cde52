"""The addresses of the pages for recruiting and paying."""

from django.urls import include, path

from annotation.admin.recruiting import payments, prolific, recruit

app_name = "recruiters"
pages = [
    path("", recruit.recruit, name="recruit"),
    path("recruiter/", recruit.choose, name="choose"),
    path("job/", recruit.job_status, name="job"),
    path("invitations/", recruit.invitations, name="invitations"),
    path("submissions/", prolific.submissions, name="submissions"),
    path("payments/", payments.payments, name="payments"),
    path("payments/by-hand/", payments.paid_by_hand, name="paid_by_hand"),
    path("payments/in-full/", payments.paid_in_full, name="paid_in_full"),
    path("payments/stop-idle/", payments.stop_idle, name="stop_idle"),
    path("payments/resolve/", payments.resolve, name="resolve"),
    path("payments/approve/", payments.approve, name="approve"),
    path("payments/bonuses/", payments.send_bonuses, name="send_bonuses"),
    path("prolific/", prolific.prolific, name="prolific"),
    path("prolific/key/", prolific.key, name="key"),
    path("prolific/settings/", prolific.connection_settings, name="settings"),
    path("prolific/draft/", prolific.draft, name="draft"),
    path("prolific/publish/", prolific.publish, name="publish"),
    path("prolific/places/", prolific.add_places, name="add_places"),
    path("prolific/pause/", prolific.pause, name="pause"),
    path("prolific/resume/", prolific.resume, name="resume"),
    path("prolific/sync/", prolific.sync, name="sync"),
]
urlpatterns = [path("studies/<slug:slug>/recruit/", include(pages))]
