"""Required pod affinity and anti-affinity, as kube-scheduler's InterPodAffinity plugin filters by them."""

from collections import defaultdict

from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import Cause, Node, Pod, PodTerm
from planner.sizing.kubernetes.filters.selectors import selector_text


def term_text(term: PodTerm) -> str:
    return f"{selector_text(term.selector)} by {term.topology_key}"


class AffinityFilter:
    """Only a pod that matches all the terms counts, for any of them."""

    def __init__(self, pod: Pod, ledger: Ledger) -> None:
        self._terms, self._ledger = pod.pod_affinity, ledger
        self.applies = bool(self._terms)
        self._near: dict[str, set[str]] = {term.topology_key: set() for term in self._terms}
        self._is_own_kind = self.counts(pod)
        for group in ledger.selected_by(self._terms[0], if_unsure=True) if self._terms else ():
            if self.counts(group.pod):
                for key, values in self._near.items():
                    values.update(value for value, _ in ledger.domains(group, key))

    def counts(self, other: Pod) -> bool:
        return self.applies and all(self._ledger.matches(term, other, if_unsure=True) for term in self._terms)

    @property
    def is_first(self) -> bool:
        """The first of some pods that seek each other may go anywhere, or none of them could ever start."""
        return self._is_own_kind and not any(self._near.values())

    def rules_out(self, node: Node) -> Cause | None:
        for term in self._terms:
            value = node.labels.get(term.topology_key)
            if value is None or (value not in self._near[term.topology_key] and not self.is_first):
                return Cause("affinity", term_text(term))
        return None

    def add(self, other: Pod, node: Node) -> None:
        for key, values in self._near.items() if self.counts(other) else ():
            if key in node.labels:
                values.add(node.labels[key])


class AntiAffinity:
    """It works both ways: a pod also stays away from those whose terms select it."""

    def __init__(self, pod: Pod, ledger: Ledger) -> None:
        self._pod, self._ledger = pod, ledger
        self._own = [(term, Cause("anti_affinity", term_text(term))) for term in pod.anti_affinity]
        self._barred: dict[str, dict[str, Cause]] = defaultdict(dict)  # by label and its value
        for term, cause in self._own:
            for group in ledger.selected_by(term):
                self._barred[term.topology_key].update((v, cause) for v, _ in ledger.domains(group, term.topology_key))
        for term, group in ledger.avoiding(pod):
            for value, _ in ledger.domains(group, term.topology_key):
                self._barred[term.topology_key].setdefault(value, Cause("avoided", group.pod.namespace))
        self.applies = bool(self._own or self._barred)

    def rules_out(self, node: Node) -> Cause | None:
        for key, barred in self._barred.items():
            if (value := node.labels.get(key)) in barred:
                return barred[value]
        return None

    def add(self, other: Pod, node: Node) -> None:
        matches = self._ledger.matches
        barring = [(term, cause) for term, cause in self._own if matches(term, other)]
        if other is not self._pod:
            barring += [(t, Cause("avoided", other.namespace)) for t in other.anti_affinity if matches(t, self._pod)]
        for term, cause in barring:
            if term.topology_key in node.labels:
                self._barred[term.topology_key].setdefault(node.labels[term.topology_key], cause)
