"""What kube-apiserver 1.34 refuses in a pod's resources, selectors, tolerations and rules about neighbours."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from planner.sizing.findings import Finding, error
from planner.sizing.kubernetes.cluster.model import HostPort, Requirement, Toleration
from planner.sizing.kubernetes.cluster.pod_resources import (
    HUGEPAGES_PREFIX,
    SIDES,
    PodResources,
    ResourceBlock,
    allowed_at_pod_level,
    container_limits,
    container_requests,
    is_extended,
    is_hugepages,
    pod_level_defaults,
    thousandths,
    whole,
    written,
)
from planner.sizing.quantities import MILLI
from planner.sizing.resources import CPU, EFA, MEMORY, NEURON, NEURON_CORE, NVIDIA_GPU
from planner.sizing.wording import listed, quoted

# The name rules of k8s.io/apimachinery's validation package.
_NAME = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_MAX_PREFIX = 253  # characters
_STANDARD = (CPU, MEMORY, "ephemeral-storage")
_MEANT = {
    "gpu": NVIDIA_GPU,
    "gpus": NVIDIA_GPU,
    "efa": EFA,
    "neuron": NEURON,
    "neuroncore": NEURON_CORE,
    "cpu": CPU,
    "cpus": CPU,
    "vcpu": CPU,
    "mem": MEMORY,
    "memory": MEMORY,
    "storage": "ephemeral-storage",
}
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_MOST_PORT = 65535
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")


def refusals(pod: PodResources) -> list[Finding]:
    findings = [finding for block in pod.containers for finding in _block_refusals(block)]
    if pod.pod_level:
        findings += _pod_level_refusals(pod, pod.pod_level)
    return findings


def is_qualified_name(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    if slash and (len(prefix) > _MAX_PREFIX or not all(_DNS_LABEL.fullmatch(part) for part in prefix.split("."))):
        return False
    return bool(_NAME.fullmatch(name))


def is_label_value(text: str) -> bool:
    return not text or bool(_NAME.fullmatch(text))


def must_equal_limit(resource: str) -> bool:
    """Devices and huge pages cannot be overcommitted."""
    return is_extended(resource) or is_hugepages(resource)


def page_size(resource: str) -> int | None:
    """In bytes, from a name such as hugepages-2Mi."""
    try:
        size = thousandths(resource.removeprefix(HUGEPAGES_PREFIX))
    except ValueError:
        return None
    return size // MILLI if size > 0 and size % MILLI == 0 else None


def _is_resource_name(name: str) -> bool:
    if "/" not in name:
        return name in _STANDARD or (is_hugepages(name) and is_qualified_name(name) and page_size(name) is not None)
    if "kubernetes.io/" in name:
        return is_qualified_name(name)
    return is_extended(name) and is_qualified_name(name) and is_qualified_name(f"requests.{name}")


def _block_refusals(block: ResourceBlock) -> Iterator[Finding]:
    for name in block.defaulted:
        if _is_resource_name(name):
            yield from _amount_refusals(block, name)
            yield from _limit_refusals(block, name)
        else:
            meant = _MEANT.get(name.lower())
            fix = f"Write {meant}." if meant else f"Use {listed([*_STANDARD, 'hugepages-2Mi', NVIDIA_GPU], 'or')}."
            message = f"The API server refuses the resource name {quoted(name)}."
            yield error("invalid_resource_name", message, fix, line=block.line_of(name))
    pages = next((name for name in block.defaulted if is_hugepages(name)), None)
    if pages and CPU not in block.defaulted and MEMORY not in block.defaulted:
        message = f"{block.title} asks for huge pages but for no CPU or memory, which the API server refuses."
        yield error("hugepages_alone", message, "Add a cpu or memory request.", line=block.line_of(pages))


def _amount_refusals(block: ResourceBlock, name: str) -> Iterator[Finding]:
    lines = {block.side(side)[name]: block.lines.get((side, name)) for side in SIDES if name in block.side(side)}
    for value, line in lines.items():
        asks = f"{block.title} asks for {written(name, value)} of {name}"
        size = page_size(name) if is_hugepages(name) else None
        if value < 0:
            yield error("negative_quantity", f"{asks}. The API server refuses that.", "Use 0 or more.", line=line)
        elif is_extended(name) and value % MILLI:
            message = f"{block.title} asks for {value / MILLI:g} of {name}. The API server takes only whole devices."
            fix = f"Ask for {whole(name, value)}. To share a GPU, use MIG or time-slicing."
            yield error("fractional_device", message, fix, line=line)
        elif size and whole(name, value) % size:
            fix = f"Ask for {written(name, -(-whole(name, value) // size) * size * MILLI)}."
            message = f"{asks}. The API server takes only whole pages."
            yield error("hugepages_not_whole", message, fix, line=line)


def _limit_refusals(block: ResourceBlock, name: str) -> Iterator[Finding]:
    if name not in block.requests:
        return
    request, limit, line = block.requests[name], block.limits.get(name), block.line_of(name)
    asks = f"{block.title} requests {written(name, request)} of {name}"
    if limit is None:
        if must_equal_limit(name):
            message = f"{asks} with no limit, which the API server refuses."
            yield error("limit_missing", message, f"Add {name}: {written(name, request)} under limits.", line=line)
    elif must_equal_limit(name) and request != limit:
        message = f"{asks} with a limit of {written(name, limit)}. The API server needs them equal."
        yield error("request_not_limit", message, f"Set both to {written(name, request)}.", line=line)
    elif request > limit:
        message = f"{asks}, above its limit of {written(name, limit)}, which the API server refuses."
        yield error("request_above_limit", message, "Raise the limit or lower the request.", line=line)


def _pod_level_refusals(pod: PodResources, stated: ResourceBlock) -> Iterator[Finding]:
    for name in stated.defaulted:
        if not allowed_at_pod_level(name):
            message = f"Pod-level resources take only CPU, memory and huge pages, not {quoted(name)}."
            yield error("pod_level_resource", message, "Move it to a container.", line=stated.line_of(name))
    requests, limits = (
        {name: value for name, value in side.items() if allowed_at_pod_level(name)} for side in pod_level_defaults(pod)
    )
    yield from _block_refusals(ResourceBlock("pod", requests, limits, line=stated.line, lines=stated.lines))
    needs = [
        ("request", name, requests[name], sum_) for name, sum_ in container_requests(pod).items() if name in requests
    ]
    for name, limit in limits.items():
        largest = max((block.limits.get(name, 0) for block in pod.containers if block.kind == "main"), default=0)
        needs.append(("limit", name, limit, container_limits(pod).get(name, 0) if is_hugepages(name) else largest))
    for side, name, own, needed in needs:
        if 0 <= own < needed:
            message = (
                f"The pod-level {side} of {written(name, own)} for {name} is below its containers' "
                f"{written(name, needed)}, which the API server refuses."
            )
            fix = f"Raise it to {written(name, needed)}."
            yield error("pod_level_too_low", message, fix, line=stated.line_of(name))


def label_fault(key: str, values: tuple[str, ...]) -> str | None:
    """Why the API server would refuse a label's key or values, if it would."""
    if not is_qualified_name(key):
        return f"{quoted(key)} is not a valid label key"
    return next((f"{quoted(value)} is not a valid label value" for value in values if not is_label_value(value)), None)


