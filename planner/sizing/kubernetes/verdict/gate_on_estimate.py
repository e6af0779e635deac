"""The `nodes` gate of a workload on nodes that do not exist yet."""

from collections.abc import Iterator

from planner.sizing.facts import ULTRASERVER_SIZES
from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.gates import Gate, first_sentence
from planner.sizing.hardware import ec2_name
from planner.sizing.kubernetes.cluster.model import CLIQUE_LABEL, HOSTNAME_LABEL, Cause
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.scheduled import Scheduled
from planner.sizing.kubernetes.supply.labels import ZONE_LABELS
from planner.sizing.kubernetes.verdict.node_fit import Verdict, misfit_text, shortfall_text
from planner.sizing.wording import counted, listed


def gate_on_estimate(scheduled: Scheduled) -> Gate:
    offer, verdict, demand = scheduled.offer, scheduled.new_node, scheduled.demand
    assert offer is not None
    if verdict is None and offer.launch:
        return Gate(offer.launch.gate.state, "No pool has a node for it.", lead=offer.launch.gate.lead)
    if verdict is None and offer.findings[0].code == "role_unchecked":
        reason = "Its nodes are of a pool that is not known. Give a cluster, or select a type for it."
        return Gate("unchecked", reason, offer.findings, caveat=f"Its {scheduled.workload.role} was not checked.")
    if verdict is None:
        return Gate("unknown", first_sentence(offer.findings[0]), offer.findings)
    name, findings = verdict.target.node.instance_type, (*offer.findings, *_assumptions(scheduled))
    if not verdict.fits:
        return Gate("fails", f"No {name} node takes its pod.", findings, lead=misfit_text(verdict))
    if demand and demand.cause and demand.placed < demand.count:
        held = f"{demand.placed} of {counted(demand.count, 'pod')}"
        message = f"However many {name} nodes there are, only {held} get one: {shortfall_of(scheduled)}."
        fix = "Make the rule preferred, run fewer pods, or ask for less in each."
        unmet = error("rules_unmet", message, fix, line=scheduled.workload.selector_line or scheduled.workload.line)
        return Gate("fails", f"Its rules let only {held} have a node.", (unmet, *findings))
    if most := _outgrown_ultraserver(scheduled.workload, verdict):
        message = f"Its affinity keeps its pods on one UltraServer, and the largest has {most} nodes."
        fix = "Make the rule preferred, or run fewer pods."
        unmet = error("rules_unmet", message, fix, line=scheduled.workload.selector_line)
        return Gate("fails", message, (unmet, *findings))
    if not offer.decided:
        return Gate(
            "unknown", "Only a real node can show whether it offers a resource that the pod asks for.", findings
        )
    return Gate("passes", f"An estimated {name} node has room for it.", findings)


def _outgrown_ultraserver(workload: Workload, verdict: Verdict) -> int | None:
    pod, family = workload.pod, ec2_name(verdict.target.node.instance_type).partition(".")[0]
    seeks_own = any(
        term.topology_key == CLIQUE_LABEL and term.selector and all(each.key in pod.labels for each in term.selector)
        for term in pod.pod_affinity
    )
    most = max(ULTRASERVER_SIZES.get(family, (0,)))
    return most if seeks_own and most and workload.peers > most * verdict.per_node else None


def shortfall_of(scheduled: Scheduled) -> str | None:
    """Why new nodes do not take every pod, as the end of a sentence; None if they do."""
    verdict, demand = scheduled.new_node, scheduled.demand
    if verdict and not verdict.fits:
        return f"it is short of {short}" if (short := shortfall_text(verdict)) else ""
    if demand and demand.cause and demand.placed < demand.count:
        return _rule_text(demand.cause, demand.template.zones)
    return None


def _rule_text(cause: Cause, zones: int) -> str:
    text = {
        "affinity": f"no more fit near the pods that its affinity seeks ({cause.subject})",
        "anti_affinity": f"its anti-affinity ({cause.subject}) leaves no place for more",
        "avoided": f"the anti-affinity of a pod in {cause.subject} leaves no place for more",
        "spread": f"more would break its spread over {cause.subject}",
        "volume_in_use": f"only one pod may mount the claim {cause.subject}",
        "volume_attached": f"the volume of {cause.subject} attaches to one node",
    }.get(cause.reason, f"no node meets {cause.subject}")
    is_by_zone = zones and cause.subject.endswith(ZONE_LABELS)
    return f"{text}, and {counted(zones, 'zone')} offer the type" if is_by_zone else text


def _assumptions(scheduled: Scheduled) -> Iterator[Finding]:
    pod, line, demand = scheduled.workload.pod, scheduled.workload.line, scheduled.demand
    if keys := sorted({term.topology_key for term in pod.terms} - {HOSTNAME_LABEL}):
        is_spread = bool(pod.spread and demand and demand.template.karpenter)
        how = (
            "Karpenter spreads them over every zone" if is_spread else "they share a value unless a rule needs another"
        )
        message = f"Assumed: new nodes have the label {listed(keys)}, and {how}."
        fix = "Check that the node pool spans what the rules need. Other zones can mean more nodes."
        yield info("topology_assumed", message, fix, line=line)
    if scaling := scheduled.workload.lifecycle.scaling:
        least = counted(scheduled.workload.replicas, "pod")
        yield info(
            "autoscaled",
            f"It is judged at its {scaling.kind}'s minimum of {least}. It may grow to {scaling.most}.",
            line=scaling.line,
        )
    if pod.mounting and pod.mounting.one_node and scheduled.workload.replicas > 1:
        message = (
            f"Assumed: its pods share one node, since the volume of {pod.mounting.one_node[0]} attaches to only one."
        )
        yield warning(
            "volume_on_one_node", message, "The scheduler ignores that. Add a required pod affinity.", line=line
        )
    if pod.host_ports:
        yield info("ports_assumed", "Assumed: no daemon on a new node holds the pod's host ports.", line=line)
