"""The services' refusals, in drf-standardized-errors' shape."""

from django.core.exceptions import SuspiciousOperation
from django.db import InterfaceError, OperationalError
from drf_standardized_errors import handler
from rest_framework import exceptions

from planner.services.access import LoginRequired, Unavailable
from planner.sizing.errors import BadInput, TooLarge


class Refusal(exceptions.APIException):
    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail, code)
        self.status_code = status


class ExceptionHandler(handler.ExceptionHandler):
    def convert_known_exceptions(self, exc: Exception) -> Exception:
        match exc:
            case TooLarge():
                return Refusal(413, "too_large", str(exc))
            case BadInput():
                details: dict[str, list[exceptions.ErrorDetail]] = {}
                for problem in exc.problems:
                    detail = exceptions.ErrorDetail(problem.message, problem.code)
                    details.setdefault(problem.field or "non_field_errors", []).append(detail)
                return exceptions.ValidationError(details)
            case LoginRequired():
                refusal = exceptions.NotAuthenticated(str(exc))
                refusal.auth_header = "Token"  # type: ignore[attr-defined]
                return refusal
            case Unavailable():
                return Refusal(503, "unavailable", str(exc))
            case OperationalError() | InterfaceError():
                return Refusal(503, "database_unavailable", "The database is not answering. Try again shortly.")
            case SuspiciousOperation():
                return exceptions.ParseError("The request has too many fields or files.")
        return super().convert_known_exceptions(exc)

    def report_exception(self, exc: exceptions.APIException, response: object) -> None:
        if not isinstance(exc, Refusal):  # an outage is no crash: /healthz and the request log show it
            super().report_exception(exc, response)  # type: ignore[arg-type]
