"""The Slurm settings that bear on what a job gets. A saved cluster keeps no others: they may hold passwords."""

from collections.abc import Iterable

from planner.formats.scontrol.records import Record

Settings = tuple[tuple[str, str], ...]

# Each key, and the values at which it is the same as absent, which is how ParallelCluster sets Slurm up.
_MEMORY = dict.fromkeys(("DefMemPerCPU", "DefMemPerNode", "MaxMemPerCPU", "MaxMemPerNode"), ("UNLIMITED", "0"))
PARTITION_KEYS: dict[str, tuple[str, ...]] = {
    **_MEMORY,
    **dict.fromkeys(("MaxNodes", "MaxTime", "MaxCPUsPerNode", "MaxCPUsPerSocket"), ("UNLIMITED",)),
    **dict.fromkeys(("LLN", "ReqResv", "ExclusiveTopo", "ExclusiveUser", "RootOnly"), ("NO",)),
    **dict.fromkeys(("AllocNodes", "AllowAccounts", "AllowGroups", "AllowQos"), ("ALL",)),
    **dict.fromkeys(("Alternate", "DenyAccounts", "DenyQos", "TRESBillingWeights"), ()),
    "DefaultTime": ("NONE",),
    "Exclusive": ("NO", "NODE"),
    "PriorityTier": ("1",),
    "Topology": ("default",),
    "MinNodes": ("0", "1"),
    "OverSubscribe": ("NO", "EXCLUSIVE"),  # the partition has a field of its own for the latter
    "QoS": (),
    "SelectTypeParameters": ("NONE",),
    "State": ("UP",),
}
CLUSTER_KEYS: dict[str, tuple[str, ...]] = {
    **_MEMORY,
    "AccountingStorageEnforce": ("none",),
    "CliFilterPlugins": (),
    "EnforcePartLimits": ("ALL",),
    "GresTypes": ("gpu",),
    "JobSubmitPlugins": (),
    "MaxArraySize": ("1001",),
    "PreemptMode": ("OFF",),
    "PreemptType": ("preempt/none",),
    "PriorityFlags": (),
    "PrivateData": ("none", "cloud"),
    "SchedulerType": ("sched/backfill",),
    "SelectType": ("select/cons_tres",),
    "SelectTypeParameters": ("CR_CPU", "CR_CPU_MEMORY"),
    "TopologyPlugin": ("topology/none", "topology/default", "topology/flat"),
}
SIZING_KEYS = frozenset(key.lower() for key in (*PARTITION_KEYS, *CLUSTER_KEYS, "DefCpuPerGPU", "DefMemPerGPU"))


def settings_of(record: Record, keys: dict[str, tuple[str, ...]]) -> Settings:
    pairs = [(key, record.text(key)) for key, unset in keys.items() if record.text(key) not in ("", *unset)]
    return for_sizing([*pairs, *(item.partition("=")[::2] for item in record.items("JobDefaults"))])


def for_sizing(settings: Iterable[tuple[str, str]]) -> Settings:
    return tuple(setting for setting in settings if setting[0].lower() in SIZING_KEYS)
