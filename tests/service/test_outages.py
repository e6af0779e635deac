"""A real server whose disk, database or Redis fails, or that is not the only one, says so in a line."""

import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import requests

from tests import components
from tests.servers import NODEFIT, PATIENCE_SECONDS, environment, free_port, nodefit_server, postgres, redis, wait_for
from tests.tokens import staff_token

pytestmark = pytest.mark.slow
JOB = {"instance_type": "g5.xlarge"}
COUNTED_PLANS = 'nodefit_request_duration_seconds_count{method="POST",route="api:kubernetes-plan",status="200"}'


def plan(server):
    return requests.post(f"{server.url}/api/v1/plans/kubernetes/", json=JOB, timeout=PATIENCE_SECONDS)


def get(server, path):
    return requests.get(server.url + path, timeout=PATIENCE_SECONDS)


def last_words(env, *options, before=()):
    """The one line with which `nodefit serve` ends."""
    command = [*before, *NODEFIT, "serve", "--port", str(free_port()), *options]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode
    [line] = (done.stdout + done.stderr).splitlines()
    return line


def with_mounts(script, *folders):
    """Runs a command after `script`, whose mounts only that command sees."""
    alone = [components.program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*alone, "true"], capture_output=True).returncode:
        components.missing("Support for user namespaces")
    return [*alone, "sh", "-ec", f'{script}; shift {len(folders)}; exec "$@"', "sh", *map(str, folders)]


@contextmanager
def hung(server):
    """Its connections stay open, and nothing answers on them."""
    os.kill(server.pid, signal.SIGSTOP)
    stopped = [server.pid, *map(int, Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split())]
    try:
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in stopped:
            os.kill(pid, signal.SIGCONT)


def together(stack, *servers):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(stack.enter_context, servers))


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """Two servers that were started at once on an empty PostgreSQL."""
    with ExitStack() as stack:
        database = stack.enter_context(postgres())
        envs = [environment(tmp_path_factory.mktemp("data"), DATABASE_URL=database.url) for _ in range(2)]
        yield database, *together(stack, *(nodefit_server(env, "--workers", 1) for env in envs))


def test_servers_that_start_together_on_an_empty_postgresql_take_turns_to_migrate(deployed):
    assert [plan(server).status_code for server in deployed[1:]] == [200, 200]


def test_the_server_says_when_its_database_is_down_and_recovers_by_itself(deployed):
    database, server, _ = deployed

    def statuses():
        """Enough requests at once to meet every thread's connection."""
        with ThreadPoolExecutor(8) as pool:
            plans = list(pool.map(plan, [server] * 20))
        return {response.status_code for response in (*plans, *(get(server, path) for path in ("/", "/healthz")))}

    assert statuses() == {200}
    database.restart()
    assert statuses() == {200}
    database.stop()
    assert statuses() == {503}
    assert get(server, "/healthz").json()["checks"]["database"] == "unreachable"
    assert 'nodefit_check_ok{check="database"} 0.0' in get(server, "/metrics").text
    database.start()
    assert statuses() == {200}
    assert "Traceback" not in server.output()


def test_a_frozen_database_fails_healthz_and_plans_go_on_when_it_thaws(deployed):
    database, _, server = deployed
    assert plan(server).ok and get(server, "/healthz").ok
    with ThreadPoolExecutor(8) as pool, hung(database):
        plans = [pool.submit(plan, server) for _ in range(4)]
        for _ in ("on the open connection", "on a new one"):
            probe = get(server, "/healthz")
            assert (probe.status_code, probe.json()["checks"]["database"]) == (503, "unreachable")
    assert {each.result().status_code for each in plans} <= {200, 503}  # 503 where a connection was to be made
    assert plan(server).ok and get(server, "/healthz").ok
    assert "Traceback" not in server.output()


