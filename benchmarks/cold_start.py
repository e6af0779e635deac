"""`nodefit plan` in a new process, against importing the HyperPod CLI's job class."""

import subprocess
import sys

from benchmarks.figures import Figure, median_seconds
from tests.components import CACHE

ROUNDS = 9
HYPERPOD_IMPORT = "from sagemaker.hyperpod.training.hyperpod_pytorch_job import HyperPodPytorchJob"


def measure() -> list[Figure]:
    hyperpod = CACHE / "hyperpod/bin/python"
    if not hyperpod.exists():
        raise SystemExit("The HyperPod CLI is not installed. Run `make components`.")
    commands = {
        "ours": [sys.executable, "-m", "planner.cli", "plan", "ml.g5.12xlarge", "--accelerators", "2"],
        "theirs": [str(hyperpod), "-c", HYPERPOD_IMPORT],
    }
    seconds = median_seconds(
        {name: lambda run=run: subprocess.run(run, check=True, capture_output=True) for name, run in commands.items()},
        ROUNDS,
    )
    detail = f"{seconds['ours']:.2f} s against {seconds['theirs']:.2f} s"
    return [Figure("Cold `nodefit plan`, over the HyperPod import", seconds["ours"] / seconds["theirs"], 0.35, detail)]
