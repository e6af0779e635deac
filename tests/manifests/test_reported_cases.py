"""Small inputs modelled on problems that people reported."""

import pytest

from tests.manifests.samples import (
    EFA,
    GPU,
    NEURON,
    NEURON_CORE,
    codes,
    container,
    deployment,
    fixed_resources,
    node,
    pod,
    said,
    template,
)

NO_DAEMONS = {"daemon_cpu": 0, "daemon_memory": 0, "daemon_pods": 0}


def test_all_96_vcpus_of_a_p4d_never_start_and_the_most_that_fits_is_offered(check):
    checked = check(pod({"cpu": 96}), instance_type="p4d.24xlarge", **NO_DAEMONS)
    assert checked.fits is False
    assert checked.workloads[0].node.allocatable["cpu"] == "95690m"
    assert fixed_resources(checked) == {"requests": {"cpu": "95690m"}}


def test_karpenter_launches_no_g5_xlarge_for_13gi(check):
    setup = {"provisioner": "karpenter", "daemon_cpu": "250m", "daemon_memory": "2198Mi"}
    checked = check(pod({"cpu": 3, "memory": "13Gi"}, {GPU: 1}), instance_type="g5.xlarge", **setup)
    assert checked.fits is False
    assert checked.workloads[0].node.allocatable["memory"] == "14162Mi"
    assert fixed_resources(checked)["requests"]["memory"] == f"{14162 - 2198}Mi"
    assert "g5.2xlarge" in said(checked, "other_types_fit")


def test_59230mi_does_not_fit_a_g6_4xlarge(check):
    checked = check(pod({"memory": "59230Mi"}), instance_type="g6.4xlarge", **NO_DAEMONS)
    assert checked.workloads[0].short == ("memory",)
    assert int(fixed_resources(checked)["requests"]["memory"].removesuffix("Mi")) <= 58981


@pytest.mark.parametrize(
    ("policy", "fits"), [({"restartPolicy": "Always"}, False), ({}, True)], ids=["sidecar", "init"]
)
def test_only_a_sidecar_pushes_3500m_past_a_g5_xlarge(check, policy, fits):
    helper = container({"cpu": "500m"}, name="helper", **policy)
    assert check(pod({"cpu": "3500m"}, initContainers=[helper]), instance_type="g5.xlarge", **NO_DAEMONS).fits is fits


def test_huge_pages_depend_on_the_nodes_set_up(check):
    manifest = pod(limits={"memory": "16Gi", "hugepages-2Mi": "5120Mi"})
    estimated = check(manifest, instance_type="p4d.24xlarge")
    assert (estimated.fits, "hugepages_assumed" in codes(estimated)) == (True, True)
    observed = check(manifest, nodes=[node(kind="p4d.24xlarge", allocatable={"hugepages-2Mi": "0"})])
    assert (observed.fits, observed.workloads[0].short) == (False, ("hugepages-2Mi",))
    assert check(manifest, instance_type="p4d.24xlarge", hugepages=0).fits is False


def test_32_efa_never_start_on_a_p5en(check):
    checked = check(pod(limits={GPU: 8, EFA: 32}), instance_type="p5en.48xlarge")
    assert (checked.fits, checked.workloads[0].short) == (False, (EFA,))
    assert fixed_resources(checked)["limits"] == {GPU: 8, EFA: 16}


def test_memory_of_256m_is_under_one_byte(check):
    checked = check(pod({"memory": "256m"}), instance_type="g5.xlarge")
    assert checked.fits is True
    assert "under one byte" in said(checked, "memory_in_millibytes")
    assert fixed_resources(checked) == {"requests": {"memory": "256Mi"}}


def test_two_gpus_without_shared_memory_start_but_are_likely_to_fail(check):
    checked = check(pod(limits={GPU: 2}), instance_type="g5.12xlarge")
    assert (checked.fits, "shm_small" in codes(checked)) == (True, True)


def test_shared_memory_counts_against_the_memory_limit(check):
    main = container(limits={GPU: 2, "memory": "16Gi"}, volumeMounts=[{"name": "shm", "mountPath": "/dev/shm"}])
    volume = {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "20Gi"}}
    checked = check(pod(containers=[main], volumes=[volume]), instance_type="g5.12xlarge")
    assert checked.fits is True
    assert "16Gi" in said(checked, "shm_above_limit")
    assert "shm_small" not in codes(checked)


def test_two_pods_of_one_neuron_device_are_offered_cores(check):
    checked = check(deployment(2, template(limits={NEURON: 1})), instance_type="inf1.xlarge")
    assert (checked.workloads[0].pods_per_node, checked.workloads[0].nodes) == (1, 2)
    assert f"{NEURON_CORE}: 2" in said(checked, "neuron_device_unshared")


def test_neuron_devices_and_cores_are_counted_once(check):
    checked = check(pod(limits={NEURON: 16, NEURON_CORE: 32}), instance_type="trn1.32xlarge")
    assert (checked.fits, checked.workloads[0].pods_per_node) == (True, 1)
    assert "neuron_counted_once" in codes(checked)


def test_a_p4d_split_into_mig_has_56_slices_and_no_whole_gpu(check):
    (workload,) = check(pod(limits={"nvidia.com/mig-1g.5gb": 1}), instance_type="p4d.24xlarge").workloads
    assert workload.pods_per_node == 56
    assert GPU not in workload.node.allocatable


def test_the_gpu_of_a_g6f_is_a_quarter_of_an_l4(check):
    checked = check(pod(limits={GPU: 1}), instance_type="g6f.2xlarge")
    assert checked.fits is True
    assert "a quarter of an L4, with 5722 MiB" in said(checked, "fractional_gpu")


def test_a_gpu_on_inf2_never_starts_and_the_nodes_own_resource_is_named(check):
    checked = check(pod(limits={GPU: 1}), instance_type="inf2.xlarge")
    assert (checked.fits, checked.fixed_text) == (False, None)
    assert NEURON in said(checked, "resource_missing")
