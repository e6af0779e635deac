"""A file's workloads, judged, with what there is to say of each on its node."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.sizing.catalogue import Catalogue
from planner.sizing.catalogue_notes import catalogue_findings, priced
from planner.sizing.cost import Cost
from planner.sizing.findings import Finding, info, warning, worst_first
from planner.sizing.fixes import Attempted, Changes
from planner.sizing.hardware import HYPERPOD_PREFIX, Hardware, ec2_name, is_hyperpod_name
from planner.sizing.kubernetes.checking.advice import advice
from planner.sizing.kubernetes.checking.corrections import breaks_job
from planner.sizing.kubernetes.cluster.devices import device_findings
from planner.sizing.kubernetes.cluster.doubts import TIME_SLICING, doubt_finding
from planner.sizing.kubernetes.cluster.estimate import cautious_room
from planner.sizing.kubernetes.cluster.model import INSTANCE_TYPE_LABEL, Node
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload, accelerators
from planner.sizing.kubernetes.supply.type_choice import names_type
from planner.sizing.kubernetes.verdict.gates import Assessment, assess
from planner.sizing.kubernetes.verdict.model import Judged
from planner.sizing.kubernetes.verdict.node_fit import Verdict
from planner.sizing.kubernetes.verdict.node_fit_findings import leftover_findings, verdict_findings
from planner.sizing.kubernetes.verdict.stuck import with_status
from planner.sizing.picture import Step
from planner.sizing.quantities import quantity
from planner.sizing.ranking import Needs, on_kubernetes
from planner.sizing.resources import CPU, EFA, MEMORY, NVIDIA_GPU, noun
from planner.sizing.suggestions import other_types
from planner.sizing.wording import counted

MOST_SUGGESTED_FOR = 10  # workloads of a file; each suggestion weighs the whole catalogue


def check_workloads(workloads: Sequence[Workload], site: Site) -> Assessment:
    assessment = assess(workloads, site)
    accelerated = (each for each in assessment.judged if accelerators(each.workload.pod.requests))
    busy = {each.verdict.target.node.instance_type for each in accelerated if each.verdict}
    judged = [
        with_status(each.with_node_findings([*_on_its_node(each, site), *_unused_accelerators(each, busy)]))
        for each in assessment.judged
    ]
    return replace(assessment, judged=judged)


def _on_its_node(judged: Judged, site: Site) -> Iterator[Finding]:
    workload, verdict, placement = judged.workload, judged.verdict, judged.placement
    if verdict is None:
        return
    hardware = site.catalogue.types.get(ec2_name(verdict.target.node.instance_type))
    findings = node_findings(workload, verdict, hardware)
    if judged.rides_along and verdict.fits:  # nobody fills a node with launchers
        findings = [each for each in findings if each.code not in ("within_estimate_error", "karpenter_differs")]
    if placement is None:
        yield from findings
    elif placement.node is None:  # the gate has told of the new node
        yield from (each for each in findings if each.code == "neuron_count_not_allowed")
    else:
        yield from findings
        yield from () if placement.use_known else _unknown_pods(verdict, placement.node, site)
        if workload.pod.requests.get(NVIDIA_GPU) and _is_time_sliced(placement.node, hardware):
            yield doubt_finding(Doubt(*TIME_SLICING, workload.resources.line_of(NVIDIA_GPU)), matters=False)


def node_findings(workload: Workload, verdict: Verdict, hardware: Hardware | None) -> list[Finding]:
    """What a plan would say of this pod on this node, beside the lines that it is about."""
    lines, requests, device_line = workload.resources.line_of, workload.pod.requests, workload.device_line
    general = verdict_findings(verdict)
    shorts = [lines(short.resource) for short in verdict.shortfalls]  # their findings come first, in this order
    found = [replace(each, line=line or workload.line) for each, line in zip(general, shorts, strict=False)]
    for index, short in enumerate(verdict.shortfalls):
        if short.available and (cause := breaks_job(workload, short.resource, short.available)):
            found[index] = replace(found[index], fix=f"Choose a bigger type. Fewer would break the job: {cause}.")
    found += [_if_it_matters(each, verdict) for each in general[len(shorts) :]]
    of_devices = []
    if hardware:
        has_scheduler = any(each.code == "scheduler_assumed" for each in workload.findings)
        of_devices = device_findings(hardware, requests, verdict.target.node.source == "observed")
        of_devices = [each for each in of_devices if not has_scheduler or each.code != "neuron_scheduler_needed"]
    if device_line and not verdict.is_kept_apart:
        of_devices += leftover_findings(verdict)
    found += [replace(each, line=device_line) for each in of_devices]
    return [replace(each, actions=()) if each.actions else each for each in found]  # those set a plan's fields


def _if_it_matters(finding: Finding, verdict: Verdict) -> Finding:
    """A doubt about how many pods a node holds is no warning where it holds all that there are."""
    is_moot = finding.code == "within_estimate_error" and verdict.holds(verdict.target.safe_room) >= verdict.replicas
    return replace(finding, severity="info") if is_moot else finding


def _unused_accelerators(judged: Judged, busy_types: set[str]) -> list[Finding]:
    """A pod that asks for none of its node's. Beside work that does, as a download or a daemon is, that is meant."""
    workload, verdict = judged.workload, judged.verdict
    if not verdict or judged.rides_along or workload.claims_devices or workload.kind == "DaemonSet":
        return []
    is_plain = not any("/" in name and name != EFA for name in workload.pod.requests)
    if not is_plain or not workload.replicas or verdict.target.node.instance_type in busy_types:
        return []
    line, is_chosen = workload.selector_line or workload.line, names_type(workload)
    found = leftover_findings(verdict) if is_chosen or judged.placement is None else []
    return [replace(each, actions=(), line=line, severity="warning" if is_chosen else "info") for each in found]


