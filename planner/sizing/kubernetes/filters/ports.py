"""Host ports, as kube-scheduler's NodePorts plugin filters by them."""

from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import ANY_ADDRESS, Cause, HostPort, Node, Pod


def clash(pod: Pod, other: Pod) -> HostPort | None:
    """A port of `pod` that `other` holds too."""
    for own in pod.host_ports:
        for theirs in other.host_ports:
            same_address = own.address == theirs.address or ANY_ADDRESS in (own.address, theirs.address)
            if (own.port, own.protocol) == (theirs.port, theirs.protocol) and same_address:
                return own
    return None


class HostPorts:
    def __init__(self, pod: Pod, ledger: Ledger) -> None:
        self._pod, self.applies = pod, bool(pod.host_ports)
        self._taken: dict[str, Cause] = {}  # by the node's name
        for port in dict.fromkeys(each.port for each in pod.host_ports):
            for group in ledger.on_port(port):
                if cause := self._cause(group.pod):
                    self._taken.update((ledger.nodes[index].name, cause) for index in group.nodes)

    def _cause(self, other: Pod) -> Cause | None:
        held = clash(self._pod, other)
        return Cause("port", f"{held.port}/{held.protocol}") if held else None

    def rules_out(self, node: Node) -> Cause | None:
        return self._taken.get(node.name)

    def add(self, other: Pod, node: Node) -> None:
        if cause := self._cause(other):
            self._taken[node.name] = cause
