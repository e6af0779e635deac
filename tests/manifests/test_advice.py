"""What starts but hurts, and what Nodefit does not model."""

import pytest

from tests.conftest import ROOT
from tests.manifests.samples import (
    EFA,
    GPU,
    NEURON,
    as_text,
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
