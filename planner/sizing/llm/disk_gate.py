"""Whether what a program downloads and saves finds room: on a volume, or on its node's disk."""

from collections.abc import Sequence

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.gates import Gate
from planner.sizing.llm import hosting
from planner.sizing.llm.gpus import gibibytes
from planner.sizing.llm.programs import Program
from planner.sizing.llm.room import HostRoom, Mount, NodeRoom
from planner.sizing.quantities import GIB
from planner.sizing.wording import quoted

_UNCHECKED = "Its room for the weights was not checked."


def download_mount(program: Program, room: HostRoom) -> Mount | None:
    """The image's user is not known, so a mount of any user's cache is taken for its cache."""
    folder = hosting.download_folder(program)
    if folder == "":
        cached = (each for each in room.mounts if each.path.endswith((".cache", "/huggingface", "/huggingface/hub")))
        if found := max(cached, key=lambda each: len(each.path), default=None):
            return found
        folder = f"{program.environment.get('HOME') or '/root'}/.cache/huggingface/hub"
    return mount_at(f"{folder}/hub", room)


def mount_at(folder: str, room: HostRoom) -> Mount | None:
    inside = (each for each in room.mounts if f"{folder}/".startswith(f"{each.path.rstrip('/')}/"))
    return max(inside, key=lambda each: len(each.path), default=None)


def downloaded_to_memory(program: Program, weights: int, mount: Mount | None) -> int:
    """The bytes that its download takes of the host's memory."""
    return weights if mount and mount.backing == "memory" and hosting.downloads(program) else 0


def download_verdict(
    program: Program, weights: int, room: HostRoom, mount: Mount | None, nodes: Sequence[NodeRoom]
) -> Gate | Finding:
    if program.text("model") and not hosting.downloads(program):
        return Gate("passes", "It downloads no weights.")
    if not weights or hosting.download_folder(program) is None:
        return Gate("unchecked", "How much it downloads, or where to, is not known.")
    takes = f"It downloads {gibibytes(weights)} GiB of weights"
    return disk_verdict(takes, weights, hosting.disk_bytes(weights), room, mount, nodes)


def disk_verdict(
    takes: str, size: int, wanted: int, room: HostRoom, mount: Mount | None, nodes: Sequence[NodeRoom]
) -> Gate | Finding:
    """`takes` opens a sentence about `size`, and `wanted` is what to ask for."""
    if room.has_home:
        return Gate("passes", f"{takes}. Assumed: a shared file system has room for them.")
    enough = f"{-(-wanted // GIB)}Gi"
    if mount and mount.size is not None and mount.size < size:
        ends = "writing fails" if mount.backing != "disk" else "the kubelet evicts the pod"
        message = f"{takes} to the volume {quoted(mount.name)}, which holds {gibibytes(mount.size)}, so {ends}."
        return error("weights_beyond_disk", message, f"Give the volume {enough}.", line=mount.line)
    if mount and mount.backing != "disk":
        if mount.size is not None or mount.backing == "memory":
            return Gate("passes", f"{takes} to the volume {quoted(mount.name)}.")
        message = f"{takes} to the volume {quoted(mount.name)}, whose size is not known."
        found = info("weights_volume_assumed", message, f"See that it has {enough} free.", line=mount.line)
        return Gate("unchecked", message, (found,), caveat=_UNCHECKED)
    return _on_the_node(takes, size, enough, room, nodes)


def _on_the_node(takes: str, size: int, enough: str, room: HostRoom, nodes: Sequence[NodeRoom]) -> Gate | Finding:
    if room.disk_limit is not None and room.disk_limit < size:
        message = (
            f"{takes}, and the kubelet evicts it at its limit of {gibibytes(room.disk_limit)} of ephemeral-storage."
        )
        return error("weights_beyond_disk", message, f"Raise the limit to {enough}, or put the weights on a claim.")
    disks = [each.disk for each in nodes]
    small = [each for each in disks if each is not None and each < size]
    if small and len(small) == len(disks):
        message = f"{takes}, and its nodes have {gibibytes(max(small))} GiB of disk for pods."
        return error(
            "weights_beyond_disk", message, f"Give the nodes {enough} more disk, or put the weights on a claim."
        )
    if room.disk_request >= size:
        return Gate("passes", f"{takes}, and asks for {gibibytes(room.disk_request)} of the node's disk.")
    fix = f"Request {enough} of ephemeral-storage, so that it starts only on a node with room."
    if small:
        return warning("weights_beyond_disk", f"{takes}, and some of its nodes have {gibibytes(min(small))}.", fix)
    if disks and None not in disks:
        return Gate("passes", f"{takes}, and its nodes have {gibibytes(min(filter(None, disks)))} of disk for pods.")
    message = f"{takes} to the node's disk, whose size is not known. EKS and Karpenter give a node 20 GiB by default."
    return Gate("unchecked", message, (info("node_disk_unknown", message, fix),), caveat=_UNCHECKED)
