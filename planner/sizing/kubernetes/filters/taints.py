"""Taints, with those that stand for a node's state, and the tolerations that let a pod past them."""

from collections.abc import Iterable

from planner.sizing.kubernetes.cluster.model import Cause, Node, Pod, Taint, Toleration
from planner.sizing.kubernetes.cluster.pod_resources import is_extended

CORDONED = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
NOT_READY = Taint("node.kubernetes.io/not-ready", "NoSchedule")
UNREACHABLE = Taint("node.kubernetes.io/unreachable", "NoSchedule")
BARRING_EFFECTS = ("NoSchedule", "NoExecute")


def admitted_tolerations(pod: Pod) -> tuple[Toleration, ...]:
    """With those that EKS's ExtendedResourceToleration plugin adds for the devices that the pod asks for."""
    added = [Toleration(name, "Exists", effect="NoSchedule") for name in pod.requests if is_extended(name)]
    return (*pod.tolerations, *added)


def tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    return toleration.operator == "Exists" or toleration.value == taint.value


def barring_taints(node: Node) -> tuple[Taint, ...]:
    """With those that the node controller gives a cordoned or unready node, which a list may lack."""
    taints = [taint for taint in node.taints if taint.effect in BARRING_EFFECTS]
    if not node.ready and UNREACHABLE not in taints:
        taints.insert(0, NOT_READY)
    if node.cordoned:
        taints.insert(0, CORDONED)
    return tuple(taints)


def untolerated(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> Taint | None:
    return next((taint for taint in taints if not any(tolerates(each, taint) for each in tolerations)), None)


def taint_text(taint: Taint) -> str:
    return f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"


def taints_rule_out(pod: Pod, node: Node) -> Cause | None:
    taint = untolerated(barring_taints(node), admitted_tolerations(pod))
    if taint is None:
        return None
    if taint.key == CORDONED.key:
        return Cause("cordoned")
    return Cause("not_ready") if taint.key in (NOT_READY.key, UNREACHABLE.key) else Cause("taint", taint_text(taint))
