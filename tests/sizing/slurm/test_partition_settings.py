"""Settings and limits that seeded sites seldom bring together with the job that they bear on."""

from dataclasses import replace

import pytest

from planner.sizing.slurm.request.job import RELEASES
from tests.oracles.slurm_sites import Site
from tests.sizing.slurm.fates import answer_for, fates_of, fault_in, tally_of, verdict_of
from tests.sizing.slurm.one_site import SITE, script

pytestmark = pytest.mark.usefixtures("bundled_catalogue")
BASE = Site(
    conf=[
        "SelectTypeParameters=CR_Core_Memory",
        "EnforcePartLimits=NO",
        "AccountingStorageEnforce=associations,limits,qos",
        "AccountingStorageTRES=gres/gpu",
        "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=-1",
        "NodeName=gpu-[1-6] Sockets=2 CoresPerSocket=24 ThreadsPerCore=2 RealMemory=1000000 State=CLOUD Gres=gpu:8",
        "NodeName=cpu-1 Sockets=1 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=30000 State=CLOUD",
        "PartitionName=shared Nodes=gpu-[1-6] Default=YES DefMemPerGPU=40000",
        "PartitionName=capped Nodes=gpu-[1-4] MaxCPUsPerNode=24",
        "PartitionName=own Nodes=gpu-1 ExclusiveUser=YES PriorityTier=10",
        "PartitionName=cpu Nodes=cpu-1",
    ],
    gres=["NodeName=gpu-[1-6] Name=gpu File=/dev/nvidia[0-7]"],
    accounts=SITE.accounts,
    limits=[
        "modify qos debug set MaxTRESPerJob=mem=131072 flags=DenyOnLimit",
        "modify qos high set MinTRESPerJob=mem=100000 flags=DenyOnLimit",
    ],
)


def site_of(*jobs, conf=(), **fields):
    return replace(BASE, conf=[*BASE.conf, *conf], jobs=[("alice", script(each)) for each in jobs], **fields)


def reconfigured(site, old, new):
    return replace(site, conf=[line.replace(old, new) for line in site.conf])


@pytest.mark.parametrize("release", RELEASES)
def test_default_memory_for_each_gpu_against_limits(recording, release, request):
    shapes = ("--gres=gpu:1 -c80", "--gres=gpu:4", "-N2 --gres=gpu:2", "--gpus=3", "--gres=gpu:4 --mem=8G")
    jobs = [*(f"-qdebug {shape}" for shape in shapes), "-qhigh --gres=gpu:1", "-qhigh --gres=gpu:4"]
    sites = [site_of(*jobs), site_of(*jobs, conf=["DefMemPerCPU=2000"])]
    tally = tally_of(fates_of(sites, release, recording, request))
    assert (tally.wrong, tally.counts["verdicts"]) == ([], 2 * len(jobs))


@pytest.mark.parametrize("release", RELEASES)
def test_more_cpus_than_a_partition_lends(recording, release, request):
    site = site_of("-pcapped -n97", "-pcapped -c100", "-pcapped -N2 --ntasks-per-node=1 -c64 --hint=nomultithread")
    strict = reconfigured(site, "Limits=NO", "Limits=ALL")
    fates = list(fates_of([site, strict], release, recording, request))
    assert tally_of(fates).wrong == []
    answers = [answer_for(text, user="alice", inventory=inventory) for text, _, inventory, _ in fates]
    assert {each.fits for each in answers} == {False}
    assert "all of capped has 96, at MaxCPUsPerNode=24" in answers[0].summary


def test_a_pending_range_of_nodes_is_not_called_hopeless_for_a_count_that_slurm_tried(recording, request):
    """Slurm tries it on the drained node too, and then shows NumNodes=4-5. Three nodes are within the limit."""
    site = site_of(
        "-pfour -N3-5 --exclusive --ntasks-per-node=1 --mem=8G",
        conf=["PartitionName=four Nodes=gpu-[1-4]"],
        running=[("bob", script("-wgpu-1 --mem=8G"))],
        limits=["modify qos normal set MaxTRESPerUser=gres/gpu=24"],
        changes=["update NodeName=gpu-4 State=DRAIN Reason=Xid-79"],
    )
    [(*_, inventory, fate)] = fates_of([site], RELEASES[-1], recording, request)
    assert ("NumNodes=4-5" in fate["show_job"], fate["when_empty"]) == (True, True)
    assert answer_for(fate["show_job"], inventory=inventory).workloads[0].pending.waiting_helps is not False


def test_waiting_helps_a_job_that_is_over_a_limit_on_memory_only_until_it_is_placed(recording, request):
    site = site_of(
        "-wgpu-1 --gres=gpu:1",
        "-wgpu-1 --gres=gpu:4",
        running=[("bob", script("-wgpu-1 --gres=gpu:8"))],
        limits=["modify qos normal set MaxTRESPerJob=mem=131072"],
    )
    fates = list(fates_of([site], RELEASES[0], recording, request))
    assert [(fate["reason"], fate["when_empty"]) for *_, fate in fates] == [
        ("QOSMaxMemoryPerJob", True),
        ("QOSMaxMemoryPerJob", False),
    ]
    tally = tally_of(fates)
    assert (tally.wrong, tally.counts["why_told"]) == ([], 2)


