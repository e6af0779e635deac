"""Every way in which today's answers differ from 7b4bedf's. Each is a result that was wrong.

A correction explains only the fields that it can change, and only where the question or the answer shows its cause.
"""

import re

PACKING = ("pods_per_node", "nodes", "stranded", "cost", "picture", "explanation", "new_node", "summary")
SHOWN_NODE = ("node", "placement.node", "pods_per_node", "nodes", "stranded", "picture", "explanation", "summary")
CLUSTERS_OWN = {
    "accelerators_unusable",
    "node_cordoned",
    "node_not_ready",
    "devices_short",
    "device_plugin_missing",
    "cluster_observed",
    "cluster_stale",
    "pod_details_unknown",
    "pods_pending",
    "efa_not_enabled",
    "gpu_use_unknown",
    "memory_scheduling_unknown",
    "slurm_nodes_down",
    "slurm_details_unknown",
}


def is_field(change, *names):
    path = change.path.removeprefix("workloads.").removeprefix("today.")
    return any(path == name or path.startswith(f"{name}.") for name in names)


def gained(change, *codes):
    return is_field(change, "findings") and change.before is None and change.after.split()[1] in codes


def lost(change, *codes):
    return is_field(change, "findings") and change.after is None and change.before.split()[1] in codes


def now_says(change, code):
    return any(each["code"] == code for each in change.now.get("findings", ()))


def now_says_today(change, code):
    return [each["field"] for each in change.now["changes"]] == [f"findings.{code}"]


def file_has(change, pattern):
    return bool(re.search(pattern, change.request.get("text", "")))


def verdict_word(summary):
    return summary.split(".")[0]


def neighbours(change):
    """Four mutually anti-affine pods were said to share one node."""
    return file_has(change, "podAntiAffinity|podAffinity|topologySpread|hostPort") and (
        is_field(change, *PACKING)
        or lost(change, "not_modelled")
        or gained(change, "accelerators_stranded", "neighbours_unchecked")
    )


def serving_kinds(change):
    """A serving object's GPU request was skipped, and the file passed."""
    return file_has(change, "kind: Inference(Service|EndpointConfig)") and (
        (is_field(change, "fits") and change.after is False)
        or (change.path == "workloads" and len(change.after) > len(change.before))
        or (is_field(change, "diff", "fixed_text") and change.before is None)
        or gained(change, "insufficient_resource", "new_node_does_not_fit", "other_types_fit")
        or gained(change, "operator_assumed", "object_incomplete")
    )


def false_warnings(change):
    """A warning stood where no harm is likely, and a launcher was told how many of it fit a node."""
    lowered = ("share_not_requested", "within_estimate_error")
    return change.route == "checks/" and (
        lost(change, *lowered)
        or (gained(change, *lowered) and change.after.startswith("info"))
        or (lost(change, "shm_small") and file_has(change, "aws.amazon.com/neuron"))
    )


def missing_advice(change):
    """Nothing was said of GPUs that a pod leaves unused, or of several under a small memory limit."""
    return change.route == "checks/" and gained(change, "accelerators_unused", "memory_limit_low")


def unsaid_cuts(change):
    """A correction gave no reasons, and cut a misspelt amount to a size that no finding had named."""
    is_withdrawn = is_field(change, "diff", "fixed_text") and change.after is None
    return gained(change, "value_corrected") or (is_withdrawn and now_says(change, "memory_in_millibytes"))


def launchers_meet(change):
    """An inventory's MPIJob gave its ranks no address to meet at, and EFA was left to want huge pages."""
    if "launchers." not in change.path or not isinstance(change.before, str):
        return False
    before, after = (re.findall(r"kind: \w+|(?:replicas|cpu|memory|gpu|efa): \S+", side) for side in _unquoted(change))
    return before == after


def _unquoted(change):
    return (re.sub("['\"]", "", side) for side in (change.before, change.after))


def unjudged_policy(change):
    """A quota or a queue in the file was skipped, and the file passed without it."""
    return file_has(change, "kind: (ResourceQuota|ClusterQueue)") and (
        (is_field(change, "fits", "summary", "refused") and change.now["fits"] is False)
        or gained(change, "quota_exceeded", "quota_use_unknown", "kueue_never_admits", "queue_assumed")
        or lost(change, "not_modelled")
    )


