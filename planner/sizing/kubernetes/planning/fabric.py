"""What the pods of one job need of their nodes, so that they can work together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from planner.sizing.facts import ULTRASERVER_SIZES
from planner.sizing.findings import Finding, info
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.claims import GPU_DRIVER, DeviceChoice, DeviceClaim
from planner.sizing.kubernetes.cluster.devices import neuron_devices
from planner.sizing.kubernetes.cluster.model import APP_LABEL, CLIQUE_LABEL, ClaimUse, Node, Pod, PodTerm, Requirement
from planner.sizing.kubernetes.cluster.pod_resources import PodResources
from planner.sizing.kubernetes.cluster.policies import Policies
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.resources import NVIDIA_GPU, Resources


@dataclass(frozen=True, slots=True)
class Fabric:
    nvlink: bool = False  # the nodes share GPU memory, through a ComputeDomain
    one_clique: bool = False  # and one UltraServer can hold them all
    is_arm: bool = False
    claims_gpus: bool = False  # its nodes offer their GPUs only through resource claims


NO_FABRIC = Fabric()


def fabric_of(hardware: Hardware | None, requests: Resources, pods: int) -> Fabric:
    """A node has one channel to a ComputeDomain, so only pods that take whole nodes claim one."""
    if hardware is None:
        return NO_FABRIC
    sizes = ULTRASERVER_SIZES.get(hardware.family, ())
    nvlink = bool(sizes) and pods > 1 and requests.get(NVIDIA_GPU) == hardware.accelerator_count
    return Fabric(nvlink, nvlink and pods <= max(sizes), hardware.architecture == "arm64")


def in_one_clique(pod: Pod, name: str) -> Pod:
    term = PodTerm(CLIQUE_LABEL, (Requirement(APP_LABEL, "In", (name,)),), (pod.namespace,))
    return replace(pod, labels={APP_LABEL: name}, pod_affinity=(term,))


def compute_domain_assumed(line: int | None = None) -> Finding:
    message = "Assumed: NVIDIA's DRA driver is installed, and gives each node a channel to the job's ComputeDomain."
    return info("compute_domain_assumed", message, "Without the driver the pods stay Pending.", line=line)


def processes_for(requests: Resources, hardware: Hardware) -> int:
    """One for each accelerator. Neuron runs one for each core."""
    cores = neuron_devices(requests) * (hardware.accelerator.cores if hardware.accelerator else 0)
    return cores or max(accelerators(requests).values(), default=1)


def needs_claim(nodes: Sequence[Node], requests: Resources) -> bool:
    return bool(nodes and requests.get(NVIDIA_GPU)) and all(each.gpus_by == "claim" for each in nodes)


def claiming_gpus(workload: Workload, limits: Resources, snapshot: Snapshot) -> tuple[Workload, Snapshot]:
    """A plan's pod as its manifest has it on such nodes, and the cluster with that manifest's template."""
    requests, most = ({k: v for k, v in side.items() if k != NVIDIA_GPU} for side in (workload.pod.requests, limits))
    wanted = DeviceChoice("gpus", GPU_DRIVER, workload.pod.requests[NVIDIA_GPU])
    template = DeviceClaim(name="(the plan's)", requests=((wanted,),))
    pod = replace(workload.pod, requests=requests, claims=(ClaimUse(template=template.name),))
    policies = Policies(claim_templates=(template,)).applied_over(snapshot.policies)
    claiming = replace(workload, pod=pod, resources=PodResources.of(requests, most), claims_devices=True)
    return claiming, replace(snapshot, policies=policies)
