"""What starts but hurts, and what Nodefit does not model."""

import pytest

from tests.conftest import ROOT
from tests.manifests.samples import (
    EFA,
    GPU,
    NEURON,
    TYPE,
    affinity,
    as_text,
    case,
    codes,
    container,
    deployment,
    findings,
    job,
    line_text,
    node,
    pod,
    pytorch_job,
    resource,
    said,
    template,
)

P4D = {"instance_type": "p4d.24xlarge"}
WHOLE_NODE = template(limits={GPU: 8})


def test_a_well_sized_job_draws_no_warning(check):
    checked = check((ROOT / "examples/pytorchjob.yaml").read_text())
    assert (checked.fits, checked.fixed_text) == (True, None)
    assert {finding.severity for finding in findings(checked)} == {"info"}


def test_a_pod_without_cpu_or_memory_is_told_its_share(check, saved):
    assert "cpu: 2 and memory: 8Gi" in said(check(pod(limits={GPU: 1}), **saved([node()])), "share_not_requested")


@pytest.mark.parametrize(("replicas", "severity"), [(1, "info"), (7, "warning")])
def test_stranding_warns_once_the_jobs_own_pods_waste_a_good_part_of_a_gpu(check, replicas, severity):
    text = deployment(replicas, template(requests={"cpu": 24}, limits={GPU: 1}))
    found = findings(check(text, instance_type="p5.48xlarge"))
    assert {each.severity for each in found if each.code == "accelerators_stranded"} == {severity}


def test_stranded_accelerators_are_laid_at_the_request_that_strands_them(check, saved):
    text = as_text(pod({"cpu": 1, "memory": "20Gi"}, {GPU: 1}))
    checked = check(text, **saved([node()]))
    assert (checked.fits, checked.workloads[0].stranded[GPU]) == (True, "3")
    assert line_text(checked, "accelerators_stranded", text) == "memory: 20Gi"


def test_memory_without_a_unit_is_bytes_but_kubectls_own_millibytes_are_fine(check):
    assert "16Gi" in said(check(pod({"memory": 16}), **P4D), "memory_without_unit")
    assert "memory_in_millibytes" not in codes(check(pod({"memory": "1288490188800m"}), **P4D))


SHARED_MEMORY = {
    "a small volume": ({"emptyDir": {"medium": "Memory", "sizeLimit": "256Mi"}}, {"shm_small"}),
    "a volume on disk": ({"emptyDir": {}}, {"shm_on_disk"}),
    "a volume without a limit": ({"emptyDir": {"medium": "Memory"}}, set()),
    "the host's": ({"hostPath": {"path": "/dev/shm"}}, set()),
}


@pytest.mark.parametrize(("volume", "expected"), SHARED_MEMORY.values(), ids=SHARED_MEMORY)
def test_shared_memory(check, volume, expected):
    main = container(limits={GPU: 2}, volumeMounts=[{"name": "shm", "mountPath": "/dev/shm/"}])
    checked = check(pod(containers=[main], volumes=[{"name": "shm", **volume}]), **P4D)
    assert {code for code in codes(checked) if code.startswith("shm")} == expected


TORCHRUN = container(limits={GPU: 8}, command=["torchrun", "--nnodes=2", "--nproc_per_node", "4"])
NETWORKS = {
    "workers on two nodes": (pytorch_job(2, WHOLE_NODE), True),
    "a master and a worker": (pytorch_job(1, WHOLE_NODE, master=WHOLE_NODE), True),
    "torchrun's own flag": (job(template(containers=[TORCHRUN])), True),
    "an indexed job": (job(WHOLE_NODE, parallelism=2, completions=2, completionMode="Indexed"), True),
    "workers with EFA": (pytorch_job(2, template(limits={GPU: 8, EFA: 4})), False),
    "workers that share one node": (pytorch_job(2, template(limits={GPU: 4})), False),
    "independent replicas": (deployment(2, WHOLE_NODE), False),
}


@pytest.mark.parametrize(("manifest", "warned"), NETWORKS.values(), ids=NETWORKS)
def test_only_training_across_nodes_needs_efa(check, manifest, warned):
    assert ("efa_not_requested" in codes(check(manifest, **P4D))) is warned


def test_training_across_nodes_that_have_no_efa_is_said(check):
    assert "efa_unavailable" in codes(check(pytorch_job(2, template(limits={GPU: 1})), instance_type="g5.xlarge"))


def mpi_job(slots, *command):
    launcher = template(containers=[container(command=["mpirun", *command])])
    roles = {"Launcher": {"template": launcher}, "Worker": {"replicas": 1, "template": WHOLE_NODE}}
    return resource("MPIJob", {"slotsPerWorker": slots, "mpiReplicaSpecs": roles})