def unjudged_pool(change):
    """A NodePool in the file was skipped: its limit did not count, and the node was a node group's."""
    return file_has(change, "kind: NodePool") and (
        (is_field(change, "fits", "summary") and change.now["fits"] is False)
        or is_field(change, "node", "new_node", "picture", "explanation", "stranded")
        or gained(change, "pool_limit_reached", "karpenter_estimate")
        or lost(change, "not_modelled", "labels_assumed", "new_node_fits", "node_estimated", "type_from_manifest")
    )


def silent_threads(change):
    """Two threads a core were assumed of a HyperPod node, and not said."""
    return gained(change, "threads_assumed") or (
        is_field(change, "changed", "changes") and now_says_today(change, "threads_assumed")
    )


def newer_prices(change):
    """The bundled prices were five months older than their source's, and lacked g7 and p6-b300."""
    is_new = (change.owner.get("instance_type") or "").startswith(("g7.", "p6-b300."))
    return (change.path.endswith("as_of") and (change.before, change.after) == ("2026-02-09", "2026-07-20")) or (
        is_new and ((is_field(change, "cost.on_demand") and change.before is None) or lost(change, "price_unknown"))
    )


def gb200_efa(change):
    """A p6e-gb200 was planned with 16 EFA interfaces, where AWS advises at most 8."""
    return change.request.get("instance_type") == "p6e-gb200.36xlarge" and (
        (str(change.before), str(change.after)) == ("16", "8")
        or is_field(change, "manifest")
        or gained(change, "efa_layout_assumed")
    )


def near_misses(change):
    """A trn2u had no devices, and the newly priced types sorted last."""
    return change.route == "rankings/" and change.path.startswith("near_misses.")


def far_misses(change):
    """A type with 1 accelerator was a near miss for a job that needs 58."""
    return change.route == "rankings/" and change.path == "near_misses" and len(change.after) < len(change.before)


def impossible_selector(change):
    """Node rules that contradict each other were taken as met by a new node."""
    return gained(change, "rules_unmet") or (
        now_says(change, "rules_unmet") and is_field(change, "fits", "summary") and change.now["fits"] is False
    )


def blocked_rollout(change):
    """A Deployment that leaves no room for its next revision drew no warning."""
    return gained(change, "rollout_blocked")


def idle_accelerators(change):
    """A node with 7 of 8 GPUs unused had "no GPU idle", and a Compare row's stranded cost was not its plan's."""
    if is_field(change, "summary"):
        return "idle" in change.before and verdict_word(change.before) == verdict_word(change.after)
    return change.route == "rankings/" and change.path == "results.total_cost.stranded"


def headline_from_gates(change):
    """A headline said "Starts now" with no pod list, or did not name the cause. The verdict is the same."""
    return is_field(change, "summary") and change.owner.get("fits") == change.now.get("fits")


def one_shown_node(change):
    """On given nodes, a plan and the check of its manifest showed different nodes, and only one told of a new node."""
    if gained(change, "new_node_does_not_fit"):
        return change.route == "plans/kubernetes/"
    if is_field(change, "diff", "fixed_text"):
        return change.before is None and "inventory" in change.request
    before, after = (
        [(each.get("placement") or {}).get("node") for each in side.get("workloads", [side])]
        for side in (change.owner, change.now)
    )
    return before != after and (is_field(change, *SHOWN_NODE) or gained(change, "accelerators_stranded"))


def clusters_own_findings(change):
    """An answer on a saved cluster left out the snapshot's age and the cluster's warnings."""
    return gained(change, *CLUSTERS_OWN) and ("cluster" in change.request or not change.request)


CORRECTIONS = {
    each.__name__: each
    for each in (
        neighbours,
        serving_kinds,
        false_warnings,
        missing_advice,
        unsaid_cuts,
        launchers_meet,
        unjudged_policy,
        unjudged_pool,
        silent_threads,
        newer_prices,
        gb200_efa,
        near_misses,
        far_misses,
        impossible_selector,
        blocked_rollout,
        idle_accelerators,
        headline_from_gates,
        one_shown_node,
        clusters_own_findings,
    )
}
