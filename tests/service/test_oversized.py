"""A real server, with little memory, refuses input past each limit and names that limit."""

import json
import resource
from pathlib import Path

import pytest
import requests

from tests.servers import environment, nodefit_server
from tests.tokens import staff_token

pytestmark = pytest.mark.slow
MEMORY_CAP = 2**30  # bytes of address space
CPU_CAP = 120  # seconds for all the cases together; the kernel kills a worker that passes it
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers: [{name: a, image: a}]\n"
NODE = '{"kind": "Node", "metadata": {"name": "a"}, "status": {"capacity": {"cpu": "4"}}}'
LONG_POD = json.dumps({"kind": "Pod", "metadata": {"annotations": {"a": "word " * 350}}}, indent=4) + ",\n"
ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
QUEUE = "Scheduling:\n  SlurmQueues:\n  - Name: q\n    ComputeResources:\n"
VALUES, ENTRIES, MIB_16 = "12,000,000 values", "lines and entries", "16 MiB"


def repeated(start, piece, times, end=""):
    return lambda: start + piece * times + end


def empty_objects(count):
    return repeated('{"items": [', "{},", count - 1, "{}]}")


def field(name, value, /, **others):
    """As a JSON body."""
    return lambda: {"json": {name: value() if callable(value) else value, **others}}


def upload(name, value, /, **others):
    return lambda: {"files": {name: value().encode()}, "data": others}


def text(value):
    return field("text", value, instance_type="g5.xlarge")


def body(value):
    return lambda: {"data": value(), "headers": {"Content-Type": "application/json"}}


POD_LIST = repeated('{"kind": "List", "items": [\n', LONG_POD, 97_000, "{}]}")  # 178 MB
OVERSIZED = {
    "aliases in a manifest": ("checks/", text(ALIASES + POD), "aliases expand"),
    "aliases in a cluster config": ("checks/", text(ALIASES + QUEUE), "aliases expand"),
    "aliases in a node list": ("inventories/", text(ALIASES), "aliases expand"),
    "deep YAML": ("checks/", text("a: " + "[" * 100_000), "100 levels"),
    "deep JSON in the text": ("inventories/", text('{"items": ' + "[" * 200_000), "too deeply"),
    "deep JSON as the body": ("plans/kubernetes/", body(lambda: "[" * 500_000), "too deeply"),
    "a long number": ("plans/kubernetes/", body(repeated('{"accelerators": ', "9", 500_000, "}")), "many digits"),
    "many JSON values": ("checks/", body(repeated('{"text": [', "[],", 30_000_000, "[]]}")), VALUES),
    "many values in a node list": ("inventories/", upload("file", empty_objects(30_000_000)), VALUES),
    "many values in an inventory": ("checks/", upload("inventory_file", empty_objects(13_000_000), text=POD), VALUES),
    "many values in a pod list": (
        "clusters/",
        upload("pods_file", empty_objects(13_000_000), text=NODE, name="a"),
        VALUES,
    ),
    "many values in several outputs": ("inventories/", upload("file", repeated("", "{}", 13_000_000)), VALUES),
    "many capacity values": ("checks/capacity-blocks/", upload("statuses_file", empty_objects(13_000_000)), VALUES),
    "many nodes": ("inventories/", upload("file", repeated("[", "{},", 5_900_000, "{}]")), "100,000 nodes"),
    "many pods": ("clusters/", upload("pods_file", empty_objects(1_000_001), text=NODE, name="a"), "1,000,000 pods"),
    "many described nodes": (
        "inventories/",
        upload("file", repeated("", "Name: a\nRoles: b\n", 5_000_000)),
        "100,000 nodes",
    ),
    "many Slurm nodes": (
        "clusters/",
        upload("file", repeated("", "NodeName=a\n", 9_000_000), name="a"),
        "100,000 nodes",
    ),
    "many YAML values": ("checks/", text(repeated("a: [", "{a: b},", 2_000_000, "]")), ENTRIES),
    "many YAML values in a node list": ("inventories/", text(repeated("items: [", "{a: b},", 2_000_000, "]")), ENTRIES),
    "many directives": ("checks/", text(repeated("#!/bin/sh\n", "#SBATCH -n1\n", 900_000)), "500 #SBATCH lines"),
    "many lines in a script": (
        "checks/",
        upload("file", repeated("#!/bin/sh\n", "\n", 150_000_000)),
        "1,000,000 lines",
    ),
    "many blank lines": ("inventories/", text(repeated("Name: a\n", "\n", 60_000_000)), MIB_16),
    "many lines in a fence": ("inventories/", upload("file", repeated("```\na: b", "\n", 70_000_000, "```")), MIB_16),
    "many workloads": ("checks/", text(repeated("", POD + "---\n", 11_000)), "10,000 objects"),
    "many compute resources": (
        "checks/",
        text(repeated(QUEUE, "    - {InstanceType: c5.large}\n", 5000)),
        "200 entries",
    ),
    "a pod list as the file to check": ("checks/", upload("file", POD_LIST), "go in `inventory`"),
    "the same in a JSON body": ("checks/", text(POD_LIST), "go in `inventory`"),
    "the same as a config": ("checks/cluster-config/", upload("file", POD_LIST), MIB_16),
    "the same beside a manifest": ("checks/", upload("beside_file", POD_LIST, text=POD), MIB_16),
    "a big question": ("plans/kubernetes/", field("instance_type", "x" * 2**20), "1 MiB"),
    "a big model config": ("plans/llm/", field("llm_config", "x" * 2**20), "1 MiB"),
    "a big file": ("checks/", upload("file", repeated("", "x", 200 * 2**20)), "192 MiB"),
}


@pytest.fixture(scope="module")
def capped(migrated):
    env = environment(migrated())
    token = staff_token(env)
    with nodefit_server(env, "--workers", 1) as server, requests.Session() as session:
        session.headers["Authorization"] = f"Token {token}"
        assert session.get(f"{server.url}/healthz").ok
        (worker,) = map(int, Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split())
        resource.prlimit(worker, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        resource.prlimit(worker, resource.RLIMIT_CPU, (CPU_CAP, CPU_CAP))
        yield lambda route, options: session.post(f"{server.url}/api/v1/{route}", **options())
        assert server.output().count("Booting worker") == 1
        assert "Traceback" not in server.output()


@pytest.mark.parametrize("case", OVERSIZED)
def test_input_past_a_limit_is_refused_by_name_within_a_cap_on_memory_and_cpu(capped, case):
    route, options, limit = OVERSIZED[case]
    response = capped(route, options)
    assert response.status_code in (400, 413), response.text[:300]
    assert limit in response.json()["errors"][0]["detail"]


def test_input_within_the_limits_but_past_the_memory_is_refused_too_and_the_worker_goes_on(capped):
    response = capped("inventories/", upload("file", repeated("[", '{"a":[{}]},', 2_900_000, "{}]")))
    assert (response.status_code, "more memory" in response.text) == (413, True)
    assert capped("plans/kubernetes/", field("instance_type", "g5.xlarge")).json()["fits"]
