"""Workloads that already run, beyond what the seeded cases reach: other kinds, Kueue, pools and autoscalers."""

import pytest

from tests.manifests.samples import (
    GPU,
    TYPE,
    codes,
    deployment,
    job,
    node,
    pytorch_job,
    resource,
    running,
    said,
    template,
)
from tests.quotas.samples import admitted, allows, flavor, pool, queued, team

TWO, FOUR = template(limits={GPU: 2}), template(limits={GPU: 4})


def own(gpus=2, count=2, owner="ReplicaSet", name="example-abc", labels=None, **more):
    found = running(
        "gpu-0", {GPU: gpus}, owner, labels=labels or {"app": "example", "pod-template-hash": "abc"}, **more
    )
    found["metadata"]["ownerReferences"][0]["name"] = name
    return [found] * count


def test_pods_of_another_deployment_with_the_same_labels_are_not_its_own(check):
    [answer] = check(deployment(2, TWO), nodes=[node()], pods=own(name="example-canary-abc")).workloads
    assert (answer.fits, answer.placement.replaces) == (False, 0)


def test_a_full_node_passes_and_warns_of_the_next_update(check):
    answer = check(deployment(2, TWO), nodes=[node()], pods=own())
    assert answer.fits
    assert "next rolling update will hang" in said(answer, "rollout_blocked")


def test_a_pool_gives_a_rolling_update_its_room(check):
    answer = check(deployment(2, TWO), pool(allows(TYPE, "g5.12xlarge")), nodes=[node()], pods=own())
    assert (answer.fits, "rollout_blocked" in codes(answer)) == (True, False)


@pytest.mark.parametrize(("strategy", "fits"), [("RollingUpdate", False), ("Recreate", True)])
def test_a_larger_pod_needs_room_beside_the_old_ones_unless_they_stop_first(check, strategy, fits):
    larger = deployment(1, FOUR)
    larger["spec"]["strategy"] = {"type": strategy}
    assert check(larger, nodes=[node()], pods=own(count=1)).fits is fits


def test_an_operators_pods_are_known_by_its_labels(check):
    labels = {"training.kubeflow.org/job-name": "example", "training.kubeflow.org/replica-type": "worker"}
    pods = own(owner="PyTorchJob", name="example", labels=labels)
    [answer] = check(pytorch_job(2, TWO), nodes=[node()], pods=pods).workloads
    assert (answer.placement.state, answer.placement.replaces) == ("starts_now", 2)


def test_a_job_that_kueue_has_admitted_does_not_wait_for_its_own_quota(check):
    pods = own(4, 1, "Job", "example", {"job-name": "example"}, namespace="team-a")
    cluster = [node(kind="g5.12xlarge"), flavor(), *team(gpus=4), admitted("a", 4)]
    assert check(queued(job(FOUR)), nodes=cluster, pods=pods).headline.startswith("Already runs.")


def test_a_job_that_runs_cannot_be_changed_in_place(check):
    answer = check(job(FOUR), nodes=[node()], pods=own(2, 1, "Job", "example", {"job-name": "example"}))
    assert "Delete it first" in said(answer, "rollout_blocked")


def test_an_autoscaler_grows_from_the_pods_that_run(check):
    scaler = resource("ScaledObject", {"scaleTargetRef": {"name": "example"}, "maxReplicaCount": 9})
    answer = check(deployment(1, TWO), scaler, nodes=[node(), node("gpu-1")], pods=own())
    assert "hold 4 of its maximum of 9" in said(answer, "autoscaled")


@pytest.mark.parametrize(("label", "fits"), [("security.istio.io/tlsMode", True), ("team", False)])
def test_a_meshs_sidecar_is_no_change_to_the_manifest(check, label, fits):
    pods = own(labels={"app": "example", "pod-template-hash": "abc", label: "istio"})
    pods[0]["spec"]["containers"].append(
        {"name": "proxy", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}
    )
    assert check(deployment(2, TWO), nodes=[node()], pods=pods).fits is fits
