"""Slurm jobs of many nodes, on assumed nodes and on a saved cluster with accounting."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from django.contrib.auth import get_user_model

from benchmarks.figures import Figure, median_seconds
from planner.services.access import Caller
from planner.services.checks.files import check
from planner.services.checks.question import CheckQuestion
from planner.services.clusters.saving import NewCluster, save_cluster

FEW, MANY, TARGET = 100, 10_000, 20
ROUNDS = 9
NODE = (
    "NodeName=gpu-{number} CoresPerSocket=48 CPUAlloc=0 CPUTot=192 AvailableFeatures=p5.48xlarge Gres=gpu:h100:8 "
    "RealMemory={memory} AllocMem=0 Sockets=2 State=IDLE ThreadsPerCore=2 Partitions=train\n"
)


def cluster_text() -> str:
    """The example's accounts, over more nodes. Every hundredth has a little less memory."""
    example = (Path(__file__).parent.parent / "examples/slurm-site.txt").read_text()
    nodes = (NODE.format(number=number, memory=2_000_000 - (number % 100 == 0)) for number in range(MANY))
    settings = "SelectTypeParameters = CR_CORE_MEMORY\nPartitionName=train Default=YES\n"
    return "".join((*nodes, settings, example[example.index("Current Association Manager") :]))


def measure() -> Iterator[Figure]:
    caller = Caller.of(get_user_model().objects.create_user("slurm-benchmark"))
    save_cluster(NewCluster.read({"name": "hpc", "text": cluster_text()}), caller)

    def answer(nodes: int, fields: dict[str, str]) -> None:
        script = f"#!/bin/bash\n#SBATCH -N{nodes} --ntasks-per-node=8 --gres=gpu:8 -c24 --mem=1T --qos=high\nsrun ./a\n"
        checked = check(CheckQuestion.read({"text": script, **fields}), caller)
        assert checked.fits and checked.workloads[0].allocation.nodes == nodes, checked.summary
        checked.model_dump_json()

    sites = {"assumed nodes": {"instance_type": "p5.48xlarge"}, "a saved cluster": {"cluster": "hpc", "user": "bob"}}
    for name, fields in sites.items():
        times = median_seconds({str(nodes): partial(answer, nodes, fields) for nodes in (FEW, MANY)}, ROUNDS)
        few, many = times.values()
        detail = f"{many * 1000:.1f} ms against {few * 1000:.1f} ms"
        yield Figure(f"A Slurm job of {MANY:,} nodes over one of {FEW}, on {name}", many / few, TARGET, detail)
