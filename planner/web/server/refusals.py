"""Errors raised outside any view's own handling: JSON under /api/, and otherwise a page."""

import sys
from contextlib import suppress

from django.conf import settings
from django.core.exceptions import DisallowedHost, SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse, RawPostDataException, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from django.middleware.csrf import get_token
from django.template.loader import render_to_string

from planner.outages import DATABASE_FAULTS, database_message
from planner.web.server.resending import is_browsers_form, resend_page

MAX_RESENT_BYTES = 2**20  # a server that is turning requests away should not read more
_PASSING = (429, 503)


def _may_resend(request: HttpRequest) -> bool:
    """The CSRF check may not have run yet, and another site's form must not come back as one of this site's."""
    origin, length = request.headers.get("Origin"), str(request.META.get("CONTENT_LENGTH") or "")
    is_own = origin in (None, *settings.CSRF_TRUSTED_ORIGINS) or str(origin).partition("://")[2] == request.headers.get(
        "Host"
    )
    return is_own and length.isdecimal() and int(length[:20]) <= MAX_RESENT_BYTES


def refusal(request: HttpRequest, status: int, code: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        kind = "server_error" if status >= 500 else "client_error"
        return JsonResponse({"type": kind, "errors": [{"code": code, "detail": message, "attr": None}]}, status=status)
    if status in _PASSING and is_browsers_form(request) and _may_resend(request):
        with suppress(UnreadablePostError, RawPostDataException, SuspiciousOperation, MultiPartParserError):
            return resend_page(request, status, "Not taken yet", message, request.POST.get("csrfmiddlewaretoken", ""))
    # Without the request, so that the page needs neither the session nor the database.
    return HttpResponse(render_to_string("refusal.html", {"status": status, "message": message}), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return refusal(request, 400, "host_not_allowed", "Add this server's host name to NODEFIT_ALLOWED_HOSTS.")
    return refusal(request, 400, "bad_request", "The request cannot be read, or has too many fields.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(request, 403, "permission_denied", str(exception) or "Your account may not do this.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """CSRF_FAILURE_VIEW. Only a form of this site is offered again."""
    if reason.startswith(("Origin", "Referer")):
        message = "The form came from another address. If that is this server's own, add it to NODEFIT_TRUSTED_ORIGINS."
        return refusal(request, 403, "permission_denied", message)
    if "HX-Request" in request.headers:  # the page gets a new token, and its draft back
        return HttpResponse(status=403, headers={"HX-Refresh": "true"})
    message = "The form was opened before you last signed in, or cookies are off. Nothing was changed."
    return resend_page(request, 403, "Send it again", message, get_token(request))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    given = exception.args[0] if exception.args else None
    message = given if isinstance(given, str) else "There is nothing at this address."
    return refusal(request, 404, "not_found", message)


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(error := sys.exception(), DATABASE_FAULTS):
        return refusal(request, 503, "database_unavailable", database_message(error))
    return refusal(request, 500, "error", "Nodefit failed on this request. Its log has the cause.")
