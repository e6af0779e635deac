"""A list that is shortened as it is read says what the whole one says."""

import io
import json
import resource
import subprocess

import pytest

from planner.formats.kubectl import long_lists
from planner.formats.kubectl.cluster import read_cluster
from planner.sizing.errors import BadInput
from tests.clusters.samples import GPU, listing, node, read_pods, running
from tests.oracles.random_neighbours import make_case
from tests.servers import NODEFIT, environment

NODES = [node(f"n{number}") for number in range(40)]
PODS = [running(f"n{n % 40}", {GPU: "1"}, phase="Failed" if n % 7 == 0 else "Running") for n in range(120)]
for each in (*NODES, *PODS):
    each["metadata"]["annotations"] = {"note": 'hunter2 é {"items": [{'}
WHOLE = listing(*NODES, *PODS)
KINDLESS = [{key: value for key, value in each.items() if key != "kind"} for each in PODS]
FORMS = {
    "as kubectl prints it": WHOLE.encode(),
    "by PowerShell": WHOLE.replace("\n", "\r\n").encode("utf-16"),
    "with a prompt": f"$ kubectl get nodes,pods -A -o json\n{WHOLE}me@host:~$ ".encode(),
    "two outputs": (listing(*NODES) + listing(*PODS)).encode(),
    "by jq": "\n".join(map(json.dumps, (*NODES, *PODS))).encode(),
    "as an array": json.dumps([*NODES, *PODS], ensure_ascii=False).encode(),
    "from the API": (listing(*NODES) + json.dumps({"kind": "PodList", "items": KINDLESS})).encode(),
}


@pytest.fixture
def shortened(monkeypatch):
    monkeypatch.setattr(long_lists, "CHUNK", 5001)
    return lambda data: long_lists.shortened(io.BytesIO(data))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_alike_and_kubectls_own_is_shortened(shortened, form):
    short = shortened(FORMS[form])
    assert ("hunter2" not in short) == (form == "as kubectl prints it")
    assert read_cluster(short) == read_cluster(WHOLE)


@pytest.mark.parametrize("seed", range(20))
def test_rules_about_neighbours_survive(shortened, seed):
    text = make_case(seed).inventory + " " * 5001
    assert read_cluster(shortened(text.encode())).snapshot == read_cluster(text).snapshot


@pytest.mark.parametrize(
    "broken", [WHOLE[:-3000], listing(*PODS, running("a", {"cpu": "lots"}))], ids=["cut off", "a bad quantity"]
)
def test_a_fault_is_told_in_the_same_words(shortened, broken):
    said = []
    for text in (broken, shortened(broken.encode())):
        with pytest.raises(BadInput) as refusal:
            read_pods(text)
        said.append(str(refusal.value))
    assert said[0] == said[1]


@pytest.mark.slow
def test_pushing_needs_less_memory_than_the_list_has_bytes(tmp_path):
    cap, count = 300 * 2**20, 10_000
    pod = running("a", {"cpu": "1m"})
    pod["metadata"]["annotations"] = {"note": "x" * (cap // count)}
    (tmp_path / "pod.json").write_text(json.dumps(pod))
    (tmp_path / "nodes.json").write_text(listing(node("a")))
    (tmp_path / "kubectl").write_text(
        f"""#!/bin/sh
case $2 in
nodes) cat nodes.json;;
pods) echo '{{"apiVersion": "v1", "items": ['; yes "$(cat pod.json)," | head -n {count - 1}; cat pod.json; echo ']}}';;
*) echo '{{"items": []}}';;
esac"""
    )
    (tmp_path / "kubectl").chmod(0o755)
    env = environment(tmp_path, PATH=f"{tmp_path}:/usr/bin:/bin", MALLOC_ARENA_MAX="1")
    done = subprocess.run(
        [*NODEFIT, "cluster", "push", "big", "--dry-run"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        **{"cwd": tmp_path, "env": env, "capture_output": True, "text": True},
    )
    assert done.returncode == 0, done.stderr[-500:]
    assert len(read_pods(json.loads(done.stdout)["pods"])) == count
