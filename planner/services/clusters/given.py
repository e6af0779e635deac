"""The cluster that a question gives: a saved one, a pasted inventory, or none."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from planner.catalogue.store import current, for_cluster
from planner.formats.cluster_source import source_of
from planner.formats.kubectl.cluster import read_cluster
from planner.formats.scontrol.cluster import SlurmReading, no_nodes
from planner.services.access import Caller
from planner.services.clusters.reading import read_slurm
from planner.sizing.catalogue import Catalogue
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.observation import MEMORY_ASSUMED, NO_NODES, POD_DETAILS_UNKNOWN, Observation, of_pasted
from planner.sizing.slurm.cluster.model import SlurmCluster
from planner.sizing.slurm.cluster.overview import down_findings
from planner.sizing.slurm.cluster.site import SlurmSite, observed_site
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot

if TYPE_CHECKING:
    from planner.services.clusters.lookup import Opened


@dataclass(frozen=True, slots=True)
class GivenKubernetes:
    catalogue: Catalogue  # of the cluster's region, unless the question names another
    snapshot: Snapshot = field(default_factory=Snapshot)
    observation: Observation | None = None
    node_warnings: Mapping[str, list[Finding]] = field(default_factory=dict)  # by instance type

    def observed_for(self, waiting_types: Iterable[str | None]) -> Observation | None:
        """What is amiss with nodes is told only to a job that finds no room now on their type."""
        own = (each for name in dict.fromkeys(waiting_types) for each in self.node_warnings.get(name or "", ()))
        return self.observation and self.observation.adding(own)


@dataclass(frozen=True, slots=True)
class GivenSlurm:
    catalogue: Catalogue
    site: SlurmSite | None = None  # with no partitions where only accounts and QOS were given
    observation: Observation | None = None

    def observed_for(self, waiting_in: Iterable[str]) -> Observation | None:
        """Nodes that are down are told only to a job that does not start now in their partition."""
        own = down_findings(self.site.snapshot, set(waiting_in)) if self.site else ()
        return self.observation and self.observation.adding(own)


def _saved(reference: str, inventory: str | None, kind: str, caller: Caller) -> tuple["Opened", Observation]:
    if inventory:
        raise BadInput("Give a saved cluster or an inventory, not both.", "inventory")
    caller.require_login("use a saved cluster")
    from planner.services.clusters.lookup import open_cluster  # needs Django's models

    found, opened = open_cluster(reference, caller, kind)
    return opened, opened.observation(found.name)


def given_kubernetes(
    reference: str | None, inventory: str | None, region: str | None, caller: Caller
) -> GivenKubernetes:
    if reference:
        opened, observation = _saved(reference, inventory, "kubernetes", caller)
        snapshot = opened.stored.kubernetes or Snapshot()
        return GivenKubernetes(for_cluster(region, opened.region), snapshot, observation, opened.node_warnings)
    if not inventory:
        return GivenKubernetes(current(region))
    if source_of(inventory) == "scontrol":
        message = "The inventory is of a Slurm cluster, and this job is for Kubernetes. Give kubectl's output."
        raise BadInput(message, "inventory", "wrong_cluster_kind")
    try:
        cluster = read_cluster(inventory)
    except BadInput as problem:
        raise problem.within("the node list", "inventory") from None
    snapshot, catalogue = cluster.snapshot, for_cluster(region, cluster.snapshot.region)
    if not snapshot.nodes:
        policies = replace(snapshot, use_known=False, running=None)
        return GivenKubernetes(catalogue, policies, of_pasted([NO_NODES] if snapshot.use_known else []))
    lacking = [POD_DETAILS_UNKNOWN] if snapshot.use_known and not snapshot.running else []
    return GivenKubernetes(catalogue, snapshot, of_pasted([*cluster.findings, *lacking]))


def given_slurm(
    reference: str | None,
    inventory: str | None,
    region: str | None,
    caller: Caller,
    memory_scheduling: bool | None = None,
    user: str | None = None,
    field: str = "inventory",
) -> GivenSlurm:
    """The user of a pasted cluster is by default the one that its `id` line names."""
    if reference:
        opened, observation = _saved(reference, inventory, "slurm", caller)
        assert opened.stored.slurm
        snapshot, own_region, findings = opened.stored.slurm, opened.region, opened.findings
    elif inventory:
        read, own_region = _pasted_slurm(inventory, current(region), field)
        snapshot, findings, observation = read.snapshot, read.findings, of_pasted(read.findings)
        user = user or (next(iter(snapshot.state.groups)) if len(snapshot.state.groups) == 1 else None)
    else:
        return GivenSlurm(current(region))
    cluster = snapshot.cluster
    if memory_scheduling is not None and MEMORY_ASSUMED in findings:  # it fills a gap, and changes nothing
        cluster = replace(cluster, memory_scheduling=memory_scheduling)
        observation = replace(observation, findings=tuple(f for f in observation.findings if f != MEMORY_ASSUMED))
    site = replace(observed_site(cluster, snapshot.nodes, memory_scheduling), known=snapshot, user=user or "")
    return GivenSlurm(for_cluster(region, own_region), site, observation)


def _pasted_slurm(inventory: str, catalogue: Catalogue, field: str) -> tuple[SlurmReading, str]:
    """Accounts and QOS alone give a cluster with no partitions: its nodes are then assumed."""
    try:
        if source_of(inventory) == "node_list":
            raise BadInput("It is neither the output of scontrol or sacctmgr, nor a ParallelCluster config.")
        read, region = read_slurm(catalogue, inventory)
        if read.snapshot.cluster.partitions:
            return read, region
        if not read.snapshot.state.accounting:
            raise no_nodes()
        return SlurmReading(SlurmSnapshot(SlurmCluster(()), (), replace(read.snapshot.state, config_known=False))), ""
    except BadInput as problem:
        raise problem.within("the inventory", field) from None
