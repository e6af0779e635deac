"""Errors raised outside any view's own handling: JSON under /api/, and otherwise a page."""

import sys

from django.core.exceptions import DisallowedHost
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string


def refusal(request: HttpRequest, status: int, code: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        kind = "server_error" if status >= 500 else "client_error"
        return JsonResponse({"type": kind, "errors": [{"code": code, "detail": message, "attr": None}]}, status=status)
    # Without the request, so that the page needs neither the session nor the database.
    return HttpResponse(render_to_string("refusal.html", {"status": status, "message": message}), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return refusal(request, 400, "host_not_allowed", "Add this server's host name to NODEFIT_ALLOWED_HOSTS.")
    return refusal(request, 400, "bad_request", "The request cannot be read, or has too many fields.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(request, 403, "permission_denied", str(exception) or "Your account may not do this.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    given = exception.args[0] if exception.args else None
    message = given if isinstance(given, str) else "There is nothing at this address."
    return refusal(request, 404, "not_found", message)


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        return refusal(request, 503, "database_unavailable", "The database is not answering. Try again shortly.")
    return refusal(request, 500, "error", "Nodefit failed on this request. Its log has the cause.")
