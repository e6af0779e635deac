"""`kubectl get nodes` as JSON or YAML, and `kubectl describe nodes`, as the nodes that sizing needs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeGuard

from planner.formats.kubectl.describe import described_nodes, looks_like_description, too_many_nodes
from planner.formats.kubectl.output import by_kind, collector_paused, documents, require_kind, without_chatter
from planner.sizing.errors import BadInput
from planner.sizing.kubernetes.cluster.model import INSTANCE_TYPE_LABEL, Node, Taint
from planner.sizing.kubernetes.inventory.groups import OLD_INSTANCE_TYPE_LABEL
from planner.sizing.quantities import INT64_MAX, KIB, amount, quantities
from planner.sizing.resources import CPU, Resources
from planner.sizing.wording import quoted

MAX_NODES = 100_000  # the largest cluster that EKS supports
MAX_RESOURCE_NAMES = 1000  # different ones in a list
MAX_TAINTS = 100  # on one node
MAX_NAME = 317  # characters of a label key or resource name: a 253-character prefix, "/" and 63
COMMAND = "kubectl get nodes -o json"
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_HEAD = 8192  # characters that `looks_like_node_list` reads
_KIND = re.compile(r"""\bkind["']?: *["']?(\w+)""")
_TABLE = re.compile(r"\s*NAME +STATUS +ROLES")
_NOTHING = re.compile(r"\s*+(?:No resources found.*+\s*+)?\Z")
_EMPTY: dict[str, Any] = {}


def looks_like_node_list(text: str) -> bool:
    """From the first few kilobytes alone."""
    head = text[:_HEAD].replace("\r", "").lstrip("\ufeff")
    kind = next((kind for kind in _KIND.findall(head) if kind != "List"), None)
    return kind in ("Node", "NodeList") or looks_like_description(head) or bool(_TABLE.match(head))


@collector_paused()
def read_nodes(text: str) -> tuple[Node, ...]:
    """Every node, in the order given. Nodes with equal resources or taints share one object for them."""
    objects = objects_in(without_chatter(text))
    require_nodes(objects)
    return nodes_of(objects["Node"])


def require_nodes(objects: Mapping[str, list[dict[str, Any]]]) -> None:
    require_kind(objects, "Node", COMMAND)
    if not objects.get("Node"):
        message = f"The list has no nodes. Check kubectl's context, then give the output of `{COMMAND}`."
        raise BadInput(message, "text", "no_nodes")


def nodes_of(items: list[dict[str, Any]]) -> tuple[Node, ...]:
    if len(items) > MAX_NODES:
        raise too_many_nodes(MAX_NODES)
    nodes = _Reader().nodes(items)
    if len({node.name for node in nodes}) < len(nodes):
        [(name, _)] = Counter(node.name for node in nodes).most_common(1)
        raise BadInput(f"Node {quoted(name)} is listed twice. Give each node once.", "text", "duplicate_node")
    if not any(any(node.allocatable.values()) for node in nodes):
        message = f"No node reports any capacity. Wait for the nodes to register, and give all of `{COMMAND}`."
        raise BadInput(message, "text", "no_capacity")
    return nodes


def node_items(nodes: Iterable[Node]) -> list[dict[str, Any]]:
    return [
        {
            "metadata": {"name": node.name, "labels": node.labels},
            "spec": {
                "unschedulable": node.cordoned,
                "taints": [{"key": t.key, "value": t.value, "effect": t.effect} for t in node.taints],
            },
            "status": {
                "capacity": quantities(node.capacity),
                "allocatable": quantities(node.allocatable),
                "conditions": [{"type": "Ready", "status": str(node.ready)}],
            },
        }
        for node in nodes
    ]


def objects_in(text: str) -> dict[str, list[dict[str, Any]]]:
    """By kind. `text` has been through `without_chatter`."""
    if _NOTHING.match(text):
        return {}
    if _TABLE.match(text):
        raise BadInput(f"kubectl's table shows no resources. Give the output of `{COMMAND}`.", "text", "wrong_kind")
    if looks_like_description(text):
        return {"Node": described_nodes(text, MAX_NODES)}
    return by_kind(documents(text), "Node", COMMAND)


class _Invalid(Exception):
    """What is wrong with one node, as the end of a sentence."""


def is_name(text: object) -> TypeGuard[str]:
    return isinstance(text, str) and 0 < len(text) <= MAX_NAME and text.isprintable()


class _Reader:
    """Thousands of nodes repeat a few values, so each distinct one is checked and converted once."""

    def __init__(self) -> None:
        self._resources: dict[tuple[Any, ...], Resources] = {}
        self._amounts: dict[tuple[str, Any], int] = {}
        self._names: set[str] = set()
        self._taints: dict[tuple[Any, ...], Taint] = {}

    def nodes(self, items: list[dict[str, Any]]) -> tuple[Node, ...]:
        nodes: list[Node] = []
        try:
            for item in items:
                nodes.append(self._node(item))
        except (_Invalid, TypeError, AttributeError) as error:  # cheaper than testing each part's type first
            metadata = items[len(nodes)].get("metadata")
            name = metadata.get("name") if isinstance(metadata, dict) else None
            which = quoted(name) if is_name(name) else f"number {len(nodes) + 1}"
            cause = error if isinstance(error, _Invalid) else "has a list, mapping or value where another belongs"
            message = f"Node {which} {cause}. Give the output of `{COMMAND}` unchanged."
            raise BadInput(message, "text", "invalid_node") from None
        return tuple(nodes)

    def _node(self, item: dict[str, Any]) -> Node:
        metadata = item.get("metadata") or _EMPTY
        spec, status = item.get("spec") or _EMPTY, item.get("status") or _EMPTY
        name = metadata.get("name")
        if not is_name(name):
            raise _Invalid("has no valid metadata.name")
        labels = _labels(metadata.get("labels") or {})
        capacity = self._resource_list(status.get("capacity") or _EMPTY)
        allocatable, taints = status.get("allocatable"), spec.get("taints")
        return Node(
            name,
            labels.get(INSTANCE_TYPE_LABEL) or labels.get(OLD_INSTANCE_TYPE_LABEL, ""),
            self._resource_list(allocatable) if allocatable else capacity,  # the API server's own default
            capacity,
            labels,
            self._taint_list(taints) if taints else (),
            _is_ready(status.get("conditions")),
            spec.get("unschedulable") in (True, "true"),
        )

    def _resource_list(self, written: dict[str, Any]) -> Resources:
        key = (*written, *written.values())
        found = self._resources.get(key)
        if found is None:
            known = self._amounts.get
            found = self._resources[key] = {}
            for pair in written.items():
                value = known(pair)
                found[pair[0]] = self._amount(*pair) if value is None else value
        return found

    def _amount(self, resource: str, written: object) -> int:
        if resource not in self._names:
            self._names.add(resource)
            if not is_name(resource) or len(self._names) > MAX_RESOURCE_NAMES:
                raise _Invalid(f"has an invalid resource name, or the list has over {MAX_RESOURCE_NAMES:,} of them")
        text = str(written)
        try:
            # Kubelets report memory in Ki, and it can differ on every node.
            plain = resource != CPU and text.endswith("Ki") and text[:-2].isdigit()
            value = int(text[:-2]) * KIB if plain else amount(resource, text)
        except ValueError:
            value = -1
        if not 0 <= value <= INT64_MAX:
            raise _Invalid(f"has {quoted(written)} of {quoted(resource)}, which is not a quantity from 0 up")
        self._amounts[resource, written] = value
        return value

    def _taint_list(self, written: list[dict[str, Any]]) -> tuple[Taint, ...]:
        if len(written) > MAX_TAINTS:
            raise _Invalid(f"has more than {MAX_TAINTS} taints")
        taints = []
        for taint in written:
            key = (taint.get("key"), taint.get("effect"), taint.get("value"))
            taints.append(self._taints.get(key) or self._taints.setdefault(key, _taint(*key)))
        return tuple(taints)


def _taint(key: Any, effect: Any, value: Any) -> Taint:
    text = _label_value(value)
    if not is_name(key) or effect not in _EFFECTS or (text and not is_name(text)):
        raise _Invalid(f"has a taint without a key, or whose effect is not one of {', '.join(_EFFECTS)}")
    return Taint(key, effect, text)


def _labels(written: dict[str, Any]) -> dict[str, str]:
    try:
        values = "".join(written.values())
    except TypeError:
        written = {key: _label_value(value) for key, value in written.items()}
        values = "".join(written.values())
    if not (values.isprintable() and "".join(written).isascii()):
        raise _Invalid("has a label with characters that Kubernetes does not allow")
    if len(values) > MAX_NAME and max(map(len, written.values())) > MAX_NAME:
        raise _Invalid("has a label that is longer than Kubernetes allows")
    return written


def _label_value(value: object) -> str:
    """A YAML file that another tool rewrote may have lost the quotes around "true" or "8"."""
    if isinstance(value, dict | list):
        raise _Invalid("has a label or taint whose value is not text")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _is_ready(conditions: list[dict[str, Any]] | None) -> bool:
    """A list trimmed of its conditions says nothing against a node."""
    if not conditions:
        return True
    for condition in reversed(conditions):  # the kubelet writes Ready last
        if condition.get("type") == "Ready":
            return condition.get("status") in ("True", True)
    return False
