"""What there is to say about a verdict. Actions set the fields of a plan request."""

from planner.sizing.findings import Action, Finding, error, info, warning
from planner.sizing.kubernetes.cluster.fit import Shortfall
from planner.sizing.kubernetes.verdict.node_fit import Verdict
from planner.sizing.quantities import MIB, memory_field, quantity
from planner.sizing.resources import (
    CPU,
    EFA,
    MEMORY,
    MIG_PREFIX,
    NEURON_CORE,
    NEURON_NAMES,
    PODS,
    described,
    is_accelerator,
    noun,
)
from planner.sizing.wording import counted, listed

Fields = dict[str, str | int | bool | None]


def verdict_findings(verdict: Verdict) -> list[Finding]:
    """Each shortfall with a way out, how far to trust the verdict, and the node's assumptions."""
    return [
        *(_shortfall(verdict, short) for short in verdict.shortfalls),
        *_karpenter(verdict),
        *_margin(verdict),
        *verdict.target.findings,
    ]


def fields_for(resource: str, value: int) -> Fields:
    """The request fields that ask for `value` of a resource; none for a resource that plans cannot set."""
    if resource == CPU:
        return {"vcpu": quantity(CPU, value), "vcpu_limit": None}
    if resource == MEMORY:
        return {"memory": memory_field(value), "memory_limit": None}
    if resource == EFA:
        return {"efa": value, "efa_limit": None}
    if resource == NEURON_CORE:
        return {"neuron_cores": value, "accelerators": None, "accelerators_limit": None}
    if resource.startswith(MIG_PREFIX):
        return {"accelerator_partition_count": value}
    return {"accelerators": value, "accelerators_limit": None} if is_accelerator(resource) else {}


def _shortfall(verdict: Verdict, short: Shortfall) -> Finding:
    node, name = verdict.target.node, short.resource
    kind = node.instance_type or node.name
    if name == PODS:
        message = f"Daemons take all {node.allocatable.get(PODS, 0)} pod slots of {kind}."
        return error("no_pod_slots", message, "Raise max pods, or choose a bigger type.")
    if not node.allocatable.get(name) and name not in (CPU, MEMORY):
        own = [described(n, count) + f" as {n}" for n, count in node.allocatable.items() if count and is_accelerator(n)]
        has = f" It has {listed(own)}." if own and name != EFA else ""
        cleared = fields_for(name, 0)
        actions = [Action(f"Ask for no {noun(name)}", cleared)] if (cleared and not own) or name == EFA else []
        message = f"{kind} has no {name}, so the pod never starts.{has}"
        return error("resource_missing", message, "Ask for what the node has, or choose another type.", *actions)
    allocatable = node.allocatable.get(name, 0)
    daemons = f" ({quantity(name, allocatable)} allocatable, less daemons)" if allocatable != short.available else ""
    message = (
        f"The pod asks for {described(name, short.requested)}, and {kind} has {quantity(name, short.available)} "
        f"for jobs{daemons}: short by {quantity(name, short.requested - short.available)}."
    )
    most = verdict.target.safe_room.get(name, 0)
    most -= most % MIB if name == MEMORY else 0
    if not most:
        return error("insufficient_resource", message, "Choose a bigger type.")
    fields = fields_for(name, most)
    actions = [Action(f"Use {described(name, most)}", fields)] if fields else []
    if is_accelerator(name):
        actions += _split(verdict, name, short.requested, most)
    fix = f"Ask for at most {quantity(name, most)}, spread the work over more replicas, or choose a bigger type."
    return error("insufficient_resource", message, fix, *actions)


