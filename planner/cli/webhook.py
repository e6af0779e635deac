"""What `nodefit webhook` serves: it takes the API server's reviews over TLS, and asks Nodefit with a token.

A webhook's address may hold no query, and on EKS the API server sends no credentials. So the cluster's name and token
are added here, and the API server is known by a random key in the path. No path and no body is ever logged.
"""

import hmac
import json
import logging
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import httpx2
from gunicorn.app.base import BaseApplication

from planner.cli.server import Server

log = logging.getLogger("gunicorn.error")
ASKING_SECONDS = 2.5  # within the 3 that the chart gives the API server
MAX_REVIEW_BYTES = 8 * 2**20  # an object and its earlier self, of at most 3 MiB each
THREADS = 16


class Webhook(BaseApplication):
    def __init__(self, server: Server, cluster: str, key: str, options: dict[str, Any]) -> None:
        self._address = f"{server.url}/api/v1/admission/?{urlencode({'cluster': cluster})}"
        self._headers = {"Authorization": f"Token {server.token}", "Content-Type": "application/json"}
        self._path, self._options = f"/{key}".encode(), options
        super().__init__()

    def load_config(self) -> None:
        for name, value in {"threads": THREADS, "control_socket_disable": True, **self._options}.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        self._client = httpx2.Client(timeout=ASKING_SECONDS, headers=self._headers)
        return self._respond

    def _respond(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
        status, body = "404 Not Found", b"{}"
        if environ["PATH_INFO"] == "/healthz":
            status = "200 OK"
        elif hmac.compare_digest(environ["PATH_INFO"].encode(), self._path):
            status, body = self._review(environ["wsgi.input"].read(MAX_REVIEW_BYTES))
        start_response(status, [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
        return [body]

    def _review(self, review: bytes) -> tuple[str, bytes]:
        """Whatever Nodefit says or fails to say, the object is allowed."""
        try:
            response = {"uid": json.loads(review)["request"]["uid"], "allowed": True}
        except (ValueError, LookupError, TypeError):
            return "400 Bad Request", b"{}"
        try:
            answer = self._client.post(self._address, content=review).raise_for_status().json()["response"]
            response["warnings"] = [str(each) for each in answer["warnings"]]
            if skipped := answer["auditAnnotations"].get("skipped"):
                log.warning("Nodefit did not judge an object: %s.", skipped)
        except httpx2.HTTPStatusError as error:
            log.warning("Nodefit answered %d. Check NODEFIT_URL and NODEFIT_TOKEN.", error.response.status_code)
        except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
            log.warning("Nodefit gave no answer (%s), so an object was allowed unjudged.", type(error).__name__)
        whole = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        return "200 OK", json.dumps(whole).encode()
