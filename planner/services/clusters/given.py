"""The cluster that a question gives: a saved one, a pasted inventory, or none.

Models and readers load only once they are needed, so that an answer on an estimate needs no Django set-up.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from planner.services.access import Caller
from planner.sizing.errors import BadInput
from planner.sizing.kubernetes.model import Node
from planner.sizing.kubernetes.snapshot import Snapshot
from planner.sizing.observation import NO_NODES, POD_DETAILS_UNKNOWN, Observation, of_pasted

if TYPE_CHECKING:
    from planner.sizing.slurm.model import SlurmCluster


@dataclass(frozen=True, slots=True)
class Given:
    snapshot: Snapshot = field(default_factory=Snapshot)
    observation: Observation | None = None


def given_cluster(reference: str | None, inventory: str | None, caller: Caller) -> Given:
    if reference and inventory:
        raise BadInput("Give a saved cluster or a node list, not both.", "inventory")
    if reference:
        caller.require_login("use a saved cluster")
        from planner.services.clusters import lookup

        return Given(*lookup.saved_snapshot(reference, caller))
    return _pasted(inventory) if inventory else Given()


def _pasted(inventory: str) -> Given:
    from planner.formats.cluster_source import source_of
    from planner.formats.kubectl.cluster import read_cluster

    if source_of(inventory) == "scontrol":
        message = "The inventory is of a Slurm cluster, and this job is for Kubernetes. Give kubectl's output."
        raise BadInput(message, "inventory", "wrong_cluster_kind")
    try:
        cluster = read_cluster(inventory, needs_nodes=False)
    except BadInput as problem:
        first = problem.problems[0]
        raise type(problem)(f"In the node list: {first.message}", "inventory", first.code) from None
    snapshot = cluster.snapshot
    if not snapshot.nodes:
        policies = Snapshot(namespaces=snapshot.namespaces, policies=snapshot.policies)
        return Given(policies, of_pasted([NO_NODES] if snapshot.use_known else []))
    lacking = [POD_DETAILS_UNKNOWN] if snapshot.use_known and not snapshot.running else []
    return Given(snapshot, of_pasted([*cluster.findings, *lacking]))


def slurm_cluster(reference: str, caller: Caller) -> tuple["SlurmCluster", tuple[Node, ...]]:
    caller.require_login("use a saved cluster")
    from planner.services.clusters import lookup

    return lookup.slurm_cluster(reference, caller)
