"""HyperPod's training operator, by its manifest and by the hyp command. Both start the job through hyperpodrun."""

import json
import re

from planner.formats.submit.start import Started, started
from planner.formats.submit.submission import JobToWrite, Written, container_command

_SPLIT_BY_HYP = re.compile(r"[,\[\]]")


def _started(job: JobToWrite) -> Started:
    """torchrun's stand-in, from the package hyperpod-elastic-agent. The operator tells it of its peers."""
    flags = {"nnodes": job.replicas, "nproc_per_node": job.processes}
    return started(job.command, job.processes, flags, "hyperpodrun")


def hyperpod_job(job: JobToWrite) -> Written:
    start = _started(job)
    pods = {"name": "pod", "replicas": job.replicas, "template": job.template("pytorch", start.line)}
    spec = {"nprocPerNode": str(job.processes), "replicaSpecs": [pods]}
    return Written([job.document("sagemaker.amazonaws.com/v1", "HyperPodPyTorchJob", spec)], start.findings)


def hyp_launch_options(job: JobToWrite) -> dict[str, str]:
    """The CLI mounts no /dev/shm, and offers no volume but the host's and a claim."""
    return {
        "tasks-per-node": str(job.processes),
        "command": f"[{', '.join(_without_commas(container_command(_started(job).line) or []))}]",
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
