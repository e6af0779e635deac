"""Jobs of known size run under real slurmd, and are read back from what slurmdbd and sacct say of them."""

import json
import re
import shlex
import sys

import pytest

from planner.formats.sacct.table import COLUMNS
from planner.formats.usage_text import read_usage
from planner.sizing.slurm.request.job import RELEASES
from tests.oracles.slurm_jobs import RunningOracle

MIB = 2**20
# Holds 200 MiB, spends half a second of CPU or more, and stays for long enough to be sampled. It prints what the kernel
# charged it, since a virtual machine can take longer than that just to hand out the memory.
WORK = """import os, time
held = b'x' * (200 << 20)
while time.process_time() < 0.5: pass
time.sleep(3)
print(f"{os.environ['SLURM_JOB_NAME']} spent {time.process_time()}")"""
PYTHON = f"{shlex.quote(sys.executable)} -S -c {shlex.quote(WORK)}"
JOBS = {
    "two|nodes": ("-N2 --ntasks-per-node=2 -c4 --gres=gpu:1 --mem=8G", f"srun {PYTHON}"),
    "sweep": ("--array=1-2 --gpus=1 --mem=1500M", f"srun {PYTHON}"),
    "in turn": ("-c2 --mem-per-cpu=1G", f"srun -n1 {PYTHON}; sleep 1; srun -n1 {PYTHON}"),
    "at once": ("-n2 --mem=2G", f"srun -n1 --exact --mem=1G {PYTHON} & srun -n1 --exact --mem=1G {PYTHON}; wait"),
    "no srun": ("--gres=gpu:a10g:2 --mem=1G", PYTHON),
}
pytestmark = pytest.mark.oracle


@pytest.fixture(scope="module", params=RELEASES)
def slurm(request, slurm_database):
    with RunningOracle(slurm_database, request.param) as oracle:
        jobs = oracle.finish(*(f"#!/bin/sh\n#SBATCH -J '{name}' {own}\n{line}\n" for name, (own, line) in JOBS.items()))
        oracle.with_gpu_figures(jobs[-1], step=-5, percent=60, memory_bytes=5 << 30)  # -5 is the batch step
        yield oracle


def runs_of(slurm, *options):
    return read_usage(slurm.run("sacct", *options).stdout).runs


def test_each_job_reads_as_what_it_asked_for_and_did(slurm):
    runs = runs_of(slurm, "-P", "-o", COLUMNS)
    asked = {run.name: (run.nodes, run.requested.cpu, run.requested.memory // MIB, run.accelerators) for run in runs}
    assert sorted(run.name for run in runs) == sorted([*JOBS, "sweep"])
    assert asked == {
        "two|nodes": (2, 8000, 8192, 1),
        "sweep": (1, 1000, 1500, 1),
        "in turn": (1, 2000, 2048, 0),
        "at once": (1, 2000, 2048, 0),
        "no srun": (1, 1000, 1024, 2),
    }
    for run in runs:
        at_once = 2 if run.name in {"two|nodes", "at once"} else 1
        assert 200 * at_once <= run.memory / MIB <= 200 * at_once + 70, run  # Python and srun themselves
    for name, tasks in {"two|nodes": 4, "sweep": 2, "in turn": 2, "at once": 2, "no srun": 1}.items():
        spent = [float(each) for each in re.findall(rf"{re.escape(name)} spent ([\d.]+)", slurm.printed())]
        read = sum(run.cpu / 1000 * run.hours * 3600 * run.nodes for run in runs if run.name == name)
        assert len(spent) == tasks
        assert sum(spent) <= read <= sum(spent) + 0.5, name  # srun, and ending
    [measured] = [run for run in runs if run.gpus]
    assert (measured.name, measured.gpus.working, measured.gpus.memory) == ("no srun", 1, 5 << 30)
    assert (measured.gpus.busy, measured.where.gpu_model) == (pytest.approx(0.3), "a10g")


@pytest.mark.parametrize(
    "options",
    [
        ("-P", "-o", ",".join(COLUMNS.split(",")[::-1])),
        ("-p", "-o", COLUMNS),
        ("-P", "--noconvert", "-o", COLUMNS),
        ("-P", "--units=M", "-o", COLUMNS),
        ("-P", "-o", COLUMNS.replace("JobID", "JobIDRaw").replace("Elapsed", "ElapsedRaw")),
        ("-P", "--long"),
    ],
)
def test_other_forms_of_the_output_read_alike(slurm, options):
    def figures(*own):
        runs = sorted(runs_of(slurm, *own), key=lambda run: (run.name, run.memory))
        return [each for run in runs for each in (run.nodes, run.hours, run.requested.memory, run.memory)]

    assert figures(*options) == pytest.approx(figures("-P", "-o", COLUMNS), rel=0.01)


def test_the_command_asks_sacct_itself(slurm, nodefit):
    done = nodefit("usage", "--live", "--json", env=slurm.environment | {"SLURM_TIME_FORMAT": "relative"})
    answer = json.loads(done.stdout)
    assert {each["name"]: each["runs"] for each in answer["workloads"]} == dict.fromkeys(JOBS, 1) | {"sweep": 2}
    assert answer["period_hours"] is not None
    assert all(each["recommended"] is None for each in answer["workloads"])
