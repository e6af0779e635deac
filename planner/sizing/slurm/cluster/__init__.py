"""What every stage works on: a Slurm cluster's settings and state, and how releases differ."""