PROCESSES = {
    "too few": (pytorch_job(1, WHOLE_NODE, nprocPerNode="4"), True),
    "too many": (mpi_job(16), True),
    "in the command": (pod(containers=[TORCHRUN]), True),
    "as many": (mpi_job(8), False),
    "one rank that runs the script": (mpi_job(1, "python", "train.py"), True),
    "one rank that starts torchrun": (mpi_job(1, "torchrun", "train.py"), False),
    "mpirun's own count": (mpi_job(1, "-N", "8", "python", "train.py"), False),
    "automatic": (pytorch_job(1, WHOLE_NODE, nprocPerNode="auto"), False),
}


@pytest.mark.parametrize(("manifest", "warned"), PROCESSES.values(), ids=PROCESSES)
def test_processes_should_equal_the_accelerators(check, manifest, warned):
    assert ("processes_mismatch" in codes(check(manifest, **P4D))) is warned


def test_neuron_runs_a_process_for_each_core(check):
    def checked(count):
        return check(pytorch_job(1, template(limits={NEURON: 16}), nprocPerNode=count), instance_type="trn1.32xlarge")

    assert "processes_mismatch" not in codes(checked("32"))
    assert "Set it to 32" in said(checked("8"), "processes_mismatch")


WARNINGS = {
    "mpi-one-slot.yaml": set(),
    "flag-in-comment.yaml": set(),
    "launcher-noise.yaml": set(),
    "ray-shm.yaml": set(),
    "efa-partial.yaml": {"efa_partial"},
    "low-memory-limit.yaml": {"memory_limit_low"},
    "no-gpu-asked.yaml": {"accelerators_unused"},
}


def warnings(checked):
    return {each.code for each in findings(checked) if each.severity == "warning"} - {"catalogue_stale"}


@pytest.mark.parametrize(("name", "expected"), WARNINGS.items(), ids=WARNINGS)
def test_a_warning_is_for_what_is_likely_to_fail_crawl_or_waste_money(check, name, expected):
    checked = check(case(name))
    assert (checked.fits, warnings(checked)) == (True, expected)


def test_nobody_is_told_how_many_launchers_fit_a_node(check):
    launcher = check(case("launcher-noise.yaml")).workloads[0]
    assert {each.code for each in launcher.findings} == {"type_from_job", "node_estimated"}


def test_a_pod_with_only_a_gpu_limit_draws_no_warning(check):
    assert warnings(check(pod(limits={GPU: 1}), **P4D)) == set()


def test_a_pod_without_gpus_may_sit_beside_one_that_has_them(check):
    on_p4d = {"nodeSelector": {TYPE: "p4d.24xlarge"}}
    download = pod({"cpu": 1}, name="download", **on_p4d)
    assert warnings(check(download)) == {"accelerators_unused"}
    assert warnings(check(download, pod(limits={GPU: 1}, **on_p4d))) == set()
    assert warnings(check(pod({"cpu": 1}), **P4D)) == set()


@pytest.mark.parametrize(("asked", "is_warned"), [(15, False), (8, True)])
def test_nearly_all_of_a_nodes_efa_is_enough(check, asked, is_warned):
    assert ("efa_partial" in codes(check(case("efa-partial.yaml").replace("efa: 1\n", f"efa: {asked}\n")))) is is_warned


def test_gb200_nodes_without_a_compute_domain_lose_nvlink(check):
    checked = check(pytorch_job(2, template(limits={GPU: 4, EFA: 4})), instance_type="p6e-gb200.36xlarge")
    assert "nvlink_unused" in warnings(checked) and "efa_partial" not in codes(checked)


def test_a_type_that_the_region_lacks_warns_only_where_the_region_was_given(check):
    told = [
        warnings(check(pod(limits={NEURON: 16}), instance_type="trn2.48xlarge", region=r)) for r in (None, "us-east-1")
    ]
    assert told == [set(), {"type_not_offered"}]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("vllm-32b-on-one-a10g.yaml", {"processes_above_gpus", "weights_too_large"}),
        ("tensor-parallel.yaml", {"processes_above_gpus"}),
    ],
)
def test_a_model_that_its_gpus_cannot_hold_fails_its_gate(check, name, expected):
    checked = check(case(name))
    assert (checked.fits, checked.gates["gpu_memory"].state) == (False, "fails")
    assert expected <= {each.code for each in findings(checked) if each.severity == "error"}


def test_a_model_that_fits_only_some_of_the_gpus_that_it_may_get_has_no_verdict(check):
    def state(*types):
        server = container(limits={GPU: 1}, command=["vllm", "serve", "Qwen/Qwen3-32B"])
        return check(pod(containers=[server], affinity=affinity([(TYPE, "In", list(types))]))).gates["gpu_memory"].state

    assert [state("g5.2xlarge", "g5.4xlarge"), state("g5.2xlarge", "p5e.48xlarge")] == ["fails", "unknown"]


def test_too_many_processes_are_told_once(check):
    checked = check(
        pod(containers=[container(limits={GPU: 2}, command=["torchrun", "--nproc_per_node=4", "a.py"])]), **P4D
    )
    assert {code for code in codes(checked) if code.startswith("processes")} == {"processes_above_gpus"}
