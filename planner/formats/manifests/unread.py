"""Accelerator requests that stand outside every pod template that was read. Any one leaves the file with no verdict."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from planner.formats.manifests.roles import TEMPLATE_KINDS
from planner.formats.placeholders import unmask
from planner.formats.policies.kinds import KINDS
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import Finding, warning
from planner.sizing.resources import is_accelerator
from planner.sizing.wording import quoted

# These name accelerators as limits, capacity, patterns or settings, and ask for none.
_ASK_FOR_NONE = frozenset(
    (
        *KINDS,
        *TEMPLATE_KINDS,
        *("Node", "NodeClaim", "ConfigMap", "Secret", "CustomResourceDefinition", "ControllerRevision"),
        *("ClusterPolicy", "Policy", "PodTemplate", "PodGroup", "Queue", "ElasticQuota"),
        *("DeviceClass", "KubeSchedulerConfiguration", "VerticalPodAutoscaler", "PrometheusRule", "Event"),
    )
)
_NOT_REQUESTS = ("status", "metadata", "tolerations", "taints", "nodeSelector", "affinity", "rayStartParams")
_RESOURCE_BLOCKS = ("resources", "limits", "requests", "resourcesPerNode")
_SHORT_NAME = re.compile(r"(?:num[-_]?)?(?:gpu|neuron(?:core|device)?|accelerator)s?(?:[-_]?count)?", re.IGNORECASE)
_COUNTS = ("quantity", "count", "num", "amount")
_IN_TEXT = re.compile(r"([\w.]{1,40}/[\w.-]{1,40})\\?[\"']?: *\\?[\"']?[1-9]")  # in a manifest held as a string
MOST_NAMED = 20


def unread_requests(documents: list[Map], read: Collection[int], known: Collection[int]) -> list[Finding]:
    """`read` has the ids of the mappings that were read as resources, and `known` those of the objects with roles."""
    findings = []
    for found in documents:
        kind = found.get("kind") or "document"
        if kind not in _ASK_FOR_NONE and (request := next(_requests(found, "", read, id(found) not in known), None)):
            name = found["metadata"].get("name") if isinstance(found.get("metadata"), Map) else None
            subject = f"{kind:.80}" + (f" {quoted(unmask(name))}" if isinstance(name, str) else "")
            message = (
                f"The {subject} asks for {quoted(request[0])} in a form that Nodefit cannot read. It was not checked."
            )
            fix = "Check the pods that it makes, or move the request into a pod template's resources."
            findings.append(warning("accelerator_request_unread", message, fix, line=request[1]))
    return findings[:MOST_NAMED]


def _requests(value: Any, parent: str, read: Collection[int], in_text: bool) -> Iterator[tuple[str, int | None]]:
    if isinstance(value, list):
        for item in value:
            yield from _requests(item, parent, read, in_text)
    elif isinstance(value, Map) and id(value) not in read:
        for key, inner in value.items():
            if key in _NOT_REQUESTS:
                continue
            if isinstance(inner, Map | list):
                yield from _requests(inner, key, read, in_text)
            elif name := _asked(value, key, parent, in_text):
                yield name, line_of(value, key)


def _asked(owner: Map, key: str, parent: str, in_text: bool) -> str | None:
    value = owner[key]
    if _is_device(key) or (_SHORT_NAME.fullmatch(key) and (parent in _RESOURCE_BLOCKS or in_text)):
        is_count = not isinstance(value, bool) and (_is_device(key) or str(value).isdigit() or "$" in str(value))
        return key if is_count and str(value) not in ("0", "None", "") else None
    if not isinstance(value, str) or not in_text:
        return None
    if _is_device(value) and any(str(owner.get(count, 0)) != "0" for count in _COUNTS):
        return value
    return next((name for name in _IN_TEXT.findall(unmask(value)) if _is_device(name)), None)


def _is_device(name: str) -> bool:
    return is_accelerator(name.removesuffix(".shared"))
