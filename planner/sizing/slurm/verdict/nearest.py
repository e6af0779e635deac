"""The nearest job that passes the limits of its account and QOS. Every offer is one that was submitted and passed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from planner.sizing.findings import Action
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.partition.rules import UNLIMITED
from planner.sizing.slurm.request.job import Job, Options, memory_text, option_text, time_text
from planner.sizing.slurm.request.obstacles import FAILING, FATES, Excess, Obstacle, Submission
from planner.sizing.wording import listed

MAX_STEPS = 4  # limits that one offer mends
MAX_SWAPS = 8  # other QOS and accounts that are tried
_PLAN_FIELDS = {"gpus-per-node": "accelerators", "cpus-per-task": "vcpu"}
Run = Callable[[Job], Submission]
Change = tuple[Job, Options]


@dataclass(frozen=True)
class Nearest:
    resized: Options  # the job, changed to keep within the limits
    swaps: tuple[Options, ...]  # the job as it is, under another QOS or account

    @property
    def options(self) -> Options:
        return self.resized or self.swaps[0]

    def told_in(self, submitted: Submission) -> Submission:
        """In the finding of the limit that is most in the way."""
        limits = [each for each in submitted.obstacles if each.gate == "quota"]
        first = min(limits, key=lambda each: FATES.index(each.fate))
        waits = first.fate not in FAILING
        passes = "passes now" if waits else "passes"
        parts = [f"The nearest job that {passes} has {_as_code(self.resized)}."] if self.resized else []
        parts += [f"As it is, it {passes} with {listed(map(_as_code, self.swaps), 'or')}."] if self.swaps else []
        actions = filter(None, map(_action, (self.resized, *self.swaps)))
        told = first.with_fix(" ".join([first.finding.fix] * waits + parts), *actions)
        return replace(submitted, obstacles=tuple(told if each is first else each for each in submitted.obstacles))


def _as_code(options: Options) -> str:
    return re.sub(r"--[^\s,]+", r"`\g<0>`", option_text(options))


def nearest(job: Job, submitted: Submission, run: Run, snapshot: SlurmSnapshot, user: str) -> Nearest | None:
    """For a job that a limit stops, one that is not stopped; for one that a limit delays, one that is not delayed."""
    fates = FAILING if submitted.fate in FAILING else (*FAILING, "waits", "may_wait")

    def barring(result: Submission) -> list[Obstacle]:
        return [each for each in result.obstacles if each.gate == "quota" and each.fate in fates]

    def passes(result: Submission) -> bool:
        return bool(result.outcome.starts) and not barring(result)

    if not barring(submitted):
        return None
    resized, result, options = job, submitted, Options()
    for _ in range(MAX_STEPS):
        if not (excess := next((each.excess for each in barring(result) if each.excess), None)):
            break
        tried = ((change, run(change[0])) for change in _changes(resized, excess))
        mended = next(((change, after) for change, after in tried if _mends(excess, barring(after))), None)
        if mended is None:
            break
        (resized, more), result = mended
        options |= more
    swaps = [swap for other, swap in list(_swaps(job, snapshot, user))[:MAX_SWAPS] if passes(run(other))]
    found = Nearest(options if passes(result) else {}, tuple(swaps[:3]))
    return found if found.resized or found.swaps else None


def _mends(excess: Excess, left: list[Obstacle]) -> bool:
    return not any(each.excess and each.excess.limit == excess.limit for each in left)


def _swaps(job: Job, snapshot: SlurmSnapshot, user: str) -> Iterator[Change]:
    accounting = snapshot.state.accounting
    own = [each for each in accounting.associations if each.user == user] if accounting and user else []
    for name in dict.fromkeys(name for each in own for name in each.qos or () if name != job.qos):
        yield replace(job, qos=name), {"qos": name}
    for name in dict.fromkeys(each.account for each in own if each.account != job.account):
        yield replace(job, account=name), {"account": name}


def _changes(job: Job, excess: Excess) -> Iterator[Change]:
    """Those that may mend it, the least harmful first. A job keeps its GPUs unless it is they that are too many."""
    if excess.measure in ("wall", "tres_minutes") and excess.minutes > 0:
        yield replace(job, minutes=excess.minutes), {"time": time_text(excess.minutes)}
    if excess.measure == "submitted" and job.array_size > excess.room > 0:
        first = job.array_last - job.array_size + 1
        throttle = f"%{job.array_throttle}" * bool(job.array_throttle)
        shorter = replace(job, array_size=excess.room, array_last=first + excess.room - 1)
        yield shorter, {"array": f"{first}-{shorter.array_last}{throttle}"}
    if not excess.tres or excess.room <= 0 or excess.asked >= UNLIMITED:
        return
    own = {"cpu": _cpus, "billing": _cpus, "mem": _memory}.get(excess.tres)
    yield from own(job, excess) if own else ()
    by_size = [*_nodes(job, excess), *_gpus(job, excess)]
    yield from sorted(by_size, key=lambda change: -_gpus_in_all(change[0]))
    if job.exclusive:
        yield replace(job, exclusive=False), {"exclusive": None}


def _gpus_in_all(job: Job) -> int:
    nodes = max(job.min_nodes, 1)
    by_task = job.gpus_per_task * (job.tasks or job.tasks_per_node * nodes)
    return job.gpus or (job.gres_gpus or job.gpus_per_node) * nodes or by_task


def _cpus(job: Job, excess: Excess) -> Iterator[Change]:
    """One fewer too, since a job may be charged for whole cores."""
    name, field = ("cpus-per-gpu", "cpus_per_gpu") if job.cpus_per_gpu else ("cpus-per-task", "cpus_per_task")
    count = excess.scaled(getattr(job, field) or 1)
    for each in (count, count - 1):
        if each > 0:
            yield replace(job, **{field: each}), {name: str(each)}  # type: ignore[arg-type]
    if job.tasks and not job.wants_gpus and not job.tasks_per_node and (tasks := excess.scaled(job.tasks)):
        yield replace(job, tasks=tasks), {"ntasks": str(tasks)}


def _memory(job: Job, excess: Excess) -> Iterator[Change]:
    if job.memory_per_gpu and (size := excess.scaled(job.memory_per_gpu)):
        yield replace(job, memory_per_gpu=size), {"mem-per-gpu": memory_text(size)}
    elif job.memory_per_cpu and (size := excess.scaled(job.memory_per_cpu)):
        yield replace(job, memory_per_cpu=size), {"mem-per-cpu": memory_text(size)}
    elif size := excess.room // (1 if excess.measure == "per_node" else max(job.min_nodes, 1)):
        yield replace(job, memory=size), {"mem": memory_text(size)}


def _nodes(job: Job, excess: Excess) -> Iterator[Change]:
    nodes = excess.scaled(job.min_nodes)
    if nodes and not (job.nodelist or job.gpus):
        tasks = job.tasks * nodes // job.min_nodes
        options: Options = {"nodes": str(nodes), **({"ntasks": str(tasks)} if tasks else {})}
        yield replace(job, min_nodes=nodes, max_nodes=nodes, tasks=tasks), options


def _gpus(job: Job, excess: Excess) -> Iterator[Change]:
    """A job with a task for each GPU keeps that."""
    kind, each = f"{job.gpu_type}:" * bool(job.gpu_type), job.gres_gpus or job.gpus_per_node
    count = excess.scaled(each or job.gpus or job.tasks or job.tasks_per_node)
    if not job.wants_gpus and excess.room > excess.asked and excess.tres.startswith("gres"):
        yield replace(job, gpus=excess.room), {"gpus": str(excess.room)}
    elif count and each:
        options: Options = {"gres": f"gpu:{kind}{count}"} if job.gres_gpus else {"gpus-per-node": f"{kind}{count}"}
        fewer = replace(job, gres_gpus=job.gres_gpus and count, gpus_per_node=job.gpus_per_node and count)
        if job.tasks_per_node == each > 1:
            fewer, options = replace(fewer, tasks_per_node=count), options | {"ntasks-per-node": str(count)}
        yield fewer, options
    elif count and job.gpus:
        yield replace(job, gpus=count), {"gpus": f"{kind}{count}"}
    elif count and job.gpus_per_task and job.tasks:
        yield replace(job, tasks=count), {"ntasks": str(count)}
    elif count and job.gpus_per_task:
        yield replace(job, tasks_per_node=count), {"ntasks-per-node": str(count)}


def _action(options: Options) -> Action | None:
    """The same change as fields of a plan, if it has them all."""
    fields: dict[str, str | int | bool | None] = {}
    for name, value in options.items():
        if name == "exclusive":
            fields["exclusive"] = False
        elif name == "mem":
            fields["memory"] = f"{value}i"
        elif name in (*_PLAN_FIELDS, "nodes", "time", "qos", "account"):
            fields[_PLAN_FIELDS.get(name, name)] = value
        else:
            return None
    return Action(f"Use {option_text(options)}", fields) if fields else None
