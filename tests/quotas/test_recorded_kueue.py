"""Jobs that were submitted to the real Kueue. tests/recorded/kueue.md describes them; `-s` prints the tally."""

import gzip
import json
from collections import Counter

import pytest

from planner.clusters.stored import Stored, decode, encode
from planner.formats.kubectl.cluster import objects_given, read_cluster, stripped_cluster
from tests.manifests.samples import listing, node
from tests.oracles.recording import FOLDER

RECORDED = [json.loads(line) for line in gzip.decompress((FOLDER / "kueue.jsonl.gz").read_bytes()).splitlines()]


def as_v1beta1(text):
    renamed = text.replace("v1beta2", "v1beta1").replace('"cohortName"', '"cohort"')
    renamed = renamed.replace('"whenCanBorrow": "MayStopSearch"', '"whenCanBorrow": "Borrow"')
    return renamed.replace('"whenCanPreempt": "MayStopSearch"', '"whenCanPreempt": "Preempt"')


def differences(case, workload):
    state, admission = workload.gates["quota"].state, workload.admission
    real = "passes" if case["now"] != "pending" else "waits" if case["when_empty"] else "fails"
    if state == "unchecked":
        return
    if state != real:
        yield f"{state}, not {real}: {workload.gates['quota'].reason} Kueue: {case['message']}"
    elif real != "fails":
        flavors = case["flavors"] if real == "passes" else case["when_empty_flavors"]
        if dict(admission.flavors if admission else {}) != (flavors or {}):
            yield f"flavors {admission and admission.flavors}, not {flavors}"
        if (victims := sum(admission.preempts.values()) if admission else 0) != len(case["preempted"] or ()):
            yield f"{victims} victims, not {case['preempted']}"


@pytest.mark.parametrize("written", [str, as_v1beta1])
def test_the_quota_gate_its_flavors_and_its_victims_equal_kueues(check, written):
    wrong, tally = [], Counter()
    for case in RECORDED:
        (workload,) = check(json.dumps(case["job"]), inventory=written(json.dumps(case["cluster"]))).workloads
        tally[workload.gates["quota"].state] += 1
        wrong += [f"{case['id']}: {each}" for each in differences(case, workload)]
    print(f"\n{len(RECORDED)} cases: {dict(tally)}; {len(wrong)} differences")
    assert not wrong, "\n".join(wrong[:30])
    assert tally["unchecked"] == 1, "only the job that names a priority class, where the list has none"


def test_the_objects_count_alike_in_the_checked_text(check):
    for case in RECORDED[::5]:
        (workload,) = check(json.dumps(listing([case["job"], *case["cluster"]["items"]]))).workloads
        assert not list(differences(case, workload)), case["id"]


def test_pushing_and_storing_lose_nothing_of_them():
    for case in RECORDED[::5]:
        text = json.dumps(listing([node(), *case["cluster"]["items"]]))
        pushed = stripped_cluster(objects_given(text))
        assert decode(encode(Stored(read_cluster(pushed).snapshot))).kubernetes == read_cluster(text).snapshot
        assert "image" not in pushed
