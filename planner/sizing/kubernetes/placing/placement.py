"""Where copies of a pod can go on a cluster's nodes: now, once running jobs end, or nowhere."""

from dataclasses import dataclass
from typing import Literal

from planner.sizing.findings import Finding, error, warning
from planner.sizing.kubernetes.cluster.model import Node, RuledOutReason
from planner.sizing.quantities import amount
from planner.sizing.resources import PODS, described, noun
from planner.sizing.wording import counted, listed

PlacementState = Literal["starts_now", "waits", "no_node_fits"]
_SHOWN_REASONS = 6
_SHOWN_HOLDERS = 4


@dataclass(frozen=True, slots=True)
class RuledOut:
    """Nodes that take no copy now. One that is short of several resources is counted for each."""

    reason: RuledOutReason
    subject: str  # the taint, selector or resource
    nodes: int


@dataclass(frozen=True, slots=True)
class Holding:
    """What running pods of one namespace and kind of owner hold, on the nodes that are short of it."""

    namespace: str
    owner: str  # empty for pods that have none
    ends: bool | None  # true for jobs and false for servers; null where their kind does not tell
    resource: str
    amount: str


@dataclass(frozen=True, slots=True)
class Eviction:
    """The running pods of one namespace that the scheduler evicts for it."""

    namespace: str
    pods: int
    accelerators: int


@dataclass(frozen=True, slots=True)
class Placement:
    state: PlacementState  # of all the replicas together
    replicas: int
    now: int  # replicas that can start now
    eventually: int  # replicas that can run at once when the running jobs have ended
    node: Node | None  # one that takes a copy, else the nearest miss; None when no node is allowed
    node_count: int
    ruled_out: tuple[RuledOut, ...]
    use_known: bool = True  # otherwise the nodes were taken as empty
    holders: tuple[Holding, ...] = ()  # who is in the way, largest first
    evicts: tuple[Eviction, ...] = ()
    replaces: int = 0  # its own pods that already run

    @property
    def fits(self) -> bool:
        return self.state != "no_node_fits"

    def nodes_to_add(self, per_node: int) -> int:
        """New nodes for the replicas that the current ones can never hold."""
        return -(-(self.replicas - self.eventually) // per_node)

    @property
    def short(self) -> tuple[str, ...]:
        """Resources that keep a copy off an allowed node now: the scheduler's "Insufficient …"."""
        return tuple(
            sorted({each.subject for each in self.ruled_out if each.reason in ("too_small", "busy", "by_claim")})
        )


def placement_findings(placement: Placement, line: int | None = None) -> list[Finding]:
    """Why not every replica starts now; nothing when they all do."""
    if placement.state == "starts_now":
        return []
    why, total = why_not(placement), counted(placement.replicas, "pod")
    if placement.state == "waits":
        start = f"{placement.now} of {total} have room at first; the rest wait" if placement.now else "It waits"
        fix = "Wait, ask for less, or add nodes."
        if placement.now:
            fix += " Pods that start early hold their devices while they wait for the others."
        message = f"{start} for running pods to end.{_held(placement)}{why}"
        return [warning("waits_for_running_pods", message, fix, line=line)]
    if placement.eventually:
        message = (
            f"The current nodes hold only {placement.eventually} of {total}, even once running jobs end. "
            f"The rest stay Pending, and a job that needs them all never starts.{why}"
        )
        fix = f"Add nodes, ask for less in each pod, or run {counted(placement.eventually, 'pod')}."
        return [error("gang_partly_fits", message, fix, line=line)]
    return [error("no_node_fits", f"No current node fits, so it stays Pending.{why}", _remedy(placement), line=line)]


def servers_finding(placement: Placement, line: int | None = None) -> Finding:
    message = f"Waiting will not help: the pods in its way are servers, which do not end.{_held(placement)}"
    return error("held_by_servers", message, "Have them moved or scaled down, or add nodes.", line=line)


def _held(placement: Placement) -> str:
    parts = [_holding_text(each) for each in placement.holders[:_SHOWN_HOLDERS]]
    return f" In use there: {listed(parts)}." if parts else ""


def _holding_text(holding: Holding) -> str:
    kind = {True: "jobs that end", False: "servers", None: "pods that may or may not end"}[holding.ends]
    held = described(holding.resource, amount(holding.resource, holding.amount))
    return f"{held} by {kind} in {holding.namespace} ({holding.owner or 'no owner'})"


def why_not(placement: Placement) -> str:
    parts = [reason_text(each) for each in placement.ruled_out[:_SHOWN_REASONS]]
    return f" Of {counted(placement.node_count, 'node')}, {listed(parts)}." if parts else ""


def reason_text(ruled_out: RuledOut) -> str:
    count, subject = ruled_out.nodes, ruled_out.subject
    are, have, do = ("is", "has", "does") if count == 1 else ("are", "have", "do")
    resource = "pod slots" if subject == PODS else subject if "/" in subject else noun(subject)
    return {
        "cordoned": f"{count} {are} cordoned",
        "not_ready": f"{count} {are} not ready",
        "taint": f"{count} {have} the taint {subject}",
        "selector": f"{count} {do} not match {subject}",
        "too_small": f"{count} {'lacks' if count == 1 else 'lack'} the {resource} even when empty",
        "busy": f"{count} {have} the {resource} in use",
        "device_count": f"{count} cannot place {subject} Neuron devices together",
        "affinity": f"{count} {are} not near a pod that its affinity seeks ({subject})",
        "anti_affinity": f"{count} {are} near a pod that its anti-affinity avoids ({subject})",
        "avoided": f"{count} {are} near a pod in {subject} whose anti-affinity avoids it",
        "spread": f"{count} would break its spread over {subject}",
        "port": f"{count} {have} the host port {subject} in use",
        "volume": f"{count} cannot reach a volume for its claim {subject}",
        "volume_in_use": f"{count} {are} ruled out while another pod has the claim {subject}",
        "volume_attached": f"{count} {are} not the one node that the volume of {subject} attaches to",
        "claim": f"{count} {'lacks' if count == 1 else 'lack'} the devices that it claims",
        "claim_in_use": f"{count} {have} the devices that it claims in use",
        "by_claim": f"{count} {'offers' if count == 1 else 'offer'} GPUs only through resource claims",
    }[ruled_out.reason]


def _remedy(placement: Placement) -> str:
    reasons = {each.reason for each in placement.ruled_out}
    remedies = {
        "volume": "run it in its volume's zone",
        "volume_in_use": "give each pod its own claim",
        "claim": "claim other devices",
        "by_claim": "ask for the GPUs with a resource claim",
        "too_small": "ask for less",
        "taint": "add a toleration",
        "cordoned": "uncordon a node",
        "not_ready": "repair the nodes that are not ready",
        "selector": "change the selector",
        "affinity": "start the pods that it seeks",
        "anti_affinity": "make its anti-affinity preferred",
        "spread": "let its spread ScheduleAnyway",
        "port": "use another host port",
    }
    text = listed([*(remedy for reason, remedy in remedies.items() if reason in reasons), "add a node that fits"], "or")
    return f"{text[0].upper()}{text[1:]}."
