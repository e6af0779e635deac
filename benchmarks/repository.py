"""`nodefit check DIR` on a repository with a Namespace and a quota for each ten files, and on ten times as much."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, median_seconds

SMALL, LARGE = 200, 2000  # files
GROWTH = 11
TEAM = """\
{{apiVersion: v1, kind: Namespace, metadata: {{name: team-{team}}}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {{name: gpus, namespace: team-{team}}}
spec: {{hard: {{requests.nvidia.com/gpu: 8}}}}
"""
POD = """\
apiVersion: v1
kind: Pod
metadata: {{name: job-{number}, namespace: team-{team}}}
spec:
  nodeSelector: {{node.kubernetes.io/instance-type: g5.12xlarge}}
  containers:
    - {{name: main, image: trainer, resources: {{limits: {{cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}}}}}}
"""


def _write(folder: Path, files: int) -> None:
    for number in range(files):
        team = folder / f"team-{number // 10}"
        team.mkdir(parents=True, exist_ok=True)
        (team / f"{number}.yaml").write_text((POD if number % 10 else TEAM).format(number=number, team=number // 10))


def _check(folder: Path, peaks: dict[str, int]) -> None:
    with subprocess.Popen([sys.executable, "-m", "planner.cli", "check", folder], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"The check of {folder} ended with the wait status {status}.")
    peaks[folder.name] = usage.ru_maxrss // 1024


def measure() -> list[Figure]:
    peaks: dict[str, int] = {}
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: Path(scratch, name) for name in ("small", "large")}
        _write(folders["small"], SMALL)
        _write(folders["large"], LARGE)
        seconds = median_seconds({name: partial(_check, each, peaks) for name, each in folders.items()}, 3)
    name = f"`nodefit check DIR`, from {SMALL} to {LARGE:,} files"
    return [
        Figure(f"{name}: {what}", found["large"] / found["small"], GROWTH, f"up to {found['large']:.3g} {unit}")
        for what, found, unit in (("time", seconds, "s"), ("memory", peaks, "MiB"))
    ]
