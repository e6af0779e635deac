"""Where a pod's volumes let it run: kube-scheduler's VolumeBinding, VolumeZone and VolumeRestrictions plugins."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from planner.sizing.kubernetes.cluster.model import FROM_POOL, Cause, Mounting, Node, Pod, Reach
from planner.sizing.kubernetes.filters.selectors import holds

if TYPE_CHECKING:
    from planner.sizing.kubernetes.cluster.ledger import Ledger

_NOTHING = Mounting()


def out_of_reach(reaches: Iterable[Reach], node: Node) -> Cause | None:
    for reach in reaches:
        terms = filter(None, reach.terms)
        if not any(all(holds(r, node.name if r.is_field else node.labels.get(r.key)) for r in term) for term in terms):
            return Cause("claim" if reach.of_device else "volume", reach.subject)
    return None


def volumes_rule_out(pod: Pod, node: Node) -> Cause | None:
    return out_of_reach(pod.mounting.reach, node) if pod.mounting else None


class SoleUse:
    """The scheduler enforces ReadWriteOncePod. It ignores ReadWriteOnce, and a pod on a second node never starts."""

    def __init__(self, pod: Pod, ledger: "Ledger") -> None:
        self._pod, self._own = pod, pod.mounting or _NOTHING
        self.applies = bool(self._own.one_node or self._own.one_pod)
        self._at: dict[str, set[str]] = {claim: set() for claim in (*self._own.one_pod, *self._own.one_node)}
        for claim, names in self._at.items():
            names.update(ledger.nodes[at].name for group in ledger.mounting(pod.namespace, claim) for at in group.nodes)

    def rules_out(self, node: Node) -> Cause | None:
        for claim, names in self._at.items():
            if names and claim in self._own.one_pod:
                return Cause("volume_in_use", claim)
            if names and node.name not in names:
                return Cause("volume_attached", claim)
        return None

    def add(self, other: Pod, node: Node) -> None:
        for claim in other.volumes if other.namespace == self._pod.namespace else ():
            if claim in self._at:
                self._at[claim].add(node.name)


class OwnVolumes:
    """For copies that each have volumes of their own, in different places."""

    def __init__(self, pod: Pod, ledger: "Ledger") -> None:
        self._own = own = pod.mounting or _NOTHING
        self.applies, self._placed = own.each is not None, 0
        self._left, self._pool = Counter(own.each or ()), Counter(own.pool)
        for group in ledger.placed_groups() if self.applies else ():
            for index in Counter(group.nodes).elements():
                self.add(group.pod, ledger.nodes[index])

    def _free_on(self, node: Node) -> Reach | None:
        return next((each for each, left in self._pool.items() if left and not out_of_reach([each], node)), None)

    def _cause(self, copy: tuple[Reach, ...], node: Node) -> Cause | None:
        if FROM_POOL in copy and not self._free_on(node):
            return Cause("volume", self._own.pool[0].subject)
        return out_of_reach((each for each in copy if each != FROM_POOL), node)

    def _next_for(self, node: Node) -> tuple[Reach, ...] | Cause:
        """Of the copies that the node can take, one with the fewest other places to go."""
        own = self._own
        waiting = (
            (own.each or ())[self._placed : self._placed + 1] if own.in_order else sorted(+self._left, key=len)[::-1]
        )
        causes = [self._cause(each, node) for each in waiting]
        able = (each for each, cause in zip(waiting, causes, strict=True) if cause is None)
        return next(able, next(filter(None, causes), Cause("volume", "of each pod")))

    def rules_out(self, node: Node) -> Cause | None:
        found = self._next_for(node) if self.applies else None
        return found if isinstance(found, Cause) else None

    def add(self, other: Pod, node: Node) -> None:
        if not self.applies or other.mounting is not self._own:
            return
        if not isinstance(taken := self._next_for(node), Cause):
            self._left[taken] -= 1
            if FROM_POOL in taken and (free := self._free_on(node)):
                self._pool[free] -= 1
        self._placed += 1


def copies_compete(pod: Pod) -> bool:
    """Whether one copy may take the only place of another, since their volumes' places overlap."""
    places = set(pod.mounting.each or ()) if pod.mounting else set()
    sizes = (sum(len(r.values) for reach in each for term in reach.terms for r in term) for each in places)
    return len(places) > 1 and any(each != 1 for each in sizes)
