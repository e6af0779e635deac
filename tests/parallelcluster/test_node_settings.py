import csv
from dataclasses import replace

import pytest

from planner.services.parallelcluster.clusters import cluster_of_resource
from planner.sizing.errors import BadInput
from planner.sizing.hardware import Accelerator, Hardware
from planner.sizing.quantities import MIB, amount
from planner.sizing.slurm.parallelcluster.nodes import default_node_group
from tests.conftest import ROOT
from tests.parallelcluster.asking import codes, finding, instances, nodes

pytestmark = pytest.mark.django_db


def test_static_and_dynamic_nodes_are_rendered_as_parallelcluster_does():
    resource = {"Name": "p5", "InstanceType": "p5.48xlarge", "MinCount": 1, "MaxCount": 4, "Efa": {"Enabled": True}}
    answer = nodes(resource, queue="train")
    size = "CPUs=192 RealMemory=1992294 State=CLOUD"
    assert answer.slurm_conf.splitlines() == [
        f"NodeName=train-st-p5-[1-1] {size} Feature=efa,gpu,p5,p5.48xlarge,static Weight=1 Gres=gpu:h100:8",
        f"NodeName=train-dy-p5-[1-3] {size} Feature=dynamic,efa,gpu,p5,p5.48xlarge Weight=1000 Gres=gpu:h100:8",
        "NodeSet=train_nodes Nodes=train-st-p5-[1-1],train-dy-p5-[1-3]",
        "PartitionName=train Nodes=train_nodes MaxTime=INFINITE State=UP Default=YES",
    ]
    assert answer.gres_conf.splitlines()[0] == "NodeName=train-st-p5-[1-1] Name=gpu Type=h100 File=/dev/nvidia[0-7]"
    assert (answer.fits, answer.efa, answer.gdr) == (True, True, False)


def test_several_types_take_the_first_gpu_type_and_no_type_feature():
    resource = instances("g6.12xlarge", "g5.12xlarge", Name="g", DisableSimultaneousMultithreading=True)
    queue = {"Name": "inf", "JobExclusiveAllocation": True, "CustomSlurmSettings": {"DefCpuPerGPU": 6}}
    answer = nodes(resource, queue=queue)
    node, _, partition = answer.slurm_conf.splitlines()
    assert node == (
        "NodeName=inf-dy-g-[1-10] CPUs=24 RealMemory=186777 State=CLOUD Feature=dynamic,g,gpu Weight=1000 Gres=gpu:l4:4"
    )
    assert partition.endswith("Default=YES OverSubscribe=EXCLUSIVE DefCpuPerGPU=6")
    assert "separate compute resources" in finding(answer, "instances_gpu_types_differ").fix


