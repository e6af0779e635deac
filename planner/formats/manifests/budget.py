"""Bounds on what a file may ask of the checker. A small text can use one large template many times."""

from typing import Any

from planner.formats.kubectl.pod_spec import MAX_RESOURCE_NAMES
from planner.formats.manifests.fields import MAX_COUNT, invalid
from planner.formats.manifests.kinds.role import Role
from planner.formats.yaml_text import Map
from planner.sizing.errors import TooLarge
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.supply.type_labels import requirements

MAX_WORKLOADS = 1000
MAX_TEMPLATE_VALUES = 300_000  # in all of a file's pod templates; a large real one has about 1,000
MAX_SELECTOR_VALUES = 10_000  # in all of a file's selectors
_CHARACTERS_A_VALUE = 200  # a long script counts for more than one


class ReadingBudget:
    def __init__(self) -> None:
        self._workloads = self._values = self._selector_values = 0

    def spend_on_role(self, role: Role, runtime_class: Map) -> None:
        """Before it is read. Reading it walks its RuntimeClass too."""
        if role.replicas > MAX_COUNT:
            raise invalid(role.template.line, f"a role is limited to {MAX_COUNT:,} pods, not {role.replicas:,}.")
        self._workloads += 1
        self._values += _size([role.template.get("spec"), runtime_class])
        if self._workloads > MAX_WORKLOADS:
            raise TooLarge(f"A file is limited to {MAX_WORKLOADS:,} pod templates. Split it.", "text")
        if self._values > MAX_TEMPLATE_VALUES:
            raise TooLarge(f"A file's pod templates are limited to {MAX_TEMPLATE_VALUES:,} values. Split it.", "text")

    def spend_on_workload(self, workload: Workload) -> None:
        pod = workload.pod
        of_pods = (each for term in pod.terms for each in (*(term.selector or ()), *(term.namespace_selector or ())))
        self._selector_values += sum(len(each.values) or 1 for each in (*requirements(pod), *of_pods))
        self._selector_values += len(pod.terms) + len(pod.host_ports)
        if self._selector_values > MAX_SELECTOR_VALUES:
            raise TooLarge(f"A file's selectors are limited to {MAX_SELECTOR_VALUES:,} values. Split it.", "text")
        if len(pod.requests) > MAX_RESOURCE_NAMES:
            raise TooLarge(f"Line {workload.line}: a pod is limited to {MAX_RESOURCE_NAMES} resource names.", "text")


def _size(value: Any) -> int:
    if isinstance(value, dict | list):
        return 1 + sum(map(_size, value.values() if isinstance(value, dict) else value))
    return 1 + len(value) // _CHARACTERS_A_VALUE if isinstance(value, str) else 1
