"""Hub look-ups, through the real client, against a stand-in on loopback."""

import json
import struct
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

import nodefit
from planner.catalogue.llms import entries

pytestmark = pytest.mark.usefixtures("db")
CONFIG = entries()["meta-llama/Llama-3.1-8B"]["config"]
PARAMETERS, TABLES = 8_030_261_248, 2 * 128256 * 4096


def safetensors(**tensors):
    header, end = {}, 0
    for name, (dtype, count) in tensors.items():
        size = count * {"F32": 4, "BF16": 2, "F8_E4M3": 1}[dtype]
        header[name], end = {"dtype": dtype, "shape": [count], "data_offsets": [end, end + size]}, end + size
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text


REPOS = {
    "plain": safetensors(weights=("F32", PARAMETERS), mtp=("F32", 10**9)),
    "quietly-fp8": safetensors(tables=("BF16", TABLES), layers=("F8_E4M3", PARAMETERS - TABLES)),
    "larger": safetensors(weights=("BF16", 2 * PARAMETERS)),
    "pickled": None,
}
REFUSALS = {"gated": (401, "GatedRepo"), "gguf": (404, "EntryNotFound"), "busy": (429, "")}


INDEXES = {
    "sharded": b'{"weight_map": {"a": "model.safetensors"}}',
    "index-of-a-list": b"[]",
    "index-of-numbers": b'{"weight_map": {"a": 1}}',
    "index-of-paths": b'{"weight_map": {"a": "../../../other/resolve/main/model.safetensors"}}',
    "endless-index": b'{"weight_map": {"a": "model.safetensors"}' + b" " * 2**26 + b"}",
}
REPOS |= dict.fromkeys(INDEXES, REPOS["plain"])


@pytest.fixture
def hub(monkeypatch, tmp_path, settings):
    seen, release = [], threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.command, self.path, self.headers["Range"], self.headers["Authorization"]))
            _, _, repo, *_, name = self.path.split("/")
            if repo == "hung":
                release.wait()
                return
            body = {"config.json": json.dumps(CONFIG).encode(), "model.safetensors": REPOS.get(repo)}.get(name)
            if name == "model.safetensors" and "/resolve/fp8/" in self.path:
                body = REPOS["quietly-fp8"]
            if name.endswith("index.json"):
                body = INDEXES.get(repo)
            status, code = (200, "") if body else (404, "EntryNotFound")
            if repo not in REPOS:
                status, code = REFUSALS.get(repo, (404, "RepoNotFound"))
            self.send_response(status)
            for header, value in {"X-Error-Code": code, "ETag": '"a"', "Content-Length": len(body or b"")}.items():
                self.send_header(header, value)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(body or b"" if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setenv("NODEFIT_DATA_DIR", str(tmp_path))
        settings.HUB_SECONDS = 60
        yield SimpleNamespace(seen=seen)
        release.set()
        server.shutdown()


def weights(name):
    return nodefit.llm(name, instance_type="p5.4xlarge").memory.parts["weights"] / 1024


def test_a_model_is_read_from_its_config_and_headers_and_then_from_the_cache(hub):
    assert weights("team/plain") == pytest.approx(14.99, abs=0.01)
    assert all(asked for method, path, asked, _ in hub.seen if method == "GET" and path.endswith("safetensors"))
    hub.seen.clear()
    assert weights("https://huggingface.co/team/plain/tree/main") == pytest.approx(14.99, abs=0.01)
    assert hub.seen == []


def test_the_tensors_show_a_quantization_that_the_config_does_not(hub):
    assert weights("team/quietly-fp8") == pytest.approx(8.49, abs=0.01)


def test_files_that_the_config_does_not_explain_get_no_verdict(hub):
    answer = nodefit.llm("team/larger")
    assert (answer.fits, "2.00 times" in answer.summary) == (None, True)


def test_without_safetensors_the_config_is_enough_and_that_is_said(hub):
    answer = nodefit.llm("team/pickled")
    assert answer.fits
    assert any("no tensor sizes" in each.message for each in answer.findings)


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("team/gated", "hub_gated", "is gated"),
        ("team/absent", "unknown_llm", "has no model"),
        ("team/gguf", "unknown_llm", "no config.json"),
        ("team/busy", "hub_refused", "answered 429"),
        ("team/../api", "unknown_llm", "A Hub id looks like"),
    ],
)
def test_a_refusal_says_why(hub, name, code, words):
    with pytest.raises(nodefit.BadInput, match=words) as refusal:
        nodefit.llm(name)
    assert refusal.value.problems[0].code == code