def requirement_fault(requirement: Requirement) -> str | None:
    operator, count = requirement.operator, len(requirement.values)
    if requirement.is_field:
        valid = requirement.key == "metadata.name" and operator in ("In", "NotIn") and count == 1
        return None if valid else "matchFields takes only metadata.name, In or NotIn, and one value"
    if operator not in _OPERATORS:
        return f"the operator {quoted(operator)} is not one of {listed(_OPERATORS, 'or')}"
    if operator in ("In", "NotIn") and not count:
        return f"{operator} needs at least one value"
    if operator in ("Exists", "DoesNotExist") and count:
        return f"{operator} takes no values"
    if operator in ("Gt", "Lt") and count != 1:
        return f"{operator} takes exactly one value"
    return label_fault(requirement.key, requirement.values)


def toleration_fault(toleration: Toleration, timed: bool) -> str | None:
    if toleration.operator not in ("Equal", "Exists"):
        return f"the operator {quoted(toleration.operator)} is neither Equal nor Exists"
    if toleration.effect and toleration.effect not in _EFFECTS:
        return f"the effect {quoted(toleration.effect)} is not one of {listed(_EFFECTS, 'or')}"
    if toleration.operator == "Exists" and toleration.value:
        return "Exists takes no value"
    if timed and toleration.effect != "NoExecute":
        return "tolerationSeconds needs the effect NoExecute"
    if not toleration.key:
        return None if toleration.operator == "Exists" else "without a key, the operator must be Exists"
    return label_fault(toleration.key, (toleration.value,))


def term_fault(
    key: str | None, requirements: Sequence[Requirement], own_keys: Sequence[str], has_selector: bool
) -> str | None:
    """For an affinity term or, with no `key`, a spread constraint. `own_keys` are those of (mis)matchLabelKeys."""
    if key is not None and not is_qualified_name(key):
        return f"the topologyKey {quoted(key)} is not a valid label key"
    if own_keys and not has_selector:
        return "matchLabelKeys and mismatchLabelKeys need a labelSelector"
    if any(each.operator in ("Gt", "Lt") for each in requirements):
        return "a label selector takes neither Gt nor Lt"
    faults = (*map(requirement_fault, requirements), *(label_fault(each, ()) for each in own_keys))
    return next(filter(None, faults), None)


def spread_fault(
    key: str,
    when: str,
    skew: int,
    domains: int | None,
    policies: Mapping[str, str],
    earlier: Collection[tuple[str, str]],
) -> str | None:
    """`earlier` has the topologyKey and whenUnsatisfiable of the pod's constraints before this one."""
    faults = (
        (not key, "a spread constraint needs a topologyKey"),
        (when not in ("DoNotSchedule", "ScheduleAnyway"), "whenUnsatisfiable must be DoNotSchedule or ScheduleAnyway"),
        (skew < 1, "maxSkew must be at least 1"),
        (
            domains is not None and (domains < 1 or when != "DoNotSchedule"),
            "minDomains must be at least 1, with DoNotSchedule",
        ),
        ((key, when) in earlier, f"two spread constraints have the topologyKey {quoted(key)}"),
        *(
            (value not in ("", "Honor", "Ignore"), f"{name} must be Honor or Ignore")
            for name, value in policies.items()
        ),
    )
    return next((fault for is_broken, fault in faults if is_broken), None)


def host_port_fault(port: HostPort, on_host_network: int, is_repeated: bool) -> str | None:
    """`on_host_network` is the containerPort of a pod with hostNetwork, and otherwise 0."""
    if port.port > _MOST_PORT:
        return f"the host port {port.port} is above {_MOST_PORT}"
    if on_host_network not in (0, port.port):
        return "with hostNetwork, hostPort must equal containerPort"
    return f"the pod asks for the host port {port.port} twice" if is_repeated else None
