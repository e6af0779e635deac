"""A saved cluster as the API and its page show it."""

import uuid
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import Field

from planner.catalogue.store import current
from planner.clusters.models import SavedCluster
from planner.clusters.stored import Stored, stored_findings
from planner.services.access import Caller
from planner.services.clusters.inventory import InventoryAnswer, LaunchChoices, Quantities, inventory_of
from planner.services.clusters.lookup import DECODED_CLUSTERS, Kind, decoded, may_change
from planner.services.questions import AnyCase, Bytes, Millicores, Name, Part, Question
from planner.sizing.findings import Finding, worst_first
from planner.sizing.hardware import ec2_name
from planner.sizing.kubernetes.inventory.economy import IdleCost, NamespaceUse, idle_cost, use_by_namespace
from planner.sizing.kubernetes.inventory.groups import UNLABELLED
from planner.sizing.kubernetes.inventory.policies import policy_findings
from planner.sizing.kubernetes.inventory.problems import NodeState
from planner.sizing.kubernetes.inventory.repacking import nodes_freed
from planner.sizing.kubernetes.inventory.use import AcceleratorUse, NodeUse, node_use, summed_use, unusable_findings
from planner.sizing.kubernetes.kueue.overview import QueueUse, queue_uses
from planner.sizing.kubernetes.model import KubernetesCluster, Taint
from planner.sizing.observation import POD_DETAILS_UNKNOWN, PODS_UNKNOWN
from planner.sizing.quantities import quantities
from planner.sizing.resources import CPU, MEMORY
from planner.sizing.slurm.model import SlurmCluster


class NodeFilter(Question):
    instance_type: Name | None = Field(None, description="Only nodes of this type.")
    search: Name | None = Field(None, description="Only nodes whose name holds this text.")
    show: Annotated[Literal["all", "free", "unusable", "offline"], AnyCase] = Field(
        "all", description="Only nodes with free accelerators, with unusable ones, or that take no jobs."
    )
    vcpu: Millicores | None = Field(None, description="vCPUs that an accelerator needs. Default: half its share.")
    memory: Bytes | None = Field(None, description="Memory that an accelerator needs. Default: half its share.")


class ClusterEntry(Part):
    id: uuid.UUID
    name: str
    kind: Kind
    owner: str = Field(description="A user name.")
    owned: bool = Field(description="Whether the caller is the owner.")
    may_change: bool
    shared: bool = Field(description="Whether every signed-in user may read it and plan against it.")
    node_count: int
    summary: str
    observed_at: datetime = Field(description="When its nodes or pods were last given.")
    created_at: datetime
    updated_at: datetime
    version: str = Field("", description="Send it with a change, to be sure of what you change.")


class ClusterDetail(ClusterEntry):
    use_known: bool = Field(description="Whether it is known what runs on the nodes.")
    accelerators: AcceleratorUse | None = Field(description="Null unless `use_known`.")
    inventory: InventoryAnswer | None = Field(description="For a Kubernetes cluster.")
    slurm: SlurmCluster | None = Field(description="For a Slurm cluster. Memory is in MiB.")
    findings: tuple[Finding, ...]
    idle_cost: IdleCost | None = Field(None, description="What its idle accelerators cost. Null unless `use_known`.")
    namespaces: tuple[NamespaceUse, ...] | None = Field(
        None, description="Null where its pods are not known, like the next."
    )
    queues: tuple[QueueUse, ...] = Field((), description="Kueue's ClusterQueues, of those that were saved.")
    repacking_frees: dict[str, int] | None = Field(
        None, description="By instance type, the whole nodes that packing the pods of partly used ones would free."
    )


class ClusterNode(Part):
    name: str
    instance_type: str
    states: tuple[NodeState, ...] = Field(description="Why it takes no jobs; empty when it does.")
    allocatable: Quantities
    daemons: Quantities = Field(description="Requests of DaemonSet and static pods.")
    running: Quantities = Field(description="Requests of other pods, or what Slurm has allocated.")
    accelerators: AcceleratorUse
    short_of: tuple[str, ...] = Field(description="The resources for want of which accelerators are unusable.")
    labels: dict[str, str]
    taints: tuple[Taint, ...]


