"""A marked secret goes through every form and route, on success and on each failure, and is then found nowhere."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing

import httpx2
import pytest

from tests.released.questions import TOKEN
from tests.released.record import read
from tests.servers import NODEFIT, environment, nodefit_server
from tests.service.conftest import EXAMPLES
from tests.service.test_access import TABLE

MARK = "Marked0Secret0" * 2
COMMAND = f"HF_TOKEN=hf_{MARK} python train.py --api-key {MARK}"
PASSWORDS = dict.fromkeys(
    ("password", "password1", "password2", "old_password", "new_password1", "new_password2"), MARK
)
ENV = {"containers": [{"name": "a", "image": "a", "env": [{"name": "KEY", "value": MARK}]}], "nodeName": "gpu-1"}
POD = json.dumps(
    {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "annotations": {"a": MARK}}, "spec": ENV}
)
TEXTS = {
    "manifest": POD,
    "nodes": f"{(EXAMPLES / 'nodes.json').read_text()}\n{POD}",
    "script": f"#!/bin/bash\n#SBATCH --gpus=1\nexport KEY={MARK}\n",
    "config": f"{(EXAMPLES / 'cluster-config.yaml').read_text()}\nTags: [{{Key: a, Value: {MARK}}}]\n",
    "Slurm's output": f"{(EXAMPLES / 'slurm-site.txt').read_text()}\nAccountingStoragePass = {MARK}\n",
    "sacct's output": f"JobID|JobName|Elapsed|AllocTRES|SubmitLine\n7|a|01:00:00|cpu=1|sbatch --export=KEY={MARK} a\n",
    "broken": f"a: [{MARK}\n\t{MARK}",
}
POSTED = list(
    {line.partition("?")[0]: body for line, body, _ in TABLE if line.startswith(("POST", "PUT", "PATCH"))}.items()
)
MORE = [("POST /accounts/password/", {}), ("POST /admin/login/", {}), ("POST /admin/auth/user/add/", {})]


def bodies(path, body):
    """The route's own body, with the secret in each field that takes pasted text, a command or a password."""
    body = body if isinstance(body, dict) else {}
    plan = {"instance_type": "g5.xlarge", "command": COMMAND}
    if path.startswith("/api/"):
        yield from (
            body | {name: text}
            for text in TEXTS.values()
            for name in ("text", "inventory", "statuses", "llm_config", "usage")
        )
        yield from (body | more for more in (plan, {"request": plan}, {"request": plan, "platform": "slurm"}))
        yield body | {"request": {"uid": "1", "object": json.loads(POD)}}
        yield from (body | more for more in ({"pods": POD}, {"request": plan | {"inventory": POD}}, {MARK[:5]: MARK}))
    else:
        yield from (
            body | {"name": "a", "text": text, "inventory": text, "llm_config": text, "job": text, "usage": text}
            for text in TEXTS.values()
        )
        yield body | plan | PASSWORDS | {"name": "a", "query": str(httpx2.QueryParams(plan)), "username": MARK}
        yield body | plan | {"command": f"{COMMAND} '"}


def kept(folder, output):
    files = {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return [name for name, content in {**files, "the log": output.encode()}.items() if MARK.encode() in content]


@pytest.mark.slow
def test_it_is_in_no_file_log_or_address(migrated):
    folder = migrated()
    env = environment(folder, DJANGO_SUPERUSER_PASSWORD="operator-password", NODEFIT_LOG_LEVEL="DEBUG")
    create = [*NODEFIT, "manage", "createsuperuser", "--noinput", "--username=operator", "--email=a@example.com"]
    subprocess.run(create, env=env, check=True, capture_output=True)
    csrf, addresses, statuses = "a" * 32, [], set()

    def send(client, method, path, body, **headers):
        content = {"json": body} if path.startswith("/api/") else {"data": {k: str(v) for k, v in body.items()}}
        token = client.cookies.get("csrftoken", domain="127.0.0.1") or ""
        response = client.request(
            method, path, headers={"X-CSRFToken": token, "Accept": "text/html, */*", **headers}, **content
        )
        addresses.extend(response.headers.get(name, "") for name in ("Location", "HX-Replace-Url", "HX-Redirect"))
        addresses.extend(re.findall(r'(?:href|action|plan_url|page)"?[=:]"([^"]*)', response.text))
        statuses.add(response.status_code)
        return response

    with nodefit_server(env, "--workers=1") as server, httpx2.Client(base_url=server.url, timeout=120) as user:
        with httpx2.Client(base_url=server.url, timeout=120) as stranger:
            for client in (user, stranger):
                client.cookies.set("csrftoken", csrf, domain="127.0.0.1")
            send(user, "POST", "/accounts/login/", {"username": "operator", "password": "operator-password"})
            for line, own in [*POSTED, *MORE]:
                method, route = line.split()
                if re.search("logout|refreshes|delete", route):  # these take no text, and undo what the rest need
                    continue
                ids = dict.fromkeys(("refresh", "token"), "1")
                for name, kind, fields in (
                    ("cluster", "clusters", {"text": TEXTS["nodes"]}),
                    ("plan", "saved-plans", {"request": {"instance_type": "g5.xlarge", "command": COMMAND}}),
                ):
                    ids[name] = send(user, "POST", f"/api/v1/{kind}/", {"name": line, **fields}).json()["id"]
                path = route.format(**ids, shared=ids["cluster"], team=ids["cluster"])
                for number, body in enumerate(bodies(path, own)):
                    send(user, method, path, body)
                    if not path.startswith("/api/"):
                        send(user, method, path, body, **{"HX-Request": "true"})
                        send(user, method, path, body, **{"X-CSRFToken": "stale"})
                        if number in (0, 7):
                            wrong = {"sign_in_first": "true", "username": f"{number}{line}", "password": MARK}
                            send(stranger, method, path, body | wrong)
            assert statuses >= {200, 201, 302, 400, 403}
        assert [each for each in addresses if MARK in each] == []
        assert kept(folder, server.output()) == []


def test_a_plan_gives_a_secrets_reference_in_place_of_the_token(api):
    plan = {"instance_type": "g5.xlarge", "command": COMMAND, "replicas": 2}
    for kind in ("job", "mpijob", "rayjob", "deployment"):
        answer = api.post("/api/v1/plans/kubernetes/", plan | {"kind": kind})
        assert MARK not in answer.text and "kubectl create secret generic my-job-secrets" in answer.text
        assert re.search(r"secretKeyRef:\s+name: my-job-secrets\s+key: HF_TOKEN", answer.json()["manifest"])
    script = api.post("/api/v1/plans/slurm-job/", {"instance_type": "g5.xlarge", "command": COMMAND})
    assert MARK not in script.text and "export HF_TOKEN=… API_KEY=…" in script.json()["findings"][0]["fix"]
    assert MARK not in api.get("/", plan).url


def test_the_upgrade_takes_tokens_out_of_saved_plans(tmp_path):
    with closing(sqlite3.connect(tmp_path / "nodefit.sqlite3")) as database:
        database.executescript(read("786b57d", "database.sql"))
    assert TOKEN.encode() in (tmp_path / "nodefit.sqlite3").read_bytes()
    subprocess.run([*NODEFIT, "manage", "version"], env=environment(tmp_path), check=True, capture_output=True)
    assert not any(TOKEN.encode() in path.read_bytes() for path in tmp_path.iterdir())
