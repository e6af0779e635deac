"""A ParallelCluster config as the Slurm cluster that jobs are submitted to."""

from collections.abc import Sequence

from planner.sizing.findings import Finding, warning
from planner.sizing.slurm.cluster.model import NodeGroup, Partition, SlurmCluster
from planner.sizing.slurm.parallelcluster.config import ClusterConfig, CustomSetting, Queue, last_value
from planner.sizing.slurm.parallelcluster.nodes import DeclaredNode, conf_word, node_groups
from planner.sizing.wording import quoted

# Keys that open a line of their own kind, which must start with them. The others are cluster-wide settings.
LINE_KEYS = ("nodename", "partitionname", "nodeset", "downnodes")
_OWN_FIELDS = ("partitionname", "nodes", "default")

QueueNodes = Sequence[tuple[Queue, Sequence[DeclaredNode]]]


def node_set_name(queue: Queue) -> str:
    return f"{conf_word(queue.name)}_nodes"


def line_kind(line: tuple[CustomSetting, ...]) -> str:
    return next((setting.key.lower() for setting in line if setting.key.lower() in LINE_KEYS), "")


def cluster_wide(config: ClusterConfig) -> tuple[CustomSetting, ...]:
    return tuple(setting for line in config.settings if not line_kind(line) for setting in line)


def schedules_memory(config: ClusterConfig) -> bool:
    """Custom settings are read last, so their SelectTypeParameters wins."""
    custom = last_value(cluster_wide(config), "SelectTypeParameters")
    return config.memory_scheduling if custom is None else "memory" in custom.lower()


def slurm_cluster(config: ClusterConfig, queues: QueueNodes) -> tuple[SlurmCluster, list[Finding]]:
    sets = {node_set_name(queue): [g for node in nodes for g in node_groups(node)] for queue, nodes in queues}
    defined = [
        (conf_word(queue.name), sets[node_set_name(queue)], queue.settings, queue.exclusive) for queue, _ in queues
    ]
    findings = []
    for line in config.settings:
        if line_kind(line) != "partitionname":
            continue
        name = (last_value(line, "PartitionName") or "").strip('"')
        groups = _groups_named(last_value(line, "Nodes") or "", sets)
        if groups is None:
            message = (
                f"The custom partition {quoted(name)} is not made of whole queues, so jobs for it are not checked."
            )
            fix = "To check them, list node sets in its Nodes, such as gpu_nodes, or ALL."
            findings.append(warning("custom_partition_unmodelled", message, fix, line=line[0].line))
        else:
            exclusive = (last_value(line, "OverSubscribe") or "").upper() == "EXCLUSIVE"
            defined.append((name, groups, line, exclusive))
    default = _default_index([settings for _, _, settings, _ in defined])
    partitions = tuple(
        Partition(name, tuple(groups), index == default, exclusive, _pairs(settings, _OWN_FIELDS))
        for index, (name, groups, settings, exclusive) in enumerate(defined)
        if groups
    )
    return SlurmCluster(partitions, schedules_memory(config), _pairs(cluster_wide(config))), findings


def _groups_named(nodes: str, sets: dict[str, list[NodeGroup]]) -> list[NodeGroup] | None:
    every = [group for groups in sets.values() for group in groups]
    known = {**sets, **{group.hostlist: [group] for group in every}, "ALL": every}
    names = nodes.strip('"').split(",")
    if not all(name in known for name in names):
        return None
    return list(dict.fromkeys(group for name in names for group in known[name]))


def _default_index(settings: list[tuple[CustomSetting, ...]]) -> int | None:
    """The first queue is the default unless it opts out; the last partition that claims to be, is."""
    claims = [last_value(own, "Default") or ("yes" if index == 0 else "no") for index, own in enumerate(settings)]
    return max((index for index, claim in enumerate(claims) if claim.lower() in ("yes", "true", "1")), default=None)


def _pairs(settings: tuple[CustomSetting, ...], without: tuple[str, ...] = ()) -> tuple[tuple[str, str], ...]:
    """Each key once, with its last value. OverSubscribe=EXCLUSIVE has a field of its own."""
    last = {setting.key.lower(): (setting.key, setting.value.strip('"')) for setting in settings}
    return tuple(
        pair
        for key, pair in last.items()
        if key not in without and (key, pair[1].upper()) != ("oversubscribe", "EXCLUSIVE")
    )
