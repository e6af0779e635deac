"""Nodes, pods and scontrol output for the tests of inventories and saved clusters."""

import json

from planner.formats.kubectl.cluster import joined, with_pod_list
from planner.formats.kubectl.pods import pods_of
from tests.conftest import ROOT

GPU, EFA = "nvidia.com/gpu", "vpc.amazonaws.com/efa"
NEURON, CORE = "aws.amazon.com/neuron", "aws.amazon.com/neuroncore"
TYPE_LABEL = "node.kubernetes.io/instance-type"
# Device counts: AWS's product pages. CPU and memory are near what real nodes report.
ALLOCATABLE = {
    "trn1.32xlarge": {"cpu": "127610m", "memory": "490Gi", "pods": "110", NEURON: "16", CORE: "32", EFA: "8"},
    "p4d.24xlarge": {"cpu": "95690m", "memory": "1167634920Ki", "pods": "110", GPU: "8", EFA: "4"},
    "g5.12xlarge": {"cpu": "48", "memory": "180Gi", "pods": "110", GPU: "4", EFA: "1"},
    "m5.xlarge": {"cpu": "3920m", "memory": "14Gi", "pods": "58"},
}


def node(name, instance_type="g5.12xlarge", changes=None, labels=None, ready="True", **spec):
    """In `changes`, None takes a resource away."""
    base = ALLOCATABLE.get(instance_type.removeprefix("ml."), ALLOCATABLE["m5.xlarge"])
    allocatable = {key: value for key, value in {**base, **(changes or {})}.items() if value is not None}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {**({TYPE_LABEL: instance_type} if instance_type else {}), **(labels or {})},
        },
        "spec": spec,
        "status": {
            "capacity": dict(allocatable),
            "allocatable": allocatable,
            "conditions": [{"type": "Ready", "status": ready}],
        },
    }


def running(on, requests, owner="Job", phase="Running"):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "pod", "ownerReferences": [{"kind": owner}]},
        "spec": {"nodeName": on, "containers": [{"name": "main", "resources": {"requests": requests}}]},
        "status": {"phase": phase},
    }


def listing(*items):
    return json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}, indent=4) + "\n"


def codes(answer):
    return [finding["code"] for finding in answer["findings"]]


def message(answer, code):
    return " ".join(finding["message"] for finding in answer["findings"] if finding["code"] == code)


def slurm_node(name, **changes):
    fields = {
        "CPUAlloc": 0,
        "CPUTot": 48,
        "AvailableFeatures": "g5.12xlarge",
        "Gres": "gpu:a10g:4",
        "RealMemory": 186777,
        "AllocMem": 0,
        "State": "IDLE",
        "Partitions": "train",
        **changes,
    }
    return f"NodeName={name}\n" + "".join(f"   {key}={value}\n" for key, value in fields.items()) + "\n"


PARTITION = "PartitionName=train\n   Default=YES OverSubscribe=NO MaxTime=UNLIMITED\n   State=UP TotalNodes=2\n\n"
SLURM_NODES = slurm_node("gpu-1") + slurm_node("gpu-2")
CONFIG = """\
Scheduling:
  Scheduler: slurm
  SlurmSettings:
    EnableMemoryBasedScheduling: true
    CustomSlurmSettings:
      - JobCompPass: hunter2
  SlurmQueues:
    - Name: train
      CustomSlurmSettings: {DefCpuPerGPU: 12}
      CustomActions:
        OnNodeConfigured: {Script: "s3://bucket/setup.sh", Args: [hunter2]}
      ComputeResources:
        - {Name: g5, InstanceType: g5.12xlarge, MaxCount: 3}
"""


def with_policies():
    """The manual's nodes, queues and pool, as one text."""
    return joined([(ROOT / "examples" / name).read_text() for name in ("nodes.json", "policies.yaml")])


def read_pods(text):
    return pods_of(with_pod_list({}, text)["Pod"])
