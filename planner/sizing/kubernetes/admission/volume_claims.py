"""Looks up a pod's volume claims, and holds it to the nodes that their volumes reach."""

from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.findings import info
from planner.sizing.gates import Gate, Gates, first_sentence
from planner.sizing.kubernetes.admission.stages import Admitted
from planner.sizing.kubernetes.admission.volume_binding import Binding, ClaimLookup
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import FROM_POOL, Mounting, Reach, Requirement
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.wording import listed

_ANYWHERE = ((Requirement("metadata.name", "Exists", is_field=True),),)
MOST_ORDINALS = 2000  # of a StatefulSet, whose existing claims are looked up
_GIVE = "Give `kubectl get pvc,pv,storageclasses -A -o json` as inventory, or push the cluster."
_MOST_NAMED = 3


def _reach(name: str, binding: Binding) -> tuple[Reach, ...]:
    return () if binding.reach is None else (Reach(name, binding.reach),)


def volume_claims(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    return [
        _mounted(ClaimLookup(each, snapshot))
        if each.complete and (each.pod.volumes or each.lifecycle.own_claims)
        else Admitted(each)
        for each in roles
    ]


def _mounted(lookup: ClaimLookup) -> Admitted:
    role, reach, one_node, one_pod = lookup.role, list[Reach](), list[str](), list[str]()
    for name in role.pod.volumes:
        claim = lookup.claim(name)
        binding = lookup.binding(claim) if claim else lookup.missing(name)
        reach += _reach(name, binding)
        if claim and "ReadWriteOncePod" in claim.modes:
            one_pod.append(name)
        elif claim and claim.modes == ("ReadWriteOnce",) and (binding.attaches or binding.free):
            one_node.append(name)
    copies, pool = _of_each_copy(lookup)
    if not pool and len({tuple(one.terms for one in each) for each in copies}) == 1:
        reach, copies = [*reach, *copies[0]], []
    mounting = Mounting(
        tuple(reach), tuple(one_node), tuple(one_pod), tuple(copies) or None, pool, role.lifecycle.starts_in_order
    )
    role = replace(role, pod=replace(role.pod, mounting=mounting), doubts=(*role.doubts, *dict.fromkeys(lookup.doubts)))
    return Admitted(role, _gates(lookup))


def _of_each_copy(lookup: ClaimLookup) -> tuple[list[tuple[Reach, ...]], tuple[Reach, ...]]:
    """With the free volumes that new claims draw on. A StatefulSet's pod finds its ordinal's old claim."""
    role, lifecycle, snapshot = lookup.role, lookup.role.lifecycle, lookup.snapshot
    if not lifecycle.own_claims:
        return [], ()
    if role.checked_replicas > MOST_ORDINALS:
        lookup.unseen[f"the claims of over {MOST_ORDINALS:,} pods"] = None
        return [], ()
    first = lifecycle.first_ordinal + (role.own.kept if role.replicas else 0)
    copies: list[tuple[Reach, ...]] = [()] * role.checked_replicas
    pool: tuple[Reach, ...] = ()
    for template in lifecycle.own_claims:
        if template.name and snapshot.nodes and "PersistentVolumeClaim" not in snapshot.listed_kinds:
            lookup.unseen["the claims that its pods had before"] = None
        names = (f"{template.name}-{role.name}-{first + at}" for at in range(len(copies)))
        claims, subject = (
            [lookup.claim(name) if template.name else None for name in names],
            template.name or "of each pod",
        )
        fresh = Binding() if all(claims) else lookup.binding(template)
        new = _reach(subject, fresh)
        if fresh.free and pool:
            lookup.doubt("several claims on free volumes", "each pod needs them all on one node")
        elif fresh.free:
            pool, new = tuple(Reach(subject, each.reach or _ANYWHERE) for each in fresh.free), (FROM_POOL,)
        own = (_reach(subject, lookup.binding(claim)) if claim else new for claim in claims)
        copies = [(*before, *more) for before, more in zip(copies, own, strict=True)]
    return copies, pool


def _gates(lookup: ClaimLookup) -> Gates:
    if faults := tuple(dict.fromkeys(lookup.faults))[:_MOST_NAMED]:
        reason = first_sentence(faults[0])
        return {"nodes": Gate("fails", reason, faults, lead=f"Stays Pending. {reason}")}
    if not lookup.unseen:
        return {}
    names = list(lookup.unseen)
    shown = listed([*names[:_MOST_NAMED], *["others"] * (len(names) > _MOST_NAMED)])
    message = f"Not given: {shown}. Assumed: its volumes can be bound, and tie the pod to no zone."
    note = info("volume_claim_assumed", message, _GIVE, line=lookup.role.lifecycle.volume_line)
    reason = f"It has room, but its volumes are not known, and an EBS volume is in one zone. {_GIVE}"
    return {"nodes": Gate("unchecked", reason, (note,), caveat="Its volumes were not checked.")}
