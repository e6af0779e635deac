"""What one release of slurmctld does with a job on an idle cluster."""

from planner.sizing.slurm.job import Job, Outcome, Release
from planner.sizing.slurm.model import SlurmCluster
from planner.sizing.slurm.snapshot import SlurmSnapshot
from planner.sizing.slurm.submit import on_release


def allocate(cluster: SlurmCluster, job: Job, release: Release) -> Outcome:
    return on_release(SlurmSnapshot(cluster), "", job, release).outcome
