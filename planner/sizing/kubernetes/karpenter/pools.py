"""NodePools as the supply of new nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from planner.sizing.effort import Effort
from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.gates import Gate, first_sentence
from planner.sizing.hardware import Hardware, ec2_name, is_hyperpod_name
from planner.sizing.kubernetes.cluster.doubts import POOL_KINDS, unread_gate
from planner.sizing.kubernetes.cluster.model import INSTANCE_TYPE_LABEL, Pod, Requirement
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.kubernetes.filters.selectors import requirement_text
from planner.sizing.kubernetes.karpenter.capacity import NODES, PoolNodes
from planner.sizing.kubernetes.karpenter.choice import Choice, TypeOption, choose
from planner.sizing.kubernetes.karpenter.labels import CAPACITY_TYPE, POOL_LABEL
from planner.sizing.kubernetes.karpenter.words import IGNORES_CLAIMS
from planner.sizing.kubernetes.supply import type_labels
from planner.sizing.kubernetes.supply.labels import ZONE_LABELS
from planner.sizing.kubernetes.supply.model import KarpenterChoice, Need, NodeOffer, NodeTemplate, Supply
from planner.sizing.kubernetes.supply.type_choice import names_type
from planner.sizing.quantities import INT64_MAX, quantity
from planner.sizing.resources import STORAGE, Resources
from planner.sizing.wording import counted, listed

MAX_WEIGHINGS = 400_000  # of a type for a pod, in one check: about 280 pods against a pool that allows every type
_GROUP_LABELS = ("eks.amazonaws.com/nodegroup", "alpha.eksctl.io/", "sagemaker.amazonaws.com/")
_MOST_NAMED = 4


@dataclass(frozen=True, slots=True)
class _Sized:
    """A pool's best type for so many pods, within what its limits leave."""

    choice: Choice
    options: Sequence[TypeOption]  # cheapest first
    pods: int  # that get a node
    limit: str  # that stops the rest
    left: Resources  # of its limits


def _pools_of(site: Site) -> list[PoolNodes]:
    """In the order that Karpenter tries them. core: utils/nodepool/nodepool.go, OrderByWeight."""
    pools = sorted(site.snapshot.policies.pools, key=lambda each: (each.weight, each.name), reverse=True)
    return [PoolNodes(each, site) for each in pools]


def pool_for_type(site: Site, hardware: Hardware) -> PoolNodes | None:
    return next((each for each in _pools_of(site) if not each.pool.unusable and hardware in each.types), None)


