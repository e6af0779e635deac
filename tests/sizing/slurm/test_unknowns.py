"""What is not given is `unchecked`, and what is not modelled is `unknown` only for the jobs that it can change."""

import re

import pytest

from planner.sizing.slurm.cluster import behaviours
from planner.sizing.slurm.request.job import RELEASES
from tests.clusters.samples import CONFIG, PARTITION, ROOT, slurm_node
from tests.sizing.slurm.fates import answer_for, verdict_of
from tests.sizing.slurm.one_site import SHOWN, script

pytestmark = pytest.mark.usefixtures("bundled_catalogue")
SMALL = "--gres=gpu:1 -c4 --mem=8G"
NODES_ONLY = SHOWN.partition("Current Association Manager")[0]


def checked(options, inventory=SHOWN, **fields):
    answer = answer_for(script(options), inventory=inventory, **fields)
    return answer, {each.code: f"{each.message} {each.fix}" for each in answer.findings}


def test_with_no_accounting_the_quota_is_unchecked_and_the_reason_says_what_to_give():
    answer, _ = checked(f"-Anlp {SMALL}", NODES_ONLY, user="bob")
    assert (answer.fits, answer.gates["quota"].state) == (True, "unchecked")
    assert "sacctmgr -P show qos" in answer.gates["quota"].reason
    assert answer.summary == "Fits the node. Its account and QOS were not checked."


def test_with_no_user_a_limit_on_any_one_job_still_holds():
    assert "Give user" in checked(SMALL)[1]["slurm_limits_unchecked"]
    assert verdict_of(checked("-qdebug --gres=gpu:8")[0]) == "refused"


def test_accounts_alone_are_checked_on_assumed_nodes():
    accounts = SHOWN[len(NODES_ONLY) :]
    answer, _ = checked("-N2 --gres=gpu:8", accounts, user="bob", instance_type="p5.48xlarge")
    assert (answer.gates["quota"].state, "counts as 16 GPUs" in answer.summary) == ("fails", True)


def test_a_group_or_a_reservation_that_is_not_known_is_not_passed_in_silence():
    assert "AllowGroups" in checked(f"-pml {SMALL}", user="bob")[1]["slurm_access_unchecked"]
    answer, said = checked("--reservation=launch", slurm_node("a") + PARTITION)
    assert (answer.fits, "show reservation" in said["slurm_reservation_unchecked"]) == (None, True)


@pytest.mark.parametrize(
    ("setting", "spared", "touched"),
    [
        ("MaxMemPerNode=100000", "--mem=50000", "-c30 --mem-per-cpu=5000"),
        ("MaxMemPerCPU=4000", "-c4 --mem=16000", "-c4 --mem=16001"),
        ("MaxMemPerCPU=4000", "--exclusive", "-c1"),
        ("MaxCPUsPerNode=24", "-c24", "-c25"),
        ("LLN=YES", "-N2 --ntasks-per-node=2", "-n60"),
        ("OverSubscribe=FORCE:4", "-c4", "--exclusive"),
    ],
)
def test_a_setting_costs_only_the_jobs_that_it_can_change_their_verdict(setting, spared, touched):
    inventory = slurm_node("a") + slurm_node("b") + PARTITION.replace("OverSubscribe=NO", setting)
    assert checked(spared, inventory, memory_scheduling=True)[0].fits is True
    answer, said = checked(touched, inventory, memory_scheduling=True)
    assert (answer.fits, setting in said["slurm_setting_unmodelled"]) == (None, True)


def test_gpu_use_that_is_not_known_is_neither_free_nor_full():
    answer, said = checked("--gres=gpu:1", slurm_node("a", CPUAlloc=2) + PARTITION)
    assert (verdict_of(answer), "does not say how many GPUs are in use" in said["slurm_may_wait"]) == (None, True)
    assert verdict_of(checked("-c4", slurm_node("a", CPUAlloc=2) + PARTITION)[0]) == "starts_now"


def test_amounts_that_depend_on_a_node_in_doubt_are_not_promised():
    inventory = slurm_node("a", CPUAlloc=2, RealMemory=186000) + slurm_node("b") + PARTITION
    answer, said = checked("--gres=gpu:1", inventory, memory_scheduling=True)
    assert (answer.fits, verdict_of(answer), "in use on a" in said["slurm_nodes_uncertain"]) == (True, None, True)


def test_a_job_that_wants_fewer_switches_than_it_would_get_may_wait():
    joined = f"{SHOWN}SwitchName=top Level=1 Nodes=gpu-[1-6] Switches=a,b\n"
    assert verdict_of(checked(f"-N3 -t9 {SMALL}", joined, user="dave")[0]) == "starts_now"
    assert "more than --switches" in checked(f"-N3 -t9 --switches=1 {SMALL}", joined, user="dave")[1]["slurm_may_wait"]


def test_a_config_serves_as_inventory():
    partition = re.search(r"SlurmQueues:\s+- Name: (\w+)", CONFIG)[1]
    assert checked(f"-p{partition} --gres=gpu:1", CONFIG)[0].fits is True
    assert "slurm_partition_unknown" in checked("-pother", CONFIG)[1]


@pytest.mark.parametrize("version", ["24.11", "24.11.5", "slurm 24.11.5", "slurm-wlm 24.11.5"])
def test_a_release_is_taken_as_slurm_prints_it(version):
    fields = {"instance_type": "p5.48xlarge", "slurm_version": version}
    assert answer_for(script("--gres=gpu:2 --gpus-per-node=4"), **fields).fits is True


def test_a_behaviour_must_say_what_each_release_does():
    with pytest.raises(ValueError, match="longer"):
        behaviours.row(*[True] * (len(RELEASES) + 1))
    with pytest.raises(ValueError, match="shorter"):
        behaviours.row(*[True] * (len(RELEASES) - 1))


def test_a_plan_takes_the_least_memory_of_nodes_that_differ_slightly(api):
    inventory = slurm_node("a") + slurm_node("b", RealMemory=186765) + PARTITION
    plan = api.post("/api/v1/plans/slurm-job/", {"inventory": inventory, "nodes": 2, "memory_scheduling": True}).json()
    assert (plan["fits"], "--mem=186765M\n" in plan["script"], "--constraint" in plan["script"]) == (True, True, False)


def test_a_config_brings_the_blocks_of_its_ultraservers():
    config = (ROOT / "examples/ultraserver-config.yaml").read_text()
    assert checked("-N18 --gres=gpu:4 --segment=9", config)[0].fits is True
    assert "no multiple of --segment=4" in checked("-N10 --gres=gpu:4 --segment=4", config)[1]["slurm_topology_unfit"]
