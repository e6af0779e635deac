"""docker-compose.yml's own commands and settings as plain processes, on real PostgreSQL, Redis and moto."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import requests
from playwright.sync_api import expect

from planner.catalogue import snapshot_files
from tests import components, servers
from tests.fake_aws import FakeAws, product
from tests.servers import NODEFIT, ROOT, wait_for

pytestmark = pytest.mark.slow
REGIONS = ["mx-central-1", "ap-east-2"]
SCHEDULE = "django_celery_beat_periodictask"
ADMIN = """
from django.contrib.auth.models import User
from knox.models import AuthToken
print(AuthToken.objects.create(User.objects.create_superuser("operator", password="operator-password"))[1])
"""


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """As Compose reads the file for a new user, who has set nothing."""
    folder = tmp_path_factory.mktemp("compose")
    shutil.copy(ROOT / "docker-compose.yml", folder)
    command = [components.program("docker-compose"), "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=folder, env={"HOME": str(folder)}))["services"]


def here(command):
    """A container's command, with this checkout's programs."""
    programs = {"nodefit": NODEFIT, "celery": [sys.executable, "-m", "celery"], "python": [sys.executable]}
    return [*programs[command[0]], *command[1:]]


@pytest.fixture(scope="module")
def stack(services, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("stack"), servers.free_port()
    shell, script, _ = services["secrets"]["command"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run([shell, ROOT / "deploy" / Path(script).name, folder], check=True, env={"PATH": path})
    with ExitStack() as running:
        db = running.enter_context(servers.postgres((folder / "password").read_text().strip()))
        redis = running.enter_context(servers.redis(*services["redis"]["command"][1:]))
        aws = running.enter_context(servers.fake_aws())
        addresses = {
            "DATABASE_URL": f"postgres://nodefit@127.0.0.1:{urlsplit(db.url).port}/postgres",
            "PGPASSFILE": str(folder / "pgpass"),
            "REDIS_URL": redis.url,
            "AWS_ENDPOINT_URL": aws.url,
            "PORT": str(port),
        }
        deployed = servers.environment(folder / "data", **services["web"]["environment"] | addresses)
        env = deployed | {
            "NODEFIT_HTTPS": "false",  # there is no proxy here
            "NODEFIT_REGIONS": ",".join([*REGIONS, "us-west-1"]),
            "NODEFIT_REFRESH_LEASE_SECONDS": "6",
        }

        running.enter_context(servers.process(here(services["web"]["command"]), "Listening at", env=env))
        token = subprocess.check_output([*NODEFIT, "manage", "shell", "-v0", "-c", ADMIN], env=env, text=True).strip()
        yield Stack(services, f"http://127.0.0.1:{port}", token, env, deployed, db, redis, aws)


@dataclass
class Stack:
    services: dict
    url: str
    token: str
    env: dict
    deployed: dict  # the environment with nothing changed but addresses
    db: servers.Server
    redis: servers.Server
    aws: FakeAws

    def start(self, service, ready, **variables):
        return servers.process(here(self.services[service]["command"]), ready, env=self.env | variables)

    def call(self, method, path, **body):
        headers = {"Authorization": f"Token {self.token}"}
        return requests.request(method, f"{self.url}/api/v1/{path}", json=body or None, headers=headers, timeout=60)

    def begin(self, **question):
        response = self.call("post", "refreshes/", **question)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def outcome(self, refresh_id):
        wait_for(lambda: self.call("get", f"refreshes/{refresh_id}/").json()["finished_at"], "the refresh to end")
        return self.call("get", f"refreshes/{refresh_id}/").json()

    def is_healthy(self, service):
        kind, *command = self.services[service]["healthcheck"]["test"]
        if kind == "CMD-SHELL":
            command = ["sh", "-c", f"{shlex.quote(sys.executable)} -m {command[0].replace('$$', '$')}"]
        else:
            command = [word.replace("http://127.0.0.1:8000", self.url) for word in here(command)]
        return subprocess.run(command, env=self.env, capture_output=True).returncode == 0


def test_only_the_proxy_is_published_and_only_to_this_machine(services):
    published = {name: service["ports"][0]["host_ip"] for name, service in services.items() if "ports" in service}
    assert published == {"proxy": "127.0.0.1"}
    assert all(service["healthcheck"].get("test") for name, service in services.items() if name != "secrets")


def test_djangos_deployment_check_is_clean(stack):
    command = [*NODEFIT, "manage", "check", "--deploy", "--fail-level", "WARNING"]
    done = subprocess.run(command, env=stack.deployed, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert stack.is_healthy("web")


def test_an_admin_refreshes_a_region_from_moto_and_plans_on_the_new_data(stack, page, sign_in):
    with (
        servers.moto() as moto,
        stack.start("worker", " ready.", AWS_ENDPOINT_URL_EC2=moto.url, NODEFIT_AWS_ATTEMPTS="1"),
    ):
        page.goto(f"{stack.url}/?instance_type=g4dn.xlarge&region=us-west-1")
        expect(page.get_by_role("main")).to_contain_text("No on-demand price is known")
        stack.aws.records["GetProducts"].append(product("g4dn.xlarge", "0.6312"))
        sign_in(stack.url, "operator")
        page.goto(f"{stack.url}/catalogue/")
        page.get_by_role("button", name="Refresh us-west-1").click()
        # moto has no capacity reservations, and the fake AWS stands in for its missing Price List.
        expect(page.get_by_role("heading", level=1)).to_contain_text("Partly failed")
        for part in ("Instance types", "Offerings by zone", "Zones", "Subnets", "On-demand prices", "Spot prices"):
            expect(page.get_by_role("row", name=part).first).to_contain_text("Succeeded")
        page.goto(f"{stack.url}/?instance_type=g4dn.xlarge&region=us-west-1")
        expect(page.get_by_role("main")).to_contain_text("$0.63")
        expect(page.get_by_role("contentinfo")).to_contain_text("fetched from EC2")


def test_a_killed_workers_run_fails_and_the_next_one_reaches_every_web_process(stack):
    hold = stack.aws.hold("DescribeInstanceTypeOfferings")
    with stack.start("worker", " ready.") as worker:
        killed = stack.begin(regions=REGIONS[:1])
        assert hold.reached.wait(120)
        assert stack.call("post", "refreshes/", regions=REGIONS[:1]).status_code == 409
        worker.kill()
        worker.start()
        report = stack.outcome(killed)
        assert (report["state"], report["errors"][0]["code"]) == ("failed", "worker_lost")
        assert [part["state"] for part in report["runs"][0]["parts"][:2]] == ["succeeded", "failed"]
        assert zones_seen(stack) == {()}

        assert stack.outcome(stack.begin(regions=REGIONS))["state"] == "succeeded"
        assert zones_seen(stack) == {("zone-az1", "zone-az2")}
        assert worker.output().count("] received") == 1 + len(REGIONS)  # one task per region
        assert stack.is_healthy("worker")


def zones_seen(stack):
    """Over enough new connections to meet each of the server's processes."""
    return {tuple(stack.call("get", "instance-types/z1.1xlarge/").json()["zones"]) for _ in range(20)}