@pytest.mark.parametrize("release", RELEASES)
def test_own_memory_that_a_default_for_each_gpu_hides(recording, release, request):
    """scontrol shows the partition's DefMemPerGPU for these jobs, and not what they asked for."""
    asked = ("--gres=gpu:4 --mem=32G", "--gres=gpu:2 --mem=200G", "--gres=gpu:4 --mem-per-cpu=4G")
    site = site_of(
        *(f"-wgpu-1 -c8 {each}" for each in asked),
        running=[("bob", script("-wgpu-1 --gres=gpu:8"))],
        limits=["modify qos normal set MaxTRESPerJob=mem=131072"],
    )
    fates = list(fates_of([site], release, recording, request))
    assert [fate["when_empty"] for *_, fate in fates] == [True, False, True]
    tally = tally_of(fates)
    assert (tally.wrong, tally.counts["why_told"]) == ([], len(asked))


@pytest.mark.parametrize("release", RELEASES)
def test_more_memory_than_a_partition_allows_on_a_node(recording, release, request):
    site = site_of(
        *(f"-psmall {memory}" for memory in ("--mem=100000", "--mem=100001", "--mem=0", "-c2")),
        conf=["PartitionName=small Nodes=gpu-[1-4] MaxMemPerNode=100000"],
    )
    strict = reconfigured(site, "Limits=NO", "Limits=ALL")
    tally = tally_of(fates_of([site, strict], release, recording, request))
    assert (tally.wrong, tally.counts["verdicts"], tally.counts["starts_now"]) == ([], 8, 2)


def test_no_start_is_promised_beside_a_job_that_may_oversubscribe(recording, request):
    site = site_of(
        "-wgpu-1 -c4 --mem=8G",
        "-wgpu-2 -c4 --mem=8G",
        conf=["PartitionName=packed Nodes=gpu-[1-4] OverSubscribe=FORCE:4"],
        running=[("bob", script("-ppacked -wgpu-1 -c4 --mem=8G"))],
    )
    fates = list(fates_of([site], RELEASES[-1], recording, request))
    assert [fate["outcome"] for *_, fate in fates] == ["pending", "starts"]
    beside, apart = (answer_for(text, user=user, inventory=inventory) for text, user, inventory, _ in fates)
    assert (beside.fits, verdict_of(beside), verdict_of(apart)) == (True, None, "starts_now")
    assert any("OverSubscribe" in each.message for each in beside.findings)


def test_memory_that_is_charged_only_while_waiting_does_not_hold_a_job_that_may_start(recording, request):
    site = site_of(
        "-ppacked -c2 --mem=700G",
        "-ppacked -c2 --mem=700G --gres=gpu:8",
        conf=["PartitionName=packed Nodes=gpu-1 OverSubscribe=FORCE:4"],
        running=[("bob", script("-ppacked -c4 --gres=gpu:1"))],
        limits=["modify qos normal set MaxTRESPerJob=mem=131072"],
    )
    uncounted = reconfigured(site, "CR_Core_Memory", "CR_Core")
    fates = list(fates_of([uncounted], RELEASES[1], recording, request))
    assert [(fate["outcome"], fate.get("when_empty")) for *_, fate in fates] == [("starts", None), ("pending", True)]
    assert tally_of(fates).wrong == []
    *_, inventory, fate = fates[1]
    assert answer_for(fate["show_job"], inventory=inventory).workloads[0].pending.waiting_helps is True


def test_a_range_of_nodes_that_slurm_filled_in_is_not_the_jobs_own(recording, request):
    site = site_of(
        "-n7 --exclusive --mem=8G",
        running=[("bob", script("-N6 --mem=8G"))],
        limits=["modify qos normal set MaxTRESPerJob=cpu=100"],
    )
    fates = list(fates_of([site], RELEASES[-1], recording, request))
    assert [("NumNodes=1-7" in fate["show_job"], fate["when_empty"]) for *_, fate in fates] == [(True, True)]
    tally = tally_of(fates)
    assert (tally.wrong, tally.counts["why_told"]) == ([], 1)


def test_amounts_are_not_promised_where_a_partition_that_is_tried_first_may_have_room(recording, request):
    site = site_of("-pown,cpu -c1 --mem=8G", running=[("alice", script("-pown -c2 --mem=8G"))])
    [(text, _, inventory, fate)] = fates_of([site], RELEASES[-1], recording, request)
    answer = answer_for(text, inventory=inventory.rpartition("uid=")[0])  # without `id`, it may be anyone's job
    assert [each["node"] for each in fate["allocation"]] == ["gpu-1"]
    assert (answer.fits, verdict_of(answer), fault_in(answer, fate)) == (True, None, "")
    assert any("may start in own instead" in each.message for each in answer.findings)


def test_a_budget_that_running_jobs_still_spend_holds_a_job_back(recording, request):
    """With no --time and DenyOnLimit, a job is given all that the budget has, and so never gets it."""
    site = site_of(
        "-c96 --mem=8G -t900",
        "-c96 --mem=8G",
        running=[("bob", script("-c96 --mem=8G -t4:00:00"))],
        limits=["modify qos normal set flags=DenyOnLimit", "modify account nlp set GrpTRESMins=cpu=96000"],
    )
    safe = reconfigured(site, "associations,limits", "safe")
    fates = list(fates_of([safe], RELEASES[1], recording, request))
    assert [(fate["outcome"], fate["when_empty"]) for *_, fate in fates] == [("pending", True), ("pending", False)]
    short, endless = (answer_for(text, user=user, inventory=inventory) for text, user, inventory, _ in fates)
    assert (verdict_of(short), any("end early enough" in each.fix for each in short.findings)) == ("waits", True)
    assert not endless.fits
