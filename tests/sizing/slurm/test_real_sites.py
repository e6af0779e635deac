"""Seeded jobs on real sites with accounting. `NODEFIT_FULL=1 pytest -s -m oracle` prints the published figures."""

import os

import pytest

from planner.sizing.slurm.job import RELEASES
from tests.components import FULL
from tests.oracles.slurm_cases import in_threads, root_of
from tests.oracles.slurm_sites import measure, random_site
from tests.sizing.slurm.fates import Tally

pytestmark = pytest.mark.usefixtures("bundled_catalogue")
FIRST_SEED = int(os.environ.get("NODEFIT_SEED", "0"))
SITES = dict(zip(RELEASES, (24, 10, 8), strict=True))  # of 25 jobs each
ALL_SITES = dict(zip(RELEASES, (60, 40, 40), strict=True))
SITES_AT_ONCE = 24


def tally_of(seeds, release, recording, request):
    sites = [random_site(seed, has_blocks=release != RELEASES[0]) for seed in seeds]

    def measured():
        database, root = request.getfixturevalue("slurm_database"), root_of(release)
        return in_threads(lambda site: measure(site, database, root), sites, SITES_AT_ONCE)

    tally = Tally()
    for site, real in zip(sites, recording.verdicts(sites, measured), strict=True):
        for (user, script), fate in zip(site.jobs, real["jobs"], strict=True):
            tally.add(script, user, "\n".join([*real["shown"].values(), real["groups"][user]]), fate)
    return tally


@pytest.mark.parametrize("release", RELEASES)
def test_no_verdict_is_wrong_and_few_are_missing(recording, release, request):
    first, count = (
        FIRST_SEED + 1000 * RELEASES.index(release),
        (ALL_SITES if FULL and recording.is_real else SITES)[release],
    )
    tally = tally_of(range(first, first + count), release, recording, request)
    counts = tally.counts
    print(
        f"\nSlurm {release}, {count} sites from seed {first}: {dict(sorted(counts.items()))}; {len(tally.wrong)} wrong"
    )
    assert not tally.wrong, "\n".join(tally.wrong)
    assert counts["verdicts"] >= 0.95 * counts["jobs"]
    assert counts["same_reason"] >= 0.9 * (counts["waits"] + counts["never"])
    assert counts["why_told"] > counts["why_open"]
    assert min(counts[verdict] for verdict in ("refused", "starts_now", "waits", "never")) >= 0.04 * counts["jobs"]


@pytest.mark.parametrize(
    ("release", "seed"),
    [
        pytest.param("22.05", 1700034, id="only a partition that is down could take it"),
        pytest.param("24.11", 1301009, id="the partition that is tried first has room on unknown nodes"),
        pytest.param("26.05", 1302027, id="a job with no --nodes meets blocks with one free node"),
    ],
)
def test_a_site_with_a_rare_job_gets_no_wrong_verdict(recording, release, seed, request):
    tally = tally_of([seed], release, recording, request)
    assert (tally.wrong, tally.counts["verdicts"] >= 20) == ([], True)
