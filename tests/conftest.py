import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.utils import timezone
from hypothesis import HealthCheck, settings
from rest_framework.test import APIClient

from planner.clusters.stored import Stored
from planner.services.clusters import lookup
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from tests import components
from tests.oracles.recording import Recording
from tests.servers import NODEFIT, PATIENCE_SECONDS, environment

pytest_plugins = ["tests.every_code"]
ROOT = Path(__file__).parent.parent
SCHEDULER_FIXTURES = {"control_plane", "controller", "shown"}
DATABASE_FIXTURES = {"db", "transactional_db", "live_server"}
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SCHEDULER_FIXTURES & set(item.fixturenames):
            item.add_marker("oracle")
        if item.get_closest_marker("oracle"):
            item.add_marker(pytest.mark.xdist_group("oracle"))  # one worker, so one set of control planes
        if "browser" in item.fixturenames:
            item.add_marker("slow")
        if not DATABASE_FIXTURES & set(item.fixturenames) and not item.get_closest_marker("django_db"):
            item.add_marker("standalone")


@pytest.fixture(scope="session")
def catalogue():
    """The bundled snapshot for us-east-1, with no database."""
    from planner.catalogue.snapshot import bundled

    return bundled("us-east-1")


@pytest.fixture
def bundled_catalogue(catalogue, monkeypatch):
    """Checks then need no database."""
    monkeypatch.setattr("planner.catalogue.tables.token", lambda: None)


@pytest.fixture
def api(db):
    """An anonymous API client. With no catalogue stored, the bundled snapshot answers."""
    return APIClient()


@pytest.fixture
def user(django_user_model):
    return django_user_model.objects.create_user("engineer", password="engineer-password")


@pytest.fixture
def other_user(django_user_model):
    return django_user_model.objects.create_user("colleague", password="colleague-password")


@pytest.fixture
def staff(django_user_model):
    return django_user_model.objects.create_superuser("operator", password="operator-password")


@pytest.fixture
def nodefit(tmp_path):
    """Runs the real command in its own process, on an empty data directory."""

    def run(*args, stdin=None, env=None):
        own = {"NODEFIT_DATA_DIR": str(tmp_path / "data"), "DATABASE_URL": "", "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-m", "planner.cli", *map(str, args)]
        return subprocess.run(
            command,
            input=stdin,
            env={**os.environ, **own, **(env or {})},
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


@pytest.fixture(scope="session")
def control_plane():
    from tests.oracles.kube import KubeOracle

    for name in ("etcd", "kube-apiserver", "kube-scheduler"):
        components.program(name)
    with KubeOracle() as oracle:
        yield oracle


@pytest.fixture(scope="session")
def slurm_database():
    from tests.oracles.slurm_accounting import mariadb

    with mariadb() as socket:
        yield socket


@pytest.fixture
def kube(control_plane):
    """A real kube-apiserver and kube-scheduler with no nodes or pods."""
    control_plane.reset()
    return control_plane


@pytest.fixture(params=["recorded", pytest.param("real", marks=pytest.mark.oracle)])
def recording(request):
    """A scheduler's verdicts for this test: once as recorded, and once from the real thing."""
    others = {name: value for name, value in request.node.callspec.params.items() if name != "recording"}
    name = "-".join([request.node.path.stem, request.node.originalname[:40], *map(str, others.values())])
    recording = Recording(name.replace("test_", ""), request.param == "real")
    yield recording
    recording.save()


@pytest.fixture
def scheduler(recording, request):
    """The same, with the control plane as its `kube` where it is real."""
    recording.kube = request.getfixturevalue("kube") if recording.is_real else None
    return recording


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_SECONDS * 1000)  # Playwright's own 5 s would time the machine
    chromium = components.program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


def new_context(browser, **options):
    context = browser.new_context(viewport={"width": 1360, "height": 900}, **options)
    context.set_default_timeout(PATIENCE_SECONDS * 1000)
    return context


@pytest.fixture
def page(browser):
    """A Chromium page. A script error or a breach of the content security policy fails the test."""
    context = new_context(browser)
    tab, complaints = context.new_page(), []
    tab.on("pageerror", lambda error: complaints.append(str(error)))
    tab.on("console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text))
    yield tab
    context.close()
    assert not complaints


@pytest.fixture
def sign_in(page):
    def as_user(base_url, username):
        page.goto(f"{base_url}/accounts/login/")
        page.get_by_label("Username").fill(username)
        page.get_by_label("Password").fill(f"{username}-password")
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(f"{base_url}/")

    return as_user


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """Makes data folders that spare a server its first migration."""
    first = tmp_path_factory.mktemp("migrated")
    subprocess.run([*NODEFIT, "manage", "version"], env=environment(first), check=True, capture_output=True)
    return lambda: shutil.copytree(first, tmp_path_factory.mktemp("data"), dirs_exist_ok=True)


@pytest.fixture
def only_slurm_cluster(monkeypatch):
    """Makes any saved cluster's name mean this one."""

    def use(cluster):
        saved = lookup.Opened(Stored(slurm=SlurmSnapshot(cluster)), timezone.now(), ())
        monkeypatch.setattr(lookup, "open_cluster", lambda *_: (SimpleNamespace(name="saved"), saved))

    return use
