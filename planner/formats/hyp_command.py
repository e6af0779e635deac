"""A job's options as a SageMaker HyperPod CLI command."""

import shlex
from collections.abc import Mapping

from planner.sizing.kubernetes.hyperpod.policy import as_typed
from planner.sizing.kubernetes.planning.job import AskedJob
from planner.sizing.quantities import GIB, MILLI


def _number(amount: int | None, unit: int) -> str | None:
    return repr(as_typed(amount, unit)).removesuffix(".0") if amount else None


def hyp_command(
    name: str,
    image: str,
    instance_type: str,
    job: AskedJob,
    namespace: str | None = None,
    queue: str = "",
    more: Mapping[str, str] | None = None,
) -> str:
    options = {
        "job-name": name,
        "namespace": namespace,
        "queue-name": queue,
        "image": image,
        "instance-type": instance_type,
        "replica-count": job.replicas if job.replicas > 1 else None,
        "accelerators": job.accelerators,
        "accelerator-partition-type": job.mig_profile,
        "accelerator-partition-count": job.mig_count if job.mig_profile else None,
        "vcpu": _number(job.cpu, MILLI),
        "vcpu-limit": _number(job.cpu_limit, MILLI),
        "memory": _number(job.memory, GIB),
        "memory-limit": _number(job.memory_limit, GIB),
        "efa": job.efa,
        **(more or {}),
    }
    flags = [f"--{flag} {shlex.quote(str(value))}" for flag, value in options.items() if value]
    return " \\\n  ".join(["hyp create hyp-pytorch-job", *flags])