def test_planning_outlasts_redis_and_beat_then_starts_a_refresh(stack):
    stack.redis.stop()
    assert stack.call("post", "plans/kubernetes/", instance_type="g5.xlarge").json()["fits"]
    assert requests.get(f"{stack.url}/instance-types/", timeout=60).ok
    assert stack.call("post", "refreshes/").status_code == 503
    assert not stack.is_healthy("beat")
    stack.redis.start()
    assert stack.is_healthy("beat")

    with stack.start("beat", "beat: Starting") as beat, psycopg.connect(stack.db.url, autocommit=True) as db:
        daily = "task = 'nodefit.scheduled_refresh'"
        wait_for(lambda: db.execute(f"SELECT 1 FROM {SCHEDULE} WHERE {daily}").fetchone(), "beat's schedule")
        beat.kill()
        db.execute(f"UPDATE {SCHEDULE} SET last_run_at = now() - interval '25 hours' WHERE {daily}")
        beat.start()
        with stack.start("worker", " ready."):
            (scheduled,) = wait_for(
                lambda: db.execute("SELECT id FROM catalogue_refresh WHERE trigger = 'schedule'").fetchone()
            )
            assert stack.outcome(scheduled)["regions"] == sorted([*REGIONS, "us-west-1"])


def test_the_documented_command_makes_the_bundled_snapshot(tmp_path):
    manifest = snapshot_files.manifest()
    regions = manifest.regions if components.FULL else ["ca-west-1"]
    options = ["--as-of", f"{manifest.as_of:%F}", "--source", manifest.source, "--types-from", "us-east-1"]
    with servers.moto() as moto:
        command = [
            sys.executable,
            ROOT / "manage.py",
            "make_snapshot",
            *options,
            "--into",
            tmp_path,
            "--regions",
            *regions,
        ]
        subprocess.run(command, env=servers.environment(tmp_path, AWS_ENDPOINT_URL=moto.url), check=True)
    for name in ("instance_types.json", *(f"offerings/{region}.json" for region in regions)):
        assert (tmp_path / name).read_text() == (snapshot_files.FOLDER / name).read_text()


def test_a_backup_restores_into_a_new_database(stack):
    prices = "instance_type,price\nml.g5.xlarge,1.2345\n"
    subprocess.run([*NODEFIT, "import-prices", "-"], input=prices, text=True, env=stack.env, check=True)
    dump = subprocess.check_output([components.program("pg_dump"), "--format", "custom", stack.db.url])
    with psycopg.connect(stack.db.url, autocommit=True) as db:
        db.execute("CREATE DATABASE restored")
    restored = f"{stack.db.url.removesuffix('/postgres')}/restored"
    restore = [components.program("pg_restore"), "--dbname", restored, "--single-transaction"]
    subprocess.run(restore, input=dump, check=True)
    with servers.nodefit_server(stack.env | {"DATABASE_URL": restored}, "--workers", 1) as server:
        found = replace(stack, url=server.url).call("get", "instance-types/g5.xlarge/").json()
    assert found["hyperpod_prices"]["on_demand"]["hourly"] == "1.2345"
