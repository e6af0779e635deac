"""Small Kubernetes objects for the tests of manifest checks."""

import json
from pathlib import Path

import yaml

GPU, EFA = "nvidia.com/gpu", "vpc.amazonaws.com/efa"
NEURON, NEURON_CORE = "aws.amazon.com/neuron", "aws.amazon.com/neuroncore"
TYPE = "node.kubernetes.io/instance-type"
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
CASES = Path(__file__).parent.parent / "cases"


def container(requests=None, limits=None, name="main", **more):
    resources = {side: dict(stated) for side, stated in (("requests", requests), ("limits", limits)) if stated}
    return {"name": name, "image": "none", "resources": resources, **more}


def template(requests=None, limits=None, **spec):
    return {"spec": {"containers": [container(requests, limits)], **spec}}


def resource(kind, spec, name="example", api="example.com/v1"):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}


def with_metadata(found, **metadata):
    return {**found, "metadata": {**found["metadata"], **metadata}}


def pod(requests=None, limits=None, name="example", **spec):
    return resource("Pod", template(requests, limits, **spec)["spec"], name, "v1")


def deployment(replicas, pods, name="example"):
    labelled = {"metadata": {"labels": {"app": name}}, **pods}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": labelled}
    return resource("Deployment", spec, name, "apps/v1")


def job(pods, name="example", **spec):
    return resource("Job", {"template": {"spec": {**pods["spec"], "restartPolicy": "Never"}}, **spec}, name, "batch/v1")


def pytorch_job(workers, pods, master=None, **spec):
    def role(replicas, stated):
        first, *rest = stated["spec"]["containers"]
        named = {**stated["spec"], "containers": [{**first, "name": "pytorch"}, *rest]}  # as the webhook insists
        return {"replicas": replicas, "template": {**stated, "spec": named}}

    roles = {**({"Master": role(1, master)} if master else {}), "Worker": role(workers, pods)}
    return resource("PyTorchJob", {"pytorchReplicaSpecs": roles, **spec}, api="kubeflow.org/v1")


def affinity(*terms):
    """Each term is a list of (key, operator, values)."""
    stated = [
        {"matchExpressions": [dict(zip(("key", "operator", "values"), each, strict=True)) for each in term]}
        for term in terms
    ]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": stated}}}


def rule(kind, app="example", key=HOST, **more):
    """For a spec's `affinity`: `kind` is podAffinity or podAntiAffinity."""
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **more}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def spread(key=ZONE, app="example", **more):
    stated = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": app}}}
    return [{**stated, "topologyKey": key, **more}]


def case(name):
    return (CASES / name).read_text()


def node(name="gpu-0", kind=None, labels=None, ready=True, allocatable=None, **spec):
    """8 CPU, 32Gi and 4 GPUs, unless told otherwise."""
    amounts = {"cpu": "8", "memory": "32Gi", GPU: "4", "pods": "110", **(allocatable or {})}
    conditions = [{"type": "Ready", "status": str(ready)}]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name, **({TYPE: kind} if kind else {}), **(labels or {})}},
        "spec": spec,
        "status": {"allocatable": amounts, "capacity": dict(amounts), "conditions": conditions},
    }


def running(node_name, limits, owner="Job", namespace="default", labels=None, **spec):
    found = pod(limits=limits, name=f"{owner.lower()}-on-{node_name}", nodeName=node_name, **spec)
    owners = [{"kind": owner, "name": "owner", "controller": True}] if owner else []
    found["metadata"] |= {"namespace": namespace, "labels": labels or {}, "ownerReferences": owners}
    return {**found, "status": {"phase": "Running"}}


def listing(items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


class _WithoutAliases(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def as_text(*objects):
    return "---\n".join(
        each if isinstance(each, str) else yaml.dump(each, Dumper=_WithoutAliases, sort_keys=False) for each in objects
    )


def findings(checked):
    return [*checked.findings, *(finding for each in getattr(checked, "workloads", ()) for finding in each.findings)]


def gate_states(answer):
    return {name: gate.state for name, gate in answer.gates.items()}


def severities(checked, code):
    return {finding.severity for finding in findings(checked) if finding.code == code}


def codes(checked):
    return {finding.code for finding in findings(checked)}


def said(checked, code):
    """The one finding with this code, as its message and fix."""
    (finding,) = [finding for finding in findings(checked) if finding.code == code]
    return f"{finding.message} {finding.fix}"


def line_text(checked, code, text):
    (line,) = {finding.line for finding in findings(checked) if finding.code == code}
    return text.splitlines()[line - 1].strip()


def fixed_resources(checked, index=0):
    return yaml.safe_load(checked.fixed_text)["spec"]["containers"][index]["resources"]


def inventory(nodes, pods):
    """With a pod list, even an empty one."""
    return json.dumps(listing(nodes)) + json.dumps({"kind": "PodList", "items": list(pods)})
