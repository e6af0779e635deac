"""`kubectl describe pod`, as the Pod and the events that it shows. Its environment and commands are not read."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from planner.formats.kubectl.output import without_chatter
from planner.sizing.errors import BadInput, TooLarge

MAX_LINES = 20_000
_HEAD = 4096  # characters
_START = re.compile(r"\s*Name: +\S+ *\nNamespace: +\S+ *\n(?:.*\n){0,6}?Node: ")
_FIELD = re.compile(r"([^\s:][^:]{0,200}):(?:\s+(.*))?")
_EVENT = re.compile(r"Warning\s+(\w+)\s+\S+(?: \([^)]*\))?\s+(?:[\w./-]+(?:, \S+)?\s{2,})?(.*)")
_TOLERATION = re.compile(r"([^\s=:]*)(?:=([^\s:]*))?(?::(\w+))?(?: ?op=(Exists))?(?: for \d+s)?")


@dataclass
class _Block:
    """A line, and those that are indented under it."""

    text: str = ""
    inner: list["_Block"] = field(default_factory=list)

    @property
    def pair(self) -> tuple[str, str]:
        found = _FIELD.fullmatch(self.text)
        return (found[1], found[2] or "") if found else ("", self.text)

    @property
    def value(self) -> str:
        return "" if self.pair[1] == "<none>" else self.pair[1]

    @property
    def values(self) -> list[str]:
        return [each for each in (self.value, *(one.text for one in self.inner)) if each]

    def part(self, name: str) -> "_Block":
        return next((each for each in self.inner if each.pair[0] == name), _Block())


def _plain(text: str) -> str:
    """Chat programs turn runs of spaces into ones that do not break."""
    return without_chatter(text.replace("\N{NO-BREAK SPACE}", " ")).expandtabs()


def looks_like_described_pod(text: str) -> bool:
    return bool(_START.match(_plain(text[:_HEAD])))


def described_pods(text: str) -> str:
    """As a manifest."""
    lines = _plain(text).splitlines()
    if len(lines) > MAX_LINES:
        raise TooLarge(f"A description is limited to {MAX_LINES:,} lines. Describe one pod.", "text")
    pods: list[_Block] = []
    stack: list[tuple[int, _Block]] = []
    margin = next(len(each) - len(each.lstrip()) for each in lines if each.strip())
    for line in filter(str.strip, lines):
        depth, block = len(line) - len(line.lstrip()), _Block(line.strip())
        if depth == margin and block.pair[0] == "Name":
            pods.append(_Block())
            stack = [(-1, pods[-1])]
        while stack[-1][0] >= depth:
            stack.pop()
        stack[-1][1].inner.append(block)
        stack.append((depth, block))
    return json.dumps({"kind": "List", "items": [each for pod in pods for each in _objects(pod)]})


def _objects(pod: _Block) -> list[dict[str, Any]]:
    name, main, starting = pod.part("Name").value, pod.part("Containers").inner, pod.part("Init Containers").inner
    if not main:
        message = "The description shows no containers. Paste all of `kubectl describe pod`, with its indentation."
        raise BadInput(message, "text", "invalid_pod")
    events = [found.groups() for each in pod.part("Events").inner if (found := _EVENT.fullmatch(each.text))]
    volumes = (
        (each.pair[0], each.part("ClaimName").value, each.part("Medium").value) for each in pod.part("Volumes").inner
    )
    spec = {
        "nodeName": pod.part("Node").value.partition("/")[0],
        "priorityClassName": pod.part("Priority Class Name").value,
        "nodeSelector": _pairs(pod.part("Node-Selectors")),
        "tolerations": list(filter(None, map(_toleration, pod.part("Tolerations").values))),
        "containers": list(map(_container, main)),
        "initContainers": list(map(_container, starting)),
        "volumes": [_volume(*each) for each in volumes if each[1] or each[2]],
        "restartPolicy": "Never" if pod.part("Controlled By").value.partition("/")[0].endswith("Job") else "",
    }
    unscheduled = [message for reason, message in events if reason == "FailedScheduling"][-1:]
    status = {
        "phase": pod.part("Status").value.partition(" ")[0],
        "reason": pod.part("Reason").value,
        "message": pod.part("Message").value,
        "nominatedNodeName": pod.part("NominatedNodeName").value,
        "conditions": [
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": each}
            for each in unscheduled
        ],
        "containerStatuses": list(map(_container_status, (*starting, *main))),
    }
    metadata = {"name": name, "namespace": pod.part("Namespace").value, "labels": _pairs(pod.part("Labels"))}
    own = {"metadata": metadata, "spec": {key: value for key, value in spec.items() if value}, "status": status}
    about = {"apiVersion": "v1", "kind": "Event", "involvedObject": {"kind": "Pod", "name": name}}
    return [{"apiVersion": "v1", "kind": "Pod", **own}, *({**about, "reason": r, "message": m} for r, m in events)]


def _pairs(block: _Block) -> dict[str, str]:
    return {key: value for key, _, value in (each.partition("=") for each in block.values)}


def _toleration(text: str) -> dict[str, str] | None:
    found = _TOLERATION.fullmatch("" if text == "op=Exists" else text)
    if not found:
        return None
    fields = dict(zip(("key", "value", "effect", "operator"), found.groups(), strict=True))
    return {key: value for key, value in fields.items() if value} or {"operator": "Exists"}


def _volume(name: str, claim: str, medium: str) -> dict[str, Any]:
    return {
        "name": name,
        **({"persistentVolumeClaim": {"claimName": claim}} if claim else {"emptyDir": {"medium": medium}}),
    }


def _container(block: _Block) -> dict[str, Any]:
    sides = {side: dict(each.pair for each in block.part(side.title()).inner) for side in ("limits", "requests")}
    mounts = (each.text.split() for each in block.part("Mounts").inner)
    shm = [{"name": words[2], "mountPath": words[0]} for words in mounts if words[0] == "/dev/shm" and len(words) > 2]
    return {"name": block.pair[0], "image": block.part("Image").value, "resources": sides, "volumeMounts": shm}


def _container_status(block: _Block) -> dict[str, Any]:
    states = {"state": block.part("State"), "lastState": block.part("Last State")}
    told = {key: {each.value.lower(): {"reason": each.part("Reason").value}} for key, each in states.items()}
    return {"name": block.pair[0], **told}
