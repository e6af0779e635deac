"""The GPUs that a workload's programs find."""

from planner.sizing.hardware import Hardware, ec2_name
from planner.sizing.kubernetes.cluster.doubts import TIME_SLICING
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.supply import type_labels
from planner.sizing.kubernetes.supply.type_choice import names_type
from planner.sizing.kubernetes.verdict.model import Judged
from planner.sizing.llm.program_gate import Gpus
from planner.sizing.resources import NVIDIA_GPU


def gpus_of(judged: Judged, site: Site) -> Gpus:
    each = judged.workload.pod.requests.get(NVIDIA_GPU, 0)
    return Gpus(each, each * judged.workload.peers, _sole_hardware(judged, site))


def _sole_hardware(judged: Judged, site: Site) -> Hardware | None:
    """None where the pod may land on GPUs of another size, or on a part of one."""
    if judged.shown is None or any(doubt.what == TIME_SLICING[0] for doubt in judged.workload.doubts):
        return None
    node, pod, types = judged.shown.target.node, judged.workload.pod, site.catalogue.types
    hardware = types.get(ec2_name(node.instance_type))
    if hardware is None or node.allocatable.get(NVIDIA_GPU, 0) > hardware.accelerator_count:
        return None
    names = {each.instance_type for each in site.snapshot.nodes} | set(judged.launch.types if judged.launch else ())
    if not names and names_type(judged.workload):
        names = set(type_labels.named_types(pod) or (each.name for each in site.catalogue.accelerator_types))
    if site.instance_type and not names_type(judged.workload):
        names = set()
    others = ((name, types.get(ec2_name(name))) for name in names)
    devices = (each.accelerator for name, each in others if each and not type_labels.mismatch(pod, each, name))
    sizes = {each.memory_mib for each in (hardware.accelerator, *devices) if each and each.resource == NVIDIA_GPU}
    return hardware if len(sizes) == 1 else None