def stored_of(cluster: SavedCluster) -> Stored:
    return decoded(cluster.id, cluster.updated_at)


def cluster_entry(cluster: SavedCluster, caller: Caller) -> ClusterEntry:
    return ClusterEntry(**_entry_fields(cluster, caller))


def cluster_detail(
    cluster: SavedCluster, caller: Caller, uses: Sequence[NodeUse], choices: LaunchChoices | None = None
) -> ClusterDetail:
    """`uses` are those of all its nodes."""
    stored, inventory = stored_of(cluster), None
    findings = list(stored_findings(cluster.findings))
    if stored.slurm is None:
        observed = KubernetesCluster(cluster.name, stored.nodes, stored.use_known)
        inventory = inventory_of(observed, choices or LaunchChoices(), current())
        findings += [
            *inventory.findings,
            *policy_findings(stored.policies),
            *([] if stored.running else [POD_DETAILS_UNKNOWN if stored.use_known else PODS_UNKNOWN]),
        ]
    if stored.use_known:
        findings += unusable_findings(uses)
    return ClusterDetail(
        **_entry_fields(cluster, caller),
        use_known=stored.use_known,
        accelerators=summed_use(uses) if stored.use_known else None,
        inventory=inventory,
        slurm=stored.slurm,
        idle_cost=idle_cost(uses, current()) if stored.use_known else None,
        **(_by_pods(cluster.id, cluster.updated_at) if stored.running else {}),
        queues=tuple(queue_uses(stored.policies)),
        findings=worst_first(findings),
    )


@lru_cache(maxsize=DECODED_CLUSTERS)
def _by_pods(key: uuid.UUID, updated_at: datetime) -> dict[str, Any]:
    snapshot = decoded(key, updated_at).snapshot
    freed = nodes_freed(snapshot, (node_use(node, {}) for node in snapshot.nodes))
    return {"namespaces": tuple(use_by_namespace(snapshot)), "repacking_frees": dict(freed)}


def node_uses(cluster: SavedCluster, wanted: NodeFilter | None = None) -> list[NodeUse]:
    """Every node, those that want attention first."""
    given = {CPU: wanted.vcpu, MEMORY: wanted.memory} if wanted else {}
    need = {name: value for name, value in given.items() if value is not None}
    uses = [node_use(node, need) for node in stored_of(cluster).nodes]
    return sorted(uses, key=lambda use: (-use.accelerators.unusable, not use.states, -use.accelerators.total))


def filtered(uses: Iterable[NodeUse], wanted: NodeFilter) -> list[NodeUse]:
    def matches(use: NodeUse) -> bool:
        shown = {"free": use.accelerators.free, "unusable": use.accelerators.unusable, "offline": use.states}
        instance_type = use.node.instance_type or UNLABELLED
        return (
            bool(shown.get(wanted.show, True))
            and ec2_name(instance_type) == ec2_name(wanted.instance_type or instance_type)
            and (wanted.search or "").lower() in use.node.name.lower()
        )

    return list(filter(matches, uses))


def cluster_node(use: NodeUse) -> ClusterNode:
    node = use.node
    return ClusterNode(
        name=node.name,
        instance_type=node.instance_type or UNLABELLED,
        states=use.states,
        allocatable=quantities(node.allocatable),
        daemons=quantities(node.daemons),
        running=quantities(node.running),
        accelerators=use.accelerators,
        short_of=use.short_of,
        labels=dict(node.labels),
        taints=node.taints,
    )


def _entry_fields(cluster: SavedCluster, caller: Caller) -> dict[str, Any]:
    derived = {
        "owner": cluster.owner.get_username(),
        "owned": cluster.owner_id == caller.user_id,
        "may_change": may_change(cluster, caller),
    }
    return {name: derived[name] if name in derived else getattr(cluster, name) for name in ClusterEntry.model_fields}
