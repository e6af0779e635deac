"""Answers that users found wrong or unhelpful. The real controller's own are in tests/cli/test_slurm_live.py."""

import re

import pytest

import nodefit
from tests.conftest import ROOT
from tests.sizing.slurm.one_site import PENDING_JOB, SHOWN, script

pytestmark = pytest.mark.usefixtures("bundled_catalogue")


def case(name):
    return (ROOT / "tests/cases/faults" / name).read_text()


def pending(job, site):
    return nodefit.check(job, inventory=site).workloads[0].pending


def test_a_job_that_was_requeued_is_told_how_to_free_it():
    told = pending(case("requeued-job.txt"), case("requeued-site.txt"))
    assert "was requeued when spot-dy-a-1" in told.cause and "No nodes can" not in told.cause
    assert "`scontrol update jobid=11 NumNodes=1-1`" in told.change


@pytest.mark.parametrize(("shards", "helps"), [(4, True), (8, True), (9, False)])
def test_a_limit_on_shards_is_held_against_what_the_job_asks_for(shards, helps):
    told = pending(case("shard-job.txt").replace("gres/shard=4", f"gres/shard={shards}"), case("shard-site.txt"))
    assert (told.waiting_helps, "Add the output" in told.change) == (helps, False)
    assert f"asks for {shards} of shard, and the limit is 8" in told.cause


@pytest.mark.parametrize(
    ("change", "fits"),
    [
        pytest.param(lambda site: site, True, id="an idle node for each"),
        pytest.param(lambda site: site.replace("State=IDLE", "State=IDLE+DRAIN", 1), None, id="one is drained"),
        pytest.param(lambda site: site.replace("CPUAlloc=0", "CPUAlloc=1", 1), None, id="one is in use"),
        pytest.param(lambda site: f"{site}\nSchedulerType = sched/builtin\n", None, id="no backfill"),
    ],
)
def test_a_job_of_two_parts_fits_where_each_has_an_idle_node(change, fits):
    answer = nodefit.check(case("two-parts.sbatch"), inventory=change(case("two-parts-site.txt")))
    assert (answer.fits, answer.summary.startswith("Starts now.")) == (fits, bool(fits))


def test_sacctmgrs_columns_read_like_its_bars():
    columns = case("sacctmgr-columns.txt")
    bars = columns.partition("$ sacctmgr")[0] + "Name|MaxJobsPU|MaxSubmitPU|MaxTRESPU\nnormal||10|\ndept||30|cpu=30\n"
    first, second = (nodefit.check(script("--qos=dept -c32"), inventory=each, user="pat") for each in (columns, bars))
    assert first == second and first != nodefit.check(
        script("--qos=dept -c32"), inventory=columns.partition("$ sacctmgr")[0], user="pat"
    )
    with pytest.raises(nodefit.BadInput, match=r"cut 'cpu=3\+' short"):
        nodefit.check(case("one-job.sbatch"), inventory=columns.replace("cpu=30", "cpu=3+"))


@pytest.mark.parametrize("own", [True, False])
def test_a_configs_own_memory_scheduling_wins_over_a_leftover_choice(own):
    config = re.sub(
        r"(EnableMemoryBasedScheduling:) \w+", rf"\1 {own}", (ROOT / "examples/cluster-config.yaml").read_text()
    )
    answer = nodefit.check(config, memory_scheduling=not own)
    assert ("CR_CPU_Memory" in answer.slurm_conf) == own
    assert "memory_scheduling_unused" in [each.code for each in answer.findings]


def test_a_held_job_was_accepted():
    answer = nodefit.check(re.sub(r"Reason=\S+", "Reason=JobHeldUser", PENDING_JOB))
    assert (answer.fits, answer.gates["accepted"].state) == (False, "passes")


def test_a_job_with_no_account_gets_a_whole_sentence():
    job = re.sub(r"Reason=\S+", "Reason=AssocGrpCpuLimit", re.sub(r"Account=\S+", "Account=(null)", PENDING_JOB))
    assert pending(job, None).cause.startswith("Its account, or one above it, limits")


def test_squeues_table_is_told_what_to_paste():
    with pytest.raises(nodefit.BadInput, match="scontrol show job"):
        nodefit.check(case("requeued-job.txt").partition("$ scontrol")[0])


def test_a_script_at_the_limit_of_lines_is_checked_even_where_its_correction_would_be_longer():
    text = script("--gpus=1 " + "--comment=a " * 499)
    assert nodefit.check(text, instance_type="p5.48xlarge", memory_scheduling=True).fits


def test_a_drained_node_is_told_only_to_a_job_that_waits():
    def codes(options):
        return {each.code for each in nodefit.check(script(options), inventory=SHOWN, user="dave").findings}

    assert "slurm_nodes_down" not in codes("--gres=gpu:1 -c1 --mem=1G -t10")
    assert "slurm_nodes_down" in codes("-N4 -c1 --mem=1G -t10")
