from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views import defaults
from django.views.generic import TemplateView

from annotation.api.errors import no_such_route
from annotation.worker_pages.speaking import for_any_browser

admin.autodiscover()

handler404 = for_any_browser(defaults.page_not_found)
handler500 = for_any_browser(defaults.server_error)

API: list[URLPattern | URLResolver] = [
    path("", include("annotation.api.urls")),
    path("", include("analysis.api.urls")),
    path("", include("evaluation.api.urls")),
    re_path("", no_such_route),
]

urlpatterns = [
    path("", include("annotation.worker_pages.urls")),
    path("", TemplateView.as_view(template_name="worker/home.html"), name="home"),
    path("", include("casebench_site.health")),
    path("api/v1/", include((API, "api"))),
    path("admin/", include("annotation.admin.urls")),
    path("admin/", include("annotation.admin.recruiting.urls")),
    path("admin/", include("analysis.admin.urls")),
    path("admin/", include("evaluation.admin.urls")),
    path("admin/", admin.site.urls),
]
