"""Lets a cluster's own probes and jobs reach the server, which they do by other names than people do."""

import ipaddress

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.middleware import security

_PROBED = ("/healthz", "/metrics")


class SecurityMiddleware(security.SecurityMiddleware):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:  # type: ignore[override]
        if request.path in _PROBED and _is_an_address(_host(request)):
            request.META["HTTP_HOST"] = "localhost"  # a kubelet, a load balancer and Prometheus name the pod's address
        if self.redirect and _host(request) in settings.INTERNAL_HOSTS:
            return None
        return super().process_request(request)


def _host(request: HttpRequest) -> str:
    return split_domain_port(request.META.get("HTTP_HOST", ""))[0]


def _is_an_address(host: str) -> bool:
    """Unlike a name, another site cannot point one at this server."""
    try:
        return bool(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        return False
