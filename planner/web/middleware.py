"""Sends people to the sign-in page when a page needs it. The API answers 401 by itself."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django_htmx.http import HttpResponseClientRedirect

from planner.services.access import LoginRequired


def _sign_in(request: HttpRequest) -> HttpResponse:
    redirect = redirect_to_login(request.get_full_path())
    return HttpResponseClientRedirect(redirect.url) if "HX-Request" in request.headers else redirect


class SignInMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self.get_response(request)

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        if not settings.REQUIRE_LOGIN or not getattr(view, "login_required", True):
            return None
        return None if request.user.is_authenticated else _sign_in(request)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return _sign_in(request) if isinstance(exception, LoginRequired) else None
