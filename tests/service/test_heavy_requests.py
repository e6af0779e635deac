"""Heavy, slow and stuck requests on a real server of one process leave plans and /healthz answering."""

import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import pytest
import requests

from tests.clusters.samples import listing, node
from tests.servers import PATIENCE_SECONDS, environment, nodefit_server, wait_for

pytestmark = pytest.mark.slow
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers: [{name: a, image: a}]\n"
# Within every limit on size, and several times the work that the deadline allows.
HEAVY = {"text": POD, "inventory": "items:\n" + "- a: 1.5\n" * 590_000}
NODES = listing(*(node(f"n{number}") for number in range(200)))  # enough to count as large


@pytest.fixture(scope="module")
def silent_hub():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


@pytest.fixture(scope="module")
def server(migrated):
    yield from served(environment(migrated()))


@pytest.fixture(scope="module")
def hasty_server(migrated, silent_hub):
    """Only for the tests of the deadline: a busy machine could make any other request miss it."""
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}", "NODEFIT_HUB_SECONDS": "10"}
    yield from served(environment(migrated(), NODEFIT_REQUEST_SECONDS="4", NODEFIT_MAX_FILE_MIB="12", **hub))


def served(env):
    with nodefit_server(env, "--workers", 1) as server:
        wait_for(lambda: light_statuses(server) == {200})
        yield server
        assert server.output().count("Booting worker") == 1
        assert "Traceback" not in server.output()


def post(server, route, **fields):
    return requests.post(f"{server.url}/api/v1/{route}/", json=fields, timeout=PATIENCE_SECONDS)


def light_statuses(server):
    answers = [
        post(server, "plans/kubernetes", instance_type="g5.xlarge"),
        post(server, "checks", text=POD, instance_type="g5.xlarge"),
        *(requests.get(server.url + path, timeout=PATIENCE_SECONDS) for path in ("/healthz", "/")),
    ]
    return {each.status_code for each in answers}


def code_of(response):
    assert (response.status_code, int(response.headers["Retry-After"]) > 0) == (503, True), response.text[:300]
    return response.json()["errors"][0]["code"]


def test_twelve_heavy_checks_wait_or_are_stopped_while_light_requests_are_answered(hasty_server):
    server = hasty_server
    with ThreadPoolExecutor(12) as pool:
        heavy = [pool.submit(post, server, "checks", **HEAVY) for _ in range(12)]
        assert code_of(next(as_completed(heavy)).result()) == "busy"  # their bodies are more than one process holds
        assert light_statuses(server) == {200}
        assert not all(each.done() for each in heavy)
        assert {code_of(each.result()) for each in heavy} == {"busy", "deadline"}
    assert wait_for(lambda: post(server, "checks", text=POD, inventory=NODES)).json()["fits"]


def test_a_large_form_keeps_its_session_cookies_headers_and_metrics(server):
    with requests.Session() as browser:
        assert browser.post(f"{server.url}/check/", {"text": NODES}).status_code == 403
        browser.get(f"{server.url}/check/")
        form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"], "text": POD, "instance_type": "g5.xlarge"}
        page = browser.post(f"{server.url}/check/", form | {"text": POD + "# a note\n" * 8000})
    assert (page.status_code, "Fits" in page.text, "csrftoken" in page.cookies) == (200, True, True)
    assert "no-store" in page.headers["Cache-Control"] and "Content-Security-Policy" in page.headers
    assert 'count{method="POST",route="check",status="200"} 1.0' in requests.get(f"{server.url}/metrics").text


def test_a_burst_of_ordinary_checks_is_not_refused(server):
    with ThreadPoolExecutor(32) as pool:
        answers = pool.map(lambda _: post(server, "checks", text=POD, instance_type="g5.xlarge"), range(32))
        assert {each.status_code for each in answers} == {200}


def test_senders_that_stall_hold_up_nobody_and_a_body_that_breaks_off_is_not_read(server):
    head = b"POST /api/v1/%s/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{}"
    with ExitStack() as stack:
        for route in (b"plans/kubernetes", b"checks") * 10:
            client = stack.enter_context(socket.create_connection(("127.0.0.1", server.url.rpartition(":")[2])))
            client.sendall(head % route)
        assert light_statuses(server) == {200}
        client.shutdown(socket.SHUT_WR)
        assert client.recv(100).startswith(b"HTTP/1.1 408")


def test_a_hub_that_hangs_holds_up_neither_plans_nor_bundled_models(hasty_server):
    server = hasty_server
    wait_for(lambda: post(server, "plans/llm", llm="Qwen/Qwen3-8B").ok)
    with ThreadPoolExecutor(12) as pool:
        waiting = [pool.submit(post, server, "plans/llm", llm=f"team/model-{n}") for n in range(12)]
        assert code_of(next(as_completed(waiting)).result()) == "busy"
        assert light_statuses(server) == {200}
        assert post(server, "plans/llm", llm="Qwen/Qwen3-8B").json()["fits"]
        assert {each.result().json()["errors"][0]["code"] for each in waiting} == {"busy", "hub_unreachable"}
