"""Each setting that the rules follow in part or not at all, on a site of its own, with jobs that it may bear on."""

import os
import random

import pytest

from planner.sizing.slurm.request.job import RELEASES
from tests.components import FULL
from tests.oracles.slurm_sites import Site
from tests.sizing.slurm.fates import fates_of, tally_of
from tests.sizing.slurm.one_site import SITE, script

pytestmark = pytest.mark.usefixtures("bundled_catalogue")
FIRST_SEED = int(os.environ.get("NODEFIT_SEED", "0"))
SETTINGS = [
    ("partition", "MaxMemPerCPU=10000"),
    ("partition", "MaxMemPerCPU=10500"),  # it just backs a node's memory, so rounding counts
    ("cluster", "MaxMemPerCPU=16000"),
    ("partition", "MaxMemPerNode=500000"),
    ("cluster", "MaxMemPerNode=500000"),
    ("partition", "MaxCPUsPerNode=48"),
    ("partition", "LLN=YES"),
    ("partition", "OverSubscribe=FORCE:4"),
    ("partition", "OverSubscribe=YES:4"),
    ("partition", "ExclusiveUser=YES"),
    ("partition", "DefMemPerGPU=40000"),
    ("select", "CR_ONE_TASK_PER_CORE,CR_Core"),
    ("select", "CR_Pack_Nodes,CR_Core"),
    ("select", "CR_LLN,CR_CPU"),
    ("select", "CR_Socket"),
    ("node", "CoreSpecCount=2"),
    ("node", "MemSpecLimit=60000"),
]
OPTIONS = [
    ["", "", "", "-pplain"],
    ["", "-N1", "-N1", "-N2"],
    ["", *(f"-n{count}" for count in (7, 8, 16, 64)), *(f"--ntasks-per-node={count}" for count in (1, 7, 8, 64))],
    ["", "-c2", "-c6", "-c12", "-c16"],
    ["", *(f"--mem={size}" for size in ("0", "32G", "200G", "700G", "930G")), "--mem-per-cpu=4G", "--mem-per-cpu=12G"],
    ["", "", "", "--exclusive", "--exclusive", "--oversubscribe"],
    ["", "--gres=gpu:2", "--gres=gpu:8"],
    ["", "", "", "-qdebug", "-qhigh"],
]
RUNNING = ["-N4 -c4 --mem=8G", "-N4 -c4 --mem=8G -pplain", "-N3 -c40 --gres=gpu:4 --mem=64G"]


def site_of(seed):
    rng = random.Random(seed)
    own = dict([SETTINGS[seed % len(SETTINGS)]])
    select = own.get("select", rng.choice(["CR_Core", "CR_CPU"])) + rng.choice(["", "_Memory"])
    sharing = "" if "OverSubscribe" in own.get("partition", "") else rng.choice(["", "", "OverSubscribe=EXCLUSIVE"])
    shape = "Sockets=2 CoresPerSocket=24 ThreadsPerCore=2 RealMemory=1000000 Gres=gpu:8"
    conf = [
        f"SelectTypeParameters={select}",
        f"EnforcePartLimits={rng.choice(['ALL', 'NO'])}",
        "AccountingStorageEnforce=associations,limits,qos",
        "AccountingStorageTRES=gres/gpu",
        "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=-1",
        own.get("cluster", ""),
        f"NodeName=gpu-[1-4] {shape} State=CLOUD {own.get('node', '')}",
        f"PartitionName=gpu Nodes=gpu-[1-4] Default=YES {sharing} {own.get('partition', '')}",
        "PartitionName=plain Nodes=gpu-[1-4]",
    ]
    running = rng.sample(RUNNING, rng.choice([0, 1, 1]))
    if "ExclusiveUser" in own.get("partition", ""):  # with no slurmd, a node keeps its owner once the job has ended
        running = [f"{each} -pplain" for each in running]
    return Site(
        conf=conf,
        gres=["NodeName=gpu-[1-4] Name=gpu File=/dev/nvidia[0-7]"],
        accounts=SITE.accounts,
        limits=[
            "modify qos debug set MaxTRESPerJob=cpu=100 flags=DenyOnLimit",
            "modify qos high set MaxTRESPerJob=cpu=64,mem=300000",
        ],
        running=[("bob", script(each)) for each in running],
        jobs=[("alice", script(" ".join(filter(None, map(rng.choice, OPTIONS))))) for _ in range(25)],
    )


@pytest.mark.parametrize("release", RELEASES)
def test_no_verdict_is_wrong(recording, release, request):
    count = 4 * len(SETTINGS) if FULL and recording.is_real else len(SETTINGS)
    first = FIRST_SEED + 1000 * RELEASES.index(release)
    seeds = range(first, first + count, recording.cases(1, 3))  # every third, where time is short
    tally = tally_of(fates_of([site_of(seed) for seed in seeds], release, recording, request))
    print(f"\nSlurm {release}, {len(seeds)} sites from seed {first}: {dict(tally.counts)}; {len(tally.wrong)} wrong")
    assert not tally.wrong, "\n".join(tally.wrong)
    share = 0.72 if seeds.step == 1 else 2 / 3  # docs/accuracy.md has 74%
    assert tally.counts["verdicts"] >= share * tally.counts["jobs"]
