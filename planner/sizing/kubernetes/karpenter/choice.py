"""The instance types that one pool may launch for a pod, or why there are none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from planner.sizing.catalogue import Catalogue
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.devices import neuron_count_allowed
from planner.sizing.kubernetes.cluster.estimate import Target
from planner.sizing.kubernetes.cluster.fit import copies, shortfalls
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.workload import accelerators
from planner.sizing.kubernetes.filters.selectors import requirement_text
from planner.sizing.kubernetes.filters.taints import BARRING_EFFECTS, admitted_tolerations, taint_text, untolerated
from planner.sizing.kubernetes.karpenter.capacity import PoolNodes
from planner.sizing.kubernetes.karpenter.labels import CAPACITY_TYPE, Term, meets, terms_of
from planner.sizing.kubernetes.karpenter.words import PoolObstacle, small_disk, unknown_label, unknown_resource
from planner.sizing.kubernetes.supply import type_labels
from planner.sizing.resources import STORAGE, Resources, described
from planner.sizing.wording import counted, listed

_OTHER_TYPES = "Ask for less, or let the pool launch other types."
_EMPTY_TERM = PoolObstacle("pool_mismatch", "no node meets its empty selector term", "Remove the term.")


@dataclass(frozen=True, slots=True)
class TypeOption:
    hardware: Hardware
    target: Target
    per_node: int
    markets: tuple[str, ...]
    price: Decimal | None  # of one node for an hour: on demand, unless only spot is allowed and its price is known


@dataclass(frozen=True, slots=True)
class Choice:
    nodes: PoolNodes
    options: Sequence[TypeOption]  # were there no obstacle
    obstacles: Sequence[PoolObstacle]
    term: Term = ()
    nearness: int = 0  # how many of the tests it passed
    too_small: TypeOption | None = None  # the nearest type, where none holds the pod


def choose(pod: Pod, nodes: PoolNodes, catalogue: Catalogue) -> Choice:
    tried = [_for_term(pod, term, nodes, catalogue) for term in terms_of(pod)]
    best = max(tried, key=lambda each: each.nearness, default=Choice(nodes, (), [_EMPTY_TERM]))
    barring = [each for each in nodes.pool.taints if each.effect in BARRING_EFFECTS]
    others = []
    if nodes.pool.unusable:
        others.append(PoolObstacle("pool_unusable", nodes.pool.unusable, "Use another pool."))
    if taint := untolerated(barring, admitted_tolerations(pod)):
        cause = f"the pod does not tolerate its taint {taint_text(taint)}"
        others.append(PoolObstacle("pool_tainted", cause, "Add a toleration."))
    return replace(best, obstacles=[*best.obstacles, *others])


def _for_term(pod: Pod, term: Term, nodes: PoolNodes, catalogue: Catalogue) -> Choice:
    labels, requests = nodes.labels, pod.requests

    def none(nearness: int, obstacle: PoolObstacle) -> Choice:
        return Choice(nodes, (), [obstacle], term, nearness)

    if clash := labels.conflict(term):
        cause = f"its nodes do not match {requirement_text(clash)}"
        return none(0, PoolObstacle("pool_mismatch", cause, "Change the selector, or the pool."))
    if label := labels.unknown(term):
        return none(1, unknown_label(label))
    needs, may_reserve = labels.of_type(term), nodes.node_class.has_reservations or not nodes.has_class
    matching = [each for each in nodes.types if meets(needs, each)]
    if not matching:
        wanted = listed(map(requirement_text, needs[:3]))
        cause = f"it allows no type with {wanted}" if nodes.types else "no known type meets its requirements"
        return none(1, PoolObstacle("pool_mismatch", cause, "Change the selector, or the pool's requirements."))
    able = [each for each in matching if each.accelerator or not accelerators(requests)] or matching
    known = [each for each in able if not nodes.unknown(each, requests)]
    if not known:
        nearest = min(able, key=lambda each: len(nodes.unknown(each, requests)))
        return none(2, unknown_resource(nodes.unknown(nearest, requests)[0], nearest, nodes))
    if no_disk := small_disk(requests.get(STORAGE, 0), nodes):
        known = [each for each in known if nodes.disk_of(each) is None]
        if not known:
            return none(3, no_disk)
    sized = [(each, nodes.target(each, requests)) for each in known if neuron_count_allowed(each, requests)]
    options = [
        TypeOption(each, target, count, markets, _price(each, markets, catalogue))
        for each, target in sized
        if (count := copies(requests, target.room)) and (markets := tuple(labels.markets(term, each, may_reserve)))
    ]
    offered = [each for each in options if each.hardware.name in catalogue.zones]
    options = offered or options  # the region may be another
    if not sized:
        cause = "none of its types places that many Neuron devices together"
        return none(3, PoolObstacle("pool_types_too_small", cause, _OTHER_TYPES))
    if not options:
        hardware, target = min(sized, key=lambda pair: (len(shortfalls(requests, pair[1].room)), -pair[0].vcpus))
        nearest_option = TypeOption(hardware, target, 0, (), None)
        return Choice(nodes, (), [_too_small(requests, nearest_option)], term, 3, nearest_option)
    return Choice(nodes, options, list(_too_few_values(options, nodes)), term, 4)


def _price(hardware: Hardware, markets: Sequence[str], catalogue: Catalogue) -> Decimal | None:
    prices = catalogue.prices_of(hardware.name)
    price = (prices.spot if "on-demand" not in markets and "spot" in markets else None) or prices.on_demand
    return price.hourly if price else None


def _too_small(requests: Resources, nearest: TypeOption) -> PoolObstacle:
    name, target = nearest.hardware.name, nearest.target
    short = [described(each.resource, each.requested - each.available) for each in shortfalls(requests, target.room)]
    if not short:
        return PoolObstacle(
            "pool_mismatch", f"{name} is not sold under the {CAPACITY_TYPE} that is asked for", _OTHER_TYPES
        )
    lighter = " With lighter daemons than assumed it may launch: give their figures, or the cluster's pods."
    fix = _OTHER_TYPES + lighter * bool(copies(requests, target.best_room))
    return PoolObstacle(
        "pool_types_too_small", f"none of its types holds the pod, and {name} is short of {listed(short)}", fix
    )


def _too_few_values(options: Sequence[TypeOption], nodes: PoolNodes) -> Iterator[PoolObstacle]:
    """core: cloudprovider/types.go, SatisfiesMinValues, under the default policy."""
    labels = [type_labels.known_labels(each.hardware, each.hardware.name) for each in options]
    for key, least in nodes.pool.least_values.items():
        count = len({each[key] for each in labels if key in each})
        if count < least and nodes.labels.follows_from_type(key):
            cause = f"it asks for {counted(least, 'value')} of {key}, and the pod leaves {count}"
            yield PoolObstacle("pool_min_values", cause, "Lower minValues.")