def _split(verdict: Verdict, resource: str, wanted: int, most: int) -> list[Action]:
    parts = -(-wanted // most)
    each, replicas = -(-wanted // parts), verdict.replicas * parts
    fields = {**fields_for(resource, each), "replicas": replicas, "vcpu": None, "memory": None}
    return [Action(f"Use {replicas} replicas of {described(resource, each)}", fields)]


def _karpenter(verdict: Verdict) -> list[Finding]:
    target = verdict.target
    if target.launched_room is None:
        return []
    real, counted_on = verdict.holds(target.launched_room), verdict.holds(target.room)
    estimate = f"Karpenter counts {quantity(MEMORY, target.node.allocatable[MEMORY])} of allocatable memory"
    fix = "Ask for less memory, or choose a bigger type."
    if real == counted_on:
        launches = ", and launches no node for this pod" if not real else ""
        return [info("karpenter_estimate", f"{estimate} until it has seen the type{launches}.")]
    outcome = f"plans {counted(counted_on, 'pod')} a node" if counted_on else "launches no node"
    return [warning("karpenter_differs", f"{estimate}, so it {outcome}. The real node would hold {real}.", fix)]


def _margin(verdict: Verdict) -> list[Finding]:
    target = verdict.target
    fewest, expected, most = map(verdict.holds, (target.safe_room, target.room, target.best_room))
    if fewest < expected:
        return [_too_tight(verdict, fewest, expected)]
    if most > expected:
        message = (
            f"This verdict is within the estimate's error: a real node with light daemons may hold "
            f"{counted(most, 'pod')}, not {expected}."
        )
        return [info("within_estimate_error", message, "Save a cluster with its pods to be sure.")]
    return []


def _too_tight(verdict: Verdict, fewest: int, expected: int) -> Finding:
    target = verdict.target
    shares = {name: target.safe_room.get(name, 0) // expected for name in (CPU, MEMORY)}
    shares[MEMORY] -= shares[MEMORY] % MIB
    lower = {name: share for name, share in shares.items() if 0 < share < verdict.requests.get(name, 0)}
    values = listed(described(name, share) for name, share in lower.items())
    fields = {field: value for name, share in lower.items() for field, value in fields_for(name, share).items()}
    return warning(
        "within_estimate_error",
        f"With the usual {target.margin_for}, the node holds {counted(fewest, 'pod')}, not {expected}.",
        f"Give the node's {target.margin_for}" + (f", or ask for {values}." if lower else "."),
        *([Action(f"Use {values}", fields)] if lower else []),
    )


def stranding_cause(verdict: Verdict) -> str:
    """ "2 of 4 GPUs are stranded, because the node runs out of memory first." """
    name = verdict.accelerator or ""
    total = described(name, verdict.target.room.get(name, 0))
    causes = listed(noun(r) if r in (CPU, MEMORY) else f"{noun(r)}s" for r in verdict.limiting)
    verb = "is" if verdict.idle == 1 else "are"
    cause = f"the node runs out of {causes} first"
    if verdict.is_kept_apart:
        cause = f"the pod's rules about neighbours allow only {verdict.most} on a node"
    return f"{verdict.idle} of {total} {verb} stranded, because {cause}."


def leftover_findings(verdict: Verdict) -> list[Finding]:
    """Accelerators that stay idle whatever the CPU and memory."""
    name = verdict.accelerator
    if not verdict.fits or name is None or not verdict.idle:
        return []
    wanted, total = verdict.requests.get(name, 0), verdict.target.room[name]
    if not any(verdict.requests.get(other) for other in (NEURON_NAMES if name in NEURON_NAMES else (name,))):
        message = f"The pod asks for no accelerator, so a node full of it leaves {described(name, total)} idle."
        action = Action(f"Add {described(name, 1)}", fields_for(name, 1))
        return [warning("accelerators_unused", message, "Ask for some, or choose a type without them.", action)]
    if total % wanted == 0:
        return []
    below = max(n for n in range(1, wanted) if total % n == 0)
    above = min(n for n in range(wanted, total + 1) if total % n == 0)
    message = f"{wanted} does not divide {total}, which leaves {described(name, total % wanted)} stranded on each node."
    actions = (Action(f"Use {described(name, count)}", fields_for(name, count)) for count in (below, above))
    return [warning("accelerators_uneven", message, f"Ask for {below} or {above}.", *actions)]
