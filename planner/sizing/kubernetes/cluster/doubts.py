"""What Nodefit does not model. It leaves no verdict where it can change one, and is only noted where it cannot."""

from collections.abc import Iterable, Sequence

from planner.sizing.findings import Finding, info, warning
from planner.sizing.gates import Gate
from planner.sizing.kubernetes.cluster.policies import Unread
from planner.sizing.kubernetes.cluster.workload import Doubt
from planner.sizing.wording import listed

POOL_KINDS = ("NodePool", "Provisioner", "EC2NodeClass", "NodeClass", "NodeOverlay")
TIME_SLICING = ("time-sliced GPUs", "a node offers each GPU several times, and pods share its memory")
_MOST_POLICIES = 5  # named for one workload


def doubt_finding(doubt: Doubt, matters: bool = True) -> Finding:
    message = f"Nodefit does not model {doubt.what}: {doubt.effect}."
    fix = "Confirm this on the cluster; it can change the verdict." if matters else "It does not change this verdict."
    return (warning if matters else info)("not_modelled", message, fix, line=doubt.line)


def unknown_gate(doubts: Iterable[Doubt]) -> Gate:
    distinct = list(dict.fromkeys(doubts))
    reason = f"Nodefit does not model {listed(dict.fromkeys(each.what for each in distinct), 'or')}."
    return Gate("unknown", reason, tuple(map(doubt_finding, distinct)))


def unread_doubt(policy: Unread) -> Doubt:
    return Doubt(f"the {policy.kind} {policy.name}".strip(), policy.cause, policy.line)


def unread_gate(policies: Sequence[Unread]) -> Gate:
    return unknown_gate(map(unread_doubt, policies[:_MOST_POLICIES]))
