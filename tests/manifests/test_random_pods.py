"""Random pods and node sets, through a saved cluster and through the real control plane.

NODEFIT_SEED starts from another seed, and `-s` prints the tally that the docs publish.
"""

import os
import re
from collections import Counter
from itertools import islice

import pytest

from tests.manifests.samples import inventory
from tests.oracles.kube import Verdict
from tests.oracles.random_pods import CASE_LABEL, make_case, spec_in

BATCH = 100
FIRST_SEED = int(os.environ.get("NODEFIT_SEED", "0"))
SHORT = re.compile(r"(\d+) (?:Insufficient ([\w./-]*\w)|Too many (pods))")


def real_shortages(message):
    filters = message.partition("preemption:")[0]
    return {resource or slots: int(count) for count, resource, slots in SHORT.findall(filters)}


def our_shortages(workload):
    counts = Counter()
    for each in workload.placement.ruled_out:
        if each.reason in ("too_small", "busy"):
            counts[each.subject] += each.nodes
    return dict(counts)


def submit(scheduler, cases, specs, owners):
    """Each case's verdicts, on nodes that run only the residents with these kinds of owner."""
    asked = [case for case in cases if case.name in specs]

    def measure():
        kube = scheduler.kube
        kube.delete_pods()
        kube.bind(pod for case in cases for pod in case.residents if owner(pod) in owners)
        pods = [
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"{case.name}-pod-{i}"}, "spec": specs[case.name]}
            for case in asked
            for i in range(case.replicas)
        ]
        verdicts = iter(kube.schedule(pods))
        return [
            [(each.node, each.rejected, each.unschedulable) for each in islice(verdicts, case.replicas)]
            for case in asked
        ]

    inputs = [
        (case.nodes, case.residents, case.runtime_class, specs[case.name], case.replicas, owners) for case in asked
    ]
    results = zip(asked, scheduler.verdicts(inputs, measure), strict=True)
    return {case.name: [Verdict(*each) for each in verdicts] for case, verdicts in results}


def owner(pod):
    return pod["metadata"]["ownerReferences"][0]["kind"]


def placed(verdicts):
    return sum(verdict.node is not None for verdict in verdicts)


def checked_on_its_cluster(kube, cases, check, saved):
    """Nodefit reads the nodes and pods back from the API server, as kubectl would print them."""
    kube.reset()
    for case in cases:
        for node in case.nodes:
            kube.create_node(node)
        if case.runtime_class:
            kube.create(case.runtime_class)
    residents = kube.bind(pod for case in cases for pod in case.residents)
    nodes = [{"kind": "Node", **node} for node in kube.request("GET", "/api/v1/nodes")["items"]]
    for case in cases:
        own = [node for node in nodes if node["metadata"]["labels"][CASE_LABEL] == case.name]
        pods = [pod for pod in residents if pod["spec"]["nodeName"].rpartition("-")[0] == case.name]
        yield case.name, check(case.text, **saved(own, pods))


def differences(case, workload, now, later):
    if workload.refused or now[0].rejected:
        if workload.refused != bool(now[0].rejected):
            yield f"refusal: {now[0].rejected or workload.findings[0].message}"
        return
    if workload.placement.now != placed(now):
        yield f"{workload.placement.now} start now, not {placed(now)}: {now[-1].unschedulable}"
    if workload.placement.eventually != placed(later or now):
        yield f"{workload.placement.eventually} start eventually, not {placed(later or now)}"
    if workload.fits != (placed(later or now) == case.replicas):
        yield f"fits is {workload.fits}"
    if not placed(now):
        real = real_shortages(now[0].unschedulable)
        if our_shortages(workload) != real or set(workload.short) != set(real):
            yield f"short of {our_shortages(workload)}, not: {now[0].unschedulable}"


@pytest.mark.standalone
def test_refusal_placement_and_short_resources_equal_the_control_planes(scheduler, check, saved):
    wrong, tally, count = [], Counter(), scheduler.cases(1000, few=300)
    for first in range(FIRST_SEED, FIRST_SEED + count, BATCH):
        cases = [make_case(seed) for seed in range(first, first + BATCH)]
        if scheduler.is_real:
            answers = dict(checked_on_its_cluster(scheduler.kube, cases, check, saved))
        else:
            answers = {case.name: check(case.text, inventory=inventory(case.nodes, case.residents)) for case in cases}
        now = submit(scheduler, cases, {case.name: case.spec for case in cases}, ("DaemonSet", "Job"))
        pending = {
            case.name: case.spec
            for case in cases
            if now[case.name][-1].unschedulable or placed(now[case.name]) % case.replicas
        }
        later = submit(scheduler, cases, pending, ("DaemonSet",))
        fixes = {name: spec_in(answer.fixed_text) for name, answer in answers.items() if answer.fixed_text}
        fixed = submit(scheduler, cases, fixes, ("DaemonSet",))
        for case in cases:
            (workload,) = answers[case.name].workloads
            wrong += [(case.name, each) for each in differences(case, workload, now[case.name], later.get(case.name))]
            if case.name in fixed and placed(fixed[case.name]) != case.replicas:
                last = fixed[case.name][-1]
                wrong.append((case.name, f"the corrected file is not placed: {last.rejected or last.unschedulable}"))
            tally["refused" if workload.refused else workload.placement.state] += 1
            tally["short of a resource"] += bool(not workload.refused and not workload.placement.now and workload.short)
        tally["corrected"] += len(fixes)
    print(f"\n{count} cases from seed {FIRST_SEED}: {dict(tally)}; {len(wrong)} differences")
    assert not wrong, "\n".join(map(str, wrong[:20]))
    assert len(tally) == 6
    assert min(tally.values()) >= count // 100, "the generator no longer reaches every outcome"
