"""Volume and resource claims where the real control plane cannot say: new nodes, and what is not followed."""

import json
import subprocess
import sys

import pytest

from planner.formats.kubectl.cluster import objects_given, read_cluster, stripped_cluster
from tests.manifests.samples import (
    GPU,
    TYPE,
    ZONE,
    codes,
    deployment,
    gate_states,
    job,
    listing,
    node,
    pod,
    running,
    said,
    template,
)
from tests.oracles.random_clusters import DRIVER, SHARED, claim_spec, made, on_nodes, selected, volume
from tests.quotas.samples import allows, pool

DATA = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
OWN = f"device.attributes['{DRIVER}']"


def bound(zone="us-east-1b", key=ZONE):
    claim = made("PersistentVolumeClaim", "data", "default", spec=claim_spec("", volumeName="pv"))
    return [claim, volume("pv", "", "ReadWriteOnce", on_nodes(key, zone))]


def gpus(**more):
    attributes = {"type": {"string": "gpu"}, "uuid": {"string": "GPU-1"}}
    devices = [{"name": f"gpu-{at}", "attributes": attributes, **more} for at in range(2)]
    own = made(
        "ResourceSlice", "s", spec={"driver": DRIVER, "nodeName": "gpu-0", "pool": {"name": "p"}, "devices": devices}
    )
    return [node(allocatable={GPU: "0"}), own, *SHARED]


def claiming(*selectors, name="example", **more):
    request = {"name": "gpu", "exactly": {"deviceClassName": DRIVER, "selectors": selected(*selectors), **more}}
    own = made("ResourceClaimTemplate", name, spec={"spec": {"devices": {"requests": [request]}}})
    return own, pod({"cpu": "1"}, name=name, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": name}])


@pytest.mark.parametrize("key", [ZONE, "topology.ebs.csi.aws.com/zone"])
@pytest.mark.parametrize(("zone", "state"), [("us-east-1b", "passes"), ("us-east-1a", "fails")])
def test_a_pool_launches_only_in_the_volumes_zone(check, key, zone, state):
    zonal = pool(allows(TYPE, "g5.xlarge"), allows(ZONE, zone))
    answer = check(pod(limits={GPU: 1}, volumes=DATA), nodes=[zonal, *bound(key=key)])
    assert gate_states(answer)["launch"] == state


def test_pods_that_share_one_disk_cannot_have_a_new_node_each(check):
    answer = check(deployment(2, template(limits={GPU: 1}, volumes=DATA)), *bound(), instance_type="g5.xlarge")
    assert "attaches to one node" in said(answer, "rules_unmet")


def test_there_is_no_verdict_where_the_scheduler_may_part_pods_from_their_disk(check):
    nodes = [node(name, labels={ZONE: "us-east-1b"}) for name in ("a", "b")]
    answer = check(deployment(2, template(limits={GPU: 1}, volumes=DATA)), nodes=[*nodes, *bound()], pods=[])
    assert (answer.fits, "volume_on_one_node" in codes(answer)) == (None, True)


def test_ebs_makes_no_volume_that_many_nodes_mount(check):
    claim = made("PersistentVolumeClaim", "data", spec=claim_spec("gp3", "ReadWriteMany"))
    assert "EFS" in said(check(claim, pod(volumes=DATA), nodes=[node(), *SHARED], pods=[]), "volume_claim_unbound")


@pytest.mark.parametrize(
    "selector",
    [
        "cel.bind(a, device, a.driver != '')",
        "device.driver ==",
        "1 + 1",
        "".join(f"[1,2,3,4,5,6,7,8,9].all({name}, " for name in "abcdefg") + "true" + ")" * 7 + " || true",
        "['aaaaaaaaaaaaaaaa']" + ".map(a, a+a+a+a+a+a+a+a)" * 12 + ".size() > 0",
        " == ".join(["[[1]]" + ".map(a, [a,a,a,a])" * 20] * 2),
        "(" * 900 + "true" + ")" * 900,
    ],
    ids=["another function", "no CEL", "no boolean", "many steps", "a long text", "a list in itself", "deep"],
)
def test_a_selector_that_cannot_be_evaluated_cheaply_leaves_no_verdict(check, selector):
    answer = check(*claiming(selector), nodes=gpus(), pods=[])
    assert answer.fits is None
    assert "device selectors" in said(answer, "not_modelled")


def test_a_selector_that_reads_what_no_device_has_keeps_the_pod_pending(check):
    answer = check(*claiming(f"{OWN}.prodcut == 'a'"), nodes=gpus(), pods=[])
    assert (answer.fits, "has()" in said(answer, "device_selector_fails")) == (False, True)


def test_a_device_that_is_not_followed_matters_only_to_a_claim_that_selects_it(check):
    tainted = gpus(taints=[{"key": "a", "effect": "NoSchedule"}])
    assert check(*claiming(), nodes=tainted, pods=[]).fits is None
    assert check(*claiming(f"{OWN}.uuid == 'other'"), nodes=tainted, pods=[]).fits is False


def test_two_claims_of_a_file_share_a_nodes_gpus(check):
    answer = check(*claiming(count=2), *claiming(name="second"), nodes=gpus(), pods=[])
    assert [each.placement.now for each in answer.workloads] == [1, 0]


def test_a_plain_count_of_gpus_is_judged_on_an_estimated_node(check):
    assert "dra_driver_assumed" in codes(fitting := check(*claiming(count=4), instance_type="g5.12xlarge"))
    assert (fitting.fits, check(*claiming(count=5), instance_type="g5.12xlarge").fits) == (True, False)


def test_breaking_a_disruption_budget_is_told(check):
    budget = made("PodDisruptionBudget", "web", "default", spec={"selector": {"matchLabels": {"app": "web"}}})
    server = running("gpu-0", {GPU: 4}, "ReplicaSet", labels={"app": "web"})
    answer = check(
        job(template(limits={GPU: 4}, priorityClassName="high")), nodes=[node(), budget, *SHARED], pods=[server]
    )
    assert "breaks the disruption budget" in said(answer, "preempts_pods")


def test_a_push_keeps_what_scheduling_reads_and_no_secret():
    claim, disk = bound()
    disk["spec"]["csi"] |= {"volumeAttributes": {"key": "hunter2"}, "nodeStageSecretRef": {"name": "hunter2"}}
    claim["metadata"]["annotations"] = {"note": "hunter2"}
    own, user = claiming(f"{OWN}.uuid != ''")
    own["spec"]["spec"]["devices"]["config"] = [{"opaque": {"parameters": {"key": "hunter2"}}}]
    user["spec"] |= {"nodeName": "gpu-0", "priority": 7, "volumes": DATA}
    user["metadata"]["name"] = "hunter2"
    classy = made("StorageClass", "c", provisioner="a", parameters={"password": "hunter2"})
    text = json.dumps(listing([*gpus(taints=[{"key": "hunter2"}]), claim, disk, own, user, classy]))
    sent = stripped_cluster(objects_given(text))
    assert "hunter2" not in sent
    assert read_cluster(sent).snapshot == read_cluster(text).snapshot


def test_the_cel_library_is_loaded_only_for_a_selector():
    code = "import sys, planner.sizing.kubernetes.schedule; sys.exit('celpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
