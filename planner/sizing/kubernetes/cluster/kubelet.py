"""What the kubelet holds back on the EKS AMI (its nodeadm, July 2026) and on Bottlerocket, and the usual daemons."""

from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.model import NodeSetup
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.resources import CPU, MEMORY, PODS

CPU_BANDS = ((1, 600), (1, 100), (2, 50), (None, 25))  # cores in the band, and basis points reserved of it
RESERVED_BASE = 255 * MIB
RESERVED_PER_POD = 11 * MIB
EVICTION_THRESHOLD = 100 * MIB
KUBELET_MAX_PODS = 110  # the kubelet's own default, for a type whose address limits are unknown
NODE_GROUP_MAX_PODS = (110, 250)  # managed node groups' caps, below and from LARGE_NODE_VCPUS
LARGE_NODE_VCPUS = 30
AUTO_MODE_MAX_PODS = 110  # the EKS user guide, "Create a Node Class"

# Nodes set up for EFA showed 21122Mi of huge pages with 96 vCPUs, and 42242Mi with 192.
HUGEPAGES_PER_VCPU = 220 * MIB
HUGEPAGES_EXTRA = 2 * MIB

# One reported g5.xlarge carried these. Smaller nodes cannot, so the share of a node is capped.
USUAL_DAEMONS = {CPU: 250, MEMORY: 2198 * MIB, PODS: 6}
DAEMON_MEMORY_CAP_PERCENT = 15


def reserved_cpu(vcpus: int) -> int:
    reserved, left = 0, vcpus
    for width, basis_points in CPU_BANDS:
        cores = left if width is None else min(width, left)
        reserved += cores * MILLI * basis_points // 10_000
        left -= cores
    return reserved


def addressable_pods(hardware: Hardware) -> int:
    """Pods that the VPC CNI can give an address, plus the two on the host's network."""
    if not hardware.default_card_interfaces or not hardware.ipv4_per_interface:
        return KUBELET_MAX_PODS
    return hardware.default_card_interfaces * (hardware.ipv4_per_interface - 1) + 2


def pod_slots(hardware: Hardware, hyperpod: bool, karpenter: bool) -> int:
    if hyperpod and hardware.ipv4_per_interface:  # HyperPod attaches one interface: 14 on ml.g5.xlarge
        return hardware.ipv4_per_interface - 1
    pods = addressable_pods(hardware)
    return pods if karpenter else min(pods, NODE_GROUP_MAX_PODS[hardware.vcpus >= LARGE_NODE_VCPUS])


def max_pods(hardware: Hardware, setup: NodeSetup, hyperpod: bool = False) -> int:
    pods = setup.max_pods or pod_slots(hardware, hyperpod, setup.karpenter)
    return min(pods, AUTO_MODE_MAX_PODS) if setup.kind == "auto_mode" else pods


def reserved_pods(hardware: Hardware, setup: NodeSetup) -> int:
    """nodeadm works the reserve out before it applies maxPods. Bottlerocket's kube_reserve_memory does so after.

    Auto Mode's nodes are a variant of Bottlerocket, and are taken to do as it does.
    """
    return addressable_pods(hardware) if setup.kind == "al2023" else max_pods(hardware, setup)


def reserved_memory(hardware: Hardware, setup: NodeSetup) -> int:
    return RESERVED_BASE + RESERVED_PER_POD * reserved_pods(hardware, setup)


def efa_hugepages(hardware: Hardware) -> int:
    return hardware.vcpus * HUGEPAGES_PER_VCPU + HUGEPAGES_EXTRA if hardware.efa_interfaces else 0


def daemons(setup: NodeSetup, memory: int, slots: int) -> dict[str, int]:
    """The user's figures, else the usual ones for a node of this size."""
    memory_cap = memory * DAEMON_MEMORY_CAP_PERCENT // 100 // MIB * MIB
    return {
        CPU: given_or(setup.daemon_cpu, USUAL_DAEMONS[CPU]),
        MEMORY: given_or(setup.daemon_memory, min(USUAL_DAEMONS[MEMORY], memory_cap)),
        PODS: given_or(setup.daemon_pods, min(USUAL_DAEMONS[PODS], slots // 2)),
    }


def given_or(given: int | None, default: int) -> int:
    return default if given is None else given
