"""The kinds of node that a pod may land on, and so the gates of the programs that it starts."""

from planner.sizing.gates import NO_MODEL, Gate, GateName
from planner.sizing.hardware import Hardware, ec2_name
from planner.sizing.kubernetes.cluster.doubts import TIME_SLICING
from planner.sizing.kubernetes.cluster.model import Node
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.filters.by_node import PodNodeFilter
from planner.sizing.kubernetes.karpenter.capacity import PoolNodes
from planner.sizing.kubernetes.supply import type_labels
from planner.sizing.kubernetes.supply.type_choice import names_type
from planner.sizing.kubernetes.verdict.model import Judged
from planner.sizing.llm.processes import Elsewhere, Gpus
from planner.sizing.llm.program_gate import program_gates
from planner.sizing.llm.room import NodeRoom
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.resources import CPU, MEMORY, NVIDIA_GPU, STORAGE

Landing = tuple[Hardware | None, NodeRoom]  # no hardware where its GPUs are not known, or are shared out


def gates_of_programs(judged: Judged, site: Site) -> dict[GateName, Gate]:
    workload, requests = judged.workload, judged.workload.pod.requests
    if not (workload.programs and workload.complete):
        return {"gpu_memory": NO_MODEL}
    each, has_model = requests.get(NVIDIA_GPU, 0), any(one.loads_model for one in workload.programs)
    landings = _landings(judged, site) if has_model else []
    types = [hardware for hardware, _ in landings if hardware]
    is_sliced = any(doubt.what == TIME_SLICING[0] for doubt in workload.doubts)
    own = (0, 0) if workload.is_planned else (requests.get(CPU, 0), requests.get(MEMORY, 0))
    elsewhere = Elsewhere(site.catalogue, lambda: _own_types(site), *own)
    gpus = Gpus(each, each * workload.peers, () if is_sliced or len(types) < len(landings) else types, "pod", elsewhere)
    return program_gates(workload.programs, gpus, workload.host, [room for _, room in landings], site.find_model)


def _own_types(site: Site) -> list[str] | None:
    nodes = () if site.snapshot.policies.pools else site.snapshot.nodes
    return list(dict.fromkeys(each.instance_type for each in nodes)) or None


def _landings(judged: Judged, site: Site) -> list[Landing]:
    found = [_of_node(each, site) for each in _current(judged, site)]
    if judged.launch and judged.launch.pool:
        pool = next(each for each in site.snapshot.policies.pools if each.name == judged.launch.pool)
        nodes = PoolNodes(pool, site)
        disk = nodes.disk if nodes.has_class else None
        found += [_of_type(site.catalogue.types[ec2_name(name)], disk) for name in judged.launch.types]
    elif not site.snapshot.nodes and len(selected := _selected(judged, site)) > (judged.shown is not None):
        found += map(_of_type, selected)
    if not found and judged.shown:
        found = [_of_node(judged.shown.target.node, site)]
    return list(dict.fromkeys(found))


def _current(judged: Judged, site: Site) -> list[Node]:
    """Those that take it once their jobs have ended."""
    pod, nodes = judged.workload.pod, site.snapshot.nodes
    given = None if names_type(judged.workload) else site.instance_type
    asked = [(name, pod.requests.get(name, 0)) for name in (NVIDIA_GPU, CPU, MEMORY, STORAGE)]
    return [
        node
        for node in map(nodes.__getitem__, PodNodeFilter(nodes).allowed(pod).nodes)
        if all(node.allocatable.get(name, 0) >= value for name, value in asked)
        and (not given or ec2_name(given) == ec2_name(node.instance_type))
    ]


def _selected(judged: Judged, site: Site) -> list[Hardware]:
    """The types that its selectors allow and that could hold it. Parts of a GPU count only where they are named."""
    pod, catalogue = judged.workload.pod, site.catalogue
    has_labels = any(each.key in type_labels.TYPE_KEYS for each in type_labels.requirements(pod))
    if not names_type(judged.workload) and (site.instance_type or not has_labels):
        return []
    whole = (each.name for each in catalogue.accelerator_types if each.accelerator and not each.accelerator.fraction)
    named = ((name, catalogue.types.get(ec2_name(name))) for name in type_labels.named_types(pod) or whole)
    return [
        each
        for name, each in named
        if each
        and each.accelerator
        and each.accelerator.resource == NVIDIA_GPU
        and each.accelerator.count >= pod.requests.get(NVIDIA_GPU, 0)
        and each.vcpus * MILLI > pod.requests.get(CPU, 0)
        and each.memory_mib * MIB > pod.requests.get(MEMORY, 0)
        and not type_labels.mismatch(pod, each, name)
    ]


def _of_node(node: Node, site: Site) -> Landing:
    hardware = site.catalogue.types.get(ec2_name(node.instance_type))
    is_whole = hardware is not None and node.allocatable.get(NVIDIA_GPU, 0) <= hardware.accelerator_count
    disk = node.allocatable.get(STORAGE) if node.source == "observed" else None
    return hardware if is_whole else None, NodeRoom(node.allocatable.get(MEMORY), disk)


def _of_type(hardware: Hardware, disk: int | None = None) -> Landing:
    return hardware, NodeRoom(hardware.memory_mib * MIB, disk)
