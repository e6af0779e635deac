"""How a job's tasks, CPUs, GPUs and memory are dealt over its chosen nodes. Alike nodes are dealt to together."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from planner.sizing.slurm.cluster.behaviours import (
    DEALS_PAST_LIMITS,
    DEALS_THE_TASK_COUNT,
    TASKS_STAY_WITH_GPUS,
    WHOLE_NODES_COUNT_TASKS,
)
from planner.sizing.slurm.placing.capacity import NodeCapacity, threads, usable_memory, whole_cores
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.job import Held, Shares


class _Hand(NamedTuple):
    """What each of some nodes has been dealt so far."""

    offer: NodeCapacity
    nodes: int
    tasks: int = 0
    gpus: int = 0


Limit = Callable[[NodeCapacity], int]


def dealt(demand: Demand, offers: Sequence[tuple[NodeCapacity, int]]) -> Shares:
    """Each offer with its number of nodes. Empty when the job cannot be laid out on these after all."""
    hands = _with_gpus(demand, _with_tasks(demand, [_Hand(*each) for each in offers]))
    shares = tuple((_held(demand, hand), hand.nodes) for hand in hands)
    by_cpu = demand.memory_per_cpu and not _by_gpu(demand)
    return () if by_cpu and any(own.memory > usable_memory(own.node) for own, _ in shares) else shares


def _held(demand: Demand, hand: _Hand) -> Held:
    node, asked = hand.offer.node, _cpus(demand, hand)
    charged = whole_cores(node, asked) if demand.by_core else asked
    return Held(node, whole_cores(node, asked), _memory(demand, hand.offer, charged, hand.gpus), hand.gpus, charged)


def _task_count(demand: Demand, nodes: int) -> int:
    by_tasks = demand.has(DEALS_THE_TASK_COUNT)
    if by_tasks and demand.tasks_given:
        return demand.tasks
    if demand.tasks_per_node and (demand.cpus_per_task > 1 or by_tasks):
        return demand.tasks_per_node * nodes
    gpus = demand.gpus or demand.gpus_per_node * nodes
    per_gpu = max(demand.cpus_per_gpu, demand.job.tasks_per_gpu)
    cpus = max(demand.total_cpus, nodes * max(demand.tasks_per_node, demand.node_cpus), per_gpu * gpus)
    return max(1, cpus // demand.cpus_per_task)


def _with_tasks(demand: Demand, hands: list[_Hand]) -> list[_Hand]:
    total, per_task = _task_count(demand, sum(hand.nodes for hand in hands)), demand.job.gpus_per_task

    def room(offer: NodeCapacity) -> int:
        return max(1, offer.ceiling // demand.cpus_per_task)

    def limit(offer: NodeCapacity) -> int:
        most = min(room(offer), demand.tasks_per_node or room(offer))
        return min(most, offer.gpus // per_task) if per_task else most

    def near(offer: NodeCapacity) -> int:
        return min(limit(offer), offer.tasks)

    def holds(most: Limit) -> bool:
        return total <= sum(most(hand.offer) * hand.nodes for hand in hands)

    if demand.whole_node:
        return hands if holds(room) or not demand.has(WHOLE_NODES_COUNT_TASKS) else []
    if not holds(limit):
        return _in_turns(demand, hands, total, lambda _: total, limit) if demand.has(DEALS_PAST_LIMITS) else []
    if demand.gpus and demand.has(TASKS_STAY_WITH_GPUS):  # as far as they can
        return _in_turns(demand, hands, total, near) if holds(near) else _in_turns(demand, hands, total, limit, near)
    return _in_turns(demand, hands, total, limit)


def _in_turns(demand: Demand, hands: list[_Hand], total: int, limit: Limit, start: Limit | None = None) -> list[_Hand]:
    """One task each, or else `start`; then the rest of that core each; then a core each, round and round."""
    hands = hands if start else _topped_up(hands, "tasks", total, lambda _: 1)

    def level(hand: _Hand, rounds: int) -> int:
        step = max(1, threads(hand.offer.node) // demand.cpus_per_task)
        return max(hand.tasks, min(limit(hand.offer), (start(hand.offer) if start else 0) + rounds * step))

    def after(rounds: int) -> int:
        return sum(level(hand, rounds) * hand.nodes for hand in hands)

    rounds = bisect_right(range(max(limit(hand.offer) for hand in hands) + 1), total, key=after) - 1
    hands = [hand._replace(tasks=level(hand, rounds)) for hand in hands]
    return _topped_up(hands, "tasks", total, lambda hand: level(hand, rounds + 1))


def _topped_up(
    hands: list[_Hand], what: Literal["tasks", "gpus"], total: int, ceiling: Callable[[_Hand], int]
) -> list[_Hand]:
    """Node after node is filled to its ceiling, until they have `total` between them."""
    left, result = total - sum(getattr(hand, what) * hand.nodes for hand in hands), []
    for hand in hands:
        had = getattr(hand, what)
        room = ceiling(hand) - had
        if room <= 0 or left <= 0:
            result.append(hand)
            continue
        full = min(hand.nodes, left // room)
        rest = left - full * room if full < hand.nodes else 0
        left -= full * room + rest
        parts = ((full, room), (int(rest > 0), rest), (hand.nodes - full - (rest > 0), 0))
        result += [hand._replace(**{"nodes": nodes, what: had + more}) for nodes, more in parts if nodes]
    return result


def _cpus(demand: Demand, hand: _Hand) -> int:
    if demand.whole_node:
        return hand.offer.node.cpus
    return min(hand.offer.ceiling, max(hand.tasks * demand.cpus_per_task, hand.offer.gpu_cpus))


def _with_gpus(demand: Demand, hands: list[_Hand]) -> list[_Hand]:
    job = demand.job
    if demand.whole_node:
        return [hand._replace(gpus=hand.offer.node.gpu_count) for hand in hands]
    if demand.gpus_per_node or not job.wants_gpus:
        return [hand._replace(gpus=demand.gpus_per_node) for hand in hands]
    if job.gpus_per_task:
        return [hand._replace(gpus=hand.tasks * job.gpus_per_task) for hand in hands]
    per_gpu = job.cpus_per_gpu or job.tasks_per_gpu * demand.cpus_per_task

    def most(hand: _Hand) -> int:
        count = hand.offer.gpus if demand.has(TASKS_STAY_WITH_GPUS) else hand.offer.node.gpu_count
        return min(count, whole_cores(hand.offer.node, _cpus(demand, hand)) // per_gpu) if per_gpu else count

    hands = [hand._replace(gpus=min(1, most(hand))) for hand in hands]  # then as many as will go, node after node
    hands = _topped_up(hands, "gpus", demand.gpus, most)
    return _topped_up(hands, "gpus", demand.gpus, lambda hand: hand.offer.node.gpu_count)


def _by_gpu(demand: Demand) -> bool:
    """Whether memory follows the GPUs."""
    return bool(demand.memory_per_gpu) and not demand.job.names_memory


def takes_all_memory(demand: Demand) -> bool:
    return demand.counts_memory and not (_by_gpu(demand) or demand.memory_per_cpu or demand.memory_per_node)


def _memory(demand: Demand, offer: NodeCapacity, cpus: int, gpus: int) -> int:
    if not demand.counts_memory:
        return 0
    if _by_gpu(demand):
        return demand.memory_per_gpu * gpus
    return demand.memory_per_cpu * cpus or demand.memory_per_node or usable_memory(offer.node)
