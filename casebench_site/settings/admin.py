"""The admin's look and navigation."""

from collections.abc import Callable

from django.http import HttpRequest
from django.templatetags.static import static
from django.urls import reverse_lazy


def _page(title: str, icon: str, url_name: str, **options: object) -> dict[str, object]:
    return {"title": title, "icon": icon, "link": reverse_lazy(url_name), **options}


def _is_about(kind: str, *paths: str) -> Callable[[HttpRequest], bool]:
    """Benchmarks' pages have the addresses of studies, so the view says which kind it shows."""

    def is_active(request: HttpRequest) -> bool:
        return getattr(request, "study_kind", None) == kind or request.path_info.startswith(paths)

    return is_active


def _is_about_studies(request: HttpRequest) -> bool:
    pages = ("/admin/annotation/study/", "/admin/new-study/", "/admin/archives/")
    return request.path_info == "/admin/" or _is_about("crowd", *pages)(request)


def _is_administrator(request: HttpRequest) -> bool:
    return request.user.is_superuser


def _is_expert(request: HttpRequest) -> bool:
    return request.user.is_authenticated and request.user.referrals.exists()


NAVIGATION = [
    {
        "items": [
            _page("Studies", "science", "admin:index", active=_is_about_studies),
            _page("Your rulings", "gavel", "experts:tasks", permission=_is_expert),
            _page("Planner", "calculate", "planner:planner"),
        ]
    },
    {
        "title": "Test models",
        "items": [
            _page("Models", "smart_toy", "admin:evaluation_endpoint_changelist"),
            _page(
                "Refusal", "block", "refusal:list", active=_is_about("refusal", "/admin/refusal/")
            ),
            _page(
                "Safety facts",
                "health_and_safety",
                "facts:list",
                active=_is_about("facts", "/admin/safety-facts/"),
            ),
        ],
    },
    {
        "title": "This site",
        "items": [
            _page("Jobs", "manufacturing", "admin:annotation_job_changelist"),
            _page("API tokens", "key", "tokens:list"),
            _page(
                "Researchers",
                "group",
                "admin:annotation_user_changelist",
                permission=_is_administrator,
            ),
        ],
    },
]

UNFOLD = {
    "SITE_TITLE": "Casebench",
    "SITE_HEADER": "Casebench",
    "SITE_SYMBOL": "fact_check",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "href": lambda request: static("casebench/icon.svg")}],
    "SHOW_HISTORY": False,
    "STYLES": [
        lambda request: static("casebench/admin.css"),
        lambda request: static("casebench/results.css"),
    ],
    "SCRIPTS": [
        lambda request: static("casebench/admin.js"),
        lambda request: static("casebench/figures.js"),
    ],
    "COLORS": {
        "font": {"subtle-light": "var(--color-base-600)"},
        "primary": {
            "50": "#eff6ff",
            "100": "#dbeafe",
            "200": "#bfdbfe",
            "300": "#93c5fd",
            "400": "#60a5fa",
            "500": "#3b82f6",
            "600": "#1d5fd1",
            "700": "#1a4fad",
            "800": "#1a428c",
            "900": "#1a386f",
            "950": "#142449",
        },
    },
    "SIDEBAR": {"navigation": NAVIGATION},
}
