"""Volumes, preemption, resource claims and re-applied workloads, through Nodefit and through the whole control plane.

NODEFIT_SEED starts from another seed, and `-s` prints the tally that the docs publish.
"""

import json
import os
from collections import Counter
from functools import cache, partial

import pytest

from tests import components
from tests.manifests.samples import listing
from tests.oracles.kube_controllers import outcomes
from tests.oracles.random_clusters import KINDS, make_case

EVERY, FEW, BATCH = 500, 20, 125
FIRST_SEED = int(os.environ.get("NODEFIT_SEED", "0"))
ORDER_CODES = {"depends_on_order", "volume_on_one_node"}
# Each of the scheduler's causes, and words that the answer must then have.
CAUSES = {
    "Insufficient nvidia.com/gpu": "short of GPUs",
    "Insufficient cpu": "short of CPU",
    "PersistentVolume's node affinity": "out of its volume's zone",
    "no available volume zone": "out of its volume's zone",
    "available persistent volumes to bind": "can get no volume",
    "unbound immediate": "is not bound",
    'persistentvolumeclaim "data" not found': "claim 'data' does not exist",
    "ReadWriteOncePod": "ReadWriteOncePod volume",
    "cannot allocate all claims": "meet its resource claims",
    "resourceclaim not available": "devices that its claim already has",
    "claim constraint would not": "do not all meet",
    "device class absent": "class 'absent' does not exist",
    "pod anti-affinity": "its anti-affinity avoids",
    "existing pods anti-affinity": "whose anti-affinity avoids it",
    "node affinity/selector": "node selector or affinity",
}


def faults_of(case, real, check, tally):
    cluster = json.dumps(listing(real["cluster"])) + "".join(
        json.dumps({"kind": f"{kind}List", "items": []})  # as `cluster push` sends a kind that has none
        for kind in (
            "Pod",
            "PersistentVolumeClaim",
            "PersistentVolume",
            "ResourceSlice",
            "ResourceClaim",
            "ResourceClaimTemplate",
        )
    )
    [ours] = check(*case.file, inventory=cluster).workloads
    told, placement = {each.code for each in ours.findings}, ours.placement
    now, evicts = (placement.now, {each.namespace: each.pods for each in placement.evicts}) if placement else (0, {})
    now = min(now, ours.admission.now) if ours.admission else now
    is_same_pod = placement and placement.replaces and "goes from" not in str(ours.findings)
    started = real["running" if is_same_pod else "updated"]
    tally["no verdict" if ours.fits is None else "verdict"] += 1
    tally["all start" if started == ours.replicas else "some start" if started else "none start"] += 1
    if now != started:
        tally["differs, with no verdict" if ours.fits is None else "differs, as told"] += 1
        if ours.fits is not None and not (told & ORDER_CODES and ours.gates["nodes"].state != "passes"):
            yield f"{now} pods start, not {started}: {ours.summary}"
    if is_same_pod and real["updated"] < real["running"] == ours.replicas:
        tally["update hangs"] += 1
        if "rollout_blocked" not in told and "once running jobs end" not in str(ours.findings):
            yield "its update hangs, and nothing said so"
    elif (
        is_same_pod
        and "rollout_blocked" in told
        and "app:2" in json.dumps(case.file)
        and real["updated"] == ours.replicas
    ):
        yield "its update was said to hang"
    tally["evicts"] += bool(real["evicted"])
    tally["victims may differ"] += "victims_may_differ" in told
    if evicts != real["evicted"]:
        tally["other victims, as told"] += 1
        if "victims_may_differ" not in told:
            yield f"it evicts {evicts}, not {real['evicted']}"
    for pod in real["pending"]:
        tally["pending pods"] += 1
        message = pod["status"].get("conditions", [{}])[0].get("message", "")
        cause = check(pod, *case.file[:-1], inventory=cluster).workloads[0].pending.cause
        named = [words for said, words in CAUSES.items() if said in message] if message else ["has no ResourceClaim"]
        if not named or not all(each in cause for each in named) or "the scheduler says" in cause:
            yield f"{message!r} is told as {cause!r}"


@cache
def few_outcomes():
    """Of every kind on one control plane, which takes most of the time to start and to settle."""
    cases = [make_case(kind, seed) for kind in KINDS for seed in range(FEW)]
    return dict(zip((each.name for each in cases), outcomes(cases), strict=True))


def measured_for(cases):
    return [few_outcomes()[each.name] for each in cases] if len(cases) == FEW else outcomes(cases)


@pytest.mark.parametrize("kind", KINDS)
def test_the_pods_that_start_are_the_real_ones(recording, check, kind):
    for name in ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager") if recording.is_real else ():
        components.program(name)
    wrong, tally, count = [], Counter(), recording.cases(EVERY, few=FEW if recording.is_real else BATCH)
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    for first in range(0, count, BATCH):
        cases = [make_case(kind, seed) for seed in seeds[first : first + BATCH]]
        measured = recording.verdicts([(each.objects, each.file) for each in cases], partial(measured_for, cases))
        for case, real in zip(cases, measured, strict=True):
            wrong += (f"{case.name}: {fault}" for fault in faults_of(case, real, check, tally))
    print(f"\n{kind}, {count} cases from seed {FIRST_SEED}: {dict(sorted((+tally).items()))}; {len(wrong)} wrong")
    assert not wrong, "\n".join(wrong[:20])
    assert tally["no verdict"] <= max(1, count * 3 // 100)
    assert min(tally["all start"], tally["some start"] + tally["none start"]) >= count // 10, "the cases are one-sided"
