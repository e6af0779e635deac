"""The jobs of a checked script, each on the cluster that was given or else on assumed nodes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from planner.sizing.catalogue import Catalogue
from planner.sizing.findings import Finding, has_error, info, warning
from planner.sizing.gates import STARTS_NOW, Gate, Gates, first_sentence
from planner.sizing.llm.model import FindModel
from planner.sizing.llm.programs import Program
from planner.sizing.slurm.cluster.model import NodeGroup
from planner.sizing.slurm.cluster.site import SlurmSite, on_assumed_nodes, site_for_script
from planner.sizing.slurm.cluster.snapshot import Use
from planner.sizing.slurm.cluster.state import SlurmState
from planner.sizing.slurm.partition.rules import has_access_lists, limits_time
from planner.sizing.slurm.request.job import Job, Release
from planner.sizing.slurm.verdict import notes
from planner.sizing.slurm.verdict.judging import JudgedJob, judge_job, stopped_job

_TIME_OPTIONS = frozenset(("time", "time-min"))
_IDENTITY_OPTIONS = frozenset(("account", "qos"))


@dataclass(frozen=True)
class ScriptJudge:
    catalogue: Catalogue
    given: SlurmSite | None  # with no partitions where only accounts and QOS were given
    releases: Sequence[Release]
    instance_type: str | None
    memory_scheduling: bool | None
    threads_per_core: int | None
    sees_account: bool
    find_model: FindModel
    fields: Sequence[str]  # that a fix may set

    @property
    def cluster(self) -> SlurmSite | None:
        return self.given if self.given and self.given.cluster.partitions else None

    @cached_property
    def moot_options(self) -> frozenset[str]:
        """Those that cannot change the verdict here, so that a placeholder in one needs no value."""
        cluster, state = self.cluster, self.given.snapshot.state if self.given else SlurmState()
        moot = frozenset(() if cluster else ("partition", "exclude"))
        if not (state.accounting or state.reservations or (cluster and limits_time(cluster.cluster))):
            moot |= _TIME_OPTIONS
        if not (state.accounting or (cluster and has_access_lists(cluster.cluster))):
            moot |= _IDENTITY_OPTIONS
        return moot

    def judge(self, job: Job, own: Sequence[Finding], is_understood: bool, programs: Sequence[Program]) -> JudgedJob:
        """`own` are about its lines. A value that sbatch refuses is worked out as meant, and the job still refused."""
        site = self._site(job) if is_understood else None
        if site is None:
            findings = [*own, *notes.without_nodes(job, self.releases)] if is_understood else own
            return stopped_job(False if has_error(findings) else None, findings)
        job = on_assumed_nodes(job) if site.assumed_type else job
        judged = judge_job(self.catalogue, site, job, self.releases)
        assert judged.submitted
        found = [notes.with_actions_for(each, self.fields) for each in judged.findings]
        has_limits = any(each.gate == "quota" for each in judged.submitted.obstacles)
        rest = [f for f in own if f not in found and not (has_limits and f.code == "sbatch_accounting_unchecked")]
        array = notes.array_notes(job, judged.sharing, judged.submitted.tasks_now)
        judged = judged.running(programs, self.find_model, self.catalogue)
        return judged.with_findings([*rest, *found, *array], has_error(own))

    def _site(self, job: Job) -> SlurmSite | None:
        if self.cluster:
            return self.cluster
        site = site_for_script(job, self.instance_type, self.memory_scheduling, self.catalogue, self.threads_per_core)
        known, user = (self.given.known, self.given.user) if self.given else (None, "")
        return site and replace(site, sees_account=self.sees_account, known=known, user=user)


def components_gates(jobs: Sequence[Job], judged: Sequence[JudgedJob]) -> Gates:
    """Slurm starts the components of a heterogeneous job together, or not at all."""
    if len(jobs) == 1:
        return {}
    if all(_has_nodes_of_its_own(job, one, judged) for job, one in zip(jobs, judged, strict=True)):
        message = f"This job has {len(jobs)} components, and there are idle nodes for all of them at once."
        fix = "Only the backfill scheduler starts such a job, which by default runs every 30 seconds."
        return {"nodes": Gate("passes", message, (info("sbatch_heterogeneous", message, fix),), _lead(judged))}
    message = f"This job has {len(jobs)} components. Each is checked alone, but Slurm must place them together."
    finding = warning("sbatch_heterogeneous", message, "Make sure that there are nodes for all at once.")
    return {"nodes": Gate("unknown", f"{first_sentence(finding)} They were checked one by one.", (finding,))}


def _lead(judged: Sequence[JudgedJob]) -> str:
    return STARTS_NOW if all(one.placement and one.placement.state == "starts_now" for one in judged) else ""


def _has_nodes_of_its_own(job: Job, one: JudgedJob, every: Sequence[JudgedJob]) -> bool:
    """Whether idle nodes like those that it gets are left, wherever the others go. Limits would count them all."""
    if not (one.fits and one.site and one.submitted and one.sharing and one.submitted.starts_now):
        return False
    snapshot, partition = one.site.snapshot, one.submitted.outcome.partition
    is_plain = not (job.array_size or job.nodelist or job.exclude or job.reservation or job.delay)
    has_limits = one.submitted.may_have_limits or one.submitted.fate != "clear"
    if not (is_plain and partition) or has_limits or snapshot.settings.get("schedulertype"):
        return False
    if one.site.assumed_type:
        return True
    if snapshot.state.reservations or snapshot.topology_of(partition) or not snapshot.can_name_nodes:
        return False
    if len(job.partitions) > 1 or "maxnodes" in partition.lowered:
        return False
    names, idle = snapshot.names_of(partition), Counter[NodeGroup]()
    for each in snapshot.stretches(partition):
        idle[each.group] += len(each.names) * (each.use in (Use(), Use(flags=("POWERED_DOWN",))))
    outcomes = (other.submitted.outcome for other in every if other.submitted)
    wanted = sum(len(each.held) for each in outcomes if each.partition and snapshot.has_any_of(each.partition, names))
    return all(idle[held.node] >= wanted for held, _ in one.submitted.outcome.shares)
