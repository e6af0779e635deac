"""Which of the measured releases a cluster's own stands for, and what they agree on for an idle cluster."""

from collections.abc import Sequence

from planner.sizing.slurm.job import RELEASES, Job, Options, Outcome, Release, option_text
from planner.sizing.slurm.model import SlurmCluster
from planner.sizing.slurm.snapshot import SlurmSnapshot
from planner.sizing.slurm.submit import submit

__all__ = ["option_text", "predict", "releases_for"]


def releases_for(version: str | None) -> tuple[Release, ...]:
    """The measured release of that number, or those on either side of it. All of them for no number."""
    if version is None:
        return RELEASES
    before = [release for release in RELEASES if release <= version][-1:]
    after = [release for release in RELEASES if release >= version][:1]
    return tuple(dict.fromkeys(before + after))


def predict(cluster: SlurmCluster, job: Job, releases: Sequence[Release] = RELEASES) -> tuple[Outcome, Options]:
    """Where they differ there is no verdict, but a finding and options that settle it."""
    submission = submit(job, SlurmSnapshot(cluster), releases)
    return submission.outcome, submission.options
