"""The packed policy: k of a node's N accelerators get k/N of what jobs can really have."""

from fractions import Fraction
from functools import partial

from planner.sizing.findings import Action, Finding, info
from planner.sizing.kubernetes.cluster.devices import count_for
from planner.sizing.kubernetes.cluster.estimate import Target
from planner.sizing.kubernetes.planning.job import EFA_HUGEPAGES, AskedJob, Sized
from planner.sizing.picture import Step
from planner.sizing.quantities import MIB, quantity, readable
from planner.sizing.resources import CPU, EFA, HUGEPAGES, MEMORY, Resources, described, minus
from planner.sizing.wording import listed


def fair_share(room: Resources, share: Fraction) -> dict[str, int]:
    """CPU and memory, rounded down so that 1/share copies always fit."""
    part, whole = share.numerator, share.denominator
    return {CPU: room.get(CPU, 0) * part // whole, MEMORY: room.get(MEMORY, 0) * part // whole // MIB * MIB}


def devices_wanted(job: AskedJob, available: int) -> int:
    """Nothing given means the whole node; only CPU or memory given means no accelerator."""
    count = count_for(job)
    if count is not None:
        return count
    return available if job.cpu is None and job.memory is None else 0


def node_share(job: AskedJob, resource: str, room: Resources) -> Fraction:
    total = room.get(resource, 0)
    if count := devices_wanted(job, total):
        return Fraction(min(count, total), total) if total else Fraction(1)
    given = [Fraction(n, room[name]) for name, n in ((CPU, job.cpu), (MEMORY, job.memory)) if n and room.get(name)]
    return min(max(given, default=Fraction(1)), Fraction(1))


def efa_wanted(job: AskedJob, resource: str, room: Resources) -> int:
    """EFA serves traffic between nodes: unasked, it goes to several whole-node replicas, or a job that spans nodes."""
    if job.efa_given is not None:
        return job.efa_given
    share = node_share(job, resource, room)
    if (
        job.hosting
        and job.hosting.program.is_server
        and job.hosting.pods_of_one(devices_wanted(job, room.get(resource, 0))) == 1
    ):
        return 0
    spans_nodes = job.is_joined and share * job.replicas > 1 if job.kind else job.replicas > 1 and share == 1
    return room.get(EFA, 0) // int(1 / share) if spans_nodes else 0


def _room(job: AskedJob, target: Target) -> Resources:
    """A cluster may have no other node for the job's launcher."""
    return minus(target.safe_room, job.helper) if job.helper else target.safe_room


def packed_requests(job: AskedJob, resource: str, target: Target) -> dict[str, int]:
    room = _room(job, target)
    requests = fair_share(room, node_share(job, resource, room))
    for name, given, limit in ((CPU, job.cpu, job.cpu_limit), (MEMORY, job.memory, job.memory_limit)):
        if given is not None:
            requests[name] = given
        elif limit:
            requests[name] = min(requests[name], limit)
    requests[MEMORY] = requests[MEMORY] or (MIB if job.memory is None else 0)  # a node with no room must not fit
    devices = {resource: devices_wanted(job, room.get(resource, 0)), EFA: efa_wanted(job, resource, room)}
    if job.takes_hugepages and devices[EFA]:
        pages = int(room.get(HUGEPAGES, 0) * node_share(job, resource, room))
        devices[HUGEPAGES] = min(EFA_HUGEPAGES, pages - pages % (2 * MIB))
    return requests | {name: count for name, count in devices.items() if count}


def packed(job: AskedJob, resource: str, target: Target) -> Sized:
    requests = packed_requests(job, resource, target)
    # No CPU limit unless asked for: it would throttle a pod while the node has CPU to spare.
    limits = {CPU: job.cpu_limit, MEMORY: job.memory_limit or requests[MEMORY]}
    limits |= {name: count for name, count in requests.items() if name not in limits}
    return Sized(
        requests,
        {name: limit for name, limit in limits.items() if limit},
        (*_efa_findings(job, resource, requests, target), *_hugepage_findings(job, requests, target)),
        partial(_steps, job, resource, requests, target),
    )


def _hugepage_findings(job: AskedJob, requests: Resources, target: Target) -> tuple[Finding, ...]:
    action = Action("My nodes have none", {"hugepages": 0})
    if HUGEPAGES in requests and target.node.source == "estimated":
        message = f"EFA gets {quantity(HUGEPAGES, requests[HUGEPAGES])} of huge pages. Assumed: the node has them."
        return (info("hugepages_assumed", message, "Set hugepages to 0 if yours have none.", action),)
    spare = target.room.get(MEMORY, 0) - target.safe_room.get(MEMORY, 0)
    if not spare or job.memory is not None or target.node.source == "observed":
        return ()
    message = f"The plan leaves {readable(MEMORY, spare)} unused, since nodes set up for EFA may hold it as huge pages."
    return (info("hugepages_margin", message, "Set hugepages to 0 if yours have none.", action),)


def _efa_findings(job: AskedJob, resource: str, requests: Resources, target: Target) -> tuple[Finding, ...]:
    available = target.room.get(EFA, 0)
    if job.efa_given is not None or not available:
        return ()
    if EFA in requests:
        message = f"Each replica takes a whole node, so it gets all of the node's EFA: {described(EFA, available)}."
        if requests[EFA] < available:
            message = f"The job spans nodes, so each pod gets its share of EFA: {described(EFA, requests[EFA])}."
        fix = "Set efa lower if your nodes attach fewer, or to 0 if replicas do not talk."
        return (info("efa_default", message, fix, Action("No EFA", {"efa": 0})),)
    message = "The pod gets no EFA: by default only several whole-node replicas do."
    share = max(1, int(available * node_share(job, resource, target.safe_room)))
    return (info("efa_default", message, "Set efa if pods talk across nodes.", Action("Ask for EFA", {"efa": share})),)


def _steps(job: AskedJob, resource: str, requests: Resources, target: Target) -> tuple[Step, ...]:
    room = _room(job, target)
    steps = []
    if job.helper:
        amounts = listed(described(name, value) for name, value in job.helper.items())
        steps.append(Step("Left for its launcher", amounts, "the cluster may have no other node"))
    if spare := target.room.get(MEMORY, 0) - target.safe_room.get(MEMORY, 0):
        steps.append(Step(f"Left for {target.margin_for}", f"− {spare // MIB:,} MiB", "the real node may hold them"))
    share = node_share(job, resource, room)
    if resource in requests:
        basis = f"{requests[resource]} of {described(resource, room.get(resource, 0))}"
    else:
        basis = "the whole node" if share == 1 else "from the CPU or memory given"
    steps.append(Step("The pod's share", f"{float(share):.1%}", basis))
    for label, name, given in (("Memory request", MEMORY, job.memory), ("CPU request", CPU, job.cpu)):
        note = f"that share of {quantity(name, room.get(name, 0))}, within any limit" if given is None else "as given"
        steps.append(Step(label, quantity(name, requests[name]), note))
    return tuple(steps)
