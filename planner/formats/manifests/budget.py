"""Bounds on what a file may ask of the checker. A small text can use one large template many times."""

from typing import Any

from planner.formats.kubectl.pod_spec import MAX_RESOURCE_NAMES
from planner.formats.manifests.fields import MAX_COUNT
from planner.formats.manifests.kinds.role import Role
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.supply.type_labels import requirements

MAX_WORKLOADS = 1000
MAX_TEMPLATE_VALUES = 300_000  # in all of a file's pod templates; a large real one has about 1,000
MAX_SELECTOR_VALUES = 10_000  # in all of a file's selectors
_CHARACTERS_A_VALUE = 200  # a long script counts for more than one


class ReadingBudget:
    def __init__(self) -> None:
        self._workloads = self._values = self._selector_values = 0

    def spend_on_role(self, role: Role, *extras: Any) -> None:
        """Before it is read. `extras` are other objects that reading it walks."""
        if role.replicas > MAX_COUNT:
            message = f"Line {role.template.line}: a role is limited to {MAX_COUNT:,} pods, not {role.replicas:,}."
            raise BadInput(message, "text", "invalid_manifest")
        self._workloads += 1
        self._values += _size([role.template.get("spec"), *extras])
        if self._workloads > MAX_WORKLOADS:
            raise TooLarge(f"A file is limited to {MAX_WORKLOADS:,} pod templates. Split it.", "text")
        if self._values > MAX_TEMPLATE_VALUES:
            raise TooLarge(f"A file's pod templates are limited to {MAX_TEMPLATE_VALUES:,} values. Split it.", "text")

    def spend_on_workload(self, workload: Workload) -> None:
        of_pods = (
            each for term in workload.pod.terms for each in (*(term.selector or ()), *(term.namespace_selector or ()))
        )
        self._selector_values += sum(len(each.values) or 1 for each in (*requirements(workload.pod), *of_pods))
        self._selector_values += len(workload.pod.terms) + len(workload.pod.host_ports)
        if self._selector_values > MAX_SELECTOR_VALUES:
            raise TooLarge(f"A file's selectors are limited to {MAX_SELECTOR_VALUES:,} values. Split it.", "text")
        if len(workload.pod.requests) > MAX_RESOURCE_NAMES:
            raise TooLarge(f"Line {workload.line}: a pod is limited to {MAX_RESOURCE_NAMES} resource names.", "text")


def _size(value: Any) -> int:
    if isinstance(value, dict | list):
        return 1 + sum(map(_size, value.values() if isinstance(value, dict) else value))
    return 1 + len(value) // _CHARACTERS_A_VALUE if isinstance(value, str) else 1
