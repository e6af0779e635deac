"""The gpu_memory gate of a plan or a checked workload whose command starts torchrun, vLLM or SGLang."""

from planner.services.llm.gate import gpu_memory_gate
from planner.sizing.kubernetes.gpus import gpus_of
from planner.sizing.kubernetes.judged import Judged
from planner.sizing.kubernetes.site import Site


def with_gpu_memory(judged: Judged, site: Site) -> Judged:
    workload = judged.workload
    if not workload.programs or not workload.complete or "gpu_memory" not in judged.gates:
        return judged
    return judged.with_gates({**judged.gates, "gpu_memory": gpu_memory_gate(workload.programs, gpus_of(judged, site))})
