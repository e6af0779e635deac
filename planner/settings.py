"""Django settings, all from the environment. docs/settings.md lists the variables."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from planner.catalogue.settings import *  # noqa: F403
from planner.catalogue.settings import number
from planner.data_dir import DATABASE_FILE, data_dir, secret_key

env = environ.Env()
PACKAGE = Path(__file__).resolve().parent
# The wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

DATA_DIR = data_dir()
DEBUG = env.bool("NODEFIT_DEBUG", default=False)
SECRET_KEY = env.str("NODEFIT_SECRET_KEY", default="") or secret_key(DATA_DIR)
PUBLIC_URL = env.str("NODEFIT_PUBLIC_URL", default="").strip().rstrip("/")
if not re.fullmatch(r"(https?://[^/?#@\s]+)?", PUBLIC_URL):
    raise ImproperlyConfigured("NODEFIT_PUBLIC_URL takes an address with no path, such as https://nodefit.example.com.")
INTERNAL_HOSTS = env.list("NODEFIT_INTERNAL_HOSTS", default=[])
ALLOWED_HOSTS = [*env.list("NODEFIT_ALLOWED_HOSTS", default=[]), *INTERNAL_HOSTS, "localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += filter(None, [urlsplit(PUBLIC_URL).hostname])
CSRF_TRUSTED_ORIGINS = env.list("NODEFIT_TRUSTED_ORIGINS", default=[])
CSRF_FAILURE_VIEW = "planner.web.server.refusals.stale_form"
REQUIRE_LOGIN = env.bool("NODEFIT_REQUIRE_LOGIN", default=False)
DEFAULT_RATE_LIMIT = 6000  # requests a minute, for each client
RATE_LIMIT = number("NODEFIT_RATE_LIMIT", DEFAULT_RATE_LIMIT)
SLURM_VERSION = env.str("NODEFIT_SLURM_VERSION", default="").strip()
if not re.fullmatch(r"(\d\d\.\d\d)?", SLURM_VERSION):
    raise ImproperlyConfigured("NODEFIT_SLURM_VERSION takes a release such as 25.11.")
PROXY_COUNT = number("NODEFIT_PROXY_COUNT", 0)
MAX_FILE_BYTES = number("NODEFIT_MAX_FILE_MIB", 192) * 2**20
REQUEST_SECONDS = number("NODEFIT_REQUEST_SECONDS", 60)
if REQUEST_SECONDS < 1:
    raise ImproperlyConfigured("NODEFIT_REQUEST_SECONDS takes a number of seconds from 1 up, such as 60.")

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_celery_beat",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "drf_standardized_errors",
    "knox",
    "rest_framework",
    "planner.accounts",
    "planner.catalogue",
    "planner.clusters",
    "planner.web",
]
MIDDLEWARE = [
    "planner.web.server.hosts.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "planner.web.server.monitoring.MonitoringMiddleware",
    "planner.web.server.headers.content_security_policy",
    "planner.web.server.limits.LimitsMiddleware",
    "planner.web.server.dispatch.DispatchMiddleware",  # nothing above it may use the database
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "planner.web.server.sign_in.SignInMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "planner.urls"
WSGI_APPLICATION = "planner.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["planner.web.templatetags.parts"],
        },
    }
]
USE_I18N = False
TIME_ZONE = "UTC"

# --- Database ------------------------------------------------------------------------------------
SQLITE_FILE = DATA_DIR / DATABASE_FILE
DATABASE_URL = env.str("DATABASE_URL", default="")
if DATABASE_URL and DATABASE_URL.partition("://")[0] not in env.DB_SCHEMES:
    raise ImproperlyConfigured("DATABASE_URL takes an address such as postgres://user:password@host/name.")
DATABASES: dict[str, dict[str, Any]] = {
    "default": env.db_url_config(DATABASE_URL)
    if DATABASE_URL
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": SQLITE_FILE}
}
DATABASES["default"] |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
DATABASES["default"]["OPTIONS"] = {
    # WAL lets readers go on during a refresh; IMMEDIATE makes writers queue instead of failing.
    **(
        {"init_command": "PRAGMA journal_mode=WAL", "transaction_mode": "IMMEDIATE", "timeout": 30}
        if "sqlite" in DATABASES["default"]["ENGINE"]
        else {"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 10}  # s, ms and s
    ),
    **DATABASES["default"].get("OPTIONS", {}),
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# --- Static files: served from where they are, so there is no collectstatic step -----------------
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

# --- Uploads: pasted text can hold secrets, so it never goes to a temporary file -----------------
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
FILE_UPLOAD_MAX_MEMORY_SIZE = DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_FILE_BYTES

# --- Accounts ------------------------------------------------------------------------------------
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "plan"
OIDC_ISSUER = env.str("NODEFIT_OIDC_ISSUER", default="").strip()
OIDC_CLIENT_ID = env.str("NODEFIT_OIDC_CLIENT_ID", default="").strip()
OIDC_CLIENT_SECRET = os.environ.get("NODEFIT_OIDC_CLIENT_SECRET", "").strip()  # environ would expand a leading $
OIDC_SCOPES = env.str("NODEFIT_OIDC_SCOPES", default="") or "openid profile email"
OIDC_GROUPS_CLAIM = env.str("NODEFIT_OIDC_GROUPS_CLAIM", default="") or "groups"
OIDC_STAFF_GROUP = env.str("NODEFIT_OIDC_STAFF_GROUP", default="")
LOCAL_PASSWORDS = env.bool("NODEFIT_LOCAL_PASSWORDS", default=True)
if not re.fullmatch(r"(https://\S+|http://(localhost|127\.0\.0\.1)(:\d+)?(/\S*)?)?", OIDC_ISSUER):
    raise ImproperlyConfigured("NODEFIT_OIDC_ISSUER takes the provider's address, which starts with https://.")
if bool(OIDC_ISSUER) != bool(OIDC_CLIENT_ID):
    raise ImproperlyConfigured("Set both NODEFIT_OIDC_ISSUER and NODEFIT_OIDC_CLIENT_ID, or neither.")
if not (LOCAL_PASSWORDS or OIDC_ISSUER):
    raise ImproperlyConfigured("With NODEFIT_LOCAL_PASSWORDS off, nobody could sign in. Set NODEFIT_OIDC_ISSUER.")
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    *["django.contrib.auth.backends.ModelBackend"] * LOCAL_PASSWORDS,
    *["planner.accounts.sign_on.SignedOn"] * bool(OIDC_ISSUER),
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword")
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = 0.25  # hours
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]  # an office shares one address
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
AXES_VERBOSE = False
AXES_HANDLER = "planner.web.failed_sign_ins.WithoutForms"
AXES_USERNAME_CALLABLE = "planner.web.failed_sign_ins.counted_name"
AXES_CLIENT_IP_CALLABLE = "planner.web.server.limits.client_address"
REST_KNOX = {"TOKEN_TTL": None}

# --- Browser security ----------------------------------------------------------------------------
if env.bool("NODEFIT_HTTPS", default=False):  # behind a proxy that ends TLS
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]
    # Django's check looks for its own middleware by name, and ours is a subclass of that.
    SILENCED_SYSTEM_CHECKS = ["security.W001"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# --- API -----------------------------------------------------------------------------------------
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "api.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["api.permissions.MayBrowse"],
    "DEFAULT_PARSER_CLASSES": ["api.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["api.renderers.JSONRenderer"],
    "DEFAULT_METADATA_CLASS": None,  # the OpenAPI schema describes the routes; OPTIONS does not
    "DEFAULT_PAGINATION_CLASS": "api.pagination.Pagination",
    "DEFAULT_SCHEMA_CLASS": "api.schema.AutoSchema",
    "EXCEPTION_HANDLER": "drf_standardized_errors.handler.exception_handler",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
DRF_STANDARDIZED_ERRORS = {"EXCEPTION_HANDLER_CLASS": "api.errors.ExceptionHandler"}
SPECTACULAR_SETTINGS = {
    "TITLE": "Nodefit",
    "DESCRIPTION": "What an accelerator job on AWS will get, before you submit it.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["api.permissions.MayBrowse"],
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "/static/nodefit/icon.svg",
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "filters": {"outages": {"()": "planner.outages.WithoutTraceback"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["outages"]}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "planner": {"level": env.str("NODEFIT_LOG_LEVEL", default="INFO").upper()},
        "django.request": {"level": "ERROR"},  # the request log already has each 4xx
    },
}
