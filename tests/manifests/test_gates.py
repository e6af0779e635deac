"""Each gate's state, and the verdict and headline that follow from the worst."""

import pytest

from tests.manifests.samples import (
    GPU,
    NEURON,
    as_text,
    case,
    codes,
    deployment,
    gate_states,
    job,
    node,
    pod,
    pytorch_job,
    resource,
    running,
    said,
    severities,
    template,
    with_metadata,
)

G5 = {"instance_type": "g5.12xlarge"}
ONE_GPU = template({"cpu": 1, "memory": "1Gi"}, {GPU: 1})
WHOLE_NODE = template(limits={GPU: 4})
QUEUE = {"kueue.x-k8s.io/queue-name": "team"}


def test_a_job_on_an_estimate_says_what_was_checked_and_what_was_not(check):
    (workload,) = check(job(ONE_GPU), **G5).workloads
    unchecked = dict.fromkeys(("quota", "launch", "gpu_memory"), "unchecked")
    assert gate_states(workload) == {"accepted": "passes", "nodes": "passes", **unchecked}
    assert list(workload.gates) == ["accepted", "quota", "nodes", "launch", "gpu_memory"]


def test_a_gate_that_cannot_apply_is_left_out(check):
    (workload,) = check(pod({"cpu": 1}), nodes=[node()], pods=[]).workloads
    assert set(workload.gates) == {"accepted", "quota", "nodes"}


def test_a_refusal_fails_the_first_gate_and_points_to_its_finding(check):
    (workload,) = check(pod({GPU: 1}), **G5).workloads
    gate = workload.gates["accepted"]
    assert (workload.fits, gate.state, gate.codes) == (False, "fails", ("limit_missing",))
    assert (workload.summary, workload.idle_accelerators) == ("Refused by the API server.", 0)


@pytest.mark.parametrize("metadata", [{"labels": QUEUE}, {"namespace": "hyperpod-ns-team"}], ids=["label", "HyperPod"])
def test_the_headline_names_a_queue_that_was_not_checked(check, metadata):
    for site in (G5, {"nodes": [node()], "pods": []}):
        checked = check(with_metadata(job(ONE_GPU, suspend="labels" in metadata), **metadata), **site)
        assert (checked.fits, checked.headline) == (True, "Fits the node. Its Kueue queue was not checked.")
        assert severities(checked, "queue_unchecked") == {"info"}


def test_a_suspended_job_waits(check):
    checked = check(job(ONE_GPU, suspend=True), nodes=[node()], pods=[])
    assert (checked.fits, gate_states(checked)["accepted"]) == (True, "waits")
    assert checked.headline.startswith("Waits to be resumed.")
    assert "resumed" in said(checked, "suspended")


TAKE_ROOM = {
    "resource claims": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]},
    "scheduling gates": {"schedulingGates": [{"name": "wait"}]},
    "'volcano'": {"schedulerName": "volcano"},
    "gang scheduling": {"workloadRef": {"name": "group"}},
}


@pytest.mark.parametrize(("named", "spec"), TAKE_ROOM.items(), ids=TAKE_ROOM)
def test_what_can_take_room_away_voids_a_fit_but_not_a_failure(check, named, spec):
    fitting = check(pod(limits={GPU: 1}, **spec), **G5)
    assert (fitting.fits, gate_states(fitting)["nodes"]) == (None, "unknown")
    assert named in said(fitting, "not_modelled") and named in fitting.headline
    too_big = check(pod(limits={GPU: 5}, **spec), **G5)
    assert (too_big.fits, severities(too_big, "not_modelled")) == (False, {"info"})


ORDINARY = {
    "volume_claim_assumed": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]},
    "priority_assumed": {"priorityClassName": "urgent"},
    "scheduler_assumed": {"schedulerName": "my-scheduler"},
}


@pytest.mark.parametrize(("code", "spec"), ORDINARY.items(), ids=ORDINARY)
def test_what_ordinary_jobs_have_is_a_stated_assumption(check, code, spec):
    checked = check(pod({"cpu": 1, "memory": "1Gi"}, {NEURON: 1}, **spec), instance_type="inf2.xlarge")
    assert (checked.fits, severities(checked, code)) == (True, {"info"})
    assert {each.severity for each in checked.workloads[0].findings} == {"info"}


def test_priority_leaves_no_verdict_only_where_evicting_servers_would_make_room(check):
    urgent = pod(limits={GPU: 4}, priorityClassName="urgent")
    behind_server = check(urgent, nodes=[node()], pods=[running("gpu-0", {GPU: 1}, "ReplicaSet")])
    assert (behind_server.fits, severities(behind_server, "held_by_servers")) == (None, {"warning"})
    assert check(urgent, nodes=[node()], pods=[running("gpu-0", {GPU: 1}, "DaemonSet")]).fits is False


