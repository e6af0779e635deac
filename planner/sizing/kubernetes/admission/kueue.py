"""Kueue, and with it HyperPod's task governance. The rules are in `kubernetes/kueue/`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from planner.sizing.findings import info
from planner.sizing.gates import Gate, Gates
from planner.sizing.kubernetes.admission.stages import Admitted, Allowance, pod_counts
from planner.sizing.kubernetes.cluster.doubts import unknown_gate
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.policies import Flavor, PodSet
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload
from planner.sizing.kubernetes.kueue.decision import Decision, EarlierJob, Queueing
from planner.sizing.kubernetes.kueue.flavors import Assignment, without
from planner.sizing.kubernetes.kueue.lookup import entry_of, local_queue
from planner.sizing.kubernetes.kueue.refusals import claims_gate, webhook_gate
from planner.sizing.kubernetes.kueue.words import decided_gate
from planner.sizing.kubernetes.supply.type_choice import is_unattached
from planner.sizing.quota import most_that_pass

_HYPERPOD_NAMESPACE = "hyperpod-ns-"  # task governance makes one for each team, and Kueue enforces its quota
_UNLABELLED = Doubt("task governance's admission policy", "it is reported to refuse a job with no queue label")
_POD_BY_POD = ("Deployment", "ReplicaSet")  # each of their pods is a workload of its own
_MOST_PARTS = 64  # that those pods are tried in
_EVICTION = Doubt("the end of the pods that Kueue preempts", "they leave their nodes to this job", changes="servers")


def kueue(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    job, policies = roles[0], snapshot.policies
    is_known = policies.local_queues or policies.cluster_queues or policies.unread_of("ClusterQueue", "LocalQueue")
    is_governed = job.pod.namespace.startswith(_HYPERPOD_NAMESPACE)
    if job.kind == "DaemonSet" or not all(each.complete for each in roles):
        return [Admitted(each) for each in roles]
    if (job.admission.queue or (is_known and local_queue(job, policies))) and (refusal := webhook_gate(job)):
        return [Admitted(each, {"accepted": refusal}) for each in roles]
    if not is_known:
        gates: Gates = {"quota": _unchecked(job, is_governed)} if job.admission.queue or is_governed else {}
        return [Admitted(each, gates) for each in roles]
    if job.admission.queue or local_queue(job, policies):
        return _queued(roles, snapshot, ledger)
    outside = Gate("passes", "It names no Kueue queue and its namespace has no default one, so Kueue leaves it alone.")
    return [Admitted(each, {"quota": unknown_gate([_UNLABELLED]) if is_governed else outside}) for each in roles]


def _unchecked(job: Workload, is_governed: bool) -> Gate:
    queue = "HyperPod team's Kueue queue" if is_governed else "Kueue queue"
    message = f"The job waits until its {queue} has quota, which is not checked."
    fix = "Give Kueue's objects as inventory, or push the cluster."
    finding = info("queue_unchecked", message, fix, line=job.admission.queue_line)
    return Gate(
        "unchecked", f"Its {queue} is not checked. {fix}", (finding,), caveat="Its Kueue queue was not checked."
    )


def _queued(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    """A job in a queue that is known: Kueue's decision, what it adds to the pods, and what may overturn it."""
    entry = entry_of(roles[0], snapshot)
    if isinstance(entry, Gate):
        return [Admitted(each, {"quota": entry}, Allowance(0, 0) if entry.state == "fails" else None) for each in roles]
    if of_claims := claims_gate(roles, entry.spec):
        return [
            Admitted(each, {"quota": of_claims}, Allowance(0, 0) if of_claims.state == "fails" else None)
            for each in roles
        ]
    earlier = [each for each in ledger.claims if isinstance(each, EarlierJob)]
    queueing = Queueing(snapshot, entry.spec.name, entry.priority, earlier, ledger.preemption_effort)
    counts = pod_counts(roles)

    def decide(index: int, count: int) -> Decision:
        return queueing.decide(_pod_sets(roles, [*counts[:index], count, *counts[index + 1 :]]))

    decision = decide(0, counts[0])
    assignment = decision.now if decision.admitted else decision.empty
    claim = EarlierJob(entry.spec.name, entry.priority)
    if decision.admitted:
        claim = replace(claim, wanted=assignment.wanted, victims=assignment.victims)
    claims = (claim,) if any(each.replicas for each in roles) else ()
    admitted = []
    for index, (role, count) in enumerate(zip(roles, counts, strict=True)):
        now = count if decision.admitted else most_that_pass(count, lambda n, at=index: decide(at, n).admitted)  # type: ignore[misc]
        ever = count if assignment.admits else most_that_pass(count, lambda n, at=index: decide(at, n).empty.admits)  # type: ignore[misc]
        flavors = _flavors_of(assignment, index, len(roles))
        allowance = Allowance(now, ever, entry.local.name, entry.spec.name, flavors)
        if decision.admitted:
            preempts = dict(Counter(each.job.namespace for each in assignment.victims))
            allowance = replace(allowance, borrows=_borrows(assignment, queueing), preempts=preempts)
        gate = decided_gate(decision, queueing, role, allowance)
        if doubts := list(_doubts(role, decision, queueing, allowance)):
            gate = _overruled(gate, unknown_gate(doubts))
        elif entry.unchecked and gate.state != "fails":
            gate = _overruled(gate, entry.unchecked)
        role = _on_flavors(
            role, [queueing.cohorts.flavors.get(name, Flavor()) for name in dict.fromkeys(flavors.values())]
        )
        role = replace(role, doubts=(*role.doubts, _EVICTION)) if allowance.preempts else role
        gate = replace(gate, findings=(*gate.findings, *entry.assumptions))
        admitted.append(Admitted(role, {"quota": gate}, allowance, () if index else claims))
    return admitted


