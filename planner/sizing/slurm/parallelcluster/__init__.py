"""From a ParallelCluster config to the nodes and partitions that it declares to Slurm."""