def test_each_minimum_names_its_type_and_the_others_their_loss():
    answer = nodes(instances("g5.12xlarge", "g6e.16xlarge", "g4dn.metal"))
    assert (answer.cpus, answer.real_memory, answer.gpu_count, answer.gpu_type) == (48, 186777, 1, "l40s")
    assert (answer.set_by.vcpus, answer.set_by.memory, answer.set_by.gpus) == (
        "g5.12xlarge",
        "g5.12xlarge",
        "g6e.16xlarge",
    )
    losses = [(one.lost_vcpus, one.lost_memory_mib // 1024, one.lost_gpus) for one in answer.types]
    assert losses == [(0, 0, 3), (16, 320, 0), (48, 192, 7)]
    assert codes(answer, "error") == {"instances_cpus_differ", "instances_accelerators_differ"}


@pytest.mark.parametrize(
    ("keys", "fields", "real_memory"),
    [
        pytest.param({}, {}, 7782, id="95 percent by default, rounded down"),
        pytest.param({}, {"memory_ratio": 0.9}, 7372, id="another ratio"),
        pytest.param({"SchedulableMemory": 7000}, {"memory_ratio": 0.5}, 7000, id="SchedulableMemory beats the ratio"),
        pytest.param(
            {"SchedulableMemory": 7000, "CustomSlurmSettings": {"RealMemory": 6000}}, {}, 6000, id="custom wins"
        ),
    ],
)
def test_real_memory(keys, fields, real_memory):
    assert nodes(instances("c6i.xlarge", **keys), **fields).real_memory == real_memory


@pytest.mark.parametrize(
    ("name", "gpu_type", "code"),
    [
        pytest.param("trn1.32xlarge", "no_gpu_type", "gres_not_nvidia", id="Neuron"),
        pytest.param("trn3.48xlarge", "no_gpu_type", "gres_not_nvidia", id="Neuron that EC2 lists as GPUs"),
        pytest.param("g6f.2xlarge", "l4", "gres_fractional_gpu", id="a fraction of a GPU"),
    ],
)
def test_no_gres_comes_with_a_finding(name, gpu_type, code):
    answer = nodes(instances(name))
    assert (answer.gpu_count, answer.gpu_type, answer.gres_conf) == (0, gpu_type, "")
    assert "Gres" not in answer.slurm_conf
    assert code in codes(answer, "warning")


@pytest.mark.parametrize(("architecture", "cpus"), [("x86_64", 4), ("arm64", 8)])
def test_missing_threads_fall_back_by_architecture(catalogue, architecture, cpus):
    sparse = replace(catalogue, types={"x.big": Hardware("x.big", 8, 1024, architecture=architecture)})
    cluster, findings = cluster_of_resource(sparse, instances("x.big", DisableSimultaneousMultithreading=True))
    assert cluster.partitions[0].groups[0].cpus == cpus
    assert "hardware_data_missing" in {one.code for one in findings}


def test_missing_vcpus_and_memory_fall_back_to_one_and_gpu_names_lose_their_spaces():
    group = default_node_group(Hardware("x.big", accelerator=Accelerator("gpu", "Nvidia", "RTX PRO Server 6000", 2)))
    assert (group.cpus, group.real_memory, group.gpu_type) == (1, 0, "rtxproserver6000")  # floor(1 × 0.95)
    assert default_node_group(Hardware("x.big", accelerator=Accelerator("gpu", "AMD", "Radeon", 1))).gpu_count == 0


def test_a_warning_about_real_memory_agrees_with_published_nodes():
    with (ROOT / "tests/data/nodes.csv").open() as file:
        seen = {row["instance_type"]: row["capacity_memory"] for row in csv.DictReader(file) if row["capacity_memory"]}
    short = []
    for name, capacity in seen.items():
        answer = nodes(instances(name))
        short.append(answer.real_memory > amount("memory", capacity) // MIB)
        assert short[-1] == ("real_memory_doubtful" in codes(answer, "warning")), name
    assert set(short) == {True, False}


@pytest.mark.parametrize(
    ("resource", "fields", "severity", "code"),
    [
        (instances("g5.xlarge", SchedulableMemory=16384), {}, "warning", "real_memory_too_high"),
        (instances("g5.xlarge"), {"memory_ratio": 1}, "warning", "real_memory_too_high"),
        (instances("g5.xlarge", SchedulableMemory=15700), {}, "warning", "real_memory_doubtful"),
        (instances("g5.xlarge", SchedulableMemory=16), {}, "info", "schedulable_memory_low"),
        (instances("g5.xlarge", SchedulableMemory=16385), {}, "error", "schedulable_memory_invalid"),
        (instances("g5.xlarge", "g6e.xlarge"), {"memory_scheduling": True}, "warning", "instances_memory_differs"),
        (instances("g5.xlarge", "G5.XLARGE"), {}, "error", "instance_type_repeated"),
        (instances("g5.xlarge", Efa={"Enabled": True}), {}, "error", "efa_unsupported"),
        (instances("p5.48xlarge"), {}, "warning", "efa_not_enabled"),
        (instances("p5.48xlarge", "p5en.48xlarge"), {}, "warning", "instances_networks_differ"),
        ({"InstanceType": "p5.48xlarge", "Efa": {"GdrSupport": True}}, {}, "error", "gdr_without_efa"),
        (instances("g5.xlarge", MinCount=1, StaticNodePriority=1000), {}, "warning", "node_priority_inverted"),
        (instances("g5.xlarge", MinCount=11), {}, "error", "node_counts_invalid"),
        (instances("g5.xlarge", MaxCuont=1), {}, "warning", "config_key_unknown"),
        (instances("ml.g5.xlarge"), {}, "info", "config_spelling"),
        (instances("g5.xlarge", CustomSlurmSettings={"DefCpuPerGPU": 2}), {}, "warning", "custom_setting_unknown"),
        (instances("g5.xlarge", CustomSlurmSettings={"RealMemory": "8G"}), {}, "error", "custom_setting_invalid"),
        (instances("g5.xlarge", CustomSlurmSettings={"Sockets": 3}), {}, "warning", "cpu_layout_mismatch"),
        (instances("g5.xlarge", CustomSlurmSettings={"Features": "x"}), {}, "warning", "custom_feature_lost"),
    ],
)
def test_findings(resource, fields, severity, code):
    assert code in codes(nodes(resource, **fields), severity)


def test_a_plain_compute_resource_has_no_warning():
    answer = nodes(instances("g5.2xlarge", Name="gpu"), queue="q")
    assert (answer.fits, answer.findings, answer.launch) == (True, (), None)


@pytest.mark.parametrize("hostile", ["a\nInclude /x", "a\rb", "a\u2028b", "a\0"])
def test_a_line_break_in_a_name_or_setting_is_bad_input(hostile):
    for keys in (
        {"Name": hostile},
        {"CustomSlurmSettings": {"Reason": hostile}},
        {"CustomSlurmSettings": {hostile: 1}},
    ):
        with pytest.raises(BadInput):
            nodes(instances("g5.xlarge", **keys))
        with pytest.raises(BadInput):
            nodes(instances("g5.xlarge"), queue=keys)


@pytest.mark.parametrize("hostile", ["a State=DOWN", "a#", "a\\", 'a" State=DOWN "'])
def test_a_name_or_setting_stays_one_word_of_slurm_conf(hostile):
    keys = {"Name": hostile, "CustomSlurmSettings": {"Reason": hostile}}
    answer = nodes(instances("g5.xlarge", **keys), queue=keys)
    assert {"name_invalid", "custom_setting_unsafe"} <= codes(answer, "error")
    for text in ("State=DOWN", "#", "\\", '"'):
        assert text not in answer.slurm_conf + answer.gres_conf


@pytest.mark.parametrize(
    ("resource", "fields", "words"),
    [
        ({}, {}, "needs InstanceType or Instances"),
        (instances("g5.xlarge", InstanceType="g5.xlarge"), {}, "Keep one"),
        (instances("g5.xlrage"), {}, "Did you mean g5.xlarge"),
        (instances("g5.xlarge", SchedulableMemory="8G"), {}, "no unit"),
        (instances("g5.xlarge", MaxCount=10**30), {}, "whole number"),
        (instances("g5.xlarge", MaxCount=True), {}, "whole number"),
        (instances("g5.xlarge", Efa=True), {}, "Efa must be a mapping"),
        ({"Instances": {"InstanceType": "g5.xlarge"}}, {}, "must be a list"),
        (instances("g5.xlarge"), {"memory_ratio": 95}, "such as 0.95"),
        (instances("g5.xlarge", CapacityType="SPOT"), {"queue": {"CapacityType": "ONDEMAND"}}, "Give it once"),
    ],
)
def test_bad_input_names_its_cause(resource, fields, words):
    with pytest.raises(BadInput, match=words):
        nodes(resource, **fields)
