"""An answer gives every reason for a wait, and no warning that has nothing to do with the job."""

import json

import pytest

import nodefit
from planner.formats.kubectl.cluster import joined
from tests.conftest import ROOT
from tests.manifests.samples import GPU, as_text, pod

pytestmark = pytest.mark.usefixtures("bundled_catalogue")
FILES = ("tests/cases/faults/busy-p4d-nodes.json", "tests/cases/faults/busy-p4d-pods.json", "examples/policies.yaml")
BUSY = joined((ROOT / name).read_text() for name in FILES)  # the pool has room for 3 more nodes


def headline(**fields):
    return nodefit.plan("p4d.24xlarge", inventory=BUSY, **{"namespace": "default", **fields}).summary


def test_a_job_that_needs_new_nodes_and_running_jobs_to_end_is_told_both():
    assert headline(replicas=3).startswith("Waits for 3 new p4d.24xlarge nodes from the NodePool gpu. ")
    for replicas in (4, 5):
        both = "Waits for 3 new p4d.24xlarge nodes from the NodePool gpu, and for running pods in the namespace"
        assert headline(replicas=replicas).startswith(both)


def test_a_job_that_waits_at_two_gates_is_told_both():
    quota = {"kind": "ResourceQuota", "metadata": {"name": "a", "namespace": "a"}, "spec": {"hard": {"pods": 1}}}
    inventory = f"{BUSY}\n{json.dumps(quota | {'status': {'hard': {'pods': 1}, 'used': {'pods': 1}}})}"
    answer = nodefit.plan("p4d.24xlarge", inventory=inventory, namespace="a", kind="job")
    assert [answer.gates[name].state for name in ("quota", "nodes")] == ["waits", "waits"]
    assert "quota" in answer.summary and "It also waits for 1 new p4d.24xlarge node" in answer.summary


def test_what_is_amiss_with_nodes_is_told_only_to_a_job_that_waits_for_their_type(client, user):
    client.force_login(user)
    files = {name: (ROOT / f"examples/{file}.json").read_text() for name, file in (("text", "nodes"), ("pods", "pods"))}
    client.post("/api/v1/clusters/", {"name": "a", **files}, "application/json")

    def codes(**fields):
        answer = client.post("/api/v1/plans/kubernetes/", {"cluster": "a", **fields}, "application/json").json()
        return {each["code"] for each in answer["findings"]}

    assert "device_plugin_missing" not in codes(accelerators=1) | codes(instance_type="g5.xlarge")
    assert "device_plugin_missing" in codes(replicas=3)


@pytest.mark.parametrize("first", ["yaml", "json"])
def test_two_objects_with_nothing_between_them_are_refused_with_the_fix(first):
    big, small = pod(limits={GPU: 9}), as_text(pod(limits={GPU: 1}))
    text = f"{as_text(big) if first == 'yaml' else json.dumps(big, indent=1)}\n{small}"
    with pytest.raises(nodefit.BadInput, match=r"Line \d+: another object starts here with no `---`"):
        nodefit.check(text, instance_type="g5.12xlarge")


def test_in_an_inventory_yaml_may_follow_json():
    text = (ROOT / FILES[0]).read_text() + "\n" + (ROOT / FILES[2]).read_text()
    assert nodefit.plan("p4d.24xlarge", inventory=text, replicas=4).pool.name == "gpu"


def test_a_json_error_is_a_whole_sentence():
    with pytest.raises(nodefit.BadInput, match=r"Unterminated string\.( |$)"):
        nodefit.plan(inventory='{"kind": "Node", "metadata": {"name": "a')
