"""Why a job is pending: squeue's reason in plain words, whether waiting will help, and what to change."""

from dataclasses import dataclass, replace

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.gates import Gate, GateName, Gates, GateState
from planner.sizing.slurm.accounting.kinds import KINDS, TRES_WORDED, Kind
from planner.sizing.slurm.job import Job, time_text
from planner.sizing.slurm.obstacles import FAILING, Obstacle, Submission
from planner.sizing.wording import counted, quoted

MAX_JOBS = 50  # that one answer explains
_GIVE = "Add the cluster's output, or run `nodefit why` on a login node, to learn which."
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


@dataclass(frozen=True, slots=True)
class Pending:
    job_id: str
    state: str
    reason: str  # as squeue shows it
    cause: str
    waiting_helps: bool | None  # None where that depends on something that was not given
    change: str


@dataclass(frozen=True)
class _Meaning:
    gate: GateName
    cause: str
    waiting_helps: bool | None
    change: str


_LESS = "A smaller or shorter job may fit a gap sooner."
_ACCESS = "Move it with `scontrol update job {id} partition=NAME`, or change its account or QOS."
_MEANINGS = {  # by the start of the reason. From squeue(1) and job_state_reason.c
    "None": _Meaning("nodes", "The scheduler has not looked at it yet.", True, "Look again in a minute."),
    "SchedDefer": _Meaning("nodes", "The scheduler has not looked at it yet.", True, "Look again in a minute."),
    "Priority": _Meaning(
        "nodes",
        "Jobs of higher priority are ahead of it in its partition.",
        True,
        f"{_LESS} `sprio -j {{id}}` shows its priority.",
    ),
    "Resources": _Meaning("nodes", "It is next in line, and the nodes that it needs are busy.", True, _LESS),
    "Nodes required for job": _Meaning(
        "nodes",
        "Too many of its partition's nodes are down, drained, or kept for a partition of higher priority.",
        None,
        "Ask for fewer nodes. `sinfo -R` shows which are out, and why.",
    ),
    "ReqNodeNotAvail, Reserved for maintenance": _Meaning(
        "nodes",
        "It would still be running when a maintenance reservation starts.",
        True,
        "Lower its time limit to end before then: `scontrol update job {id} timelimit=...`.",
    ),
    "ReqNodeNotAvail": _Meaning(
        "nodes",
        "A node that it needs is down, drained or reserved.",
        None,
        "Ask for fewer nodes, or drop --nodelist. `sinfo -R` and `scontrol show reservation` show why.",
    ),
    "NodeDown": _Meaning("nodes", "A node that it needs is down.", None, "Drop --nodelist, or ask an admin."),
    "No suitable topology": _Meaning(
        "nodes", "The free nodes do not lie in blocks that suit it.", True, "A smaller --segment fits sooner."
    ),
    "Insufficient resources in topology": _Meaning(
        "nodes", "No block has enough free for it.", True, "A smaller --segment fits sooner."
    ),
    "Reservation": _Meaning(
        "nodes",
        "Its reservation has not started, or has no room for it.",
        True,
        "`scontrol show reservation` gives the times.",
    ),
    "ReservationDeleted": _Meaning(
        "nodes", "Its reservation was deleted, so it is held.", False, "Submit it again without --reservation."
    ),
    "ReservationInvalid": _Meaning(
        "nodes", "Its reservation is no longer valid.", False, "Submit it again without --reservation."
    ),
    "Licenses": _Meaning(
        "nodes", "The licences that it asks for are in use.", True, "`scontrol show licenses` shows them."
    ),
    "MaxPoweredUpNodes": _Meaning("nodes", "The cluster has as many nodes powered up as it may.", True, _LESS),
    "Cleaning": _Meaning(
        "nodes", "It was requeued, and its last run is still being cleaned up.", True, "Look again in a minute."
    ),
    "Prolog": _Meaning("nodes", "The site's prolog is still running for it.", True, "Look again in a minute."),
    "BurstBuffer": _Meaning("nodes", "Its burst buffer is not ready.", True, "`scontrol show burst` shows its state."),
    "BadConstraints": _Meaning(
        "nodes",
        "No nodes can give what it asks for, so it is held.",
        False,
        "Check its script with Nodefit, and submit it again.",
    ),
    "Constraints": _Meaning(
        "nodes", "No node meets its constraints at present.", None, "Loosen --constraint or --extra."
    ),
    "PartitionDown": _Meaning(
        "nodes",
        "Its partition is down, and starts no job until an admin brings it up.",
        None,
        "Move it with `scontrol update job {id} partition=NAME`, or ask an admin.",
    ),
    "PartitionInactive": _Meaning(
        "nodes",
        "Its partition is inactive, and starts no job until an admin brings it up.",
        None,
        "Move it with `scontrol update job {id} partition=NAME`, or ask an admin.",
    ),
    "PartitionNodeLimit": _Meaning(
        "nodes",
        "Its partition does not allow, or does not have, that number of nodes.",
        False,
        "Change it with `scontrol update job {id} numnodes=N`, or use another partition.",
    ),
    "PartitionTimeLimit": _Meaning(
        "nodes",
        "Its time limit is over its partition's MaxTime.",
        False,
        "Lower it with `scontrol update job {id} timelimit=...`, or use another partition.",
    ),
    "PartitionConfig": _Meaning(
        "nodes", "Its partition does not allow it: too many CPUs, or not its account or group.", False, _ACCESS
    ),
    "MaxMemPerLimit": _Meaning(
        "nodes", "It asks for more memory than its partition allows.", False, "Submit it again with less memory."
    ),
    "Job's account": _Meaning("quota", "Its partition does not allow its account.", False, _ACCESS),
    "AccountNotAllowed": _Meaning("quota", "Its partition does not allow its account.", False, _ACCESS),
    "Job's QOS": _Meaning("quota", "Its partition does not allow its QOS.", False, _ACCESS),
    "QOSNotAllowed": _Meaning("quota", "Its partition does not allow its QOS.", False, _ACCESS),
    "InvalidAccount": _Meaning(
        "quota",
        "Its account is not one that its user may use.",
        False,
        "Change it with `scontrol update job {id} account=NAME`.",
    ),
    "InvalidQOS": _Meaning(
        "quota",
        "Its QOS is not one that its user may use.",
        False,
        "Change it with `scontrol update job {id} qos=NAME`.",
    ),
    "QOSUsageThreshold": _Meaning(
        "quota",
        "Its fair share is under what its QOS needs. That recovers as past use decays.",
        True,
        "Use another QOS.",
    ),
    "JobArrayTaskLimit": _Meaning(
        "accepted",
        "As many of the array's tasks are running as its % allows.",
        True,
        "Raise that with `scontrol update job {id} arraytaskthrottle=N`.",
    ),
    "BeginTime": _Meaning(
        "accepted",
        "Its start time has not come: it has --begin, or was requeued just now.",
        True,
        "`scontrol update job {id} starttime=now` lets it start.",
    ),
    "Dependency": _Meaning(
        "accepted", "It waits for another job.", True, "`scontrol update job {id} dependency=` lets it start without."
    ),
    "DependencyNeverSatisfied": _Meaning(
        "accepted",
        "The job that it waits for did not end as it needs.",
        False,
        "Cancel it, or let it start with `scontrol update job {id} dependency=`.",
    ),
    "JobHeldUser": _Meaning("accepted", "Its user holds it.", False, "Run `scontrol release {id}`."),
    "JobHeldAdmin": _Meaning("accepted", "An admin holds it.", False, "Ask an admin to run `scontrol release {id}`."),
    "JobHoldMaxRequeue": _Meaning(
        "accepted",
        "It was requeued too often, so it is held.",
        False,
        "Find why it fails, then run `scontrol release {id}`.",
    ),
    "launch failed requeued held": _Meaning(
        "accepted",
        "It failed to launch on a node, so it is held.",
        False,
        "Run `scontrol release {id}`, and tell an admin if it recurs.",
    ),
    "job requeued in held state": _Meaning(
        "accepted", "It was requeued and held.", False, "Run `scontrol release {id}`."
    ),
    "user env retrieval failed": _Meaning(
        "accepted",
        "Its user's environment could not be read, so it is held.",
        False,
        "Mend the login scripts, then run `scontrol release {id}`.",
    ),
    "DeadLine": _Meaning(
        "accepted", "It can no longer end by its --deadline.", False, "Submit it again with a later one."
    ),
}
_UNKNOWN = _Meaning(
    "nodes", "Nodefit does not know this reason.", None, "`man squeue` explains it, under JOB REASON CODES."
)


