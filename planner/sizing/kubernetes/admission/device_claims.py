"""Looks up a pod's resource claims, and works out how many copies each node has the devices for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from planner.sizing.findings import error, info
from planner.sizing.gates import Gate
from planner.sizing.kubernetes.admission.stages import Admitted
from planner.sizing.kubernetes.claims.matching import NotFollowed, SelectorFails
from planner.sizing.kubernetes.claims.room import DeviceRoom, device_room
from planner.sizing.kubernetes.cluster.claims import CLAIMED_GPUS, GPU_DRIVER, DeviceClaim
from planner.sizing.kubernetes.cluster.doubts import unread_doubt
from planner.sizing.kubernetes.cluster.fit import copies
from planner.sizing.kubernetes.cluster.ledger import Horizon, Ledger
from planner.sizing.kubernetes.cluster.lifecycle import Claimed
from planner.sizing.kubernetes.cluster.model import (
    HOSTNAME_LABEL,
    ClaimUse,
    Mounting,
    Node,
    PodTerm,
    Reach,
    Requirement,
)
from planner.sizing.kubernetes.cluster.policy import can_be_looked_up
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload
from planner.sizing.resources import NVIDIA_GPU, plus
from planner.sizing.wording import choices, quoted

_SHARES = "resource claim"  # no real label has such a key
_KINDS = ("DeviceClass", "ResourceSlice", "ResourceClaim", "ResourceClaimTemplate")
_GIVE = "give `kubectl get deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates -A -o json` too"


class _Fault(Exception):
    """The finding's code, its message and its fix."""


