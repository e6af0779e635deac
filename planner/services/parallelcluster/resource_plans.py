"""The answer for one compute resource: its node, what each type loses, and how that was worked out."""

from pydantic import Field

from planner.formats.slurm_conf import conf_text, gres_lines, node_lines, queue_lines
from planner.services.gates import GateAnswers
from planner.services.parallelcluster.capacity_blocks import BlockReport
from planner.services.parallelcluster.fleet import LaunchPlan
from planner.services.questions import Answer, Part
from planner.sizing.capacity_blocks.survey import verdict
from planner.sizing.findings import Finding
from planner.sizing.picture import Step
from planner.sizing.slurm.parallelcluster.config_standing import summary_of
from planner.sizing.slurm.parallelcluster.nodes import DeclaredNode, TypeFigures
from planner.sizing.slurm.parallelcluster.sized_config import SizedResource
from planner.sizing.wording import counted


class NodeMinimums(Part):
    """The first instance type with the least of each figure."""

    vcpus: str
    threads_per_core: str
    memory: str
    gpus: str


class TypeShare(Part):
    """One instance type's own figures, and what it has beyond the least of them."""

    instance_type: str
    vcpus: int
    threads_per_core: int
    memory_mib: int
    gpu_count: int
    gpu_type: str
    lost_vcpus: int
    lost_memory_mib: int
    lost_gpus: int


class ComputeResourcePlan(Answer):
    """The figures are null when a placeholder or an unknown type keeps the node from being sized."""

    name: str = Field(description="The queue's name and the compute resource's: train/p5.")
    queue: str = Field(description="The queue's name.")
    compute_resource: str = Field(description="The compute resource's name.")
    line: int | None = Field(description="Where it starts in pasted text.")
    fits: bool | None = Field(description="False if ParallelCluster refuses it or its nodes cannot launch.")
    summary: str = Field(description="The verdict in one sentence.")
    description: str = Field(description="The nodes in one sentence.")
    static_nodes: int = Field(description="Nodes that always run.")
    dynamic_nodes: int = Field(description="Nodes that launch for jobs.")
    efa: bool = Field(description="Efa.Enabled.")
    gdr: bool = Field(description="Efa.GdrSupport.")
    cpus: int | None = Field(None, description="CPUs that Slurm schedules: cores when multithreading is off.")
    vcpus: int | None = Field(None, description="The least vCPUs of the types.")
    threads_per_core: int | None = Field(None, description="The least of the types, with multithreading on.")
    real_memory: int | None = Field(None, description="Slurm's RealMemory, in MiB.")
    gpu_count: int | None = Field(None, description="The least NVIDIA GPUs of the types.")
    gpu_type: str | None = Field(None, description="The GRES type that goes with that count, or no_gpu_type.")
    set_by: NodeMinimums | None = Field(None, description="Which type set each minimum.")
    types: tuple[TypeShare, ...] = Field((), description="Each type, and what it loses.")
    slurm_conf: str = Field("", description="Its NodeName lines; NodeSet and PartitionName too if alone in its queue.")
    gres_conf: str = Field("", description="Its lines of gres.conf.")
    explanation: tuple[Step, ...] = Field((), description="How the figures were worked out.")
    launch: LaunchPlan | None = Field(description="Null without subnets.")
    capacity_block: BlockReport | None = Field(description="The block of its reservation, where known.")
    gates: GateAnswers = {}


def resource_plan(
    sized: SizedResource,
    default_queue: bool,
    launch: LaunchPlan | None,
    block: BlockReport | None,
    findings: tuple[Finding, ...],
) -> ComputeResourcePlan:
    queue, resource, node = sized.queue, sized.resource, sized.node
    fits = verdict(findings, complete=node is not None)
    description = _description(node) if node else "The node cannot be sized."
    plan = ComputeResourcePlan(
        name=f"{queue.name}/{resource.name}",
        queue=queue.name,
        compute_resource=resource.name,
        line=resource.line(),
        fits=fits,
        summary=summary_of(fits, description, findings),
        description=description,
        static_nodes=resource.static_count,
        dynamic_nodes=resource.dynamic_count,
        efa=resource.efa,
        gdr=resource.gdr,
        launch=launch,
        capacity_block=block,
        findings=findings,
    )
    if node is None:
        return plan
    lines = queue_lines(queue, [node], default_queue) if len(queue.resources) == 1 else node_lines(node)
    figures = {
        "cpus": node.layout.cpus,
        "vcpus": node.least_vcpus.vcpus,
        "threads_per_core": node.least_threads.threads_per_core,
        "real_memory": node.real_memory,
        "gpu_count": node.least_gpus.gpu_count,
        "gpu_type": node.least_gpus.gpu_type,
        "set_by": _minimums(node),
        "types": tuple(_share(node, one) for one in node.figures),
        "slurm_conf": conf_text(lines),
        "gres_conf": conf_text(gres_lines(node)),
        "explanation": tuple(_explanation(node)),
    }
    return plan.model_copy(update=figures)


def _description(node: DeclaredNode) -> str:
    gpus, resource = node.least_gpus, node.resource
    nodes = counted(resource.static_count + resource.dynamic_count, "node")
    devices = f"{counted(gpus.gpu_count, 'GPU')} ({gpus.gpu_type.upper()})" if gpus.gpu_count else "no GRES"
    size = f"{counted(node.layout.cpus, 'CPU')}, {node.real_memory} MiB and {devices}"
    return f"{'Up to ' if resource.dynamic_count else ''}{nodes} of {size}."


def _minimums(node: DeclaredNode) -> NodeMinimums:
    return NodeMinimums(
        vcpus=node.least_vcpus.instance_type,
        threads_per_core=node.least_threads.instance_type,
        memory=node.least_memory.instance_type,
        gpus=node.least_gpus.instance_type,
    )


def _share(node: DeclaredNode, figures: TypeFigures) -> TypeShare:
    return TypeShare(
        **vars(figures),
        lost_vcpus=figures.vcpus - node.least_vcpus.vcpus,
        lost_memory_mib=figures.memory_mib - node.least_memory.memory_mib,
        lost_gpus=figures.gpu_count - node.least_gpus.gpu_count,
    )


def _explanation(node: DeclaredNode) -> list[Step]:
    def source(least: TypeFigures) -> str:
        return least.instance_type + (", the least of the types" if len(node.figures) > 1 else "")

    resource, threads, gpus = node.resource, node.least_threads, node.least_gpus
    steps = [Step("vCPUs", str(node.least_vcpus.vcpus), source(node.least_vcpus))]
    if resource.multithreading_off:
        steps.append(
            Step("Threads per core", f"÷ {threads.threads_per_core}", f"Multithreading is off; {source(threads)}")
        )
    reset = node.layout.cpus != node.declared_cpus
    steps.append(Step("CPUs", str(node.layout.cpus), "Reset by Slurm to fit the custom layout" if reset else ""))
    steps.append(Step("EC2 memory", f"{node.least_memory.memory_mib} MiB", source(node.least_memory)))
    if node.real_memory != node.declared_memory:
        cause = "The custom RealMemory"
    elif resource.schedulable_memory is not None:
        cause = "SchedulableMemory"
    else:
        cause = f"× {node.memory_ratio}, rounded down"
    steps.append(Step("RealMemory", f"{node.real_memory} MiB", cause))
    gres = f"gpu:{gpus.gpu_type}:{gpus.gpu_count}" if gpus.gpu_count else "none"
    return [*steps, Step("GRES", gres, f"Whole NVIDIA GPUs of {source(gpus)}")]
