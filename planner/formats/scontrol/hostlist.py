"""Node names as one of Slurm's host lists."""

from planner.sizing.slurm.hosts import hostlist, names_in

__all__ = ["hostlist", "names_in"]
