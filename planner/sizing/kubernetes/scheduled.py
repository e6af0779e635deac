"""What the stages have made of one workload."""

from dataclasses import dataclass

from planner.sizing.gates import Gate, Gates
from planner.sizing.kubernetes.admission.stages import Allowance
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.placing.current_nodes import Standing
from planner.sizing.kubernetes.supply.model import KarpenterChoice, NodeOffer
from planner.sizing.kubernetes.supply.packing import UnplacedPods
from planner.sizing.kubernetes.verdict.node_fit import Verdict


@dataclass(slots=True)
class Scheduled:
    """One workload. While a value that it needs is missing, it has only `gates`."""

    workload: Workload
    gates: Gates  # those of admission
    allowance: Allowance | None = None  # where quotas govern it
    current: Standing | None = None  # on a cluster
    offer: NodeOffer | None = None  # where current nodes do not hold it
    new_node: Verdict | None = None  # on the offered node
    demand: UnplacedPods | None = None  # where such a node has room for it
    company_unchecked: bool = False  # its affinity seeks pods that neither the file nor the snapshot shows
    guessed: bool = False  # see Ledger.guessed
    of_claims: Gate | None = None  # what its volume and resource claims say of the `nodes` gate

    @property
    def launch(self) -> KarpenterChoice | None:
        return self.offer.launch if self.offer else None

    @property
    def is_launched(self) -> bool:
        """Whether a known pool gives it the new nodes that it needs."""
        launch, demand = self.launch, self.demand
        is_held = bool(self.new_node and self.new_node.fits) and (not demand or demand.placed >= demand.count)
        return bool(launch and launch.gate.state in ("passes", "waits") and is_held)
