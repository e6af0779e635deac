from datetime import UTC, datetime

import pytest
from django.db.migrations.recorder import MigrationRecorder
from prometheus_client.parser import text_string_to_metric_families


def test_health_is_ok_on_a_migrated_database(api):
    response = api.get("/healthz")
    assert (response.status_code, response.json()["checks"]["database"]) == (200, "ok")


def test_a_missing_migration_is_down(api):
    MigrationRecorder.Migration.objects.filter(app="catalogue").delete()
    response = api.get("/healthz")
    assert (response.status_code, response.json()) == (503, {"status": "down", "checks": {"database": "not migrated"}})


def test_redis_down_is_degraded_since_plans_go_on(api, settings):
    settings.REDIS_URL = "redis://127.0.0.1:9/0"
    response = api.get("/healthz")
    assert (response.status_code, response.json()["status"]) == (200, "degraded")
    assert response.json()["checks"]["redis"] == "unreachable"


def test_metrics_have_the_catalogues_age_and_requests_by_route(api, catalogue):
    api.post("/api/v1/plans/kubernetes/", {"instance_type": "g5.xlarge"})
    samples = [s for family in text_string_to_metric_families(api.get("/metrics").text) for s in family.samples]
    ages = {s.labels["region"]: s.value for s in samples if s.name == "nodefit_catalogue_age_seconds"}
    assert ages["us-east-1"] == pytest.approx((datetime.now(UTC) - catalogue.status.as_of).total_seconds(), abs=600)
    counts = [s.labels for s in samples if s.name == "nodefit_request_duration_seconds_count"]
    assert {"route": "api:kubernetes-plan", "method": "POST", "status": "200"} in counts


def test_the_request_log_has_no_query_string_and_no_line_of_a_clients_own(api, caplog):
    api.get("/a%0Ab/", {"secret": "hunter2"})
    (line,) = [record.getMessage() for record in caplog.records if record.name == "planner.requests"]
    assert line.startswith("GET /a%0Ab/ status=404 ")
    assert "hunter2" not in line
