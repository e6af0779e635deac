"""The fields that override Nodefit's estimate of a Kubernetes node."""

from typing import Annotated, Literal

from pydantic import Field

from planner.services.questions import AnyCase, Bytes, Millicores, Question, whole_number
from planner.sizing.kubernetes.cluster.model import NodeKind, NodeSetup

MAX_PODS = 10_000
ThreadsPerCore = Annotated[
    Annotated[int, Field(ge=1, le=2), whole_number(1, 2)] | None,
    Field(description="1 where multithreading is off, which halves most types' CPUs. By default, as EC2 has it."),
]


class NodeSettings(Question):
    provisioner: Annotated[Literal["nodegroup", "karpenter"], AnyCase] = Field(
        "nodegroup", title="Provisioner", description="What launches the nodes. Karpenter does so on its own estimate."
    )
    max_pods: Annotated[int, Field(ge=1, le=MAX_PODS), whole_number(1, MAX_PODS)] | None = Field(
        None,
        title="Max pods",
        description="The kubelet's maxPods. Only on Bottlerocket does the memory reserve follow it.",
    )
    reserved_cpu: Millicores | None = Field(
        None, title="Reserved vCPUs", description="kubeReserved plus systemReserved, in vCPUs."
    )
    reserved_memory: Bytes | None = Field(
        None, title="Reserved GiB", description="kubeReserved plus systemReserved, without eviction."
    )
    hugepages: Bytes | None = Field(
        None, title="Huge pages, GiB", description="Memory that the node sets aside as 2Mi huge pages."
    )
    daemon_cpu: Millicores | None = Field(
        None, title="Daemons' vCPUs", description="What DaemonSets request on each node, in vCPUs."
    )
    daemon_memory: Bytes | None = Field(None, title="Daemons' GiB", description="What DaemonSets request on each node.")
    daemon_pods: Annotated[int, Field(ge=0, le=MAX_PODS), whole_number(0, MAX_PODS)] | None = Field(
        None, title="Daemon pods", description="DaemonSet pods on each node."
    )
    threads_per_core: ThreadsPerCore = Field(None, title="Threads a core")
    node_kind: Annotated[NodeKind, AnyCase] = Field(
        "al2023",
        title="Node kind",
        description="The nodes' system. auto_mode is EKS Auto Mode, which launches as Karpenter does.",
    )

    def node_setup(self) -> NodeSetup:
        return NodeSetup(
            self.provisioner == "karpenter" or self.node_kind == "auto_mode",
            self.max_pods,
            self.reserved_cpu,
            self.reserved_memory,
            self.hugepages,
            self.daemon_cpu,
            self.daemon_memory,
            self.daemon_pods,
            self.threads_per_core,
            self.node_kind,
        )
