"""kube-scheduler's message on a Pending pod, in plain words. The patterns are those of its plugins up to 1.34."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from planner.sizing.resources import noun
from planner.sizing.wording import counted, quoted

_BODY = re.compile(
    r"\d+/\d+ nodes are available: (.*?)(?:\.? (?:no new claims|still not sched|preemption:|deallocation).*)?\.?\Z",
    re.DOTALL,
)
_PARTS = re.compile(r", (?=\d+ )")
_COUNT = re.compile(r"(\d{1,9}) (?:node\(s\) )?(.*)", re.DOTALL)
_MOVE = "Run it where its volume is, or restore a snapshot of the volume into a zone that has the nodes."
_MOST_CAUSES = 8


class _Words(NamedTuple):
    pattern: str
    text: str  # after a count of nodes, unless it is about the pod alone
    change: str
    is_final: bool = False  # no node that joins, and no pod that ends, mends it


# The most telling come first: a selector or a taint rules out the nodes that the pod was never meant for.
_WORDS = (
    _Words(
        r'persistentvolumeclaim "([^"]+)" not found',
        "its volume claim {} does not exist",
        "Create the claim, or correct its name.",
        True,
    ),
    _Words(
        r'persistentvolumeclaim "([^"]+)" (?:is being deleted|bound to non-existent)',
        "its volume claim {} is being deleted, or has lost its volume",
        "Create the claim again.",
        True,
    ),
    _Words(
        "unbound immediate PersistentVolumeClaims",
        "a volume claim of its is not bound",
        "Check the claim's storage class with `kubectl describe pvc`.",
    ),
    _Words("waiting for ephemeral volume controller", "its volume claim has not been made yet", "Wait a moment."),
    _Words(
        r"device class (\S+) does not exist",
        "the device class {} does not exist",
        "Correct its name, or install its driver.",
        True,
    ),
    _Words(
        r"(?i)could not find ResourceClaim|resourceclaim\S* .*not (?:found|created)",
        "its resource claim, or that claim's template, does not exist",
        "Create it, or correct its name.",
        True,
    ),
    _Words(
        "CEL runtime error",
        "a device selector fails on a device",
        "Check the attribute's name, or guard it with has().",
        True,
    ),
    _Words(
        "claim constraint would not be satisfied",
        "it claims All of a node's devices, which do not all meet its constraint",
        "Claim a count, or drop the constraint.",
        True,
    ),
    _Words("no nodes available", "the cluster has no nodes", "Add a node."),
    _Words(
        "ReadWriteOncePod",
        "ruled out since another pod has its ReadWriteOncePod volume",
        "Stop the other pod, or give each its own claim.",
    ),
    _Words(
        "PersistentVolume's node affinity|volume node affinity conflict|no available volume zone",
        "out of its volume's zone",
        _MOVE,
    ),
    _Words(
        "available persistent volumes to bind",
        "where its volume claim can get no volume",
        "Use a storage class that covers those nodes' zone, or add a volume.",
    ),
    _Words("max volume count", "at the limit of attached volumes", "Mount fewer volumes, or add a node."),
    _Words(
        "cannot allocate all claims",
        "without free devices that meet its resource claims",
        "Claim fewer devices, loosen the selectors, or wait for other claims to end.",
    ),
    _Words(
        "resourceclaim not available on the node",
        "away from the devices that its claim already has",
        "Give each pod its own claim, from a template.",
    ),
    _Words(r"Insufficient (\S+)", "short of {}", "Ask for less, wait for other pods to end, or add a node."),
    _Words("Too many pods", "out of pod slots", "Wait for other pods to end, or add a node."),
    _Words("free ports", "with its host port in use", "Use another host port."),
    _Words("existing pods anti-affinity", "near a pod whose anti-affinity avoids it", "Add a node."),
    _Words("pod anti-affinity", "near a pod that its anti-affinity avoids", "Make the rule preferred, or add a node."),
    _Words("pod affinity", "not near a pod that its affinity seeks", "Start the pods that it seeks."),
    _Words("topology spread", "ruled out by its topology spread", "Let the spread ScheduleAnyway, or add a node."),
    _Words("were unschedulable", "cordoned", "Uncordon a node."),
    _Words(r"taint(?:\(s\))? ?(?:\{([^:}]*))?", "with a taint that it does not tolerate {}", "Add a toleration."),
    _Words(
        r"node affinity|node selector|\[NodeAffinity\]",
        "not matched by its node selector or affinity",
        "Change the selector, or add a node that matches.",
    ),
)


@dataclass(frozen=True, slots=True)
class Told:
    text: str
    change: str
    is_final: bool
    is_known: bool = True


def causes_in(message: str) -> list[Told]:
    """The most telling first. One that is not known is given in the scheduler's own words."""
    body = found[1] if (found := _BODY.match(message)) else message
    ranked = sorted((_told(part) for part in _PARTS.split(body) if part), key=lambda each: each[0])
    # Of the nodes where it could evict pods, the scheduler says what would still be in its way.
    later = _BODY.match(message.partition("preemption: ")[2])
    seen = {len(_WORDS), *(rank for rank, _ in ranked)}
    more = [each for each in map(_told, _PARTS.split(later[1]) if later else ()) if each[0] not in seen]
    ranked += [(rank, replace(told, text=f"{told.text}, even after evictions")) for rank, told in more]
    return [told for _, told in ranked[:_MOST_CAUSES]]


def _told(part: str) -> tuple[int, Told]:
    count = _COUNT.fullmatch(part)
    for rank, words in enumerate(_WORDS):
        if found := re.search(words.pattern, part):
            subject = (found[1] if found.re.groups else "") or ""
            subject = noun(subject) if "Insufficient" in words.pattern else subject and quoted(subject)
            subject += "s" * subject.endswith(("GPU", "device", "slice", "core"))
            text = words.text.format(subject).strip()
            if count and not words.is_final:
                text = f"{counted(int(count[1]), 'node is', 'nodes are')} {text}"
            return rank, Told(text, words.change, words.is_final)
    return len(_WORDS), Told(f"the scheduler says {part[:300]!r}", "See `kubectl describe pod`.", False, False)
