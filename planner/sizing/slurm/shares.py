"""How a job's tasks, CPUs, GPUs and memory are dealt over its chosen nodes."""

from bisect import bisect_right
from collections.abc import Sequence

from planner.sizing.slurm.demand import Demand
from planner.sizing.slurm.job import Held
from planner.sizing.slurm.offers import Offer, threads, usable_memory, whole_cores


def deal(demand: Demand, offers: Sequence[Offer]) -> tuple[Held, ...]:
    """Empty when the job cannot be laid out on these nodes after all."""
    tasks = _tasks(demand, offers)
    if not tasks:
        return ()
    cpus = [_cpus(demand, offer, count) for offer, count in zip(offers, tasks, strict=True)]
    gpus = _gpus(demand, offers, tasks, cpus)
    held = tuple(
        Held(offer.node, whole_cores(offer.node, own_cpus), _memory(demand, offer, own_cpus, own_gpus), own_gpus)
        for offer, own_cpus, own_gpus in zip(offers, cpus, gpus, strict=True)
    )
    if demand.memory_per_cpu and not by_gpu(demand) and any(own.memory > usable_memory(own.node) for own in held):
        return ()
    return held


def _task_count(demand: Demand, nodes: int) -> int:
    if not demand.old and demand.tasks_given:
        return demand.tasks
    if demand.tasks_per_node and (demand.cpus_per_task > 1 or not demand.old):
        return demand.tasks_per_node * nodes
    gpus = demand.gpus or demand.gpus_per_node * nodes
    per_gpu = max(demand.cpus_per_gpu, demand.job.tasks_per_gpu)
    cpus = max(demand.total_cpus, nodes * max(demand.tasks_per_node, demand.node_cpus), per_gpu * gpus)
    return max(1, cpus // demand.cpus_per_task)


def _tasks(demand: Demand, offers: Sequence[Offer]) -> list[int]:
    total, per_task = _task_count(demand, len(offers)), demand.cpus_per_task
    room = [max(1, offer.ceiling // per_task) for offer in offers]
    if demand.whole_node:
        return [1] * len(offers) if demand.release != "24.11" or total <= sum(room) else []
    limits = [min(most, demand.tasks_per_node or most) for most in room]
    if demand.job.gpus_per_task:
        limits = [min(most, o.gpus // demand.job.gpus_per_task) for most, o in zip(limits, offers, strict=True)]
    steps = [max(1, threads(offer.node) // per_task) for offer in offers]
    if demand.gpus and not demand.old:  # tasks stay with their GPUs as far as they can
        near = [min(most, offer.tasks) for most, offer in zip(limits, offers, strict=True)]
        if total <= sum(limits):
            return _in_turns(total, near, steps) if total <= sum(near) else _beyond(total, near, limits, steps)
    if total <= sum(limits):
        return _in_turns(total, limits, steps)
    if not demand.old:
        return []
    return _beyond(total, limits, [total] * len(offers), steps)  # 22.05 deals on past every limit but the CPUs


def _beyond(total: int, dealt: list[int], limits: list[int], steps: list[int]) -> list[int]:
    room = [limit - count for limit, count in zip(limits, dealt, strict=True)]
    more = _fill(total - sum(dealt), [0] * len(dealt), room, steps)
    return [count + added for count, added in zip(dealt, more, strict=True)]


def _in_turns(total: int, limits: list[int], steps: list[int]) -> list[int]:
    """One task each; then the rest of that core each; then a core each, round and round."""
    counts = [int(index < total) for index in range(len(limits))]
    return _fill(total, counts, limits, steps)


def _fill(total: int, start: list[int], limits: list[int], steps: list[int]) -> list[int]:
    def after(rounds: int) -> list[int]:
        return [max(had, min(limit, rounds * step)) for had, limit, step in zip(start, limits, steps, strict=True)]

    rounds = bisect_right(range(max(limits) + 1), total, key=lambda count: sum(after(count))) - 1
    counts, left = after(rounds), total - sum(after(rounds))
    for index, following in enumerate(after(rounds + 1)):
        added = min(left, following - counts[index])
        counts[index] += added
        left -= added
    return counts


def _cpus(demand: Demand, offer: Offer, tasks: int) -> int:
    if demand.whole_node:
        return offer.node.cpus
    return min(offer.ceiling, max(tasks * demand.cpus_per_task, offer.gpu_cpus))


def _gpus(demand: Demand, offers: Sequence[Offer], tasks: list[int], cpus: list[int]) -> list[int]:
    job = demand.job
    if demand.whole_node:
        return [offer.node.gpu_count for offer in offers]
    if demand.gpus_per_node or not job.wants_gpus:
        return [demand.gpus_per_node] * len(offers)
    if job.gpus_per_task:
        return [count * job.gpus_per_task for count in tasks]
    per_gpu = job.cpus_per_gpu or job.tasks_per_gpu * demand.cpus_per_task
    counts: list[int] = []
    left = demand.gpus
    for index, offer in enumerate(offers):  # as many as will go, leaving one for each later node
        count = min(offer.node.gpu_count if demand.old else offer.gpus, left - (len(offers) - index - 1))
        counts.append(min(count, whole_cores(offer.node, cpus[index]) // per_gpu) if per_gpu else count)
        left -= counts[-1]
    for index, offer in enumerate(offers):
        added = min(left, offer.node.gpu_count - counts[index])
        counts[index] += added
        left -= added
    return counts


def by_gpu(demand: Demand) -> bool:
    """Whether memory follows the GPUs: the job's own --mem or --mem-per-cpu beats a partition's default."""
    return bool(demand.memory_per_gpu) and demand.job.memory is None and demand.job.memory_per_cpu is None


def _memory(demand: Demand, offer: Offer, cpus: int, gpus: int) -> int:
    if not demand.counts_memory:
        return 0
    if by_gpu(demand):
        return demand.memory_per_gpu * gpus
    return demand.memory_per_cpu * cpus or demand.memory_per_node or usable_memory(offer.node)
