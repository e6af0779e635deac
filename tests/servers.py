"""Real servers on free loopback ports, as context managers. Each can be stopped and started again."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests import components
from tests.fake_aws import fake_aws

__all__ = [
    "caddy",
    "celery",
    "environment",
    "fake_aws",
    "moto",
    "nodefit_server",
    "postgres",
    "process",
    "prometheus",
    "redis",
    "wait_for",
]
ROOT = Path(__file__).parent.parent
PATIENCE_SECONDS = 120  # only a failing test waits this long
NODEFIT = [sys.executable, "-m", "planner.cli"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what="the condition"):
    """The first true value of `condition`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(0.05)
    return value


def environment(data_dir, **variables):
    """For Nodefit's own processes. Nothing in it reaches AWS, or the data of whoever runs the tests."""
    ours = ("AWS_", "NODEFIT_", "DJANGO_", "REDIS_URL", "DATABASE_URL", "PG", "HF_")
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(ours)},
        "PYTHONPATH": str(ROOT),
        "PYTHONUNBUFFERED": "1",
        "NODEFIT_DATA_DIR": str(data_dir),
        "NODEFIT_RATE_LIMIT": "0",
        "NODEFIT_BUNDLED_STALE_DAYS": "36500",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
        "AWS_EC2_METADATA_DISABLED": "true",
        "HF_ENDPOINT": "http://127.0.0.1:9",
        "HF_HOME": f"{data_dir}/huggingface",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        **variables,
    }


class Server:
    """A process and its children. It is ready once its output has `ready` in it."""

    def __init__(self, command, ready, log, url="", stop_signal=signal.SIGKILL, **options):
        self.command, self.ready, self.url, self.stop_signal = [str(word) for word in command], ready, url, stop_signal
        self._log, self._options, self._process = log, options, None

    @property
    def pid(self):
        return self._process.pid

    def output(self):
        return self._log.read_text(errors="replace")

    def start(self):
        self._log.touch()
        earlier = len(self.output())
        with self._log.open("ab") as log:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._process = subprocess.Popen(self.command, start_new_session=True, **pipes, **self._options)

        def is_ready():
            if self._process.poll() is not None:
                raise RuntimeError(f"{' '.join(self.command)} ended:\n{self.output()}")
            return self.ready in self.output()[earlier:]

        wait_for(is_ready, " ".join(self.command))

    def stop(self):
        self._end(self.stop_signal)

    def kill(self):
        """kill -9, children included."""
        self._end(signal.SIGKILL)

    def restart(self):
        self.stop()
        self.start()

    def _end(self, how):
        if self._process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, how)
            self._process.wait(PATIENCE_SECONDS)
            self._process = None


@contextmanager
def process(command, ready, **options):
    """Options: url, stop_signal, and those of subprocess.Popen."""
    with tempfile.TemporaryDirectory(prefix="nodefit-server-") as folder:
        server = Server(command, ready, Path(folder) / "output", **{"cwd": folder, **options})
        try:
            server.start()
            yield server
        finally:
            server.stop()


@contextmanager
def postgres(password=None):
    """Its `url` is for DATABASE_URL or TEST_DATABASE_URL. The user, nodefit, may create databases."""
    initdb, port, password = components.program("initdb"), free_port(), password or secrets.token_hex(16)
    as_user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses root
    with tempfile.TemporaryDirectory(prefix="nodefit-postgres-") as folder:
        if as_user:
            shutil.chown(folder, "nobody")
        Path(folder, "password").write_text(password)
        Path(folder, "password").chmod(0o644)
        setup = ["--username=nodefit", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        subprocess.run([initdb, *setup, "--no-sync", "data"], cwd=folder, check=True, capture_output=True, **as_user)
        command = [components.program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        url = f"postgres://nodefit:{password}@127.0.0.1:{port}/postgres"
        with process(command, "ready to accept", url=url, stop_signal=signal.SIGINT, cwd=folder, **as_user) as server:
            yield server


@contextmanager
def redis(*options):
    """Its `url` is for REDIS_URL."""
    port = free_port()
    command = [components.program("redis-server"), "--save", "", *options, "--bind", "127.0.0.1", "--port", port]
    with process(command, "Ready to accept", url=f"redis://127.0.0.1:{port}/0") as server:
        yield server


@contextmanager
def prometheus(samples):
    """Holding `samples`, which are in the OpenMetrics format. It scrapes nothing."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="nodefit-prometheus-") as folder:
        Path(folder, "samples").write_text(samples)
        Path(folder, "empty.yml").touch()
        load = [components.program("promtool"), "tsdb", "create-blocks-from", "openmetrics", "samples", "data"]
        subprocess.run(load, cwd=folder, check=True, capture_output=True)
        command = [components.program("prometheus"), "--config.file=empty.yml", "--storage.tsdb.path=data"]
        command += [f"--web.listen-address=127.0.0.1:{port}"]
        with process(command, "ready to receive web requests", url=f"http://127.0.0.1:{port}", cwd=folder) as server:
            yield server


@contextmanager
def moto():
    """Its `url` is for AWS_ENDPOINT_URL."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", port]
    with process(command, "Running on", url=f"http://127.0.0.1:{port}", env=environment(os.devnull)) as server:
        yield server


@contextmanager
def nodefit_server(env, *options, before=()):
    """`nodefit serve`, with `env` from `environment`. `before` is a command that is to run it."""
    port = free_port()
    command = [*NODEFIT, "serve", "--port", port, *options]
    with tempfile.TemporaryDirectory() as scratch:  # for its metrics, which a killed server leaves behind
        env = {"TMPDIR": scratch, **env}
        with process([*before, *command], "Listening at", url=f"http://127.0.0.1:{port}", env=env) as server:
            yield server


@contextmanager
def caddy(upstream_port):
    """With the deployment's own Caddyfile, but for plain HTTP on loopback."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        written = (ROOT / "deploy/Caddyfile").read_text().replace("web:8000", f"127.0.0.1:{upstream_port}")
        Path(folder, "Caddyfile").write_text(written.replace("\tencode", "\tbind 127.0.0.1\n\tencode"))
        url = f"http://127.0.0.1:{port}"
        options = {"url": url, "cwd": folder, "env": {"HOME": folder, "NODEFIT_DOMAIN": url}}
        with process([components.program("caddy"), "run"], "serving initial configuration", **options) as server:
            yield server


@contextmanager
def celery(env, *options):
    """A worker. Start it after the server, which migrates the database."""
    command = [sys.executable, "-m", "celery", "-A", "planner.celery", "worker", "--loglevel=INFO", *options]
    with process([*command, "--without-mingle", "--without-gossip"], " ready.", env=env) as server:
        yield server