def _of_limit(queued: Queued) -> _Meaning | None:
    for kind in KINDS:
        for in_qos, tres in ((in_qos, tres) for in_qos in (True, False) for tres in TRES_WORDED):
            if (kind.in_qos if in_qos else kind.in_association) and kind.reason(tres, in_qos) == queued.reason:
                return _limit_meaning(queued, kind, _NOUNS[tres], in_qos)
    return None


def _limit_meaning(queued: Queued, kind: Kind, noun: str, in_qos: bool) -> _Meaning:
    job = queued.job
    owner = f"The QOS {job.qos}, or its partition's," if in_qos else f"The account {job.account}"
    owner += ", or one above it," * (not in_qos and kind.pool == "group")
    by_measure = {"jobs": "running jobs", "submitted": "queued jobs", "wall": "time", "per_node": f"{noun} on a node"}
    what = by_measure.get(kind.measure, f"{noun} × minutes" if kind.measure == "tres_minutes" else noun)
    verb = "sets a minimum on" if kind.is_minimum else "limits"
    cause = f"{' '.join(owner.split())} {verb} the {what} of {_WHOM[kind.pool]} ({kind.name})."
    if kind.measure in ("jobs", "submitted"):
        return _Meaning("quota", cause, True, "It starts when one of those jobs ends. Another QOS may allow more.")
    asks = f"a time limit of {time_text(job.minutes)}" if kind.measure == "wall" and job.minutes else queued.asks
    cause += f" It asks for {asks}." if asks else ""
    if kind.is_budget:
        return _Meaning("quota", cause, False, "Ask an admin for more, shorten it, or use another account or QOS.")
    change = f"Ask for {'more' if kind.is_minimum else 'less'}, or use another QOS or account."
    if kind.pool == "job":
        return _Meaning("quota", cause, False, change)
    return _Meaning("quota", f"{cause} It starts once others end, unless it is over the limit by itself.", None, change)


