"""Starts what a plan writes on loopback, with CPU PyTorch and gloo: its processes must meet and finish an all-reduce.

    python -m tests.rendezvous FOLDER    # where torchrun, accelerate and deepspeed are

There is no cluster. Pods are processes with the variables that their controller sets, and the first pod's name in DNS
is replaced by 127.0.0.1. A batch script runs whole, with stand-ins for srun and scontrol. torchrun stands in for
hyperpodrun, and a loop for mpirun.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

import nodefit
from tests.oracles.operators import pods_of
from tests.servers import PATIENCE_SECONDS, free_port

TRAIN = """
import sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
open(f"rank-{dist.get_rank()}", "w").write(f"{total.item()} {sys.argv[-2:]}")
dist.destroy_process_group()
"""
_TWICE = '{0}=0 "$@" & first=$!; {0}=1 "$@" && wait $first'
STAND_INS = {
    "scontrol": "printf 'localhost\\nlocalhost\\n'",
    "srun": '[ "$1" = --kill-on-bad-exit ] && shift; ' + _TWICE.format("SLURM_NODEID"),
    "mpirun": 'while [ "$1" != bash ]; do [ "$1" = -np ] && [ "$2" != 2 ] && exit 1; shift; done; '
    + _TWICE.format("OMPI_COMM_WORLD_RANK"),
    "hyperpodrun": 'exec torchrun --node_rank "$POD" --master_addr 127.0.0.1 --master_port "$AGENT_PORT" "$@"',
}
ARGUMENTS = "train.py --note 'a b'"
KINDS = ("job", "pod", "leaderworkerset")
OF_OPERATORS = ("pytorchjob", "trainjob", "mpijob", "hyperpodpytorchjob")
# On a CPU, accelerate does not see by itself that there are several devices.
LAUNCHERS = {"python": KINDS, "accelerate launch --multi_gpu": KINDS + OF_OPERATORS, "deepspeed": KINDS + OF_OPERATORS}


def of_pods(command, kind, gpus):
    answer = nodefit.plan(instance_type="g5.12xlarge", accelerators=gpus, replicas=2, kind=kind, command=command)
    places = {
        "my-job-0.my-job": "127.0.0.1",
        "my-job-worker-0.my-job": "127.0.0.1",
        "29500": str(free_port()),
        "29501": str(free_port()),
    }
    commands = [pod["spec"]["containers"][0].get("command") for pod in pods_of(answer.manifest)]
    if kind == "trainjob":
        commands = [list(yaml.safe_load_all(answer.manifest))[-1]["spec"]["trainer"]["command"]] * 2
    for index, words in enumerate(filter(None, commands)):
        for written, local in places.items():
            words = [word.replace(written, local) for word in words]
        rank, leader = {
            "leaderworkerset": ("LWS_WORKER_INDEX", "LWS_LEADER_ADDRESS"),
            "pytorchjob": ("PET_NODE_RANK", "MASTER_ADDR"),
            "trainjob": ("PET_NODE_RANK", "PET_MASTER_ADDR"),
            "hyperpodpytorchjob": ("POD", "UNUSED"),
        }.get(kind, ("JOB_COMPLETION_INDEX", "UNUSED"))
        yield words, {rank: str(index), leader: "127.0.0.1", "AGENT_PORT": places["29500"]}


def of_script(command, gpus):
    answer = nodefit.plan(instance_type="g5.12xlarge", accelerators=gpus, nodes=2, platform="slurm", command=command)
    yield ["bash", "-c", answer.script], {"SLURM_JOB_ID": str(os.getpid()), "SLURM_CPUS_PER_TASK": "1"}


def run(title, processes, ranks, torch_folder):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "train.py").write_text(TRAIN)
        for program, body in STAND_INS.items():
            (folder / program).write_text(f"#!/bin/bash\n{body}\n")
            (folder / program).chmod(0o755)
        env = {"PATH": f"{folder}:{torch_folder}:{os.defpath}", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        env |= {"HOME": name, "DS_ACCELERATOR": "cpu"}
        limit, log = ["timeout", str(PATIENCE_SECONDS)], folder / "log"
        with log.open("w") as out:
            started = [
                subprocess.Popen([*limit, *words], cwd=folder, env=env | own, stdout=out, stderr=out)
                for words, own in processes
            ]
        assert [each.wait() for each in started] == [0] * len(started), (title, log.read_text()[-3000:])
        results = [path.read_text() for path in folder.glob("rank-*")]
        assert results == [f"{ranks * (ranks + 1) // 2} ['--note', 'a b']"] * ranks, (title, results)
        print(f"{title}: {ranks} processes finished an all-reduce", flush=True)


if __name__ == "__main__":
    torch_folder = Path(sys.argv[1]).absolute()
    for launcher, kinds in LAUNCHERS.items():
        command = f"{launcher} {ARGUMENTS}"
        for gpus in (1, 2):
            for kind in kinds:
                run(f"{launcher}, {kind}", of_pods(command, kind, gpus), 2 * gpus, torch_folder)
            run(f"{launcher}, sbatch", of_script(command, gpus), 2 * gpus, torch_folder)
