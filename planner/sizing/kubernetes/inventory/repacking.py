"""How many whole accelerator nodes would come free if the pods on partly used ones were packed together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from planner.sizing.kubernetes.cluster.fit import asked
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.filters.ports import clash
from planner.sizing.kubernetes.filters.selectors import selectors_rule_out
from planner.sizing.kubernetes.inventory.use import NodeUse

_NODES_TRIED = 64  # for one pod, so that the time stays linear


def nodes_freed(snapshot: Snapshot, uses: Iterable[NodeUse]) -> Counter[str]:
    """By instance type. The least used nodes are emptied first, onto the most used of the same type and taints.

    It is what a greedy packing finds, so a better one may free more. A pod stays put if a rule ties it to more than
    its own node: affinity, a spread, or anti-affinity over zones.
    """
    index_of = {node.name: index for index, node in enumerate(snapshot.nodes)}
    mover, freed = _Mover(snapshot), Counter[str]()
    pools: dict[object, list[tuple[int, int]]] = defaultdict(list)
    for use in uses:
        index, devices = index_of[use.node.name], use.accelerators
        if mover.movable.get(index) and devices.in_use < devices.total and not use.states:
            pools[use.node.instance_type, frozenset(use.node.taints)].append((devices.in_use, index))
    for pool in pools.values():
        fullest_first = [index for _, index in sorted(pool, reverse=True)]
        while len(fullest_first) > 1:
            source = fullest_first.pop()
            freed[snapshot.nodes[source].instance_type] += mover.empties(source, fullest_first)
    return +freed


class _Mover:
    def __init__(self, snapshot: Snapshot) -> None:
        self._ledger = ledger = Ledger(snapshot, "now").fork()
        groups = snapshot.running.groups if snapshot.running else ()
        terms = {term for group in groups for term in group.pod.anti_affinity}
        self._wide = {term for term in terms if not ledger.node_filter.tells_apart(term.topology_key)}
        self._first_open: dict[tuple[int, frozenset[tuple[str, int]]], int] = {}  # in a pool, for pods of one size
        self._staying: dict[int, list[Pod]] = defaultdict(list)  # daemons
        self.movable: dict[int, list[Pod]] = defaultdict(list)
        for group in groups:
            for index, count in () if group.terminating else group.nodes.items():
                (self._staying if group.stay == "daemon" else self.movable)[index] += [group.pod] * count

    def empties(self, source: int, pool: Sequence[int]) -> bool:
        """Moves all of a node's pods, or none."""
        moves: list[tuple[Pod, int]] = []
        for pod in self.movable[source]:
            target = None if self._is_tied(pod) else self._target(pod, pool)
            if target is None:
                for moved, index in moves:
                    self._take(moved, index, -1)
                    self.movable[index].pop()
                return False
            self._take(pod, target, 1)
            self.movable[target].append(pod)
            moves.append((pod, target))
        return True

    def _is_tied(self, pod: Pod) -> bool:
        is_avoided = any(self._ledger.matches(term, pod, if_unsure=True) for term in self._wide)
        return bool(pod.pod_affinity or pod.spread or self._wide.intersection(pod.anti_affinity) or is_avoided)

    def _take(self, pod: Pod, index: int, sign: int) -> None:
        for name, wanted in asked(pod.requests).items():
            self._ledger.left(name)[index] -= sign * wanted

    def _target(self, pod: Pod, pool: Sequence[int]) -> int | None:
        has_room = self._ledger.room_test(pod)
        size = (pool[0], frozenset(pod.requests.items()))
        first = self._first_open.get(size, 0)
        while first < len(pool) and not has_room(pool[first]):
            first += 1
        self._first_open[size] = first
        return next((at for at in pool[first : first + _NODES_TRIED] if has_room(at) and self._may_join(pod, at)), None)

    def _may_join(self, pod: Pod, index: int) -> bool:
        def avoids(one: Pod, other: Pod) -> bool:
            return any(self._ledger.matches(term, other, if_unsure=True) for term in one.anti_affinity)

        present = (*self._staying[index], *self.movable[index])
        others = (each for each in present if each.minds_neighbours or pod.minds_neighbours)
        is_barred = any(clash(pod, each) or avoids(pod, each) or avoids(each, pod) for each in others)
        return not is_barred and not selectors_rule_out(pod, self._ledger.nodes[index])