def _meaning(queued: Queued) -> _Meaning:
    known = max((start for start in _MEANINGS if queued.reason.startswith(start)), key=len, default="")
    meaning = _of_limit(queued) or _MEANINGS.get(known, _UNKNOWN)
    details = {
        "Dependency": queued.dependency,
        "DependencyNeverSatisfied": queued.dependency,
        "ReqNodeNotAvail": queued.reason.partition("UnavailableNodes:")[2],
    }
    cause = f"{meaning.cause[:-1]}: {quoted(details[known])}." if details.get(known) else meaning.cause
    cause += f" Slurm expects it to start at {queued.expected_start}." if queued.expected_start else ""
    return replace(meaning, cause=cause, change=meaning.change.replace("{id}", queued.id))


def _telling(queued: Queued, meaning: _Meaning, submitted: Submission) -> Obstacle | None:
    """What the cluster adds. Slurm shows only the first cause that it meets, and a lasting one may lie behind it."""
    obstacles = submitted.obstacles
    lasting = [each for each in obstacles if each.fate in FAILING]
    waiting = [each for each in obstacles if each.fate == "waits"]
    same = [each for each in (*lasting, *waiting) if each.reason and queued.reason.startswith(each.reason)]
    if meaning.waiting_helps is False:
        return next((each for each in (*same, *lasting) if each.fate in FAILING and each.gate == meaning.gate), None)
    of_nodes = [each for each in waiting if each.gate == meaning.gate == "nodes" and queued.reason != "Priority"]
    return next(iter([*lasting, *same, *of_nodes]), None)


def explained(queued: Queued, submitted: Submission | None) -> tuple[Pending, Gates, tuple[Finding, ...]]:
    """`submitted` is what the cluster makes of the same job, if the cluster was given."""
    if queued.state != "PENDING":
        cause = f"It is not pending: its state is {queued.state}."
        pending = Pending(queued.id, queued.state, queued.reason, cause, None, "")
        return pending, {"accepted": Gate("passes", "sbatch took it.")}, (info("slurm_job_not_pending", cause),)
    meaning = _meaning(queued)
    if submitted and (told := _telling(queued, meaning, submitted)):
        is_lasting, lead = told.fate in FAILING, meaning.cause
        if told.gate == "quota" and told.reason == queued.reason:
            lead = ""
        elif is_lasting and meaning.waiting_helps:
            lead += " But more holds it back."
        helps = False if is_lasting else None if told.finding.code in _UP_TO_AN_ADMIN else True
        meaning = _Meaning(told.gate, f"{lead} {told.finding.message}".strip(), helps, told.finding.fix)
    elif submitted is None and meaning.waiting_helps is None and meaning.gate == "quota":
        meaning = replace(meaning, change=f"{meaning.change} {_GIVE}")
    pending = Pending(queued.id, queued.state, queued.reason, meaning.cause, meaning.waiting_helps, meaning.change)
    level = error if meaning.waiting_helps is False else warning
    finding = level("slurm_job_pending", meaning.cause, meaning.change)
    is_open = meaning.gate == "quota" or meaning is _UNKNOWN or meaning.cause == _UNKNOWN.cause
    state: GateState = (
        "fails"
        if meaning.waiting_helps is False
        else "unknown"
        if meaning.waiting_helps is None and is_open
        else "waits"
    )
    gates: dict[GateName, Gate] = {"accepted": Gate("passes", "sbatch took it.")}
    return pending, gates | {meaning.gate: Gate(state, meaning.cause, (finding,))}, (finding,)


_UP_TO_AN_ADMIN = ("slurm_partition_down", "slurm_nodes_unavailable")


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
    return f"{counted(len(waiting), 'job is', 'jobs are')} pending." + f" Waiting will not help {stuck}." * bool(stuck)
