"""Which instance type a manifest is checked on, and what is assumed of its node."""

import pytest

from planner.services.plans.kubernetes import plan_kubernetes
from planner.services.plans.question import KubernetesQuestion
from planner.sizing.errors import BadInput
from tests.manifests.samples import GPU, TYPE, affinity, codes, pod, said

FAMILY = "karpenter.k8s.aws/instance-family"
NAMED = {
    "the usual label": ({"nodeSelector": {TYPE: "g5.48xlarge"}}, "g5.48xlarge"),
    "a HyperPod name": ({"nodeSelector": {TYPE: "ml.g5.12xlarge"}}, "ml.g5.12xlarge"),
    "the beta label": ({"nodeSelector": {"beta.kubernetes.io/instance-type": "p4d.24xlarge"}}, "p4d.24xlarge"),
    "the first of an affinity that fits": (
        {"affinity": affinity([(TYPE, "In", ["g5.xlarge", "g6.12xlarge"])])},
        "g6.12xlarge",
    ),
    "the smallest of a family that fits": ({"nodeSelector": {FAMILY: "g6e"}}, "g6e.12xlarge"),
    "a family and a size": (
        {"nodeSelector": {FAMILY: "g5", "karpenter.k8s.aws/instance-size": "24xlarge"}},
        "g5.24xlarge",
    ),
    "a GPU's name under Auto Mode": ({"nodeSelector": {"eks.amazonaws.com/instance-gpu-name": "a10g"}}, "g5.12xlarge"),
}


@pytest.mark.parametrize(("spec", "expected"), NAMED.values(), ids=NAMED)
def test_the_type_comes_from_the_manifest(check, spec, expected):
    (workload,) = check(pod(limits={GPU: 4}, **spec)).workloads
    assert (workload.fits, workload.instance_type) == (True, expected)


def test_the_manifests_type_wins_over_the_given_one(check):
    checked = check(pod(nodeSelector={TYPE: "g5.xlarge"}), instance_type="p5.48xlarge")
    assert checked.workloads[0].instance_type == "g5.xlarge"
    assert "not p5.48xlarge" in said(checked, "type_from_manifest")


def test_the_given_type_picks_within_the_manifests_family(check):
    checked = check(pod(limits={GPU: 4}, nodeSelector={FAMILY: "g5"}), instance_type="g5.xlarge")
    assert (checked.fits, checked.workloads[0].instance_type) == (False, "g5.xlarge")


def test_without_a_type_there_is_no_verdict_unless_the_pod_is_refused(check):
    checked = check(pod(limits={GPU: 1}))
    assert (checked.fits, "instance_type_missing" in codes(checked)) == (None, True)
    assert check(pod({GPU: 1})).fits is False


def test_a_misspelt_type_is_a_finding_in_the_file_and_bad_input_in_the_field(check):
    checked = check(pod(nodeSelector={TYPE: "g5.12xlage"}))
    assert checked.fits is None
    assert "g5.12xlarge" in said(checked, "unknown_instance_type")
    with pytest.raises(BadInput, match=r"g5\.12xlarge"):
        check(pod(), instance_type="g5.12xlage")


def test_labels_that_cannot_be_known_are_assumed_to_match(check):
    manifest = pod(nodeSelector={"pool": "train"}, affinity=affinity([("spot", "DoesNotExist", [])]))
    checked = check(manifest, instance_type="g5.xlarge")
    assert checked.fits is True
    assert "pool=train and !spot" in said(checked, "labels_assumed")


MISMATCHES = {
    "another architecture": {"nodeSelector": {"kubernetes.io/arch": "arm64"}},
    "an excluded type": {"affinity": affinity([(TYPE, "NotIn", ["g5.xlarge"])])},
    "labels are case-sensitive": {"nodeSelector": {TYPE: "G5.XLARGE"}},
    "too few vCPUs": {"affinity": affinity([("karpenter.k8s.aws/instance-cpu", "Gt", ["4"])])},
    "an empty term": {"affinity": affinity([])},
}


@pytest.mark.parametrize("spec", MISMATCHES.values(), ids=MISMATCHES)
def test_labels_that_follow_from_the_type_must_match(check, spec):
    checked = check(pod(**spec), instance_type="g5.xlarge")
    assert (checked.fits, "selector_mismatch" in codes(checked)) == (False, True)


RESOURCES = {
    "a disk is assumed": ("ephemeral-storage", "100Gi", True, "storage_assumed"),
    "large pages are assumed": ("hugepages-1Gi", "2Gi", True, "hugepages_assumed"),
    "another plugin's device is unknown": ("example.com/fuse", 1, None, "resource_unknown"),
    "a shared GPU is unknown": ("nvidia.com/gpu.shared", 1, None, "not_modelled"),
    "a slip never starts": ("nvidia.com/gpus", 1, False, "resource_misspelt"),
}


@pytest.mark.parametrize(("name", "amount", "fits", "code"), RESOURCES.values(), ids=RESOURCES)
def test_resources_outside_the_catalogue(check, name, amount, fits, code):
    checked = check(pod({"cpu": 1}, {name: amount}), instance_type="g5.12xlarge")
    assert (checked.fits, code in codes(checked)) == (fits, True)


@pytest.mark.parametrize("instance_type", ["g5.12xlarge", "p4d.24xlarge", "trn1.32xlarge", "inf2.24xlarge"])
@pytest.mark.parametrize("job", [{"accelerators": 1}, {"replicas": 2}], ids=["a share", "whole nodes"])
def test_a_plans_own_manifest_gets_the_plans_answer(db, check, instance_type, job):
    plan = plan_kubernetes(KubernetesQuestion.read({"instance_type": instance_type, **job}))
    checked = check(plan.manifest)
    assert (checked.workloads[0].summary, checked.workloads[0].requests) == (plan.summary, plan.requests)
    assert checked.fixed_text is None
