"""Which instance type a workload's new nodes are of."""

from dataclasses import replace

from planner.sizing.catalogue import Catalogue
from planner.sizing.findings import Finding, info, warning
from planner.sizing.hardware import Hardware, canonical_name, ec2_name
from planner.sizing.kubernetes.cluster.fit import copies
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.kubernetes.supply import type_labels
from planner.sizing.kubernetes.supply.assumed_node import on_new_node
from planner.sizing.kubernetes.supply.model import NodeOffer

MOST_TYPES_TRIED = 40  # of those that one pod's selectors allow


def names_type(workload: Workload) -> bool:
    return bool(type_labels.named_types(workload.pod)) or type_labels.names_family(workload.pod)


def is_unattached(workload: Workload) -> bool:
    """Whether any node will do for it, as for a launcher or a head."""
    return not names_type(workload) and not accelerators(workload.pod.requests)


def choose_type(workload: Workload, given: str | None, site: Site) -> NodeOffer:
    """The manifest's own type comes first, then `given`. Of several allowed, the first that holds the pod."""
    line = workload.selector_line
    names, findings = _candidates(workload, given, site.catalogue)
    if not names:
        message = "Nothing says which instance type this runs on."
        fix = "Give an instance type or a cluster, or select one with node.kubernetes.io/instance-type."
        return NodeOffer(None, tuple(findings) or (warning("instance_type_missing", message, fix, line=workload.line),))
    for name in names:
        offer = on_new_node(workload, name, site)
        if fits := offer.template and not offer.barred and copies(workload.pod.requests, offer.template.target.room):
            break
    if len(names) > 1:
        outcome = f"It was checked on {name}, the first that holds it" if fits else "None holds it"
        message = f"The pod's selectors allow several instance types. {outcome}."
        findings.append(info("type_chosen", message, "Select one type to check that one.", line=line))
    if given and ec2_name(given) != ec2_name(name):
        message = f"The manifest's own selector decides, so it was checked on {name}, not {canonical_name(given)}."
        findings.append(info("type_from_manifest", message, line=line))
    return replace(offer, findings=(*findings, *offer.findings))


def _candidates(workload: Workload, given: str | None, catalogue: Catalogue) -> tuple[list[str], list[Finding]]:
    pod = workload.pod
    if not names_type(workload):
        return [canonical_name(given)] if given else [], []
    named = type_labels.named_types(pod)
    known = [canonical_name(name) for name in named if _is_sized(catalogue.types.get(ec2_name(name)))]
    allowed = [name for name in known if not type_labels.mismatch(pod, catalogue.hardware(name), name)]
    if allowed:
        allowed.sort(key=lambda name: ec2_name(name) != ec2_name(given or ""))
        return allowed[:MOST_TYPES_TRIED], []
    if type_labels.names_family(pod) and (family := _family(workload, given, catalogue)):
        return family, []
    if known:
        return known[:1], []
    message = catalogue.unknown_type_message(named[0]) if named else "No instance type has the labels that it selects."
    fix = "Correct the selector: no node will match it. If the type is new, ask an admin to refresh the catalogue."
    return [], [warning("unknown_instance_type", message, fix, line=workload.selector_line)]


def _family(workload: Workload, given: str | None, catalogue: Catalogue) -> list[str]:
    """The given type if the selectors allow it, else all that they do allow, smallest first."""
    pod = workload.pod
    if given and not type_labels.mismatch(pod, catalogue.hardware(given), canonical_name(given)):
        return [canonical_name(given)]
    selected = {value for each in type_labels.requirements(pod) for value in each.values}
    near = [each for each in catalogue.types.values() if each.family in selected]
    near = near or [each for each in catalogue.types.values() if each.accelerator]  # selected by the GPU's name
    members = [each for each in near if _is_sized(each) and not type_labels.mismatch(pod, each, each.name)]
    members.sort(key=lambda each: (each.accelerator_count, each.vcpus, each.memory_mib, each.name))
    needed = min(max(accelerators(pod.requests).values(), default=0), members[-1].accelerator_count if members else 0)
    large = [each for each in members if each.accelerator_count >= needed]
    return [each.name for each in (members if len(members) <= MOST_TYPES_TRIED else large[:MOST_TYPES_TRIED])]


def _is_sized(hardware: Hardware | None) -> bool:
    return bool(hardware and hardware.vcpus and hardware.memory_mib)