class PoolSupply:
    """`otherwise` gives the node that is shown where no pool would launch one."""

    def __init__(self, site: Site, otherwise: Supply) -> None:
        self._site, self._otherwise, self._pools = site, otherwise, _pools_of(site)
        self._chosen: dict[str, list[Choice]] = {}
        self._effort = Effort(
            MAX_WEIGHINGS, "These workloads and NodePools are too many to check together. Split the file."
        )

    def __call__(self, workload: Workload, need: Need) -> NodeOffer:
        pod, site = workload.pod, self._site
        if workload.helper or self._is_for_a_group(pod):
            return self._otherwise(workload, need)
        if site.instance_type and not names_type(workload):
            pod = type_labels.restricted(pod, Requirement(INSTANCE_TYPE_LABEL, "In", (ec2_name(site.instance_type),)))
        choices = self._choices(pod)
        if workload.claims_devices:
            choices = [replace(each, obstacles=[IGNORES_CLAIMS, *each.obstacles]) for each in choices]
        able = [each for each in choices if not each.obstacles]
        for now in (True, False):
            sized = [self._sized(each, workload, need, now) for each in able]
            whole = next((each for each in sized if each.pods >= need.count), None)
            if whole or (sized and sum(each.pods for each in sized) >= need.count):
                used = [whole] if whole else [each for each in sized if each.pods]
                return self._offer(used[0], self._passing(used, workload, need, now))
        return self._refusal(workload, need, choices)

    def _is_for_a_group(self, pod: Pod) -> bool:
        selects = any(
            each.key.startswith(_GROUP_LABELS) and each.operator == "In"
            for each in type_labels.requirements(pod)
            if not any(each.key in p.pool.labels for p in self._pools)
        )
        return selects or any(map(is_hyperpod_name, (*type_labels.named_types(pod), self._site.instance_type or "")))

    def _choices(self, pod: Pod) -> list[Choice]:
        key = repr((pod.requests, pod.node_selector, pod.affinity, pod.tolerations))
        if key not in self._chosen:
            ways = len(pod.affinity or (0,))
            first_time = 0 if self._chosen else len(self._site.catalogue.types)
            for each in self._pools:
                overlaid = 0 if self._chosen else len(each.overlays) * len(each.types)
                self._effort.spend((len(each.types) + first_time) * ways + overlaid)
            self._chosen[key] = [choose(pod, each, self._site.catalogue) for each in self._pools]
        return self._chosen[key]

    def _sized(self, choice: Choice, workload: Workload, need: Need, now: bool) -> _Sized:
        left, ranked = choice.nodes.headroom(now, need.kept), []
        for option in choice.options:
            each = min(option.per_node, need.most or option.per_node)
            capacity = choice.nodes.capacity(option.hardware) if left else {}
            nodes_within = ((value // capacity[name], name) for name, value in left.items() if capacity.get(name))
            most, limit = min(nodes_within, default=(INT64_MAX, ""))
            pods, count = min(need.count, most * each), -(-need.count // each)
            cost = Decimal("Infinity") if option.price is None else option.price * count
            ranked.append(((-pods, cost, count * option.hardware.vcpus, option.hardware.name), option, limit))
        ranked.sort(key=lambda each: each[0])
        options = [option for rank, option, _ in ranked if rank[0]] or [ranked[0][1]]
        return _Sized(choice, options, -ranked[0][0][0], ranked[0][2], left)

    def _template(self, option: TypeOption, nodes: PoolNodes) -> NodeTemplate:
        template = NodeTemplate.of(option.target, option.hardware, self._site.catalogue, karpenter=True)
        return replace(template, pool=nodes.pool.name, counts_for=nodes.capacity(option.hardware))

    def _offer(self, sized: _Sized, gate: Gate) -> NodeOffer:
        option, nodes = sized.options[0], sized.choice.nodes
        types = tuple(each.hardware.name for each in sized.options) if gate.state != "fails" else ()
        launch = KarpenterChoice(gate, nodes.pool.name, types, option.markets, nodes.headroom(now=True))
        zones = tuple(each for each in nodes.labels.required if each.key in ZONE_LABELS)
        return NodeOffer(self._template(option, nodes), launch=launch, needs=zones)

    def _passing(self, used: Sequence[_Sized], workload: Workload, need: Need, now: bool) -> Gate:
        first, line = used[0], workload.line or None
        pool, names = first.choice.nodes.pool, [each.hardware.name for each in first.options]
        others = listed([*names[1:_MOST_NAMED], *([f"{len(names) - _MOST_NAMED} more"] if names[_MOST_NAMED:] else [])])
        also, fix = "", ""
        if others:
            also = f", the cheapest for this job, and also {others}"
            fix = "Karpenter packs pending pods together and takes what EC2 has, so it may choose another."
        message = f"The NodePool {pool.name} may launch {names[0]}{also}."
        findings = [info("pool_launches", message, fix, line=line), *_assumptions(first, workload)]
        if used[1:]:
            rest = listed(each.choice.nodes.pool.name for each in used[1:_MOST_NAMED])
            held = f"{first.pods} of {counted(need.count, 'pod')}"
            spill = f"Its limit holds {held}. The rest go to {rest}, whose types may cost more."
            findings.append(info("pool_overflows", spill, line=line))
        if now:
            return Gate("passes", message, tuple(findings))
        full = self._sized(first.choice, workload, need, now=True)
        reason, fix = _limit_text(full, need, now=True), "Wait for its nodes to empty, or raise the limit."
        lead = f"Waits for room under the limit of the NodePool {pool.name}."
        return Gate("waits", reason, (warning("pool_limit_in_use", reason, fix, line=line), *findings), lead=lead)

    def _refusal(self, workload: Workload, need: Need, choices: Sequence[Choice]) -> NodeOffer:
        policies, line = self._site.snapshot.policies, workload.selector_line or workload.line or None
        if not self._is_meant_for_them(workload.pod):
            return self._otherwise(workload, need)
        nearest = sorted(choices, key=lambda each: (-each.nearness, len(each.obstacles)))
        nearest = [each for each in nearest if each.nearness or not nearest[0].nearness][:_MOST_NAMED]
        findings, shown = [], None
        for choice in nearest:
            findings += [each.finding(f"The NodePool {choice.nodes.pool.name}", line) for each in choice.obstacles]
            sized = self._sized(choice, workload, need, now=False) if choice.options else None
            if sized and sized.pods < need.count:
                message, fix = _limit_text(sized, need, now=False), "Raise the limit, or run fewer pods."
                findings.append(error("pool_limit_reached", message, fix, line=choice.nodes.pool.line or line))
            shown = shown or sized
        gate = Gate("fails", first_sentence(findings[0]), tuple(findings), lead=findings[0].message)
        if unread := policies.unread_of(*POOL_KINDS):
            unknown = unread_gate(unread)
            gate = replace(unknown, findings=(*unknown.findings, *findings))
        elif any(each.obstacles and not any(o.is_certain for o in each.obstacles) for each in nearest):
            reason = "It needs more than the default disk, and its pool's node class was not given."
            gate = Gate("unknown", reason, tuple(findings))
        if shown:
            return self._offer(shown, gate)
        if small := nearest[0].too_small:
            return NodeOffer(self._template(small, nearest[0].nodes), launch=KarpenterChoice(gate))
        return self._otherwise(workload, need).refused(KarpenterChoice(gate))

    def _is_meant_for_them(self, pod: Pod) -> bool:
        """A file's own pools may be only some of the cluster's."""
        given = {each.pool.name for each in self._pools}
        named = set(type_labels.named_values(pod, POOL_LABEL))
        is_meant = named & given if named else accelerators(pod.requests) or pod.claims
        return bool(is_meant) or any(each.pool.listed for each in self._pools)


def _limit_text(sized: _Sized, need: Need, now: bool) -> str:
    pool, name = sized.choice.nodes.pool, sized.limit
    taken = pool.limits[name] - sized.left[name]
    use = f", {quantity(name, taken)} {'in use' if now else 'on nodes that stay'}" if taken else ""
    limit = counted(pool.limits[name], "node") if name == NODES else f"{quantity(name, pool.limits[name])} of {name}"
    some = f"only {sized.pods} of {counted(need.count, 'pod')}" if sized.pods else "no pod"
    gets = f"{some} {'gets' if sized.pods in (0, 1) else 'get'} a node{' now' * now}"
    return f"The NodePool {pool.name} is limited to {limit}{use}, so {gets}."


def _assumptions(sized: _Sized, workload: Workload) -> Iterator[Finding]:
    nodes, option, requests = sized.choice.nodes, sized.options[0], workload.pod.requests
    labels, name = nodes.labels, option.hardware.name
    asked = (*sized.choice.term, *labels.required)
    unchecked = [
        requirement_text(each)
        for each in asked
        if labels.is_open(each.key) and each.key != CAPACITY_TYPE and not labels.follows_from_type(each.key)
    ]
    overlaid = [each for each in nodes.overlaid(option.hardware) if requests.get(each)]
    assumed = {
        "its node class, which was not given, has the defaults": not nodes.has_class,
        f"{name} meets {listed(list(dict.fromkeys(unchecked))[:_MOST_NAMED])}": unchecked,
        f"Karpenter's NodeOverlay feature gate is on, and the node really offers {listed(overlaid)}": overlaid,
        f"the instance store of {name} is large enough": requests.get(STORAGE)
        and nodes.disk_of(option.hardware) is None,
        "a capacity reservation of its node class has free instances": option.markets == ("reserved",),
        "none of its limit is in use": nodes.pool.limits and nodes.pool.used is None and not nodes.current,
    }
    if texts := [text for text, applies in assumed.items() if applies]:
        yield info(
            "pool_assumed", f"Assumed of the NodePool {nodes.pool.name}: {'; '.join(texts)}.", line=nodes.pool.line
        )
