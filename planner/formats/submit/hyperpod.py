"""HyperPod's training operator, by its manifest and by the hyp command. Both start the job through hyperpodrun."""

import json
import re
import shlex
from dataclasses import replace

from planner.formats.submit.command import JOINABLE, read_command
from planner.formats.submit.machines import PORT
from planner.formats.submit.start import Started, started
from planner.formats.submit.submission import JobToWrite, Written, container_command

_BESIDE_THE_AGENT = PORT + 1
_OF_A_RANK = "LOCAL_RANK RANK WORLD_SIZE TORCHELASTIC_USE_AGENT_STORE"  # with which a launcher would join the agent's
_SPLIT_BY_HYP = re.compile(r"[,\[\]]")


def _started(job: JobToWrite) -> tuple[Started, int]:
    """With the processes that hyperpodrun starts in each pod.

    It is torchrun's stand-in, and the operator tells it alone of the peers. So it starts a launcher of the user's own
    once, and hands that the rank and the leader.
    """
    if job.command and read_command(job.command).program in (*JOINABLE, "launcher"):
        own = started(job.command, replace(job.machines("$MASTER_ADDR", "$GROUP_RANK"), port=_BESIDE_THE_AGENT), {})
        inner = shlex.join(["bash", "-c", f"unset {_OF_A_RANK}; {own.line}"])
        line = f"hyperpodrun --nnodes={job.replicas} --nproc_per_node=1 --no_python {inner}"
        return replace(own, line=line), 1
    machines = job.machines()
    return started(job.command, machines, machines.counts, "hyperpodrun"), job.processes


def hyperpod_job(job: JobToWrite) -> Written:
    start, processes = _started(job)
    pods = {"name": "pod", "replicas": job.replicas, "template": job.template("pytorch", start.line)}
    spec = {"nprocPerNode": str(processes), "replicaSpecs": [pods]}
    return Written([job.document("sagemaker.amazonaws.com/v1", "HyperPodPyTorchJob", spec)], start.findings)


def hyp_launch_options(job: JobToWrite) -> dict[str, str]:
    """The CLI mounts no /dev/shm, and offers no volume but the host's and a claim."""
    start, processes = _started(job)
    return {
        "tasks-per-node": str(processes),
        "command": f"[{', '.join(_without_commas(container_command(start.line) or []))}]",
        "environment": json.dumps(job.variables) if job.variables else "",
        "volume": "name=shm,type=hostPath,mount_path=/dev/shm,path=/dev/shm",
    }


def _without_commas(words: list[str]) -> list[str]:
    """The CLI splits its list at every comma and strips brackets, so bash is given those as escapes."""
    if not any(map(_SPLIT_BY_HYP.search, words)):
        return words
    line = words[2] if words[:2] == ["bash", "-c"] else " ".join(words)
    escaped = re.sub(r"[,\[\]'\\]", lambda found: f"\\x{ord(found[0]):02x}", line)
    return ["bash", "-c", f"eval $'{escaped}'"]
