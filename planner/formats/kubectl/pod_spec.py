"""The requests of a pod that a cluster has already accepted, from its spec as plain data."""

from collections.abc import Mapping
from typing import Any

from planner.sizing.errors import BadInput
from planner.sizing.kubernetes.cluster.pod_resources import (
    BlockKind,
    PodResources,
    ResourceBlock,
    effective_requests,
    thousandths,
)
from planner.sizing.wording import quoted

MAX_CONTAINERS = 200  # of one pod
MAX_RESOURCE_NAMES = 100  # in one list of requests or limits


def pod_requests(spec: Mapping[str, Any]) -> dict[str, int]:
    """Millicores, bytes and devices, without the pod's own slot. BadInput if `spec` is misshapen."""
    try:
        starting, main = spec.get("initContainers") or (), spec.get("containers") or ()
        if len(starting) + len(main) > MAX_CONTAINERS:
            raise BadInput(f"A pod is limited to {MAX_CONTAINERS} containers.", "text", "invalid_pod")
        blocks = [_block(init_kind(container), container) for container in starting]
        blocks += [_block("main", container) for container in main]
        pod_level = _block("pod", spec) if spec.get("resources") else None
        return effective_requests(PodResources(tuple(blocks), pod_level, _amounts(spec.get("overhead"))))
    except (AttributeError, TypeError):
        message = "A pod's containers or resources are not as kubectl prints them. Paste its output unchanged."
        raise BadInput(message, "text", "invalid_pod") from None


def init_kind(container: Mapping[str, Any]) -> BlockKind:
    return "sidecar" if container.get("restartPolicy") == "Always" else "init"


def _block(kind: BlockKind, owner: Mapping[str, Any]) -> ResourceBlock:
    resources = owner.get("resources") or {}
    return ResourceBlock(kind, _amounts(resources.get("requests")), _amounts(resources.get("limits")))


def _amounts(stated: Mapping[str, Any] | None) -> dict[str, int]:
    if not stated:
        return {}
    if len(stated) > MAX_RESOURCE_NAMES:
        raise BadInput(f"A container is limited to {MAX_RESOURCE_NAMES} resource names.", "text", "invalid_pod")
    return {name: _amount(name, value) for name, value in stated.items()}


def _amount(name: str, value: object) -> int:
    try:
        if isinstance(value, str | int | float) and (found := thousandths(str(value))) >= 0:
            return found
    except ValueError:
        pass
    message = f"A pod asks for {quoted(value)} of {quoted(name)}, which is not a Kubernetes quantity."
    raise BadInput(f"{message} Paste kubectl's output unchanged.", "text", "invalid_pod")
