"""The one entry to Kubernetes scheduling: admission, then current nodes, then new ones."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from planner.sizing.errors import TooLarge
from planner.sizing.gates import NO_QUOTA_DATA, Gate, GateName, Gates, fits, together
from planner.sizing.kubernetes.admission.api_server import api_server
from planner.sizing.kubernetes.admission.kueue import kueue
from planner.sizing.kubernetes.admission.limit_range import limit_range
from planner.sizing.kubernetes.admission.namespace import assumed_namespace
from planner.sizing.kubernetes.admission.resource_quota import resource_quota
from planner.sizing.kubernetes.admission.stages import Admit, Allowance
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.kubernetes.placing.current_nodes import CurrentNodes, Standing
from planner.sizing.kubernetes.placing.ties import Ties, ties_between
from planner.sizing.kubernetes.supply.model import KarpenterChoice, Need, NodeOffer, Supply
from planner.sizing.kubernetes.supply.packing import NewNodes, UnplacedPods, add_nodes, own_limit
from planner.sizing.kubernetes.supply.type_labels import requirements, restricted
from planner.sizing.kubernetes.verdict.node_fit import Verdict, judge
from planner.sizing.wording import counted

ADMISSION: tuple[Admit, ...] = (assumed_namespace, limit_range, api_server, resource_quota, kueue)
_WITHOUT_POLICIES: tuple[Admit, ...] = (api_server, kueue)  # the others have nothing to say then
MAX_COMPARISONS = 10_000_000  # about 150 ordinary workloads on 5,000 nodes
_COMPARISONS_A_POD = 8  # before its requests, selectors and rules are counted
_COMPARISONS_A_RULE = 4
_COMPARISONS_A_POLICY = 50
_VALUES_A_COMPARISON = 50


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

    @property
    def launch(self) -> KarpenterChoice | None:
        return self.offer.launch if self.offer else None

    @property
    def is_launched(self) -> bool:
        """Whether a known pool gives it the new nodes that it needs."""
        launch, demand = self.launch, self.demand
        is_held = bool(self.new_node and self.new_node.fits) and (not demand or demand.placed >= demand.count)
        return bool(launch and launch.gate.state in ("passes", "waits") and is_held)


@dataclass(frozen=True, slots=True)
class Schedule:
    workloads: list[Scheduled]
    new_nodes: list[NewNodes]


def schedule(workloads: Sequence[Workload], snapshot: Snapshot, supply: Supply) -> Schedule:
    _check_size(workloads, snapshot)
    base = Ledger(snapshot, "now")
    results = [Scheduled(each, {}) for each in workloads]
    jobs = defaultdict(list)
    for each in results:
        jobs[each.workload.job].append(each)
    for roles in jobs.values():
        _admit(roles, snapshot, base)
    ready = [each for each in results if each.workload.complete]
    ties = ties_between([each.workload.pod for each in ready], snapshot)
    entrants = [_entrant(each, own, snapshot) for each, own in zip(ready, ties, strict=True)]
    later = Ledger(snapshot, "later", base.node_filter).fork()
    if snapshot.nodes:
        standings = CurrentNodes(entrants, ties, base).standings()
        for each, entrant, standing in zip(ready, entrants, standings, strict=True):
            each.current, each.guessed = standing, each.guessed or standing.guessed
            later.note(entrant.pod, standing.placed if entrant.replicas else {})
    worker_types: dict[int, str] = {}  # by job
    for each, entrant, own in sorted(zip(ready, entrants, ties, strict=True), key=lambda role: role[1].helper):
        if asked := _ask(supply, each, entrant, worker_types.get(entrant.job, ""), later):
            _take(*asked, each, entrant, own, later)
        if each.new_node and (accelerators(entrant.pod.requests) or entrant.job not in worker_types):
            worker_types[entrant.job] = each.new_node.target.node.instance_type
    added = add_nodes([each.demand for each in ready if each.demand], later)
    for each in ready:
        if each.demand and each.new_node and each.demand.pod.spread and not each.current:
            each.new_node = replace(each.new_node, least_nodes=each.demand.nodes)
    return Schedule(results, added)


def _admit(roles: Sequence[Scheduled], snapshot: Snapshot, ledger: Ledger) -> None:
    standings: list[dict[GateName, list[Gate]]] = [defaultdict(list) for _ in roles]
    claims: list[object] = []
    for stage in ADMISSION if snapshot.policies.count else _WITHOUT_POLICIES:
        outcomes = stage([each.workload for each in roles], snapshot, ledger)
        for role, standing, admitted in zip(roles, standings, outcomes, strict=True):
            role.workload = admitted.workload
            role.allowance = admitted.allowance.within(role.allowance) if admitted.allowance else role.allowance
            claims += admitted.claims
            for name, gate in admitted.gates.items():
                standing[name].append(gate)
    for role, standing in zip(roles, standings, strict=True):
        merged = {name: gates[0] if len(gates) == 1 else together(gates) for name, gates in standing.items()}
        role.gates = {"quota": NO_QUOTA_DATA, **merged}
    if claims and all(fits(each.gates) is not False for each in roles):
        ledger.claims += claims


def _entrant(scheduled: Scheduled, ties: Ties, snapshot: Snapshot) -> Workload:
    """A pod that is never created takes nothing from the others. Its first copy is still judged."""
    workload, scheduled.guessed = scheduled.workload, ties.guessed
    if workload.pod.pod_affinity and snapshot.running is None and not ties.finds_company:
        scheduled.company_unchecked = True
        workload = replace(workload, pod=replace(workload.pod, pod_affinity=()))
    return replace(workload, replicas=0) if fits(scheduled.gates) is False else workload


def _ask(
    supply: Supply, scheduled: Scheduled, entrant: Workload, beside: str, ledger: Ledger
) -> tuple[NodeOffer, int] | None:
    """The offer, and the pods that it is for. A pool does not wait for running jobs to end."""
    workload, standing, has_pools = scheduled.workload, scheduled.current, bool(ledger.snapshot.policies.pools)
    need = Need(
        workload.checked_replicas, most=own_limit(entrant.pod, True, ledger) if has_pools else None, beside=beside
    )
    if standing is None:
        return supply(workload, need), need.count
    placement = standing.placement
    need = replace(need, nearest=placement.node, kept=standing.placed)
    if has_pools and placement.now < placement.eventually:
        counts = range(need.count - placement.now, need.count - placement.eventually, -1)  # the most that it will give

        def is_given(count: int) -> bool:
            launch = supply(workload, replace(need, count=count)).launch
            return bool(launch and launch.gate.state == "passes")

        is_partly_given = not placement.fits and not is_given(counts[0])
        first = bisect_left(counts, True, key=is_given) if is_partly_given else 0
        if first < len(counts) and is_given(counts[first]):
            return supply(workload, replace(need, count=counts[first])), counts[first]
    need = replace(need, count=need.count - placement.eventually)
    return None if placement.fits else (supply(workload, need), need.count)


def _take(offer: NodeOffer, count: int, scheduled: Scheduled, entrant: Workload, ties: Ties, ledger: Ledger) -> None:
    scheduled.offer = offer
    if offer.template is None:
        return
    pod, most = reduce(restricted, offer.needs, entrant.pod), own_limit(entrant.pod, offer.template.karpenter, ledger)
    verdict = judge(pod.requests, scheduled.workload.checked_replicas, offer.template.target, offer.barred, most)
    scheduled.new_node = verdict
    if verdict.fits and entrant.replicas:
        scheduled.demand = UnplacedPods(pod, count, offer.template, verdict, ties, entrant.helper, most)


def _check_size(workloads: Sequence[Workload], snapshot: Snapshot) -> None:
    if len(workloads) == 1 and not snapshot.nodes:
        return
    rules = sum(len(each.pod.terms) + len(each.pod.host_ports) for each in workloads)
    weights = (
        _COMPARISONS_A_POD
        + len(each.pod.requests)
        + sum(1 + len(found.values) // _VALUES_A_COMPARISON for found in requirements(each.pod))
        for each in workloads
    )
    nodes = len(snapshot.nodes)
    policies = len(workloads) * snapshot.policies.count * _COMPARISONS_A_POLICY
    if sum(weights) * nodes + rules * _COMPARISONS_A_RULE * (nodes + len(workloads)) + policies > MAX_COMPARISONS:
        place = f"on {nodes:,} nodes" if nodes else "with so many policies and rules about neighbours"
        raise TooLarge(f"{counted(len(workloads), 'workload')} are too many to check {place}. Split the file.", "text")
