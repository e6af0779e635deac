"""The OpenAPI schema: every operation lists the one error shape."""

from typing import Any, Literal

from drf_spectacular import openapi
from pydantic import BaseModel


class Error(BaseModel):
    code: str
    detail: str
    attr: str | None


class Errors(BaseModel):
    type: Literal["validation_error", "client_error", "server_error"]
    errors: list[Error]


class AutoSchema(openapi.AutoSchema):
    def _get_response_bodies(self, direction: Any = "response") -> Any:
        responses = super()._get_response_bodies(direction)
        for status, description in (("4XX", "The request was refused."), ("503", "A dependency is down.")):
            body = self._get_response_for_code(Errors, status, ["application/json"], direction)
            responses[status] = {**body, "description": description}
        return responses
