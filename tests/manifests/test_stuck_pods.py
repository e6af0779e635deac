"""Why is my pod stuck? The messages are those of kube-scheduler, the kubelet, containerd and Kueue."""

import pytest

from planner.services.checks import files
from planner.services.checks.question import CheckQuestion
from planner.sizing.errors import BadInput
from tests.manifests.samples import GPU, codes, job, node, pod, resource, running, said, template
from tests.quotas.samples import queued

BUSY = "0/1 nodes are available: 1 Insufficient nvidia.com/gpu. preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod."  # noqa: E501
DESCRIBED = """\
$ kubectl describe pod train-0
Name:             train-0
Namespace:        research
Priority:         0
Service Account:  default
Node:             gpu-0/10.0.0.1
Status:           Running
Containers:
  main:
    Image:          train:1
    State:          Waiting
      Reason:       CrashLoopBackOff
    Last State:     Terminated
      Reason:       OOMKilled
      Exit Code:    137
    Limits:
      memory:          8Gi
      nvidia.com/gpu:  1
    Environment:
      TOKEN:  hunter2
Node-Selectors:              node.kubernetes.io/instance-type=g5.xlarge
Tolerations:                 node.kubernetes.io/not-ready:NoExecute op=Exists for 300s
                             team=ml:NoSchedule
Events:                      <none>
"""


def pending(message, **status):
    waiting = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return {**pod(limits={GPU: 4}), "status": {"phase": "Pending", "conditions": [waiting], **status}}


def on_node(phase, state=None, **status):
    containers = [{"name": "main", "state": state}] if state else []
    return {
        **pod(limits={GPU: 4}, nodeName="gpu-0"),
        "status": {"phase": phase, "containerStatuses": containers, **status},
    }


def pulling(message):
    return on_node("Pending", {"waiting": {"reason": "ErrImagePull", "message": message}})


@pytest.mark.parametrize(("owner", "helps"), [("Job", True), ("ReplicaSet", False)])
def test_waiting_helps_only_if_the_pods_in_its_way_end(check, owner, helps):
    [answer] = check(pending(BUSY), nodes=[node()], pods=[running("gpu-0", {GPU: 4}, owner)]).workloads
    assert (answer.pending.waiting_helps, answer.fits) == (helps, helps)
    assert answer.summary.startswith("Pod example is Pending: 1 node is short of GPUs.")


def test_a_status_is_never_contradicted_in_silence(check):
    answer = check(pending(BUSY), nodes=[node()], pods=[])
    assert (answer.fits, "Starts now" in answer.headline) == (None, False)
    assert "it has room now" in said(answer, "status_differs")


@pytest.mark.parametrize(
    ("found", "code", "helps", "words"),
    [
        (pending(BUSY), "pod_pending", None, "short of GPUs"),
        (pending(BUSY, nominatedNodeName="gpu-0"), "pod_pending", True, "pods that it evicts"),
        (
            pending("0/3 nodes are available: 3 node(s) had untolerated taint {team: ml}."),
            "pod_pending",
            None,
            "tolerate 'team'",
        ),
        (pending("0/3 nodes are available: 3 node(s) were made of cheese."), "pod_pending", None, "made of cheese"),
        (pulling("failed to resolve reference: not found"), "pod_image_pull", False, "no such name or tag"),
        (pulling("429 Too Many Requests"), "pod_image_pull", True, "limits the rate"),
        (
            on_node("Failed", reason="Evicted", message="The node was low on resource: memory."),
            "pod_evicted",
            False,
            "out of memory",
        ),
        (
            on_node("Failed", reason="Evicted", message='Usage of EmptyDir volume "a" exceeds the limit'),
            "pod_evicted",
            False,
            "sizeLimit",
        ),
        (on_node("Failed", {"terminated": {"reason": "OOMKilled"}}), "pod_out_of_memory", False, "no memory limit"),
        (on_node("Running", {"waiting": {"reason": "CrashLoopBackOff"}}), "pod_not_running", None, "kubectl logs"),
        (on_node("Pending", {"waiting": {"reason": "ContainerCreating"}}), "pod_not_running", True, "is starting"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_state_has_its_cause_and_says_whether_waiting_helps(check, found, code, helps, words):
    answer = check(found)
    assert (answer.workloads[0].pending.waiting_helps, answer.fits) == (helps, helps)
    assert words in said(answer, code)


def test_a_pod_that_runs_is_not_stuck_and_does_not_wait_for_itself(check):
    own = on_node("Running", {"running": {}})
    [answer] = check(own, nodes=[node()], pods=[own]).workloads
    assert (answer.summary, answer.pending, answer.placement.replaces) == (
        "Pod example is not stuck: it runs.",
        None,
        1,
    )


def test_an_event_tells_of_a_volume_that_is_attached_elsewhere(check):
    event = {"apiVersion": "v1", "kind": "Event", "involvedObject": {"kind": "Pod", "name": "example"}}
    event |= {"reason": "FailedAttachVolume", "message": 'Multi-Attach error for volume "pv-a"'}
    assert "attached to another node" in check(on_node("Pending"), event).headline


@pytest.mark.parametrize(
    ("message", "helps"),
    [
        ("insufficient unused quota for nvidia.com/gpu in flavor g5, 4 more needed", True),
        (
            "insufficient quota for nvidia.com/gpu in flavor g5, previously considered podsets requests (0) "
            "+ current podset request (4) > maximum capacity (2)",
            False,
        ),
    ],
    ids=["in use", "never"],
)
def test_a_job_that_kueue_holds_is_explained_by_its_workload(check, message, helps):
    workload = resource("Workload", {}, "job-example-1", "kueue.x-k8s.io/v1beta2")
    workload["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "example"}]
    workload["status"] = {"conditions": [{"type": "QuotaReserved", "status": "False", "message": message}]}
    [answer] = check(queued(job(template(limits={GPU: 4}), suspend=True)), workload).workloads
    assert (answer.pending.waiting_helps, answer.fits) == (helps, helps)
    assert "is held by Kueue in the queue 'gpus'" in answer.summary


@pytest.mark.parametrize(
    "status",
    [[], "Pending", {"phase": 3}, {"phase": "Pending", "conditions": [1, {"type": []}], "containerStatuses": {}}],
    ids=repr,
)
def test_a_misshapen_status_is_no_crash(check, status):
    assert len(check({**pod(), "status": status}).workloads) == 1


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=repr)
def test_a_description_is_read_without_its_environment(bundled_catalogue, ending):
    answer = files.check(CheckQuestion(text=DESCRIBED.replace("\n", ending)))
    assert "at its limit of 8Gi" in answer.summary
    assert (answer.workloads[0].instance_type, answer.fixed_text) == ("g5.xlarge", None)
    assert "pod_out_of_memory" in codes(answer)
    assert "hunter2" not in answer.model_dump_json()


def test_a_description_that_is_cut_short_says_so(bundled_catalogue):
    with pytest.raises(BadInput, match="shows no containers"):
        files.check(CheckQuestion(text=DESCRIBED.partition("Containers")[0]))
