"""Asks Prometheus' HTTP API. Only the command does: a server never fetches an address that a user gives it."""

import os
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

import httpx2

from planner.formats.prometheus.export import export_text, missing_findings
from planner.formats.prometheus.gathering import Gathering, Labels
from planner.services.access import Unavailable
from planner.sizing.errors import BadInput

TIMEOUT_SECONDS = 150  # Prometheus gives a query 120 by default
TOKEN = "NODEFIT_PROMETHEUS_TOKEN"
_AMAZONS = re.compile(r"(?:.+\.)?aps-workspaces(?:-fips)?\.([a-z0-9-]+)\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)")


def prometheus_export(url: str, days: int, sigv4_region: str | None) -> str:
    with httpx2.Client(timeout=TIMEOUT_SECONDS) as client:
        export = Gathering(_Prometheus(client, url, sigv4_region).ask).export(time.time(), days)
    if not export.pods:
        first = missing_findings(export.missing)[:1]
        cause = "".join(f" {each.message.replace(' for these pods', ' for one')} {each.fix}" for each in first)
        raise BadInput(f"No pod ran with an accelerator in the last {days} days.{cause}", "prometheus", "no_runs")
    return export_text(export)


class _Prometheus:
    def __init__(self, client: httpx2.Client, url: str, sigv4_region: str | None) -> None:
        base = re.sub(r"/(api/v1(/query|/remote_write)?|graph|query)?/*$", "", url.strip())
        if not (found := re.fullmatch(r"(https?://)(?:[^/]*@)?([^/?#@\s]+)([^?#\s]*)", base)):
            raise BadInput("--prometheus takes an address such as http://localhost:9090, with no query.", "prometheus")
        self._client, self._url, self._shown = client, f"{base}/api/v1/query", "".join(found.groups())  # no password
        amazons = _AMAZONS.fullmatch(found[2].partition(":")[0])
        self._signer = _signer(region) if (region := sigv4_region or (amazons and amazons[1])) else None
        self._token = os.environ.get(TOKEN, "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise BadInput(f"{TOKEN} must be one line of plain text.", "prometheus")

    def ask(self, query: str, moment: int) -> Iterator[tuple[Labels, float]]:
        body = urlencode({"query": query, "time": moment})
        try:
            response = self._client.post(self._url, content=body, headers=self._headers(body))
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            raise Unavailable(f"{self._shown} cannot be reached ({error}). Check --prometheus.") from None
        if response.status_code in (401, 403):
            fix = "Give your AWS role aps:QueryMetrics." if self._signer else f"Set {TOKEN} to a bearer token for it."
            raise BadInput(f"{self._shown} refused the request ({response.status_code}). {fix}", "prometheus")
        try:
            answer = response.json()
            if answer["status"] != "success":
                raise Unavailable(f"Prometheus could not answer a query: {str(answer['error'])[:300]}")
            return iter([(dict(row["metric"]), float(row["value"][1])) for row in answer["data"]["result"]])
        except (ValueError, LookupError, TypeError):
            how = f"{response.status_code} {response.reason_phrase}"
            raise Unavailable(
                f"{self._shown} answered {how}, and not as Prometheus does. Check --prometheus."
            ) from None

    def _headers(self, body: str) -> dict[str, str]:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if self._signer:
            from botocore.awsrequest import AWSRequest

            self._signer.add_auth(request := AWSRequest("POST", self._url, headers, body))
            return dict(request.headers)
        return headers | ({"Authorization": f"Bearer {self._token}"} if self._token else {})


def _signer(region: str) -> Any:
    """With the credentials that AWS's own command would find."""
    import boto3
    from botocore.auth import SigV4Auth
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

    try:
        if not (credentials := boto3.Session().get_credentials()):
            raise NoCredentialsError
        credentials.get_frozen_credentials()  # so that a sign-in that has expired is told now
    except (BotoCoreError, ClientError) as error:
        raise BadInput(f"The request cannot be signed: {error}. Sign in to AWS first.", "prometheus") from None
    return SigV4Auth(credentials, "aps", region)
