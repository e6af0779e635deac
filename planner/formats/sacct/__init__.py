"""Reads the output of `sacct -P`."""
