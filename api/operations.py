"""/healthz and /metrics."""

import os
from collections.abc import Iterator

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from rest_framework.request import Request
from rest_framework.views import APIView

from planner.services.health import catalogue_ages, health


@login_not_required
@never_cache
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    state = health()
    return JsonResponse({"status": state.status, "checks": state.checks}, status=503 if state.status == "down" else 200)


class _State(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        state = health()
        passing = GaugeMetricFamily("nodefit_check_ok", "1 while a check of /healthz passes.", labels=["check"])
        for check, result in state.checks.items():
            passing.add_metric([check], result == "ok")
        yield passing
        age = GaugeMetricFamily("nodefit_catalogue_age_seconds", "Age of a catalogue.", labels=["region", "source"])
        for status, seconds in catalogue_ages() if state.status != "down" else ():
            age.add_metric([status.region, status.source], seconds)
        yield age


class Metrics(APIView):
    schema = None

    def get(self, request: Request) -> HttpResponse:
        registry = CollectorRegistry()
        registry.register(_State())
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # set by `nodefit serve`
            multiprocess.MultiProcessCollector(registry)
        else:
            registry.register(REGISTRY)
        return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)


urlpatterns = [path("healthz", healthz, name="healthz"), path("metrics", Metrics.as_view(), name="metrics")]
