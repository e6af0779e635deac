"""A workload that names no namespace meets the policies of the default one, or of the only one that has its queue."""

from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.findings import info
from planner.sizing.gates import Gate
from planner.sizing.kubernetes.admission.stages import Admitted
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import Pod, PodTerm
from planner.sizing.kubernetes.cluster.policies import Policies
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.wording import listed, quoted

GIVE_NAMESPACE = "Give its namespace to check its quota."
NAMESPACES_NAMED = 4


def namespaces_with(queue: str, policies: Policies) -> list[str]:
    return sorted({each.namespace for each in policies.local_queues if each.name == queue and each.namespace})


def assumed_namespace(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    first, policies = roles[0], snapshot.policies
    if not first.namespace_assumed:
        return [Admitted(each) for each in roles]
    owners = namespaces_with(first.admission.queue, policies)
    if len(owners) == 1 and (owner := owners[0]) != first.pod.namespace:
        message = (
            f"It names no namespace. Assumed: {owner}, the only one with the queue {quoted(first.admission.queue)}."
        )
        note = info("namespace_assumed", message, "Give the namespace.", line=first.line or None)
        return [Admitted(replace(each, pod=_moved(each.pod, owner), findings=(*each.findings, note))) for each in roles]
    namespaces = {each.namespace for each in (*policies.quotas, *policies.limit_ranges, *policies.local_queues)}
    others = sorted(each for each in namespaces if not first.is_in(each))
    if not others:
        return [Admitted(each) for each in roles]
    shown = [*others[:NAMESPACES_NAMED], *(["others"] if others[NAMESPACES_NAMED:] else [])]
    message = f"It names no namespace. Assumed: {first.pod.namespace}, so the quotas of {listed(shown)} do not apply."
    note = info("namespace_assumed", message, "Give the namespace.", line=first.line or None)
    if len(others) < len(namespaces):
        return [Admitted(replace(each, findings=(*each.findings, note))) for each in roles]
    gate = Gate("unchecked", f"{message} Give the namespace.", (note,), caveat=GIVE_NAMESPACE)
    return [Admitted(each, {"quota": gate}) for each in roles]


def _moved(pod: Pod, namespace: str) -> Pod:
    def moved(term: PodTerm) -> PodTerm:
        return replace(term, namespaces=(namespace,)) if term.namespaces == (pod.namespace,) else term

    return replace(pod.with_terms(moved), namespace=namespace)
