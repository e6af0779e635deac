"""A job's options as Slurm completes them, and what can stand in its way."""
