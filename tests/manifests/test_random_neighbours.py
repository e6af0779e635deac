"""Random files with rules about neighbours, through Nodefit and through the real scheduler.

NODEFIT_SEED starts from another seed, and `-s` prints the tally that the docs publish.
"""

import os
import random
from collections import Counter
from contextlib import suppress

from tests.oracles.kube import ApiError
from tests.oracles.random_neighbours import NAMESPACES, make_case

BATCH = 50
FIRST_SEED = int(os.environ.get("NODEFIT_SEED", "0"))
ORDER_CODES = {"depends_on_order", "depends_on_packing", "shares_nodes"}


def ends(resident):
    return resident["metadata"]["ownerReferences"][0]["kind"] == "Job" or "deletionTimestamp" in resident["metadata"]


def pods_placed(kube, cases):
    """For each case, each workload's pods that are placed now, and those placed once the running jobs have ended."""
    kube.reset()
    for name, labels in NAMESPACES.items():
        with suppress(ApiError):
            kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    for case in cases:
        for node in case.nodes:
            kube.create_node(node)
    residents = [pod for case in cases for pod in case.residents]
    kube.bind(residents)
    pods = {
        (case.name, role, copy): {
            "apiVersion": "v1",
            "kind": "Pod",
            **pod,
            "metadata": {**pod["metadata"], "name": f"{case.name}-{role}-{copy}"},
        }
        for case in cases
        for role, (pod, replicas) in enumerate(case.roles)
        for copy in range(replicas)
    }
    order = random.Random(cases[0].name).sample(list(pods), len(pods))
    now = kube.settle({key: pods[key] for key in order})
    for pod in filter(ends, residents):
        kube.delete(pod)
    later = now | kube.settle({key: pods[key] for key in order if key not in now})
    for name in NAMESPACES:
        kube.delete_pods(name)
    counts = [Counter(key[:2] for key in placed) for placed in (now, later)]
    return [[[count[case.name, role] for count in counts] for role in range(len(case.roles))] for case in cases]


def test_the_pods_placed_equal_the_schedulers_unless_a_finding_says_that_order_matters(scheduler, check):
    wrong, tally, count = [], Counter(), scheduler.cases(1000, few=200)
    for first in range(FIRST_SEED, FIRST_SEED + count, BATCH):
        cases = [make_case(seed) for seed in range(first, first + BATCH)]
        inputs = [(case.inventory, case.roles) for case in cases]
        for case, real in zip(
            cases, scheduler.verdicts(inputs, lambda cases=cases: pods_placed(scheduler.kube, cases)), strict=True
        ):
            workloads = check(case.text, inventory=case.inventory).workloads
            ours = [[each.placement.now, each.placement.eventually] for each in workloads]
            told = [ORDER_CODES & {finding.code for finding in each.findings} for each in workloads]
            tally["order may matter" if any(told) else "exact"] += 1
            tally["differs, as told"] += ours != real
            for each, own, placed, codes in zip(workloads, ours, real, told, strict=True):
                tally[each.placement.state] += 1
                tally["no verdict"] += each.fits is None
                tally.update({f"ruled out by {one.reason}" for one in each.placement.ruled_out})
                warned = any(f.severity == "warning" and f.code in ORDER_CODES for f in each.findings)
                if own != placed and not codes:
                    wrong.append(f"{case.name} {each.name} {each.role}: {own} pods, not {placed}")
                elif each.fits and placed[1] < each.replicas and not warned:
                    wrong.append(f"{case.name} {each.name} {each.role}: fits with no warning, but {placed} are placed")
    print(f"\n{count} cases from seed {FIRST_SEED}: {dict(sorted(tally.items()))}; {len(wrong)} wrong")
    assert not wrong, "\n".join(wrong[:20])
    assert tally["exact"] >= count * 2 / 3, "a finding on every case would prove nothing"
    for reason in ("affinity", "anti_affinity", "avoided", "spread", "port"):
        assert tally[f"ruled out by {reason}"] >= count // 50, "the generator no longer reaches every filter"
