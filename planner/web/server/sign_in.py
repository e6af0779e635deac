"""Sends people to the sign-in page when a page needs it. The API answers 401 by itself."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from planner.services.access import LoginRequired
from planner.services.tokens import note_use
from planner.web.server.resending import SIGN_IN_FIELDS, SIGNED_ON, is_browsers_form, is_from_signing_in, resend_page


def _sign_in(request: HttpRequest) -> HttpResponse:
    if is_browsers_form(request):
        return _sign_in_and_send(request, "You are not signed in, or your sign-in has expired.")
    if "HX-Request" not in request.headers:
        return redirect_to_login(request.get_full_path())
    shown = urlsplit(request.headers.get("HX-Current-URL", "")) if request.method == "POST" else None
    return HttpResponseClientRedirect(
        redirect_to_login(urlunsplit(("", "", request.path, shown.query, "")) if shown else request.get_full_path()).url
    )


def _sign_in_and_send(request: HttpRequest, message: str) -> HttpResponse:
    """A redirect would drop the form's body."""
    return resend_page(request, 403, "Sign in", message, get_token(request), signs_in=True)


class SignInMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if token := getattr(request, "used_token", None):  # only now, since a write would lift the request's deadline
            note_use(token)
        if is_browsers_form(request) and response.get("Location", "").startswith(f"{reverse(settings.LOGIN_URL)}?"):
            return _sign_in(request)  # in place of login_required's redirect
        return response

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        is_protected = not getattr(view, "csrf_exempt", False)
        has_sign_in = is_protected and is_browsers_form(request) and is_from_signing_in(request)
        if has_sign_in and (refusal := _signed_in_first(request)):
            return refusal
        if request.path == "/admin/login/" and settings.OIDC_ISSUER and not request.user.is_authenticated:
            return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
        if not settings.REQUIRE_LOGIN or not getattr(view, "login_required", True):
            return None
        return None if request.user.is_authenticated else _sign_in(request)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return _sign_in(request) if isinstance(exception, LoginRequired) else None


def _signed_in_first(request: HttpRequest) -> HttpResponse | None:
    """None lets the form go on to its view, which never sees the password."""
    if SIGNED_ON not in request.POST:
        credentials = AuthenticationForm(request, request.POST)
        if not credentials.is_valid():
            return _sign_in_and_send(request, "That name and password do not match. Both are case-sensitive.")
        login(request, credentials.get_user())
    rest = request.POST.copy()
    for name in SIGN_IN_FIELDS:
        rest.pop(name, None)
    request.POST = rest  # type: ignore[assignment]
    return None
