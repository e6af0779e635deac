"""Calls a Nodefit server's API with the user's token."""

import json
import os
import random
import time
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx2
from pydantic import BaseModel, ValidationError

from planner.services.access import Unavailable
from planner.sizing.errors import BadInput, Problem

TIMEOUT_SECONDS = 300
PATIENCE_SECONDS = 120  # that one request waits in all, where the server asks it to
_Answer = TypeVar("_Answer", bound=BaseModel)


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
        content = None if body is None else json.dumps(body)  # as ASCII, which holds any text that a flag can
        response = self._send(method, route, content, headers)
        waited = 0
        while (pause := _asked_pause(response)) and (waited := waited + pause) <= PATIENCE_SECONDS:
            time.sleep(pause + random.random())  # so that many runners do not all come back at once
            response = self._send(method, route, content, headers)
        if not response.is_success:
            raise self._refusal(response)
        answer = _object(response.content)
        if not answer:
            raise self._not_nodefit("without JSON")
        return answer

    def _send(self, method: str, route: str, content: str | None, headers: dict[str, str]) -> httpx2.Response:
        try:  # it follows no redirect, which would turn a POST into a GET
            address = f"{self.url}/api/v1/{route}"
            return httpx2.request(method, address, content=content, headers=headers, timeout=TIMEOUT_SECONDS)
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            raise Unavailable(f"{self.url} cannot be reached ({error}). Check NODEFIT_URL or --url.") from None

    def answer(self, route: str, fields: dict[str, Any], kind: type[_Answer]) -> _Answer:
        try:
            return kind.model_validate(self.call("POST", route, fields))
        except ValidationError:
            raise self._not_nodefit("as another release does") from None

    def cluster_kind(self, reference: str) -> str | None:
        """None where there is no such cluster, which the plan's own route then says."""
        clusters = self.every("clusters/")
        found = [each for each in clusters if reference.strip() in (each["name"], each["id"])]
        return (
            max(found, key=lambda each: (each["owned"], each["shared"] or bool(each.get("teams"))))["kind"]
            if found
            else None
        )

    def _refusal(self, response: httpx2.Response) -> Exception:
        if response.status_code == httpx2.codes.UNAUTHORIZED:
            message = f"The server refused NODEFIT_TOKEN. Make a new one at {self.url}/accounts/tokens/."
            return BadInput(message, code="not_authenticated")
        try:
            errors = _object(response.content)["errors"]
            problems = [Problem(each["detail"], each["attr"], each["code"]) for each in errors]
            first = problems[0]
        except (LookupError, TypeError):
            moved = f", pointing to {response.headers['Location']}" if "Location" in response.headers else ""
            return self._not_nodefit(f"{response.status_code} {response.reason_phrase}{moved}")
        if response.is_server_error or response.status_code == httpx2.codes.TOO_MANY_REQUESTS:
            return Unavailable(first.message)
        return BadInput.of(problems)

    def _not_nodefit(self, how: str) -> Unavailable:
        return Unavailable(f"{self.url} answered {how}. Check NODEFIT_URL or --url, and any proxy before the server.")


def _asked_pause(response: httpx2.Response) -> int:
    """Seconds, where the server did nothing and asks for the same request again."""
    seconds = response.headers.get("Retry-After", "")
    return max(1, int(seconds[:9])) if response.status_code in (429, 503) and seconds.isdecimal() else 0


def _object(body: bytes) -> dict[str, Any]:
    try:
        found = json.loads(body)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
