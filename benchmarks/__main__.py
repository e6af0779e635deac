"""python -m benchmarks [NAME...]: prints the figures of these modules, or of all, and exits 1 if one misses."""

import importlib
import os
import sys
import tempfile

from planner.cli.runtime import start_with_database

ALL = ("over_http", "cold_start", "repository", "inventory", "big_cluster", "slurm_jobs", "usage")

with tempfile.TemporaryDirectory() as scratch:
    os.environ.update(
        NODEFIT_DATA_DIR=scratch,
        DATABASE_URL="",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL="http://127.0.0.1:9",
        AWS_ACCESS_KEY_ID="unused",
        AWS_SECRET_ACCESS_KEY="unused",
    )
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # installed programs start from compiled files
    start_with_database()
    met = True
    for name in sys.argv[1:] or ALL:
        for figure in importlib.import_module(f"benchmarks.{name}").measure():
            print(figure, flush=True)
            met &= figure.met
sys.exit(not met)
