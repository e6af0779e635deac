"""Small Kubernetes objects for the tests of manifest checks."""

import yaml

GPU, EFA = "nvidia.com/gpu", "vpc.amazonaws.com/efa"
NEURON, NEURON_CORE = "aws.amazon.com/neuron", "aws.amazon.com/neuroncore"
TYPE = "node.kubernetes.io/instance-type"


def container(requests=None, limits=None, name="main", **more):
    resources = {side: dict(stated) for side, stated in (("requests", requests), ("limits", limits)) if stated}
    return {"name": name, "image": "none", "resources": resources, **more}


def template(requests=None, limits=None, **spec):
    return {"spec": {"containers": [container(requests, limits)], **spec}}


def resource(kind, spec, name="example", api="example.com/v1"):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}


def pod(requests=None, limits=None, name="example", **spec):
    return resource("Pod", template(requests, limits, **spec)["spec"], name, "v1")


def deployment(replicas, pods, name="example"):
    labelled = {"metadata": {"labels": {"app": name}}, **pods}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": labelled}
    return resource("Deployment", spec, name, "apps/v1")


def job(pods, name="example", **spec):
    return resource("Job", {"template": {"spec": {**pods["spec"], "restartPolicy": "Never"}}, **spec}, name, "batch/v1")


def pytorch_job(workers, pods, master=None, **spec):
    roles = {"Master": {"replicas": 1, "template": master}} if master else {}
    roles["Worker"] = {"replicas": workers, "template": pods}
    return resource("PyTorchJob", {"pytorchReplicaSpecs": roles, **spec}, api="kubeflow.org/v1")


def affinity(*terms):
    """Each term is a list of (key, operator, values)."""
    stated = [
        {"matchExpressions": [dict(zip(("key", "operator", "values"), each, strict=True)) for each in term]}
        for term in terms
    ]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": stated}}}


def node(name="gpu-0", kind=None, labels=None, ready=True, allocatable=None, **spec):
    """8 CPU, 32Gi and 4 GPUs, unless told otherwise."""
    amounts = {"cpu": "8", "memory": "32Gi", GPU: "4", "pods": "110", **(allocatable or {})}
    conditions = [{"type": "Ready", "status": str(ready)}]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**({TYPE: kind} if kind else {}), **(labels or {})}},
        "spec": spec,
        "status": {"allocatable": amounts, "capacity": dict(amounts), "conditions": conditions},
    }


def running(node_name, limits, owner="Job"):
    found = pod(limits=limits, name=f"{owner.lower()}-on-{node_name}", nodeName=node_name)
    found["metadata"]["ownerReferences"] = [{"kind": owner, "name": "owner", "controller": True}]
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
    return [*checked.findings, *(finding for workload in checked.workloads for finding in workload.findings)]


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
