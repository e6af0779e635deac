"""What every answer about a pod has: a plan, and each workload of a checked manifest."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from planner.services.gates import GateAnswers, gate_answers
from planner.services.questions import Answer, Part
from planner.sizing.cost import Cost
from planner.sizing.kubernetes.admission.stages import Allowance
from planner.sizing.kubernetes.cluster.model import Toleration
from planner.sizing.kubernetes.verdict.model import Judged
from planner.sizing.kubernetes.verdict.node_fit import Verdict, picture
from planner.sizing.picture import Bar, Step
from planner.sizing.quantities import quantities
from planner.sizing.resources import CPU, MEMORY, PODS

Quantities = dict[str, str]  # Kubernetes resource names to quantity strings
_MOST_TYPES = 60  # as many as Karpenter passes to EC2
_NO_DAEMONS = {CPU: 0, MEMORY: 0, PODS: 0}


class NodeAnswer(Part):
    allocatable: Quantities
    daemons: Quantities = Field(description="What DaemonSets take of allocatable.")
    source: Literal["observed", "estimated"]


class PoolAnswer(Part):
    name: str
    instance_types: tuple[str, ...] = Field(description="Those that it may launch, the cheapest for this job first.")


class PodAnswer(Answer):
    """Without a node to judge on, `node` and `pods_per_node` are null."""

    fits: bool | None
    summary: str
    instance_type: str | None = None
    requests: Quantities
    limits: Quantities
    node_selector: dict[str, str] = {}
    tolerations: tuple[dict[str, str], ...] = ()
    replicas: int = 1
    pods_per_node: int | None = None
    nodes: int | None = Field(None, description="Nodes that all replicas need.")
    stranded: Quantities = Field({}, description="What is left on a node filled with this pod.")
    node: NodeAnswer | None = None
    picture: tuple[Bar, ...] = ()
    explanation: tuple[Step, ...] = ()
    cost: Cost | None = None
    gates: GateAnswers = {}
    idle_accelerators: int = Field(0, description="On all the nodes that it needs, those that it does not use.")
    stranded_accelerators: int = Field(0, description="Of those, the ones that more of its pods could not use either.")
    admission: Allowance | None = Field(None, description="The pods that quotas let through, and Kueue's choices.")
    pool: PoolAnswer | None = Field(None, description="The NodePool that would give its new nodes.")


def judged_fields(judged: Judged) -> dict[str, Any]:
    """The fields of a PodAnswer that a plan and a check work out alike."""
    workload, verdict = judged.workload, judged.shown
    fields: dict[str, Any] = _verdict_fields(verdict) if verdict else {"requests": quantities(workload.pod.requests)}
    if verdict and not judged.usage.nodes:
        fields |= {"nodes": 0} | ({"pods_per_node": 0} if judged.gates["accepted"].state == "fails" else {})
    elif verdict and not judged.rides_along:
        idle = verdict.idle_on_its_nodes
        fields |= {"idle_accelerators": idle.idle, "stranded_accelerators": idle.stranded}
    if verdict and verdict.fits and judged.rides_along:  # nobody fills a node with launchers
        fields |= {"picture": (), "stranded": {}}
    if (launch := judged.launch) and launch.pool:
        fields["pool"] = PoolAnswer(name=launch.pool, instance_types=launch.types[:_MOST_TYPES])
    return fields | {
        "admission": judged.allowance,
        "fits": judged.fits,
        "summary": judged.headline,
        "gates": gate_answers(judged.gates),
        "replicas": workload.replicas,
        "node_selector": dict(workload.pod.node_selector),
        "tolerations": toleration_fields(workload.pod.tolerations),
    }


def _verdict_fields(verdict: Verdict) -> dict[str, Any]:
    """The fields of a PodAnswer that follow from the verdict alone."""
    node = verdict.target.node
    return {
        "instance_type": node.instance_type or None,
        "requests": quantities(verdict.requests),
        "pods_per_node": verdict.per_node,
        "nodes": verdict.usage.nodes,
        "stranded": quantities(verdict.stranded),
        "node": NodeAnswer(
            allocatable=quantities(node.allocatable),
            daemons=quantities({**_NO_DAEMONS, **node.daemons}),
            source=node.source,
        ),
        "picture": picture(verdict),
    }


def toleration_fields(tolerations: Iterable[Toleration]) -> tuple[dict[str, str], ...]:
    """As a manifest writes them: without empty keys."""
    keys = ("key", "operator", "value", "effect")
    return tuple({key: getattr(item, key) for key in keys if getattr(item, key)} for item in tolerations)
