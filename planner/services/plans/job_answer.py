"""The answer about a Slurm job: a plan, and each job of a checked script."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from pydantic import Field

from planner.services.access import Caller
from planner.services.catalogue.prices import priced
from planner.services.gates import GateAnswers, gate_answers
from planner.services.questions import Answer, Part
from planner.sizing import gates as gate_rules
from planner.sizing.account_quota import account_gate
from planner.sizing.catalogue import Catalogue, CatalogueStatus
from planner.sizing.catalogue_notes import catalogue_findings, staleness
from planner.sizing.cost import Cost
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, worst_first
from planner.sizing.gates import Gate, GateName, Gates, headline, worst_of
from planner.sizing.observation import MEMORY_ASSUMED, Observation, of_pasted
from planner.sizing.picture import Bar, Step
from planner.sizing.quantities import quantities
from planner.sizing.resources import NVIDIA_GPU
from planner.sizing.slurm.header import PartitionDefaults, partition_defaults
from planner.sizing.slurm.job import RELEASES, Job, Options, Outcome, Release
from planner.sizing.slurm.nearest import Nearest, nearest
from planner.sizing.slurm.notes import priced_type
from planner.sizing.slurm.obstacles import Submission
from planner.sizing.slurm.occupancy import SlurmPlacement
from planner.sizing.slurm.pending import Pending
from planner.sizing.slurm.sharing import Sharing, explanation, node_bars, picture, sharing_of, sharing_text
from planner.sizing.slurm.site import Site, hardware_of, observed_site
from planner.sizing.slurm.standing import placement_of, stopped_gates, submitted_gates
from planner.sizing.slurm.submit import submit
from planner.sizing.slurm.traps import nearly_enough_memory, traps

_LATER_GATES: tuple[GateName, ...] = ("launch", "gpu_memory")  # those that Slurm has no part in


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


@dataclass(frozen=True)
class Judged:
    answer: SlurmJobAnswer
    corrections: Options
    sharing: Sharing | None = None
    gates: Gates = field(default_factory=dict)
    is_observed: bool = False  # whether its nodes are known to exist
    launch: Gate | None = None  # where the account's quota is known
    submitted: Submission | None = None
    gpu_memory: Gate | None = None  # where the job's command tells
    offer: Nearest | None = None

    def with_findings(self, findings: Iterable[Finding], refused: bool = False) -> "Judged":
        """Its gates, verdict and headline anew, from these findings. A job that is `refused` keeps its figures."""
        later = {name: gate for name in _LATER_GATES if (gate := getattr(self, name))}
        theirs, answer, sharing = [each for gate in later.values() for each in gate.findings], self.answer, self.sharing
        ordered = worst_first(each for each in findings if each not in theirs)
        if self.submitted and not refused:
            gates: Gates = worst_of([{**submitted_gates(self.submitted, sharing, self.is_observed, ordered), **later}])
            ordered = worst_first((*theirs, *ordered))
        else:
            gates = stopped_gates(False if refused else answer.fits, ordered)
            answer = answer.model_copy(update={"placement": None})
        summary = headline(gates, sharing_text(sharing, self.is_observed) if sharing else "")
        fields = {"fits": gate_rules.fits(gates), "summary": summary, "gates": gate_answers(gates), "findings": ordered}
        return replace(self, answer=answer.model_copy(update=fields), gates=gates)


@dataclass(frozen=True, slots=True)
class GivenSite:
    site: Site | None = None  # with no partitions where only accounts and QOS were given
    observation: Observation | None = None


def given_site(
    reference: str | None,
    inventory: str | None,
    caller: Caller,
    catalogue: Catalogue,
    memory_scheduling: bool | None,
    user: str | None = None,
    field: str = "inventory",
) -> GivenSite:
    """A saved cluster or a pasted one. The user of a pasted one is by default the one that its `id` line names."""
    if reference and inventory:
        raise BadInput("Give a saved cluster or an inventory, not both.", "inventory")
    if reference:
        caller.require_login("use a saved cluster")
        from planner.services.clusters.lookup import saved_slurm  # needs Django

        snapshot, observation = saved_slurm(reference, caller)
    elif inventory:
        from planner.services.clusters.slurm import read_pasted

        read = read_pasted(catalogue, inventory, field)
        snapshot, is_told = read.snapshot, memory_scheduling is not None
        observation = of_pasted(each for each in read.findings if not (is_told and each == MEMORY_ASSUMED))
        user = user or (next(iter(snapshot.state.groups)) if len(snapshot.state.groups) == 1 else None)
    else:
        return GivenSite()
    site = observed_site(snapshot.cluster, snapshot.nodes, memory_scheduling)
    if (
        MEMORY_ASSUMED in (read.findings if inventory else ()) and memory_scheduling
    ):  # it fills a gap, and changes nothing
        site = observed_site(replace(snapshot.cluster, memory_scheduling=True), snapshot.nodes, None)
    return GivenSite(replace(site, known=snapshot, user=user or ""), observation)


def stopped(catalogue: Catalogue, fits: bool | None, findings: Iterable[Finding]) -> Judged:
    """A job that is refused, or gets no verdict."""
    jobs = None if fits is None else 0
    answer = SlurmJobAnswer(fits=fits, summary="", jobs_per_node=jobs, catalogue=catalogue.status, findings=())
    return Judged(answer, {}).with_findings(findings)


def submitted_with_offer(site: Site, job: Job, releases: tuple[Release, ...]) -> tuple[Submission, Nearest | None]:
    def run(job: Job) -> Submission:
        return submit(job, site.snapshot, releases, site.user)

    submitted = run(job)
    offer = nearest(job, submitted, run, site.snapshot, site.user)
    return (offer.told_in(submitted) if offer else submitted), offer


def judge(
    catalogue: Catalogue, site: Site, job: Job, releases: tuple[Release, ...] = RELEASES, used: int | None = None
) -> Judged:
    submitted, offer = submitted_with_offer(site, job, releases)
    outcome, partition, told = submitted.outcome, submitted.outcome.partition, [o.finding for o in submitted.obstacles]
    common = {
        "instance_type": site.assumed_type or None,
        "partition": partition.name if partition and not site.assumed_type else None,
        "memory_scheduling": site.cluster.memory_scheduling,
        "partition_defaults": partition_defaults(partition) if partition else None,
        "placement": placement_of(submitted, job, bool(site.nodes)),
        "nearest": offer.resized or offer.swaps[0] if offer else None,
    }
    if not outcome.starts:
        bars = node_bars(outcome.wanted, hardware_of(catalogue, outcome.wanted.node)) if outcome.wanted else ()
        answer = stopped(catalogue, outcome.starts, outcome.findings).answer.model_copy(
            update={**common, "picture": bars}
        )
        corrections = submitted.options or nearly_enough_memory(job, outcome.wanted)
        judged = Judged(answer, corrections, submitted=submitted, offer=offer)
        return judged.with_findings([*told, *site.findings, *staleness(catalogue)])

    hardware = hardware_of(catalogue, outcome.held[0].node)
    sharing = sharing_of(site.cluster, job, outcome, hardware, used)
    advice = traps(sharing, outcome.held)
    name, no_cost = priced_type(site, outcome, sharing)
    price = priced(catalogue, name, sharing.usage) if name and not no_cost else None
    findings = [*told, *(one.finding for one in advice), *site.findings, *filter(None, [no_cost])]
    findings += price.findings if price else ()
    findings += catalogue_findings(catalogue, hardware) if hardware else staleness(catalogue)
    answer = SlurmJobAnswer(
        fits=True,
        summary="",
        allocation=_allocation(outcome),
        jobs_per_node=sharing.per_node,
        stranded=quantities(sharing.stranded),
        picture=picture(sharing),
        explanation=explanation(sharing),
        cost=price.cost if price else None,
        idle_accelerators=sharing.idle_on_its_nodes.idle,
        stranded_accelerators=sharing.idle_on_its_nodes.stranded,
        catalogue=catalogue.status,
        findings=(),
    )
    corrections = {name: value for one in advice for name, value in one.options.items()}
    answer = answer.model_copy(update={**common, "instance_type": name})
    launch = account_gate(catalogue, {site.assumed_type: len(outcome.held)}) if site.sees_account else None
    return Judged(answer, corrections, sharing, {}, bool(site.nodes), launch, submitted).with_findings(findings)


def with_model_gate(judged: Judged, script: str, variables: Mapping[str, str]) -> Judged:
    """Holds the script's commands against the GPUs that the job can see. It takes effect with `with_findings`."""
    from planner.formats.launches import script_programs  # loads a shell's grammar

    if not (judged.sharing and judged.submitted and (programs := script_programs(script, variables))):
        return judged
    from planner.services.llm.gate import gpu_memory_gate
    from planner.sizing.llm.program_gate import Gpus

    devices, shares = judged.sharing.devices, judged.submitted.outcome.shares
    ungoverned = devices.count if devices and devices.resource == NVIDIA_GPU and not devices.has_gres else 0
    each, in_all = max(held.gpus for held, _ in shares), sum(held.gpus * nodes for held, nodes in shares)
    gpus = Gpus(each or ungoverned, in_all or ungoverned * judged.sharing.nodes, judged.sharing.hardware, "node")
    return replace(judged, gpu_memory=gpu_memory_gate(programs, gpus)) if gpus.each else judged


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
