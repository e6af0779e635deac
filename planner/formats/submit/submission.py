"""What every kind's writer is given, and the pod template that they share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from planner.formats.command_secrets import secret_name, secret_variables
from planner.formats.submit.command import argv
from planner.formats.submit.machines import Machines
from planner.formats.submit.plain import gpu_template, metadata, pod_spec, with_gpu_claim
from planner.formats.submit.start import EFA_VARIABLES, NEURON_EFA_VARIABLES
from planner.formats.submit.yaml_out import Data
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.cluster.model import APP_LABEL, CLIQUE_LABEL
from planner.sizing.kubernetes.planning.fabric import NO_FABRIC, Fabric
from planner.sizing.kubernetes.planning.job import Sized
from planner.sizing.quantities import quantities
from planner.sizing.resources import EFA, HUGEPAGES, NEURON_NAMES

if TYPE_CHECKING:
    from planner.sizing.llm.hosting import Hosting

_EXPANDED = re.compile(r"\$(?=\$|\([A-Z_][A-Z0-9_]*\))")  # the kubelet would rewrite $$ and $(NAME)
_CHANNEL = "nvlink"


@dataclass(frozen=True, slots=True)
class Written:
    objects: Sequence[Data]
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, slots=True)
class JobToWrite:
    name: str
    image: str
    replicas: int
    processes: int  # in each pod
    sized: Sized
    node_selector: Mapping[str, str]
    tolerations: Sequence[Mapping[str, str]]
    namespace: str | None = None
    queue: str = ""
    command: str | None = None
    fabric: Fabric = NO_FABRIC
    hosting: "Hosting | None" = None  # where its command starts a model server, or a trainer whose weights it holds

    @property
    def serves(self) -> bool:
        return bool(self.hosting and self.hosting.program.is_server)

    @property
    def server_pods(self) -> int:
        """That one server spans."""
        return min(self.replicas, self.hosting.pods_of_one(self.processes)) if self.hosting else 1

    @property
    def variables(self) -> dict[str, str]:
        requests = self.sized.requests
        if not requests.get(EFA):
            return {}
        neuron = NEURON_EFA_VARIABLES if any(map(requests.get, NEURON_NAMES)) else {}
        # A pod may use only the huge pages that it asks for.
        return {**EFA_VARIABLES, **neuron, **({} if requests.get(HUGEPAGES) else {"FI_EFA_USE_HUGE_PAGE": "0"})}

    def machines(self, leader: str = "", rank: str = "") -> Machines:
        """`leader` and `rank` are how one of its pods learns those."""
        return Machines(self.replicas, self.processes, leader, rank)

    def document(self, api: str, kind: str, spec: Data, queued: bool = True) -> Data:
        head = metadata(self.name, self.namespace, self.queue if queued else "")
        return {"apiVersion": api, "kind": kind, "metadata": head, "spec": spec}

    def template(
        self, container: str, line: str | None, variables: Mapping[str, Any] | None = None, **more: Any
    ) -> Data:
        """`more` are fields of the pod's spec. A variable's value is text, or where it comes from."""
        env = [
            {"name": name, "value" if isinstance(value, str) else "valueFrom": value}
            for name, value in {**self.variables, **(variables or {})}.items()
        ] + self._secrets
        own = {"name": container, "image": self.image, "command": container_command(line), "env": env or None}
        spec = {**more, **pod_spec(own, self.sized, self.node_selector, self.tolerations)}
        if self.fabric.nvlink:
            spec["containers"][0]["resources"]["claims"] = [{"name": _CHANNEL}]
            spec["resourceClaims"] = [{"name": _CHANNEL, "resourceClaimTemplateName": f"{self.name}-{_CHANNEL}"}]
        if self.fabric.one_clique:
            term = {"labelSelector": {"matchLabels": self.labels}, "topologyKey": CLIQUE_LABEL}
            spec["affinity"] = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        return {
            "metadata": {"labels": self.labels},
            "spec": with_gpu_claim(spec, self.name) if self.fabric.claims_gpus else spec,
        }

    def helper(self, container: str, requests: Mapping[str, int], words: Sequence[str] = (), **more: Any) -> Data:
        """A launcher's template. It tolerates the workers' taints, since a cluster may have no other nodes."""
        resources = {"requests": quantities(requests)}
        own: Data = {"name": container, "image": self.image, "command": _escaped(words), "resources": resources}
        own["env"] = self._secrets or None
        arch = {"kubernetes.io/arch": "arm64"} if self.fabric.is_arm else None  # it runs the workers' image
        return {"spec": {**more, "nodeSelector": arch, "tolerations": self.tolerations or None, "containers": [own]}}

    @property
    def _secrets(self) -> list[Data]:
        return [
            {"name": name, "valueFrom": {"secretKeyRef": {"name": secret_name(self.name), "key": name}}}
            for name in secret_variables(self.command or "")
        ]

    @property
    def labels(self) -> dict[str, str]:
        return {APP_LABEL: self.name}

    def claim_templates(self) -> list[Data]:
        return [gpu_template(self.name, self.namespace, self.sized)] if self.fabric.claims_gpus else []

    def compute_domain(self) -> list[Data]:
        """From NVIDIA's DRA driver, which advises 0 nodes: the job counts its own."""
        spec = {"numNodes": 0, "channel": {"resourceClaimTemplate": {"name": f"{self.name}-{_CHANNEL}"}}}
        return [self.document("resource.nvidia.com/v1beta1", "ComputeDomain", spec, queued=False)] * self.fabric.nvlink


def container_command(line: str | None) -> list[str] | None:
    return _escaped(argv(line) if line else ())


def _escaped(words: Sequence[str]) -> list[str] | None:
    return [_EXPANDED.sub("$$", word) for word in words] or None
