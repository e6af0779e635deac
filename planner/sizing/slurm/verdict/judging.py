"""A job put to its site: how it stands at each gate, what it gets and costs, and what would mend it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from planner.sizing import gates as gate_rules
from planner.sizing.account_quota import account_gate
from planner.sizing.catalogue import Catalogue
from planner.sizing.catalogue_notes import catalogue_findings, priced, staleness
from planner.sizing.cost import Cost
from planner.sizing.findings import Finding, worst_first
from planner.sizing.gates import Gates, worst_of
from planner.sizing.llm.model import FindModel
from planner.sizing.llm.processes import Elsewhere, Gpus
from planner.sizing.llm.program_gate import program_gates
from planner.sizing.llm.programs import Program
from planner.sizing.llm.room import HostRoom, NodeRoom
from planner.sizing.picture import Bar
from planner.sizing.quantities import MIB
from planner.sizing.resources import NVIDIA_GPU
from planner.sizing.slurm.cluster.site import SlurmSite, hardware_of
from planner.sizing.slurm.placing.occupancy import SlurmPlacement
from planner.sizing.slurm.request.job import Job, Options, Release
from planner.sizing.slurm.request.obstacles import Submission
from planner.sizing.slurm.submit import submit
from planner.sizing.slurm.verdict.gates import placement_of, stopped_gates, submitted_gates
from planner.sizing.slurm.verdict.nearest import Nearest, nearest
from planner.sizing.slurm.verdict.notes import priced_type
from planner.sizing.slurm.verdict.sharing import Sharing, node_bars, picture, sharing_of, sharing_text
from planner.sizing.slurm.verdict.traps import nearly_enough_memory, traps


@dataclass(frozen=True)
class JudgedJob:
    """One that never reached a site has only findings and gates."""

    findings: tuple[Finding, ...] = ()
    gates: Gates = field(default_factory=dict)
    site: SlurmSite | None = None
    submitted: Submission | None = None
    placement: SlurmPlacement | None = None
    offer: Nearest | None = None
    corrections: Options = field(default_factory=dict)
    sharing: Sharing | None = None  # where it starts
    instance_type: str | None = None
    picture: tuple[Bar, ...] = ()
    cost: Cost | None = None
    later: Gates = field(default_factory=dict)  # the gates that Slurm has no part in

    @property
    def fits(self) -> bool | None:
        return gate_rules.fits(self.gates)

    @property
    def fits_on_slurm(self) -> bool | None:
        """Whatever its commands then find."""
        return gate_rules.fits({name: gate for name, gate in self.gates.items() if name not in ("gpu_memory", "host")})

    @property
    def headline(self) -> str:
        return gate_rules.headline(self.gates, sharing_text(self.sharing, self._is_observed) if self.sharing else "")

    @property
    def waits_in(self) -> list[str]:
        """Its partition, unless it starts now."""
        partition = self.submitted.outcome.partition if self.submitted and not self.submitted.starts_now else None
        return [partition.name] if partition else []

    @property
    def _is_observed(self) -> bool:
        return bool(self.site and self.site.nodes)

    def with_findings(self, findings: Iterable[Finding], refused: bool = False) -> "JudgedJob":
        """Its gates anew, from these findings. A job that is `refused` keeps its figures."""
        theirs = [each for gate in self.later.values() for each in gate.findings]
        own = worst_first(each for each in findings if each not in theirs)
        if refused or not self.submitted:
            gates = stopped_gates(False if refused else self.fits, own)
            return replace(self, findings=own, gates=gates, placement=None)
        gates = submitted_gates(self.submitted, self.sharing, self._is_observed, own)
        return replace(self, findings=worst_first((*theirs, *own)), gates=worst_of([{**gates, **self.later}]))

    def running(self, programs: Sequence[Program], find_model: FindModel, catalogue: Catalogue) -> "JudgedJob":
        """Holds a script's commands against the GPUs that the job can see. It takes effect with `with_findings`."""
        if not (self.sharing and self.submitted and programs):
            return self
        devices, shares = self.sharing.devices, self.submitted.outcome.shares
        ungoverned = devices.count if devices and devices.resource == NVIDIA_GPU and not devices.has_gres else 0
        each, in_all = max(held.gpus for held, _ in shares), sum(held.gpus * nodes for held, nodes in shares)
        hardware, elsewhere = self.sharing.hardware, Elsewhere(catalogue, self._own_types)
        counts = each or ungoverned, in_all or ungoverned * self.sharing.nodes
        if not counts[0]:
            return self
        job = self.sharing.job
        tasks = job.tasks_per_node or -(-job.tasks // self.sharing.nodes) or 1
        gpus = Gpus(*counts, [hardware] if hardware else (), "node", elsewhere, tasks)
        room = HostRoom(min(held.memory for held, _ in shares) * MIB or None, has_home=True)
        nodes = [NodeRoom(hardware.memory_mib * MIB)] if hardware else []
        return replace(self, later={**self.later, **program_gates(programs, gpus, room, nodes, find_model)})

    def _own_types(self) -> list[str] | None:
        if self.site is None or self.site.assumed_type:
            return None
        groups = (group for partition in self.site.cluster.partitions for group in partition.groups)
        return list(dict.fromkeys(name for group in groups for name in group.instance_types))


def stopped_job(fits: bool | None, findings: Iterable[Finding]) -> JudgedJob:
    """One that is refused, or gets no verdict, before any node is looked at."""
    ordered = worst_first(findings)
    return JudgedJob(ordered, stopped_gates(fits, ordered))


def submitted_with_offer(site: SlurmSite, job: Job, releases: Sequence[Release]) -> tuple[Submission, Nearest | None]:
    def run(job: Job) -> Submission:
        return submit(job, site.snapshot, releases, site.user)

    submitted = run(job)
    offer = nearest(job, submitted, run, site.snapshot, site.user)
    return (offer.told_in(submitted) if offer else submitted), offer


def judge_job(
    catalogue: Catalogue, site: SlurmSite, job: Job, releases: Sequence[Release], used: int | None = None
) -> JudgedJob:
    submitted, offer = submitted_with_offer(site, job, releases)
    outcome, told = submitted.outcome, [each.finding for each in submitted.obstacles]
    placement = placement_of(submitted, job, bool(site.nodes))
    judged = JudgedJob(site=site, submitted=submitted, placement=placement, offer=offer)
    if not outcome.starts:
        return replace(
            judged,
            instance_type=site.assumed_type or None,
            picture=node_bars(outcome.wanted, hardware_of(catalogue, outcome.wanted.node)) if outcome.wanted else (),
            corrections=submitted.options or nearly_enough_memory(job, outcome.wanted),
        ).with_findings([*told, *site.findings, *staleness(catalogue)])
    hardware = hardware_of(catalogue, outcome.held[0].node)
    sharing = sharing_of(site.cluster, job, outcome, hardware, used)
    advice = traps(sharing, outcome.held)
    name, no_cost = priced_type(site, outcome, sharing)
    cost, of_price = priced(catalogue, name, sharing.usage) if name and not no_cost else (None, ())
    findings = [*told, *(one.finding for one in advice), *site.findings, *filter(None, [no_cost]), *of_price]
    findings += catalogue_findings(catalogue, hardware) if hardware else staleness(catalogue)
    launch = account_gate(catalogue, {site.assumed_type: len(outcome.held)}) if site.sees_account else None
    return replace(
        judged,
        sharing=sharing,
        instance_type=name,
        picture=picture(sharing),
        cost=cost,
        corrections={name: value for one in advice for name, value in one.options.items()},
        later={"launch": launch} if launch else {},
    ).with_findings(findings)
