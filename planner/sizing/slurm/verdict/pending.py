"""Why a job is pending: squeue's reason in plain words, whether waiting will help, and what to change."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product

from planner.sizing.codes import OF_THE_SCRIPT
from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.gates import Gate, GateName, Gates, GateState
from planner.sizing.slurm.accounting.charges import requested
from planner.sizing.slurm.accounting.kinds import KINDS, TRES_WORDED, LimitKind
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.partition.rules import partitions_of, with_defaults
from planner.sizing.slurm.request.demand import demand_of
from planner.sizing.slurm.request.job import Job, Release, Stop, time_text
from planner.sizing.slurm.request.obstacles import FAILING, Obstacle, Submission
from planner.sizing.slurm.verdict.reasons import MEANINGS, UNKNOWN, Meaning
from planner.sizing.wording import counted, quoted

MAX_JOBS = 50  # that one answer explains
_WELL = ("CONFIGURING", "RUNNING", "COMPLETING", "COMPLETED")
_TAKEN = Gate("passes", "sbatch took it.")
_UNLESS = "It starts once others end, unless it is over the limit by itself."
_GIVE = "Add the output of scontrol and sacctmgr, or run `nodefit why` on a login node, to learn which."
_OVERCOUNTED = "That is Slurm's estimate while no node has room. Once placed, it is within the limit."
_NO_MEM = "This assumes that it has no --mem=0, which the output does not show."
_NOUNS = {"cpu": "CPUs", "mem": "memory", "node": "nodes", "billing": "billing units", "gres": "GPUs"}
_WHOM = {"job": "one job", "group": "all its jobs together", "user": "each user", "account": "each account"}


@dataclass(frozen=True)
class Queued:
    """A job as `scontrol show job` has it."""

    id: str
    state: str
    reason: str  # as squeue shows it
    user: str
    job: Job
    asks: str = ""  # its TRES, as shown
    dependency: str = ""
    expected_start: str = ""
    memory: int = 0  # MiB in all, where the output does not say whether that is the job's own or a default
    failed_node: str | None = None  # where it had started and was requeued; empty where the node is not named
    other_gres: Mapping[str, int] = field(default_factory=dict)  # such as gres/shard, which placing does not follow


@dataclass(frozen=True, slots=True)
class Pending:
    job_id: str
    state: str
    reason: str  # as squeue shows it
    cause: str
    waiting_helps: bool | None  # None where that depends on something that was not given
    change: str


def with_own_memory(queued: Queued, snapshot: SlurmSnapshot, releases: Sequence[Release]) -> Queued:
    """A job that counts other memory than its partitions' defaults would give it has asked for its own."""
    job, cluster = queued.job, snapshot.cluster
    if not queued.memory:
        return queued
    with suppress(Stop):
        pairs = product((demand_of(job, release) for release in releases), partitions_of(cluster, job))
        charges = [requested(with_defaults(demand, cluster, one), one, snapshot.settings) for demand, one in pairs]
        if all(charge["mem"] != queued.memory for charge in charges):
            return replace(queued, job=replace(job, memory=-(-queued.memory // charges[0]["node"])), memory=0)
    return queued


def _of_limit(queued: Queued) -> Meaning | None:
    for kind, in_qos, tres in product(KINDS, (True, False), TRES_WORDED):
        if kind.gives(queued.reason, tres, in_qos):
            return _limit_meaning(queued, kind, _NOUNS[tres], in_qos)
    return None


def _limit_meaning(queued: Queued, kind: LimitKind, noun: str, in_qos: bool) -> Meaning:
    job = queued.job
    name = job.qos if in_qos else job.account
    owner = f"The {'QOS' if in_qos else 'account'} {name}" if name else f"Its {'QOS' if in_qos else 'account'}"
    owner += ", or its partition's," * in_qos
    owner += ", or one above it," * (not in_qos and kind.pool == "group")
    by_measure = {"jobs": "running jobs", "submitted": "queued jobs", "wall": "time", "per_node": f"{noun} on a node"}
    what = by_measure.get(kind.measure, f"{noun} × minutes" if kind.measure == "tres_minutes" else noun)
    verb = "sets a minimum on" if kind.is_minimum else "limits"
    cause = f"{owner} {verb} the {what} of {_WHOM[kind.pool]} ({kind.name})."
    if kind.measure in ("jobs", "submitted"):
        return Meaning("quota", cause, True, "It starts when one of those jobs ends. Another QOS may allow more.")
    asks = f"a time limit of {time_text(job.minutes)}" if kind.measure == "wall" and job.minutes else queued.asks
    cause += f" It asks for {asks}." if asks else ""
    if kind.is_budget:
        return Meaning("quota", cause, False, "Ask an admin for more, shorten it, or use another account or QOS.")
    change = f"Ask for {'more' if kind.is_minimum else 'less'}, or use another QOS or account."
    return Meaning("quota", cause, False if kind.pool == "job" else None, change)


def _meaning(queued: Queued) -> Meaning:
    known = max((start for start in MEANINGS if queued.reason.startswith(start)), key=len, default="")
    meaning = _of_limit(queued) or MEANINGS.get(known, UNKNOWN)
    if known == "BadConstraints" and queued.failed_node is not None:
        nodes, lost = queued.job.min_nodes or 1, queued.failed_node or "a node"
        cause = f"It had started, and was requeued when {lost} failed or was taken back. Slurm has held it since."
        change = f"Run `scontrol update jobid={queued.id} NumNodes={nodes}-{nodes}` to free it."
        return Meaning("accepted", cause, False, change)
    details = {
        "Dependency": queued.dependency,
        "DependencyNeverSatisfied": queued.dependency,
        "ReqNodeNotAvail": queued.reason.partition("UnavailableNodes:")[2],
    }
    cause = f"{meaning.cause[:-1]}: {quoted(details[known])}." if details.get(known) else meaning.cause
    cause += f" Slurm expects it to start at {queued.expected_start}." if queued.expected_start else ""
    return replace(meaning, cause=cause, change=meaning.change.replace("{id}", queued.id))


def _telling(queued: Queued, meaning: Meaning, submitted: Submission) -> Obstacle | None:
    """What the cluster adds. Slurm shows only the first cause that it meets, and a lasting one may lie behind it."""
    obstacles = tuple(each for each in submitted.obstacles if each.finding.code not in OF_THE_SCRIPT)
    if meaning.waiting_helps is not False:  # the nodes could hold it, or Slurm would have refused it or said so
        tested = FAILING if queued.reason == "Resources" else ("refused", "stops")
        obstacles = tuple(each for each in obstacles if each.gate != "nodes" or each.fate not in tested)
    lasting = [each for each in obstacles if each.fate in FAILING]
    waiting = [each for each in obstacles if each.fate == "waits"]
    same = [each for each in (*lasting, *waiting) if each.reason and queued.reason.startswith(each.reason)]
    if meaning.waiting_helps is False:
        of_one_choice = [each for each in same if each.gate == "quota"]  # on other nodes it is charged less
        if len(queued.job.partitions) > 1 and meaning.gate != "accepted" and not lasting:
            of_one_choice += waiting  # Slurm shows the reason of only one partition
        own = [each for each in (*same, *lasting) if each.fate in FAILING and each.gate == meaning.gate]
        return next(iter([*own, *(() if lasting else of_one_choice)]), None)
    of_nodes = [each for each in waiting if each.gate == meaning.gate == "nodes" and queued.reason != "Priority"]
    outlasting = [each for each in waiting if each.outlasts_jobs]
    return next(iter([*lasting, *outlasting, *same, *of_nodes]), None)


def _with_obstacle(queued: Queued, meaning: Meaning, told: Obstacle) -> Meaning:
    is_lasting, lead = told.fate in FAILING, meaning.cause
    if told.gate == "quota" and told.reason == queued.reason:
        lead = ""
    elif meaning.waiting_helps is False and not is_lasting:
        lead = "Slurm's reason holds for only one of its partitions."
    elif (is_lasting and meaning.waiting_helps) or told.gate != meaning.gate:
        lead += " But more holds it back."
    helps = False if is_lasting else None if told.outlasts_jobs else True
    return Meaning(told.gate, f"{lead} {told.finding.message}".strip(), helps, told.finding.fix)


def _of_shared_limit(meaning: Meaning, obstacles: tuple[Obstacle, ...] | None) -> Meaning:
    """One that other jobs count against too, where no cluster gave its numbers."""
    if any((each.gate, each.fate) == ("quota", "may_wait") for each in obstacles or ()):
        return replace(meaning, cause=f"{meaning.cause} It is within that by itself.", waiting_helps=True)
    lacking = [_GIVE] if obstacles is None else [each.finding.fix for each in obstacles if each.fate == "unchecked"]
    return replace(meaning, cause=f"{meaning.cause} {_UNLESS}", change=" ".join([meaning.change, *lacking[:1]]))


def _of_other_gres(queued: Queued, meaning: Meaning, snapshot: SlurmSnapshot) -> Meaning | None:
    """What the job asks for is held against the limits of its QOS and its accounts that give this reason."""
    accounting, job = snapshot.state.accounting, queued.job
    if not accounting:
        return None
    partitions = (each.lowered for each in snapshot.cluster.partitions if each.name in job.partitions)
    names = {job.qos, *(each.get("qos") for each in partitions)}
    parents = {each.account: each.parent for each in accounting.associations if not each.user}
    accounts, account = set(), job.account
    while account and account not in accounts:
        accounts.add(account)
        account = parents.get(account) or ""
    owners = [(True, each.limits) for each in accounting.qos if each.name in names]
    owners += [
        (False, a.limits) for a in accounting.associations if a.account in accounts and a.user in ("", queued.user)
    ]
    found = [
        (limit - asked, tres.removeprefix("gres/"), asked, limit)
        for (in_qos, limits), kind, (tres, asked) in product(owners, KINDS, queued.other_gres.items())
        if kind.measure == "tres" and kind.gives(queued.reason, "gres", in_qos)
        if (limit := limits.get(kind.name, {}).get(tres)) is not None
    ]
    if not found:
        return None
    spare, name, asked, limit = min(found)
    cause = f"{meaning.cause.replace('GPUs of', 'GRES of')} It asks for {asked} of {name}, and the limit is {limit}."
    if spare < 0:
        return replace(meaning, cause=cause, waiting_helps=False)
    return Meaning("quota", cause, True, "It starts once enough of the other jobs have ended.")


def _is_overcounted(queued: Queued, meaning: Meaning, submitted: Submission) -> bool:
    """Until it has nodes, a job is charged memory that it may not get: under DefMemPerGPU, a whole node's."""
    is_of_memory = meaning.gate == "quota" and any(word in queued.reason for word in ("Mem", "Billing"))
    is_within = {each.fate for each in submitted.obstacles if each.gate == "quota"} == {"clear"}
    is_waiting = submitted.fate == "may_wait" or (bool(queued.memory) and submitted.fate == "waits")
    return is_of_memory and is_within and is_waiting


def _may_outlast(obstacle: Obstacle) -> bool:
    """Whether it can hold a job back once the others have ended."""
    return (obstacle.gate, obstacle.fate) == ("quota", "unknown") or obstacle.outlasts_jobs


def explained(
    queued: Queued, submitted: Submission | None, snapshot: SlurmSnapshot | None
) -> tuple[Pending, Gates, tuple[Finding, ...]]:
    """`submitted` is what the cluster makes of the same job, if the cluster was given."""
    if queued.state != "PENDING":
        cause = f"It is not pending: its state is {queued.state}."
        pending = Pending(queued.id, queued.state, queued.reason, cause, None, "")
        doubt = "" if queued.state in _WELL else f"Its state is {queued.state}."
        return pending, {"accepted": replace(_TAKEN, caveat=doubt)}, (info("slurm_job_not_pending", cause),)
    meaning = _meaning(queued)
    if submitted and (told := _telling(queued, meaning, submitted)):
        meaning = _with_obstacle(queued, meaning, told)
    elif submitted and _is_overcounted(queued, meaning, submitted):
        cause = f"{meaning.cause} {_OVERCOUNTED}" + f" {_NO_MEM}" * bool(queued.memory)
        meaning = Meaning("nodes", cause, True, "It starts once a node has room.")
    elif meaning.waiting_helps is None and meaning.gate == "quota":
        told_by_gres = _of_other_gres(queued, meaning, snapshot) if snapshot else None
        meaning = told_by_gres or _of_shared_limit(meaning, submitted.obstacles if submitted else None)
    if submitted and meaning.waiting_helps and (also := next(filter(_may_outlast, submitted.obstacles), None)):
        meaning = Meaning(meaning.gate, f"{meaning.cause} {also.finding.message}", None, also.finding.fix)
    helps = meaning.waiting_helps
    pending = Pending(queued.id, queued.state, queued.reason, meaning.cause, helps, meaning.change)
    finding = (error if helps is False else warning)("slurm_job_pending", meaning.cause, meaning.change)
    is_open = meaning.gate == "quota" or meaning.cause.startswith(UNKNOWN.cause)
    state: GateState = "fails" if helps is False else "unknown" if helps is None and is_open else "waits"
    # sbatch took it, so a hold is told where it keeps the job: from the nodes.
    gate: GateName = "nodes" if meaning.gate == "accepted" and state == "fails" else meaning.gate
    doubt = "Waiting may not help." if helps is None else ""
    return pending, {"accepted": _TAKEN, gate: Gate(state, meaning.cause, (finding,), caveat=doubt)}, (finding,)


def left_out(jobs: int) -> tuple[Finding, ...]:
    message = f"Only the first {MAX_JOBS} of {jobs} jobs are explained."
    return (info("slurm_jobs_left_out", message, "Give one job."),) if jobs > MAX_JOBS else ()


def summary_of(pending: Pending) -> str:
    if pending.state != "PENDING":
        return f"Job {pending.job_id} is not pending: its state is {pending.state}."
    outlook = {True: "Waiting will help.", False: "Waiting will not help.", None: "Waiting may not help."}
    word = pending.reason.partition(",")[0] if " " not in pending.reason.partition(",")[0] else ""
    return f"Job {pending.job_id} is pending{f' ({word})' if word else ''}. {outlook[pending.waiting_helps]}"


def summary_of_several(jobs: list[Pending]) -> str:
    waiting = [each for each in jobs if each.state == "PENDING"]
    stuck = sum(each.waiting_helps is False for each in waiting)
    whom = "it" if len(waiting) == 1 else "any of them" if stuck == len(waiting) else f"{stuck} of them"
    return f"{counted(len(waiting), 'job is', 'jobs are')} pending." + f" Waiting will not help {whom}." * bool(stuck)
