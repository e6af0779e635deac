"""The one entry to Kubernetes scheduling: admission, then current nodes, then new ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from planner.sizing.errors import TooLarge
from planner.sizing.gates import NO_QUOTA_DATA, Gate, GateName, fits, together
from planner.sizing.kubernetes.admission.api_server import api_server
from planner.sizing.kubernetes.admission.device_claims import device_claims
from planner.sizing.kubernetes.admission.kueue import kueue
from planner.sizing.kubernetes.admission.limit_range import limit_range
from planner.sizing.kubernetes.admission.namespace import assumed_namespace
from planner.sizing.kubernetes.admission.own_pods import own_pods
from planner.sizing.kubernetes.admission.priority import priority
from planner.sizing.kubernetes.admission.resource_quota import resource_quota
from planner.sizing.kubernetes.admission.stages import Admit
from planner.sizing.kubernetes.admission.volume_claims import volume_claims
from planner.sizing.kubernetes.claims.competing import counting_devices, doubt_competing_claims
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.kubernetes.placing.already_running import gates_of_running, with_own_pods
from planner.sizing.kubernetes.placing.current_nodes import CurrentNodes
from planner.sizing.kubernetes.placing.rollout import without_pods
from planner.sizing.kubernetes.placing.ties import Ties, ties_between
from planner.sizing.kubernetes.scheduled import Scheduled
from planner.sizing.kubernetes.supply.asking import offered, take
from planner.sizing.kubernetes.supply.model import Supply
from planner.sizing.kubernetes.supply.packing import NewNodes, add_nodes
from planner.sizing.kubernetes.supply.type_labels import requirements
from planner.sizing.wording import counted

ADMISSION: tuple[Admit, ...] = (
    assumed_namespace,
    limit_range,
    priority,
    api_server,
    own_pods,
    resource_quota,
    kueue,
    volume_claims,
    device_claims,
)
_FOR_PLAIN_PODS: tuple[Admit, ...] = (
    api_server,
    kueue,
)  # on no cluster and with no policies, the others have nothing to say
MAX_COMPARISONS = 10_000_000  # about 150 ordinary workloads on 5,000 nodes
_COMPARISONS_A_POD = 8  # before its requests, selectors and rules are counted
_COMPARISONS_A_RULE = 4
_COMPARISONS_A_POLICY = 50
_VALUES_A_COMPARISON = 50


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
    if leaving := [group for each in ready for group in each.workload.own.leaving]:
        base = base.at("now", without_pods(snapshot, leaving))
    later = base.at("later").fork()
    if snapshot.nodes:
        standings = CurrentNodes(list(map(counting_devices, entrants)), ties, base).standings()
        for each, entrant, standing in zip(ready, entrants, standings, strict=True):
            each.current, each.guessed = (
                with_own_pods(standing, each.workload, snapshot),
                each.guessed or standing.guessed,
            )
            later.note(entrant.pod, standing.placed if entrant.replicas else {})
    doubt_competing_claims(ready, base)
    for each in ready:
        if kept := each.workload.own.kept:
            _restore(each, kept)
    worker_types: dict[int, str] = {}  # by job
    for each, entrant, own in sorted(zip(ready, entrants, ties, strict=True), key=lambda role: role[1].helper):
        if asked := offered(supply, each, entrant, worker_types.get(entrant.job, ""), later):
            take(*asked, each, entrant, own, later)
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
    is_plain = not (snapshot.policies.count or snapshot.running or snapshot.listed_kinds) and all(
        each.workload.is_planned for each in roles
    )
    for stage in _FOR_PLAIN_PODS if is_plain else ADMISSION:
        outcomes = stage([each.workload for each in roles], snapshot, ledger)
        for role, standing, admitted in zip(roles, standings, outcomes, strict=True):
            role.workload = admitted.workload
            role.allowance = admitted.allowance.within(role.allowance) if admitted.allowance else role.allowance
            claims += admitted.claims
            for name, gate in admitted.gates.items():
                standing[name].append(gate)
    for role, standing in zip(roles, standings, strict=True):
        merged = {name: gates[0] if len(gates) == 1 else together(gates) for name, gates in standing.items()}
        role.of_claims = merged.pop("nodes", None)
        role.gates = {"quota": NO_QUOTA_DATA, **merged}
        if role.workload.own.kept and not role.workload.replicas:
            is_short = role.gates["quota"].state in ("waits", "fails")
            own = replace(role.workload.own, lacks_quota=is_short)
            role.workload = replace(role.workload, own=own, refused_by_policy=False)
            role.gates = gates_of_running(role.gates)
    if claims and all(fits(each.gates) is not False for each in roles):
        ledger.claims += claims


def _entrant(scheduled: Scheduled, ties: Ties, snapshot: Snapshot) -> Workload:
    """A pod that is never created takes nothing from the others. Its first copy is still judged."""
    workload, scheduled.guessed = scheduled.workload, ties.guessed
    if workload.pod.pod_affinity and snapshot.running is None and not ties.finds_company:
        scheduled.company_unchecked = True
        workload = replace(workload, pod=replace(workload.pod, pod_affinity=()))
    is_stopped = fits(scheduled.gates) is False and (
        not workload.own.count or scheduled.gates["accepted"].state == "fails"
    )
    return replace(workload, replicas=0) if is_stopped else workload


def _restore(scheduled: Scheduled, kept: int) -> None:
    """Admission and placing saw only the replicas beyond its own running pods."""
    more, allowance = scheduled.workload.replicas, scheduled.allowance
    scheduled.workload = replace(scheduled.workload, replicas=more + kept)
    if allowance:
        now, ever = min(allowance.now, more) + kept, min(allowance.eventually, more) + kept
        scheduled.allowance = replace(allowance, now=now, eventually=ever)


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
    policies = len(workloads) * snapshot.policies.governing * _COMPARISONS_A_POLICY
    if sum(weights) * nodes + rules * _COMPARISONS_A_RULE * (nodes + len(workloads)) + policies > MAX_COMPARISONS:
        place = f"on {nodes:,} nodes" if nodes else "with so many policies and rules about neighbours"
        raise TooLarge(f"{counted(len(workloads), 'workload')} are too many to check {place}. Split the file.", "text")
