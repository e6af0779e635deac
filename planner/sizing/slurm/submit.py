"""The one entry: what becomes of a job that is submitted to a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from planner.sizing.findings import error, has_error, warning
from planner.sizing.gates import GateName
from planner.sizing.slurm.accounting.identity import identify, require_one_association
from planner.sizing.slurm.agreement import agreed
from planner.sizing.slurm.attempt import Attempt
from planner.sizing.slurm.cluster.behaviours import EXCLUSIVE_CLINGS, HAS_BLOCK_TOPOLOGY
from planner.sizing.slurm.cluster.features import meets_constraint, require_features
from planner.sizing.slurm.cluster.model import Partition
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.partition.reservations import named_reservation
from planner.sizing.slurm.partition.rules import (
    least_nodes,
    open_partitions,
    require_known_gres,
    require_small_array,
    with_defaults,
)
from planner.sizing.slurm.placing.capacity import is_big_enough
from planner.sizing.slurm.placing.shortfalls import beyond_every_node
from planner.sizing.slurm.request import irregular
from planner.sizing.slurm.request.demand import Demand, demand_of
from planner.sizing.slurm.request.job import RELEASES, Job, Outcome, Release, Stop
from planner.sizing.slurm.request.obstacles import FAILING, FATES, Fate, Obstacle, Submission, may_differ, may_wait
from planner.sizing.slurm.request.unmodelled import plugins_of, unmodelled_finding
from planner.sizing.wording import quoted


def submit(job: Job, snapshot: SlurmSnapshot, releases: Sequence[Release] = RELEASES, user: str = "") -> Submission:
    """What all these releases agree on."""
    if any(each and each.blocks for each in (snapshot.state.topology, *snapshot.state.topologies.values())):
        releases = [release for release in releases if release in HAS_BLOCK_TOPOLOGY] or releases
    return agreed(partial(on_release, snapshot, user), job, releases)


def on_release(snapshot: SlurmSnapshot, user: str, job: Job, release: Release) -> Submission:
    """A job that no node could hold is refused, whatever else is unknown."""
    try:
        demand = demand_of(job, release)
    except Stop as stop:
        return _stopped(stop, "accepted")
    result = _submitted(snapshot, user, demand)
    if result.fate == "unknown":
        every = snapshot.cluster.partitions
        named = [one for one in every if one.name in job.partitions] or [one for one in every if one.default]
        if oversize := beyond_every_node(demand, named):
            refused = _stopped(oversize, "nodes", named[0])
            return refused.stopping() if len(named) > 1 else refused
    return result


def _submitted(snapshot: SlurmSnapshot, user: str, demand: Demand) -> Submission:
    job, partition = demand.job, None
    try:
        if plugins := plugins_of(snapshot, bool(job.minutes)):
            raise Stop(unmodelled_finding(plugins))
        if job.unfollowed:
            raise Stop(*job.unfollowed)
        _require_named_nodes(snapshot, job)
        booked = named_reservation(snapshot.state, job)
        wanted = replace(job, partitions=job.partitions or (booked.partition,)) if booked and booked.partition else job
        partitions = open_partitions(snapshot.cluster, wanted)
        partition = partitions[0]
        require_known_gres(snapshot.cluster, job)
        require_small_array(snapshot.cluster, job)
        require_features(snapshot.cluster, partition, job)
        demands = [with_defaults(demand, snapshot.cluster, one, partitions) for one in partitions]
        if demand.has(EXCLUSIVE_CLINGS):
            demands = _with_clinging_exclusive(snapshot, partitions, demands)
        who, pairs = identify(snapshot, job, partition.name, user), zip(demands, partitions, strict=True)
        require_one_association(snapshot, job, who, [one.name for one in partitions])
        result = _first_to_start([Attempt(snapshot, *pair, who, len(partitions) == 1) for pair in pairs])
        is_one_left = len(partitions) == 1 < len(set(job.partitions))  # Slurm still tests it as one of several
        return result.stopping() if is_one_left and result.fate == "never" else result
    except Stop as stop:
        return _stopped(stop, stop.gate if has_error(stop.findings) else "nodes", partition)


def _stopped(stop: Stop, gate: GateName, partition: Partition | None = None) -> Submission:
    fate: Fate = "refused" if has_error(stop.findings) else "unknown"
    obstacles = tuple(Obstacle(gate, fate, finding) for finding in stop.findings)
    return _concluded(Submission(Outcome(False, (), partition, wanted=stop.wanted), obstacles))


def _require_named_nodes(snapshot: SlurmSnapshot, job: Job) -> None:
    for option, names in (("nodelist", job.nodelist), ("exclude", job.exclude)):
        line, cause = job.line(option), ""
        if names and not snapshot.can_name_nodes:
            message = f"--{option} is not followed on a cluster of so many nodes."
            raise Stop(warning("sbatch_option_unmodelled", message, "Check the script without it.", line=line))
        if unknown := [name for name in names if name not in snapshot.places]:
            cause = f"--{option} names {quoted(unknown[0])}, and the cluster has no such node"
        elif option == "exclude" and (both := sorted(set(names) & set(job.nodelist))):
            cause = f"{both[0]} is in both --nodelist and --exclude"
        if cause:
            fix = "Correct the list. `sinfo -N` shows the names."
            raise Stop(error("slurm_node_unknown", f"sbatch refuses this: {cause}.", fix, line=line))


def _with_clinging_exclusive(
    snapshot: SlurmSnapshot, partitions: list[Partition], demands: list[Demand]
) -> list[Demand]:
    """Under EnforcePartLimits=ALL a job is tried in all its partitions at once, and otherwise in turn."""
    tried, at_once = list(map(_tried_whole, partitions, demands)), _enforcement(snapshot) == "all"
    return [
        replace(one, whole_node=True) if any(tried if at_once else tried[:place]) else one
        for place, one in enumerate(demands)
    ]


def _enforcement(snapshot: SlurmSnapshot) -> str:
    return snapshot.settings.get("enforcepartlimits", "all")


def _tried_whole(partition: Partition, demand: Demand) -> bool:
    return demand.whole_node and any(
        is_big_enough(node, demand) and meets_constraint(node, demand.job) for node in partition.groups
    )


def _first_to_start(attempts: list[Attempt]) -> Submission:
    """Of several partitions, sbatch must take the job for each, and it starts in the first that can run it."""
    job = attempts[0].demand.job
    if refused := _refused_by_sbatch(attempts):
        return _concluded(refused)
    if len(attempts) > 1 and any(each.access.named_elsewhere for each in attempts):
        raise irregular.erratic(job, "--nodelist with a partition that lacks its nodes", "nodelist")
    if len(attempts) > 1 and not job.max_nodes and any(each.fate == "never" for each in attempts[0].access.doors()):
        what = "a job with no --nodes that the first of its partitions shuts out"  # _valid_job_part sets no node count
        raise irregular.erratic(job, what, "partition")
    results = [attempt.submission() for attempt in attempts]
    if _enforcement(attempts[0].snapshot) == "all" and (unsure := [one for one in results if one.fate == "unknown"]):
        return _concluded(unsure[0])  # any one partition can refuse it
    for place, result in enumerate(results):
        if result.outcome.starts:
            shares = [held for held, _ in result.outcome.shares]
            if any(least_nodes(each.partition) > attempts[place].demand.sent_nodes for each in attempts[:place]):
                raise irregular.erratic(job, "several partitions whose MinNodes differ", "partition")
            irregular.require_own_defaults([each.demand for each in attempts], place, shares)
        if result.starts_now and (ahead := _in_the_way(attempts[: place + 1], results)):
            message = f"The job waits in {ahead.name}, which keeps its nodes from the other partitions meanwhile."
            doubt = may_wait(message, "Name one partition.")
            return replace(result, obstacles=(doubt, *result.obstacles), tasks_now=None)
        if result.starts_now and (rival := _may_go_first(results[:place], result)):
            doubt = may_differ(f"It has room, and may start in {rival.name} instead, which is tried first.")
            return replace(result, obstacles=(doubt, *result.obstacles))
        if result.starts_now or result.fate in ("unknown", "may_differ"):
            return _concluded(result)
    best = max(results, key=_prospect)
    in_service = [result for attempt, result in zip(attempts, results, strict=True) if not attempt.access.is_down]
    if in_service and best.fate not in FAILING and all(one.fate == "refused" for one in in_service):
        what = "a job that only a partition that is down could take, which sbatch may refuse"
        raise irregular.erratic(job, what, "partition")
    is_open = len(results) > 1 and not all(one.outcome.starts for one in results)  # the last to be tried may refuse it
    return _concluded(best.stopping() if best.fate in FAILING and is_open else best)


def _prospect(result: Submission) -> tuple[int, bool]:
    return FATES.index(result.fate), not any(each.outlasts_jobs for each in result.obstacles)


def _may_go_first(earlier: list[Submission], result: Submission) -> Partition | None:
    """A partition in which the job may or may not have room, and would get other amounts."""

    def amounts(one: Submission) -> list[tuple[int, int, int]]:
        return sorted((own.cpus, own.memory, own.gpus) for own in one.outcome.held)

    rivals = (one for one in earlier if one.fate == "may_wait" and amounts(one) != amounts(result))
    return next((one.outcome.partition for one in rivals), None)


def _in_the_way(attempts: list[Attempt], results: list[Submission]) -> Partition | None:
    """The scheduler keeps a partition's nodes for the job that waits there, even from that job's next partition."""
    *earlier, own = attempts
    names = {name for each in own.stock.stretches for name in each.names}
    waited_in = (one.partition for one, result in zip(earlier, results, strict=False) if result.reason == "Resources")
    return next((one for one in waited_in if own.snapshot.has_any_of(one, names)), None)


def _refused_by_sbatch(attempts: list[Attempt]) -> Submission | None:
    """EnforcePartLimits says whether a job that a partition would never run is refused or queued."""
    snapshot = attempts[0].snapshot
    breaches = [
        [each for each in (*one.partition_stage, *one.access.lists()) if each.fate == "never"] for one in attempts
    ]
    enforcement = _enforcement(snapshot)
    is_enforced = enforcement == "all" or (enforcement in ("any", "yes") and all(breaches))
    is_unsure = bool(snapshot.nodes) and not snapshot.knows("enforcepartlimits")
    is_unsure |= len(attempts) > 1 and any(one.access.is_down for one in attempts)  # its limits may be passed over
    for attempt, own in zip(attempts, breaches, strict=True):
        found = [each for each in attempt.admission if each.fate == "refused"]
        fate: Fate = "stops" if is_unsure else "refused"
        found += [replace(each, fate=fate) for each in own if is_enforced]
        if found:
            return Submission(Outcome(False, partition=attempt.partition), (*found, *attempt.quota.standing()))
    return None


def _concluded(result: Submission) -> Submission:
    """A job that fails, or has no verdict, has no allocation; its outcome says why."""
    if result.fate not in (*FAILING, "unknown"):
        return result
    fails = result.fate in FAILING
    findings = tuple(each.finding for each in result.obstacles if each.fate in (FAILING if fails else ("unknown",)))
    outcome = Outcome(False if fails else None, (), result.outcome.partition, findings, result.outcome.wanted)
    return replace(result, outcome=outcome)
