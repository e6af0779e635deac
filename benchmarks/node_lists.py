"""Node lists of any size, shaped as kubectl prints an EKS cluster's."""

import json
from typing import Any

import yaml

IMAGES_A_NODE = 8
_SIZES = {"g5.12xlarge": ("48", "47810m", 4), "p4d.24xlarge": ("96", "95690m", 8), "m5.4xlarge": ("16", "15890m", 0)}
_CONDITIONS = (("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False"), ("Ready", "True"))
_WHEN = "2026-01-01T00:00:00Z"


def node(number: int) -> dict[str, Any]:
    kind = list(_SIZES)[number % len(_SIZES)]
    vcpus, cpu, gpus = _SIZES[kind]
    name, zone = f"node-{number:05}.example.internal", f"us-east-1{'abc'[number // 7 % 3]}"
    capacity = {"cpu": vcpus, "ephemeral-storage": "104779756Ki", "hugepages-2Mi": "0", "pods": "234"}
    capacity |= {
        "memory": f"{int(vcpus) * 4_000_000 + number % 50 * 4}Ki",
        **({"nvidia.com/gpu": str(gpus)} if gpus else {}),
    }
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"}
    labels |= {"node.kubernetes.io/instance-type": kind, "beta.kubernetes.io/instance-type": kind}
    labels |= {"topology.kubernetes.io/zone": zone, "eks.amazonaws.com/nodegroup": kind.partition(".")[0]}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "annotations": {"node.alpha.kubernetes.io/ttl": "0"},
            "creationTimestamp": _WHEN,
            "labels": labels,
            "name": name,
            "uid": f"{number:032x}",
        },
        "spec": {"taints": [{"effect": "NoSchedule", "key": "nvidia.com/gpu"}]} if gpus else {},
        "status": {
            "addresses": [{"address": name, "type": use} for use in ("InternalDNS", "Hostname")],
            "allocatable": {**capacity, "cpu": cpu},
            "capacity": capacity,
            "conditions": [
                {"lastHeartbeatTime": _WHEN, "lastTransitionTime": _WHEN, "status": status, "type": condition}
                for condition, status in _CONDITIONS
            ],
            "images": [
                {"names": [f"image-{n}@sha256:{n:064x}", f"image-{n}:1.0"], "sizeBytes": 10**8}
                for n in range(IMAGES_A_NODE)
            ],
            "nodeInfo": {"architecture": "amd64", "kubeletVersion": "v1.34.3", "operatingSystem": "linux"},
        },
    }


def _listing(count: int) -> dict[str, Any]:
    return {"apiVersion": "v1", "items": [node(number) for number in range(count)], "kind": "List"}


def as_json(count: int) -> str:
    return json.dumps(_listing(count), indent=4)


def as_yaml(count: int) -> str:
    return yaml.dump(_listing(count), Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))


def as_description(count: int) -> str:
    return "\n\n".join(_described(node(number)) for number in range(count))


def _described(item: dict[str, Any]) -> str:
    status, indent = item["status"], "\n" + " " * 20
    taints = [f"{taint['key']}:{taint['effect']}" for taint in item["spec"].get("taints", ())]
    lines = [
        f"Name:               {item['metadata']['name']}",
        "Roles:              <none>",
        f"Labels:             {indent.join(f'{key}={value}' for key, value in item['metadata']['labels'].items())}",
        f"Taints:             {indent.join(taints) or '<none>'}",
        "Unschedulable:      false",
        "Conditions:",
        "  Type             Status  LastHeartbeatTime",
        "  ----             ------  -----------------",
        *(f"  {each['type']:17}{each['status']:8}{_WHEN}" for each in status["conditions"]),
    ]
    for section in ("capacity", "allocatable"):
        lines += [f"{section.title()}:", *(f"  {name}:  {value}" for name, value in status[section].items())]
    return "\n".join([*lines, "Events:              <none>"])
