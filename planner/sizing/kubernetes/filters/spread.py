"""Topology spread constraints with DoNotSchedule, as kube-scheduler's PodTopologySpread plugin filters by them."""

from collections import Counter

from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import Cause, Node, Pod, Spread
from planner.sizing.kubernetes.filters.by_node import NodeFilter, node_cause
from planner.sizing.kubernetes.filters.selectors import selectors_rule_out
from planner.sizing.kubernetes.filters.taints import taints_rule_out


class EvenSpread:
    def __init__(self, pod: Pod, ledger: Ledger) -> None:
        self.applies = bool(pod.spread)
        self._constraints = [_Domains(pod, each, ledger) for each in pod.spread]

    def rules_out(self, node: Node) -> Cause | None:
        for each in self._constraints:
            if not each.allows(node):
                return each.cause
        return None

    def add(self, other: Pod, node: Node) -> None:
        for each in self._constraints:
            each.add(other, node)


def is_counted(spread: Spread, pod: Pod, ledger: Ledger) -> bool:
    """A constraint with an empty selector counts no pod, though it selects them all."""
    return bool(spread.term.selector) and ledger.matches(spread.term, pod)


class _Domains:
    """One constraint's pods in each domain. A node that is too small or too busy still makes a domain."""

    def __init__(self, pod: Pod, spread: Spread, ledger: Ledger) -> None:
        self._pod, self._spread, self._ledger, self._key = pod, spread, ledger, spread.term.topology_key
        self.cause = Cause("spread", self._key)
        self._itself = int(ledger.matches(spread.term, pod))
        policies = ((selectors_rule_out, spread.honors_selectors), (taints_rule_out, spread.honors_taints))
        self._filters: list[NodeFilter] = [rule for rule, is_honored in policies if is_honored]
        members = self._members()
        self._known = dict.fromkeys((ledger.nodes[index].name for index in members), True)
        self._counts = dict.fromkeys(members.values(), 0)
        for group in ledger.selected_by(spread.term) if spread.term.selector else ():
            for index, count in () if group.terminating else group.nodes.items():
                if index in members:
                    self._counts[members[index]] += count
        self._levels = Counter(self._counts.values())  # how many domains have each count
        self._fewest = min(self._levels, default=0)

    def _members(self) -> dict[int, str]:
        """The nodes that count, by index, with their domains."""
        ledger = self._ledger
        current = ledger.node_filter.allowed(self._pod, self._filters).nodes
        for each in self._pod.spread:
            values = ledger.node_filter.values(each.term.topology_key)
            current = [index for index in current if values[index] is not None]
        new = [i for i in range(len(ledger.snapshot.nodes), len(ledger.nodes)) if self._is_member(ledger.nodes[i])]
        return {index: ledger.nodes[index].labels[self._key] for index in (*current, *new)}

    def _is_member(self, node: Node) -> bool:
        has_keys = all(each.term.topology_key in node.labels for each in self._pod.spread)
        return has_keys and node_cause(self._pod, node, self._filters) is None

    def allows(self, node: Node) -> bool:
        value = node.labels.get(self._key)
        if value is None:
            return False
        fewest = self._fewest if len(self._counts) >= self._spread.min_domains else 0
        return self._counts.get(value, 0) + self._itself - fewest <= self._spread.max_skew

    def add(self, other: Pod, node: Node) -> None:
        if node.name not in self._known:
            self._known[node.name] = self._is_member(node)
        if self._known[node.name]:
            value = node.labels[self._key]
            before = self._counts.get(value)
            self._counts[value] = (before or 0) + is_counted(self._spread, other, self._ledger)
            self._levels[self._counts[value]] += 1
            if before is not None:
                self._levels[before] -= 1
                if not self._levels[before]:
                    del self._levels[before]
            self._fewest = min(self._levels)
