"""Nodes and pods, as far as the scheduler's filters look at them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from planner.sizing.resources import Resources, minus

INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    effect: str
    value: str = ""


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


@dataclass(frozen=True, slots=True)
class Requirement:
    """One of a node selector term's matchExpressions, or matchFields when `is_field`."""

    key: str
    operator: str
    values: tuple[str, ...] = ()
    is_field: bool = False


@dataclass(frozen=True, slots=True)
class Pod:
    requests: Resources  # of the whole pod, as the scheduler sums them; without its own pod slot
    node_selector: Mapping[str, str] = field(default_factory=dict)
    affinity: tuple[tuple[Requirement, ...], ...] | None = None  # required terms: any one must match
    tolerations: tuple[Toleration, ...] = ()


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    instance_type: str  # as labelled, so with "ml." on HyperPod; empty when unknown
    allocatable: Resources
    capacity: Resources = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    ready: bool = True
    cordoned: bool = False
    daemons: Resources = field(default_factory=dict)  # requests of DaemonSet and static pods, and their slots
    running: Resources = field(default_factory=dict)  # the same for pods that will end or can move
    source: Literal["observed", "estimated"] = "observed"

    @property
    def room(self) -> dict[str, int]:
        """What jobs can have once the running ones end."""
        return minus(self.allocatable, self.daemons)

    @property
    def free(self) -> dict[str, int]:
        """What jobs can have now."""
        return minus(self.room, self.running)


@dataclass(frozen=True)
class KubernetesCluster:
    name: str
    nodes: tuple[Node, ...]
    pods_known: bool = False  # whether `daemons` and `running` were observed


@dataclass(frozen=True, slots=True)
class NodeSetup:
    """What a user knows of their nodes. None leaves a figure to the estimate."""

    karpenter: bool = False
    max_pods: int | None = None
    reserved_cpu: int | None = None
    reserved_memory: int | None = None
    hugepages: int | None = None
    daemon_cpu: int | None = None
    daemon_memory: int | None = None
    daemon_pods: int | None = None
