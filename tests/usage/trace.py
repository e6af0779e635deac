"""python -m tests.usage.trace FOLDER: how often a recommendation from a trace's first part is exceeded in the rest.

FOLDER is cluster-trace-v2026-GenAI of github.com/alibaba/clusterdata. Its pods name no workload, so each is its own.
"""

import csv
import io
import sys
import tarfile
from collections import defaultdict
from pathlib import Path

from planner.sizing.usage.model import Amounts, Run
from planner.sizing.usage.strategy import GPU_MEMORY_MARGIN, recommend

KRR_MARGIN = 0.15  # memory_buffer_percentage, in robusta-dev/krr's strategies/simple.py
LIMIT = 64 * 2**30  # the trace gives memory as a share of each pod's limit, so one is assumed
SPLITS = (1 / 3, 1 / 2, 2 / 3)


def series(folder, name, scale):
    by_pod = defaultdict(list)
    with tarfile.open(Path(folder, f"{name}_anon.tar.gz")) as archive:
        for row in csv.DictReader(io.TextIOWrapper(archive.extractfile(f"{name}_anon.csv"))):
            by_pod[row["container_ip"]].append((float(row["timestamp_anon"]), float(row["value"]) * scale))
    return by_pod


def ours(samples, is_gpu):
    times, peak = [at for at, _ in samples], round(max(value for _, value in samples))
    span = {"start": min(times), "end": max(times), "hours": (max(times) - min(times)) / 3600}
    run = Run(name="", launch="", requested=Amounts(), memory=peak, is_server=True, **span)
    found = recommend([run], "kubernetes", None)
    return found and (peak * (1 + GPU_MEMORY_MARGIN) if is_gpu else found.amounts.memory)


def judged(by_pod, split, is_gpu):
    """For each pod that has a recommendation and runs on: ours, KRR's, and its later peak."""
    times = [at for samples in by_pod.values() for at, _ in samples]
    cut = min(times) + split * (max(times) - min(times))
    for samples in by_pod.values():
        first, later = [each for each in samples if each[0] < cut], [value for at, value in samples if at >= cut]
        if first and later and (own := ours(first, is_gpu)):
            yield own, max(value for _, value in first) * (1 + KRR_MARGIN), max(later)


def main(folder):
    is_worse = False
    for name, scale in (("pod_memory_util", LIMIT), ("pod_gpu_memory_used_bytes", 1)):
        by_pod = series(folder, name, scale)
        for split in SPLITS:
            rows = list(judged(by_pod, split, scale == 1))
            exceeded = [sum(row[2] > row[rule] for row in rows) for rule in (0, 1)]
            reserved = [sum(row[rule] for row in rows) / sum(row[2] for row in rows) for rule in (0, 1)]
            is_worse |= exceeded[0] > exceeded[1]
            print(
                f"{name}, from the first {split:.0%}: {len(rows)} pods. Exceeded: ours {exceeded[0]}, KRR's "
                f"{exceeded[1]}. Reserved, over the later peaks: ours {reserved[0]:.2f}, KRR's {reserved[1]:.2f}."
            )
    return is_worse


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