def _overruled(gate: Gate, by: Gate) -> Gate:
    reason, lead = f"{by.reason} But for that: {gate.reason}", by.reason if by.state == "unknown" else ""
    return replace(by, reason=reason, lead=lead, findings=(*by.findings, *gate.findings))


def _pod_sets(roles: Sequence[Workload], counts: Sequence[int]) -> list[PodSet]:
    sets = [
        PodSet(pod=each.pod, count=count, wants_topology=bool(each.admission.topology))
        for each, count in zip(roles, counts, strict=True)
    ]
    if roles[0].kind not in _POD_BY_POD:
        return sets
    parts = min(counts[0], _MOST_PARTS)
    return [replace(sets[0], count=(counts[0] + part) // parts) for part in range(parts)]


def _flavors_of(assignment: Assignment, index: int, roles: int) -> Mapping[str, str]:
    """Pods that are admitted one by one may get several flavors, and then none is certain."""
    own = assignment.flavors if roles == 1 else assignment.flavors[index : index + 1]
    return own[0] if assignment.admits and all(each == own[0] for each in own) else {}


def _borrows(assignment: Assignment, queueing: Queueing) -> bool:
    usage = without(queueing.usage, assignment.victims)
    return any(amount and usage.borrows(queueing.queue, slot, amount) for slot, amount in assignment.wanted.items())


def _on_flavors(role: Workload, flavors: Sequence[Flavor]) -> Workload:
    labels = {key: value for each in flavors for key, value in each.labels.items()}
    tolerations = (*role.pod.tolerations, *(toleration for each in flavors for toleration in each.tolerations))
    role = replace(
        role, pod=replace(role.pod, node_selector={**role.pod.node_selector, **labels}, tolerations=tolerations)
    )
    if any(each.has_topology for each in flavors):
        role = replace(role, lifecycle=replace(role.lifecycle, needs_ready_nodes=True))
    return replace(role, helper=role.helper and is_unattached(role))


def _doubts(role: Workload, decision: Decision, queueing: Queueing, allowance: Allowance) -> Iterator[Doubt]:
    spec, cohorts, line = queueing.spec, queueing.cohorts, role.admission.queue_line
    flavors = set(allowance.flavors.values())
    if role.admission.may_shrink and not decision.admitted and allowance.eventually:
        yield Doubt("partial admission", "Kueue may start the job with fewer pods", line)
    if role.own.change and not decision.admitted and decision.empty.admits:
        yield Doubt("the quota that its own running pods hold in Kueue", "they give it back as they stop", line)
    if not decision.empty.admits:
        return
    for name in (name for name, only in spec.checks.items() if not only or flavors.intersection(only)):
        yield Doubt(f"the admission check {name}", "it may hold or reject the job once it has quota", line)
    if role.admission.topology == "required":
        yield Doubt("Kueue's topology-aware scheduling", "it admits the job only where one domain holds it", line)
    relatives = cohorts.rivals(queueing.queue)
    is_fair = any(cohorts.specs[each.name].shares_fairly for each in (queueing.queue, *relatives))
    if is_fair and spec.reclaims != "Never" and (decision.now.victims or not decision.now.admits):
        contested = [each.slot for each in decision.now.obstacles if each.slot.resource]
        if any(queueing.usage.borrows(each, slot) for each in relatives for slot in contested):
            yield Doubt("fair sharing", "it decides whose borrowed quota is taken back", line)
