"""Names, counts, priorities and custom settings. The errors are those of ParallelCluster 3.16.1's validators."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.hardware import Hardware
from planner.sizing.slurm.parallelcluster.config import ClusterConfig, ComputeResource, CustomSetting, Queue, last_value
from planner.sizing.slurm.parallelcluster.nodes import replacing_features
from planner.sizing.slurm.parallelcluster.partitions import cluster_wide, line_kind
from planner.sizing.wording import counted, listed, quoted

MAX_NAME_LENGTH = 25
MAX_QUEUES = 50
MAX_COMPUTE_RESOURCES = 50  # in the whole cluster
MAX_PRIORITY = 2**32 - 1
# ParallelCluster wants this much memory on the head node: a base, plus 1 GiB per so many nodes, up to a cap.
HEAD_BASE_MIB, HEAD_NODES_PER_GIB, HEAD_CAP_MIB = 614, 25, 16 * 1024
_NAME = re.compile(r"[a-z][a-z0-9-]*")

_DENIED_ON_NODES = frozenset(("cpus", "gres", "nodeaddr", "nodehostname", "nodename", "state", "weight"))
_DENIED_ON_QUEUES = frozenset(("nodes", "partitionname", "resumetimeout", "state", "suspendtime", "oversubscribe"))
_DENIED_CLUSTER_WIDE = frozenset(
    (
        *("epilog", "grestypes", "launchparameters", "prolog", "reconfigflags", "resumefailprogram", "resumeprogram"),
        *("resumetimeout", "slurmctldhost", "slurmctldlogfile", "slurmctldparameters", "slurmdlogfile", "slurmuser"),
        *("suspendexcnodes", "suspendprogram", "suspendtime", "taskplugin", "treewidth"),
    )
)
# The other keys of a NodeName line, from slurm.conf(5).
_NUMERIC_NODE_KEYS = frozenset(
    (
        *("boards", "corespeccount", "corespersocket", "memspeclimit", "procs", "realmemory", "restrictedcorespergpu"),
        *("sockets", "socketsperboard", "threadspercore", "tmpdisk"),
    )
)
_NODE_KEYS = _NUMERIC_NODE_KEYS | {
    *("bcastaddr", "cpubind", "cpuspeclist", "feature", "features", "port", "reason", "topology", "tresweights"),
}


def resource_findings(queue: Queue, resource: ComputeResource) -> list[Finding]:
    """What can be said without knowing the hardware."""
    return [
        *_name("queue", queue.name, queue.line("Name")),
        *_name("compute resource", resource.name, resource.line("Name")),
        *_counts(resource),
        *_priorities(queue, resource),
        *_denied(queue.settings, _DENIED_ON_QUEUES, "on a queue"),
        *_denied(resource.settings, _DENIED_ON_NODES, "on a compute resource"),
        *_node_settings(resource),
    ]


def cluster_findings(config: ClusterConfig) -> list[Finding]:
    return [*_totals(config), *_duplicates(config), *_cluster_settings(config)]


def _name(kind: str, name: str, line: int | None) -> Iterator[Finding]:
    if not _NAME.fullmatch(name) or len(name) > MAX_NAME_LENGTH or name == "default":
        fix = (
            f"Use at most {MAX_NAME_LENGTH} lower-case letters, digits and hyphens, starting with a letter, "
            "and not 'default'."
        )
        yield error("name_invalid", f"ParallelCluster refuses the {kind} name {quoted(name)}.", fix, line=line)


def _counts(resource: ComputeResource) -> Iterator[Finding]:
    if resource.min_count < 0 or resource.max_count < max(1, resource.min_count):
        message = f"MinCount is {resource.min_count} and MaxCount is {resource.max_count}."
        fix = "MinCount must be at least 0, and MaxCount (10 by default) at least 1 and at least MinCount."
        yield error("node_counts_invalid", message, fix, line=resource.line("MaxCount", "MinCount"))


def _priorities(queue: Queue, resource: ComputeResource) -> Iterator[Finding]:
    given = {"StaticNodePriority": resource.static_priority, "DynamicNodePriority": resource.dynamic_priority}
    for key, priority in given.items():
        if not 1 <= priority <= MAX_PRIORITY:
            fix = f"Use 1 to {MAX_PRIORITY}."
            yield error("node_priority_invalid", f"{key} is {priority}.", fix, line=resource.line(key))
    rivals = [r.name for r in queue.resources if r.dynamic_count and r.dynamic_priority <= resource.static_priority]
    if resource.static_count and rivals:
        message = (
            f"Static nodes weigh {resource.static_priority}, no less than the dynamic nodes of "
            f"{listed(map(quoted, rivals))}. Slurm fills the lowest weight first, so static nodes may idle."
        )
        fix = "Keep StaticNodePriority below every DynamicNodePriority of the queue."
        yield warning("node_priority_inverted", message, fix, line=resource.line(*given))


def _denied(settings: Iterable[CustomSetting], denied: frozenset[str], place: str) -> Iterator[Finding]:
    if found := [setting for setting in settings if setting.key.lower() in denied]:
        message = f"ParallelCluster does not allow {listed(s.key for s in found)} in CustomSlurmSettings {place}."
        yield error("custom_setting_denied", message, "Remove what it names.", line=found[0].line)


def _node_settings(resource: ComputeResource) -> Iterator[Finding]:
    for setting in resource.settings:
        key, value, line = setting.key.lower(), setting.value.strip('"'), setting.line
        if key not in _NODE_KEYS | _DENIED_ON_NODES:
            message = (
                f"{setting.key} is not a setting of Slurm nodes. slurmctld will not start with a key it does not know."
            )
            fix = "Check the spelling. Partition settings, such as DefCpuPerGPU, go on the queue."
            yield warning("custom_setting_unknown", message, fix, line=line)
        elif key in _NUMERIC_NODE_KEYS and not re.fullmatch(r"\d{1,18}", value, re.ASCII):
            message = f"{setting.key} must be a whole number, not {quoted(value)}."
            yield error("custom_setting_invalid", message, "Write it without a unit.", line=line)
        elif key == "realmemory":
            message = (
                f"The custom RealMemory of {value} MiB is the second on its line. Slurm uses it, and logs an error."
            )
            yield info("real_memory_custom", message, "SchedulableMemory does the same cleanly.", line=line)
        elif key == "features":
            message = f"Slurm ignores {setting.key}, because ParallelCluster's own Feature is on the same line."
            yield warning("custom_feature_lost", message, "Spell the key Feature.", line=line)
    if replacing_features(resource):
        message = "A feature key in another case replaces ParallelCluster's features instead of adding to them."
        yield warning(
            "custom_feature_lost", message, "Spell the key Feature.", line=resource.line("CustomSlurmSettings")
        )


def _totals(config: ClusterConfig) -> Iterator[Finding]:
    totals = (
        ("queues", len(config.queues), MAX_QUEUES),
        ("compute resources", len(config.resources), MAX_COMPUTE_RESOURCES),
    )
    for noun, count, most in totals:
        if count > most:
            message = f"The cluster has {count} {noun}, and ParallelCluster allows {most}."
            yield error("too_many_resources", message, "Merge or remove some.", line=config.line("SlurmQueues"))


def _duplicates(config: ClusterConfig) -> Iterator[Finding]:
    scopes: list[tuple[str, Sequence[Queue | ComputeResource]]] = [("queue", config.queues)]
    scopes += [(f"compute resource of {quoted(queue.name)}", queue.resources) for queue in config.queues]
    for noun, items in scopes:
        lines = {item.name: item.line("Name") for item in items}
        for name, times in Counter(item.name for item in items).items():
            if times > 1:
                message = f"More than one {noun} is named {quoted(name)}."
                yield error("name_repeated", message, "Give each its own name.", line=lines[name])


def _cluster_settings(config: ClusterConfig) -> Iterator[Finding]:
    yield from _denied(cluster_wide(config), _DENIED_CLUSTER_WIDE, "for the whole cluster")
    for line in config.settings:
        if line_kind(line) != "nodename":
            continue
        names = last_value(line, "NodeName") or ""
        if "-st-" in names or "-dy-" in names:
            message = (
                f"The custom nodes {quoted(names)} have -st- or -dy- in their names, which ParallelCluster reserves."
            )
            yield error("custom_setting_denied", message, "Rename them.", line=line[0].line)
        else:
            yield info("custom_nodes_unmodelled", f"The custom nodes {quoted(names)} are not sized.", line=line[0].line)
    place = config.line("CustomSlurmSettingsIncludeFile")
    if config.include_file and config.settings:
        message = "CustomSlurmSettings and CustomSlurmSettingsIncludeFile cannot both be set."
        yield error("custom_setting_denied", message, "Keep one.", line=place)
    elif config.include_file:
        message = "The settings in CustomSlurmSettingsIncludeFile are not read, and may change what jobs get."
        yield warning(
            "custom_file_unread", message, "To have them checked, write them as CustomSlurmSettings.", line=place
        )


def head_node_findings(config: ClusterConfig, head: Hardware, compute: Iterable[Hardware]) -> Iterator[Finding]:
    line = config.line("HeadNode")
    others = sorted({one.name for one in compute if one.architecture and one.architecture != head.architecture})
    if head.architecture and others:
        message = f"The head node, {head.name}, is {head.architecture}, unlike {listed(others)}."
        yield error("architecture_mismatch", message, "Use one architecture for the whole cluster.", line=line)
    nodes = sum(max(0, resource.max_count) for _, resource in config.resources)
    needed = min(HEAD_BASE_MIB + nodes * 1024 // HEAD_NODES_PER_GIB, HEAD_CAP_MIB)
    if 0 < head.memory_mib < needed:
        message = (
            f"ParallelCluster wants {needed} MiB on a head node that manages {counted(nodes, 'node')}, "
            f"and {head.name} has {head.memory_mib}."
        )
        yield error("head_node_too_small", message, "Choose a larger head node.", line=line)
