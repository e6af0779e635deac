"""The answer about a Slurm job: a plan, and each job of a checked script."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

from pydantic import Field

from planner.services.gates import GateAnswers, gate_answers
from planner.services.questions import Answer, Part
from planner.sizing.catalogue import Catalogue, CatalogueStatus
from planner.sizing.cost import Cost
from planner.sizing.observation import Observation
from planner.sizing.picture import Bar, Step
from planner.sizing.quantities import quantities
from planner.sizing.slurm.placing.occupancy import SlurmPlacement
from planner.sizing.slurm.planning.header import PartitionDefaults, partition_defaults
from planner.sizing.slurm.request.job import Options, Outcome
from planner.sizing.slurm.verdict.judging import JudgedJob
from planner.sizing.slurm.verdict.pending import Pending
from planner.sizing.slurm.verdict.sharing import explanation


@dataclass(frozen=True, slots=True)
class NodeShare:
    cpus: int
    memory_mib: int | None  # None where memory is not scheduled
    gpus: int


class SlurmAllocation(Part):
    """What the job holds now or, if it must wait, on the idle cluster. The single figures are the first node's."""

    nodes: int
    cpus_per_node: int
    memory_mib_per_node: int | None = Field(description="Null where memory is not scheduled.")
    gpus_per_node: int
    per_node: tuple[NodeShare, ...]


class SlurmJobAnswer(Answer):
    fits: bool | None
    summary: str
    instance_type: str | None = Field(None, description="Of the job's first node, where it can be of only one.")
    partition: str | None = Field(None, description="Null where any name was assumed.")
    memory_scheduling: bool | None = None
    script: str | None = Field(None, description="The recommended header. Null for a checked script.")
    allocation: SlurmAllocation | None = Field(None, description="Null unless the job starts.")
    placement: SlurmPlacement | None = Field(None, description="Whether it starts now, on a cluster from scontrol.")
    jobs_per_node: int | None = Field(None, description="Copies of the job that its first node holds at once.")
    stranded: dict[str, str] = Field({}, description="What is left on a node filled with this job.")
    partition_defaults: PartitionDefaults | None = Field(
        None, description="DefCpuPerGPU, and DefMemPerGPU in MiB, that give each GPU its share."
    )
    picture: tuple[Bar, ...] = ()
    explanation: tuple[Step, ...] = ()
    cost: Cost | None = None
    catalogue: CatalogueStatus
    gates: GateAnswers = {}
    idle_accelerators: int = Field(0, description="On all the job's nodes, those that it does not use.")
    stranded_accelerators: int = Field(0, description="Of those, the ones that more such jobs could not use either.")
    cluster: Observation | None = Field(None, description="For a plan, the cluster that it was made on.")
    nearest: Options | None = Field(
        None, description="Where a limit is in the way, sbatch options with which the job passes. Null removes one."
    )
    pending: Pending | None = Field(None, description="For the output of `scontrol show job`: why the job is pending.")


def job_answer(judged: JudgedJob, catalogue: Catalogue, **more: Any) -> SlurmJobAnswer:
    fields: dict[str, Any] = {"jobs_per_node": None if judged.fits is None else 0}
    if judged.site and judged.submitted:
        outcome, partition = judged.submitted.outcome, judged.submitted.outcome.partition
        fields = {
            "jobs_per_node": None if outcome.starts is None else 0,
            "partition": partition.name if partition and not judged.site.assumed_type else None,
            "memory_scheduling": judged.site.cluster.memory_scheduling,
            "partition_defaults": partition_defaults(partition) if partition else None,
            "nearest": judged.offer and judged.offer.options,
        }
        if sharing := judged.sharing:
            fields |= {
                "allocation": _allocation(outcome),
                "jobs_per_node": sharing.per_node,
                "stranded": quantities(sharing.stranded),
                "explanation": explanation(sharing),
                "idle_accelerators": sharing.idle_on_its_nodes.idle,
                "stranded_accelerators": sharing.idle_on_its_nodes.stranded,
            }
    return SlurmJobAnswer(
        fits=judged.fits,
        summary=judged.headline,
        placement=judged.placement,
        picture=judged.picture,
        cost=judged.cost,
        catalogue=catalogue.status,
        gates=gate_answers(judged.gates),
        findings=judged.findings,
        **{"instance_type": judged.instance_type, **fields, **more},
    )


def _allocation(outcome: Outcome) -> SlurmAllocation:
    alike = [(NodeShare(held.cpus, held.memory or None, held.gpus),) * nodes for held, nodes in outcome.shares]
    shares = tuple(chain.from_iterable(alike))
    first = shares[0]
    return SlurmAllocation.model_construct(  # checking each of thousands of nodes would cost more than placing them
        nodes=len(shares),
        cpus_per_node=first.cpus,
        memory_mib_per_node=first.memory_mib,
        gpus_per_node=first.gpus,
        per_node=shares,
    )
