"""Settings that the rules do not follow. Each costs a job its verdict only if it can change that job's answer."""

from collections.abc import Callable
from dataclasses import dataclass

from planner.sizing.findings import Finding, warning
from planner.sizing.slurm.cluster.model import NodeGroup, Partition
from planner.sizing.slurm.cluster.snapshot import NO_LIMIT, SlurmSnapshot
from planner.sizing.slurm.partition.memory_caps import (
    lacks_only_unasked_memory,
    meets_cpu_cap,
    memory_counted,
    settings_in_force,
)
from planner.sizing.slurm.placing.capacity import layout, threads, usable_memory
from planner.sizing.slurm.placing.shares import takes_all_memory
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.job import Held, Outcome
from planner.sizing.wording import listed, quoted

_FLAT = ("topology/none", "topology/default", "topology/flat")
_FOLLOWED_TOPOLOGIES = ("topology/tree", "topology/block")
_FOLLOWED_PARAMETERS = (
    *("none", "cr_cpu", "cr_cpu_memory", "cr_core", "cr_core_memory", "cr_core_default_dist_block"),
    *("multiple_sharing_gres_pj", "one_task_per_sharing_gres", "ll_shared_gres"),  # for shards and MPS only
)


@dataclass(frozen=True)
class Case:
    """A job as it would be placed without the setting. `outcome` holds nothing if it would not be."""

    snapshot: SlurmSnapshot
    demand: Demand
    partition: Partition
    groups: tuple[NodeGroup, ...]  # that it could be given
    outcome: Outcome

    @property
    def is_spread(self) -> bool:
        return len(self.outcome.held) > 1

    @property
    def is_fixed_per_node(self) -> bool:
        job, demand = self.demand.job, self.demand
        in_all = job.gpus or (job.tasks and job.tasks != demand.tasks_per_node * demand.min_nodes)
        return demand.max_nodes == 1 or (demand.min_nodes >= demand.max_nodes and (not in_all or demand.tasks == 1))

    @property
    def kinds_differ(self) -> bool:
        """Whether the nodes that it could be given differ in something that it would get."""
        by_memory, is_whole = takes_all_memory(self.demand), self.demand.whole_node
        kinds = {
            (threads(one), by_memory and usable_memory(one), is_whole and (one.cpus, one.gpu_count))
            for one in self.groups
        }
        return len(kinds) > 1

    @property
    def choice_matters(self) -> bool:
        """Whether other nodes would give it other amounts."""
        is_one_part = self.demand.gpus <= 1 and self.demand.tasks <= 1 and self.demand.max_nodes <= 1
        return bool(self.outcome.held) and (self.kinds_differ or not (self.is_fixed_per_node or is_one_part))


def _is_over(value: str, amount: int) -> bool:
    return value not in NO_LIMIT and (not value.isdecimal() or amount > int(value[:18]))


def _memory_per_cpu(case: Case, value: str) -> bool:
    if value in NO_LIMIT or not value.isdecimal():
        return value not in NO_LIMIT
    return meets_cpu_cap(case.demand, case.partition, case.outcome, max(int(value[:18]), 1))


def _memory_per_node(case: Case, value: str) -> bool:
    shares = [held for held, _ in case.outcome.shares] or [
        case.outcome.wanted or Held(one, case.demand.node_cpus, 0, 0) for one in case.partition.groups
    ]
    return any(_is_over(value, memory_counted(case.demand, case.partition, held)) for held in shares)


def _cpus_per_node(case: Case, value: str) -> bool:
    """The limit is on all the partition's jobs on a node, so it can bear on any job that joins others."""
    is_shared = case.outcome.shared_nodes > 0
    return any(_is_over(value, held.node.cpus if is_shared else held.cpus) for held, _ in case.outcome.shares)


