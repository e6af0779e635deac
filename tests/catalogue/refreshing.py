"""Fixtures for tests that refresh a region from the fake AWS."""

from functools import cache
from types import SimpleNamespace

import botocore.endpoint
import botocore.session
import pytest
from botocore.loaders import create_loader

from planner.catalogue.aws import price_files
from planner.catalogue.models import Refresh
from planner.catalogue.refresh import fetching, starting
from planner.services.catalogue import refreshes
from tests.servers import fake_aws, wait_for

REGION = "mx-central-1"  # one that the snapshot lacks, so that a dozen types can be all it has
_shared_loader = cache(create_loader)  # reading EC2's service model would take most of each test's time


@pytest.fixture
def region(settings):
    settings.CATALOGUE_REGIONS = [REGION]
    settings.CATALOGUE_DEFAULT_REGION = REGION
    return REGION


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that botocore or a download would have waited before each retry."""
    seconds = []
    for module in (botocore.endpoint, price_files):
        monkeypatch.setattr(module, "time", SimpleNamespace(sleep=seconds.append))
    return seconds


@pytest.fixture
def aws(monkeypatch, settings, region, pauses):
    monkeypatch.setattr(botocore.session, "create_loader", _shared_loader)
    with fake_aws() as fake:
        monkeypatch.setenv("AWS_ENDPOINT_URL", fake.url)
        settings.REFRESH_PRICE_FILES_URL = fake.url
        yield fake


@pytest.fixture
def refresh(db, aws):
    """Refreshes a region in the test's own thread, and gives the report of each part by name."""

    def run(*parts, region=REGION, force=False, public_prices=False):
        started = Refresh(trigger="command", on_workers=False, force=force, public_prices=public_prices)
        for run_id in starting.record(started, [region], parts):
            fetching.perform(run_id)
        return {part.part: part for part in refreshes.report(started.pk).runs[0].parts}

    return run


def finished(refresh_id):
    """The report of a refresh that runs in the background, once it has ended."""
    wait_for(lambda: refreshes.report(refresh_id).finished_at, "the refresh to end")
    return refreshes.report(refresh_id)


def changes(part):
    return {(change.kind, change.name): change.detail for change in part.changes}
