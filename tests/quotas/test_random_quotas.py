"""Random pods under ResourceQuota and LimitRange, through Nodefit and through the real API server.

NODEFIT_SEED starts from another seed, and `-s` prints the tally that the docs publish.
"""

import os
import time
from collections import Counter
from contextlib import suppress

from planner.formats.kubectl.pod_spec import pod_requests
from planner.sizing.quantities import quantities
from tests.oracles.kube import ApiError
from tests.oracles.random_quotas import CLASSES, SANDBOX, make_case

BATCH = 100
FIRST_SEED = int(os.environ.get("NODEFIT_SEED", "0"))
CAUSES = ("limit_range_refuses", "quota_needs_resource", "quota_exceeded", "quota_in_use")


def namespace_with(kube, policies, in_use):
    """With the status that the controller manager would write."""
    name = kube.request("POST", "/api/v1/namespaces", {"metadata": {"generateName": "quota-"}})["metadata"]["name"]
    for each in policies:
        path = f"/api/v1/namespaces/{name}/{each['kind'].lower()}s"
        kube.request("POST", path, each)
        if status := each.get("status"):
            used = status["used"] if in_use else dict.fromkeys(status["used"], "0")
            kube.request("PATCH", f"{path}/{each['metadata']['name']}/status", {"status": {**status, "used": used}})
    return name


def created(kube, namespace, case):
    """How many pods the API server takes, why it takes no more, and the first one's spec as it was stored."""
    pods, refusal = [], None
    try:
        for copy in range(case.replicas):
            pod = {"metadata": {"name": f"pod-{copy}"}, "spec": {**case.spec, "schedulerName": "none"}}
            pods.append(kube.request("POST", f"/api/v1/namespaces/{namespace}/pods", pod))
    except ApiError as error:
        if error.code not in (403, 422):
            raise
        refusal = str(error)
    kube.delete_pods(namespace)
    return len(pods), refusal, quantities(pod_requests(pods[0]["spec"])) if pods else None


def measured(kube, cases):
    for each in (*CLASSES, SANDBOX):
        with suppress(ApiError):
            kube.create(each)
    namespaces = [[namespace_with(kube, case.policies, in_use) for in_use in (True, False)] for case in cases]
    time.sleep(1)  # admission reads quotas from a cache whose progress is not exposed
    return [[created(kube, name, case) for name in names] for case, names in zip(cases, namespaces, strict=True)]


def differences(case, workload, now, empty):
    allowed = workload.admission
    ours = (allowed.now, allowed.eventually) if allowed else (case.replicas, case.replicas)
    ours = (0, 0) if workload.gates["accepted"].state == "fails" else ours
    if ours != (now[0], empty[0]):
        yield f"{ours} pods are created, not {now[0], empty[0]}: {empty[1] or now[1]}"
    is_final = empty[0] < case.replicas or (case.replicas == 1 and not now[0])  # nothing creates a bare pod again
    if (workload.fits is False) != is_final:
        yield f"fits is {workload.fits}: {workload.summary}"
    if (workload.gates["quota"].state == "waits") != (not is_final and now[0] < case.replicas):
        yield f"the gate {workload.gates['quota'].state}"
    if workload.refused != (is_final and not now[0]):
        yield f"refused is {workload.refused}"
    if empty[2] and workload.requests != empty[2]:
        yield f"it requests {workload.requests}, not {empty[2]}"


def test_the_pods_that_quotas_and_limit_ranges_let_through_equal_the_api_servers(scheduler, check):
    wrong, tally, count = [], Counter(), scheduler.cases(1000, few=300)
    for first in range(FIRST_SEED, FIRST_SEED + count, BATCH):
        cases = [make_case(seed) for seed in range(first, first + BATCH)]
        inputs = [(case.spec, case.replicas, case.policies) for case in cases]
        real = scheduler.verdicts(inputs, lambda cases=cases: measured(scheduler.kube, cases))
        for seed, (case, (now, empty)) in enumerate(zip(cases, real, strict=True), first):
            (workload,) = check(case.fields["text"], inventory=case.fields.get("inventory")).workloads
            wrong += [f"{seed}: {each}" for each in differences(case, workload, now, empty)]
            tally["all created" if now[0] == case.replicas else "some created" if now[0] else "none created"] += 1
            tally.update({each.code for each in workload.findings} & {*CAUSES, "limit_range_defaults"})
    print(f"\n{count} cases from seed {FIRST_SEED}: {dict(sorted(tally.items()))}; {len(wrong)} differences")
    assert not wrong, "\n".join(wrong[:30])
    for outcome in ("all created", "some created", "none created", *CAUSES):
        assert tally[outcome] >= count // 30, "the generator no longer reaches every outcome"
