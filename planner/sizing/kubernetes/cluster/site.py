"""Where pods are judged: on a cluster's own nodes or, with an empty snapshot, on estimated ones."""

from dataclasses import dataclass, field, replace

from planner.sizing.catalogue import Catalogue
from planner.sizing.hardware import ec2_name
from planner.sizing.kubernetes.cluster.estimate import Target, cautious_room, observed, with_given_daemons
from planner.sizing.kubernetes.cluster.fit import copies
from planner.sizing.kubernetes.cluster.model import Node, NodeSetup
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.llm.model import FindModel, no_models
from planner.sizing.resources import Resources


@dataclass(frozen=True, slots=True)
class Site:
    catalogue: Catalogue
    setup: NodeSetup
    snapshot: Snapshot = field(default_factory=Snapshot)
    instance_type: str | None = None  # for pods that name none
    sees_account: bool = False  # whether the account's quotas may be used and shown
    find_model: FindModel = no_models

    @classmethod
    def of(
        cls,
        catalogue: Catalogue,
        setup: NodeSetup,
        snapshot: Snapshot,
        instance_type: str | None = None,
        sees_account: bool = False,
        find_model: FindModel = no_models,
    ) -> "Site":
        """With the user's figures for daemons in place of those observed."""
        if snapshot.nodes:
            snapshot = replace(snapshot, nodes=with_given_daemons(snapshot.nodes, setup))
        return cls(catalogue, setup, snapshot, instance_type, sees_account, find_model)

    def target(self, node: Node, requests: Resources) -> Target:
        """A verdict on a real node rests on no assumed daemons. What is recommended leaves room for the usual ones."""
        target = observed(node, self.catalogue.types.get(ec2_name(node.instance_type)))
        if self.snapshot.use_known:
            return target
        cautious = cautious_room(node, self.setup)
        is_roomy = copies(requests, cautious) == copies(requests, target.room)
        return replace(target, safe_room=cautious) if is_roomy else target
