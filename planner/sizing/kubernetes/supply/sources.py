"""New nodes at a site: its NodePools, or else an estimate of the pod's type or a peer of a current node."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, info, warning
from planner.sizing.hardware import ec2_name, is_hyperpod_name
from planner.sizing.kubernetes.cluster.fit import copies_on
from planner.sizing.kubernetes.cluster.model import Node
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.kubernetes.filters import taints
from planner.sizing.kubernetes.karpenter.pools import PoolSupply
from planner.sizing.kubernetes.karpenter.unseen import with_default_pool
from planner.sizing.kubernetes.supply import type_labels
from planner.sizing.kubernetes.supply.model import Need, NodeOffer, Supply
from planner.sizing.kubernetes.supply.type_choice import choose_type, names_type

_ABOUT_THE_CHOICE = ("type_chosen", "type_from_manifest")


def supply_at(site: Site) -> Supply:
    assumed = _assumed_supply(site)
    if site.snapshot.policies.pools:
        return PoolSupply(site, assumed)
    if not site.setup.karpenter:
        return assumed

    def by_karpenter(workload: Workload, need: Need) -> NodeOffer:
        offer = assumed(workload, need)
        if not offer.template or is_hyperpod_name(offer.template.target.node.instance_type):
            return offer
        launch = with_default_pool(workload, offer.template, site)
        return offer.refused(launch) if launch else offer

    return by_karpenter


def _assumed_supply(site: Site) -> Supply:
    if site.snapshot.nodes:
        return lambda workload, need: _for_cluster(workload, need.nearest, site)

    def estimated(workload: Workload, need: Need) -> NodeOffer:
        if not (workload.helper and need.beside):
            return choose_type(workload, site.instance_type, site)
        if workload.elsewhere:
            message = "This role selects other nodes than its job's, and names no instance type. It was not checked."
            fix = "Give a cluster, or select a type for it."
            return NodeOffer(None, (info("role_unchecked", message, fix, line=workload.selector_line),))
        name = need.beside
        message = (
            f"This role names no instance type, so it was checked on its job's, {name}. It adds no node to the cost."
        )
        fix = "If the workers fill their nodes, it needs room on another."
        offer = choose_type(workload, name, site)
        return replace(offer, findings=(*offer.findings, info("type_from_job", message, fix, line=workload.line)))

    return estimated


def _for_cluster(workload: Workload, nearest: Node | None, site: Site) -> NodeOffer:
    """Pools scale from zero. A node of the same type, where the cluster has one, beats an estimate."""
    requests, nodes = workload.pod.requests, site.snapshot.nodes
    kind = nearest.instance_type if nearest else _sole_type(workload, nodes)
    hardware = site.catalogue.types.get(ec2_name(kind or ""))
    is_telling = hardware and hardware.vcpus and (hardware.accelerator or not accelerators(requests))
    offer = choose_type(workload, kind if is_telling else None, site)
    if (template := offer.template) is None:
        message = "A pool may add a node that fits, but nothing says of which instance type."
        unknown = info("new_node_unknown", message, "Give an instance type to see.", line=workload.line)
        return offer if names_type(workload) else NodeOffer(None, (unknown,))
    name = template.target.node.instance_type
    notes = [each for each in offer.findings if each.severity != "error" and each.code not in _ABOUT_THE_CHOICE]
    peers = [node for node in nodes if node.instance_type == name]
    room = _empty_room(workload, peers)
    peer = peers[max(room, key=room.__getitem__, default=0)] if peers else None
    lacks_plugin = peer and any(not peer.allocatable.get(device) for device in accelerators(requests))
    if not peer or lacks_plugin or type_labels.mismatch(workload.pod, template.hardware, name):
        return replace(offer, findings=(*notes, *template.target.findings))
    labels = (peer.labels, *(node.labels for node in peers))
    template = replace(template, target=site.target(peer, requests), granted=frozenset(), peers=labels)
    notes = [*_taint_note(workload, peer), *(each for each in notes if each.code == "labels_assumed")]
    return NodeOffer(template, tuple(notes), offer.barred)


def _empty_room(workload: Workload, nodes: Sequence[Node]) -> dict[int, int]:
    def left(name: str) -> list[int]:
        return [node.allocatable.get(name, 0) - node.daemons.get(name, 0) for node in nodes]

    return copies_on(workload.pod.requests, left, range(len(nodes)))


def _sole_type(workload: Workload, nodes: Sequence[Node]) -> str | None:
    """The type of the only nodes that could hold the pod, were they not ruled out."""
    able = {nodes[index].instance_type for index in _empty_room(workload, nodes)}
    return able.pop() if len(able) == 1 else None


def _taint_note(workload: Workload, peer: Node) -> Iterator[Finding]:
    lasting = [taint for taint in taints.barring_taints(peer) if not taint.key.startswith("node.kubernetes.io/")]
    if taint := taints.untolerated(lasting, taints.admitted_tolerations(workload.pod)):
        message = f"A new node of the same pool would have the taint {taints.taint_text(taint)} too."
        yield warning("new_node_tainted", message, "Add a toleration for it.", line=workload.line)
