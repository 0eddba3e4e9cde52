"""How requests are handled, and who may log in."""

from annotation import limits
from casebench_site import environment

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "annotation.admin.middleware.TooManyMiddleware",
    "annotation.admin.middleware.ButtonAddressMiddleware",
    "annotation.admin.repeats.ActOnceMiddleware",
    "annotation.access.bodies.WholeBodyMiddleware",
]
ROOT_URLCONF = "casebench_site.urls"
WSGI_APPLICATION = "casebench_site.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [environment.ASSET_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "libraries": {"statistics": "analysis.presentation.numbers"},
        },
    }
]

DATA_UPLOAD_MAX_MEMORY_SIZE = limits.BODY.most
DATA_UPLOAD_MAX_NUMBER_FIELDS = limits.FIELDS.most

AUTH_USER_MODEL = "annotation.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
AUTHENTICATION_BACKENDS = ["annotation.access.logins.LimitedBackend"]

# How many proxies stand between a visitor and this server, each adding to X-Forwarded-For.
PROXIES = environment.whole_number(
    "CASEBENCH_PROXIES", 1 if environment.public_url() else 0, least=0
)
# New participations in one study from one address in ten minutes: enough for a lecture hall.
ARRIVALS_PER_ADDRESS = environment.whole_number("CASEBENCH_ARRIVALS_PER_ADDRESS", 600)
