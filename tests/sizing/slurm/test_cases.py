"""The Slurm files of tests/cases, each with its right answer."""

import pytest

from tests.manifests.samples import CASES
from tests.sizing.slurm.fates import answer_for, verdict_of

pytestmark = pytest.mark.usefixtures("bundled_catalogue")
SITE = (CASES / "site-scontrol.txt").read_text()


def checked(name, **fields):
    answer = answer_for((CASES / name).read_text(), **fields)
    return answer, {each.code: each for each in answer.findings}


def test_a_partition_allows_neither_that_account_nor_that_qos():
    answer, _ = checked("account-not-allowed.sbatch", inventory=SITE)
    denials = {each.line: each.message for each in answer.findings if each.code == "slurm_partition_denied"}
    assert (verdict_of(answer), answer.gates["quota"].state) == ("never", "fails")
    assert "only the account physics" in denials[3] and "only the QOS high" in denials[4]


@pytest.mark.parametrize(
    "setting", ["SelectTypeParameters = CR_CORE", "SelectTypeParameters = CR_SOCKET", "JobSubmitPlugins = lua"]
)
def test_a_job_that_no_node_holds_is_refused_whatever_else_is_unknown(setting):
    answer, said = checked("sixteen-gpus.sbatch", inventory=f"{SITE}\n{setting}\n")
    assert (verdict_of(answer), "a node has 8" in said["slurm_too_many_gpus"].message) == ("refused", True)


def test_a_job_that_needs_a_drained_node_is_given_the_drains_reason():
    answer, _ = checked("needs-drained-node.sbatch", inventory=SITE)
    assert answer.summary.startswith("Waits: ip-10-1-0-4 is drained (GPU Xid 79).")


def test_a_partition_that_is_down_is_said_to_be():
    answer, _ = checked("partition-down.sbatch", inventory=SITE)
    assert answer.summary.startswith("Waits: the partition closed is down.")
    assert answer.workloads[0].placement.reason == "PartitionDown"


def test_a_pasted_job_is_explained():
    answer, said = checked("show-job.txt")
    assert (answer.format, answer.workloads[0].pending.reason) == ("slurm_job", "QOSMaxGRESPerUser")
    assert "limits the GPUs of each user" in said["slurm_job_pending"].message


def test_hyperpod_may_have_no_gres():
    answer, said = checked("hyperpod-gres.sbatch", instance_type="ml.p5.48xlarge")
    assert (answer.fits, said["slurm_hyperpod_gres"].severity, said["slurm_hyperpod_gres"].line) == (True, "warning", 3)
    assert "slurm_hyperpod_gres" not in checked("hyperpod-gres.sbatch", instance_type="p5.48xlarge")[1]


def test_processes_in_the_body_are_held_against_the_nodes_gpus():
    answer, said = checked("gpus-in-body.sbatch", instance_type="g5.12xlarge")
    assert (answer.gates["gpu_memory"].state, said["processes_above_gpus"].line) == ("fails", 5)
    assert checked("gpus-in-body.sbatch", instance_type="p5.48xlarge")[0].fits


def test_each_of_sixteen_large_components_is_laid_out():
    answer, _ = checked("sixteen-components.sbatch", instance_type="p5.48xlarge")
    assert [each.allocation.nodes for each in answer.workloads] == list(range(10_000, 9_984, -1))
