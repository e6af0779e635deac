"""Calls a Nodefit server's API with the user's token."""

import json
import os
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPException
from itertools import count
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener

from pydantic import BaseModel, ValidationError

from planner.services.access import Unavailable
from planner.sizing.errors import BadInput, Problem

TIMEOUT_SECONDS = 300
_Answer = TypeVar("_Answer", bound=BaseModel)


class _NoRedirects(HTTPRedirectHandler):
    """urllib would hand the token to the new address, and turn a POST into a GET."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)

    @classmethod
    def at(cls, url: str) -> "Server":
        url = url.strip().rstrip("/").removesuffix("/api/v1")
        if not url.startswith(("http://", "https://")):
            raise BadInput("NODEFIT_URL or --url must start with http:// or https://.", "url")
        token = os.environ.get("NODEFIT_TOKEN", "").strip()
        if not (token.isascii() and token.isalnum()):
            raise BadInput(f"Set NODEFIT_TOKEN to an API token from {url}/accounts/tokens/.", code="not_authenticated")
        return cls(url, token)

    def every(self, route: str, **filters: str) -> list[Any]:
        """The results of all pages."""
        results: list[Any] = []
        for number in count(1):
            page = self.call("GET", f"{route}?{urlencode({**filters, 'page': number})}")
            if "results" not in page:
                raise self._not_nodefit("with other JSON")
            results += page["results"]
            if not page.get("next"):
                break
        return results

    def call(self, method: str, route: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        headers = {"Authorization": f"Token {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        try:
            request = Request(f"{self.url}/api/v1/{route}", data, headers, method=method)
            with build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS) as response:
                answer = _object(response.read())
        except HTTPError as error:
            raise self._refusal(error) from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise Unavailable(f"{self.url} cannot be reached ({cause}). Check NODEFIT_URL or --url.") from None
        if not answer:
            raise self._not_nodefit("without JSON")
        return answer

    def answer(self, route: str, fields: dict[str, Any], kind: type[_Answer]) -> _Answer:
        try:
            return kind.model_validate(self.call("POST", route, fields))
        except ValidationError:
            raise self._not_nodefit("as another release does") from None

    def cluster_kind(self, reference: str) -> str | None:
        """None where there is no such cluster, which the plan's own route then says."""
        clusters = self.every("clusters/")
        found = [each for each in clusters if reference.strip() in (each["name"], each["id"])]
        return max(found, key=lambda each: each["owned"])["kind"] if found else None

    def _refusal(self, error: HTTPError) -> Exception:
        if error.code == HTTPStatus.UNAUTHORIZED:
            message = f"The server refused NODEFIT_TOKEN. Make a new one at {self.url}/accounts/tokens/."
            return BadInput(message, code="not_authenticated")
        try:
            problems = [Problem(each["detail"], each["attr"], each["code"]) for each in _object(error.read())["errors"]]
            first = problems[0]
        except (LookupError, TypeError, OSError, HTTPException):
            moved = f", pointing to {error.headers['Location']}" if "Location" in error.headers else ""
            return self._not_nodefit(f"{error.code} {error.reason}{moved}")
        if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR or error.code == HTTPStatus.TOO_MANY_REQUESTS:
            return Unavailable(first.message)
        return BadInput.of(problems)

    def _not_nodefit(self, how: str) -> Unavailable:
        return Unavailable(f"{self.url} answered {how}. Check NODEFIT_URL or --url, and any proxy before the server.")


def _object(body: bytes) -> dict[str, Any]:
    try:
        found = json.loads(body)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