def test_a_hub_that_hangs_is_given_up_on_and_then_left_alone(hub, settings):
    settings.HUB_SECONDS = 1
    for name in ("team/hung", "team/plain"):
        with pytest.raises(nodefit.BadInput, match="out of reach"):
            nodefit.llm(name)
    assert not any("plain" in path for _, path, *_ in hub.seen)


def test_an_admin_can_turn_look_ups_off_and_a_likeness_then_stands_in(hub, settings):
    settings.HUB_LOOKUPS = False
    with pytest.raises(nodefit.BadInput, match="turned Hub look-ups off"):
        nodefit.llm("team/plain")
    answer = nodefit.llm("RedHatAI/Meta-Llama-3.1-8B-Instruct-quantized.w4a16")
    assert [each.code for each in answer.findings if each.severity == "warning"] == ["llm_sized_as"]
    assert hub.seen == []


def served(name):
    script = f"#!/bin/sh\n#SBATCH --gpus=1\nvllm serve {name} --max-model-len 1024\n"
    return nodefit.check(script, instance_type="g6e.xlarge").gates["gpu_memory"].state


def test_bundled_models_and_local_paths_never_call_it(hub):
    nodefit.llm("meta-llama/Llama-3.1-8B-Instruct")
    paths = ("/team/plain", "./team/plain", "models/plain", "team/plain/v2", "s3://team/plain", "plain")
    assert {served(name) for name in paths} == {"unchecked"}
    assert served("Qwen/Qwen3-8B") == "passes"
    assert hub.seen == []


def test_a_check_looks_a_model_up_unless_an_admin_has_turned_that_off(hub, settings):
    settings.HUB_LOOKUPS = False
    assert (served("team/plain"), hub.seen) == ("unchecked", [])
    settings.HUB_LOOKUPS = True
    assert (served("team/plain"), served("team/missing")) == ("passes", "unchecked")


def test_a_server_s_token_serves_only_those_who_are_signed_in(hub, api, user):
    api.post("/api/v1/plans/llm/", {"llm": "team/plain"}, format="json")
    assert {token for *_, token in hub.seen} == {None}
    hub.seen.clear()
    api.force_authenticate(user)
    api.post("/api/v1/plans/llm/", {"llm": "team/plain"}, format="json")
    assert {token for *_, token in hub.seen} == {"Bearer testing"}


@pytest.mark.parametrize("address", ["https://huggingface.co/team/plain/tree/fp8", "hf://team/plain@fp8"])
def test_a_branch_is_sized_and_started_as_itself(hub, address):
    assert weights(address) == pytest.approx(8.49, abs=0.01)
    assert "team/plain --revision fp8" in nodefit.llm(address).options[0].plan["command"]


@pytest.mark.parametrize("repo", INDEXES)
def test_an_index_is_read_within_a_cap_and_a_bad_one_leaves_the_config(api, hub, repo):
    answer = api.post("/api/v1/plans/llm/", {"llm": f"team/{repo}"})
    assert (answer.status_code, "gave no tensor sizes" in answer.text) == (200, repo != "sharded")
    assert not Path(constants.HF_HUB_CACHE).exists()


@pytest.mark.parametrize("name", ["team/plain.git", "team/plain.", "team/plain-", "team-/plain"])
def test_a_name_that_the_hub_cannot_have_is_bad_input(api, hub, name):
    assert (api.post("/api/v1/plans/llm/", {"llm": name}).status_code, hub.seen) == (400, [])


def test_a_server_never_sends_its_operators_own_login_or_shares_what_that_saw(api, user, hub, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_TOKEN")
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    (tmp_path / "token").write_text("the-operators")
    nodefit.llm("team/plain")
    assert {each[-1] for each in hub.seen} == {"Bearer the-operators"}
    hub.seen.clear()
    api.force_login(user)
    api.post("/api/v1/plans/llm/", {"llm": "team/plain"})
    assert {each[-1] for each in hub.seen} == {None}
