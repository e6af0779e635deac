"""What ParallelCluster tells Slurm, and what slurmctld does with a job."""
