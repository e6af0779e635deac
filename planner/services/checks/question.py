"""The question behind `checks/`, and what each format's checker hands back."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BeforeValidator, Field, StringConstraints

from planner.formats.trainers.configs import ANY_PATH, MAX_CONFIG_CHARACTERS, MAX_CONFIGS
from planner.services.plans.node_settings import NodeSettings
from planner.services.questions import Name, Namespace, Part, Reference
from planner.sizing.catalogue import Catalogue, CatalogueStatus
from planner.sizing.cost import Cost, summed_cost
from planner.sizing.findings import Finding
from planner.sizing.gates import Gates
from planner.sizing.idle import Total
from planner.sizing.observation import Observation
from planner.sizing.wording import quoted

Workload = TypeVar("Workload", covariant=True)
MAX_VARIABLES = 200
_VERSION = re.compile(r"(?i)\s*(?:slurm(?:-wlm)?[ -]?)?v?([0-9]{2}\.[0-9]{2})(?:\.[0-9]{1,3}(?:-\w{1,9})?)?\s*")


def _release(value: object) -> str:
    """As `sinfo --version` prints it, too."""
    if found := _VERSION.fullmatch(str(value)):
        return found[1]
    raise ValueError(f"must be a release such as 25.11, not {quoted(value)}")


def _mapped(value: object) -> object:
    """A page has them as lines."""
    if not isinstance(value, str):
        return value
    lines = [line.partition("=") for line in value.splitlines() if line.strip()]
    if not all(meant.strip() for *_, meant in lines):
        raise ValueError("must have NAME=MODEL on each line, such as /models/chat=Qwen/Qwen3-32B")
    return {name.strip(): meant.strip() for name, _, meant in lines}


def _by_path(value: object) -> object:
    return {ANY_PATH: value} if isinstance(value, str) else value


ConfigText = Annotated[str, Field(max_length=MAX_CONFIG_CHARACTERS)]
SlurmVersion = Annotated[str, BeforeValidator(_release)]


class CheckQuestion(NodeSettings):
    text: str = Field(
        title="Text",
        description="A manifest, an sbatch script, a ParallelCluster config, `scontrol show job`, or a stuck pod.",
    )
    instance_type: Name | None = Field(
        None, title="Instance type", description="The type to check against, if the text names none."
    )
    cluster: Reference | None = Field(
        None, title="Saved cluster", description="A saved cluster's name or id. Needs a login."
    )
    inventory: str | None = Field(
        None,
        title="Node list",
        description="Instead of a saved cluster: kubectl's nodes, pods, quotas, queues, pools, volumes and "
        "devices. For Slurm, the "
        "output of scontrol and sacctmgr, or a ParallelCluster config.",
    )
    variables: dict[Name, Annotated[str, StringConstraints(max_length=1000), Field(coerce_numbers_to_str=True)]] = (
        Field({}, max_length=MAX_VARIABLES, description="Values for placeholders such as ${GPUS}.")
    )
    memory_scheduling: bool | None = Field(
        None, title="Slurm memory scheduling", description="Whether Slurm schedules memory (CR_CPU_Memory)."
    )
    slurm_version: SlurmVersion | None = Field(
        None, title="Slurm release", description="The cluster's Slurm release, such as 25.11."
    )
    subnet_zones: dict[Name, Name] = Field(
        {}, title="Zones of its subnets", max_length=1000, description="Subnet id to zone id or name."
    )
    region: Name | None = Field(None, title="Region")
    namespace: Namespace | None = Field(
        None, title="Namespace", description="For objects that name none. By default, default."
    )
    user: Name | None = Field(None, title="Slurm user", description="Who submits, for Slurm's limits.")
    beside: str | None = Field(
        None,
        description="Objects of other files that count for this one: quotas, pools and runtimes. "
        "Their workloads are not checked.",
    )
    usage: str | None = Field(
        None, title="Record of use", description="As `usage/` takes it. The file's requests are corrected from it."
    )
    usage_workload: Name | None = Field(
        None, title="Workload's name", description="Whose runs in `usage` to go by. By default, the job's own name."
    )
    models: Annotated[dict[Name, dict[str, Any] | str], BeforeValidator(_mapped)] = Field(
        {},
        title="Models",
        max_length=MAX_VARIABLES,
        description="For a name or path that a command serves or trains: a bundled name, a Hub id or a config.json.",
    )
    configs: Annotated[dict[Name, ConfigText], BeforeValidator(_by_path)] = Field(
        {},
        title="Trainer's configs",
        max_length=MAX_CONFIGS,
        description="The configs and shell scripts that its commands name: their texts by path, or one text with ---.",
    )
    file_name: Name | None = Field(None, description="Slurm names a job after its script, unless it has --job-name.")


class TotalAnswer(Part):
    """The new nodes that the whole file needs, shared among its workloads."""

    nodes: dict[str, int] = Field(description="By instance type. Empty where a cluster's own nodes hold everything.")
    idle_accelerators: int = Field(description="On those nodes, the ones that the file does not use.")
    stranded_accelerators: int = Field(description="Of those, the ones that more of its pods could not use either.")
    cost: Cost = Field(description="A market is null unless every type has a price. `node` is the mean.")
    complete: bool = Field(description="False where a workload is left out, since it fits no node or has no verdict.")


def total_answer(total: Total, complete: bool, catalogue: Catalogue) -> TotalAnswer:
    return TotalAnswer(
        nodes={name: usage.nodes for name, usage in total.usage.items()},
        idle_accelerators=total.idle,
        stranded_accelerators=total.stranded,
        cost=summed_cost(
            catalogue.status.region, ((catalogue.prices_of(name), each) for name, each in total.usage.items())
        ),
        complete=complete,
    )


@dataclass(frozen=True)
class Checked(Generic[Workload]):
    """`findings` are about the file as a whole; each workload carries its own."""

    fits: bool | None
    workloads: tuple[Workload, ...]
    findings: tuple[Finding, ...] = ()
    fixed_text: str | None = None  # None when there is nothing to correct
    variables: tuple[str, ...] = ()  # placeholders that bear on the verdict, given or not
    catalogue: CatalogueStatus = field(kw_only=True)
    gates: Gates = field(default_factory=dict, kw_only=True)
    headline: str = field(default="", kw_only=True)
    total: TotalAnswer | None = field(default=None, kw_only=True)
    cluster: Observation | None = field(default=None, kw_only=True)