def device_claims(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    return [
        _claiming(each, snapshot, ledger) if each.pod.claims and each.complete else Admitted(each) for each in roles
    ]


def _claiming(role: Workload, snapshot: Snapshot, ledger: Ledger) -> Admitted:
    line = role.lifecycle.claim_line
    named = dict.fromkeys(each for each in role.pod.claims if each.name)  # a claim that is named twice is still one
    uses = [*named, *(each for each in role.pod.claims if not each.name)]
    try:
        if unread := snapshot.policies.unread_of(*_KINDS):
            return Admitted(replace(role, doubts=(*role.doubts, unread_doubt(unread[0]))))
        found = [(use, _claim(use, role, snapshot)) for use in uses]
        if unfollowed := next((claim.unfollowed for _, claim in found if claim.unfollowed), None):
            raise NotFollowed(unfollowed, "that decides which devices a claim gets")
        if snapshot.nodes and "ResourceSlice" in snapshot.listed_kinds:
            return Admitted(_on_cluster(role, found, snapshot, ledger))
        return Admitted(_on_estimate(role, [claim for _, claim in found], snapshot))
    except NotFollowed as doubt:
        return Admitted(replace(role, doubts=(*role.doubts, Doubt(doubt.args[0], doubt.args[1], line))))
    except SelectorFails as failure:
        message = (
            f"The selector {quoted(failure.args[0])} reads an attribute that a device lacks, which stops the scheduler."
        )
        fault = error("device_selector_fails", message, "Check its spelling, or guard it with has().", line=line)
    except _Fault as missing:
        fault = error(missing.args[0], missing.args[1], missing.args[2], line=line)
    nowhere = _reaching(role, [Reach("", (), of_device=True)])
    return Admitted(nowhere, {"nodes": Gate("fails", fault.message, (fault,), lead=f"Stays Pending. {fault.message}")})


def _claim(use: ClaimUse, role: Workload, snapshot: Snapshot) -> DeviceClaim:
    policies, namespace, name = snapshot.policies, role.pod.namespace, use.name or use.template
    kind, among = (
        ("ResourceClaim", policies.device_claims) if use.name else ("ResourceClaimTemplate", policies.claim_templates)
    )
    if found := policies.named(among, name, namespace):
        return found
    is_elsewhere = role.namespace_assumed and any(each.name == name for each in among)
    if kind not in snapshot.listed_kinds or is_elsewhere or not can_be_looked_up(name):
        raise NotFollowed(
            f"resource claims on the {kind} {quoted(name)}, which was not given", f"put it in the file, or {_GIVE}"
        )
    fix = choices(
        name, (each.name for each in among if each.namespace == namespace), "Create it, or check the namespace."
    )
    raise _Fault("resource_claim_missing", f"The namespace {namespace} has no {kind} {quoted(name)}.", fix)


def _reaching(role: Workload, reach: Sequence[Reach]) -> Workload:
    own = role.pod.mounting or Mounting()
    return replace(role, pod=replace(role.pod, mounting=replace(own, reach=(*own.reach, *reach)))) if reach else role


def _with_gpus(role: Workload, count: int) -> Workload:
    """So that costs, pictures and the gpu_memory gate count them like any others."""
    requests = plus(role.pod.requests, {NVIDIA_GPU: count}) if count else role.pod.requests
    return replace(role, pod=replace(role.pod, requests=requests), claimed=replace(role.claimed, gpus=count))


def _on_estimate(role: Workload, claims: Sequence[DeviceClaim], snapshot: Snapshot) -> Workload:
    if snapshot.nodes:
        raise NotFollowed("resource claims on a cluster whose slices were not given", _GIVE)
    requests = [request for claim in claims for request in claim.requests]
    counts = [
        one.count or 0 for one, *more in requests if one.device_class == GPU_DRIVER and not (more or one.selectors)
    ]
    is_shared = role.replicas > 1 and any(each.name for each in role.pod.claims)
    if (
        len(counts) < len(requests)
        or not all(counts)
        or is_shared
        or any(claim.matches or claim.allocated for claim in claims)
    ):
        raise NotFollowed("these resource claims on a node that is only estimated", f"with a cluster's nodes, {_GIVE}")
    message = f"Assumed: NVIDIA's DRA driver publishes the node's GPUs. Its claims take {sum(counts)}."
    note = info(
        "dra_driver_assumed", message, "Without the driver the pods stay Pending.", line=role.lifecycle.claim_line
    )
    return _with_gpus(replace(role, findings=(*role.findings, note)), sum(counts))


def _on_cluster(
    role: Workload, found: Sequence[tuple[ClaimUse, DeviceClaim]], snapshot: Snapshot, ledger: Ledger
) -> Workload:
    role = _reaching(role, [Reach(c.name, c.reach, of_device=True) for _, c in found if c.reach is not None])
    wanted = [(use, claim) for use, claim in found if claim.allocated is None and claim.requests]
    if not wanted:
        return role
    claims = [replace(claim, name="", namespace="", line=None, listed=False) for _, claim in wanted]
    _require_classes(claims, snapshot)
    shared = [use.name for use, _ in wanted if use.name]
    if shared and len(shared) < len(wanted) and role.replicas > 1:
        raise NotFollowed("a shared claim beside a claim for each pod", "the first pod decides the node of the rest")
    allowed = ledger.node_filter.allowed(role.pod).nodes
    key = (*claims, tuple(allowed), *map(id, role.own.leaving))
    if not isinstance(room := ledger.worked_out.get(key), DeviceRoom):
        room = ledger.worked_out[key] = device_room(claims, snapshot, allowed, role.own.leaving)
    if room.stops_on is not None:
        raise _stopped(role, [snapshot.nodes[at] for at in room.stops_on])
    if room.may_be_more and sum(room.copies["now"]) < (1 if shared else role.checked_replicas):
        doubt = Doubt(
            "a fallback to All in firstAvailable",
            "Kubernetes 1.34.3 fails to allocate one",
            role.lifecycle.claim_line,
            "pool",
        )
        role = replace(role, doubts=(*role.doubts, doubt))
    if "ResourceClaim" not in snapshot.listed_kinds and (snapshot.running is None or snapshot.running.claiming):
        doubt = Doubt("the devices of claims that were not given", _GIVE, role.lifecycle.claim_line)
        role = replace(role, doubts=(*role.doubts, doubt))
    if shared and role.replicas > 1:
        return _sharing(role, shared[0], room, ledger)
    column = f"claims {hash(tuple(claims))}"  # roles with the same claims draw on one count
    _add_column(ledger, column, room.copies)
    _add_column(ledger, CLAIMED_GPUS, room.free_gpus)
    return _with_gpus(replace(role, claimed=Claimed(column, is_plain=room.is_plain)), room.gpus)


def _stopped(role: Workload, nodes: Sequence[Node]) -> Exception:
    """One such node keeps the pod off all the others, if the pod gets as far as its devices."""
    if role.pod.minds_neighbours or not any(copies(role.pod.requests, each.free) for each in nodes):
        return NotFollowed("a claim for All of devices that break its constraint", "the scheduler stops there")
    message = f"It claims All of a node's devices, and those of {nodes[0].name} break its constraint."
    return _Fault(
        "device_selector_fails", f"{message} That stops the scheduler.", "Claim a count, or drop the constraint."
    )


def _add_column(ledger: Ledger, name: str, counts: Mapping[Horizon, list[int]]) -> None:
    """Each role fills in only the nodes that it may use."""
    before = ledger.columns.get(name)
    if before != counts:
        ledger.columns[name] = {
            when: list(map(max, own, before[when])) if before else own for when, own in counts.items()
        }


def _sharing(role: Workload, name: str, room: DeviceRoom, ledger: Ledger) -> Workload:
    """The first pod's node gets the devices, and the others must follow it there, as if by affinity."""
    pod, column = role.pod, f"claim {role.pod.namespace}/{name}"
    if pod.pod_affinity:
        raise NotFollowed("a shared claim beside pod affinity", "the first pod decides the node of the rest")
    _add_column(
        ledger, column, {when: [role.replicas * bool(each) for each in own] for when, own in room.copies.items()}
    )
    term = PodTerm(HOSTNAME_LABEL, (Requirement(_SHARES, "In", (name,)),), (pod.namespace,))
    pod = replace(pod, labels={**pod.labels, _SHARES: name}, pod_affinity=(term,))
    return replace(role, pod=pod, claimed=Claimed(column, is_plain=False))


def _require_classes(claims: Sequence[DeviceClaim], snapshot: Snapshot) -> None:
    names = [each.name for each in snapshot.policies.device_classes]
    for name in (each.device_class for claim in claims for request in claim.requests for each in request):
        if name not in names and "DeviceClass" not in snapshot.listed_kinds:
            raise NotFollowed(f"the DeviceClass {quoted(name)}, which was not given", _GIVE)
        if name not in names:
            raise _Fault(
                "resource_claim_missing",
                f"The cluster has no DeviceClass {quoted(name)}.",
                choices(name, names, "Install its driver."),
            )
