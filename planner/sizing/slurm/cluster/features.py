"""--constraint: which nodes have the features that a job asks for."""

import re
from dataclasses import replace

from planner.sizing.findings import error, warning
from planner.sizing.slurm.cluster.model import NodeGroup, Partition, SlurmCluster
from planner.sizing.slurm.request.job import Job, Stop
from planner.sizing.wording import listed, quoted

_NAME = r"[\w.+=:/-]+"
_PLAIN = re.compile(rf"{_NAME}(?:(?:[&,]{_NAME})*|(?:\|{_NAME})*)")
_SLIGHT_PERCENT = 1
_MOST_KINDS = 200  # that a node is compared with
_LISTED = 12  # features that a message names


def feature_names(constraint: str) -> list[str]:
    return re.findall(_NAME, re.sub(r"\*\d+", "", constraint))


def meets_constraint(node: NodeGroup, job: Job) -> bool:
    meets = any if "|" in job.constraint else all
    return meets(name in node.features for name in feature_names(job.constraint))


def offered_features(partition: Partition) -> str:
    """A sentence for a job whose constraint cannot be met."""
    here = sorted({name for node in partition.groups for name in node.features})
    text = f"The nodes of {partition.name} have {listed(here[:_LISTED]) or 'no features'}."
    if any(len(node.instance_types) > 1 for node in partition.groups):
        text += " A compute resource of several instance types has none of them as a feature."
    return text


def require_features(cluster: SlurmCluster, partition: Partition, job: Job) -> None:
    if not job.constraint:
        return
    line = job.line("constraint")
    if not _PLAIN.fullmatch(job.constraint):
        message = f"Nodefit does not follow counts, brackets or a mix of & and | in {quoted(job.constraint)}."
        raise Stop(warning("sbatch_option_unmodelled", message, "Check it with one feature, a&b or a|b.", line=line))
    known = {name for other in cluster.partitions for node in other.groups for name in node.features}
    if unknown := [name for name in feature_names(job.constraint) if name not in known]:
        message = f"sbatch refuses this: no node has the feature {quoted(unknown[0])}."
        raise Stop(error("slurm_feature_unknown", message, offered_features(partition), line=line))


def _are_alike(node: NodeGroup, other: NodeGroup) -> bool:
    """Nodes of one type report a RealMemory that differs by a few MiB, as their kernels and firmware do."""
    is_same = (node.instance_types, node.cpus, node.gpu_count) == (other.instance_types, other.cpus, other.gpu_count)
    return is_same and abs(node.real_memory - other.real_memory) * 100 <= node.real_memory * _SLIGHT_PERCENT


def least_of_alike(partition: Partition) -> list[NodeGroup]:
    """Its groups, each with the least memory of those like it, so that a share of one is a share of any."""
    kinds: list[list[NodeGroup]] = []
    for node in partition.groups:
        kind = next((kind for kind in kinds[:_MOST_KINDS] if _are_alike(kind[0], node)), None)
        kinds.append([node]) if kind is None else kind.append(node)
    least = {id(node): min(one.real_memory for one in kind) for kind in kinds for node in kind}
    groups = (replace(node, real_memory=least[id(node)]) for node in partition.groups)
    kept = {(node.features, node.weight, node.real_memory, node.cpus, node.gpu_count): node for node in groups}
    return list(kept.values())


def own_feature(partition: Partition, node: NodeGroup) -> str:
    """A feature that keeps a job on nodes like this one. Empty if all are alike, or if there is none."""
    others = [other for other in partition.groups if not _are_alike(node, other)]
    taken = {name for other in others for name in other.features} | {"static", "dynamic"}
    own = [name for name in node.features if others and name not in taken and re.fullmatch(_NAME, name)]
    return min(own, key=lambda name: (name not in node.instance_types, name in ("gpu", "efa")), default="")