def _unknown_pods(verdict: Verdict, node: Node, site: Site) -> Iterator[Finding]:
    message = "The cluster's pods are not known, so its nodes were taken as empty."
    fix = "Give the pod list too, or the daemons' figures."
    fewer = verdict.holds(cautious_room(node, site.setup))
    if fewer < min(verdict.per_node, verdict.replicas):
        usually = f"With the usual daemons, a node holds {counted(fewer, 'pod')}, not {verdict.per_node}."
        yield warning("no_room_for_daemons", f"{message} {usually}", fix)
    else:
        yield info("nodes_assumed_empty", message, fix)


def _is_time_sliced(node: Node, hardware: Hardware | None) -> bool:
    labels, physical = node.labels, hardware.accelerator_count if hardware else 0
    shared = labels.get("nvidia.com/gpu.replicas", "1") not in ("0", "1")
    partitioned = labels.get("nvidia.com/mig.strategy") == "single" and "MIG" in labels.get(
        "nvidia.com/gpu.product", ""
    )
    return shared or (0 < physical < node.allocatable.get(NVIDIA_GPU, 0) and not partitioned)


def suggesting_types(judged: Sequence[Judged], site: Site) -> list[Judged]:
    """Adds types that would hold a pod which is too big for its own. A cluster has the types that it has."""
    too_big = [index for index, each in enumerate(judged) if each.verdict and each.verdict.shortfalls]
    chosen = () if site.snapshot.nodes else too_big[:MOST_SUGGESTED_FOR]
    offers = {index: _other_types(judged[index], site) for index in chosen}
    return [replace(each, findings=(*each.findings, *offers.get(index, ()))) for index, each in enumerate(judged)]


def _other_types(judged: Judged, site: Site) -> list[Finding]:
    workload, requests = judged.workload, judged.workload.pod.requests
    name = judged.verdict.target.node.instance_type if judged.verdict else ""
    own = site.catalogue.hardware(name).accelerator
    device = own.resource if own else None
    if any(value and resource not in (CPU, MEMORY, EFA, device) for resource, value in requests.items()):
        return []  # the ranking weighs nothing else
    cpu, memory, efa = (requests.get(resource, 0) for resource in (CPU, MEMORY, EFA))
    scheduler = on_kubernetes(site.setup, HYPERPOD_PREFIX if is_hyperpod_name(name) else "")
    needs = Needs(requests.get(device or "", 0), cpu=cpu, memory=memory, efa=efa)

    def with_its_programs(changes: Changes) -> Attempted:
        pod = replace(workload.pod, node_selector={INSTANCE_TYPE_LABEL: str(changes["instance_type"])}, affinity=None)
        return Attempted(assess([replace(workload, pod=pod)], site).judged[0].fits)

    has_server = "host" in judged.gates
    found = other_types(site.catalogue, name, needs, scheduler, with_its_programs if has_server else None)
    # Where the manifest selects the type, setting the field would change nothing.
    return [replace(each, actions=(), line=workload.selector_line) for each in found] if names_type(workload) else found


def request_steps(workload: Workload) -> list[Step]:
    resources, steps = workload.resources, []
    for name, total in workload.pod.requests.items():
        asking = [block for block in resources.blocks if name in block.defaulted]
        notes = {
            "a limit stands in for a missing request": any(name not in block.requests for block in asking),
            "sidecars add to it": any(block.kind == "sidecar" for block in asking),
            "init containers count where they need more": any(block.kind == "init" for block in asking),
            "the pod-level figure counts": any(block.kind == "pod" for block in asking),
            "with the runtime's overhead": name in resources.overhead,
        }
        note = "; ".join(text for text, applies in notes.items() if applies) or "the sum over its containers"
        steps.append(Step(f"The pod's {noun(name)} request", quantity(name, total), note))
    return steps


def cost_and_findings(
    judged: Judged, catalogue: Catalogue, names_region: bool
) -> tuple[Cost | None, tuple[Finding, ...]]:
    """All that there is to say of a checked workload."""
    workload, name, cost = judged.workload, judged.instance_type or "", None
    findings = [*workload.findings, *judged.findings]
    if workload.complete:
        is_told = any(each.code == "processes_above_gpus" for each in findings)
        findings += (f for f in advice(workload, judged.verdict) if not is_told or f.code != "processes_mismatch")
    is_created = workload.replicas and not judged.refused
    if is_created and not judged.rides_along and (hardware := catalogue.types.get(ec2_name(name))):
        cost, of_price = priced(catalogue, name, judged.usage)
        findings += [*(() if judged.placement else catalogue_findings(catalogue, hardware)), *of_price]
    if not names_region:  # a manifest does not say where it runs
        findings = [replace(each, severity="info") if each.code == "type_not_offered" else each for each in findings]
    return cost, worst_first(
        replace(each, line=None) if each.line == 0 else each for each in findings
    )  # 0: another file