def test_two_servers_on_one_new_folder_both_start_and_keep_their_own_metrics(tmp_path):
    env = environment(tmp_path / "data")
    with ExitStack() as stack:
        first, second = together(stack, *(nodefit_server(env, "--workers", 1) for _ in range(2)))
        assert plan(first).ok and plan(second).ok
        assert "Address already in use. Stop the server" in last_words(env, "--port", first.url.rpartition(":")[2])
        assert plan(first).ok
        assert f"{COUNTED_PLANS} 2.0" in get(first, "/metrics").text
        assert f"{COUNTED_PLANS} 1.0" in get(second, "/metrics").text


def test_a_full_disk_refuses_saves_and_kills_no_worker(migrated, tmp_path):
    source = migrated()
    headers = {"Authorization": f"Token {staff_token(environment(source))}"}
    small_disk = with_mounts('mount -t tmpfs -o size=32m disk "$1"; cp -r "$2"/* "$1"', tmp_path, source)
    env = environment(tmp_path, TMPDIR=str(tmp_path))
    with nodefit_server(env, "--workers", 1, before=small_disk) as server:

        def save():
            fields = {"name": "a", "request": JOB}
            return requests.post(f"{server.url}/api/v1/saved-plans/", json=fields, headers=headers)

        assert get(server, "/healthz").ok
        filler = Path(f"/proc/{server.pid}/root{tmp_path}/filler")
        with suppress(OSError):
            filler.write_bytes(bytes(32 * 2**20))
        assert shutil.disk_usage(filler).free == 0
        for path in ("/", "/check/", "/compare/", "/clusters/", "/instance-types/", "/nothing/", "/healthz"):
            for method in ("GET", "HEAD", "POST"):  # each is a new series of metrics
                assert requests.request(method, server.url + path).status_code < 500
        assert plan(server).json()["fits"]
        refused = save()
        assert (refused.status_code, "disk is full" in refused.text) == (503, True)
        filler.unlink()
        assert save().status_code == 201
        assert server.output().count("Booting worker") == 1
        assert "Traceback" not in server.output()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        pytest.param('mount -t tmpfs -o ro disk "$1"', "Read-only file system", id="read-only and empty"),
        pytest.param('mount -o bind,ro "$2" "$1"', "Read-only file system", id="read-only with data"),
        pytest.param('mount -t tmpfs -o size=64k disk "$1"', "disk is full", id="full"),
        pytest.param('echo "some other file" >"$1"/nodefit.sqlite3', "not a database", id="damaged"),
    ],
)
def test_a_data_folder_that_cannot_be_used_is_named(migrated, tmp_path, script, cause):
    line = last_words(environment(tmp_path), before=with_mounts(script, tmp_path, migrated()))
    assert str(tmp_path) in line and cause in line and "NODEFIT_DATA_DIR" in line


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "postgres://nodefit:hunter2@127.0.0.1:9/stopped"),
        ("DATABASE_URL", "hunter2@db"),
        ("NODEFIT_RATE_LIMIT", "many"),
        ("NODEFIT_REQUEST_SECONDS", "0"),
    ],
)
def test_a_setting_that_leads_nowhere_is_named_without_its_password(tmp_path, name, value):
    line = last_words(environment(tmp_path, **{name: value}))
    assert name in line and "hunter2" not in line


def test_with_redis_all_processes_share_the_rate_limit_and_without_it_they_go_on(migrated):
    with ExitStack() as stack:
        store = stack.enter_context(redis())
        env = environment(migrated(), REDIS_URL=store.url, NODEFIT_RATE_LIMIT="6")
        servers = together(stack, *(nodefit_server(env, "--workers", 1) for _ in range(2)))
        wait_for(lambda: all(get(server, "/healthz").json()["status"] == "ok" for server in servers))
        answers = [plan(server) for server in servers * 4]
        assert [each.status_code for each in answers] == [200] * 6 + [429] * 2
        assert 0 < int(answers[-1].headers["Retry-After"]) <= 61
        with hung(store):
            assert plan(servers[0]).ok
        store.stop()
        assert plan(servers[1]).ok