def _cpus_per_socket(case: Case, value: str) -> bool:
    sizes = (held.node.cpus // layout(held.node)[0] for held, _ in case.outcome.shares)
    return _cpus_per_node(case, value) and any(_is_over(value, size) for size in sizes)


def _oversubscribe(case: Case, value: str) -> bool:
    """FORCE takes --exclusive away. That it may spare a job its wait is told where the job would wait."""
    return value.startswith("force") and case.demand.job.exclusive


def _least_loaded(case: Case) -> bool:
    """It sets a tree of switches aside."""
    topology = case.snapshot.topology_of(case.partition)
    return case.choice_matters or bool(topology and topology.switches and len(case.outcome.held) != 1)


def _parameters(case: Case, value: str) -> bool:
    bearing = {
        "cr_lln": _least_loaded(case),
        "cr_pack_nodes": case.is_spread and not case.is_fixed_per_node,
        "cr_one_task_per_core": any(threads(group) > 1 for group in case.groups),
        "enforce_binding_gres": case.demand.job.wants_gpus and not case.demand.whole_node,
        **dict.fromkeys(("cr_socket", "cr_socket_memory"), not case.demand.whole_node),
    }
    return any(bearing.get(word, word not in _FOLLOWED_PARAMETERS) for word in value.split(","))


def _is_unread(snapshot: SlurmSnapshot, name: str) -> bool:
    """Of the topology that a partition names."""
    return name != "default" and name not in map(str.lower, snapshot.state.topologies)


def _topology(case: Case, value: str) -> bool:
    is_followed = value in _FOLLOWED_TOPOLOGIES and case.snapshot.state.topology
    return value not in _FLAT and not is_followed and (case.is_spread or case.choice_matters)


# Each key of slurm.conf, and whether a value of it can change the answer.
BEARS: dict[str, Callable[[Case, str], bool]] = {
    "exclusivetopo": lambda case, value: value != "no" and bool(case.snapshot.busy_nodes),
    "exclusive": lambda case, value: value == "topo" and bool(case.snapshot.busy_nodes),
    "lln": lambda case, value: value != "no" and _least_loaded(case),
    "maxcpuspernode": _cpus_per_node,
    "maxcpuspersocket": _cpus_per_socket,
    "maxmempercpu": _memory_per_cpu,
    "maxmempernode": _memory_per_node,
    "oversubscribe": _oversubscribe,
    "selecttype": lambda _, value: value != "select/cons_tres",
    "selecttypeparameters": _parameters,
    "topology": lambda case, value: _is_unread(case.snapshot, value) and (case.is_spread or case.choice_matters),
    "topologyplugin": _topology,
}
PLUGIN_KEYS = ("jobsubmitplugins", "clifilterplugins")  # these may rewrite or refuse any job


def unmodelled_finding(settings: list[str]) -> Finding:
    message = (
        f"The cluster sets {listed(settings)}, which can change what this job gets and which Nodefit does not follow."
    )
    fix = "Try the job there with sbatch --test-only."
    plugins = tuple(f"topologyplugin={name}" for name in _FOLLOWED_TOPOLOGIES)
    if any(each.lower().startswith(plugins) for each in settings):
        fix = "Add the output of `scontrol show topology`."
    elif any(each.startswith("Topology=") for each in settings):
        fix = "Add the line `scontrol show topology NAME` and that command's output below it, or use --live."
    return warning("slurm_setting_unmodelled", message, fix)


def setting_text(key: str, value: str) -> str:
    return f"{key}={quoted(value)[1:-1]}"


def plugins_of(snapshot: SlurmSnapshot, has_time_limit: bool) -> list[str]:
    harmless = {"", "logging", "syslog", "throttle", *["require_timelimit"] * has_time_limit}
    return [
        setting_text(key, value)
        for key, value in snapshot.cluster.settings
        if key.lower() in PLUGIN_KEYS and {word.rpartition("/")[2] for word in value.lower().split(",")} - harmless
    ]


def bearing_settings(case: Case) -> list[str]:
    """With their values."""
    names = [
        setting_text(key, value)
        for key, value in settings_in_force(case.snapshot.cluster, case.partition)
        if key.lower() in BEARS and BEARS[key.lower()](case, value.strip().lower())
    ]
    names += [name for group in case.groups for name in group.unmodelled if _node_setting_bears(case, group, name)]
    return list(dict.fromkeys(names))


def may_shrink(case: Case, setting: str) -> bool:
    """Whether a setting that bears on a job that no node holds can make it ask less of a node."""
    recounts_cpus = any(word in setting.lower() for word in ("cr_one_task_per_core", "corespeccount", "cpuspeclist"))
    is_cap = setting.lower().startswith("maxmempercpu")
    return is_cap or (recounts_cpus and lacks_only_unasked_memory(case.demand, case.outcome))


def _node_setting_bears(case: Case, group: NodeGroup, setting: str) -> bool:
    key, _, value = setting.lower().partition("=")
    own = [held for held, _ in case.outcome.shares if held.node == group]
    if key.startswith("gres"):  # of several GPU types
        return bool(case.demand.job.gpu_type) or (bool(own) and case.demand.whole_node and case.demand.job.wants_gpus)
    if key in ("corespeccount", "cpuspeclist") and lacks_only_unasked_memory(case.demand, case.outcome):
        return True
    if key == "corespeccount" and value.isdecimal() and not case.outcome.shared_nodes:
        return any(held.cpus > group.cpus - int(value[:9]) * threads(group) for held in own)
    return bool(own)


def limiting_settings(snapshot: SlurmSnapshot) -> dict[str, str]:
    """For the owner of a cluster: each setting that costs some jobs their verdict, and which jobs."""
    everywhere = (snapshot.cluster.settings, *(partition.settings for partition in snapshot.cluster.partitions))
    found = dict.fromkeys(plugins_of(snapshot, True), "every job")
    for key, value in (pair for settings in everywhere for pair in settings):
        if whom := _whom(snapshot, key.lower(), value.strip().lower()):
            found[setting_text(key, value)] = whom
    groups = (group for partition in snapshot.cluster.partitions for group in partition.groups)
    return found | {name: "some jobs on those nodes" for group in groups for name in group.unmodelled}


def _whom(snapshot: SlurmSnapshot, key: str, value: str) -> str:
    if key.startswith(("maxmem", "maxcpus")):
        jobs = "some jobs" if key == "maxmempernode" else "jobs"
        return "" if value in NO_LIMIT else f"{jobs} that may go over it"
    spread, is_on = "jobs of several nodes", value not in ("no", "default", "user", "node")
    return {
        "exclusivetopo": "every job while others run" * is_on,
        "exclusive": "every job while others run" * is_on,
        "lln": "jobs that get other amounts on other nodes" * is_on,
        "oversubscribe": "jobs with --exclusive" * value.startswith("force"),
        "selecttype": "every job" * (value != "select/cons_tres"),
        "selecttypeparameters": "the jobs that it bears on" * bool(set(value.split(",")) - set(_FOLLOWED_PARAMETERS)),
        "topology": spread * _is_unread(snapshot, value),
        "topologyplugin": spread * (value not in _FLAT and not snapshot.state.topology),
    }.get(key, "")
