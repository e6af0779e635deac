"""Starts what a plan writes on loopback, with CPU PyTorch and gloo: its processes must meet and finish an all-reduce.

    python -m tests.rendezvous FOLDER    # where torchrun is

There is no cluster. A Job's pods are processes with their index, and its first pod's name in DNS is replaced by
127.0.0.1. A batch script runs whole, with stand-ins for srun and scontrol.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import nodefit
from tests.oracles.operators import pods_of
from tests.servers import PATIENCE_SECONDS, free_port

TRAIN = """
import sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
open(f"rank-{dist.get_rank()}", "w").write(f"{total.item()} {sys.argv[1:]}")
dist.destroy_process_group()
"""
STAND_INS = {
    "scontrol": "printf 'localhost\\nlocalhost\\n'",
    "srun": 'SLURM_PROCID=0 "$@" & first=$!; SLURM_PROCID=1 "$@" && wait $first',
}
COMMAND = "python train.py --note 'a b'"


def of_pods(kind, gpus):
    answer = nodefit.plan(instance_type="g5.12xlarge", accelerators=gpus, replicas=2, kind=kind, command=COMMAND)
    port = str(free_port())
    for index, pod in enumerate(pods_of(answer.manifest)):
        words = pod["spec"]["containers"][0]["command"]
        local = [word.replace("my-job-0.my-job", "127.0.0.1").replace("29500", port) for word in words]
        ranks = dict.fromkeys(("JOB_COMPLETION_INDEX", "LWS_WORKER_INDEX"), str(index))
        yield local, {**ranks, "LWS_LEADER_ADDRESS": "127.0.0.1"}


def of_script(gpus):
    answer = nodefit.plan(instance_type="g5.12xlarge", accelerators=gpus, nodes=2, platform="slurm", command=COMMAND)
    yield ["bash", "-c", answer.script], {"SLURM_JOB_ID": str(os.getpid()), "SLURM_CPUS_PER_TASK": "1"}


def run(title, processes, ranks, torch_folder):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "train.py").write_text(TRAIN)
        for program, body in STAND_INS.items():
            (folder / program).write_text(f"#!/bin/bash\n{body}\n")
            (folder / program).chmod(0o755)
        env = {"PATH": f"{folder}:{torch_folder}:{os.defpath}", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        limit = ["timeout", str(PATIENCE_SECONDS)]
        started = [subprocess.Popen([*limit, *words], cwd=folder, env=env | own) for words, own in processes]
        assert [each.wait() for each in started] == [0] * len(started), title
        results = [path.read_text() for path in folder.glob("rank-*")]
        assert results == [f"{ranks * (ranks + 1) // 2} ['--note', 'a b']"] * ranks, (title, results)
        print(f"{title}: {ranks} processes finished an all-reduce")


if __name__ == "__main__":
    torch_folder = Path(sys.argv[1]).absolute()
    for gpus in (1, 2):
        for kind in ("job", "pod", "leaderworkerset"):
            run(kind, of_pods(kind, gpus), 2 * gpus, torch_folder)
        run("sbatch", of_script(gpus), 2 * gpus, torch_folder)