def test_a_pod_that_skips_the_scheduler_cannot_wait(check):
    pinned = pod(limits={GPU: 4}, nodeName="gpu-0")
    assert [check(pinned, nodes=[node()], pods=pods).fits for pods in ([], [running("gpu-0", {GPU: 1})])] == [
        True,
        None,
    ]


def test_an_elastic_job_that_partly_fits_may_run(check):
    elastic = pytorch_job(2, WHOLE_NODE, elasticPolicy={"minReplicas": 1})
    assert [check(elastic, nodes=[node(f"gpu-{n}") for n in range(count)]).fits for count in (1, 2)] == [None, True]


def test_time_slicing_can_only_help_a_pod_that_lacks_gpus(check):
    slicing = {"kind": "ConfigMap", "data": {"any": "sharing:\n  timeSlicing: {}"}}
    assert [check(pod(limits={GPU: count}), slicing, **G5).fits for count in (4, 5)] == [True, None]


def test_an_autoscaler_matters_where_it_adds_pods_at_once_or_changes_their_size(check):
    target = {"kind": "Deployment", "name": "example"}

    def fits(kind, **spec):
        return check(deployment(1, ONE_GPU), resource(kind, spec), nodes=[node()]).fits

    assert [fits("HorizontalPodAutoscaler", scaleTargetRef=target, minReplicas=least) for least in (1, 9)] == [
        True,
        False,
    ]
    modes = [{"updateMode": mode} for mode in ("Off", "Auto")]
    assert [fits("VerticalPodAutoscaler", targetRef=target, updatePolicy=mode) for mode in modes] == [True, None]


def test_an_accelerator_request_that_cannot_be_read_is_named_and_leaves_no_verdict(check):
    checked = check(case("kserve-beside-pod.yaml").replace("serving.kserve.io", "example.com"))
    assert (checked.fits, checked.workloads[0].fits, checked.total.complete) == (None, True, False)
    assert "InferenceService" in said(checked, "accelerator_request_unread") and "InferenceService" in checked.headline


UNREAD = {
    "a short name": resource("Graph", {"services": {"worker": {"resources": {"limits": {"gpu": "4"}}}}}),
    "a name and a count": resource("SparkApplication", {"executor": {"gpu": {"name": GPU, "quantity": 1}}}),
    "one container": resource("Workflow", {"templates": [{"container": {"resources": {"limits": {GPU: 1}}}}]}),
    "a manifest in a string": resource("Application", {"helm": {"values": f"resources:\n  limits:\n    {GPU}: 2\n"}}),
    "a placeholder": resource("Server", {"resources": {"limits": {GPU: "${GPUS}"}}}),
    "a document with no kind": {"worker": {"resources": {"limits": {NEURON: 16}}}},
    "outside a known template": {**job(ONE_GPU), "resources": {"limits": {GPU: 8}}},
    "beside an unknown kind's template": resource("Trainer", {"template": ONE_GPU, "eval": {"limits": {GPU: 8}}}),
}
ASK_FOR_NONE = {
    "none": resource("InferenceService", {"resources": {"limits": {GPU: 0}}}),
    "a toleration": resource("Operator", {"tolerations": [{"key": GPU, "operator": "Exists"}]}),
    "a switch": resource("Monitor", {"gpu": True, "accelerator": "nvidia"}),
    "a plugin's settings": {"kind": "ConfigMap", "data": {"config": f"{GPU}: 4"}},
    "an unused template": resource(
        "LeaderWorkerSet", {"leaderWorkerTemplate": {"size": 1, "leaderTemplate": ONE_GPU, "workerTemplate": ONE_GPU}}
    ),
}


@pytest.mark.parametrize("found", UNREAD.values(), ids=UNREAD)
def test_every_form_of_unread_request_is_found(check, found):
    checked = check(job(ONE_GPU), found, **G5)
    assert (checked.fits, "accelerator_request_unread" in codes(checked)) == (None, True)


@pytest.mark.parametrize("found", ASK_FOR_NONE.values(), ids=ASK_FOR_NONE)
def test_naming_an_accelerator_is_not_asking_for_one(check, found):
    assert check(job(ONE_GPU), found, **G5).fits is True


def test_a_failure_outweighs_an_unread_request(check):
    assert check(as_text(pod(limits={GPU: 5}), UNREAD["one container"]), **G5).fits is False
