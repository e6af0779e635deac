"""How the workloads of one file bear on each other through their rules about neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.snapshot import PodGroup, Snapshot
from planner.sizing.kubernetes.filters.ports import clash


@dataclass(slots=True)
class Ties:
    """One workload's. The others go by their positions in the file."""

    follows: set[int] = field(default_factory=set)  # its affinity seeks their pods, or its spread counts them
    is_followed: bool = False
    avoids: set[int] = field(default_factory=set)  # by anti-affinity or host ports, its own or theirs
    avoids_by: set[str] = field(default_factory=set)  # the topology keys of that anti-affinity
    finds_company: bool = False  # the file has a pod that meets its affinity, if only its own
    guessed: bool = False  # see Ledger.guessed

    def __bool__(self) -> bool:
        return bool(self.follows or self.is_followed or self.avoids)


def ties_between(pods: Sequence[Pod], snapshot: Snapshot) -> list[Ties]:
    ties = [Ties() for _ in pods]
    if not any(pod.minds_neighbours for pod in pods):
        return ties
    file = Ledger(Snapshot(namespaces=snapshot.namespaces), "now").fork()
    for position, pod in enumerate(pods):
        file.note(pod, {position: 1})
    for position, (pod, own) in enumerate(zip(pods, ties, strict=True)):
        file.guessed = False
        sought = _sought(pod, file)
        own.finds_company = bool(sought)
        own.follows = (sought | {_position(g) for each in pod.spread for g in file.selected_by(each.term)}) - {position}
        for other in own.follows:
            ties[other].is_followed = True
        avoided = [(_position(g), {term.topology_key}) for term in pod.anti_affinity for g in file.selected_by(term)]
        avoided += [
            (_position(g), set()) for each in pod.host_ports for g in file.on_port(each.port) if clash(pod, g.pod)
        ]
        for other, keys in avoided:
            for one, two in ((position, other), (other, position)) if other != position else ():
                ties[one].avoids.add(two)
                ties[one].avoids_by |= keys
        own.guessed = file.guessed
    return ties


def _sought(pod: Pod, file: Ledger) -> set[int]:
    found = [{_position(group) for group in file.selected_by(term, if_unsure=True)} for term in pod.pod_affinity]
    return set.intersection(*found) if found else set()


def _position(group: PodGroup) -> int:
    return next(iter(group.nodes))
