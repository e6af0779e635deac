"""What a list of nodes adds up to, and what a multi-node launcher needs to know of it."""

from typing import Annotated

from pydantic import Field

from planner.catalogue.store import current
from planner.formats.kubectl.cluster import read_nodes_and_devices
from planner.formats.launcher import mpi_job, pytorch_job
from planner.services.access import Caller
from planner.services.questions import Answer, Copies, Name, Part, Question
from planner.sizing.catalogue import Catalogue, CatalogueStatus
from planner.sizing.catalogue_notes import staleness
from planner.sizing.findings import worst_first
from planner.sizing.kubernetes.cluster.kubelet import USUAL_DAEMONS
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.inventory.findings import differing, inventory_findings, inventory_summary
from planner.sizing.kubernetes.inventory.groups import TypeGroup, take_inventory, total
from planner.sizing.kubernetes.inventory.launch import OfferedJob, launch_findings, launcher_env, plan_launch
from planner.sizing.kubernetes.inventory.problems import NodeProblem
from planner.sizing.quantities import quantities

PLACEHOLDER_IMAGE = "your-training-image"
Quantities = dict[str, str]


class LaunchChoices(Question):
    instance_type: Name | None = Field(
        None,
        title="Instance type",
        description="The type that `per_node` and `env` are for. Default: the one with the most accelerators.",
    )
    workers: Copies | None = Field(
        None, title="Workers", description="Nodes for the offered jobs. Default: every usable one."
    )
    image: Annotated[Name, Field(description="The container image of the offered jobs.")] = Field(
        PLACEHOLDER_IMAGE, title="Container image"
    )


class InventoryQuestion(LaunchChoices):
    """Nothing is stored."""

    text: str = Field(
        title="Node list", description="`kubectl get nodes` as JSON or YAML, or `kubectl describe nodes`."
    )
    region: Name | None = Field(None, description="The region whose catalogue says what each type should have.")


class InventoryGroup(Part):
    instance_type: str = Field(description='As the nodes are labelled; "unknown" for those that are not.')
    accelerated: bool = Field(description="Whether these nodes have accelerators, or should have.")
    node_count: int
    usable_node_count: int = Field(description="Ready, not cordoned, and with their accelerators advertised.")
    totals: Quantities = Field(description="The allocatable resources of all these nodes.")
    per_node: Quantities = Field(description="What every usable one has: the lowest, where they differ.")
    differ_in: tuple[str, ...] = Field(description="Resources in which the usable ones differ.")


class Launchers(Part):
    mpijob: str = Field(description="An MPIJob, as YAML.")
    pytorchjob: str = Field(description="A PyTorchJob, as YAML.")


class InventoryAnswer(Answer):
    summary: str
    node_count: int
    usable_node_count: int
    totals: Quantities = Field(description="The allocatable resources of every node, usable or not.")
    usable_totals: Quantities = Field(description="The same for the usable nodes.")
    instance_type: str | None = Field(description="The chosen type; null when no node has accelerators.")
    per_node: Quantities = Field(description="What every usable node of the chosen type has; empty when none is.")
    groups: tuple[InventoryGroup, ...] = Field(description="One for each instance type, accelerator types first.")
    node_problems: tuple[NodeProblem, ...] = Field(description="Every node that is out of use or lacks a device.")
    env: dict[str, str] = Field(description="Variables for a launcher with one worker on each node.")
    launchers: Launchers | None = Field(description="Null unless every usable node has whole accelerators.")
    catalogue: CatalogueStatus


def read_inventory(question: InventoryQuestion, caller: Caller) -> InventoryAnswer:
    """Add up a Kubernetes node list."""
    return inventory_of(read_nodes_and_devices(question.text), question, current(question.region))


def inventory_of(cluster: Snapshot, choices: LaunchChoices, catalogue: Catalogue) -> InventoryAnswer:
    inventory = take_inventory(cluster.nodes, catalogue.types, choices.instance_type)
    findings, chosen = [*inventory_findings(inventory), *staleness(catalogue)], inventory.chosen
    env, launchers = {}, None
    if chosen:
        workers, daemons = choices.workers or len(chosen.usable), {} if cluster.use_known else USUAL_DAEMONS
        env = launcher_env(chosen, workers)
        if launch := plan_launch(chosen, workers, daemons):
            findings += launch_findings(chosen, launch, daemons)
            launchers = _launchers(launch, choices.image)
    return InventoryAnswer(
        summary=inventory_summary(inventory),
        node_count=len(cluster.nodes),
        usable_node_count=len(inventory.usable),
        totals=quantities(total(node.allocatable for node in cluster.nodes)),
        usable_totals=quantities(total(node.allocatable for node in inventory.usable)),
        instance_type=chosen.instance_type if chosen else None,
        per_node=quantities(chosen.per_node) if chosen else {},
        groups=tuple(map(_group, inventory.groups)),
        node_problems=tuple(inventory.problems),
        env=env,
        launchers=launchers,
        findings=worst_first(findings),
        catalogue=catalogue.status,
    )


def _group(group: TypeGroup) -> InventoryGroup:
    return InventoryGroup(
        instance_type=group.instance_type,
        accelerated=group.accelerated,
        node_count=len(group.nodes),
        usable_node_count=len(group.usable),
        totals=quantities(total(node.allocatable for node in group.nodes)),
        per_node=quantities(group.per_node),
        differ_in=tuple(differing(group)),
    )


def _launchers(launch: OfferedJob, image: str) -> Launchers:

    return Launchers(mpijob=mpi_job(launch, image), pytorchjob=pytorch_job(launch, image))
