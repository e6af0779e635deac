"""A saved cluster as the API and its page show it."""

import uuid
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from planner.catalogue.store import current, for_cluster
from planner.clusters.models import SavedCluster
from planner.services.access import Caller
from planner.services.clusters.inventory import InventoryAnswer, LaunchChoices, Quantities, inventory_of
from planner.services.clusters.lookup import Kind, Opened, may_change, opened
from planner.services.clusters.parts import TITLES
from planner.services.questions import AnyCase, Bytes, Millicores, Name, Part, Question
from planner.sizing.findings import Finding, worst_first
from planner.sizing.hardware import UNLABELLED, ec2_name, plugin_devices
from planner.sizing.idle import IdleCost, PaidNode, idle_cost
from planner.sizing.kubernetes.cluster.model import Taint
from planner.sizing.kubernetes.inventory.economy import NamespaceUse, paid_kubernetes_nodes
from planner.sizing.kubernetes.inventory.policies import policy_findings
from planner.sizing.kubernetes.inventory.problems import NodeState
from planner.sizing.kubernetes.inventory.use import AcceleratorUse, NodeUse, node_use, summed_use, unusable_findings
from planner.sizing.kubernetes.kueue.overview import QueueUse, queue_uses
from planner.sizing.observation import POD_DETAILS_UNKNOWN, PODS_UNKNOWN
from planner.sizing.quantities import quantities
from planner.sizing.resources import CPU, MEMORY
from planner.sizing.slurm.cluster.model import SlurmCluster
from planner.sizing.slurm.cluster.overview import AccountUse, as_drawn, down_findings, paid_slurm_nodes, use_by_account


class NodeFilter(Question):
    instance_type: Name | None = Field(None, title="Instance type", description="Only nodes of this type.")
    search: Name | None = Field(None, title="Name contains", description="Only nodes whose name holds this text.")
    show: Annotated[Literal["all", "free", "unusable", "offline"], AnyCase] = Field(
        "all", title="Show", description="Only nodes with free accelerators, with unusable ones, or that take no jobs."
    )
    vcpu: Millicores | None = Field(
        None, title="vCPUs per accelerator", description="vCPUs that an accelerator needs. Default: half its share."
    )
    memory: Bytes | None = Field(
        None, title="GiB per accelerator", description="Memory that an accelerator needs. Default: half its share."
    )


class ClusterEntry(Part):
    id: uuid.UUID
    name: str
    kind: Kind
    owner: str = Field(description="A user name.")
    owned: bool = Field(description="Whether the caller is the owner.")
    may_change: bool
    shared: bool = Field(description="Whether every signed-in user may read it and plan against it.")
    teams: tuple[str, ...] = Field((), description="Their members may read it and plan against it.")
    node_count: int
    summary: str
    observed_at: datetime = Field(description="When its nodes or pods were last given.")
    created_at: datetime
    updated_at: datetime
    version: str = Field("", description="Send it with a change, to be sure of what you change.")


class ClusterPart(Part):
    name: str = Field(description="As `remove` takes it.")
    title: str
    observed_at: datetime


class ClusterDetail(ClusterEntry):
    region: str = Field("", description="Whose prices are used.")
    parts: tuple[ClusterPart, ...] = Field((), description="What is saved, and when each part was last given.")
    use_known: bool = Field(description="Whether it is known what runs on the nodes.")
    accelerators: AcceleratorUse | None = Field(description="Null unless `use_known`.")
    inventory: InventoryAnswer | None = Field(description="For a Kubernetes cluster.")
    slurm: SlurmCluster | None = Field(description="For a Slurm cluster. Memory is in MiB.")
    findings: tuple[Finding, ...]
    idle_cost: IdleCost | None = Field(None, description="What its idle accelerators cost. Null unless `use_known`.")
    namespaces: tuple[NamespaceUse, ...] | None = Field(
        None, description="Null where its pods are not known, like the next."
    )
    accounts: tuple[AccountUse, ...] | None = Field(
        None, description="For Slurm. Null where `scontrol show assoc_mgr` was not given."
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


def _opened(cluster: SavedCluster) -> Opened:
    return opened(cluster.id, cluster.updated_at)


def cluster_entry(cluster: SavedCluster, caller: Caller) -> ClusterEntry:
    return ClusterEntry(**_entry_fields(cluster, caller))


def cluster_detail(
    cluster: SavedCluster, caller: Caller, uses: Sequence[NodeUse], choices: LaunchChoices | None = None
) -> ClusterDetail:
    """`uses` are those of all its nodes."""
    saved = _opened(cluster)
    kubernetes, slurm, catalogue = saved.stored.kubernetes, saved.stored.slurm, for_cluster(None, saved.region)
    findings, inventory = [*saved.findings, *saved.kept_parts()], None
    paid: Iterable[PaidNode] = ()
    use_known = False
    if kubernetes:
        inventory = inventory_of(kubernetes, choices or LaunchChoices(), catalogue)
        use_known, paid = kubernetes.use_known, paid_kubernetes_nodes(kubernetes.nodes, catalogue.types)
        findings += [*inventory.findings, *policy_findings(kubernetes.policies)]
        findings += [] if kubernetes.running else [POD_DETAILS_UNKNOWN if use_known else PODS_UNKNOWN]
    elif slurm:
        use_known, paid = bool(slurm.nodes), paid_slurm_nodes(slurm, catalogue.types)
        findings += down_findings(slurm)
    has_pods = kubernetes and kubernetes.running
    return ClusterDetail(
        **_entry_fields(cluster, caller),
        region=catalogue.status.region,
        parts=cluster_parts(cluster),
        use_known=use_known,
        accelerators=summed_use(uses) if use_known else None,
        inventory=inventory,
        slurm=slurm and slurm.cluster,
        idle_cost=idle_cost(paid, catalogue) if use_known else None,
        namespaces=saved.namespaces if has_pods else None,
        repacking_frees=saved.repacking_frees if has_pods else None,
        accounts=slurm and use_by_account(slurm),
        queues=tuple(queue_uses(kubernetes.policies)) if kubernetes else (),
        findings=worst_first([*findings, *(unusable_findings(uses) if use_known else ())]),
    )


def cluster_parts(cluster: SavedCluster) -> tuple[ClusterPart, ...]:
    ages = _opened(cluster).ages
    return tuple(ClusterPart(name=part, title=TITLES[part], observed_at=when) for part, when in ages.items())


def node_uses(cluster: SavedCluster, wanted: NodeFilter | None = None) -> list[NodeUse]:
    """Every node, those that want attention first."""
    given = {CPU: wanted.vcpu, MEMORY: wanted.memory} if wanted else {}
    need = {name: value for name, value in given.items() if value is not None}
    stored, types = _opened(cluster).stored, current().types
    uses = [node_use(as_drawn(node), need) for node in stored.slurm.nodes] if stored.slurm else []
    for node in stored.kubernetes.nodes if stored.kubernetes else ():
        uses.append(node_use(node, need, plugin_devices(types.get(ec2_name(node.instance_type)))))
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
        "teams": sorted(team.name for team in cluster.teams.all()),
        "owned": cluster.owner_id == caller.user_id,
        "may_change": may_change(cluster, caller),
    }
    return {name: derived[name] if name in derived else getattr(cluster, name) for name in ClusterEntry.model_fields}
