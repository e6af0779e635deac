"""The parts of a cluster that are given apart. An update replaces those that it brings, and the rest stay."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import fields, replace
from typing import TypeVar

from planner.formats.policies.kinds import KINDS, KNOWN_WHEN_EMPTY, kind_of
from planner.sizing.kubernetes.cluster.kubelet import USUAL_DAEMONS
from planner.sizing.kubernetes.cluster.policies import Policies
from planner.sizing.kubernetes.cluster.snapshot import Running, Snapshot
from planner.sizing.slurm.accounting.kinds import BY_NAME
from planner.sizing.slurm.accounting.model import (
    ASSOCIATIONS_COMMAND,
    QOS_COMMAND,
    USAGE_COMMAND,
    Accounting,
    Association,
    Qos,
)
from planner.sizing.slurm.cluster.hosts import hostlist, names_in
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.cluster.state import Topology

# Kubernetes' are named as `kubectl get` takes them.
PART_OF_KIND = {"Node": "nodes", "Pod": "pods", "Namespace": "namespaces"} | {
    name: kind.plural for name, kind in KINDS.items()
}
_ACCOUNTING = {"usage": USAGE_COMMAND, "qos": QOS_COMMAND, "associations": ASSOCIATIONS_COMMAND}
TITLES = {part: f"{kind}{'es' if kind.endswith('s') else 's'}" for kind, part in PART_OF_KIND.items()} | {
    "nodes": "nodes",
    "pods": "pods",
    "namespaces": "namespaces",
    "config": "Slurm settings",
    "reservations": "reservations",
    "topology": "switches or blocks",
    "usage": "accounts' use",
    "qos": "QOS",
    "associations": "accounts and users",
    "groups": "users' groups",
}
_Row = TypeVar("_Row", Association, Qos)


def parts_in(snapshot: Snapshot | SlurmSnapshot) -> list[str]:
    """Those of which something is known."""
    if isinstance(snapshot, Snapshot):
        policies = snapshot.policies
        kinds = {kind_of(each.name, policy) for each in fields(policies) for policy in getattr(policies, each.name)}
        kinds |= {kind for kind in snapshot.listed_kinds if kind in KNOWN_WHEN_EMPTY}
        has = {PART_OF_KIND.get(kind, ""): True for kind in kinds}
        has |= {"pods": snapshot.use_known, "namespaces": bool(snapshot.namespaces)}
    else:
        state, accounts = snapshot.state, snapshot.state.accounting
        has = {part: bool(accounts and command not in accounts.missing) for part, command in _ACCOUNTING.items()}
        has["associations"] |= bool(accounts and accounts.associations and not has["usage"])
        has["qos"] |= bool(accounts and accounts.qos and not has["usage"])
        has |= {"config": state.config_known, "reservations": state.reservations is not None}
        has |= {"topology": bool(state.topology or state.topologies), "groups": bool(state.groups)}
    return [part for part in TITLES if has.get(part, part == "nodes")]


def keeping_kubernetes(new: Snapshot, old: Snapshot, kept: Collection[str]) -> Snapshot:
    """With the `kept` parts of the old one, but for its pods."""
    policies = {
        each.name: (
            *getattr(new.policies, each.name),
            *(one for one in getattr(old.policies, each.name) if PART_OF_KIND.get(kind_of(each.name, one)) in kept),
        )
        for each in fields(Policies)
    }
    nodes = tuple(replace(node, daemons={}, running={}) for node in old.nodes) if "nodes" in kept else new.nodes
    listed = (*new.listed_kinds, *(kind for kind in old.listed_kinds if PART_OF_KIND[kind] in kept))
    namespaces = (old if "namespaces" in kept else new).namespaces
    return Snapshot(nodes, namespaces=namespaces, policies=Policies(**policies), listed_kinds=listed)


def keeping_pods(new: Snapshot, old: Snapshot) -> tuple[Snapshot, list[str]]:
    """Pods stay on the node of the same name. Also gives the new nodes, which get the daemons of their type."""
    before, place = {node.name: node for node in old.nodes}, {node.name: at for at, node in enumerate(new.nodes)}
    daemons = {node.instance_type: node.daemons for node in old.nodes}
    nodes = tuple(
        replace(node, daemons=before[node.name].daemons, running=before[node.name].running)
        if node.name in before
        else replace(node, daemons=daemons.get(node.instance_type, USUAL_DAEMONS))
        for node in new.nodes
    )
    moved = {at: place[node.name] for at, node in enumerate(old.nodes) if node.name in place}
    groups = (
        replace(group, nodes={moved[at]: count for at, count in group.nodes.items() if at in moved})
        for group in (old.running.groups if old.running else ())
    )
    running = old.running and Running(tuple(group for group in groups if group.nodes))
    return replace(new, nodes=nodes, use_known=True, running=running), [name for name in place if name not in before]


def keeping_slurm(new: SlurmSnapshot, old: SlurmSnapshot, kept: Collection[str]) -> SlurmSnapshot:
    cluster, state, before = new.cluster, new.state, old.state

    def known(hosts: str) -> str:
        return hostlist(name for name in names_in(hosts) if new.can_name_nodes and name in new.places)

    def cut(topology: Topology) -> Topology:
        switches = tuple(replace(each, nodes=known(each.nodes)) for each in topology.switches)
        return replace(topology, switches=switches, blocks=tuple(map(known, topology.blocks)))

    if "config" in kept:  # its clock is not kept, since that is no longer the time
        cluster = replace(cluster, settings=tuple(dict((*old.cluster.settings, *cluster.settings)).items()))
        state = replace(state, version=state.version or before.version, config_known=True)
    if "reservations" in kept:
        reservations = (replace(each, nodes=known(each.nodes)) for each in before.reservations or ())
        state = replace(state, reservations=tuple(reservations))
    if "topology" in kept:
        named = {name: cut(each) for name, each in before.topologies.items()}
        state = replace(state, topology=before.topology and cut(before.topology), topologies=named)
    if "groups" in kept:
        state = replace(state, groups=before.groups)
    if before.accounting and not _ACCOUNTING.keys().isdisjoint(kept):
        state = replace(state, accounting=_accounts(state.accounting, before.accounting, kept))
    return SlurmSnapshot(cluster, new.nodes, state)


def _accounts(new: Accounting | None, old: Accounting, kept: Collection[str]) -> Accounting:
    """The three commands each show some fields of the same associations and QOS."""
    new = new or Accounting(missing=tuple(_ACCOUNTING.values()))

    def association(fresh: Association, saved: Association) -> Association:
        if "usage" in kept:
            fresh = replace(fresh, parent=saved.parent, is_default=saved.is_default, used=saved.used)
        return replace(fresh, qos=saved.qos, default_qos=saved.default_qos) if "associations" in kept else fresh

    def qos(fresh: Qos, saved: Qos) -> Qos:
        if "usage" in kept:
            fresh = replace(fresh, used=saved.used, by_user=saved.by_user, by_account=saved.by_account)
        if "qos" in kept:
            each = {name: value for name, value in saved.limits.items() if BY_NAME[name].pool in ("user", "account")}
            fresh = replace(fresh, flags=saved.flags, usage_factor=saved.usage_factor, limits={**each, **fresh.limits})
        return fresh

    bare_associations = (Association(a.account, a.user, a.partition, limits=a.limits) for a in old.associations)
    bare_qos = (Qos(each.name, limits=each.limits) for each in old.qos)
    associations = new.associations or (bare_associations if {"usage", "associations"} & {*kept} else ())
    if not new.associations and "associations" in kept:
        bare = zip(associations, old.associations, strict=True)
        associations = (replace(each, parent=saved.parent, is_default=saved.is_default) for each, saved in bare)
    still_there = {command for part, command in _ACCOUNTING.items() if part in kept and command not in old.missing}
    return Accounting(
        _filled(associations, old.associations, lambda each: (each.account, each.user, each.partition), association),
        _filled(new.qos or (bare_qos if {"usage", "qos"} & {*kept} else ()), old.qos, lambda each: each.name, qos),
        tuple(command for command in new.missing if command not in still_there),
    )


def _filled(
    rows: Iterable[_Row], saved: Iterable[_Row], key: Callable[[_Row], Hashable], fill: Callable[[_Row, _Row], _Row]
) -> tuple[_Row, ...]:
    before = {key(each): each for each in saved}
    return tuple(fill(each, before[key(each)]) if key(each) in before else each for each in rows)
