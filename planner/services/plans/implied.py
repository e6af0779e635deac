"""What a plan's question leaves unsaid, for a form that must show it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from planner.catalogue.store import current
from planner.services.access import Caller
from planner.services.clusters.lookup import open_cluster
from planner.sizing.hardware import ec2_name
from planner.sizing.resources import is_accelerator


@dataclass(frozen=True)
class ClusterOffer:
    name: str
    kind: str
    instance_types: list[str]  # the commonest with accelerators first


def accelerators_in(answer: Any, region: str | None) -> int | None:
    """What one replica or node of a plan uses. None where the answer does not tell."""
    hardware = current(region).types.get(ec2_name(answer.instance_type or ""))
    if hasattr(answer, "requests"):
        asked = [int(count) for name, count in answer.requests.items() if is_accelerator(name)]
        return asked[0] if asked else 0
    if hardware and answer.allocation:  # an exclusive job holds more than it uses, and Neuron devices are no GRES
        return int(hardware.accelerator_count - answer.idle_accelerators // answer.allocation.nodes)
    return answer.allocation.gpus_per_node if answer.allocation else None


def all_accelerators(whole_node: Any, region: str | None) -> int:
    """From the plan of a whole node, since a cluster's nodes may show fewer than their type has."""
    hardware = current(region).types.get(ec2_name(whole_node.instance_type or ""))
    return accelerators_in(whole_node, region) or (hardware.accelerator_count if hardware else 0)


def cluster_offer(reference: str, caller: Caller) -> ClusterOffer:
    found, saved = open_cluster(reference, caller)
    kubernetes, slurm = saved.stored.kubernetes, saved.stored.slurm
    groups = [group for partition in slurm.cluster.partitions for group in partition.groups] if slurm else []
    types = Counter((bool(group.gpu_count), name) for group in groups for name in group.instance_types)
    nodes = kubernetes.nodes if kubernetes else ()
    types.update((any(map(is_accelerator, node.allocatable)), node.instance_type) for node in nodes)
    ranked = sorted(types, key=lambda key: (key[0], types[key]), reverse=True)
    return ClusterOffer(found.name, found.kind, [name for _, name in ranked if name])
