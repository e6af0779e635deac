"""The services' refusals, in drf-standardized-errors' shape."""

import logging

from django.core.exceptions import SuspiciousOperation
from drf_standardized_errors import handler
from rest_framework import exceptions

from planner.outages import DATABASE_FAULTS, OUT_OF_MEMORY, RETRY_SECONDS, Busy, database_message, first_line
from planner.services.access import Conflict, LoginRequired, Unavailable
from planner.sizing.errors import BadInput, TooLarge

log = logging.getLogger("planner.requests")


class ApiRefusal(exceptions.APIException):
    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail, code)
        self.status_code = status
        self.wait = RETRY_SECONDS if status == 503 else None  # becomes Retry-After


class ExceptionHandler(handler.ExceptionHandler):
    def convert_known_exceptions(self, exc: Exception) -> Exception:
        match exc:
            case TooLarge():
                return ApiRefusal(413, "too_large", str(exc))
            case Conflict():
                return ApiRefusal(409, "conflict", str(exc))
            case MemoryError():
                return ApiRefusal(413, "too_large", OUT_OF_MEMORY)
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
            case Busy():
                return ApiRefusal(503, "busy", f"{exc} Try again in {RETRY_SECONDS} seconds.")
            case Unavailable():
                return ApiRefusal(503, "unavailable", str(exc))
            case _ if isinstance(exc, DATABASE_FAULTS):
                log.error("The database failed: %s", first_line(exc))
                return ApiRefusal(503, "database_unavailable", database_message(exc))
            case SuspiciousOperation():
                return exceptions.ParseError("The request has too many fields or files.")
        return super().convert_known_exceptions(exc)

    def report_exception(self, exc: exceptions.APIException, response: object) -> None:
        if not isinstance(exc, ApiRefusal):  # an outage is no crash: /healthz and the request log show it
            super().report_exception(exc, response)  # type: ignore[arg-type]
