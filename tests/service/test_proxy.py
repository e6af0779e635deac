"""A real Caddy before a real server."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
import requests

from planner import gunicorn_config
from tests import components
from tests.servers import ROOT, caddy, environment, nodefit_server

pytestmark = pytest.mark.slow
JOB = {"instance_type": "g5.xlarge"}
IDLE_SECONDS = 4  # gunicorn's own default is to close after 2, and it looks once a second


@contextmanager
def late_goodbyes(server):
    """A network on which the server's closing is still on its way when the next request is sent."""

    class Relay(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", server.url.rpartition(":")[2])) as far, suppress(OSError):
                answers = threading.Thread(target=self.pass_back, args=[far], daemon=True)
                answers.start()
                while (data := self.request.recv(2**16)) and answers.is_alive():
                    far.sendall(data)

        def pass_back(self, far):
            with suppress(OSError):
                while data := far.recv(2**16):
                    self.request.sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        yield relay.server_address[1]
        relay.shutdown()


def plan(proxy, **headers):
    return requests.post(f"{proxy.url}/api/v1/plans/kubernetes/", json=JOB, headers=headers)


@pytest.mark.parametrize(
    ("options", "status"),
    [pytest.param("", 200, id="as served"), pytest.param("--keep-alive=2", 502, id="with gunicorn's default")],
)
def test_a_post_on_a_connection_that_lay_idle(migrated, options, status):
    with (
        nodefit_server(environment(migrated(), GUNICORN_CMD_ARGS=options), "--workers", 1) as server,
        late_goodbyes(server) as port,
        caddy(port) as proxy,
    ):
        assert plan(proxy).ok
        time.sleep(IDLE_SECONDS)
        assert plan(proxy).status_code == status


def test_the_proxy_gives_up_an_idle_connection_before_the_server_does():
    command = [components.program("caddy"), "adapt", "--config", ROOT / "deploy/Caddyfile"]
    adapted = subprocess.run(command, env={"NODEFIT_DOMAIN": "localhost"}, capture_output=True, check=True).stdout
    found = []
    json.loads(adapted, object_hook=lambda part: found.append(part["idle_timeout"]) if "idle_timeout" in part else part)
    [nanoseconds] = found
    assert nanoseconds / 10**9 < gunicorn_config.keepalive


def test_refusals_reach_the_client_and_a_claimed_address_does_not_evade_the_rate(migrated):
    env = environment(migrated(), NODEFIT_PROXY_COUNT="1", NODEFIT_RATE_LIMIT="2")
    with nodefit_server(env, "--workers", 1) as server, caddy(server.url.rpartition(":")[2]) as proxy:
        too_big = requests.post(f"{proxy.url}/api/v1/plans/kubernetes/", data=bytes(30 * 2**20))
        assert (too_big.status_code, "1 MiB" in too_big.text) == (413, True)
        claims = [plan(proxy, **{"X-Forwarded-For": f"127.0.1.{n}"}).status_code for n in range(2)]
        assert claims == [200, 429]
