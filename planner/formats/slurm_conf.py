"""The lines of slurm.conf, gres.conf and topology.conf, as ParallelCluster writes them."""

from collections.abc import Iterable, Sequence

from planner.sizing.slurm.parallelcluster.config import ClusterConfig, CustomSetting, Queue
from planner.sizing.slurm.parallelcluster.nodes import MERGED_FEATURE_KEY, DeclaredNode, conf_word, node_ranges
from planner.sizing.slurm.parallelcluster.partitions import LINE_KEYS, QueueNodes, node_set_name


def conf_text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _words(settings: Iterable[CustomSetting]) -> list[str]:
    return [f"{setting.key}={setting.value}" for setting in settings]


def node_lines(node: DeclaredNode) -> list[str]:
    gpus = node.least_gpus
    gres = [f"Gres=gpu:{gpus.gpu_type}:{gpus.gpu_count}"] if gpus.gpu_count else []
    custom = _words(setting for setting in node.resource.settings if setting.key != MERGED_FEATURE_KEY)
    size = f"CPUs={node.declared_cpus} RealMemory={node.declared_memory} State=CLOUD"
    rest = "".join(f" {word}" for word in (*gres, *custom))
    return [
        f"NodeName={nodes.hostlist} {size} Feature={','.join(nodes.features)} Weight={nodes.weight}{rest}"
        for nodes in node_ranges(node)
    ]


def queue_lines(queue: Queue, nodes: Sequence[DeclaredNode], default: bool) -> list[str]:
    hostlists = [one.hostlist for node in nodes for one in node_ranges(node)]
    if not hostlists:
        return []
    partition = [f"PartitionName={conf_word(queue.name)} Nodes={node_set_name(queue)} MaxTime=INFINITE State=UP"]
    if default:
        partition.append("Default=YES")
    if queue.exclusive:
        partition.append("OverSubscribe=EXCLUSIVE")
    return [
        *(line for node in nodes for line in node_lines(node)),
        f"NodeSet={node_set_name(queue)} Nodes={','.join(hostlists)}",
        " ".join(partition + _words(queue.settings)),
    ]


def cluster_lines(config: ClusterConfig, queues: QueueNodes, block_topology: bool = False) -> list[str]:
    """What the config adds to ParallelCluster's fixed slurm.conf."""
    lines = [f"SelectTypeParameters={'CR_CPU_Memory' if config.memory_scheduling else 'CR_CPU'}"]
    if block_topology:
        lines.append("TopologyPlugin=topology/block")
    for index, (queue, nodes) in enumerate(queues):
        if own := queue_lines(queue, nodes, default=index == 0):
            lines += ["", *own]
    custom = [" ".join(_words(sorted(line, key=lambda s: s.key.lower() not in LINE_KEYS))) for line in config.settings]
    return [*lines, "", *custom] if custom else lines


def gres_lines(node: DeclaredNode) -> list[str]:
    gpus = node.least_gpus
    return [
        f"NodeName={nodes.hostlist} Name=gpu Type={gpus.gpu_type} File=/dev/nvidia[0-{gpus.gpu_count - 1}]"
        for nodes in node_ranges(node)
        if gpus.gpu_count
    ]


def topology_lines(hostlists: Sequence[str], sizes: Sequence[int]) -> list[str]:
    """One block for each hostlist. Slurm refuses a space in BlockSizes."""
    if not hostlists:
        return []
    blocks = [f"BlockName=Block{number}  Nodes={nodes}" for number, nodes in enumerate(hostlists, 1)]
    return [*blocks, f"BlockSizes={','.join(map(str, sizes))}"]
