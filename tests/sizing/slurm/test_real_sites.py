"""Seeded jobs on real sites with accounting. `NODEFIT_FULL=1 pytest -s -m oracle` prints the published figures."""

import os
from dataclasses import replace

import pytest

from planner.sizing.slurm.request.job import RELEASES
from tests.components import FULL
from tests.oracles.slurm_sites import random_site
from tests.sizing.slurm.fates import fates_of, tally_of

pytestmark = pytest.mark.usefixtures("bundled_catalogue")
FIRST_SEED = int(os.environ.get("NODEFIT_SEED", "0"))
SITES = dict(zip(RELEASES, (24, 10, 8), strict=True))  # of 25 jobs each
ALL_SITES = dict(zip(RELEASES, (60, 40, 40), strict=True))
RARE_JOBS = {  # each by its site's seed and its place there
    "22.05": {
        "only a partition that is down could take it": (1700034, 22),
        "one of its two partitions is drained": (2500002, 14),
        "it has fewer GPUs than MinNodes": (2500025, 24),
        "one partition is reserved and the other only busy": (2500044, 23),
        "MaxMemPerNode refuses it before a limit holds it": (2500051, 21),
        "it takes all the memory of two types with the same CPUs": (2900028, 16),
        "the first of its partitions shuts it out": (3300037, 1),
        "one of its partitions gives whole nodes": (3300057, 20),
    },
    "24.11": {
        "the partition that is tried first has room on unknown nodes": (1301009, 7),
        "the nodes that keep it within a limit are free only while it waits": (2901021, 8),
        "its own --mem is hidden behind DefMemPerGPU": (3301014, 17),
    },
    "26.05": {
        "with no --nodes it meets blocks with one free node": (1302027, 2),
        "it ends long before a magnetic reservation starts": (2502014, 11),
        "so does one that waits for a limit": (2502014, 23),
        "with no --nodes it meets a block with a drained node": (3302005, 22),
        "a limit on nodes steers it to a smaller type": (3302007, 16),
        "MaxMemPerCPU lowers its CPUs until a node holds them": (3302004, 9),
    },
}
RARE_VERDICTS = {"22.05": 2, "24.11": 1, "26.05": 1}  # the others rightly get none


def site_of(seed, release):
    return random_site(seed, has_blocks=release != RELEASES[0])


@pytest.mark.parametrize("release", RELEASES)
def test_no_verdict_is_wrong_and_few_are_missing(recording, release, request):
    first, count = (
        FIRST_SEED + 1000 * RELEASES.index(release),
        (ALL_SITES if FULL and recording.is_real else SITES)[release],
    )
    sites = [site_of(seed, release) for seed in range(first, first + count)]
    tally = tally_of(fates_of(sites, release, recording, request))
    counts = tally.counts
    print(
        f"\nSlurm {release}, {count} sites from seed {first}: {dict(sorted(counts.items()))}; {len(tally.wrong)} wrong"
    )
    assert not tally.wrong, "\n".join(tally.wrong)
    assert counts["verdicts"] >= 0.95 * counts["jobs"]
    assert counts["same_reason"] >= 0.9 * (counts["waits"] + counts["never"])
    assert counts["why_told"] > counts["why_open"]
    assert min(counts[verdict] for verdict in ("refused", "starts_now", "waits", "never")) >= 0.04 * counts["jobs"]


@pytest.mark.parametrize("release", RELEASES)
def test_rare_jobs_get_no_wrong_verdict(recording, release, request):
    places = RARE_JOBS[release].values()
    sites = [site_of(seed, release) for seed, _ in places]
    sites = [replace(site, jobs=[site.jobs[job]]) for site, (_, job) in zip(sites, places, strict=True)]
    tally = tally_of(fates_of(sites, release, recording, request))
    assert tally.wrong == []
    assert tally.counts["verdicts"] >= RARE_VERDICTS[release]
