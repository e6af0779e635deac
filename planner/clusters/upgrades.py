"""One step for each version of what users have stored. Never change a step: add one."""

from collections.abc import Callable, Sequence
from typing import Any

from planner.sizing.errors import BadInput

Data = dict[str, Any]
Step = Callable[[Data], Data]


def upgraded(data: Data, version: int, steps: Sequence[Step], what: str) -> Data:
    """`steps` lead from version 1 to today's."""
    if version > len(steps) + 1:
        message = f"This {what} was saved by a newer Nodefit, in version {version} of the format. Upgrade Nodefit."
        raise BadInput(message, "cluster" if what == "cluster" else None, "newer_format")
    for step in steps[version - 1 :]:
        data = step(data)
    return data


def _pods_and_policies(data: Data) -> Data:
    """Version 2 adds groups of pods, namespaces and policies. Where they are absent, they are not known."""
    return data


def _named_taints(data: Data) -> Data:
    """Version 3 writes a taint as an object, and adds a Slurm cluster's state."""
    for node in data["nodes"]:
        taints = node.get("taints", ())
        keys = ("key", "effect", "value")
        node["taints"] = [dict(zip(keys, each, strict=True)) if isinstance(each, list) else each for each in taints]
    return data


def _one_kind(data: Data) -> Data:
    """Version 4 keeps the two kinds apart, gives Slurm's nodes their own fields, and dates each part."""
    when, slurm, state = (data.pop(key, None) for key in ("nodes_observed_at", "slurm", "slurm_state"))
    if slurm is None:
        with_nodes = (
            "nodes namespaces resourcequotas limitranges priorityclasses resourceflavors cohorts clusterqueues "
            "localqueues workloadpriorityclasses workloads nodepools nodeoverlays provisioners "
            "ec2nodeclasses nodeclasses"
        )
        return {"kubernetes": data, "older": dict.fromkeys(with_nodes.split(), when) if when else {}}
    nodes = [_slurm_node(node) for node in data["nodes"]]
    return {
        "slurm": {"cluster": slurm, "nodes": nodes, "state": state or {}},
        "lacks_slurm_details": state is None and bool(nodes),
    }


def _slurm_node(node: Data) -> Data:
    """From millicores and bytes."""
    has, usable, used, gpu = node["capacity"], node["allocatable"], node.get("running", {}), "nvidia.com/gpu"
    return {
        "name": node["name"],
        "instance_type": node["instance_type"],
        "cpus": has["cpu"] // 1000,
        "memory": has["memory"] // 2**20,
        "gpus": has.get(gpu, 0),
        "usable_cpus": usable["cpu"] // 1000,
        "usable_memory": usable["memory"] // 2**20,
        "used_cpus": used.get("cpu", 0) // 1000,
        "used_memory": used.get("memory", 0) // 2**20,
        "used_gpus": None if gpu in has and gpu not in usable else used.get(gpu, 0),
        "is_down": not node.get("ready", True),
        "is_drained": node.get("cordoned", False),
    }


def _claims_and_priorities(data: Data) -> Data:
    """Version 5 adds volumes, devices, and each pod's priority and controller. Where absent, they are not known."""
    for each in data.get("kubernetes", {}).get("policies", {}).get("priorities", ()):
        each["preempts"] = None
    return data


CLUSTER_STEPS: tuple[Step, ...] = (_pods_and_policies, _named_taints, _one_kind, _claims_and_priorities)
# A plan's request has the API's fields, which stay, and its answer is kept as the API gave it.
PLAN_STEPS: tuple[Step, ...] = ()
